//! Before `spar land` moves a base that has gained commits: the merged tree is checked.

use std::time::Duration;

use spar_mailbox_schemas::{Address, Cause, Mode};

use super::{
    base,
    checks::{check_step, step},
    inspect,
    services::Services,
};
use crate::{
    checks::{Confirmed, Trial},
    error::Result,
    journal::Done,
    model::{
        check::Baseline,
        evidence::{Status, listed},
        finding::lead_finding,
        gate::GateStatus,
        git::{Commit, Snapshot},
        landing::Landing,
        state::RunState,
        step::StepPath,
        stop::Flow,
    },
    verifiers::merge::runs_every_test,
    worktrees::WorktreeId,
};

/// If approved work merges cleanly and passes, the branch stays as it is and no agent is asked.
/// Otherwise the base is merged into the branch, which then has the diff gate to pass again.
pub async fn try_merge(cx: &Services, run: &mut RunState) -> Flow<()> {
    let Some(Landing::Wanted { onto, fork }) = run.landing.clone() else { return Ok(()) };
    cx.recorder.stamp().gate = Some(Mode::Diff);
    let path = StepPath::new("land");
    let id = cx.steps.id(path.clone(), &(&run.work.files, &onto));
    let merge = async { Ok(Done::quiet(merge(cx, &run.work.files, &fork, &onto).await?)) };
    let (files, conflicts): (Snapshot, Vec<String>) = cx.steps.run(&id, merge).await?;
    let tree = files.tree.clone();
    let mut merged = run.clone();
    merged.move_to(onto.clone(), files);
    let is_approved = run.approved(Mode::Diff) == Some(&*run.work.files.tree);
    if conflicts.is_empty() && is_approved {
        let text = format!("the base has moved to {}, so the merged tree is checked", onto.short());
        cx.steps.announce(&path, &Address::Lead, text).await?;
        let passes = passes_plainly(cx, run, &merged.work.files, &onto).await? || {
            let faults = inspect::work(cx, &mut merged, Mode::Diff, &path).await?.err();
            // A note is no reason to take approved work back.
            faults.is_none_or(|faults| matches!(faults.kind, inspect::FaultKind::Note(_)))
                && merged.work.files.tree == tree
        };
        if passes {
            let work = run.work.files.tree.clone();
            run.landing = Some(Landing::Checked { onto: onto.id, work, merged: tree });
            return Ok(());
        }
    }
    let gate = merged.gate(Mode::Diff);
    let mut open = gate.open().to_vec();
    open.extend((!conflicts.is_empty()).then(|| {
        let issue = format!(
            "The base has moved on, and has been merged into this checkout. Both sides changed these files:\n{}",
            conflicts.join("\n")
        );
        let suggestion = format!(
            "Keep what each side meant to do, and remove the conflict markers. A file with none is binary, or \
             one side deleted it. `git diff {} {}` shows what the base changed.",
            fork.short(),
            onto.short()
        );
        lead_finding("conflict", &issue, &suggestion)
    }));
    gate.status = if open.is_empty() {
        GateStatus::Pending
    } else {
        GateStatus::Blocked(Cause::Conflict, open)
    };
    // What the base gained is not for the critic to judge.
    gate.reviewed = None;
    let has_moved = *run.base(&cx.job) != onto;
    *run = RunState { landing: Some(Landing::Merged), ..merged };
    if !has_moved {
        return Ok(());
    }
    cx.checker.installer.expire_setup(&cx.worktrees.get(WorktreeId::Main))?;
    let clash = if conflicts.is_empty() {
        String::new()
    } else {
        format!(", with conflicts in {}", listed(&conflicts))
    };
    let text = format!("the base was merged into the branch{clash}");
    cx.steps.announce(&path.join("merged"), &Address::Lead, text).await
}

/// Whether the `merged` files pass every check, with every test of both sides. Only if they do not is a run
/// of the base needed, to tell whose doing that is.
async fn passes_plainly(
    cx: &Services,
    run: &RunState,
    merged: &Snapshot,
    onto: &Commit,
) -> Flow<bool> {
    let job = &cx.job;
    let checks = cx.job.required_checks();
    let is_green =
        run.has_passed(job) && run.evidence.checks.iter().all(|it| it.status == Status::Passed);
    let check = async {
        if !is_green || checks.is_empty() || base::is_known(cx, onto)? {
            return Ok(step(cx, Duration::ZERO, false));
        }
        let Confirmed { attempt, took, .. } =
            cx.checker.probe(Trial::new(merged, &checks), None).await?;
        let results = Baseline {
            runs: attempt.runs,
            borrows: cx.checker.installer.borrows(),
            ..Baseline::default()
        };
        if !results.is_green() || attempt.rewritten.is_some() {
            return Ok(step(cx, took, false));
        }
        base::share(cx, &merged.tree, &results).await?;
        let passes = match (run.test_results(), results.tests()) {
            (Some(before), Some(now)) => {
                runs_every_test(&cx.repo, (&run.work.files.tree, before), (&merged.tree, now))
                    .await?
            }
            (before, now) => before.is_none() && now.is_none(),
        };
        Ok(step(cx, took, passes))
    };
    Ok(check_step(cx, StepPath::new("land").join("merged"), &(&merged.tree, job.reloads), check)
        .await?
        .value)
}

/// The merged files, and those that conflict. Their markers are in no commit.
async fn merge(
    cx: &Services,
    work: &Snapshot,
    fork: &Commit,
    onto: &Commit,
) -> Result<(Snapshot, Vec<String>)> {
    let repo = &cx.repo;
    let job = &cx.job;
    let head = repo.commit_files(work, "Keep unfinished work").await?;
    let names =
        [job.branch.as_deref(), job.base.branch_name()].map(|name| name.unwrap_or("the base"));
    let merged = repo.merge(fork, [&head, onto], names).await?;
    let is_conflict = |path: &str| merged.conflicts.iter().any(|conflict| conflict == path);
    let tree = repo.blend(&merged.tree, &onto.tree, is_conflict).await?;
    let head = if tree == head.tree && repo.is_ancestor(onto, &head).await? {
        head
    } else {
        repo.commit_tree(
            &tree,
            &[&head, onto],
            &format!("Merge branch '{}' into {}", names[1], names[0]),
        )
        .await?
    };
    let files = Snapshot { head, tree: merged.tree };
    repo.pin_step(&job.run, &files).await?;
    Ok((files, merged.conflicts))
}
