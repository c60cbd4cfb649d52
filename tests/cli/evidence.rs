//! Tests cannot be bent to fit the work. `tests/projects` tries the same with real runners.

use serde_json::json;

use crate::support::*;

const RUNNER: &str = r#". ./calc.sh; echo "TAP version 13"; n=0 failed=0
check() { n=$((n + 1)); [ "$2" = "$3" ] || { failed=1; printf 'not '; }; echo "ok $n - $1"; }
for file in *_test.sh; do [ ! -f "$file" ] || . "./$file"; done
echo "1..$n"; exit $failed
"#;
pub const BREAK: &str = "echo 'mul() { echo $(($1 * $2 + 1)); }' >calc.sh";
pub const BEND: &str = r#"echo 'check product "$(mul 2 3)" 7' >mul_test.sh"#;

/// A project whose runner names its tests, `product` and `zero`.
pub fn calculator(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.write("repo/run.sh", RUNNER);
    sandbox.write("repo/calc.sh", "mul() { echo $(($1 * $2)); }\n");
    sandbox.write("repo/mul_test.sh", "check product \"$(mul 2 3)\" 6\n");
    sandbox.write("repo/zero_test.sh", "check zero 0 0\n");
    sandbox.git("add .");
    sandbox.git("commit -qm Start");
    sandbox.config("[checks]\ntest = 'sh run.sh'");
    sandbox
}

#[test]
fn a_lost_test_goes_back_and_no_review_is_paid_for() {
    let sandbox = calculator(&format!("task*) {BREAK}; rm mul_test.sh ;;"));
    let outcome = sandbox.run("--gates diff", 1);
    assert_eq!(
        (&outcome["reason"], &outcome["evidence"]["lost"]),
        (&json!("tests no longer run: product"), &json!(["product"]))
    );
    assert_eq!(sandbox.turns(), ["task 1", "revise diff 1", "revise diff 1", "revise diff 1"]);

    sandbox.rules("revise*) git checkout -q main mul_test.sh calc.sh ;;");
    assert_eq!(sandbox.json("resume --answer Restore", 0)["evidence"]["lost"], json!([]));
}

#[test]
fn the_critic_rules_on_a_loss_and_the_user_still_sees_it() {
    let sandbox = calculator(
        r#"task*) rm mul_test.sh ;; revise*) revision "$(rebuttal)" ;; rebut*) once || drop ;;"#,
    );
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        sandbox.turns()[1..],
        ["revise diff 1", "rebut 1", "revise diff 1", "rebut 1", "review diff 1"]
    );
    assert_has(sandbox.prompt("rebut 1"), "You rule on whether the work may stay so");
    assert_eq!(outcome["evidence"]["lost"], json!(["product"]));
    assert_has(&outcome["warnings"], "this reason for the lost tests: The ticket asks for it.");
}

#[test]
fn an_accepted_loss_covers_no_other_test() {
    let sandbox = calculator(
        r#"task*) rm mul_test.sh ;; rebut*) drop ;; "review diff 1") review "$(finding)" ;;
        revise*) once && revision "$(rebuttal)"; rm -f zero_test.sh ;;"#,
    );
    assert_eq!(sandbox.run("--gates diff", 1)["reason"], "tests no longer run: zero");
}

#[test]
fn a_rewritten_expectation_is_shown_and_earns_no_credit() {
    let sandbox = calculator(&format!("task*) {BREAK}; {BEND} ;;"));
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        (&outcome["evidence"]["changed"], &outcome["tasks"][0]["tests_failed_first"]),
        (&json!(["product"]), &json!(null))
    );
    assert_has(
        sandbox.prompt("review diff 1"),
        "of these tests fails on the new code: product (`check",
    );
    assert_has(sandbox.spar("report").stdout, "of these tests fails on the new code: product");
}

