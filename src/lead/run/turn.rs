//! Taking one turn: the checkout is prepared, and the request is checked, journaled and delivered.

use std::path::PathBuf;

use spar_actors::turn::{Failure, Report, Turn, Usage};
use spar_mailbox_schemas::{Address, Letter, Message};

use super::{
    Ask, Done, Run, StepId,
    settle::{OpenTurn, Taken},
};
use crate::{
    error::{Error, Result},
    inputs::text::headline,
    journal::{
        Entry,
        mail::{Mail, Notice},
    },
    lead::{Flow, Halt, team::Member},
    repo::Fingerprint,
};

impl Run {
    pub(super) async fn take_turn(
        &self,
        step: &StepId,
        ask: &Ask,
        message: &Message,
    ) -> Flow<Done<Taken>> {
        self.require_funds()?;
        let (checkout, before) =
            tokio::join!(self.prepare(ask), self.repo.fingerprint(&self.job.base));
        let (checkout, before) = (checkout?, before?);
        let request = Letter::request(ask.from.clone(), ask.to.clone(), message.clone());
        let (request, sender, recipient) = match self.collect(request).await {
            Ok(collected) => collected,
            Err(why) => {
                self.dismiss_unless_paired(&ask.to).await;
                let notice = Mail::about(&ask.to, Notice::Failure { why: why.clone() });
                return Ok(Done::new(Taken::failed(Failure::Crashed(why)), notice));
            }
        };
        request.check_route().map_err(|refusal| Error::failure(refusal.to_string()))?;
        let (open, turn) = self.open_turn(step, ask, request, checkout).await?;

        let delivered =
            self.cancel.run_until_cancelled(recipient.request(open.request.clone(), turn)).await;
        match &delivered {
            Some(_) => self.dismiss_unless_paired(&ask.to).await,
            None => self.team.dismiss(&ask.to).await,
        }
        // An agent may have finished just before its actor went.
        let report = match delivered {
            Some(Ok(report)) => report,
            Some(Err(why)) => Report::recover(&open.folder)
                .unwrap_or(Report { reply: Err(Failure::Crashed(why)), usage: Usage::default() }),
            None => Report::recover(&open.folder).ok_or_else(Halt::stopped)?,
        };
        self.warn_of_stray_writes(&ask.to, &before).await?;
        let reply = report.reply.clone().ok();
        let done = self.settle(&open, report).await?;
        Ok(Done { forward: sender.zip(reply).filter(|_| done.value.reply.is_ok()), ..done })
    }

    fn require_funds(&self) -> Flow<()> {
        match (self.job.limits.cost_usd, self.cost()?) {
            (Some(cap), Some(cost)) if cost >= cap.get() => Err(Halt::Stuck(format!(
                "cost cap reached: ${cost:.2} spent, and the cap is {cap}; resume with a higher --cost-usd"
            ))),
            _ => Ok(()),
        }
    }

    async fn prepare(&self, ask: &Ask) -> Flow<PathBuf> {
        if self.job.options.dry_run {
            return Ok(self.repo.root().into());
        }
        let worktree = self.ready(ask.seat, &ask.work).await?;
        ask.papers
            .iter()
            .try_for_each(|paper| worktree.put_paper(&paper.name, Some(&paper.text)))?;
        Ok(worktree.path().into())
    }

    /// The request as its sender posts it, the sender unless that is the lead, and the recipient.
    async fn collect(&self, request: Letter) -> Result<(Letter, Option<Member>, Member), String> {
        if self.job.options.subject.is_none() {
            // A team has its pair from its first turn, whoever takes that.
            self.team.member(&Address::Implementer).await?;
        }
        let recipient = self.team.member(&request.to).await?;
        recipient.require_alive()?;
        if request.from == Address::Lead {
            return Ok((request, None, recipient));
        }
        let sender = self.team.member(&request.from).await?;
        Ok((sender.cue(request).await?, Some(sender), recipient))
    }

    /// Journals the request, with all that it takes to settle the turn if this lead dies.
    async fn open_turn(
        &self,
        step: &StepId,
        ask: &Ask,
        request: Letter,
        checkout: PathBuf,
    ) -> Result<(OpenTurn, Turn)> {
        let (job, role) = (&self.job, ask.to.role());
        self.turns.set(self.turns.get() + 1);
        let folder = self.folder().join(format!("turns/{:03}-{role}", self.turns.get()));
        let stamp = *self.recorder.stamp();
        let open = OpenTurn {
            step: step.clone(),
            request,
            folder: folder.clone(),
            seat: ask.seat,
            reach: ask.reach,
            work: ask.work.clone(),
            attempt: stamp.attempt,
            gate: stamp.gate,
        };
        let mail = Mail { files: Some(folder.clone()), ..open.request.clone().into() };
        self.recorder
            .record(vec![mail], vec![Entry::open_turn(&job.run, &open.request, &open)])
            .await?;

        let mut briefing = ask.briefing.clone();
        let papers = job.papers(&ask.work, role);
        briefing.exhibits =
            papers.iter().chain(&ask.papers).map(|paper| paper.exhibit(job.handoff)).collect();
        let turn = Turn {
            run: job.run.clone(),
            ticket: job.ticket.id.clone(),
            attempt: stamp.attempt,
            tier: ask.tier,
            agent: job
                .cast
                .as_ref()
                .filter(|_| !job.options.dry_run)
                .map(|cast| cast.of(role).at(ask.tier)),
            timeouts: job.timeouts(role),
            overrides: job.overrides.clone(),
            checkout,
            folder,
            briefing,
        };
        Ok((open, turn))
    }

    /// Anyone but the pair is a fresh process for every turn.
    async fn dismiss_unless_paired(&self, address: &Address) {
        if !address.in_pair() {
            self.team.dismiss(address).await;
        }
    }

    /// Only a warning, because the user may be working there.
    async fn warn_of_stray_writes(&self, agent: &Address, before: &Fingerprint) -> Result<()> {
        let after = self.repo.fingerprint(&self.job.base).await?;
        let changes = before.changes(&after);
        if changes.is_empty() {
            return Ok(());
        }
        let changes = headline(&changes.join(", "), 200);
        self.warn(format!("Your checkout or base branch changed during a turn of the {agent}: {changes}. If that was not you, look there."))
            .await
    }
}
