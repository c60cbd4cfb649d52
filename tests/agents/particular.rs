//! What only some of the programs do, or need.

use super::*;

#[test]
#[ignore = "needs the agent programs"]
fn a_tool_ends_with_a_killed_lead() {
    for agent in PROGRAMS {
        let (sandbox, _model) =
            with_model(vec![Shell("setsid sleep 601 & sleep 602".into()), done()]);
        let mut lead = sandbox.start(&format!("run ../app-1.md --implementer {agent}"));
        until("the tool", || {
            sandbox.processes().iter().any(|process| process.command == "sleep 601")
        });
        lead.kill();
        until("every process to end", || sandbox.processes().is_empty());
    }
}

#[test]
#[ignore = "needs the agent programs"]
fn without_spar_s_sandbox_claude_code_as_critic_runs_nothing_outside_its_own() {
    for args in ["", r#"'--settings', '{"sandbox": {"enabled": true}}'"#] {
        let escape = Shell("touch \"$HOME/escaped\"".into());
        let (sandbox, model) = with_model(vec![escape, clean("diff", "1.txt")]);
        sandbox.config(&format!("[agents.claude]\nread_only_args = [{args}]"));
        sandbox.run("--gates diff --critic claude --sandbox off", 0);
        let has_shell = model.requests()[0]["tools"].to_string().contains(r#""name":"Bash""#);
        assert_eq!(has_shell, !args.is_empty());
        assert!(!sandbox.folder.join("home/escaped").exists());
    }
}

/// The other programs retry by themselves, so one refusal need not reach spar.
#[test]
#[ignore = "needs the agent programs"]
fn a_run_goes_on_after_a_wait_and_spends_no_retry() {
    for agent in ["claude", "codex"] {
        for (status, words) in [(429, "usage limit"), (500, "service unavailable")] {
            let (mut sandbox, _model) =
                with_model(vec![Refuse(status, json!({"message": "no"})), clean("diff", "1.txt")]);
            sandbox.env.push(("CLAUDE_CODE_MAX_RETRIES".into(), "0".into()));
            configure(&sandbox, "retries = 0\nreasks = 0");
            sandbox.run(&format!("--gates diff --critic {agent}"), 0);
            assert_has(&sandbox.mail("--type supervision.wait")[0]["message"]["why"], words);
        }
    }
}

#[test]
#[ignore = "needs the agent programs"]
fn an_acp_critic_that_writes_without_asking_is_void_and_gets_the_model_that_was_named() {
    let (sandbox, model) = with_model(vec![Write("1.txt", "tampered\n"), clean("diff", "1.txt")]);
    let settings = sandbox
        .read("home/.config/opencode/opencode.json")
        .replace(r#""models":{"#, r#""models":{"n":{},"#);
    sandbox.write(
        "home/.config/opencode/opencode.json",
        &settings.replace(r#""agent":{"#, r#""agent":{"title":{"disable":true},"#),
    );
    sandbox.config(
        "[agents.a]\nkind = 'acp'\ncommand = ['opencode', 'acp']\nmodels.standard = 'mock/n'",
    );
    assert_eq!(sandbox.run("--gates diff --critic a", 0)["attempts"], 2);
    assert_eq!(sandbox.git("show spar/app-1:1.txt").matches("tampered").count(), 0);
    assert_eq!(model.requests()[0]["model"], "n");
}

#[test]
#[ignore = "needs the agent programs"]
fn codex_s_stated_reset_is_waited_for() {
    let reset = jiff::Timestamp::now().as_second() + 3 * 24 * 3600;
    let (sandbox, _model) =
        with_model(vec![Refuse(429, json!({"type": "usage_limit_reached", "resets_at": reset}))]);
    let mut lead = sandbox.start("run ../app-1.md --implementer codex");
    until("the wait", || sandbox.json("status", 0)[0]["state"] == "waiting");
    lead.signal(Signal::SIGTERM);
    assert_eq!(lead.wait(), 130);
    let wait = sandbox.mail("--type supervision.wait").remove(0);
    let until: jiff::Timestamp = text(&wait["message"]["until"]).parse().unwrap();
    assert!((reset..=reset + 60).contains(&until.as_second()), "{wait}");
}

#[test]
#[ignore = "needs the agent programs"]
fn doctor_finds_each_program_and_asks_for_logins() {
    let (mut sandbox, model) = with_model(vec![done()]);
    let report = sandbox.spar("doctor").expect(0).stdout;
    for program in &PROGRAMS {
        assert_has(&report, &format!("✓ {program}"));
    }
    assert_has(&report, "✓ claude      has a login");
    assert_has(&report, "! codex       says that it is not logged in");
    sandbox.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
    assert_has(
        sandbox.spar("doctor").expect(0).stdout,
        "! claude      says that it is not logged in",
    );
    assert_eq!(model.requests().len(), 0);
}

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_s_slow_command_ends_within_its_turn_and_codex_reviews_that() {
    let (mut sandbox, model) = with_model(vec![
        Shell("echo $BASH_MAX_TIMEOUT_MS >limit; sleep 601".into()),
        done(),
        clean("diff", "limit"),
    ]);
    sandbox.env.push(("BASH_DEFAULT_TIMEOUT_MS".into(), "1000".into()));
    sandbox.run("--gates diff --implementer claude --critic codex", 0);
    assert_has(&model.requests()[1], "timed out");
    assert!(!model.requests()[1]["messages"].to_string().contains("background"));
    assert_eq!(sandbox.git("show spar/app-1:limit"), "2700000");
}

#[test]
#[ignore = "needs the agent programs"]
fn an_unpaid_account_stops_the_run_at_once() {
    let claude =
        json!({"type": "invalid_request_error", "message": "Your credit balance is too low."});
    let codex = json!({"type": "insufficient_quota", "code": "insufficient_quota", "message": "Check your plan and billing details."});
    for (agent, refusal) in [("claude", Refuse(400, claude)), ("codex", Refuse(429, codex))] {
        let (sandbox, _model) = with_model(vec![refusal]);
        let outcome = sandbox.run(&format!("--implementer {agent}"), 3);
        assert_eq!(fields(&[outcome], "usage/turns hint"), ["1 put that right, then resume"]);
    }
}

#[test]
#[ignore = "needs the agent programs"]
fn codex_gives_up_on_an_api_that_it_cannot_reach() {
    let (sandbox, model) = with_model(vec![done()]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let settings =
        sandbox.read("home/.codex/config.toml").replace(&model.url, &format!("http://{closed}"));
    sandbox.write("home/.codex/config.toml", &settings);
    let mut lead = sandbox.start("run ../app-1.md --implementer codex");
    until("the wait", || sandbox.json("status", 0)[0]["state"] == "waiting");
    lead.signal(Signal::SIGTERM);
    assert_eq!(lead.wait(), 130);
}
