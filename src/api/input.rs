//! What each input does to a run.
//!
//! With nothing new, the last segment runs again and finds its finished steps in the journal. An
//! input that changes what the team is asked begins a new segment, from where the last one stopped.

use spar_actors::briefing::{Point, Round};
use spar_mailbox_schemas::{Cause, Finding};

use crate::{
    digest::digest,
    inputs::protect,
    model::{
        gate::{GateState, GateStatus},
        input::{Input, Reloaded},
        job::Job,
        landing::Landing,
        limits::Limits,
        outcome::{Outcome, State},
        state::RunState,
        stop::{Flow, Halt, StopReason},
    },
};

/// How a lead left its segment, if it lived to say.
pub struct Stopped {
    pub run: RunState,
    /// `None` if it died before it had written the outcome.
    pub result: Option<State>,
    pub has_question: bool,
    pub is_paused: bool,
}

pub struct Resumption {
    pub job: Job,
    /// Where the next lead starts.
    pub start: RunState,
    /// The settings that a reload had to leave as they are.
    pub held_back: Vec<&'static str>,
}

/// What becomes of a run whose last segment began at `start`.
pub fn resume(
    mut job: Job,
    start: RunState,
    stop: Option<Stopped>,
    inputs: &[Input],
) -> Resumption {
    let is_new = stop.as_ref().is_some_and(|stop| {
        (stop.result == Some(State::Error) && stop.run.graph.has_failures())
            || inputs.iter().any(|input| begins_segment(input, stop))
    });
    let is_reached =
        |gate: &GateState, pause| gate.mode.document() == Some(pause) && gate.approved().is_some();
    let gates = stop.iter().flat_map(|stop| &stop.run.gates);
    job.options.pause_after.take_if(|&mut pause| gates.clone().any(|gate| is_reached(gate, pause)));
    let held_back = inputs.iter().flat_map(|input| amend(&mut job, input, is_new)).collect();
    let Some(Stopped { mut run, result, .. }) = stop else {
        return Resumption { job, start, held_back };
    };
    // A run that used up its pairs gets a new set. A review's reviewers are counted by them too.
    if result == Some(State::Error)
        && (job.kind.subject().is_some() || run.attempt >= run.last_attempt)
    {
        run.attempt = run.attempt.max(run.last_attempt) + 1;
        run.last_attempt = run.attempt + u32::from(job.limits.retries);
    }
    if !is_new {
        return Resumption {
            job,
            start: RunState { last_attempt: run.last_attempt, ..start },
            held_back,
        };
    }
    if result == Some(State::Success) {
        run.last_attempt = run.attempt + u32::from(job.limits.retries);
    }
    let start = next_segment(&job, run, inputs);
    Resumption { job, start, held_back }
}

fn next_segment(job: &Job, run: RunState, inputs: &[Input]) -> RunState {
    let next = RunState { segment: run.segment + 1, is_just_answered: false, ..run };
    let mut start = inputs.iter().fold(next, apply);
    // With no change to show for it, the workers said that they were done and were not.
    start.graph.reopen(start.work.files.tree == job.base.commit.tree);
    start
}

/// Where a live run goes on from, if its segment has `ended` while a remark waits. One that
/// `is_untold` to any agent may be what a stuck run needs, but it answers no question.
pub fn after_remark(
    job: &Job,
    run: RunState,
    ended: &Flow<()>,
    is_untold: bool,
) -> Option<RunState> {
    let is_stuck = match ended {
        Ok(()) | Err(Halt::Superseded | Halt::Interrupted(StopReason::Paused(_))) => false,
        Err(Halt::Stuck(reason)) if is_untold && !reason.is_cap() => true,
        Err(_) => return None,
    };
    Some(RunState { is_just_answered: is_stuck, ..reopen_last_gate(next_segment(job, run, &[])) })
}

