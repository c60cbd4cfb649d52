//! The critic's acceptance tests, which no writing agent sees.

use serde_json::{Value, json};

use crate::{evidence::calculator, support::*};

/// Its worker's `sub` always gives 2, and looks around for the tests.
fn with_tests(tests: &[(&str, &str)], rules: &str) -> Sandbox {
    let sandbox = calculator(&format!(
        r#"tests) reply "$(cat "$FOLDER/tests.json")" ;; {rules}
        task*) grep -rq 9041 .. && touch "$FOLDER/seen"; echo 'sub() {{ echo 2; }}' >>calc.sh
            echo 'check own "$(sub 3 1)" 2' >sub_test.sh ;;
        revise*) grep -rq 5077 .. && touch "$FOLDER/seen"; echo 'sub() {{ echo $(($1 - $2)); }}' >>calc.sh ;;"#
    ));
    let test = |(path, content): &(&str, &str)| json!({"path": path, "content": content, "requirement": "Subtract."});
    let tests: Vec<_> = tests.iter().map(test).collect();
    sandbox.write("tests.json", &json!({"type": "tests.proposal", "tests": tests}).to_string());
    sandbox
}

fn results(outcome: &Value) -> Vec<String> {
    fields(outcome["evidence"]["blind"].as_array().unwrap(), "path result")
}

const GENERAL: (&str, &str) = ("sub_test.sh", "check general \"$(sub 9041 40)\" 9001\n");

#[test]
fn work_that_fits_only_its_own_tests_goes_back() {
    let sandbox = with_tests(
        &[
            GENERAL,
            ("two_test.sh", "check two \"$(sub 5079 5077)\" 2\n"),
            ("old_test.sh", "check old 1 1\n"),
            ("broken_test.sh", "if ("),
            ("../out_test.sh", ""),
        ],
        "",
    );
    let outcome = sandbox.run("--blind-tests", 0);
    assert_eq!(sandbox.turns()[4..], ["tests", "task 1", "revise diff 1", "review diff 1"]);
    assert!(!sandbox.folder.join("seen").exists() && !sandbox.prompt("tests").contains("# Plan"));
    assert_eq!(
        results(&outcome),
        [
            "../out_test.sh discarded",
            "blind_sub_test.sh fixed",
            "broken_test.sh not_run",
            "old_test.sh discarded",
            "two_test.sh passed"
        ]
    );
    assert_eq!(outcome["evidence"]["added"], json!(["general", "own", "two"]));
    assert_has(sandbox.prompt("review diff 1"), "Your blind test broken_test.sh decided nothing");
    assert_has(sandbox.spar("report").stdout, "| proved | Blind test: Subtract. | general, two |");
    assert_eq!(sandbox.mail("--type tests.request")[0]["from"], "lead");
    assert_eq!(sandbox.json("replay", 0)["tree"], outcome["tree"]);
}

#[test]
fn one_that_the_critic_drops_stays_off_the_branch_and_a_resume_asks_for_none_again() {
    let sandbox = with_tests(
        &[GENERAL],
        r#"revise*) once && hang; revision "$(rebuttal)" ;; rebut*) drop ;;"#,
    );
    sandbox.config("[checks]\ntest = 'sh run.sh'\nblind_tests = true");
    sandbox.start_and_hang("--gates diff").kill();
    let outcome = sandbox.json("resume", 0);
    assert_eq!(
        (results(&outcome), sandbox.inputs("tests").len()),
        (vec!["blind_sub_test.sh dropped".into()], 1)
    );
    assert_eq!(outcome["evidence"]["added"], json!(["own"]));
}
