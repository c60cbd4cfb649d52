use crate::project::*;

#[test]
fn a_skipped_test_is_a_note_unless_no_new_test_runs() {
    let skip = "echo 'skip later' >later_test.sh";
    Project::new().check(
        "not_run not_run_reasons",
        &[
            (ADD, "success not_run_reasons={}"),
            (
                &format!("{ADD}; {skip}"),
                "success not_run=[later] not_run_reasons={later:not today}",
            ),
            (skip, "stuck not_run=[later] not_run_reasons={later:not today}"),
        ],
    );
}
