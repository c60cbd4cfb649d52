//! Services, with a shell loop for a server. `tests/projects` has real ones, in each sandbox.

use nix::sys::signal::Signal;

use crate::support::*;

/// It notes its folder and that it was stopped, and has no port to wait for.
const STORE: &str = r#"[services.store]
start = 'echo "$DATA" >>"$HOME/started"; ls "$DATA" >"$DATA/up"; while [ ! -f broken ]; do sleep 0.05; done; echo no disk; false'
ready = '[ -f "$DATA/up" ] && [ ! -f broken ]'
stop = 'echo "$DATA" >>"$HOME/stopped"'
env = { STORE = "$DATA" }"#;

fn with_store(rules: &str, checks: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.config(&format!("[checks]\n{checks}\n{STORE}"));
    sandbox
}

/// Gives how many were started.
#[track_caller]
fn assert_all_gone(sandbox: &Sandbox) -> usize {
    sandbox.assert_no_process();
    let started = sandbox.read("home/started");
    assert_eq!(sandbox.read("home/stopped"), started);
    assert!(started.lines().all(|folder| !std::path::Path::new(folder).exists()), "{started}");
    started.lines().count()
}

#[test]
fn each_run_of_the_checks_each_turn_on_code_and_each_hook_has_fresh_data() {
    let sandbox = with_store(
        r#"task*|review*) mkdir "${STORE?}/migrated" || exit ;;"#,
        r#"build = 'mkdir "$STORE/migrated"'
           test = '[ -d "$STORE/migrated" ]'"#,
    );
    sandbox.script("repo/.git/hooks/pre-commit", r#"mkdir "$STORE/migrated""#);
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(outcome["evidence"]["flaky"], serde_json::json!([]));
    assert_eq!(assert_all_gone(&sandbox), 5);
    assert_has(sandbox.prompt("task 1"), "the service store, with the variables: `$STORE`");
}

#[test]
fn they_are_gone_after_the_lead_is_stopped_or_killed() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let sandbox = with_store("task*) hold ;;", "");
        let mut lead = sandbox.start_and_hang("--gates diff");
        lead.signal(signal);
        lead.wait();
        until("the service to end", || sandbox.processes().is_empty());
        assert_eq!(assert_all_gone(&sandbox), 1);
    }
}

#[test]
fn one_that_cannot_start_stops_the_run_with_its_output_before_any_turn() {
    for (service, checks, expected) in [
        (
            "start = 'echo no disk; exit 3'",
            "test = 'true'",
            "it exited with code 3:\n+ echo no disk; exit 3\nno disk",
        ),
        ("start = 'echo no disk; exit 3'", "", "+ echo no disk"),
        ("start = 'true'", "test = 'true'", "must stay in the foreground"),
        ("start = 'sleep 600'\ntimeout = '1s'", "test = 'true'", "was not ready after 1s"),
        ("start = 'sleep 600'\nready = 'isready'", "test = 'true'", "needs `isready`"),
    ] {
        let sandbox = Sandbox::new("");
        sandbox.config(&format!("[checks]\n{checks}\n[services.db]\n{service}"));
        let output = sandbox.spar("run ../app-1.md --gates diff");
        assert!(output.code >= 2 && sandbox.turns().is_empty(), "{}", output.stderr);
        assert_has(output.stderr + &output.stdout, expected);
        sandbox.assert_no_process();
    }
}

#[test]
fn work_that_breaks_one_goes_back_unless_the_base_cannot_start_it_either() {
    let sandbox = with_store("task*) touch broken ;; revise*) rm broken ;;", "test = 'true'");
    sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("revise diff 1"), "no disk");

    let sandbox = Sandbox::new(r#"task*) touch "$HOME/down" ;;"#);
    sandbox.config(&format!("[checks]\ntest = 'true'\n{}", STORE.replace("broken", "~/down")));
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "now fails on the base too");
    assert_eq!(sandbox.turns(), ["task 1"]);
}

#[test]
fn containers_share_the_network_of_the_first_service() {
    let sandbox = Sandbox::new("");
    let client = r#"while [ "$1" != image ]; do case $1 in --n*) printf '%s ' "$1" >>"$HOME/flags" ;; esac; shift; done
        shift; echo >>"$HOME/flags"; exec "$@""#;
    sandbox.script("repo/client", client);
    let wrapper = "[sandbox]\nmode = 'checks'\nwrapper = './client {container} image'";
    sandbox.config(&format!("[checks]\ntest = 'true'\n{STORE}\n{wrapper}"));
    sandbox.json("doctor", 0);
    let flags = sandbox.read("home/flags");
    let (_, rest) = flags.split_once("--network=none --name=").expect(&flags);
    let (name, later) = rest.split_once(" \n").unwrap();
    assert_eq!(later, format!("--network=container:{name} \n").repeat(2));
}
