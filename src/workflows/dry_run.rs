//! `--dry-run`: one review for each gate goes through the real processes, and approves nothing.

use spar_mailbox_schemas::{Mode, ReviewRequest, roles::Critic};

use super::{Services, ask::ask, log};
use crate::{
    model::{state::RunState, step::StepPath, stop::Flow},
    team::TurnContext,
};

pub async fn rehearse(cx: &Services, run: &mut RunState) -> Flow<()> {
    let all = [Mode::Spec, Mode::Plan, Mode::Diff].into_iter();
    for mode in all.filter(|mode| cx.job.options.gates.contains(mode)) {
        cx.recorder.stamp().gate = Some(mode);
        let path = StepPath::new("gate").join(mode).join("rehearsal");
        let request =
            ReviewRequest { mode, artifact_ref: run.artifact_ref(&cx.job, mode), round: 1 };
        let asked = ask(cx, &path, &Critic, TurnContext::reader(&cx.job, run), request).await;
        let asked = asked.map(|_| run.gate(mode).rounds = 1);
        log::gate(cx, run, mode, asked).await?;
        cx.job.options.pause_at(mode)?;
    }
    Ok(())
}
