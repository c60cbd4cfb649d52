//! Checking what the critic cites: the ticket's words, and the tests.

use std::collections::BTreeSet;

use crate::{
    ecosystems::source::test_name,
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

/// Whether `text` has the words of `quote`, however they are wrapped or marked up. An ellipsis stands for any.
pub fn is_quoted(text: &str, quote: &str) -> bool {
    let text = plain(text);
    let mut at = 0;
    let mut parts =
        regex!(r"\[?(\.\.\.|…)\]?").split(quote).map(plain).filter(|it| !it.is_empty()).peekable();
    parts.peek().is_some()
        && parts
            .all(|part| text[at..].find(&part).inspect(|found| at += found + part.len()).is_some())
}

pub fn plain(text: &str) -> String {
    let text = regex!(r"(?m)^[ \t>]*(([-+*]|\d+\.) +(\[.\] )?)?").replace_all(text, "");
    let text = text.replace(|c| "`*_\\\"'“”‘’".contains(c), "").to_lowercase();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    words.trim_matches(['.', ',', ';', ':', ' ']).into()
}

/// The ids that are `cited` and passed. There are none if one of them failed.
pub fn passing(cited: &[String], now: &TestResults) -> Vec<String> {
    let ids: BTreeSet<_> = cited.iter().flat_map(|one| meant_by(one, now)).collect();
    if ids.iter().any(|id| now.is(id, TestOutcome::Failed)) {
        Vec::new()
    } else {
        ids.into_iter().filter(|id| now.is(id, TestOutcome::Passed)).cloned().collect()
    }
}

/// The test with this id and its cases, or else the only one that it can be another spelling of.
fn meant_by<'a>(cited: &str, now: &'a TestResults) -> Vec<&'a String> {
    let cited = cited.trim().trim_matches('`').trim_start_matches("./");
    let is_case = |id: &&String| {
        id.strip_prefix(cited).is_some_and(|rest| regex!(r"^($|\[| #\d+$)").is_match(rest))
    };
    let exact: Vec<_> = now.tests.keys().filter(is_case).collect();
    if !exact.is_empty() {
        return exact;
    }
    let words = |text: &'_ str| -> BTreeSet<String> {
        let text = regex!(r"\.(py|rs|go|rb|java|[cm]?[jt]sx?)\b").replace_all(text, "");
        regex!(r"\w+").find_iter(&text).map(|word| word.as_str().into()).collect()
    };
    let name = test_name(cited.rsplit("::").next().unwrap_or(cited));
    let own = words(cited);
    let like = now.tests.keys().filter(|id| test_name(id) == name && own.is_subset(&words(id)));
    let like: Vec<_> = like.collect();
    let tests: BTreeSet<_> = like.iter().map(|id| id.split('[').next()).collect();
    if tests.len() == 1 { like } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_may_differ_only_in_its_markup() {
        let ticket = "# Sizes\n\n- [ ] **Drop** the\n  sign of `mul`, if x < 0.\n> It’s logged.";
        for (quote, expected) in [
            ("drop the sign of mul.", true),
            ("“Drop the sign … if x < 0”", true),
            ("It's logged", true),
            ("if x > 0", false),
            ("logged ... Drop the sign", false),
            ("Remove the sign", false),
            (" ... ", false),
        ] {
            assert_eq!(is_quoted(ticket, quote), expected, "{quote}");
        }
    }

    #[test]
    fn a_cited_test_must_be_one_that_ran_and_passed() {
        let now = TestResults::of(
            "t/a.py::test_a[1], t/a.py::test_a[2], t/a.py::test_same, t/b.py::test_same, ~t/a.py::test_off, \
             -t/a.py::test_red, t.c.Case.test_c, d.test.js > sums > adds up",
        );
        for (cited, expected) in [
            ("t/a.py::test_a", 2),
            ("./t/a.py::test_a[2]", 1),
            ("test_a", 2),
            ("t/c.py::Case::test_c", 1),
            ("d.test.js::adds up", 1),
            ("t/a.py::test_a[3]", 0),
            ("t/other.py::test_a", 0),
            ("test_same", 0),
            ("t/a.py", 0),
            ("", 0),
            ("test_off", 0),
            ("test_a|test_red", 0),
        ] {
            let all = Vec::from_iter(cited.split('|').map(String::from));
            assert_eq!(passing(&all, &now).len(), expected, "{cited}");
        }
    }
}
