//! Pull requests: opening a run's own, and reviewing someone else's.

use super::{Forge, Reference, issues::origin};
use crate::{
    error::{Error, Result},
    inputs::config::Config,
    macros::regex,
    model::{
        forge::{Destination, Pull, PullRef, User},
        git::{Base, Commit, CommitId},
        task::Origin,
    },
    repo::Repo,
};

/// GitHub takes 65,536 characters.
const MAX_BODY: usize = 64_000;

/// A pull request that is to be reviewed.
pub struct PullRequest {
    pub place: PullRef,
    /// From the commit that it is for to its own, for `git`.
    pub range: String,
    pub description: String,
    pub origin: Origin,
}

impl Destination {
    /// For work on `branch`, or else on the project's default branch.
    pub async fn of(
        repo: &Repo,
        config: &Config,
        forge: &dyn Forge,
        branch: Option<&str>,
    ) -> Result<Self> {
        let name =
            |remote: &str| branch.map(|branch| branch.strip_prefix(remote).unwrap_or(branch));
        Self::with(repo, config, forge, name).await
    }

    /// `branch` gets the prefix of the project's remote-tracking branches, such as `origin/`.
    async fn with<'a>(
        repo: &Repo,
        config: &Config,
        forge: &dyn Forge,
        branch: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Self> {
        let remote = config.remote();
        let project = forge.api().project();
        repo.remote_url(remote).await?;
        let upstream = remote_of(repo, forge).await?.unwrap_or(remote.into());
        let base = match branch(&format!("{upstream}/")) {
            Some(branch) => branch.into(),
            None => forge.repository().await?.default_branch,
        };
        Ok(Self { project, upstream, base, remote: remote.into() })
    }

    /// Checks, before any agent is paid, that work on `base` can be sent.
    pub async fn find(repo: &Repo, config: &Config, base: &Base) -> Result<Self> {
        repo.remote_url(config.remote()).await?;
        let forge = super::of(repo, config).await?;
        let theirs = |remote: &str| base.name.strip_prefix(remote).filter(|&name| name != "HEAD");
        let destination =
            Self::with(repo, config, &*forge, |remote| base.branch_name().or(theirs(remote)))
                .await?;
        let place = format!("{} of {}", destination.base, destination.upstream);
        let hint = "push it first, or start from what is there with --base";
        let tip = destination
            .fetch_base(repo)
            .await
            .map_err(|error| error.into_usage().at(&place).hint(hint))?;
        if !repo.is_ancestor(&base.commit, &tip).await? {
            let base = base.commit.short();
            return Err(Error::usage(format!(
                "the base {base} is not on {place}, so the pull request would hold unreviewed \
                 commits"
            ))
            .hint(hint));
        }
        Ok(destination)
    }

    /// A pull request can be for another's branch only if that is in the project itself.
    pub fn require_stackable(&self) -> Result<()> {
        if self.upstream == self.remote {
            Ok(())
        } else {
            Err(Error::usage("pull requests from a fork cannot be stacked, as `depends_on` asks")
                .hint("leave out --pr, or push to the project itself with `remote` in spar.toml"))
        }
    }

    /// Where the branch that the work is for is now.
    pub async fn fetch_base(&self, repo: &Repo) -> Result<Commit> {
        repo.fetch_commit(&self.upstream, &format!("refs/heads/{}", self.base)).await
    }

    /// Opens the draft pull request of `run`, or brings the one that it has up to date, and returns
    /// its address. One that a person has closed is left as it is.
    pub async fn open(
        &self,
        repo: &Repo,
        run: &str,
        branch: &str,
        title: &str,
        body: &str,
    ) -> Result<String> {
        let forge = super::connect(repo, self.project.clone()).await?;
        let mark = format!("<!-- spar run {run} -->");
        // A closed one may be another run's, from a branch that had the same name.
        let is_ours = |pull: &Pull| {
            pull.is_open() || pull.body.as_ref().is_some_and(|body| body.contains(&mark))
        };
        let body = format!("{mark}\n{}", fit(body));
        let pull = match self.pulls_from(repo, &*forge, branch).await?.into_iter().find(is_ours) {
            Some(closed) if !closed.is_open() => closed,
            Some(open) => forge.edit_pull(&open, title, &body).await?,
            None => {
                let head = format!("{}:{branch}", self.owner(repo, &*forge).await?);
                forge.open_draft(&head, &self.base, title, &body).await?
            }
        };
        Ok(pull.html_url)
    }

