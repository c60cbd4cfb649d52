//! A check, and how one run of it went.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use spar_actors::process::Ending;

use super::{
    coverage::Coverage,
    results::{TestOutcome, TestResults},
    sandbox::Denial,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Setup,
    /// Starting the project's services. A run of this kind has one's name for its command.
    Services,
    Build,
    Test,
    Lint,
    /// A task's own command.
    Acceptance,
    /// A batch's hidden command.
    Verify,
    /// A writer's command, whose output is shown and decides nothing.
    Example,
}

spar_mailbox_schemas::display_as_json!(CheckKind);

/// A shell command, and what it is for.
pub type Check = (CheckKind, String);

/// How one command went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    pub took: Duration,
    /// The parts of its output that are most likely to explain a failure.
    pub excerpt: String,
}

/// One check on one tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRun {
    pub kind: CheckKind,
    /// Without secrets.
    pub command: String,
    pub ran: Ran,
    /// `None` if its runner gives only an exit code.
    pub tests: Option<TestResults>,
    /// How often a failing linter printed each line, with the numbers taken out. For tests, the
    /// lines that name a failing package or target.
    pub complaints: BTreeMap<String, usize>,
    /// The program that it needs, if that was not found.
    pub missing_tool: Option<String>,
    /// What its output says that the sandbox kept from it. It may have passed all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial: Option<Denial>,
    /// Of the changed source, if this run was to measure that.
    #[serde(default, skip_serializing_if = "Coverage::is_empty")]
    pub coverage: Coverage,
    /// Where all of its output is, if this lead ran it.
    #[serde(skip)]
    pub log: Option<PathBuf>,
}

/// The checks on the commit that the work started from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub runs: Vec<CheckRun>,
    pub flaky: Vec<String>,
    /// The tracked files that they rewrote.
    pub rewritten: Vec<String>,
    /// Whether they needed the user's own Python packages.
    pub borrows: bool,
}

impl CheckKind {
    /// Whether the checks after it are pointless if it fails.
    pub fn is_preparation(self) -> bool {
        self.is_setup() || self == Self::Build
    }

    /// Whether it only provides what the checks need, so that its failure says nothing of their results.
    pub fn is_setup(self) -> bool {
        matches!(self, Self::Setup | Self::Services)
    }

    pub fn runs_tests(self) -> bool {
        matches!(self, Self::Test | Self::Acceptance)
    }
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn last_line(&self) -> Option<&str> {
        self.excerpt.lines().rfind(|line| !line.trim().is_empty())
    }

    /// Whether spar stopped it, so that it shows nothing about the code.
    pub fn timed_out(&self) -> bool {
        matches!(self.ending, Ending::Silent(_) | Ending::Overran(_))
    }
}

impl CheckRun {
    pub fn new(kind: CheckKind, command: String, ran: Ran) -> Self {
        Self {
            kind,
            command,
            ran,
            tests: None,
            complaints: BTreeMap::new(),
            missing_tool: None,
            denial: None,
            coverage: Coverage::new(),
            log: None,
        }
    }

    pub fn summary(&self) -> String {
        format!("{} {}", self.name(), self.ran.ending)
    }

    pub fn name(&self) -> String {
        match self.kind {
            CheckKind::Services => format!("the service {}", self.command),
            kind => format!("{kind} (`{}`)", self.command),
        }
    }

    /// Where its command is configured.
    pub fn setting(&self) -> String {
        match self.kind {
            CheckKind::Services => format!("[services.{}] in spar.toml", self.command),
            CheckKind::Acceptance => "`setup` under [checks] in spar.toml".into(),
            kind => format!("`{kind}` under [checks] in spar.toml"),
        }
    }

    pub fn failed_tests(&self) -> impl Iterator<Item = &String> {
        self.tests.iter().flat_map(|results| results.with(TestOutcome::Failed))
    }
}

impl Baseline {
    /// Its run that a check of this kind is compared with.
    pub fn run_for(&self, kind: CheckKind) -> Option<&CheckRun> {
        let kind = if kind.runs_tests() { CheckKind::Test } else { kind };
        self.runs.iter().find(|run| run.kind == kind)
    }

    pub fn tests(&self) -> Option<&TestResults> {
        self.run_for(CheckKind::Test)?.tests.as_ref()
    }

    pub fn names_tests(&self) -> bool {
        self.tests().is_some_and(TestResults::is_named)
    }

    /// Whether nothing failed, so that any failure on other files is a new one.
    pub fn is_green(&self) -> bool {
        self.runs.iter().all(|run| run.ran.passed() && run.failed_tests().next().is_none())
    }

    pub fn failures(&self) -> impl Iterator<Item = &CheckRun> {
        self.runs.iter().filter(|run| !run.ran.passed())
    }
}
