//! Many tickets and pairs on one machine.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

const BATCH: &str = "batch ../tickets --gates diff";
const COST: &str = r#"echo '{"type": "usage", "cost_usd": 0.1}'"#;

/// Adds a second agent, which is the same script with `$2` set.
fn with_other_agent(sandbox: &Sandbox) {
    let command = json!(["sh", sandbox.folder.join("agent.sh"), sandbox.folder, "other"]);
    sandbox.config(&format!(
        "[checks]\ntest = 'true'\n[agents.other]\nkind = 'command'\ncommand = {command}"
    ));
}

#[test]
fn hidden_checks_show_false_successes_and_what_review_fixed_or_broke() {
    let sandbox = Sandbox::new(&format!(
        r#""review diff 1") {COST}; case $ticket in t1 | t2) review "$(finding)" ;; esac ;;
           review*) [ "$ticket" = t4 ] && exit 1 ;;
           task*) [ "$ticket" = t4 ] && outcome ;;"#
    ));
    sandbox.tickets(5);
    let checks = [
        "test -f 1.txt",
        "grep -q Revised 1.txt",
        "! grep -q Revised 1.txt",
        "test -f secret-name",
        "test -f 1.txt",
    ];
    let tickets = checks
        .iter()
        .enumerate()
        .map(|(n, check)| format!("[[tickets]]\nfile = 'tickets/t{n}.md'\nverify = '{check}'\n"));
    sandbox.write("b.toml", &(tickets.collect::<String>() + "[[pairs]]\nname = '=a;+b<i>'"));
    let files = "--summary ../s.json --summary ../s.CSV --summary ../s.xml --summary ../s.html";
    let outcomes = sandbox.lines(&format!("batch ../b.toml --gates diff {files}"), 1);
    assert_eq!(
        fields(&outcomes, "ticket result first_verified verified"),
        [
            "t0 success true true",
            "t1 success false true",
            "t2 success true false",
            "t3 success false false",
            "t4 stuck null false"
        ]
    );

    assert_has(fields(&outcomes, "ticket verify_failure").concat(), "t3 verify exited with code 1");
    let summary: Value = serde_json::from_str(&sandbox.read("s.json")).unwrap();
    let counts = ["success", "verified", "false_successes", "review_fixed", "review_broke"]
        .map(|name| fields(&[summary["pairs"][0][name].clone()], "count of").concat());
    assert_eq!(counts, ["4 5", "2 5", "2 4", "1 2", "1 2"]);
    assert_eq!(
        fields(summary["pairs"].as_array().unwrap(), "rounds/mean total_cost_usd cost_complete"),
        ["1.2 0.4 false"]
    );
    assert_has(sandbox.read("s.CSV"), "\n'=a;'+b<i>,5,0,1,0,4,5,0.8,0.375535,0.963776,");
    assert_has(sandbox.read("s.xml"), r#"tests="5" skipped="0" failures="3" errors="0""#);
    assert!(
        sandbox.read("s.html").contains("=a;+b&lt;i&gt;")
            && sandbox.read("s.html").contains("<circle")
    );

    let stored = Sandbox::output(sandbox.command("grep", "-rl secret-name .. --exclude=b.toml"));
    assert_eq!(stored.stdout, "");
    // Only the pool is left.
    let left = fs::read_dir(sandbox.folder.join("home/.local/state/spar/worktrees")).unwrap();
    let left: Vec<_> =
        left.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert!(left.len() <= 2 && left.iter().all(|name| name.contains("-pool-")), "{left:?}");
    sandbox.assert_no_process();
}

#[test]
fn all_faults_of_the_input_are_named_by_line_before_any_run() {
    let sandbox = Sandbox::new("");
    sandbox.tickets(1);
    sandbox.write("b.toml", "[[tickets]]\nfile = 'gone.md'\n\n[[tickets]]\nfile = 'app-1.md'\nbase = 'nope'\n\n[[pairs]]\nname = 'x'\ncritic = 'scriptd'\n");
    sandbox.write("c.toml", "[[tickets]]\nfiel = 'app-1.md'\n");
    sandbox.write("l.jsonl", "\u{feff}{\"id\": 7, \"text\": \"Fine\"}\r\n\r\n{\"text\": \n{\"id\": \"t0\", \"text\": \"Twice\"}\n{\"txet\": \"x\"}\n{\"text\": \"x\", \"verify\": \" \"}");
    let stderr = sandbox.spar("batch ../tickets ../b.toml ../c.toml ../l.jsonl").expect(2).stderr;
    for expected in [
        "8 faults",
        "b.toml:1: cannot read the ticket ../gone.md",
        "b.toml:4: the base `nope`",
        "b.toml:8: the critic `scriptd` is no known agent",
        "c.toml:2: unknown key `fiel`; the nearest is `file`",
        "l.jsonl:3: EOF",
        "l.jsonl:4: the ticket `t0` is also at ../tickets/t0.md",
        "l.jsonl:5: unknown key `txet`",
        "l.jsonl:6: `verify` is empty",
    ] {
        assert_has(&stderr, expected);
    }
    for flags in [
        "--summary ../no/s.csv",
        "--summary s.pdf",
        "--shard 0/2",
        "--trials 100001",
        "--gates spec",
        "../app-1.md --predictions ../app-1.md",
    ] {
        sandbox.spar(&format!("batch ../tickets {flags}")).expect(2);
    }
    assert_eq!((sandbox.turns().len(), sandbox.git("branch").as_str()), (0, "* main"));
}

