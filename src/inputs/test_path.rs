//! Telling a test file by its path.

use crate::macros::regex;

/// Whether `path` is named as tests are.
pub fn is_test(path: &str) -> bool {
    let test = regex!(
        r"(^|/)(tests?|__tests__|testdata)/|(^|/)test_[^/]*$|(^|[/._-])tests?\.\w+$|Tests?\.\w+$"
    );
    // In these languages, a spec is what the source describes.
    let is_spec = regex!(r"(^|/)specs?/|(^|[/._-])specs?\.\w+$").is_match(path)
        && !regex!(r"\.(py|rs|go|java|cs|c|cc|cpp|h)$").is_match(path);
    (test.is_match(path) || is_spec) && !path.ends_with(".md")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_name() {
        assert!(
            ["tests/a.rs", "a/test_b.py", "a_test.go", "a.spec.ts", "FooTest.java", "test.sh"]
                .map(is_test)
                == [true; 6]
        );
        assert!(
            ["contest.rs", "src/latest.py", "specs/a.md", "testing.rs", "api_spec.py"].map(is_test)
                == [false; 5]
        );
    }
}
