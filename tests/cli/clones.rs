//! Each worktree is a clone of its own: nothing passes between it, the user's repository and the next ticket.

use std::{fs, path::Path};

use crate::support::*;

fn with_stash(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.write("repo/README.md", "A private draft\n");
    sandbox.git("stash push -q -m Draft");
    sandbox
}

#[test]
fn nothing_that_an_agent_or_a_check_does_with_git_reaches_the_user() {
    let mischief = "git stash clear; git tag -f v1 HEAD; git branch -f other; git config a.b c; git push origin HEAD:pushed; \
                    echo exit 1 >$(git rev-parse --git-path hooks)/post-merge";
    let sandbox = with_stash(&format!(
        "task*) (git stash pop; git commit --allow-empty -m Mine; git update-ref refs/heads/main HEAD; {mischief}) >&2 ;;"
    ));
    sandbox.add_remote();
    sandbox.git("tag v1");
    sandbox.script("repo/.git/hooks/post-merge", "true");
    sandbox.config(&format!("[checks]\ntest = 'git describe --tags && {{ {mischief}; }}'"));
    let state = || {
        let asked = [
            "for-each-ref refs/heads/main refs/heads/other refs/tags refs/stash",
            "config --list",
            "worktree list",
            "ls-remote origin",
        ];
        (asked.map(|args| sandbox.git(args)), sandbox.read("repo/.git/hooks/post-merge"))
    };
    let before = state();
    assert_eq!(sandbox.run("--gates diff", 0)["warnings"].to_string(), "[]");
    assert_eq!(state(), before);
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
    assert_has(sandbox.git("log --format=%s spar/app-1"), "Mine");
}

#[test]
fn the_lead_obeys_no_setting_of_a_clone_s() {
    let sandbox = Sandbox::new(
        r#"task*) echo x >a; git add a; git commit -qm Mine; echo '* filter=f' >.gitattributes
        for key in filter.f.clean core.fsmonitor core.alternateRefsCommand; do git config $key 'touch "$HOME/ran"; cat'; done ;;"#,
    );
    sandbox.run("--gates diff", 0);
    assert!(!sandbox.folder.join("home/ran").exists());
}

#[test]
fn what_an_agent_stages_or_unstages_on_purpose_counts_and_its_stash_is_saved() {
    let sandbox = Sandbox::new(
        "task*) echo draft >>README.md; git stash -q; echo x >forced.log; git add -f forced.log; git rm -q --cached old.log ;;",
    );
    sandbox.commit("old.log", "");
    sandbox.commit(".gitignore", "*.log\n");
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.files_on(&outcome), [".gitignore", "1.txt", "README.md", "forced.log"]);
    let saved = sandbox.git("for-each-ref --format=%(refname) refs/spar/*/saved/*");
    assert_has(sandbox.git(&format!("show {saved}:README.md")), "draft");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_confined_check_has_the_history_and_no_object_of_the_stash() {
    let sandbox = with_stash("");
    sandbox.link("bwrap");
    let test = "git log -p main | grep -q Sample && ! git cat-file --batch-all-objects --batch | grep -a private";
    sandbox.config(&format!("[checks]\ntest = '{test}'\n[sandbox]\nmode = 'checks'"));
    sandbox.run("--gates diff", 0);
    sandbox.commit("later", "");
    sandbox.run("--gates diff", 0);
}

