//! The response to each status that a worker can report.

use serde_json::json;

use crate::team::*;

const ONE: [(&str, &str); 1] = [("1", "None")];
const CHAIN: [(&str, &str); 3] = [("1", "None"), ("2", "None"), ("3", "Task 2")];

#[test]
fn a_question_is_answered_by_the_implementer_or_else_goes_to_the_user() {
    let mut team = Team::new(|turn| {
        (turn.is("task") && turn.count == 1).then(|| outcome("needs_context", "Which number?"))
    });
    assert_eq!(statuses(&team.build(&ONE)), "success: 1 done");
    assert_eq!(team.names()[1..4], ["task 1", "context 1", "task 1"]);
    assert_has(team.prompt("context 1"), "Which number?");
    assert_has(team.prompt("task 1"), "The answer is 42.");

    team.rules(|turn| match &*turn.name {
        "task 1" => Some(outcome("needs_context", "Which unit?")),
        "context 1" => Some(outcome("blocked", "Metric or imperial?")),
        _ => None,
    });
    assert_has(&team.build(&ONE)["reason"], "Metric or imperial?");
}

#[test]
fn blocked_gets_context_then_a_stronger_model_then_a_split() {
    let team = Team::new(|turn| match (&*turn.name, turn.count) {
        ("task 1", _) => Some(writing("junk", "", outcome("blocked", "Too hard."))),
        ("context 1", 2) => Some(outcome(
            "done",
            "### Task 1: Easy half\nFiles: `a`\n### Task 2: Other half\nFiles: `b`",
        )),
        _ => None,
    });
    let outcome = team.build(&[ONE[0], ("2", "Task 1")]);
    let expected =
        ["task 1", "context 1", "task 1", "task 1", "context 1", "task 1-1", "task 1-2", "task 2"];
    assert_eq!(team.names()[1..9], expected);
    let turns = team.turns.borrow();
    let tiers = turns.iter().filter(|turn| turn.name == "task 1").map(|turn| turn.context.tier);
    assert_eq!(json!(tiers.collect::<Vec<_>>()), json!(["fast", "fast", "standard"]));
    assert_eq!(statuses(&outcome), "success: 1 done, 1-1 done, 1-2 done, 2 done");
    assert_eq!(team.files_on(&outcome), "1-1.txt 1-2.txt 2.txt");
}

#[test]
fn a_part_gets_one_try_and_an_answer_reopens_only_what_is_unfinished() {
    let mut team = Team::new(|turn| match &*turn.name {
        "task 2" | "task 2-2" => Some(outcome("failed", "No luck.")),
        "context 2" => Some(outcome("done", "### Task 1: a\n### Task 2: b")),
        _ => None,
    });
    let stuck = team.build(&CHAIN);
    assert_eq!(statuses(&stuck), "stuck: 1 done, 2 failed, 2-1 done, 2-2 failed, 3 skipped");
    assert_eq!(stuck["reason"], "task 2-2 is not done: failed: No luck.");

    let paid = team.names().len();
    team.rules(|_| None);
    assert_eq!(team.resume(Some("Use the other API.")).unwrap()["result"], "success");
    assert_eq!(team.names()[paid..], ["task 2-2", "task 3", "review diff 1"]);
}

#[test]
fn a_blocking_concern_is_addressed_and_the_rest_are_reported() {
    let team = Team::new(|turn| {
        let risk = if turn.count == 1 { "Blocking: it may lose data." } else { "It is slow." };
        let said = json!({"type": "task.outcome", "status": "done_with_concerns", "summary": "Done.", "risks": [risk]});
        turn.is("task").then(|| writing(&format!("{}.txt", turn.count), "", reply(said)))
    });
    let outcome = team.build(&ONE);
    assert_has(team.prompt("context 1"), "it may lose data");
    assert_has(team.prompt("review diff 1"), "a concern about task 1: It is slow.");
    assert_eq!(outcome["tasks"][0]["risks"], json!(["It is slow."]));
    assert_eq!(team.files_on(&outcome), "1.txt 2.txt");
}

#[test]
fn a_conflict_is_redone_in_sequence() {
    let team = Team::new(|turn| {
        (turn.is("task 1") && turn.count == 1).then(|| outcome("conflict", "I need 3.txt."))
    });
    assert_eq!(statuses(&team.build(&CHAIN)), "success: 1 done, 2 done, 3 done");
    assert_eq!(team.names()[3..], ["task 3", "task 1", "review diff 1"]);
}

#[test]
fn a_local_plan_error_is_corrected_and_reviewed_and_any_other_goes_to_the_user() {
    let with = |edit: &'static str, objects: bool| {
        Team::new(move |turn| {
            let plan = turn.context.work.plan.as_deref().unwrap();
            match &*turn.name {
                "task 3" if !plan.contains("Corrected") => {
                    Some(outcome("plan_issue", "No such function."))
                }
                "revise plan 2" => Some(drafting(&format!("{plan}{edit}"), revision(&[]))),
                "review plan 2" if objects => Some(turn.block()),
                _ => None,
            }
        })
    };
    let team = with("Corrected.\n", false);
    assert_has(&team.build(&CHAIN)["warnings"], "Task 3 of the plan was corrected");
    assert_eq!(
        team.names()[3..],
        ["task 3", "revise plan 2", "review plan 2", "task 3", "review diff 1"]
    );
    assert_has(&team.turns.borrow()[6].request["objective"], "Corrected.");

    for (team, why) in [
        (with("Corrected.\n### Task 4: More\n", false), "no correction within the task"),
        (with("Corrected.\n", true), "the critic rejected"),
    ] {
        let stuck = team.build(&CHAIN);
        assert_has(&stuck["reason"], why);
        assert_eq!(statuses(&stuck), "stuck: 1 done, 2 done, 3 plan_issue");
    }
}
