//! The response to each status that a worker can report.

use serde_json::json;

use crate::support::*;

const ONE: [(&str, &str, &str); 1] = [("1", "1.txt", "None")];
const CHAIN: [(&str, &str, &str); 3] =
    [("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "Task 2")];

#[test]
fn a_question_is_answered_by_the_implementer_or_else_goes_to_the_user() {
    let sandbox = Sandbox::new(r#"task*) once && outcome needs_context "Which number?" ;;"#);
    sandbox.build(&ONE, 0);
    assert_eq!(sandbox.turns()[1..4], ["task 1", "context 1", "task 1"]);
    assert_has(sandbox.prompt("context 1"), "Which number?");
    assert_has(sandbox.prompt("task 1"), "The answer is 42.");

    sandbox.rules(
        r#"task*) outcome needs_context ;; context*) outcome blocked "Metric or imperial?" ;;"#,
    );
    assert_has(&sandbox.build(&ONE, 1)["reason"], "Metric or imperial?");
}

#[test]
fn blocked_gets_context_then_a_stronger_model_then_a_split() {
    let sandbox = Sandbox::new(
        r#""task 1") echo junk >junk; outcome blocked "Too hard." ;;
           "context 1") once || outcome done '### Task 1: Easy half\nFiles: `a`\n### Task 2: Other half\nFiles: `b`' ;;"#,
    );
    let outcome = sandbox.build(&[ONE[0], ("2", "2.txt", "Task 1")], 0);
    let expected =
        ["task 1", "context 1", "task 1", "task 1", "context 1", "task 1-1", "task 1-2", "task 2"];
    assert_eq!(sandbox.turns()[1..9], expected);
    assert_eq!(
        json!(sandbox.inputs("task 1").iter().map(|input| &input["tier"]).collect::<Vec<_>>()),
        json!(["fast", "fast", "standard"])
    );
    assert_eq!(statuses(&outcome), "1 done, 1-1 done, 1-2 done, 2 done");
    assert_eq!(sandbox.files_on(&outcome), ["1-1.txt", "1-2.txt", "2.txt", "README.md"]);
}

#[test]
fn a_part_gets_one_try_and_an_answer_reopens_only_what_is_unfinished() {
    let sandbox = Sandbox::new(
        r#""task 2" | "task 2-2") outcome failed "No luck." ;; "context 2") outcome done '### Task 1: a\n### Task 2: b' ;;"#,
    );
    let stuck = sandbox.build(&CHAIN, 1);
    assert_eq!(statuses(&stuck), "1 done, 2 failed, 2-1 done, 2-2 failed, 3 skipped");
    assert_eq!(stuck["reason"], "task 2-2 is not done: failed: No luck.");

    let paid = sandbox.turns().len();
    sandbox.rules("");
    sandbox.json("resume --answer 'Use the other API.'", 0);
    assert_eq!(sandbox.turns()[paid..], ["task 2-2", "task 3", "review diff 1"]);
}

#[test]
fn a_worker_that_keeps_dying_fails_alone() {
    let sandbox = Sandbox::new(r#""task 2") exit 1 ;;"#);
    let outcome = sandbox.build(&CHAIN, 3);
    assert_eq!(
        (statuses(&outcome).as_str(), &outcome["attempts"]),
        ("1 done, 2 failed, 3 skipped", &json!(1))
    );
    assert_eq!(
        (&outcome["tasks"][2]["gap"], sandbox.inputs("task 2").len()),
        (&json!("it needs task 2"), 3)
    );
    assert_has(sandbox.prompt("task 2"), "exited with code 1");
    assert!(sandbox.files_on(&outcome).contains(&"1.txt".into()));

    sandbox.rules("");
    assert_eq!(statuses(&sandbox.json("resume", 0)), "1 done, 2 done, 3 done");
    assert_eq!(sandbox.inputs("task 1").len(), 1);
}

#[test]
fn done_is_verified_with_the_task_s_own_command() {
    let sandbox = Sandbox::new("");
    let accepted_at = |lines: u32| {
        sandbox.write(
            "plan.md",
            &format!("{}\nVerify: `[ $(grep -c task 1.txt) = {lines} ]`\n", plan(&ONE)),
        );
        sandbox.spar("build ../plan.md --json")
    };
    accepted_at(2).expect(0);
    assert_has(sandbox.prompt("task 1"), "quality-check failed: acceptance");
    assert_has(
        accepted_at(9).expect(1).stdout,
        r#""reason":"quality-check failed: task 1's acceptance"#,
    );
    assert_eq!(sandbox.inputs("task 1").len(), 2 + 3);
    sandbox.json("build ../plan.md --confident", 0);
}

#[test]
fn a_blocking_concern_is_addressed_and_the_rest_are_reported() {
    let sandbox = Sandbox::new(
        r#"task*) echo work >>1.txt
           once && outcome done_with_concerns Done. '"risks": ["Blocking: it may lose data."]'
           outcome done_with_concerns Done. '"risks": ["It is slow."]' ;;"#,
    );
    let outcome = sandbox.build(&ONE, 0);
    assert_has(sandbox.prompt("context 1"), "it may lose data");
    assert_has(sandbox.prompt("review diff 1"), "a concern about task 1: It is slow.");
    assert_eq!(
        (&outcome["tasks"][0]["risks"], sandbox.git("show spar/plan:1.txt").as_str()),
        (&json!(["It is slow."]), "work\nwork")
    );
}

#[test]
fn a_conflict_is_redone_in_sequence() {
    let sandbox = Sandbox::new(r#""task 1") test -f 3.txt || outcome conflict "I need 3.txt." ;;"#);
    sandbox.build(&CHAIN, 0);
    assert_eq!(sandbox.turns()[3..], ["task 3", "task 1", "review diff 1"]);
}

#[test]
fn a_local_plan_error_is_corrected_and_reviewed_and_any_other_goes_to_the_user() {
    let rules = |edit: &str, review: &str| {
        format!(
            r#""task 3") grep -q Corrected .spar/plan.md || outcome plan_issue "No such function." ;;
               "revise plan"*) {edit}; revision ;; "review plan 2") review "{review}" ;;"#
        )
    };
    let local = r#"echo Corrected. >>"$artifact""#;
    let sandbox = Sandbox::new(&rules(local, ""));
    assert_has(&sandbox.build(&CHAIN, 0)["warnings"], "Task 3 of the plan was corrected");
    assert_eq!(
        sandbox.turns()[3..],
        ["task 3", "revise plan 2", "review plan 2", "task 3", "review diff 1"]
    );
    assert_has(&sandbox.inputs("task 3")[1]["message"]["objective"], "Corrected.");

    let wide = r#"printf 'Corrected.\n### Task 4: More\n' >>"$artifact""#;
    for (edit, review, why) in
        [(wide, "", "no correction within the task"), (local, "$(finding)", "the critic rejected")]
    {
        sandbox.rules(&rules(edit, review));
        let stuck = sandbox.build(&CHAIN, 1);
        assert_has(&stuck["reason"], why);
        assert_eq!(statuses(&stuck), "1 done, 2 done, 3 plan_issue");
    }
}

#[test]
fn the_cost_cap_lets_a_stage_s_running_turns_finish_and_keeps_them() {
    let sandbox = Sandbox::new(r#"task*) echo '{"type": "usage", "cost_usd": 1}' ;;"#);
    sandbox.config("[limits]\nworkers = 2\ncost_usd = 1");
    let tasks = [CHAIN[0], CHAIN[1], ("3", "3.txt", "None"), ("4", "4.txt", "None")];
    assert_has(statuses(&sandbox.build(&tasks, 1)), "1 done");
    sandbox.json("resume --cost-usd 9", 0);
    assert_eq!(sandbox.turns().len(), 6);
    assert_eq!(sandbox.git("log --format=%s main..spar/plan"), "Part 4\nPart 3\nPart 2\nPart 1");
}
