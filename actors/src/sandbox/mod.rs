//! Confining a program: one [`Policy`], which one of three tools enforces.

mod bubblewrap;
mod seatbelt;
mod wrapper;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::process::Launch;
pub use wrapper::CONTAINER;

/// What a program may reach. It sees no path and no variable that this leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    /// What enforces it.
    pub tool: Tool,
    /// Without it, the program has only a loopback.
    pub network: bool,
    /// The names of the variables that it inherits.
    pub env: Vec<String>,
    /// The user's home folder.
    pub home: PathBuf,
    /// Each covers all that is below it, up to the next.
    pub paths: BTreeMap<PathBuf, Access>,
}

/// What enforces a [`Policy`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Tool {
    /// `bwrap`, at this path.
    Bubblewrap(PathBuf),
    /// macOS's `sandbox-exec`.
    Seatbelt,
    /// The user's own command, which gets the program as further arguments.
    Wrapper(Vec<String>),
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
    /// A link or nothing, in a folder that it can change. If it replaces that, it is undone afterwards.
    Kept,
}

impl Policy {
    /// With no network, variable or path.
    pub fn new(tool: Tool, home: PathBuf) -> Self {
        Self { tool, network: false, env: Vec::new(), home, paths: BTreeMap::new() }
    }

    /// Whether the program finds something at `path`, if the user does.
    pub fn shows(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|above| self.paths.get(above));
        self.paths.keys().any(|own| own.starts_with(path))
            || nearest.is_some_and(|access| !matches!(access, Access::Hidden | Access::Private))
    }

    /// The paths that take any doing, parents first.
    fn mounts(&self) -> BTreeMap<&Path, &Access> {
        use Access::*;
        let mut mounts = BTreeMap::<&Path, &Access>::new();
        for (path, access) in &self.paths {
            let is_needed = match (access, path.ancestors().find_map(|above| mounts.get(above))) {
                (Kept, _) | (_, Some(Link(_))) | (Read, Some(Read)) => false,
                // Elsewhere these would be written over the real file.
                (Copy, above) => above == Some(&&Private) && path.is_file(),
                (Text(_), above) => above == Some(&&Private),
                (Link(_), above) => matches!(above, None | Some(Private | Hidden)),
                (Read | Write | Hidden, _) | (_, Some(Read)) => path.exists(),
                (Private | Cache(_), _) => true,
            };
            mounts.extend(is_needed.then_some((&**path, access)));
        }
        mounts
    }
}

/// What a keeper holds for as long as its program is confined.
pub(crate) struct Confinement {
    pub tool: Running,
    /// Each [`Access::Kept`] path, and where it led.
    kept: Vec<(PathBuf, Option<PathBuf>)>,
}

pub(crate) enum Running {
    Bubblewrap(bubblewrap::Files),
    Seatbelt { _scratch: tempfile::TempDir },
    Wrapper { _scratch: tempfile::TempDir },
}

impl Confinement {
    /// Changes `launch` to go through the policy's tool.
    pub fn around(launch: &mut Launch, policy: &Policy) -> io::Result<Self> {
        let tool = match &policy.tool {
            Tool::Bubblewrap(bwrap) => {
                Running::Bubblewrap(bubblewrap::wrap(bwrap, launch, policy)?)
            }
            Tool::Seatbelt => Running::Seatbelt { _scratch: seatbelt::wrap(launch, policy)? },
            Tool::Wrapper(own) => {
                Running::Wrapper { _scratch: wrapper::wrap(own, launch, policy)? }
            }
        };
        let kept = policy.paths.iter().filter(|(_, access)| **access == Access::Kept);
        let kept = kept.filter(|(path, _)| path.is_symlink() || !path.exists());
        Ok(Self {
            tool,
            kept: kept.map(|(path, _)| (path.clone(), path.read_link().ok())).collect(),
        })
    }

    /// The tool does not get the others either, since a program can read its parent's.
    pub fn limit_variables(command: &mut Command, policy: &Policy) {
        let is_wrapper = matches!(policy.tool, Tool::Wrapper(_));
        let is_passed = |name: &str| {
            name.starts_with("SPAR_MARK")
                || policy.env.iter().any(|own| own == name)
                || (is_wrapper
                    && wrapper::OWN_VARIABLES.iter().any(|start| name.starts_with(start)))
        };
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        for (path, link) in &self.kept {
            let is_there = path.symlink_metadata().is_ok();
            if (is_there, path.read_link().ok()) != (link.is_some(), link.clone()) {
                // It may be the user's after all, so it is not deleted.
                let aside = path.with_added_extension(format!("spar-{}", Uuid::new_v4().simple()));
                let _ = fs::rename(path, aside);
                link.iter().for_each(|link| _ = std::os::unix::fs::symlink(link, path));
            }
        }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::{Access::*, *};

    #[test]
    fn nothing_is_made_where_it_would_change_or_cannot_join_the_real_files() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        ["open", "shut"].iter().for_each(|name| fs::create_dir(at(name)).unwrap());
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
