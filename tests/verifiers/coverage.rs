use crate::project::*;

/// Adds lines 4 to 7.
const BRANCH: &str = "printf 'if false; then\\n  a=1\\n  a=2\\nfi\\n' >>calc.sh";

#[test]
fn a_project_s_own_report_says_which_lines_ran() {
    let lcov = r"\357\273\277TN:\r\nSF:calc.sh\r\nFNL:0,1\r\nDA:2,0\r\nDA:4,1\r\nDA:5,0\r\nDA:6,0\r\nend_of_record\r\n";
    let lines = r#"<line number=\"4\" hits=\"1\"/><line number=\"5\" hits=\"0\"/>"#;
    let cobertura = format!(
        r#"<coverage><sources><source>$PWD</source></sources><class filename=\"calc.sh\">{lines}</class></coverage>"#
    );
    for (report, expected) in [
        (lcov, "success uncovered=[calc.sh:5-6]"),
        (&cobertura, "success uncovered=[calc.sh:5-5]"),
        (r"SF:other.sh\nDA:5,0", "success unmeasured=[calc.sh]"),
    ] {
        let base =
            format!("cat >report.sh <<'END'\nmkdir -p out; printf \"{report}\" >out/report\nEND");
        let project =
            Project::with(&base, "test = 'sh report.sh; sh run.sh'\ncoverage = 'out/report'");
        project.check("uncovered unmeasured", &[(BRANCH, expected)]);
    }
}

#[test]
fn with_no_report_of_this_run_s_nothing_is_claimed() {
    let project =
        Project::with("printf 'SF:calc.sh\\nDA:5,1\\n' >old.info", "coverage = 'old.info'");
    assert_eq!(project.verify(BRANCH)["evidence"]["uncovered"], serde_json::Value::Null);
    project.check(
        "unmeasured",
        &[
            ("mkdir examples; echo a=1 >examples/a.sh", "success"),
            ("echo '# Why' >>calc.sh", "success"),
        ],
    );
}
