//! `spar build`: stages, scope, and what workers are handed.

use serde_json::json;

use crate::support::*;

const THREE: [(&str, &str, &str); 3] =
    [("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "None")];

#[test]
fn show_draws_the_stages_and_says_why_a_task_waits() {
    let sandbox = Sandbox::new("");
    let tasks = [
        ("1", "a", "None"),
        ("2", "b", "None"),
        ("3", "a c", "None"),
        ("4", "d", "Task 3"),
        ("5", "e", "None"),
        ("6", "f", "None"),
    ];
    let marked = plan(&tasks[..5]).strip_suffix("- [ ] Write it\n").unwrap().to_owned()
        + "- [x] Done\n### Task 6: Later\n- [~] Skipped\n";
    sandbox.write("plan.md", &marked);
    assert_eq!(
        sandbox.json("build ../plan.md --show", 0)["stages"],
        json!([["1", "2"], ["3"], ["4"]])
    );
    let drawing = sandbox.spar("build ../plan.md --show").stdout;
    for part in [
        "stage 1   ┬─ 1 Part 1",
        "shares a with 1",
        "needs 3",
        "not done [~] 6 Later",
        "4 tasks to run in 3 stages; 1 already ticked",
    ] {
        assert_has(&drawing, part);
    }
    assert_eq!(sandbox.turns().len(), 0);

    assert_eq!(
        statuses(&sandbox.json("build ../plan.md", 0)),
        "1 done, 2 done, 3 done, 4 done, 5 skipped, 6 skipped"
    );
    sandbox.write("plan.md", &plan(&[("1", "a", "Task 2"), ("2", "b", "Task 1")]));
    assert_has(
        sandbox.spar("build ../plan.md").expect(2).stderr,
        "plan.md, line 9: tasks depend on each other",
    );
}

#[test]
fn at_most_workers_run_at_once_in_reused_worktrees_that_are_set_up() {
    // The first two can only finish if they run together.
    let sandbox = Sandbox::new(
        r#"task*) test -f .env && test -f deps || exit 1
           echo "$PWD" >"$FOLDER/worktree-$task"; until [ -f "$FOLDER/worktree-1" ] && [ -f "$FOLDER/worktree-2" ]; do sleep 0.01; done ;;"#,
    );
    sandbox.write("repo/.env", "A=1\n");
    sandbox.commit(".gitignore", ".env\n");
    sandbox.config("[checks]\nsetup = 'cp .env deps; pwd | grep -q check$ || echo >>\"$HOME/setups\"'\n[paths]\ncopy = ['.env']\n[limits]\nworkers = 2");
    let outcome = sandbox.build(&THREE, 0);
    let worktrees = ["1", "2", "3"].map(|task| sandbox.read(&format!("worktree-{task}")));
    assert!(
        worktrees[0] != worktrees[1] && worktrees[..2].contains(&worktrees[2]),
        "{worktrees:?}"
    );
    let setups = sandbox.read("home/setups").len();
    assert_eq!(setups, 3, "the branch's worktree, and two for workers");
    assert_eq!(sandbox.files_on(&outcome), [".gitignore", "1.txt", "2.txt", "3.txt", "README.md"]);
    assert_eq!(sandbox.git("log --format=%s main..spar/plan"), "Part 3\nPart 2\nPart 1");
    sandbox.build(&THREE, 0);
    assert_eq!(sandbox.read("home/setups").len(), 3, "the next plan finds them set up");
}

#[test]
fn a_small_plan_runs_in_the_branch_s_own_worktree() {
    let sandbox = Sandbox::new(r#"task*) [ "${PWD##*/}" = work ] || exit 1 ;;"#);
    sandbox.build(&THREE[..2], 0);
    assert_eq!(sandbox.turns(), ["review plan 1", "task 1", "task 2", "review diff 1"]);
}

#[test]
fn a_plan_in_the_repository_is_ticked_and_gives_the_commit_messages() {
    let sandbox = Sandbox::new("");
    let text = "## Task 1: a\r\n- [ ] x\r\n\r\n```sh\r\ngit commit -m 'Own words'\r\n```\r\n## Task 2: b\r\n- [ ] y\r\n";
    sandbox.commit("specs/login/tasks.md", text);
    sandbox.json("build specs/login/tasks.md", 0);
    assert_eq!(
        sandbox.git("show spar/login~:specs/login/tasks.md"),
        text.replacen("[ ]", "[x]", 1).trim_end()
    );
    assert_eq!(
        sandbox.git("show spar/login:specs/login/tasks.md"),
        text.replace("[ ]", "[x]").trim_end()
    );
    assert_eq!(sandbox.git("log --format=%s main..spar/login"), "b\nOwn words");
    assert_eq!(sandbox.read("repo/specs/login/tasks.md"), text);

    sandbox.rules("task*) outcome ;;");
    assert_has(&sandbox.json("build specs/login/tasks.md", 1)["reason"], "no change");
}

#[test]
fn text_with_no_tasks_is_first_turned_into_a_plan() {
    let sandbox = Sandbox::new("");
    sandbox.json("build ../app-1.md", 0);
    assert_eq!(sandbox.turns(), ["draft plan", "review plan 1", "task 1", "review diff 1"]);
}

#[test]
fn the_pre_flight_asks_one_question_that_quotes_the_plan() {
    let sandbox = Sandbox::new(
        r#""review plan 1") review "$(finding high 90 Clashes. 'Task 2'), $(finding high 90 Unsafe. .spar/plan.md:3)" ;;"#,
    );
    let stuck = sandbox.build(&THREE, 1);
    for part in ["1. Clashes.", "> ### Task 2: Part 2", "2. Unsafe.", "> **Goal:** Add the files."]
    {
        assert_has(text(&stuck["question"]), part);
    }
    sandbox.json("resume", 1);
    sandbox.json("resume --allow spar.toml", 1);
    assert_eq!(sandbox.turns(), ["review plan 1"]);
    sandbox.json("resume --answer 'Keep both.'", 0);
    assert_eq!(sandbox.turns().len(), 5);
    assert_has(sandbox.prompt("task 2"), "Keep both.");
    assert_has(sandbox.prompt("task 2"), "Clashes.");
}

#[test]
fn one_turn_fills_in_what_the_plan_leaves_out() {
    let sandbox = Sandbox::new(
        r#""context plan") outcome done '### Task 1\nFiles: `1.txt`\nDepends on: None\n### Task 2\nFiles: `2.txt`\nDepends on: None' ;;"#,
    );
    sandbox.write("plan.md", "- [ ] One\n- [ ] Two\n- [ ] Three\n- [ ] Four\n");
    sandbox.json("build ../plan.md", 0);
    assert_eq!(sandbox.mail("--type supervision.schedule").len(), 1);
    assert_eq!(
        sandbox.mail("--type supervision.schedule")[0]["message"]["text"],
        "tasks 1, 2 run side by side"
    );
    assert_eq!(
        (&sandbox.turns()[4..6], sandbox.inputs("context plan").len()),
        (&["task 3".into(), "task 4".into()][..], 1)
    );
}

#[test]
fn a_write_to_a_sibling_s_file_never_lands() {
    let sandbox = Sandbox::new(
        r#""task 1") if once; then echo stray >2.txt; else test -f 2.txt || exit 1; fi ;;"#,
    );
    sandbox.build(&THREE, 0);
    assert_eq!(
        (sandbox.git("show spar/plan:2.txt").as_str(), sandbox.inputs("task 1").len()),
        ("task 2", 2)
    );
    assert_has(
        &sandbox.inputs("task 1")[0]["message"]["scope"]["forbidden"],
        r#"["2.txt","3.txt","#,
    );
    assert!(!sandbox.git("log -p spar/plan").contains("stray"));

    sandbox.rules(
        r#""task 1") once a && echo stray >2.txt ;; "task 2") once b && echo stray >1.txt ;;"#,
    );
    sandbox.build(&THREE, 0);
    assert!(!sandbox.git("log -p spar/plan-2").contains("stray"));
}

#[test]
fn files_that_no_one_owns_are_merged_or_redone_and_shown_to_the_critic() {
    let sandbox = Sandbox::new(
        r#""task 1") printf 'one\n' | cat - list >new; cp new list; rm new ;; task*) echo "$task" >>list ;;"#,
    );
    sandbox.commit("list", "a\nb\nc\nd\n");
    sandbox.build(&THREE, 0);
    assert_eq!(sandbox.git("show spar/plan:list"), "one\na\nb\nc\nd\n2\n3");
    assert_eq!(["task 1", "task 2", "task 3"].map(|turn| sandbox.inputs(turn).len()), [1, 1, 2]);
    assert_has(sandbox.prompt("review diff 1"), "Task 2 changed files that it did not list: list.");
}

#[test]
fn checks_run_after_each_stage() {
    let sandbox = Sandbox::new("revise*) rm 2.txt; revision ;;");
    sandbox.config("[checks]\ntest = '! { test -f 1.txt && test -f 2.txt; }'");
    let tasks = [THREE[0], THREE[1], ("3", "3.txt", "Task 1")];
    sandbox.build(&tasks, 0);
    assert_eq!(sandbox.turns()[3..], ["revise diff 1", "task 3", "review diff 1"]);

    sandbox.rules("");
    let stuck = sandbox.build(&tasks, 1);
    assert_eq!(
        (&text(&stuck["reason"])[..20], statuses(&stuck).as_str()),
        ("quality-check failed", "1 done, 2 done, 3 pending")
    );
}

#[test]
fn an_assignment_carries_all_that_a_cold_worker_needs() {
    let sandbox = Sandbox::new(
        r#""task 1") echo "The long story." >.spar/report-1.md ;; review*diff*) grep -q story .spar/report-1.md || exit 1 ;;"#,
    );
    let constraints = "## Global Constraints\n\n- Use *only* `sh`.";
    let tasks = plan(&[THREE[0], ("2", "2.txt b c d", "Task 1")]).replacen(
        "\n### ",
        &format!("\n{constraints}\n\n### "),
        1,
    );
    sandbox.write("plan.md", &format!("{tasks}\n**Acceptance:** `test -f 2.txt`\n"));
    let config = sandbox.read("repo/spar.toml");
    sandbox.write(
        "repo/spar.toml",
        &config.replace("[sandbox]", "models = { fast = 'small', strong = 'large' }\n[sandbox]"),
    );
    sandbox.json("build ../plan.md", 0);

    let first = sandbox.inputs("task 1").remove(0);
    let mut input = sandbox.inputs("task 2").remove(0);
    assert_eq!(
        [&first["tier"], &first["model"], &input["tier"], &input["model"]],
        ["fast", "small", "strong", "large"]
    );
    let message = input["message"].take();
    assert_eq!([&message["intent"], &message["constraints"]], ["Add the files.", constraints]);
    assert_eq!(
        (&message["acceptance"], &message["budget"]["timeout"]),
        (&json!(["test -f 2.txt"]), &json!("45m"))
    );
    assert_eq!(sandbox.git(&format!("show {}", text(&message["context_refs"][0]))), "task 1");
    assert!(
        text(&input["prompt"]).contains(constraints) && !text(&input["prompt"]).contains("Part 1")
    );
    assert!(!sandbox.prompt("review diff 1").contains("story"));
}

#[test]
fn the_ledger_reaches_later_tasks_and_survives_a_resume() {
    let sandbox = Sandbox::new(
        r#""task 1") echo 1 >1.txt; outcome done Done. '"helpers": [{"path": "1.txt", "note": "slugify()"}],
             "duplications": [{"path": "2.txt", "note": "own slug"}, {"path": "README.md", "note": "old slug"}, {"path": "../x", "note": ""}]' ;;
           "task 2") once && hang ;;"#,
    );
    sandbox.write("plan.md", &plan(&THREE[..2]));
    let mut lead = sandbox.start("build ../plan.md");
    until("the second worker", || !sandbox.read("hanging").is_empty());
    lead.kill();
    assert_eq!(statuses(&sandbox.json("resume", 0)), "1 done, 2 done, closing done");
    assert_has(sandbox.prompt("task 2"), "in 1.txt: slugify()");
    assert_has(sandbox.prompt("task 2"), "- 2.txt: own slug");
    assert_eq!(
        sandbox.inputs("task closing")[0]["message"]["scope"]["write"],
        json!(["README.md"])
    );
}

#[test]
fn test_first_is_checked_and_not_believed() {
    let sandbox = crate::evidence::calculator(
        r#""task 1") echo 'check one "$(cat 1.txt)" "task 1"' >one_test.sh ;;
        "task 2") echo 'check two 2 2' >two_test.sh ;;"#,
    );
    let outcome = sandbox.build(&THREE, 0);
    assert_eq!(
        [0, 1, 2].map(|at| outcome["tasks"][at]["tests_failed_first"].as_bool()),
        [Some(true), Some(false), None]
    );
    assert_has(
        sandbox.prompt("review diff 1"),
        "Task 1's new tests failed without its other changes.",
    );
    assert_has(
        sandbox.spar("resume").stdout,
        "Task 2 has new tests that pass without its other changes",
    );
    assert_has(&outcome["not_found"], "a lint command");
}

#[test]
fn an_openspec_change_is_binding_and_several_bring_a_question() {
    let sandbox = Sandbox::new("");
    sandbox.commit("openspec/changes/archive/old/proposal.md", "");
    sandbox.commit("openspec/changes/add-a/proposal.md", "A\n");
    sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("task 1"), "The OpenSpec change `add-a` is binding");

    sandbox.commit("openspec/changes/add-b/specs/b/spec.md", "B\n");
    assert_has(&sandbox.run("--gates diff", 1)["question"], "add-a, add-b, or none?");
    assert_eq!(sandbox.turns().len(), 2);
    sandbox.json("resume --answer add-b", 0);
    assert_has(
        &sandbox.inputs("task 1")[1]["message"]["context_refs"],
        ":openspec/changes/add-b/specs/b/spec.md",
    );
}

