//! GitHub.

mod checks;
mod gh;

use std::time::Duration;

use async_trait::async_trait;
pub use gh::address;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Forge,
    api::{Api, Id, encoded, unless_hidden, unless_missing},
    ci::CiCheck,
};
use crate::{
    error::{Context, Error, Result},
    inputs::text::headline,
    macros::regex,
    model::forge::{Event, Issue, Label, LineComment, Project, Pull, PullReview, User},
    repo::Repo,
};

pub struct Github(Api);

#[derive(Deserialize)]
struct SearchPage {
    total_count: usize,
    incomplete_results: bool,
    items: Vec<Issue>,
}

#[derive(Deserialize)]
struct IssueEvent {
    id: u64,
    event: String,
    actor: Option<User>,
    created_at: Timestamp,
    label: Option<Label>,
    #[serde(default)]
    rename: Value,
}

impl Github {
    pub fn new(repo: &Repo, project: Project) -> Self {
        let gh = gh::Gh::new(repo, project.host.clone());
        Self(Api::new(project, gh))
    }

    /// The `fields` of the issue or pull request `number`, which may use `$after`.
    async fn query(&self, number: u64, fields: &str, after: &Value) -> Result<Value> {
        let path = self.0.project().path;
        let (owner, name) = path.split_once('/').unwrap_or_default();
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!, $after: String) {{ \
             repository(owner: $owner, name: $name) {{ it: {fields} }} }}"
        );
        let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
        let mut answer: Value = self
            .0
            .send("POST", "/graphql", &json!({"query": query, "variables": variables}))
            .await?;
        match answer["errors"][0]["message"].as_str() {
            Some(message) => Err(Error::failure(format!("GitHub: {}", headline(message, 300)))),
            None => Ok(answer["data"]["repository"]["it"]["all"].take()),
        }
    }

    /// Each node of the connection that `fields` call `all`.
    async fn nodes(&self, number: u64, fields: &str) -> Result<Vec<Value>> {
        let mut nodes = Vec::new();
        let mut after = Value::Null;
        loop {
            let mut page = self.query(number, fields, &after).await?;
            nodes.append(page["nodes"].as_array_mut().unwrap_or(&mut Vec::new()));
            if page["pageInfo"]["hasNextPage"] != true || page["pageInfo"]["endCursor"] == after {
                return Ok(nodes);
            }
            after = page["pageInfo"]["endCursor"].take();
        }
    }
}

#[async_trait(?Send)]
impl Forge for Github {
    fn api(&self) -> &Api {
        &self.0
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(60)
    }

    async fn may_write(&self, login: &str) -> Result<Option<bool>> {
        let answer = unless_hidden(
            self.0.get::<Value>(&format!("collaborators/{}/permission", encoded(login))).await,
        )?;
        Ok(answer.and_then(|answer| {
            Some(["admin", "maintain", "write"].contains(&answer["permission"].as_str()?))
        }))
    }

    /// Here `type` would be an issue's type, such as a bug.
    async fn labelled(&self, labels: &[String]) -> Result<Vec<Issue>> {
        let path = format!("issues?labels={}&state=open&direction=asc", encoded(&labels.join(",")));
        let all: Vec<Issue> = self.0.list(&path).await?;
        Ok(all.into_iter().filter(|issue| issue.pull_request.is_none()).collect())
    }

    async fn search(&self, words: &str) -> Result<Vec<Issue>> {
        let state =
            if regex!(r"(?i)\b(is|state):(open|closed)").is_match(words) { "" } else { " is:open" };
        let query = encoded(&format!("repo:{} is:issue{state} {words}", self.0.project().path));
        let pages: Vec<SearchPage> =
            self.0.pages(&format!("/search/issues?q={query}&sort=created&order=asc")).await?;
        let listed: usize = pages.iter().map(|page| page.items.len()).sum();
        if let Some(page) =
            pages.iter().find(|page| page.incomplete_results || page.total_count > listed)
        {
            let message = format!(
                "GitHub lists only {listed} of the {} or more issues that match",
                page.total_count
            );
            return Err(Error::usage(message).hint("narrow the search, or use --label"));
        }
        Ok(pages
            .into_iter()
            .flat_map(|page| page.items)
            .filter(|issue| issue.pull_request.is_none())
            .collect())
    }

