//! The panel: by itself, and before the diff gate.

use serde_json::{Value, json};

use crate::support::*;

fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("x{n} = {n}\n")).collect()
}

/// The last commit adds lines 51 to 80 of app.py.
fn changed(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.commit("app.py", &numbered(50));
    sandbox.commit("app.py", &numbered(80));
    sandbox
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

const MIXED: &str = r#"panel*) review "$(finding high 90 'Wrong <b>{0}</b> @all.' app.py:60), $(finding critical 95 Old. app.py:5), $(finding critical 40 Guess. app.py:75)" ;;"#;

#[test]
fn findings_are_filtered_merged_and_shown_in_each_format() {
    let sandbox = changed(MIXED);
    let review = sandbox.json("review HEAD~1..HEAD", 1);
    assert_eq!(
        (&review["verdict"], each(&review["findings"], "reviewers")),
        (&json!("needs_changes"), json!([["general", "edge-cases"]]))
    );
    assert_eq!(each(&review["discarded"], "why"), json!(["pre_existing", "low_confidence"]));
    assert!(!sandbox.prompt("panel edge-cases 1").contains("Old."));

    let shown =
        |format: &str| sandbox.spar(&format!("review HEAD~1 --format {format}")).expect(1).stdout;
    for part in [
        "   60 │ x60 = 60",
        "Needs changes: 1 finding in a lite review of 30 lines in 1 file",
        "Old. (not on a changed line)",
    ] {
        assert_has(shown("terminal"), part);
    }
    assert_has(shown("markdown"), "Wrong &lt;b&gt;{0}&lt;/b&gt; \\@\u{2060}all.");
    let sarif: Value = serde_json::from_str(&shown("sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "app.py"}, "region": {"startLine": 60, "endLine": 60}})
    );
    assert_has(&result["message"]["text"], "{{0}}");
    assert_has(sandbox.spar("status").stdout, "needs_changes");
    assert_has(sandbox.spar("report").stdout, "**Needs changes.**");
    sandbox.spar("report --html ../page.html").expect(0);
    assert_has(sandbox.read("page.html"), ">needs_changes</span>");
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
    assert_eq!(sandbox.git("for-each-ref --format=%(refname) refs/heads"), "refs/heads/main");
}

#[test]
fn sarif_names_only_files_of_the_repository() {
    for location in ["./", "the change as a whole", "/etc/passwd", "../x"] {
        let sandbox =
            changed(&format!(r#"panel*) review "$(finding high 90 Wrong. '{location}')" ;;"#));
        let sarif = sandbox.spar("review HEAD~1 --format sarif").expect(1).stdout;
        let result = &serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0]["results"][0];
        assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "app.py");
        assert_has(&result["message"]["text"], &format!("At {location}: Wrong."));
    }
}

#[test]
fn a_failed_reviewer_is_a_gap_and_a_resume_asks_only_that_one() {
    let sandbox = changed(r#""panel edge-cases"*) exit 1 ;;"#);
    let review = sandbox.json("review HEAD~1", 3);
    assert_eq!(
        (&review["verdict"], each(&review["gaps"], "reviewer")),
        (&json!("incomplete"), json!(["edge-cases"]))
    );
    sandbox.rules("");
    assert_eq!(sandbox.json("resume", 0)["verdict"], "approved");
    assert_eq!(sandbox.inputs("panel general 1").len(), 1);
}

#[test]
fn a_clean_reply_with_no_evidence_is_asked_again_once() {
    let sandbox = changed(r#""panel general"*) review "" '"examined": []' ;;"#);
    assert_has(
        &sandbox.json("review HEAD~1", 0)["warnings"],
        "The general reviewer passed the change twice",
    );
    assert_eq!(sandbox.turns().len(), 3);
}

#[test]
fn the_branch_the_index_or_the_checkout_is_reviewed_and_left_as_it_was() {
    let sandbox = Sandbox::new("");
    assert_has(sandbox.spar("review").expect(2).stderr, "no change to review");
    sandbox.git("switch -qc topic");
    sandbox.commit("committed.py", "1\n");
    sandbox.git("switch -q main");
    sandbox.commit("later.py", "1\n");
    sandbox.git("switch -q topic");
    sandbox.write("repo/staged.py", "1\n");
    sandbox.git("add staged.py");
    sandbox.write("repo/new.py", "1\n");
    sandbox.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    let index = std::fs::read(sandbox.repo.join(".git/index")).unwrap();
    for (flag, files) in [
        ("", json!(["committed.py"])),
        ("--staged", json!(["staged.py"])),
        ("--uncommitted", json!(["new.py", "staged.py"])),
    ] {
        assert_eq!(
            sandbox.json(&format!("review {flag}"), 0)["route"]["file_map"],
            json!({"general": files})
        );
    }
    assert_eq!(std::fs::read(sandbox.repo.join(".git/index")).unwrap(), index);
    assert_has(text(&sandbox.inputs("panel general 1")[0]["prompt"]), "## Ticket\n\n```\nChange");
}

#[test]
fn a_project_s_specialist_gets_its_own_files_and_fresh_skills() {
    let sandbox = changed("");
    sandbox.write("repo/db/query.sql", &numbered(150));
    sandbox.write("repo/lib.rs", "fn rusty() {}\n");
    sandbox.git("add db lib.rs");
    sandbox.write("repo/AGENTS.md", "No globals.\n");
    sandbox.write("repo/.claude/agents/review-sql.md", "\u{feff}---\r\ndescription: Use for: SQL\r\nglobs: \"*.sql\"\r\nskills:\r\n  - indexes\r\n---\r\nMind the plans.\r\n");
    assert_has(
        sandbox.spar("review --staged").expect(2).stderr,
        "review-sql.md: there is no skill called `indexes`",
    );

    sandbox.write(
        "repo/.claude/skills/indexes/SKILL.md",
        "---\nname: indexes\n---\nIndex every key.\n",
    );
    sandbox.write("plan.md", "## Constraints\n\nNo *new* tables.\n");
    sandbox.json("review --staged --plan ../plan.md", 0);
    let prompt = sandbox.prompt("panel sql 1");
    assert!(
        ["Mind the plans.", "Index every key.", "+x150", "No *new* tables."]
            .iter()
            .all(|part| prompt.contains(part))
            && !prompt.contains("rusty")
    );
    assert!(
        sandbox.prompt("panel compliance-stack 1").contains("rules-rust")
            && !sandbox.prompt("panel compliance-stack 1").contains("rules-go")
    );
    assert_has(sandbox.prompt("panel compliance-project 1"), "No globals.");
}

#[test]
fn a_large_diff_is_split_and_every_line_is_shown_to_someone() {
    let sandbox =
        Sandbox::new(r#""panel general"*) grep -c '^+x' .spar/change.diff >>"$FOLDER/counts" ;;"#);
    sandbox.commit("big.py", &numbered(30_000));
    sandbox.json("review HEAD~1", 0);
    let counts: Vec<usize> =
        sandbox.read("counts").lines().map(|count| count.parse().unwrap()).collect();
    assert_eq!((counts.len(), counts.iter().sum()), (3, 30_000));
}

#[test]
fn a_coordinator_may_drop_and_rerank_with_reasons() {
    let sandbox = changed(
        r#"panel*) review "$(finding critical 90 First. app.py:60), $(finding high 90 Second. app.py:70)" ;;
           consolidate) reply '{"type": "consolidation", "decisions": [{"finding_index": 0, "reason": "Guarded above."},
             {"finding_index": 1, "severity": "low", "reason": "Only in tests."}]}' ;;"#,
    );
    sandbox.config("[review]\ncoordinator = true");
    let review = sandbox.json("review HEAD~1", 0);
    assert_eq!(
        (&review["findings"][0]["severity"], &review["discarded"][0]["why"]),
        (&json!("low"), &json!("coordinator"))
    );
    assert_has(&review["discarded"][0]["also"], "Guarded above.");
}

const THREE: [(&str, &str, &str); 3] =
    [("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "Task 1")];

#[test]
fn in_a_build_the_owner_fixes_twice_at_most_and_the_rest_goes_to_the_critic() {
    let sandbox = Sandbox::new(
        r#""panel integration"*) review "$(finding high 90 Misfit. 2.txt:99), $(finding high 90 Ownerless. README.md)" ;;
           revise*) echo "$name" >>2.txt; revision ;;"#,
    );
    sandbox.config("[review]");
    let outcome = sandbox.build(&THREE, 0);
    assert_eq!(sandbox.git("show spar/plan:2.txt"), "task 2\nworker:2\nworker:2");
    assert_eq!(
        sandbox.inputs("revise diff 1")[0]["message"]["findings"].as_array().unwrap().len(),
        1
    );
    assert_has(sandbox.prompt("revise diff 1"), "change nothing else");
    assert_eq!(
        (sandbox.inputs("panel integration 3").len(), sandbox.inputs("panel general 2").len()),
        (1, 0)
    );
    assert_eq!(sandbox.inputs("panel integration 1")[0]["tier"], "strong");
    assert_has(
        sandbox.prompt("panel integration 1"),
        "The plan's goal: Add the files.\n- Task 1 (Part 1) changed 1.txt",
    );
    assert_has(
        sandbox.prompt("review diff 1"),
        "A panel (integration) left this high finding at 2.txt:99: Misfit.",
    );
    assert_eq!(each(&outcome["findings"], "issue"), json!(["Misfit.", "Ownerless."]));
}

#[test]
fn a_small_change_skips_the_panel_unless_each_stage_is_to_be_reviewed() {
    let sandbox = Sandbox::new("");
    sandbox.config("[review]");
    sandbox.build(&THREE[..2], 0);
    assert_eq!(sandbox.turns().len(), 4);
    sandbox.config("[review]\nper_stage = true");
    sandbox.build(&THREE[..2], 0);
    assert_eq!(
        sandbox.turns()[5..],
        ["task 1", "panel general 1", "task 2", "panel general 1", "review diff 1"]
    );
    assert!(!sandbox.prompt("panel general 1").contains("+task 1"));
}

#[test]
fn a_defect_that_the_plan_demands_is_put_to_the_user() {
    let sandbox = Sandbox::new(
        r#""panel general"*) once && review "$(finding high 90 Unsafe. 1.txt:1 '"plan_quote": "Add the  files."')" ;;"#,
    );
    sandbox.config("[review]\npanel = 'always'");
    assert_has(
        text(&sandbox.build(&THREE[..1], 1)["question"]),
        "1. Unsafe. (1.txt:1)\n   > Add the files.",
    );
    sandbox.json("resume --answer 'Depart from the plan.'", 0);
    assert_has(sandbox.prompt("revise diff 1"), "Depart from the plan.");
}

#[test]
fn each_defect_that_the_plan_demands_is_put_to_the_user_once() {
    let sandbox = Sandbox::new(
        r#""panel general"*)
            known=$(finding high 90 Unsafe. 1.txt:1 '"plan_quote": "Add the files."')
            once first && review "$known"
            once second && review "$known, $(finding high 90 Slow. 1.txt:1 '"plan_quote": "Write it"')" ;;"#,
    );
    sandbox.config("[review]\npanel = 'always'");
    assert_has(&sandbox.build(&THREE[..1], 1)["question"], "1. Unsafe.");
    let question = sandbox.json("resume --answer 'Make it safe.'", 1)["question"].to_string();
    assert!(question.contains("1. Slow.") && !question.contains("Unsafe."), "{question}");
    sandbox.json("resume --answer 'Make it quick.'", 0);
}

#[test]
fn findings_that_waited_for_an_answer_in_the_last_stage_still_reach_a_worker() {
    let sandbox = Sandbox::new(
        r#""panel general"*) once && review "$(finding high 90 Unsafe. 1.txt:1 '"plan_quote": "Add the files."'), $(finding critical 90 Leaks. 1.txt)" ;;"#,
    );
    sandbox.config("[review]\npanel = 'never'\nper_stage = true");
    assert_eq!(
        each(&sandbox.build(&THREE[..1], 1)["findings"], "issue"),
        json!(["Leaks.", "Unsafe."])
    );
    sandbox.json("resume --answer 'Fix it.'", 0);
    assert_has(sandbox.prompt("revise diff 1"), "Leaks.");
}

#[test]
fn a_change_that_no_specialist_takes_is_not_approved() {
    let sandbox = Sandbox::new("");
    sandbox.write("repo/.spar/specialists/general.md", "---\nglobs: ['*.rs']\n---\nReview Rust.");
    sandbox.commit("a.txt", "a\n");
    assert_has(&sandbox.json("review HEAD^", 3)["gaps"], "no specialist cover a.txt");
    sandbox
        .write("repo/.spar/specialists/edge-cases.md", "---\nglobs: ['*.rs']\n---\nReview Rust.");
    sandbox.commit("a.rs", "a\n");
    assert_has(&sandbox.json("review HEAD~2", 0)["warnings"], "no specialist cover a.txt");
    sandbox.write("repo/.spar/specialists/general.md", "---\nany_line: ture\n---\nReview.");
    assert_has(sandbox.spar("review HEAD^").expect(2).stderr, "`any_line` is true or false");
}

#[test]
fn a_review_that_stops_short_prints_no_other_format_than_was_asked_for() {
    let sandbox = changed(r#"panel*) echo '{"type": "usage", "cost_usd": 2}' ;;"#);
    sandbox.config("[limits]\nworkers = 1");
    let output = sandbox.spar("review HEAD^ --format sarif --cost-usd 1").expect(1);
    assert_has(output.stderr, "cost cap reached");
    assert_eq!(output.stdout, "");
}
