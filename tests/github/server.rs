//! A stand-in for GitHub's API on loopback, which the real `gh` reaches as its proxy. It has one
//! project, `o/app`, and gives two items a page.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

pub const PAGE: &str = "http://github.localhost/o/app";
const API: &str = "http://api.github.localhost";

#[derive(Default)]
pub struct State {
    pub issues: Vec<Value>,
    pub comments: Vec<Value>,
    pub pulls: Vec<Value>,
    pub reviews: Vec<Value>,
    /// Each request's method and decoded address.
    pub requests: Vec<String>,
    /// Makes a pull request or a review, and then answers as if it had not.
    pub drops_answers: bool,
}

pub struct Github {
    pub address: String,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl Github {
    pub fn start() -> Self {
        let (server, state) =
            (Arc::new(Server::http("127.0.0.1:0").unwrap()), Arc::<Mutex<State>>::default());
        let github = Self {
            address: format!("http://{}", server.server_addr()),
            server: server.clone(),
            state: state.clone(),
        };
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let url = request.url().to_owned();
                let (status, answer, next) =
                    state.lock().unwrap().answer(request.method().as_str(), &url, body);
                let mut response =
                    Response::from_string(answer.to_string()).with_status_code(status);
                response
                    .add_header(Header::from_bytes("content-type", "application/json").unwrap());
                if let Some(next) = next {
                    let first = url.split("&page=").next().unwrap();
                    response.add_header(
                        Header::from_bytes("link", format!("<{first}&page={next}>; rel=\"next\""))
                            .unwrap(),
                    );
                }
                request.respond(response).unwrap();
            }
        });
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

pub fn issue(number: usize, comments: usize) -> Value {
    let html_url = format!("{PAGE}/issues/{number}");
    json!({"number": number, "title": "Add a file", "body": "Add 1.txt.\r\n", "html_url": html_url, "comments": comments})
}

pub fn pull(number: usize, base: &str) -> Value {
    let repo = json!({"default_branch": "main", "clone_url": "unused"});
    json!({"number": number, "html_url": format!("{PAGE}/pull/{number}"), "state": "open", "title": "Their change",
           "body": null, "head": {"ref": "theirs"}, "base": {"sha": base, "repo": repo}})
}

impl State {
    /// The status, the body, and the number of the next page.
    fn answer(&mut self, method: &str, url: &str, body: Value) -> (u16, Value, Option<usize>) {
        let url = percent_encoding::percent_decode_str(&url.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned();
        self.requests.push(format!("{method} {url}"));
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let field =
            |name| query.split('&').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        let page: usize = field("page").map_or(1, |page| page.parse().unwrap());
        let list = |all: &[Value]| {
            (
                200,
                json!(all.chunks(2).nth(page - 1).unwrap_or_default()),
                (all.len() > 2 * page).then_some(page + 1),
            )
        };
        let one = |found: Option<&Value>| {
            found.map_or((404, json!({"message": "Not Found"}), None), |found| {
                (200, found.clone(), None)
            })
        };
        let index = |number: &str| number.parse::<usize>().unwrap() - 1;
        let path = path.trim_start_matches(API).trim_start_matches("/repos/o/app");
        match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("POST", ["graphql"]) => one(Some(&json!({"data": {"repository": {"url": PAGE}}}))),
            ("GET", []) => one(Some(&pull(0, "")["base"]["repo"])),
            ("GET", ["issues"]) => list(&self.issues),
            ("GET", ["issues", number]) => one(self.issues.get(index(number))),
            ("GET", ["issues", _, "comments"]) => list(&self.comments),
            ("GET", ["search", "issues"]) => {
                let (status, items, next) = list(&self.issues);
                let total = if query.contains("everything") { 1001 } else { self.issues.len() };
                (
                    status,
                    json!({"total_count": total, "incomplete_results": false, "items": items}),
                    next,
                )
            }
            // Unfiltered, as GitHub answers when it cannot read the filter.
            ("GET", ["pulls"]) => list(&self.pulls),
            ("GET", ["pulls", number]) => one(self.pulls.get(index(number))),
            ("POST", ["pulls"]) => {
                let mut new = pull(self.pulls.len() + 1, "");
                (new["title"], new["body"], new["sent"]) =
                    (body["title"].clone(), body["body"].clone(), body);
                new["head"]["ref"] = new["sent"]["head"].as_str().unwrap().split(':').nth(1).into();
                self.pulls.push(new);
                if self.drops_answers { (502, json!({}), None) } else { one(self.pulls.last()) }
            }
            ("PATCH", ["pulls", number]) => {
                self.pulls[index(number)]
                    .as_object_mut()
                    .unwrap()
                    .extend(body.as_object().unwrap().clone());
                one(self.pulls.get(index(number)))
            }
            ("POST", ["pulls", _, "reviews"]) => {
                self.reviews.push(body);
                if self.drops_answers { (502, json!({}), None) } else { one(self.reviews.last()) }
            }
            ("GET", ["pulls", _, "reviews"]) => list(&self.reviews),
            _ => one(None),
        }
    }
}
