//! `init`, `doctor`, `clean`, completions, the user's configuration, and trackers.

use std::{fs, path::Path};

use crate::support::*;

#[test]
fn init_writes_a_file_that_has_each_kind_of_project_s_checks() {
    for (file, text, test) in [
        ("Cargo.toml", "", "cargo test --workspace"),
        ("package.json", r#"{"scripts": {"test": "x"}}"#, "npm run test"),
        ("pyproject.toml", "[tool.pytest]", "python3 -m pytest"),
        ("go.mod", "", "go test ./..."),
        ("Makefile", "test:\n", "make test"),
        ("build.gradle.kts", "", "gradle test"),
        ("pom.xml", "", "mvn -B test"),
    ] {
        let sandbox = Sandbox::new("");
        for agent in &["gemini", "opencode"] {
            sandbox.script(&format!("bin/{agent}"), "echo 1.0");
        }
        sandbox.write(&format!("repo/{file}"), text);
        assert_has(sandbox.spar("init").expect(2).stderr, "--force");
        sandbox.spar("init --force").expect(0);
        assert_has(
            sandbox.read("repo/spar.toml"),
            "\nimplementer = \"gemini\"\ncritic = \"opencode\"\n",
        );
        assert_has(sandbox.read("repo/spar.toml"), &format!("\ntest = \"{test}\"\n"));
        assert_has(sandbox.spar("doctor").expect(1).stdout, "which is not installed");
    }
}

#[test]
fn doctor_fails_only_if_no_run_could_work_and_says_how_to_fix_each_fault() {
    let faults = |sandbox: &Sandbox, code| {
        let mut checks = sandbox.json("doctor", code)["checks"].as_array().unwrap().clone();
        checks.retain(|check| check["health"] != "ok");
        assert!(checks.iter().all(|check| check["fix"].is_string()), "{checks:?}");
        fields(&checks, "subject health").join(", ")
    };
    let sandbox = Sandbox::new("");
    sandbox.script("bin/claude", "exit 1");
    assert_eq!(faults(&sandbox, 0), "claude warning, gh warning, results warning");
    sandbox.write("repo/spar.toml", "");
    assert_eq!(faults(&sandbox, 1), "checks warning, claude error, gh warning");
    fs::remove_file(sandbox.folder.join("bin/claude")).unwrap();
    sandbox.write("home/.gitconfig", "[user]\nuseConfigOnly = true");
    assert_eq!(faults(&sandbox, 1), "checks warning, gh warning, repository error, roles error");
    sandbox.write("repo/spar.toml", "[limits]\nrounds = 0");
    fs::remove_file(sandbox.folder.join("bin/git")).unwrap();
    assert_eq!(faults(&sandbox, 1), "config error, git error");
    assert_eq!(sandbox.turns().len(), 0);
}

#[test]
fn the_project_s_configuration_lies_over_the_user_s_key_by_key() {
    let sandbox = Sandbox::new("");
    sandbox.script("home/.config/spar/agent", r#"exec sh "$HOME/../agent.sh" "$HOME/..""#);
    sandbox.write(
        "home/.config/spar/config.toml",
        "[agents.mine]\nkind = 'command'\ncommand = ['./agent']\n[roles]\nimplementer = 'mine'\ncritic = 'gone'\n\
         [paths]\nworktrees = 'trees'\n[checks]\ntest = 'false'\nlint = 'true'",
    );
    sandbox.write("repo/spar.toml", "[roles]\ncritic = 'mine'\n[checks]\ntest = 'test -d .'");
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(outcome["checks"].to_string(), r#"["test -d .","true"]"#);
    assert_has(&outcome["worktree"], "/.config/spar/trees/");
    sandbox.write("home/.config/spar/config.toml", "\n[rolse]");
    assert_has(
        sandbox.spar("run ../app-1.md").expect(2).stderr,
        "config.toml:2: unknown key `rolse`",
    );
}

#[test]
fn a_tracker_s_command_gets_the_key_as_an_argument() {
    let sandbox = Sandbox::new("");
    sandbox.config(
        r#"[trackers.jira]
           pattern = 'APP-.+'
           command = '''[ "$1" != APP-404 ] || { echo gone >&2; exit 1; }; printf '\033[1mDo %s\033[0m\r\n' "$1"'''"#,
    );
    assert_eq!(
        sandbox.json("run 'app-1; touch $(touch x)' --gates diff", 0)["branch"],
        "spar/app-1-touch-touch-x"
    );
    assert_has(sandbox.prompt("task 1"), "\nDo app-1; touch $(touch x)\n");
    assert!(!sandbox.repo.join("x").exists());
    assert_has(sandbox.spar("run APP-404").expect(2).stderr, "could not print APP-404: gone");
    assert_eq!(
        fields(&sandbox.lines("batch APP-2 ../app-1.md --gates diff", 0), "ticket"),
        ["APP-2", "app-1"]
    );
    assert_has(sandbox.spar("run '#1'").expect(2).stderr, "gh is not on PATH");
}

#[test]
fn clean_removes_only_what_it_showed_and_never_work_that_is_on_no_branch() {
    let sandbox = Sandbox::new(r#"review*) [ "$ticket" = stuck ] && review "$(finding)" ;;"#);
    let run = |name: &str, flags: &str, code| {
        sandbox.write(&format!("{name}.md"), "Add 1.txt.");
        let outcome = sandbox.json(&format!("run ../{name}.md {flags}"), code);
        Path::new(text(&outcome["worktree"])).to_owned()
    };
    let done = run("done", "--gates diff", 0);
    let stuck = run("stuck", "--gates diff", 1);
    let edited = run("edited", "", 0);
    let respecified = run("respecified", "", 0);
    let paused = run("paused", "--pause-after spec", 130);
    sandbox.rules("task*) echo other >1.txt ;;");
    run("deleted", "--gates diff", 0);
    let lost = sandbox.git("rev-parse spar/deleted");
    sandbox.git("branch -D spar/deleted");
    fs::write(edited.join("mine.txt"), "mine").unwrap();
    fs::write(respecified.join(".spar/spec.md"), "Mine").unwrap();

    let shown = sandbox.spar("clean").expect(0);
    assert_has(shown.stderr, "Nothing was removed");
    assert!(
        shown.stdout.replace(", refs", "").matches("  worktree  ").count() == 3 && done.exists(),
        "{}",
        shown.stdout
    );
    sandbox.spar("clean --yes").expect(0);
    assert_eq!(
        [&done, &stuck, &edited, &respecified, &paused].map(|path| path.exists()),
        [false, false, true, true, true]
    );
    sandbox.json("resume stuck --answer Go", 0);

    assert_has(
        sandbox.spar("clean --yes --older-than 0s").expect(0).stdout,
        "its work is on no branch",
    );
    assert_eq!(
        fields(sandbox.json("status", 0).as_array().unwrap(), "ticket"),
        ["deleted", "edited", "paused", "respecified"]
    );
    assert_eq!(fs::read_dir(sandbox.repo.join(".git/spar/runs")).unwrap().count(), 4);
    sandbox.git("-c gc.reflogExpire=now gc -q --prune=now");
    sandbox.git(&format!("cat-file -e {lost}"));
    assert_eq!(sandbox.git("show spar/done:1.txt"), "task 1");
}

#[test]
fn completions_know_the_commands_and_each_command_has_help() {
    let sandbox = Sandbox::new("");
    for shell in ["bash", "zsh", "Fish"] {
        let script = sandbox.spar(&format!("completions {shell}")).expect(0).stdout;
        assert!(
            script.contains("calibrate")
                && script.contains("pause-after")
                && !script.contains("__keeper")
        );
    }
    let help = sandbox.spar("--help").expect(0).stdout;
    let listed =
        help.split("Options:").next().unwrap().lines().filter_map(|line| line.strip_prefix("  "));
    let commands: Vec<_> = listed.filter_map(|line| line.split(' ').next()).collect();
    assert!(help.contains("Get started:\n  demo") && commands.contains(&"daemon"));
    for command in commands {
        assert_has(
            sandbox.spar(&format!("{command} --help")).expect(0).stdout,
            &format!("Examples:\n  spar {command}"),
        );
    }
}
