//! Telling which values are secrets, in a variable or in a file.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Secret;

/// Keys and logins are small. A larger file is data, in which a random string is only an id.
const MAX_KEY_FILE: usize = 64 << 10;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(keys?|token|secrets?|passw(or)?d|passphrase|credentials?|auth)([\W_]|$)|(^|[\W_])pass([\W_]|$)|[^a-z](pwd|pat)$",
    )
});
/// `AUTH_URL` or `KEY_FILE` says something about a secret, and may be in any file.
static ABOUT_A_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)(url|uri|endpoint|host|domain|path|file|dir|user|name|type|provider|header)$")
});
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^/:@\s]*:([^/@\s]+)@"));
/// A name and its value, as `.env`, INI, TOML, YAML, JSON or XML has them.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?m)([\w.-]+)["']?[ \t]*(?:=>?|:)[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"']\S*(?: [^\s#]\S*)*))|<(\w+)>([^<]+)</"#,
    )
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Whether a variable or a setting of this name is taken for a secret.
pub fn has_secret_name(name: &str) -> bool {
    !name.starts_with("GIT_CONFIG_KEY_") && SECRET_NAME.is_match(name)
}

/// Whether a variable is taken for a secret, or for an address with a login.
pub fn holds_secret(name: &str, value: &str) -> bool {
    let has_login = |rest: &str| rest.split('/').next().is_some_and(|host| host.contains('@'));
    has_secret_name(name) || value.split("://").skip(1).any(has_login)
}

pub(super) fn in_variable(name: &str, value: &str) -> Vec<Secret> {
    let mut values: Vec<_> = url_passwords(value).collect();
    if has_secret_name(name) {
        if ABOUT_A_SECRET.is_match(name) {
            values.extend(random_words(value));
        } else {
            // Output is read a line at a time, and every key begins with the same line.
            values.extend(value.lines().map(str::trim).filter(|line| !line.starts_with("-----")));
        }
    }
    values.retain(|value| !is_ordinary(value));
    let secret = |value: &str| Secret { name: name.into(), file: None, value: value.into() };
    values.into_iter().map(secret).collect()
}

/// The passwords, and the values with a secret's name, in a file of settings.
pub fn in_settings(text: &str) -> Vec<Secret> {
    let mut found = Vec::new();
    for setting in SETTING.captures_iter(text) {
        let parts: Vec<_> = setting.iter().skip(1).flatten().map(|part| part.as_str()).collect();
        // A value such as `${TOKEN}` only says where the secret is.
        if let [name, value] = parts[..]
            && !value.starts_with("${")
        {
            found.extend(in_variable(name, &value.replace(r"\n", "\n")));
        }
    }
    let rest = url_passwords(text).filter(|value| !is_ordinary(value) && !value.starts_with("${"));
    found.extend(rest.map(|value| Secret { name: "URL".into(), file: None, value: value.into() }));
    found
}

/// All that may be a secret in the user's `file`, which git ignores.
pub fn in_file(file: &str, bytes: &[u8]) -> Vec<Secret> {
    let secret = |name: String, value: &[u8]| Secret { name, file: None, value: value.into() };
    let text = String::from_utf8_lossy(bytes);
    let mut found = in_settings(&text);
    if bytes.len() <= MAX_KEY_FILE {
        for (line, number) in text.replace(r"\n", " ").lines().zip(1..) {
            let name = SETTING.captures(line).and_then(|setting| setting.get(1));
            // The name of a line of base64 would be the line itself.
            let name = name.map(|name| name.as_str()).filter(|name| !is_random(name));
            let name = name.map_or_else(|| format!("line {number}"), String::from);
            found.extend(random_words(line).map(|word| secret(name.clone(), word.as_bytes())));
        }
        if bytes.contains(&0) && bytes.len() >= 32 {
            found.push(secret("the content".into(), bytes));
        }
    }
    found.into_iter().map(|secret| Secret { file: Some(file.into()), ..secret }).collect()
}

fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    URL_PASSWORD.captures_iter(text).filter_map(|url| Some(url.get(1)?.as_str()))
}

fn random_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+".contains(c))
        .filter(|word| is_random(word))
}

