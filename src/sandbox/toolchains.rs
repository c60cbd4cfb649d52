//! The system's folders and the user's toolchains, which a confined program can read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use spar_actors::sandbox::{Access, Policy};

use super::{Places, add};
use crate::files::resolved;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /gnu/store /nix/store \
    /nix/var/nix/profiles /run/current-system /home/linuxbrew /var/lib/alternatives /var/cache/fontconfig /etc/resolv.conf";
/// For when spar runs as root.
const SYSTEM_SECRETS: &str =
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";
/// In the home folder. Programs on PATH start these, and no link leads there.
const MANAGERS: &str = ".rustup .pyenv .rbenv .volta .asdf .tool-versions .sdkman .dotnet .ghcup .opam .mix/archives \
    .local/lib .local/share/mise .config/mise/config.toml .local/share/uv/python .local/share/gem/ruby .gem/ruby \
    .local/share/pnpm/global .local/share/pnpm/.tools .local/share/pypoetry .config/git/ignore";
/// In the home folder. Each holds much that is no toolchain.
const MIXED: [&str; 7] =
    [".local", ".local/share", ".config", ".cache", ".cargo", ".ssh", "Library"];
/// A folder that has one of these beside its `bin` is an installation.
const SIGNS: [&str; 5] = ["lib", "libexec", "versions", "pyvenv.cfg", "pkg/tool"];

pub struct Toolchains<'a> {
    policy: &'a mut Policy,
    places: &'a Places,
}

impl<'a> Toolchains<'a> {
    pub fn new(policy: &'a mut Policy, places: &'a Places) -> Self {
        Self { policy, places }
    }

    pub fn add_all(&mut self) {
        for path in SYSTEM.split_whitespace().map(Path::new).filter(|path| path.exists()) {
            add(&mut self.policy.paths, path, Access::Read);
        }
        self.policy
            .paths
            .extend(SYSTEM_SECRETS.split(' ').map(|path| (path.into(), Access::Hidden)));
        let home = self.policy.home.clone();
        for name in MANAGERS.split_whitespace() {
            self.add(&home.join(name));
        }
        // A worktree's virtual environment borrows from the user's.
        let venvs = [".venv", "venv"].map(|name| self.places.checkout.join(name).join("bin"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&path).chain(venvs) {
            self.add_programs(&folder);
        }
    }

    /// Makes `path` readable, unless that would open more than a toolchain.
    pub fn add(&mut self, path: &Path) {
        if path.is_absolute() && path.exists() && !self.is_private(&resolved(path)) {
            let known = self.policy.paths.get(&resolved(path)).cloned();
            add(&mut self.policy.paths, path, known.unwrap_or(Access::Read));
        }
    }

    /// The program at `path`, wherever that is, with each link on the way and the installation that it is of.
    pub fn add_program(&mut self, path: &Path) {
        let next = |path: &PathBuf| Some(resolved(path.parent()?).join(path.read_link().ok()?));
        for step in std::iter::successors(Some(path.to_owned()), next).take(20) {
            let step = step
                .parent()
                .zip(step.file_name())
                .filter(|_| step.iter().any(|part| part == ".."))
                .map_or(step.clone(), |(folder, name)| resolved(folder).join(name));
            let folder = step.parent().unwrap_or(&step);
            let packages =
                folder.ancestors().filter(|above| above.ends_with("node_modules")).last();
            if let Some(root) = packages.or(installation(folder)) {
                let is_new = !self.policy.paths.contains_key(&resolved(root));
                self.add(root);
                if is_new
                    && self.policy.paths.contains_key(&resolved(root))
                    && root.join("pyvenv.cfg").exists()
                {
                    self.add_program(&root.join("bin/python"));
                }
            }
            if step.is_file() && !self.policy.paths.contains_key(&resolved(&step)) {
                add(&mut self.policy.paths, &step, Access::Read);
            } else if step.is_symlink() {
                self.policy.paths.entry(step.clone()).or_insert(Access::Link(resolved(&step)));
            }
        }
    }

    fn add_programs(&mut self, folder: &Path) {
        let real = resolved(folder);
        // The system's links lead to the system.
        let is_system =
            ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|own| real == Path::new(own));
        if !folder.is_absolute() || is_system || self.is_private(&real) {
            return;
        }
        self.add(folder);
        if let Some(root) = installation(folder) {
            self.add(root);
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            self.add_program(&entry.path());
        }
    }

    fn is_private(&self, path: &Path) -> bool {
        let Places { checkouts, common, worktrees, .. } = self.places;
        let home = &self.policy.home;
        let is_venv = || path.ancestors().take(2).any(|folder| folder.join("pyvenv.cfg").exists());
        let is_in = |checkout: &PathBuf| path.starts_with(checkout) && !home.starts_with(checkout);
        [home, worktrees, Path::new("/tmp"), Path::new("/run")]
            .into_iter()
            .chain(checkouts.iter().map(AsRef::as_ref))
            .any(|own| own.starts_with(path))
            || MIXED.iter().any(|name| home.join(name) == path)
            || [common, worktrees].iter().any(|own| path.starts_with(own))
            || (checkouts.iter().any(is_in) && !is_venv())
    }
}

/// The installation whose programs are in `folder`.
fn installation(folder: &Path) -> Option<&Path> {
    let root = folder
        .parent()
        .filter(|_| ["bin", "sbin", "shims"].iter().any(|name| folder.ends_with(name)))?;
    SIGNS.iter().any(|sign| root.join(sign).exists()).then_some(root)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use spar_actors::sandbox::Tool;

    use super::*;

    #[test]
    fn a_folder_on_path_brings_its_installations_and_nothing_beside_them() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let shown = [
            ".local/bin/own",
            "node/bin/node",
            "node/lib/a",
            "js/node_modules/a/cli",
            "js/node_modules/b/b",
            "src/tool",
        ];
        let hidden = [
            ".local/lib/a",
            ".local/share/login",
            "src/.env",
            "js/.npmrc",
            "repo/bin/a",
            "repo/lib/a",
            "key",
        ];
        for file in shown.iter().chain(&hidden) {
            crate::files::private_file(&home.join(file)).unwrap();
        }
        for (name, target) in
            [("node", "node/bin/node"), ("cli", "js/node_modules/a/cli"), ("tool", "src/tool")]
        {
            symlink(home.join(target), home.join(".local/bin").join(name)).unwrap();
        }
        let [checkout, common, worktrees, spar] =
            ["repo", "repo/.git", "state", "spar"].map(|name| home.join(name));
        let checkouts = vec![checkout.clone()];
        let places = Places { checkout, checkouts, common, worktrees, spar, is_review: false };
        let mut policy = Policy::new(Tool::Seatbelt, home.clone());
        for folder in [".local/bin", "repo/bin", ""] {
            Toolchains::new(&mut policy, &places).add_programs(&home.join(folder));
        }
        let found: Vec<_> =
            shown.iter().chain(&hidden).filter(|file| policy.shows(&home.join(file))).collect();
        assert_eq!(found, Vec::from_iter(&shown));
    }
}
