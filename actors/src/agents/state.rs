//! What an agent's program needs of the user's, when it runs in spar's sandbox.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex_lite::Regex;

use crate::sandbox::Access;

/// An agent's login and state.
#[derive(Default)]
#[non_exhaustive]
pub struct State {
    /// The names of its variables. One may end in `*`.
    pub env: Vec<String>,
    /// Its files and folders.
    pub paths: Vec<(PathBuf, Access)>,
    /// The folders in which it keeps its login and settings.
    pub folders: Vec<PathBuf>,
}

impl State {
    pub(super) fn with_variables(names: &str) -> Self {
        Self { env: names.split_whitespace().map(Into::into).collect(), ..Self::default() }
    }

    /// `folder` can be changed, because a login is renewed there. Its `settings` cannot, because the user's
    /// own sessions run the commands in them. Nor can the `records` of other sessions be read.
    pub(super) fn folder(mut self, folder: &Path, settings: &str, records: &str) -> Self {
        self.folders.push(folder.into());
        // With no folder there, the program makes one in its private home.
        if !folder.is_dir() {
            return self;
        }
        self.paths.push((folder.into(), Access::Write));
        let is_script = |path: &PathBuf| {
            path.extension()
                .is_some_and(|ending| ["sh", "py", "js", "ts"].iter().any(|one| ending == *one))
        };
        let scripts = entries(folder).filter(is_script);
        let settings: Vec<_> = settings.split_whitespace().map(|name| folder.join(name)).collect();
        for path in settings.iter().cloned().chain(scripts) {
            // The agent can add a script, which as a link could lead to anything.
            let target =
                path.canonicalize().ok().filter(|_| path.is_symlink() && settings.contains(&path));
            let access = match path.symlink_metadata() {
                Ok(found) if !found.is_symlink() => Access::Read,
                Err(_) if path.extension().is_none() && !path.ends_with(".env") => Access::Private,
                _ => Access::Kept,
            };
            self.paths.extend(target.map(|target| (target, Access::Read)));
            self.paths.push((path, access));
        }
        for path in records
            .split_whitespace()
            .map(|name| folder.join(name))
            .filter(|path| !path.is_symlink())
        {
            let access = if path.extension().is_none() { Access::Private } else { Access::Hidden };
            self.paths.push((path, access));
        }
        self
    }

    /// With the variables that `file` names as the first group of `pattern`.
    pub(super) fn named_in(mut self, file: &Path, pattern: &str) -> Self {
        let text = fs::read_to_string(file);
        let pattern = Regex::new(pattern).expect("a valid pattern");
        self.env
            .extend(pattern.captures_iter(&text.unwrap_or_default()).map(|found| found[1].into()));
        self
    }

    /// With a cloud's `variables` and login `folder`, if the variable `switch` is set here or in `settings`.
    pub(super) fn through_cloud(
        mut self,
        switch: &str,
        settings: &Path,
        variables: &str,
        folder: PathBuf,
    ) -> Self {
        if std::env::var_os(switch).is_some()
            || fs::read_to_string(settings).is_ok_and(|text| text.contains(switch))
        {
            self.env.push(variables.into());
            self.paths.push((folder.clone(), Access::Write));
            self.folders.push(folder);
        }
        self
    }

    pub(super) fn with(mut self, path: PathBuf, access: Access) -> Self {
        self.paths.push((path, access));
        self
    }
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The folder that `variable` names, or else `usual`.
pub(super) fn folder_from(variable: &str, usual: PathBuf) -> PathBuf {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    set.map_or(usual, |folder| folder.canonicalize().unwrap_or(folder))
}
