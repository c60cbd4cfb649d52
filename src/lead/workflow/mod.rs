//! The path of a ticket, as straight code. Running it again is how a run resumes.

mod base;
mod build;
mod checks;
mod commit;
mod gate;
mod inspect;
mod log;
mod panel;
mod preflight;
mod proof;
mod rebase;
mod upgrade;

use spar_mailbox_schemas::{Address, Document, DraftRequest, Mode, ReviewRequest};

use self::gate::Gate;
use super::{
    Flow, Halt, Run,
    progress::Progress,
    run::{Ask, WriteScope, path_of},
};
use crate::model::outcome::PAUSED;

pub async fn run(run: &Run, progress: &mut Progress) -> Flow<()> {
    run.settle_open_turns().await?;
    run.start_catching_up()?;
    if let Some(subject) = &run.job.options.subject {
        run.recorder.stamp().gate = Some(Mode::Diff);
        return match subject.by_critic {
            true => Gate::new(run, progress, Mode::Diff).review_once(Vec::new()).await.map(drop),
            false => panel::alone(run, progress).await,
        };
    }
    for warning in &run.job.warnings {
        run.warn(warning).await?;
    }
    if !run.job.options.dry_run {
        preflight::choose_change(run, progress)?;
        base::start(run, progress).await?;
    }
    for mode in [Mode::Spec, Mode::Plan, Mode::Diff] {
        // An approval from before a reload or an upgrade stands, but the checks run again.
        let is_checked = mode != Mode::Diff || progress.has_passed(&run.job);
        if !run.job.options.gates.contains(&mode) || (progress.gate(mode).is_passed() && is_checked)
        {
            continue;
        }
        run.recorder.stamp().gate = Some(mode);
        let passed = pass(run, progress, mode).await;
        log::gate(run, progress, mode, passed).await?;
        if let Some(document) =
            mode.document().filter(|&document| run.job.options.pause_after == Some(document))
        {
            return Err(Halt::Interrupted(format!("{PAUSED}the {document} gate")));
        }
    }
    match &run.job.options.destination {
        Some(to) => rebase::catch_up(run, progress, to).await,
        None => Ok(()),
    }
}

async fn pass(run: &Run, progress: &mut Progress, mode: Mode) -> Flow<()> {
    match mode.document() {
        _ if run.job.options.dry_run => return rehearse(run, progress, mode).await,
        Some(_) if run.job.options.has_plan => return preflight::read_plan(run, progress).await,
        Some(document) if progress.work.document(document).is_none() => {
            draft(run, progress, document).await?
        }
        Some(_) => {}
        None => {
            build::tasks(run, progress).await?;
            panel::before_gate(run, progress).await?;
        }
    }
    Gate::new(run, progress, mode).argue().await
}

async fn draft(run: &Run, progress: &mut Progress, document: Document) -> Flow<()> {
    let ask = Ask::new(run, progress, Address::Implementer, WriteScope::Document(document));
    let request = DraftRequest { mode: document, artifact_ref: path_of(document) };
    let (outcome, work) = run.ask(&format!("gate/{document}/draft"), ask, request).await?;
    if !outcome.status.is_done() {
        return Err(Halt::Stuck(format!(
            "the {document} was not written ({}): {}",
            outcome.status, outcome.summary
        )));
    }
    progress.work = work;
    Ok(())
}

/// A dry run's gate: one review goes through the real processes, and approves nothing.
async fn rehearse(run: &Run, progress: &mut Progress, mode: Mode) -> Flow<()> {
    let ask = Ask {
        from: Address::Implementer,
        ..Ask::new(run, progress, Address::Critic, WriteScope::Nothing)
    };
    let request =
        ReviewRequest { mode, artifact_ref: gate::artifact_ref(run, progress, mode), round: 1 };
    run.ask(&format!("gate/{mode}/rehearsal"), ask, request).await?;
    progress.gate(mode).result.rounds = 1;
    Ok(())
}
