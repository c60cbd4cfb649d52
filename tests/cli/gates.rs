//! A ticket's way through the gates, with real agents' processes. `tests/workflows` has the cases.

use serde_json::json;

use crate::support::*;

#[test]
fn success_leaves_only_the_work_on_a_branch() {
    let sandbox = Sandbox::new("");
    let head = sandbox.git("rev-parse HEAD");
    let outcome = sandbox.run("", 0);
    assert_eq!(
        sandbox.turns(),
        ["draft spec", "review spec 1", "draft plan", "review plan 1", "task 1", "review diff 1"]
    );
    assert_eq!(
        (text(&outcome["branch"]), gates(&outcome).as_str()),
        ("spar/app-1", "spec 1/0, plan 1/0, diff 1/0")
    );
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
    assert_eq!(outcome["gates"][2]["approved"], sandbox.git("rev-parse spar/app-1^{tree}"));
    assert_eq!(
        sandbox.git(&format!("cat-file blob {}", text(&outcome["gates"][0]["approved"]))),
        "# Spec"
    );
    assert_eq!(
        (&outcome["warnings"], &outcome["tasks"][0]["status"]),
        (&json!([]), &json!("done"))
    );
    assert_eq!(sandbox.read(&format!("{}/.spar/spec.md", text(&outcome["worktree"]))), "# Spec\n");

    let log = sandbox.read("repo/.git/spar/pipeline.log");
    assert_eq!(json!(log.lines().collect::<Vec<_>>()), outcome["log_entries"]);
    assert_has(&log[19..], "Z | spar:pipeline | app-1 | gate-result | gate=spec rounds=1 high=0\n");

    assert_eq!(
        (sandbox.git("rev-parse HEAD"), sandbox.git("status --porcelain")),
        (head, String::new())
    );
    sandbox.git("switch spar/app-1");
    sandbox.assert_no_process();
}

#[test]
fn medium_and_doubtful_findings_are_reported_and_do_not_block() {
    let sandbox = Sandbox::new(
        r#"review*) review "$(finding medium 99 Odd.), $(finding critical 74 Maybe.)" ;;"#,
    );
    let summary = sandbox.spar("run ../app-1.md --gates diff").expect(0).stdout;
    assert_has(&summary, "diff medium (99) nowhere:1 Odd.");
    assert_has(&summary, "diff critical (74) nowhere:1 Maybe.");
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
}

#[test]
fn each_task_gets_a_fresh_worker_and_a_commit_in_dependency_order() {
    let sandbox = Sandbox::new("");
    sandbox.write("plan.md", &plan(&[("1", "1.txt", "Task 2"), ("2", "2.txt", "None")]));
    sandbox.run("", 0);
    assert_eq!(sandbox.git("log --reverse --format=%s main..spar/app-1"), "Part 2\nPart 1");
    let starts = sandbox.mail("--to worker --type supervision.start");
    assert_ne!(starts[0]["message"]["pid"], starts[1]["message"]["pid"]);
}

#[test]
fn a_dry_run_sends_the_reviews_and_nothing_else() {
    let sandbox = Sandbox::new("");
    let outcome = sandbox.run("--dry-run", 0);
    let modes: Vec<_> = sandbox
        .mail("--type review.request")
        .iter()
        .map(|mail| mail["message"]["mode"].clone())
        .collect();
    assert_eq!(modes, ["spec", "plan", "diff"]);
    assert_eq!(
        (sandbox.turns().len(), &outcome["branch"], &outcome["gates"][2]["approved"]),
        (0, &json!(null), &json!(null))
    );
    assert_eq!(sandbox.git("for-each-ref --format=%(refname)"), "refs/heads/main");
}

#[test]
fn the_brief_holds_the_ticket_the_conventions_and_the_checks() {
    let sandbox = Sandbox::new("");
    sandbox.commit("AGENTS.md", "Indent with tabs.\n");
    sandbox.run("--gates diff", 0);
    for part in ["Add 1.txt.", "Indent with tabs.", "- test: `true`"] {
        assert_has(sandbox.prompt("task 1"), part);
        assert_has(sandbox.prompt("review diff 1"), part);
    }
}

#[test]
fn a_project_can_replace_a_template_and_send_texts_by_file() {
    let sandbox = Sandbox::new(r#"review*) grep -q '^+task 1' .spar/change.diff || exit 1 ;;"#);
    sandbox.write("repo/prompts/parts/stop.md", "Never stop, {{ message.task }}.\n");
    sandbox.config("handoff = 'files'\n[paths]\nprompts = 'prompts'");
    sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("task 1"), "Never stop, 1.");
    assert_has(sandbox.prompt("review diff 1"), "Read it in `.spar/change.diff`");
}