#[test]
fn a_parallel_build_of_a_committed_plan_warns_only_of_a_task_that_did_nothing() {
    let sandbox = Sandbox::new(r#""task 3") outcome ;;"#);
    sandbox.commit("plan.md", &plan(&THREE));
    let outcome = sandbox.json("build plan.md", 0);
    assert_eq!(
        (&outcome["warnings"], &outcome["tasks"][2]["risks"]),
        (&json!([]), &json!(["The lead saw that it changed no file."]))
    );
}

#[test]
fn a_plan_in_no_known_form_is_rewritten_and_checked_against_the_original() {
    let sandbox = Sandbox::new("");
    sandbox.write("own.md", "# Move\n\n## Phase 1\n\nFirst.\n\n## Phase 3\n\nLast.\n");
    assert_has(
        sandbox.spar("build ../own.md --show").expect(0).stdout,
        "not numbered in order, at line 7",
    );
    sandbox.json("build ../own.md", 0);
    assert_eq!(sandbox.turns(), ["draft plan", "review plan 1", "task 1", "review diff 1"]);
    assert_has(sandbox.prompt("draft plan"), "Rewrite it, and do not redesign it");
    for words in &["Compare the two", "Last."] {
        assert_has(sandbox.prompt("review plan 1"), words);
    }
}

#[test]
fn a_worker_gets_its_phase_with_its_criteria_and_the_background() {
    let sandbox = Sandbox::new("");
    let text = "# Move\n\nKeep the names.\n\n## Phase 1\n\nFirst.\n\n## Exit criteria\n\n- [ ] Quick\n\n## Phase 2\n\nLast.\n\n## Non-goals\n\n- [ ] Go\n";
    sandbox.write("own.md", text);
    let shown = sandbox.spar("build ../own.md --show").expect(0).stdout;
    for words in
        &["Read as a heading for each phase.", "line 17, Non-goals (out of scope, with 1 open box)"]
    {
        assert_has(&shown, words);
    }
    assert_eq!(statuses(&sandbox.json("build ../own.md", 0)), "1 done, 2 done");
    let objective = sandbox.inputs("task 1")[0]["message"]["objective"].to_string();
    assert!(
        ["First.", "Quick", "Keep the names."].iter().all(|words| objective.contains(words))
            && !objective.contains("Last.")
    );
}
