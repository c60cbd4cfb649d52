//! The one way to ask an agent: takes turns until a reply passes, or the remedies run out.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use spar_actors::{
    briefing::{Briefing, RetryReason},
    secrets::redact,
    turn::{Failure, Tier},
};
use spar_mailbox_schemas::{Address, Document, Message, Request, TaskAssignment};

use super::{Attachment, Done, Run, WorktreeId};
use crate::{
    error::Error,
    lead::{
        Flow,
        progress::{Progress, Work},
    },
    model::mail::Notice,
    rules::retry::{Remedy, Tries},
};

/// Who is asked, where, and with what beside the request.
#[derive(Clone)]
pub struct Ask {
    pub from: Address,
    pub to: Address,
    pub seat: WorktreeId,
    pub scope: WriteScope,
    pub tier: Tier,
    /// What the turn starts from.
    pub work: Work,
    /// Beside the brief, the spec and the plan.
    pub attachments: Vec<Attachment>,
    pub briefing: Briefing,
}

/// Which of a turn's edits count. The rest never reach the branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteScope {
    Nothing,
    Document(Document),
    Files,
}

impl Ask {
    /// From the lead, in the checkout where `to` normally works.
    pub fn new(run: &Run, progress: &Progress, to: Address, scope: WriteScope) -> Self {
        let binding =
            run.job.binding_change(&progress.guidance).ok().flatten().map(|(name, files)| {
                format!(
                    "The OpenSpec change `{name}` is binding on this work. It is in `{}`.",
                    files.join("`, `")
                )
            });
        let briefing = Briefing {
            checks: run.job.check_commands(),
            protected: run.job.protection.protected.clone(),
            guidance: progress.guidance.clone(),
            proof_command: run.job.proof_command().map(redact),
            facts: binding.into_iter().chain(progress.base_failures.clone()).collect(),
            ..Briefing::default()
        };
        Self {
            from: Address::Lead,
            seat: if to.role().is_read_only() { WorktreeId::Review(0) } else { WorktreeId::Main },
            to,
            scope,
            tier: Tier::Standard,
            work: progress.work.clone(),
            attachments: Vec::new(),
            briefing,
        }
    }
}

/// The request without what may differ when the same step is reached again: a budget that a person
/// has raised, and the output of a check that has run again.
fn essence(message: &Message) -> serde_json::Value {
    let mut json = serde_json::json!(message);
    json.as_object_mut().and_then(|fields| fields.shift_remove("budget"));
    for finding in
        json.get_mut("findings").and_then(|findings| findings.as_array_mut()).into_iter().flatten()
    {
        if finding["location"].as_str().is_some_and(|location| location.starts_with("lead:")) {
            *finding = finding["location"].take();
        }
    }
    json
}

impl Run {
    /// The same, with the checks as they were at first, since a reload must not change it either.
    pub(super) fn essence(&self, message: &Message) -> serde_json::Value {
        match message {
            Message::TaskAssignment(task) if task.acceptance == self.job.check_commands() => {
                let acceptance = self.job.commands_of(self.job.first_checks());
                essence(&TaskAssignment { acceptance, ..task.clone() }.into())
            }
            _ => essence(message),
        }
    }

    /// A valid reply from one of the pair, and the work as it left it. A fault brings a fresh pair.
    pub(in crate::lead) async fn ask<R: Request>(
        &self,
        key: &str,
        mut ask: Ask,
        request: R,
    ) -> Flow<(R::Reply, Work)> {
        let _turn = self.pair.lock().await;
        let mut pair = 1;
        loop {
            let key = format!("{key}/pair/{pair}");
            match self.ask_once(&key, ask.clone(), request.clone()).await? {
                Ok(answer) => return Ok(answer),
                Err(why) => {
                    self.fresh_pair(&key, &why).await?;
                    ask.briefing.setback = Some(RetryReason::Failed(why));
                }
            }
            pair += 1;
        }
    }

