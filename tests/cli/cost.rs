//! What a ticket costs: turns, prompts, processes and tokens, and another agent at a usage limit.

use serde_json::json;

use crate::support::*;

const ASKS_FOR_PLAN: &str = r#""task 1") [ -f .spar/plan.md ] || { echo x >sketch.txt; outcome plan_issue "It needs a design."; } ;;"#;

#[test]
fn with_auto_a_small_ticket_takes_two_turns_and_short_prompts() {
    let sandbox = Sandbox::new("");
    sandbox.config("gates = 'Auto'\n[checks]\ntest = 'true'\n[review]");
    assert_eq!(gates(&sandbox.run("", 0)), "diff 1/0");
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
    let [worker, critic] = ["task 1", "review diff 1"].map(|turn| sandbox.prompt(turn));
    assert!(worker.len() + critic.len() <= 7600, "{} and {}", worker.len(), critic.len());
    assert_has(&worker, "reply `plan_issue`");
    assert_eq!(worker.matches("Add 1.txt.").count(), 1);
    for needless in ["helpers", "another task", ".spar/brief.md", ".spar/change.diff"] {
        assert!(!worker.contains(needless) && !critic.contains(needless), "{needless}");
    }
    assert_eq!(gates(&sandbox.run("--gates plan,diff", 0)), "plan 1/0, diff 1/0");
    assert_eq!(gates(&sandbox.run("--pause-after spec", 130)), "spec 1/0");
}

#[test]
fn prompts_begin_with_what_two_tickets_share() {
    let sandbox = Sandbox::new("");
    sandbox.commit("AGENTS.md", "Use tabs.\n");
    sandbox.tickets(1);
    sandbox.run("--gates auto", 0);
    sandbox.json("run ../tickets/t0.md --gates auto", 0);
    for turn in ["task 1", "review diff 1"] {
        let inputs = sandbox.inputs(turn);
        let [first, second] =
            [0, 1].map(|at| text(&inputs[at]["prompt"]).split("## Ticket").next().unwrap());
        assert!(
            first == second && first.contains("Use tabs.") && first.len() > 1500,
            "{first}\n{second}"
        );
    }
}

#[test]
fn a_worker_among_others_is_told_of_them_and_is_not_sent_to_a_pasted_spec() {
    let sandbox = Sandbox::new("");
    sandbox.write("plan.md", &plan(&[("1", "1.txt", "None"), ("2", "2.txt", "None")]));
    sandbox.run("", 0);
    let prompt = sandbox.prompt("task 1");
    for words in &[
        "`helpers`",
        "\"duplications\"?",
        "another task or the lead: `2.txt`",
        "# Spec",
        "Read it in `.spar/plan.md`",
    ] {
        assert_has(&prompt, words);
    }
    assert!(!prompt.contains(".spar/spec.md"), "{prompt}");
}

#[test]
fn a_worker_who_asks_for_a_plan_gets_all_three_gates_even_across_a_kill() {
    let sandbox = Sandbox::new(&format!("{ASKS_FOR_PLAN}\n\"review diff 1\") once && hang ;;"));
    sandbox.start_and_hang("--gates auto").kill();
    let outcome = sandbox.json("resume", 0);
    assert_eq!(
        (gates(&outcome), statuses(&outcome)),
        ("spec 1/0, plan 1/0, diff 1/0".into(), "1 done".into())
    );
    assert_eq!(
        sandbox.turns()[..6],
        ["task 1", "draft spec", "review spec 1", "draft plan", "review plan 1", "task 1"]
    );
    assert_eq!((sandbox.turns().len(), outcome["log_entries"].as_array().unwrap().len()), (8, 3));
    assert_has(sandbox.prompt("draft spec"), "It needs a design.");
    assert_eq!(
        (sandbox.files_on(&outcome), &outcome["warnings"]),
        (vec!["1.txt".into(), "README.md".into()], &json!([]))
    );
    sandbox.json("replay", 0);
}

#[test]
fn gates_that_mean_nothing_are_refused() {
    let sandbox = Sandbox::new("");
    assert_has(
        sandbox.spar("run ../app-1.md --gates auto,diff").expect(2).stderr,
        "cannot be listed",
    );
    for (gates, words) in [
        ("'atuo'", "the nearest is `auto`"),
        ("['spec']", "must include diff"),
        ("3", "\"auto\", or a list"),
    ] {
        sandbox.config(&format!("gates = {gates}"));
        assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, words);
    }
}

const USAGE: &str = r#"*) echo '{"type": "usage", "input_tokens": 1000, "cached_tokens": 800, "output_tokens": 100}' ;;"#;