/// In the first ticket, the suite and the agent each do `first`. In the second, neither may find that `is_left`.
#[test]
fn a_warm_worktree_is_as_good_as_a_fresh_one() {
    for (first, is_left) in [
        ("git init -q fix", "test -d fix/.git"),
        ("chmod 444 fix/a", "ls -l fix/a | grep -q ^-r--"),
        ("chmod 500 fix", "ls -ld fix | grep -q ^dr-x"),
        ("mkfifo fix/pipe", "test -p fix/pipe"),
        ("chmod +x node_modules/p/t", "test -x node_modules/p/t"),
        (
            "cp -p node_modules/p/t ~/t; echo 2 >node_modules/p/t; touch -r ~/t node_modules/p/t",
            "grep -q 2 node_modules/p/t",
        ),
        ("git bisect start; git tag left", "git status | grep -q bisect || git tag | grep -q left"),
    ] {
        let both = format!(
            "if [ -f a.txt ]; then {first}; elif [ -f b.txt ] && {{ {is_left}; }}; then echo $PWD >>~/left; fi"
        );
        let sandbox = Sandbox::new(&format!("task*) touch $ticket.txt; ({both}) >&2; outcome ;;"));
        sandbox.link("mkfifo");
        sandbox.commit("fix/a", "a\n");
        sandbox.commit(".gitignore", "node_modules/\n");
        let setup =
            "setup = 'mkdir -p node_modules/p; echo 1 >node_modules/p/t'\nsetup_inputs = ['lock']";
        sandbox.config(&format!("[checks]\ntest = '{both}'\n{setup}"));
        for name in ["a", "b"] {
            sandbox.write(&format!("{name}.md"), "Do it.");
            sandbox.json(&format!("run ../{name}.md --gates diff"), 0);
        }
        assert_eq!(sandbox.read("home/left"), "", "{first}");
    }
}

#[test]
fn what_a_person_puts_in_a_run_s_folder_outlasts_other_runs_a_follow_up_and_clean() {
    for (name, script) in
        [(".env", "echo MINE >>.env"), ("old.log", "touch -t 202001010000 old.log")]
    {
        let sandbox = Sandbox::new("");
        sandbox.commit(".gitignore", ".env\n*.log\n");
        sandbox.write("repo/.env", "A=1\n");
        sandbox.config("[paths]\ncopy = ['.env']");
        let outcome = sandbox.run("--gates diff", 0);
        let shown = Path::new(text(&outcome["worktree"]));
        let mut shell = sandbox.command("sh", "-c");
        shell.arg(script).current_dir(shown);
        Sandbox::output(shell).expect(0);
        let theirs = fs::read(shown.join(name)).unwrap();
        sandbox.json("say -m More", 0);
        let other = sandbox.run("--gates diff", 0);
        sandbox.spar("clean --yes").expect(0);
        assert_eq!(fs::read(shown.join(name)).unwrap(), theirs);
        assert!(!Path::new(text(&other["worktree"])).exists());
    }
}

#[test]
fn a_landing_says_that_a_commit_in_the_run_s_folder_is_left_out() {
    let sandbox = Sandbox::new("");
    let outcome = sandbox.run("--gates diff", 0);
    let mut commit = sandbox.command("git", "commit -q --allow-empty -m Mine");
    commit.current_dir(text(&outcome["worktree"]));
    Sandbox::output(commit).expect(0);
    assert_has(&sandbox.json("land", 0)["warnings"], "was left out");
    sandbox.spar("clean --yes").expect(0);
    assert!(Path::new(text(&outcome["worktree"])).exists());
}

#[test]
fn a_branch_that_the_user_checks_out_during_its_run_is_not_moved_under_them() {
    let sandbox = Sandbox::new("task*) once && hold ;;");
    let mut lead = sandbox.start_and_hang("--gates diff");
    sandbox.git("switch -q spar/app-1");
    sandbox.write("go", "");
    assert_eq!(lead.wait(), 3);
    assert_eq!(sandbox.git("status --porcelain"), "");
    sandbox.git("switch -q main");
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
}

#[test]
fn a_run_that_goes_on_leaves_what_a_person_put_in_its_folder() {
    let sandbox = Sandbox::new("revise*) echo theirs >2.txt; revision ;;");
    sandbox.commit("lib/a.txt", "a");
    let shown = Path::new(text(&sandbox.run("--gates diff", 0)["worktree"])).to_owned();
    let mine = ["lib/.git/HEAD", "nested/.git/HEAD", "nested/b.txt", "notes.txt", "2.txt"];
    for path in mine.map(|path| shown.join(path)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "mine").unwrap();
    }
    assert_has(&sandbox.json("say -m More", 0)["warnings"], "has 2.txt, so yours was moved to");
    sandbox.spar("clean --yes --older-than 0s").expect(0);
    let rescued = fs::read_dir(shown.with_file_name("rescued")).unwrap().next().unwrap().unwrap();
    for path in mine {
        let folder = if path == "2.txt" { rescued.path() } else { shown.clone() };
        assert_eq!(fs::read_to_string(folder.join(path)).unwrap(), "mine", "{path}");
    }
}
