//! Ordinary accidents around a run.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::*;

fn with_stash(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.write("repo/README.md", "A private draft\n");
    sandbox.write("repo/notes.txt", "Private notes\n");
    sandbox.git("stash push -q -u -m Draft");
    sandbox
}

#[test]
fn the_users_stash_stays_theirs_and_off_the_branch() {
    for (action, warning) in [
        ("git stash; git stash pop", "took \\\"On main: Draft\\\" from your stash"),
        ("git stash apply; git commit -qam Mine", "were kept off the branch"),
        ("git stash clear", "It was put back"),
        ("echo x >>README.md; git stash", "left edits in your stash"),
    ] {
        let sandbox = with_stash(&format!("task*) ({action}) >&2 ;;"));
        let before = sandbox.git("stash list --format=%H%gs");
        let outcome = sandbox.run("--gates diff", 0);
        assert_has(&outcome["warnings"], warning);
        assert_eq!(sandbox.git("stash list --format=%H%gs"), before, "{action}");
        assert_eq!(sandbox.git("log --format= --name-only main..spar/app-1"), "1.txt", "{action}");
    }
}

#[test]
fn a_turn_that_builds_on_the_users_stash_is_void() {
    for action in ["git stash pop", "git stash apply", "git checkout stash@{0} -- ."] {
        let sandbox =
            with_stash(&format!("task*) once && {action} >&2 && echo Mixed >>README.md ;;"));
        sandbox.run("--gates diff", 0);
        assert_has(sandbox.prompt("task 1"), "mixed the user's stash");
        assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
        assert_eq!(sandbox.git("stash list --format=%gs"), "On main: Draft");
    }
}

#[test]
fn a_pop_that_conflicts_keeps_the_entry_and_is_void_too() {
    let sandbox = with_stash("task*) once && (git stash; git stash pop) >&2 ;;");
    sandbox.commit("README.md", "Newer\n");
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
}

#[test]
fn one_workers_turn_leaves_anothers_entry_alone() {
    let sandbox = with_stash(
        r#""task 1") echo x >1.txt; git stash -qu; touch "$FOLDER/stashed"
                     until [ -d "$RECORDS/once-3" ]; do sleep 0.01; done; git stash pop -q; outcome ;;
           "task 2") until [ -f "$FOLDER/stashed" ]; do sleep 0.01; done; git stash list >&2 ;;
           "task 3") once 3 ;;"#,
    );
    sandbox.config("[checks]\ntest = 'true'\n[limits]\nworkers = 2");
    let outcome =
        sandbox.build(&[("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "None")], 0);
    assert_eq!(outcome["warnings"].to_string(), "[]");
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "2.txt", "3.txt", "README.md"]);
}

#[test]
fn an_agents_own_stash_and_pop_pass_in_silence() {
    let sandbox = with_stash("task*) echo x >>README.md; (git stash; git stash pop) >&2 ;;");
    assert_eq!(sandbox.run("--gates diff", 0)["warnings"].to_string(), "[]");
    assert_eq!(sandbox.git("show spar/app-1:README.md"), "# Sample\nx");
}

#[test]
fn after_a_kill_an_agents_settings_are_undone_and_the_users_own_stay() {
    let sandbox = with_stash(
        "task*) once && { git config user.email bot@example.invalid; git config --global user.name Bot
                          git remote add theirs x; git stash drop -q; hang; } ;;",
    );
    let mut lead = sandbox.start_and_hang("--gates diff");
    sandbox.git("config pull.rebase true");
    lead.kill();
    sandbox.json("status", 0);
    assert_eq!(sandbox.git("stash list --format=%gs"), "On main: Draft");
    let warnings = sandbox.json("resume", 0)["warnings"].to_string();
    assert_has(&warnings, "undone: remote.theirs.fetch, remote.theirs.url, user.email, user.name.");
    assert_has(&warnings, "during a turn of the worker:1: pull.rebase.");
    let now = [
        "config user.email",
        "config user.name",
        "config pull.rebase",
        "remote",
        "stash list --format=%gs",
    ];
    assert_eq!(
        now.map(|args| sandbox.git(args)),
        ["test@example.invalid", "Test", "true", "", "On main: Draft"]
    );
}

