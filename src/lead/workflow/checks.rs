//! The checks on the work, as steps: the verdict before a review, the canary, and a task's own.

use std::time::Duration;

use super::{base, commit::commit, upgrade};
use crate::{
    checks::Terms,
    inputs::text::headline,
    lead::{
        Flow, Halt, Run,
        progress::{LastCheck, Progress, Work},
        run::{CheckStep, WorktreeId},
    },
    model::{
        check::{Baseline, CheckKind},
        evidence::{Evidence, listed},
        git::Snapshot,
        judgement::{Judgement, Verdict},
        limits::Limits,
        mail::TEST_FIRST,
        outcome::RED,
    },
};

/// How often the checks' changes are committed at one place. More would mean that a hook undoes them.
const REWRITES: u32 = 2;

/// Judges the work, which is committed. If the checks rewrite it, that is committed too, and judged.
pub async fn judge(run: &Run, progress: &mut Progress, key: &str) -> Flow<Verdict> {
    for rewrites in 0..=REWRITES {
        let key = format!("{key}/verdict/{rewrites}");
        let tree = progress.work.files.tree.clone();
        let mut is_fresh = false;
        let CheckStep { value: judgement, reloads, .. } = run
            .check_step(&key, &tree, async {
                is_fresh = true;
                judge_now(run, progress).await
            })
            .await?;
        progress.note_check(LastCheck { judgement: judgement.clone(), reloads, is_fresh });
        if judgement.tree == tree {
            return Ok(judgement.verdict);
        }
        if rewrites < REWRITES {
            let paths = run.repo.changed(&tree, &judgement.tree).await?;
            run.warn(format!(
                "The checks rewrote files, and that was committed: {}.",
                listed(&paths)
            ))
            .await?;
            progress.work.files.tree = judgement.tree;
            commit(run, progress, &key, "Keep what the checks rewrote").await?;
        }
    }
    Err(Halt::Stuck(format!(
        "{RED}the checks and a commit hook keep undoing each other's changes; make them agree, \
         then resume"
    )))
}

async fn judge_now(run: &Run, progress: &Progress) -> Flow<CheckStep<Judgement>> {
    let (job, files) = (&run.job, &progress.work.files);
    if run.is_catching_up()
        && let Some(step) =
            upgrade::judgement(run, &job.checks_of(job.first_checks()), &files.tree)?
    {
        return Ok(step);
    }
    let checks = job.required_checks();
    // A failure from before a resume may have had a cause outside the tree.
    let known = progress.last_check.as_ref().filter(|last| {
        last.is_on(&files.tree, job)
            && match &last.judgement.verdict {
                Verdict::Passed => true,
                failed @ Verdict::Failed(_) => last.is_fresh || failed.is_flake(),
                Verdict::Blocked(_) => false,
            }
    });
    let judgement = match known {
        Some(last) => Judgement { took: Duration::ZERO, ..last.judgement.clone() },
        None if checks.is_empty() => Judgement {
            tree: files.tree.clone(),
            verdict: Verdict::Passed,
            evidence: Evidence::default(),
            took: Duration::ZERO,
        },
        None => {
            let base = base::results(run, progress.base(job)).await?;
            let may_change = |path: &str| {
                job.protection.touched(&[path.into()], &job.ticket.text).forbidden.is_empty()
            };
            let terms = Terms { may_change: &may_change, ..terms(run, progress, &base) };
            let mut judgement =
                run.checker.judge(files, &checks, terms, &progress.evidence.unstable).await?;
            if let Some(fault) = base::shared_fault(job, &base, &judgement.verdict) {
                judgement.verdict = Verdict::Blocked(fault);
            }
            if judgement.tree != files.tree {
                run.repo
                    .pin_step(&job.run, &Snapshot { tree: judgement.tree.clone(), ..files.clone() })
                    .await?;
            }
            if let Verdict::Failed(faults) = &mut judgement.verdict
                && let Some((fault, note)) =
                    faults.first_mut().zip(only_in_agents_worktree(run).await?)
            {
                fault.detail += &note;
            }
            judgement
        }
    };
    Ok(verdict_step(run, judgement))
}

/// The likeliest reason why a check passes for the agent and not for the lead.
async fn only_in_agents_worktree(run: &Run) -> Flow<Option<String>> {
    let (main, clean) = (run.worktree(WorktreeId::Main), run.worktree(WorktreeId::Check));
    let ignored = if main.exists() { main.ignored().await? } else { Vec::new() };
    let missing = ignored.iter().filter(|path| !clean.path().join(path).exists());
    let names = missing.map(|path| path.to_string_lossy()).filter(|name| !name.contains("cache"));
    let names = headline(&names.collect::<Vec<_>>().join(", "), 500);
    Ok((!names.is_empty()).then(|| format!("\n[spar: git ignores these, so they are on no branch, and the checks did not have them: {names}]")))
}

