//! Codex, through `codex exec --json`.
//!
//! A turn ends with `turn.completed` or `turn.failed`. An `error` event may be only a retry.

use std::{collections::HashSet, io};

use jiff::ZonedDateTime;
use serde_json::Value;

use super::{Agent, Call, Profile, dialect, first_text, trouble};
use crate::{
    process::{Activity, Ending, Launch},
    turn::{Failure, Usage},
};

/// Without the last, it would try an API that it cannot reach until the turn's time is up.
const ALWAYS: &str =
    r#"exec --json -c approval_policy="never" -c features.unbounded_connection_retries=false"#;
const WRITE: &str = "--sandbox workspace-write";
/// The last two keep the repository under review from instructing its reviewer, or from letting
/// commands out of the sandbox.
const READ_ONLY: &str = "--sandbox read-only --ephemeral -c project_doc_max_bytes=0 --ignore-rules";

/// Its words for an account that no wait will mend, although they come with status 429.
const UNPAID: [&str; 5] =
    ["plan and billing", "out of credits", "spend cap", "To use Codex with", "Request too large"];

#[derive(Default)]
pub struct Codex {
    last_message: String,
    end: Option<Result<Usage, String>>,
    open_tools: HashSet<String>,
    /// The error that is being retried, until something else happens.
    retrying: Option<String>,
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

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        let schema = call.turn.folder.join("schema.json");
        std::fs::write(&schema, dialect::strict(call.reply_schema()).to_string())?;
        let schema = schema.to_string_lossy();
        let access = if call.is_read_only() { READ_ONLY } else { WRITE };
        let flags = ALWAYS.split(' ').chain(access.split(' '));
        let flags = flags.chain(["--output-schema", &schema]).chain(call.model_flag());
        let mut launch = call.launch(flags, call.prompt.clone());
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
            Some("item.completed") => _ = self.open_tools.remove(&text(&item["id"])),
            Some("error") => self.retrying = Some(text(&event["message"])),
            Some("turn.failed") => self.end = Some(Err(text(&event["error"]["message"]))),
            Some("turn.completed") => {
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

    fn result(&self, _: &Ending) -> Option<Result<String, Failure>> {
        let error = match &self.end {
            Some(Ok(_)) => return Some(Ok(self.last_message.clone())),
            Some(Err(error)) => error,
            None => self.retrying.as_ref()?,
        };
        Some(Err(match UNPAID.iter().any(|words| error.contains(words)) {
            true => Failure::Broken(trouble::detail(error)),
            false => trouble::classify(None, error, &ZonedDateTime::now()),
        }))
    }

    fn usage(&self) -> Usage {
        self.end.clone().and_then(Result::ok).unwrap_or_default()
    }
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
