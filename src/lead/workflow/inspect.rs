//! What the lead checks for itself: the base before any agent is paid, and the work before each review.

use std::time::Duration;

use spar_mailbox_schemas::{Confidence, Finding, Mode, Severity};

use crate::{
    error::{Error, ErrorKind},
    inputs::{limits::Limits, plan::Plan},
    journal::outcome::{RED, WITHOUT_LEAVE},
    lead::{
        Flow, Halt, Run,
        progress::{Progress, Work},
        run::{Checked, Done, Seat},
    },
};

/// Why the work is not fit for review.
pub struct Faults {
    /// For the implementer.
    pub findings: Vec<Finding>,
    /// For the user, if it stays so.
    pub reason: String,
    /// Whether sending it back is pointless.
    pub is_final: bool,
}

/// Facts for the critic, or else faults.
type Inspection = Result<Vec<String>, Faults>;

pub async fn base(run: &Run, progress: &mut Progress) -> Flow<()> {
    if progress.baseline.is_some() {
        return Ok(());
    }
    let checks = async {
        let set_up = async {
            // The critic's checkout is made meanwhile, since each takes seconds in a large repository.
            let (main, critics) = tokio::join!(
                run.ready(Seat::Main, &progress.work),
                run.hold(Seat::Review(0), &progress.work)
            );
            let (main, _) = (main?, critics?);
            if let Some(folder) = main.missing_hooks().await? {
                run.warn(format!(
        "Your hooks are in {folder}, which a new worktree lacks, so they will not run on \
                     these commits. Have `setup` under [checks] install them."
    )).await?;
            }
            Ok(Done::quiet(()))
        };
        run.step(&run.step_id("base/setup", &()), set_up).await?;
        checks(run, &progress.work, Duration::MAX).await
    };
    let checks = checks.await.map_err(|halt| match halt {
        Halt::Error(error) if error.kind == ErrorKind::Usage => Halt::Refused(error),
        other => other,
    })?;
    for failed in checks.iter().filter(|check| !check.ran.passed()) {
        if !run.job.options.allow_failing_base {
            let error = Error::usage(format!(
                "the checks already fail on the base: {}\n{}",
                failed.summary(),
                failed.ran.excerpt
            ));
            return Err(Halt::Refused(error.hint(
                "if the ticket is to fix them, pass --allow-failing-base; if the command is \
                 wrong, set it under [checks] in spar.toml",
            )));
        }
        run.warn(format!("On the base, {}.", failed.summary())).await?;
    }
    progress.baseline = Some(checks.iter().map(|check| check.ran.took).sum());
    Ok(())
}

pub async fn work(run: &Run, progress: &Progress, mode: Mode) -> Flow<Inspection> {
    match mode {
        Mode::Spec => Ok(Ok(Vec::new())),
        Mode::Plan => Ok(plan(progress.work.plan.as_deref().unwrap_or_default())),
        Mode::Diff => change(run, progress).await,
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
    Err(Faults { findings: vec![finding("plan", &reason, form)], reason, is_final: false })
}

async fn change(run: &Run, progress: &Progress) -> Flow<Inspection> {
    let (job, work) = (&run.job, &progress.work);
    let changed = run.repo.changed(&progress.base(job).tree, &work.files.tree).await?;

    let touched = job.protection.touched(&changed, &job.ticket.text);
    if !touched.without_leave.is_empty() {
        let paths = touched.without_leave.join(", ");
        let issue = format!(
            "These paths are protected, and neither the ticket nor the user allows a change to \
             them: {paths}"
        );
        let suggestion = format!("Put them back as they are in {}.", progress.base(job).id);
        let reason = format!("{WITHOUT_LEAVE}{paths}; to accept that, resume with --allow PATH");
        return Ok(Err(Faults {
            findings: vec![finding("protected paths", &issue, &suggestion)],
            reason,
            is_final: false,
        }));
    }
    let budget = check_budget(run, progress);
    let checks = checks(run, work, budget).await?;
    let failed: Vec<_> = checks.iter().filter(|check| !check.ran.passed()).collect();
    if let Some(first) = failed.first() {
        let is_final = run.check_time() >= budget;
        let spent = if is_final {
            format!(", and the check_budget of {} is spent", humantime::format_duration(budget))
        } else {
            String::new()
        };
        let as_finding = |check: &&Checked| {
            finding(
                &check.name,
                &format!("{}:\n{}", check.summary(), check.ran.excerpt),
                "Find the cause, and make the command pass.",
            )
        };
        let reason = format!("{RED}{}{spent}\n{}", first.summary(), first.ran.excerpt);
        return Ok(Err(Faults {
            findings: failed.iter().map(as_finding).collect(),
            reason: reason.trim_end().into(),
            is_final,
        }));
    }
    let mut facts: Vec<_> = checks
        .iter()
        .map(|check| format!("`{}` passes on this exact tree.", check.command))
        .collect();
    if !checks.iter().any(|check| check.name == "test") {
        facts.push("No tests were run on this tree.".into());
    }
    facts.extend(progress.board.facts());
    facts.extend(super::panel::facts(&progress.panel));
    if !touched.with_leave.is_empty() {
        let fact = format!(
            "Protected paths were changed, with the leave of the ticket or the user: {}.",
            touched.with_leave.join(", ")
        );
        run.warn(&fact).await?;
        facts.push(fact);
    }
    Ok(Ok(facts))
}

/// Runs each required check, until this leg's checks have used up `budget`.
async fn checks(run: &Run, work: &Work, budget: Duration) -> Flow<Vec<Checked>> {
    let mut results = Vec::new();
    for (name, command) in run.job.required_checks() {
        results.push(run.check(Seat::Main, work, name, command, budget).await?);
    }
    Ok(results)
}

/// Unless it is set, the budget leaves room for three runs a task and ten more, at twice the base's time.
pub fn check_budget(run: &Run, progress: &Progress) -> Duration {
    let fitted =
        progress.baseline.unwrap_or_default() * 2 * (10 + 3 * progress.board.cards.len() as u32);
    run.job.limits.check_budget.map_or(Limits::CHECK_BUDGET.max(fitted), |set| set.get())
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
