//! The change that `review` and `verify` are pointed at.

use crate::{
    error::{Error, Result},
    forge::{PullRequest, Reference},
    inputs::config::Config,
    model::{
        diff::FileDiff,
        git::Commit,
        task::{Origin, Ticket},
    },
    repo::{Repo, Target},
};

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// A..B, the name of a base for HEAD, or a pull request [default: the default branch]
    #[arg(group = "target")]
    range: Option<String>,
    /// Take what is staged
    #[arg(long, group = "target")]
    staged: bool,
    /// Take all that is not committed, new files too
    #[arg(long, group = "target")]
    uncommitted: bool,
}

pub struct Change {
    pub base: Commit,
    pub head: Commit,
    /// There is at least one.
    pub files: Vec<FileDiff>,
    pub pull: Option<PullRequest>,
}

impl ChangeArgs {
    pub fn pull_request(&self) -> Option<Reference> {
        Reference::parse(self.range.as_deref()?)
    }

    /// `verb` is what is to be done with it. `config` learns whether it is a stranger's.
    pub async fn resolve(&self, repo: &Repo, config: &mut Config, verb: &str) -> Result<Change> {
        let pull = match self.pull_request() {
            Some(reference) => Some(PullRequest::fetch(repo, config, &reference).await?),
            None => None,
        };
        if pull.as_ref().is_some_and(|pull| pull.origin == Origin::Stranger) {
            config.expect_strangers();
        }
        let target = match pull.as_ref().map(|pull| &pull.range).or(self.range.as_ref()) {
            Some(range) => Target::Range(range),
            None if self.staged => Target::Staged,
            None if self.uncommitted => Target::Uncommitted,
            None => Target::Branch,
        };
        let (base, head) = repo.resolve(&target).await?;
        let files = repo.file_diffs(&base.tree, &head.tree).await?;
        if files.is_empty() {
            return Err(Error::usage(format!("there is no change to {verb}")).hint(match target {
                Target::Staged => "nothing is staged",
                Target::Uncommitted => "all is committed; name a range such as HEAD~1..HEAD",
                _ => "name a range such as HEAD~1..HEAD, or pass --staged or --uncommitted",
            }));
        }
        Ok(Change { base, head, files, pull })
    }
}

impl Change {
    /// What it is for: `message`, or else what its pull request or its commits say.
    pub async fn describe(&self, repo: &Repo, message: Option<String>) -> Result<Ticket> {
        let description = match message.or(self.pull.as_ref().map(|pull| pull.description.clone()))
        {
            Some(text) => text,
            None => repo.messages(&self.base, &self.head).await?,
        };
        Ticket::parse(&description, None)
            .or_else(|_| Ticket::parse("A change with no description", None))
    }
}
