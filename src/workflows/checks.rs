//! The checks on the work, as steps: the verdict before a review, and a task's own.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    base,
    commit::{commit, message::CommitMessage},
    services::Services,
};
use crate::{
    checks::{Terms, refusal::shared_fault},
    engine::{CheckStep, WORKFLOW},
    inputs::text::headline,
    journal::Done,
    model::{
        check::{Baseline, CheckKind},
        evidence::listed,
        git::Snapshot,
        job::JobKind,
        judgement::{Fault, Judgement, Verdict},
        limits::Limits,
        mail::TEST_FIRST,
        results::FirstRun,
        state::{LastCheck, RunState},
        step::{Step, StepPath},
        stop::{Flow, Halt, StopReason},
        work::Work,
    },
    verifiers::{change::source::changed_source, test_first},
    worktrees::WorktreeId,
};

/// How often the checks' changes are committed at one place. More would mean that a hook undoes them.
const REWRITES: u32 = 2;

/// Judges the work, which is committed. If the checks rewrite it, that is committed too, and judged.
pub async fn judge(cx: &Services, run: &mut RunState, path: &StepPath) -> Flow<Verdict> {
    for rewrites in 0..=REWRITES {
        let path = path.join("verdict").join(rewrites);
        let tree = run.work.files.tree.clone();
        let mut is_fresh = false;
        let CheckStep { value: judgement, reloads, .. } =
            check_step(cx, path.clone(), &tree, async {
                is_fresh = true;
                judge_now(cx, run).await
            })
            .await?;
        run.note_check(LastCheck {
            judgement: judgement.clone(),
            reloads,
            is_fresh,
            is_verified: false,
        });
        if judgement.tree == tree {
            return Ok(judgement.verdict);
        }
        if rewrites < REWRITES {
            let paths = cx.repo.changed(&tree, &judgement.tree).await?;
            cx.recorder
                .warn(format!(
                    "The checks rewrote files, and that was committed: {}.",
                    listed(&paths)
                ))
                .await?;
            run.work.files.tree = judgement.tree;
            commit(cx, run, &path, &CommitMessage::own("Keep what the checks rewrote")).await?;
        }
    }
    Err(Halt::Stuck(StopReason::ChecksFailed(
        "the checks and a commit hook keep undoing each other's changes; make them agree, \
         then resume"
            .into(),
    )))
}

async fn judge_now(cx: &Services, run: &RunState) -> Flow<CheckStep<Judgement>> {
    let job = &cx.job;
    let files = &run.work.files;
    // A failure from before a resume may have had a cause outside the tree.
    let known = run.last_check.as_ref().filter(|last| {
        last.is_on(&files.tree, job)
            && match &last.judgement.verdict {
                Verdict::Passed => true,
                failed @ Verdict::Failed(_) => last.is_fresh || failed.is_flake(),
                Verdict::Blocked(_) => false,
            }
    });
    let judgement = match known {
        Some(last) => Judgement { took: Duration::ZERO, ..last.judgement.clone() },
        None if job.required_checks().is_empty() => Judgement::new(&files.tree, Verdict::Passed),
        None => run_checks(cx, run).await?,
    };
    Ok(verdict_step(cx, judgement))
}

async fn run_checks(cx: &Services, run: &RunState) -> Flow<Judgement> {
    let job = &cx.job;
    let files = &run.work.files;
    // `spar verify` commits nothing, so its tree has to pass as it is.
    let can_commit = !matches!(job.kind, JobKind::Verify(_));
    let base = base::results(cx, run.base(job)).await?;
    let may_change =
        |path: &str| can_commit && job.protection.touched(&[path.into()]).forbidden.is_empty();
    let source = changed_source(&cx.repo, &run.base(job).tree, &files.tree).await?;
    let terms = Terms { may_change: &may_change, source: &source, ..terms(cx, run, &base) };
    let (mut judgement, green) =
        cx.checker.judge(files, &job.required_checks(), terms, &run.evidence.unstable).await?;
    if let Some(results) = green {
        base::share(cx, &judgement.tree, &results).await?;
    }
    if !can_commit {
        return Ok(refuse_rewrites(judgement, &base.rewritten));
    }
    if let Some(fault) = shared_fault(job, &base, &judgement.verdict) {
        judgement.verdict = Verdict::Blocked(fault);
    }
    if judgement.tree != files.tree {
        cx.repo.pin_step(&job.run, &files.with_tree(judgement.tree.clone())).await?;
    }
    if let Verdict::Failed(faults) = &mut judgement.verdict
        && let Some((fault, note)) = faults.first_mut().zip(only_in_agents_worktree(cx).await?)
    {
        fault.detail += &note;
    }
    Ok(judgement)
}

