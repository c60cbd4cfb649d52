//! Doing each effect of a workflow once.

use std::{cell::RefCell, rc::Rc};

use futures_util::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use spar_mailbox_schemas::Address;
use tokio_util::sync::CancellationToken;

use crate::{
    error::Result,
    journal::{Done, Journal, Recorder},
    model::{
        mail::{Mail, Notice},
        step::{Step, StepId, StepKey, StepPath},
        stop::{Flow, Halt},
    },
};

/// The steps of one segment of a run.
pub struct Steps {
    journal: Rc<Journal>,
    recorder: Recorder,
    segment: u32,
    cancel: CancellationToken,
    /// The last turn that was finished before this lead began, until the workflow has reached it.
    last_recorded_turn: RefCell<Option<StepKey>>,
}

impl Steps {
    pub fn new(
        journal: Rc<Journal>,
        recorder: Recorder,
        segment: u32,
        cancel: CancellationToken,
    ) -> Self {
        Self { last_recorded_turn: RefCell::default(), journal, recorder, segment, cancel }
    }

    /// Call it once the turns that ended with no lead alive are in the journal.
    pub fn find_last_turn(&self) -> Result<()> {
        let mut steps = self.journal.step_ids(&self.recorder.run)?.into_iter();
        let last = steps.rfind(|id| id.key.segment == Some(self.segment) && id.is_turn());
        self.last_recorded_turn.replace(last.map(|id| id.key));
        Ok(())
    }

    pub fn id(&self, step: impl Into<Step>, input: &impl Serialize) -> StepId {
        StepId::new(Some(self.segment), step, input)
    }

    /// The journaled result of the step `id`. If there is none, does `work` and commits its result
    /// before returning it. Every effect goes through here, unless repeating it changes nothing.
    pub fn run<'a, T>(
        &'a self,
        id: &'a StepId,
        work: impl Future<Output = Flow<Done<T>>> + 'a,
    ) -> impl Future<Output = Flow<T>>
    where
        T: Serialize + DeserializeOwned + 'a,
    {
        // On the heap at once, or every workflow's future would hold all of its steps.
        self.run_boxed(id, Box::pin(work))
    }

    async fn run_boxed<T>(&self, id: &StepId, work: LocalBoxFuture<'_, Flow<Done<T>>>) -> Flow<T>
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
        tracing::debug!(key = %id.key, "step");
        Ok(self.recorder.commit(id, work.await?).await?)
    }

    pub fn recorded<T: DeserializeOwned>(&self, id: &StepId) -> Result<Option<T>> {
        self.journal.step(&self.recorder.run, id)
    }

    /// Says what the lead has decided, once however often the run is resumed.
    pub async fn announce(&self, path: &StepPath, to: &Address, text: String) -> Flow<()> {
        let id = self.id(path.join("schedule"), &text);
        self.run(&id, async { Ok(Done::new((), Mail::about(to, Notice::Schedule { text }))) }).await
    }

    /// Whether a turn that was finished before lies ahead.
    pub fn has_turn_ahead(&self) -> bool {
        self.last_recorded_turn.borrow().is_some()
    }
}
