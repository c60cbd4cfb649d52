//! Taking up a run again. What a person brings becomes inputs, which are journaled and then applied.

use std::{num::NonZeroU64, path::PathBuf};

use spar_actors::secrets::redact;

use super::{
    control::Control,
    edits::edits,
    input::{self, Resumption, Stopped},
    run::Run,
    workspace::Workspace,
};
use crate::{
    engine::{Allowance, WORKFLOW, forget_last_checks},
    error::{Error, Result},
    inputs::{config::Config, globs},
    journal::{Entry, Lease, Recorder, runs::RunRow},
    model::{
        forge::Destination,
        input::Input,
        job::Job,
        limits::Dollars,
        mail::{Mail, Notice},
        outcome::{Outcome, State},
        sandbox::SandboxChoice,
        stop::StopReason,
    },
    repo::Repo,
    team::remark,
    workflows,
    worktrees::{self, shown},
};

/// What a person brings to a run. Each field is the flag of `spar resume` that has its name.
#[derive(Default)]
#[non_exhaustive]
pub struct ResumeOptions {
    /// Guidance for a stuck run, which also gets a fresh set of rounds.
    pub answer: Option<String>,
    /// A new cap on the cost of the whole run.
    pub cost_usd: Option<Dollars>,
    /// A new cap on its tokens.
    pub tokens: Option<NonZeroU64>,
    /// Globs of protected paths that the work may change.
    pub allow: Vec<String>,
    /// Whether to open a draft pull request, if the run began without one.
    pub pr: bool,
    /// Whether to read the configuration again.
    pub reload: bool,
    /// A file to read in place of the run's own `spar.toml`.
    pub config: Option<PathBuf>,
    /// The sandbox from now on.
    pub sandbox: Option<SandboxChoice>,
}

/// What became of a request to resume.
#[must_use]
pub enum Resumed {
    /// It is ready for [`Run::lead`].
    Running(Box<Run>),
    /// It had succeeded already, or is stuck and has been brought nothing.
    Finished(Box<Outcome>),
}

impl Resumed {
    /// Takes the run to its outcome, unless it has one.
    pub async fn lead(self) -> Result<Outcome> {
        match self {
            Self::Running(run) => run.lead().await,
            Self::Finished(outcome) => Ok(*outcome),
        }
    }
}

impl Workspace {
    /// Becomes the lead of an interrupted, stuck or failed run. No finished turn is taken again.
    pub async fn resume(
        &self,
        run: &str,
        options: ResumeOptions,
        control: Control,
    ) -> Result<Resumed> {
        let row = self.journal.find_run(Some(run))?;
        let lease = self.lead_now(&row.id).await?;
        self.go_on(&row, lease, options, Vec::new(), control).await
    }

    /// Makes this process the lead of `run`, or refuses.
    pub(super) async fn lead_now(&self, id: &str) -> Result<Lease> {
        self.require_closed(id)?;
        self.try_lead(id).await?.ok_or_else(|| {
            Error::usage(format!("run {id} is still running")).hint(format!(
                "follow it with `spar tail {id} --follow`, or end it with `spar stop {id}`"
            ))
        })
    }

