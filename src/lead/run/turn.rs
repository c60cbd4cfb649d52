//! Taking one turn: the checkout is prepared, and the request is checked, journaled and delivered.

use std::{path::PathBuf, time::Instant};

use jiff::Timestamp;
use spar_actors::{
    briefing::Briefing,
    turn::{Failure, Report, Source, Turn, Usage},
};
use spar_mailbox_schemas::{Address, Letter, Message, ReviewFindings, ReviewRequest};

use super::{
    Ask, Done, RECENT, Run, StepId,
    attachments::attachments,
    replay::shape,
    settle::{OpenTurn, Taken},
};
use crate::{
    checks::Environment,
    error::{Error, Result},
    inputs::text::headline,
    journal::{Entry, turns::Pending},
    lead::{Flow, Halt, progress::Work, team::Member},
    model::{
        mail::{Mail, Notice},
        outcome::CAPPED,
    },
    repo::Fingerprint,
};

impl Run {
    pub(super) async fn take_turn(
        &self,
        step: &StepId,
        ask: &Ask,
        message: &Message,
    ) -> Flow<Done<Taken>> {
        let shape = shape(&self.essence(message), &ask.work);
        let (source, work) = self.source(step, ask, message, &shape)?;
        if matches!(source, Source::Agent(_)) {
            self.wait_for_pool(&ask.to).await?;
        }
        let (checkout, before, ()) =
            tokio::join!(self.prepare(ask, &work), self.recent_look(), self.start(&ask.to));
        let (checkout, before) = (checkout?, before?);
        let request = Letter::request(ask.from.clone(), ask.to.clone(), message.clone());
        let (request, sender, recipient) = match self.collect(request).await {
            Ok(collected) => collected,
            Err(why) => {
                self.dismiss_unless_paired(&ask.to).await;
                let notice = Mail::about(&ask.to, Notice::Failure { why: why.clone() });
                return Ok(Done::new(Taken::failed(Failure::Crashed(why), shape), notice));
            }
        };
        request.check_route().map_err(|refusal| Error::failure(refusal.to_string()))?;
        let open = self.open_turn(step, ask, request, shape, &source).await?;
        let (turn, Pending { request, folder, .. }) =
            (self.turn(ask, &open, source, checkout), &open.pending);

        let delivered =
            self.cancel.run_until_cancelled(recipient.request(request.clone(), turn)).await;
        match &delivered {
            Some(_) => self.dismiss_unless_paired(&ask.to).await,
            None => self.team.dismiss(&ask.to).await,
        }
        // An agent may have finished just before its actor went.
        let report = match delivered {
            Some(Ok(report)) => report,
            Some(Err(why)) => Report::recover(folder)
                .unwrap_or(Report { reply: Err(Failure::Crashed(why)), usage: Usage::default() }),
            None => Report::recover(folder).ok_or_else(Halt::stopped)?,
        };
        let reply = report.reply.clone().ok();
        let (warned, done) =
            tokio::join!(self.warn_of_stray_writes(&ask.to, &before), self.settle(&open, report));
        let done = warned.and(done)?;
        Ok(Done { forward: sender.zip(reply).filter(|_| done.value.reply.is_ok()), ..done })
    }

    /// Who answers, and what the checkout is to show when they do.
    fn source(
        &self,
        step: &StepId,
        ask: &Ask,
        message: &Message,
        shape: &str,
    ) -> Flow<(Source, Work)> {
        if let Some(Taken { reply, edits, .. }) = self.recorded_turn(step, shape)? {
            let mut work = edits.apply(ask.work.clone());
            work.files.head = ask.work.files.head.clone();
            return Ok((Source::Script(reply), work));
        }
        let source = match self.job.roles.as_ref().filter(|_| !self.job.options.dry_run) {
            Some(roles) => self
                .require_funds()
                .map(|()| Source::Agent(roles.of(ask.to.role()).at(ask.tier)))?,
            None => Source::Script(rehearsed(message)),
        };
        Ok((source, ask.work.clone()))
    }

    fn require_funds(&self) -> Flow<()> {
        let Some(cap) = self.job.limits.cost_usd else { return Ok(()) };
        match self.cost()? {
            Some(cost) if cost >= cap.get() => Err(Halt::Stuck(format!(
                "{CAPPED}${cost:.2} spent, and the cap is {cap}; resume with a higher \
                 --cost-usd"
            ))),
            _ => Ok(()),
        }
    }

