//! `spar land`

use crate::support::*;

/// With a run that has succeeded, in two commits.
fn ready(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(r#""review diff 1") review "$(finding)" ;;"#);
    sandbox.config("[checks]\ntest = '! test -f 1.txt -a -f clash.txt'");
    sandbox.run("--gates diff", 0);
    sandbox.rules(rules);
    sandbox.write("records/calls", "");
    sandbox
}

fn count(sandbox: &Sandbox) -> String {
    sandbox.git("rev-list --count main")
}

#[test]
fn a_base_that_has_not_moved_is_moved_forward_once() {
    let sandbox = ready("");
    sandbox.write("repo/README.md", "mine\n");
    for _ in 0..2 {
        assert_has(sandbox.spar("land").expect(0).stdout, "app-1 has landed on main");
        assert_eq!(sandbox.git("rev-parse main"), sandbox.git("rev-parse spar/app-1"));
    }
    assert_eq!(sandbox.git("status --porcelain"), " M README.md");
    assert_eq!(sandbox.read("repo/1.txt"), "task 1\nRevised.\n");
}

#[test]
fn a_base_that_has_moved_is_checked_with_the_work_and_costs_no_turn() {
    for (flags, commits) in [("", "5"), ("--squash", "3")] {
        let sandbox = ready("");
        sandbox.commit("other.txt", "");
        assert_has(sandbox.spar("status app-1").stdout, "main has 1 commit that");
        let checks = sandbox.mail("--type supervision.check").len();
        sandbox.spar(&format!("land {flags}")).expect(0);
        assert!(sandbox.mail("--type supervision.check").len() > checks);
        assert_eq!(sandbox.git("ls-tree --name-only main"), "1.txt\nREADME.md\nother.txt");
        assert_eq!((&*count(&sandbox), sandbox.turns().len()), (commits, 0));
    }
}

#[test]
fn a_conflict_goes_to_the_team_and_through_the_gate() {
    let sandbox = ready("revise*) grep -q '^<<<<<<<' 1.txt && echo both >1.txt; revision ;;");
    sandbox.commit("1.txt", "theirs\n");
    sandbox.spar("land").expect(0);
    assert_eq!(sandbox.read("repo/1.txt"), "both\n");
    let turns = sandbox.turns();
    assert_eq!(turns.len(), 2, "{turns:?}");
    assert_has(sandbox.prompt(&turns[1]), "+both");
}

#[test]
fn markers_that_are_left_in_never_land() {
    let sandbox = ready("revise*) revision ;;");
    sandbox.commit("1.txt", "theirs\n");
    sandbox.spar("land").expect(1);
    assert_eq!((&*count(&sandbox), &*sandbox.read("repo/1.txt")), ("2", "theirs\n"));
}

#[test]
fn a_merged_tree_that_fails_lands_only_when_it_is_mended() {
    let sandbox = ready("revise*) revision ;;");
    sandbox.commit("clash.txt", "");
    assert_has(sandbox.spar("land --squash").expect(1).stderr, "Nothing was landed");
    assert_eq!((&*count(&sandbox), &*sandbox.git("status --porcelain")), ("2", ""));
    sandbox.rules("revise*) rm clash.txt; revision ;;");
    sandbox.spar("say -m 'Remove clash.txt'").expect(0);
    assert_eq!(count(&sandbox), "2");
    sandbox.spar("land --squash").expect(0);
    assert_eq!(sandbox.git("ls-tree --name-only main"), "1.txt\nREADME.md");
}

#[test]
fn uncommitted_work_that_is_in_the_way_stays() {
    for is_ignored in [false, true] {
        let sandbox = ready("");
        sandbox.git("config merge.autoStash true");
        sandbox.write("repo/1.txt", "mine\n");
        is_ignored.then(|| sandbox.write("repo/.git/info/exclude", "1.txt\nspar.toml\n"));
        assert_has(sandbox.spar("land").expect(2).stderr, "1.txt");
        assert_eq!((&*count(&sandbox), &*sandbox.read("repo/1.txt")), ("1", "mine\n"));
    }
}

#[test]
fn a_follow_up_lands_on_its_own_squash_and_on_a_branch_that_is_not_checked_out() {
    let sandbox = ready("");
    sandbox.git("switch -qc elsewhere");
    sandbox.spar("land --squash").expect(0);
    sandbox.spar("say -m 'Add a line'").expect(0);
    sandbox.spar("land").expect(0);
    assert_eq!(sandbox.git("show main:1.txt"), "task 1\nRevised.\nRevised.");
    assert_eq!((&*count(&sandbox), sandbox.turns().len()), ("3", 2));
    assert_eq!(sandbox.git("status --porcelain --branch"), "## elsewhere");
}

#[test]
fn only_approved_work_lands() {
    let sandbox = ready(r#"review*) review "$(finding)" ;;"#);
    sandbox.git("switch -q spar/app-1");
    sandbox.commit("unreviewed.txt", "");
    sandbox.git("switch -q main");
    sandbox.spar("land").expect(1);
    sandbox.json("run -m Other --gates diff", 1);
    assert_has(sandbox.spar("land").expect(2).stderr, "has not succeeded");
    assert_eq!(count(&sandbox), "1");
}

/// What the user has: the branches, the index, and the files with their status.
fn checkout(sandbox: &Sandbox) -> [String; 3] {
    ["for-each-ref refs/heads", "ls-files --stage", "status --porcelain --ignored -uall"]
        .map(|args| sandbox.git(args))
}

/// Its work changes, adds and deletes files, and one goes through a filter that runs `smudge` in the user's checkout.
fn with_filter(smudge: &str) -> Sandbox {
    let sandbox =
        Sandbox::new("task*) echo new >README.md; rm old.txt; mkdir d; echo m >d/m.big ;;");
    sandbox.commit(".gitattributes", "*.big filter=f\n");
    sandbox.commit("old.txt", "");
    sandbox.script(
        "bin/smudge",
        &format!("[ ${{PWD##*/}} != repo ] || [ -f ../go ] || {{ {smudge}; }}; cat"),
    );
    for setting in ["clean cat", "smudge smudge", "required true"] {
        sandbox.git(&format!("config filter.f.{setting}"));
    }
    sandbox.run("--gates diff", 0);
    sandbox
}

#[track_caller]
fn assert_lands(sandbox: &Sandbox) {
    sandbox.write("go", "");
    sandbox.spar("land").expect(0);
    assert_eq!(sandbox.git("diff --stat spar/app-1") + &sandbox.git("status --porcelain"), "");
    assert_eq!(sandbox.git("rev-parse main"), sandbox.git("rev-parse spar/app-1"));
    let left = std::fs::read_dir(sandbox.repo.join(".git"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert_eq!(
        Vec::from_iter(left.filter(|name| name.to_str().unwrap().contains("land"))),
        [""; 0]
    );
}

#[test]
fn a_filter_that_fails_or_a_hook_that_refuses_changes_nothing() {
    for (smudge, hook) in [("exit 1", "true"), ("true", r#"[ -f ../go ] || ! grep -q heads/main"#)]
    {
        let sandbox = with_filter(smudge);
        sandbox.script("repo/.git/hooks/reference-transaction", hook);
        let before = checkout(&sandbox);
        assert_has(sandbox.spar("land").expect(3).stderr, "nothing was changed");
        assert_eq!(checkout(&sandbox), before);
        assert_lands(&sandbox);
    }
}

#[test]
fn the_next_land_ends_one_that_was_killed_with_its_git() {
    let hang = "echo >../hanging; sleep 600";
    for (smudge, hook) in [(hang, "true"), ("true", &*format!("[ -f ../go ] || {{ {hang}; }}"))] {
        let sandbox = with_filter(smudge);
        sandbox.script("repo/.git/hooks/reference-transaction", hook);
        let before = checkout(&sandbox);
        let mut land = sandbox.start("land");
        until("the hang", || !sandbox.read("hanging").is_empty());
        land.kill();
        for one in &sandbox.processes() {
            signal(one.pid, nix::sys::signal::SIGKILL);
        }
        assert_eq!(checkout(&sandbox) == before, hook == "true");
        assert_lands(&sandbox);
    }
}

#[test]
fn a_switch_during_a_landing_moves_no_branch() {
    let sandbox = with_filter("env -u GIT_INDEX_FILE git switch -qc other");
    let main = sandbox.git("rev-parse main");
    assert_has(sandbox.spar("land").expect(2).stderr, "has switched to another branch");
    assert_eq!(sandbox.git("rev-parse main other"), format!("{main}\n{main}"));
    assert_eq!(sandbox.git("status --porcelain"), "");
}

#[test]
fn a_hook_s_background_job_holds_nothing_and_staged_work_stays_staged() {
    let sandbox = ready("");
    for hook in ["post-merge", "reference-transaction"] {
        sandbox.script(
            &format!("repo/.git/hooks/{hook}"),
            &format!("echo $1 >../{hook}; sleep 600 &"),
        );
    }
    sandbox.write("repo/README.md", "mine\n");
    sandbox.git("add README.md");
    assert_eq!(sandbox.start("land").wait(), 0);
    assert_eq!(
        [sandbox.read("post-merge"), sandbox.git("status --porcelain")],
        ["0\n", "M  README.md"]
    );
    let jobs = sandbox.processes();
    assert!(!jobs.is_empty());
    for job in &jobs {
        signal(job.pid, nix::sys::signal::SIGKILL);
    }
}

#[test]
fn a_sparse_or_linked_checkout_gets_the_work() {
    let sandbox =
        Sandbox::new("task*) mkdir -p in out; echo new >in/a; echo new >out/a; echo new >out/b ;;");
    for path in &["in/a", "out/a"] {
        sandbox.commit(path, "old\n");
    }
    sandbox.run("--gates diff", 0);
    sandbox.git("worktree add -q -b linked ../linked");
    sandbox.git("sparse-checkout set --cone in");
    for (branch, folder) in [("main", "repo"), ("linked", "linked")] {
        sandbox.spar(&format!("land --into {branch}")).expect(0);
        assert_eq!(sandbox.git(&format!("diff --stat {branch} spar/app-1")), "");
        assert_eq!(
            sandbox.git(&format!("-C ../{folder} status --porcelain --ignored -- :!spar.toml")),
            ""
        );
        assert_eq!(sandbox.read(&format!("{folder}/in/a")), "new\n");
        assert_eq!(sandbox.folder.join(folder).join("out").exists(), branch == "linked");
    }
}

#[test]
fn several_at_once_all_land() {
    let sandbox = Sandbox::new(r#"task*) echo >"$ticket.txt"; outcome ;;"#);
    sandbox.tickets(3);
    sandbox.lines("batch ../tickets --gates diff", 0);
    let lands = [0, 1, 2].map(|number| sandbox.start(&format!("land t{number}")));
    assert_eq!(lands.map(|mut land| land.wait()), [0; 3]);
    assert_eq!(
        sandbox.git("ls-files") + &sandbox.git("status --porcelain"),
        "README.md\nt0.txt\nt1.txt\nt2.txt"
    );
}

#[test]
fn what_has_landed_is_told_by_content() {
    for first in ["land --squash", "by hand"] {
        let sandbox = Sandbox::new("task*) echo >old.txt ;; revise*) rm old.txt ;;");
        sandbox.run("--gates diff", 0);
        if first == "by hand" {
            sandbox.git("merge --squash spar/app-1");
            sandbox.git("commit -qm Mine");
        } else {
            sandbox.spar(first).expect(0);
            sandbox.git("commit -q --amend -m 'Better words'");
        }
        sandbox.spar("say -m 'Remove old.txt'").expect(0);
        sandbox.spar("land").expect(0);
        assert_eq!((&*sandbox.git("diff --stat main spar/app-1"), &*count(&sandbox)), ("", "3"));
    }
}

#[test]
fn work_that_was_taken_off_again_has_not_landed() {
    for undo in ["reset -q --hard HEAD~2", "revert --no-edit HEAD~2..HEAD"] {
        let sandbox = ready("");
        sandbox.spar("land").expect(0);
        sandbox.git(undo);
        assert!(sandbox.json("wait", 0)["landed"].is_null());
        sandbox.spar("land").expect(0);
        assert_eq!(sandbox.git("diff --stat main spar/app-1"), "");
    }
}

#[test]
fn a_follow_up_is_never_dropped_in_silence() {
    let sandbox = Sandbox::new("task*) echo a >old.txt; outcome ;; revise*) rm old.txt ;;");
    sandbox.run("--gates diff", 0);
    sandbox.spar("land --squash").expect(0);
    sandbox.write("repo/old.txt", "mine\n");
    sandbox.git("commit -qa --amend -m Mine");
    sandbox.spar("say -m 'Remove old.txt'").expect(0);
    assert_has(sandbox.spar("land").expect(2).stderr, "would drop the approved change to old.txt");
}

#[test]
fn land_and_say_wait_for_the_user_s_rebase_or_merge() {
    let sandbox = ready("");
    sandbox.git("switch -qc other");
    sandbox.commit("README.md", "other\n");
    sandbox.git("switch -q main");
    sandbox.commit("README.md", "main\n");
    for command in ["rebase", "merge"] {
        Sandbox::output(sandbox.command("git", &format!("{command} other"))).expect(1);
        for args in ["land", "say -m More"] {
            assert_has(
                sandbox.spar(args).expect(2).stderr,
                &format!("in the middle of `git {command}`"),
            );
        }
        sandbox.git(&format!("{command} --abort"));
    }
    assert_eq!(sandbox.turns().len(), 0);
}
