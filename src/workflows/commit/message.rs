//! Wording a commit: what was done, in the repository's own style, with the agent's summary as its body.

use spar_mailbox_schemas::Finding;

use super::style::{WIDTH, split};
use crate::{
    ecosystems::test_files::is_test_input,
    forge::inert::inert,
    inputs::text::headline,
    macros::regex,
    model::{
        finding::{CONFLICT, REMARK, Source},
        git::{CommitStyle, Prefix},
        task::Task,
    },
};

const MAX_BODY: usize = 4000;
#[derive(Clone)]
pub struct CommitMessage {
    subject: String,
    body: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The subject says which.
    Work,
    Fix,
    /// The lead's own.
    Chore,
    /// It is used as it stands.
    Exact,
}

impl CommitMessage {
    pub fn own(subject: &str) -> Self {
        Self { subject: subject.into(), body: String::new(), kind: Kind::Chore }
    }

    /// A ticket's title is used only if it says what to do. Many say what is wrong.
    pub fn of_ticket(title: &str, summary: &str) -> Self {
        let is_bug = regex!(r"(?i)\b(fix|bug|crash|error|wrong|fail|broken|panic|incorrect|regression|raises|throws|n['’]t\b|not\b)").is_match(title);
        let fallback =
            if is_bug && !is_imperative(title) { format!("Fix \"{title}\"") } else { title.into() };
        let kind = if is_bug { Kind::Fix } else { Kind::Work };
        Self { kind, ..Self::of_summary(summary, Some(title), fallback) }
    }

    /// A plan gives each task its subject.
    pub fn of_task(task: &Task, summary: &str) -> Self {
        let (subject, kind) = match &task.commit_message {
            Some(message) => (message.clone(), Kind::Exact),
            None if task.title.is_empty() => {
                return Self::of_summary(summary, None, format!("Do task {}", task.id));
            }
            None => (task.title.clone(), Kind::Work),
        };
        Self { subject, body: summary.into(), kind }
    }

    /// For the edits that answer `findings`.
    pub fn of_revision(findings: &[Finding], summary: &str) -> Self {
        let Some(first) = findings.first() else {
            return Self::of_summary(summary, None, "Revise the work".into());
        };
        let place = first.location.split(':').next().unwrap_or_default();
        let fallback = match Source::of(first) {
            Source::Lead(REMARK) => return Self::of_ticket(&sentence(&first.issue), summary),
            Source::Lead(CONFLICT) => "Resolve the conflicts with the base".into(),
            Source::Lead("lost tests") => "Restore lost tests".into(),
            Source::Lead("protected paths") => "Undo the changes to protected paths".into(),
            Source::Lead("leftovers" | "size") => "Remove what belongs on no branch".into(),
            Source::Lead(check) => format!("Make the {check} check pass"),
            Source::Agent => format!("Fix {place}: {}", sentence(&first.issue)),
        };
        let is_lead = Source::of(first) != Source::Agent;
        let imperative = if is_lead { fallback.clone() } else { sentence(&first.suggestion) };
        Self {
            kind: Kind::Fix,
            ..Self::of_summary(
                summary,
                Some(&imperative)
                    .filter(|imperative| is_informative(imperative))
                    .map(|imperative| &**imperative),
                fallback,
            )
        }
    }

    /// For all of a run, from the subject and body of each of its commits.
    pub fn of_squash(title: &str, commits: &[(String, String)]) -> Self {
        match commits {
            [(subject, body)] => {
                Self { subject: subject.clone(), body: body.clone(), kind: Kind::Exact }
            }
            _ => {
                let part = |(subject, body): &(String, String)| match body.starts_with(subject) {
                    true => format!("* {body}"),
                    false => format!("* {subject}\n\n{body}").trim_end().into(),
                };
                let body = commits.iter().map(part).collect::<Vec<_>>().join("\n\n");
                match commits.first().filter(|_| !is_imperative(title)) {
                    Some((subject, _)) => {
                        Self { subject: subject.clone(), body, kind: Kind::Exact }
                    }
                    None => Self { body, ..Self::of_ticket(title, "") },
                }
            }
        }
    }

    /// The summary's own subject line, if it has one; else `imperative`, if that is one; else its first sentence.
    fn of_summary(summary: &str, imperative: Option<&str>, fallback: String) -> Self {
        let (first, rest) = summary.trim().split_once("\n\n").unwrap_or((summary, ""));
        let fits = |subject: &String| is_informative(subject) && subject.chars().count() <= WIDTH;
        let own = Some(tidy(first))
            .filter(|line| fits(line) && !rest.is_empty() && !first.contains('\n'));
        let (subject, body) = match own {
            Some(subject) => (subject, rest),
            None => {
                let (imperative, said) =
                    (imperative.filter(|imperative| is_imperative(imperative)), sentence(summary));
                (
                    imperative
                        .map(Into::into)
                        .or(is_informative(&said).then_some(said))
                        .unwrap_or(fallback),
                    summary,
                )
            }
        };
        Self { subject, body: body.into(), kind: Kind::Work }
    }

