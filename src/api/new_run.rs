//! Saying what a new run is to do, and starting it.

use std::{num::NonZeroU64, path::Path};

use spar_mailbox_schemas::{Document, Mode};

use super::{control::Control, run::Run, workspace::Workspace};
use crate::{
    error::{Error, Result},
    inputs::config::Config,
    journal::runs::RunRow,
    model::{
        forge::Destination,
        gates::Gates,
        job::{Job, JobKind},
        limits::Dollars,
        options::Options,
        outcome::State,
        sandbox::SandboxChoice,
        task::Ticket,
    },
};

/// A ticket, and how it is to be run. Each method is the flag of `spar run` that has its name.
#[must_use]
pub struct NewRun {
    pub(crate) kind: JobKind,
    pub(crate) options: Options,
    pub(crate) base: String,
    /// The implementer and the critic.
    pub(crate) pair: [Option<String>; 2],
    /// In place of the repository's.
    pub(crate) config: Option<Config>,
    pub(crate) sandbox: Option<SandboxChoice>,
    pub(crate) pr: bool,
    pub(crate) fresh: bool,
    pub(crate) uncommitted: bool,
}

impl NewRun {
    /// For the ticket in a Markdown or text file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Ticket::read("the ticket", path.as_ref()).map(JobKind::Ticket).map(Self::of)
    }

    /// For a ticket's text.
    pub fn from_text(text: &str) -> Result<Self> {
        Ticket::parse(text, None).map(JobKind::Ticket).map(Self::of)
    }

    pub(crate) fn of(kind: JobKind) -> Self {
        Self {
            kind,
            options: Options::default(),
            base: "HEAD".into(),
            pair: [None, None],
            config: None,
            sandbox: None,
            pr: false,
            fresh: false,
            uncommitted: false,
        }
    }

    /// The gates to pass, which must include the diff's. The default is the configuration's, or all three.
    pub fn gates(mut self, gates: &[Mode]) -> Self {
        self.options = self.options.with_gates(&Gates::List(gates.into()));
        self
    }

    /// `--gates auto`: a worker takes the ticket directly, and may ask for a spec and a plan.
    pub fn auto_gates(mut self) -> Self {
        self.options = self.options.with_gates(&Gates::Auto);
        self
    }

    /// The commit to start from. The default is `HEAD`.
    pub fn base(self, name: &str) -> Self {
        Self { base: name.into(), ..self }
    }

    /// Starts from the files in the checkout. Its edits become the branch's first commit.
    pub fn uncommitted(self) -> Self {
        Self { uncommitted: true, ..self }
    }

    /// The agent that writes.
    pub fn implementer(mut self, agent: &str) -> Self {
        self.pair[0] = Some(agent.into());
        self
    }

    /// The agent that reviews.
    pub fn critic(mut self, agent: &str) -> Self {
        self.pair[1] = Some(agent.into());
        self
    }

    /// Lets the work change protected paths that match `glob`.
    pub fn allow(mut self, glob: &str) -> Self {
        self.options.allow.push(glob.into());
        self
    }

    /// Starts no further turn once the run has cost this much.
    pub fn cost_usd(mut self, cap: Dollars) -> Self {
        self.options.cost_usd = Some(cap);
        self
    }

    /// Caps the run's tokens, of input and output. Tokens read from a cache do not count.
    pub fn tokens(mut self, cap: NonZeroU64) -> Self {
        self.options.tokens = Some(cap);
        self
    }

    /// Stops once this document has passed its gate.
    pub fn pause_after(mut self, document: Document) -> Self {
        self.options.pause_after = Some(document);
        self
    }

    /// The sandbox, whatever the configuration says.
    pub fn sandbox(self, choice: SandboxChoice) -> Self {
        Self { sandbox: Some(choice), ..self }
    }

    /// Pushes the branch, and opens a draft pull request.
    pub fn pr(self) -> Self {
        Self { pr: true, ..self }
    }

    /// Starts over, even if the ticket has an interrupted run.
    pub fn fresh(self) -> Self {
        Self { fresh: true, ..self }
    }

    /// For spar's own tests: reads no file of configuration.
    #[doc(hidden)]
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// For spar's own tests: the text is a plan, as for `spar build`.
    #[doc(hidden)]
    pub fn as_plan(self) -> Self {
        let kind = self.kind.ticket().cloned().map_or(self.kind, JobKind::Plan);
        Self { kind, ..self }
    }
}

impl Workspace {
    /// Checks all that can be checked for free, then makes the run's branch and records the run.
    /// No agent starts until [`Run::lead`].
    pub async fn start(&self, new: NewRun, control: Control) -> Result<Run> {
        let NewRun {
            kind,
            options,
            base,
            pair: [implementer, critic],
            config,
            sandbox,
            pr,
            fresh,
            uncommitted,
        } = new;
        let mut config = config.map_or_else(|| Config::load(self.repo.root(), None), Ok)?;
        config.choose_pair(implementer, critic);
        config.sandbox_flag = sandbox.or(config.sandbox_flag);
        let base = self.repo.base(&base).await?;
        let for_pr = pr.then(|| config.clone());
        let mut job = match control.script {
            Some(_) => Job::without_agents(&self.repo, config, kind, base, options).await?,
            None => Job::new(&self.repo, config, kind, base, options).await?,
        };
        if let Some(config) = for_pr {
            job.options.destination =
                Some(Destination::find(&self.repo, &config, &job.base).await?);
        }
        if let Some(ticket) = job.kind.ticket().filter(|_| !fresh) {
            self.refuse_if_interrupted(&ticket.id)?;
        }
        if uncommitted {
            Box::pin(job.start_from_checkout(&self.repo)).await?;
        }
        if let Some(first) = job.kind.ticket().iter().flat_map(|ticket| ticket.depends_on()).next()
            && job.base.name == "HEAD"
        {
            job.warnings.push(format!(
                "The ticket depends on {first}, and only `spar batch` follows that. This run starts \
                 from HEAD; --base names another start."
            ));
        }
        self.begin(job, control).await
    }

    /// Paid work should be resumed, not repeated by accident.
    fn refuse_if_interrupted(&self, ticket: &str) -> Result<()> {
        match self.journal.latest_run_on(ticket)? {
            Some(RunRow { state: State::Interrupted, id, .. }) => Err(Error::usage(format!(
                "ticket {ticket} has an interrupted run"
            ))
            .hint(format!("continue it with `spar resume {id}`, or start over with --fresh"))),
            _ => Ok(()),
        }
    }
}
