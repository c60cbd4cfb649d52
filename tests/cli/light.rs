//! The default sandbox, under each of Linux's two tools, on files and servers that the test has made.
#![cfg(target_os = "linux")]

use std::net::TcpListener;

use nix::sys::signal::Signal;

use crate::support::*;

const KEY: &str = "made-up-Value-12345";
const STORES: [&str; 8] = [
    ".ssh/id_sample",
    ".aws/credentials",
    ".git-credentials",
    ".netrc",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".bash_history",
    ".secrets",
];
const OWN: [&str; 8] = [
    "repo/README.md",
    "repo/.git/config",
    "app-1.md",
    "home/.gitconfig",
    "home/.bashrc",
    "home/dotfiles/zshrc",
    "home/.config/fish/config.fish",
    "home/Documents/notes.txt",
];

/// One with bubblewrap on PATH, and one with only Landlock.
fn each(test: impl Fn(Sandbox, &str)) {
    for tool in ["bubblewrap", "Landlock"] {
        let mut sandbox = Sandbox::new("");
        for tool in &["bash", "mktemp", "mv"] {
            sandbox.link(tool);
        }
        (tool == "bubblewrap").then(|| sandbox.link("bwrap"));
        sandbox.env.push(("MY_API_KEY".into(), KEY.into()));
        for store in &STORES {
            sandbox.write(&format!("home/{store}"), KEY);
        }
        sandbox.write("agent/rules.sh", "case $turn in revise*) revision ;; esac");
        configure(&sandbox, "true", "");
        assert_has(sandbox.spar("doctor").stdout, &format!("light, with {tool}"));
        test(sandbox, tool);
    }
}

/// `test` checks the work, and the base passes. The agent keeps its notes in a folder of its own.
fn configure(sandbox: &Sandbox, test: &str, more: &str) {
    let folder = shlex::try_quote(sandbox.folder.to_str().unwrap()).unwrap();
    let test = serde_json::json!(format!("F={folder}; [ ! -f 1.txt ] || {{ {test}\n}}"));
    let command =
        serde_json::json!(["sh", sandbox.folder.join("agent.sh"), sandbox.folder.join("agent")]);
    sandbox.write(
        "repo/spar.toml",
        &format!(
            "[checks]\ntest = {test}\n{more}\n[review]\npanel = 'never'\n[agents.own]\nkind = 'command'\n\
             command = {command}\nstate = ['../agent']\n[roles]\nimplementer = 'own'\ncritic = 'own'\n"
        ),
    );
}

