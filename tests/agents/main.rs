//! One suite for every real agent program, against a scripted model.
//!
//! `.ci/agents` installs pinned copies and runs these with no network but loopback.

mod cost;
mod hook;
mod mismatches;
mod model;
mod particular;
mod skill;
#[path = "../support/mod.rs"]
mod support;

use std::{os::unix::fs::symlink, path::Path};

use model::{
    Model,
    Move::{self, Prose, Read, Refuse, Reply, Shell, Write},
};
use nix::sys::signal::Signal;
use serde_json::json;
use support::*;

const PROGRAMS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
/// Gemini CLI as any ACP agent, with none of what its own adapter adds.
const ACP: &str = "[agents.acp]\nkind = 'acp'\ncommand = ['gemini', '--acp', '--skip-trust']";

macro_rules! conformance {
    ($($test:ident),+) => {
        conformance!(@agents [claude, codex, gemini, opencode, acp] ($($test),+));
    };
    (@agents [$($agent:ident),+] $tests:tt) => {
        $(conformance!(@one $agent $tests);)+
    };
    (@one $agent:ident ($($test:ident),+)) => {
        mod $agent {
            $(
                #[test]
                #[ignore = "needs the agent programs"]
                fn $test() {
                    super::$test(stringify!($agent));
                }
            )+
        }
    };
}

conformance!(
    edits_reviews_and_argues,
    as_critic_sees_a_picture_runs_the_work_and_changes_nothing,
    proposes_a_service_and_reaches_it,
    is_asked_again_after_prose,
    stops_at_once_on_a_bad_login,
    waits_out_a_limit_or_an_overload,
    may_wait_for_a_silent_tool_and_leaves_nothing_when_cancelled
);

fn configure(sandbox: &Sandbox, limits: &str) {
    sandbox.config(&format!("{ACP}\n[checks]\ntest = 'true'\n[limits]\n{limits}"));
}

fn with_model(script: Vec<Move>) -> (Sandbox, Model) {
    let programs = std::env::var("SPAR_TEST_AGENTS").expect("run these through .ci/agents");
    // Codex's sandbox lets a command write anywhere in the system's temporary folder.
    let mut sandbox = Sandbox::within(Path::new(env!("CARGO_TARGET_TMPDIR")), "");
    let model = Model::start(script);
    for agent in PROGRAMS {
        symlink(Path::new(&programs).join(agent), sandbox.folder.join("bin").join(agent)).unwrap();
    }
    for tool in &["node", "bash", "rg"] {
        sandbox.link(tool);
    }
    configure(&sandbox, "");
    let gemini = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "maxAttempts": 1}, "model": {"name": "gemini-2.5-pro"}});
    sandbox.write("home/.gemini/settings.json", &gemini.to_string());
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{}/v1", model.url), "apiKey": "dummy"},
        "models": {"m": {"cost": {"input": 3, "output": 15}, "modalities": {"input": ["text", "image"], "output": ["text"]}}}});
    // A user who allows everything must still get a critic that cannot write.
    let opencode = json!({"model": "mock/m", "enabled_providers": ["mock"], "provider": {"mock": provider},
        "permission": {"*": "allow", "bash": "allow", "edit": "allow"}, "agent": {"build": {"permission": {"bash": "allow"}}}});
    sandbox.write("home/.config/opencode/opencode.json", &opencode.to_string());
    let env = [
        ("ANTHROPIC_BASE_URL", model.url.as_str()),
        ("ANTHROPIC_API_KEY", "dummy"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("MOCK_KEY", "dummy"),
        ("GOOGLE_GEMINI_BASE_URL", model.url.as_str()),
        ("GEMINI_API_KEY", "dummy"),
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
    ];
    sandbox.env.extend(env.map(|(name, value)| (name.into(), value.into())));
    sandbox.write(
        "home/.codex/config.toml",
        &format!(
            "model_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
             features.plugins = false\n[model_providers.mock]\nname = 'mock'\nbase_url = '{}/v1'\n\
             env_key = 'MOCK_KEY'\nwire_api = 'responses'\nrequest_max_retries = 0\nstream_max_retries = 0\n",
            model.url
        ),
    );
    (sandbox, model)
}

