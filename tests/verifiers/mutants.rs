use crate::project::*;

const TWO_HUNKS: &str = r#"printf 'one() { echo 1; }\n%s\ntwo() { echo 2; }\n' "$(cat calc.sh)" >calc.sh
    echo 'check one "$(one)" 1' >one_test.sh"#;

#[test]
fn a_hunk_that_no_test_needs_is_named() {
    let fields = "hunks untested untried";
    Project::with("", "mutate = true").check(
        fields,
        &[
            (ADD, "success hunks=1"),
            (TWO_HUNKS, "success hunks=2 untested=[calc.sh:5-5]"),
            ("echo '# Why.' >>calc.sh", "success hunks=0"),
        ],
    );
    Project::with("", "mutate = true\n[limits]\nmutate_budget = '10ms'").check(
        "untried",
        &[(&format!("{ADD}; echo 'sleep 1' >>one_test.sh"), "success untried=[calc.sh:4-4]")],
    );
    Project::new().check(fields, &[(TWO_HUNKS, "success")]);
}
