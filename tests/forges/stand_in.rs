//! A stand-in for GitHub's API on loopback, which the real `gh` reaches as its proxy. It has one project, `o/app`,
//! in a bare repository. Whoever sends a token is the user of that name.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::support::Sandbox;

pub const PAGE: &str = "http://github.localhost/o/app";
pub const ATTACHMENT: &str = "http://github.localhost/user-attachments/files/1/crash.log";
/// Its content.
pub const ATTACHED: &str = "It crashed.\n";
const API: &str = "http://api.github.localhost";

/// What belongs to an issue, a pull request or a commit names that in its field `on`.
#[derive(Default)]
pub struct State {
    pub issues: Vec<Value>,
    pub comments: Vec<Value>,
    pub pulls: Vec<Value>,
    pub reviews: Vec<Value>,
    pub line_comments: Vec<Value>,
    /// With their `log`, `steps` and `annotations`.
    pub check_runs: Vec<Value>,
    pub workflow_runs: Vec<Value>,
    /// A request whose path has one of these gets a 403, as a token without that permission does.
    pub forbidden: Vec<&'static str>,
    /// The `owner/name` that the project has been transferred to.
    pub moved_to: Option<&'static str>,
    events: Vec<Value>,
    edits: Vec<Value>,
    statuses: Vec<Value>,
    /// Each request's method and decoded address.
    pub requests: Vec<String>,
    /// Those that count towards the rate limit: all that were not answered with 304.
    pub counted: usize,
    pub page_size: usize,
    /// Makes a pull request or a review, and then answers as if it had not.
    pub drops_answers: bool,
    /// The status that every request gets, and its `Retry-After`.
    pub refusal: Option<(u16, Option<u32>)>,
    last_id: u64,
    remote: PathBuf,
}

