//! No turn is paid for a failure that is not the work's.

use serde_json::json;

use crate::support::*;

/// A runner that prints TAP, with a test for each line of `cases`: a name, then a command.
const RUNNER: &str = r#"echo "TAP version 13"; n=0; code=0
while IFS='()' read -r name _ command; do
    n=$((n + 1))
    if (eval "$command") 2>/dev/null; then echo "ok $n - $name"; else echo "not ok $n - $name"; code=1; fi
done <cases.sh
echo "1..$n"; exit $code"#;
const ONCE: &str = r#"[ ! -f 1.txt ] || ! mkdir "$HOME/once""#;

fn with_cases(rules: &str, cases: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.commit("test.sh", RUNNER);
    sandbox.commit("cases.sh", cases);
    sandbox.config("[checks]\ntest = 'sh test.sh'");
    sandbox
}

#[test]
fn a_flake_is_named_and_costs_no_turn_unless_the_change_wrote_that_test() {
    let old = with_cases("task*) echo 'b() true' >>cases.sh ;;", &format!("a() {ONCE}\n"));
    let outcome = old.run("--gates diff", 0);
    assert_eq!(
        (&outcome["evidence"]["flaky"], &outcome["evidence"]["added"]),
        (&json!(["a"]), &json!(["b"]))
    );
    assert_has(old.prompt("review diff 1"), "These are flaky");
    assert_eq!(old.turns().len(), 2);

    for cases in ["a() true\n", "a() true\nb() true\n"] {
        let own = with_cases(
            &format!("task*) printf '%s\\n' 'a() true' 'b() {ONCE}' >cases.sh ;;"),
            cases,
        );
        own.run("--gates diff", 0);
        assert_has(
            own.prompt("revise diff 1"),
            "is flaky in tests that this change adds or edits: b",
        );
    }
}

#[test]
fn a_test_that_passes_only_on_what_its_first_run_left_is_not_flaky() {
    let sandbox = Sandbox::new("revise*) revision ;;");
    sandbox.commit(".gitignore", "left\n");
    sandbox.config("[checks]\ntest = '[ ! -f 1.txt ] || [ -f left ] || { touch left; exit 1; }'");
    sandbox.run("--gates diff", 1);
}

#[test]
fn a_flaky_acceptance_command_costs_no_worker() {
    let sandbox = Sandbox::new("");
    let plan = plan(&[("1", "1.txt", "None")])
        .replace("\n\n- [ ]", &format!("\n**Acceptance:** `{ONCE}`\n\n- [ ]"));
    sandbox.write("plan.md", &plan);
    let outcome = sandbox.json("build ../plan.md", 0);
    assert_eq!(
        (&outcome["evidence"]["flaky"], sandbox.inputs("task 1").len()),
        (&json!(["acceptance"]), 1)
    );
}

