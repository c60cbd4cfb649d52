//! Repositories as people have them.

use std::fs;

use crate::support::*;

#[test]
fn a_run_works_wherever_head_and_the_user_are() {
    let clone = "clone -q --depth 1 --no-local . ../shallow";
    for (git, folder) in [
        ("branch -m trunk", "."),
        ("checkout -q --detach", "."),
        (clone, "../shallow"),
        ("worktree add -q -b side ../linked", "../linked"),
        ("status", "deep/er"),
        ("sparse-checkout set none", "."),
    ] {
        let sandbox = Sandbox::new("task*) mkdir -p deep; echo 1 >deep/1.txt; outcome ;;");
        sandbox.commit("deep/er/file", "");
        sandbox.git(git);
        let quote = |name| {
            shlex::try_quote(sandbox.folder.join(name).to_str().unwrap()).unwrap().into_owned()
        };
        sandbox
            .spar(&format!(
                "-C {folder} --config {} run {} --gates diff",
                quote("repo/spar.toml"),
                quote("app-1.md")
            ))
            .expect(0);
        assert_eq!(
            sandbox.git(&format!("-C {folder} diff --name-only HEAD spar/app-1")),
            "deep/1.txt",
            "{git}"
        );
        assert_eq!(sandbox.git(&format!("-C {folder} status --porcelain")), "");
    }
}

#[test]
fn a_hook_s_refusal_goes_to_the_implementer() {
    let sandbox = Sandbox::new("");
    sandbox.script(
        "repo/.git/hooks/pre-commit",
        "grep -q Revised 1.txt || { echo 'not revised'; exit 1; }",
    );
    sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("revise diff 1"), "not revised");
    assert_eq!(sandbox.git("log --format=%s main..spar/app-1"), "Add a file");
}

#[test]
fn commits_are_signed_and_a_key_that_fails_is_named_before_any_turn() {
    let sandbox = Sandbox::new(r#"review*) review "$(finding)" ;;"#);
    sandbox.script("bin/sign", "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo '-----BEGIN PGP SIGNATURE-----'");
    sandbox.git("config commit.gpgSign true");
    assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "git cannot sign");
    assert_eq!(sandbox.turns().len(), 0);
    sandbox.git("config gpg.program sign");
    sandbox.run("--gates diff", 1);
    let log = sandbox.git("log --format=raw main..spar/app-1");
    assert_eq!((log.matches("\ngpgsig ").count(), log.matches("\nauthor ").count()), (4, 4));
}

#[test]
fn submodules_come_from_the_checkout_and_an_edit_in_one_cannot_pass_a_check() {
    let sandbox = Sandbox::new("task*) echo edited >lib/README.md ;;");
    for tool in &["basename", "sed", "uname"] {
        sandbox.link(tool);
    }
    sandbox.git("clone -q . ../lib");
    sandbox.git("-c protocol.file.allow=always submodule add -q ../lib lib");
    sandbox.git("commit -qm Library");
    fs::remove_dir_all(sandbox.folder.join("lib")).unwrap();
    let settings = sandbox.read("repo/.git/config");
    sandbox.config("[checks]\ntest = 'grep -q Sample lib/README.md'");
    let outcome = &sandbox.lines("batch ../app-1.md --gates diff", 0)[0];
    assert_has(&outcome["warnings"], "Edits in the submodule lib");
    assert_has(
        Sandbox::output(sandbox.command("grep", "-rl edited ../home/.local")).stdout,
        "/rescued/",
    );
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
    assert_eq!(
        (sandbox.read("repo/.git/config"), sandbox.read("repo/lib/README.md")),
        (settings, "# Sample\n".into())
    );

    sandbox.git("config --global status.showUntrackedFiles no");
    sandbox.rules("task*) touch lib/new ;;");
    assert_has(&sandbox.run("--gates diff", 0)["warnings"], "Edits in the submodule lib");

    sandbox.rules("task*) git -C lib commit -q --allow-empty -m Mine ;;");
    assert_has(&sandbox.run("--gates diff", 3)["reason"], "the submodule lib needs the commit");
}

#[test]
fn a_project_s_own_ignore_file_among_the_attachments_stays_as_it_is() {
    let sandbox = Sandbox::new("");
    sandbox.commit(".spar/.gitignore", "cache\n");
    assert_eq!(sandbox.run("", 0)["warnings"].to_string(), "[]");
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
}

/// A git that fails has said neither that a file is missing nor that the critic changed one.
#[test]
fn a_failing_git_is_never_taken_for_an_answer() {
    let git = which::which("git").unwrap();
    for (when, words) in [("true", "cat-file"), ("[ -f \"$HOME/reviewed\" ]", "diff-files")] {
        let sandbox = Sandbox::new(r#"review*) touch "$HOME/reviewed" litter ;;"#);
        sandbox.commit("AGENTS.md", "Rules.\n");
        std::fs::remove_file(sandbox.folder.join("bin/git")).unwrap();
        let fails = format!(
            r#"case "$PWD $*" in *" {words} "*) {when} && echo "fatal: no disk" >&2 && exit 128 ;; esac"#
        );
        sandbox.script("bin/git", &format!("{fails}\nexec {} \"$@\"", git.display()));
        let ended = sandbox.spar("run ../app-1.md --gates diff").expect(3);
        assert_has(ended.stdout + &ended.stderr, "fatal: no disk");
        assert!(sandbox.inputs("review diff 1").len() <= 1);
    }
}

#[test]
fn every_kind_of_edit_reaches_the_branch_when_only_a_few_files_change() {
    let edits =
        "rm swap gone; mkdir swap; echo >swap/inner; echo >'[x]'; echo >':(top)x'; echo >-n";
    // Git refuses to add the second by its name.
    for folder in ["src", "built"] {
        let kept = format!("{folder}/kept");
        let sandbox = Sandbox::new(&format!("task*) {edits}; echo 2 >>{kept} ;;"));
        for name in &["swap", "gone", &kept] {
            sandbox.commit(name, "1\n");
        }
        sandbox.commit(".gitignore", "built/\n");
        sandbox.run("--gates diff", 0);
        let mut expected = ["-n", "1.txt", ":(top)x", "[x]", "gone", "swap", "swap/inner", &kept];
        expected.sort();
        assert_eq!(
            sandbox.git("diff --name-only --no-renames main spar/app-1"),
            expected.join("\n")
        );
    }
}
