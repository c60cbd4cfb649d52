use crate::project::*;

#[test]
fn only_a_new_test_that_fails_on_the_old_code_counts() {
    Project::new().check(
        "tests_failed_first",
        &[
            (ADD, "success tests_failed_first=true"),
            (
                "echo '# Why.' >>calc.sh; echo 'check same 1 1' >same_test.sh",
                "success tests_failed_first=false",
            ),
            (&format!("{BREAK}; {BEND}"), "success"),
            ("echo '# Why.' >>calc.sh", "success"),
        ],
    );
}