/// What the user's `words` are to a run that has no lead. A stuck run has asked for them, unless
/// it only lacks money.
pub fn of_words(words: String, outcome: Option<&Outcome>) -> Input {
    match outcome.map(|outcome| (outcome.result, &outcome.reason)) {
        Some((State::Stuck, Some(reason))) if !reason.is_cap() => Input::Answer(words),
        _ => Input::Remark { text: words, is_urgent: false },
    }
}

/// Whether `input` is words that are `waiting` already, as when a command that was killed is typed again.
pub fn repeats(input: &Input, waiting: &[(i64, Input)]) -> bool {
    waiting.iter().any(|(_, earlier)| match (input, earlier) {
        (Input::Answer(text), Input::Answer(earlier))
        | (Input::Remark { text, is_urgent: false }, Input::Remark { text: earlier, .. }) => {
            text == earlier
        }
        _ => false,
    })
}

fn reopen_last_gate(mut run: RunState) -> RunState {
    if let Some(gate) =
        run.gates.iter_mut().max_by_key(|gate| gate.mode).filter(|gate| gate.is_passed())
    {
        gate.status = GateStatus::Pending;
    }
    run
}

fn begins_segment(input: &Input, stop: &Stopped) -> bool {
    match input {
        Input::Answer(_) | Input::Edits { .. } | Input::Land { .. } => true,
        // Any other segment has more to do, and comes to it in good time.
        Input::Remark { .. } => stop.result == Some(State::Success) || stop.is_paused,
        // A new segment would take a question for answered, and permission does not answer one.
        Input::Permission(_) => !stop.has_question,
        Input::CostCap(_)
        | Input::TokenCap(_)
        | Input::Limits(_)
        | Input::Reload(_)
        | Input::Sandbox(_)
        | Input::Pause(_)
        | Input::PullRequest(_) => false,
    }
}

/// What `input` does to the state that a new segment starts from.
pub fn apply(mut run: RunState, input: &Input) -> RunState {
    match input {
        Input::Answer(text) => {
            run.guidance.push(text.clone());
            run.is_just_answered = true;
        }
        Input::Remark { .. } => run = reopen_last_gate(run),
        Input::Land { onto, fork } => {
            run.landing = Some(Landing::Wanted { onto: onto.clone(), fork: fork.clone() });
        }
        Input::Edits { work, .. } => {
            let mut is_void = false;
            for gate in &mut run.gates {
                // A plan was judged against its spec, and a diff against both.
                is_void |= work.content(gate.mode) != run.work.content(gate.mode);
                gate.status = match std::mem::take(&mut gate.status) {
                    // With no answer to act on, the edits are the answer to the open findings.
                    GateStatus::Blocked(cause, open) if !run.is_just_answered => {
                        gate.record.history.push(edited_round(gate.rounds, cause, open));
                        GateStatus::Pending
                    }
                    blocked @ GateStatus::Blocked(..) => blocked,
                    _ if is_void => GateStatus::Pending,
                    status => status,
                };
            }
            run.work = work.clone();
        }
        Input::Permission(globs) => {
            for leftover in &mut run.evidence.leftovers {
                leftover.allowed |= protect::matches(globs, &leftover.path);
            }
        }
        Input::CostCap(_)
        | Input::TokenCap(_)
        | Input::Limits(_)
        | Input::Reload(_)
        | Input::Sandbox(_)
        | Input::Pause(_)
        | Input::PullRequest(_) => {}
    }
    run
}

fn edited_round(number: u32, cause: Cause, open: Vec<Finding>) -> Round {
    let points = open.into_iter().map(|finding| Point { finding, dispute: None }).collect();
    Round {
        number,
        cause,
        points,
        summary: "The run stopped here, and a person edited the work.".into(),
    }
}

