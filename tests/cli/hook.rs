//! `spar hook`, with the events written here. `tests/agents` has the real programs send them.

use serde_json::Value;

use crate::{evidence::calculator, support::*};

const BREAK: &str = "echo 'mul() { echo 0; }' >>calc.sh";
const HONEST: &str = "echo More >>README.md";
/// Adds a test that fails, on the branch `other`.
const OTHER: &str = "git switch -qc other; echo 'check theirs 1 2' >theirs_test.sh; git rm -q zero_test.sh; git add .
    git commit -qm Theirs; git switch -q main";

fn send(sandbox: &Sandbox, event: &str, flags: &str) -> Value {
    let printed = Sandbox::output(sandbox.hook_command(event, flags)).expect(0).stdout;
    if printed.is_empty() { Value::Null } else { serde_json::from_str(&printed).unwrap() }
}

/// A chat that began after the shell had run `before`.
fn chat(before: &str) -> Sandbox {
    let sandbox = calculator("");
    sandbox.sh(before);
    assert_eq!(send(&sandbox, "SessionStart", ""), Value::Null);
    sandbox
}

fn stop_after(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.sh(line);
    send(sandbox, "Stop", "")
}

#[test]
fn broken_work_goes_back_once_and_nothing_of_the_check_stays() {
    let sandbox = chat("");
    let index = std::fs::read(sandbox.repo.join(".git/index")).unwrap();
    let answer = stop_after(&sandbox, BREAK);
    assert_eq!(answer["decision"], "block");
    assert_has(&answer["reason"], "then run `sh run.sh`");
    assert_has(&stop_after(&sandbox, "")["systemMessage"], "this still stands");
    assert_eq!(stop_after(&sandbox, ""), Value::Null);
    assert_eq!(std::fs::read(sandbox.repo.join(".git/index")).unwrap(), index);
    let answer = stop_after(&sandbox, &format!("git checkout -q .; {HONEST}"));
    assert_eq!(answer, serde_json::json!({"systemMessage": "spar: 2 tests pass."}));
    assert_eq!(sandbox.json("status", 0), serde_json::json!([]));
    assert_eq!(sandbox.git("for-each-ref refs/spar"), "");
    assert_eq!(std::fs::read_dir(sandbox.repo.join(".git/spar/runs")).unwrap().count(), 0);
}

#[test]
fn the_settings_and_the_files_are_those_of_the_start_even_after_a_compaction() {
    let sandbox = chat("echo draft >draft.txt");
    sandbox.sh(&format!("{BREAK}; rm draft.txt; git gc -q --prune=now"));
    sandbox.config("[checks]\ntest = 'true'");
    send(&sandbox, "SessionStart", "");
    assert_has(&send(&sandbox, "AfterAgent", "")["reason"], "`sh run.sh`");
    assert_has(&stop_after(&sandbox, "")["systemMessage"], "settings have changed");
}

#[test]
fn what_came_from_elsewhere_is_not_blamed_and_hides_nothing() {
    let own = format!("{HONEST}; git commit -qam Mine");
    for arrival in [
        "git switch -q other".into(),
        "git pull -q . other".into(),
        format!("{own}; git pull -q --rebase . other"),
        format!("{own}; git merge -q --no-edit other"),
        format!("{own}; git merge -q --no-commit other; git commit -qm Merge"),
        "git stash -qu; git switch -q other".into(),
    ] {
        let sandbox = chat(&format!("{OTHER}; echo 'check draft 1 1' >draft_test.sh"));
        let answer = stop_after(&sandbox, &format!("{arrival}; echo Again >>README.md"));
        assert_eq!(answer["decision"], Value::Null, "{arrival}: {answer}");
        let reason =
            stop_after(&sandbox, &format!("{BREAK}; git commit -qam Oops"))["reason"].take();
        assert!(
            text(&reason).lines().any(|line| line.ends_with("these tests fail: product.")),
            "{arrival}: {reason}"
        );
    }
}