    /// Resumes with `brought` as well. Even a run that has succeeded goes on for those.
    pub(crate) async fn go_on(
        &self,
        row: &RunRow,
        lease: Lease,
        mut options: ResumeOptions,
        mut brought: Vec<Input>,
        control: Control,
    ) -> Result<Resumed> {
        let id = &row.id;
        row.require_workflow(WORKFLOW)?;
        let mut job = self.job(id)?;
        let outcome = self.journal.outcome(id)?;
        let (start, stop) = self.journal.last_segment(id)?;
        require_resumable(row, outcome.as_ref(), stop.is_some(), &options)?;
        let result = outcome.as_ref().map(|outcome| outcome.result);
        let has_question = outcome.as_ref().is_some_and(|outcome| outcome.question.is_some());
        let is_paused = outcome.as_ref().and_then(Outcome::paused).is_some();
        if let Some(words) = options.answer.take_if(|_| is_paused) {
            brought.push(input::of_words(remark::tidy(&words)?, outcome.as_ref()));
        }
        let waiting = self.journal.waiting_inputs(id)?;
        let is_done = |outcome: &Outcome| {
            outcome.result == State::Success && (!options.pr || outcome.pull_request.is_some())
        };
        let repo = self.repo.for_run(id);
        if let Some(outcome) =
            outcome.clone().filter(is_done).filter(|_| brought.is_empty() && waiting.is_empty())
            && !shown::has_edits(&worktrees::shown(&repo, &job)).await?
        {
            return Ok(Resumed::Finished(self.as_it_stands(outcome).await?.into()));
        }

        repo.unbundle_steps(id).await?;
        let config = configuration(&repo, &job, &options)?;
        let is_stale =
            !options.reload && config.as_ref().is_some_and(|config| job.differs_from(config));
        job.notify = config.as_ref().and_then(|config| config.notify.command.clone());
        if let Some(first) = job.options.dependencies.first()
            && job.options.destination.is_none()
            && std::mem::take(&mut options.pr)
        {
            brought.push(Input::PullRequest(self.stacked_on(first).await?));
        }
        brought.extend(inputs(&repo, &job, options, config).await?);
        worktrees::require_branch_free(&repo, &job).await?;
        if let Some(stop) = &stop {
            // `spar land` merges only what was approved or committed.
            let is_landing = brought.iter().any(|input| matches!(input, Input::Land { .. }));
            brought.extend(edits(&repo, &job, stop, !is_landing).await?);
        }
        brought.retain(|input| !input::repeats(input, &waiting));
        let entries: Result<Vec<_>> = brought.iter().map(|input| Entry::input(id, input)).collect();
        Recorder::from_outside(&self.journal, id, control.observer.clone())?
            .record(brought.into_iter().filter_map(remark_notice).collect(), entries?)
            .await?;

        // With any that a lead was killed too soon to take up. A remark waits for a turn.
        let waiting = self.journal.waiting_inputs(id)?;
        let taken = waiting.iter().filter(|(_, input)| !matches!(input, Input::Remark { .. }));
        let numbers: Vec<_> = taken.map(|(number, _)| *number).collect();
        let inputs: Vec<_> = waiting.into_iter().map(|(_, input)| input).collect();
        let is_older = row.workflow < WORKFLOW;
        let segment = start.segment;
        if let Some(outcome) =
            outcome.filter(|it| is_older && inputs.is_empty() && needs_person(it))
        {
            return Ok(Resumed::Finished(self.as_it_stands(outcome).await?.into()));
        }
        let stop = stop.map(|stop| Stopped { run: stop.run, result, has_question, is_paused });
        let Resumption { job, start, held_back } = input::resume(job, start, stop, &inputs);
        let confined = job.confine(&self.repo).await?;
        let folder = self.lease_worktrees(&job).await?;
        let mut entries = vec![
            Entry::workflow(id, WORKFLOW),
            Entry::job(&job)?,
            Entry::state(id, State::Running),
            Entry::actors_gone(id),
        ];
        entries.extend(numbers.into_iter().map(|number| Entry::input_taken(number, start.segment)));
        let is_reload =
            inputs.iter().any(|input| matches!(input, Input::Reload(_) | Input::Sandbox(_)));
        if is_reload || result == Some(State::Stuck) {
            entries.extend(forget_last_checks(&self.journal, id, start.segment, is_reload)?);
        }
        let mut run = Run::new(self, confined, job, folder, start, lease, control)?;
        if is_older && run.start.segment == segment {
            run.start = workflows::last_work(&run.services, run.start.clone()).await?;
            run.services.allowance = Allowance::new(run.start.attempt, run.start.last_attempt);
            run.services.recorder.stamp().attempt = run.start.attempt;
        }
        entries.push(Entry::segment_start(id, &run.start));
        run.services.recorder.record(notices(inputs, &held_back, is_stale), entries).await?;
        if let Some(branch) = run.branch().filter(|_| result.is_some())
            && repo.tip(branch).await?.is_none()
        {
            run.services
                .recorder
                .warn(format!("{branch} had been deleted, and was made again."))
                .await?;
        }
        Ok(Resumed::Running(run.into()))
    }
}

/// Whether the run is stuck on something that no other run of the checks can mend. Going on from
/// its last work would give it new rounds that no one has asked for.
fn needs_person(outcome: &Outcome) -> bool {
    outcome.result == State::Stuck && !matches!(outcome.reason, Some(StopReason::ChecksFailed(_)))
}