fn verdict_step(run: &Run, judgement: Judgement) -> CheckStep<Judgement> {
    let failure = judgement.verdict.faults().first().map(|fault| fault.summary.clone());
    CheckStep {
        failure,
        is_final: judgement.verdict.is_flake(),
        ..step(run, judgement.took, judgement)
    }
}

pub fn step<T>(run: &Run, took: Duration, value: T) -> CheckStep<T> {
    CheckStep { value, took, reloads: Some(run.job.reloads), failure: None, is_final: false }
}

/// Sees whether the checks that have just passed look at the work at all.
pub async fn canary(run: &Run, progress: &mut Progress) -> Flow<()> {
    if !progress.has_passed(&run.job) {
        return Ok(());
    }
    let (files, start) = (&progress.work.files, progress.base(&run.job));
    let probe = async {
        let base = base::results(run, start).await?;
        let canary =
            run.checker.canary(files, &run.job.required_checks(), &start.tree, &base).await?;
        // It has a bound of its own, and must not use up the time for the checks that decide.
        Ok(step(run, Duration::ZERO, canary))
    };
    let canary =
        run.check_step("canary", &(&files.tree, &start.tree, run.job.reloads), probe).await?;
    progress.evidence.canary = canary.value;
    Ok(())
}

/// Runs one of a task's acceptance commands in its worker's worktree.
pub async fn accept(
    run: &Run,
    progress: &Progress,
    key: &str,
    seat: WorktreeId,
    work: &Work,
    command: &str,
) -> Flow<Judgement> {
    let check = async {
        if let Some(step) =
            upgrade::judgement(run, &[(CheckKind::Acceptance, command.into())], &work.files.tree)?
        {
            return Ok(step);
        }
        let base = base::results(run, progress.base(&run.job)).await?;
        let worktree = run.hold(seat, work).await?;
        let judgement = run
            .checker
            .accept(&worktree, &work.files, command, terms(run, progress, &base))
            .await?;
        match &judgement.verdict {
            // Not journaled, so that a resume runs it again and keeps the worker's turn.
            Verdict::Blocked(fault) => Err(Halt::Stuck(format!("{RED}{}", fault.text()))),
            _ => Ok(verdict_step(run, judgement)),
        }
    };
    Ok(run
        .check_step(&format!("{key}/acceptance"), &(&work.files.tree, command), check)
        .await?
        .value)
}

/// Whether `command` fails on `work`, which has a task's tests and none of its other changes.
pub async fn fails_first(
    run: &Run,
    progress: &Progress,
    key: &str,
    seat: WorktreeId,
    work: &Work,
    command: &str,
) -> Flow<Option<bool>> {
    let check = async {
        if let Some(ran) = upgrade::ran(run, TEST_FIRST, command, &work.files.tree)? {
            return Ok(upgrade::step((!ran.timed_out()).then_some(!ran.passed())));
        }
        let base = base::results(run, progress.base(&run.job)).await?;
        let worktree = run.hold(seat, work).await?;
        let terms = terms(run, progress, &base);
        let (fails, took) =
            run.checker.fails(&worktree, &work.files, TEST_FIRST, command, terms).await?;
        Ok(step(run, took, fails))
    };
    Ok(run.check_step(&format!("{key}/{TEST_FIRST}"), &work.files.tree, check).await?.value)
}

fn terms<'a>(run: &'a Run, progress: &'a Progress, base: &'a Baseline) -> Terms<'a> {
    let (budget, left) = budget(run, progress);
    Terms { base_tree: &progress.base(&run.job).tree, base, may_change: &|_| true, budget, left }
}

/// All of the check budget, and what is left of it. Unless it is set, it leaves room for three
/// runs a task and ten more, at twice the base's time.
pub fn budget(run: &Run, progress: &Progress) -> (Duration, Duration) {
    let fitted =
        progress.baseline.unwrap_or_default() * 2 * (10 + 3 * progress.graph.tasks.len() as u32);
    let budget =
        run.job.limits.check_budget.map_or(Limits::CHECK_BUDGET.max(fitted), |set| set.get());
    (budget, budget.saturating_sub(run.check_time()))
}
