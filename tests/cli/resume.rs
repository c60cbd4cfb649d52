//! Going on after a crash, a pause or a dead end.

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use crate::support::*;

const NEVER_SATISFIED: &str = r#""review diff"*) review "$(finding)" ;;"#;

#[test]
fn a_cut_off_turn_s_edits_are_saved_and_it_starts_clean() {
    for (turn, path) in [("draft spec", ".spar/spec.md"), ("task 1", "half.txt")] {
        let sandbox = Sandbox::new(&format!(
            r#""{turn}") test ! -e {path} || exit 1; once && {{ echo half >{path}; hang; }} ;;"#
        ));
        sandbox.start_and_hang("").kill();
        until("every process to end", || sandbox.processes().is_empty());
        assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "spar resume");

        let outcome = sandbox.json("resume", 0);
        assert_eq!((sandbox.calls("start").len(), sandbox.calls("end").len()), (7, 6));
        assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
        let saved = sandbox.git("for-each-ref --format=%(refname) refs/spar/*/saved/*");
        assert_has(&outcome["warnings"], &saved);
        assert_eq!(sandbox.git(&format!("show {saved}:{path}")), "half");
    }
}

#[test]
fn a_turn_that_finished_unseen_is_not_paid_for_again() {
    let sandbox = Sandbox::new(
        r#"task*) echo >"$FOLDER/hanging"; until [ -f "$FOLDER/go" ]; do sleep 0.05; done ;;"#,
    );
    let mut lead = sandbox.start_and_hang("--gates diff");
    let folder = text(&sandbox.mail("--type task.assignment")[0]["files"]).to_owned();
    lead.signal(SIGSTOP);
    sandbox.write("go", "");
    until("the report", || !sandbox.read(&format!("{folder}/report.json")).is_empty());
    lead.kill();
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
}

#[test]
fn a_kill_between_commit_and_journal_doubles_nothing() {
    let sandbox = Sandbox::new("");
    sandbox.script(
        "repo/.git/hooks/post-commit",
        r#"[ -f "$HOME/../hanging" ] || { echo >"$HOME/../hanging"; sleep 600; }"#,
    );
    sandbox.start_and_hang("--gates diff").kill();
    sandbox.json("resume", 0);
    assert_eq!(
        (sandbox.git("log --format=%s main..spar/app-1").as_str(), sandbox.turns().len()),
        ("Add a file", 2)
    );
}

