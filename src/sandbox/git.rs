//! What a confined program has of git beside its own clone, and what it must not change for spar's git to obey.

use std::{
    fs,
    path::{Path, PathBuf},
};

use spar_actors::sandbox::{Access, Policy};

use super::{add, credentials::without_secrets};
use crate::{files::entries, macros::regex};

/// What git says of one worktree.
#[derive(Default)]
pub struct GitView {
    /// Each key, in lower case, and its value.
    pub settings: Vec<(String, String)>,
    /// The paths of its submodules.
    pub submodules: Vec<PathBuf>,
}

impl GitView {
    pub(super) fn add_to(&self, policy: &mut Policy, common: &Path, root: &Path, with_hooks: bool) {
        let can_mount = !policy.only_forbids();
        let is_open = policy.is_open();
        let home = policy.home.clone();
        let paths = &mut policy.paths;
        if is_open {
            paths.extend([(common.into(), Access::Read), (common.join("spar"), Access::Private)]);
            let settings = fs::read_to_string(common.join("config")).unwrap_or_default();
            paths.extend(
                without_secrets(&settings).map(|it| (common.join("config"), Access::Text(it))),
            );
        } else {
            paths.insert(common.into(), Access::Hidden);
            let of_user = regex!(
                r"^(user\.(name|email)|init\.defaultbranch|safe\.directory|url\..+\.insteadof)$"
            );
            let settings = self.settings.iter().filter(|(key, _)| of_user.is_match(key));
            let text = settings.filter_map(|(key, value)| setting(key, value)).collect();
            paths.insert(home.join(".gitconfig"), Access::Text(text));
        }
        // spar's git runs in a submodule, with the settings that it finds there.
        for submodule in self.submodules.iter().map(|path| root.join(path)) {
            let git = submodule.join(".git");
            let access = paths[root].clone();
            if !can_mount {
                if git.is_dir() {
                    paths.insert(git.join("config"), Access::Kept);
                }
            } else if git.exists() || !is_open {
                // A folder that is mounted cannot be replaced.
                let above = submodule.ancestors().take_while(|folder| *folder != root);
                paths.extend(above.map(|folder| (folder.into(), access.clone())));
                paths.insert(if git.exists() { git } else { submodule }, Access::Read);
            }
        }
        if with_hooks {
            let set = self
                .settings
                .iter()
                .rfind(|(key, _)| key == "core.hookspath")
                .map(|(_, path)| Path::new(path));
            let in_home =
                |path: &Path| path.strip_prefix("~").map_or(path.into(), |it| home.join(it));
            if let Some(folder) = set.map(in_home).filter(|it| it.is_absolute()) {
                add_hooks(paths, &folder);
            }
        }
    }
}

/// A hook is often a link to a script in the user's checkout.
fn add_hooks(paths: &mut std::collections::BTreeMap<PathBuf, Access>, folder: &Path) {
    // People turn hooks off with /dev/null, which must stay writable.
    if !folder.is_dir() {
        return;
    }
    add(paths, folder, Access::Read);
    let hooks = entries(folder);
    for hook in hooks.filter(|hook| hook.is_symlink()) {
        add(paths, &hook, Access::Read);
    }
}

/// As it is written in a file, without the login that an address may have.
pub fn setting(key: &str, value: &str) -> Option<String> {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let key = regex!("(https?://)[^/]*@").replace(key, "$1");
    let (section, name) = key.rsplit_once('.')?;
    let section = section
        .split_once('.')
        .map_or(section.into(), |(first, rest)| format!("{first} {}", quoted(rest)));
    Some(format!("[{section}]\n{name} = {}\n", quoted(&regex!("://[^/]*@").replace(value, "://"))))
}
