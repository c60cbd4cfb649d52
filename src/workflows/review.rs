//! `spar review`: a change is judged, and no one fixes it.

use spar_mailbox_schemas::Mode;

use super::{Services, gate::Gate, panel};
use crate::model::{job::Subject, state::RunState, stop::Flow};

pub async fn review(cx: &Services, run: &mut RunState, subject: &Subject) -> Flow<()> {
    cx.recorder.stamp().gate = Some(Mode::Diff);
    if subject.by_critic {
        Gate::new(cx, run, Mode::Diff).review_once(Vec::new()).await.map(drop)
    } else {
        panel::alone(cx, run).await
    }
}
