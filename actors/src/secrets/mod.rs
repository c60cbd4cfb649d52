//! The one set of secrets that spar keeps out of all that it stores, shows or sends.
//!
//! It starts with those of the environment. A lead adds those of the files that its runs copy, and
//! passes them on to its actors.

mod recognise;
mod set;

use std::{
    borrow::Cow,
    path::Path,
    sync::{Arc, LazyLock, PoisonError, RwLock},
};

use serde_json::Value;

pub use self::{
    recognise::{has_secret_name, holds_secret, in_file, in_settings},
    set::{Search, Secret, Secrets},
};

static KNOWN: LazyLock<RwLock<Arc<Secrets>>> = LazyLock::new(|| {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        // SSH_AUTH_SOCK and its like say where a secret is, not what it is.
        .filter(|(_, value)| !(value.starts_with('/') && Path::new(value).exists()));
    let secrets = variables.flat_map(|(name, value)| recognise::in_variable(&name, &value));
    RwLock::new(Secrets::new(secrets.collect()).into())
});

/// All that this process knows.
pub fn known() -> Arc<Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Adds to the known secrets. None is forgotten, since an old value may still be in a worktree.
pub fn learn(mut more: Vec<Secret>) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    more.retain(|secret| !known.all().contains(secret));
    if !more.is_empty() {
        *known = Secrets::new([known.all(), &more].concat()).into();
    }
}

/// Replaces each secret in `text` with `[secret:NAME]`.
pub fn redact(text: impl Into<String>) -> String {
    let text = text.into();
    if let Cow::Owned(redacted) = redacted(&text) { redacted } else { text }
}

/// The same as [`redact`], with no copy made of a text that has no secret.
pub fn redacted(text: &str) -> Cow<'_, str> {
    known().redact(text)
}

/// Redacts every string in `json`, keys included.
pub fn redact_json(json: &mut Value) {
    map_strings(json, &redact);
}

/// Undoes [`redact_json`] for the secrets that are known now.
pub fn reveal_json(json: &mut Value) {
    let known = known();
    map_strings(json, &|text| known.reveal(text));
}

fn map_strings(json: &mut Value, change: &impl Fn(String) -> String) {
    match json {
        Value::String(text) => *text = change(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, change)),
        Value::Object(fields) => {
            for (key, mut item) in std::mem::take(fields) {
                map_strings(&mut item, change);
                fields.insert(change(key), item);
            }
        }
        _ => {}
    }
}
