//! Finding known secrets in text or bytes, in the spellings that programs give them.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use aho_corasick::{AhoCorasick, MatchKind};
use data_encoding::BASE64_NOPAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// One value that must not leave.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    /// Of its variable or setting, or else of its line.
    pub name: String,
    /// The file that has it, unless it is the environment's.
    pub file: Option<String>,
    /// One line of text, or all of a binary file.
    pub value: Vec<u8>,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label())
    }
}

impl Secret {
    fn label(&self) -> String {
        match &self.file {
            Some(file) => format!("[secret:{} in {file}]", self.name),
            None => format!("[secret:{}]", self.name),
        }
    }

    /// As it is, and as it is in base64, JSON, a URL or UTF-16.
    fn spellings(&self) -> Vec<Vec<u8>> {
        let mut all = vec![self.value.clone()];
        for offset in 0..3 {
            // The characters at both ends also depend on the bytes around it.
            let bytes = [&[0; 2][..offset], &self.value].concat();
            let whole = (offset * 4).div_ceil(3)..bytes.len() * 4 / 3;
            all.extend(BASE64_NOPAD.encode(&bytes).get(whole).map(Vec::from));
        }
        if let Ok(text) = str::from_utf8(&self.value) {
            let json = serde_json::Value::from(text).to_string();
            all.push(json[1..json.len() - 1].into());
            all.push(percent_encode(&self.value, ESCAPED_IN_URLS).to_string().into());
            all.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        all
    }
}

/// Some secrets, ready to be searched for.
pub struct Secrets {
    all: Vec<Secret>,
    spellings: AhoCorasick,
    /// For each spelling, the index of its secret.
    owners: Vec<usize>,
}

impl Secrets {
    /// Of two with the same value, the first gives the name.
    pub fn new(all: Vec<Secret>) -> Self {
        let mut owners = BTreeMap::new();
        for (at, secret) in all.iter().enumerate() {
            for spelling in secret.spellings() {
                owners.entry(spelling).or_insert(at);
            }
        }
        let spellings = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(owners.keys())
            .expect("the secrets take far less than its limit of 2 GiB");
        Self { all, spellings, owners: owners.into_values().collect() }
    }

    /// In the order in which they became known.
    pub fn all(&self) -> &[Secret] {
        &self.all
    }

    /// Replaces each with its label.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.all.is_empty() || !self.spellings.is_match(text) {
            return text.into();
        }
        let mut redacted = Vec::new();
        self.spellings.replace_all_with_bytes(text.as_bytes(), &mut redacted, |found, _, out| {
            out.extend(self.all[self.owners[found.pattern()]].label().bytes());
            true
        });
        String::from_utf8_lossy(&redacted).into_owned().into()
    }

    pub(super) fn reveal(&self, text: String) -> String {
        if !text.contains("[secret:") {
            return text;
        }
        // The newest first, in case a file has changed.
        self.all.iter().rev().fold(text, |text, secret| {
            text.replace(&secret.label(), &String::from_utf8_lossy(&secret.value))
        })
    }

    /// Begins a search through bytes that come in parts.
    pub fn search(&self) -> Search<'_> {
        Search { secrets: self, window: Vec::new(), line: 1, found: BTreeMap::new() }
    }
}

/// It takes little memory, however much is searched.
pub struct Search<'a> {
    secrets: &'a Secrets,
    /// The end of the last part, in which a secret may have begun.
    window: Vec<u8>,
    /// The line on which that starts.
    line: usize,
    /// The first line with each secret, by its index.
    found: BTreeMap<usize, usize>,
}

impl<'a> Search<'a> {
    /// Takes the next part.
    pub fn push(&mut self, part: &[u8]) {
        let Secrets { spellings, owners, .. } = self.secrets;
        let lines_in = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count();
        self.window.extend(part);
        for found in spellings.find_iter(&self.window) {
            let line = || self.line + lines_in(&self.window[..found.start()]);
            self.found.entry(owners[found.pattern()]).or_insert_with(line);
        }
        let done = self.window.len().saturating_sub(spellings.max_pattern_len());
        self.line += lines_in(&self.window[..done]);
        self.window.drain(..done);
    }

    /// Each secret that was found, with its first line.
    pub fn finish(self) -> Vec<(&'a Secret, usize)> {
        self.found.into_iter().map(|(at, line)| (&self.secrets.all[at], line)).collect()
    }
}

#[cfg(test)]
mod tests {
    use data_encoding::BASE64;

    use super::*;

    const VALUE: &str = "pa\"ss/word-123";

    fn secrets() -> Secrets {
        Secrets::new(vec![Secret { name: "KEY".into(), file: None, value: VALUE.into() }])
    }

    #[test]
    fn a_secret_is_found_in_each_spelling_wherever_the_parts_end() {
        let mut texts = vec![
            Vec::from(VALUE),
            r#"{"x":"pa\"ss/word-123"}"#.into(),
            "https://me:pa%22ss%2Fword-123@host".into(),
            format!("{VALUE}.").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for start in ["", "a", "ab"] {
            texts.push(BASE64.encode(format!("{start}{VALUE}!").as_bytes()).into());
        }
        let secrets = secrets();
        for (text, size) in texts.iter().flat_map(|text| (1..40).map(move |size| (text, size))) {
            let mut search = secrets.search();
            for part in [&[b'\n'; 99], &text[..]].concat().chunks(size) {
                search.push(part);
            }
            assert_eq!(search.finish(), [(&secrets.all[0], 100)], "{text:?}");
        }
    }

    #[test]
    fn a_label_stands_for_the_value() {
        let text = format!("é {VALUE} b");
        assert_eq!(secrets().redact(&text), "é [secret:KEY] b");
        assert_eq!(secrets().reveal("é [secret:KEY] b".into()), text);
        assert_eq!(secrets().redact("pa\"ss"), "pa\"ss");
    }
}
