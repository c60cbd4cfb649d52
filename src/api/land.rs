//! `spar land`: putting approved work on the user's branch. Only a tree that has passed the checks goes there.

use std::{fs::File, path::PathBuf, time::Duration};

use super::{Control, ResumeOptions, Resumed, Run, Workspace, standing::is_still_in};
use crate::{
    error::{Error, Result},
    files,
    journal::{Recorder, runs::RunRow},
    model::{
        evidence::listed,
        git::{Commit, TreeId},
        input::Input,
        job::Job,
        landing::{Landed, Landing},
        mail::Notice,
        outcome::{Outcome, State},
        sandbox::SandboxChoice,
        state::Stop,
    },
    repo::{Forwarded, Sighting},
    workflows::commit::message::CommitMessage,
    worktrees,
};

/// How often the run goes on, for a base that moves again while the merged tree is checked.
const TRIES: u32 = 4;
/// For another landing, whose team may have a conflict to resolve.
const PATIENCE: Duration = Duration::from_hours(3);

/// Each field is the flag of `spar land` that has its name.
#[derive(Default)]
#[non_exhaustive]
pub struct LandOptions {
    /// Whether the work becomes one commit.
    pub squash: bool,
    /// The branch that gets it, in place of the one that the run started from.
    pub into: Option<String>,
    /// A file to read in place of the run's own `spar.toml`.
    pub config: Option<PathBuf>,
    /// For the checks of a merged tree.
    pub sandbox: Option<SandboxChoice>,
}

enum Tried {
    /// With the checkout that has changed.
    Landed(Box<Outcome>, Option<PathBuf>),
    /// The branch has just moved.
    Overtaken,
    Resumed(Resumed),
}

/// A run's approved work, and where it is to go.
struct Approved<'a> {
    job: &'a Job,
    stop: &'a Stop,
    branch: &'a str,
    /// That branch's tip.
    onto: Commit,
    /// The work is the changes since this.
    fork: Commit,
    /// The last landing on that branch, if it is still there.
    earlier: Option<Landed>,
}

impl Workspace {
    /// Merges the work of a run that has succeeded. If the branch has moved, the run first goes on to
    /// check the merged tree, and its team mends that if need be. Unless the outcome is a success, the
    /// branch is untouched.
    pub async fn land(
        &self,
        run: &str,
        options: &LandOptions,
        control: Control,
    ) -> Result<Outcome> {
        self.land_with(run, options, control, async |run| run.lead().await).await
    }

    /// Lands a run, with `lead` to take the run to its outcome.
    pub(crate) async fn land_with(
        &self,
        run: &str,
        options: &LandOptions,
        control: Control,
        lead: impl AsyncFn(Run) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (row, mut notify) = (self.journal.find_run(Some(run))?, None);
        let lock = self.take_turn(&control).await?;
        for _ in 0..=TRIES {
            let (mut outcome, checkout) =
                match self.try_to_land(&row, options, control.clone()).await? {
                    Tried::Overtaken => continue,
                    Tried::Landed(outcome, checkout) => (*outcome, checkout),
                    Tried::Resumed(Resumed::Finished(outcome)) => (*outcome, None),
                    Tried::Resumed(Resumed::Running(mut run)) => {
                        (run.is_landing, notify) = (true, run.services.job.notify.clone());
                        match lead(*run).await? {
                            Outcome { result: State::Success, .. }
                                if !control.cancel.is_cancelled() =>
                            {
                                continue;
                            }
                            outcome @ Outcome { result: State::Success, .. } => {
                                return Ok(Outcome { result: State::Interrupted, ..outcome });
                            }
                            outcome => return Ok(outcome),
                        }
                    }
                };
            // The user's hook or command may land another run.
            drop(lock);
            if let Some(checkout) = checkout
                && let Err(error) = self.repo.after_fast_forward(&checkout).await
            {
                outcome
                    .warnings
                    .push(format!("The post-merge hook did not run: {}", error.message));
            }
            self.notify(notify.as_deref(), &mut outcome).await;
            return Ok(outcome);
        }
        Err(Error::failure("the branch moved each time that the merged tree had been checked")
            .hint("nothing was landed. Land again when it is quiet"))
    }

    /// Waits for any other landing to end, and clears up after one that was killed.
    async fn take_turn(&self, control: &Control) -> Result<File> {
        let path = self.repo.state_folder().join("land.lock");
        let lock = control.cancel.run_until_cancelled(files::lock_within(&path, PATIENCE)).await;
        let lock = lock.ok_or_else(|| {
            Error::failure("stopped while another `spar land` was at work")
                .hint("nothing was landed")
        })??;
        self.repo.recover_fast_forward().await?;
        self.repo.require_idle().map(|()| lock)
    }

