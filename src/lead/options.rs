//! What the command line adds to a job.

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Document, Mode};

use super::run::Replay;
use crate::{
    error::{Error, Result},
    inputs::{config::Config, globs},
    model::{forge::Destination, git::Commit, limits::Dollars, settings::Protection},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub gates: Vec<Mode>,
    pub pause_after: Option<Document>,
    pub dry_run: bool,
    pub confident: bool,
    pub allow_failing_base: bool,
    pub no_new_failures: bool,
    /// Globs of protected paths that may change.
    pub allow: Vec<String>,
    pub cost_usd: Option<Dollars>,
    /// Whether the ticket is itself the plan.
    pub has_plan: bool,
    /// Where the ticket's file is in the repository.
    pub source: Option<String>,
    /// For `spar review`: the change to review, in place of any work.
    pub subject: Option<Subject>,
    pub replay: Option<Replay>,
    /// The OpenSpec change that the user named, or `none`.
    pub change: Option<String>,
    /// The key of the batch's item that the run runs.
    #[serde(rename = "order")]
    pub item: Option<String>,
    /// Follows the ticket's id in the branch's name.
    pub branch_suffix: Option<String>,
    /// For `--pr`.
    pub destination: Option<Destination>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub head: Commit,
    pub plan: Option<String>,
    pub prove: bool,
    /// Whether the critic reviews it, in place of the panel.
    #[serde(default)]
    pub by_critic: bool,
    /// Whether like findings stay unmerged, so that each can be scored by its own confidence.
    #[serde(default)]
    pub keeps_apart: bool,
}

impl Options {
    /// For a run that only reviews `subject`.
    pub fn review(subject: Subject) -> Self {
        Self {
            gates: vec![Mode::Diff],
            subject: Some(subject),
            change: Some("none".into()),
            ..Self::default()
        }
    }

    /// Refuses what no ticket could be run with, and says which paths are protected.
    pub(super) fn check(&self, config: &Config) -> Result<Protection> {
        if !self.gates.contains(&Mode::Diff) {
            return Err(Error::usage(
                "--gates must include diff: spar returns no unreviewed change",
            ));
        }
        if let Some(pause) = self.pause_after
            && !self.gates.iter().any(|gate| gate.document() == Some(pause))
        {
            return Err(Error::usage(format!(
                "--pause-after {pause} needs the {pause} gate, which --gates leaves out"
            )));
        }
        config.checks.check_globs()?;
        globs(&config.review.hot_paths)
            .map_err(|error| Error::usage(format!("hot_paths: {error}")).caused_by(error))?;
        Protection::new(config.paths.protected.clone(), self.allow.clone())
            .map_err(|error| Error::usage(error.to_string()).caused_by(error))
    }
}
