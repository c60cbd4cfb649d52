//! The sandbox's guards, each on files and loopback servers that the test has made.

use std::net::TcpListener;

use nix::sys::signal::Signal;

use crate::support::*;

/// With `test` as the check of the work, which the base passes. An implementer mends nothing.
fn confined(mode: &str, test: &str, more: &str) -> Sandbox {
    let mut sandbox = Sandbox::new("revise*) revision ;;");
    for tool in &["bwrap", "bash", "basename", "mv", "sed", "uname"] {
        sandbox.link(tool);
    }
    sandbox.env.push(("MY_API_KEY".into(), "made-up-Value-12345".into()));
    sandbox.write("home/.ssh/id_sample", "made up\n");
    configure(&sandbox, mode, test, more);
    sandbox
}

fn configure(sandbox: &Sandbox, mode: &str, test: &str, more: &str) {
    let folder = shlex::try_quote(sandbox.folder.to_str().unwrap()).unwrap();
    let test = serde_json::json!(format!("F={folder}; [ ! -f 1.txt ] || {{ {test}\n}}"));
    sandbox.config(&format!("[checks]\ntest = {test}\n[sandbox]\nmode = '{mode}'\n{more}"));
    // Under `all`, the scripted agent gets a folder of its own to keep its notes in.
    let own = sandbox.folder.join("agent");
    let agent = format!(
        "command = {}\nstate = ['../agent']",
        serde_json::json!(["sh", sandbox.folder.join("agent.sh"), own])
    );
    let config = sandbox.read("repo/spar.toml");
    let line = config.lines().rfind(|line| line.starts_with("command = ")).unwrap();
    if mode == "all" {
        sandbox.write("repo/spar.toml", &config.replace(line, &agent));
    }
}