    /// The same from an actor outside the pair, who fails alone and is replaced alone.
    pub(in crate::lead) async fn ask_alone<R: Request>(
        &self,
        key: &str,
        mut ask: Ask,
        request: R,
    ) -> Flow<Result<(R::Reply, Work), String>> {
        let mut last = String::new();
        for actor in 1..=self.start.last_attempt {
            match self
                .ask_once(&format!("{key}/actor/{actor}"), ask.clone(), request.clone())
                .await?
            {
                Ok(answer) => return Ok(Ok(answer)),
                Err(why) => {
                    (ask.briefing.setback, last) = (Some(RetryReason::Failed(why.clone())), why)
                }
            }
        }
        Ok(Err(last))
    }

    /// The same from one actor, with re-asks and waits; or else why it has to be replaced.
    pub(in crate::lead) async fn ask_once<R: Request>(
        &self,
        key: &str,
        mut ask: Ask,
        request: R,
    ) -> Flow<Result<(R::Reply, Work), String>> {
        let message: Message = request.into();
        let mut tries = Tries::default();
        for number in 1.. {
            let key = format!("{key}/try/{number}");
            let id = self.step_id(&key, &(self.essence(&message), &ask.work));
            let is_new = Cell::new(false);
            let turn = async {
                is_new.set(!self.is_replayed(&id.key));
                self.take_turn(&id, &ask, &message).await
            };
            let taken = self.step(&id, turn).await?;
            ask.work = taken.edits.apply(ask.work);
            let failure = match taken.reply {
                Ok(reply) => {
                    let mismatch =
                        |kind| Error::failure(format!("the journal answers {key} with {kind}"));
                    return Ok(Ok((reply.try_into().map_err(mismatch)?, ask.work)));
                }
                // A person must act on these. If they come from the journal, one has, and resumed.
                Err(failure @ (Failure::Unauthorised(_) | Failure::Broken(_))) => {
                    match is_new.get() {
                        true => return Err(self.fatal(&ask.to, &failure).into()),
                        false => continue,
                    }
                }
                Err(failure) => failure,
            };
            let why = format!("{}: {failure}", ask.to);
            let is_limit = matches!(failure, Failure::Limited { .. });
            ask.briefing.setback =
                Some(match (tries.remedy(&failure, taken.at, self.job.limits.reasks), failure) {
                    (Remedy::Reask, Failure::Malformed { raw, why }) => {
                        RetryReason::Rejected { raw, why }
                    }
                    (Remedy::WaitUntil(until), _) => {
                        if !self.is_replayed(&id.key) {
                            if is_limit {
                                self.park(&ask.to, until, &why);
                            }
                            self.wait(&key, &ask.to, until, &why).await?;
                        }
                        RetryReason::Paused(why)
                    }
                    _ => return Ok(Err(why)),
                });
        }
        unreachable!("every remedy has a bound")
    }

    fn fatal(&self, to: &Address, failure: &Failure) -> Error {
        let agent = self.job.roles.as_ref().map(|roles| &roles.of(to.role()).agent);
        let fix = match (failure, agent) {
            (Failure::Unauthorised(_), Some(agent)) => agent.kind.profile().login,
            _ => "put that right",
        };
        Error::failure(format!("{to}: {failure}")).hint(format!("{fix}, then resume"))
    }

    async fn fresh_pair(&self, key: &str, why: &str) -> Flow<()> {
        let attempt = self.recorder.stamp().attempt;
        if attempt >= self.start.last_attempt {
            let hint = format!(
                "see what happened with `spar tail {}`; resuming starts a fresh pair",
                self.job.run
            );
            return Err(Error::failure(why).hint(hint).into());
        }
        let dismiss = async {
            self.team.dismiss(&Address::Implementer).await;
            Ok(Done::new((), Notice::FreshPair { why: why.into() }))
        };
        self.step(&self.step_id(&format!("{key}/fresh-pair"), &()), dismiss).await?;
        self.recorder.stamp().attempt = attempt + 1;
        Ok(())
    }
}
