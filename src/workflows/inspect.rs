//! What the lead sees for itself in the work, before each review.

use spar_mailbox_schemas::{Address, Finding, Mode};

use super::{checks, evidence::gather, leftovers, services::Services};
use crate::{
    inputs::{plan::Plan, protect::allow_command, text::counted},
    model::{
        evidence::listed,
        finding::lead_finding,
        judgement::{Fault, Verdict},
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt, StopReason},
    },
    verifiers::{Fact, Phase, Weight},
};

/// How many items of one fact the implementer is shown at once.
const MAX_LISTED: usize = 200;

const TAKEN_OVER: &str = "This work is an open pull request that another team began. People may have pushed to it, or \
    asked for changes there, so going beyond the ticket is no fault in itself. Leaving part of the ticket undone is.";

/// Why the work is not fit for review.
pub struct Faults {
    /// For the implementer.
    pub findings: Vec<Finding>,
    /// For the user, if it stays so.
    pub reason: StopReason,
    pub kind: FaultKind,
}

#[derive(PartialEq, Eq)]
pub enum FaultKind {
    /// The implementer may answer that it cannot fix these, and the run then stops for the user.
    Fault,
    /// A fault that goes back only once, since the user may well want the change.
    ProtectedPaths,
    /// The critic rules on the implementer's reason. These are the keys of each finding's items.
    Objections(Vec<Vec<String>>),
    /// A reviewer's tests that still fail. The critic rules on a rebuttal.
    Proofs,
    /// A note, by its name, that goes back once. The run goes on whatever the answer.
    Note(&'static str),
    /// Sending it back is pointless.
    Final,
}

/// Facts for the critic, or else faults.
type Inspection = Result<Vec<String>, Faults>;

pub async fn work(
    cx: &Services,
    run: &mut RunState,
    mode: Mode,
    path: &StepPath,
) -> Flow<Inspection> {
    match mode {
        Mode::Spec => Ok(Ok(Vec::new())),
        Mode::Plan => Ok(plan(cx, run.work.plan.as_deref().unwrap_or_default())),
        Mode::Diff => change(cx, run, path).await,
    }
}

/// Ticking a plan's boxes is no change.
pub async fn require_change(cx: &Services, run: &RunState, mode: Mode) -> Flow<()> {
    if mode != Mode::Diff {
        return Ok(());
    }
    let changed = cx.repo.changed(&run.base(&cx.job).tree, &run.work.files.tree).await?;
    let plan = cx.job.plan_path();
    if changed.iter().all(|path| Some(path) == plan) {
        Err(Halt::stuck("no change: the branch is the same as its base"))
    } else {
        Ok(())
    }
}

fn plan(cx: &Services, text: &str) -> Inspection {
    let compare = "The ticket is the user's own plan, and this plan is the implementer's rewrite of it. Compare the two, \
                   part by part. It is a blocking fault if the rewrite drops, changes or adds any work, file, command or \
                   criterion, or makes a task of what the original has as done, as out of scope or as a criterion.";
    let Err(why) = Plan::with_tasks(text) else {
        return Ok(Vec::from_iter(cx.job.options.converts_plan.then(|| compare.into())));
    };
    let form = "Give each task a heading such as `### Task 1: Title`, a `**Files:**` list, and \
                `**Depends on:**` with earlier tasks or None.";
    let reason = format!("the plan does not parse: {why}");
    Err(Faults {
        findings: vec![lead_finding("plan", &reason, form)],
        reason: StopReason::Other(reason),
        kind: FaultKind::Fault,
    })
}

async fn change(cx: &Services, run: &mut RunState, path: &StepPath) -> Flow<Inspection> {
    let checked = run.work.files.tree.clone();
    if let Some(faults) = size(cx, run).await? {
        return Ok(Err(faults));
    }
    let mut protected = match permissions(cx, run, path).await? {
        Ok(paths) => paths,
        Err(faults) => return Ok(Err(faults)),
    };
    let verdict = checks::judge(cx, run, path).await?;
    gather(cx, run, Phase::AfterChecks).await?;
    // A person who has seen why the checks stopped, and answered, wants the implementer to look.
    let is_answered = std::mem::take(&mut run.is_just_answered);
    if let Some(first) = verdict.faults().first() {
        let as_finding = |fault: &Fault| {
            let issue = format!("{}:\n{}", fault.summary, fault.detail);
            lead_finding(
                &fault.check.to_string(),
                &issue,
                "Find the cause, and make the command pass.",
            )
        };
        let is_final = matches!(verdict, Verdict::Blocked(_)) && !is_answered;
        return Ok(Err(Faults {
            findings: verdict.faults().iter().map(as_finding).collect(),
            reason: StopReason::ChecksFailed(first.text()),
            kind: if is_final { FaultKind::Final } else { FaultKind::Fault },
        }));
    }
    if run.work.files.tree != checked {
        protected = match permissions(cx, run, &path.join("rewritten")).await? {
            Ok(paths) => paths,
            Err(faults) => return Ok(Err(faults)),
        };
    }
    match faults(run).or_else(|| objections(run)) {
        // A later task may bring back what an earlier one has moved away.
        Some(Faults { kind: FaultKind::Objections(_), .. }) if !run.graph.stages().is_empty() => {}
        Some(faults) => {
            cx.steps.announce(path, &Address::Lead, faults.reason.to_string()).await?;
            return Ok(Err(faults));
        }
        None => run.note_verified(),
    }
    if let Some(request) = request(run).filter(|_| run.graph.stages().is_empty()) {
        return Ok(Err(request));
    }
    let mut facts = run.graph.facts(run.test_results());
    facts.extend(run.panel.all_facts());
    if cx.job.is_built() {
        facts.push(TAKEN_OVER.into());
    }
    if !protected.is_empty() {
        let fact = format!(
            "Protected paths were changed, with the user's permission: {}.",
            protected.join(", ")
        );
        cx.recorder.warn(&fact).await?;
        facts.push(fact);
    }
    Ok(Ok(facts))
}

/// No one could review a change whose diff is over the limit.
pub async fn size(cx: &Services, run: &RunState) -> Flow<Option<Faults>> {
    let largest = cx.repo.oversized(&run.base(&cx.job).tree, &run.work.files.tree).await?;
    Ok(largest.map(|largest| {
        let issue = format!("the diff is larger than 32 MiB, and its largest files are {}", largest.join(", "));
        let suggestion = "Remove what does not belong on the branch, such as logs and build output. \
                          If a file must be generated, commit what generates it.";
        let findings = vec![lead_finding("size", &issue, suggestion)];
        Faults { findings, reason: StopReason::Other(issue), kind: FaultKind::Fault }
    }))
}

/// Refuses what needs the user's permission and lacks it. Otherwise gives the protected paths that changed.
async fn permissions(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
) -> Flow<Result<Vec<String>, Faults>> {
    let earlier = run.evidence.leftovers.clone();
    gather(cx, run, Phase::BeforeChecks).await?;
    leftovers::clean_history(cx, run, path, &earlier).await?;
    match faults(run) {
        Some(faults) => Ok(Err(faults)),
        None => protected_paths(cx, run).await,
    }
}

/// The protected paths that the work changes with permission.
async fn protected_paths(cx: &Services, run: &RunState) -> Flow<Result<Vec<String>, Faults>> {
    let job = &cx.job;
    let base = run.base(&cx.job);
    let changed = cx.repo.changed(&base.tree, &run.work.files.tree).await?;
    let touched = job.protection.touched(&changed);
    if touched.forbidden.is_empty() {
        return Ok(Ok(touched.permitted));
    }
    let paths = touched.forbidden.join(", ");
    let issue = format!(
        "These paths are protected, and the user has not allowed a change to them: {paths}"
    );
    let suggestion = format!(
        "Put them back as they are in {}. If the ticket cannot be done without this change, keep \
         it and rebut this finding, saying why. The user is then asked.",
        base.id
    );
    let command = allow_command(&job.run, &touched.forbidden);
    Ok(Err(Faults {
        findings: vec![lead_finding("protected paths", &issue, &suggestion)],
        reason: StopReason::ProtectedPaths(format!("{paths}\nTo accept that: {command}")),
        kind: FaultKind::ProtectedPaths,
    }))
}

/// The faults that the verifiers have found in the work as it is.
fn faults(run: &RunState) -> Option<Faults> {
    let mut facts = run.evidence().facts();
    facts.retain(|fact| matches!(fact.weight, Weight::Fault(_)));
    let faults = sent_back(&facts, FaultKind::Fault)?;
    let flag = facts.first()?.weight.remedy()?.flag;
    let reason = faults.reason.map(|items| format!("{items}\nTo accept one, resume with {flag}."));
    Some(Faults { reason, ..faults })
}

/// The objections that the critic has not accepted. An item that was put right needs a new ruling if it comes back.
fn objections(run: &mut RunState) -> Option<Faults> {
    let mut facts = run.evidence.facts();
    facts.retain(|fact| matches!(fact.weight, Weight::Objection(_)));
    let keys = |fact: &Fact| Vec::from_iter(fact.items.iter().map(|item| fact.key(item)));
    run.accepted = facts.iter().flat_map(keys).filter(|key| run.accepted.contains(key)).collect();
    for fact in &mut facts {
        let open = fact.items.iter().filter(|item| !run.accepted.contains(&fact.key(item)));
        fact.items = open.cloned().collect();
    }
    facts.retain(|fact| !fact.items.is_empty());
    sent_back(&facts, FaultKind::Objections(facts.iter().map(keys).collect()))
}

/// The first note that asks something of the implementer, and has not gone back yet.
fn request(run: &RunState) -> Option<Faults> {
    run.evidence.facts().into_iter().find_map(|fact| {
        let suggestion = fact.request.as_ref().filter(|_| !run.sent_back.contains(fact.name))?;
        Some(Faults {
            findings: vec![lead_finding(fact.name, &fact.to_string(), suggestion)],
            reason: StopReason::Other(fact.to_string()),
            kind: FaultKind::Note(fact.name),
        })
    })
}

/// A finding for each of `facts`, which are no notes.
fn sent_back(facts: &[Fact], kind: FaultKind) -> Option<Faults> {
    let finding = |fact: &Fact| {
        let (shown, rest) = fact.items.split_at(fact.items.len().min(MAX_LISTED));
        let mut issue = format!("{}:\n{}", fact.text, shown.join("\n"));
        if !rest.is_empty() {
            issue += &format!("\nand {}", counted(rest.len(), "other"));
        }
        fact.weight.remedy().map(|remedy| lead_finding(remedy.subject, &issue, remedy.suggestion))
    };
    let first = facts.first()?;
    let reason = (first.weight.remedy()?.reason)(listed(&first.items));
    Some(Faults { findings: facts.iter().filter_map(finding).collect(), reason, kind })
}
