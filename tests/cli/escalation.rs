//! Workers that die, fail their own checks or run out of money.

use serde_json::json;

use crate::support::*;

const ONE: [(&str, &str, &str); 1] = [("1", "1.txt", "None")];
const CHAIN: [(&str, &str, &str); 3] =
    [("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "Task 2")];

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
fn the_cost_cap_lets_a_stage_s_running_turns_finish_and_keeps_them() {
    let sandbox = Sandbox::new(r#"task*) echo '{"type": "usage", "cost_usd": 1}' ;;"#);
    sandbox.config("[limits]\nworkers = 2\ncost_usd = 1");
    let tasks = [CHAIN[0], CHAIN[1], ("3", "3.txt", "None"), ("4", "4.txt", "None")];
    assert_has(statuses(&sandbox.build(&tasks, 1)), "1 done");
    sandbox.json("resume --cost-usd 9", 0);
    assert_eq!(sandbox.turns().len(), 6);
    assert_eq!(sandbox.git("log --format=%s main..spar/plan"), "Part 4\nPart 3\nPart 2\nPart 1");
}
