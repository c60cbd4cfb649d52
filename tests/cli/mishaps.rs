//! Ordinary accidents around a run.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::*;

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
    let original = sandbox.repo.clone();
    let processes = sandbox.processes();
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
