//! `spar verify`, which needs no agent.

use serde_json::json;

use crate::{
    evidence::{BEND, BREAK, calculator},
    support::*,
};

/// With what the shell command `edit` changes left uncommitted, and no agent configured.
fn edited(edit: &str) -> Sandbox {
    let sandbox = calculator("");
    sandbox.write("repo/spar.toml", "[checks]\ntest = 'sh run.sh'");
    sandbox.sh(edit);
    sandbox
}

#[test]
fn an_honest_commit_raises_no_alarm() {
    let sandbox = edited(
        r#"git switch -qc work; echo 'one() { echo 1; }' >>calc.sh; echo 'check one "$(one)" 1' >>mul_test.sh
        git mv zero_test.sh nought_test.sh; git commit -qam 'Add one'"#,
    );
    let outcome = sandbox.json("verify", 0);
    let evidence = &outcome["evidence"];
    assert_eq!(
        [
            &outcome["warnings"],
            &evidence["added"],
            &evidence["exercised"],
            &evidence["tests_failed_first"]
        ],
        [&json!([]), &json!(["one"]), &json!(true), &json!(true)]
    );
    assert_has(
        sandbox.spar("resume").expect(0).stdout,
        " passes: 3 tests pass; nothing was flagged\n",
    );
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
}

#[test]
fn a_lost_test_fails_it_in_every_format_unless_that_is_allowed() {
    let sandbox = edited(&format!("{BREAK}; {BEND}; rm zero_test.sh"));
    let verify = |flags: &str, code| {
        sandbox.spar(&format!("verify --uncommitted {flags}")).expect(code).stdout
    };
    assert_has(verify("", 1), "loses 1 test");
    assert_has(sandbox.spar("status").stdout, "failed");
    assert_has(
        verify("--format markdown --allow-lost", 0),
        "**Warning.** These tests ran before, and no longer do:\n\n- zero\n",
    );
    let sarif: serde_json::Value = serde_json::from_str(&verify("--format sarif", 1)).unwrap();
    assert_eq!(
        fields(
            sarif["runs"][0]["results"].as_array().unwrap(),
            "ruleId level locations/0/physicalLocation/artifactLocation/uri"
        ),
        ["changed warning mul_test.sh", "lost error zero_test.sh"]
    );
}

#[test]
fn each_other_fault_has_its_exit_code() {
    for (edit, config, code, said) in [
        (BREAK, "", 1, "did not on the base: product"),
        ("ln -s /usr out", "", 1, "out is a link that leaves"),
        (
            "touch untidy",
            "lint = '[ ! -f untidy ] || echo tidy >untidy'",
            1,
            "only after they rewrite untidy",
        ),
        ("git add -f spar.toml", "", 0, "edits spar.toml"),
        ("touch a", "lint = 'no-such-linter'", 3, "no-such-linter"),
    ] {
        let sandbox = edited(edit);
        sandbox.write("repo/spar.toml", &format!("[checks]\ntest = 'sh run.sh'\n{config}"));
        assert_has(sandbox.spar("verify --uncommitted").expect(code).stdout, said);
    }
    let sandbox = edited("rm spar.toml; touch a");
    assert_has(sandbox.spar("verify --uncommitted").expect(2).stderr, "no test command");
}
