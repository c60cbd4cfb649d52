//! What workflows are written with: durable steps, and the turns, checks and commits built on them.

mod ask;
mod attachments;
mod check;
mod commit;
mod replay;
mod seat;
mod settle;
mod turn;
mod verify;
mod wait;

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    path::PathBuf,
    rc::Rc,
    time::{Duration, Instant},
};

use serde::{Serialize, de::DeserializeOwned};
use spar_mailbox_schemas::{Address, Letter};
use tokio_util::sync::CancellationToken;

use super::{
    Flow, Halt, Job, Workspace,
    pool::Permit,
    progress::Progress,
    team::{Member, Team},
};
use crate::{
    checks::Checker,
    digest::digest,
    error::Result,
    journal::{Entry, Journal, Lease, Observer, Recorder},
    model::{
        git::Snapshot,
        mail::{Mail, Notice},
    },
    repo::{Fingerprint, Repo},
};

pub use ask::{Ask, WriteScope};
pub use attachments::{Attachment, file_name, path_of};
pub use check::CheckStep;
pub use replay::Replay;
pub use seat::{WorktreeId, setup_failure};

/// The look at a checkout that ended one turn also begins the next, if that follows within this.
const RECENT: Duration = Duration::from_secs(1);

/// The user's side of a run.
#[derive(Clone)]
pub struct Watch {
    pub observer: Observer,
    /// Stops the run cleanly.
    pub cancel: CancellationToken,
    /// Only if the lead has other teams.
    pub permit: Option<Rc<Permit>>,
}

pub struct Run {
    pub job: Job,
    pub repo: Repo,
    pub(super) journal: Rc<Journal>,
    pub(super) recorder: Recorder,
    pub(super) team: Team,
    pub(super) checker: Checker,
    /// Held while the base is checked, which parallel tasks may all ask for.
    pub(super) base_checks: tokio::sync::Mutex<()>,
    /// The key of the last turn that was finished before this lead began, until the workflow has reached it.
    last_recorded_turn: RefCell<Option<String>>,
    /// Where this segment starts.
    pub(super) start: Progress,
    pub(super) cancel: CancellationToken,
    pub(super) permit: Option<Rc<Permit>>,
    turns: Cell<u32>,
    pub(super) brief: String,
    /// The user's checkout as it was last seen, and when.
    last_look: RefCell<Option<(Instant, Fingerprint)>>,
    /// What each reader's checkout showed when its last turn ended, until anything may write.
    left_clean: RefCell<HashMap<WorktreeId, (Instant, Snapshot)>>,
    /// How long each check of this segment took, by its step.
    check_times: RefCell<HashMap<String, Duration>>,
    /// The digests of the documents that this lead has put in a worktree.
    documents: RefCell<HashSet<String>>,
    /// The pair, and the branch's worktree with it, serve one request at a time.
    pair: tokio::sync::Mutex<()>,
    _lease: Lease,
}

/// A step's result, with what else must enter the journal in the same commit.
pub struct Done<T> {
    pub value: T,
    pub mail: Vec<Mail>,
    pub entries: Vec<Entry>,
    /// A reply to pass on to the actor that asked, once it is in the journal.
    forward: Option<(Member, Letter)>,
}

impl<T> Done<T> {
    pub fn new(value: T, mail: impl Into<Mail>) -> Self {
        Self { mail: vec![mail.into()], ..Self::quiet(value) }
    }

    pub fn with(mail: Vec<Mail>, entries: Vec<Entry>, value: T) -> Self {
        Self { mail, entries, ..Self::quiet(value) }
    }

    pub fn quiet(value: T) -> Self {
        Self { value, mail: Vec::new(), entries: Vec::new(), forward: None }
    }
}

/// Names one step. A result is reused only if both the key and the input are the same.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct StepId {
    key: String,
    digest: String,
}

impl Run {
    /// The key of the step that catches up with a base that has moved.
    pub(super) const REBASE: &str = "rebase";

