//! Taking up a run again.
//!
//! With nothing new, the last segment simply runs again and finds its finished steps in the journal.
//! An answer or a person's edits begin a new segment, from where the last one stopped.

use spar_actors::{
    briefing::{Point, Round},
    secrets::redact,
};

use super::{
    Job, Run, WORKFLOW, Watch, Workspace, handover,
    progress::{DOCUMENTS, Progress, Stop, Work},
    run::{WorktreeId, file_name},
};
use crate::{
    error::{Error, Result},
    inputs::config::Config,
    journal::{Entry, runs::RunRow},
    model::{
        forge::Destination,
        limits::Dollars,
        mail::Notice,
        outcome::{Outcome, State},
        settings::Protection,
    },
    repo::Repo,
};

/// What a person brings to a run that they resume.
#[derive(Default)]
pub struct Amendments {
    pub answer: Option<String>,
    pub cost_usd: Option<Dollars>,
    pub allow: Vec<String>,
    pub pr: bool,
    pub reload: bool,
    pub config_file: Option<std::path::PathBuf>,
}

pub enum Resumed {
    Running(Box<Run>),
    /// It had succeeded already.
    Finished(Box<Outcome>),
}

impl Workspace {
    pub async fn resume(
        self,
        row: &RunRow,
        amendments: Amendments,
        watch: Watch,
    ) -> Result<Resumed> {
        let id = &row.id;
        row.require_workflow(WORKFLOW)?;
        let lease = self.take_over(id).await?.ok_or_else(|| {
            Error::usage(format!("run {id} is still running")).hint(format!(
                "follow it with `spar tail {id} --follow`, or end it with `spar stop {id}`"
            ))
        })?;
        let outcome = self.journal.outcome(id)?;
        let ended = outcome.as_ref().map(|outcome| outcome.result);
        // A new segment would take a question for answered, and permission does not answer one.
        let has_question = outcome.as_ref().is_some_and(|outcome| outcome.question.is_some());
        let answer = amendments.answer.clone().map(redact);
        let (start, stop) = self.journal.last_segment::<Progress, Stop>(id)?;
        if answer.is_some()
            && (stop.is_none() || row.branch.is_none() || ended == Some(State::Success))
        {
            let hint = match ended {
                Some(State::Success) => "it has succeeded; start a new run for more work",
                _ => "resume it without --answer",
            };
            return Err(Error::usage(format!("run {id} is not waiting for an answer")).hint(hint));
        }
        if let Some(outcome) = outcome.filter(|outcome| {
            outcome.result == State::Success && !(amendments.pr && outcome.pull_request.is_none())
        }) {
            return Ok(Resumed::Finished(outcome.into()));
        }

        let repo = self.repo.for_run(id);
        let mut job = Job::load(&self.journal, id)?;
        let permits = !amendments.allow.is_empty() && !has_question;
        if amendments.pr && job.options.destination.is_none() {
            job.branch
                .as_ref()
                .ok_or_else(|| Error::usage(format!("run {id} has no branch to push")))?;
            let config = Config::load(
                repo.root(),
                amendments.config_file.as_deref().or(job.config_file.as_deref()),
            )?;
            job.options.destination =
                Some(Destination::find(&repo, config.remote(), &job.base).await?);
        }
        let reload = amendments.reload;
        let config = amend(&mut job, &repo, amendments)?;
        job.require_branch_free(&repo).await?;
        let segment = start.segment;
        let start = match stop {
            Some(stop) => {
                job.options.pause_after.take_if(|&mut pause| {
                    let mut gates = stop.progress.gates.iter().map(|gate| &gate.result);
                    gates.any(|result| {
                        result.gate.document() == Some(pause) && result.approved.is_some()
                    })
                });
                let work = persons_work(&repo, &mut job, &stop).await?;
                let is_new = answer.is_some()
                    || permits
                    || (ended == Some(State::Error) && stop.progress.graph.has_failures())
                    || work != stop.progress.work;
                let stop = with_pairs(&job, stop.progress, ended);
                match is_new {
                    true => next_segment(&job, stop, work, answer.clone()),
                    false => Progress { last_attempt: stop.last_attempt, ..start },
                }
            }
            None => start,
        };
        let note = match config {
            Some(config) if reload => {
                let held_back = job.reload(&repo, config, start.segment != segment).await?.join(", ");
                (!held_back.is_empty()).then(|| {
                    format!("{held_back}: not reloaded, since finished turns depend on it. With --answer too, it is")
                })
            }
            config => config.is_some_and(|config| job.differs_from(&config)).then(|| {
                "the configuration differs from the one that this run stored; to use it, resume with --reload".into()
            }),
        };
        let mut entries = vec![
            Entry::workflow(id, WORKFLOW),
            job.entry()?,
            Entry::segment_start(id, start.segment, &start),
            Entry::state(id, State::Running),
            Entry::actors_gone(id),
        ];
        let run = Run::new(self, job, start, lease, watch)?;
        if reload || ended == Some(State::Stuck) {
            entries.extend(run.forget_last_checks(reload)?);
        }
        let notices = [Notice::Resume { answer }]
            .into_iter()
            .chain(note.map(|text| Notice::Schedule { text }));
        run.recorder.record(notices.map(Into::into).collect(), entries).await?;
        Ok(Resumed::Running(run.into()))
    }
}

