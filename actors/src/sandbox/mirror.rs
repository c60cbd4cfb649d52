//! A home folder of links to the user's, for a tool that can refuse a path but not put another there.
//!
//! A store of credentials is then missing, which programs expect, and not forbidden, which stops them.
//! They can also make new folders in it, which move to the user's home when they end.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{Access, Policy, text};
use crate::launch::Launch;

const MAX_DEPTH: usize = 32;

pub struct Mirror {
    policy: Policy,
    root: PathBuf,
    /// Each of the user's folders that has a copy here, and that copy.
    folders: Vec<(PathBuf, PathBuf)>,
    scratch: TempDir,
}

impl Mirror {
    /// Makes it, and changes `launch` to use it.
    pub fn make(launch: &mut Launch, policy: &Policy) -> io::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let above = policy.mirror.clone().unwrap_or_else(|| scratch.path().join("users"));
        let root = above.join(policy.home.file_name().unwrap_or_default());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&above)?;
        // So that `~/..` leads where it does for the user.
        for entry in policy.home.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
            if entry.path() != policy.home {
                let _ = symlink(entry.path(), above.join(entry.file_name()));
            }
        }
        let mut mirror = Self { policy: policy.clone(), root, folders: Vec::new(), scratch };
        mirror.copy(&policy.home, mirror.root.clone())?;
        let variables = mirror.variables();
        launch.env.splice(..0, variables);
        Ok(mirror)
    }

    /// The folders that the program must be able to change.
    pub fn folders(&self) -> [&Path; 2] {
        [&self.root, self.scratch.path()]
    }

    fn copy(&mut self, real: &Path, own: PathBuf) -> io::Result<()> {
        // Of an earlier program's, only the folders stay that could not be moved.
        let _ = fs::remove_file(&own);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&own)?;
        for old in fs::read_dir(&own)?.flatten() {
            let _ = fs::remove_file(old.path());
        }
        for entry in fs::read_dir(real).into_iter().flatten().flatten() {
            let (path, link) = (entry.path(), own.join(entry.file_name()));
            let Ok(target) = path.canonicalize() else { continue };
            let access = self.policy.at(&target).cloned();
            // Links may lead in a circle.
            let is_new = !real.starts_with(&target) && own.iter().count() < MAX_DEPTH;
            if access == Some(Access::Write) && is_new && self.policy.splits(&target) {
                self.copy(&target, link)?;
                continue;
            }
            let _ = fs::remove_dir_all(&link);
            match access {
                Some(Access::Text(text)) => fs::write(link, text)?,
                Some(Access::Copy) => _ = fs::copy(target, link),
                _ if self.policy.shows(&target) => symlink(path, link)?,
                _ => {}
            }
        }
        self.folders.push((real.into(), own));
        Ok(())
    }

    fn variables(&self) -> Vec<(String, String)> {
        let copy_of = |real: &Path| self.folders.iter().find(|(it, _)| it == real).map(|it| &it.1);
        let (home, root) = (&self.policy.home, text(&self.root));
        let mut set = vec![("HOME".to_owned(), root.clone())];
        // A cache may note its own path, and this one does not last.
        let usual = [("XDG_CACHE_HOME", ".cache"), ("CARGO_HOME", ".cargo")];
        for (name, folder) in usual.map(|(name, folder)| (name, home.join(folder))) {
            if std::env::var_os(name).is_none() && folder.is_dir() && copy_of(&folder).is_none() {
                set.push((name.into(), text(&folder)));
            }
        }
        for name in self.policy.env.iter().filter(|name| name.ends_with("_HOME")) {
            let own = std::env::var_os(name).and_then(|real| copy_of(real.as_ref()));
            set.extend(own.map(|own| (name.clone(), text(own))));
        }
        // Java finds the home folder without asking HOME.
        if std::env::var_os("GRADLE_USER_HOME").is_none() {
            set.push(("GRADLE_USER_HOME".into(), format!("{root}/.gradle")));
        }
        if !root.contains(char::is_whitespace) {
            let own = std::env::var("MAVEN_OPTS").unwrap_or_default();
            set.push(("MAVEN_OPTS".into(), format!("-Duser.home={root} {own}")));
        }
        let scratch = text(self.scratch.path());
        // Nor does it ask TMPDIR.
        if self.policy.splits("/tmp".as_ref()) {
            let own = std::env::var("JAVA_TOOL_OPTIONS").unwrap_or_default();
            set.push(("JAVA_TOOL_OPTIONS".into(), format!("\"-Djava.io.tmpdir={scratch}\" {own}")));
        }
        if self.policy.splits(&std::env::temp_dir()) {
            set.push(("TMPDIR".into(), scratch));
        }
        set
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        for (real, own) in &self.folders {
            // The program may have made it a link to anywhere.
            if own.ancestors().take_while(|it| it.starts_with(&self.root)).any(Path::is_symlink) {
                continue;
            }
            for entry in fs::read_dir(own).into_iter().flatten().flatten() {
                let (made, place) = (entry.path(), real.join(entry.file_name()));
                let is_free = self.policy.at(&place) == Some(&Access::Write)
                    && !self.policy.paths.contains_key(&place)
                    && place.symlink_metadata().is_err();
                // A virtual environment may name it by this path.
                if is_free && !made.is_symlink() && fs::rename(&made, &place).is_ok() {
                    let _ = symlink(place, made);
                }
            }
        }
    }
}
