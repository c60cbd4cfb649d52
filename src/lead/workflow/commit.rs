//! Committing the work. What a hook refuses goes back to the implementer, like a failing check.

use spar_mailbox_schemas::{Address, Mode, ReviseRequest};

use super::{gate::artifact_ref, inspect::finding};
use crate::lead::{
    Flow, Halt, Run,
    progress::Progress,
    run::{Ask, Done, WriteScope},
};

const REPAIRS: u32 = 2;

pub async fn commit(run: &Run, progress: &mut Progress, key: &str, message: &str) -> Flow<()> {
    for repair in 1..=REPAIRS {
        // A refusal that was answered is journaled, so that the answer is not paid for in vain.
        let id = run.step_id(&format!("{key}/hook/{repair}/refused"), &progress.work.files);
        let refusal: String = match run.recorded(&id)? {
            Some(refusal) => refusal,
            None => match run.commit(key, &mut progress.work, message).await? {
                Ok(()) => return Ok(()),
                Err(refusal) => run.step(&id, async { Ok(Done::quiet(refusal)) }).await?,
            },
        };
        let suggestion = "The refused work is staged in your checkout. Fix what the hook \
                          complains of. If the fault is not in the files, change nothing; never \
                          alter or bypass a hook.";
        let request = ReviseRequest {
            mode: Mode::Diff,
            round: progress.gate(Mode::Diff).result.rounds + 1,
            artifact_ref: artifact_ref(run, progress, Mode::Diff),
            findings: vec![finding("commit hook", &refusal, suggestion)],
        };
        let ask = Ask::new(run, progress, Address::Implementer, WriteScope::Files);
        let (_, work) = run.ask(&format!("{key}/hook/{repair}"), ask, request).await?;
        if work.files == std::mem::replace(&mut progress.work, work.clone()).files {
            break;
        }
    }
    run.commit(key, &mut progress.work, message).await?.map_err(stuck)
}

pub fn stuck(refusal: String) -> Halt {
    Halt::Stuck(format!(
        "{refusal}\nIf a hook refused it, change the hook or commit a fix yourself, then resume."
    ))
}
