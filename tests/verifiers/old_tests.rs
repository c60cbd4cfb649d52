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
    Project::with(BREAK, "")
        .check("changed", &[(&format!("{BEND}; echo >>calc.sh"), "success changed=[product]")]);
    Project::with("", QUIET)
        .check("changed", &[(&format!("{BREAK}; {BEND}"), "success changed=[mul_test.sh]")]);
}

#[test]
fn so_is_one_that_never_ends_there() {
    let edit = "echo 'mul() { sleep 600; }' >calc.sh; echo 'check product 6 6' >mul_test.sh";
    Project::with("", "[limits]\nidle_timeout = '2s'")
        .check("changed", &[(edit, "success changed=[product]")]);
}
