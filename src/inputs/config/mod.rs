//! `spar.toml`, which comes from the user's checkout and never from a worktree.

mod files;
mod tables;

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::Deserialize;
use spar_actors::prompts::{BUILT_IN, Overrides, Prompts};
pub use tables::{
    AgentEntry, ByRole, DaemonSettings, ForgeSettings, Notify, Paths, QueueSettings, Tracker,
};

pub use self::files::ConfigFiles;
use super::{text, user_config::user_folder};
use crate::{
    error::{Error, Result},
    model::{
        gates::Gates,
        limits::Limits,
        roles::Effort,
        sandbox::{SandboxChoice, SandboxMode, SandboxSettings},
        service::ServiceTable,
        settings::{Checks, Handoff, ReviewSettings},
    },
};

pub const FILE_NAME: &str = "spar.toml";

/// spar reads `spar.toml` at the root of your checkout, over your own `~/.config/spar/config.toml`, key by key. Both are
/// optional. Relative paths start from the file's folder. A run keeps the settings that it began with, so no agent can
/// change its own checks; `spar resume --reload` reads them again.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "spar.toml")]
pub struct Config {
    /// The file that this came from, if there was one.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    #[serde(skip)]
    pub user_file: Option<PathBuf>,
    /// What its relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Names what the files say, apart from what every resume reads again.
    #[serde(skip)]
    pub digest: String,
    /// The implementer and critic that the command line names.
    #[serde(skip)]
    pub named: [Option<String>; 2],
    /// `--sandbox`.
    #[serde(skip)]
    pub sandbox_flag: Option<SandboxChoice>,
    /// What the command or the ticket's author calls for.
    #[serde(skip)]
    pub required_sandbox: Option<SandboxMode>,
    /// `"auto"`, or a list such as `["plan", "diff"]`, for `run` and `batch`. Unset, it is all three gates.
    pub gates: Option<Gates>,
    /// How the brief, spec, plan and diff reach an agent: `inline` pastes them, `files` points to them, and `auto`
    /// pastes those of up to 32 KiB.
    pub handoff: Handoff,
    /// The git remote that branches are pushed to. Unset, it is `origin`.
    pub remote: Option<String>,
    /// An agent. `claude`, `codex`, `gemini` and `opencode` exist without an entry.
    pub agents: BTreeMap<String, AgentEntry>,
    /// The name of the agent for each role. Unset, the first agent on `PATH` implements, and the second reviews.
    pub roles: ByRole<String>,
    /// Reasoning effort for each role: `low`, `medium`, `high`, `xhigh`, `max`, or `default` for the agent's own.
    /// Roles that review get `high`. Gemini CLI and ACP agents are not told.
    pub effort: ByRole<Effort>,
    /// Shell commands that the work must pass. spar looks for one that is not set. An empty one turns that check
    /// off.
    pub checks: Checks,
    /// A server that the checks need. Each run of the checks gets a new one, with no data.
    pub services: ServiceTable,
    /// Limits of a run. A length of time is written as `"90s"` or `"45m"`.
    pub limits: Limits,
    /// Files and folders.
    pub paths: Paths,
    /// The panel of reviewers, in a run or a build.
    pub review: ReviewSettings,
    /// What confines agents and checks.
    pub sandbox: SandboxSettings<SandboxChoice>,
    /// How you are told that a run has ended.
    pub notify: Notify,
    /// How to reach a shared queue. The files are those of NATS.
    pub queue: QueueSettings,
    /// Where the issues and pull requests are.
    pub forge: ForgeSettings,
    /// Limits of `spar daemon`.
    pub daemon: DaemonSettings,
    /// Another issue tracker, whose keys `spar run` then takes as tickets.
    pub trackers: BTreeMap<String, Tracker>,
}

impl Checks {
    pub fn check_globs(&self) -> Result<()> {
        for (key, glob) in [("report", &self.report), ("coverage", &self.coverage)] {
            if let Some(outside) =
                glob.as_ref().filter(|it| it.starts_with(['/', '~']) || it.starts_with(".."))
            {
                return Err(Error::usage(format!(
                    "`{key}` under [checks] is `{outside}`, which is outside the worktree"
                ))
                .hint("give a path from the repository's root, such as \"reports/*.xml\""));
            }
        }
        for (key, patterns) in [
            ("setup_inputs", self.setup_inputs.as_deref().unwrap_or_default()),
            ("report", self.report.as_slice()),
            ("coverage", self.coverage.as_slice()),
        ] {
            super::globs(patterns).map_err(|error| {
                Error::usage(format!("`{key}` under [checks]: {error}")).caused_by(error)
            })?;
        }
        Ok(())
    }
}

impl Config {
    /// Reads `file`, or else the one at the repository's `root` if it is there, over the user's own.
    pub fn load(root: &Path, file: Option<&Path>) -> Result<Self> {
        ConfigFiles::read(root, file)?.parse()
    }