#[test]
fn the_token_cap_leaves_out_cached_tokens_and_can_be_raised() {
    let sandbox = Sandbox::new(USAGE);
    sandbox.config("[limits]\ntokens = 800");
    let stuck = sandbox.run("", 1);
    assert_has(&stuck["reason"], "token cap reached: 900 tokens used");
    assert_eq!(
        fields(&[stuck], "usage/turns usage/input_tokens usage/cached_tokens"),
        ["3 3000 2400"]
    );
    assert_eq!(
        sandbox.inputs("draft plan")[0]["remaining"],
        json!({"cost_usd": null, "tokens": 200})
    );
    assert_has(
        sandbox.spar("resume --tokens 5000").expect(0).stdout,
        "6000 tokens in (4800 cached)",
    );
    assert_eq!(sandbox.turns().len(), 6);
}

#[test]
fn prices_make_the_cost_cap_hold_for_an_agent_that_reports_only_tokens() {
    let sandbox = Sandbox::new(USAGE);
    assert_has(
        &sandbox.run("--gates diff --cost-usd 0.5", 0)["warnings"],
        "Set `prices` under [agents.scripted]",
    );
    sandbox.config("[agents.scripted.prices]\ninput = 1000\ncached = 125\noutput = 2000");
    let stuck = sandbox.run("--cost-usd 0.9", 1);
    assert_eq!(fields(&[stuck], "usage/turns usage/cost_usd usage/cost_complete"), ["2 1.0 true"]);
    assert_eq!(sandbox.inputs("review spec 1")[0]["remaining"]["cost_usd"], 0.4);
}

#[test]
fn workers_side_by_side_share_what_is_left_and_reviewers_think_hard() {
    let sandbox = Sandbox::new("");
    sandbox.config("[effort]\nworker = 'low'");
    sandbox.write(
        "plan.md",
        &plan(&[("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "None")]),
    );
    assert_has(&sandbox.run("--cost-usd 6 --tokens 300", 0)["warnings"], "reports no tokens");
    let sent = |turn| {
        fields(&sandbox.inputs(turn), "effort remaining/cost_usd remaining/tokens").remove(0)
    };
    assert_eq!(
        ["draft spec", "task 2", "review diff 1"].map(sent),
        ["null 6.0 300", "low 2.0 100", "high 6.0 300"]
    );
}

/// An agent that is always at a usage limit, which lifts after `wait`.
fn spent(sandbox: &Sandbox, name: &str, wait: &str, fallback: &str) -> String {
    let script = format!(
        r#"cat >/dev/null; echo >>"$HOME/{name}"; echo '{{"retry_after": "{wait}"}}'; exit 75"#
    );
    sandbox.script(&format!("bin/{name}"), &script);
    format!("[agents.{name}]\nkind = 'command'\ncommand = ['{name}']\nfallback = '{fallback}'\n")
}

#[test]
fn at_a_long_limit_the_fallback_takes_the_role_and_the_outcome_says_that_it_reviews_itself() {
    let sandbox = Sandbox::new(r#""task 1") once && hang ;;"#);
    sandbox.config(
        &(spent(&sandbox, "first", "5h", "second") + &spent(&sandbox, "second", "3d", "scripted")),
    );
    sandbox.start_and_hang("--critic first").kill();
    let outcome = sandbox.json("resume", 0);
    assert_has(
        &outcome["warnings"],
        "its fallback scripted took over as critic. The same agent now both writes and reviews",
    );
    assert_eq!(
        (sandbox.read("home/first").len(), sandbox.read("home/second").len(), &outcome["attempts"]),
        (1, 1, &json!(1))
    );
    assert_eq!(sandbox.mail("--type supervision.wait"), [] as [serde_json::Value; 0]);
}

#[test]
fn a_short_limit_is_waited_out_and_with_every_agent_spent_the_first_to_return_is() {
    for (waits, tries) in [(["5m", "5h"], [1, 0]), (["5h", "1h"], [1, 1])] {
        let sandbox = Sandbox::new("");
        sandbox.config(
            &(spent(&sandbox, "first", waits[0], "second")
                + &spent(&sandbox, "second", waits[1], "first")),
        );
        let mut lead = sandbox.start("run ../app-1.md --implementer first");
        until("the wait", || sandbox.json("status", 0)[0]["state"] == "waiting");
        lead.kill();
        assert_eq!(["home/first", "home/second"].map(|name| sandbox.read(name).len()), tries);
        let lifts: jiff::Timestamp =
            text(&sandbox.mail("--type supervision.wait")[0]["message"]["until"]).parse().unwrap();
        assert!(lifts.duration_since(jiff::Timestamp::now()).as_mins() <= 60);
    }
    let sandbox = Sandbox::new("");
    sandbox.config(&spent(&sandbox, "first", "5h", "scirpted"));
    assert_has(
        sandbox.spar("run ../app-1.md --critic first").expect(2).stderr,
        "`fallback` under [agents.first]",
    );
}