#[test]
fn a_moved_repository_keeps_its_worktrees_and_their_edits() {
    for config in ["", "[paths]\nworktrees = '.git/inside'"] {
        let mut sandbox = Sandbox::new("task*) once && { echo half >half.txt; hang; } ;;");
        sandbox.config(config);
        sandbox.start_and_hang("--gates diff").kill();
        let old = std::mem::replace(&mut sandbox.repo, sandbox.folder.join("moved"));
        fs::rename(&old, &sandbox.repo).unwrap();
        let outcome = sandbox.json("resume", 0);
        assert_has(&outcome["warnings"], "were put aside as");
        let saved = sandbox.git("for-each-ref --format=%(refname) refs/spar/*/saved/*");
        assert_eq!(
            (sandbox.git(&format!("show {saved}:half.txt")).as_str(), old.exists()),
            ("half", false)
        );
        let first = &sandbox.mail("--type task.assignment")[0]["seq"];
        assert_has(sandbox.spar(&format!("show {first} --prompt")).expect(0).stdout, "Add 1.txt.");
    }
}

#[test]
fn a_copy_leaves_the_original_and_its_live_run_alone() {
    let mut sandbox = Sandbox::new("task*) once && hang ;;");
    let mut lead = sandbox.start_and_hang("--gates diff");
    let (original, processes) = (sandbox.repo.clone(), sandbox.processes());
    Sandbox::output(sandbox.command("cp", "-R . ../copy")).expect(0);
    sandbox.repo = sandbox.folder.join("copy");
    let outcome = sandbox.json("resume", 0);
    assert_has(&outcome["warnings"], "This repository is a copy");
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
    sandbox.spar("clean --yes").expect(0);
    assert_eq!(sandbox.processes(), processes);

    sandbox.repo = original;
    assert_eq!(sandbox.git("rev-parse spar/app-1"), sandbox.git("rev-parse main"));
    lead.signal(Signal::SIGTERM);
    lead.wait();
    assert_eq!(sandbox.json("resume", 0)["warnings"].to_string(), "[]");
}

#[test]
fn a_kill_before_the_branch_is_made_keeps_its_name() {
    let sandbox = Sandbox::new("");
    let mut command = sandbox.spar_command("run ../app-1.md --gates diff");
    command.env("SPAR_FREEZE_AT", "2");
    let mut lead = Lead::start(command);
    until("the first commit", || sandbox.processes().iter().any(|process| process.is_frozen));
    lead.kill();
    assert_eq!(sandbox.git("branch --list spar/*"), "");
    assert_eq!(sandbox.run("--gates diff --fresh", 0)["branch"], "spar/app-1-2");
    let first = sandbox.json("status", 0)[1]["run"].take();
    assert_eq!(sandbox.json(&format!("resume {first}"), 0)["branch"], "spar/app-1");
}

#[test]
fn a_log_line_is_written_once_whichever_side_of_it_a_lead_dies() {
    let sandbox = Sandbox::new("review?diff*) once && hang ;;");
    sandbox.start_and_hang("").kill();
    let log = sandbox.read("repo/.git/spar/pipeline.log");
    sandbox.write("repo/.git/spar/pipeline.log", log.split_inclusive('\n').next().unwrap());
    let outcome = sandbox.json("resume", 0);
    let log = sandbox.read("repo/.git/spar/pipeline.log");
    assert_eq!(serde_json::json!(log.lines().collect::<Vec<_>>()), outcome["log_entries"]);
}

