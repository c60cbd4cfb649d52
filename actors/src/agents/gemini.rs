//! Gemini CLI, through its ACP mode. Its plain headless mode rewrites a prompt wherever that has an
//! `@`, as every diff does.

use std::{fs, io, path::Path};

use super::{Agent, Call, Powers, Profile, State, acp::Acp, state::folder_from};
use crate::{
    agents::{Details, Failure, Usage},
    process::{Activity, Ending, Launch},
};

/// Its plan mode is not read-only, because the model can leave it.
const READ_ONLY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"#;

const SHELL: &str = r#"
[[rule]]
toolName = "run_shell_command"
decision = "allow"
priority = 999
"#;

#[derive(Default)]
pub struct Gemini(Acp);

impl Agent for Gemini {
    fn profile(&self) -> Profile {
        Profile {
            powers: super::NO_SANDBOX,
            login: "run `gemini` and log in, or check GEMINI_API_KEY",
            ..self.0.profile()
        }
    }

    fn oldest_version(&self) -> Option<[u32; 3]> {
        Some([0, 72, 0])
    }

    fn state(&self, home: &Path) -> State {
        let folder = folder_from("GEMINI_CLI_HOME", home.into()).join(".gemini");
        let settings = "settings.json trustedFolders.json GEMINI.md .env agents commands extensions hooks policies skills";
        State::with_variables("GEMINI_* GOOGLE_*")
            .through_cloud(
                "GOOGLE_GENAI_USE_VERTEXAI",
                &folder.join(".env"),
                "GCLOUD_*",
                home.join(".config/gcloud"),
            )
            .folder(&folder, settings, "history tmp")
    }

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        // A policy file that is missing is ignored without a word, so this must fail if the write does.
        let policy = call.folder.join("read-only.toml");
        let shell = if call.powers() == Powers::Run { SHELL } else { "" };
        let access = match call.powers() {
            Powers::Write => ["--approval-mode".into(), "yolo".into()],
            Powers::Read | Powers::Run => fs::write(&policy, [READ_ONLY, shell].concat())
                .map(|()| ["--policy".into(), policy.to_string_lossy()])?,
        };
        let flags =
            ["--acp", "--skip-trust", &access[0], &access[1]].into_iter().chain(call.model_flag());
        Acp::bridged(call, call.launch(flags, call.prompt.clone()), None)
    }

    /// It does so in any folder that the user has trusted, such as their home.
    fn obeys(&self) -> &'static [&'static str] {
        &[".gemini", ".agents", ".env"]
    }

    fn read(&mut self, line: &str) {
        self.0.read(line);
    }

    fn glimpse(&self, line: &str) -> Option<String> {
        self.0.glimpse(line)
    }

    fn activity(&self) -> Activity {
        self.0.activity()
    }

    fn result(&self, ending: &Ending) -> Option<Result<String, Failure>> {
        self.0.result(ending)
    }

    fn usage(&self) -> Usage {
        self.0.usage()
    }

    fn details(&self) -> Details {
        self.0.details()
    }
}
