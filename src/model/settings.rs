//! The parts of the configuration that a run stores.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spar_actors::turn::Tier;
use spar_mailbox_schemas::SetupProposal;

use super::{
    check::{Check, CheckKind},
    review::PanelTier,
};

/// Whether long texts are pasted into prompts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Handoff {
    #[default]
    Auto,
    Inline,
    Files,
}

/// Shell commands. In the configuration an empty one means "none", and a missing one "find it".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// Installs what the project needs, in each worktree. What it makes is never committed.
    pub setup: Option<String>,
    /// Runs the tests.
    pub test: Option<String>,
    /// Runs after the tests.
    pub lint: Option<String>,
    /// Runs the one test file that stands in place of `{file}`, for a runner that spar does not know.
    pub test_file: Option<String>,
    /// Runs before the tests. Whatever reads the source belongs here, and not in `setup`.
    // Calibrations are named by a digest of this, so what follows is left out when unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// Globs. `setup` runs again only when one of these files changes. With none, your own `setup` runs for each
    /// tree that is checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup_inputs: Option<Vec<String>>,
    /// A glob of the JUnit files that `test` writes, for a runner that spar does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// A glob of the LCOV or Cobertura files that `test` writes, for a language that spar does not measure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<String>,
    /// Lets what fails on the base go on failing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_new_failures: bool,
    /// Undoes each hunk of the change in turn, to see whether a test notices.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mutate: bool,
    /// Has the critic write acceptance tests before any code exists.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blind_tests: bool,
}

impl Checks {
    /// These, with `found` for each command that they do not set. An empty one stays.
    pub fn or(self, found: Self) -> Self {
        Self {
            setup: self.setup.or(found.setup),
            build: self.build.or(found.build),
            test: self.test.or(found.test),
            lint: self.lint.or(found.lint),
            ..self
        }
    }

    /// These settings, with the commands of `proposal`.
    pub fn with_proposal(&self, proposal: &SetupProposal) -> Self {
        let SetupProposal { setup, setup_inputs, build, test, lint, .. } = proposal.clone();
        Self { setup, setup_inputs, build, test, lint, ..self.clone() }
    }

    pub fn without_blanks(mut self) -> Self {
        let Self { setup, build, test, lint, test_file, report, coverage, .. } = &mut self;
        for text in [setup, build, test, lint, test_file, report, coverage] {
            text.take_if(|text| text.trim().is_empty());
        }
        self
    }

    /// Each command that judges work, in the order in which they run.
    pub fn in_order(&self) -> Vec<Check> {
        let all = [
            (CheckKind::Build, &self.build),
            (CheckKind::Test, &self.test),
            (CheckKind::Lint, &self.lint),
        ];
        all.into_iter().filter_map(|(kind, command)| Some((kind, command.clone()?))).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewSettings {
    /// When the panel reviews before the critic: `auto` for a large change, `always` or `never`.
    pub panel: When,
    /// Also reviews after each stage of a plan.
    pub per_stage: bool,
    /// More globs that force a full review.
    pub hot_paths: Vec<String>,
    /// Has one more agent weigh the panel's findings.
    pub coordinator: bool,
    /// Runs the tests that reviewers attach to their findings.
    pub proofs: bool,
}

impl Default for ReviewSettings {
    fn default() -> Self {
        Self {
            panel: When::Auto,
            per_stage: false,
            hot_paths: Vec::new(),
            coordinator: false,
            proofs: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum When {
    Auto,
    Always,
    Never,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Specialist {
    pub name: String,
    pub instructions: String,
    pub from: PanelTier,
    /// Its files. With none, it gets all.
    pub globs: Vec<String>,
    pub tier: Tier,
    /// Whether it may cite a line that the change did not touch.
    pub any_line: bool,
    pub skills: Vec<Skill>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    pub text: String,
    /// The files that it is about. With none, it is about all.
    pub globs: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Protection {
    pub protected: Vec<String>,
    /// The user's permission.
    pub allowed: Vec<String>,
    /// The files that the user's own ticket or plan lists as those to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed: Vec<String>,
}
