//! The environment that a project's command gets.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// The variables that differ from spar's own.
#[derive(Clone, Debug, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn append(&mut self, name: &str, flags: &str) {
        self.set(name, format!("{} {flags}", self.get(name).unwrap_or_default()).trim());
    }

    pub fn prepend(&mut self, name: &str, flags: &str) {
        self.set(name, format!("{flags} {}", self.get(name).unwrap_or_default()).trim());
    }

    pub fn prepend_path(&mut self, name: &str, folder: &Path) {
        let rest = self.get(name).filter(|rest| !rest.is_empty()).map(|rest| format!(":{rest}"));
        self.set(name, format!("{}{}", folder.display(), rest.unwrap_or_default()));
    }

    pub fn which(&self, program: &str, folder: &Path) -> Option<PathBuf> {
        // A relative entry of PATH starts from where the command runs.
        let path = self.get("PATH")?;
        let path = std::env::join_paths(path.split(':').map(|entry| folder.join(entry))).ok();
        which::which_in(program, path, folder).ok()
    }

    pub fn into_pairs(self) -> Vec<(String, String)> {
        self.0.into_iter().collect()
    }
}
