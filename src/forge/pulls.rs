//! GitHub's pull requests: opening a run's own, and reviewing someone else's.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{Github, Reference};
use crate::{
    error::{Error, Result},
    macros::regex,
    model::{
        forge::{Destination, PullRef},
        git::{Base, Commit, CommitId},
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
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    base: Side,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
struct Side {
    sha: String,
    repo: Repository,
}

#[derive(Deserialize)]
struct Repository {
    default_branch: String,
    clone_url: String,
}

impl Destination {
    /// Checks, before any agent is paid, that work on `base` can be sent.
    pub async fn find(repo: &Repo, remote: &str, base: &Base) -> Result<Self> {
        let url = repo.remote_url(remote).await?;
        let github = Github::of(repo).await?;
        let upstream = github.remote().await?.unwrap_or(remote.into());
        let local = base.branch.as_deref().and_then(|branch| branch.strip_prefix("refs/heads/"));
        let branch = match local
            .or(base.name.strip_prefix(&format!("{upstream}/")).filter(|&name| name != "HEAD"))
        {
            Some(branch) => branch.into(),
            None => github.get::<Repository>("").await?.default_branch,
        };
        let owner = path_of(&url)
            .unwrap_or(&github.project.path)
            .split('/')
            .next()
            .unwrap_or_default()
            .into();
        let destination =
            Self { project: github.project, upstream, base: branch, remote: remote.into(), owner };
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
        match self.upstream == self.remote {
            true => Ok(()),
            false => Err(Error::usage(
                "pull requests from a fork cannot be stacked, as `depends_on` asks",
            )
            .hint("leave out --pr, or push to the project itself with `remote` in spar.toml")),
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
        let github = Github { repo, project: self.project.clone() };
        let (head, mark) = (format!("{}:{branch}", self.owner), format!("<!-- spar run {run} -->"));
        let pages: Vec<Vec<Pull>> =
            github.pages("pulls", &[format!("head={head}"), "state=all".into()]).await?;
        // GitHub ignores a filter that it cannot read, and then lists them all.
        let is_from_branch = |pull: &Pull| pull.head.branch == branch;
        // A closed one may be another run's, from a branch that had the same name.
        let is_ours = |pull: &Pull| {
            pull.state == "open" || pull.body.as_ref().is_some_and(|body| body.contains(&mark))
        };
        let body = format!("{mark}\n{}", fit(body));
        let pull: Pull = match pages.into_iter().flatten().filter(is_from_branch).find(is_ours) {
            Some(closed) if closed.state != "open" => closed,
            Some(open) => {
                github
                    .send(
                        "PATCH",
                        &format!("pulls/{}", open.number),
                        &json!({"title": title, "body": body}),
                    )
                    .await?
            }
            None => {
                let draft = json!({"title": title, "body": body, "head": head, "base": self.base, "draft": true});
                github.send("POST", "pulls", &draft).await?
            }
        };
        Ok(pull.html_url)
    }
}

impl PullRequest {
    /// Fetches its commits. No branch of the user's is made or moved.
    pub async fn fetch(repo: &Repo, reference: &Reference) -> Result<Self> {
        let github = Github::for_reference(repo, reference).await?;
        let Pull { number, html_url, title, body, base, .. } =
            github.get(&format!("pulls/{}", reference.number)).await?;
        let source = github.remote().await?.unwrap_or(base.repo.clone_url);
        let head = repo.fetch_commit(&source, &format!("refs/pull/{number}/head")).await?;
        let base = repo.obtain(&source, &base.sha).await?;
        let description = format!("{title}\n\n{}", body.unwrap_or_default());
        Ok(Self {
            place: PullRef { project: github.project, number, address: html_url },
            range: format!("{}..{}", base.id, head.id),
            description,
        })
    }
}

impl PullRef {
    /// Adds a comment on the commit that was reviewed. It neither approves nor blocks.
    pub async fn post(&self, repo: &Repo, head: &CommitId, report: &str, mark: &str) -> Result<()> {
        let body = format!("{}\n{mark}\n", fit(report));
        let review = json!({"commit_id": head, "event": "COMMENT", "body": body});
        let github = Github { repo, project: self.project.clone() };
        github
            .send::<IgnoredAny>("POST", &format!("pulls/{}/reviews", self.number), &review)
            .await
            .map(drop)
    }

    /// Whether a review with `mark` has been posted.
    pub async fn has_review(&self, repo: &Repo, mark: &str) -> Result<bool> {
        let github = Github { repo, project: self.project.clone() };
        let pages: Vec<Vec<serde_json::Value>> =
            github.pages(&format!("pulls/{}/reviews", self.number), &[]).await?;
        Ok(pages
            .iter()
            .flatten()
            .filter_map(|review| review["body"].as_str())
            .any(|body| body.contains(mark)))
    }
}

impl Github<'_> {
    /// The checkout's remote for this project.
    async fn remote(&self) -> Result<Option<String>> {
        let is_ours = |(_, url): &(String, String)| {
            path_of(url).is_some_and(|path| path.eq_ignore_ascii_case(&self.project.path))
        };
        Ok(self.repo.remotes().await?.into_iter().find(is_ours).map(|(name, _)| name))
    }
}

/// The `owner/name` at the end of a remote's address.
fn path_of(url: &str) -> Option<&str> {
    Some(regex!(r"[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?$").captures(url)?.get(1)?.as_str())
}

/// Cuts at the end of a line, so that no escaped text is left half escaped.
fn fit(body: &str) -> String {
    match body.len() > MAX_BODY {
        true => {
            let start = &body[..body.floor_char_boundary(MAX_BODY)];
            format!(
                "> This report is cut short to fit.\n\n{}",
                start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
            )
        }
        false => body.into(),
    }
}
