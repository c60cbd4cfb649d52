//! Reading a run: tail, show, status, report and replay.

use serde_json::{Value, json};

use crate::support::*;

fn seq_of(sandbox: &Sandbox, filters: &str) -> Value {
    sandbox.mail(filters)[0]["seq"].clone()
}

#[test]
fn tail_filters_and_show_reaches_what_lies_behind_a_message() {
    let sandbox =
        Sandbox::new(r#""review plan 1") echo thinking >&2; once && reply "Fine by me." ;;"#);
    sandbox.config("[checks]\ntest = 'echo all good'");
    sandbox.json("run -m Earlier --gates diff", 0);
    sandbox.run("", 0);
    let types = |filters| {
        sandbox
            .mail(filters)
            .iter()
            .map(|mail| text(&mail["message"]["type"]).to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(types("--gate plan --from critic"), ["mail.rejected", "review.findings"]);
    assert_eq!(types("--last 2 --type review"), ["review.request", "review.findings"]);
    assert_eq!(types("--all --type supervision.end --follow").len(), 2);
    let last = sandbox.mail("-n 1").remove(0);
    assert_eq!(
        (types(&format!("--since {}", text(&last["at"]))), types("--until 1h").len()),
        (vec!["supervision.end".into()], 0)
    );
    assert!(sandbox.mail("--from critic").iter().all(|mail| mail["latency_ms"].is_u64()));
    assert_has(sandbox.spar("tail").stdout, "it holds no JSON reply; it said: Fine by me.");
    assert_has(
        sandbox.spar("tail --full").stdout,
        "step: leg/1/gate/plan/round/1/review/pair/1/try/2",
    );

    let show = |seq: &Value, flag: &str| sandbox.spar(&format!("show {seq} {flag}"));
    let rejected = seq_of(&sandbox, "--type mail.rejected");
    assert_eq!(
        show(&rejected, "--prompt").stdout,
        text(&sandbox.inputs("review plan 1")[0]["prompt"])
    );
    assert_eq!(show(&rejected, "--transcript").stdout, "Fine by me.\nthinking\n");
    assert_has(show(&rejected, "--output").expect(2).stderr, "has no check output");
    assert_eq!(
        show(&seq_of(&sandbox, "earlier --type supervision.check"), "earlier --output").stdout,
        "all good\n"
    );
}

#[test]
fn status_says_who_waits_on_whom() {
    let sandbox = Sandbox::new("review*) echo reading 1.txt; hang ;;");
    let mut lead = sandbox.start_and_hang("--gates diff");
    until("the transcript", || sandbox.json("status", 0)[0]["open"][0]["doing"] == "reading 1.txt");
    let status = sandbox.json("status", 0)[0].take();
    assert_eq!(
        [&status["gate"], &status["round"], &status["open"][0]["state"]],
        [&json!("diff"), &json!(1), &json!("delivered")]
    );
    assert_has(
        sandbox.spar("status").stdout,
        "s on critic (review.request, delivered): reading 1.txt",
    );
    assert_has(sandbox.spar("report").expect(0).stdout, "the run's state is running");
    sandbox.spar("replay").expect(2);
    sandbox.spar("stop").expect(0);
    assert_eq!(lead.wait(), 130);
}

#[test]
fn a_report_gives_each_finding_s_fate_and_keeps_text_as_text() {
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding high 90 'One </script><img src=x> | \u001b]0;t\u0007'), $(finding high 90 Two), $(finding low 90 Three)" ;;
           revise*) echo '<b>bold</b>' >>1.txt; revision "$(rebuttal 1)" ;;
           rebut*) reply '{"type": "finding.drop", "finding_index": 1, "reason": "a;b\n```\n%%{init}%% <br>"}' ;;"#,
    );
    let outcome = sandbox.run("--gates diff", 0);
    let fates: Vec<_> = sandbox.json("report", 0)["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["fate"].clone())
        .collect();
    assert_eq!(fates, ["fixed", "dropped", "noted"]);

    sandbox.spar("report --html ../page.html").expect(0);
    let page = sandbox.read("page.html");
    let markdown = sandbox.spar("report").stdout;
    let tree = &text(&outcome["gates"][0]["approved"])[..12];
    for shown in [&page, &markdown] {
        assert_has(shown, tree);
        assert_has(shown, "&lt;img src=x&gt;");
        assert!(
            !["<img", "<br>", "<b>bold", "\x1b"].iter().any(|hostile| shown.contains(hostile)),
            "{shown}"
        );
    }
    assert_has(page, "+&lt;b&gt;bold");
    assert_eq!(markdown.matches("```").count(), 2);
    assert_has(
        sandbox.spar("report --mermaid").stdout,
        "critic-->>implementer: drops finding 1#58; a#59;b #96;#96;#96; #37;#37;",
    );
}

