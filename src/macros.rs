//! Macros that any module may use.

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(&$pattern).expect("a valid pattern")
        });
        &*REGEX
    }};
}
pub(crate) use regex;
