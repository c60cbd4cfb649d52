//! Caps, prices and fallbacks with the real programs.

use serde_json::json;

use super::*;

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_writes_and_codex_reviews_a_small_ticket_at_the_user_s_prices() {
    let (sandbox, model) =
        with_model(vec![Write("hello.txt", "hello\n"), done(), clean("diff", "hello.txt")]);
    sandbox.config("[checks]\ntest = 'true'\n[agents.codex]\nprices = { input = 1000, cached = 100, output = 5000 }");
    let outcome = sandbox.run("--gates auto --implementer claude --critic codex", 0);
    assert_eq!(crate::warnings(&outcome), [""; 0]);
    assert_eq!(
        fields(&[outcome], "usage/turns usage/cost_complete usage/by_role/critic/cost_usd"),
        ["2 true 0.164"]
    );
    assert_has(&model.requests()[2]["input"], r"+hello");
}

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_stops_at_what_is_left_of_the_cap_and_goes_on_from_its_edits() {
    let (sandbox, model) = with_model(vec![
        Write("a.txt", "a\n"),
        Write("b.txt", "b\n"),
        Write("c.txt", "c\n"),
        done(),
    ]);
    // Two requests cost more than this, and one costs less.
    let stuck = sandbox.run("--gates auto --implementer claude --cost-usd 0.001", 1);
    assert_has(&stuck["reason"], "cost cap reached");
    assert_eq!(model.requests().len(), 2);
    let outcome = sandbox.json("resume --cost-usd 5", 0);
    assert!(
        sandbox.files_on(&outcome).contains(&"a.txt".into()) && outcome["tasks"][0]["tries"] == 1,
        "{outcome}"
    );
}

#[test]
#[ignore = "needs the agent programs"]
fn a_review_that_reaches_the_cap_with_its_last_word_is_kept() {
    let (sandbox, _model) = with_model(vec![clean("diff", "1.txt")]);
    sandbox.run("--gates auto --critic claude --cost-usd 0.0001", 0);
}

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_takes_over_from_codex_at_its_weekly_limit() {
    let reset = jiff::Timestamp::now().as_second() + 3 * 24 * 3600;
    let limit = Refuse(429, json!({"type": "usage_limit_reached", "resets_at": reset}));
    let (sandbox, _model) = with_model(vec![limit, clean("diff", "1.txt")]);
    sandbox.config("[agents.codex]\nfallback = 'claude'");
    let warnings = sandbox.run("--gates auto --critic codex", 0)["warnings"].to_string();
    assert_has(warnings, "its fallback claude took over as critic.\"");
}
