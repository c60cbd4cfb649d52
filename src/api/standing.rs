//! Where a run's branch stands against its base branch, which changes after the run has ended.

use super::Workspace;
use crate::{
    error::Result,
    journal::Journal,
    model::{
        git::Commit,
        job::Job,
        landing::{Behind, Landed},
        outcome::Outcome,
    },
    repo::Repo,
};

impl Workspace {
    /// An earlier `outcome`, with what has since become of its branch.
    pub(crate) async fn as_it_stands(&self, mut outcome: Outcome) -> Result<Outcome> {
        let Some(branch) = outcome.branch.clone() else { return Ok(outcome) };
        if let (_, Some(stop)) = self.journal.last_segment(&outcome.run)? {
            let job = self.journal.job(&outcome.run)?;
            compare_with_base(&self.repo, &self.journal, &job, &stop.tip, &mut outcome).await?;
        }
        if self.repo.tip(&branch).await?.is_none() {
            outcome.warnings.push(format!("{branch} has since been deleted."));
            outcome.branch = None;
            outcome.behind = None;
        }
        Ok(outcome)
    }

    /// Whether the work of `run` up to its commit `head` is in `commit`, merged or squashed.
    pub(super) async fn has_work(&self, commit: &Commit, run: &str, head: &Commit) -> Result<bool> {
        let repo = &self.repo;
        let job = self.journal.job(run)?;
        let base = self.journal.last_segment(run)?.0.base(&job).clone();
        if let Some(landed) = self.journal.landed(run)?
            && repo.count_new(&[head], &[&landed.head]).await? == 0
        {
            return is_still_in(repo, &landed, commit).await;
        }
        match repo.count_new(&[head], &[commit]).await? {
            0 => Ok(!repo.has_none(commit, [&base, head]).await?),
            _ => repo.has_all(commit, [&base, head]).await,
        }
    }
}

/// Whether `commit` has what was `landed`, which the user may since have reworded, edited or reverted.
pub async fn is_still_in(repo: &Repo, landed: &Landed, commit: &Commit) -> Result<bool> {
    if landed.commit == *commit {
        return Ok(true);
    }
    let is_ancestor = repo.commit(&landed.commit.id).await?.is_some()
        && repo.is_ancestor(&landed.commit, commit).await?;
    let (Some(base), Some(head)) =
        (repo.commit(&landed.base).await?, repo.commit(&landed.head.id).await?)
    else {
        return Ok(is_ancestor);
    };
    let work = [&base, &head];
    Ok(!repo.has_none(commit, work).await?
        && (is_ancestor || repo.has_some(commit, work, &landed.commit).await?))
}

/// Says in `outcome` whether the work at `tip` has been landed, or else how far it is behind.
pub async fn compare_with_base(
    repo: &Repo,
    journal: &Journal,
    job: &Job,
    tip: &Commit,
    outcome: &mut Outcome,
) -> Result<()> {
    let mut last = journal.landed(&job.run)?;
    if let Some(landed) = &last
        && let Some(now) = repo.tip(&landed.branch).await?
        && !is_still_in(repo, landed, &now).await?
    {
        last = None;
    }
    outcome.landed = last.clone().filter(|landed| landed.head == *tip);
    outcome.behind = None;
    let Some(branch) = job.base.branch_name().filter(|_| job.branch.is_some()) else {
        return Ok(());
    };
    let moved = repo.tip(branch).await?.filter(|now| *now != job.base.commit);
    if let Some(now) = moved.filter(|_| outcome.landed.is_none()) {
        let known: Vec<_> =
            [tip].into_iter().chain(last.iter().map(|landed| &landed.commit)).collect();
        let commits = repo.count_new(&[&now], &known).await?;
        // A branch that was merged by hand is not behind.
        let is_behind = commits > 0 && repo.count_new(&[tip], &[&now]).await? > 0;
        outcome.behind = is_behind.then(|| Behind { branch: branch.into(), commits });
    }
    Ok(())
}
