//! Issues as tickets, and whose words count.

use std::{
    cell::RefCell,
    collections::{HashMap, hash_map::Entry},
};

use spar_actors::prompts::fenced;

use super::{Forge, Reference, hidden_text::visible};
use crate::{
    error::{Error, Result},
    inputs::{config::Config, text::headline},
    model::{
        forge::{Asset, Comment, ForgeKind, Issue, User},
        task::{Origin, Ticket},
    },
    repo::Repo,
};

/// Who may instruct an agent. It remembers the forge's answers, so it is for a short time.
pub struct Writers<'a> {
    forge: &'a dyn Forge,
    bots: &'a [String],
    known: RefCell<HashMap<String, Option<bool>>>,
}

impl<'a> Writers<'a> {
    pub fn new(forge: &'a dyn Forge, config: &'a Config) -> Self {
        Self { forge, bots: &config.forge.bots, known: RefCell::default() }
    }

    pub async fn has(&self, user: &User) -> Result<bool> {
        Ok(self.ask(user).await? == Some(true))
    }

    /// `None` if the forge will not say.
    async fn ask(&self, User { login }: &User) -> Result<Option<bool>> {
        // GitHub's pages show a bot's name without the ending that its login has.
        let names = [login.as_str(), login.trim_end_matches("[bot]")];
        if self.bots.iter().any(|bot| names.iter().any(|name| bot.eq_ignore_ascii_case(name))) {
            return Ok(Some(true));
        } else if login.is_empty() || login.ends_with("[bot]") {
            return Ok(Some(false));
        } else if let Some(&known) = self.known.borrow().get(login) {
            return Ok(known);
        }
        let answer = self.forge.may_write(login).await?;
        self.known.borrow_mut().insert(login.clone(), answer);
        Ok(answer)
    }
}

impl Reference {
    pub(super) async fn ticket(&self, repo: &Repo, config: &Config) -> Result<Ticket> {
        let forge = self.forge(repo, config).await?;
        let issue = forge.issue(self.number).await?;
        if issue.pull_request.is_some() {
            return Err(Error::usage(format!("{} is a pull request", issue.html_url))
                .hint("`spar review` takes those"));
        }
        named_by_the_user(repo, &*forge, config, issue).await
    }
}

/// For issues that the user has chosen, by a label or a search.
pub async fn tickets(repo: &Repo, config: &Config, issues: Vec<Issue>) -> Result<Vec<Ticket>> {
    let mut tickets = Vec::new();
    let mut forges = HashMap::new();
    for issue in issues {
        let reference = Reference::parse(&issue.html_url)
            .ok_or_else(|| Error::failure("an issue has no address"))?;
        // On GitHub, a search can name other projects too.
        let project = reference.project.filter(|_| config.forge.kind == ForgeKind::Github);
        let forge = match forges.entry(project.as_ref().map(|project| project.path.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Reference { project, ..reference }.forge(repo, config).await?)
            }
        };
        tickets.push(named_by_the_user(repo, &**forge, config, issue).await?);
    }
    Ok(tickets)
}

/// A forge tells only those who can push who else can. Anyone else gets every comment, marked.
async fn named_by_the_user(
    repo: &Repo,
    forge: &dyn Forge,
    config: &Config,
    issue: Issue,
) -> Result<Ticket> {
    let writers = Writers::new(forge, config);
    let mut comments = Vec::new();
    for comment in if issue.comments > 0 { forge.comments(issue.number).await? } else { Vec::new() }
    {
        match writers.ask(&comment.author()).await? {
            _ if comment.is_spars() => {}
            Some(false) => {}
            Some(true) => comments.push((comment, true)),
            None => {
                let is_member =
                    ["OWNER", "MEMBER", "COLLABORATOR"].contains(&&*comment.author_association);
                comments.push((comment, is_member));
            }
        }
    }
    let origin = if comments.iter().all(|(_, is_maintainer)| *is_maintainer) {
        origin(repo, forge, config, issue.user.as_ref()).await
    } else {
        Origin::Stranger
    };
    Ok(Ticket { origin, ..ticket_of(forge, issue, &comments)? })
}

/// The origin of what `author` wrote on `forge`. If that cannot be learnt, they are a stranger.
pub(super) async fn origin(
    repo: &Repo,
    forge: &dyn Forge,
    config: &Config,
    author: Option<&User>,
) -> Origin {
    let Some(author) = author else { return Origin::Stranger };
    if forge.may_write(&author.login).await.ok() != Some(Some(true)) {
        return Origin::Stranger;
    }
    // Anyone can write to a project of their own.
    let project = forge.api().project();
    let ours = super::of(repo, config).await;
    let is_ours = ours.is_ok_and(|ours| {
        let ours = ours.api().project();
        let is_there =
            project.gitea.is_some() || project.host.is_none() || project.host == ours.host;
        ours.path.eq_ignore_ascii_case(&project.path) && ours.gitea == project.gitea && is_there
    });
    if is_ours { Origin::Trusted } else { Origin::Stranger }
}

/// With `comments`, and for each whether it is a maintainer's.
pub fn ticket_of(forge: &dyn Forge, issue: Issue, comments: &[(Comment, bool)]) -> Result<Ticket> {
    let body = with_assets(visible(&issue.body.unwrap_or_default()).trim().into(), &issue.assets);
    let mut text = format!("# {}\n\n{body}\n", visible(&issue.title));
    // Fenced, so that no comment can pass for the start of a maintainer's.
    text.extend(comments.iter().map(|(comment, is_maintainer)| {
        let author = comment.user.as_ref().map_or("a deleted account", |user| &user.login);
        let standing = if *is_maintainer { "a maintainer" } else { "not a maintainer" };
        let text = with_assets(visible(comment.text()), &comment.assets);
        format!("\n## Comment by {author}, {standing}\n\n{}\n", fenced(&text))
    }));
    let path = forge.api().project().path;
    let name = path.rsplit('/').next().unwrap_or_default();
    let ticket = Ticket::parse(&text, Some(&format!("{name}-{}", issue.number)))?;
    Ok(Ticket { issue: Some(issue.html_url), origin: Origin::Stranger, ..ticket })
}

/// `text`, with a link to each of `assets` that it does not mention.
fn with_assets(mut text: String, assets: &Option<Vec<Asset>>) -> String {
    for Asset { name, uuid, .. } in assets.iter().flatten() {
        if !text.contains(uuid) {
            text += &format!("\n\nAttached: [{}](/attachments/{uuid})", headline(name, 100));
        }
    }
    text
}

/// The issues that have all of `labels`, oldest first. Gitea lists every issue for a label that it does not know.
pub(super) fn having(mut issues: Vec<Issue>, labels: &[String]) -> Vec<Issue> {
    let has =
        |issue: &Issue, label: &String| issue.labels.iter().flatten().any(|own| own.is(label));
    issues.retain(|issue| {
        issue.pull_request.is_none() && labels.iter().all(|label| has(issue, label))
    });
    issues.sort_by_key(|issue| issue.number);
    issues
}
