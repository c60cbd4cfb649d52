//! Recording how a gate ended, in the journal and in the plain log.

use std::{fs, io::Write};

use jiff::Timestamp;
use spar_mailbox_schemas::Mode;

use super::services::Services;
use crate::{
    error::Context,
    files,
    journal::Done,
    model::{
        gate::GateStatus,
        job::JobKind,
        mail::Notice,
        outcome::GateResult,
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt},
    },
};

/// Passes `ended` on.
pub async fn gate(cx: &Services, run: &mut RunState, mode: Mode, ended: Flow<()>) -> Flow<()> {
    let state = run.gate(mode);
    let suffix = match &ended {
        Ok(()) if matches!(cx.job.kind, JobKind::DryRun(_)) => " result=dry-run",
        Ok(()) if state.status == GateStatus::Overruled => " result=overruled",
        Ok(()) => "",
        Err(Halt::Stuck(_) | Halt::Question { .. }) => " result=stuck",
        Err(Halt::Error(_)) => " result=error",
        Err(Halt::Interrupted(_) | Halt::Refused(_) | Halt::Superseded) => return ended,
    };
    let logged = record(cx, state.result(), suffix).await;
    ended.and(logged.map(|line| run.log_entries.push(line)))
}

/// The line is journaled first, so that after a crash it is known what to look for in the log.
async fn record(cx: &Services, result: GateResult, suffix: &str) -> Flow<String> {
    let id =
        cx.steps.id(StepPath::new("gate").join(result.gate).join("result"), &(&result, suffix));
    let GateResult { gate, rounds, high, approved, .. } = result;
    let mut is_new = false;
    let compose = async {
        is_new = true;
        let now = Timestamp::now();
        let ticket = cx.job.kind.id();
        let result = format!("gate={gate} rounds={rounds} high={high}{suffix}");
        let line = format!("{now:.0} | spar:pipeline | {ticket} | gate-result | {result}");
        Ok(Done::new(line, Notice::Gate { gate, rounds, high, approved }))
    };
    let line: String = cx.steps.run(&id, compose).await?;
    let path = cx.journal.log_file();
    let mut log = files::private_file(&path)?;
    let has_line = |log: Vec<u8>| String::from_utf8_lossy(&log).lines().any(|old| old == line);
    if is_new || !fs::read(&path).map(has_line).cannot_at("read", &path)? {
        log.write_all(format!("{line}\n").as_bytes()).cannot_at("append to", &path)?;
    }
    Ok(line)
}
