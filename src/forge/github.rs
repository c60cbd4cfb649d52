//! GitHub, through `gh`, which has the user's login.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Forge,
    api::{Api, Id, Request, Response, Transport, encoded, unless_missing},
};
use crate::{
    error::{Context, Error, Result},
    inputs::text::headline,
    macros::regex,
    model::forge::{
        CiCheck, CiState, CommitStatus, Event, Issue, Label, LineComment, Project, Pull,
        PullReview, User,
    },
    repo::{Call, Repo},
};

const HINT: &str =
    "`gh auth status` shows your login, and `gh repo view` the repository that gh means";

pub struct Github(Api);

struct Gh {
    repo: Repo,
    host: Option<String>,
}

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

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    #[serde(default)]
    output: Value,
}

impl Github {
    pub fn new(repo: &Repo, project: Project) -> Self {
        let gh = Gh { repo: repo.clone(), host: project.host.clone() };
        Self(Api::new(project, gh))
    }

    /// The `fields` of the issue or pull request `number`, which may use `$after`.
    async fn query(&self, number: u64, fields: &str, after: &Value) -> Result<Value> {
        let (owner, name) = self.0.project.path.split_once('/').unwrap_or_default();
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
        let (mut nodes, mut after) = (Vec::new(), Value::Null);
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
        let answer = unless_missing(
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
        let query = encoded(&format!("repo:{} is:issue{state} {words}", self.0.project.path));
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
        // The combined status holds the repository, so its ETag changes with every push and star.
        let statuses: Vec<CommitStatus> =
            self.0.list(&format!("commits/{commit}/statuses")).await?;
        let pages = unless_missing(
            self.0.pages::<CheckRuns>(&format!("commits/{commit}/check-runs")).await,
        )?;
        let check = |CheckRun { id, name, conclusion, output }| {
            let said = ["title", "summary", "text"].iter().filter_map(|part| output[part].as_str());
            let state = match conclusion.as_deref() {
                None => CiState::Pending,
                Some("success") => CiState::Passed,
                Some("neutral" | "skipped") => CiState::Skipped,
                Some("failure" | "timed_out") => CiState::Failed,
                Some(_) => CiState::NeverRan,
            };
            CiCheck {
                name,
                state,
                said: said.collect::<Vec<_>>().join("\n"),
                job: Some(id.to_string()),
                log: String::new(),
            }
        };
        let runs = pages.into_iter().flatten().flat_map(|page| page.check_runs).map(check);
        Ok(CommitStatus::latest(statuses)
            .map(|check| CiCheck { job: None, ..check })
            .chain(runs)
            .collect())
    }

    async fn examine(&self, mut check: CiCheck, _: &str) -> Result<CiCheck> {
        let Some(id) = &check.job else { return Ok(check) };
        let notes =
            unless_missing(self.0.list::<Value>(&format!("check-runs/{id}/annotations")).await)?;
        let failures = notes.iter().flatten().filter(|note| note["annotation_level"] == "failure");
        check
            .said
            .extend(failures.filter_map(|note| Some(format!("\n{}", note["message"].as_str()?))));
        // Only a check of Actions is a job.
        if let Some(job) = unless_missing(self.0.get::<Value>(&format!("actions/jobs/{id}")).await)?
        {
            let steps = job["steps"].as_array().into_iter().flatten();
            if steps
                .filter(|step| step["name"] != "Set up job")
                .all(|step| step["conclusion"] == "skipped")
            {
                check.state = CiState::NeverRan;
            }
            check.log = unless_missing(self.0.text(&format!("actions/jobs/{id}/logs")).await)?
                .unwrap_or_default();
        }
        Ok(check)
    }
}

#[async_trait(?Send)]
impl Transport for Gh {
    async fn send(&self, Request { method, path, body, etag }: Request<'_>) -> Result<Response> {
        let etag = etag.map(|etag| format!("If-None-Match: {etag}"));
        let valued = [
            ("--hostname", self.host.as_deref()),
            ("--header", etag.as_deref()),
            ("--input", body.map(|_| "-")),
        ];
        let valued = valued.into_iter().filter_map(|(flag, value)| Some([flag, value?])).flatten();
        let args: Vec<_> =
            ["api", path, "--method", method, "--include"].into_iter().chain(valued).collect();
        // `gh` fails for any status but a success, and prints the answer all the same.
        match gh(&self.repo, &args).input(body.map_or("", |body| body.as_str())).attempt().await? {
            Ok(printed) => Ok(response(&printed).unwrap_or(Response {
                status: 200,
                body: printed,
                ..Response::default()
            })),
            Err(refusal) => response(&refusal.stdout).ok_or_else(|| failure(&refusal.stderr)),
        }
    }

    async fn download(&self, address: &str) -> Result<Vec<u8>> {
        // A picture's bytes may look like an escape code. An older `gh` lacks the flag, and prints those anyway.
        const RAW: &str = "--allow-escape-sequences";
        let has_flag = gh(&self.repo, &["api", "--help"]).text().await?.contains(RAW);
        let args =
            ["api", address, "--header", "Accept: */*"].into_iter().chain(has_flag.then_some(RAW));
        let printed = gh(&self.repo, &args.collect::<Vec<_>>()).output().await?;
        printed.map_err(|refusal| failure(&refusal.stderr))
    }

    fn help(&self) -> [&'static str; 2] {
        ["gh", HINT]
    }

    fn paging(&self) -> (&'static str, Option<usize>) {
        ("per_page=100", Some(100))
    }
}

/// The address of the project that `gh` takes this checkout for.
pub async fn address(repo: &Repo) -> Result<String> {
    let view = gh(repo, &["repo", "view", "--json", "url", "--jq", ".url"]).attempt().await?;
    view.map(|url| url.trim().into()).map_err(|refusal| failure(&refusal.stderr))
}

fn gh(repo: &Repo, args: &[&str]) -> Call {
    let call =
        repo.tool("gh", args).env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
    // Either of these would put colour codes in the JSON.
    call.env("CLICOLOR_FORCE", "0").env("GH_FORCE_TTY", "")
}

fn response(printed: &str) -> Option<Response> {
    let end = regex!(r"\r?\n\r?\n").find(printed)?;
    let mut lines = printed[..end.start()].lines();
    let status = lines.next()?.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()?;
    let headers = lines
        .filter_map(|line| line.split_once(':'))
        .map(|(name, value)| (name.to_lowercase(), value.trim().into()));
    Some(Response { status, headers: headers.collect(), body: printed[end.end()..].into() })
}

fn failure(stderr: &str) -> Error {
    let message = headline(stderr.trim_start_matches("gh: "), 400);
    let is_ours = regex!(r"HTTP 4\d\d|gh auth login|git remotes|GH_TOKEN").is_match(&message)
        && !message.contains("rate limit");
    if is_ours { Error::usage(message) } else { Error::failure(message) }.at("gh").hint(HINT)
}
