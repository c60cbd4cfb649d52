//! Gitea and Forgejo, through their API.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{
    Forge,
    api::{Api, Id, Request, Response, Transport, encoded, unless_hidden, unless_missing},
    ci::{CiCheck, CommitStatus},
};
use crate::{
    error::{Context, Error, Result},
    macros::regex,
    model::forge::{Event, Issue, Label, LineComment, Project, Pull, PullReview, User},
};

const TOKEN: &str = "GITEA_TOKEN";
/// A title that begins so makes a draft.
const DRAFT: &str = "WIP: ";
/// It drops some of an issue's versions once there are this many.
const MAX_VERSIONS: usize = 20;
const MAX_ANSWER: u64 = 32 << 20;

pub struct Gitea(Api);

struct Http {
    agent: ureq::Agent,
    url: String,
    token: String,
}

#[derive(Deserialize)]
struct TimelineEvent {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    user: Option<User>,
    created_at: Timestamp,
    label: Option<Label>,
    /// For a label, `1` if it was added.
    body: String,
    old_title: String,
}

impl Gitea {
    pub fn new(url: String, project: Project) -> Result<Self> {
        let token = std::env::var(TOKEN)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|token| !token.is_empty());
        let token = token.ok_or_else(|| {
            Error::usage(format!("{TOKEN} is not set")).hint(format!(
                "make a token at {url}/user/settings/applications that can write issues and repositories"
            ))
        })?;
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots =
            RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        #[expect(
            deprecated,
            reason = "the NATS client builds it anyway, and another would slow the build"
        )]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(crypto);
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)))
            // A renamed repository is found through a redirect.
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .tls_config(tls.build());
        Ok(Self(Api::new(project, Http { agent: agent.build().into(), url, token })))
    }

    /// Only its pages show an issue's history, and only for a public repository.
    async fn history(&self, issue: u64, what: &str) -> Result<Option<Value>> {
        let path = format!(
            "//{}/issues/{issue}/content-history/{what}comment_id=0",
            self.0.project().path
        );
        let page = unless_hidden(self.0.text(&path).await)?;
        Ok(page.and_then(|page| serde_json::from_str(&page).ok()))
    }
}

#[async_trait(?Send)]
impl Forge for Gitea {
    fn api(&self) -> &Api {
        &self.0
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(10)
    }

    async fn may_write(&self, login: &str) -> Result<Option<bool>> {
        match unless_hidden(
            self.0.get::<Value>(&format!("collaborators/{}/permission", encoded(login))).await,
        )? {
            Some(answer) => Ok(answer["permission"]
                .as_str()
                .map(|level| ["owner", "admin", "write"].contains(&level))),
            // Only an administrator may ask that. These are the people who can be asked to do the work.
            None => {
                let all = unless_hidden(self.0.get::<Vec<User>>("assignees").await)?;
                Ok(all.map(|all| all.iter().any(|user| user.login == login)))
            }
        }
    }

    async fn search(&self, words: &str) -> Result<Vec<Issue>> {
        let all =
            self.0.list(&format!("issues?q={}&state=open&type=issues", encoded(words))).await?;
        Ok(super::issues::having(all, &[]))
    }

    async fn events(&self, issue: u64) -> Result<Vec<Event>> {
        let all: Vec<TimelineEvent> = self.0.list(&format!("issues/{issue}/timeline")).await?;
        let event = |TimelineEvent { id, kind, user, created_at, label, body, old_title }| Event {
            id,
            by: user.unwrap_or_default(),
            at: created_at,
            added_label: label.filter(|_| kind == "label" && body == "1").map(|label| label.name),
            old_title: (kind == "change_title").then_some(old_title),
        };
        Ok(all.into_iter().map(event).collect())
    }

