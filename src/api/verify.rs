//! Verifying a change, with no agent.

use super::{Control, Workspace};
use crate::{
    error::{Error, Result},
    inputs::config::{self, Config},
    model::{
        git::Commit,
        job::{Job, JobKind, Subject},
        options::Options,
        outcome::Outcome,
        task::Ticket,
    },
    repo::{Repo, Target},
};

impl Job {
    /// For the change from `base` to `head`, which `ticket` describes.
    pub(crate) async fn to_verify(
        repo: &Repo,
        config: Config,
        (base, head): (Commit, Commit),
        ticket: Ticket,
        options: Options,
    ) -> Result<Self> {
        let edits_config =
            repo.changed(&base.tree, &head.tree).await?.iter().any(|it| it == config::FILE_NAME);
        let id = if options.is_hook { "hook" } else { "verify" };
        let kind = JobKind::Verify(Subject::new(id, ticket, head));
        let mut job = Self::without_agents(repo, config, kind, base.into(), options).await?;
        if job.suite().is_none() {
            return Err(Error::usage("there is no test command, and none was found on the base")
                .hint("set `test` under [checks] in spar.toml"));
        }
        if edits_config && !job.options.is_hook {
            let warning = "This change edits spar.toml, and both ends were checked as your checkout says. \
                           To rule out a weaker check, verify it from its base.";
            job.warnings.push(warning.into());
        }
        Ok(job)
    }
}

impl Workspace {
    /// `spar verify --uncommitted`, for spar's own tests. Any release may change it.
    #[doc(hidden)]
    pub async fn verify_uncommitted(&self, config: Config) -> Result<Outcome> {
        let ends = self.repo.resolve(&Target::Uncommitted).await?;
        let ticket = Ticket::parse("A change", None)?;
        let job = Job::to_verify(&self.repo, config, ends, ticket, Options::for_review()).await?;
        self.begin(job, Control::default()).await?.lead().await
    }
}
