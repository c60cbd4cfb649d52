//! Nothing is left running, whatever is stopped or killed.

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM};
use tokio::signal::unix::{self, SignalKind};

use crate::support::*;

const HANG_ONCE: &str = "review*) once && hang ;;";

fn pids_of(sandbox: &Sandbox, words: &str) -> Vec<i32> {
    sandbox
        .processes()
        .iter()
        .filter(|process| process.command.contains(words))
        .map(|process| process.pid)
        .collect()
}

#[test]
fn each_signal_stops_the_run_cleanly_and_resumably() {
    // Under `nohup` a child would inherit an ignored SIGHUP, but it never inherits a handler.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _handler = runtime.block_on(async { unix::signal(SignalKind::hangup()) }).unwrap();
    for which in [Some(SIGINT), Some(SIGTERM), Some(SIGHUP), None] {
        let sandbox = Sandbox::new(HANG_ONCE);
        let mut lead = sandbox.start_and_hang("--gates diff");
        assert_eq!(
            pids_of(&sandbox, "__actor"),
            [sandbox.actor("implementer"), sandbox.actor("critic")]
        );
        assert_has(sandbox.spar("resume").expect(2).stderr, "is still running");
        match which {
            Some(which) => lead.signal(which),
            None => assert_eq!(sandbox.json("stop app-1", 0)["state"], "interrupted"),
        }
        assert_eq!(lead.wait(), 130);
        sandbox.assert_no_process();
        sandbox.json("resume", 0);
        assert_eq!(sandbox.turns(), ["task 1", "review diff 1", "review diff 1"]);
    }
}

#[test]
fn an_agent_hears_sigterm_first_and_a_second_ctrl_c_does_not_wait_for_it() {
    let sandbox = Sandbox::new(
        r#"task*) trap 'echo >>"$FOLDER/term"' TERM; echo >"$FOLDER/hanging"; while :; do sleep 0.05; done ;;"#,
    );
    let mut lead = sandbox.start_and_hang("--gates diff");
    lead.signal(SIGINT);
    until("SIGTERM", || !sandbox.read("term").is_empty());
    lead.signal(SIGINT);
    assert_eq!(lead.wait(), 130);
    until("every process to end", || sandbox.processes().is_empty());
    assert!(sandbox.mail("--type supervision.end").is_empty());
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let sandbox = Sandbox::new(
        r#"task*) echo >"$FOLDER/hanging"; until [ -f "$FOLDER/go" ]; do sleep 0.05; done ;;"#,
    );
    let args = format!("{} run ../app-1.md", shlex::try_quote(env!("CARGO_BIN_EXE_spar")).unwrap());
    let mut lead = Lead::start(sandbox.command("nohup", &args));
    until("the worker", || !sandbox.read("hanging").is_empty());
    lead.signal(SIGHUP);
    sandbox.write("go", "");
    assert_eq!(lead.wait(), 0);
}

#[test]
fn a_killed_or_frozen_actor_takes_its_pair_and_their_agents_along() {
    for (victim, which, reason) in [
        ("critic", SIGKILL, "critic died"),
        ("implementer", SIGKILL, "implementer died"),
        ("critic", SIGSTOP, "is frozen"),
    ] {
        let sandbox = Sandbox::new(HANG_ONCE);
        sandbox.config("[limits]\nheartbeat_timeout = '3s'");
        let mut lead = sandbox.start_and_hang("--gates diff");
        signal(sandbox.actor(victim), which);
        assert_eq!(lead.wait(), 0);
        assert_eq!(sandbox.inputs("review diff 1")[1]["attempt"], 2);
        assert_has(sandbox.prompt("review diff 1"), reason);
        sandbox.assert_no_process();
    }
}

#[test]
fn a_killed_keeper_s_processes_are_swept_up() {
    let sandbox = Sandbox::new(HANG_ONCE);
    let mut lead = sandbox.start_and_hang("--gates diff");
    signal(pids_of(&sandbox, "__keeper")[0], SIGKILL);
    assert_eq!(lead.wait(), 0);
    sandbox.assert_no_process();
}

#[test]
fn when_all_of_spar_is_killed_the_next_command_sweeps_up_that_team_alone() {
    let sandbox = Sandbox::new("review*) hang ;;");
    let mut bystander = sandbox.start_and_hang("--gates diff");
    let theirs = sandbox.processes();
    let mut lead = sandbox.start("run -m Other --gates diff");
    until("the second team", || sandbox.read("hanging").len() == 2);
    let is_ours = |process: &Process| {
        !theirs.contains(process) && process.command.contains(env!("CARGO_BIN_EXE_spar"))
    };
    let ours: Vec<_> = sandbox.processes().into_iter().filter(is_ours).collect();
    for which in [SIGSTOP, SIGKILL] {
        for process in &ours {
            signal(process.pid, which);
        }
    }
    lead.wait();
    assert_eq!(sandbox.processes().len(), theirs.len() + 2);

    let status = sandbox.json("status", 0);
    assert_eq!([&status[0]["state"], &status[1]["state"]], ["interrupted", "running"]);
    assert_eq!(sandbox.processes(), theirs);
    bystander.signal(SIGTERM);
    assert_eq!(bystander.wait(), 130);
}

#[test]
fn a_check_s_processes_end_with_a_killed_lead() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = '''(trap '' TERM; sleep 600 &) ; echo >\"$HOME/../hanging\"; sleep 600'''");
    sandbox.start_and_hang("").kill();
    until("every process to end", || sandbox.processes().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_that_sheds_its_environment_still_ends_with_its_turn() {
    let sandbox = Sandbox::new(
        r#"task*) (env -i HOME="$HOME" PATH="$PATH" setsid sleep 600 >/dev/null 2>&1 &); daemon ;;"#,
    );
    sandbox.run("--gates diff", 0);
    sandbox.assert_no_process();
}

#[test]
fn many_leads_share_a_repository() {
    let sandbox = Sandbox::new("");
    let mut leads: Vec<_> = (0..8).map(|_| sandbox.start("run ../app-1.md")).collect();
    assert_eq!(leads.iter_mut().map(Lead::wait).collect::<Vec<_>>(), [0; 8]);
    assert_eq!(sandbox.git("for-each-ref refs/heads/spar").lines().count(), 8);
    sandbox.git("fsck");
}
