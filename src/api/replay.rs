//! Replay: the same workflow, with another run's recorded turns in place of agents.

use super::{job::new_place, workspace::Workspace};
use crate::{
    engine::{WORKFLOW, replay},
    error::{Error, Result},
    inputs::{config::Config, specialists},
    journal::runs::RunRow,
    model::{
        job::{Job, JobKind},
        options::Options,
        roles::Roles,
        sandbox::SandboxMode,
    },
};

impl Workspace {
    /// The job of `row` again, to be answered from its recording. From the step `live_from` on, the
    /// agents and templates that `config` names take over.
    pub(crate) async fn replay_job(
        &self,
        row: &RunRow,
        mut config: Config,
        live_from: Option<&str>,
    ) -> Result<Job> {
        if row.state.is_live() {
            return Err(Error::usage(format!("run {} is still running", row.id))
                .hint("replay it when it has ended"));
        }
        row.require_workflow(WORKFLOW)?;
        self.repo.unbundle_steps(&row.id).await?;
        let mut job = self.job(&row.id)?;
        job.options.replay = Some(replay::plan(&self.journal, &row.id, live_from)?);
        (job.run, job.home) = new_place(&self.repo, &config)?;
        job.branch = None;
        // The recorded edits are an agent's code, and run again. Only the flag confines them less.
        let recorded = Some(job.sandbox.mode()).filter(|&mode| mode == SandboxMode::All);
        config.required_sandbox = job.options.required_sandbox.or(recorded);
        let is_open = matches!(config.sandbox_mode(), SandboxMode::Off | SandboxMode::Light);
        if config.sandbox_flag.is_some() || !is_open || !job.sandbox.is_on() {
            job.sandbox = config.sandbox()?;
            job.sandbox_flag = config.sandbox_flag;
        }
        if let JobKind::Review(subject) = &mut job.kind {
            subject.post_to = None;
        }
        job.options = Options { pause_after: None, item: None, destination: None, ..job.options };
        if live_from.is_some() {
            job.roles = Some(Roles::choose(&config)?);
            job.overrides = config.overrides()?;
            job.specialists = specialists::load(self.repo.root())?;
        }
        Ok(job)
    }
}