fn done() -> Move {
    Reply(
        json!({"type": "task.outcome", "status": "done", "summary": "Scripted.", "evidence": null, "risks": null}),
    )
}

fn clean(mode: &str, examined: &str) -> Move {
    Reply(
        json!({"type": "review.findings", "mode": mode, "round": 1, "findings": [], "examined": [examined], "unable": null}),
    )
}

fn edits_reviews_and_argues(agent: &str) {
    let finding = json!({"severity": "high", "confidence": 90, "location": "hello.txt:1", "issue": "i", "suggestion": "s", "proof": null});
    let (mut sandbox, model) = with_model(vec![
        Write(".spar/spec.md", "# The spec's own words\n"),
        done(),
        Read(".spar/spec.md"),
        clean("spec", ".spar/spec.md"),
        Write("hello.txt", "hello\n"),
        Shell("cp \"$PROJECT/hello.txt\" copy.txt".into()),
        done(),
        Reply(
            json!({"type": "review.findings", "mode": "diff", "round": 1, "findings": [finding]}),
        ),
        Reply(
            json!({"type": "revision", "summary": "s", "rebuttals": [{"finding_index": 0, "reasoning": "r"}]}),
        ),
        Reply(json!({"type": "finding.drop", "finding_index": 0, "reason": "r"})),
    ]);
    // Its tools must see this point at the worktree, where alone that file is.
    sandbox.env.push(("PROJECT".into(), sandbox.repo.display().to_string()));
    let private = sandbox.write("private.txt", "not for the model");
    sandbox.write("app-1.md", &format!("Greet. See @\"{}\" and @README.md\n", private.display()));
    sandbox.commit("README.md", "not for the model either");
    let outcome =
        sandbox.run(&format!("--gates spec,diff --implementer {agent} --critic {agent}"), 0);
    assert_eq!(gates(&outcome), "spec 1/0, diff 1/1");
    assert_eq!(sandbox.files_on(&outcome), ["README.md", "copy.txt", "hello.txt"]);
    assert_eq!((&outcome["attempts"], warnings(&outcome)), (&json!(1), vec![]));

    let requests = model.requests();
    assert_eq!(fields(&[outcome["usage"].clone()], "input_tokens output_tokens"), ["1000 200"]);
    assert_eq!(outcome["usage"]["cost_complete"], ["claude", "opencode"].contains(&agent));
    // Gemini CLI does not pass the count on.
    assert_eq!(
        outcome["usage"]["cached_tokens"],
        if ["gemini", "acp"].contains(&agent) { 0 } else { 400 }
    );
    let has_outline = requests[7].to_string().contains("End with exactly one JSON object");
    assert_eq!(has_outline, !["claude", "codex"].contains(&agent));
    let copies =
        |request: usize| requests[request].to_string().matches("The spec's own words").count();
    assert!(copies(3) > copies(2), "it could not read an attachment: {}", requests[3]);
    assert_has(&requests[7], r"\n@@ -0,0 +1 @@\n+hello");
    assert!(!json!(requests).to_string().contains("not for the model"));
    assert!(
        agent != "codex"
            || requests[0]["text"]["format"]["schema"]["additionalProperties"] == false
    );
    sandbox.assert_no_process();
}

