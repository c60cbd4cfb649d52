//! Codex, through `codex exec --json`.
//!
//! A turn ends with `turn.completed` or `turn.failed`. An `error` event may be only a retry.

use std::{collections::HashSet, io, path::Path};

use jiff::ZonedDateTime;
use serde_json::Value;

use super::{
    Agent, Call, Powers, Profile, State, dialect, first_text, state::folder_from, trouble,
};
use crate::{
    agents::{Details, Failure, Usage},
    process::{Activity, Ending, Launch},
};

/// Without the last, it would try an API that it cannot reach until the turn's time is up.
///
/// Its help calls `-c` deprecated, but these settings have no flag of their own. Features have
/// `--disable`, which fails for one that a version does not know.
const ALWAYS: &str =
    r#"exec --json -c approval_policy="never" -c features.unbounded_connection_retries=false"#;
/// Without the network, its commands cannot reach this machine's ports either.
const NETWORK: &str = "sandbox_workspace_write.network_access=true";
/// The last two keep the repository under review from instructing its reviewer, or from letting
/// commands out of the sandbox.
const REVIEW: &str = "--ephemeral -c project_doc_max_bytes=0 --ignore-rules";

pub const SANDBOX_CHECK: [&str; 5] = ["sandbox", "--", "/bin/sh", "-c", ":"];

/// Its words for a plan that has no Codex. They come with status 429, and no wait will mend that.
const NO_PLAN: &str = "To use Codex with";

#[derive(Default)]
pub struct Codex {
    last_message: String,
    end: Option<Result<Usage, String>>,
    open_tools: HashSet<String>,
    /// The error that is being retried, until something else happens.
    retrying: Option<String>,
    cached_tokens: u64,
    has_run_a_command: bool,
    /// Why its sandbox did not start, if no command ran before that.
    sandbox_fault: Option<String>,
}

impl Agent for Codex {
    fn profile(&self) -> Profile {
        Profile {
            powers: "edits files and runs commands in Codex's workspace-write sandbox, \
                     from which it can read your other files",
            login: "run `codex login`, or check the API key that Codex is set up to use",
            login_check: Some(["login", "status"]),
            thinks_silently_for: Some(super::SILENT_THOUGHT),
        }
    }

    fn oldest_version(&self) -> Option<[u32; 3]> {
        Some([0, 177, 3])
    }

    fn takes_schema(&self) -> bool {
        true
    }

    fn state(&self, home: &Path) -> State {
        let folder = folder_from("CODEX_HOME", home.join(".codex"));
        let settings = "config.toml hooks.json AGENTS.md AGENTS.override.md .env agents packages plugins prompts rules skills";
        let records = "history.jsonl archived_sessions log memories sessions shell_snapshots tmp";
        State::with_variables("OPENAI_* CODEX_* AZURE_OPENAI_*")
            .named_in(&folder.join("config.toml"), r#"\benv_key\s*=\s*["'](\w+)"#)
            .folder(&folder, settings, records)
    }

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        let schema = call.folder.join("schema.json");
        std::fs::write(&schema, dialect::strict(call.reply_schema()).to_string())?;
        let schema = schema.to_string_lossy();
        let mode = match call.powers() {
            _ if call.controls.has_one_sandbox => "danger-full-access",
            Powers::Read => "read-only",
            Powers::Run | Powers::Write => "workspace-write",
        };
        let review = REVIEW.split(' ').filter(|_| call.powers() != Powers::Write);
        let flags = ALWAYS.split(' ').chain(["--sandbox", mode]).chain(review);
        let flags = flags.chain(["--output-schema", &schema]).chain(call.model_flag());
        let effort = call
            .controls
            .effort
            .as_ref()
            .map(|effort| format!("model_reasoning_effort={}", Value::from(&**effort)));
        let flags = flags.chain(effort.iter().flat_map(|effort| ["-c", effort]));
        let mut launch = call.launch(flags, call.prompt.clone());
        if !call.controls.service_folders.is_empty() {
            launch.command.extend(["-c", NETWORK].map(Into::into));
        }
        for folder in call.controls.service_folders.iter().chain(&call.controls.base) {
            launch.command.extend(["--add-dir".into(), folder.to_string_lossy().into()]);
        }
        // With a space, the flag would take the arguments after it too.
        launch
            .command
            .extend(call.controls.pictures.iter().map(|it| format!("--image={}", it.path)));
        launch.command.push("-".into());
        Ok(launch)
    }