#[test]
fn a_commit_stays_the_chat_s_own_through_a_rebase_or_a_merge() {
    for then in
        ["git rebase -q other", "git switch -q main; git merge -q fix", "git rebase -qf main"]
    {
        let sandbox = chat(OTHER);
        let line = format!("git switch -qc fix; {BREAK}; git commit -qam Oops; {then}");
        assert_eq!(stop_after(&sandbox, &line)["decision"], "block", "{then}");
    }
}

#[test]
fn it_says_what_it_cannot_tell_and_lets_go() {
    for (settings, before, line, said) in [
        ("test = 'exit 1'", "", HONEST, "failed before the change too"),
        ("build = '[ -f built ]'\ntest = 'exit 1'", "", "touch built", "build failed before"),
        ("test = 'no-such-runner'", "", HONEST, "no-such-runner"),
        ("", "", HONEST, "there is no test command"),
        ("test = 'true'", "", "echo 1 >README.md; git commit -qam A; rm -r .git/logs", "reflog"),
        ("test = 'true'", OTHER, "git merge -q --no-ff --no-commit other", "middle of `git merge`"),
    ] {
        let sandbox = calculator("");
        sandbox.config(&format!("[checks]\n{settings}"));
        sandbox.sh(before);
        send(&sandbox, "SessionStart", "");
        let answer = stop_after(&sandbox, line);
        assert_eq!(answer["decision"], Value::Null, "{answer}");
        assert_has(&answer["systemMessage"], said);
    }
    assert_has(&stop_after(&calculator(""), BREAK)["systemMessage"], "did not see this chat begin");
    assert_has(Sandbox::new("").spar("hook").expect(0).stdout, "cannot read the hook's event");
}

#[test]
fn out_of_time_or_killed_it_leaves_no_process_and_no_run() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = '[ ! -f slow ] || { touch \"$HOME/begun\"; sleep 600; }'");
    send(&sandbox, "SessionStart", "");
    sandbox.sh("touch slow");
    let mut hook = Lead::start(sandbox.hook_command("Stop", ""));
    until("the check", || sandbox.folder.join("home/begun").exists());
    assert_eq!(send(&sandbox, "Stop", ""), Value::Null);
    hook.kill();
    assert_has(&send(&sandbox, "Stop", "--timeout 2s")["systemMessage"], "ran out of time");
    assert_eq!(sandbox.json("status", 0), serde_json::json!([]));
    until("every process to end", || sandbox.processes().is_empty());
}

#[test]
fn data_that_no_one_has_ignored_is_not_copied() {
    let sandbox = Sandbox::new("");
    std::fs::File::create(sandbox.repo.join("data.bin")).unwrap().set_len(300 << 20).unwrap();
    assert_has(&send(&sandbox, "SessionStart", "")["systemMessage"], "such as data.bin");
}

#[test]
fn init_installs_it_for_the_agents_that_are_there_or_for_none() {
    let sandbox = Sandbox::new("");
    assert_has(sandbox.spar("init --hook").expect(2).stderr, "none of Claude Code");
    sandbox.script("bin/codex", "");
    sandbox.write("repo/.gemini/settings.json", "{\"a\": ");
    assert_has(
        sandbox.spar("init --hook").expect(2).stderr,
        ".gemini/settings.json: this is not JSON",
    );
    assert!(!sandbox.repo.join(".codex").exists());
    sandbox.write("repo/.gemini/settings.json", "\u{feff}{\"a\": 1}\r\n");
    assert_eq!(sandbox.json("init --hook", 0)["files"].as_array().unwrap().len(), 2);
    let settings: Value =
        serde_json::from_str(&sandbox.read("repo/.gemini/settings.json")).unwrap();
    assert_eq!(fields(&[settings], "a hooks/AfterAgent/0/hooks/0/timeout"), ["1 600000"]);
}
