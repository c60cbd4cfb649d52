//! Forges, which have issues and pull requests; and other trackers, through the user's commands.
//!
//! A forge implements [`Forge`]. Its provided methods speak GitHub's API, which Gitea copies.

mod api;
mod attachments;
pub mod ci;
mod gitea;
mod github;
pub mod hidden_text;
pub mod inert;
mod issues;
mod pulls;
mod tracker;

pub use api::unless_missing;
use async_trait::async_trait;
pub use attachments::attachments;
pub use issues::{Writers, ticket_of, tickets};
use jiff::Timestamp;
pub use pulls::{PullRequest, fit};
use serde_json::json;
pub use tracker::fetch_ticket;

use self::{
    api::{Api, Id, encoded},
    ci::CiCheck,
};
use crate::{
    error::{Error, Result},
    inputs::config::Config,
    macros::regex,
    model::forge::{
        Comment, Event, ForgeKind, Issue, LineComment, Project, Pull, PullReview, Repository,
    },
    repo::Repo,
};

/// One project on a forge.
#[async_trait(?Send)]
pub trait Forge {
    fn api(&self) -> &Api;

    /// How often a daemon looks at everything, unless it is told.
    fn interval(&self) -> std::time::Duration;

    async fn repository(&self) -> Result<Repository> {
        self.api().get("").await
    }

    /// Whether `login` can push. `None` if the forge will not say.
    async fn may_write(&self, login: &str) -> Result<Option<bool>>;

    async fn issue(&self, number: u64) -> Result<Issue> {
        self.api().get(&format!("issues/{number}")).await
    }

    /// The open issues that have all of `labels`, oldest first.
    async fn labelled(&self, labels: &[String]) -> Result<Vec<Issue>> {
        let path = format!("issues?labels={}&state=open&type=issues", encoded(&labels.join(",")));
        self.api().list(&path).await.map(|all| issues::having(all, labels))
    }

    /// In the forge's own syntax. They are the open ones, unless that says otherwise.
    async fn search(&self, words: &str) -> Result<Vec<Issue>>;

    /// What has become of an issue's labels and title, oldest first.
    async fn events(&self, issue: u64) -> Result<Vec<Event>>;

    /// Its text as it stood at a `time` since which the issue has been changed; `None` if there is no telling.
    async fn text_at(&self, issue: &Issue, time: Timestamp) -> Result<Option<String>>;

    /// The issues that the forge lists as blocking it.
    async fn blockers(&self, issue: u64) -> Result<Vec<Issue>>;

    /// Of an issue or a pull request, oldest first.
    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.api().list(&format!("issues/{number}/comments")).await
    }

    /// Returns its id.
    async fn add_comment(&self, number: u64, body: &str) -> Result<u64> {
        let path = format!("issues/{number}/comments");
        self.api().send::<Id>("POST", &path, &json!({"body": body})).await.map(|new| new.id)
    }

    /// Says whether it is still there, and ours to edit.
    async fn edit_comment(&self, id: u64, body: &str) -> Result<bool> {
        let path = format!("issues/comments/{id}");
        Ok(api::unless_hidden(self.api().send::<Id>("PATCH", &path, &json!({"body": body})).await)?
            .is_some())
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        self.api().get(&format!("pulls/{number}")).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.api().list("pulls?state=open").await
    }

    /// The pull requests from `head`, which is `owner:branch`, in any state. There may be others among them.
    async fn pulls_from(&self, head: &str) -> Result<Vec<Pull>>;

    async fn open_draft(&self, head: &str, base: &str, title: &str, body: &str) -> Result<Pull>;

    async fn edit_pull(&self, pull: &Pull, title: &str, body: &str) -> Result<Pull> {
        let path = format!("pulls/{}", pull.number);
        self.api().send("PATCH", &path, &json!({"title": title, "body": body})).await
    }

    /// Oldest first.
    async fn reviews(&self, pull: u64) -> Result<Vec<PullReview>> {
        self.api().list(&format!("pulls/{pull}/reviews")).await
    }

    /// It neither approves nor blocks.
    async fn add_review(&self, pull: u64, commit: &str, body: &str) -> Result<()> {
        let review = json!({"commit_id": commit, "event": "COMMENT", "body": body});
        self.api()
            .send::<serde::de::IgnoredAny>("POST", &format!("pulls/{pull}/reviews"), &review)
            .await
            .map(drop)
    }

    /// The comments on lines of its diff, oldest first.
    async fn line_comments(&self, pull: u64, reviews: &[PullReview]) -> Result<Vec<LineComment>>;

    /// The ids of the threads among `comments` that have been resolved.
    async fn resolved(&self, pull: u64, comments: &[LineComment]) -> Result<Vec<u64>>;

    /// Adds to the thread that `to` is in.
    async fn reply(&self, pull: u64, to: &LineComment, body: &str) -> Result<()>;

    /// The latest result of each of CI's checks on a commit.
    async fn checks(&self, commit: &str) -> Result<Vec<CiCheck>>;

    /// A failed check of `commit`, with its log and with what shows that it never ran. `None` if it has a log
    /// that cannot be read.
    async fn examine(&self, check: CiCheck, commit: &str) -> Result<Option<CiCheck>>;
}