#[test]
fn a_diff_over_the_limit_goes_back_before_any_review() {
    let sandbox = Sandbox::new(
        "task*) yes 0123456789abcde | head -c 34000000 >debug.log ;; revise*) rm debug.log ;;",
    );
    sandbox.config("[review]\npanel = 'auto'");
    assert_eq!(sandbox.files_on(&sandbox.run("--gates diff", 0)), ["1.txt", "README.md"]);
    assert_has(sandbox.prompt("revise diff 1"), "debug.log (33203 KiB)");
}

#[test]
fn the_front_matter_can_permit_a_protected_path() {
    let sandbox = Sandbox::new("task*) echo x >AGENTS.md ;;");
    sandbox.write("app-1.md", "\u{feff}---\r\nAllow:\r\n  - AGENTS.md\r\n---\r\nAdd 1.txt.\r\n");
    assert_has(&sandbox.run("--gates diff", 0)["warnings"], "with the user's permission");
    sandbox.write("app-1.md", "---\nallow: ['a[']\n---\nAdd 1.txt.\n");
    assert_has(
        sandbox.spar("run ../app-1.md").expect(2).stderr,
        "`allow` in the ticket's front matter",
    );
}

/// Runs spar through `sh`, after `before`.
fn through_shell(sandbox: &Sandbox, before: &str, args: &str) -> Output {
    let spar = shlex::try_quote(env!("CARGO_BIN_EXE_spar")).unwrap();
    sandbox.write("start.sh", &format!("{before} {spar} {args}"));
    Sandbox::output(sandbox.command("sh", "../start.sh"))
}

#[test]
fn a_batch_fits_its_teams_to_the_limit_on_open_files() {
    let sandbox = Sandbox::new("");
    sandbox.tickets(12);
    let ended =
        through_shell(&sandbox, "ulimit -n 130; exec", "batch ../tickets --gates diff --teams 12");
    assert_has(ended.expect(0).stderr, "leaves room for 2 teams, not 12");
}

#[test]
fn read_only_folders_stop_neither_a_run_nor_clean() {
    let lock = "mkdir -p cache/$$/m && touch cache/$$/m/f && chmod -R a-w cache/$$";
    let sandbox = Sandbox::new(&format!(
        "task*) {lock}; once && {{ mkdir x; touch x/y; chmod a-w x; exit 1; }} ;;"
    ));
    sandbox.commit(".gitignore", "cache\n");
    sandbox.config(&format!("[checks]\ntest = '{lock}'"));
    sandbox.link("setpriv");
    // Root may write anywhere, unless it gives that up.
    let is_root =
        Sandbox::output(sandbox.command("sh", "-c 'chmod a-w ../tmp; touch ../tmp/x'")).code == 0;
    Sandbox::output(sandbox.command("chmod", "u+w ../tmp")).expect(0);
    let before = if is_root { "setpriv --bounding-set -dac_override" } else { "" };
    through_shell(&sandbox, before, "run ../app-1.md --gates diff").expect(0);
    through_shell(&sandbox, before, "clean --yes").expect(0);
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
    assert_eq!(
        fs::read_dir(sandbox.folder.join("home/.local/state/spar/worktrees")).unwrap().count(),
        0
    );
}

#[test]
#[ignore = "needs git-crypt"]
fn files_under_git_crypt_are_plain_in_worktrees_and_encrypted_on_the_branch() {
    let sandbox = Sandbox::new("task*) echo more >>secret.txt ;;");
    sandbox.link("git-crypt");
    sandbox.git("crypt init");
    sandbox.commit(".gitattributes", "secret.txt filter=git-crypt diff=git-crypt\n");
    sandbox.commit("secret.txt", "plain\n");
    sandbox.config("[checks]\ntest = 'grep -q plain secret.txt'");
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("cat-file --filters spar/app-1:secret.txt"), "plain\nmore");
    assert_ne!(sandbox.git("cat-file -s spar/app-1:secret.txt"), "11");
    sandbox.spar("clean --yes").expect(0);
    sandbox.git("switch spar/app-1");
}
