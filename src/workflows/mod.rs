//! What each kind of job does, as straight code. Running it again is how a run resumes.

mod ask;
mod base;
mod blind;
mod build;
mod checks;
pub mod commit;
mod dry_run;
mod evidence;
mod examples;
pub mod findings;
mod gate;
mod hidden_check;
mod inspect;
mod landing;
mod last_work;
mod leftovers;
mod log;
pub mod panel;
mod parallel;
mod preflight;
mod proof;
mod question;
mod rebase;
mod requirements;
mod retry;
mod review;
mod services;
mod setup;
mod ticket;
mod verify;

pub use hidden_check::hidden_check;
pub use last_work::last_work;
pub use services::Services;

use crate::model::{job::JobKind, state::RunState, stop::Flow};

/// Takes `run` as far as it can go in one segment.
pub async fn advance(cx: &Services, run: &mut RunState) -> Flow<()> {
    cx.turns.recover().await?;
    cx.steps.find_last_turn()?;
    let of_sandbox = cx.repo.sandbox().and_then(|sandbox| sandbox.warning());
    for warning in cx.job.warnings.iter().map(String::as_str).chain(of_sandbox) {
        cx.recorder.warn(warning).await?;
    }
    match &cx.job.kind {
        JobKind::Ticket(_) => ticket::from_ticket(cx, run).await,
        JobKind::Plan(_) => ticket::from_plan(cx, run).await,
        JobKind::Review(subject) => review::review(cx, run, subject).await,
        JobKind::Verify(_) => verify::verify(cx, run).await,
        JobKind::Setup(current) => setup::setup(cx, run, current).await,
        JobKind::DryRun(_) => dry_run::rehearse(cx, run).await,
    }
}
