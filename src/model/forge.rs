//! Places on a forge, and what it says of them. The fields have the names of GitHub's API, which Gitea copies.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::git::Commit;

/// How each comment of a daemon's begins.
pub const MARK: &str = "<!-- spar ";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("enum" = ["github", "gitea", "forgejo"]))]
pub enum ForgeKind {
    #[default]
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
}

/// A repository on a forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// `None` leaves it to `gh`.
    pub host: Option<String>,
    /// `owner/name`.
    pub path: String,
    /// The address of its Gitea or Forgejo. Without one, it is on GitHub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gitea: Option<String>,
}

/// Where a run's pull request goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub project: Project,
    /// The remote that has the project, and its branch that the work is for.
    pub upstream: String,
    pub base: String,
    /// The remote that is pushed to, which may be a fork.
    pub remote: String,
}

/// The pull request that a run takes over from one that is in no journal here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Takeover {
    /// Its branch on the remote, and where that was.
    pub branch: String,
    pub pushed: Commit,
    /// Its tip, without any handover documents.
    pub work: Commit,
}

/// A pull request that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRef {
    pub project: Project,
    pub number: u64,
    pub address: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    /// `owner/name`.
    pub full_name: String,
    pub default_branch: String,
    pub clone_url: String,
    /// The permissions of spar's login.
    pub permissions: Option<Permissions>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Permissions {
    pub pull: bool,
    pub push: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Label {
    pub name: String,
}

impl Label {
    pub fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    /// It stays the same when the repository is renamed.
    pub id: Option<u64>,
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub html_url: String,
    #[serde(default)]
    pub comments: u32,
    /// Pull requests are listed among issues.
    pub pull_request: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    pub state: String,
    pub labels: Option<Vec<Label>>,
    pub user: Option<User>,
    pub updated_at: Option<Timestamp>,
    pub assets: Option<Vec<Asset>>,
}

/// A file that is attached on Gitea, where the text need not link to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    pub name: String,
    pub uuid: String,
    pub created_at: Timestamp,
}

/// Something that has happened to an issue.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: u64,
    pub by: User,
    pub at: Timestamp,
    pub added_label: Option<String>,
    pub old_title: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    /// `None` for a deleted account.
    pub user: Option<User>,
    pub author_association: String,
    pub assets: Option<Vec<Asset>>,
}

impl Comment {
    pub fn author(&self) -> User {
        self.user.clone().unwrap_or_default()
    }

    pub fn text(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    /// For those whose id no journal here has: another daemon's, or one that was posted just before a kill.
    pub fn is_spars(&self) -> bool {
        self.text().starts_with(MARK)
    }
}

/// A comment on a line of a pull request's diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineComment {
    /// The id of its thread's first comment.
    pub thread: u64,
    pub path: String,
    /// Negative for a line that was removed.
    pub line: i64,
    pub hunk: String,
    pub review: u64,
    pub is_resolved: bool,
    pub comment: Comment,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub title: String,
    pub body: Option<String>,
    pub merged_at: Option<String>,
    pub user: Option<User>,
    pub head: Side,
    pub base: Side,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    pub repo: Option<Repository>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PullReview {
    pub id: u64,
    pub user: Option<User>,
    pub state: String,
    pub body: Option<String>,
    /// Only Gitea has these two.
    pub dismissed: bool,
    pub comments_count: u32,
}
