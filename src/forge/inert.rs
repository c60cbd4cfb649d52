//! Keeping an agent's words from acting on a forge.

use spar_actors::secrets::redact;

use crate::macros::regex;

/// For a title or a commit message on a forge, which has no escapes. The joiner is invisible.
pub fn without_mentions(text: &str) -> String {
    regex!(r"(^|[^\w`])@(\w)").replace_all(text, "${1}@\u{2060}${2}").into()
}

/// An agent's words must not close an issue, skip CI or sign for anyone.
pub fn inert(text: &str) -> String {
    let text: String =
        redact(text).chars().filter(|&c| c == '\n' || c == '\t' || !c.is_control()).collect();
    let closes = regex!(
        r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(:?\s+)((?:[\w.-]+/[\w.-]+)?[#!]\d|GH-\d|https?://)"
    );
    let text = closes.replace_all(&text, "${1}${2}issue ${3}");
    let text = regex!(r"(?i)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]")
        .replace_all(&text, "(${1})");
    regex!(r"(?im)^([\w-]+-by|skip-checks):").replace_all(&text, "${1}").into()
}
