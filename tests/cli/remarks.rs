//! `spar say`, in each state of a run.

use serde_json::Value;

use crate::support::*;

const TO_ACT_ON: &str = "No one has yet acted on these words";

fn is_approved(sandbox: &Sandbox, outcome: &Value) -> bool {
    let tree = sandbox.git(&format!("rev-parse {}^{{tree}}", text(&outcome["branch"])));
    outcome["gates"].as_array().unwrap().last().unwrap()["approved"] == tree
}

#[test]
fn a_wish_after_success_costs_two_turns_and_keeps_the_user_s_commits() {
    let sandbox = Sandbox::new("");
    let first = sandbox.run("", 0);
    sandbox.git("switch -q spar/app-1");
    sandbox.commit("mine.txt", "mine\n");
    sandbox.git("switch -q main");
    sandbox.write("records/calls", "");
    let second = sandbox.json("say -m '--and Swedish'", 0);
    assert_eq!(fields(&[first], "run branch"), fields(std::slice::from_ref(&second), "run branch"));
    assert_eq!(sandbox.files_on(&second), ["1.txt", "README.md", "mine.txt"]);
    assert!(is_approved(&sandbox, &second));
    let turns = sandbox.turns();
    assert_eq!(turns.len(), 2, "{turns:?}");
    for prompt in turns.iter().map(|turn| sandbox.prompt(turn)) {
        for part in &["--and Swedish", "Add 1.txt.", "# Spec"] {
            assert_has(&prompt, part);
        }
    }

    let replayed = sandbox.json("replay", 0);
    assert_eq!((&replayed["tree"], sandbox.turns().len()), (&second["tree"], 2));
}

#[test]
fn a_remark_during_the_last_review_holds_back_the_success() {
    let sandbox = Sandbox::new("review*) hold ;;");
    let mut lead = sandbox.start_and_hang("--gates diff");
    assert_has(sandbox.spar("say -m Swedish").expect(0).stdout, "Its next turn gets it");
    sandbox.write("go", "");
    assert_eq!(lead.wait(), 0);
    let turns = sandbox.turns();
    assert_eq!((turns.len(), sandbox.calls("end").len()), (4, 4), "{turns:?}");
    assert_has(sandbox.prompt(&turns[2]), TO_ACT_ON);
    assert_has(sandbox.prompt(&turns[3]), "Swedish");
    assert!(is_approved(&sandbox, &sandbox.json("wait", 0)));
}

#[test]
fn now_interrupts_the_turn_and_keeps_its_edits() {
    let sandbox = Sandbox::new("task*) once && { touch half.txt; hang; } ;;");
    let mut lead = sandbox.start_and_hang("--gates diff");
    sandbox.spar("say --now -m Swedish").expect(0);
    assert_eq!(lead.wait(), 0);
    let outcome = sandbox.json("wait", 0);
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md", "half.txt"]);
    assert_eq!(sandbox.turns(), ["task 1", "task 1", "review diff 1"]);
    assert_eq!(outcome["attempts"], 1);
    assert_has(sandbox.prompt("task 1"), TO_ACT_ON);
    sandbox.assert_no_process();
}

#[test]
fn a_paused_document_is_revised_and_reviewed_again() {
    for document in ["spec", "plan"] {
        let sandbox = Sandbox::new("");
        let paused = sandbox.spar(&format!("run ../app-1.md --pause-after {document}")).expect(130);
        assert_has(paused.stdout, "app-1 is paused");
        assert_has(sandbox.spar("status").stdout, "paused");
        sandbox.write("records/calls", "");
        assert_eq!(sandbox.json("say --pause -m Swedish", 130)["result"], "interrupted");
        let turns = sandbox.turns();
        assert_eq!(turns.len(), 2, "{turns:?}");
        assert_has(&turns[0], &format!("revise {document}"));
        assert_has(&turns[1], &format!("review {document}"));
        sandbox.json("resume", 0);
        assert!(!sandbox.prompt("task 1").contains(TO_ACT_ON));
    }
}

#[test]
fn to_a_stuck_run_it_is_the_answer() {
    let sandbox = Sandbox::new(r#"review*) once review && review "$(finding)" ;;"#);
    sandbox.config("[checks]\ntest = 'true'\n[limits]\nrounds = 1");
    sandbox.run("--gates diff", 1);
    let mut say = sandbox.spar_command("say -m -");
    say.stdin(std::fs::File::open(sandbox.write("words", "\u{feff}In\r\nSwedish\r\n")).unwrap());
    Sandbox::output(say).expect(0);
    assert_has(sandbox.prompt(sandbox.turns().last().unwrap()), "Swedish");
}

#[test]
fn a_remark_that_is_declined_is_no_success() {
    let sandbox = Sandbox::new(r#"revise*) once revise && revision "$(rebuttal)" ;;"#);
    sandbox.run("--gates diff", 0);
    assert_has(&sandbox.json("say -m Swedish", 1)["reason"], "did not act on your remark");
    sandbox.json("say -m 'Do it anyway'", 0);
    assert_eq!(sandbox.git("show spar/app-1:1.txt"), "task 1\nRevised.");
}

#[test]
fn what_cannot_be_said_is_refused_and_leaves_the_run_as_it_was() {
    let sandbox = Sandbox::new("");
    sandbox.run("--gates diff", 0);
    let review = sandbox.json("review main..spar/app-1", 0);
    for (args, expected) in [
        ("say -m ' '".into(), "the remark is empty"),
        (format!("say -m {}", "x".repeat(40_000)), "longer than 32 KiB"),
        ("say --pause -m x".into(), "is not paused"),
        (format!("say {} -m x", text(&review["run"])), "no agent that could act"),
    ] {
        assert_has(sandbox.spar(&args).expect(2).stderr, expected);
    }
    assert_eq!(sandbox.json("wait app-1", 0)["remarks"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn a_cleaned_run_leaves_git_s_log_and_can_still_go_on() {
    let sandbox = Sandbox::new(r#""review diff 1") review "$(finding)" ;;"#);
    sandbox.run("", 0);
    sandbox.spar("clean --yes").expect(0);
    assert_eq!(sandbox.git("log --all --format=%H"), sandbox.git("log --branches --format=%H"));
    assert_eq!(sandbox.git("for-each-ref refs/spar"), "");
    sandbox.git("reflog expire --expire=now --all");
    sandbox.git("gc -q --prune=now");
    let outcome = sandbox.json("say -m Swedish", 0);
    assert!(is_approved(&sandbox, &outcome));
    assert_eq!(sandbox.json("replay", 0)["tree"], outcome["tree"]);
}
