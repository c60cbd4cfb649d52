use crate::project::*;

#[test]
fn an_old_test_that_fails_on_the_new_code_is_named() {
    Project::new().check(
        "changed",
        &[
            (&format!("{BREAK}; {BEND}"), "success changed=[product]"),
            ("echo 'check twice \"$(mul 2 2)\" 4' >>mul_test.sh", "success"),
            ("sed -i 's/2 3/3 2/' mul_test.sh", "success"),
        ],
    );
    Project::with("", QUIET)
        .check("changed", &[(&format!("{BREAK}; {BEND}"), "success changed=[mul_test.sh]")]);
}

#[test]
fn so_is_one_that_never_ends_there() {
    let edit = "echo 'mul() { sleep 600; }' >calc.sh; echo 'check product 6 6' >mul_test.sh";
    Project::with("", "[limits]\nidle_timeout = '2s'")
        .check("changed", &[(edit, "success changed=[product]")]);
}

#[test]
fn a_failing_test_must_be_fixed_in_the_code() {
    let fix = "sed -i 's/ + 1//' calc.sh";
    Project::with(BREAK, "").check(
        "edited_to_pass",
        &[
            (BEND, "stuck edited_to_pass=[product]"),
            (&format!("{BEND}; echo >>calc.sh"), "stuck edited_to_pass=[product]"),
            (fix, "success"),
            (&format!("{fix}; sed -i 's/2 3/3 2/' mul_test.sh"), "success"),
        ],
    );
    Project::with(BREAK, QUIET)
        .check("edited_to_pass", &[(BEND, "stuck edited_to_pass=[mul_test.sh]"), (fix, "success")]);
}

#[test]
fn the_old_assertion_is_shown_beside_the_new_and_only_once() {
    let outcome = Project::with(BREAK, "").verify(&format!("{BEND}; echo >>calc.sh"));
    let edit = r#"product (`check product "$(mul 2 3)" 6` is now `check product "$(mul 2 3)" 7`)"#;
    assert_eq!(
        outcome["warnings"],
        serde_json::json!([format!(
            "These tests failed, and pass only because they were edited: {edit}."
        )])
    );
}
