//! Git's settings and hooks, none of which may change what spar sees or commits.

use serde_json::Value;

use crate::support::*;

#[test]
fn no_setting_hides_an_edit_or_refuses_it() {
    let edit = "task*) echo one >>README.md; git add README.md; echo two >>README.md; \
                echo three >>other; chmod +x other; outcome ;;";
    for settings in [
        "[core]\nignoreStat = true",
        "[core]\nfileMode = false",
        "[core]\nautocrlf = true\nsafecrlf = true",
        "[i18n]\ncommitEncoding = ISO-8859-1",
    ] {
        let sandbox = Sandbox::new(edit);
        sandbox.commit("other", "zero\n");
        sandbox.write("app-1.md", "# Café\n");
        sandbox.write("repo/.git/config", &(sandbox.read("repo/.git/config") + settings));
        sandbox.run("--gates diff", 0);
        let shown = sandbox.git("show --encoding=UTF-8 --format=%s spar/app-1");
        for part in ["Café\n", "+one\n+two", "+three", "new mode 100755"] {
            assert!(shown.contains(part), "no `{part}` with {settings} in:\n{shown}");
        }
    }
}

#[test]
fn a_file_with_the_wrong_line_endings_changes_only_if_the_agent_changes_it() {
    let sandbox =
        Sandbox::new("task*) touch untouched; echo more >>edited; git add --renormalize mended ;;");
    for name in &["untouched", "edited", "mended"] {
        sandbox.commit(name, "a\r\nb\r\n");
    }
    sandbox.commit(".gitattributes", "* text\n");
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt\nedited\nmended");
    assert!(!outcome["warnings"].to_string().contains("put aside"), "{outcome}");
}

#[test]
fn no_setting_hides_a_changed_line_or_submodule_from_a_review() {
    let sandbox = Sandbox::new(r#"panel*) review "$(finding critical 95 Wrong. f.py:3)" ;;"#);
    sandbox.commit("f.py", "a\n\nb\nc\n");
    sandbox.commit("f.py", "a\n\nB\nc\n");
    sandbox.git("config diff.suppressBlankEmpty true");
    assert_eq!(sandbox.json("review HEAD^", 1)["verdict"], "critical_issues");

    sandbox.commit(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ./lib\nignore = all\n");
    sandbox.git(&format!(
        "update-index --add --cacheinfo 160000,{},lib",
        sandbox.git("rev-parse HEAD")
    ));
    assert_eq!(sandbox.json("review --staged --route", 0)["file_map"]["general"][0], "lib");
}

#[test]
fn a_checkout_hook_may_fail_and_never_runs_for_a_reviewer() {
    let sandbox = Sandbox::new("");
    sandbox.script("repo/hooks/post-checkout", r#"echo "$1 ${PWD##*/}" >>"$HOME/ran"; exit 1"#);
    sandbox.git("add hooks");
    sandbox.git("commit -qm Hooks");
    sandbox.git("config core.hooksPath hooks");
    sandbox.json("review HEAD^", 0);
    sandbox.run("--gates diff", 0);
    // Only `git hook`, new in 2.36, can tell the hook that there was no commit before.
    let has_hook = sandbox.git("--list-cmds=builtins").lines().any(|name| name == "hook");
    let before = if has_hook { "0".repeat(40) } else { sandbox.git("rev-parse HEAD") };
    let ran = sandbox.read("home/ran");
    let places: std::collections::BTreeSet<_> =
        ran.lines().filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(places, ["check", "work"].into());
    assert_has(ran, &format!("{before} work\n"));
}

#[test]
fn hooks_that_no_worktree_gets_are_pointed_out() {
    let sandbox = Sandbox::new("");
    sandbox.script("repo/.husky/_/pre-commit", "exit 1");
    sandbox.write("repo/.husky/_/.gitignore", "*");
    sandbox.git("config core.hooksPath .husky/_");
    assert_has(&sandbox.run("--gates diff", 0)["warnings"], "Your hooks are in .husky/_");
}

#[test]
fn a_review_in_a_commit_hook_sees_what_is_being_committed() {
    let sandbox = Sandbox::new("");
    let spar = shlex::try_quote(env!("CARGO_BIN_EXE_spar")).unwrap();
    let hook = format!("{spar} review --staged --route --json >../route");
    sandbox.script("repo/.git/hooks/pre-commit", &hook);
    sandbox.write("repo/README.md", "Changed\n");
    sandbox.git("commit -qam Change");
    let route: Value = serde_json::from_str(&sandbox.read("route")).unwrap();
    assert_eq!(route["file_map"]["general"][0], "README.md");
}

#[test]
fn a_new_file_outside_a_sparse_checkout_is_reviewed() {
    let sandbox = Sandbox::new("");
    sandbox.git("sparse-checkout set none");
    sandbox.write("repo/far/new", "x\n");
    assert_eq!(
        sandbox.json("review --uncommitted --route", 0)["file_map"]["general"][0],
        "far/new"
    );
}

/// macOS allows no such name.
#[test]
#[cfg(target_os = "linux")]
fn bytes_that_are_not_utf8_survive_in_patches_and_in_the_names_of_ignored_files() {
    let sandbox =
        Sandbox::new(r#"task*) printf 'caf\351\n' >latin; touch "$(printf 'n\351.o')" ;;"#);
    sandbox.commit(".gitignore", "*.o\n");
    sandbox.config("[checks]\ntest = '! ls *.o'");
    sandbox.spar("batch ../app-1.md --gates diff --predictions ../p.jsonl").expect(0);
    let prediction: Value = serde_json::from_str(&sandbox.read("p.jsonl")).unwrap();
    sandbox.write("p.diff", text(&prediction["model_patch"]));
    sandbox.git("apply ../p.diff");
    assert_eq!(std::fs::read(sandbox.repo.join("latin")).unwrap(), b"caf\xe9\n");
}

#[test]
fn an_edit_that_keeps_a_file_s_size_and_time_is_seen() {
    // An old time, since git compares the content of a file that is as new as its index.
    let sandbox = Sandbox::new(
        "task*) touch -t 202001010000 a; git update-index -q --refresh; sleep 1.1; \
         echo two >a; touch -t 202001010000 a ;;",
    );
    sandbox.commit("a", "one\n");
    sandbox.git("config core.trustctime false");
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("show spar/app-1:a"), "two");
}