#[test]
fn diagnostics_carry_the_run_and_the_actor_from_child_processes() {
    let sandbox = Sandbox::new("");
    let run = sandbox.spar("run ../app-1.md --gates diff --json -v").expect(0);
    let id = serde_json::from_str::<Value>(&run.stdout).unwrap()["run"].take();
    assert_has(&run.stderr, &format!("run{{id={id}}}:actor{{name=critic}}: spar_actors::"));
    assert_has(&run.stderr, &format!("run{{id={id}}}: spar::engine"));
}

fn tree(sandbox: &Sandbox, outcome: &Value) -> String {
    sandbox.git(&format!("rev-parse {}^{{tree}}", text(&outcome["branch"])))
}

#[test]
fn a_replay_repeats_failures_waits_stages_and_a_person_s_answer_with_no_agent() {
    let sandbox = Sandbox::new(
        r#""review spec 1") once && exit 1; review "$(finding)" ;; "draft plan") once && reply Prose ;;
           "task 2") once && { echo '{"retry_after": "1s"}'; exit 75; }; git commit -q --allow-empty -m Own ;;
           "review diff "[123]) review "$(finding)" ;;"#,
    );
    sandbox.config("[review]\n[checks]\ntest = 'true'");
    sandbox.write(
        "plan.md",
        &plan(&[("1", "1.txt", "None"), ("2", "2.txt", "None"), ("3", "3.txt", "Task 1")]),
    );
    let stuck = sandbox.run("", 1);
    assert_eq!(sandbox.json("replay", 1)["reason"], stuck["reason"]);
    let first = sandbox.json(&format!("resume {} --answer Go.", text(&stuck["run"])), 0);

    let paid = sandbox.turns().len();
    let again = sandbox.json(&format!("replay {}", text(&first["run"])), 0);
    assert_eq!(
        (&again["gates"], &again["attempts"], tree(&sandbox, &again)),
        (&first["gates"], &json!(2), tree(&sandbox, &first))
    );
    assert_eq!(
        (&again["replay_of"], &again["warnings"], sandbox.turns().len()),
        (&first["run"], &json!([]), paid)
    );
    assert_ne!(again["branch"], first["branch"]);
}

#[test]
fn a_replay_names_the_first_step_that_differs() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'test ! -f 1.txt || test ! -f \"$HOME/broken\"'");
    let run = sandbox.run("", 0)["run"].take();
    let reason = || sandbox.json(&format!("replay {}", text(&run)), 1)["reason"].take();
    let broken = sandbox.write("home/broken", "");
    assert_has(reason(), "verdict/0: in the recording the checks passed, and now test (`");

    std::fs::remove_file(broken).unwrap();
    sandbox.script("repo/.git/hooks/pre-commit", "echo formatted >1.txt; git add 1.txt");
    assert_has(reason(), "differs at step gate/diff/round/1/review");
    assert_eq!(sandbox.turns().len(), 6);
}

#[test]
fn live_from_pays_only_for_the_later_turns() {
    let sandbox = Sandbox::new("");
    let run = sandbox.run("", 0)["run"].take();
    let by_number = seq_of(&sandbox, "--gate diff --type review.request");
    assert_has(sandbox.spar("replay --live-from gate/poem").expect(2).stderr, "gate/spec/draft");
    sandbox.rules(r#""review diff 1") review "$(finding)" ;;"#);
    for step in ["gate/diff".into(), by_number.to_string()] {
        let paid = sandbox.turns().len();
        assert_eq!(
            gates(&sandbox.json(&format!("replay {} --live-from {step}", text(&run)), 0)),
            "spec 1/0, plan 1/0, diff 2/1"
        );
        assert_eq!(sandbox.turns()[paid..], ["review diff 1", "revise diff 1", "review diff 2"]);
    }
}
