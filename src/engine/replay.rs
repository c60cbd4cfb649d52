//! Choosing the steps that a replay is to repeat, and seeing whether it did.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::check::CheckStep;
use crate::{
    error::{Error, Result},
    journal::Journal,
    model::{
        options::Replay,
        step::{Step, StepId},
    },
};

/// `live_from` is the start of a step's key, with or without its segment, or the `seq` of a message.
pub fn plan(journal: &Journal, run: &str, live_from: Option<&str>) -> Result<Replay> {
    // What follows a rebase depends on a remote, and a replay reaches none.
    let steps = journal.step_ids(run)?.into_iter().take_while(|id| id.key.step != Step::Rebase);
    let mut steps: Vec<_> = steps.filter(|id| id.is_turn() || id.is_check()).collect();
    let Some(wanted) = live_from else {
        return Ok(Replay { of: run.into(), steps, live_from: None });
    };
    let by_seq = match wanted.parse::<i64>() {
        Ok(seq) => journal.mail_after(Some(run), seq.saturating_sub(1))?.into_iter().next(),
        Err(_) => None,
    };
    let by_seq = by_seq.and_then(|envelope| envelope.mail.step);
    let prefix = format!("{}/", by_seq.as_deref().unwrap_or(wanted).trim_end_matches('/'));
    let is_wanted = |StepId { key, .. }: &StepId| {
        [format!("{key}/"), format!("{}/", key.step)].iter().any(|name| name.starts_with(&prefix))
    };
    let Some(at) = steps.iter().position(|id| id.is_turn() && is_wanted(id)) else {
        let turns = steps.iter().filter(|id| id.is_turn()).take(40);
        let turns: Vec<_> = turns.map(|id| id.key.step.to_string()).collect();
        return Err(Error::usage(format!("run {run} has no turn at `{wanted}`"))
            .hint(format!("name the start of one of these:\n{}", turns.join("\n"))));
    };
    let live_from = steps.drain(at..).next().map(|id| id.key);
    Ok(Replay { of: run.into(), steps, live_from })
}

/// Where one segment of `run` has strayed from its recording.
pub fn first_difference(
    journal: &Journal,
    replay: &Replay,
    run: &str,
    segment: u32,
) -> Result<Option<String>> {
    let taken: HashSet<_> = journal.step_ids(run)?.into_iter().map(|id| id.key).collect();
    for id in replay.steps.iter().filter(|id| id.key.segment == Some(segment)) {
        let name = &id.key.step;
        let check = |run| journal.step::<CheckStep<IgnoredAny>>(run, id);
        if id.is_turn() && !taken.contains(&id.key) {
            return Ok(Some(format!(
                "{name}: this time the lead did not ask that of the same content"
            )));
        } else if id.is_check()
            && let Some(now) = check(run)?
            && let Some(then) = check(&replay.of)?
            && then.failure.is_some() != now.failure.is_some()
        {
            let [then, now] =
                [then, now].map(|step| step.failure.unwrap_or("the checks passed".into()));
            return Ok(Some(format!("{name}: in the recording {then}, and now {now}")));
        }
    }
    Ok(None)
}
