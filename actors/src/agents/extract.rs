//! Finding the reply in what an agent printed, among prose, fences and other JSON.

use serde_json::{Deserializer, Value};
use spar_mailbox_schemas::{Invalid, Kind, Message};

use crate::{
    agents::Failure,
    secrets::{redact, redact_json},
};

/// The most bytes in a reply, with the prose around it.
pub const MAX_REPLY: usize = 4 << 20;
/// How much of a rejected reply is kept.
const MAX_RAW: usize = 32 << 10;

/// The one reply in `text`.
///
/// Nothing is guessed: a text with two different replies, or whose last one is broken, has none.
/// Otherwise an example quoted from the code under review could pass for the verdict.
pub fn reply(text: &str) -> Result<Message, Failure> {
    if text.len() > MAX_REPLY + 64 {
        return Err(too_long(text));
    }
    let mut found: Option<Message> = None;
    let mut error = None;
    let mut stray = None;
    for (source, json) in objects(text) {
        match json.map(|mut json| (redact_json(&mut json), Message::from_json(&json)).1) {
            Ok(Ok(request)) if !request.kind().replies().is_empty() => {}
            Ok(Ok(message)) if found.as_ref().is_some_and(|first| *first != message) => {
                return Err(malformed(text, "it holds two different replies; give exactly one"));
            }
            Ok(Ok(message)) => (found, error) = (Some(message), None),
            Ok(Err(invalid @ Invalid::Field(..))) => error = Some(invalid),
            Err(syntax) if names_a_type(source) => error = Some(syntax.into()),
            Ok(Err(invalid)) => stray = Some(invalid),
            Err(syntax) => stray = Some(syntax.into()),
        }
    }
    match (found, error) {
        (Some(message), None) => Ok(message),
        (_, error) => {
            let why = error.or(stray).map_or("it holds no JSON reply".into(), |e| e.to_string());
            Err(malformed(text, &why))
        }
    }
}

/// Each outermost JSON object in `text`, or the start of one up to its error, with its source.
pub fn objects(mut text: &str) -> impl Iterator<Item = (&str, serde_json::Result<Value>)> {
    std::iter::from_fn(move || {
        let opens = |&at: &usize| text[at + 1..].trim_start().starts_with('"');
        text = &text[text.match_indices('{').map(|(at, _)| at).find(opens)?..];
        let mut values = Deserializer::from_str(text).into_iter();
        let json = values.next()?;
        let end = match &json {
            Ok(_) => values.byte_offset(),
            // Going on from the error, not from the next brace, keeps the search linear.
            Err(error) => {
                let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
                (lines.map(str::len).sum::<usize>() + error.column()).saturating_sub(1).max(1)
            }
        };
        let (source, rest) = text.split_at(text.floor_char_boundary(end));
        text = rest;
        Some((source, json))
    })
}

fn names_a_type(source: &str) -> bool {
    Kind::ALL.iter().any(|kind| source.contains(&format!("{kind}\"")))
}

pub fn too_long(text: &str) -> Failure {
    malformed(text, &format!("it is longer than {} MiB", MAX_REPLY >> 20))
}

pub fn malformed(raw: &str, why: &str) -> Failure {
    let shorten = |text: &str| {
        let text = redact(text);
        let cut = if text.len() > MAX_RAW { "\n[spar: cut at 32 KiB]" } else { "" };
        format!("{}{cut}", &text[..text.floor_char_boundary(MAX_RAW)])
    };
    Failure::Malformed { raw: shorten(raw), why: shorten(why) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use spar_mailbox_schemas::FindingHold;

    use super::*;

    const HOLD: &str = r#"{"type": "finding.hold", "finding_index": 0, "counter": "{no}"}"#;
    const DROP: &str = r#"{"type": "finding.drop", "finding_index": 0, "reason": "r"}"#;

    fn verdict(text: &str) -> String {
        reply(text).map_or_else(|failure| failure.to_string(), |message| message.kind().to_string())
    }

    #[test]
    fn what_counts_as_a_reply() {
        let request = r#"{"type": "rebut", "round": 1, "finding_index": 0, "reasoning": "r"}"#;
        for (text, expected) in [
            (format!("\u{feff}Here:\r\n```json\r\n{HOLD}\r\n```\r\nBye {{}}"), "finding.hold"),
            (format!(r#"fn f() {{ "x" }} {{"a": 1}} {HOLD} {{"type": "log"}}"#), "finding.hold"),
            (format!("{request} {HOLD} and again {HOLD}"), "finding.hold"),
            (format!(r#"Like {{"type": "finding.drop", ...}}: {HOLD}"#), "finding.hold"),
            (format!("{HOLD} The code has {DROP}"), "two different replies"),
            (format!("{DROP} No, wait: {}", &HOLD[..40]), "not JSON: EOF"),
            (format!(r#"{DROP} {{"type": "finding.hold"}}"#), "missing field `finding_index`"),
            (format!(r#"{{"quoted": {DROP}}}"#), "with a `type`"),
            ("Looks good to me.".into(), "no JSON reply"),
            (" ".repeat(5 << 20) + HOLD, "longer than 4 MiB"),
        ] {
            assert!(verdict(&text).contains(expected), "{}", verdict(&text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_reply_is_found_in_any_prose(
            before in "[^\"]{0,80}", counter in "\\PC{0,80}", after in "\\PC{0,80}", pretty: bool,
        ) {
            let message = Message::from(FindingHold { finding_index: 1, counter });
            let json = serde_json::to_value(&message)?;
            let json = if pretty { format!("{json:#}") } else { json.to_string() };
            prop_assert_eq!(reply(&format!("{before}\n{json}\n{after}")), Ok(message));
        }

        #[test]
        fn a_reply_that_is_cut_short_is_never_accepted(end in 0..HOLD.len()) {
            prop_assert!(reply(&HOLD[..end]).is_err());
        }

        #[test]
        fn scraps_of_json_are_refused(text in r#"(\{|\}|"|"type"|:|,|\[|\\|é|\n| |1){0,200}"#) {
            prop_assert!(reply(&text).is_err());
        }
    }
}