    /// With the message that the implementer gives after a hook refused this one, if it gives any.
    pub fn reworded(self, summary: &str) -> Self {
        let (subject, body) = summary.trim().split_once('\n').unwrap_or((summary, ""));
        let is_subject = is_informative(subject)
            && subject.chars().count() <= WIDTH
            && !subject.trim_end().ends_with('.');
        if is_subject {
            Self { subject: inert(subject), body: body.into(), kind: Kind::Exact }
        } else {
            self
        }
    }

    /// The whole message, for a commit on `ticket` that changes `paths`.
    pub fn in_style(&self, style: &CommitStyle, ticket: &str, paths: &[String]) -> String {
        let subject = match self.kind {
            Kind::Exact => self.subject.trim().into(),
            _ => self.styled(style, ticket, paths),
        };
        let body = inert(self.body.trim());
        let options = textwrap::Options::new(WIDTH)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let body = textwrap::fill(&body[..body.floor_char_boundary(MAX_BODY)], options);
        format!("{subject}\n\n{body}").trim_end().into()
    }

    fn styled(&self, style: &CommitStyle, ticket: &str, paths: &[String]) -> String {
        let subject = inert(&headline(&self.subject, 200));
        let (found, own, words) = split(&subject);
        let is_key = regex!(r"^[A-Za-z][A-Za-z0-9]+-\d+$").is_match(ticket);
        let prefix = match style.prefix {
            wanted if wanted == found && wanted != Prefix::None => own.into(),
            Prefix::Type => format!("{}: ", self.type_of(words, paths)),
            Prefix::Area if found == Prefix::None => {
                area(paths).map(|area| area + ": ").unwrap_or_default()
            }
            Prefix::Key if is_key => format!("{}: ", ticket.to_uppercase()),
            Prefix::KeyInBrackets if is_key => format!("[{}] ", ticket.to_uppercase()),
            // Agents write Conventional Commits out of habit.
            Prefix::None if found == Prefix::Type => String::new(),
            _ => own.into(),
        };
        let (first, rest) = words.split_at(words.chars().next().map_or(0, char::len_utf8));
        // A name from the code keeps its spelling.
        let is_word = regex!(r"^[A-Za-z][a-z]*( |$)").is_match(words);
        let first = match style.is_lower_case {
            true if is_word => first.to_lowercase(),
            false
                if is_word
                    && (is_imperative(words) || prefix.is_empty() && found == Prefix::Type) =>
            {
                first.to_uppercase()
            }
            _ => first.into(),
        };
        let line = format!("{prefix}{first}{rest}");
        let line = textwrap::wrap(&line, WIDTH - 1).into_iter().next().unwrap_or_default();
        line.trim_end_matches(['.', ',', ':', ';']).to_owned()
            + if style.has_full_stop { "." } else { "" }
    }

    fn type_of(&self, words: &str, paths: &[String]) -> &'static str {
        let all = |is: fn(&str) -> bool| !paths.is_empty() && paths.iter().all(|path| is(path));
        match self.kind {
            Kind::Chore => "chore",
            _ if all(|path| regex!(r"(?i)^docs?/|\.(md|rst|adoc)$").is_match(path)) => "docs",
            _ if all(is_test_input) => "test",
            _ if self.kind == Kind::Fix
                || regex!(r"(?i)^(fix|correct|prevent|avoid)").is_match(words) =>
            {
                "fix"
            }
            _ if regex!(r"(?i)^(refactor|rename|move|extract|simplify|split)").is_match(words) => {
                "refactor"
            }
            _ => "feat",
        }
    }
}

/// The folder that the changed source shares, or else the name of its first file.
fn area(paths: &[String]) -> Option<String> {
    let source: Vec<_> = paths.iter().filter(|path| !is_test_input(path)).collect();
    let first = std::path::Path::new(source.first().copied().or(paths.first())?);
    let shared = first
        .ancestors()
        .skip(1)
        .find(|folder| source.iter().all(|path| std::path::Path::new(path).starts_with(folder)))?;
    let shared = ["src", "lib", "pkg"]
        .iter()
        .find_map(|top| shared.strip_prefix(top).ok())
        .unwrap_or(shared);
    Some(
        Some(shared.as_os_str())
            .filter(|name| !name.is_empty())
            .or(first.file_stem())?
            .to_string_lossy()
            .into(),
    )
}

