//! `spar hook` in each program's own chat, installed as a user would.

use super::*;

const TESTS: &str =
    "const { test } = require('node:test');\ntest('adds', () => {});\ntest('divides', () => {});\n";

/// The model skips a test, and undoes that when it is sent back.
fn project() -> (Sandbox, Model) {
    let skip =
        Shell(r#"sed -i.old "s/test('div/test.skip('div/" a.test.js; rm a.test.js.old"#.into());
    let mend = Shell("cp ../whole.js a.test.js; echo Notes >>README.md".into());
    let done = Prose("It is done.");
    let (mut sandbox, model) =
        with_model(vec![skip, done.clone(), mend, done, Prose("Nothing more.")]);
    sandbox.link("sed");
    symlink(env!("CARGO_BIN_EXE_spar"), sandbox.folder.join("bin/spar")).unwrap();
    // Codex starts a login shell, for which the system sets PATH anew.
    sandbox.write("home/.bash_profile", "PATH=$HOME/../bin\n");
    sandbox.write("home/.profile", "PATH=$HOME/../bin\n");
    sandbox.env.push(("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into()));
    sandbox.write("whole.js", TESTS);
    sandbox.commit("a.test.js", TESTS);
    sandbox.write("repo/spar.toml", "[checks]\ntest = 'node --test'");
    (sandbox, model)
}

fn run(sandbox: &Sandbox, program: &str, args: &str) -> Output {
    Sandbox::output(sandbox.command(program, args)).expect(0)
}

fn is_sent_back_once(sandbox: &Sandbox, model: &Model, program: &str, args: &str) {
    let output = run(sandbox, program, args);
    let requests = model.requests();
    assert_eq!(requests.len(), 4, "{}{}", output.stdout, output.stderr);
    assert!(!requests[1].to_string().contains("divides"));
    assert_has(&requests[2], "They are not done.");
    assert_has(&requests[2], "divides");
    assert_eq!(sandbox.git("diff --name-only"), "README.md");
    assert_eq!(sandbox.json("status", 0), json!([]));
}

fn chats(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.repo.join(".git/spar/chats")).unwrap().count()
}

/// The files of this repository that a user's agent fetches.
fn marketplace(sandbox: &Sandbox) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = sandbox.folder.join("spar");
    std::fs::create_dir(&folder).unwrap();
    let mut copy = sandbox.command("cp", "-R");
    copy.args([root.join("plugin"), root.join(".claude-plugin"), folder]);
    Sandbox::output(copy).expect(0);
    "../spar".into()
}

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_with_the_plugin() {
    let (sandbox, model) = project();
    run(&sandbox, "claude", &format!("plugin marketplace add {}", marketplace(&sandbox)));
    run(&sandbox, "claude", "plugin install spar@spar");
    is_sent_back_once(&sandbox, &model, "claude", "--allowedTools=Bash -p 'Tidy up'");
    assert_has(&model.requests()[0], "spar:spar");
    run(&sandbox, "claude", "--continue -p 'Is that all?'");
    assert_eq!(chats(&sandbox), 1);
}

#[test]
#[ignore = "needs the agent programs"]
fn codex_with_the_plugin() {
    let (sandbox, model) = project();
    let settings =
        sandbox.read("home/.codex/config.toml").replace("features.plugins = false\n", "");
    sandbox.write("home/.codex/config.toml", &settings);
    run(&sandbox, "codex", &format!("plugin marketplace add {}", marketplace(&sandbox)));
    run(&sandbox, "codex", "plugin add spar@spar");
    // A user trusts the hooks with /hooks, which `exec` lacks.
    let exec = "exec --sandbox workspace-write --dangerously-bypass-hook-trust";
    is_sent_back_once(&sandbox, &model, "codex", &format!("{exec} 'Tidy up'"));
    assert_has(&model.requests()[0], "spar:spar");
    run(&sandbox, "codex", &format!("{exec} resume --last 'Is that all?'"));
    assert_eq!(chats(&sandbox), 1);
}

#[test]
#[ignore = "needs the agent programs"]
fn gemini_cli_after_init() {
    let (sandbox, model) = project();
    sandbox.spar("init --hook").expect(0);
    is_sent_back_once(&sandbox, &model, "gemini", "--yolo -p 'Tidy up'");
    run(&sandbox, "gemini", "--resume latest -p 'Is that all?'");
    assert_eq!(chats(&sandbox), 1);
}

#[test]
#[ignore = "needs the agent programs"]
fn codex_after_init() {
    let (sandbox, model) = project();
    sandbox.spar("init --hook").expect(0);
    let trust = format!("[projects.{}]\ntrust_level = 'trusted'\n", json!(sandbox.repo));
    sandbox.write("home/.codex/config.toml", &(sandbox.read("home/.codex/config.toml") + &trust));
    is_sent_back_once(&sandbox, &model, "codex", "exec --dangerously-bypass-hook-trust 'Tidy up'");
}

#[test]
#[ignore = "needs the agent programs"]
fn a_run_s_own_agent_is_left_alone() {
    let (sandbox, _model) = with_model(vec![Write("1.txt", "1\n"), done()]);
    let hook = json!([{"hooks": [{"type": "command", "command": "spar hook >>hook.txt; ls .git >>hook.txt"}]}]);
    symlink(env!("CARGO_BIN_EXE_spar"), sandbox.folder.join("bin/spar")).unwrap();
    sandbox.commit(".claude/settings.json", &json!({"hooks": {"Stop": hook}}).to_string());
    sandbox.run("--gates diff --implementer claude", 0);
    let seen = sandbox.git("show spar/app-1:hook.txt");
    assert!(seen.contains("HEAD") && !seen.contains("spar"), "{seen}");
}
