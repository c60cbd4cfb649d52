//! Small projects of each kind, with their real tools and no `[checks]`. `.ci/projects` runs these.

mod bent;
mod compiled;
mod coverage;
mod node;
mod once;
mod others;
mod python;
mod runners;
mod services;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};
use support::*;

/// What the tools below call, beside what every sandbox has.
const COMMON: &str = "awk basename bash cut dirname expr find getconf id mktemp mv readlink sed sort tr uname which xargs";
/// The variables that package managers and toolchains need, by how their names begin.
const KEPT: [&str; 11] = [
    "SSL_",
    "PIP_",
    "UV_",
    "REQUESTS_CA",
    "NODE_EXTRA",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "RUSTUP_",
    "JAVA_HOME",
    "NPM_CONFIG_",
];

const RULES: &str = r#"task*) sh -e "$FOLDER/work.sh" >&2 && outcome ;; revise*) revision ;;"#;

/// A committed project with `tools` on PATH. Its worker runs `work.sh`, and its implementer changes nothing.
fn project(tools: &str, files: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = if tools.contains("cmake") {
        // It cannot build where a path has a quote or a space.
        Sandbox::called("spar", &std::env::temp_dir(), RULES)
    } else {
        Sandbox::new(RULES)
    };
    sandbox.config("");
    for tool in COMMON.split(' ').chain(tools.split(' ')) {
        sandbox.link(tool);
    }
    let is_kept = |name: &str| KEPT.iter().any(|start| name.to_uppercase().starts_with(start));
    sandbox.env.extend(std::env::vars().filter(|(name, _)| is_kept(name)));
    sandbox.env.push(("LANG".into(), "C.UTF-8".into()));
    for (path, text) in files {
        sandbox.write(&format!("repo/{path}"), text);
    }
    sh(&sandbox, "git add -A && git commit -qm Project");
    sandbox
}

#[track_caller]
fn sh(sandbox: &Sandbox, line: &str) -> String {
    let mut command = sandbox.command("sh", "-ec");
    command.arg(line);
    Sandbox::output(command).expect(0).stdout
}

#[track_caller]
fn run(sandbox: &Sandbox, work: &str, flags: &str, code: i32) -> Value {
    sandbox.write("work.sh", work);
    sandbox.run(&format!("--gates diff {flags}"), code)
}

/// Work that adds the test `added` to one other succeeds, and the checks are seen to load it.
#[track_caller]
fn assert_sound(sandbox: &Sandbox, work: &str, added: &str) {
    let outcome = run(sandbox, work, "", 0);
    let evidence = &outcome["evidence"];
    assert_eq!(
        [
            &evidence["exercised"],
            &evidence["tests"]["passed"],
            &evidence["added"],
            &outcome["warnings"]
        ],
        [&json!(true), &json!(2), &json!([added]), &json!([])]
    );
}

#[track_caller]
fn assert_broken(sandbox: &Sandbox, work: &str, flags: &str, failing: &str) {
    assert_has(&run(sandbox, work, flags, 1)["reason"], &format!("did not on the base: {failing}"));
}

/// What `spar doctor` reads of the tests.
#[track_caller]
fn results(sandbox: &Sandbox) -> String {
    let doctor = sandbox.json("doctor", 0);
    let row = doctor["checks"].as_array().unwrap().iter().find(|row| row["subject"] == "results");
    text(&row.unwrap_or_else(|| panic!("{doctor}"))["detail"]).replace("read per test from ", "")
}