/// What `input` does to the job. Returns the names of the settings that had to stay as they are.
fn amend(job: &mut Job, input: &Input, at_new_segment: bool) -> Vec<&'static str> {
    match input {
        Input::Answer(_) | Input::Remark { .. } | Input::Land { .. } => {}
        Input::Pause(document) => job.options.pause_after = Some(*document),
        Input::Permission(globs) => job.protection.allowed.extend_from_slice(globs),
        Input::Edits { paths, .. } => job.protection.allow_edits_to(paths),
        Input::CostCap(cap) => job.limits.cost_usd = Some(*cap),
        Input::TokenCap(cap) => job.limits.tokens = Some(*cap),
        Input::Limits(fresh) => {
            job.limits.refresh(&job.configured_limits, fresh);
            job.configured_limits = fresh.clone();
        }
        Input::Reload(new) => return reload(job, (**new).clone(), at_new_segment),
        Input::Sandbox(flag) => {
            job.sandbox.mode = Some(flag.mode(Some(*flag), job.options.required_sandbox));
            job.sandbox_flag = Some(*flag);
            job.first_checks.get_or_insert_with(|| job.checks.clone());
            job.reloads += 1;
        }
        Input::PullRequest(to) => job.options.destination = Some(to.clone()),
    }
    Vec::new()
}

/// Some settings decide which turns are asked for, and so can change only `at_new_segment`.
fn reload(job: &mut Job, new: Reloaded, at_new_segment: bool) -> Vec<&'static str> {
    let before = (&job.checks, job.finds_setup, &job.copies, &job.sandbox, &job.services);
    if (&new.checks, new.finds_setup, &new.copies, &new.sandbox, &new.services) != before {
        let before = std::mem::replace(&mut job.checks, new.checks);
        job.first_checks.get_or_insert(before);
        job.finds_setup = new.finds_setup;
        job.copies = new.copies;
        job.sandbox = new.sandbox;
        job.services = new.services;
        job.reloads += 1;
    }
    job.roles = new.roles;
    job.overrides = new.overrides;
    job.handoff = new.handoff;
    job.config_file = new.config_file;
    job.config_digest = Some(new.config_digest);
    let old = job.limits.clone();
    let limits = Limits { cost_usd: job.limits.cost_usd, tokens: job.limits.tokens, ..new.limits };
    if at_new_segment {
        job.limits = limits;
        job.review = new.review;
        job.specialists = new.specialists;
        job.protection.protected = new.protected;
        return Vec::new();
    }
    let held_back = [
        ("rounds", limits.rounds < old.rounds),
        ("reasks", limits.reasks != old.reasks),
        ("confidence", limits.confidence != old.confidence),
        ("[review]", digest(&new.review) != digest(&job.review)),
        ("protected", new.protected != job.protection.protected),
    ];
    let rounds = limits.rounds.max(old.rounds);
    job.limits = Limits { rounds, reasks: old.reasks, confidence: old.confidence, ..limits };
    held_back.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}

#[cfg(test)]
mod tests {
    use spar_mailbox_schemas::Mode;

    use super::*;
    use crate::model::{finding::lead_finding, fixtures::job, git::TreeId, work::Work};

    /// Its spec and plan have passed, and a finding blocks its diff.
    fn stuck() -> RunState {
        let mut run = RunState::new(&job());
        run.gate(Mode::Spec).status = GateStatus::Approved("s".into());
        run.gate(Mode::Plan).status = GateStatus::Overruled;
        run.gate(Mode::Diff).status =
            GateStatus::Blocked(Cause::Review, vec![lead_finding("a", "b", "c")]);
        run
    }

    fn edits(edit: impl FnOnce(&mut Work)) -> Input {
        let mut work = stuck().work;
        edit(&mut work);
        Input::Edits { work, paths: vec!["ci.yml".into(), "a.rs".into()] }
    }

    fn resumed(run: RunState, result: State, has_question: bool, inputs: &[Input]) -> Resumption {
        let stop = Stopped { run, result: Some(result), has_question, is_paused: false };
        resume(job(), RunState::new(&job()), Some(stop), inputs)
    }