#[test]
fn swe_bench_lines_on_stdin_give_predictions_that_apply() {
    let sandbox = Sandbox::new(r"task*) printf '\0\1' >data.bin ;;");
    let base = sandbox.git("rev-parse HEAD");
    sandbox.commit("later.txt", "");
    sandbox.git("clone -q . ../clones/o__n");
    let line = json!({"instance_id": "o__n-1", "repo": "o/n", "base_commit": base, "problem_statement": "Add it.", "patch": "golden"});
    let mut command = sandbox.spar_command(
        "batch - --gates diff --clones ../clones --config spar.toml --predictions ../p.jsonl",
    );
    command.stdin(fs::File::open(sandbox.write("in", &line.to_string())).unwrap());
    Sandbox::output(command).expect(0);
    assert!(!sandbox.prompt("task 1").contains("golden"));
    assert_eq!(sandbox.git("-C ../clones/o__n rev-parse spar/o__n-1^"), base);
    let prediction: Value = serde_json::from_str(&sandbox.read("p.jsonl")).unwrap();
    assert_eq!(prediction["instance_id"], "o__n-1");
    sandbox.write("p.diff", text(&prediction["model_patch"]));
    sandbox.git("apply ../p.diff");
    assert_eq!(
        (sandbox.read("repo/1.txt"), sandbox.read("repo/data.bin")),
        ("task 1\n".into(), "\0\u{1}".into())
    );
}

#[test]
fn a_killed_batch_resumes_and_repeats_nothing_until_it_is_told_to() {
    let sandbox = Sandbox::new(r#"review*) [ "$ticket" = t1 ] && once && hang ;;"#);
    sandbox.tickets(3);
    let mut lead = sandbox.start(&format!("{BATCH} --teams 1"));
    until("a hang", || !sandbox.read("hanging").is_empty());
    assert_has(sandbox.spar(BATCH).expect(2).stderr, "already running");
    lead.kill();
    sandbox.commit("moved.txt", "");
    let outcomes = sandbox.lines(BATCH, 0);
    assert_eq!(fields(&outcomes, "branch"), ["spar/t0", "spar/t1", "spar/t2"]);
    assert_eq!(fields(&sandbox.lines(BATCH, 0), "run"), fields(&outcomes, "run"));
    assert_eq!(sandbox.calls("end").len(), 6);
    assert_eq!(
        fields(&sandbox.lines(&format!("{BATCH} --fresh"), 0), "branch"),
        ["spar/t0-2", "spar/t1-2", "spar/t2-2"]
    );
    sandbox.assert_no_process();
}

#[test]
fn one_run_can_be_stopped_or_fail_alone_and_a_signal_stops_all() {
    let sandbox = Sandbox::new(
        r#"task*) case $ticket in t0 | t3) once "$ticket" && hang ;; t1) [ -e "$FOLDER/mended" ] || exit 9 ;; esac ;;"#,
    );
    sandbox.tickets(5);
    let mut lead = sandbox.start(&format!("{BATCH} --teams 1"));
    until("a hang", || sandbox.read("hanging").len() == 1);
    sandbox.spar("stop t0").expect(0);
    until("another", || sandbox.read("hanging").len() == 2);
    lead.signal(Signal::SIGINT);
    assert_eq!(lead.wait(), 130);
    let states = fields(sandbox.json("status", 0).as_array().unwrap(), "ticket state");
    assert_eq!(states, ["t0 interrupted", "t1 error", "t2 success", "t3 interrupted"]);
    sandbox.assert_no_process();
    sandbox.write("mended", "");
    sandbox.lines(BATCH, 0);
    assert_eq!(sandbox.json("status", 0).as_array().unwrap().len(), 5);
}

#[test]
fn a_usage_limit_parks_that_agent_s_teams_and_lets_the_others_work() {
    let sandbox = Sandbox::new(
        r#"*) [ -z "$2" ] && case $ticket in
             t0) until [ -e "$FOLDER/began" ]; do sleep 0.02; done; echo '{"retry_after": "1h"}'; exit 75 ;;
             *) touch "$FOLDER/began"; until [ -e "$FOLDER/go" ]; do sleep 0.02; done ;;
           esac ;;"#,
    );
    with_other_agent(&sandbox);
    sandbox.tickets(3);
    sandbox.write(
        "b.toml",
        "[[pairs]]\nname = 'a'\n[[pairs]]\nname = 'b'\nimplementer = 'other'\ncritic = 'other'",
    );
    let mut lead = sandbox.start(&format!("{BATCH} ../b.toml"));
    let states = || fields(sandbox.json("status", 0).as_array().unwrap(), "branch state");
    until("the others to finish", || {
        states().iter().filter(|run| run.ends_with("success")).count() == 3
    });
    sandbox.write("go", "");
    until("both to park", || states().iter().filter(|run| run.ends_with("waiting")).count() == 2);
    assert_eq!(
        states(),
        [
            "spar/t0-a waiting",
            "spar/t0-b success",
            "spar/t1-a waiting",
            "spar/t1-b success",
            "spar/t2-b success"
        ]
    );
    assert_eq!(sandbox.turns().len(), 2 + 3 * 2);
    lead.signal(Signal::SIGTERM);
    assert_eq!(lead.wait(), 130);
}

