//! Decisions about blind tests.

use spar_mailbox_schemas::{Confidence, Finding, Severity};

use crate::{ecosystems::source::has_word, macros::regex, model::blind::BlindTest};

/// What goes to the implementer if `test` fails.
pub fn finding(test: &BlindTest) -> Finding {
    Finding {
        severity: Severity::High,
        confidence: Confidence::CERTAIN,
        location: test.file.path.clone(),
        issue: format!(
            "The critic's acceptance test of this requirement fails: {}",
            test.requirement
        ),
        suggestion: "Meet the requirement in general, and not only for these values. The test was \
                     written before the code, so rebut it if it assumes what no one asked for."
            .into(),
        proof: Some(test.file.clone()),
        plan_quote: None,
    }
}

/// Whether a test does not load because the work lacks something that the text `asked` names.
pub fn lacks_what_was_asked(error: &str, asked: &str) -> bool {
    let missing = regex!(
        r#"(?:cannot import name|No module named|has no attribute|undefined:|cannot find \w+|unresolved imports?|no \w+(?: or associated item)? named|export named|exported member|Cannot find module|Failed to (?:resolve import|load url)|symbol: +\w+) +['"`]?([\w./:-]+)"#
    );
    missing.captures_iter(error).any(|found| {
        let whole = regex!(r"\.[cm]?[jt]sx?$").replace(&found[1], "");
        whole.rsplit(['.', '/', ':']).next().is_some_and(|name| has_word(asked, name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_interface_is_the_work_s_fault_only_if_it_was_asked_for() {
        for (error, expected) in [
            ("ImportError: cannot import name 'sub' from 'calc'", true),
            ("error[E0432]: unresolved import `calc::sub`", true),
            ("./a_test.go:5:2: undefined: calc.sub", true),
            ("Error: Cannot find module './sub.js'", true),
            ("ModuleNotFoundError: No module named 'calculator'", false),
            ("ImportError: cannot import name 'minus' from 'calc'", false),
            ("def test_sub(:\nSyntaxError: invalid syntax", false),
        ] {
            assert_eq!(lacks_what_was_asked(error, "Add `sub` to calc."), expected, "{error}");
        }
    }
}