    async fn try_to_land(
        &self,
        row: &RunRow,
        options: &LandOptions,
        control: Control,
    ) -> Result<Tried> {
        let (id, job) = (&row.id, self.job(&row.id)?);
        let branch = self.target(row, &job, options)?;
        for name in row.branch.iter().chain([&branch]) {
            self.repo.require_no_rebase_of(name)?;
        }
        let lease = self.lead_now(id).await?;
        let onto = self.repo.tip(&branch).await?.ok_or_else(|| {
            Error::usage(format!("there is no branch called `{branch}`"))
                .hint("name one with --into")
        })?;
        let (outcome, (start, stop)) = (self.journal.outcome(id)?, self.journal.last_segment(id)?);
        let go_on = async |lease, inputs| {
            self.go_on(
                row,
                lease,
                ResumeOptions {
                    config: options.config.clone(),
                    sandbox: options.sandbox,
                    ..ResumeOptions::default()
                },
                inputs,
                control.clone(),
            )
            .await
            .map(Tried::Resumed)
        };
        let is_waiting = !self.journal.waiting_inputs(id)?.is_empty();
        let was_landing = start.landing.is_some();
        let (outcome, stop) = match outcome.zip(stop) {
            Some((Outcome { result: State::Success, .. }, _)) if is_waiting => {
                return go_on(lease, Vec::new()).await;
            }
            Some((outcome, stop)) if outcome.result == State::Success => (outcome, stop),
            Some((outcome, _)) if was_landing && outcome.result == State::Stuck => {
                let outcome = self.as_it_stands(outcome).await?;
                return Ok(Tried::Resumed(Resumed::Finished(outcome.into())));
            }
            _ if was_landing => return go_on(lease, Vec::new()).await,
            _ => {
                return Err(Error::usage(format!(
                    "run {id} has not succeeded, so its work is not approved"
                ))
                .hint(format!("`spar status {id}` says how to go on")));
            }
        };
        self.repo.unbundle_steps(id).await?;
        self.require_dependencies(&job, &branch, &onto).await?;
        let tip = self.repo.tip(job.branch.as_deref().unwrap_or_default()).await?;
        let work = self.approved(&job, &stop, &branch, onto, tip.as_ref()).await?;
        // A person's commits are checked and reviewed like the team's.
        let tree = if tip.is_some_and(|tip| tip != stop.tip) {
            None
        } else {
            self.checked_merge(&work).await?
        };
        let Some(tree) = tree else {
            self.require_not_pushing(&work).await?;
            return go_on(lease, vec![Input::Land { onto: work.onto, fork: work.fork }]).await;
        };
        let (mut checkout, base) = (None, stop.run.base(&job).id.clone());
        let mut commit = work.onto.clone();
        // The branch may have the work already, as after a kill between moving the branch and saying so.
        if tree != work.onto.tree {
            commit = self.commit_for(&work, &tree, options.squash).await?;
        }
        let undone = self.compare_with_approved(&work, &commit).await?;
        if commit != work.onto {
            let draft = job.options.uncommitted.as_ref();
            // After a squash, no commit of the branch has the user's edits as they wrote them.
            if let Some(draft) = draft
                && !self.repo.is_ancestor(draft, &commit).await?
            {
                self.repo.put_aside(id, &draft.clone().into()).await?;
            }
            let draft = draft.map(|draft| [&job.base.commit, draft]);
            match self.repo.fast_forward(&branch, &work.onto, &commit, draft).await? {
                Forwarded::Done(holder) => checkout = holder,
                Forwarded::Overtaken => return Ok(Tried::Overtaken),
            }
        }
        if commit != work.onto
            || work.earlier.as_ref().is_none_or(|earlier| earlier.head != stop.tip)
        {
            let landed = Landed { branch: branch.clone(), commit, head: stop.tip.clone(), base };
            let recorder = Recorder::from_outside(&self.journal, id, control.observer.clone())?;
            recorder.post(Notice::Landed(landed)).await.map_err(|error| {
                error.hint(format!(
                    "the work is on {branch}. Mend that, and land again to record it"
                ))
            })?;
        }
        let mut outcome = self.as_it_stands(outcome).await?;
        outcome.warnings.extend((!undone.is_empty()).then(|| {
            format!(
                "{branch} has since undone this work in {}, and that stays so.",
                listed(&undone)
            )
        }));
        let shown = worktrees::shown(&self.repo, &job);
        if worktrees::shown::has_their_work(&shown, &stop.run.work).await.unwrap_or(false) {
            outcome.warnings.push(format!(
                "What you changed or committed in {} was left out, and is still there. `spar resume {id}` has it reviewed.",
                shown.path().display()
            ));
        }
        Ok(Tried::Landed(outcome.into(), checkout))
    }

