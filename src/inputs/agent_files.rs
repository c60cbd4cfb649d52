//! What `spar init` writes for the user's own agents: the skill, and the hook in their settings.

use std::{path::Path, time::Duration};

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstRootNode},
    json,
};

use super::user_config::user_folder;
use crate::{
    error::{Error, Result},
    macros::regex,
};

pub const SKILL: &str = include_str!("../../plugin/skills/spar/SKILL.md");
/// Where Claude Code and Codex look for it, from the repository's root.
pub const SKILL_PATHS: [&str; 2] = [".claude/skills/spar/SKILL.md", ".agents/skills/spar/SKILL.md"];

/// What the hook is given. Claude Code and Codex allow this much by default.
pub const HOOK_TIMEOUT: Duration = Duration::from_mins(10);

/// An agent that has hooks.
pub struct HookHost {
    pub program: &'static str,
    /// Its settings, from the repository's root.
    pub file: &'static str,
    /// What the user has yet to do there.
    pub next: Option<&'static str>,
    stop_event: &'static str,
    /// Exit code 2 sends an agent back, and a spar that lacks this command would exit 2 for ever.
    command: &'static str,
    /// In the agent's own unit.
    timeout: u64,
}

const CLAUDE: HookHost = HookHost {
    program: "claude",
    file: ".claude/settings.json",
    next: None,
    stop_event: "Stop",
    command: "spar hook || exit 1",
    timeout: HOOK_TIMEOUT.as_secs(),
};

pub const HOOK_HOSTS: [HookHost; 3] = [
    CLAUDE,
    HookHost {
        program: "codex",
        file: ".codex/hooks.json",
        next: Some("Codex runs a new hook only once you trust it: type /hooks there."),
        ..CLAUDE
    },
    HookHost {
        program: "gemini",
        file: ".gemini/settings.json",
        next: Some("Gemini CLI runs a project's hooks only in a folder that you trust."),
        stop_event: "AfterAgent",
        command: "spar hook --timeout 10m || exit 1",
        timeout: HOOK_TIMEOUT.as_secs() * 1000,
    },
];

/// Whether `spar init` writes `path` for an agent.
pub fn is_agent_file(path: &str) -> bool {
    SKILL_PATHS.contains(&path) || HOOK_HOSTS.iter().any(|host| host.file == path)
}

impl HookHost {
    /// Whether its program is on `PATH`, or it has a folder in the checkout at `root` or in the user's home.
    pub fn is_there(&self, root: &Path) -> bool {
        let folder = format!(".{}", self.program);
        let users = user_folder(&format!("{}_HOME", self.program.to_uppercase()), &folder);
        root.join(&folder).is_dir()
            || users.is_some_and(|folder| folder.is_dir())
            || which::which(self.program).is_ok()
    }

    /// `settings` with spar's hooks added. All else stays as it was typed, comments too.
    pub fn with_hooks(&self, settings: &str) -> Result<String> {
        let misshapen =
            |what: &str| Error::usage(what).hint("nothing was written. Correct that first");
        let settings = if settings.trim().is_empty() { "{}\n" } else { settings };
        let root = CstRootNode::parse(settings, &ParseOptions::default())
            .map_err(|error| misshapen(&format!("this is not JSON: {error}")))?;
        let hooks = root
            .object_value_or_create()
            .and_then(|all| all.object_value_or_create("hooks"))
            .ok_or_else(|| misshapen("this, and `hooks` in it, must be JSON objects"))?;
        for event in ["SessionStart", self.stop_event] {
            let groups = hooks.array_value_or_create(event);
            let groups = groups.ok_or_else(|| misshapen(&format!("`{event}` must be a list")))?;
            if !groups.to_serde_value().is_some_and(|all| runs_spar(&all)) {
                let command = self.command;
                let timeout = self.timeout;
                let hook = json!({"type": "command", "command": command, "timeout": timeout});
                groups.append(json!({"hooks": (CstInputValue::Array(vec![hook]))}));
            }
        }
        Ok(root.to_string())
    }
}

/// The user may have changed the program's path or its flags.
fn runs_spar(groups: &serde_json::Value) -> bool {
    let groups = groups.as_array().into_iter().flatten();
    let mut hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
    let pattern = regex!(r#"\bspar['"]? (\S+ )*hook\b"#);
    hooks.any(|hook| hook["command"].as_str().is_some_and(|command| pattern.is_match(command)))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_plugin_has_the_hooks_that_init_writes() {
        let plugin = include_str!("../../plugin/hooks/hooks.json");
        assert_eq!(CLAUDE.with_hooks("").unwrap(), plugin);
    }

    #[test]
    fn settings_keep_their_comments_and_their_own_hooks() {
        let own = r#"{"hooks": [{"type": "command", "command": "say done"}]}"#;
        let old = format!("{{\n\t// Mine.\n\t\"hooks\": {{\"AfterAgent\": [{own}]}},\n}}\n");
        let new = HOOK_HOSTS[2].with_hooks(&old).unwrap();
        assert!(new.contains("\t// Mine.\n") && new.contains(own), "{new}");
        assert_eq!(HOOK_HOSTS[2].with_hooks(&new).unwrap(), new);
        let root = CstRootNode::parse(&new, &ParseOptions::default()).unwrap();
        let hooks: Value = root.to_serde_value().unwrap()["hooks"].take();
        assert_eq!(hooks["AfterAgent"][1]["hooks"][0]["timeout"], 600_000);
        assert!(runs_spar(&hooks["SessionStart"]));
    }

    #[test]
    fn settings_of_another_shape_are_refused() {
        for text in ["[]", "{", r#"{"hooks": []}"#, r#"{"hooks": {"Stop": {}}}"#] {
            assert!(CLAUDE.with_hooks(text).is_err(), "{text}");
        }
    }
}
