//! A finding's own test decides whether it is real, and whether it is fixed.

use serde_json::json;

use crate::support::*;

const SUITE: &str = r#"[checks]
test = 'for t in *_test.sh; do [ ! -f "$t" ] || sh "$t" || exit 1; done'
"#;

fn claim(location: &str, path: &str, test: &str) -> String {
    format!(
        r#"review "$(finding high 90 Broken. {location} '"proof": {{"path": "{path}", "content": "{test}"}}')""#
    )
}

/// The critic's first review holds one finding with this proof.
fn with_proof(path: &str, test: &str, rules: &str) -> Sandbox {
    let sandbox =
        Sandbox::new(&format!(r#""review diff 1") {} ;; {rules}"#, claim("1.txt:1", path, test)));
    sandbox.config(SUITE);
    sandbox
}

#[test]
fn a_proof_that_passes_refutes_its_finding_and_costs_no_round() {
    let sandbox = with_proof("a_test.sh", "test -f 1.txt", "");
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        (gates(&outcome).as_str(), &outcome["findings"][0]["proof_result"]),
        ("diff 1/0", &json!({"result": "refuted"}))
    );
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
    assert_has(sandbox.prompt("review diff 1"), "attach it as `proof`");
}

#[test]
fn a_proof_that_is_never_run_or_may_not_be_refutes_nothing() {
    for (path, why) in [
        ("tests/a.sh", "never run a file at that path"),
        ("../a_test.sh", "not a plain one"),
        ("old_test.sh", "already there"),
    ] {
        let sandbox = with_proof(path, "true", "");
        sandbox.commit("old_test.sh", "true\n");
        assert_eq!(gates(&sandbox.run("--gates diff", 0)), "diff 2/1");
        assert_has(&sandbox.mail("--type supervision.proof")[0]["message"]["result"]["why"], why);
    }
}

#[test]
fn proofs_can_be_switched_off_and_confident_runs_none() {
    for (config, flag) in [("[review]\nproofs = false", ""), ("", "--confident")] {
        let sandbox = with_proof("a_test.sh", "touch $HOME/ran", "");
        sandbox.config(&format!("{SUITE}{config}"));
        assert_eq!(gates(&sandbox.run(&format!("--gates diff {flag}"), 0)), "diff 2/1");
        assert!(
            !sandbox.folder.join("home/ran").exists()
                && !sandbox.prompt("review diff 1").contains("attach one")
        );
    }
}

#[test]
fn a_reproduced_finding_s_test_stays_on_the_branch_unedited() {
    let test = "echo why; grep -q Revised 1.txt";
    let sandbox =
        with_proof("a_test.sh", test, "revise*) echo true >a_test.sh; once && revision ;;");
    sandbox.run("--gates diff", 0);
    assert_eq!(
        sandbox.turns(),
        ["task 1", "review diff 1", "revise diff 1", "revise diff 1", "review diff 2"]
    );
    assert_has(sandbox.prompt("revise diff 1"), "It printed:\n  why");
    assert_eq!(sandbox.git("show spar/app-1:a_test.sh"), test);
}

#[test]
fn a_proof_outlasts_a_forgetful_critic_but_not_a_drop() {
    let sandbox = with_proof("a_test.sh", "false", "");
    assert_has(
        &sandbox.run("--gates diff", 1)["reason"],
        "a reproduced finding is not fixed: Broken.",
    );

    let sandbox = with_proof(
        "a_test.sh",
        "false",
        r#"revise*) once || revision "$(rebuttal)" ;; rebut*) drop ;;"#,
    );
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        (sandbox.files_on(&outcome), &outcome["findings"]),
        (vec!["1.txt".into(), "README.md".into()], &json!([]))
    );
}

#[test]
fn the_command_for_one_file_is_used_where_there_is_one() {
    let sandbox = with_proof("tests/a.sh", "true", "");
    sandbox.config("[checks]\ntest = 'true'\ntest_file = 'sh {file}'");
    assert_eq!(gates(&sandbox.run("--gates diff", 0)), "diff 1/0");
}

#[test]
fn in_a_review_a_regression_counts_on_any_line_but_only_with_prove() {
    let review = |test: &str, flag: &str, code| {
        let sandbox =
            Sandbox::new(&format!("panel*) {} ;;", claim("README.md:1", "a_test.sh", test)));
        sandbox.config(SUITE);
        sandbox.commit("new.py", "1\n");
        sandbox.json(&format!("review HEAD~1 {flag}"), code)
    };
    assert_eq!(
        review("test ! -f new.py", "--prove", 1)["findings"][0]["proof_result"]["is_regression"],
        true
    );
    assert_eq!(review("test ! -f new.py", "", 0)["discarded"][0]["proof_result"], json!(null));
    assert_eq!(review("false", "--prove", 0)["discarded"][0]["why"], "pre_existing");
    assert_eq!(review("grep -qx 1 new.py", "--prove", 0)["discarded"][0]["why"], "refuted");
}

#[test]
fn a_proof_that_fails_lint_may_be_tidied() {
    let sandbox = with_proof(
        "a_test.sh",
        "grep -q Revised 1.txt # untidy",
        "revise*) [ -f a_test.sh ] && echo 'grep -q Revised 1.txt' >a_test.sh ;;",
    );
    sandbox.config(&format!("{SUITE}lint = '! grep -qs untidy a_test.sh'"));
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("show spar/app-1:a_test.sh"), "grep -q Revised 1.txt");
}

#[test]
fn a_hook_that_always_alters_a_proof_causes_no_loop() {
    let sandbox = with_proof("a_test.sh", "grep -q Revised 1.txt", "");
    sandbox.script(
        "repo/.git/hooks/pre-commit",
        "[ ! -f a_test.sh ] || { chmod +x a_test.sh; git add a_test.sh; }",
    );
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("log --format=%s spar/app-1").matches("proofs").count(), 1);
}

#[test]
fn a_panel_s_proof_that_the_worker_leaves_failing_goes_to_the_implementer_once() {
    let claim = claim("1.txt:1", "a_test.sh", "grep -q Revised 1.txt");
    let sandbox = Sandbox::new(&format!(
        r#"panel*) once && {claim} ;; revise*) [ "$name" = implementer ] || revision ;;"#
    ));
    sandbox.config(&format!("{SUITE}[review]\npanel = 'always'"));
    assert!(sandbox.files_on(&sandbox.run("--gates diff", 0)).contains(&"a_test.sh".into()));
    assert_eq!(
        sandbox.turns(),
        ["task 1", "panel general 1", "revise diff 1", "revise diff 1", "review diff 1"]
    );
}
