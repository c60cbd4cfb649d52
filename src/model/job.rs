//! What a run is to do. It is read once from the user's checkout and stored with the run, so
//! nothing that an agent writes can change it.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use spar_actors::{agents::AgentKind, process::Timeouts, prompts::Overrides, secrets::redact};
use spar_mailbox_schemas::{Role, SetupProposal};

use super::{
    check::{Check, CheckKind},
    forge::PullRef,
    git::{Base, Commit, CommitStyle},
    limits::Limits,
    linked::Linked,
    options::Options,
    roles::Roles,
    sandbox::{SandboxChoice, SandboxSettings},
    service::ServiceTable,
    settings::{Checks, Handoff, Protection, ReviewSettings, Specialist},
    task::Ticket,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub run: String,
    pub kind: JobKind,
    pub options: Options,
    pub base: Base,
    /// Only a ticket or a plan has one.
    pub branch: Option<String>,
    /// `None` if every turn is scripted.
    #[serde(rename = "cast")]
    pub roles: Option<Roles>,
    pub checks: Checks,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub services: ServiceTable,
    /// Whether `setup` is spar's own choice.
    #[serde(default)]
    pub finds_setup: bool,
    /// How often a reload has changed the checks, and what they were before the first time.
    #[serde(default)]
    pub reloads: u32,
    pub first_checks: Option<Checks>,
    /// The name and text of each of the project's files of conventions.
    pub conventions: Vec<(String, String)>,
    /// The files that configure its linters and its CI.
    #[serde(default)]
    pub lint_files: Vec<String>,
    pub limits: Limits,
    /// The limits as the file last gave them, to tell what the user has changed since.
    pub configured_limits: Limits,
    pub handoff: Handoff,
    pub protection: Protection,
    pub overrides: Overrides,
    pub review: ReviewSettings,
    pub specialists: Vec<Specialist>,
    /// Ignored files that each worktree gets a copy of.
    pub copies: Vec<PathBuf>,
    /// The files of each OpenSpec change that might be binding.
    pub openspec: BTreeMap<String, Vec<String>>,
    pub config_file: Option<PathBuf>,
    pub config_digest: Option<String>,
    /// The implementer and critic that the command line named, which outlast a reload.
    pub named_agents: Option<[Option<String>; 2]>,
    /// This run's own folder. Its worktrees are there, unless they come from the pool.
    pub home: PathBuf,
    #[serde(default)]
    pub uses_pool: bool,
    #[serde(default)]
    pub linked: Linked,
    /// What the user should know from the start.
    pub warnings: Vec<String>,
    #[serde(default)]
    pub commit_style: CommitStyle,
    #[serde(default)]
    pub sandbox: SandboxSettings,
    /// `--sandbox`, which a reload keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_flag: Option<SandboxChoice>,
    /// Each lead reads it afresh, since it may hold a secret address and decides nothing.
    #[serde(skip)]
    pub notify: Option<String>,
}

/// Each has a workflow of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Ticket(Ticket),
    /// The ticket's text is the user's own plan.
    Plan(Ticket),
    DryRun(Ticket),
    Review(Subject),
    /// The evidence for a change, with no agent.
    Verify(Subject),
    /// Finding the project's checks, given those that it has now.
    Setup(SetupProposal),
}

/// A change that is only to be judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    /// What the run is listed as.
    pub id: String,
    pub title: String,
    /// What the change is for.
    pub text: String,
    pub head: Commit,
    pub plan: Option<String>,
    pub prove: bool,
    /// Whether the critic reviews it, in place of the panel.
    #[serde(default)]
    pub by_critic: bool,
    /// Whether like findings stay unmerged, so that each can be scored by its own confidence.
    #[serde(default)]
    pub keeps_apart: bool,
    /// Where the report is to be posted.
    pub post_to: Option<PullRef>,
}

impl Subject {
    /// With nothing but the change, and what `ticket` says of it.
    pub fn new(id: &str, Ticket { title, text, .. }: Ticket, head: Commit) -> Self {
        Self {
            id: id.into(),
            title,
            text,
            head,
            plan: None,
            prove: false,
            by_critic: false,
            keeps_apart: false,
            post_to: None,
        }
    }
}

impl JobKind {
    /// The id, the title and the text of what is asked for.
    fn parts(&self) -> [&str; 3] {
        match self {
            Self::Ticket(ticket) | Self::Plan(ticket) | Self::DryRun(ticket) => {
                [&ticket.id, &ticket.title, &ticket.text]
            }
            Self::Review(subject) | Self::Verify(subject) => {
                [&subject.id, &subject.title, &subject.text]
            }
            Self::Setup(_) => ["setup", "Find the project's checks", ""],
        }
    }

    pub fn id(&self) -> &str {
        self.parts()[0]
    }

