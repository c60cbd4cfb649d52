//! The user's own configuration, which lies beneath every project's.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::{text, toml_file};
use crate::error::Result;

/// The keys whose values are paths from the file's folder.
const PATHS: [(&str, &str); 6] = [
    ("paths", "worktrees"),
    ("paths", "prompts"),
    ("queue", "credentials"),
    ("queue", "ca"),
    ("queue", "cert"),
    ("queue", "key"),
];

/// The folder that an XDG `variable` names, or else `usual` in the home folder.
pub fn user_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    set.or_else(|| Some(std::env::home_dir()?.join(usual)))
}

pub fn file() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("spar/config.toml"))
        .filter(|file| file.exists())
}

/// One file's keys. It is checked by itself, so that a mistake is named with its own line.
pub fn read<Schema: DeserializeOwned>(file: &Path) -> Result<Table> {
    let source = text::read_file("the configuration", file)?;
    toml_file::parse::<Schema>(file, &source)?;
    toml_file::parse(file, &source)
}

/// The user's keys, with paths that mean the same from any project.
pub fn read_anchored<Schema: DeserializeOwned>(file: &Path) -> Result<Table> {
    let mut table = read::<Schema>(file)?;
    let folder = file.parent().unwrap_or(file);
    let anchor = |value: &mut Value| {
        if let Some(path) = value.as_str().filter(|path| !path.starts_with('~')) {
            *value = folder.join(path).to_string_lossy().as_ref().into();
        }
    };
    for (section, key) in PATHS {
        table.get_mut(section).and_then(|section| section.get_mut(key)).map(anchor);
    }
    for key in ["read", "write"] {
        let paths =
            table.get_mut("sandbox").and_then(|section| section.get_mut(key)?.as_array_mut());
        paths.into_iter().flatten().for_each(anchor);
    }
    let agents = table
        .get_mut("agents")
        .and_then(Value::as_table_mut)
        .into_iter()
        .flat_map(|all| all.iter_mut());
    let parts = agents.filter_map(|(_, agent)| agent.get_mut("command")?.as_array_mut()).flatten();
    parts
        .filter(|part| part.as_str().is_some_and(|part| folder.join(part).is_file()))
        .for_each(anchor);
    Ok(table)
}

/// Tables are merged key by key. Any other value of `over` replaces that of `under`.
pub fn merge(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Table(under)), Value::Table(over)) => merge(under, over),
            (_, value) => _ = under.insert(key, value),
        }
    }
}
