//! Keeps the values of secret environment variables out of everything that spar stores or shows.

use std::{borrow::Cow, cmp::Reverse, path::Path, sync::LazyLock};

use regex_lite::Regex;
use serde_json::Value;

const WORDS: [&str; 9] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
];

static OURS: LazyLock<Secrets> = LazyLock::new(|| {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        // SSH_AUTH_SOCK and its like say where a secret is, not what it is.
        .filter(|(_, value)| !(value.starts_with('/') && Path::new(value).exists()));
    Secrets::among(variables)
});

/// Replaces each secret in `text` with `[secret:NAME]`.
pub fn redact(text: impl Into<String>) -> String {
    OURS.redact(text.into())
}

/// The same as [`redact`], with no copy made of a text that has no secret.
pub fn redacted(text: &str) -> Cow<'_, str> {
    let is_in =
        |(secret, _): &(String, String)| secret.len() <= text.len() && text.contains(secret);
    if OURS.0.iter().any(is_in) { redact(text).into() } else { text.into() }
}

/// Redacts every string in `json`.
pub fn redact_json(json: &mut Value) {
    map_strings(json, &redact);
}

/// Undoes [`redact_json`] for the variables that are set now.
pub fn reveal_json(json: &mut Value) {
    map_strings(json, &|text| OURS.reveal(text));
}

fn map_strings(json: &mut Value, change: &impl Fn(String) -> String) {
    match json {
        Value::String(text) => *text = change(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|item| map_strings(item, change)),
        _ => {}
    }
}

/// Pairs of a secret's text and the label that stands for it, longest first.
struct Secrets(Vec<(String, String)>);

impl Secrets {
    fn among(variables: impl Iterator<Item = (String, String)>) -> Self {
        let url_password = Regex::new("://[^/:@]*:([^/@]+)@").expect("a valid pattern");
        let mut found = Vec::new();
        for (name, value) in variables {
            let secret = match url_password.captures(&value) {
                _ if is_secret(&name) => value.clone(),
                Some(url) => url[1].to_owned(),
                None => continue,
            };
            // Output is read a line at a time, and transcripts are JSON.
            for line in secret.lines().map(str::trim).filter(|line| !is_ordinary(line)) {
                let quoted = Value::from(line).to_string();
                for form in [line, &quoted[1..quoted.len() - 1]] {
                    found.push((form.to_owned(), format!("[secret:{name}]")));
                }
            }
        }
        found.dedup();
        found.sort_by_key(|(secret, _)| Reverse(secret.len()));
        Self(found)
    }

    fn redact(&self, text: String) -> String {
        self.0.iter().fold(text, |text, (secret, label)| replace(text, secret, label))
    }

    fn reveal(&self, text: String) -> String {
        // Shortest first, so that a value comes before its JSON spelling.
        self.0.iter().rev().fold(text, |text, (secret, label)| replace(text, label, secret))
    }
}

fn replace(text: String, from: &str, to: &str) -> String {
    if text.contains(from) { text.replace(from, to) } else { text }
}

/// Whether a value could be a word of any project, such as the password `postgres`. Replacing that
/// would damage paths and commands, and hide nothing.
fn is_ordinary(value: &str) -> bool {
    value.len() < 8 || (value.len() <= 10 && value.bytes().all(|byte| byte.is_ascii_lowercase()))
}

fn is_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    let mut words = name.split('_');
    !name.starts_with("GIT_CONFIG_KEY_")
        && words.any(|word| WORDS.iter().any(|ending| word.ends_with(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_ordinary_values_stay() {
        let variables = [
            ("MY_API_KEY", "sk-123456"),
            ("PGPASSWORD", "pa\"ss\\word"),
            ("SIGNING_KEY", "first-line\nsecond-line"),
            ("DATABASE_URL", "postgres://app:hunter2222@db/app"),
            ("GIT_AUTHOR_NAME", "not a secret"),
            ("SHORT_TOKEN", "true"),
            ("TEST_URL", "postgres://postgres:postgres@db"),
        ];
        let secrets = Secrets::among(variables.into_iter().map(|(n, v)| (n.into(), v.into())));
        for (text, expected) in [
            ("a sk-123456 b", "a [secret:MY_API_KEY] b"),
            (r#"{"x":"pa\"ss\\word"}"#, r#"{"x":"[secret:PGPASSWORD]"}"#),
            ("second-line", "[secret:SIGNING_KEY]"),
            ("app:hunter2222@db", "app:[secret:DATABASE_URL]@db"),
            ("not a secret, true, db/postgres.py", "not a secret, true, db/postgres.py"),
        ] {
            assert_eq!(secrets.redact(text.into()), expected);
        }
        assert_eq!(secrets.reveal("[secret:PGPASSWORD]".into()), "pa\"ss\\word");
    }
}
