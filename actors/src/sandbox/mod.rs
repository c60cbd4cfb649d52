//! Confining a program: one [`Policy`], which one of several tools enforces.

mod bubblewrap;
mod confinement;
mod kept;
#[cfg(target_os = "linux")]
mod landlock;
mod loopback;
mod mirror;
mod seatbelt;
mod wrapper;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub(crate) use confinement::{Confinement, Running};
pub use loopback::{Loopback, SharedLoopback};
use serde::{Deserialize, Serialize};
pub use wrapper::CONTAINER;

/// What a program may reach. It sees no path and no variable that this leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    /// What enforces it.
    pub tool: Tool,
    /// Without it, the program has only a loopback.
    pub network: bool,
    /// Set if its loopback would be its own, and is to be shared with other sandboxes.
    pub loopback: Option<Loopback>,
    /// The names of the variables that it inherits.
    pub env: Vec<String>,
    /// The user's home folder.
    pub home: PathBuf,
    /// Where a tool that cannot mount makes the program's home folder, if that is to have one path each time.
    pub mirror: Option<PathBuf>,
    /// Each covers all that is below it, up to the next.
    pub paths: BTreeMap<PathBuf, Access>,
}

/// What enforces a [`Policy`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Tool {
    /// `bwrap`, at this path.
    Bubblewrap(PathBuf),
    /// Linux's own, which needs no namespace. It can only enforce a policy that [is open](Policy::is_open).
    Landlock,
    /// macOS's `sandbox-exec`.
    Seatbelt,
    /// The user's own command, which gets the program as further arguments.
    Wrapper(Vec<String>),
    /// Nothing. Only variables are withheld.
    None,
}

/// What a program finds at a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Access {
    /// The real thing, which it cannot change.
    Read,
    /// The real thing.
    Write,
    /// Nothing.
    Hidden,
    /// An empty folder, which is thrown away.
    Private,
    /// A copy of the real file, which is thrown away.
    Copy,
    /// A file with this text, which is thrown away.
    Text(String),
    /// This other folder or file, which it can change.
    Cache(PathBuf),
    /// A symbolic link to this.
    Link(PathBuf),
    /// A file, a link or nothing, in a folder that it can change. If it changes that, it is undone afterwards.
    Kept,
}

/// What a tool that can only allow or refuse lets a program do at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Right {
    Nothing,
    Read,
    Write,
}

impl Policy {
    /// With no network, variable or path.
    pub fn new(tool: Tool, home: PathBuf) -> Self {
        Self {
            tool,
            network: false,
            loopback: None,
            env: Vec::new(),
            home,
            mirror: None,
            paths: BTreeMap::new(),
        }
    }

    /// Whether the program has all of the machine that `paths` does not take away.
    pub fn is_open(&self) -> bool {
        self.paths.get(Path::new("/")) == Some(&Access::Write)
    }

    /// Whether its tool can only forbid a path, so that all the files stay on the mounts where they are.
    pub fn only_forbids(&self) -> bool {
        self.is_open() && !matches!(self.tool, Tool::Bubblewrap(_))
    }

    /// Whether the program finds something at `path`, if the user does.
    pub fn shows(&self, path: &Path) -> bool {
        let is_shown = |(above, access): (&Path, &Access)| match access {
            Access::Hidden | Access::Private => false,
            Access::Cache(own) => {
                path.strip_prefix(above).is_ok_and(|rest| own.join(rest).exists() || above == path)
            }
            _ => true,
        };
        self.below(path).next().is_some() || self.nearest(path).is_some_and(is_shown)
    }

    /// Whether the program can write at `path`, if the user can.
    pub fn lets_write(&self, path: &Path) -> bool {
        let can_make =
            self.tool != Tool::Landlock || path.parent().is_none_or(|it| !self.splits(it));
        self.at(path) == Some(&Access::Write) && (can_make || path.exists())
    }

    fn at(&self, path: &Path) -> Option<&Access> {
        self.nearest(path).map(|(_, access)| access)
    }

    /// The entry that covers `path`.
    fn nearest<'a>(&self, path: &'a Path) -> Option<(&'a Path, &Access)> {
        let entry = |above| Some((above, self.paths.get(above).filter(|it| **it != Access::Kept)?));
        path.ancestors().find_map(entry)
    }

    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Access)> {
        let after = self.paths.range(folder.to_owned()..).skip_while(move |(it, _)| *it == folder);
        after.take_while(move |(path, _)| path.starts_with(folder))
    }

    /// The entries of `folder` that lead to one of the policy's paths, whether or not they exist.
    fn entries_toward<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = PathBuf> {
        let entry = move |path: &Path| {
            path.ancestors().find(|step| step.parent() == Some(folder)).map(Into::into)
        };
        self.below(folder).filter_map(move |(path, _)| entry(path))
    }

    /// Whether something in `folder` is not to be changed.
    fn splits(&self, folder: &Path) -> bool {
        self.below(folder).any(|(path, access)| {
            let is_made = *access == Access::Private && !self.is_open();
            is_made
                || (!matches!(access, Access::Write | Access::Kept | Access::Link(_))
                    && path.exists())
        })
    }

    /// The paths that need a mount of their own, parents first.
    fn mounts(&self) -> BTreeMap<&Path, &Access> {
        use Access::*;
        let mut mounts = BTreeMap::<&Path, &Access>::new();
        for (path, access) in &self.paths {
            let is_needed = match (access, path.ancestors().find_map(|above| mounts.get(above))) {
                (Kept, _) | (_, Some(Link(_))) | (Read, Some(Read)) => false,
                // Elsewhere these would be written over the real file.
                (Copy, above) => above == Some(&&Private) && path.is_file(),
                (Text(_), above) => above == Some(&&Private) || (self.is_open() && path.is_file()),
                // A mount would keep files from being renamed or linked across it.
                (Write, Some(Write)) if self.is_open() => false,
                (Link(_), above) => matches!(above, None | Some(Private | Hidden)),
                (Read | Write | Hidden, _) | (_, Some(Read)) => path.exists(),
                (Private | Cache(_), _) => true,
            };
            if is_needed {
                mounts.insert(path, access);
            }
        }
        mounts
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{Access::*, *};

    #[test]
    fn nothing_is_made_where_it_would_change_or_cannot_join_the_real_files() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        for name in &["open", "shut"] {
            fs::create_dir(at(name)).unwrap();
        }
        let mut policy = Policy::new(Tool::Seatbelt, at("home"));
        for (path, access) in [
            ("home", Private),
            ("home/settings", Text("a".into())),
            ("home/missing", Read),
            ("open", Write),
            ("open/settings", Text("a".into())),
            ("open/link", Link("/".into())),
            ("shut", Read),
            ("shut/cache", Cache("/".into())),
        ] {
            policy.paths.insert(at(path), access);
        }
        let mounts: Vec<_> = policy.mounts().into_keys().collect();
        assert_eq!(mounts, ["home", "home/settings", "open", "shut"].map(at));
        let shown = ["shut/a", "home", "home/.ssh", "other"].map(|path| policy.shows(&at(path)));
        assert_eq!(shown, [true, true, false, false]);
    }
}
