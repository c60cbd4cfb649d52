//! `spar land`: putting approved work on the user's branch. Only a tree that has passed the checks goes there.

mod approved;

use std::{fs::File, path::PathBuf, time::Duration};

use self::approved::Approved;
use super::{Control, ResumeOptions, Resumed, Run, Workspace};
use crate::{
    error::{Error, Result},
    files,
    journal::{Recorder, runs::RunRow},
    model::{
        evidence::listed,
        git::{Commit, TreeId},
        input::Input,
        job::Job,
        landing::Landed,
        mail::Notice,
        outcome::{Outcome, State},
        sandbox::SandboxChoice,
    },
    repo::Forwarded,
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
        let row = self.journal.find_run(Some(run))?;
        let mut notify = None;
        let lock = self.lock_landing(&control).await?;
        for _ in 0..=TRIES {
            let (mut outcome, checkout) =
                match self.try_to_land(&row, options, control.clone()).await? {
                    Tried::Overtaken => continue,
                    Tried::Landed(outcome, checkout) => (*outcome, checkout),
                    Tried::Resumed(Resumed::Finished(outcome)) => (*outcome, None),
                    Tried::Resumed(Resumed::Running(mut run)) => {
                        run.is_landing = true;
                        notify = run.services.job.notify.clone();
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
    async fn lock_landing(&self, control: &Control) -> Result<File> {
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
        let id = &row.id;
        let job = self.job(&row.id)?;
        let branch = self.target(row, &job, options)?;
        for name in row.branch.iter().chain([&branch]) {
            self.repo.require_no_rebase_of(name)?;
        }
        let lease = self.lead_now(id).await?;
        let onto = self.repo.tip(&branch).await?.ok_or_else(|| {
            Error::usage(format!("there is no branch called `{branch}`"))
                .hint("name one with --into")
        })?;
        let outcome = self.journal.outcome(id)?;
        let (start, stop) = self.journal.last_segment(id)?;
        let go_on = async |lease, inputs| {
            let options = ResumeOptions {
                config: options.config.clone(),
                sandbox: options.sandbox,
                ..ResumeOptions::default()
            };
            self.go_on(row, lease, options, inputs, control.clone()).await.map(Tried::Resumed)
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
        let work = Approved::find(self, &job, &stop, &branch, onto, tip.as_ref()).await?;
        // A person's commits are checked and reviewed like the team's.
        let tree = if tip.is_some_and(|tip| tip != stop.tip) {
            None
        } else {
            work.checked_merge().await?
        };
        let Some(tree) = tree else {
            self.require_not_pushing(&work).await?;
            return go_on(lease, vec![Input::Land { onto: work.onto, fork: work.fork }]).await;
        };
        self.merge(&work, &tree, options.squash, outcome, &control).await
    }

    /// Moves the user's branch to a commit of `tree`, which has passed the checks, and records that.
    async fn merge(
        &self,
        work: &Approved<'_>,
        tree: &TreeId,
        squash: bool,
        outcome: Outcome,
        control: &Control,
    ) -> Result<Tried> {
        let Approved { job, stop, branch, onto, earlier, .. } = work;
        let id = &job.run;
        // The branch may have the work already, as after a kill between moving the branch and saying so.
        let commit =
            if *tree == onto.tree { onto.clone() } else { work.commit_for(tree, squash).await? };
        let undone = work.compare_with(&commit).await?;
        let mut checkout = None;
        if commit != *onto {
            let draft = job.options.uncommitted.as_ref();
            // After a squash, no commit of the branch has the user's edits as they wrote them.
            if let Some(draft) = draft
                && !self.repo.is_ancestor(draft, &commit).await?
            {
                self.repo.put_aside(id, &draft.clone().into()).await?;
            }
            let draft = draft.map(|draft| [&job.base.commit, draft]);
            match self.repo.fast_forward(branch, onto, &commit, draft).await? {
                Forwarded::Done(holder) => checkout = holder,
                Forwarded::Overtaken => return Ok(Tried::Overtaken),
            }
        }
        if commit != *onto || earlier.as_ref().is_none_or(|earlier| earlier.head != stop.tip) {
            let base = stop.run.base(job).id.clone();
            let landed =
                Landed { branch: branch.to_string(), commit, head: stop.tip.clone(), base };
            let recorder = Recorder::from_outside(&self.journal, id, control.observer.clone())?;
            let hint = format!("the work is on {branch}. Mend that, and land again to record it");
            recorder.post(Notice::Landed(landed)).await.map_err(|error| error.hint(hint))?;
        }
        let mut outcome = self.as_it_stands(outcome).await?;
        if !undone.is_empty() {
            let paths = listed(&undone);
            outcome.warnings.push(format!(
                "{branch} has since undone this work in {paths}, and that stays so."
            ));
        }
        let shown = worktrees::shown(&self.repo, job);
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
}
