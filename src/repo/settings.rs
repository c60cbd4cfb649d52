//! Git's settings, read once, so that no process is started to ask about one that is not set.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Repo;
use crate::{digest::digest, error::Result, inputs::user_config::user_folder, macros::regex};

/// Each key, in lower case, and its value.
#[derive(Clone, Default)]
pub struct Settings(Arc<Vec<(String, String)>>);

impl Settings {
    pub fn all(&self) -> &[(String, String)] {
        &self.0
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| own == key).map(|(_, value)| &**value)
    }

    /// Whether any worktree may have a key that begins so.
    pub fn may_have(&self, start: &str) -> bool {
        let starts = [start, "includeif.", "extensions.worktreeconfig"];
        self.0.iter().any(|(key, _)| starts.iter().any(|start| key.starts_with(start)))
    }
}

impl Repo {
    /// They are read again if one of their files has changed, as it does when `setup` installs hooks.
    pub(super) async fn settings(&self) -> Result<Settings> {
        let read = async {
            let entries = self.git.call(["config", "--list", "-z"]).list().await?;
            let pair = |entry: &String| {
                let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
                (key.to_lowercase(), value.into())
            };
            Ok(Settings(Arc::new(entries.iter().map(pair).collect())))
        };
        self.settings
            .get(self.setting_files().iter().map(|file| text_of(file)).collect(), read)
            .await
    }

    /// Names all that decides which files a checkout of a tree gets, and with which bytes.
    pub async fn checkout_key(&self) -> Result<String> {
        let matters = regex!(r"^(filter\.|core\.(autocrlf|eol|symlinks|sparse|attributesfile))");
        let settings = self.settings().await?;
        let settings: Vec<_> = settings.0.iter().filter(|(key, _)| matters.is_match(key)).collect();
        let files =
            [self.git_folder().join("info/sparse-checkout"), self.common.join("info/attributes")];
        let has_keys = self.common.join("git-crypt").exists();
        Ok(digest(&(self.root(), settings, files.map(|file| text_of(&file)), has_keys)))
    }

    /// The repository's, and then the user's own.
    pub(super) fn setting_files(&self) -> Vec<PathBuf> {
        let global = std::env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from);
        let global = global.or_else(|| Some(std::env::home_dir()?.join(".gitconfig")));
        [Some(self.common.join("config")), global, user_file("config")]
            .map(Option::unwrap_or_default)
            .into()
    }
}

/// One of the files that git looks for in the user's folder of settings.
pub fn user_file(name: &str) -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("git").join(name))
}

pub fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into()
}
