//! One run of a batch: a ticket, a pair and a trial.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::{
    api::{Control, ResumeOptions, Run, Workspace},
    digest::digest,
    error::{Error, Result},
    inputs::{batch::Pair, config::Config},
    model::{
        git::Base,
        job::{Job, JobKind},
        options::Options,
        outcome::{BatchOutcome, Outcome, State},
        stop::{Halt, StopReason},
        task::Ticket,
    },
    workflows::hidden_check,
};

/// It travels through a queue as JSON, so it holds nothing of the machine that made it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub ticket: Rc<Ticket>,
    pub base: Rc<Base>,
    pub verify: Option<Rc<str>>,
    pub pair: Rc<Pair>,
    pub trial: u32,
    pub branch_suffix: Option<String>,
    pub options: Rc<Options>,
    /// Whether earlier runs do not count.
    pub is_fresh: bool,
    /// The names of all that the pair has on this machine.
    #[serde(skip)]
    pub agents: Rc<[String]>,
    /// The keys of the items that it builds on.
    #[serde(skip)]
    pub needs: Vec<String>,
}

/// A repository that items are run in.
pub struct Repository {
    pub workspace: Workspace,
    pub config: Config,
}

impl Item {
    /// Its key on a queue. Another hidden check needs another outcome, though not another run.
    pub fn subject(&self) -> String {
        digest(&(&self.key, &self.verify))
    }

    /// What it brings to a run that an earlier batch began.
    pub fn resume_options(&self) -> ResumeOptions {
        ResumeOptions {
            pr: self.options.destination.is_some(),
            allow: self.options.allow.clone(),
            ..ResumeOptions::default()
        }
    }

    /// `outcome` as this item's, with no hidden check run.
    pub fn unverified(&self, outcome: Outcome) -> BatchOutcome {
        BatchOutcome {
            outcome,
            pair: self.pair.name.clone(),
            trial: self.trial,
            verified: None,
            first_verified: None,
            verify_failure: None,
        }
    }

    pub fn failed(&self, error: Error) -> BatchOutcome {
        let verified = self.verify.as_ref().map(|_| false);
        BatchOutcome { verified, ..self.unverified(Outcome::failed(&self.ticket.id, error)) }
    }
}

/// How an item that others build on has ended.
#[derive(Clone)]
pub enum Needed {
    /// With this run.
    Approved(String),
    /// What those others are to count as, and why.
    Failed(State, String),
}

impl Needed {
    pub fn of(BatchOutcome { outcome, verified, .. }: &BatchOutcome) -> Self {
        let (state, how) = match outcome.result {
            State::Success if *verified != Some(false) => {
                return Self::Approved(outcome.run.clone());
            }
            state if outcome.skipped => (state, "was skipped"),
            State::Success => (State::Stuck, "fails its `verify`"),
            State::Stuck => (State::Stuck, "is stuck"),
            State::Error => (State::Error, "ended in an error"),
            _ => (State::Interrupted, "was interrupted"),
        };
        Self::Failed(state, format!("it depends on {}, which {how}", outcome.ticket))
    }
}

impl Repository {
    pub fn config_for(&self, pair: &Pair) -> Config {
        let mut config = self.config.clone();
        config.choose_pair(pair.implementer.clone(), pair.critic.clone());
        config
    }

    /// Whatever goes wrong is this item's outcome, and no other's.
    pub async fn run_item(
        &self,
        item: &Item,
        needs: Vec<Needed>,
        control: Control,
    ) -> BatchOutcome {
        let mut runs = Vec::new();
        for need in needs {
            match need {
                Needed::Approved(run) => runs.push(run),
                // A run that has begun has the work that it builds on.
                _ if matches!(self.workspace.journal.run_of_item(&item.key), Ok(Some(_))) => {}
                Needed::Failed(result, why) => {
                    let mut skipped =
                        item.failed(Error::failure(format!("skipped, because {why}")));
                    skipped.outcome.result = result;
                    skipped.outcome.skipped = true;
                    return skipped;
                }
            }
        }
        let options =
            Options { branch_suffix: item.branch_suffix.clone(), ..(*item.options).clone() };
        let job = async {
            let (base, options) =
                self.workspace.build_on(&runs, (*item.base).clone(), options).await?;
            let kind = JobKind::Ticket((*item.ticket).clone());
            Job::new(&self.workspace.repo, self.config_for(&item.pair), kind, base, options).await
        };
        let sandbox = self.config.sandbox_for_resuming();
        let resuming = ResumeOptions { sandbox, ..item.resume_options() };
        let mut result =
            match self.workspace.run_item(&item.key, job, resuming, control.clone()).await {
                Ok(outcome) => item.unverified(outcome),
                Err(error) => return item.failed(error),
            };
        if let Some(command) =
            item.verify.as_ref().filter(|_| result.outcome.result != State::Interrupted)
            && let Err(halt) = self.verify(&mut result, command, control).await
        {
            // The next batch finds the run finished, and only verifies it.
            let (state, reason) = match halt {
                Halt::Error(error) => (State::Error, format!("cannot verify: {}", error.message)),
                _ => (State::Interrupted, "stopped before it was verified".into()),
            };
            result.outcome.result = state;
            result.outcome.reason = Some(StopReason::Other(reason));
        }
        result
    }

    async fn verify(
        &self,
        result: &mut BatchOutcome,
        command: &str,
        control: Control,
    ) -> Result<(), Halt> {
        let workspace = &self.workspace;
        let id = &result.outcome.run;
        let lease = workspace
            .try_lead(id)
            .await?
            .ok_or_else(|| Error::failure("the run has been resumed"))?;
        let (start, stop) = workspace.journal.last_segment(id)?;
        let state = stop.map_or(start, |stop| stop.run);
        // Outside the pool, where the hidden check leaves nothing that a later run could find.
        let job = workspace.job(id)?;
        let folder = job.home.join("verify");
        let repo = job.confine(&workspace.repo).await?;
        let run = Run::new(workspace, repo, job, folder, state, lease, control)?;
        let _stoppable = run.listen_for_stop()?;
        let cx = &run.services;
        if let Some(first) = &run.start.first_reviewed {
            result.first_verified = Some(hidden_check(cx, first, command).await?.is_none());
        }
        result.verify_failure = hidden_check(cx, &run.start.work.files, command).await?;
        result.verified = Some(result.verify_failure.is_none());
        Ok(())
    }
}
