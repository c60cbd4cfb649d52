//! A project on either forge, and what people do there. Its users are `o`, who runs spar, `writer` and `stranger`.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    stand_in::{ATTACHED, ATTACHMENT, Github},
    support::*,
};

pub const DAEMON: &str = "daemon --label ready --gates diff";

pub struct Site {
    pub sandbox: Sandbox,
    /// The project's address in the API.
    pub root: String,
    pub tokens: HashMap<&'static str, String>,
    /// What `spar.toml` says of the forge.
    pub settings: String,
    pub github: Option<Github>,
}

impl std::ops::Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Site {
    pub fn on_github() -> Self {
        let mut sandbox = Sandbox::new("");
        let github = Github::start(&mut sandbox);
        let root = format!("{}/repos/o/app", github.address);
        let tokens = HashMap::new();
        Self { sandbox, root, tokens, settings: String::new(), github: Some(github) }
    }

    /// With `daemon` under that heading.
    pub fn configure(&self, daemon: &str) {
        self.config(&format!(
            "[checks]\ntest = 'true'\n[sandbox]\nmode = 'off'\n{}\n[daemon]\n{daemon}",
            self.settings
        ));
    }

    /// `request` is a method and a path.
    #[track_caller]
    pub fn send(&self, user: &str, request: &str, body: Value) -> Value {
        let (method, path) = request.split_once(' ').unwrap();
        let url =
            if path.starts_with("http") { path.into() } else { format!("{}/{path}", self.root) };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(url.trim_end_matches('/'))
            .header(
                "Authorization",
                format!("token {}", self.tokens.get(user).map_or(user, |token| token)),
            )
            .header("Content-Type", "application/json");
        let agent: ureq::Agent =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut answer = match body {
            Value::Null => agent.run(request.body(()).unwrap()),
            body => agent.run(request.body(body.to_string()).unwrap()),
        }
        .unwrap();
        let text = answer.body_mut().read_to_string().unwrap();
        assert!(answer.status().is_success(), "{method} {path}: {} {text}", answer.status());
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn get(&self, path: &str) -> Value {
        self.send("o", &format!("GET {path}"), Value::Null)
    }

    fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)).unwrap()
    }

    /// By the stranger, and then labelled. Gives its number.
    pub fn issue(&self, body: &str) -> u64 {
        let issue =
            self.send("stranger", "POST issues", json!({"title": "Add a file", "body": body}));
        self.label(issue["number"].as_u64().unwrap(), &["ready"]);
        issue["number"].as_u64().unwrap()
    }

    /// Attaches a log to `issue`. On Gitea, its text then has no link to that.
    pub fn attach(&self, issue: u64) {
        if self.github.is_some() {
            return self.comment("writer", issue, &format!("See [the log]({ATTACHMENT})."));
        }
        let part = "Content-Disposition: form-data; name=\"attachment\"; filename=\"crash.log\"";
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let request = agent.post(format!("{}/issues/{issue}/assets", self.root));
        request
            .header("Authorization", format!("token {}", self.tokens["stranger"]))
            .header("Content-Type", "multipart/form-data; boundary=part")
            .send(format!("--part\r\n{part}\r\n\r\n{ATTACHED}\r\n--part--\r\n"))
            .unwrap();
    }

    pub fn label(&self, issue: u64, labels: &[&str]) {
        self.send("writer", &format!("PUT issues/{issue}/labels"), json!({"labels": labels}));
    }

    pub fn comment(&self, user: &str, number: u64, body: &str) {
        self.send(user, &format!("POST issues/{number}/comments"), json!({"body": body}));
    }

    /// Asks for changes, with a comment on the first line of 1.txt.
    pub fn review(&self, user: &str, pull: u64, body: &str, on_line: &str) {
        let line = json!({"path": "1.txt", "body": on_line, "line": 1, "new_position": 1});
        let review = json!({"event": "REQUEST_CHANGES", "body": body, "comments": [line]});
        self.send(user, &format!("POST pulls/{pull}/reviews"), review);
    }

    pub fn status(&self, branch: &str, name: &str, state: &str, description: &str) {
        let status = json!({"context": name, "state": state, "description": description});
        self.send("o", &format!("POST statuses/{}", self.tip(branch)), status);
    }

    /// The commit that `branch` is at on the forge, or nothing.
    pub fn tip(&self, branch: &str) -> String {
        self.git(&format!("ls-remote origin refs/heads/{branch}"))
            .split('\t')
            .next()
            .unwrap()
            .into()
    }

    /// Has a person push `file` to `branch`.
    pub fn push(&self, branch: &str, file: &str, text: &str) {
        self.git("-C ../other fetch -q");
        self.git(&format!("-C ../other checkout -q --detach origin/{branch}"));
        self.write(&format!("other/{file}"), text);
        for args in ["add .", "commit -qm Theirs", &format!("push -q origin HEAD:{branch}")] {
            self.git(&format!("-C ../other {args}"));
        }
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.list("pulls?state=all")
    }

    /// The number and the branch of the only pull request.
    #[track_caller]
    pub fn pull(&self) -> (u64, String) {
        let [pull] = &self.pulls()[..] else {
            panic!("{:?}", fields(&self.pulls(), "number title"))
        };
        (pull["number"].as_u64().unwrap(), text(&pull["head"]["ref"]).into())
    }

    /// What spar has written on an issue or a pull request.
    pub fn said(&self, number: u64) -> Vec<String> {
        spars(self.list(&format!("issues/{number}/comments")))
    }

    /// The same in threads.
    pub fn replies(&self, pull: u64) -> Vec<String> {
        let own =
            |review: &Value| self.list(&format!("pulls/{pull}/reviews/{}/comments", review["id"]));
        spars(match self.github {
            Some(_) => self.list(&format!("pulls/{pull}/comments")),
            None => self.list(&format!("pulls/{pull}/reviews")).iter().flat_map(own).collect(),
        })
    }

    /// The one comment that shows where `issue` stands.
    #[track_caller]
    pub fn state(&self, issue: u64) -> String {
        let mut all = self.said(issue);
        all.retain(|comment| !comment.starts_with("<!-- spar question"));
        let [only] = &all[..] else { panic!("{all:#?}") };
        only.replace('\\', "")
    }

    /// Has the daemon do all that is due, and counts its turns.
    #[track_caller]
    pub fn once(&self) -> usize {
        let before = self.turns().len();
        self.spar(&format!("{DAEMON} --once")).expect(0);
        self.turns().len() - before
    }

    /// The prompts of the turns that wrote code, oldest first.
    pub fn orders(&self) -> Vec<String> {
        let calls = self.calls("start").into_iter().filter(|(_, turn)| !turn.starts_with("review"));
        let input = |(pid, _)| {
            serde_json::from_str::<Value>(&self.read(&format!("records/input-{pid}.json"))).unwrap()
        };
        calls.map(|call| text(&input(call)["prompt"]).into()).collect()
    }

    pub fn last_order(&self) -> String {
        self.orders().pop().unwrap()
    }
}

fn spars(comments: Vec<Value>) -> Vec<String> {
    let bodies = comments.iter().map(|comment| text(&comment["body"]).to_owned());
    bodies.filter(|body| body.starts_with("<!-- spar ")).collect()
}
