//! Agents that fail, stall, run out of quota or cost too much.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_malformed_reply_is_asked_for_again_with_the_reason() {
    for (bad, reason) in [
        ("reply 'Looks good to me.'", "no JSON reply"),
        ("round=2; review", "`round` is 2"),
        ("mode=plan; review", "`mode` is plan"),
        (r#"review "$(finding urgent)""#, "findings[0].severity"),
        ("outcome", "does not answer review.request"),
    ] {
        let sandbox = Sandbox::new(&format!("review*) once && {{ {bad}; }} ;;"));
        assert_eq!(sandbox.run("--gates diff", 0)["attempts"], 1);
        assert_has(sandbox.prompt("review diff 1"), reason);
        assert_has(&sandbox.mail("--type mail.rejected")[0]["message"]["error"], reason);
    }
}

#[test]
fn a_reask_keeps_the_edits_and_a_claim_to_a_missing_draft_is_rejected() {
    let sandbox = Sandbox::new(
        r#"draft*) once && outcome ;;
           task*) if once; then echo paid >1.txt; reply "Done!"; else outcome; fi ;;"#,
    );
    sandbox.run("--gates spec,diff", 0);
    assert_has(sandbox.prompt("draft spec"), "`.spar/spec.md` is missing or empty");
    assert_eq!(sandbox.git("show spar/app-1:1.txt"), "paid");
}

#[test]
fn each_kind_of_error_brings_a_fresh_pair_at_that_gate() {
    for (turn, bad, reason) in [
        ("review plan 1", "reply Fine.", "no JSON reply"),
        (
            "review plan 1",
            "echo out of memory >&2; exit 3",
            "exited with code 3 and gave no result: out of memory",
        ),
        ("review plan 1", "hang", "was silent for 3s"),
        ("review plan 1", r#"review "" '"unable": "No access."'"#, "unable to review: No access."),
        (
            "review plan 1",
            r#"echo edited >>"$artifact"; review"#,
            "changed the files that it was reviewing",
        ),
        ("revise plan 1", r#"revision "$(rebuttal 5)""#, "no finding 5"),
    ] {
        let sandbox = Sandbox::new(&format!(
            r#""{turn}") [ "$attempt" = 1 ] && {{ {bad}; }} ;; "review plan 1") review "$(finding)" ;;"#
        ));
        sandbox.config("[limits]\ncritic_timeout = '3s'");
        assert_eq!(sandbox.run("", 0)["attempts"], 2, "{bad}");
        assert_has(sandbox.prompt(turn), reason);
        assert_eq!(
            (sandbox.inputs("draft spec").len(), sandbox.inputs("draft plan").len()),
            (1, 1)
        );
        assert_eq!(sandbox.mail("--to implementer --type supervision.start").len(), 2);
        sandbox.assert_no_process();
    }
}

#[test]
fn with_no_critic_nothing_is_built_and_a_resume_tries_a_fresh_pair() {
    let sandbox = Sandbox::new("review*) exit 1 ;;");
    let outcome = sandbox.run("", 3);
    assert_eq!((&outcome["result"], &outcome["attempts"]), (&json!("error"), &json!(2)));
    assert_eq!(sandbox.turns(), ["draft spec", "review spec 1", "review spec 1"]);
    assert_has(sandbox.files_on(&outcome).join(" "), "/spec.md");

    sandbox.rules("");
    let outcome = sandbox.json("resume", 0);
    assert_eq!((&outcome["attempts"], sandbox.inputs("draft spec").len()), (&json!(3), 1));
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
}

#[test]
fn a_fenced_reply_in_prose_is_fine() {
    let sandbox = Sandbox::new(
        r#"review*) printf 'My review:\n```json\n'; (review); printf '```\nThanks.'; exit ;;"#,
    );
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
}

#[test]
fn output_is_a_sign_of_life_until_the_turn_limit() {
    let sandbox = Sandbox::new("review*) while :; do printf . >&2; sleep 0.1; done ;;");
    sandbox.config("[limits]\ncritic_timeout = '2s'\nturn_timeout = '4s'\nretries = 0");
    assert_has(&sandbox.run("--gates diff", 3)["reason"], "ran past its limit of 4s");
}

#[test]
fn an_agent_that_replies_and_stays_is_reaped_and_its_result_kept() {
    let sandbox = Sandbox::new("task*) AFTER_REPLY=hang ;;");
    assert_eq!(sandbox.run("--gates diff", 0)["attempts"], 1);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
    sandbox.assert_no_process();
}

fn at(mail: &Value) -> jiff::Timestamp {
    text(mail).parse().unwrap()
}

#[test]
fn a_usage_limit_waits_across_a_restart_and_spends_no_retry() {
    let sandbox = Sandbox::new(r#"review*) once && { echo '{"retry_after": "4s"}'; exit 75; } ;;"#);
    sandbox.config("[limits]\nretries = 0\nreasks = 0");
    let mut lead = sandbox.start("run ../app-1.md --gates diff");
    until("the wait", || sandbox.json("status", 0)[0]["state"] == "waiting");
    lead.kill();
    assert_has(sandbox.spar("resume").expect(0).stderr, "waiting until ");
    let waits = sandbox.mail("--type supervision.wait");
    assert_eq!(waits[0]["message"]["until"], waits[1]["message"]["until"]);
    assert!(
        at(&sandbox.mail("--type review.request")[1]["at"]) >= at(&waits[0]["message"]["until"])
    );
}

#[test]
fn a_long_wait_can_be_stopped() {
    let sandbox = Sandbox::new(r#"task*) echo '{"retry_after": "5h"}'; exit 75 ;;"#);
    let mut lead = sandbox.start("run ../app-1.md --gates diff");
    until("the wait", || sandbox.json("status", 0)[0]["state"] == "waiting");
    lead.signal(Signal::SIGINT);
    assert_eq!(lead.wait(), 130);
}

const PRICED: &str =
    r#"*) echo '{"type": "usage", "cost_usd": 1.0, "input_tokens": 10, "output_tokens": 1}'"#;

#[test]
fn the_cost_cap_holds_across_resumes_until_it_is_raised() {
    let sandbox = Sandbox::new(&format!("{PRICED} ;;"));
    sandbox.config("[limits]\ncost_usd = 2.5");
    assert_has(&sandbox.run("", 1)["reason"], "cost cap reached: $3.00");
    assert_eq!(sandbox.json("resume", 1)["usage"]["turns"], 3);
    assert_eq!(sandbox.json("resume --cost-usd 4", 1)["usage"]["turns"], 4);
    sandbox.config("[limits]\ncost_usd = 20");
    let usage = sandbox.json("resume", 0)["usage"].take();
    assert_eq!(sandbox.turns().len(), 6);
    assert_eq!(
        [&usage["cost_usd"], &usage["cost_complete"], &usage["input_tokens"]],
        [&json!(6.0), &json!(true), &json!(60)]
    );
    assert_eq!(usage["by_role"]["critic"]["cost_usd"], 3.0);
}

#[test]
fn a_failed_turn_costs_too_and_a_missing_cost_is_warned_of() {
    let sandbox = Sandbox::new(&format!("task*) ;; {PRICED}; once && exit 1 ;;"));
    let outcome = sandbox.run("--gates diff --cost-usd 9", 0);
    assert_eq!(
        [&outcome["usage"]["cost_usd"], &outcome["usage"]["cost_complete"]],
        [&json!(2.0), &json!(false)]
    );
    assert_has(&outcome["warnings"], "scripted reports no cost");
}
