//! A ticket's way through the gates.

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
fn a_later_round_sees_the_findings_the_answer_and_what_changed() {
    let sandbox = Sandbox::new(r#""review spec 1" | "review diff 1") review "$(finding)" ;;"#);
    assert_eq!(gates(&sandbox.run("", 0)), "spec 2/1, plan 1/0, diff 2/1");
    assert_has(sandbox.prompt("revise spec 1"), "The empty case is missed.");
    for turn in ["review spec 2", "review diff 2"] {
        let prompt = sandbox.prompt(turn);
        assert_has(&prompt, "nowhere:1: The empty case is missed.");
        assert_has(&prompt, "Revised in round 1.");
        assert_has(prompt.split_once("since your last review").unwrap().1, "\n+Revised.\n");
    }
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
fn a_gate_that_does_not_converge_is_stuck_and_handed_over() {
    let sandbox = Sandbox::new(r#""review diff"*) review "$(finding)" ;;"#);
    sandbox.config("[limits]\nrounds = 6");
    let outcome = sandbox.run("", 1);
    assert_has(&outcome["reason"], "diff gate not converging");
    assert_eq!(
        (gates(&outcome).as_str(), &outcome["attempts"]),
        ("spec 1/0, plan 1/0, diff 3/3", &json!(1))
    );
    let folder = text(&outcome["handover"]);
    let documents = ["README", "brief", "plan", "spec"].map(|name| format!("{folder}/{name}.md"));
    assert_eq!(
        sandbox.files_on(&outcome),
        [&["1.txt".into(), "README.md".into()], &documents[..]].concat()
    );
    assert_has(
        sandbox.git(&format!("show spar/app-1:{folder}/README.md")),
        "The empty case is missed.",
    );
}

#[test]
fn a_fix_that_the_critic_never_saw_does_not_pass() {
    let sandbox = Sandbox::new(r#""review diff 1") review "$(finding)" ;;"#);
    sandbox.config("[limits]\nrounds = 1");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "diff gate not passed in 1 round");
}

#[test]
fn a_dropped_finding_passes_in_the_same_round() {
    let sandbox = Sandbox::new(
        r#"review*) review "$(finding low), $(finding high 90 Disputed.)" ;;
           revise*) revision "$(rebuttal)" ;;
           rebut*) drop ;;"#,
    );
    assert_eq!(gates(&sandbox.run("--gates diff", 0)), "diff 1/1");
    assert_has(sandbox.prompt("rebut 1").split_once("## Finding 0").unwrap().1, "Disputed.");
}

#[test]
fn a_drop_does_not_cover_an_edit_that_came_with_the_rebuttal() {
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding)" ;;
           revise*) echo smuggled >>1.txt; revision "$(rebuttal)" ;;
           rebut*) drop ;;"#,
    );
    assert_eq!(gates(&sandbox.run("--gates diff", 0)), "diff 2/1");
    assert_has(sandbox.prompt("review diff 2"), "The critic dropped the finding:\n\n```\nAgreed.");
}

#[test]
fn a_held_finding_still_blocks() {
    let sandbox =
        Sandbox::new(r#"review*) review "$(finding)" ;; revise*) revision "$(rebuttal)" ;;"#);
    assert_eq!(sandbox.run("--gates diff", 1)["findings"][0]["blocking"], true);
    assert_has(sandbox.prompt("review diff 2"), "The critic held the finding:\n\n```\nIt stands.");
}

#[test]
fn a_clean_review_that_read_nothing_is_asked_for_once_more_and_marked() {
    let sandbox = Sandbox::new(r#"review*) review "" '"examined": ["README.md"]' ;;"#);
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1", "review diff 1"]);
    assert_has(sandbox.prompt("review diff 1"), "named no part of the diff");
    assert_eq!(outcome["gates"][0]["unexamined"], true);
    assert_has(&outcome["warnings"], "without naming anything");
}

#[test]
fn a_plan_that_does_not_parse_goes_back_with_the_reason() {
    let sandbox = Sandbox::new(
        r#""draft plan") printf '## Task 1: a\nDepends on: Task 7\n' >"$artifact"; outcome ;;
           "revise plan"*) cat "$FOLDER/plan.md" >"$artifact"; revision ;;"#,
    );
    assert_eq!(gates(&sandbox.run("--gates plan,diff", 0)), "plan 1/0, diff 1/0");
    assert_has(sandbox.prompt("revise plan 1"), "line 2: task 1 depends on task 7");

    sandbox.rules(r#""draft plan") echo Prose. >"$artifact"; outcome ;;"#);
    assert_has(
        &sandbox.run("--gates plan,diff", 1)["reason"],
        "the plan does not parse: it has no tasks",
    );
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
fn an_implementer_that_cannot_draft_is_stuck_with_its_question() {
    let sandbox = Sandbox::new(r#"draft*) outcome needs_context "Which file?" ;;"#);
    assert_eq!(
        sandbox.run("", 1)["reason"],
        "the spec was not written (needs_context): Which file?"
    );
}

#[test]
fn no_change_is_no_success() {
    let sandbox = Sandbox::new("task*) outcome ;;");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "no change");
    assert_eq!(sandbox.turns(), ["task 1"]);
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
