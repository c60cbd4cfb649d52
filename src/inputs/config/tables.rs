//! The tables of `spar.toml` that no run stores. Their comments are the manual's reference.

use std::{num::NonZeroU64, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use spar_actors::agents::AgentKind;

use crate::model::{
    cost::Prices,
    forge::ForgeKind,
    limits::{Dollars, Span},
    roles::Models,
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// A shell command that runs whenever a run ends, is paused or needs you. It gets the outcome as JSON on stdin,
    /// and `SPAR_RUN`, `SPAR_TICKET`, `SPAR_RESULT` and `SPAR_SUMMARY`. It has 30 seconds.
    pub command: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// `github`, which is the default, `gitea` or `forgejo`.
    pub kind: ForgeKind,
    /// The address of your Gitea or Forgejo. Its token goes in `GITEA_TOKEN`.
    pub url: Option<String>,
    /// Logins that may instruct an agent, though they have no write access. On GitHub, write `name[bot]`, so that
    /// no person's account matches.
    pub bots: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DaemonSettings {
    /// The time between looks at the forge. Unset, it is 60 s for GitHub and 10 s for Gitea.
    pub interval: Option<Span>,
    /// How long after a daemon dies another may take its issue.
    pub claim_timeout: Span,
    /// The same once there is a pull request. It is longer because each renewal is a push.
    pub pull_claim_timeout: Span,
    /// Rounds of feedback for each pull request. Adding the label again gives more.
    pub rounds: u32,
    /// The most dollars to spend in any 24 hours.
    pub cost_usd: Dollars,
    /// The most tokens in any 24 hours, without those read from a cache.
    pub tokens: NonZeroU64,
}

impl Default for DaemonSettings {
    fn default() -> Self {
        Self {
            interval: None,
            claim_timeout: Span::try_from("15m".to_owned()).expect("a length of time"),
            pull_claim_timeout: Span::try_from("6h".to_owned()).expect("a length of time"),
            rounds: 5,
            cost_usd: "50".parse().expect("an amount"),
            tokens: NonZeroU64::new(20_000_000).expect("it is not zero"),
        }
    }
}

/// How to reach a shared queue. The files are those of NATS.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QueueSettings {
    /// A file of credentials.
    pub credentials: Option<PathBuf>,
    /// The certificate authority to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// A client certificate.
    pub cert: Option<PathBuf>,
    /// That certificate's key.
    pub key: Option<PathBuf>,
    /// How long after a machine dies another takes its run. Unset, it is 60 s. The first machine to serve a queue
    /// sets it for all.
    pub claim_timeout: Option<Span>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    /// `claude`, `codex`, `gemini`, `opencode`, `acp` or `command`.
    pub kind: Option<AgentKind>,
    /// The program and its first arguments. A script that is named by a relative path runs from your checkout, so
    /// no agent can rewrite it.
    pub command: Vec<String>,
    /// More arguments, for every turn.
    pub args: Vec<String>,
    /// More arguments, for the roles that write.
    pub write_args: Vec<String>,
    /// More arguments, for the roles that review.
    pub read_only_args: Vec<String>,
    /// The models for the tiers `fast`, `standard` and `strong`. A tier with none gets the program's default.
    pub models: Models,
    /// Dollars for a million tokens of `input`, `cached` input and `output`, for an agent that reports only tokens.
    /// Add `fast` and `strong` in the same form if those tiers' prices differ.
    pub prices: Option<Prices>,
    /// The agent that takes over while this one is out of credit, or at a usage limit of ten minutes or more.
    pub fallback: Option<String>,
    /// The variables that it needs in the sandbox. A name may end in `*`.
    pub env: Vec<String>,
    /// The paths that it must be able to change in the sandbox.
    pub state: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByRole<T> {
    /// Writes the spec and the plan, and answers reviews.
    pub implementer: Option<T>,
    /// Reviews at each gate.
    pub critic: Option<T>,
    /// Carries out a task. Unset, it follows `implementer`.
    pub worker: Option<T>,
    /// Sits on the panel. Unset, it follows `critic`.
    pub reviewer: Option<T>,
    /// Weighs the panel's findings. Unset, it follows `critic`.
    pub coordinator: Option<T>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Paths {
    /// Where worktrees go. Unset, it is `spar/worktrees` in `$XDG_STATE_HOME` or `~/.local/state`. One inside the
    /// repository would pick up its tooling.
    pub worktrees: Option<PathBuf>,
    /// A folder of templates that replace the built-in prompts of the same names.
    pub prompts: Option<PathBuf>,
    /// Globs that replace the usual protected paths: CI files, agents' settings and instructions, `spar.toml` and
    /// `.spar/`.
    pub protected: Option<Vec<String>>,
    /// Ignored files, such as `.env`, to copy into each worktree where code runs.
    pub copy: Vec<PathBuf>,
}

/// A command that prints the ticket whose key it gets as `$1`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tracker {
    /// A regular expression for a whole key, such as `APP-\d+`.
    pub pattern: KeyPattern,
    /// A shell command that prints the ticket for the key `$1`, with its title first.
    pub command: String,
}

/// A regular expression for a whole key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct KeyPattern(#[schemars(with = "String")] regex_lite::Regex);

impl KeyPattern {
    pub fn matches(&self, key: &str) -> bool {
        self.0.is_match(key)
    }
}

impl TryFrom<String> for KeyPattern {
    type Error = regex_lite::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        regex_lite::Regex::new(&format!("(?i)^(?:{pattern})$")).map(Self)
    }
}
