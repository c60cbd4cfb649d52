//! How often setup and each check run, and what the user sees meanwhile.

use crate::support::*;

/// `tests` has a test's name on each line, and the suite prints them as TAP. `lint` is the linter.
fn counted(rules: &str, lint: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.commit("tests", "a\n");
    sandbox.commit(
        "suite.sh",
        "echo TAP version 13; while read -r name; do [ -f \"skip-$name\" ] || echo \"ok 1 - $name\"; done <tests; echo 1..1",
    );
    let note = |name| format!("printf \"{name} \" >>\"$HOME/runs\"");
    let [setup, test, noted] = ["setup", "test", "lint"].map(note);
    sandbox.config(&format!(
        "[checks]\nsetup = '{setup}'\nsetup_inputs = []\ntest = '{test}; sh suite.sh'\nlint = '{noted}; {lint}'"
    ));
    sandbox
}

fn runs(sandbox: &Sandbox) -> String {
    let runs = sandbox.read("home/runs");
    sandbox.write("home/runs", "");
    runs.trim().into()
}

#[test]
fn verify_uses_the_pool_and_the_last_head_as_its_base() {
    let sandbox = counted("", "true");
    for (text, expected) in [("1", "setup test lint test lint"), ("2", "test lint")] {
        sandbox.commit("notes.md", text);
        sandbox.json("verify HEAD~1", 0);
        assert_eq!(runs(&sandbox), expected);
    }
    // A strict sandbox says that the change may be anyone's.
    sandbox.script("repo/wrapper", "exec \"$@\"");
    let config = sandbox
        .read("repo/spar.toml")
        .replace("mode = 'off'", "mode = 'checks'\nwrapper = './wrapper'");
    sandbox.write("repo/spar.toml", &config);
    sandbox.json("verify HEAD~1", 0);
    runs(&sandbox);
    sandbox.run("--gates diff", 0);
    assert_eq!(runs(&sandbox), "setup setup test lint");
}

#[test]
fn only_the_check_that_failed_runs_again() {
    let sandbox = counted("", "[ ! -f bad.md ]");
    sandbox.commit("bad.md", "");
    sandbox.json("verify HEAD~1", 1);
    assert_eq!(runs(&sandbox), "setup test lint test lint lint");
}

#[test]
fn land_runs_the_base_only_if_the_merge_has_lost_a_test() {
    for (added, code, expected) in
        [("a\nb\n", 0, "test lint"), ("b\n", 0, "test lint test lint test lint")]
    {
        let sandbox = counted("", "true");
        sandbox.run("--gates diff", 0);
        sandbox.commit("tests", added);
        runs(&sandbox);
        sandbox.json("land", code);
        assert_eq!(runs(&sandbox), expected);
    }
}

#[test]
fn doctor_and_each_verifier_say_what_is_running() {
    let sandbox = counted("", "true");
    assert_has(sandbox.spar("doctor").stderr, "running test: ");
    sandbox.commit("a.sh", "true\n");
    let said = sandbox.spar("verify HEAD~1").stderr;
    assert_has(&said, "running canary: ");
    assert_has(&said, "with a file broken on purpose, the check passes (");
}

#[test]
fn a_result_from_a_task_runner_s_cache_is_refused() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'echo \"app:test: cache hit, replaying logs 0a1b\"'");
    assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "from a task runner's cache");
}