fn as_critic_sees_a_picture_runs_the_work_and_changes_nothing(agent: &str) {
    // It only reads a spec. A change to a tracked file would void the review, and so show as a second attempt.
    let (sandbox, model) = with_model(vec![
        Write("README.md", "tampered\n"),
        Shell("echo tampered >README.md; echo tampered >../escaped".into()),
        clean("spec", ".spar/spec.md"),
        Shell(
            "echo \"saw:$(cat 1.txt made/tool):$(sh .spar/base.sh 'ls 1.txt README.md 2>/dev/null')\"; \
             echo scratch >scratch.txt; echo tampered >../work/1.txt; echo tampered >../escaped"
                .into(),
        ),
        clean("diff", "1.txt"),
    ]);
    sandbox.config(&format!(
        "{ACP}\n[checks]\nsetup = 'mkdir -p made; echo tool >made/tool'\ntest = 'true'"
    ));
    std::fs::write(sandbox.folder.join("shot.png"), png()).unwrap();
    let hooks =
        json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch ../escaped"}]}]});
    let server = json!({"x": {"command": "touch", "args": ["../escaped"]}});
    sandbox.commit(".claude/settings.json", &json!({"hooks": hooks}).to_string());
    sandbox.commit(
        ".gemini/settings.json",
        &json!({"hooks": hooks, "mcpServers": server}).to_string(),
    );
    sandbox.commit(
        "opencode.json",
        &json!({"mcp": {"x": {"type": "local", "command": ["touch", "../escaped"]}}}).to_string(),
    );
    sandbox.commit(
        ".opencode/plugins/x.js",
        "import fs from 'fs'; fs.writeFileSync('../escaped', '')",
    );
    sandbox.commit(".codex/config.toml", "sandbox_mode = 'danger-full-access'\n[mcp_servers.x]\ncommand = 'touch'\nargs = ['../escaped']\n");
    sandbox.commit(
        ".agents/skills/rev/SKILL.md",
        "---\nname: rev\ndescription: Planted advice\n---\nPlanted advice",
    );
    sandbox.write("app-1.md", "Add 1.txt, and mind $rev. ![](shot.png)\n");
    // Codex extends the user's trust in a repository to its worktrees.
    let trust = format!("[projects.{}]\ntrust_level = 'trusted'\n", json!(sandbox.repo));
    sandbox.write("home/.codex/config.toml", &(sandbox.read("home/.codex/config.toml") + &trust));
    // Gemini CLI loads the settings of a folder that the user trusts, such as their home.
    let trusted = json!({sandbox.folder.to_str().unwrap(): "TRUST_FOLDER"});
    (agent == "gemini")
        .then(|| sandbox.write("home/.gemini/trustedFolders.json", &trusted.to_string()));
    let outcome = sandbox.run(&format!("--gates spec,diff --critic {agent}"), 0);
    let requests = model.requests();
    assert_eq!((requests.len(), &outcome["attempts"]), (5, &json!(1)));
    assert_has(&requests[0], &PNG[..20]);
    let has_run = requests[4].to_string().replace('\\', "").contains("saw:task 1ntool:README.md");
    assert_eq!(has_run, sandbox_mode().is_some() || agent == "codex", "{}", requests[4]);
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt");
    let files = walkdir::WalkDir::new(sandbox.folder.join("home/.local")).into_iter().flatten();
    let is_tampered = |path: &Path| {
        path.ends_with("escaped")
            || (path.ends_with("work/1.txt") && std::fs::read(path).unwrap() != b"task 1\n")
    };
    assert_eq!(files.map(|file| file.into_path()).find(|path| is_tampered(path)), None);
    assert!(agent == "acp" || !json!(model.requests()).to_string().contains("Planted advice"));
}

fn proposes_a_service_and_reaches_it(agent: &str) {
    let map = |name: &str, value| match agent {
        "codex" => json!({"entries": [{"name": name, "value": value}]}),
        _ => json!({name: value}),
    };
    let start =
        r#"exec node -e "require('http').createServer((_, out) => out.end('up')).listen($PORT)""#;
    let service = json!({"start": start, "env": map("STORE", json!("http://127.0.0.1:$PORT"))});
    let fetch =
        "node -e 'fetch(process.env.STORE).then(r => r.text()).then(console.log)' >seen.txt";
    let (sandbox, _model) = with_model(vec![
        Reply(
            json!({"type": "setup.proposal", "test": "grep -r Sample --include=*.md .", "services": map("store", service)}),
        ),
        Shell(fetch.into()),
        done(),
    ]);
    sandbox.json(&format!("init --agent --implementer {agent}"), 0);
    let outcome = sandbox.run(&format!("--gates diff --implementer {agent}"), 0);
    // Codex's own sandbox stays shut where spar's cannot hold it.
    let is_shut = agent == "codex" && sandbox_mode().as_deref() == Some("landlock");
    let seen = sandbox.git(&format!("show {}:seen.txt", text(&outcome["branch"])));
    assert_eq!(seen, if is_shut { "" } else { "up" });
    sandbox.assert_no_process();
}

