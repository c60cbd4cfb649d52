//! GitHub's issues, as tickets.

use serde::Deserialize;
use spar_actors::prompts::fenced;

use super::{Github, Reference};
use crate::{
    error::{Error, Result},
    macros::regex,
    model::task::Ticket,
    repo::Repo,
};

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    html_url: String,
    comments: u32,
    /// GitHub lists pull requests among issues.
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    body: Option<String>,
    user: Option<User>,
    author_association: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct SearchPage {
    total_count: usize,
    incomplete_results: bool,
    items: Vec<Issue>,
}

impl Reference {
    pub(super) async fn ticket(&self, repo: &Repo) -> Result<Ticket> {
        let github = Github::for_reference(repo, self).await?;
        let issue: Issue = github.get(&format!("issues/{}", self.number)).await?;
        if issue.pull_request.is_some() {
            return Err(Error::usage(format!("{} is a pull request", issue.html_url))
                .hint("`spar review` takes those"));
        }
        github.ticket(issue).await
    }
}

impl Github<'_> {
    /// The open issues that have all of `labels`, oldest first.
    pub async fn labelled(&self, labels: &[String]) -> Result<Vec<Ticket>> {
        let query =
            [format!("labels={}", labels.join(",")), "state=open".into(), "direction=asc".into()];
        self.tickets(self.pages::<Vec<Issue>>("issues", &query).await?.into_iter().flatten()).await
    }

    /// The issues that a search finds in this project. They are the open ones, unless it says otherwise.
    pub async fn search(&self, words: &str) -> Result<Vec<Ticket>> {
        let state =
            if regex!(r"(?i)\b(is|state):(open|closed)").is_match(words) { "" } else { " is:open" };
        let query = [
            format!("q=repo:{} is:issue{state} {words}", self.project.path),
            "sort=created".into(),
            "order=asc".into(),
        ];
        let pages: Vec<SearchPage> = self.pages("/search/issues", &query).await?;
        let listed: usize = pages.iter().map(|page| page.items.len()).sum();
        if let Some(page) =
            pages.iter().find(|page| page.incomplete_results || page.total_count > listed)
        {
            return Err(Error::usage(format!(
                "GitHub lists only {listed} of the {} or more issues that match",
                page.total_count
            ))
            .hint("narrow the search, or use --label"));
        }
        self.tickets(pages.into_iter().flat_map(|page| page.items)).await
    }

    async fn tickets(&self, issues: impl Iterator<Item = Issue>) -> Result<Vec<Ticket>> {
        let mut tickets = Vec::new();
        for issue in issues.filter(|issue| issue.pull_request.is_none()) {
            // A search can name other projects too.
            let reference = Reference::parse(&issue.html_url)
                .ok_or_else(|| Error::failure("an issue has no address"))?;
            tickets.push(Github::for_reference(self.repo, &reference).await?.ticket(issue).await?);
        }
        Ok(tickets)
    }

    async fn ticket(&self, issue: Issue) -> Result<Ticket> {
        let mut text = format!("# {}\n\n{}\n", issue.title, issue.body.unwrap_or_default().trim());
        if issue.comments > 0 {
            let pages: Vec<Vec<Comment>> =
                self.pages(&format!("issues/{}/comments", issue.number), &[]).await?;
            // Fenced, so that no comment can pass for the start of a maintainer's.
            text.extend(pages.into_iter().flatten().map(|comment| {
                let author = comment.user.map_or("a deleted account".into(), |user| user.login);
                let standing = match comment.author_association.as_str() {
                    "OWNER" | "MEMBER" | "COLLABORATOR" => "a maintainer",
                    _ => "not a maintainer",
                };
                format!(
                    "\n## Comment by {author}, {standing}\n\n{}\n",
                    fenced(&comment.body.unwrap_or_default())
                )
            }));
        }
        let name = self.project.path.rsplit('/').next().unwrap_or_default();
        let ticket = Ticket::parse(&text, Some(&format!("{name}-{}", issue.number)))?;
        Ok(Ticket { issue: Some(issue.html_url), ..ticket })
    }
}