/// An issue or a pull request, as a user names it.
#[derive(Debug, PartialEq)]
pub struct Reference {
    /// `None` means this checkout's.
    project: Option<Project>,
    pub number: u64,
}

impl Reference {
    /// `#12`, `owner/name#12`, or the address of its page.
    pub fn parse(text: &str) -> Option<Self> {
        let short = regex!(r"^()([\w-]+/[\w.-]+)?#(\d+)$");
        let address = regex!(
            r"(?i)^https?://(?:www\.)?(\w[\w.:-]*)(?:/[\w.]+)??/([\w.-]+/\w[\w.-]*|[\w-]+/\.[\w.-]+)/(?:issues|pulls?)/(\d+)(?:[/?#].*)?$"
        );
        let found = short.captures(text.trim()).or(address.captures(text.trim()))?;
        let host = Some(found[1].to_lowercase()).filter(|host| !host.is_empty());
        Some(Self {
            project: found.get(2).map(|path| Project {
                host,
                path: path.as_str().into(),
                gitea: None,
            }),
            number: found[3].parse().ok()?,
        })
    }

    /// An address on another host than the configured Gitea is GitHub's, so the token goes nowhere else.
    async fn forge(&self, repo: &Repo, config: &Config) -> Result<Box<dyn Forge>> {
        let Some(project) = self.project.clone() else { return of(repo, config).await };
        let is_there = |url: &String| {
            let own = url.split('/').nth(2).unwrap_or_default().trim_start_matches("www.");
            project.host.as_ref().is_none_or(|host| host.eq_ignore_ascii_case(own))
        };
        connect(repo, Project { gitea: gitea_url(config)?.filter(is_there), ..project }).await
    }
}

/// The project that this checkout is of. For a fork on GitHub, that is the one upstream.
pub async fn of(repo: &Repo, config: &Config) -> Result<Box<dyn Forge>> {
    match gitea_url(config)? {
        Some(url) => {
            let remote = config.remote();
            let path = pulls::path_of(&repo.remote_url(remote).await?).map(String::from);
            let path = path.ok_or_else(|| {
                Error::usage(format!("the address of {remote} does not end in owner/name"))
            })?;
            connect(repo, Project { host: None, path, gitea: Some(url) }).await
        }
        None => {
            let address = github::address(repo).await?;
            let project =
                Reference::parse(&format!("{address}/issues/1")).and_then(|found| found.project);
            open(repo, project.ok_or_else(|| Error::failure("gh did not name a repository"))?)
        }
    }
}

/// For a project whose name may be an old one.
async fn connect(repo: &Repo, project: Project) -> Result<Box<dyn Forge>> {
    let forge = open(repo, project)?;
    forge.api().follow_rename().await?;
    Ok(forge)
}

fn open(repo: &Repo, project: Project) -> Result<Box<dyn Forge>> {
    Ok(match project.gitea.clone() {
        Some(url) => Box::new(gitea::Gitea::new(url, project)?),
        None => Box::new(github::Github::new(repo, project)),
    })
}

fn gitea_url(config: &Config) -> Result<Option<String>> {
    match (config.forge.kind, config.forge.url.as_deref().map(str::trim)) {
        (ForgeKind::Github, _) => Ok(None),
        (ForgeKind::Gitea, Some(url)) if regex!(r"(?i)^https?://[^/@]+(/|$)").is_match(url) => {
            Ok(Some(url.trim_end_matches('/').trim_end_matches("/api/v1").into()))
        }
        _ => Err(Error::usage(
            "[forge] needs the `url` of your Gitea or Forgejo, with no login in it",
        )
        .hint("such as url = \"https://git.example.org\"; the token goes in GITEA_TOKEN")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_in_the_forms_that_people_paste() {
        let parts = |text| {
            let Reference { project, number } = Reference::parse(text)?;
            let (host, path) =
                project.map_or((None, String::new()), |project| (project.host, project.path));
            Some(format!("{} {path} {number}", host.unwrap_or_default()))
        };
        for (text, expected) in [
            ("#12", "  12"),
            ("o/n.js#12", " o/n.js 12"),
            ("http://localhost:3000/git/o/n/pulls/12", "localhost:3000 o/n 12"),
            ("https://www.GitHub.com/o/n/issues/12#issuecomment-3", "github.com o/n 12"),
            (" https://git.example/o/n/pull/12/files ", "git.example o/n 12"),
        ] {
            assert_eq!(parts(text).as_deref(), Some(expected));
        }
        let others = [
            "12",
            "#",
            "a#1",
            "../x#1",
            "#99999999999999999999",
            "https://gitlab.com/o/n/-/issues/1",
        ];
        assert_eq!(others.map(parts), [const { None }; 6]);
    }
}
