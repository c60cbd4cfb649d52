//! The checks that the lead runs itself.

use crate::support::*;

#[test]
fn a_failure_goes_back_three_times_with_its_output() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'test ! -f 1.txt || { echo \"it\" \"broke\" >&2; exit 4; }'");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed: test");
    assert_eq!(sandbox.turns(), ["task 1", "revise diff 1", "revise diff 1", "revise diff 1"]);
    assert_has(sandbox.prompt("revise diff 1"), "exited with code 4:\nit broke");
}

#[test]
fn checks_run_again_before_every_review() {
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding)" ;; "revise diff 2") echo fixed >1.txt; revision ;;"#,
    );
    sandbox.config("[checks]\nlint = '! grep -qs Revised 1.txt'");
    sandbox.run("--gates diff", 0);
    assert_eq!(
        sandbox.turns(),
        ["task 1", "review diff 1", "revise diff 1", "revise diff 2", "review diff 2"]
    );
}

#[test]
fn a_red_base_costs_nothing_and_leaves_nothing() {
    let sandbox = Sandbox::new("");
    for (checks, hint) in [
        ("test = 'test -f 1.txt'", "--allow-failing-base"),
        ("setup = 'exit 9'", "`setup` under [checks]"),
    ] {
        sandbox.config(&format!("[checks]\n{checks}"));
        assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, hint);
        assert_eq!(
            (sandbox.turns().len(), sandbox.json("status", 0).to_string()),
            (0, "[]".into())
        );
        assert_eq!(sandbox.git("for-each-ref --format=%(refname)"), "refs/heads/main");
        assert_eq!(sandbox.git("worktree list").lines().count(), 1);
    }
    sandbox.config("[checks]\ntest = 'test -f 1.txt'");
    assert_has(
        sandbox.spar("run ../app-1.md --allow-failing-base").expect(0).stderr,
        "on the base, test",
    );
}

#[test]
fn only_the_base_s_results_are_shared_and_only_for_a_day_in_one_environment() {
    let mut sandbox = Sandbox::new("");
    let runs = |sandbox: &Sandbox, test: &str| {
        sandbox.config(&format!("[checks]\ntest = '{test} >>\"$HOME/runs\"'"));
        sandbox.run("--gates diff", 0);
        sandbox.read("home/runs").lines().count()
    };
    assert_eq!(["echo a", "echo a", "echo b"].map(|test| runs(&sandbox, test)), [2, 3, 5]);
    sandbox.env.push(("SKIP_DB_TESTS".into(), "1".into()));
    assert_eq!([runs(&sandbox, "echo b"), runs(&sandbox, "echo b")], [7, 8]);
    let journal = rusqlite::Connection::open(sandbox.repo.join(".git/spar/journal.db")).unwrap();
    journal.execute("UPDATE baselines SET second = second - 25 * 60 * 60", []).unwrap();
    assert_eq!(runs(&sandbox, "echo b"), 10);
}

#[test]
fn confident_skips_the_tests_but_not_lint_or_the_critic() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'false'\nlint = 'true'");
    let outcome = sandbox.run("--gates diff --confident", 0);
    assert_eq!(
        (outcome["checks"].to_string(), gates(&outcome)),
        (r#"["true"]"#.into(), "diff 1/0".into())
    );
    assert_has(&outcome["warnings"], "--confident");
    assert_has(sandbox.prompt("review diff 1"), "No tests were run");
}

#[test]
fn a_project_with_no_checks_is_told_so() {
    let sandbox = Sandbox::new("");
    sandbox.config("");
    assert_has(
        sandbox.spar("run ../app-1.md --gates diff").expect(0).stdout,
        "This project has no checks",
    );
}

#[test]
fn checks_are_found_on_the_base_and_an_agent_cannot_choose_others() {
    let sandbox = Sandbox::new(r#"task*) rm Makefile; echo "[checks]" >spar.toml ;;"#);
    sandbox.config("");
    sandbox.script("bin/make", "test -f Makefile");
    sandbox.commit("Makefile", "test:\n");
    assert_has(
        &sandbox.run("--gates diff", 1)["reason"],
        "quality-check failed: test (`make test`)",
    );
}

#[test]
fn what_setup_and_checks_leave_is_not_committed() {
    let sandbox = Sandbox::new(r#""review diff 1") review "$(finding)" ;;"#);
    sandbox.config(
        "[checks]\nsetup = 'mkdir \"my [deps]\" && echo >>\"my [deps]/lib\"'\n\
         test = 'test -f my*/lib && touch litter && echo litter >>README.md'",
    );
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
    assert_eq!(outcome["evidence"]["unstable"].to_string(), r#"["README.md"]"#);
}

#[test]
fn a_check_that_hangs_is_stopped_by_silence_or_by_the_budget() {
    let sandbox = Sandbox::new("");
    sandbox
        .config("[checks]\ntest = 'test ! -f 1.txt || sleep 600'\n[limits]\ncheck_budget = '2s'");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "the check_budget of 2s is spent");
    assert_eq!(sandbox.turns(), ["task 1"]);

    sandbox.config("[checks]\ntest = 'sleep 600'\n[limits]\nidle_timeout = '200ms'");
    assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "was silent for 200ms");
    sandbox.assert_no_process();
}

#[test]
fn a_commit_hook_applies_and_its_refusal_loses_nothing() {
    let sandbox = Sandbox::new("");
    sandbox.script("repo/.git/hooks/pre-commit", "echo not today; exit 1");
    let outcome = sandbox.run("--gates diff", 1);
    assert_has(&outcome["reason"], "not today");
    assert_eq!(sandbox.git("show spar/app-1:1.txt"), "task 1\nRevised.\nRevised.");

    sandbox.script("repo/.git/hooks/pre-commit", "echo formatted >1.txt; git add 1.txt");
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns(), ["task 1", "revise diff 1", "revise diff 1", "review diff 1"]);
    assert_has(sandbox.prompt("review diff 1"), "+formatted");
}

#[test]
fn a_check_cannot_pass_on_a_file_that_git_ignores() {
    let sandbox = Sandbox::new("task*) mkdir lib; echo >lib/util ;;");
    sandbox.commit(".gitignore", "lib/\ncache/\n");
    sandbox.config("[checks]\nsetup = 'mkdir cache; touch cache/x'\ntest = 'test -f cache/x && { test ! -f 1.txt || test -f lib/util; }'");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed");
    assert_has(sandbox.prompt("revise diff 1"), "exited with code 1");
    assert_has(
        &sandbox.inputs("revise diff 1")[0]["message"],
        "the checks did not have them: lib/]",
    );
}

#[test]
fn a_plain_resume_sees_that_an_outside_cause_is_fixed() {
    let sandbox = Sandbox::new("revise*) revision ;;");
    sandbox.config(r#"checks.test = 'echo $$; test ! -f 1.txt || test -f "$HOME/up"'"#);
    sandbox.run("--gates diff", 1);
    sandbox.json("resume", 1);
    sandbox.write("home/up", "");
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns()[3..], ["revise diff 1", "review diff 1"]);
}

#[test]
fn a_formatter_that_fixes_and_refuses_gets_a_second_commit() {
    let sandbox = Sandbox::new("");
    sandbox.script(
        "repo/.git/hooks/pre-commit",
        "grep -q formatted 1.txt || { echo formatted >1.txt; exit 1; }",
    );
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("show spar/app-1:1.txt"), "formatted");
}