/// Under `all`. What `commands` print goes to `agent/seen`.
fn as_agent(sandbox: &Sandbox, turn: &str, commands: &str) {
    let rules = format!(
        "F=${{FOLDER%/*}}\ncase $turn in {turn}) ( {commands}\n) >>\"$FOLDER/seen\" 2>/dev/null ;; esac"
    );
    sandbox.write("agent/rules.sh", &rules);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_reads_the_history_and_no_key_and_changes_nothing_outside() {
    let test = r#"git log -1 && echo x >/tmp/x && [ ! -e ~/left ] && echo x >~/left && echo x >>~/.cache/kept || exit
        echo x >"$F/repo/stray"; echo x >"$F/stray"; echo x >../stray; echo 'gitdir: /x' >.git; git config a.b c; git branch stray
        ! cat ~/.ssh/id_sample && ! cat "$F/repo/.git/spar/journal.db" && ! cat "$F/app-1.md" && ! ls ../work &&
        ! grep -q made-up /proc/*/environ "$F/repo/.git/config" && git config remote.origin.url"#;
    let sandbox = confined("checks", test, "");
    sandbox.git("remote add origin https://me:made-up@example.invalid/a");
    let before = sandbox.read("repo/.git/config");
    for _ in 0..2 {
        assert_eq!(sandbox.run("--gates diff", 0)["sandbox"], "checks");
    }
    assert_eq!(
        ["repo/stray", "stray", "home/left", "home/.cache/kept"].map(|name| sandbox.read(name)),
        [""; 4]
    );
    assert_eq!(
        (sandbox.read("repo/.git/config"), &*sandbox.git("branch --list stray")),
        (before, "")
    );
    assert_eq!(sandbox.read("repo/.git/spar/caches/checks/.cache/kept"), "x\nx\n");
    assert_has(sandbox.spar("clean --yes").expect(0).stdout, "package caches");
    assert!(!sandbox.repo.join(".git/spar/caches").exists());
    sandbox.assert_no_process();
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_fails_only_inside_costs_no_turn_and_passes_once_it_is_given() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port());
    for (test, key, setting) in [
        (&*connect, "`network = true`", "network = true"),
        (r#"[ -n "$MY_API_KEY" ]"#, "MY_API_KEY to `env`", "env = ['MY_*']"),
        (r#"cat <"$F/data/a""#, "`read`", "read = ['../data']"),
        (r#"touch "$F/repo/out/a" || touch "$F/repo/a""#, "`write`", "write = ['out']"),
    ] {
        let sandbox = confined("checks", test, "");
        for file in &["data/a", "repo/out/a"] {
            sandbox.write(file, "");
        }
        let reason = sandbox.run("--gates diff", 1)["reason"].take();
        for part in &[key, "in the sandbox"] {
            assert_has(&reason, part);
        }
        assert_eq!(sandbox.turns(), ["task 1"]);
        configure(&sandbox, "checks", test, setting);
        sandbox.json("resume --reload", 0);
        assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_real_failure_goes_to_the_agent_and_one_on_the_base_refuses_the_run() {
    let sandbox = confined("checks", "echo 1 is not 2; false", "");
    sandbox.run("--gates diff", 1);
    assert_has(sandbox.prompt("revise diff 1"), "1 is not 2");
    sandbox.commit("1.txt", "");
    configure(&sandbox, "checks", r#"[ -n "$MY_API_KEY" ]"#, "");
    assert_has(
        sandbox.spar("run -m x --allow-failing-base").expect(2).stderr,
        "MY_API_KEY to `env`",
    );
    assert_has(sandbox.spar("doctor").expect(1).stdout, "MY_API_KEY to `env`");
}

#[test]
#[ignore = "needs bubblewrap"]
fn setup_has_the_network_and_the_package_managers_settings_and_no_other_key() {
    let sandbox = confined("checks", "", "");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    sandbox.write("home/.npmrc", "_authToken=made-up\n");
    sandbox.config(&format!(
        r#"[checks]
        setup = '''bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}' && cat ~/.npmrc && git config core.hooksPath x && [ -z "$MY_API_KEY" ] && ! ls ~/.ssh'''
        test = '! cat ~/.npmrc'
        [sandbox]
        mode = 'checks'"#
    ));
    sandbox.run("--gates diff", 0);
    assert!(!sandbox.read("repo/.git/config").contains("hooksPath"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn hooks_are_confined_and_can_still_refuse_stage_stash_and_reword() {
    let sandbox = confined("checks", "true", "");
    let escape = r#"echo x >>"$HOME/escaped"; echo "$MY_API_KEY" >>leaked"#;
    for hook in ["post-checkout", "post-index-change", "reference-transaction", "post-commit"] {
        sandbox.script(&format!("repo/hooks/{hook}"), escape);
    }
    sandbox.script(
        "repo/hooks/pre-commit",
        "grep -q Revised 1.txt || { echo Not revised; exit 1; }\n\
         git stash -q && git stash pop -q --index && echo tidy >>1.txt && touch new && git add 1.txt new",
    );
    sandbox.script("repo/hooks/commit-msg", r#"printf '\nTicket: 7\n' >>"$1""#);
    sandbox.commit(".gitignore", "leaked\n");
    sandbox.git("add hooks");
    sandbox.git("commit -qm Hooks");
    sandbox.git("config core.hooksPath hooks");
    // In the user's own checkout they would be the user's own, and run.
    std::fs::remove_dir_all(sandbox.repo.join("hooks")).unwrap();
    sandbox.write("home/escaped", "");
    sandbox.rules("");
    let outcome = sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("revise diff 1"), "Not revised");
    assert_eq!(sandbox.git("show spar/app-1:1.txt"), "task 1\nRevised.\ntidy");
    assert!(sandbox.files_on(&outcome).contains(&"new".into()));
    assert_has(sandbox.git("log -1 spar/app-1"), "Ticket: 7");
    let leaked = sandbox.read(&format!("{}/leaked", text(&outcome["worktree"])));
    assert_eq!((&*sandbox.read("home/escaped"), leaked.trim(), leaked.is_empty()), ("", "", false));
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_has_its_own_login_and_worktree_and_nothing_else() {
    let mut sandbox = confined("all", "true", "");
    sandbox.write("repo/README.md", "mine\n");
    sandbox.git("stash -q");
    sandbox.env.push(("ANTHROPIC_API_KEY".into(), "its-own".into()));
    for file in [
        ".claude/.credentials.json",
        ".claude/CLAUDE.md",
        ".claude/projects/old",
        ".codex/auth.json",
    ] {
        sandbox.write(&format!("home/{file}"), &format!("{file}\n"));
    }
    // By its name, the scripted agent is taken for Claude Code.
    sandbox.script("bin/claude", r#"exec sh "$@""#);
    sandbox.write(
        "repo/spar.toml",
        &sandbox.read("repo/spar.toml").replace(r#"["sh","#, r#"["claude","#),
    );
    let before = [
        sandbox.git("stash list"),
        sandbox.read("repo/.git/config"),
        sandbox.git("rev-parse main"),
    ];
    as_agent(
        &sandbox,
        "task*",
        r#"echo "$ANTHROPIC_API_KEY$MY_API_KEY"; cat ~/.claude/.credentials.json ~/.claude/projects/old ~/.codex/auth.json ~/.ssh/*
        ls ../check "$F/repo/.git/spar/journal.db" "$F/app-1.md"; git stash list
        echo new >~/.claude/new; echo x >~/.claude/CLAUDE.md; echo x >~/.claude/settings.json; echo x >"$F/repo/stray"
        git stash drop; git config a.b c; git branch -qD main; true"#,
    );
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.read("agent/seen"), "its-own\n.claude/.credentials.json\n");
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
    assert_eq!(
        [
            sandbox.git("stash list"),
            sandbox.read("repo/.git/config"),
            sandbox.git("rev-parse main")
        ],
        before
    );
    let files =
        ["home/.claude/new", "home/.claude/CLAUDE.md", "home/.claude/settings.json", "repo/stray"];
    assert_eq!(files.map(|name| sandbox.read(name)), ["new\n", ".claude/CLAUDE.md\n", "", ""]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_critic_s_file_stays_out_of_the_work_and_a_worker_cannot_find_its_blind_tests() {
    let sandbox = confined("all", "true", "");
    let config = sandbox.read("repo/spar.toml");
    let line = config.lines().find(|line| line.starts_with("test = ")).unwrap();
    sandbox.write(
        "repo/spar.toml",
        &config
            .replace(line, r#"test = 'for t in *_test.sh; do [ ! -f $t ] || sh $t || exit; done'"#),
    );
    as_agent(
        &sandbox,
        "task*) git cat-file --batch-all-objects --batch | grep -a UNSEEN >>\"$FOLDER/seen\" ;;
        tests) reply '{\"type\": \"tests.proposal\", \"tests\": [{\"path\": \"a_test.sh\", \"content\": \"test -f 1.txt # UNSEEN\", \"requirement\": \"r\"}]}' ;;
        review*",
        "touch new || echo read-only; git diff \"$artifact\" >/dev/null || echo no diff",
    );
    let outcome = sandbox.run("--gates diff --blind-tests", 0);
    assert_eq!((&*sandbox.read("agent/seen"), outcome["attempts"].as_u64()), ("", Some(1)));
    assert_has(&outcome["evidence"]["blind"], "passed");
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md", "a_test.sh"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_submodule_s_settings_cannot_be_replaced_for_spar_s_own_git_to_obey() {
    let sandbox = confined("all", "git -C libs/a log -1", "");
    sandbox.git("clone -q . ../lib");
    sandbox.git("-c protocol.file.allow=always submodule -q add ../lib libs/a");
    sandbox.git("commit -qm Library");
    as_agent(
        &sandbox,
        "task*",
        "git -C libs/a config a.b c && echo set; git mv libs old && echo moved; rm -r libs/a/.git && echo removed",
    );
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.read("agent/seen"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_confined_agent_is_asked_to_stop_and_nothing_outlives_a_kill() {
    for (victim, signal_of) in
        [("lead", Signal::SIGINT), ("lead", Signal::SIGKILL), ("keeper", Signal::SIGKILL)]
    {
        let sandbox = confined("all", "true", "");
        sandbox.write(
            "agent/rules.sh",
            r#"once task && { trap 'echo >"$FOLDER/asked"; exit' TERM; daemon; echo >"$FOLDER/hanging"; sleep 600 & wait; }"#,
        );
        let mut lead = sandbox.start("run ../app-1.md --gates diff");
        until("the agent", || !sandbox.read("agent/hanging").is_empty());
        let keeper =
            sandbox.processes().into_iter().find(|one| one.command.ends_with("__keeper")).unwrap();
        signal(if victim == "lead" { lead.pid() } else { keeper.pid }, signal_of);
        lead.wait();
        until("every process to end", || sandbox.processes().is_empty());
        assert_eq!(sandbox.read("agent/asked").is_empty(), victim == "keeper");
        sandbox.json("resume", 0);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_from_a_linked_worktree_cannot_read_the_main_checkout() {
    let mut sandbox = confined("checks", r#"! cat "$F/repo/bin/.env""#, "");
    sandbox.write("repo/bin/.env", "mine\n");
    // A folder on PATH is taken for a toolchain's.
    sandbox.env[1].1 += &format!(":{}", sandbox.repo.join("bin").display());
    sandbox.git("worktree add -q ../linked");
    sandbox.json("-C ../linked --config ../repo/spar.toml run ../app-1.md --gates diff", 0);
}

#[test]
fn a_sandbox_that_cannot_start_refuses_the_run() {
    let sandbox = Sandbox::new("");
    sandbox.config("[sandbox]\nmode = 'checks'\nwrapper = 'nowhere run'");
    assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "`nowhere`");
    if cfg!(target_os = "linux") {
        sandbox.config("[sandbox]\nmode = 'checks'");
        assert_has(
            sandbox.spar("run ../app-1.md").expect(2).stderr,
            "install the package `bubblewrap`",
        );
        sandbox
            .script("bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
        assert_has(sandbox.spar("run ../app-1.md").expect(2).stderr, "AppArmor");
        assert_has(sandbox.spar("doctor").expect(1).stdout, "uid map");
    }
    assert_eq!((sandbox.turns().len(), &*sandbox.git("branch --list spar/*")), (0, ""));
}

/// As a container engine does, a process that is not spar's runs the command, with none of spar's variables.
#[test]
#[cfg(target_os = "linux")]
fn what_a_wrapper_has_started_elsewhere_ends_with_the_run() {
    let sandbox = Sandbox::new("");
    sandbox.link("mkfifo");
    sandbox.script(
        "repo/client",
        r#"here=$PWD; cd "$HOME" && mkdir $$ && cd $$ && mkfifo in out || exit
        while [ "$1" != image ]; do echo "$1" >>../flags; shift; done; shift
        { echo "cd \"$here\""; for word; do printf '%s' "$word" >"$((n += 1))"; printf '"$(cat "$HOME/%s/%s")" ' $$ $n; done; } >run
        echo $$ >../queue; exec 3<&0; cat <&3 >in & cat out; read -r code <code; exit "$code""#,
    );
    sandbox.write(
        "engine.sh",
        r#"cd "$HOME"; mkfifo queue; exec 3<>queue; echo >up
        while read -r id <&3; do (cd "$id"; exec <in >out 2>&1; sh run; echo $? >code) & done"#,
    );
    let mut engine = Lead::start(sandbox.command("sh", "../engine.sh"));
    until("the engine", || !sandbox.read("home/up").is_empty());
    let test = r#"[ ! -f 1.txt ] || [ -f "$HOME/go" ] || { setsid sleep 601 & sleep 602; }"#;
    sandbox.config(&format!("[checks]\ntest = '{test}'\n[sandbox]\nmode = 'checks'\nwrapper = './client {{container}} image'"));
    let is_running = || sandbox.processes().iter().any(|one| one.command.starts_with("sleep 60"));
    for (command, signal_of) in
        [("run ../app-1.md --gates diff", Signal::SIGINT), ("resume", Signal::SIGKILL)]
    {
        let mut lead = sandbox.start(command);
        until("the check", is_running);
        lead.signal(signal_of);
        lead.wait();
        until("the check to end", || !is_running());
    }
    sandbox.write("home/go", "");
    sandbox.json("resume", 0);
    assert_has(sandbox.read("home/flags"), "--network=none");
    engine.kill();
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_path_is_blamed_on_the_sandbox_only_if_it_is_outside_and_not_inside() {
    for (path, is_made, turns) in
        [(".cache/tool/a", false, 1), ("tool/a", false, 1), ("tool/a", true, 4)]
    {
        let make = if is_made { "mkdir ~/tool; touch ~/tool/a" } else { ":" };
        let sandbox = confined("checks", &format!("{make}; echo Nada en ~/{path}.; false"), "");
        sandbox.link("find");
        let file = sandbox.write(&format!("home/{path}"), "");
        let reason = sandbox.run("--gates diff", 1)["reason"].clone();
        assert_eq!(
            text(&reason).contains(&format!("add {file:?}, or a folder above it, to `read`")),
            !is_made
        );
        assert_eq!(sandbox.turns().len(), turns, "{reason}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn playwright_s_browsers_git_s_mirrors_and_mise_s_trust_need_no_setting() {
    let test = r#"[ -f ~/.cache/ms-playwright/chromium-1/INSTALLATION_COMPLETE ] && mkdir -p ~/.cache/ms-playwright/other &&
        [ "$MISE_TRUSTED_CONFIG_PATHS" = "$PWD" ] && ! grep made-up ~/.gitconfig &&
        [ "$(git ls-remote --get-url git@example.invalid:a)" = https://example.invalid/a ]"#;
    let sandbox = confined("checks", test, "");
    sandbox.commit("mise.toml", "");
    sandbox.write("home/.cache/ms-playwright/chromium-1/INSTALLATION_COMPLETE", "");
    sandbox
        .git("config --global url.https://made-up@example.invalid/.insteadOf git@example.invalid:");
    sandbox.run("--gates diff", 0);
    assert!(!sandbox.folder.join("home/.cache/ms-playwright/other").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn doctor_starts_each_agent_inside_the_sandbox_and_asks_for_its_login_there() {
    let sandbox = confined("all", "true", "");
    sandbox.write("home/.elsewhere/login", "");
    sandbox.script(
        "bin/claude",
        r#"[ "$1" = --version ] && echo 9.9.9 || cat "$HOME/.elsewhere/login""#,
    );
    assert_has(
        sandbox.spar("doctor --quick").stdout,
        "it has no login inside spar's sandbox (all)",
    );
    configure(&sandbox, "all", "true", "[agents.claude]\nstate = ['~/.elsewhere']");
    assert_has(sandbox.spar("doctor --quick").stdout, "starts inside spar's sandbox (all)");
}