    /// The name of the branch that gets the work.
    fn target(&self, row: &RunRow, job: &Job, options: &LandOptions) -> Result<String> {
        let id = &row.id;
        let own = row
            .branch
            .as_ref()
            .ok_or_else(|| Error::usage(format!("run {id} has no branch to land")))?;
        match options.into.as_deref().or(job.base.branch_name()) {
            None => Err(Error::usage(format!("run {id} did not start from a branch"))
                .hint("name one with --into")),
            Some(name)
                if name == own
                    || self.journal.unfinished_branches()?.iter().any(|other| other == name) =>
            {
                Err(Error::usage(format!(
                    "{name} is this run's own branch, or that of one that has not ended"
                )))
            }
            Some(name) => Ok(name.into()),
        }
    }

    async fn require_dependencies(&self, job: &Job, branch: &str, onto: &Commit) -> Result<()> {
        for dependency in &job.options.dependencies {
            if !self.has_work(onto, &dependency.run, &dependency.head).await? {
                let ticket = &dependency.ticket;
                return Err(Error::usage(format!(
                    "this work builds on {ticket}, which is not on {branch}"
                ))
                .hint(format!("first `spar land {}`", dependency.run)));
            }
        }
        Ok(())
    }

    /// If the base had to be merged into the run's branch, its pull request would get those commits.
    async fn require_not_pushing(&self, work: &Approved<'_>) -> Result<()> {
        let Some(to) = &work.job.options.destination else { return Ok(()) };
        self.repo.require_pushed(&to.upstream, &work.onto).await.map_err(|error| {
            let branch = work.branch;
            error.hint(format!("the run has a pull request, which must not get commits that only you have: push {branch} first, or merge the pull request"))
        })
    }

    async fn approved<'a>(
        &self,
        job: &'a Job,
        stop: &'a Stop,
        branch: &'a str,
        onto: Commit,
        tip: Option<&Commit>,
    ) -> Result<Approved<'a>> {
        let (repo, base) = (&self.repo, stop.run.base(job));
        let (tip, last) = (tip.unwrap_or(&stop.tip), self.journal.landed(&job.run)?);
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
        Ok(Approved { job, stop, branch, onto, fork, earlier })
    }

    /// Fails if `result` drops a change that was approved since the last landing. Gives the paths in
    /// which the user has undone what had landed.
    async fn compare_with_approved(
        &self,
        work: &Approved<'_>,
        result: &Commit,
    ) -> Result<Vec<String>> {
        let (Approved { job, stop, branch, onto, fork, .. }, repo) = (work, &self.repo);
        let last = self.journal.landed(&job.run)?.map(|landed| landed.head);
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
    async fn checked_merge(
        &self,
        Approved { stop, onto, fork, .. }: &Approved<'_>,
    ) -> Result<Option<TreeId>> {
        let merged = self.repo.merge(fork, [&stop.tip, onto], ["work", "base"]).await?;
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
    async fn commit_for(&self, work: &Approved<'_>, tree: &TreeId, squash: bool) -> Result<Commit> {
        let (Approved { job, stop, onto, fork, earlier, .. }, repo) = (work, &self.repo);
        let mut before = vec![fork, &job.base.commit];
        before.extend(earlier.iter().map(|landed| &landed.head));
        // A merge would bring along commits that are not this work's, or that were squashed before.
        let squash = squash || repo.count_new(&before, &[onto]).await? > 0;
        let is_reverted =
            repo.merge_base(&stop.tip, onto).await?.is_none_or(|shared| shared != *fork);
        let squash = self.has_secret_in_history(work, tree).await? || squash || is_reverted;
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
    async fn has_secret_in_history(&self, work: &Approved<'_>, tree: &TreeId) -> Result<bool> {
        let Approved { job, stop, onto, .. } = work;
        let kept = self.repo.secrets_in_change(&onto.tree, tree).await?;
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
        Ok(!self.repo.secrets_in_commits(&stop.tip, std::slice::from_ref(onto)).await?.is_empty())
    }
}
