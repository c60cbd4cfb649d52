//! The texts that agents work from. Each is a file in the checkout, and small ones are pasted too.

use std::fmt::Write;

use spar_actors::{briefing::Exhibit, prompts::fenced, secrets::redact};
use spar_mailbox_schemas::Document;

use crate::{
    inputs::config::Handoff,
    lead::{Job, progress::Work},
    repo::PAPERS,
};

/// With `handoff = "auto"`, a longer text goes by file.
const PASTE_LIMIT: usize = 32 << 10;
/// A longer file of conventions is named in the brief, not copied into it.
const CONVENTIONS_LIMIT: usize = 8 << 10;

#[derive(Clone)]
pub struct Paper {
    pub title: String,
    pub name: String,
    pub text: String,
}

pub fn file_name(document: Document) -> String {
    format!("{document}.md")
}

/// Where a document is, from any of the run's checkouts.
pub fn path_of(document: Document) -> String {
    format!("{PAPERS}/{}", file_name(document))
}

impl Paper {
    pub fn new(title: &str, name: &str, text: impl Into<String>) -> Self {
        Self { title: title.into(), name: name.into(), text: text.into() }
    }

    pub fn exhibit(&self, handoff: Handoff) -> Exhibit {
        let pasted = match handoff {
            Handoff::Auto => self.text.len() <= PASTE_LIMIT,
            Handoff::Inline => true,
            Handoff::Files => false,
        };
        let path = format!("{PAPERS}/{}", self.name);
        Exhibit { title: self.title.clone(), path, text: pasted.then(|| self.text.clone()) }
    }
}

impl Job {
    /// The ticket, the project's conventions and its checks.
    pub fn brief(&self) -> String {
        let mut brief = format!(
            "# Brief for {}\n\n## Ticket\n\n{}\n\n## Checks\n\n",
            self.ticket.id,
            fenced(&self.ticket.text)
        );
        let checks = self.required_checks();
        for (name, command) in &checks {
            let _ = writeln!(brief, "- {name}: `{command}`");
        }
        if checks.is_empty() {
            brief += "The lead runs none.\n";
        }
        brief += "\n## Conventions\n";
        for (name, text) in &self.conventions {
            let _ = match text.len() {
                ..=CONVENTIONS_LIMIT => write!(brief, "\nFrom `{name}`:\n\n{}\n", fenced(text)),
                _ => write!(brief, "\nRead `{name}`.\n"),
            };
        }
        if self.conventions.is_empty() {
            brief += "\nThe project states none, so follow the code that is there.\n";
        }
        redact(brief)
    }

    /// The brief, and the documents that exist so far.
    pub(in crate::lead) fn papers(&self, work: &Work) -> Vec<Paper> {
        let documents = [(Document::Spec, "The spec"), (Document::Plan, "The plan")].into_iter();
        let documents = documents.filter_map(|(document, title)| {
            Some(Paper::new(title, &file_name(document), work.document(document)?))
        });
        [Paper::new("The brief", "brief.md", self.brief())].into_iter().chain(documents).collect()
    }
}