    /// Without any project's file.
    pub fn of_user(root: &Path) -> Result<Self> {
        ConfigFiles::layered(root, None)?.parse()
    }

    /// The JSON Schema of the file.
    pub fn schema() -> serde_json::Value {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let generator = settings.with_transform(RecursiveTransform(without_null)).into_generator();
        generator.into_root_schema_for::<Self>().to_value()
    }

    pub fn remote(&self) -> &str {
        self.remote.as_deref().unwrap_or("origin")
    }

    /// Puts the agents that the command line names in place of the file's.
    pub fn choose_pair(&mut self, implementer: Option<String>, critic: Option<String>) {
        self.named =
            [implementer.clone().or(self.named[0].take()), critic.clone().or(self.named[1].take())];
        self.roles.implementer = implementer.or(self.roles.implementer.take());
        self.roles.critic = critic.or(self.roles.critic.take());
    }

    /// Where this repository's worktrees go. One nested in the repository would pick up its tooling.
    pub fn worktrees(&self) -> Result<PathBuf> {
        let set = self.paths.worktrees.as_ref().map(|path| self.path(path));
        set.or_else(|| Some(user_folder("XDG_STATE_HOME", ".local/state")?.join("spar/worktrees")))
            .ok_or_else(|| {
                Error::usage("there is no home folder")
                    .hint("set HOME, or `worktrees` under [paths]")
            })
    }

    /// What a path in the file means.
    pub fn path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(path),
        }
    }

    /// The ignored files that each worktree gets a copy of, from the checkout at `root`.
    pub fn copies(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let is_inside = |path: &Path| {
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        match self.paths.copy.iter().find(|path| !is_inside(path) || !root.join(path).is_file()) {
            Some(path) => Err(Error::usage(format!(
                "`copy` under [paths] lists {}, which is no file in your checkout",
                path.display()
            ))),
            None => Ok(self.paths.copy.clone()),
        }
    }

    /// Finds, ahead of any run, a fault in the prompts, copies or specialists that one would read.
    pub fn check_files(&self, root: &Path) -> Result<()> {
        self.overrides()?;
        self.copies(root)?;
        self.sandbox()?;
        super::specialists::load(root).map(drop)
    }

    /// The project's own prompt templates.
    pub fn overrides(&self) -> Result<Overrides> {
        let Some(folder) = &self.paths.prompts else { return Ok(Overrides::new()) };
        let folder = self.path(folder);
        let names = || BUILT_IN.iter().map(|(name, _)| *name);
        let overrides = names()
            .filter(|name| folder.join(name).exists())
            .map(|name| Ok((name.into(), text::read_file("the template", &folder.join(name))?)))
            .collect::<Result<Overrides>>()?;
        if overrides.is_empty() {
            return Err(Error::usage(format!("{} holds no prompt template", folder.display()))
                .hint(format!("their names are {}", names().collect::<Vec<_>>().join(", "))));
        }
        Prompts::new(&overrides).map_err(|error| {
            Error::usage(format!("{}: {error}", folder.display())).caused_by(error)
        })?;
        Ok(overrides)
    }
}

/// TOML has no null, so an editor should offer none. A table's default would be full of them.
fn without_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(|default| default.is_null() || default.is_object()) {
        schema.remove("default");
    }
    for list in ["type", "enum", "anyOf"] {
        if let Some(all) = schema.get_mut(list).and_then(serde_json::Value::as_array_mut) {
            all.retain(|one| !one.is_null() && one != "null" && one["type"] != "null");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inputs::toml_file;

    #[test]
    fn each_mistake_is_named_with_its_line() {
        for (source, expected) in [
            (
                "[limits]\ncritic_timout = '1s'",
                "2: unknown key `critic_timout`; the nearest is `critic_timeout`",
            ),
            ("\n\n[Limits]", "3: unknown key `Limits`; the nearest is `limits`"),
            ("[agents.a]\nkind = 'Claude'", "2: unknown value `Claude`; the nearest is `claude`"),
            ("[limits]\nrounds = 0", "expected a nonzero u32, in `rounds = 0`"),
            ("[limits]\nidle_timeout = '10'", "`10` is not a length of time"),
            ("[limits]\nidle_timeout = '9999999y'", "is not between"),
            ("[limits]\nconfidence = 101", "from 0 to 100"),
            ("[limits]\ncost_usd = nan", "above 0"),
            ("[limits]\nrounds\u{a0}= 2", "no-break"),
            ("[checks]\ntest = “make”", "curly quotes"),
        ] {
            let message =
                toml_file::parse::<Config>(Path::new(""), source).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn an_empty_command_turns_a_found_check_off() {
        let found =
            Checks { test: Some("found".into()), lint: Some("found".into()), ..Checks::default() };
        let checks = toml_file::parse::<Config>(Path::new(""), "[checks]\nlint = ''")
            .unwrap()
            .checks
            .or(found)
            .without_blanks();
        assert_eq!(checks, Checks { test: Some("found".into()), ..Checks::default() });
    }
}
