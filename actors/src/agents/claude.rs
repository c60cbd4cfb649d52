//! Claude Code, through `claude -p` and its stream of JSON events.
//!
//! The exit code and the result's `subtype` both mislead: `is_error` is what counts.

use std::{collections::HashSet, io, path::Path, time::Duration};

use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use super::{
    Agent, Call, Powers, Profile, State, dialect, permission, state::folder_from, trouble,
};
use crate::{
    agents::{Details, Failure, Usage},
    process::{Activity, Ending, Launch},
    sandbox::{Access, Tool},
};

/// Partial messages are the only sign of life while the model writes.
const ALWAYS: &str = "-p --output-format stream-json --verbose --include-partial-messages";
const WRITE: &str = "--permission-mode acceptEdits --allowedTools Bash --permission-prompts none \
                     --tools Bash,Edit,Write,Read,Grep,Glob";
/// Without `--restricted`, hooks in the repository under review would run.
const REVIEW: &str =
    "--permission-mode dontAsk --restricted --strict-mcp-config --no-session-persistence";
const READ: &str = "--tools Read,Grep,Glob";
const RUN: &str = "--tools Bash,Read,Grep,Glob";

const CAPPED: &str = "error_max_budget_usd";
const COMMAND_LIMIT: Duration = Duration::from_mins(10);
/// Its names for the errors that only a person can mend.
const BROKEN: [&str; 6] = [
    "account_on_hold",
    "billing_error",
    "cloud_credential_error",
    "model_not_found",
    "oauth_org_not_allowed",
    "verification_required",
];

#[derive(Default)]
pub struct Claude {
    result: Option<Value>,
    /// The kind of error that its last message stood for.
    error: Option<String>,
    open_tools: HashSet<String>,
    /// The reply in its last message, which it leaves out of its result if that message reaches the budget.
    last_reply: Option<String>,
    /// The HTTP status of each retry since the model last answered.
    retries: Vec<Option<u64>>,
    limit_lifts: Option<Timestamp>,
}

pub fn turns_on_sandbox(args: &[String], home: &Path, project: &Path) -> bool {
    let files = [
        folder_from("CLAUDE_CONFIG_DIR", home.join(".claude")).join("settings.json"),
        project.join(".claude/settings.json"),
        "/etc/claude-code/managed-settings.json".into(),
        "/Library/Application Support/ClaudeCode/managed-settings.json".into(),
    ];
    args_turn_on_sandbox(args, project)
        || files.iter().filter_map(|file| settings_in(file)).any(has_sandbox)
}

/// `--settings` takes JSON, or a file of it.
pub fn args_turn_on_sandbox(args: &[String], project: &Path) -> bool {
    let values = args.iter().map(|arg| arg.trim_start_matches("--settings="));
    values.map(|value| settings_in(&project.join(value)).unwrap_or(value.into())).any(has_sandbox)
}

fn settings_in(file: &Path) -> Option<String> {
    let is_small = file.metadata().is_ok_and(|found| found.is_file() && found.len() < 1 << 20);
    is_small.then(|| std::fs::read_to_string(file).ok()).flatten()
}

fn has_sandbox(settings: String) -> bool {
    serde_json::from_str::<Value>(&settings).is_ok_and(|json| json["sandbox"]["enabled"] == true)
}

impl Agent for Claude {
    fn profile(&self) -> Profile {
        Profile {
            powers: super::NO_SANDBOX,
            login: "run `claude auth login`, or check ANTHROPIC_API_KEY; a login in your settings file \
                    reaches a critic only through `--settings` in read_only_args",
            login_check: Some(["auth", "status"]),
            // Claude Code may wait five minutes for a stream that has stalled, and then ask again.
            thinks_silently_for: Some(super::SILENT_THOUGHT),
        }
    }

    fn oldest_version(&self) -> Option<[u32; 3]> {
        Some([2, 1, 358])
    }

    fn takes_schema(&self) -> bool {
        true
    }

