//! A home folder of links to the user's, for a tool that can refuse a path but not put another there.
//!
//! A store of credentials is then missing, which programs expect, and not forbidden, which stops them.
//! They can also make new folders in it, which move to the user's home when they end.

use std::{
    collections::BTreeSet,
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
        let is_strict = !self.policy.is_open();
        for path in self.entries(real) {
            let link = own.join(path.file_name().unwrap_or_default());
            let entry = self.policy.paths.get(&path).filter(|_| is_strict);
            if let Some(Access::Cache(target) | Access::Link(target)) = entry {
                symlink(target, link)?;
                continue;
            }
            let made = (is_strict && !path.is_symlink()).then(|| path.clone());
            let Some(target) = path.canonicalize().ok().or(made) else { continue };
            let access = self.policy.at(&target).cloned();
            let needs_copy = match access {
                Some(Access::Write) => self.policy.splits(&target),
                Some(Access::Private) if is_strict => {
                    entry.is_some() || self.policy.below(&target).next().is_some()
                }
                _ => false,
            };
            // Links may lead in a circle.
            if needs_copy && !real.starts_with(&target) && own.iter().count() < MAX_DEPTH {
                self.copy(&target, link)?;
                continue;
            }
            let _ = fs::remove_dir_all(&link);
            match access {
                Some(Access::Text(text)) => fs::write(link, text)?,
                Some(Access::Copy) => _ = fs::copy(target, link),
                _ if self.policy.shows(&target) && target.exists() => symlink(path, link)?,
                _ => {}
            }
        }
        self.folders.push((real.into(), own));
        Ok(())
    }

    /// What is in the user's `folder`, and what a strict policy adds there.
    fn entries(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let there = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: BTreeSet<_> = there.map(|entry| entry.path()).collect();
        if !self.policy.is_open() {
            entries.extend(self.policy.entries_toward(folder));
        }
        entries
    }

    fn variables(&self) -> Vec<(String, String)> {
        let copy_of = |real: &Path| self.folders.iter().find(|(it, _)| it == real).map(|it| &it.1);
        let home = &self.policy.home;
        let root = text(&self.root);
        let is_strict = !self.policy.is_open();
        let inherited = |name: &str| {
            std::env::var(name).ok().filter(|_| self.policy.env.iter().any(|own| own == name))
        };
        let mut set = vec![("HOME".to_owned(), root.clone())];
        // A cache may note its own path, and this one does not last.
        let usual = [("XDG_CACHE_HOME", ".cache"), ("CARGO_HOME", ".cargo")];
        for (name, folder) in usual.map(|(name, folder)| (name, home.join(folder))) {
            let is_whole = !is_strict && folder.is_dir() && copy_of(&folder).is_none();
            if is_whole && inherited(name).is_none() {
                set.push((name.into(), text(&folder)));
            }
        }
        let names_folder = |name: &&String| {
            name.ends_with("_HOME") || (is_strict && name.ends_with("_CONFIG_DIR"))
        };
        for name in self.policy.env.iter().filter(names_folder) {
            let own = std::env::var_os(name).and_then(|real| copy_of(real.as_ref()));
            set.extend(own.map(|own| (name.clone(), text(own))));
        }
        // Java finds the home folder without asking HOME.
        if inherited("GRADLE_USER_HOME").is_none() {
            set.push(("GRADLE_USER_HOME".into(), format!("{root}/.gradle")));
        }
        if !root.contains(char::is_whitespace) {
            let own = inherited("MAVEN_OPTS").unwrap_or_default();
            set.push(("MAVEN_OPTS".into(), format!("-Duser.home={root} {own}")));
        }
        let scratch = text(self.scratch.path());
        // Java, Claude Code and zsh use /tmp, whatever TMPDIR says.
        if is_strict || self.policy.splits("/tmp".as_ref()) {
            let own = inherited("JAVA_TOOL_OPTIONS").unwrap_or_default();
            set.push(("JAVA_TOOL_OPTIONS".into(), format!("\"-Djava.io.tmpdir={scratch}\" {own}")));
            set.push(("CLAUDE_CODE_TMPDIR".into(), scratch.clone()));
            set.push(("TMPPREFIX".into(), format!("{scratch}/zsh")));
        }
        if is_strict || self.policy.splits(&std::env::temp_dir()) {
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
                let made = entry.path();
                let place = real.join(entry.file_name());
                // A login is renewed by a rename, which replaces the link to it.
                let is_renewed = !self.policy.is_open()
                    && made.is_file()
                    && place.is_file()
                    && !place.is_symlink();
                let is_free = self.policy.at(&place) == Some(&Access::Write)
                    && !self.policy.paths.contains_key(&place)
                    && (is_renewed || place.symlink_metadata().is_err());
                // A virtual environment may name it by this path.
                if is_free && !made.is_symlink() && fs::rename(&made, &place).is_ok() {
                    let _ = symlink(place, made);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Tool, *};

    #[test]
    fn a_strict_home_has_empty_sessions_spar_s_caches_and_a_login_that_lasts() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = root.join("home");
        for file in
            [".agent/login", ".agent/settings", ".agent/sessions/old", ".ssh/id", "../cache/kept"]
        {
            fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            fs::write(home.join(file), "old").unwrap();
        }
        let mut policy = Policy::new(Tool::Seatbelt, home.clone());
        for (path, access) in [
            ("", Access::Private),
            (".agent", Access::Write),
            (".agent/settings", Access::Read),
            (".agent/sessions", Access::Private),
            (".agent/todos", Access::Private),
            (".gitconfig", Access::Text("own".into())),
            ("Library/Caches", Access::Cache(root.join("cache"))),
        ] {
            policy.paths.insert(home.join(path), access);
        }
        let mut launch = Launch::default();
        let mirror = Mirror::make(&mut launch, &policy).unwrap();
        let own = |path: &str| mirror.root.join(path);
        let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
        let files =
            [".agent/login", ".agent/sessions/old", ".ssh/id", ".gitconfig", "Library/Caches/kept"];
        assert_eq!(files.map(|file| read(own(file))), ["old", "", "", "own", "old"]);
        for name in ["TMPDIR", "CLAUDE_CODE_TMPDIR", "JAVA_TOOL_OPTIONS"] {
            let (_, value) = launch.env.iter().find(|(own, _)| own == name).expect(name);
            assert!(value.contains(&text(mirror.scratch.path())));
        }

        let written =
            [".agent/login", ".agent/settings", ".agent/sessions/new", ".agent/todos/new", "new"];
        for file in written {
            fs::write(own("next"), "new").unwrap();
            fs::rename(own("next"), own(file)).unwrap();
        }
        drop(mirror);
        assert_eq!(written.map(|file| read(home.join(file))), ["new", "old", "", "", ""]);
    }
}
