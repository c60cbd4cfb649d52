//! Taking one turn: the checkout is prepared, and the request is checked, journaled and delivered.

mod caps;
mod close;
mod edits;
mod fallback;
mod ignored;
mod launch;
mod pictures;
mod remarks;
mod stray_writes;
mod wait;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    path::PathBuf,
    rc::Rc,
};

use jiff::Timestamp;
use spar_actors::{
    briefing::Briefing,
    secrets,
    turn::{Controls, Details, Failure, Report, Source, Turn, Usage},
};
use spar_mailbox_schemas::{Address, Letter};
use tokio::sync::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use self::{
    close::OpenTurn,
    fallback::Absences,
    remarks::{Remarks, Told},
};
use super::{
    can_run_code,
    context::{Runnable, TurnContext, attachments},
    quota::Permit,
    request::{replay_key, request_key},
    source::{Answerer, TurnSource, Wanted},
    supervisor::{Member, Team},
    taken::Taken,
};
use crate::{
    checks::Checker,
    error::{Error, Result},
    journal::{Done, Entry, Journal, Recorder, turns::Pending},
    model::{
        job::Job,
        mail::{Body, Mail, Notice},
        step::StepId,
        stop::{Flow, Halt},
    },
    repo::Repo,
    worktrees::{WorktreeId, Worktrees},
};

pub struct Turns {
    parts: Parts,
    team: Team,
    count: Cell<u32>,
    pair: Mutex<()>,
    absences: RefCell<Absences>,
    remarks: Remarks,
    /// The agents whose own sandboxes have been tried, and whether each starts inside spar's, once that is known.
    tried: Mutex<HashMap<String, Option<bool>>>,
}

/// What turns are taken with.
pub struct Parts {
    pub job: Rc<Job>,
    pub repo: Repo,
    pub journal: Rc<Journal>,
    pub recorder: Recorder,
    pub worktrees: Rc<Worktrees>,
    pub checker: Rc<Checker>,
    pub source: TurnSource,
    pub cancel: CancellationToken,
    /// Only if the lead has other teams.
    pub permit: Option<Rc<Permit>>,
}

/// A reply for the actor that asked. It is passed on once it is in the journal.
pub struct Forward(Member, Letter);

impl Forward {
    pub async fn send(self) {
        self.0.answer(self.1).await;
    }
}

impl Turns {
    pub fn new(parts: Parts) -> Result<Self> {
        let Parts { job, repo, journal, recorder, .. } = &parts;
        let heartbeat_timeout = job.limits.heartbeat_timeout.get();
        let turns = Self {
            team: Team::new(repo.launcher().clone(), recorder.clone(), heartbeat_timeout),
            count: Cell::new(journal.bill(&job.run)?.total.turns),
            pair: Mutex::default(),
            absences: RefCell::default(),
            remarks: Remarks::default(),
            tried: Mutex::default(),
            parts,
        };
        turns.take_untold_remark().map(|_| turns)
    }

    pub fn team(&self) -> &Team {
        &self.team
    }

    pub fn source(&self) -> &TurnSource {
        &self.parts.source
    }

    /// How many the run has begun.
    pub fn count(&self) -> u32 {
        self.count.get()
    }