/// Whether it begins with a verb that asks for a change.
fn is_imperative(text: &str) -> bool {
    let verbs = regex!(
        r"(?ix)^(accept|add|allow|avoid|bump|change|check|convert|cover|create|delete|deprecate|disable|document|drop|enable|ensure|
        expose|extract|fix|handle|implement|improve|introduce|keep|let|make|migrate|move|prevent|raise|refactor|reject|remove|rename|
        replace|resolve|restore|return|show|simplify|split|stop|support|undo|update|upgrade|use|validate)\s"
    );
    verbs.is_match(split(text).2)
}

/// Whether it says more than that the work is done.
fn is_informative(text: &str) -> bool {
    let empty = regex!(
        r"(?i)^(all |the )?(task |work |ticket )?(is |was )?(done|complete|finished|revised)|^(address|fix|implement|complete|resolve|handle)\w* (all )?(of )?(the )?(\w+('s)? )?(findings?|ticket|task|feedback|it|this)\W*$"
    );
    text.split_whitespace().count() >= 2 && !empty.is_match(text)
}

/// The first of `text`, as a subject.
fn sentence(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    tidy(regex!(r"[.!?] +[A-Z]").find(line).map_or(line, |end| &line[..end.start()]))
}

fn tidy(line: &str) -> String {
    let line = headline(line, 200);
    let line = regex!(r"^([#*-]+ *)?((?i:subject|summary):\** +)?").replace(&line, "");
    let line = regex!(r"^I(?:['’]ve| have)? +([a-z])")
        .replace(&line, |found: &regex_lite::Captures| found[1].to_uppercase());
    line.trim_end_matches(['.', '*', ':']).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{forge::inert::without_mentions, model::finding::lead_finding};

    fn worded(message: &CommitMessage, history: &str) -> String {
        let subjects: Vec<_> = history.split("; ").map(String::from).collect();
        let paths = ["src/net/dial.go".into(), "src/net/dial_test.go".into()];
        message.in_style(&CommitStyle::of(&subjects), "app-12", &paths)
    }

    #[test]
    fn a_subject_says_what_was_done() {
        for (title, summary, expected) in [
            (
                "Crash on None",
                "Return 0 for None\n\nIt raised before.",
                "Return 0 for None\n\nIt raised before.",
            ),
            (
                "Crash on None",
                "I made it return 0. It raised.",
                "Made it return 0\n\nI made it return 0. It raised.",
            ),
            ("Crash on None", "Done.", "Fix \"Crash on None\"\n\nDone."),
            (
                "Add a greeting",
                "Greets whoever arrives.",
                "Add a greeting\n\nGreets whoever arrives.",
            ),
            (
                "Add a greeting",
                "## Task complete\n\nIt greets.",
                "Add a greeting\n\n## Task complete\n\nIt greets.",
            ),
            ("x", "feat(cli): greet by name\n\nWhy.", "Greet by name\n\nWhy."),
            ("x", "parse_url accepts None\n\nWhy.", "parse_url accepts None\n\nWhy."),
        ] {
            assert_eq!(worded(&CommitMessage::of_ticket(title, summary), ""), expected);
        }
        let mut finding = lead_finding("lint", "It fails.", "Find the cause.");
        let revised = |finding: &Finding, summary| {
            worded(&CommitMessage::of_revision(std::slice::from_ref(finding), summary), "")
        };
        assert_eq!(revised(&finding, "Revised."), "Make the lint check pass\n\nRevised.");
        (finding.location, finding.suggestion) = ("a.py:3".into(), "Handle it.".into());
        assert!(
            revised(&finding, "Addressed the review's findings.")
                .starts_with("Fix a.py: It fails\n")
        );
    }

    #[test]
    fn it_follows_the_repository() {
        for (history, expected) in [
            ("Add a; fix: b; Drop c", "Return 0 for None"),
            ("add a; drop b; Merge x; Merge y; v1.2", "return 0 for None"),
            ("Add a.; Drop b.", "Return 0 for None."),
            ("feat(x): add a; chore: drop b; Other", "fix: return 0 for None"),
            ("http: add a; docs: drop b; os/exec: fix c", "net: return 0 for None"),
            ("APP-1: Add a; APP-2 Drop b", "APP-12: Return 0 for None"),
            ("[APP-1] Add a; [APP-2] Drop b", "[APP-12] Return 0 for None"),
        ] {
            let message = CommitMessage::of_ticket("Crash on None", "Return 0 for None\n\nWhy.");
            assert_eq!(worded(&message, history), format!("{expected}\n\nWhy."));
        }
    }

    #[test]
    fn an_agent_s_words_stay_words() {
        let summary = format!(
            "Fix #7 at last [skip ci]\n\nCloses o/r#8.\x1b[0m\nSigned-off-by: A <a@b>\n{}",
            "word ".repeat(2000)
        );
        let text = worded(&CommitMessage::of_ticket("x", &summary), "");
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