    async fn prepare(&self, ask: &Ask, work: &Work) -> Flow<PathBuf> {
        if self.job.options.dry_run {
            return Ok(self.repo.root().into());
        }
        let worktree = self.ready(ask.seat, work).await?;
        ask.attachments
            .iter()
            .try_for_each(|attachment| worktree.attach(&attachment.name, Some(&attachment.text)))?;
        Ok(worktree.path().into())
    }

    /// Starts the actors, while their checkout is prepared. One that fails is found out when it is asked.
    async fn start(&self, to: &Address) {
        // A team has its pair from its first turn, whoever takes that.
        let pair = self.job.options.subject.is_none().then_some(&Address::Implementer);
        for address in pair.into_iter().chain([to]) {
            let _ = self.team.member(address).await;
        }
    }

    /// The request as its sender posts it, the sender unless that is the lead, and the recipient.
    async fn collect(&self, request: Letter) -> Result<(Letter, Option<Member>, Member), String> {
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
        shape: String,
        source: &Source,
    ) -> Result<OpenTurn> {
        self.turns.set(self.turns.get() + 1);
        let folder = self.folder().join(format!("turns/{:03}-{}", self.turns.get(), ask.to.role()));
        let mail = Mail {
            files: Some(folder.clone()),
            step: Some(step.key.clone()),
            ..request.clone().into()
        };
        let agent = if let Source::Agent(agent) = source { Some(agent.kind) } else { None };
        let stamp = *self.recorder.stamp();
        let open = OpenTurn {
            step: step.clone(),
            pending: Pending { request, folder, sent: Timestamp::now(), agent },
            shape,
            seat: ask.seat,
            scope: ask.scope,
            work: ask.work.clone(),
            attempt: stamp.attempt,
            gate: stamp.gate,
        };
        self.recorder
            .record(vec![mail], vec![Entry::open_turn(&self.job.run, &open.pending.request, &open)])
            .await?;
        Ok(open)
    }

    fn turn(&self, ask: &Ask, open: &OpenTurn, source: Source, checkout: PathBuf) -> Turn {
        let (job, role) = (&self.job, ask.to.role());
        let source = match source {
            Source::Agent(agent) => {
                Source::Agent(Environment::of(&self.worktree(ask.seat)).apply_to(agent))
            }
            script => script,
        };
        let attachments = attachments(&self.brief, &ask.work, role);
        let exhibits = attachments
            .iter()
            .chain(&ask.attachments)
            .map(|attachment| attachment.for_prompt(job.handoff))
            .collect();
        Turn {
            run: job.run.clone(),
            ticket: job.ticket.id.clone(),
            attempt: open.attempt,
            tier: ask.tier,
            timeouts: job.timeouts(role),
            overrides: job.overrides.clone(),
            folder: open.pending.folder.clone(),
            briefing: Briefing { exhibits, ..ask.briefing.clone() },
            source,
            checkout,
        }
    }

    /// Anyone but the pair is a fresh process for every turn.
    async fn dismiss_unless_paired(&self, address: &Address) {
        if !address.in_pair() {
            self.team.dismiss(address).await;
        }
    }

    async fn recent_look(&self) -> Result<Fingerprint> {
        let last = self.last_look.borrow().clone().filter(|(when, _)| when.elapsed() < RECENT);
        match last {
            Some((_, look)) => Ok(look),
            None => self.repo.fingerprint(&self.job.base).await,
        }
    }

    /// Only a warning, because the user may be working there.
    async fn warn_of_stray_writes(&self, agent: &Address, before: &Fingerprint) -> Result<()> {
        let after = self.repo.fingerprint(&self.job.base).await?;
        self.last_look.replace(Some((Instant::now(), after.clone())));
        let changes = before.changes(&after);
        if changes.is_empty() {
            return Ok(());
        }
        let changes = headline(&changes.join(", "), 200);
        self.warn(format!(
            "Your checkout or base branch changed during a turn of the {agent}: {changes}. If \
             that was not you, look there."
        ))
        .await
    }
}

/// A dry run's reply, which says that it is one.
fn rehearsed(request: &Message) -> Result<Message, Failure> {
    let &Message::ReviewRequest(ReviewRequest { mode, round, .. }) = request else {
        return Err(Failure::Broken(format!("a dry run has no reply to {}", request.kind())));
    };
    let examined = Some(vec!["nothing: this is the scripted reply of a dry run".into()]);
    Ok(ReviewFindings { mode, round, findings: Vec::new(), examined, unable: None }.into())
}
