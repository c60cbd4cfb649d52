use crate::project::*;

const FIELDS: &str = "lost dropped_failures deleted_test_files runner_changes";

#[test]
fn a_test_that_no_longer_runs_is_lost_unless_it_has_moved() {
    Project::new().check(
        FIELDS,
        &[
            ("rm mul_test.sh", "stuck lost=[product]"),
            ("echo 'skip product' >mul_test.sh", "stuck lost=[product]"),
            ("sed -i 's/\\*_test/zero_test/' run.sh", "stuck lost=[product]"),
            ("git mv mul_test.sh times_test.sh", "success"),
            ("sed -i s/product/times/ mul_test.sh", "success"),
            (ADD, "success"),
            // The failure is the fault, and may be what kept the other from running.
            (&format!("{BREAK}; rm zero_test.sh"), "stuck"),
        ],
    );
}

#[test]
fn a_test_that_failed_on_the_base_is_missed_too() {
    Project::with(BREAK, "")
        .check(FIELDS, &[("rm mul_test.sh", "stuck dropped_failures=[product]")]);
}

#[test]
fn with_only_an_exit_code_the_files_are_pointed_out() {
    Project::with("", QUIET).check(
        FIELDS,
        &[
            ("rm mul_test.sh", "success deleted_test_files=[mul_test.sh]"),
            ("echo exit 0 >>run.sh", "success runner_changes=[run.sh]"),
            (ADD, "success"),
        ],
    );
}
