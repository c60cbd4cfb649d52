//! Decisions about blind tests.

use spar_mailbox_schemas::{Confidence, Finding, Proof, Severity};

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

/// `file` under a name that its runner still picks up, since the work has taken its own.
pub fn renamed(file: &Proof) -> Proof {
    let (folder, name) = file.path.split_at(file.path.rfind('/').map_or(0, |at| at + 1));
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let (stem, content) = match stem {
        _ if stem.starts_with("test") && !stem.ends_with("test") => {
            (format!("{stem}_blind"), file.content.clone())
        }
        // A class has the name of its file.
        _ if stem.starts_with(char::is_uppercase) => {
            let class = format!("Blind{stem}");
            (
                class.clone(),
                file.content.replace(&format!("class {stem}"), &format!("class {class}")),
            )
        }
        _ => (format!("blind_{stem}"), file.content.clone()),
    };
    Proof { path: format!("{folder}{stem}{ending}"), content }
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

    #[test]
    fn a_renamed_test_is_still_named_as_one() {
        for (path, expected) in [
            ("t/test_a.py", "t/test_a_blind.py"),
            ("a_test.go", "blind_a_test.go"),
            ("src/a.test.ts", "src/blind_a.test.ts"),
            ("t/SumTest.java", "t/BlindSumTest.java"),
        ] {
            assert_eq!(
                renamed(&Proof { path: path.into(), content: String::new() }).path,
                expected
            );
        }
    }
}
