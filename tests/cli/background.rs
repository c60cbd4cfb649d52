//! `--detach`, `spar wait` and `[notify]`.

use nix::sys::signal::Signal;

use crate::support::*;

const NOTIFY: &str = r#"[notify]
command = 'cat >>"$HOME/told"; echo "$SPAR_RESULT $SPAR_SUMMARY" >>"$HOME/lines"'"#;

fn until_told(sandbox: &Sandbox, lines: usize) {
    until("the notice", || sandbox.read("home/lines").lines().count() == lines);
}

#[test]
fn a_detached_run_is_waited_for_and_sends_its_notice() {
    let sandbox = Sandbox::new("task*) hold ;;");
    sandbox.config(NOTIFY);
    let run = sandbox.run("--gates diff --detach", 0)["run"].take();
    assert_eq!(sandbox.json("wait --timeout 0.1", 124)["run"], run);
    assert_eq!(sandbox.json(&format!("status {}", text(&run)), 0)[0]["state"], "running");
    sandbox.write("go", "");
    assert_eq!(sandbox.json("wait", 0)["run"], run);
    until_told(&sandbox, 1);
    assert_eq!(
        sandbox.read("home/lines"),
        "success app-1 passed review on spar/app-1: no test was run; 1 thing needs a look\n"
    );
    assert_has(sandbox.read("home/told"), &format!("\"run\":{run}"));

    sandbox.rules(r#"revise*) revision "$(rebuttal)" ;;"#);
    sandbox.spar("say --detach -m Swedish").expect(0);
    assert_eq!(sandbox.json("wait", 1)["result"], "stuck");
    until_told(&sandbox, 2);
    until("every process to end", || sandbox.processes().is_empty());
}

#[test]
fn a_mistake_is_reported_at_once_and_a_later_refusal_by_wait() {
    let sandbox = Sandbox::new("");
    assert_has(sandbox.spar("run ../missing.md --detach").expect(2).stderr, "missing.md");
    sandbox.config("[checks]\ntest = 'echo red; false'");
    sandbox.run("--detach", 0);
    let refusal = sandbox.spar("wait").expect(2);
    assert_has(refusal.stdout + &refusal.stderr, "red");
    until("every process to end", || sandbox.processes().is_empty());
}

#[test]
fn waiting_ends_when_the_lead_is_killed_or_paused() {
    let sandbox = Sandbox::new("task*) once && hang ;;");
    let lead = sandbox.start_and_hang("--gates diff");
    let mut wait = sandbox.start("wait");
    lead.signal(Signal::SIGKILL);
    assert_eq!(wait.wait(), 130);

    sandbox.config(NOTIFY);
    sandbox.json("run -m Other --pause-after spec --detach", 0);
    assert_eq!(sandbox.json("wait", 130)["result"], "interrupted");
    until_told(&sandbox, 1);
    assert_has(sandbox.read("home/lines"), "is paused: its spec is ready to read");
    until("every process to end", || sandbox.processes().is_empty());
}

#[test]
fn a_failing_notice_is_only_a_warning() {
    let sandbox = Sandbox::new("");
    sandbox.config("[notify]\ncommand = 'sleep 600 & echo no network; exit 7'");
    assert_has(&sandbox.run("--gates diff", 0)["warnings"], "no network");
    sandbox.assert_no_process();
}