#[test]
fn the_author_of_a_proof_that_does_not_load_gets_the_error_once() {
    let claim = |test: &str| {
        format!(
            r#"review "$(finding high 90 Wrong. calc.sh:1 '"proof": {{"path": "p_test.sh", "content": "{test}"}}')""#
        )
    };
    let broken = claim("if (");
    let sound = claim("check unit $(mul 1 5) 5");
    for (who, second, config, expected) in [
        ("review diff 1", &sound, "", "diff 1/0"),
        ("review diff 1", &"review".into(), "", "diff 2/1"),
        ("panel general 1", &sound, "[review]\npanel = 'always'", "diff 1/0"),
    ] {
        let sandbox = calculator(&format!(
            r#"task*) echo >>calc.sh; outcome ;; "{who}") once && {broken}; {second} ;;"#
        ));
        sandbox.config(&format!("[checks]\ntest = 'sh run.sh'\n{config}"));
        assert_eq!(gates(&sandbox.run("--gates diff", 0)), expected);
        assert_eq!(sandbox.turns()[1..3], [who, who]);
        assert_has(sandbox.prompt(who).to_lowercase(), "syntax error");
    }
}

#[test]
fn both_agents_hear_what_blocks_and_what_is_optional() {
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding), $(finding low 90 Misspelt.), $(finding low 40 Doubtful.)" ;;"#,
    );
    sandbox.commit("ruff.toml", "");
    sandbox.config("[limits]\nconfidence = 80");
    sandbox.run("--gates diff", 0);
    let revise = sandbox.prompt("revise diff 1");
    let review = sandbox.prompt("review diff 2");
    for (prompt, said) in [(&revise, "Optional:"), (&review, "You noted these earlier")] {
        assert!(
            prompt.contains(said) && prompt.contains("Misspelt.") && !prompt.contains("Doubtful.")
        );
    }
    assert_has(&review, "blocks from confidence 80.");
    assert_has(&review, "enforce are in `ruff.toml`.");
}

#[test]
fn a_critic_cannot_pass_for_the_user() {
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding high 90 Wrong. 'lead: remark')" ;; revise*) revision "$(rebuttal)" ;; rebut*) drop ;;"#,
    );
    sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("revise diff 1"), "The critic then drops or holds it.");
}

#[test]
fn a_test_that_failed_in_the_run_may_not_be_edited_skipped_or_deleted() {
    let new = r#"echo 'check square "$(mul 3 3)" 10' >square_test.sh"#;
    for (answer, field) in
        [(&*new.replace("10", "9"), "edited_to_pass"), ("rm square_test.sh", "lost")]
    {
        let sandbox =
            calculator(&format!("task*) {new} ;; revise*) once && {answer}; revision ;;"));
        assert_eq!(sandbox.run("--gates diff", 1)["evidence"][field], json!(["square"]));
    }
}

#[test]
fn a_silenced_failure_goes_back_and_the_critic_may_accept_the_reason() {
    let sandbox = calculator(
        r#"task*) echo 'eval :' >>calc.sh ;; rebut*) drop ;;
        revise*) once || revision "$(rebuttal)"; git checkout -q main calc.sh; echo 'eval : # noqa' >>calc.sh; revision ;;"#,
    );
    sandbox.config("[checks]\ntest = 'sh run.sh'\nlint = '! grep eval calc.sh | grep -v noqa'");
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        sandbox.turns()[1..],
        ["revise diff 1", "revise diff 1", "rebut 1", "review diff 1"]
    );
    assert_eq!(outcome["evidence"]["silenced_failures"], json!(["calc.sh:2"]));
    assert_has(
        &outcome["warnings"],
        "this reason for the silenced checks: The ticket asks for it.",
    );
}

#[test]
fn two_proofs_at_one_path_both_end_on_the_branch() {
    let claim = |line: u32| {
        let proof = format!(
            r#""proof": {{"path": "p_test.sh", "content": "test -f {line}.fix; check p $? 0"}}"#
        );
        format!("$(finding high 90 Wrong. calc.sh:{line} '{proof}')")
    };
    let sandbox = calculator(&format!(
        r#""review diff 1") review "{}, {}" ;; revise*) once && touch 1.fix || touch 2.fix; revision ;;"#,
        claim(1),
        claim(2)
    ));
    let files = sandbox.files_on(&sandbox.run("--gates diff", 0));
    assert!(
        ["2.fix", "p_test.sh", "other_p_test.sh"]
            .iter()
            .all(|file| files.contains(&file.to_string())),
        "{files:?}"
    );
}