    /// The pair, and the branch's worktree with it, serve one request at a time.
    pub async fn lock_pair(&self) -> MutexGuard<'_, ()> {
        self.pair.lock().await
    }

    pub async fn take(
        &self,
        step: &StepId,
        request: Letter,
        context: &TurnContext,
    ) -> Flow<(Done<Taken>, Option<Forward>)> {
        let Parts { job, repo, journal, source, cancel, .. } = &self.parts;
        let to = &request.to.clone();
        let replay_key = replay_key(request_key(job, &request.message), &context.work);
        let wanted = Wanted { key: &step.key, replay_key: &replay_key, request: &request, context };
        let answerer = match source.answerer(journal, repo, wanted).await? {
            Answerer::Agent(first) => {
                self.require_funds()?;
                let agent = self.choose(first, to.role()).await?;
                self.wait_for_quota(to, &agent.agent.name).await?;
                self.require_sandboxes(agent).await?;
                Answerer::Agent(agent)
            }
            given => given,
        };
        let is_live = matches!(answerer, Answerer::Agent(_));
        let runs_code = matches!(answerer, Answerer::Agent(one) if can_run_code(&one.agent, repo));
        let mut context = context.clone();
        context.runnable.take_if(|_| !runs_code);
        if context.runnable.is_some() {
            context.worktree = WorktreeId::Critic;
        }
        let context = &context;
        let (checkout, before, ()) =
            tokio::join!(self.prepare(context, is_live), self.look(is_live), self.start(to));
        let checkout = checkout?;
        let before = before?;
        let mut services = self.start_services(&request, context, is_live).await?;
        let (request, sender, recipient) = match self.collect(request).await {
            Ok(collected) => collected,
            Err(why) => {
                self.dismiss_unless_paired(to).await;
                let notice = Mail::about(to, Notice::Failure { why: why.clone() });
                return Ok((
                    Done::new(Taken::failed(Failure::Crashed(why), replay_key), notice),
                    None,
                ));
            }
        };
        request.check_route().map_err(|refusal| Error::failure(refusal.to_string()))?;
        let Told { briefing, to_act_on, newest } = self.tell(&request, context).await?;
        let (to_act_on, was_interrupted) = match &answerer {
            Answerer::Given(.., Some(recorded)) => {
                (recorded.acted_on.clone(), recorded.is_interrupted)
            }
            _ => (to_act_on, false),
        };
        let open = self.open(step, context, request, replay_key, &answerer, to_act_on).await?;
        let (source, controls, given) = match answerer {
            Answerer::Agent(agent) => {
                let (spec, mut controls) = self.launch(agent, context, &open, &services).await?;
                controls.pictures = pictures::attach(&self.parts, context, to.role()).await?;
                (Source::Agent(spec), controls, None)
            }
            Answerer::Given(reply, edits, _) => {
                (Source::Script(reply), Controls::default(), Some(edits))
            }
        };
        let turn = self.turn(context, briefing, &open, source, controls, checkout);
        let Pending { request, folder, .. } = &open.pending;

        let (delivered, is_urgent) = tokio::select! {
            delivered = cancel.run_until_cancelled(recipient.request(request.clone(), turn)) => (delivered, false),
            () = self.urgent_remark(newest), if is_live => (None, true),
        };
        match &delivered {
            Some(_) => self.dismiss_unless_paired(to).await,
            None => self.team.dismiss(to).await,
        }
        services.stop().await;
        // An agent may have finished just before its actor went.
        let failed = |failure| Report {
            reply: Err(failure),
            usage: Usage::default(),
            details: Details::default(),
        };
        let (report, is_interrupted) = match delivered {
            Some(Ok(report)) => (report, false),
            cut => match (Report::recover(folder), cut) {
                (Some(report), _) => (report, false),
                (None, Some(Err(why))) => (failed(Failure::Crashed(why)), false),
                _ if is_urgent => (failed(Failure::Broken("a remark interrupted it".into())), true),
                _ => return Err(Halt::stopped()),
            },
        };
        let reply = report.reply.clone().ok();
        let mut done = self.close(&open, report, given).await?;
        self.note_stray_writes(&open, &done.value, before).await?;
        if is_interrupted || was_interrupted {
            done.value.is_interrupted = true;
            done.mail[0].message = Body::Notice(Notice::Abandoned);
        }
        let forward = sender.zip(reply).filter(|_| done.value.reply.is_ok());
        Ok((done, forward.map(|(sender, reply)| Forward(sender, reply))))
    }

    /// Returns the folder that the turn is taken in.
    async fn prepare(&self, context: &TurnContext, is_live: bool) -> Flow<PathBuf> {
        let Parts { job, repo, worktrees, checker, .. } = &self.parts;
        if !is_live {
            return Ok(repo.root().into());
        }
        let TurnContext { worktree: id, work, attachments, .. } = context;
        let worktree = match &context.runnable {
            Some(Runnable { base, .. }) => {
                Box::pin(checker.prepare_for_critic(worktrees, work, base)).await?
            }
            None => {
                let worktree = worktrees.check_out(*id, work).await?;
                checker.installer.prepare(&worktree, *id, &work.files, &job.base.commit).await?;
                worktree
            }
        };
        attachments.iter().try_for_each(|one| worktree.attach(&one.name, Some(&one.text)))?;
        Ok(worktree.path().into())
    }

    /// Journals the request, with all that it takes to close the turn if this lead dies.
    async fn open(
        &self,
        step: &StepId,
        context: &TurnContext,
        request: Letter,
        replay_key: String,
        answerer: &Answerer<'_>,
        remarks: Vec<i64>,
    ) -> Result<OpenTurn> {
        let Parts { job, journal, recorder, .. } = &self.parts;
        self.count.set(self.count() + 1);
        let name = format!("turns/{:03}-{}", self.count(), request.to.role());
        let folder = journal.run_folder(&job.run).join(name);
        let files = Some(folder.clone());
        let key = Some(step.key.to_string());
        let mail = Mail { files, step: key, ..request.clone().into() };
        let agent = if let Answerer::Agent(agent) = answerer { Some(*agent) } else { None };
        let mut controls = Controls::default();
        self.share_caps(&mut controls, context.at_once)?;
        let stamp = *recorder.stamp();
        let open = OpenTurn {
            step: step.clone(),
            pending: Pending {
                request,
                folder,
                sent: Timestamp::now(),
                agent: agent.map(|one| one.agent.kind),
            },
            agent: agent.map(|one| one.agent.name.clone()),
            prices: agent.and_then(|one| Some(one.prices.as_ref()?.at(context.tier).clone())),
            controls,
            remarks,
            replay_key,
            worktree: context.worktree,
            scope: context.scope,
            unstable: context.runnable.iter().flat_map(|it| it.unstable.clone()).collect(),
            work: context.work.clone(),
            attempt: stamp.attempt,
            gate: stamp.gate,
        };
        let entry = Entry::open_turn(&job.run, &open.pending.request, &open);
        recorder.record(vec![mail], vec![entry]).await.map(|()| open)
    }

    fn turn(
        &self,
        context: &TurnContext,
        briefing: Briefing,
        open: &OpenTurn,
        source: Source,
        controls: Controls,
        checkout: PathBuf,
    ) -> Turn {
        let job = &self.parts.job;
        let role = open.pending.request.to.role();
        let usual = attachments(&job.brief(), &context.work, role);
        let all = usual.iter().chain(&context.attachments);
        let exhibits = all.map(|attachment| attachment.for_prompt(job.handoff)).collect();
        Turn {
            run: job.run.clone(),
            ticket: job.kind.id().into(),
            attempt: open.attempt,
            tier: context.tier,
            timeouts: job.timeouts(role, open.pending.agent),
            overrides: job.overrides.clone(),
            secrets: secrets::known().all().into(),
            folder: open.pending.folder.clone(),
            briefing: Briefing { exhibits, ..briefing },
            source,
            controls,
            checkout,
        }
    }

    /// Starts the actors, while their checkout is prepared. One that fails is found out when it is asked.
    async fn start(&self, to: &Address) {
        // A team has its pair from its first turn, whoever takes that.
        let pair = self.parts.job.kind.subject().is_none().then_some(&Address::Implementer);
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

    /// Anyone but the pair is a fresh process for every turn.
    async fn dismiss_unless_paired(&self, address: &Address) {
        if !address.in_pair() {
            self.team.dismiss(address).await;
        }
    }
}
