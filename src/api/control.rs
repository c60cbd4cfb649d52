//! The caller's side of a run.

use std::{rc::Rc, sync::Arc};

use spar_mailbox_schemas::Letter;
use tokio_util::sync::CancellationToken;

use crate::{
    journal::Observer,
    model::mail::Mail,
    team::{Permit, Script, ScriptedTurn, TurnContext},
};

/// Follows a run, and stops it. Its clones stop the same runs.
#[derive(Clone)]
pub struct Control {
    pub(crate) observer: Observer,
    pub(crate) cancel: CancellationToken,
    /// Only if the lead has other teams.
    pub(crate) permit: Option<Rc<Permit>>,
    pub(crate) script: Option<Script>,
    /// Whether no one would see a refusal, which is then kept as the outcome.
    pub(crate) is_detached: bool,
}

impl Control {
    /// Calls `observer` with each piece of mail, once that is in the journal. The lead waits for it.
    pub fn new(observer: impl Fn(&Mail) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            cancel: CancellationToken::new(),
            permit: None,
            script: None,
            is_detached: false,
        }
    }

    /// Stops the run cleanly. It ends as interrupted, and can be resumed.
    pub fn stop(&self) {
        self.cancel.cancel();
    }

    /// For spar's own tests: no agent is looked for, and `script` takes every turn.
    #[doc(hidden)]
    pub fn scripted(
        self,
        script: impl Fn(&Letter, &TurnContext) -> ScriptedTurn + 'static,
    ) -> Self {
        Self { script: Some(Rc::new(script)), ..self }
    }
}

impl Default for Control {
    fn default() -> Self {
        Self::new(|_| {})
    }
}