pub struct Github {
    pub address: String,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

/// The status, the body, and the number of the next page.
type Answer = (u16, Value, Option<usize>);

impl Github {
    /// Makes it `origin` of the `sandbox`, with a second clone in `../other`.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let remote = sandbox.folder.join("remotes/o/app.git");
        let state = Arc::new(Mutex::new(State { page_size: 100, remote, ..State::default() }));
        let address = format!("http://{}", server.server_addr());
        let github = Self { address, server: server.clone(), state: state.clone() };
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|request| serve(&state, request));
        });
        sandbox.link("gh");
        // In place of ssh, this runs git's own command on the folder of that name.
        sandbox.script("bin/carry", r#"cd "$HOME/../remotes" && eval "git ${2#git-}""#);
        let env = [
            ("GH_HOST", "github.localhost"),
            ("GH_TOKEN", "o"),
            ("HTTP_PROXY", &github.address),
            ("GIT_SSH", "carry"),
            ("GIT_SSH_VARIANT", "simple"),
        ];
        sandbox.env.extend(env.map(|(name, value)| (name.into(), value.into())));
        sandbox.git("clone -q --bare . ../remotes/o/app.git");
        sandbox.git("-C ../remotes/o/app.git config receive.denyNonFastForwards true");
        sandbox.git("clone -q ../remotes/o/app.git ../other");
        sandbox.git("remote add origin git@github.localhost:o/app.git");
        github
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Github {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(state: &Mutex<State>, mut request: Request) {
    // A client that was killed leaves half of its request.
    let body = serde_json::from_reader(request.as_reader()).unwrap_or(Value::Null);
    let header = |name| {
        let found = request.headers().iter().find(|header| header.field.equiv(name));
        found.map(|header| header.value.to_string()).unwrap_or_default()
    };
    let method = request.method().as_str();
    let url = request.url();
    let mut state = state.lock().unwrap();
    let decoded = percent_encoding::percent_decode_str(&url.replace('+', " "))
        .decode_utf8_lossy()
        .into_owned();
    state.requests.push(format!("{method} {decoded}"));
    let (status, answer, next) = match state.refusal {
        Some((status, _)) => (status, json!({"message": "Not now"}), None),
        None if method != "GET" && method != "DELETE" && body.is_null() => (400, json!({}), None),
        None => state.answer(
            method,
            &decoded,
            header("authorization").trim_start_matches("token "),
            body,
        ),
    };
    let mut text = answer.as_str().map_or_else(|| answer.to_string(), Into::into);
    if let Some(new) = state.moved_to {
        text = text.replace("o/app", new);
    }
    let etag = format!("\"{}\"", BuildHasherDefault::<DefaultHasher>::default().hash_one(&text));
    let is_same = status == 200 && header("if-none-match") == etag;
    state.counted += usize::from(!is_same);
    let first = url.split("&page=").next().unwrap();
    let headers = [
        Some((
            "content-type",
            if answer.is_string() { "text/plain" } else { "application/json" }.into(),
        )),
        Some(("etag", etag)),
        next.map(|next| ("link", format!("<{first}&page={next}>; rel=\"next\""))),
        state.refusal.and_then(|(_, wait)| Some(("retry-after", wait?.to_string()))),
    ];
    let mut response =
        Response::from_string(text).with_status_code(if is_same { 304 } else { status });
    for (name, value) in headers.into_iter().flatten() {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    let _ = request.respond(response);
}

pub fn issue(number: usize, comments: usize) -> Value {
    json!({"id": 1000 + number, "number": number, "title": "Add a file", "body": "Add 1.txt.\r\n", "html_url": format!("{PAGE}/issues/{number}"),
           "comments": comments, "state": "open", "labels": []})
}

pub fn pull(number: usize, base: &str) -> Value {
    let repo = json!({"full_name": "o/app", "default_branch": "main", "clone_url": "unused"});
    json!({"number": number, "html_url": format!("{PAGE}/pull/{number}"), "state": "open", "title": "Their change",
           "body": null, "head": {"ref": "theirs"}, "base": {"sha": base, "repo": repo}})
}

/// The fields of both.
fn joined(mut value: Value, more: &Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

fn one(found: Option<Value>) -> Answer {
    found.map_or((404, json!({"message": "Not Found"}), None), |found| (200, found, None))
}

fn add(all: &mut Vec<Value>, new: Value) -> Answer {
    all.push(new);
    one(all.last().cloned())
}

fn update(all: &mut [Value], (key, value): (&str, &Value), change: &Value) -> Answer {
    let found = all.iter_mut().find(|own| own[key] == *value);
    one(found.map(|own| {
        *own = joined(own.take(), change);
        own.clone()
    }))
}

impl State {
    /// Adds a run of `workflow` on `commit`, with one job called `test`.
    pub fn run_workflow(&mut self, commit: &str, workflow: u64, job: Value) {
        self.last_id += 1;
        let id = self.last_id;
        self.workflow_runs.push(json!({"on": commit, "id": id, "workflow_id": workflow, "check_suite_id": id, "status": "completed"}));
        let usual = json!({"on": commit, "id": id, "name": "test", "check_suite": {"id": id}, "steps": [{"name": "Test"}]});
        self.check_runs.push(joined(usual, &job));
    }

    fn git(&self, args: &[&str]) -> String {
        let done = Command::new("git").arg("-C").arg(&self.remote).args(args).output().unwrap();
        String::from_utf8(done.stdout).unwrap().trim().into()
    }

    /// With the commits that their branches are at.
    fn pulls_now(&mut self) -> Vec<Value> {
        let heads =
            self.git(&["for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads"]);
        for (name, id) in heads.lines().filter_map(|line| line.split_once(' ')) {
            let open = self.pulls.iter_mut().filter(|pull| pull["state"] == "open");
            for pull in open.filter(|pull| pull["head"]["ref"] == name) {
                pull["head"]["sha"] = id.into();
            }
        }
        self.pulls.clone()
    }

    fn answer(&mut self, method: &str, url: &str, user: &str, body: Value) -> Answer {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let field =
            |name| query.split('&').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        let page = field("page").map_or(1, |page| page.parse().unwrap());
        let size = self.page_size;
        let list = |all: &[Value]| {
            let next = (all.len() > size * page).then_some(page + 1);
            (200, json!(all.chunks(size).nth(page - 1).unwrap_or_default()), next)
        };
        if path == ATTACHMENT && user == "o" {
            return (200, ATTACHED.into(), None);
        }
        if self.forbidden.iter().any(|part| path.contains(part)) {
            return (
                403,
                json!({"message": "Resource not accessible by personal access token"}),
                None,
            );
        }
        let name = self.moved_to.unwrap_or("o/app");
        let path = path.trim_start_matches(API);
        let path = match path.strip_prefix(&format!("/repos/{name}")) {
            Some(inside) => inside,
            // A read follows the redirect from the old name.
            None if method == "GET" => path.trim_start_matches("/repos/o/app"),
            None => path,
        };
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let named = parts
            .get(1)
            .map_or(Value::Null, |name| name.parse::<u64>().map_or(json!(name), Into::into));
        let own =
            |all: &[Value]| Vec::from_iter(all.iter().filter(|one| one["on"] == named).cloned());
        let numbered = |all: &[Value]| one(all.iter().find(|one| one["number"] == named).cloned());
        let in_state = |one: &Value| field("state") == Some("all") || one["state"] == "open";
        self.last_id += 1;
        let now = jiff::Timestamp::now().to_string();
        let number = self.issues.len() + self.pulls.len() + 1;
        let stamp =
            json!({"id": self.last_id, "on": named, "user": {"login": user}, "created_at": now});
        let event = |name: &Value| {
            joined(
                stamp.clone(),
                &json!({"event": "labeled", "actor": {"login": user}, "label": {"name": name}}),
            )
        };
        match (method, &parts[..]) {
            ("POST", ["graphql"]) => {
                let query = body["query"].as_str().unwrap();
                let number = &body["variables"]["number"];
                let edits = self
                    .edits
                    .iter()
                    .rev()
                    .filter(|edit| edit["on"] == *number && query.contains("Edits"));
                let all =
                    json!({"nodes": Vec::from_iter(edits), "pageInfo": {"hasNextPage": false}});
                let project = if number.is_null() {
                    json!({"url": PAGE})
                } else {
                    json!({"it": {"all": all}})
                };
                one(Some(json!({"data": {"repository": project}})))
            }
            ("GET", []) => one(Some(pull(0, "")["base"]["repo"].take())),
            ("GET", ["collaborators", login, "permission"]) => {
                let levels = [("o", "admin"), ("writer", "write"), ("stranger", "read")];
                one(levels
                    .iter()
                    .find(|(own, _)| own == login)
                    .map(|(_, level)| json!({"permission": level})))
            }
            ("GET", ["issues"]) => {
                let has = |issue: &Value, name| {
                    issue["labels"].as_array().unwrap().contains(&json!({"name": name}))
                };
                let is_wanted = |issue: &&Value| {
                    field("labels").unwrap().split(',').all(|name| has(issue, name))
                };
                list(&Vec::from_iter(
                    self.issues.iter().filter(is_wanted).filter(|issue| in_state(issue)).cloned(),
                ))
            }
            ("POST", ["issues"]) => {
                self.edits.push(json!({"on": number, "editedAt": now, "diff": body["body"]}));
                add(
                    &mut self.issues,
                    joined(joined(issue(number, 1), &body), &json!({"user": {"login": user}})),
                )
            }
            ("GET", ["issues", _]) => numbered(&self.issues),
            ("PATCH", ["issues", _]) => {
                self.edits.extend(
                    body.get("body")
                        .map(|text| json!({"on": named, "editedAt": now, "diff": text})),
                );
                update(&mut self.issues, ("number", &named), &body)
            }
            ("PUT", ["issues", _, "labels"]) => {
                let names = body["labels"].as_array().unwrap();
                self.events.extend(names.iter().map(event));
                let labels = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
                update(&mut self.issues, ("number", &named), &json!({"labels": labels}))
            }
            ("GET", ["issues", _, "events"]) => list(&own(&self.events)),
            ("GET", ["issues", _, "comments"]) => list(&own(&self.comments)),
            ("POST", ["issues", _, "comments"]) => add(&mut self.comments, joined(stamp, &body)),
            ("PATCH", ["issues", "comments", id]) => {
                update(&mut self.comments, ("id", &id.parse().unwrap()), &body)
            }
            ("GET", ["search", "issues"]) => {
                let (status, items, next) = list(&self.issues);
                let total = if query.contains("everything") { 1001 } else { self.issues.len() };
                (
                    status,
                    json!({"total_count": total, "incomplete_results": false, "items": items}),
                    next,
                )
            }
            // From any branch, as GitHub answers when it cannot read that filter.
            ("GET", ["pulls"]) => {
                list(&Vec::from_iter(self.pulls_now().into_iter().filter(in_state)))
            }
            ("GET", ["pulls", _]) => numbered(&self.pulls_now()),
            ("POST", ["pulls"])
                if self.moved_to.is_some() && body["head"].as_str().unwrap().starts_with("o:") =>
            {
                (422, json!({"message": "Validation Failed"}), None)
            }
            ("DELETE", ["issues", _]) => {
                self.issues.retain(|issue| issue["number"] != named);
                self.pulls.retain(|pull| pull["number"] != named);
                one(Some(json!({})))
            }
            ("POST", ["pulls"]) => {
                let branch = body["head"].as_str().unwrap().rsplit(':').next().unwrap();
                self.git(&["update-ref", &format!("refs/pull/{number}/head"), branch]);
                let fields = json!({"title": body["title"], "body": body["body"], "head": {"ref": branch, "repo": {"full_name": "o/app"}},
                                    "user": {"login": user}, "draft": body["draft"], "sent": body});
                let new = joined(pull(number, &self.git(&["rev-parse", "main"])), &fields);
                let added = add(&mut self.pulls, new);
                if self.drops_answers { (502, json!({}), None) } else { added }
            }
            ("PATCH", ["pulls", _]) => update(&mut self.pulls, ("number", &named), &body),
            ("POST", ["pulls", _, "merge"]) => {
                let (_, pull, _) = numbered(&self.pulls_now());
                self.git(&["update-ref", "refs/heads/main", pull["head"]["sha"].as_str().unwrap()]);
                update(
                    &mut self.pulls,
                    ("number", &named),
                    &json!({"state": "closed", "merged_at": now}),
                )
            }
            ("POST", ["pulls", _, "reviews"])
                if body["event"] != "COMMENT"
                    && numbered(&self.pulls).1["user"]["login"] == user =>
            {
                (422, json!({"message": "Can not request changes on your own pull request"}), None)
            }
            ("POST", ["pulls", _, "reviews"]) => {
                let place = joined(stamp.clone(), &json!({"pull_request_review_id": self.last_id}));
                let lines = body["comments"].as_array().into_iter().flatten();
                self.line_comments.extend(lines.map(|line| joined(place.clone(), line)));
                let state =
                    if body["event"] == "COMMENT" { "COMMENTED" } else { "CHANGES_REQUESTED" };
                let added =
                    add(&mut self.reviews, joined(joined(stamp, &body), &json!({"state": state})));
                if self.drops_answers { (502, json!({}), None) } else { added }
            }
            ("GET", ["pulls", _, "reviews"]) => list(&own(&self.reviews)),
            ("GET", ["pulls", _, "comments"]) => list(&own(&self.line_comments)),
            ("POST", ["pulls", _, "comments", id, "replies"]) => {
                self.reviews.push(joined(stamp.clone(), &json!({"state": "COMMENTED"})));
                let place = json!({"in_reply_to_id": id.parse::<u64>().unwrap(), "pull_request_review_id": self.last_id});
                add(&mut self.line_comments, joined(joined(stamp, &body), &place))
            }
            ("POST", ["statuses", _]) => add(&mut self.statuses, joined(stamp, &body)),
            ("GET", ["commits", _, "statuses"]) => list(&own(&self.statuses)),
            ("GET", ["commits", _, "check-runs"]) => {
                let (status, runs, next) = list(&own(&self.check_runs));
                (status, json!({"check_runs": runs}), next)
            }
            ("GET", ["check-runs", _, "annotations"]) => {
                let run = self.check_runs.iter().find(|run| run["id"] == named);
                list(run.and_then(|run| run["annotations"].as_array()).unwrap_or(&Vec::new()))
            }
            ("GET", ["actions", "runs"]) => {
                let runs =
                    self.workflow_runs.iter().filter(|run| run["on"].as_str() == field("head_sha"));
                one(Some(json!({"workflow_runs": Vec::from_iter(runs)})))
            }
            ("GET", ["actions", "runs", id, "jobs"]) => {
                let is_own = |job: &&Value| job["check_suite"]["id"].as_u64() == id.parse().ok();
                one(Some(json!({"jobs": Vec::from_iter(self.check_runs.iter().filter(is_own))})))
            }
            ("GET", ["actions", "jobs", id, rest @ ..]) => {
                let job =
                    self.check_runs.iter().find(|run| run["id"] == id.parse::<u64>().unwrap());
                one(job.map(|job| if rest.is_empty() { job.clone() } else { job["log"].clone() }))
            }
            _ => one(None),
        }
    }
}