#[test]
fn a_suite_that_cannot_run_beside_itself_takes_turns() {
    let sandbox = Sandbox::new("");
    // The first holds the port until another has failed to get it.
    sandbox.config(
        r#"checks.test = '''cd "$HOME"; mkdir port || { touch clash; exit 1; }
           until [ -f clash ]; do sleep 0.05; done; rm -r port'''"#,
    );
    sandbox.tickets(3);
    let outcomes = sandbox.lines("batch ../tickets --gates diff --teams 3", 0);
    assert_eq!(fields(&outcomes, "usage/turns"), ["2"; 3]);
    assert_has(json!(outcomes), "checks now run one at a time");
}

#[test]
fn a_red_base_blocks_only_on_new_failures_when_asked() {
    let sandbox = with_cases("revise*) revision ;;", "net() false\nsum() [ ! -f 2.txt ]\n");
    assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "--no-new-failures");
    let outcome = sandbox.run("--no-new-failures", 0);
    let evidence = &outcome["evidence"];
    assert_eq!(
        (&evidence["known_failures"], &evidence["tests"]),
        (&json!(["net"]), &json!({"passed": 1, "failed": 1, "skipped": 0}))
    );
    for turn in sandbox.turns() {
        assert_has(sandbox.prompt(&turn), "these tests fail: net. That may stay so");
    }
    assert_has(sandbox.spar("resume").stdout, "no new failures: sh test.sh");

    sandbox.rules("task*) touch 2.txt ;; revise*) revision ;;");
    sandbox.config("[checks]\ntest = 'sh test.sh'\nno_new_failures = true");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "did not on the base: sum");
    sandbox.config("[checks]\ntest = 'sh test.sh'");
    sandbox.run("--gates diff --allow-failing-base", 1);
    assert_has(sandbox.prompt("task 1"), "these tests fail: net. It must pass");
}

#[test]
fn failures_that_cannot_be_told_apart_are_refused() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'false'");
    assert_has(
        sandbox.spar("run ../app-1.md --no-new-failures").expect(2).stderr,
        "no results per test",
    );
}

#[test]
fn a_failing_test_counts_though_the_exit_code_is_lost() {
    let sandbox = with_cases("revise*) revision ;;", "a() [ ! -f 1.txt ]\n");
    sandbox.config("[checks]\ntest = 'sh test.sh | cat'");
    assert_has(
        &sandbox.run("--gates diff", 1)["reason"],
        "exited with code 0, although tests failed",
    );
}

#[test]
fn a_missing_tool_is_found_before_the_suite_runs_and_by_the_doctor() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'touch \"$HOME/ran\"'\nlint = 'no-such-linter .'");
    let missing = "needs `no-such-linter`, which is not installed";
    let refusal = sandbox.spar("run ../app-1.md --allow-failing-base").expect(2).stderr;
    assert_has(refusal, &format!("{missing}\nhint: install it, or correct `lint`"));
    for args in &["doctor", "doctor --quick"] {
        assert_has(sandbox.spar(args).expect(1).stdout, missing);
    }
    assert!(!sandbox.folder.join("home/ran").exists());
}

#[test]
fn the_doctor_runs_the_checks_in_a_fresh_worktree_and_leaves_nothing() {
    let sandbox = with_cases("", "a() true\nb() [ -f uncommitted ]\n");
    sandbox.write("repo/uncommitted", "");
    let said = sandbox.spar("doctor").expect(0).stdout;
    assert_has(&said, "! test        `sh test.sh` exited with code 1");
    assert_has(&said, "1 passed, 1 failed");
    assert_has(&said, "these tests fail: b\n");
    assert_has(&said, ".git/spar/doctor/test.log\n");
    assert_has(sandbox.read("repo/.git/spar/doctor/test.log"), "not ok");
    assert!(!sandbox.spar("doctor --quick").stdout.contains("passed"));
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
}

#[test]
fn an_obstacle_stops_the_run_and_names_its_setting() {
    for (late, limits, expected) in [
        ("no-such-tool", "", "needs `no-such-tool`, which is not installed"),
        ("sleep 600", "idle_timeout = '3s'", "raise `idle_timeout`"),
        ("sleep 600", "check_budget = '1s'", "raise `check_budget`"),
    ] {
        let sandbox = Sandbox::new("revise*) rm 1.txt; touch 2.txt; revision ;;");
        sandbox.config(&format!("[checks]\ntest = '[ ! -f 1.txt ] || {late}'\n[limits]\n{limits}"));
        assert_has(&sandbox.run("--gates diff", 1)["reason"], expected);
        assert_eq!(sandbox.turns(), ["task 1"]);
        // The user may know that the work is to blame after all.
        sandbox.json("resume --answer 'Your change does that.'", 0);
        assert_eq!(sandbox.turns(), ["task 1", "revise diff 1", "review diff 1"]);
    }
}

#[test]
fn a_program_that_the_change_itself_calls_is_its_own_fault() {
    let sandbox = Sandbox::new("task*) echo ecko >a.sh ;; revise*) echo echo >a.sh ;;");
    sandbox.commit("a.sh", ":\n");
    sandbox.config("[checks]\ntest = 'sh a.sh'");
    sandbox.run("--gates diff", 0);
}

#[test]
fn an_implementer_that_cannot_fix_a_check_stops_the_run_at_once() {
    let sandbox = Sandbox::new(
        r#"revise*) revision '{"finding_index": 0, "reasoning": "I cannot fix this, because the database is down."}' ;;"#,
    );
    sandbox.config(r#"checks.test = '[ ! -f 1.txt ] || [ -f "$HOME/up" ]'"#);
    assert_has(
        &sandbox.run("--gates diff", 1)["reason"],
        "answers: I cannot fix this, because the database is down.",
    );
    assert_has(sandbox.prompt("revise diff 1"), "The run then stops for the user.");
    sandbox.json("resume", 1);
    sandbox.write("home/up", "");
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns(), ["task 1", "revise diff 1", "review diff 1"]);
}

#[test]
fn a_reload_takes_corrected_checks_and_keeps_every_turn() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = '[ ! -f 1.txt ]'");
    let stuck = sandbox.run("", 1);
    let paid = sandbox.turns().len();
    assert!(!sandbox.spar("resume").expect(1).stderr.contains("differs"));

    sandbox.config("[checks]\ntest = 'test -f README.md'\n[limits]\nconfidence = 50");
    assert_has(sandbox.spar("resume").expect(1).stderr, "resume with --reload");
    let reloaded = sandbox.spar("resume --reload --json").expect(0);
    assert_has(reloaded.stdout, &format!(r#""tree":{}"#, stuck["tree"]));
    assert_has(reloaded.stderr, "confidence: not reloaded");
    assert_eq!(sandbox.turns()[paid..], ["review diff 1"]);
}

#[test]
fn a_stricter_check_applies_to_work_that_has_been_approved_and_gets_fresh_tries() {
    let sandbox =
        Sandbox::new(r#""review diff 1") once && hang ;; revise*) echo fixed >1.txt; revision ;;"#);
    sandbox.start_and_hang("--gates diff").kill();
    sandbox.config("[checks]\ntest = '! grep -qs task 1.txt'");
    sandbox.json("resume --reload", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1", "revise diff 1", "review diff 1"]);

    // Here the review is finished, and the old checks' pass lies before it.
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding)" ;; revise*) once revise && revision "$(rebuttal)"; echo fixed >1.txt; revision ;; rebut*) once && hang; drop ;;"#,
    );
    sandbox.start_and_hang("--gates diff").kill();
    sandbox.config("[checks]\ntest = '! grep -qs task 1.txt'");
    sandbox.json("resume --reload", 0);
    assert_eq!(sandbox.turns()[4..], ["rebut 1", "revise diff 2", "review diff 2"]);
}

#[test]
fn a_budget_that_is_raised_keeps_the_worker_s_turn() {
    let sandbox = Sandbox::new("");
    sandbox.write(
        "plan.md",
        &plan(&[("1", "1.txt", "None")])
            .replace("\n\n- [ ]", "\n**Acceptance:** `sleep 2`\n\n- [ ]"),
    );
    sandbox.config("[limits]\ncheck_budget = '10ms'");
    assert_has(&sandbox.json("build ../plan.md", 1)["reason"], "check_budget");
    sandbox.config("");
    sandbox.json("resume --reload", 0);
    assert_eq!(sandbox.inputs("task 1").len(), 1);
}

#[test]
fn a_reload_that_is_wrong_too_buys_no_turn() {
    let sandbox = Sandbox::new("");
    sandbox.config("checks.test = '[ ! -f 1.txt ] || no-such-tool'");
    sandbox.run("--gates diff", 1);
    sandbox.config("checks.test = 'test -f no-such-file'");
    assert_has(&sandbox.json("resume --reload", 1)["reason"], "it fails on the base too");
    assert_eq!(sandbox.turns(), ["task 1"]);
}

#[test]
fn a_setup_that_has_stopped_working_on_the_base_too_buys_no_turn() {
    let sandbox = Sandbox::new(r#"task*) touch "$HOME/outage" ;;"#);
    sandbox.config("[checks]\nsetup = '[ ! -f \"$HOME/outage\" ]'\ntest = 'true'");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "now fails on the base too");
    std::fs::remove_file(sandbox.folder.join("home/outage")).unwrap();
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
}

#[test]
fn a_tool_that_the_base_does_without_is_not_the_cause() {
    let sandbox = Sandbox::new("revise*) rm 1.txt; touch 2.txt; revision ;;");
    sandbox.commit("test.sh", "optional-tool\n[ ! -f 1.txt ]\n");
    sandbox.config("checks.test = 'sh test.sh'");
    sandbox.run("--gates diff", 0);
}

#[test]
fn a_resume_does_not_let_a_new_flaky_test_pass_by_luck() {
    let flaky = r#"b() [ ! -f 1.txt ] || ! mkdir "$HOME/$(grep -c "" 1.txt)""#;
    let sandbox = with_cases(&format!("task*) echo '{flaky}' >>cases.sh ;;"), "a() true\n");
    sandbox.run("--gates diff", 1);
    assert_has(&sandbox.json("resume", 1)["reason"], "is flaky in tests that this change adds");
}

#[test]
fn a_proof_that_the_budget_cuts_short_buys_no_turn() {
    let claim = r#"'"proof": {"path": "b_test.sh", "content": "[ -f fix ] && sleep 600"}'"#;
    let sandbox = Sandbox::new(&format!(
        r#""review diff 1") review "$(finding high 90 Wrong 1.txt:1 {claim})" ;; revise*) touch fix ;;"#
    ));
    sandbox.commit("a_test.sh", ":\n");
    sandbox.config(
        "checks.test = 'for t in *_test.sh; do sh $t || exit 1; done'\nlimits.check_budget = '4s'",
    );
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "raise `check_budget`");
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1", "revise diff 1"]);
}
