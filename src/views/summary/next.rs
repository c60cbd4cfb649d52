//! What the user can do next, for each way in which a run ends.

use crate::model::{
    outcome::{Outcome, State},
    stop::StopReason,
};

pub(super) fn next(outcome: &Outcome) -> Vec<String> {
    let Outcome { run, base, .. } = outcome;
    let resume = format!("spar resume {run}");
    let say = format!("spar say {run} -m \"...\"");
    let open = format!("spar open {run}");
    let Some(branch) = &outcome.branch else {
        let go_on = (outcome.result != State::Success).then_some(resume);
        return outcome
            .hint
            .iter()
            .cloned()
            .chain([format!("spar tail {run}")])
            .chain(go_on)
            .collect();
    };
    let note =
        outcome.handover.iter().map(|folder| format!("git show {branch}:{folder}/README.md"));
    match outcome.result {
        State::Success if outcome.landed.is_some() => vec![say],
        State::Success => {
            let land = outcome.pull_request.is_none().then(|| format!("spar land {run}"));
            let look = [format!("git diff {base:.12}..{branch}"), open];
            look.into_iter().chain([say]).chain(land).collect()
        }
        State::Stuck if matches!(outcome.reason, Some(StopReason::CostCap(_))) => {
            vec![format!("{resume} --cost-usd DOLLARS")]
        }
        State::Stuck if matches!(outcome.reason, Some(StopReason::TokenCap(_))) => {
            vec![format!("{resume} --tokens N")]
        }
        State::Stuck
            if matches!(
                outcome.reason,
                Some(StopReason::ProtectedPaths(_) | StopReason::Leftovers(_))
            ) =>
        {
            note.chain([format!("{resume} --allow PATH")]).collect()
        }
        State::Stuck if matches!(outcome.reason, Some(StopReason::ChecksFailed(_))) => {
            let reload = format!("{resume} --reload    after correcting spar.toml");
            note.chain([format!("{resume} --answer \"...\""), reload, open]).collect()
        }
        State::Stuck => note.chain([format!("{resume} --answer \"...\""), open]).collect(),
        State::Error => outcome.hint.iter().cloned().chain([resume]).collect(),
        _ => {
            let attachments = outcome.worktree.iter().filter(|_| !outcome.gates.is_empty());
            attachments
                .map(|path| format!("read or edit the documents in {}/.spar", path.display()))
                .chain([if outcome.paused().is_some() { say } else { open }])
                .chain([resume])
                .collect()
        }
    }
}
