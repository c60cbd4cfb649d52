//! Starting a run from the approved work of the tickets that it depends on.

use super::Workspace;
use crate::{
    error::{Error, Result},
    model::{
        evidence::listed, forge::Destination, git::Base, landing::Dependency, options::Options,
    },
};

impl Workspace {
    /// `base` and `options`, for a ticket that builds on `runs`, which have succeeded.
    pub(crate) async fn build_on(
        &self,
        runs: &[String],
        base: Base,
        mut options: Options,
    ) -> Result<(Base, Options)> {
        let repo = &self.repo;
        let mut needed = Vec::<Dependency>::new();
        let mut start = runs.is_empty().then(|| base.commit.clone());
        for run in runs {
            let job = self.journal.job(run)?;
            let (_, stop) = self.journal.last_segment(run)?;
            let ticket = job.kind.id().to_owned();
            let stop = stop.ok_or_else(|| {
                Error::failure(format!("{ticket}, which it depends on, is running again"))
            })?;
            repo.unbundle_steps(run).await?;
            if self.has_work(&base.commit, run, &stop.tip).await? {
                start = Some(base.commit.clone());
            } else {
                needed.push(Dependency { ticket, run: run.clone(), head: stop.tip });
            }
        }
        for dependency in needed {
            let ticket = &dependency.ticket;
            let head = &dependency.head;
            start = Some(match start {
                Some(ours) if repo.is_ancestor(head, &ours).await? => ours,
                Some(ours) if !repo.is_ancestor(&ours, head).await? => {
                    let fork = repo.merge_base(&ours, head).await?.unwrap_or(base.commit.clone());
                    let merged = repo.merge(&fork, [&ours, head], ["others", ticket]).await?;
                    if !merged.conflicts.is_empty() {
                        let files = listed(&merged.conflicts);
                        return Err(Error::failure(format!(
                            "the work of {ticket} conflicts with the rest of what this ticket builds on, in {files}"
                        ))
                        .hint("land those tickets, then run the batch again"));
                    }
                    options.dependencies.push(dependency.clone());
                    repo.commit_tree(
                        &merged.tree,
                        &[&ours, head],
                        &format!("Merge the work on {ticket}"),
                    )
                    .await?
                }
                _ => {
                    options.dependencies = vec![dependency.clone()];
                    dependency.head
                }
            });
        }
        if let Some(first) = options.dependencies.first().filter(|_| options.destination.is_some())
        {
            options.destination = Some(self.stacked_on(first).await?);
        }
        Ok((Base { commit: start.unwrap_or(base.commit.clone()), ..base }, options))
    }

    /// Where the pull request of work that builds on `dependency` goes.
    pub(super) async fn stacked_on(&self, dependency: &Dependency) -> Result<Destination> {
        let job = self.journal.job(&dependency.run)?;
        let Dependency { ticket, run, .. } = dependency;
        let (to, branch) = job.options.destination.zip(job.branch).ok_or_else(|| {
            Error::usage(format!("this work builds on {ticket}, which has no pull request"))
                .hint(format!("first `spar resume {run} --pr`"))
        })?;
        to.require_stackable()?;
        // A branch that is gone has been merged.
        let is_there = self.repo.remote_branches(&to.remote).await?.contains(&branch);
        Ok(if is_there { Destination { base: branch, ..to } } else { to })
    }
}
