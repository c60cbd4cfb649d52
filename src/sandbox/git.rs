//! What a confined program has of git: the history to read, and nothing that spar's own git would obey.

use std::{
    fs,
    path::{Path, PathBuf},
};

use spar_actors::sandbox::{Access, Policy, Tool};

use super::{add, credentials::without_secrets};
use crate::macros::regex;

/// The rest of the git folder has the journal, the stash and other worktrees.
const SHARED: [&str; 9] = [
    "HEAD",
    "objects",
    "packed-refs",
    "reftable",
    "refs/heads",
    "refs/tags",
    "refs/remotes",
    "shallow",
    "info",
];

/// What git says of one worktree.
#[derive(Default)]
pub struct GitView {
    /// Its own git folder.
    pub folder: Option<PathBuf>,
    /// Each key, in lower case, and its value.
    pub settings: Vec<(String, String)>,
    /// The paths of its submodules.
    pub submodules: Vec<PathBuf>,
}

impl GitView {
    pub(super) fn add_to(&self, policy: &mut Policy, common: &Path, root: &Path, with_hooks: bool) {
        if policy.is_open() && !matches!(policy.tool, Tool::Bubblewrap(_)) {
            return self.add_without_mounts(policy, common, root);
        }
        let (is_open, home, paths) = (policy.is_open(), policy.home.clone(), &mut policy.paths);
        // Setup often sets `core.hooksPath` or installs a hook. That succeeds, and is thrown away.
        paths.extend([common, &common.join("refs")].map(|folder| (folder.into(), Access::Private)));
        let own = self.folder.iter().cloned().chain([root.join(".git")]);
        paths.extend(
            SHARED.iter().map(|name| common.join(name)).chain(own).map(|path| (path, Access::Read)),
        );
        let of_repository = regex!(
            r"^(core\.(repositoryformatversion|bare|filemode|ignorecase|precomposeunicode|symlinks|autocrlf|eol|sparsecheckout\w*|hookspath)|extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)|filter\.lfs\.\w+|hook\..+|remote\..+\.(url|fetch))$"
        );
        let of_user = regex!(r"^(user\.(name|email)|init\.defaultbranch|safe\.directory)$");
        for (file, wanted) in
            [(common.join("config"), of_repository), (home.join(".gitconfig"), of_user)]
                .into_iter()
                .filter(|_| !is_open)
        {
            let settings = self.settings.iter().filter(|(key, _)| wanted.is_match(key));
            paths.insert(
                file,
                Access::Text(settings.filter_map(|(key, value)| setting(key, value)).collect()),
            );
        }
        if is_open {
            let text = fs::read_to_string(common.join("config")).unwrap_or_default();
            paths.insert(
                common.join("config"),
                Access::Text(without_secrets(&text).unwrap_or(text)),
            );
            paths.insert(common.join("git-crypt"), Access::Read);
        }
        let mut objects = vec![common.join("objects")];
        for submodule in self.submodules.iter().map(|path| root.join(path)) {
            // spar's git runs in there, with its settings. A folder that is mounted cannot be replaced.
            let (git, access) = (submodule.join(".git"), paths[root].clone());
            let above = submodule.ancestors().take_while(|folder| *folder != root);
            paths.extend(above.map(|folder| (folder.into(), access.clone())));
            objects.push(git.join("objects"));
            paths.insert(if git.exists() { git } else { submodule }, Access::Read);
        }
        for folder in objects {
            let borrowed = fs::read_to_string(folder.join("info/alternates")).unwrap_or_default();
            borrowed
                .lines()
                .filter(|line| line.ends_with("/objects"))
                .for_each(|line| add(paths, &folder.join(line), Access::Read));
        }
        if with_hooks {
            let set = self
                .settings
                .iter()
                .rfind(|(key, _)| key == "core.hookspath")
                .map(|(_, path)| Path::new(path));
            match set.map(|path| path.strip_prefix("~").map_or(path.into(), |rest| home.join(rest)))
            {
                Some(folder) if !folder.is_absolute() => {}
                folder => add_hooks(paths, &folder.unwrap_or(common.join("hooks"))),
            }
        }
    }

    /// Such a tool could keep a file in the worktree from changing only by letting none be made beside it.
    fn add_without_mounts(&self, policy: &mut Policy, common: &Path, root: &Path) {
        policy.paths.insert(common.into(), Access::Read);
        // Git LFS writes there even to compare a file.
        policy.paths.insert(common.join("lfs"), Access::Write);
        let own = self.submodules.iter().map(|path| root.join(path).join(".git"));
        let own = own.map(|git| if git.is_dir() { git.join("config") } else { git });
        policy.paths.extend(own.chain([root.join(".git")]).map(|path| (path, Access::Kept)));
    }
}

/// A hook is often a link to a script in the user's checkout.
fn add_hooks(paths: &mut std::collections::BTreeMap<PathBuf, Access>, folder: &Path) {
    // People turn hooks off with /dev/null, which must stay writable.
    if !folder.is_dir() {
        return;
    }
    add(paths, folder, Access::Read);
    let hooks = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    hooks.filter(|hook| hook.is_symlink()).for_each(|hook| add(paths, &hook, Access::Read));
}

/// As it is written in a file, without the login that an address may have.
fn setting(key: &str, value: &str) -> Option<String> {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let (section, name) = key.rsplit_once('.')?;
    let section = section
        .split_once('.')
        .map_or(section.into(), |(first, rest)| format!("{first} {}", quoted(rest)));
    Some(format!("[{section}]\n{name} = {}\n", quoted(&regex!("://[^/]*@").replace(value, "://"))))
}