/// Fails a tree that the checks had to correct, apart from the files that they rewrite `on_base` too.
fn refuse_rewrites(mut judgement: Judgement, on_base: &[String]) -> Judgement {
    let own: Vec<_> =
        judgement.evidence.unstable.extract_if(.., |path| !on_base.contains(path)).collect();
    if !own.is_empty() && matches!(judgement.verdict, Verdict::Passed) {
        let summary = format!("the checks pass only after they rewrite {}", listed(&own));
        let detail = "Run them, and commit what they change.".into();
        judgement.verdict = Verdict::Failed(vec![Fault::new(CheckKind::Lint, summary, detail)]);
    }
    judgement
}

/// The likeliest reason why a check passes for the agent and not for the lead.
async fn only_in_agents_worktree(cx: &Services) -> Flow<Option<String>> {
    let main = cx.worktrees.get(WorktreeId::Main);
    let clean = cx.worktrees.get(WorktreeId::Check);
    let ignored = if main.exists() { main.ignored().await? } else { Vec::new() };
    let missing = ignored.iter().filter(|path| !clean.path().join(path).exists());
    let names = missing.map(|path| path.to_string_lossy()).filter(|name| !name.contains("cache"));
    let names = headline(&names.collect::<Vec<_>>().join(", "), 500);
    Ok((!names.is_empty()).then(|| format!("\n[spar: git ignores these, so they are on no branch, and the checks did not have them: {names}]")))
}

fn verdict_step(cx: &Services, judgement: Judgement) -> CheckStep<Judgement> {
    let failure = judgement.verdict.faults().first().map(|fault| fault.summary.clone());
    CheckStep {
        failure,
        is_final: judgement.verdict.is_flake(),
        ..step(cx, judgement.took, judgement)
    }
}

/// Keeps a result of the checks. `input` leaves out the commands, because a result outlives a change to
/// those. An older workflow's results are never found.
pub async fn check_step<T: Serialize + DeserializeOwned>(
    cx: &Services,
    path: StepPath,
    input: &impl Serialize,
    work: impl Future<Output = Flow<CheckStep<T>>>,
) -> Flow<CheckStep<T>> {
    let id = cx.steps.id(Step::Check(path), &(WORKFLOW, input));
    let step = cx.steps.run(&id, async { work.await.map(Done::quiet) }).await?;
    cx.allowance.add_check(id, step.took);
    Ok(step)
}

pub fn step<T>(cx: &Services, took: Duration, value: T) -> CheckStep<T> {
    CheckStep { value, took, reloads: cx.job.reloads, failure: None, is_final: false }
}

/// Runs one of a task's acceptance commands in its worker's worktree.
pub async fn accept(
    cx: &Services,
    run: &RunState,
    path: &StepPath,
    worktree: WorktreeId,
    work: &Work,
    command: &str,
) -> Flow<Judgement> {
    let check = async {
        let base = base::results(cx, run.base(&cx.job)).await?;
        let worktree = cx.worktrees.check_out(worktree, work).await?;
        let judgement =
            cx.checker.accept(&worktree, &work.files, command, terms(cx, run, &base)).await?;
        match &judgement.verdict {
            // Not journaled, so that a resume runs it again and keeps the worker's turn.
            Verdict::Blocked(fault) => Err(Halt::Stuck(StopReason::ChecksFailed(fault.text()))),
            _ => Ok(verdict_step(cx, judgement)),
        }
    };
    Ok(check_step(cx, path.join("acceptance"), &(&work.files.tree, command), check).await?.value)
}

/// What the new tests do in `command` on `work`, which has a task's tests and none of the other changes in its `real` files.
pub async fn first_run(
    cx: &Services,
    run: &RunState,
    path: &StepPath,
    worktree: WorktreeId,
    work: &Work,
    real: &Snapshot,
    command: &str,
) -> Flow<Option<FirstRun>> {
    let check = async {
        let base = base::results(cx, run.base(&cx.job)).await?;
        let worktree = cx.worktrees.check_out(worktree, work).await?;
        let terms = terms(cx, run, &base);
        let (first, took) = test_first::first_run(
            &cx.checker,
            Some(&worktree),
            &run.work.files.tree,
            &work.files,
            real,
            command,
            terms,
        )
        .await?;
        Ok(step(cx, took, first))
    };
    Ok(check_step(cx, path.join(TEST_FIRST), &work.files.tree, check).await?.value)
}

pub fn terms<'a>(cx: &'a Services, run: &'a RunState, base: &'a Baseline) -> Terms<'a> {
    let (budget, left) = budget(cx, run);
    Terms {
        base_tree: &run.base(&cx.job).tree,
        base,
        may_change: &|_| true,
        source: &[],
        budget,
        left,
    }
}

/// All of the check budget, and what is left of it. Unless it is set, it leaves room for three
/// runs a task and ten more, at twice the base's time.
pub fn budget(cx: &Services, run: &RunState) -> (Duration, Duration) {
    let fitted = run.baseline.unwrap_or_default() * 2 * (10 + 3 * run.graph.tasks.len() as u32);
    let budget =
        cx.job.limits.check_budget.map_or(Limits::CHECK_BUDGET.max(fitted), |set| set.get());
    (budget, budget.saturating_sub(cx.allowance.check_time()))
}
