//! GitHub, through `gh`, which has the user's login; and other trackers, through the user's commands.

mod issues;
mod pulls;
mod tracker;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Context, Error, Result},
    inputs::text::headline,
    macros::regex,
    model::forge::Project,
    repo::Repo,
};

pub use pulls::PullRequest;
pub use tracker::fetch_ticket;

/// An issue or a pull request, as a user names it.
#[derive(Debug, PartialEq)]
pub struct Reference {
    /// `None` means this checkout's.
    project: Option<Project>,
    number: u64,
}

pub struct Github<'a> {
    repo: &'a Repo,
    project: Project,
}

impl Reference {
    /// `#12`, `owner/name#12`, or the address of its page.
    pub fn parse(text: &str) -> Option<Self> {
        let short = regex!(r"^()([\w-]+/[\w.-]+)?#(\d+)$");
        let address = regex!(
            r"(?i)^https?://(?:www\.)?(\w[\w.:-]*)/([\w-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/?#].*)?$"
        );
        let found = short.captures(text.trim()).or(address.captures(text.trim()))?;
        let host = Some(found[1].to_lowercase()).filter(|host| !host.is_empty());
        Some(Self {
            project: found.get(2).map(|path| Project { host, path: path.as_str().into() }),
            number: found[3].parse().ok()?,
        })
    }
}

impl<'a> Github<'a> {
    /// The project that `gh` takes this checkout for, which for a fork is the one upstream.
    pub async fn of(repo: &'a Repo) -> Result<Self> {
        let view = gh(repo, &["repo", "view", "--json", "url", "--jq", ".url"], "").await?;
        let project =
            Reference::parse(&format!("{}/issues/1", view.trim())).and_then(|found| found.project);
        Ok(Self {
            repo,
            project: project.ok_or_else(|| Error::failure("gh did not name a repository"))?,
        })
    }

    async fn for_reference(repo: &'a Repo, reference: &Reference) -> Result<Self> {
        match &reference.project {
            Some(project) => Ok(Self { repo, project: project.clone() }),
            None => Self::of(repo).await,
        }
    }

    /// Each page of the answer. `path` starts from the project, unless it begins with a slash.
    async fn api<T: DeserializeOwned>(
        &self,
        path: &str,
        flags: &[&str],
        input: &str,
    ) -> Result<Vec<T>> {
        let own = format!("repos/{}/{path}", self.project.path);
        let host = self.project.host.iter().flat_map(|host| ["--hostname", host]);
        let endpoint = path.strip_prefix('/').unwrap_or(own.trim_end_matches('/'));
        let args: Vec<_> =
            ["api", endpoint].into_iter().chain(host).chain(flags.iter().copied()).collect();
        let pages = gh(self.repo, &args, input).await.map_err(|error| error.at(endpoint))?;
        serde_json::Deserializer::from_str(&pages)
            .into_iter()
            .collect::<Result<_, _>>()
            .cannot("read GitHub's answer")
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        only(self.api(path, &[], "").await?)
    }

    /// Every page. The `query` is passed as it is: `gh` reads nothing into a raw field.
    async fn pages<T: DeserializeOwned>(&self, path: &str, query: &[String]) -> Result<Vec<T>> {
        let fields = query
            .iter()
            .map(String::as_str)
            .chain(["per_page=100"])
            .flat_map(|field| ["--raw-field", field]);
        self.api(
            path,
            &["--method", "GET", "--paginate"].into_iter().chain(fields).collect::<Vec<_>>(),
            "",
        )
        .await
    }

    async fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: &Value) -> Result<T> {
        only(self.api(path, &["--method", method, "--input", "-"], &body.to_string()).await?)
    }
}

impl std::fmt::Display for Github<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.project.path)
    }
}

fn only<T>(mut pages: Vec<T>) -> Result<T> {
    pages.pop().ok_or_else(|| Error::failure("GitHub's answer was empty"))
}

async fn gh(repo: &Repo, args: &[&str], input: &str) -> Result<String> {
    let call =
        repo.tool("gh", args).env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
    // Either of these would put colour codes in the JSON.
    let call = call.env("CLICOLOR_FORCE", "0").env("GH_FORCE_TTY", "");
    call.input(input).attempt().await?.map_err(|refusal| {
        let details: Value = serde_json::from_str(&refusal.stdout).unwrap_or_default();
        let detail = details["errors"][0]["message"].as_str().unwrap_or_default();
        let message =
            headline(&format!("{} {detail}", refusal.stderr.trim_start_matches("gh: ")), 400);
        let is_ours = regex!(r"HTTP 4\d\d|gh auth login|git remotes").is_match(&message);
        let error = if is_ours { Error::usage(message) } else { Error::failure(message) };
        error.at("gh").hint(
            "`gh auth status` shows your login, and `gh repo view` the repository that gh means",
        )
    })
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
