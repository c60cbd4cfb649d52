//! Tickets: Markdown or text, with an id.

use std::path::Path;

use spar_actors::secrets::redact;

use super::{front_matter::FrontMatter, globs, plan::listed_files, text};
use crate::{
    error::{Error, Result},
    model::{
        settings::Protection,
        task::{Origin, Ticket},
    },
};

const MAX_ID: usize = 100;
const MAX_SLUG: usize = 48;

impl Ticket {
    /// Reads a file, or stdin for `-`. `what` names it in errors.
    pub fn read(what: &str, path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::parse(&text::read(&format!("{what} on stdin"), std::io::stdin())?, None);
        }
        // OpenSpec and Spec Kit give every plan the same name, in a folder that has the real one.
        let folder = path.parent().and_then(Path::file_name).filter(|_| path.ends_with("tasks.md"));
        let stem = folder.or(path.file_stem()).map(|stem| stem.to_string_lossy());
        let ticket = Self::parse(&text::read_file(what, path)?, stem.as_deref())
            .map_err(|error| error.at(path.display()))?;
        // A pipe, as in `<(gh issue view 1)`, may carry anyone's words.
        Ok(if path.is_file() { ticket.own(path.parent().unwrap_or(path)) } else { ticket })
    }

    /// The id is the front matter's, else `stem`, else made from the title.
    pub fn parse(source: &str, stem: Option<&str>) -> Result<Self> {
        // Text that was saved from a terminal has colour codes in its headings.
        let text = redact(text::normalise(&console::strip_ansi_codes(source)));
        let (front, body) = FrontMatter::split(&text);
        let field = |name| front.text(name);
        let first_line =
            body.lines().map(|line| line.trim().trim_start_matches('#')).find(|l| !l.is_empty());
        let Some(title) = field("title").or(first_line) else {
            return Err(Error::usage("the ticket is empty").hint("say what should be done"));
        };
        let title = text::headline(title, 72);
        let id = field("id").or(stem).map_or_else(|| slug(&title), String::from);
        Ok(Self { id: tidy(&id), title, text, issue: None, origin: Origin::Trusted, folder: None })
    }

    /// As text from the user's own file in `folder`.
    pub fn own(self, folder: &Path) -> Self {
        Self { origin: Origin::LocalFile, folder: Some(Path::new(".").join(folder)), ..self }
    }

    pub fn named(self, id: &str) -> Result<Self> {
        match tidy(&redact(id)) {
            id if id.is_empty() => Err(Error::usage("the ticket's id is empty")),
            id => Ok(Self { id, ..self }),
        }
    }

    /// Adds what its front matter allows and the files that it lists, if it is the user's own file.
    pub fn grant(&self, protection: &mut Protection) -> Result<()> {
        if self.origin != Origin::LocalFile {
            return Ok(());
        }
        let allow = FrontMatter::split(&self.text).0.list("allow").unwrap_or_default();
        globs(&allow).map_err(|error| {
            Error::usage(format!("`allow` in the ticket's front matter: {error}")).caused_by(error)
        })?;
        protection.allowed.extend(allow);
        protection.listed = listed_files(&self.text);
        // An invalid glob, such as `app/[id.tsx`, would spoil the rest.
        protection.listed.retain(|path| globs(std::slice::from_ref(path)).is_ok());
        Ok(())
    }

    /// The tickets that its front matter says it builds on.
    pub fn depends_on(&self) -> Vec<String> {
        let (front, _) = FrontMatter::split(&self.text);
        ["depends_on", "depends-on", "dependsOn"]
            .iter()
            .flat_map(|key| front.list(key))
            .flatten()
            .collect()
    }

    /// The id in a form that is safe in a branch name or a path.
    pub fn slug(&self) -> String {
        slug(&self.id)
    }
}

/// The log's lines are split at `|`.
fn tidy(id: &str) -> String {
    text::headline(&id.replace('|', "-"), MAX_ID)
}

pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    match slug[..slug.floor_char_boundary(MAX_SLUG)].trim_end_matches('-') {
        "" => "ticket".into(),
        slug => slug.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_titles_and_slugs() {
        for (source, stem, expected) in [
            ("# Add it\n\nPlease.", Some("app-1"), ["app-1", "Add it", "app-1"]),
            (
                "\u{feff}\r\n---\r\nID : \"APP 7\"\r\n---\r\n\r\nFix it",
                Some("x"),
                ["APP 7", "Fix it", "app-7"],
            ),
            ("---\nid: 12 # from the tracker\ntitle: 'A: b'\n---\n", None, ["12", "A: b", "12"]),
            (
                "Fix the café's menu!",
                None,
                ["fix-the-café-s-menu", "Fix the café's menu!", "fix-the-café-s-menu"],
            ),
            ("---\nid: ../--x.lock|$(y)\n---\nz", None, ["../--x.lock-$(y)", "z", "x-lock-y"]),
            ("???", None, ["ticket", "???", "ticket"]),
        ] {
            let ticket = Ticket::parse(source, stem).unwrap();
            assert_eq!([&ticket.id, &ticket.title, &ticket.slug()], expected);
        }
        assert!(Ticket::parse("---\nid: a\n---\n \n", None).is_err());
    }
}
