//! Requests through `gh`, which has the user's login.

use async_trait::async_trait;
use tokio::sync::OnceCell;

use crate::{
    error::{Error, Result},
    forge::api::{Request, Response, Transport},
    inputs::text::headline,
    macros::regex,
    repo::{Call, Repo},
};

const HINT: &str =
    "`gh auth status` shows your login, and `gh repo view` the repository that gh means";
/// Without it, a newer `gh` withholds a coloured log or a picture. An older one lacks it, and prints those anyway.
const RAW: &str = "--allow-escape-sequences";

pub struct Gh {
    repo: Repo,
    host: Option<String>,
    has_raw: OnceCell<bool>,
}

impl Gh {
    pub fn new(repo: &Repo, host: Option<String>) -> Self {
        Self { repo: repo.clone(), host, has_raw: OnceCell::new() }
    }

    async fn api(&self, args: &[&str]) -> Result<Call> {
        let probe = async || {
            let help = gh(&self.repo, &["api", "--help"]).attempt().await?;
            Ok::<_, Error>(help.is_ok_and(|help| help.contains(RAW)))
        };
        let raw = self.has_raw.get_or_try_init(probe).await?.then_some(RAW);
        Ok(gh(&self.repo, &[&["api"], args, raw.as_slice()].concat()))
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
            [path, "--method", method, "--include"].into_iter().chain(valued).collect();
        let input = body.map_or("", |body| body.as_str());
        match self.api(&args).await?.input(input).attempt().await? {
            Ok(printed) => Ok(response(&printed).unwrap_or(Response {
                status: 200,
                body: printed,
                ..Response::default()
            })),
            Err(refusal) => unsuccessful(&refusal.stdout).ok_or_else(|| failure(&refusal.stderr)),
        }
    }

    async fn download(&self, address: &str) -> Result<Vec<u8>> {
        let printed = self.api(&[address, "--header", "Accept: */*"]).await?.output().await?;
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

/// The answer that made `gh` fail. If it failed after a success, the body is not whole, so there is no answer.
fn unsuccessful(printed: &str) -> Option<Response> {
    response(printed).filter(|answer| answer.status >= 300)
}

fn failure(stderr: &str) -> Error {
    let message = headline(stderr.trim_start_matches("gh: "), 400);
    let is_ours = regex!(r"HTTP 4\d\d|gh auth login|git remotes|GH_TOKEN").is_match(&message)
        && !message.contains("rate limit");
    if is_ours { Error::usage(message) } else { Error::failure(message) }.at("gh").hint(HINT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_success_that_gh_then_fails_on_is_no_answer() {
        let status = |printed| unsuccessful(printed).map(|answer| answer.status);
        assert_eq!(status("HTTP/2.0 200 OK\r\nEtag: 1\r\n\r\n"), None);
        assert_eq!(status("HTTP/2.0 304 Not Modified\r\nEtag: 1\r\n\r\n"), Some(304));
        assert_eq!(status("HTTP/2.0 404 Not Found\r\n\r\n{}"), Some(404));
    }
}