/// `has_stopped` says whether its last lead recorded where it left the run.
fn require_resumable(
    row: &RunRow,
    outcome: Option<&Outcome>,
    has_stopped: bool,
    options: &ResumeOptions,
) -> Result<()> {
    let id = &row.id;
    let has_succeeded = outcome.is_some_and(|outcome| outcome.result == State::Success);
    if outcome.is_some_and(|outcome| outcome.refused) {
        return Err(Error::usage(format!("run {id} was refused before any turn"))
            .hint(format!("`spar wait {id}` says why. Mend that, and start a new run")));
    } else if options.answer.is_none() || (has_stopped && row.branch.is_some() && !has_succeeded) {
        return Ok(());
    }
    Err(Error::usage(format!("run {id} is not waiting for an answer")).hint(if has_succeeded {
        format!("it has succeeded; `spar say {id} -m TEXT` asks for more")
    } else {
        "resume it without --answer".into()
    }))
}

/// As it is now, unless its file has gone.
fn configuration(repo: &Repo, job: &Job, options: &ResumeOptions) -> Result<Option<Config>> {
    let file = options.config.as_deref().or(job.config_file.as_deref());
    let is_asked = options.reload || options.pr;
    // A scripted run has read no file, not even the user's.
    if job.roles.is_none() && file.is_none() && !is_asked {
        return Ok(None);
    }
    if options.config.is_some() || file.is_none_or(|file| file.exists()) {
        Config::load(repo.root(), file).map(Some)
    } else if is_asked {
        Config::load(repo.root(), None).map(Some)
    } else {
        Ok(None)
    }
}

/// What `options` bring. Whatever is refused is refused here, before the journal has it.
async fn inputs(
    repo: &Repo,
    job: &Job,
    options: ResumeOptions,
    config: Option<Config>,
) -> Result<Vec<Input>> {
    let ResumeOptions { answer, cost_usd, tokens, allow, pr, reload, sandbox, .. } = options;
    let mut inputs = Vec::from_iter(answer.map(redact).map(Input::Answer));
    if let Some(config) = config {
        if pr && job.options.destination.is_none() {
            if job.branch.is_none() {
                return Err(Error::usage(format!("run {} has no branch to push", job.run)));
            }
            inputs.push(Input::PullRequest(Destination::find(repo, &config, &job.base).await?));
        }
        // Raising a timeout or the cap is a common reason to resume, so those need no reload.
        if config.limits != job.configured_limits {
            inputs.push(Input::Limits(config.limits.clone()));
        }
        if reload {
            inputs.push(Input::Reload(job.reloaded(repo, config).await?.into()));
        }
    }
    // After a reload, so that it overrides that.
    let changes = |flag: &SandboxChoice| {
        reload || flag.mode(Some(*flag), job.options.required_sandbox) != job.sandbox.mode()
    };
    inputs.extend(sandbox.filter(changes).map(Input::Sandbox));
    inputs.extend(cost_usd.map(Input::CostCap));
    inputs.extend(tokens.map(Input::TokenCap));
    if !allow.is_empty() {
        globs(&allow).map_err(|error| Error::usage(error.to_string()).caused_by(error))?;
        inputs.push(Input::Permission(allow));
    }
    Ok(inputs)
}

fn remark_notice(input: Input) -> Option<Mail> {
    if let Input::Remark { text, .. } = input { Some(Notice::Remark { text }.into()) } else { None }
}

fn notices(inputs: Vec<Input>, held_back: &[&str], is_stale: bool) -> Vec<Mail> {
    let answer = inputs
        .into_iter()
        .rev()
        .find_map(|input| if let Input::Answer(text) = input { Some(text) } else { None });
    let held_back = (!held_back.is_empty()).then(|| {
        let names = held_back.join(", ");
        format!(
            "{names}: not reloaded, since finished turns depend on it. With --answer too, it is"
        )
    });
    let stale = "the configuration differs from the one that this run stored; to use it, resume \
                 with --reload";
    let notes = held_back.or(is_stale.then(|| stale.into())).map(|text| Notice::Schedule { text });
    [Notice::Resume { answer }].into_iter().chain(notes).map(Mail::from).collect()
}