#[test]
fn a_suspended_lead_blames_no_one() {
    let sandbox =
        Sandbox::new(r#"task*) echo >"$FOLDER/hanging"; sleep 4; echo >"$FOLDER/late" ;;"#);
    sandbox.config("[limits]\nheartbeat_timeout = '3s'\nretries = 0");
    let mut lead = sandbox.start_and_hang("--gates diff");
    lead.signal(SIGSTOP);
    until("the worker", || !sandbox.read("late").is_empty());
    lead.signal(SIGCONT);
    assert_eq!((lead.wait(), sandbox.turns().len()), (0, 2));
}

#[test]
fn fresh_starts_over_and_a_deleted_worktree_is_no_loss() {
    let sandbox = Sandbox::new("review*) once && hang ;;");
    sandbox.start_and_hang("--gates diff").kill();
    let first = sandbox.json("status", 0)[0]["run"].clone();
    assert_eq!(sandbox.run("--gates diff --fresh", 0)["branch"], "spar/app-1-2");

    std::fs::remove_dir_all(sandbox.folder.join("home/.local")).unwrap();
    sandbox.git("gc -q --prune=now");
    let outcome = sandbox.json(&format!("resume {}", &text(&first)[2..10]), 0);
    assert_eq!(
        (sandbox.files_on(&outcome), sandbox.inputs("task 1").len()),
        (vec!["1.txt".into(), "README.md".into()], 2)
    );
    assert_eq!(sandbox.json(&format!("resume {}", text(&first)), 0), outcome);
}

#[test]
fn a_stuck_run_stays_stuck_for_free_until_it_is_answered() {
    let sandbox = Sandbox::new(NEVER_SATISFIED);
    let stuck = sandbox.run("", 1);
    let paid = sandbox.turns().len();
    let again = sandbox.json("resume", 1);
    assert_eq!(
        (&again["reason"], &again["log_entries"], sandbox.turns().len()),
        (&stuck["reason"], &stuck["log_entries"], paid)
    );

    sandbox.rules(r#""review diff 4") review "$(finding)" ;;"#);
    let outcome = sandbox.json("resume --answer 'Empty means zero.'", 0);
    assert_eq!(
        sandbox.turns()[paid..],
        ["revise diff 3", "review diff 4", "revise diff 4", "review diff 5"]
    );
    assert_has(sandbox.prompt("revise diff 3"), "Empty means zero.");
    assert_has(sandbox.prompt("review diff 5"), "Empty means zero.");
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
    assert_eq!(outcome["warnings"].to_string(), "[]");
    assert!(!sandbox.git("log --format=%s spar/app-1").contains("Hand"));
    sandbox.spar("resume --answer More").expect(2);
}

#[test]
fn a_person_s_commits_are_adopted_and_reviewed() {
    let sandbox = Sandbox::new(NEVER_SATISFIED);
    sandbox.run("--gates diff", 1);
    let paid = sandbox.turns().len();
    sandbox.git("switch -q spar/app-1");
    sandbox.commit(".github/workflows/ci.yml", "mine\n");
    let mine = sandbox.git("rev-parse HEAD");
    assert_has(sandbox.spar("resume").expect(2).stderr, "spar/app-1 is checked out");
    assert_eq!(sandbox.git("rev-parse HEAD"), mine);

    sandbox.git("switch -q main");
    sandbox.rules("");
    let outcome = sandbox.json("resume", 0);
    assert_eq!(sandbox.turns()[paid..], ["review diff 4"]);
    assert_has(sandbox.prompt("review diff 4"), "+mine");
    assert_eq!(sandbox.files_on(&outcome), [".github/workflows/ci.yml", "1.txt", "README.md"]);
    sandbox.git(&format!("merge-base --is-ancestor {mine} spar/app-1"));
}

#[test]
fn a_pause_lets_the_user_read_and_an_edit_voids_the_approval() {
    let sandbox = Sandbox::new("");
    assert_eq!(sandbox.run("--pause-after spec", 130)["reason"], "paused after the spec gate");
    assert_eq!(gates(&sandbox.json("resume", 0)), "spec 1/0, plan 1/0, diff 1/0");
    assert_eq!(sandbox.turns().len(), 6);

    let paused = sandbox.run("--pause-after plan", 130);
    let edited = plan(&[("7", "7.txt", "None")]).replace('\n', "\r\n");
    sandbox.write(&format!("{}/.spar/plan.md", text(&paused["worktree"])), &edited);
    let outcome = sandbox.json("resume", 0);
    assert_eq!(sandbox.turns()[10..], ["review plan 2", "task 7", "review diff 1"]);
    assert_eq!(outcome["warnings"].to_string(), "[]");
}

#[test]
fn time_for_which_everything_was_frozen_is_not_an_agent_s_silence() {
    let sandbox = Sandbox::new(
        r#"review*) echo >>"$FOLDER/hanging"; until [ -f "$FOLDER/woken" ]; do echo . >&2; sleep 1; done ;;"#,
    );
    sandbox.config("[limits]\ncritic_timeout = '4s'");
    let mut lead = sandbox.start_and_hang("--gates diff");
    let all = sandbox.processes();
    for process in &all {
        signal(process.pid, SIGSTOP);
    }
    std::thread::sleep(std::time::Duration::from_secs(5));
    // The agent wakes last, so that its actor has looked at the clock by then.
    let (agent, rest): (Vec<_>, Vec<_>) =
        all.iter().partition(|one| !one.command.contains(env!("CARGO_BIN_EXE_spar")));
    for process in &rest {
        signal(process.pid, SIGCONT);
    }
    std::thread::sleep(std::time::Duration::from_millis(200));
    sandbox.write("woken", "");
    for process in &agent {
        signal(process.pid, SIGCONT);
    }
    assert_eq!((lead.wait(), sandbox.turns().len()), (0, 2));
}