    pub(super) fn new(
        workspace: Workspace,
        job: Job,
        start: Progress,
        lease: Lease,
        watch: Watch,
    ) -> Result<Self> {
        let Workspace { repo, journal } = workspace;
        let repo = repo.for_run(&job.run);
        let recorder = Recorder::new(&job.run, journal.writer()?, watch.observer);
        recorder.stamp().attempt = start.attempt;
        Ok(Self {
            team: Team::new(
                repo.launcher().clone(),
                recorder.clone(),
                job.limits.heartbeat_timeout.get(),
            ),
            checker: Checker::new(
                repo.clone(),
                job.check_settings(),
                job.worktree(&repo, WorktreeId::Check),
                journal.run_folder(&job.run),
                Some(recorder.clone()),
                watch.cancel.clone(),
            ),
            base_checks: tokio::sync::Mutex::default(),
            last_recorded_turn: RefCell::default(),
            turns: Cell::new(journal.bill(&job.run)?.total.turns),
            check_times: RefCell::default(),
            brief: job.brief(),
            last_look: RefCell::default(),
            left_clean: RefCell::default(),
            documents: RefCell::default(),
            cancel: watch.cancel,
            permit: watch.permit,
            pair: tokio::sync::Mutex::default(),
            _lease: lease,
            job,
            repo,
            journal,
            recorder,
            start,
        })
    }

    /// The cost so far, if any agent has reported one.
    pub fn cost(&self) -> Result<Option<f64>> {
        Ok(self.journal.bill(&self.job.run)?.total.cost_usd)
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.journal.run_folder(&self.job.run)
    }

    pub(super) fn step_id(&self, key: &str, input: &impl Serialize) -> StepId {
        StepId { key: format!("leg/{}/{key}", self.start.segment), digest: digest(input) }
    }

    pub(super) fn step_id_for_all_segments(&self, key: &str, input: &impl Serialize) -> StepId {
        StepId { key: key.into(), digest: digest(input) }
    }

    pub(super) fn has_turns(&self) -> bool {
        self.turns.get() > 0
    }

    /// Notes how far this segment had come before.
    pub(super) fn start_catching_up(&self) -> Result<()> {
        let segment = self.step_id("", &()).key;
        let mut steps = self.journal.step_ids(&self.job.run)?.into_iter().map(|(key, _)| key);
        self.last_recorded_turn
            .replace(steps.rfind(|key| key.starts_with(&segment) && replay::is_turn(key)));
        Ok(())
    }

    /// Whether a turn that was finished before lies ahead.
    pub(super) fn is_catching_up(&self) -> bool {
        self.last_recorded_turn.borrow().is_some()
    }

    pub(super) fn stop_catching_up(&self) {
        self.last_recorded_turn.take();
    }

    /// The journaled result of the step `id`. If there is none, does `work` and commits its result
    /// before returning it. Every effect goes through here, unless repeating it changes nothing.
    pub(super) async fn step<T>(
        &self,
        id: &StepId,
        work: impl Future<Output = Flow<Done<T>>>,
    ) -> Flow<T>
    where
        T: Serialize + DeserializeOwned,
    {
        self.last_recorded_turn.borrow_mut().take_if(|key| *key == id.key);
        if let Some(result) = self.recorded(id)? {
            return Ok(result);
        }
        if self.cancel.is_cancelled() {
            return Err(Halt::stopped());
        }
        tracing::debug!(key = id.key, "step");
        Ok(self.commit_step(id, Box::pin(work).await?).await?)
    }

    pub(super) fn recorded<T: DeserializeOwned>(&self, id: &StepId) -> Result<Option<T>> {
        self.journal.step(&self.job.run, &id.key, &id.digest)
    }

    async fn commit_step<T: Serialize>(&self, id: &StepId, done: Done<T>) -> Result<T> {
        let Done { value, mail, mut entries, forward } = done;
        entries.push(Entry::step(&self.job.run, &id.key, &id.digest, &value));
        self.recorder.record(mail, entries).await?;
        if let Some((sender, reply)) = forward {
            sender.answer(reply).await;
        }
        Ok(value)
    }

    /// Says what the lead has decided, once however often the run is resumed.
    pub(super) async fn announce(&self, key: &str, to: &Address, text: String) -> Flow<()> {
        let id = self.step_id(&format!("{key}/schedule"), &text);
        self.step(&id, async { Ok(Done::new((), Mail::about(to, Notice::Schedule { text }))) })
            .await
    }

    /// Adds a warning to the outcome, unless it is there already.
    pub(super) async fn warn(&self, text: impl Into<String>) -> Result<()> {
        let text = text.into();
        if self.journal.warnings(&self.job.run)?.contains(&text) {
            return Ok(());
        }
        self.recorder.post(Notice::Warning { text }).await
    }
}
