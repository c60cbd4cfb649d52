//! What the lead sees for itself in the work, before each review.

use spar_mailbox_schemas::{Confidence, Finding, Mode, Severity};

use super::checks;
use crate::{
    inputs::plan::Plan,
    lead::{Flow, Halt, Run, progress::Progress},
    model::{
        check::CheckKind,
        evidence::{Status, listed},
        judgement::{Fault, Verdict},
        outcome::{FORBIDDEN, RED},
    },
};

/// Why the work is not fit for review.
pub struct Faults {
    /// For the implementer.
    pub findings: Vec<Finding>,
    /// For the user, if it stays so.
    pub reason: String,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The implementer may answer that it cannot fix these.
    Checks,
    /// Sending it back is pointless.
    Final,
    Other,
}

/// Facts for the critic, or else faults.
type Inspection = Result<Vec<String>, Faults>;

pub async fn work(run: &Run, progress: &mut Progress, mode: Mode, key: &str) -> Flow<Inspection> {
    match mode {
        Mode::Spec => Ok(Ok(Vec::new())),
        Mode::Plan => Ok(plan(progress.work.plan.as_deref().unwrap_or_default())),
        Mode::Diff => change(run, progress, key).await,
    }
}

/// Ticking a plan's boxes is no change.
pub async fn require_change(run: &Run, progress: &Progress, mode: Mode) -> Flow<()> {
    if mode != Mode::Diff {
        return Ok(());
    }
    let changed =
        run.repo.changed(&progress.base(&run.job).tree, &progress.work.files.tree).await?;
    let plan = run.job.plan_path();
    match changed.iter().all(|path| Some(path) == plan) {
        true => Err(Halt::Stuck("no change: the branch is the same as its base".into())),
        false => Ok(()),
    }
}

fn plan(text: &str) -> Inspection {
    let why = match Plan::parse(text) {
        Ok(plan) if plan.tasks.is_empty() => "it has no tasks".into(),
        Ok(_) => return Ok(Vec::new()),
        Err(flaw) => flaw.to_string(),
    };
    let form = "Give each task a heading such as `### Task 1: Title`, a `**Files:**` list, and \
                `**Depends on:**` with earlier tasks or None.";
    let reason = format!("the plan does not parse: {why}");
    Err(Faults { findings: vec![finding("plan", &reason, form)], reason, kind: FaultKind::Other })
}

async fn change(run: &Run, progress: &mut Progress, key: &str) -> Flow<Inspection> {
    let checked = progress.work.files.tree.clone();
    let mut protected = match protected_paths(run, progress).await? {
        Ok(paths) => paths,
        Err(faults) => return Ok(Err(faults)),
    };
    let verdict = checks::judge(run, progress, key).await?;
    // A person who has seen why the checks stopped, and answered, wants the implementer to look.
    let is_answered = std::mem::take(&mut progress.is_just_answered);
    if let Some(first) = verdict.faults().first() {
        let as_finding = |fault: &Fault| {
            let issue = format!("{}:\n{}", fault.summary, fault.detail);
            finding(&fault.check.to_string(), &issue, "Find the cause, and make the command pass.")
        };
        let is_final = matches!(verdict, Verdict::Blocked(_)) && !is_answered;
        return Ok(Err(Faults {
            findings: verdict.faults().iter().map(as_finding).collect(),
            reason: format!("{RED}{}", first.text()),
            kind: if is_final { FaultKind::Final } else { FaultKind::Checks },
        }));
    }
    if progress.work.files.tree != checked {
        protected = match protected_paths(run, progress).await? {
            Ok(paths) => paths,
            Err(faults) => return Ok(Err(faults)),
        };
    }
    let mut facts = progress.graph.facts();
    facts.extend(super::panel::facts(&progress.panel));
    if !protected.is_empty() {
        let fact = format!(
            "Protected paths were changed, with the permission of the ticket or the user: {}.",
            protected.join(", ")
        );
        run.warn(&fact).await?;
        facts.push(fact);
    }
    Ok(Ok(facts))
}

/// Those that the work changes with permission.
async fn protected_paths(run: &Run, progress: &Progress) -> Flow<Result<Vec<String>, Faults>> {
    let (job, base) = (&run.job, progress.base(&run.job));
    let changed = run.repo.changed(&base.tree, &progress.work.files.tree).await?;
    let touched = job.protection.touched(&changed, &job.ticket.text);
    if touched.forbidden.is_empty() {
        return Ok(Ok(touched.permitted));
    }
    let paths = touched.forbidden.join(", ");
    let issue = format!(
        "These paths are protected, and neither the ticket nor the user allows a change to them: \
         {paths}"
    );
    let suggestion = format!("Put them back as they are in {}.", base.id);
    Ok(Err(Faults {
        findings: vec![finding("protected paths", &issue, &suggestion)],
        reason: format!("{FORBIDDEN}{paths}; to accept that, resume with --allow PATH"),
        kind: FaultKind::Other,
    }))
}

/// What the critic should know of the checks, which the work has passed.
pub async fn evidence(run: &Run, progress: &mut Progress) -> Flow<Vec<String>> {
    checks::canary(run, progress).await?;
    let (evidence, mut facts) = (progress.evidence(), Vec::new());
    for check in &evidence.checks {
        let how = if check.status == Status::Passed { "passes" } else { "has no new failures" };
        facts.push(format!("`{}` {how} on this exact tree.", check.command));
    }
    if !run.job.required_checks().iter().any(|(kind, _)| *kind == CheckKind::Test) {
        facts.push("No tests were run on this tree.".into());
    }
    facts.extend(evidence.tests.map(|counts| match evidence.added.is_empty() {
        true => format!("Tests: {counts}."),
        false => format!("Tests: {counts}. These are new: {}.", listed(&evidence.added)),
    }));
    if let undecided @ [_, ..] = &evidence.canary.undecided[..] {
        facts.push(format!(
            "Whether any check loads these files is not known: {}.",
            listed(undecided)
        ));
    }
    Ok([facts, evidence.warnings()].concat())
}

pub fn finding(what: &str, issue: &str, suggestion: &str) -> Finding {
    Finding {
        severity: Severity::High,
        confidence: Confidence::CERTAIN,
        location: format!("lead: {what}"),
        issue: issue.into(),
        suggestion: suggestion.into(),
        proof: None,
        plan_quote: None,
    }
}