/// Timeouts and the cost cap are read again, because raising one is a common reason to resume.
/// Returns the configuration as it is now, unless its file has gone.
fn amend(job: &mut Job, repo: &Repo, amendments: Amendments) -> Result<Option<Config>> {
    let file = amendments.config_file.as_deref().or(job.config_file.as_deref());
    let config = match amendments.config_file.is_some() || file.is_none_or(|file| file.exists()) {
        true => Some(Config::load(repo.root(), file)?),
        false => amendments.reload.then(|| Config::load(repo.root(), None)).transpose()?,
    };
    if let Some(Config { limits: fresh, .. }) = &config {
        job.limits.refresh(&job.configured_limits, fresh);
        job.configured_limits = fresh.clone();
    }
    job.limits.cost_usd = amendments.cost_usd.or(job.limits.cost_usd);
    let Protection { protected, allowed, .. } = job.protection.clone();
    job.protection = Protection::new(Some(protected), [allowed, amendments.allow].concat())
        .map_err(|error| Error::usage(error.to_string()).caused_by(error))?;
    Ok(config)
}

/// The work as a person has left it since `stop`: their commits, and their edits to the documents.
async fn persons_work(repo: &Repo, job: &mut Job, stop: &Stop) -> Result<Work> {
    let before = &stop.progress.work;
    let mut work = before.clone();
    let Some(branch) = &job.branch else { return Ok(work) };
    let worktree = job.worktree(repo, WorktreeId::Main);
    let tip = repo.tip(branch).await?.filter(|tip| *tip != stop.tip);
    for document in DOCUMENTS {
        let name = file_name(document);
        let committed = match &tip {
            Some(tip) => repo.file(&tip.tree, &format!("{}/{name}", handover::folder(job))).await?,
            None => None,
        };
        let mut copies = [committed, worktree.attachment(&name)?].into_iter().flatten().map(redact);
        if let Some(edited) = copies.find(|text| Some(text.as_str()) != before.document(document)) {
            work = work.with_document(document, edited);
        }
    }
    if let Some(tip) = tip {
        // What a person changed has their permission.
        let theirs = repo.changed(&stop.tip.tree, &tip.tree).await?;
        let protected = job.protection.touched(&theirs, "").forbidden;
        job.protection.allowed.extend(protected.iter().map(|path| globset::escape(path)));
        work.files = handover::remove(repo, job, tip).await?.into();
        repo.pin_step(&job.run, &work.files).await?;
    }
    Ok(work)
}

/// A run that used up its pairs gets a new set.
fn with_pairs(job: &Job, mut stop: Progress, ended: Option<State>) -> Progress {
    let is_review = job.options.subject.is_some();
    if ended == Some(State::Error) && (is_review || stop.attempt == stop.last_attempt) {
        stop.attempt = stop.last_attempt + 1;
        stop.last_attempt = stop.attempt + u32::from(job.limits.retries);
    }
    stop
}

fn next_segment(job: &Job, mut stop: Progress, work: Work, answer: Option<String>) -> Progress {
    let edited = work != stop.work;
    stop.segment += 1;
    stop.adopt(work);
    // With no change to show for it, the workers said that they were done and were not.
    stop.graph.reopen(stop.work.files.tree == job.base.commit.tree);
    // With no answer to act on, the person's edits are the answer to the open findings.
    for gate in
        stop.gates.iter_mut().filter(|gate| edited && answer.is_none() && !gate.open.is_empty())
    {
        let points = gate.open.drain(..).map(|finding| Point { finding, dispute: None }).collect();
        let summary = "The run stopped here, and a person edited the work.".into();
        gate.history.push(Round { number: gate.result.rounds, points, summary });
    }
    stop.is_just_answered = answer.is_some();
    stop.guidance.extend(answer);
    stop
}
