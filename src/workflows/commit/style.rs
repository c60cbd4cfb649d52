//! What the subjects of a repository's commits have in common.

use spar_actors::{prompts::fenced, secrets::redact};

use crate::{
    inputs::text::headline,
    macros::regex,
    model::git::{CommitStyle, Prefix},
};

pub const WIDTH: usize = 72;
/// Fewer commits than this show no style.
const MIN_SAMPLE: usize = 2;

impl CommitStyle {
    /// What most of `subjects` have in common.
    pub fn of(subjects: &[String]) -> Self {
        let is_by_hand = |subject: &&String| {
            !regex!(r"^(Merge |Revert |Bump |v?\d|\[pre-commit|Initial commit)").is_match(subject)
        };
        let all: Vec<_> =
            subjects.iter().filter(is_by_hand).map(|subject| (subject, split(subject))).collect();
        let most = |count: usize| count >= MIN_SAMPLE && 2 * count > all.len();
        let with = |prefixes: &[Prefix]| {
            all.iter().filter(|(_, (prefix, ..))| prefixes.contains(prefix)).count()
        };
        let prefix = [Prefix::Type, Prefix::Key, Prefix::KeyInBrackets]
            .into_iter()
            .find(|&prefix| most(with(&[prefix])));
        // An area may be called `docs` or `test` too.
        let prefix = prefix
            .or(most(with(&[Prefix::Area, Prefix::Type])).then_some(Prefix::Area))
            .unwrap_or_default();
        let words = || all.iter().map(|(_, (.., words))| words);
        let style = Self {
            prefix,
            is_lower_case: most(
                words().filter(|words| words.starts_with(char::is_lowercase)).count(),
            ),
            has_full_stop: most(words().filter(|words| words.ends_with('.')).count()),
            examples: Vec::new(),
        };
        let examples = all.iter().filter(|(_, (own, ..))| *own == prefix && prefix != Prefix::None);
        Self {
            examples: examples
                .take(3)
                .map(|(subject, _)| redact(headline(subject, WIDTH)))
                .collect(),
            ..style
        }
    }

    /// What a writing agent is told of it. The lead sees to letter case and full stops by itself.
    pub fn for_prompt(&self) -> Option<String> {
        let examples = fenced(&self.examples.join("\n"));
        (!self.examples.is_empty())
            .then(|| format!("Commit subjects here look like this:\n{examples}"))
    }
}

/// The kind of its prefix, that prefix, and the rest.
pub fn split(subject: &str) -> (Prefix, &str, &str) {
    let forms = [
        (
            Prefix::Type,
            regex!(
                r"^(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\([^)]*\))?!?: "
            ),
        ),
        (Prefix::KeyInBrackets, regex!(r"^\[[A-Z][A-Z0-9]+-\d+\]:? ")),
        (Prefix::Key, regex!(r"^[A-Z][A-Z0-9]+-\d+:? ")),
        (Prefix::Area, regex!(r"^[\w./*-]+(, ?[\w./*-]+)*: ")),
    ];
    let found = forms.iter().find_map(|(prefix, form)| Some((*prefix, form.find(subject)?.end())));
    let (prefix, end) = found.unwrap_or_default();
    (prefix, &subject[..end], &subject[end..])
}
