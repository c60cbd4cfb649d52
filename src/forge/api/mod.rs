//! Requests to a forge: every page, nothing asked for twice, and its limits respected.

mod rate_limit;
mod status;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    fs,
    path::Path,
    rc::Rc,
    time::Duration,
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::status::{unless_forbidden, unless_hidden, unless_missing};
use self::{rate_limit::pause_after, status::Status};
use crate::{
    error::{Context, Error, Result},
    inputs::text::headline,
    macros::regex,
    model::forge::Project,
    publish::Body,
};

const MAX_PAGES: usize = 1000;
/// A longer wait is not slept through, and fails each request until it is over.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(60);
/// An answer that has not been asked for in this long is forgotten.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(6);

pub struct Request<'a> {
    pub method: &'a str,
    /// From the root of the API.
    pub path: &'a str,
    pub body: Option<&'a Body>,
    pub etag: Option<&'a str>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

#[async_trait(?Send)]
pub trait Transport {
    /// An error means that there was no answer.
    async fn send(&self, request: Request<'_>) -> Result<Response>;

    /// The file at an address of the forge's own.
    async fn download(&self, address: &str) -> Result<Vec<u8>>;

    /// Its name in errors, and what to do about a refusal.
    fn help(&self) -> [&'static str; 2];

    /// The query that asks for the largest page, and how many items that has if pages link to the next.
    fn paging(&self) -> (&'static str, Option<usize>);
}

pub struct Api {
    project: RefCell<Project>,
    transport: Box<dyn Transport>,
    /// The last answer for each path that has an ETag, and when it was last used.
    answers: RefCell<HashMap<String, (Rc<Response>, Timestamp)>>,
    not_before: Cell<Timestamp>,
    leaves_reserve: Cell<bool>,
}

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

impl Api {
    pub fn new(project: Project, transport: impl Transport + 'static) -> Self {
        Self {
            project: project.into(),
            transport: Box::new(transport),
            answers: RefCell::default(),
            not_before: Cell::default(),
            leaves_reserve: Cell::new(false),
        }
    }

    pub fn project(&self) -> Project {
        self.project.borrow().clone()
    }

    /// Takes the project's new name, if it has been renamed or transferred. Only a read follows a redirect.
    pub async fn follow_rename(&self) -> Result<()> {
        let path = self.current_path(&self.project().path).await?;
        self.project.borrow_mut().path = path;
        Ok(())
    }

    /// The `owner/name` that the repository at `path` has now.
    pub async fn current_path(&self, path: &str) -> Result<String> {
        let found = unless_hidden(self.get::<Value>(&format!("/repos/{path}")).await)?;
        Ok(found.unwrap_or_default()["full_name"].as_str().unwrap_or(path).into())
    }

    pub fn leave_reserve(&self) {
        self.leaves_reserve.set(true);
    }

    /// Writes what it would otherwise ask for again, and how long it must wait, for the next process.
    pub fn save(&self, file: &Path) -> Result<()> {
        let json = serde_json::to_vec(&(&self.answers, &self.not_before))
            .cannot("note the forge's answers")?;
        fs::write(file, json).cannot_at("write", file)
    }

    /// Without the file, it only asks for more.
    pub fn load(&self, file: &Path) {
        let json = fs::read(file).unwrap_or_default();
        if let Ok((answers, not_before)) = serde_json::from_slice(&json) {
            self.answers.replace(answers);
            self.not_before.set(not_before);
        }
    }

    /// `path` starts from the project, unless it begins with a slash.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        read(path, &self.request("GET", path, None).await?.body)
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(self.request("GET", path, None).await?.body.clone())
    }

    pub async fn download(&self, address: &str) -> Result<Vec<u8>> {
        self.transport.download(address).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        read(path, &self.request(method, path, Some(&Body::of(body)?)).await?.body)
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.pages::<Option<Vec<T>>>(path).await?.into_iter().flatten().flatten().collect())
    }

    pub async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (size, full) = self.transport.paging();
        let first = format!("{path}{}{size}", if path.contains('?') { '&' } else { '?' });
        let mut pages = Vec::new();
        let mut last = None::<Rc<Response>>;
        let mut next = first.clone();
        while pages.len() < MAX_PAGES {
            let page = self.request("GET", &next, None).await?;
            // Some lists have no pages, and give all for any number.
            if last.is_some_and(|last| last.body == page.body) {
                return Ok(pages);
            }
            let count = read::<Value>(path, &page.body)?.as_array().map_or(0, Vec::len);
            pages.push(read(path, &page.body)?);
            let link = page
                .headers
                .get("link")
                .and_then(|links| regex!(r#"\?([^>]*)>;\s*rel="next""#).captures(links));
            next = match link {
                Some(link) => format!("{}?{}", path.split('?').next().unwrap_or(path), &link[1]),
                // A full page stays the same, links and all, when another is added after it.
                None if count >= full.unwrap_or(1) => format!("{first}&page={}", pages.len() + 1),
                None => return Ok(pages),
            };
            last = Some(page);
        }
        Err(Error::failure(format!("{path} has more than {MAX_PAGES} pages")))
    }

    async fn request(&self, method: &str, path: &str, body: Option<&Body>) -> Result<Rc<Response>> {
        let own = format!("repos/{}/{path}", self.project().path);
        let path = path.strip_prefix('/').unwrap_or(own.trim_end_matches('/'));
        let name = path.split('?').next().unwrap_or(path);
        let known = self
            .answers
            .borrow()
            .get(path)
            .map(|(answer, _)| answer.clone())
            .filter(|_| method == "GET");
        let etag = known.as_ref().and_then(|known| known.headers.get("etag")).map(String::as_str);
        for _ in 0..3 {
            self.wait().await?;
            let sent = self.transport.send(Request { method, path, body, etag }).await;
            let answer = sent.map_err(|error| error.at(name))?;
            let now = Timestamp::now();
            let pause = pause_after(&answer, now, self.leaves_reserve.get());
            self.not_before.update(|earlier| earlier.max(pause.unwrap_or_default()));
            let answer = match (answer.status, &known) {
                (304, Some(known)) => known.clone(),
                (200..=299, _) => answer.into(),
                (403 | 429 | 503, _) if pause_after(&answer, now, false).is_some() => continue,
                _ => return Err(self.refusal(&answer).at(name)),
            };
            let mut answers = self.answers.borrow_mut();
            if method == "GET"
                && answer.headers.contains_key("etag")
                && answers.insert(path.into(), (answer.clone(), now)).is_none()
            {
                answers.retain(|_, (_, used)| now.duration_since(*used) < KEPT_FOR);
            }
            return Ok(answer);
        }
        Err(Error::failure(format!("{name}: the forge keeps asking for fewer requests")))
    }

    async fn wait(&self) -> Result<()> {
        let until = self.not_before.get();
        match until.duration_since(Timestamp::now()) {
            left if left > SHORT_WAIT => Err(Error::failure(format!(
                "the forge's rate limit allows no request before {until:.0}"
            ))),
            left => {
                tokio::time::sleep(Duration::try_from(left).unwrap_or_default()).await;
                Ok(())
            }
        }
    }

    fn refusal(&self, Response { status, body, .. }: &Response) -> Error {
        let [name, hint] = self.transport.help();
        let details = serde_json::from_str::<Value>(body).unwrap_or_default();
        let [said, more] = [&details["message"], &details["errors"][0]["message"]]
            .map(|text| text.as_str().unwrap_or_default());
        let message = headline(&format!("{name}: {said} (HTTP {status}) {more}"), 400);
        let error = if (400..500).contains(status) {
            Error::usage(message).hint(hint)
        } else {
            Error::failure(message)
        };
        error.caused_by(Status(*status))
    }
}

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn read<T: DeserializeOwned>(path: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).cannot(format_args!("read the forge's answer for {path}"))
}
