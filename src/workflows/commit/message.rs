//! Wording a commit. The agent's summary gives its subject and body.

use spar_mailbox_schemas::{Cause, Finding};

use super::style::{WIDTH, has_type};
use crate::{
    forge::inert::inert,
    inputs::text::headline,
    model::{git::CommitStyle, task::Task},
};

const MAX_BODY: usize = 4000;

#[derive(Clone)]
pub struct CommitMessage {
    subject: String,
    body: String,
    /// Its type, for a repository that uses Conventional Commits. With none, the subject is used as it stands.
    kind: Option<&'static str>,
}

impl CommitMessage {
    pub fn own(subject: &str) -> Self {
        Self { subject: subject.into(), body: String::new(), kind: Some("chore") }
    }

    pub fn of_ticket(title: &str, summary: &str) -> Self {
        Self::of_summary(summary, title, "feat")
    }

    /// A plan may give a task its subject.
    pub fn of_task(task: &Task, summary: &str) -> Self {
        match &task.commit_message {
            Some(subject) => Self { subject: subject.clone(), body: summary.into(), kind: None },
            None if task.title.is_empty() => {
                Self::of_ticket(&format!("Do task {}", task.id), summary)
            }
            None => Self::of_ticket(&task.title, summary),
        }
    }

    /// For the edits that answer `findings`.
    pub fn of_revision(cause: Cause, findings: &[Finding], summary: &str) -> Self {
        let fallback = match (cause, findings.first()) {
            (Cause::Remark, Some(remark)) => return Self::of_ticket(&remark.issue, summary),
            (Cause::Conflict, _) => "Resolve the conflicts with the base",
            (Cause::Review, _) => "Fix what the review found",
            (Cause::Note, _) => "Test the new code",
            _ => "Fix what the checks found",
        };
        Self::of_summary(summary, fallback, "fix")
    }

    /// For all of a run, from the subject and body of each of its commits.
    pub fn of_squash(title: &str, commits: &[(String, String)]) -> Self {
        let part = |(subject, body): &(String, String)| {
            format!("* {subject}\n\n{body}").trim_end().to_owned()
        };
        let body = match commits {
            [(_, body)] => body.clone(),
            _ => commits.iter().map(part).collect::<Vec<_>>().join("\n\n"),
        };
        match commits {
            [(subject, _)] => Self { subject: subject.clone(), body, kind: None },
            [(subject, _), ..] if title.is_empty() => {
                Self { subject: subject.clone(), body, kind: None }
            }
            _ => Self { body, ..Self::of_ticket(title, "") },
        }
    }

    /// A summary that begins with no subject line gets `fallback`.
    fn of_summary(summary: &str, fallback: &str, kind: &'static str) -> Self {
        let own = summary.trim().split_once("\n\n").filter(|(first, _)| is_subject(first));
        let (subject, body) = own.unwrap_or((fallback, summary));
        Self { subject: subject.into(), body: body.into(), kind: Some(kind) }
    }

    /// With the message that the implementer gives after a hook refused this one, if it gives any.
    pub fn reworded(self, summary: &str) -> Self {
        match summary.trim().split_once('\n').unwrap_or((summary, "")) {
            (subject, body) if is_subject(subject) && !subject.ends_with('.') => {
                Self { subject: inert(subject), body: body.into(), kind: None }
            }
            _ => self,
        }
    }

    /// The whole message.
    pub fn in_style(&self, style: &CommitStyle) -> String {
        let subject = match self.kind {
            None => self.subject.trim().into(),
            Some(kind) => {
                let mut line = inert(&headline(&self.subject, 200));
                if style.is_conventional() && !has_type(&line) {
                    // commitlint refuses a capital letter there.
                    let (first, rest) = line.split_at(line.ceil_char_boundary(1));
                    line = format!("{kind}: {}{rest}", first.to_lowercase());
                }
                let first = textwrap::wrap(&line, WIDTH).into_iter().next().unwrap_or_default();
                first.trim_end_matches(['.', ',', ':', ';']).to_owned()
            }
        };
        let body = inert(self.body.trim());
        let options = textwrap::Options::new(WIDTH)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let body = textwrap::fill(&body[..body.floor_char_boundary(MAX_BODY)], options);
        format!("{subject}\n\n{body}").trim_end().into()
    }
}

/// One short line of several words, and no Markdown heading.
fn is_subject(text: &str) -> bool {
    !text.contains('\n')
        && !text.starts_with(['#', '*'])
        && text.split_whitespace().count() >= 2
        && text.chars().count() <= WIDTH
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::inert::without_mentions;

    fn worded(summary: &str, history: &str) -> String {
        let subjects: Vec<_> = history.split("; ").map(String::from).collect();
        CommitMessage::of_ticket("Add a greeting", summary).in_style(&CommitStyle::of(&subjects))
    }

    #[test]
    fn the_subject_is_the_agent_s_or_else_the_ticket_s() {
        let conventional = "feat(x): add a; Merge x; Merge y; chore: drop b; Other";
        for (summary, history, expected) in [
            ("cli: greet by name\n\nWhy.", "", "cli: greet by name\n\nWhy."),
            ("It greets. It did not.", "", "Add a greeting\n\nIt greets. It did not."),
            ("## All done\n\nIt greets.", "", "Add a greeting\n\n## All done\n\nIt greets."),
            ("fix(cli): greet\n\nWhy.", conventional, "fix(cli): greet\n\nWhy."),
            ("Done.", conventional, "feat: add a greeting\n\nDone."),
            ("Done.", "Add a; fix: b; Drop c", "Add a greeting\n\nDone."),
        ] {
            assert_eq!(worded(summary, history), expected);
        }
    }

    #[test]
    fn an_agent_s_words_stay_words() {
        let summary = format!(
            "Fix #7 at last [skip ci]\n\nCloses o/r#8.\x1b[0m\nSigned-off-by: A <a@b>\n{}",
            "word ".repeat(2000)
        );
        let text = worded(&summary, "");
        assert!(
            text.starts_with(
                "Fix issue #7 at last (skip ci)\n\nCloses issue o/r#8.[0m\nSigned-off-by A"
            ),
            "{text}"
        );
        assert_eq!(without_mentions("@a (@b) c@d").replace('\u{2060}', "_"), "@_a (@_b) c@d");
        assert!(text.len() < MAX_BODY + 100 && text.lines().all(|line| line.len() <= WIDTH));
    }
}