/// Whether a word looks generated, as `sk_Live4eC39Hq` or a hash does and `eu-west-1` does not.
fn is_random(word: &str) -> bool {
    let has = |is_kind: fn(&u8) -> bool| word.as_bytes().iter().any(is_kind);
    let is_mixed = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
    let longest_part = word.split(['_', '-']).map(str::len).max().unwrap_or(0);
    let is_uuid = word.len() == 36 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_uuid
        || (is_mixed && longest_part >= 24)
        || (has(u8::is_ascii_digit)
            && has(u8::is_ascii_alphabetic)
            && ((is_mixed && word.len() >= 14) || longest_part >= 20))
}

/// Whether a value could be a word of any project, such as the password `postgres`. Replacing that
/// would damage paths and commands, and hide nothing.
fn is_ordinary(value: &str) -> bool {
    value.len() < 8 || (value.len() <= 10 && value.bytes().all(|byte| byte.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::{super::Secrets, *};

    fn values(secrets: Vec<Secret>) -> String {
        let values = secrets.iter().map(|secret| String::from_utf8_lossy(&secret.value));
        values.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_variable_is_a_secret_by_its_name_or_its_password() {
        for (name, value, expected) in [
            ("MY_API_KEY", "sk-123456", "sk-123456"),
            ("PGPASSWORD", "hunter2222", "hunter2222"),
            ("MYSQL_PWD", "hunter2222", "hunter2222"),
            ("DB_PASS", "hunter2222", "hunter2222"),
            ("SIGNING_KEY", "-----BEGIN KEY-----\nMIIEvQIBADAN", "MIIEvQIBADAN"),
            ("DATABASE_URL", "postgres://app:hunter2222@db/app", "hunter2222"),
            ("SECRET_URL", "https://hooks.example/T0/aB3dE6gH9jK2mN5", "aB3dE6gH9jK2mN5"),
            ("AUTH_URL", "https://login.example.org", ""),
            ("GIT_AUTHOR_NAME", "not a secret", ""),
            ("OLDPWD", "not a secret", ""),
            ("CACHE_BYPASS", "not a secret", ""),
            ("SHORT_TOKEN", "true", ""),
            ("TEST_URL", "postgres://postgres:postgres@db", ""),
        ] {
            assert_eq!(values(in_variable(name, value)), expected, "{name}");
        }
    }

    #[test]
    fn a_file_s_secret_is_found_however_it_is_written() {
        for (text, value) in [
            ("\u{feff}DB_PASSWORD=hunter-2222\r\nA=b\r\n", "hunter-2222"),
            ("  export DB_PASSWORD = 'hunter two 22' # mine", "hunter two 22"),
            ("DB_PASSWORD=hunter-2222 # mine", "hunter-2222"),
            ("# OLD_TOKEN=hunter-2222", "hunter-2222"),
            ("db:\n  password: hunter-2222\n", "hunter-2222"),
            (r#"{"user":"me","clientSecret":"hunter-2222"}"#, "hunter-2222"),
            (r#"{"private_key": "-----BEGIN-----\nMIIEvQIBADAN\n"}"#, "MIIEvQIBADAN"),
            ("//registry.example/:_authToken=hunter-2222", "hunter-2222"),
            ("<server><password>hunter-2222</password></server>", "hunter-2222"),
            ("URL=redis://:hunter-2222@cache", "hunter-2222"),
            ("STRIPE_SK=sk_Live4eC39Hq", "sk_Live4eC39Hq"),
            ("0123456789abcdef0123456789abcdef\n", "0123456789abcdef0123456789abcdef"),
            ("aB3dE6gH9jK2mN5pQ8sT==\n", "aB3dE6gH9jK2mN5pQ8sT"),
        ] {
            let redacted = Secrets::new(in_file(".env", text.as_bytes())).redact(value);
            assert!(redacted.starts_with("[secret:") && !redacted.contains(value), "{text}");
        }
    }

    #[test]
    fn its_other_settings_are_no_secrets() {
        let text = "APP_NAME=my-application\nBASE_URL=http://localhost:3000/api\nLANG=en_US.UTF-8\n\
                    REGION=ap-southeast-2\nMODEL=gpt-4o-mini-2024-07-18\nKEY_FILE=certs/dev.pem\n\
                    S3_BUCKET_NAME_FOR_UPLOADS=uploads\nTOKEN=${OTHER_TOKEN}\nEMPTY_KEY=\nNEXT=value-of-next\n";
        assert_eq!(values(in_file(".env", text.as_bytes())), "");
    }
}
