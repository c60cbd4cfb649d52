//! The critic cites words and tests, and the lead gives each requirement its status.

use serde_json::{Value, json};

use crate::{evidence::calculator, support::*};

const WORK: &str = r#"echo 'sub() { echo $(($1 - $2)); }' >>calc.sh
    printf '%s\n' 'check minus "$(sub 3 1)" 2' 'check idle 1 1' >sub_test.sh"#;

fn citing(rules: &str, cited: &[(&str, &str)]) -> Sandbox {
    let sandbox = calculator(&format!(
        r#"task*) {WORK} ;; {rules}
        review*) review '' "\"examined\": [\"calc.sh\"], \"requirements\": $(cat "$FOLDER/cited")" ;;"#
    ));
    let cited: Vec<_> =
        cited.iter().map(|(quote, test)| json!({"quote": quote, "tests": [test]})).collect();
    sandbox.write("cited", &json!(cited).to_string());
    sandbox.write("app-1.md", "# Subtract\n\nAdd `sub`. Stay idle. Log each\ncall.\n");
    sandbox
}

fn table(outcome: &Value) -> Vec<String> {
    fields(outcome["evidence"]["requirements"].as_array().unwrap(), "quote status tests")
}

#[test]
fn a_status_rests_on_what_the_lead_saw_and_costs_no_further_run() {
    let cited = [
        ("Add sub", "minus"),
        ("Stay idle", "idle"),
        ("Log each call", "made-up"),
        ("Be fast", "minus"),
    ];
    let sandbox = citing("", &cited);
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        table(&outcome),
        ["Add sub proved [minus]", "Log each call untested []", "Stay idle tested [idle]"]
    );
    assert_eq!(outcome["evidence"]["misquoted"], json!(["Be fast"]));
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
    let checks = fields(&sandbox.mail("--type supervision.check"), "message/name");
    assert_eq!(checks.iter().filter(|name| *name == "test-first").count(), 1);
    let summary = sandbox.spar("status app-1").stdout;
    assert_has(&summary, "2 things need a look");
    assert_has(&summary, "untested Log each call");
}

#[test]
fn a_test_that_was_weakened_since_its_first_run_proves_nothing() {
    let rules = r#""review diff 1") review "$(finding)" ;;
        revise*) printf '%s\n' 'check minus 2 2' 'check idle 1 1' 'check later "$(sub 5 1)" 4' >sub_test.sh ;;"#;
    let sandbox = citing(rules, &[("Add sub", "minus"), ("Subtract", "later")]);
    assert_eq!(
        table(&sandbox.run("--gates diff", 0)),
        ["Add sub tested [minus]", "Subtract proved [later]"]
    );
}

#[test]
fn the_user_s_later_words_may_be_quoted() {
    let sandbox = citing("", &[("Never go below zero", "minus")]);
    assert_eq!(table(&sandbox.run("--gates diff", 0)), [""; 0]);
    let outcome = sandbox.json("say -m 'Never go below zero.'", 0);
    assert_eq!(table(&outcome), ["Never go below zero proved [minus]"]);
    assert_eq!(sandbox.prompt("revise diff 2").matches("Never go below zero").count(), 1);
}
