//! `spar open`: making a run's own folder fit for a person to work in.

use std::{path::PathBuf, rc::Rc};

use super::{Control, ResumeOptions, Resumed, Workspace, edits::committed};
use crate::{
    checks::{Checker, Progress, RunningServices, Settings, refusal::setup_failure},
    ecosystems::Environment,
    error::{Error, Result},
    journal::{Lease, Recorder, runs::RunRow},
    model::{git::Snapshot, job::Job, sandbox::SandboxChoice, state::Stop, stop::Flow},
    repo::{Repo, Worktree},
    worktrees::{
        self, WorktreeId, Worktrees,
        shown::{self, Given},
    },
};

/// A run's folder, set up and with its services. The run cannot go on until this is closed.
pub struct Opened {
    pub folder: PathBuf,
    pub environment: Vec<(String, String)>,
    /// The names of the variables that lead to the services.
    pub service_variables: Vec<String>,
    /// The files that differ from the run's work.
    pub edited: Vec<String>,
    /// How setup or a service failed. The person may be there to mend that.
    pub failures: Vec<Error>,
    repo: Repo,
    shown: Worktree,
    given: Snapshot,
    services: RunningServices,
    _leases: (Lease, Option<Lease>),
}

impl Workspace {
    /// Fails if a person has `run` open.
    pub(super) fn require_closed(&self, run: &str) -> Result<()> {
        let marker = self.open_marker(run);
        match marker.exists().then(|| Lease::holder(&marker)).transpose()?.flatten() {
            Some(pid) => Err(Error::usage(format!("`spar open` has run {run}, as process {pid}"))
                .hint("leave its shell first")),
            None => Ok(()),
        }
    }

    fn open_marker(&self, run: &str) -> PathBuf {
        self.journal.run_folder(run).join("open")
    }

    /// `sandbox` is for setup and the services. What the person runs is not confined.
    pub(crate) async fn open_folder(
        &self,
        row: &RunRow,
        sandbox: Option<SandboxChoice>,
        control: Control,
    ) -> Flow<Opened> {
        let id = &row.id;
        let mut job = self.job(id)?;
        if let Some(flag) = sandbox {
            job.sandbox.mode = Some(flag.mode(Some(flag), job.options.required_sandbox));
        }
        let (lease, stop) = self.last_stop(row).await?;
        let _leases = (lease, Lease::take(&self.open_marker(id))?);
        let repo = job.confine(&self.repo).await?;
        let job = Rc::new(job);
        repo.unbundle_steps(id).await?;
        let recorder = Recorder::from_outside(&self.journal, id, control.observer.clone())?;
        let worktrees =
            Worktrees::new(repo.clone(), job.clone(), job.brief(), recorder, job.home.clone());
        let (given, files) = fill(&repo, &job, &worktrees, &stop).await?;

        let shown = worktrees::shown(&repo, &job);
        let checker = Checker::new(
            repo.clone(),
            Settings::of(&job),
            worktrees.get(WorktreeId::Check),
            self.journal.run_folder(id),
            Progress::Observer(control.observer),
            control.cancel,
        );
        shown::note_their_files(&shown).await?;
        let was_set_up = shown.is_set_up();
        let setup = checker.installer.prepare_for_writer(&shown, &files).await?;
        // The clone must learn to ignore what setup made. A new one would lack the person's own commits.
        if !was_set_up && shown.is_set_up() && shown.own_tips().is_empty() {
            worktrees::shown(&repo.unconfined(), &job).make_clone(&files).await?;
        }
        shown::close(&shown).await?;
        let services = checker.services_for_turn(&shown, &files.tree).await?;
        let mut environment = Environment::of(&shown);
        services.give_to(&mut environment, None);
        environment.set("SPAR_RUN", id);
        Ok(Opened {
            folder: shown.path().into(),
            environment: environment.into_pairs(),
            service_variables: services.variables.iter().map(|(name, _)| name.clone()).collect(),
            edited: repo.changed(&given.tree, &files.tree).await?,
            failures: setup.iter().chain(&services.failure).map(setup_failure).collect(),
            repo,
            shown,
            given,
            services,
            _leases,
        })
    }

    /// Where the run stands. If its lead was killed, that is read from its steps, and no new one is taken.
    async fn last_stop(&self, row: &RunRow) -> Result<(Lease, Stop)> {
        let id = &row.id;
        let mut lease = self.lead_now(&row.id).await?;
        if self.journal.last_segment(id)?.1.is_none() {
            let stopped = Control::default();
            stopped.stop();
            let resumed = self.go_on(row, lease, ResumeOptions::default(), Vec::new(), stopped);
            if let Resumed::Running(mut run) = Box::pin(resumed).await? {
                run.is_quiet = true;
                Box::pin(run.lead()).await?;
            }
            lease = self.lead_now(id).await?;
        }
        let stop = self.journal.last_segment(id)?.1.ok_or_else(|| {
            Error::failure(format!("cannot tell where run {id} stands"))
                .hint(format!("`spar status {id}` says what failed"))
        })?;
        Ok((lease, stop))
    }
}

/// Puts the work in the run's folder, with the edits of the turns that were cut short. A person's
/// own edits there stay as they are. Gives the work that it stands for, and what is there.
async fn fill(
    repo: &Repo,
    job: &Job,
    worktrees: &Worktrees,
    stop: &Stop,
) -> Result<(Snapshot, Snapshot)> {
    let shown = worktrees::shown(&repo.unconfined(), job);
    let work = committed(repo, job, stop).await?;
    let mut given = work.files.clone();
    let mut found = work.files.clone();
    let earlier = Given::read(&shown);
    let edited = match &earlier {
        Some(earlier) => earlier.edited(&shown).await?,
        None => None,
    };
    match (earlier, edited) {
        (Some(earlier), Some(edited)) => (given, found) = (earlier.files, edited),
        (Some(earlier), None) if earlier.is_opened && earlier.files == given => {}
        _ => {
            shown::note_their_files(&shown).await?;
            worktrees.show(&work).await?;
            if let Some(unfinished) =
                stop.unfinished.as_ref().filter(|_| given == stop.run.work.files)
            {
                found.tree = unfinished.tree.clone();
                worktrees.show_files(&shown, &found).await?;
            }
            shown::close(&shown).await?;
        }
    }
    Given { files: given.clone(), is_opened: true }.write(&shown)?;
    // Setup must not take a person's new files for its own.
    Ok((given, shown.snapshot(&found).await?))
}

impl Opened {
    /// Stops the services. Gives the files that now differ from the run's work.
    pub async fn close(mut self) -> Result<Vec<String>> {
        self.services.stop().await;
        let files = self.shown.snapshot(&self.given).await?;
        self.repo.changed(&self.given.tree, &files.tree).await
    }
}