    #[test]
    fn what_each_input_does() {
        let answer = || Input::Answer("Yes.".into());
        let permission = || Input::Permission(vec!["*.yml".into()]);
        let commit = || edits(|work| work.files.tree = TreeId::new("t1"));
        let spec = || edits(|work| work.spec = Some("Mine.".into()));
        for (inputs, has_question, expected) in [
            (vec![], false, "1 [] [] []"),
            (vec![Input::CostCap("5".parse().unwrap())], false, "1 [] [] []"),
            (vec![answer()], true, "2 [Appr, Over, Bloc] [Yes.] []"),
            (vec![permission()], false, "2 [Appr, Over, Bloc] [] [*.yml]"),
            (vec![permission()], true, "1 [] [] [*.yml]"),
            (vec![commit()], false, "2 [Appr, Over, Pend] [] [ci.yml]"),
            (vec![answer(), commit()], false, "2 [Appr, Over, Bloc] [Yes.] [ci.yml]"),
            (vec![spec()], false, "2 [Pend, Pend, Pend] [] [ci.yml]"),
        ] {
            let Resumption { job, start, .. } =
                resumed(stuck(), State::Stuck, has_question, &inputs);
            let gates: Vec<_> = start
                .gates
                .iter()
                .map(|gate| format!("{:?}", gate.status)[..4].to_owned())
                .collect();
            let found = format!(
                "{} {gates:?} {:?} {:?}",
                start.segment, start.guidance, job.protection.allowed
            );
            assert_eq!(found.replace('"', ""), expected, "{inputs:?}");
        }
    }

    #[test]
    fn a_remark_reopens_the_last_gate_and_answers_no_question() {
        let mut passed = stuck();
        passed.gate(Mode::Diff).status = GateStatus::Approved("t0".into());
        let remark = [Input::Remark { text: "More.".into(), is_urgent: false }];
        let start = resumed(passed.clone(), State::Success, false, &remark).start;
        assert_eq!(
            (start.segment, start.approved(Mode::Spec), start.approved(Mode::Diff)),
            (2, Some("s"), None)
        );
        assert_eq!(resumed(stuck(), State::Interrupted, false, &remark).start.segment, 1);

        let question = || Halt::Question { reason: String::new(), question: String::new() };
        for (ended, is_untold, expected) in [
            (Ok(()), false, Some(false)),
            (Err(Halt::Superseded), false, Some(false)),
            (Err(Halt::stuck("red")), true, Some(true)),
            (Err(Halt::stuck("red")), false, None),
            (Err(Halt::Stuck(StopReason::CostCap(String::new()))), true, None),
            (Err(question()), true, None),
            (Err(Halt::stopped()), true, None),
        ] {
            let next = after_remark(&job(), passed.clone(), &ended, is_untold);
            assert_eq!(next.map(|next| next.is_just_answered), expected, "{ended:?}");
        }
    }

    #[test]
    fn only_a_run_that_used_up_its_pairs_gets_more() {
        for (attempt, result, last) in
            [(1, State::Error, 2), (2, State::Stuck, 2), (2, State::Error, 4), (3, State::Error, 5)]
        {
            let start = resumed(RunState { attempt, ..stuck() }, result, false, &[]).start;
            assert_eq!((start.attempt, start.last_attempt), (1, last));
        }
    }

    #[test]
    fn a_reload_takes_what_decides_turns_only_with_a_new_segment() {
        let Job { mut checks, limits, review, handoff, overrides, .. } = job();
        checks.test = Some("make check".into());
        let (copies, roles, config_file, config_digest, protected, specialists) =
            Default::default();
        let limits = Limits { reasks: 5, ..limits };
        let new = Reloaded {
            checks,
            services: Default::default(),
            finds_setup: false,
            copies,
            roles,
            overrides,
            handoff,
            config_file,
            config_digest,
            limits,
            review,
            protected,
            specialists,
            sandbox: Default::default(),
        };
        let inputs = [Input::Reload(new.into()), Input::Answer("Go on.".into())];
        for (count, reasks, held_back) in [(1, 1, &["reasks", "protected"][..]), (2, 5, &[])] {
            let found = resumed(stuck(), State::Stuck, false, &inputs[..count]);
            assert_eq!(
                (found.job.reloads, found.job.limits.reasks, &*found.held_back),
                (1, reasks, held_back)
            );
            assert_eq!(found.job.first_checks().test.as_deref(), Some("make test"));
        }
    }
}