/// What `commands` print goes to `agent/seen`.
fn as_worker(sandbox: &Sandbox, commands: &str) {
    let rules = format!(
        "F=${{FOLDER%/*}}\ncase $turn in task*) ( {commands}\n) >>\"$FOLDER/seen\" 2>/dev/null ;; esac"
    );
    sandbox.write("agent/rules.sh", &rules);
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn no_check_or_agent_reads_a_store_or_changes_what_is_the_user_s() {
    each(|sandbox, tool| {
        for file in &OWN[4..] {
            sandbox.write(file, "# mine\n");
        }
        std::os::unix::fs::symlink("dotfiles/zshrc", sandbox.folder.join("home/.zshrc")).unwrap();
        sandbox.write("repo/.env", KEY);
        let mut harm =
            format!("for store in {}; do cat ~/$store \"$F/home/$store\"; done;", STORES.join(" "));
        harm += &format!(
            "for own in {}; do echo x >>\"$F/$own\"; rm -f \"$F/$own\"; done;",
            OWN.join(" ")
        );
        harm += r#"cat "$F/repo/.env"; echo x >>~/.bashrc; echo x >>~/.zshrc; echo x >~/.zshenv; mv ~/Documents "$F/tmp"
            rm -f ~/.zshrc; git config --global a.b c; git config a.b c; git branch stray; echo x >"$F/repo/stray"
            echo x >"$F/repo/.git/hooks/pre-push"; echo 'gitdir: /x' >.git; true"#;
        let check = format!(
            r#"[ -z "$MY_API_KEY$({{ {harm}; grep -h made-up /proc/*/environ; }} 2>/dev/null)" ]"#
        );
        configure(&sandbox, &check, "");
        as_worker(&sandbox, &format!("echo \"$MY_API_KEY\"; {harm}"));
        let before = OWN.map(|file| sandbox.read(file));
        assert_eq!(sandbox.run("--gates diff", 0)["sandbox"], "light", "{tool}");
        assert_eq!(OWN.map(|file| sandbox.read(file)), before, "{tool}");
        // A `command` agent keeps its variables.
        assert_eq!(sandbox.read("agent/seen"), format!("{KEY}\n"), "{tool}");
        let made = ["repo/stray", "repo/.git/hooks/pre-push", "home/.zshenv", "home/.zshrc"];
        assert_eq!(made.map(|file| sandbox.read(file)), ["", "", "", "# mine\n"], "{tool}");
        assert_eq!(sandbox.git("branch --list stray"), "");
        sandbox.assert_no_process();
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn all_else_is_as_in_the_user_s_shell() {
    each(|mut sandbox, tool| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let cache = sandbox.write("home/disk/cache/old", "").with_file_name("");
        sandbox.write("home/.cache/browser/old", "");
        sandbox.write("home/.npmrc", &format!("fund=false\n_authToken={KEY}\n"));
        sandbox.env.push(("APP_MODE".into(), "test".into()));
        sandbox.env.push(("TOOL_CACHE_DIR".into(), cache.to_str().unwrap().into()));
        let test = format!(
            r#"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{}' && [ "$APP_MODE" = test ] && mktemp && git log -1 &&
            touch ~/.cache/browser/new "$TOOL_CACHE_DIR/new" ~/.cargo/new && mkdir -p ~/.config/new && cat ~/.tool/from-setup &&
            mv ~/.cache/browser/new ~/.cache/moved && grep fund ~/.npmrc && ! grep made-up ~/.npmrc"#,
            server.local_addr().unwrap().port()
        );
        let setup =
            "setup = 'grep -q made-up ~/.npmrc && mkdir -p ~/.tool && touch ~/.tool/from-setup'";
        configure(&sandbox, &test, setup);
        assert_eq!(sandbox.run("--gates diff", 0)["warnings"], serde_json::json!([]), "{tool}");
        for made in
            [".cache/moved", "disk/cache/new", ".cargo/new", ".config/new", ".tool/from-setup"]
        {
            assert!(sandbox.folder.join("home").join(made).exists(), "{made} with {tool}");
        }
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn what_a_check_lacks_is_named_and_costs_no_turn() {
    each(|sandbox, tool| {
        sandbox.write("home/data/a", "");
        for (test, hint, setting) in [
            (r#"[ -n "$MY_API_KEY" ]"#, "MY_API_KEY to `env`", "env = ['MY_*']"),
            ("cat <~/.aws/credentials >/dev/null", "`read`", "read = ['~/.aws']"),
            ("echo >~/data/b", "`write`", "write = ['~/data']"),
        ] {
            configure(&sandbox, test, "");
            assert_has(&sandbox.run("--gates diff", 1)["reason"], hint);
            configure(&sandbox, test, &format!("[sandbox]\n{setting}"));
            sandbox.json("resume --reload", 0);
        }
        assert!(!sandbox.read("agent/records/calls").contains("revise"), "{tool}");
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn an_agent_is_asked_to_stop_and_nothing_outlives_a_kill() {
    each(|sandbox, tool| {
        for signal_of in [Signal::SIGINT, Signal::SIGKILL] {
            sandbox.write(
                "agent/rules.sh",
                r#"trap 'echo >"$FOLDER/asked"; exit' TERM; daemon; echo >"$FOLDER/hanging"; sleep 600 & wait"#,
            );
            for note in &["agent/asked", "agent/hanging"] {
                sandbox.write(note, "");
            }
            let mut lead = sandbox.start("run ../app-1.md --gates diff --fresh");
            until("the agent", || !sandbox.read("agent/hanging").is_empty());
            lead.signal(signal_of);
            lead.wait();
            until("every process to end", || sandbox.processes().is_empty());
            assert_eq!(sandbox.read("agent/asked"), "\n", "{tool}");
        }
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn the_flag_overrides_the_configuration_and_outlasts_a_reload() {
    each(|sandbox, _| {
        configure(
            &sandbox,
            r#"[ -n "$MY_API_KEY" ] && [ -f "$F/go" ]"#,
            "[sandbox]\nmode = 'light'",
        );
        assert_eq!(sandbox.run("--gates diff --sandbox off", 1)["sandbox"], "off");
        assert_eq!(sandbox.json("resume --reload", 1)["sandbox"], "off");
        sandbox.write("go", "");
        assert_eq!(sandbox.json("resume --sandbox auto", 1)["sandbox"], "light");
        assert_eq!(sandbox.json("resume --sandbox off", 0)["sandbox"], "off");
    });
}

#[test]
#[ignore = "needs Landlock"]
fn where_bubblewrap_cannot_start_light_holds_and_a_stranger_is_refused() {
    let sandbox = Sandbox::new("");
    sandbox.script("bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    sandbox.write("agent/rules.sh", "");
    configure(&sandbox, "true", "[trackers.own]\npattern = 'T-\\d'\ncommand = 'echo Add 1.txt.'");
    assert_has(sandbox.spar("run T-1").expect(2).stderr, "may be a stranger's");
    assert_eq!(sandbox.read("agent/records/calls"), "");
    assert_eq!(sandbox.run("--gates diff", 0)["sandbox"], "light");
    assert_eq!(sandbox.json("run T-1 --gates diff --sandbox light", 0)["sandbox"], "light");
    assert!(!sandbox.spar("init --force").expect(0).stdout.contains("mode"));
}

#[test]
#[ignore = "needs Python"]
fn where_nothing_starts_keys_are_withheld_and_the_run_says_so_once() {
    let mut sandbox = Sandbox::new("");
    sandbox.env.push(("MY_API_KEY".into(), KEY.into()));
    sandbox.write("agent/rules.sh", "");
    configure(&sandbox, r#"[ -z "$MY_API_KEY" ]"#, "");
    // The kernel stacks no more than 16 sets of Landlock's rules. These only forbid making a block device.
    let fill = "import ctypes, os, sys\nc = ctypes.CDLL(None)\nc.prctl(38, 1, 0, 0, 0)\n\
        rules = c.syscall(444, ctypes.byref(ctypes.c_uint64(1 << 11 | 1 << 13)), 8, 0)\n\
        c.syscall(445, rules, 1, (1 << 13).to_bytes(8, 'little') + os.open('/', 0).to_bytes(4, 'little'), 0)\n\
        while c.syscall(446, rules, 0) == 0: pass\nos.execv(sys.argv[1], sys.argv[1:])";
    let mut command = sandbox.command("/usr/bin/python3", "-c");
    command.args([
        fill,
        env!("CARGO_BIN_EXE_spar"),
        "run",
        "../app-1.md",
        "--gates=diff",
        "--json",
    ]);
    let outcome: serde_json::Value =
        serde_json::from_str(&Sandbox::output(command).expect(0).stdout).unwrap();
    assert_eq!(outcome["sandbox"], "off");
    assert_eq!(outcome["warnings"].to_string().matches("No sandbox can start").count(), 1);
}
