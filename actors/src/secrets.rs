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

/// Looks for the secrets of the environment, and those among the `more` names and values. It gives
/// the name and the value of the first that a line holds.
pub fn finder(more: Vec<(String, String)>) -> impl Fn(&str) -> Option<(String, String)> {
    let name = |label: &str| label["[secret:".len()..label.len() - 1].to_owned();
    let more = Secrets::among(more.into_iter());
    let all = OURS.0.iter().chain(&more.0).map(|(value, label)| (name(label), value.clone()));
    let all: Vec<_> = all.filter(|(name, value)| !is_about_a_secret(name, value)).collect();
    move |line| all.iter().find(|(_, value)| line.contains(value)).cloned()
}

/// As `AUTH_URL` is, or the first line of a key. Hiding that costs nothing, but it may be in any file.
fn is_about_a_secret(name: &str, value: &str) -> bool {
    const ENDINGS: [&str; 13] = [
        "URL", "URI", "ENDPOINT", "HOST", "DOMAIN", "PATH", "FILE", "DIR", "USER", "NAME", "TYPE",
        "PROVIDER", "HEADER",
    ];
    let name = name.to_uppercase();
    value.starts_with("-----")
        || (is_secret(&name) && ENDINGS.iter().any(|ending| name.ends_with(ending)))
}

/// Whether a variable is taken for a secret, or for an address with a login.
pub fn holds_secret(name: &str, value: &str) -> bool {
    is_secret(name)
        || value
            .split("://")
            .skip(1)
            .any(|rest| rest.split('/').next().is_some_and(|host| host.contains('@')))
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
    fn only_the_secret_itself_is_found_in_a_file() {
        let variables = [
            ("AUTH_URL", "https://login.example.org"),
            ("SIGNING_KEY", "-----BEGIN KEY-----\nMIIEvQIBADAN"),
            ("DATABASE_URL", "postgres://app:hunter2222@db/app"),
        ];
        let find = finder(variables.map(|(name, value)| (name.into(), value.into())).into());
        assert_eq!(find("https://login.example.org -----BEGIN KEY-----"), None);
        assert_eq!(find("a = 'MIIEvQIBADAN'").unwrap().0, "SIGNING_KEY");
        assert_eq!(find("hunter2222").unwrap().0, "DATABASE_URL");
    }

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