    /// Trust in the user's repository covers its worktrees, and a `$name` in a diff loads a skill.
    fn obeys(&self) -> &'static [&'static str] {
        &[".codex", ".agents"]
    }

    fn read(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let item = &event["item"];
        self.retrying = None;
        match event["type"].as_str() {
            // A to-do list stays open for the whole turn.
            Some("item.started") if item["type"] != "todo_list" => {
                self.open_tools.insert(text(&item["id"]));
            }
            Some("item.completed") if item["type"] == "agent_message" => {
                self.last_message = text(&item["text"]);
            }
            Some("item.completed") => {
                self.open_tools.remove(&text(&item["id"]));
                if item["type"] == "command_execution" && !self.has_run_a_command {
                    let output = text(&item["aggregated_output"]);
                    let fault = sandbox_fault(output.lines().next().unwrap_or_default());
                    self.sandbox_fault = fault.filter(|_| item["exit_code"] != 0);
                    self.has_run_a_command = self.sandbox_fault.is_none();
                }
            }
            Some("error") => self.retrying = Some(text(&event["message"])),
            Some("turn.failed") => self.end = Some(Err(text(&event["error"]["message"]))),
            Some("turn.completed") => {
                self.cached_tokens =
                    event["usage"]["cached_input_tokens"].as_u64().unwrap_or_default();
                self.end =
                    Some(Ok(serde_json::from_value(event["usage"].clone()).unwrap_or_default()));
            }
            _ => {}
        }
    }

    fn glimpse(&self, line: &str) -> Option<String> {
        first_text(line, &["/item/command", "/item/changes/0/path", "/item/text", "/message"])
    }

    fn activity(&self) -> Activity {
        Activity::of(self.end.is_some(), !self.open_tools.is_empty())
    }

    fn is_hopeless(&self) -> bool {
        self.sandbox_fault.is_some()
    }

    fn result(&self, _: &Ending) -> Option<Result<String, Failure>> {
        // Codex reads files only through commands, so without its sandbox it has read nothing.
        if let Some(fault) = &self.sandbox_fault {
            return Some(Err(Failure::Broken(fault.clone())));
        }
        let error = match &self.end {
            Some(Ok(_)) => {
                let Ok(mut reply) = serde_json::from_str(&self.last_message) else {
                    return Some(Ok(self.last_message.clone()));
                };
                dialect::restore_maps(&mut reply);
                return Some(Ok(reply.to_string()));
            }
            Some(Err(error)) => error,
            None => self.retrying.as_ref()?,
        };
        Some(Err(if error.contains(NO_PLAN) || error.contains(trouble::BILLING) {
            Failure::Broken(trouble::detail(error))
        } else {
            trouble::classify(None, None, error, &ZonedDateTime::now())
        }))
    }

    fn usage(&self) -> Usage {
        self.end.clone().and_then(Result::ok).unwrap_or_default()
    }

    fn details(&self) -> Details {
        Details { cached_tokens: self.cached_tokens, ..Details::default() }
    }
}

pub fn sandbox_fault(output: &str) -> Option<String> {
    let signs =
        ["bwrap: ", "sandbox-exec: ", "error running landlock", "bubblewrap is unavailable"];
    let line = output.lines().find(|line| signs.iter().any(|sign| line.starts_with(sign)))?;
    Some(format!(
        "Codex's sandbox cannot start, so Codex can read no file ({}). It needs user namespaces: on \
         Ubuntu 24.04, give bwrap an AppArmor profile that allows them, as docs/reference/sandbox.md shows",
        trouble::detail(line)
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::after, *};

    #[test]
    fn a_retry_that_recovers_is_no_failure() {
        let lines = [
            json!({"type": "error", "message": "Reconnecting... 1/5 (last status: 429)"}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}),
            json!({"type": "turn.completed", "usage": {"input_tokens": 9, "cached_input_tokens": 4,
                "output_tokens": 2}}),
        ];
        let codex = after::<Codex>(&lines);
        assert_eq!(codex.result(&Ending::Exited(0)), Some(Ok("Done.".into())));
        assert_eq!(codex.usage(), Usage { cost_usd: None, input_tokens: 9, output_tokens: 2 });

        let silent = Ending::Silent(std::time::Duration::ZERO);
        assert!(matches!(
            after::<Codex>(&lines[..1]).result(&silent),
            Some(Err(Failure::Limited { .. }))
        ));
        assert_eq!(after::<Codex>(&lines[..2]).result(&silent), None);
    }
}
