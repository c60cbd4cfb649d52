//! Building on what others have pushed: a person's commits, or the pull request of a run that is not here.

use super::{Workspace, handover};
use crate::{
    error::{Error, Result},
    journal::runs::RunRow,
    model::{
        forge::{Destination, Takeover},
        git::Commit,
        input::Input,
    },
};

impl Workspace {
    /// What a new run of `ticket` starts from, to go on with the remote's `branch`; and that run's base.
    pub(crate) async fn takeover(
        &self,
        ticket: &str,
        to: &Destination,
        branch: &str,
        base_tip: &Commit,
    ) -> Result<(Takeover, Commit)> {
        let repo = &self.repo;
        let pushed = repo.fetch_commit(&to.remote, &format!("refs/heads/{branch}")).await?;
        let base = repo
            .merge_base(&pushed, base_tip)
            .await?
            .ok_or_else(|| Error::usage(format!("{branch} shares no history with {}", to.base)))?;
        let work = handover::remove_any(repo, ticket, &base, pushed.clone()).await?;
        Ok((Takeover { branch: branch.into(), pushed, work }, base))
    }

    /// The commit that the branch of `run` is at on its remote. The forge says `id`, and may lag behind a push.
    pub(crate) async fn head_of(&self, run: &RunRow, id: &str) -> Result<Commit> {
        match self.repo.pushed(&run.id).await?.filter(|pushed| *pushed.id == *id) {
            Some(pushed) => Ok(pushed),
            None => self.fetch_head(run).await,
        }
    }

    async fn fetch_head(&self, run: &RunRow) -> Result<Commit> {
        let job = self.journal.job(&run.id)?;
        let place = job.options.destination.as_ref().zip(job.remote_branch());
        let (to, branch) = place.ok_or_else(|| Error::failure("the run has no pull request"))?;
        self.repo.fetch_commit(&to.remote, &format!("refs/heads/{branch}")).await
    }

    /// Moves the branch to what its pull request has, with any work that was never pushed. A resume then
    /// finds the person's commits. Gives the inputs that must come with those. `base` is the base branch's tip.
    pub(crate) async fn adopt(&self, run: &RunRow, base: &Commit) -> Result<Vec<Input>> {
        let repo = &self.repo;
        let job = self.journal.job(&run.id)?;
        // A run that was cut off goes on from where it was, and finds out when it pushes.
        let (Some(branch), (_, Some(stop))) = (&run.branch, self.journal.last_segment(&run.id)?)
        else {
            return Ok(Vec::new());
        };
        repo.unbundle_steps(&run.id).await?;
        let theirs = self.fetch_head(run).await?;
        let ours = repo.tip(branch).await?.unwrap_or(stop.tip.clone());
        let is_sent =
            self.journal.outcome(&run.id)?.is_some_and(|outcome| outcome.pull_request.is_some());
        let seen =
            repo.on_remote(&run.id).await?.or(repo.pushed(&run.id).await?.filter(|_| is_sent));
        // After a forced push, what the remote had before must not come back, even as a parent.
        let rewritten = match seen {
            Some(seen) if !repo.is_ancestor(&seen, &theirs).await? => Some(seen),
            _ => None,
        };
        let mut inputs = Vec::new();
        if rewritten.is_some() || !repo.is_ancestor(&theirs, &ours).await? {
            crate::worktrees::require_branch_free(repo, &job).await?;
            let fork = repo.merge_base(&ours, rewritten.as_ref().unwrap_or(&theirs)).await?;
            let mut tip = theirs.clone();
            if let Some(fork) = fork.filter(|fork| !is_sent && *fork != ours) {
                let merged = repo.merge(&fork, [&theirs, &ours], ["pushed", "work"]).await?;
                if !merged.conflicts.is_empty() {
                    inputs.push(redo(&fork, &ours));
                } else if rewritten.is_some() {
                    let message = "Redo the last changes on the rewritten branch";
                    tip = repo.commit_tree(&merged.tree, &[&theirs], message).await?;
                } else {
                    let message = format!("Merge the pushes to {branch}");
                    tip = repo.commit_tree(&merged.tree, &[&theirs, &ours], &message).await?;
                }
            }
            repo.pin_step(&run.id, &ours.clone().into()).await?;
            repo.mark_pushed(&run.id, &theirs).await?;
            repo.set_tip(branch, &tip).await?;
        }
        repo.mark_on_remote(&run.id, &theirs).await?;
        // A person may have merged the base in, or rebased, and what the base gained is no part of the work.
        let known = stop.run.base(&job);
        let tip = repo.tip(branch).await?.unwrap_or(ours);
        if let Some(onto) = repo.merge_base(&tip, base).await?.filter(|onto| onto != known)
            && repo.is_ancestor(known, &onto).await?
        {
            inputs.insert(0, Input::Land { fork: onto.clone(), onto });
        }
        Ok(inputs)
    }
}

/// Asks for the changes from `fork` to `ours` again.
fn redo(fork: &Commit, ours: &Commit) -> Input {
    let text = format!(
        "A person has pushed changes that conflict with your last ones, so those were taken off. Do what \
         was last asked again, on top of theirs. `git diff {} {}` shows what you had done.",
        fork.short(),
        ours.short()
    );
    Input::Remark { text, is_urgent: false }
}