    fn state(&self, home: &Path) -> State {
        let settings = "settings.json settings.local.json CLAUDE.md .claude.json agents commands hooks local \
                        output-styles plugins rules skills";
        let records = "history.jsonl backups debug file-history ide paste-cache plans projects session-env \
                       sessions shell-snapshots tasks todos";
        let folder = folder_from("CLAUDE_CONFIG_DIR", home.join(".claude"));
        let file = folder.join("settings.json");
        let state = State::with_variables("ANTHROPIC_* CLAUDE_* BASH_DEFAULT_* BASH_MAX_* DISABLE_* MAX_THINKING_TOKENS IS_SANDBOX")
            .folder(&folder, settings, records)
            .through_cloud("CLAUDE_CODE_USE_BEDROCK", &file, "AWS_*", home.join(".aws"))
            .through_cloud("CLAUDE_CODE_USE_VERTEX", &file, "GOOGLE_*", home.join(".config/gcloud"))
            .with(home.join(".claude.json"), Access::Copy);
        // On macOS its login is in the keychain, which has other secrets too. With a key, it needs none of that.
        let keys = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
        if !cfg!(target_os = "macos") || keys.iter().any(|key| std::env::var_os(key).is_some()) {
            return state;
        }
        state
            .with(home.join("Library/Keychains"), Access::Write)
            .with(home.join("Library/Preferences/com.apple.security.plist"), Access::Read)
    }

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        let schema = dialect::one_object(call.reply_schema()).to_string();
        let budget = call.controls.cost_usd.map(|cost| cost.to_string());
        let plugin = call
            .controls
            .permission
            .as_ref()
            .map(|command| permission::plugin(call.folder, command));
        let plugin = plugin.transpose()?.map(|folder| folder.to_string_lossy().into_owned());
        let is_confined = call.controls.sandbox.as_ref().is_some_and(|it| it.tool != Tool::None);
        let access = match call.powers() {
            Powers::Write => &[WRITE][..],
            Powers::Read => &[READ, REVIEW],
            Powers::Run if is_confined => &[RUN, "--allowedTools Bash", REVIEW],
            // It then runs by itself what its own sandbox holds, and is refused the rest.
            Powers::Run => &[RUN, REVIEW],
        };
        let flags = [ALWAYS].iter().chain(access).flat_map(|flags| flags.split(' '));
        let base = call.controls.base.as_ref().map(|base| base.to_string_lossy().into_owned());
        let flags = flags.chain(["--json-schema", &schema]).chain(call.model_flag());
        let valued =
            [("--max-budget-usd", &budget), ("--plugin-dir", &plugin), ("--add-dir", &base)];
        let valued = valued.into_iter().filter_map(|(flag, value)| Some([flag, value.as_deref()?]));
        let flags = flags.chain(call.effort_flag("--effort")).chain(valued.flatten());
        let mut env = vec![
            // All of a repository's worktrees share it, so a note would reach other runs, and the user.
            ("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into()),
            // Otherwise `@path` in a ticket attaches that file, from anywhere on the machine.
            ("CLAUDE_CODE_DISABLE_ATTACHMENTS".into(), "1".into()),
            // Otherwise it gives a result while a slow command runs on, and another when that ends.
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into()),
        ];
        // A slow command is then killed, which at its own default is after two minutes.
        let total = call.timeouts.total;
        for (name, limit) in
            [("BASH_DEFAULT_TIMEOUT_MS", COMMAND_LIMIT), ("BASH_MAX_TIMEOUT_MS", total)]
        {
            if std::env::var_os(name).is_none() {
                env.push((name.into(), limit.as_millis().to_string()));
            }
        }
        if call.controls.pictures.is_empty() {
            return Ok(Launch { env, ..call.launch(flags, call.prompt.clone()) });
        }
        let mut content = Vec::new();
        for picture in &call.controls.pictures {
            let media_type = &picture.media_type;
            let data = picture.base64(call.checkout)?;
            let source = json!({"type": "base64", "media_type": media_type, "data": data});
            content.push(json!({"type": "image", "source": source}));
        }
        content.push(json!({"type": "text", "text": call.prompt}));
        let message = json!({"type": "user", "message": {"role": "user", "content": content}});
        let flags = flags.chain(["--input-format", "stream-json"]);
        Ok(Launch { env, ..call.launch(flags, format!("{message}\n")) })
    }

    fn read(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return };
        let blocks = event["message"]["content"].as_array().into_iter().flatten();
        match event["type"].as_str() {
            Some("assistant") => {
                self.retries.clear();
                self.error = event["error"].as_str().map(Into::into);
                let reply = blocks.clone().find(|block| block["name"] == "StructuredOutput");
                self.last_reply = reply.map(|block| block["input"].to_string());
                self.open_tools
                    .extend(blocks.filter_map(|block| block["id"].as_str()).map(Into::into));
            }
            Some("user") => {
                for id in blocks.filter_map(|block| block["tool_use_id"].as_str()) {
                    self.open_tools.remove(id);
                }
            }
            Some("system") if event["subtype"] == "api_retry" => {
                self.retries.push(event["error_status"].as_u64());
            }
            Some("rate_limit_event") => {
                let info = event.get("rate_limit_info").unwrap_or(&event);
                let lifts = info["resetsAt"].as_i64().filter(|_| info["status"] == "rejected");
                self.limit_lifts = lifts.and_then(|second| Timestamp::from_second(second).ok());
            }
            Some("result") => self.result = Some(event),
            _ => {}
        }
    }

    fn is_noise(&self, line: &str) -> bool {
        line.starts_with(r#"{"type":"stream_event""#)
    }

    fn glimpse(&self, line: &str) -> Option<String> {
        let event: Value = serde_json::from_str(line).ok()?;
        if event["subtype"] == "api_retry" {
            return Some(format!("retrying after status {}", event["error_status"]));
        }
        let block = event["message"]["content"]
            .as_array()
            .filter(|_| event["type"] == "assistant")?
            .last()?;
        tool_use(&block["name"], &block["input"]).or(block["text"].as_str().map(Into::into))
    }

    fn activity(&self) -> Activity {
        Activity::of(self.result.is_some(), !self.open_tools.is_empty())
    }

    /// It would retry a bad key for three minutes. One retry may be a token's refresh.
    fn is_hopeless(&self) -> bool {
        self.retries.ends_with(&[Some(401), Some(401)])
    }

    fn result(&self, _: &Ending) -> Option<Result<String, Failure>> {
        let Some(result) = &self.result else {
            let text = match *self.retries.last()? {
                Some(status) => format!("the API answered with status {status}"),
                None => "connection error".into(),
            };
            return Some(Err(self.failure(None, &text)));
        };
        let errors = result["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let text =
            result["result"].as_str().into_iter().chain(errors).collect::<Vec<_>>().join("; ");
        Some(match (&result["structured_output"], result["is_error"] == true) {
            // A model that keeps to prose ends in success, with no structured output.
            (Value::Null, false) => Ok(text),
            (reply, false) => Ok(reply.to_string()),
            _ if result["subtype"] == "error_max_structured_output_retries" => {
                Err(super::extract::malformed("", &text))
            }
            _ if result["subtype"] == CAPPED => {
                self.last_reply.clone().ok_or(Failure::Crashed(text))
            }
            _ => Err(self.failure(result["api_error_status"].as_u64(), &text)),
        })
    }

    fn usage(&self) -> Usage {
        Usage {
            cost_usd: self.result.as_ref().and_then(|result| result["total_cost_usd"].as_f64()),
            input_tokens: self.total(&[
                "inputTokens",
                "cacheReadInputTokens",
                "cacheCreationInputTokens",
            ]),
            output_tokens: self.total(&["outputTokens"]),
        }
    }

    fn details(&self) -> Details {
        let Some(result) = &self.result else { return Details::default() };
        let denials = result["permission_denials"].as_array().into_iter().flatten();
        Details {
            cached_tokens: self.total(&["cacheReadInputTokens"]),
            denials: denials
                .filter_map(|denial| tool_use(&denial["tool_name"], &denial["tool_input"]))
                .collect(),
            is_capped: result["subtype"] == CAPPED,
        }
    }
}

/// A tool's name, and what it is used on.
fn tool_use(name: &Value, input: &Value) -> Option<String> {
    let subject = ["command", "file_path", "pattern"].iter().find_map(|key| input[key].as_str());
    Some(format!("{} {}", name.as_str()?, subject.unwrap_or_default()))
}

impl Claude {
    /// `usage` leaves out subagents, and the last request of a turn that was cut short.
    fn total(&self, fields: &[&str]) -> u64 {
        let models = self.result.iter().filter_map(|result| result["modelUsage"].as_object());
        let models = models.flat_map(|all| all.values());
        let counts =
            models.flat_map(|model| fields.iter().filter_map(|&field| model[field].as_u64()));
        counts.fold(0, u64::saturating_add)
    }

    fn failure(&self, status: Option<u64>, text: &str) -> Failure {
        match self.error.as_deref() {
            Some(error) if BROKEN.contains(&error) => Failure::Broken(trouble::detail(text)),
            // A stream that breaks off has no status.
            Some("server_error" | "overloaded") => Failure::Overloaded(trouble::detail(text)),
            _ => trouble::classify(status, self.limit_lifts, text, &ZonedDateTime::now()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::after, *};

    fn result(lines: &[Value]) -> Option<Result<String, Failure>> {
        after::<Claude>(lines).result(&Ending::Exited(0))
    }

    #[test]
    fn a_limit_counts_only_in_a_failed_turn() {
        let limit = json!({"type": "rate_limit_event",
            "rate_limit_info": {"status": "rejected", "resetsAt": 2_000_000_000}});
        let end = |is_error| {
            json!({"type": "result", "subtype": "success", "is_error": is_error,
            "result": "You've hit your limit"})
        };
        assert_eq!(result(&[limit.clone(), end(false)]), Some(Ok("You've hit your limit".into())));
        let until = Timestamp::from_second(2_000_000_000).ok();
        let expected = Failure::Limited { until, detail: "You've hit your limit".into() };
        assert_eq!(result(&[limit, end(true)]), Some(Err(expected)));
    }

    #[test]
    fn a_stream_that_breaks_off_is_an_overload() {
        let text = "API Error: Connection lost mid-response.";
        let lines = [
            json!({"type": "assistant", "error": "server_error"}),
            json!({"type": "result", "is_error": true, "result": text}),
        ];
        assert_eq!(result(&lines), Some(Err(Failure::Overloaded(text.into()))));
    }

    #[test]
    fn a_second_refusal_of_the_key_ends_the_wait() {
        let retry = json!({"type": "system", "subtype": "api_retry", "error_status": 401});
        assert!(!after::<Claude>(std::slice::from_ref(&retry)).is_hopeless());
        let twice = [retry.clone(), retry];
        assert!(after::<Claude>(&twice).is_hopeless());
        assert!(matches!(result(&twice), Some(Err(Failure::Unauthorised(_)))));
    }

    #[test]
    fn silence_does_not_count_while_a_tool_runs() {
        let call =
            json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "t"}]}});
        let back = json!({"type": "user", "message": {"content": [{"tool_use_id": "t"}]}});
        assert_eq!(after::<Claude>(std::slice::from_ref(&call)).activity(), Activity::InTool);
        let edit = json!({"type": "assistant", "message": {"content": [{"name": "Edit", "input": {"file_path": "a.rs"}}]}});
        assert_eq!(Claude::default().glimpse(&edit.to_string()).as_deref(), Some("Edit a.rs"));
        assert_eq!(after::<Claude>(&[call, back]).activity(), Activity::Working);
    }

    #[test]
    fn tokens_are_summed_over_models_and_counted_once() {
        let end = json!({"type": "result", "total_cost_usd": 0.5, "usage": {"input_tokens": 4},
            "modelUsage": {"a": {"inputTokens": 5, "cacheReadInputTokens": 20, "outputTokens": 1},
                           "b": {"inputTokens": 100, "outputTokens": 2}}});
        let expected = Usage { cost_usd: Some(0.5), input_tokens: 125, output_tokens: 3 };
        assert_eq!(after::<Claude>(&[end.clone(), end]).usage(), expected);
    }
}