    async fn events(&self, issue: u64) -> Result<Vec<Event>> {
        let all: Vec<IssueEvent> = self.0.list(&format!("issues/{issue}/events")).await?;
        let event = |IssueEvent { id, event, actor, created_at, label, rename }| Event {
            id,
            by: actor.unwrap_or_default(),
            at: created_at,
            added_label: label.filter(|_| event == "labeled").map(|label| label.name),
            old_title: rename["from"].as_str().map(Into::into),
        };
        Ok(all.into_iter().map(event).collect())
    }

    async fn text_at(&self, issue: &Issue, time: Timestamp) -> Result<Option<String>> {
        let fields = "issue(number: $number) { all: userContentEdits(first: 100, after: $after) { \
                      nodes { editedAt deletedAt diff } pageInfo { hasNextPage endCursor } } }";
        // In spite of its name, `diff` is the whole text. They come newest first.
        let versions = self.nodes(issue.number, fields).await?;
        let is_earlier = |version: &&Value| {
            version["editedAt"]
                .as_str()
                .and_then(|at| at.parse::<Timestamp>().ok())
                .is_some_and(|at| at < time)
        };
        Ok(match versions.iter().find(is_earlier).or(versions.last()) {
            // GitHub keeps the first version and the last 99.
            Some(version) if !version["deletedAt"].is_null() || versions.len() >= 100 => None,
            Some(version) => Some(version["diff"].as_str().unwrap_or_default().into()),
            None => Some(issue.body.clone().unwrap_or_default()),
        })
    }

    async fn blockers(&self, issue: u64) -> Result<Vec<Issue>> {
        Ok(unless_missing(self.0.list(&format!("issues/{issue}/dependencies/blocked_by")).await)?
            .unwrap_or_default())
    }

    async fn pulls_from(&self, head: &str) -> Result<Vec<Pull>> {
        self.0.list(&format!("pulls?head={}&state=all", encoded(head))).await
    }

    async fn open_draft(&self, head: &str, base: &str, title: &str, body: &str) -> Result<Pull> {
        let draft =
            json!({"title": title, "body": body, "head": head, "base": base, "draft": true});
        self.0.send("POST", "pulls", &draft).await
    }

    async fn line_comments(&self, pull: u64, reviews: &[PullReview]) -> Result<Vec<LineComment>> {
        // Each belongs to a review.
        if reviews.is_empty() {
            return Ok(Vec::new());
        }
        let all: Vec<Value> = self.0.list(&format!("pulls/{pull}/comments")).await?;
        let read = |one: Value| {
            let text = |name: &str| one[name].as_str().unwrap_or_default().to_owned();
            Ok(LineComment {
                thread: one["in_reply_to_id"].as_u64().or(one["id"].as_u64()).unwrap_or_default(),
                path: text("path"),
                line: one["line"].as_i64().or(one["original_line"].as_i64()).unwrap_or_default(),
                hunk: text("diff_hunk"),
                review: one["pull_request_review_id"].as_u64().unwrap_or_default(),
                is_resolved: false,
                comment: serde_json::from_value(one).cannot("read a comment")?,
            })
        };
        all.into_iter().map(read).collect()
    }

    async fn resolved(&self, pull: u64, _: &[LineComment]) -> Result<Vec<u64>> {
        let fields = "pullRequest(number: $number) { all: reviewThreads(first: 100, after: $after) { \
                      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } \
                      pageInfo { hasNextPage endCursor } } }";
        let threads = self
            .nodes(pull, fields)
            .await?
            .into_iter()
            .filter(|thread| thread["isResolved"] == true);
        Ok(threads
            .filter_map(|thread| {
                thread["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse().ok()
            })
            .collect())
    }

    async fn reply(&self, pull: u64, to: &LineComment, body: &str) -> Result<()> {
        let path = format!("pulls/{pull}/comments/{}/replies", to.thread);
        unless_missing(self.0.send::<Id>("POST", &path, &json!({"body": body})).await).map(drop)
    }

    async fn checks(&self, commit: &str) -> Result<Vec<CiCheck>> {
        checks::checks(&self.0, commit).await
    }

    async fn examine(&self, check: CiCheck, _: &str) -> Result<Option<CiCheck>> {
        checks::examine(&self.0, check).await
    }
}
