//! The checks on the base: before any agent is paid, and as what the work is measured against.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::services::Services;
use crate::{
    checks::{failures::incomparable, refusal::refusal},
    error::ErrorKind,
    journal::{Done, Entry},
    model::{
        check::{Baseline, CheckKind, CheckRun},
        evidence::listed,
        git::{Commit, TreeId},
        mail::{Mail, Notice},
        state::RunState,
        step::{StepId, StepPath},
        stop::{Flow, Halt},
    },
    team::can_run_code,
    worktrees::WorktreeId,
};

#[derive(Default, Serialize, Deserialize)]
struct Start {
    took: Duration,
    /// What agents are told of the failures.
    failures: Vec<String>,
    flaky: Vec<String>,
}

/// Refuses the run if its base is not fit to start from, and sets up its first worktrees.
pub async fn start(cx: &Services, run: &mut RunState) -> Flow<()> {
    if run.baseline.is_some() {
        return Ok(());
    }
    let work = &run.work;
    let check = async {
        // Only a run of an older workflow has turns by now, and paid work is never refused.
        if cx.turns.count() > 0 {
            return Ok(Done::quiet(Start::default()));
        }
        // The other checkouts are made meanwhile, since each takes seconds in a large repository.
        let reviews_code_first = run.is_direct(&cx.job) || cx.job.options.gates.len() == 1;
        let runs_code =
            cx.job.roles.iter().any(|roles| can_run_code(&roles.critic.agent, &cx.repo));
        let critics = cx.worktrees.get(if reviews_code_first && runs_code {
            WorktreeId::Critic
        } else {
            WorktreeId::Review(0)
        });
        let (base, main, critics) = tokio::join!(
            results(cx, &cx.job.base.commit),
            cx.worktrees.check_out(WorktreeId::Main, work),
            critics.open(&work.files)
        );
        let base = base?;
        let main = main?;
        let () = critics?;
        let start = admit(cx, base).await?;
        cx.checker
            .installer
            .prepare(&main, WorktreeId::Main, &work.files, &cx.job.base.commit)
            .await?;
        if let Some(folder) = main.missing_hooks().await? {
            cx.recorder.warn(format!(
                "Your hooks are in {folder}, which a new worktree lacks, so they will not run on \
                 these commits. Have `setup` under [checks] install them."
            ))
            .await?;
        }
        Ok(Done::quiet(start))
    };
    let start =
        cx.steps.run(&cx.steps.id(StepPath::new("base").join("start"), &()), check).await.map_err(
            |halt| match halt {
                Halt::Error(error) if error.kind == ErrorKind::Usage => Halt::Refused(error),
                other => other,
            },
        )?;
    run.baseline = Some(start.took);
    run.base_failures = start.failures;
    run.evidence.flaky = start.flaky;
    Ok(())
}

async fn admit(cx: &Services, base: Baseline) -> Flow<Start> {
    let job = &cx.job;
    let mut failures = Vec::new();
    for check in base
        .runs
        .iter()
        .filter(|check| !check.ran.passed() || check.failed_tests().next().is_some())
    {
        if let Some(error) = refusal(job, check) {
            return Err(Halt::Refused(error));
        }
        let tests: Vec<_> = check.failed_tests().cloned().collect();
        let (what, detail) = if tests.is_empty() {
            (check.summary(), format!("\n{}", check.ran.excerpt))
        } else {
            (
                format!("{}, and these tests fail: {}", check.summary(), listed(&tests)),
                String::new(),
            )
        };
        // The evidence says what still fails at the end.
        cx.recorder.post(Notice::Schedule { text: format!("on the base, {what}") }).await?;
        let duty = if check.ran.passed() || (job.no_new_failures() && incomparable(check).is_none())
        {
            "That may stay so, and is no part of this work unless the ticket says so. Nothing else may fail."
        } else {
            "It must pass when the work is done."
        };
        failures.push(format!("Before this work began, {what}. {duty}{detail}").trim_end().into());
        if job.no_new_failures() && check.kind == CheckKind::Lint && check.command.contains("&&") {
            cx.recorder.warn(format!(
                "What follows a failing part of `{}` is never run, so its failures are not seen.",
                check.command
            ))
            .await?;
        }
    }
    if base.borrows {
        cx.recorder
            .warn(
                "The base's checks need packages that only your own Python environment has, so the \
             worktrees can import all of those. Declare them in the project to rule that out.",
            )
            .await?;
    }
    let checks = base.runs.iter().filter(|check| !check.kind.is_setup());
    Ok(Start { took: checks.map(|check| check.ran.took).sum(), failures, flaky: base.flaky })
}

/// The results on `base`. They hold for all of a run, until its checks are changed.
pub async fn results(cx: &Services, base: &Commit) -> Flow<Baseline> {
    let checks = cx.job.required_checks();
    if checks.is_empty() {
        return Ok(Baseline::default());
    }
    let _first = cx.base_lock.lock().await;
    let id =
        StepId::new(None, StepPath::new("base").join("results"), &(&base.tree, cx.job.reloads));
    if let Some(results) = cx.steps.recorded::<Baseline>(&id)? {
        cx.checker.installer.set_borrows(results.borrows)?;
        return Ok(results);
    }
    let key = cx.checker.baseline_key(&base.tree, &checks);
    let now = Timestamp::now();
    // A replay is there to show what happens now.
    let shared: Option<Baseline> =
        cx.journal.baseline(&key, now)?.filter(|_| cx.job.options.replay.is_none());
    let done = match shared {
        Some(results) => {
            cx.checker.installer.set_borrows(results.borrows)?;
            let notice = |check: &CheckRun| {
                Mail::from(Notice::Check {
                    name: check.kind.to_string(),
                    command: check.command.clone(),
                    tree: base.tree.clone(),
                    passed: true,
                    cached: true,
                    seconds: check.ran.took.as_secs_f64(),
                })
            };
            let checks = results.runs.iter().filter(|check| !check.kind.is_setup());
            let mail = checks.map(notice).collect();
            Done { mail, ..Done::quiet(Baseline { flaky: Vec::new(), ..results }) }
        }
        None => {
            let results = cx.checker.baseline(&base.clone().into(), &checks).await?;
            // A missing tool or a failed setup says nothing of the base, and may be mended by the next time.
            if results.failures().any(|check| check.missing_tool.is_some() || check.kind.is_setup())
            {
                return Ok(results);
            }
            // The cause of a failure may be outside the tree, and gone by the next run.
            let entries = if results.is_green() {
                Entry::baseline(&key, now, &results).into()
            } else {
                Vec::new()
            };
            Done { entries, ..Done::quiet(results) }
        }
    };
    cx.steps.run(&id, async { Ok(done) }).await
}

/// Whether [`results`] would need no run.
pub fn is_known(cx: &Services, base: &Commit) -> Flow<bool> {
    let key = cx.checker.baseline_key(&base.tree, &cx.job.required_checks());
    Ok(cx.journal.baseline::<Baseline>(&key, Timestamp::now())?.is_some())
}

/// Once a branch is merged, its tree is often the next ticket's base, and then needs no run of its own.
pub async fn share(cx: &Services, tree: &TreeId, results: &Baseline) -> Flow<()> {
    let key = cx.checker.baseline_key(tree, &cx.job.required_checks());
    Ok(cx
        .recorder
        .record(Vec::new(), Entry::baseline(&key, Timestamp::now(), results).into())
        .await?)
}
