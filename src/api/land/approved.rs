//! A run's approved work, and the commit that puts it on the user's branch.

use crate::{
    api::{Workspace, standing::is_still_in},
    error::{Error, Result},
    model::{
        evidence::listed,
        git::{Commit, TreeId},
        job::Job,
        landing::{Landed, Landing},
        state::Stop,
    },
    repo::Sighting,
    workflows::commit::message::CommitMessage,
};

/// A run's approved work, and where it is to go.
pub struct Approved<'a> {
    workspace: &'a Workspace,
    pub job: &'a Job,
    pub stop: &'a Stop,
    pub branch: &'a str,
    /// That branch's tip.
    pub onto: Commit,
    /// The work is the changes since this.
    pub fork: Commit,
    /// The last landing on that branch, if it is still there.
    pub earlier: Option<Landed>,
}

impl<'a> Approved<'a> {
    /// `onto` is the tip of `branch`, and `tip` is that of the run's own branch.
    pub async fn find(
        workspace: &'a Workspace,
        job: &'a Job,
        stop: &'a Stop,
        branch: &'a str,
        onto: Commit,
        tip: Option<&Commit>,
    ) -> Result<Self> {
        let repo = &workspace.repo;
        let base = stop.run.base(job);
        let tip = tip.unwrap_or(&stop.tip);
        let last = workspace.journal.landed(&job.run)?;
        let earlier = match last.filter(|landed| landed.branch == branch) {
            Some(landed) if is_still_in(repo, &landed, &onto).await? => Some(landed),
            _ => None,
        };
        // After a squash, git alone cannot tell that the branch has the earlier work.
        let known = earlier
            .as_ref()
            .filter(|landed| landed.base == base.id)
            .map_or(base, |landed| &landed.head);
        let fork = match repo.merge_base(tip, &onto).await? {
            // A revert takes the work out, and leaves its commits.
            Some(shared)
                if repo.is_ancestor(known, &shared).await?
                    && !repo.has_none(&onto, [base, &shared]).await? =>
            {
                shared
            }
            _ => known.clone(),
        };
        let fork = repo.nearest_held(&onto, &fork, tip).await?;
        Ok(Self { workspace, job, stop, branch, onto, fork, earlier })
    }

    /// Fails if `result` drops a change that was approved since the last landing. Gives the paths in
    /// which the user has undone what had landed.
    pub async fn compare_with(&self, result: &Commit) -> Result<Vec<String>> {
        let Self { job, stop, branch, onto, fork, .. } = self;
        let repo = &self.workspace.repo;
        let last = self.workspace.journal.landed(&job.run)?.map(|landed| landed.head);
        if let Some(last) = last.filter(|last| last != fork)
            && repo.commit(&last.id).await?.is_some()
        {
            let changed = repo.changed(&onto.tree, &result.tree).await?;
            let mut dropped = repo.lacking(result, [&last, &stop.tip]).await?.concat();
            let of_base = repo.changed(&job.base.commit.tree, &stop.run.base(job).tree).await?;
            dropped.retain(|path| !changed.contains(path) && !of_base.contains(path));
            if !dropped.is_empty() {
                let own = job.branch.as_deref().unwrap_or_default();
                return Err(Error::usage(format!(
                    "landing would drop the approved change to {}, since {branch} has its own version",
                    listed(&dropped)
                ))
                .hint(format!("nothing was changed. Make that as it is on {own}, commit, and land again")));
            }
        }
        let [undone, _] = repo.lacking(result, [stop.run.base(job), &stop.tip]).await?;
        Ok(undone)
    }

    /// The merged tree, if it is known to pass the checks or changes nothing.
    pub async fn checked_merge(&self) -> Result<Option<TreeId>> {
        let Self { stop, onto, fork, .. } = self;
        let merged = self.workspace.repo.merge(fork, [&stop.tip, onto], ["work", "base"]).await?;
        let has_passed = |tree: &TreeId| match &stop.run.landing {
            _ if *tree == stop.tip.tree => true,
            Some(Landing::Checked { onto: base, work, merged }) => {
                (base, work, merged) == (&onto.id, &stop.tip.tree, tree)
            }
            _ => false,
        };
        Ok(Some(merged.tree)
            .filter(|tree| merged.conflicts.is_empty() && (*tree == onto.tree || has_passed(tree))))
    }

    /// A commit of `tree` that the branch can move forward to.
    pub async fn commit_for(&self, tree: &TreeId, squash: bool) -> Result<Commit> {
        let Self { job, stop, onto, fork, earlier, .. } = self;
        let repo = &self.workspace.repo;
        let mut before = vec![fork, &job.base.commit];
        before.extend(earlier.iter().map(|landed| &landed.head));
        // A merge would bring along commits that are not this work's, or that were squashed before.
        let squash = squash || repo.count_new(&before, &[onto]).await? > 0;
        let is_reverted =
            repo.merge_base(&stop.tip, onto).await?.is_none_or(|shared| shared != *fork);
        let squash = self.has_secret_in_history(tree).await? || squash || is_reverted;
        let commit =
            if !squash && *tree == stop.tip.tree && repo.is_ancestor(onto, &stop.tip).await? {
                stop.tip.clone()
            } else if squash {
                repo.require_committer(onto).await?;
                let commits = repo.commits_since(&before, &stop.tip).await?;
                // After an earlier landing, the ticket's title is not what is new.
                let title = if earlier.is_some() { "" } else { job.kind.title() };
                let message = CommitMessage::of_squash(title, &commits).in_style(&job.commit_style);
                repo.commit_tree(tree, &[onto], &message).await?
            } else {
                repo.require_committer(onto).await?;
                let message =
                    format!("Merge branch '{}'", job.branch.as_deref().unwrap_or_default());
                repo.commit_tree(tree, &[onto, &stop.tip], &message).await?
            };
        Ok(commit)
    }

    /// The run may have ended before the secret was known. Fails if `tree` itself has one that the user has not accepted.
    async fn has_secret_in_history(&self, tree: &TreeId) -> Result<bool> {
        let Self { job, stop, onto, .. } = self;
        let kept = self.workspace.repo.secrets_in_change(&onto.tree, tree).await?;
        for Sighting { file, name } in kept {
            let (path, _) = file.unwrap_or_default();
            if !stop
                .run
                .evidence
                .leftovers
                .iter()
                .any(|one| one.allowed && one.is_secret() && one.path == path)
            {
                return Err(Error::usage(format!("{path} has the value of {name}")).hint(format!(
                    "nothing was landed. Have it taken out, with `spar say {} -m TEXT`",
                    job.run
                )));
            }
        }
        Ok(!self
            .workspace
            .repo
            .secrets_in_commits(&stop.tip, std::slice::from_ref(onto))
            .await?
            .is_empty())
    }
}