    async fn text_at(&self, issue: &Issue, time: Timestamp) -> Result<Option<String>> {
        let Some(list) = self.history(issue.number, "list?").await? else { return Ok(None) };
        let versions = list["results"].as_array().map(Vec::as_slice).unwrap_or_default();
        let is_earlier = |version: &&Value| {
            let at = regex!(r#"datetime="([^"]+)""#)
                .captures(version["name"].as_str().unwrap_or_default());
            at.and_then(|at| at[1].parse::<Timestamp>().ok()).is_some_and(|at| at < time)
        };
        // Versions come newest first.
        let version = match versions.iter().find(is_earlier).or(versions.last()) {
            version if version == versions.first() => {
                return Ok(Some(issue.body.clone().unwrap_or_default()));
            }
            Some(version) if versions.len() < MAX_VERSIONS => &version["value"],
            _ => return Ok(None),
        };
        let detail = self.history(issue.number, &format!("detail?history_id={version}&")).await?;
        let text = detail.and_then(|detail| detail["diffHtml"].as_str().map(after_edit));
        // A version that has been deleted is empty.
        Ok(text.filter(|text| !text.is_empty()))
    }

    async fn blockers(&self, issue: u64) -> Result<Vec<Issue>> {
        Ok(unless_missing(self.0.list(&format!("issues/{issue}/dependencies")).await)?
            .unwrap_or_default())
    }

    /// It has no filter for that, so these are the open ones and the latest others.
    async fn pulls_from(&self, _: &str) -> Result<Vec<Pull>> {
        let closed: Vec<Pull> = self.0.get("pulls?state=closed&sort=recentupdate&limit=50").await?;
        Ok(self.open_pulls().await?.into_iter().chain(closed).collect())
    }

    async fn open_draft(&self, head: &str, base: &str, title: &str, body: &str) -> Result<Pull> {
        let own = format!("{}:", self.0.project().path.split('/').next().unwrap_or_default());
        let head = head.strip_prefix(&own).unwrap_or(head);
        let draft =
            json!({"title": format!("{DRAFT}{title}"), "body": body, "head": head, "base": base});
        self.0.send("POST", "pulls", &draft).await
    }

    async fn edit_pull(&self, pull: &Pull, title: &str, body: &str) -> Result<Pull> {
        let title = format!("{}{title}", if pull.title.starts_with(DRAFT) { DRAFT } else { "" });
        self.0
            .send(
                "PATCH",
                &format!("pulls/{}", pull.number),
                &json!({"title": title, "body": body}),
            )
            .await
    }

    async fn line_comments(&self, pull: u64, reviews: &[PullReview]) -> Result<Vec<LineComment>> {
        let mut all = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            for one in self
                .0
                .get::<Vec<Value>>(&format!("pulls/{pull}/reviews/{}/comments", review.id))
                .await?
            {
                let text = |name: &str| one[name].as_str().unwrap_or_default().to_owned();
                let [new, old] = ["position", "original_position"]
                    .map(|side| one[side].as_i64().unwrap_or_default());
                all.push(LineComment {
                    thread: 0,
                    path: text("path"),
                    line: if new > 0 { new } else { -old },
                    hunk: text("diff_hunk"),
                    review: review.id,
                    is_resolved: !one["resolver"].is_null(),
                    comment: serde_json::from_value(one).cannot("read a comment")?,
                });
            }
        }
        all.sort_by_key(|one| one.comment.id);
        // A thread is the comments on one line.
        let first_on = |own: &LineComment| {
            all.iter()
                .find(|one| (&one.path, one.line) == (&own.path, own.line))
                .map_or(0, |first| first.comment.id)
        };
        Ok(all.iter().map(|one| LineComment { thread: first_on(one), ..one.clone() }).collect())
    }

    async fn resolved(&self, _: u64, comments: &[LineComment]) -> Result<Vec<u64>> {
        Ok(comments.iter().filter(|one| one.is_resolved).map(|one| one.thread).collect())
    }

    async fn reply(&self, pull: u64, to: &LineComment, body: &str) -> Result<()> {
        let comment = json!({"path": to.path, "body": body, "new_position": to.line.max(0), "old_position": (-to.line).max(0)});
        let review = json!({"event": "COMMENT", "body": "", "comments": [comment]});
        self.0.send::<Id>("POST", &format!("pulls/{pull}/reviews"), &review).await.map(drop)
    }

