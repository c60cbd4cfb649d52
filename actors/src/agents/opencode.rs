//! OpenCode, through `opencode run --format json`.
//!
//! It has no final event, and exits 0 when it gives up: a turn is whole if its last step says `stop`.

use std::{io, path::Path};

use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use super::{
    Agent, Call, Powers, Profile, State, first_text,
    state::{entries, folder_from},
    trouble,
};
use crate::{
    agents::{Details, Failure, Usage},
    process::{Activity, Ending, Launch},
    sandbox::Access,
};

/// With a title, it does not ask a model for one.
const ALWAYS: &str = "run --format json --title spar";
const READ_ONLY: &str = "--pure --agent spar-critic";
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

#[derive(Default)]
pub struct Opencode {
    said: String,
    is_in_step: bool,
    /// Why the last step ended.
    reason: Option<String>,
    error: Option<Value>,
    usage: Usage,
    details: Details,
}

impl Agent for Opencode {
    fn profile(&self) -> Profile {
        Profile {
            powers: super::NO_SANDBOX,
            login: "run `opencode auth login`, or check the provider's API key",
            login_check: None,
            thinks_silently_for: Some(super::SILENT_THOUGHT),
        }
    }

    fn oldest_version(&self) -> Option<[u32; 3]> {
        Some([1, 19, 5])
    }

    fn state(&self, home: &Path) -> State {
        let keys = "OPENCODE_* ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY \
                    OPENROUTER_API_KEY GROQ_API_KEY MISTRAL_API_KEY DEEPSEEK_API_KEY XAI_API_KEY";
        let [settings, data] = [("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share")]
            .map(|(variable, usual)| {
                (
                    folder_from(variable, home.join(usual)).join("opencode"),
                    home.join(usual).join("opencode"),
                )
            });
        // OpenCode writes beside its settings, and keeps every session in one database beside its login.
        let login = (data.1.join("auth.json"), data.0.join("auth.json"));
        let mut state = State::with_variables(keys);
        state.folders = vec![settings.0.clone(), data.0];
        if login.1.is_file() {
            state.paths.push((login.0, Access::Cache(login.1)));
        }
        for path in entries(&settings.0) {
            let usual = settings.1.join(path.file_name().unwrap_or_default());
            let real = path.canonicalize().unwrap_or(path);
            state = state
                .named_in(&real, r"\{env:(\w+)\}")
                .with(usual, Access::Link(real.clone()))
                .with(real, Access::Read);
        }
        state
    }

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        // OpenCode would run the commands in the repository's configuration, and rewrite that file.
        let mut env = vec![("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into())];
        let access = if call.powers() == Powers::Write { "--auto" } else { READ_ONLY };
        if call.powers() != Powers::Write {
            let own = std::env::var(CONFIG).unwrap_or("{}".into());
            env.push((CONFIG.into(), review_config(&own, call.powers() == Powers::Run)?));
        }
        let flags = ALWAYS.split(' ').chain(access.split(' ')).chain(call.model_flag());
        let flags = flags.chain(call.effort_flag("--variant"));
        let files =
            Vec::from_iter(call.controls.pictures.iter().map(|it| format!("--file={}", it.path)));
        let flags = flags.chain(files.iter().map(String::as_str));
        Ok(Launch { env, ..call.launch(flags, call.prompt.clone()) })
    }

    /// It loads their plugins in spite of `--pure` and of the variable above.
    fn obeys(&self) -> &'static [&'static str] {
        &[".opencode", "opencode.json", "opencode.jsonc"]
    }

