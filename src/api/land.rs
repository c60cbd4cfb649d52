//! `spar land`: putting approved work on the user's branch. Only a tree that has passed the checks goes there.

use super::{Control, ResumeOptions, Resumed, Run, Workspace};
use crate::{
    error::{Error, Result},
    journal::{Recorder, runs::RunRow},
    model::{
        git::{Commit, TreeId},
        input::Input,
        job::Job,
        landing::{Landed, Landing},
        mail::Notice,
        outcome::{Outcome, State},
        state::Stop,
    },
    rules::commit_message::CommitMessage,
};

/// How often the run goes on, for a base that moves again while the merged tree is checked.
const TRIES: u32 = 4;

/// Each field is the flag of `spar land` that has its name.
#[derive(Default)]
#[non_exhaustive]
pub struct LandOptions {
    /// Whether the work becomes one commit.
    pub squash: bool,
    /// The branch that gets it, in place of the one that the run started from.
    pub into: Option<String>,
    /// A file to read in place of the run's own `spar.toml`.
    pub config: Option<std::path::PathBuf>,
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

    /// The same, with `lead` to take the run to its outcome.
    pub(crate) async fn land_with(
        &self,
        run: &str,
        options: &LandOptions,
        control: Control,
        lead: impl AsyncFn(Run) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (row, mut notify) = (self.journal.find_run(Some(run))?, None);
        for _ in 0..=TRIES {
            let mut outcome = match self.try_to_land(&row, options, control.clone()).await? {
                Resumed::Finished(outcome) => *outcome,
                Resumed::Running(mut run) => {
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
            self.notify(notify.as_deref(), &mut outcome).await;
            return Ok(outcome);
        }
        Err(Error::failure("the branch moved each time that the merged tree had been checked")
            .hint("nothing was landed. Land again when it is quiet"))
    }

    async fn try_to_land(
        &self,
        row: &RunRow,
        options: &LandOptions,
        control: Control,
    ) -> Result<Resumed> {
        let (id, job) = (&row.id, self.journal.job(&row.id)?);
        let branch = self.target(row, &job, options)?;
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
                ResumeOptions { config: options.config.clone(), ..ResumeOptions::default() },
                inputs,
                control.clone(),
            )
            .await
        };
        let is_waiting = !self.journal.waiting_inputs(id)?.is_empty();
        let was_landing = start.landing.is_some();
        let (outcome, stop) = match outcome.zip(stop) {
            Some((Outcome { result: State::Success, .. }, _)) if is_waiting => {
                return go_on(lease, Vec::new()).await;
            }
            Some((outcome, stop)) if outcome.result == State::Success => (outcome, stop),
            Some((outcome, _)) if was_landing && outcome.result == State::Stuck => {
                return Ok(Resumed::Finished(self.as_it_stands(outcome).await?.into()));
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
        if work.earlier.as_ref().is_none_or(|earlier| earlier.head != stop.tip) {
            let commit = self.put_on_branch(&work, &tree, options.squash).await?;
            let base = stop.run.base(&job).id.clone();
            let landed = Landed { branch, commit, head: stop.tip.clone(), base };
            Recorder::from_outside(&self.journal, id, control.observer.clone())?
                .post(Notice::Landed(landed))
                .await?;
        }
        Ok(Resumed::Finished(self.as_it_stands(outcome).await?.into()))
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
        let earlier = match self.journal.landed(&job.run)?.filter(|landed| landed.branch == branch)
        {
            Some(landed) if repo.commit(&landed.commit.id).await?.is_some() => {
                repo.is_ancestor(&landed.commit, &onto).await?.then_some(landed)
            }
            _ => None,
        };
        // After a squash, git alone cannot tell that the branch has the earlier work.
        let known = earlier
            .as_ref()
            .filter(|landed| landed.base == base.id)
            .map_or(base, |landed| &landed.head);
        let fork = match repo.merge_base(tip.unwrap_or(&stop.tip), &onto).await? {
            Some(shared) if repo.is_ancestor(known, &shared).await? => shared,
            _ => known.clone(),
        };
        Ok(Approved { job, stop, branch, onto, fork, earlier })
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

    /// Gives the branch `tree`, and returns its tip.
    async fn put_on_branch(
        &self,
        work: &Approved<'_>,
        tree: &TreeId,
        squash: bool,
    ) -> Result<Commit> {
        let (Approved { job, stop, branch, onto, fork, earlier }, repo) = (work, &self.repo);
        // As after a kill between moving the branch and saying so.
        if *tree == onto.tree {
            return Ok(onto.clone());
        }
        let mut before = vec![fork, &job.base.commit];
        before.extend(earlier.iter().map(|landed| &landed.head));
        // A merge would bring along commits that are not this work's, or that were squashed before.
        let squash = squash || repo.count_new(&before, &[onto]).await? > 0;
        let commit =
            if !squash && *tree == stop.tip.tree && repo.is_ancestor(onto, &stop.tip).await? {
                stop.tip.clone()
            } else if squash {
                repo.require_committer(onto).await?;
                let commits = repo.commits_since(&before, &stop.tip).await?;
                // After an earlier landing, the ticket's title is not what is new.
                let title = if earlier.is_some() { "" } else { job.kind.title() };
                let paths = repo.changed(&onto.tree, tree).await?;
                let message = CommitMessage::of_squash(title, &commits).in_style(
                    &job.commit_style,
                    job.kind.id(),
                    &paths,
                );
                repo.commit_tree(tree, &[onto], &message).await?
            } else {
                repo.require_committer(onto).await?;
                let message =
                    format!("Merge branch '{}'", job.branch.as_deref().unwrap_or_default());
                repo.commit_tree(tree, &[onto, &stop.tip], &message).await?
            };
        repo.fast_forward(branch, &commit).await.map(|()| commit)
    }
}
