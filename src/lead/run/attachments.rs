//! The texts that agents work from. Each is a file in the checkout, and small ones are pasted too.

use std::fmt::Write;

use spar_actors::{briefing, prompts::fenced, secrets::redact};
use spar_mailbox_schemas::{Document, Role};

use crate::{
    lead::{Job, progress::Work},
    model::{settings::Handoff, task::Task},
    repo::ATTACHMENTS,
};

/// With `handoff = "auto"`, a longer text goes by file.
const PASTE_LIMIT: usize = 32 << 10;
/// A longer file of conventions is named in the brief, not copied into it.
const CONVENTIONS_LIMIT: usize = 8 << 10;

#[derive(Clone)]
pub struct Attachment {
    pub title: String,
    pub name: String,
    pub text: String,
    /// Whether it is only pointed to, however short it is.
    pub is_background: bool,
}

pub fn file_name(document: Document) -> String {
    format!("{document}.md")
}

/// Where a document is, from any of the run's checkouts.
pub fn path_of(document: Document) -> String {
    format!("{ATTACHMENTS}/{}", file_name(document))
}

impl Attachment {
    pub fn new(title: &str, name: &str, text: impl Into<String>) -> Self {
        Self { title: title.into(), name: name.into(), text: text.into(), is_background: false }
    }

    pub fn for_prompt(&self, handoff: Handoff) -> briefing::Attachment {
        let pasted = match handoff {
            _ if self.is_background => false,
            Handoff::Auto => self.text.len() <= PASTE_LIMIT,
            Handoff::Inline => true,
            Handoff::Files => false,
        };
        let path = format!("{ATTACHMENTS}/{}", self.name);
        briefing::Attachment {
            title: self.title.clone(),
            path,
            text: pasted.then(|| self.text.clone()),
        }
    }
}

/// The brief, the documents that exist so far, and the workers' reports, as `reader` gets them.
pub fn attachments(brief: &str, work: &Work, reader: Role) -> Vec<Attachment> {
    let document = |document, title| {
        Some(Attachment::new(title, &file_name(document), work.document(document)?))
    };
    // A worker's task and a reviewer's constraints are pasted. The rest would only crowd them.
    let plan = document(Document::Plan, "The plan").map(|plan| Attachment {
        is_background: matches!(reader, Role::Worker | Role::Reviewer),
        ..plan
    });
    let reports = work.reports.iter().map(|(name, text)| Attachment {
        is_background: true,
        ..Attachment::new("A worker's own report", name, text)
    });
    let brief = Attachment::new("The brief", "brief.md", brief);
    [Some(brief), document(Document::Spec, "The spec"), plan]
        .into_iter()
        .flatten()
        .chain(reports)
        .collect()
}

impl Job {
    /// The ticket, the project's conventions and its checks.
    pub fn brief(&self) -> String {
        let ticket = match self.options.has_plan {
            true => format!("Carry out the plan in `{}`.", path_of(Document::Plan)),
            false => fenced(&self.ticket.text),
        };
        let mut brief =
            format!("# Brief for {}\n\n## Ticket\n\n{ticket}\n\n## Checks\n\n", self.ticket.id);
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

    /// The ticket as a task, for a run that has no plan.
    pub(in crate::lead) fn as_task(&self) -> Task {
        let ticket = &self.ticket;
        let text = match ticket.text.len() {
            ..=PASTE_LIMIT => ticket.text.trim().into(),
            _ => format!("{}\n\nThe whole ticket is in `{ATTACHMENTS}/brief.md`.", ticket.title),
        };
        Task { id: "1".into(), title: ticket.title.clone(), text, ..Task::default() }
    }
}