    fn read(&mut self, line: &str) {
        let Ok(mut event) = serde_json::from_str::<Value>(line) else { return };
        let part = &event["part"];
        match event["type"].as_str() {
            Some("step_start") => {
                (self.said, self.is_in_step, self.reason) = (String::new(), true, None);
            }
            Some("text") => self.said += part["text"].as_str().unwrap_or_default(),
            Some("step_finish") => {
                let add = |sum, places: &[&str]| {
                    places
                        .iter()
                        .filter_map(|place| part["tokens"].pointer(place)?.as_u64())
                        .fold(sum, u64::saturating_add)
                };
                self.details.cached_tokens = add(self.details.cached_tokens, &["/cache/read"]);
                // OpenCode gives 0 for a model whose price it does not know.
                let cost = part["cost"].as_f64().filter(|&cost| cost > 0.0);
                self.usage = Usage {
                    cost_usd: self
                        .usage
                        .cost_usd
                        .into_iter()
                        .chain(cost)
                        .reduce(|sum, cost| sum + cost),
                    input_tokens: add(
                        self.usage.input_tokens,
                        &["/input", "/cache/read", "/cache/write"],
                    ),
                    output_tokens: add(self.usage.output_tokens, &["/output", "/reasoning"]),
                };
                self.is_in_step = false;
                self.reason = part["reason"].as_str().map(Into::into);
                self.error = None;
            }
            Some("tool_use") => {
                let state = &part["state"];
                let tool = part["tool"].as_str().unwrap_or_default();
                let error = state["error"].as_str().unwrap_or_default();
                if ["rejected permission", "specified a rule"]
                    .iter()
                    .any(|words| error.contains(words))
                {
                    let subject =
                        ["command", "filePath"].iter().find_map(|key| state["input"][key].as_str());
                    self.details.denials.push(format!("{tool} {}", subject.unwrap_or_default()));
                }
            }
            Some("error") => self.error = Some(event["error"].take()),
            _ => {}
        }
    }

    fn glimpse(&self, line: &str) -> Option<String> {
        first_text(line, &["/part/state/title", "/part/text", "/error/data/message"])
    }

    /// It reports a tool only when that has ended, so any open step may be waiting for one.
    fn activity(&self) -> Activity {
        Activity::of(self.reason.as_deref() == Some("stop"), self.is_in_step)
    }

    fn result(&self, ending: &Ending) -> Option<Result<String, Failure>> {
        match (&self.error, self.reason.as_deref()) {
            (Some(error), _) => Some(Err(failure(error))),
            (_, Some("stop")) => Some(Ok(self.said.clone())),
            (_, Some(reason)) if *ending == Ending::Exited(0) => {
                Some(Err(Failure::Crashed(format!("it stopped early: {reason}"))))
            }
            _ => None,
        }
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn details(&self) -> Details {
        self.details.clone()
    }
}

/// Its plan agent has a shell. An agent of our own outranks the user's rules, and the same rule at
/// the top covers the default agent, which it falls back to without a word.
fn review_config(own: &str, has_shell: bool) -> io::Result<String> {
    let mut config: serde_json::Map<_, _> = serde_json::from_str(own)
        .map_err(|error| io::Error::other(format!("{CONFIG} is not a JSON object: {error}")))?;
    let mut permission = json!({"*": "deny", "read": "allow", "grep": "allow", "glob": "allow"});
    // The second is asked for any command that names a path elsewhere, such as /tmp.
    for name in ["bash", "external_directory"].iter().filter(|_| has_shell) {
        permission[name] = "allow".into();
    }
    config.insert(
        "agent".into(),
        json!({"spar-critic": {"mode": "primary", "permission": permission}}),
    );
    config.insert("permission".into(), permission);
    Ok(Value::from(config).to_string())
}

fn failure(error: &Value) -> Failure {
    let data = &error["data"];
    let status =
        if error["name"] == "ProviderAuthError" { Some(401) } else { data["statusCode"].as_u64() };
    let text =
        data["message"].as_str().or(error["name"].as_str()).unwrap_or("an error with no message");
    let stated = || {
        let seconds = data["responseHeaders"]["retry-after"].as_str()?.parse().ok()?;
        Timestamp::now().checked_add(std::time::Duration::from_secs(seconds)).ok()
    };
    trouble::classify(status, stated(), text, &ZonedDateTime::now())
}
