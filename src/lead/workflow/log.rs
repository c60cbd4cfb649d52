//! Recording how a gate ended, in the journal and in the plain log.

use std::io::Write;

use jiff::Timestamp;
use spar_mailbox_schemas::Mode;

use crate::{
    error::Context,
    files,
    lead::{Flow, Halt, Run, progress::Progress, run::Done},
    model::{mail::Notice, outcome::GateResult},
};

/// Passes `ended` on.
pub async fn gate(run: &Run, progress: &mut Progress, mode: Mode, ended: Flow<()>) -> Flow<()> {
    let state = progress.gate(mode);
    let suffix = match &ended {
        Ok(()) if run.job.options.dry_run => " result=dry-run",
        Ok(()) if state.overruled => " result=overruled",
        Ok(()) => "",
        Err(Halt::Stuck(_) | Halt::Question { .. }) => " result=stuck",
        Err(Halt::Error(_)) => " result=error",
        Err(Halt::Interrupted(_) | Halt::Refused(_)) => return ended,
    };
    let id = run.step_id(&format!("gate/{mode}/result"), &(&state.result, suffix));
    let GateResult { gate, rounds, high, approved, .. } = state.result.clone();
    let append = async {
        let (now, ticket) = (Timestamp::now(), &run.job.ticket.id);
        let result = format!("gate={gate} rounds={rounds} high={high}{suffix}");
        let line = format!("{now:.0} | spar:pipeline | {ticket} | gate-result | {result}");
        let path = run.journal.log_file();
        files::private_file(&path)?
            .write_all(format!("{line}\n").as_bytes())
            .cannot_at("append to", &path)?;
        Ok(Done::new(line, Notice::Gate { gate, rounds, high, approved }))
    };
    let logged = run.step(&id, append).await.map(|line| progress.log_entries.push(line));
    ended.and(logged)
}