#[test]
fn parked_teams_go_on_when_the_limit_lifts() {
    let sandbox = Sandbox::new(r#"task*) once && { echo '{"retry_after": "1s"}'; exit 75; } ;;"#);
    sandbox.tickets(2);
    let outcomes = sandbox.lines(&format!("{BATCH} --teams 1"), 0);
    assert_eq!((&outcomes[0]["ticket"], outcomes.len()), (&json!("t0"), 2));
}

#[test]
fn the_cost_cap_covers_the_whole_batch_across_restarts() {
    let sandbox = Sandbox::new(&format!("*) {COST} ;;"));
    sandbox.tickets(3);
    for _ in 0..2 {
        let output = sandbox.spar(&format!("{BATCH} --teams 1 --cost-usd 0.3 --json")).expect(1);
        assert!(
            output.stderr.contains("2 runs did not finish, and the cost cap of $0.3")
                && output.stderr.contains("higher --cost-usd")
        );
        sandbox.write("capped", &output.stdout);
        assert_eq!(sandbox.json("summary ../capped", 1)["pairs"][0]["unfinished"], 2);
        assert_eq!(sandbox.turns().len(), 3);
    }
    sandbox.lines(&format!("{BATCH} --cost-usd 1"), 0);
    assert_eq!(sandbox.turns().len(), 6);
}

#[test]
fn shards_merge_into_one_summary_that_counts_each_run_once() {
    let sandbox = Sandbox::new("");
    sandbox.tickets(3);
    for shard in ["1", "2"] {
        // In the checkout, where a file that grows must not look like an agent's stray write.
        let mut command =
            sandbox.spar_command(&format!("{BATCH} --trials 2 --shard {shard}/2 --json"));
        command.stdout(fs::File::create(sandbox.repo.join("out")).unwrap());
        Sandbox::output(command).expect(0);
        assert_eq!(sandbox.read("repo/out").matches(r#""warnings":[]"#).count(), 3);
        fs::rename(sandbox.repo.join("out"), sandbox.folder.join(shard)).unwrap();
    }
    assert_eq!(sandbox.json("summary ../1 ../2 ../1", 0)["pairs"][0]["runs"], 6);
    assert_has(sandbox.spar("summary ../1 ../2").expect(0).stdout, "default  6/6 100% (61–100)  -");
    assert_has(sandbox.spar("summary ../app-1.md").expect(2).stderr, "app-1.md:1: ");
}

#[test]
fn another_critic_or_another_branch_is_other_work_and_a_mended_agent_goes_on_at_once() {
    let sandbox = Sandbox::new("*) exit 1 ;;");
    sandbox.tickets(1);
    let run = |flags: &str| sandbox.lines(&format!("{BATCH} {flags}"), 0)[0]["run"].clone();
    let failed = sandbox.lines(BATCH, 1)[0]["run"].clone();
    sandbox.rules("");
    assert_eq!([run(""), run("--base main")], [failed.clone(), failed.clone()]);
    sandbox.git("branch -D spar/t0");
    assert_has(&sandbox.lines(BATCH, 0)[0]["warnings"], "has since been deleted");

    with_other_agent(&sandbox);
    sandbox.write(
        "repo/spar.toml",
        &sandbox.read("repo/spar.toml").replace("critic = 'scripted'", "critic = 'other'"),
    );
    let recast = run("");
    sandbox.git("switch -qc release");
    assert!(recast != failed && run("") != recast);
}

#[test]
fn a_warning_is_said_once_and_a_cap_that_cannot_count_is_one() {
    let sandbox = Sandbox::new("");
    sandbox.tickets(2);
    sandbox.write("repo/README.md", "Edited");
    let said = sandbox.spar("batch ../tickets --gates diff --cost-usd 5").expect(0).stderr;
    for warning in ["are left out: README.md", "scripted reports no cost"] {
        assert_eq!(said.matches(warning).count(), 1, "{said}");
    }
}