    pub fn title(&self) -> &str {
        self.parts()[1]
    }

    pub fn text(&self) -> &str {
        self.parts()[2]
    }

    /// Takes out the secrets that were not yet known when its text was read.
    pub fn redact(&mut self) {
        let texts = match self {
            Self::Ticket(Ticket { id, title, text, .. })
            | Self::Plan(Ticket { id, title, text, .. })
            | Self::DryRun(Ticket { id, title, text, .. }) => vec![id, title, text],
            Self::Review(Subject { title, text, plan, .. })
            | Self::Verify(Subject { title, text, plan, .. }) => {
                [title, text].into_iter().chain(plan).collect()
            }
            Self::Setup(SetupProposal { setup, build, test, lint, .. }) => {
                [setup, build, test, lint].into_iter().flatten().collect()
            }
        };
        for text in texts {
            *text = redact(std::mem::take(text));
        }
    }

    /// The ticket, if a team is to do it on a branch.
    pub fn ticket(&self) -> Option<&Ticket> {
        match self {
            Self::Ticket(ticket) | Self::Plan(ticket) => Some(ticket),
            Self::DryRun(_) | Self::Review(_) | Self::Verify(_) | Self::Setup(_) => None,
        }
    }

    pub fn subject(&self) -> Option<&Subject> {
        if let Self::Review(subject) | Self::Verify(subject) = self { Some(subject) } else { None }
    }
}

impl Job {
    /// Each check that the work must pass.
    pub fn required_checks(&self) -> Vec<Check> {
        self.checks_of(&self.checks)
    }

    pub fn checks_of(&self, checks: &Checks) -> Vec<Check> {
        let mut checks = checks.in_order();
        checks.retain(|(kind, _)| !(self.options.confident && *kind == CheckKind::Test));
        checks
    }

    /// The commit that its work starts as.
    pub fn start(&self) -> &Commit {
        let taken_over = self.options.takeover.as_ref().map(|takeover| &takeover.work);
        let begun = taken_over.or(self.options.uncommitted.as_ref());
        self.kind.subject().map(|subject| &subject.head).or(begun).unwrap_or(&self.base.commit)
    }

    /// Whether another team has done the ticket, so that only the checks and the review are left.
    pub fn is_built(&self) -> bool {
        self.options.takeover.is_some() && self.start().tree != self.base.commit.tree
    }

    /// The name that its branch is pushed to.
    pub fn remote_branch(&self) -> Option<&str> {
        self.options.takeover.as_ref().map(|takeover| &*takeover.branch).or(self.branch.as_deref())
    }

    /// As they were when the run began.
    pub fn first_checks(&self) -> &Checks {
        self.first_checks.as_ref().unwrap_or(&self.checks)
    }

    pub fn no_new_failures(&self) -> bool {
        self.options.no_new_failures || self.checks.no_new_failures
    }

    /// The command for all the tests, unless they are not to be run.
    pub fn suite(&self) -> Option<&str> {
        self.checks.test.as_deref().filter(|_| !self.options.confident)
    }

    /// The command that runs the tests for a proof, unless proofs are not to be run.
    pub fn proof_command(&self) -> Option<&str> {
        let wanted = self.kind.subject().map_or(self.review.proofs, |subject| subject.prove);
        self.suite().filter(|_| wanted)
    }

    /// What runs a reviewer's test file, whose path takes the place of any `{file}`.
    pub fn one_file_command(&self) -> &str {
        self.checks.test_file.as_deref().or(self.suite()).unwrap_or_default()
    }

    /// Where the user's own plan is in the repository, if the run has one and it is there.
    pub fn plan_path(&self) -> Option<&String> {
        self.options.source.as_ref().filter(|_| matches!(self.kind, JobKind::Plan(_)))
    }

    pub fn not_found(&self) -> Vec<String> {
        let missing = [
            (self.checks.test.is_none(), "a test command"),
            (self.checks.lint.is_none(), "a lint command"),
            (self.conventions.is_empty(), "conventions (AGENTS.md, CLAUDE.md or CONTRIBUTING.md)"),
        ];
        missing.into_iter().filter(|(missing, _)| *missing).map(|(_, what)| what.into()).collect()
    }

    /// How long `role` may be silent as a `kind` of agent, and take in all. The lead's are for its checks.
    pub fn timeouts(&self, role: Role, kind: Option<AgentKind>) -> Timeouts {
        let limits = &self.limits;
        let thinking = kind.and_then(|kind| kind.profile().thinks_silently_for);
        let silence: Duration = match (role.is_read_only(), limits.critic_timeout) {
            (true, Some(set)) => set.get(),
            (true, None) => thinking.unwrap_or(Limits::CRITIC_TIMEOUT),
            _ => limits.idle_timeout.get(),
        };
        Timeouts { silence, total: limits.turn_timeout.get() }
    }
}
