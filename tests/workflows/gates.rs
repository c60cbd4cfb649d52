//! A ticket's way through the gates.

use spar::Mode;

use crate::team::*;

#[test]
fn a_later_round_sees_the_findings_the_answer_and_what_changed() {
    let team = Team::new(|turn| {
        (turn.is("review spec 1") || turn.is("review diff 1")).then(|| turn.block())
    });
    assert_eq!(gates(&team.run()), "success: spec 2/1, plan 1/0, diff 2/1");
    assert_has(team.prompt("revise spec 1"), "The empty case is missed.");
    for turn in ["review spec 2", "review diff 2"] {
        let prompt = team.prompt(turn);
        assert_has(&prompt, "nowhere:1: The empty case is missed.");
        assert_has(prompt.split_once("since your last review").unwrap().1, "\n+Revised");
    }
}

#[test]
fn a_gate_that_does_not_converge_is_stuck_and_handed_over() {
    let mut team = Team::new(|turn| turn.is("review diff").then(|| turn.block()));
    team.limits = "rounds = 6";
    let outcome = team.run();
    assert_has(&outcome["reason"], "diff gate not converging");
    assert_eq!(gates(&outcome), "stuck: spec 1/0, plan 1/0, diff 3/3");
    let folder = outcome["handover"].as_str().unwrap();
    let documents = ["README", "brief", "plan", "spec"].map(|name| format!("{folder}/{name}.md"));
    assert_eq!(team.files_on(&outcome), format!("1.txt {}", documents.join(" ")));
    assert_has(team.git(&format!("show spar/app:{folder}/README.md")), "The empty case is missed.");
}

#[test]
fn a_fix_that_the_critic_never_saw_does_not_pass() {
    let mut team = Team::new(|turn| turn.is("review diff 1").then(|| turn.block()));
    team.limits = "rounds = 1";
    assert_has(&team.run_small()["reason"], "diff gate not passed in 1 round");
}

#[test]
fn a_dropped_finding_passes_in_the_same_round() {
    let team = Team::new(|turn| match &turn.name[..5] {
        "revie" => Some(turn.review(&[finding("low", "Odd."), finding("high", "Disputed.")])),
        "revis" => Some(revision(&[0])),
        "rebut" => Some(turn.drop_it()),
        _ => None,
    });
    assert_eq!(gates(&team.run_small()), "success: diff 1/1");
    assert_has(team.prompt("rebut 1").split_once("## Finding 0").unwrap().1, "Disputed.");
}

#[test]
fn a_drop_covers_no_other_finding_at_that_place() {
    let team = Team::new(|turn| match &*turn.name {
        "review diff 1" => Some(turn.review(&[finding("high", "One."), finding("high", "Two.")])),
        "revise diff 1" => Some(revision(&[0])),
        "rebut 1" => Some(turn.drop_it()),
        _ => None,
    });
    assert_eq!(gates(&team.run_small()), "success: diff 2/2");
}

#[test]
fn a_drop_does_not_cover_an_edit_that_came_with_the_rebuttal() {
    let team = Team::new(|turn| match &*turn.name {
        "review diff 1" => Some(turn.block()),
        "revise diff 1" => Some(writing("1.txt", "smuggled", revision(&[0]))),
        "rebut 1" => Some(turn.drop_it()),
        _ => None,
    });
    assert_eq!(gates(&team.run_small()), "success: diff 2/1");
    assert_has(team.prompt("review diff 2"), "The critic dropped the finding:\n\n```\nAgreed.");
}

#[test]
fn a_held_finding_still_blocks() {
    let team = Team::new(|turn| {
        turn.is("review").then(|| turn.block()).or(turn.is("revise").then(|| revision(&[0])))
    });
    assert_eq!(team.run_small()["findings"][0]["blocking"], true);
    assert_has(team.prompt("review diff 2"), "The critic held the finding:\n\n```\nIt stands.");
}

#[test]
fn a_clean_review_that_read_nothing_is_asked_for_once_more_and_marked() {
    let team = Team::new(|turn| turn.is("review").then(|| turn.review_of("README.md", &[])));
    let outcome = team.run_small();
    assert_eq!(team.names(), ["task 1", "review diff 1", "review diff 1"]);
    assert_has(team.prompt("review diff 1"), "named no part of the diff");
    assert_eq!(outcome["gates"][0]["unexamined"], true);
    assert_has(&outcome["warnings"], "without naming anything");
}

#[test]
fn a_plan_that_does_not_parse_goes_back_with_the_reason() {
    let mut team = Team::new(|turn| match &*turn.name {
        "draft plan" => Some(drafting("## Task 1: a\nDepends on: Task 7\n", outcome("done", "."))),
        "revise plan 1" => Some(drafting(&plan(&[("1", "None")]), revision(&[]))),
        _ => None,
    });
    let ticket = || Team::ticket().gates(&[Mode::Plan, Mode::Diff]);
    assert_eq!(gates(&team.lead(ticket())), "success: plan 1/0, diff 1/0");
    assert_has(team.prompt("revise plan 1"), "line 2: task 1 depends on task 7");

    team.rules(|turn| turn.is("draft plan").then(|| drafting("Prose.", outcome("done", "."))));
    assert_eq!(team.lead(ticket())["reason"], "the plan does not parse: it has no tasks");
}

#[test]
fn an_implementer_that_cannot_draft_is_stuck_with_its_question() {
    let team = Team::new(|turn| turn.is("draft").then(|| outcome("needs_context", "Which file?")));
    assert_eq!(team.run()["reason"], "the spec was not written (needs_context): Which file?");
}

#[test]
fn no_change_is_no_success() {
    let team = Team::new(|turn| turn.is("task").then(|| outcome("done", "Nothing to do.")));
    assert_has(&team.run_small()["reason"], "no change");
    assert_eq!(team.names(), ["task 1"]);
}