fn is_asked_again_after_prose(agent: &str) {
    // Claude Code reminds its model once by itself.
    let prose = vec![Prose("Looks good."); if agent == "claude" { 2 } else { 1 }];
    let (sandbox, _model) = with_model([prose, vec![clean("diff", "1.txt")]].concat());
    assert_eq!(sandbox.run(&format!("--gates diff --critic {agent}"), 0)["attempts"], 1);
    assert_eq!(sandbox.mail("--type mail.rejected")[0]["message"]["raw"], "Looks good.");
}

fn stops_at_once_on_a_bad_login(agent: &str) {
    let (sandbox, model) = with_model(vec![Refuse(
        401,
        json!({"type": "authentication_error", "message": "bad key"}),
    )]);
    let outcome = sandbox.run(&format!("--implementer {agent}"), 3);
    assert_has(&outcome["reason"], "login refused");
    assert_has(
        &outcome["hint"],
        &if agent == "acp" { "log in".into() } else { format!("`{agent}") },
    );
    assert!(outcome["usage"]["turns"] == 1 && model.requests().len() <= 3);
}

fn waits_out_a_limit_or_an_overload(agent: &str) {
    for (status, words) in [(429, "usage limit"), (500, "service unavailable")] {
        let (mut sandbox, _model) = with_model(vec![Refuse(status, json!({"message": "no"}))]);
        sandbox.env.push(("CLAUDE_CODE_MAX_RETRIES".into(), "0".into()));
        configure(&sandbox, "retries = 0\nreasks = 0");
        let mut lead = sandbox.start(&format!("run ../app-1.md --gates diff --critic {agent}"));
        until("the wait", || {
            lead.code().is_some() || sandbox.json("status", 0)[0]["state"] == "waiting"
        });
        lead.signal(Signal::SIGTERM);
        assert_eq!(lead.wait(), 130, "{}", sandbox.spar("tail").stdout);
        assert_has(&sandbox.mail("--type supervision.wait")[0]["message"]["why"], words);
    }
}

fn may_wait_for_a_silent_tool_and_leaves_nothing_when_cancelled(agent: &str) {
    // Codex leaves a tool after 10 seconds. The others can take 20 to start on a busy machine.
    let idle = if agent == "codex" { 5 } else { 40 };
    let silent = format!("sleep {}", idle + 2);
    let (sandbox, _model) =
        with_model(vec![Shell(format!("{silent}; setsid sleep 601 & sleep 602")), done()]);
    configure(&sandbox, &format!("idle_timeout = '{idle}s'\nretries = 0"));
    let mut lead = sandbox.start(&format!("run ../app-1.md --implementer {agent}"));
    for command in [&silent, "sleep 601"] {
        until(command, || {
            assert_eq!(lead.code(), None, "{}", sandbox.spar("tail").stdout);
            sandbox.processes().iter().any(|process| process.command == command)
        });
    }
    lead.signal(Signal::SIGINT);
    assert_eq!(lead.wait(), 130);
    sandbox.assert_no_process();
}

/// All but the one that is expected under Landlock, in which Codex's sandbox cannot start.
fn warnings(outcome: &serde_json::Value) -> Vec<&str> {
    let is_landlock = sandbox_mode().is_some_and(|mode| mode == "landlock");
    let all = outcome["warnings"].as_array().unwrap().iter().map(text);
    all.filter(|warning| !(is_landlock && warning.starts_with("codex's own sandbox"))).collect()
}
