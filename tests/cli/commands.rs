//! The commands around a run.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;

#[test]
fn the_demo_needs_only_git_and_sh_and_its_critic_catches_a_real_bug() {
    let sandbox = Sandbox::new("");
    for entry in std::fs::read_dir(sandbox.folder.join("bin")).unwrap().map(Result::unwrap) {
        if !["git", "sh"].iter().any(|tool| entry.file_name() == *tool) {
            std::fs::remove_file(entry.path()).unwrap();
        }
    }
    sandbox.write("home/.gitconfig", "[commit]\ngpgSign = true\n");
    sandbox.write("home/.config/git/ignore", "test.sh\n");
    let demo = sandbox.spar("demo").expect(0);
    for said in [
        "are scripted",
        "drops finding 0",
        "no longer run: month 2 of 2023 has 28 days",
        "1900 gets 29 days",
        "century_test.sh: reproduced",
        "spar tail",
    ] {
        assert_has(&demo.stderr, said);
    }
    let project = demo.stderr.lines().find_map(|line| line.strip_prefix("  cd ")).unwrap();
    let february_1900 = |commit: &str| {
        let script = sandbox.git(&format!("-C {project} show {commit}:calendar.sh"))
            + "\ndays_in_month 2 1900";
        Sandbox::output(
            sandbox.command("sh", &format!("-c {}", shlex::try_quote(&script).unwrap())),
        )
        .stdout
    };
    assert_eq!([february_1900("spar/cal-7~2"), february_1900("spar/cal-7")], ["29\n", "28\n"]);
}

#[test]
fn tail_pairs_each_reply_with_its_request_and_follows_to_the_end() {
    let sandbox = Sandbox::new(r#""review spec 1") echo >"$FOLDER/hanging"; sleep 0.5 ;;"#);
    let mut lead = sandbox.start_and_hang("");
    assert_eq!(sandbox.mail("--follow"), sandbox.mail(""));
    assert_eq!(lead.wait(), 0);
    let requests = sandbox.mail("--from implementer --to critic");
    let replies = sandbox.mail("--from critic");
    assert_eq!((requests.len(), replies.len()), (3, 3));
    for (request, reply) in requests.iter().zip(&replies) {
        assert_eq!((&reply["reply_to"], &reply["to"]), (&request["id"], &json!("implementer")));
    }
    assert_has(sandbox.spar("tail app-1").stdout, "critic → implementer");
    assert_has(
        sandbox.spar("tail nothing").expect(2).stderr,
        "no run or ticket is called `nothing`",
    );

    let mut tail =
        sandbox.spar_command("tail").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(tail.stdout.take());
    let closed = tail.wait_with_output().unwrap();
    assert_eq!((closed.status.code(), closed.stderr), (Some(0), Vec::new()));
}

#[test]
fn status_lists_runs_newest_first_and_creates_nothing() {
    let sandbox = Sandbox::new("");
    assert_has(sandbox.spar("status").expect(0).stdout, "No runs yet");
    assert!(!sandbox.repo.join(".git/spar").exists());
    sandbox.json("run -m First --gates diff", 0);
    sandbox.rules("task*) outcome ;;");
    sandbox.json("run -m Second --gates diff", 1);
    let table = sandbox.spar("status").stdout;
    let rows: Vec<Vec<_>> =
        table.lines().map(|line| line.split_whitespace().skip(1).take(2).collect()).collect();
    assert_eq!(rows, [["TICKET", "STATE"], ["second", "stuck"], ["first", "success"]]);
}

#[test]
fn schema_and_validate() {
    let sandbox = Sandbox::new("");
    assert_eq!(
        sandbox.spar("schema rebut").stdout,
        include_str!("../../mailbox-schemas/schemas/rebut.json")
    );
    assert_has(sandbox.spar("schema poem").expect(2).stderr, "review.findings");
    let validate = |mode: &str| {
        let finding = |severity| json!({"severity": severity, "confidence": 9, "location": "", "issue": "", "suggestion": ""});
        let findings = ["critical", "high", "low"].map(finding);
        let message = json!({"type": "anderson.review.findings", "mode": mode, "round": 1, "findings": findings});
        let mut command = sandbox.spar_command("validate --count-high");
        command.stdin(
            std::fs::File::open(sandbox.write("in.json", &format!("\u{feff}{message}"))).unwrap(),
        );
        Sandbox::output(command)
    };
    assert_eq!(validate("diff").expect(0).stdout, "2\n");
    assert_has(validate("poem").expect(1).stderr, "mode: unknown variant `poem`");
}
