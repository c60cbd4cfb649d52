use crate::project::*;

const FIELDS: &str = "exercised unloaded linted_only";

#[test]
fn source_that_no_test_loads_is_named() {
    Project::new().check(
        FIELDS,
        &[
            (ADD, "success exercised=true"),
            ("echo 'two() { echo 2; }' >new.sh", "success exercised=false unloaded=[new.sh]"),
            (
                &format!("{ADD}; echo 'two() {{ :; }}' >new.sh"),
                "success exercised=true unloaded=[new.sh]",
            ),
            ("echo Words >README.md", "success"),
        ],
    );
    let lint = "lint = 'for file in *.sh; do sh -n $file || exit; done'";
    Project::with("", lint).check(
        FIELDS,
        &[("echo 'two() { :; }' >new.sh", "success exercised=true linted_only=[new.sh]")],
    );
}
