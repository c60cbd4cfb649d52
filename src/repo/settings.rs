//! Git's settings, as they apply in the user's checkout.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Repo;
use crate::{digest::digest, error::Result, inputs::user_config::user_folder, macros::regex};

#[derive(Clone, Default)]
pub struct Settings(Arc<Vec<Setting>>);

pub struct Setting {
    /// In lower case, but for a subsection.
    pub key: String,
    pub value: String,
    /// Whether it is the repository's, and not the user's or the system's.
    pub is_local: bool,
}

impl Settings {
    pub fn all(&self) -> &[Setting] {
        &self.0
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|one| one.key == key).map(|one| &*one.value)
    }
}

impl Repo {
    /// They are read again if one of their files has changed.
    pub(super) async fn settings(&self) -> Result<Settings> {
        let read = async {
            let entries = self.git.call(["config", "--list", "--show-scope", "-z"]).list().await?;
            let setting = |[scope, entry]: &[String; 2]| {
                let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
                let is_local = scope == "local" || scope == "worktree";
                Setting { key: key.into(), value: value.into(), is_local }
            };
            Ok(Settings(Arc::new(entries.as_chunks().0.iter().map(setting).collect())))
        };
        self.settings
            .get(self.setting_files().iter().map(|file| text_of(file)).collect(), read)
            .await
    }

    /// Names all that decides which files a checkout of a tree gets, and with which bytes.
    pub async fn checkout_key(&self) -> Result<String> {
        let matters = regex!(r"^(filter\.|core\.(autocrlf|eol|symlinks|sparse|attributesfile))");
        let settings = self.settings().await?;
        let settings = settings.0.iter().filter(|one| matters.is_match(&one.key));
        let settings: Vec<_> = settings.map(|one| (&one.key, &one.value)).collect();
        let files =
            [self.git_folder().join("info/sparse-checkout"), self.common.join("info/attributes")];
        let has_keys = self.common.join("git-crypt").exists();
        Ok(digest(&(self.root(), settings, files.map(|file| text_of(&file)), has_keys)))
    }

    /// The repository's, and then the user's own.
    fn setting_files(&self) -> Vec<PathBuf> {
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
