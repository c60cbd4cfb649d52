//! `spar run --uncommitted`, and landing it.

use crate::support::*;

/// An edit, a deletion, a staged file and a new one, which the team then edits.
const DRAFT: &str =
    "echo Mine >>README.md; rm old.txt; echo a >staged.txt; git add staged.txt; echo draft >1.txt";

fn drafted() -> Sandbox {
    let sandbox = Sandbox::new("");
    sandbox.commit("old.txt", "old\n");
    sandbox.sh(DRAFT);
    sandbox
}

#[test]
fn the_edits_are_the_first_commit_and_landing_replaces_them() {
    for (meanwhile, flags) in [
        ("", ""),
        ("", "--squash"),
        ("echo b >b.txt; git add b.txt; git commit -qm Other b.txt", ""),
        ("git add .; git commit -qm Draft", ""),
        ("git stash -qu", ""),
    ] {
        let sandbox = drafted();
        let before = sandbox.git("status --porcelain");
        let outcome = sandbox.run("--gates diff --uncommitted", 0);
        assert_eq!(
            (sandbox.git("status --porcelain"), &outcome["warnings"]),
            (before, &serde_json::json!([]))
        );
        assert_eq!(sandbox.git("show spar/app-1~:1.txt"), "draft");
        assert_has(sandbox.prompt("review diff 1"), "+Mine");
        assert_has(sandbox.prompt("task 1"), "The user began this work");
        sandbox.sh(meanwhile);
        sandbox.json(&format!("land {flags}"), 0);
        assert_eq!(sandbox.git("status --porcelain"), "", "{meanwhile}");
        assert_eq!(sandbox.read("repo/1.txt"), "draft\ntask 1\n");
        assert!(!sandbox.repo.join("old.txt").exists());
    }
}

#[test]
fn an_edit_since_the_start_is_never_replaced() {
    for path in ["1.txt", "README.md"] {
        let sandbox = drafted();
        sandbox.run("--gates diff --uncommitted", 0);
        sandbox.sh(&format!("echo later >>{path}"));
        let state = || {
            (
                sandbox.git("status --porcelain"),
                sandbox.git("diff HEAD"),
                sandbox.read("repo/1.txt"),
            )
        };
        let before = state();
        assert_has(sandbox.spar("land").expect(2).stderr, path);
        assert_eq!(state(), before);
    }
}

#[test]
fn the_ticket_stays_out_a_protected_path_is_allowed_and_a_secret_is_refused() {
    let mut sandbox = Sandbox::new("");
    sandbox.env.push(("API_TOKEN".into(), "made-up-0123456789abcdef".into()));
    sandbox.write("repo/t.md", "Add 1.txt.");
    sandbox.write("repo/.github/workflows/ci.yml", "on: push");
    sandbox.write("repo/.env", "KEY=made-up-0123456789abcdef");
    let refusal = sandbox.spar("run t.md --gates diff --uncommitted").expect(2).stderr;
    assert_has(refusal, ".env:1 has the value of API_TOKEN");
    sandbox.sh("rm .env");
    let outcome = sandbox.json("run t.md --gates diff --uncommitted", 0);
    assert_eq!(sandbox.files_on(&outcome), [".github/workflows/ci.yml", "1.txt", "README.md"]);
}

#[test]
fn without_the_flag_a_detached_run_warns_at_launch() {
    let sandbox = drafted();
    let launch = sandbox.spar("run ../app-1.md --gates diff --detach --json").expect(0);
    assert_has(launch.stderr, "are left out");
    assert_has(launch.stdout, "--uncommitted");
    sandbox.json("wait", 0);
}

#[test]
fn an_agent_s_own_script_is_not_work_that_is_left_out() {
    let sandbox = Sandbox::new("");
    sandbox.write("repo/mine.sh", "");
    sandbox.config("agents.mine = { kind = 'command', command = ['sh', './mine.sh'] }");
    assert!(!sandbox.run("--gates diff", 0)["warnings"].to_string().contains("left out"));
}