    /// The pull requests from `branch` of the remote, in any state.
    pub async fn pulls_from(
        &self,
        repo: &Repo,
        forge: &dyn Forge,
        branch: &str,
    ) -> Result<Vec<Pull>> {
        let own = self.owner(repo, forge).await?;
        let mut pulls = forge.pulls_from(&format!("{own}:{branch}")).await?;
        // A forge may list them all, and someone's fork may have a branch of the same name.
        let is_own = |name: &str| {
            name.split_once('/').is_none_or(|(owner, _)| owner.eq_ignore_ascii_case(&own))
        };
        pulls.retain(|Pull { head, .. }| {
            head.branch == branch && head.repo.iter().all(|repo| is_own(&repo.full_name))
        });
        Ok(pulls)
    }

    /// Who owns the remote now. Its address still works after a transfer, and names the old owner.
    async fn owner(&self, repo: &Repo, forge: &dyn Forge) -> Result<String> {
        let url = repo.remote_url(&self.remote).await?;
        let project = forge.api().project().path;
        let path = match path_of(&url) {
            Some(path) if path != project => forge.api().current_path(path).await?,
            _ => project,
        };
        Ok(path.split('/').next().unwrap_or_default().into())
    }
}

impl PullRequest {
    /// Fetches its commits. No branch of the user's is made or moved.
    pub async fn fetch(repo: &Repo, config: &Config, reference: &Reference) -> Result<Self> {
        let forge = reference.forge(repo, config).await?;
        let Pull { number, html_url, title, body, user, head, base, .. } =
            forge.pull(reference.number).await?;
        // A maintainer can open one from a stranger's fork, to which the stranger then pushes.
        let is_theirs = |user: &&User| {
            let name = head.repo.as_ref().map_or("", |from| &from.full_name).to_lowercase();
            name == forge.api().project().path.to_lowercase()
                || name.starts_with(&format!("{}/", user.login.to_lowercase()))
        };
        let origin = origin(repo, &*forge, config, user.as_ref().filter(is_theirs)).await;
        let source =
            remote_of(repo, &*forge).await?.unwrap_or(base.repo.unwrap_or_default().clone_url);
        let head = repo.fetch_commit(&source, &format!("refs/pull/{number}/head")).await?;
        let base = repo.obtain(&source, &base.sha).await?;
        let description = format!("{title}\n\n{}", body.unwrap_or_default());
        Ok(Self {
            place: PullRef { project: forge.api().project(), number, address: html_url },
            range: format!("{}..{}", base.id, head.id),
            description,
            origin,
        })
    }
}

impl PullRef {
    /// Adds a comment on the commit that was reviewed. It neither approves nor blocks.
    pub async fn post(&self, repo: &Repo, head: &CommitId, report: &str, mark: &str) -> Result<()> {
        let body = format!("{}\n{mark}\n", fit(report));
        let forge = super::connect(repo, self.project.clone()).await?;
        forge.add_review(self.number, head, &body).await
    }

    /// Whether a review with `mark` has been posted.
    pub async fn has_review(&self, repo: &Repo, mark: &str) -> Result<bool> {
        let forge = super::connect(repo, self.project.clone()).await?;
        let reviews = forge.reviews(self.number).await?;
        Ok(reviews.iter().filter_map(|review| review.body.as_ref()).any(|body| body.contains(mark)))
    }
}

/// The checkout's remote for the project, by its name now or an earlier one.
async fn remote_of(repo: &Repo, forge: &dyn Forge) -> Result<Option<String>> {
    let project = forge.api().project().path;
    let remotes = repo.remotes().await?;
    let paths =
        Vec::from_iter(remotes.iter().filter_map(|(name, url)| Some((name, path_of(url)?))));
    if let Some((name, _)) = paths.iter().find(|(_, path)| path.eq_ignore_ascii_case(&project)) {
        return Ok(Some(name.to_string()));
    }
    for (name, path) in paths {
        if forge.api().current_path(path).await?.eq_ignore_ascii_case(&project) {
            return Ok(Some(name.clone()));
        }
    }
    Ok(None)
}

/// The `owner/name` at the end of a remote's address.
pub(super) fn path_of(url: &str) -> Option<&str> {
    Some(regex!(r"[:/](\w[\w.-]*/[\w.-]+?)(?:\.git)?/?$").captures(url)?.get(1)?.as_str())
}

/// Cuts at the end of a line, so that no escaped text is left half escaped.
pub fn fit(body: &str) -> String {
    if body.len() > MAX_BODY {
        let start = &body[..body.floor_char_boundary(MAX_BODY)];
        format!(
            "> This report is cut short to fit.\n\n{}",
            start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
        )
    } else {
        body.into()
    }
}
