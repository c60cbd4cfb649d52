//! `spar open`: a person takes over, and hands back.

use nix::sys::signal::Signal;

use crate::support::*;

fn open(sandbox: &Sandbox, line: &str) -> Output {
    let mut command = sandbox.spar_command("open -- sh -ec");
    command.arg(line);
    Sandbox::output(command)
}

#[test]
fn an_interrupted_turn_s_edits_are_shown_and_the_run_goes_on_from_what_is_left() {
    for (signal, limits) in
        [(Signal::SIGTERM, ""), (Signal::SIGKILL, ""), (Signal::SIGTERM, "pool = 0")]
    {
        let sandbox = Sandbox::new("task*) once && echo begun >part.txt && hang ;;");
        sandbox.config(&format!("[checks]\ntest = 'true'\n[limits]\n{limits}"));
        let mut lead = sandbox.start_and_hang("--gates diff");
        assert_has(open(&sandbox, "true").expect(2).stderr, "first `spar stop");
        lead.signal(signal);
        lead.wait();
        assert_has(
            open(&sandbox, "echo mine >>part.txt; exit 7").expect(7).stderr,
            "Changed: part.txt",
        );
        open(&sandbox, "echo again >>part.txt").expect(0);
        sandbox.json("resume", 0);
        assert_eq!(sandbox.git("show spar/app-1:part.txt"), "begun\nmine\nagain");
        assert_has(sandbox.prompt("review diff 1"), "+again");
    }
}

#[test]
fn approved_work_that_a_person_changes_is_reviewed_again_with_their_commits() {
    let sandbox = Sandbox::new("");
    sandbox.run("--gates diff", 0);
    open(&sandbox, "cat .spar/brief.md").expect(0);
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns().len(), 2);
    open(&sandbox, "echo a >a.txt; git add .; git commit -qm Mine; echo b >b.txt").expect(0);
    sandbox.sh("git switch -q spar/app-1; echo c >c.txt; git add .; git commit -qm Also; git switch -q main");
    let outcome = sandbox.json("resume", 0);
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md", "a.txt", "b.txt", "c.txt"]);
    assert_eq!((sandbox.turns().len(), &outcome["warnings"]), (3, &serde_json::json!([])));
    // With no `open`, and a commit that stays.
    let folder = shlex::try_quote(text(&outcome["worktree"])).unwrap();
    sandbox.sh(&format!("cd {folder}; echo d >>a.txt; git commit -qam Mended"));
    sandbox.json("say -m More", 0);
    assert_has(sandbox.git("log --format=%s spar/app-1"), "Mended");
}

#[test]
fn it_is_set_up_once_has_its_services_and_keeps_the_run_from_going_on() {
    let sandbox = Sandbox::new("");
    sandbox.config(
        r#"[checks]
        setup = 'echo x >>installed'
        test = 'true'
        [services.store]
        start = 'touch "$DATA/up"; exec sleep 600'
        ready = '[ -f "$DATA/up" ]'
        env = { STORE = "$DATA" }"#,
    );
    sandbox.run("--gates diff", 0);
    assert_eq!(open(&sandbox, "ls \"$STORE\"; echo 1 >new.txt").expect(0).stdout, "up\n");
    assert_eq!(open(&sandbox, "cat installed; git status -s").expect(0).stdout, "x\n?? new.txt\n");
    let mut shell = sandbox.start("open -- sh -c 'touch \"$HOME/in\"; exec sleep 600'");
    until("the shell", || sandbox.folder.join("home/in").exists());
    for command in ["resume", "say -m More", "land", "open -- true", "stop"] {
        assert_has(sandbox.spar(command).expect(2).stderr, "leave its shell first");
    }
    sandbox.json("wait", 0);
    shell.signal(Signal::SIGTERM);
    assert_eq!(shell.wait(), 143);
    sandbox.assert_no_process();
    assert_eq!(sandbox.files_on(&sandbox.json("resume", 0)), ["1.txt", "README.md", "new.txt"]);
}

#[test]
fn a_look_at_a_stage_does_not_have_its_finished_turn_paid_for_again() {
    let sandbox = Sandbox::new(
        r#""task 2") once && echo begun >2.txt && until "$FOLDER/finished"; do sleep 0.05; done && hang ;;"#,
    );
    let spar = shlex::try_quote(env!("CARGO_BIN_EXE_spar")).unwrap();
    sandbox.script(
        "finished",
        &format!("{spar} -C \"$HOME/../repo\" tail --type task.outcome | grep -q worker"),
    );
    sandbox.write("plan.md", &plan(&[("1", "1.txt", "None"), ("2", "2.txt", "None")]));
    let mut lead = sandbox.start("build ../plan.md");
    until("the second worker", || !sandbox.read("hanging").is_empty());
    sandbox.spar("stop").expect(0);
    lead.wait();
    assert_eq!(open(&sandbox, "cat 1.txt 2.txt").expect(0).stdout, "task 1\nbegun\n");
    sandbox.json("resume", 0);
    assert_eq!(sandbox.inputs("task 1").len(), 1);
}

#[test]
fn an_agent_s_edit_to_a_protected_path_gains_no_permission() {
    let sandbox = Sandbox::new(
        "task*) once && mkdir -p .github/workflows && echo a >.github/workflows/ci.yml && hang ;;",
    );
    let mut lead = sandbox.start_and_hang("--gates diff");
    sandbox.spar("stop").expect(0);
    lead.wait();
    open(&sandbox, "echo mine >a.txt").expect(0);
    assert_has(&sandbox.json("resume", 1)["reason"], "ci.yml");
}

#[test]
fn a_message_is_shown_from_the_latest_run_that_has_it() {
    let sandbox = Sandbox::new("");
    let long = sandbox.run("", 0);
    let last = sandbox.mail("").len();
    let short = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.json(&format!("show {last}"), 0)["run"], long["run"]);
    assert_eq!(sandbox.json("show 1", 0)["run"], short["run"]);
    sandbox.spar(&format!("show {last} {}", text(&short["run"]))).expect(2);
    sandbox.spar("show 9999").expect(2);
}
