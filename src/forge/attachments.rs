//! An issue's attachments. They are fetched from its own forge, and no other address ever is.

use super::Reference;
use crate::{
    error::Result,
    inputs::config::Config,
    macros::regex,
    model::{forge::Project, task::Ticket},
    repo::Repo,
};

/// Each link in an issue's `ticket` that is to an attachment, with the content of the first `limit`.
pub async fn attachments(
    repo: &Repo,
    config: &Config,
    ticket: &Ticket,
    limit: usize,
) -> Result<Vec<(String, Option<Result<Vec<u8>>>)>> {
    // Comments are fenced, so a parser of Markdown would not see their links.
    let links = regex!(
        r#"[^\s()<>"'\[\]]*(attachments|/assets|/files|githubusercontent\.com)/[^\s()<>"'\[\]]*\w"#
    );
    let mut links = links.find_iter(&ticket.text).map(|link| link.as_str()).peekable();
    let issue = ticket.issue.as_deref().unwrap_or_default();
    let reference = Reference::parse(issue);
    let Some(reference) = reference.filter(|_| links.peek().is_some()) else {
        return Ok(Vec::new());
    };
    let forge = reference.forge(repo, config).await?;
    let mut all = Vec::<(String, _)>::new();
    for link in links {
        let is_new = all.iter().all(|(old, _)| old != link);
        let Some(address) = address(&forge.api().project(), issue, link).filter(|_| is_new) else {
            continue;
        };
        let content =
            if all.len() < limit { Some(forge.api().download(&address).await) } else { None };
        all.push((link.into(), content));
    }
    Ok(all)
}

/// Where the forge of the `issue` at that address has the file that `link` names, if that is an attachment.
fn address(project: &Project, issue: &str, link: &str) -> Option<String> {
    if let Some(url) = &project.gitea {
        // Its pages may be known by another address than its API, so only the id is taken.
        let found = regex!(r"(?:^|/)attachments/([0-9a-f-]{36})$").captures(link)?;
        return Some(format!("{url}/attachments/{}", &found[1]));
    }
    if regex!(r"^https://(private-)?user-images\.githubusercontent\.com/").is_match(link) {
        return Some(link.into());
    }
    let path = link.strip_prefix(regex!(r"^https?://[^/]+/").find(issue)?.as_str())?;
    let own = path.strip_prefix("user-attachments").or(path.strip_prefix(&project.path))?;
    regex!(r"^/(assets/(\d+/)?[0-9a-f-]{36}|files/\d+/\w[\w.%+-]*)$")
        .is_match(own)
        .then(|| link.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_forge_itself_is_asked() {
        const ISSUE: &str = "https://github.com/o/n/issues/1";
        const ID: &str = "0a1b2c3d-0000-4000-8000-000000000000";
        let github = Project { host: Some("github.com".into()), path: "o/n".into(), gitea: None };
        for (link, expected) in [
            ("https://github.com/user-attachments/assets/ID", true),
            ("https://github.com/user-attachments/files/12/a.log", true),
            ("https://github.com/o/n/assets/7/ID", true),
            ("https://user-images.githubusercontent.com/7/a.png", true),
            ("https://github.com/o/private/files/12/a.log", false),
            ("https://github.com/user-attachments/files/12/../../../o/private", false),
            ("https://github.com.x.test/user-attachments/assets/ID", false),
            ("https://github.com@x.test/user-attachments/assets/ID", false),
            ("http://github.com/user-attachments/assets/ID", false),
        ] {
            assert_eq!(
                address(&github, ISSUE, &link.replace("ID", ID)).is_some(),
                expected,
                "{link}"
            );
        }
        let gitea = Project { gitea: Some("http://git.test".into()), ..github };
        for link in ["/attachments/ID", "attachments/ID", "https://x.test/o/n/attachments/ID"] {
            let found = address(&gitea, "", &link.replace("ID", ID));
            assert_eq!(found, Some(format!("http://git.test/attachments/{ID}")));
        }
        assert_eq!(address(&gitea, "", "/attachments/../api/v1/user"), None);
    }
}