    async fn checks(&self, commit: &str) -> Result<Vec<CiCheck>> {
        Ok(CommitStatus::latest(self.0.list(&format!("commits/{commit}/statuses")).await?)
            .collect())
    }

    /// Only its own Actions have a log that can be asked for. No other address is ever fetched.
    async fn examine(&self, check: CiCheck, commit: &str) -> Result<Option<CiCheck>> {
        let Some(address) = check.job.as_ref().filter(|address| address.contains("/actions/runs/"))
        else {
            return Ok(Some(check));
        };
        let jobs =
            unless_hidden(self.0.get::<Value>("actions/jobs?status=failure&limit=50").await)?
                .unwrap_or_default();
        let is_it = |job: &&Value| {
            job["head_sha"] == commit
                && job["html_url"].as_str().is_some_and(|own| own.ends_with(address))
        };
        let Some(job) = jobs["jobs"].as_array().into_iter().flatten().find(is_it) else {
            return Ok(None);
        };
        let log = unless_hidden(self.0.text(&format!("actions/jobs/{}/logs", job["id"])).await)?;
        Ok(log.map(|log| CiCheck { log, ..check }))
    }
}

#[async_trait(?Send)]
impl Transport for Http {
    async fn send(&self, Request { method, path, body, etag }: Request<'_>) -> Result<Response> {
        // With a slash, it is a page and no part of the API.
        let root = if path.starts_with('/') { "" } else { "/api/v1/" };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{root}{path}", self.url))
            .header("Authorization", format!("token {}", self.token))
            .header("Content-Type", "application/json");
        let request =
            etag.into_iter().fold(request, |request, etag| request.header("If-None-Match", etag));
        let request = request
            .body(body.map_or("", |body| body.as_str()).to_owned())
            .cannot("make a request")?;
        let agent = self.agent.clone();
        let exchange = move || {
            let mut answer = if request.body().is_empty() {
                agent.run(request.map(drop))?
            } else {
                agent.run(request)?
            };
            let header = |(name, value): (&ureq::http::HeaderName, &ureq::http::HeaderValue)| {
                Some((name.to_string(), value.to_str().ok()?.into()))
            };
            let status = answer.status().as_u16();
            let headers = answer.headers().iter().filter_map(header).collect();
            let body = answer
                .body_mut()
                .with_config()
                .limit(MAX_ANSWER)
                .lossy_utf8(true)
                .read_to_string()?;
            Ok::<_, ureq::Error>(Response { status, headers, body })
        };
        tokio::task::spawn_blocking(exchange)
            .await
            .cannot("make a request")?
            .cannot(format_args!("reach {}", self.url))
    }

    async fn download(&self, address: &str) -> Result<Vec<u8>> {
        let request =
            self.agent.get(address).header("Authorization", format!("token {}", self.token));
        let fetch = move || match request.call()? {
            mut answer if answer.status().is_success() => {
                answer.body_mut().with_config().limit(MAX_ANSWER).read_to_vec()
            }
            answer => Err(ureq::Error::StatusCode(answer.status().as_u16())),
        };
        tokio::task::spawn_blocking(fetch).await.cannot("make a request")?.cannot("download it")
    }

    fn help(&self) -> [&'static str; 2] {
        [
            "Gitea",
            "check `url` under [forge], and that GITEA_TOKEN can write issues and repositories",
        ]
    }

    /// Some of its lists do not say that they go on.
    fn paging(&self) -> (&'static str, Option<usize>) {
        ("limit=50", None)
    }
}

/// The newer text, from a page's diff of two.
fn after_edit(html: &str) -> String {
    let text = regex!(r"<span class='gd'>[^<]*</span>|<[^>]*>").replace_all(html, "").into_owned();
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&amp;", "&")];
    entities.iter().fold(text, |text, (entity, own)| text.replace(entity, own))
}
