//! The `.git` that agents and checks get. It is made anew for each step, so nothing that one did to it lasts.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use spar_actors::secrets::has_secret_name;

use super::{INDEX, Worktree, ignored::SET_UP};
use crate::{
    error::{Context, Result},
    files,
    macros::regex,
    model::git::Snapshot,
    repo::{
        checkouts::copy_index,
        head,
        settings::{Setting, text_of},
    },
};

/// A note of the id that each of the clone's refs was given.
pub(super) const GIVEN: &str = "given";

impl Worktree {
    /// The lead's index must have `files` already.
    pub async fn make_clone(&self, files: &Snapshot) -> Result<()> {
        let git = self.path().join(".git");
        let common = &self.repo.common;
        // Setup may have cloned submodules into that one folder.
        let is_folder = git.symlink_metadata().is_ok_and(|found| found.is_dir());
        let old = files::entries(&git).filter(|path| !path.ends_with("modules"));
        if is_folder {
            files::make_writable(git.clone()).await?;
        }
        files::remove_all(if is_folder { old.collect() } else { vec![git.clone()] }).await?;

        let refs = self.refs(files).await?;
        let ids: BTreeSet<_> = refs.lines().filter_map(|line| line.split(' ').next()).collect();
        let ids: String =
            ids.into_iter().chain([&*files.head.id]).map(|id| format!("{id}\n")).collect();
        fs::write(self.note(GIVEN), &ids).cannot_at("write", &self.note(GIVEN))?;
        let objects = self.share_objects(&git, &refs, files).await?;
        let excluded = text_of(&common.join("info/exclude")) + "\n" + &text_of(&self.note(SET_UP));
        let branch = self.branch.as_ref().map(|name| format!("ref: {}", head(name)));
        let mut made = vec![
            ("config", settings(self.repo.settings().await?.all(), files.tree.len() == 64)),
            ("objects/info/alternates", format!("{}\n", objects.display())),
            ("info/exclude", excluded),
            ("HEAD", branch.unwrap_or_else(|| files.head.id.to_string()) + "\n"),
        ];
        made.push(("packed-refs", refs));
        for folder in ["refs/heads", "refs/tags", "objects/info", "objects/pack", "info", "hooks"] {
            files::private_folder(&git.join(folder))?;
        }
        for (name, text) in made {
            fs::write(git.join(name), text).cannot_at("write", &git.join(name))?;
        }
        copy(&self.repo.git_folder(), &git, "info/sparse-checkout".as_ref())?;
        // Copies, so that a tool which installs a hook does not write through to the user's.
        let hooks = files::entries(&common.join("hooks"));
        let hooks = hooks.filter(|hook| hook.extension().is_none_or(|ending| ending != "sample"));
        let keys = files::entries(&common.join("git-crypt/keys"));
        let named = ["shallow", "info/attributes"].map(|name| common.join(name));
        for path in hooks.chain(keys).chain(named) {
            copy(common, &git, path.strip_prefix(common).unwrap_or(&path))?;
        }
        copy_index(&self.note(INDEX), &git.join(INDEX))
    }

    /// Has the clone read the objects of the repository where that is now.
    pub fn borrow_from_here(&self) -> Result<()> {
        let file = self.path().join(".git/objects/info/alternates");
        if crate::untrusted::open(self.path(), &file).is_err() {
            return Ok(());
        }
        let line = format!("{}\n", self.repo.common.join("objects").display());
        fs::write(&file, line).cannot_at("write", &file)
    }

    /// The user's branches, tags and remote branches, but no other run's, as `packed-refs` has them.
    async fn refs(&self, files: &Snapshot) -> Result<String> {
        let format = "--format=%(objectname) %(refname)";
        let list =
            self.repo.git.call(["for-each-ref", format, "refs/heads", "refs/tags", "refs/remotes"]);
        let list = list.whole().await?;
        let own = self.branch.as_deref().map(head);
        let is_shown = |line: &&str| {
            !regex!(r" refs/(heads|remotes/[^/]+)/spar/").is_match(line)
                && line.split(' ').nth(1) != own.as_deref()
        };
        let own = own.iter().map(|name| format!("{} {name}\n", files.head.id));
        Ok(list.lines().filter(is_shown).map(|line| format!("{line}\n")).chain(own).collect())
    }

    /// The folder of objects that the clone at `git` is to borrow. The user's own has their stash, so a
    /// stranger gets a copy of the history, and the objects of `files`.
    async fn share_objects(&self, git: &Path, refs: &str, files: &Snapshot) -> Result<PathBuf> {
        let Some(store) = self.repo.sandbox().and_then(|sandbox| sandbox.history_folder()) else {
            return Ok(self.repo.common.join("objects"));
        };
        let own = self.branch.as_deref().map(head);
        let others = refs.lines().filter_map(|line| line.split_once(' '));
        let others = others.filter(|(_, name)| Some(*name) != own.as_deref());
        let tips: BTreeSet<_> = others.map(|(id, _)| id.to_owned()).collect();
        self.repo.copy_history(&store, &tips).await?;
        let wanted = [files.head.id.to_string(), files.tree.to_string()];
        self.repo.pack_into(&git.join("objects"), &wanted.into(), &tips).await?;
        Ok(store)
    }
}

/// Copies the file or folder `name`, if `from` has it. A link becomes what it leads to.
fn copy(from: &Path, to: &Path, name: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from.join(name)).follow_links(true).into_iter().flatten() {
        let place = to.join(entry.path().strip_prefix(from).unwrap_or(name));
        if entry.file_type().is_file() {
            place.parent().map_or(Ok(()), files::private_folder)?;
            fs::copy(entry.path(), place).cannot_at("copy", entry.path())?;
        }
    }
    Ok(())
}

/// The clone's `config`: the repository's settings and the user's identity, with no login and no way to push.
fn settings(all: &[Setting], is_sha256: bool) -> String {
    let is_left_out = regex!(
        r"(?ix)^(core\.(repositoryformatversion|bare|worktree|sshcommand|askpass|sharedrepository)$|remote\..*\.(?:push|mirror|proxy|\w*pack)
        |(extensions|include|includeif|branch|credential|http|url|submodule|maintenance|sendemail)\.|lfs\.(.*url|storage)$)"
    );
    // The user may choose these by the repository's path, which the clone's does not match.
    let is_identity = regex!(r"(?i)^(user\.|gpg\.|commit\.gpgsign$)");
    let is_kept = |Setting { key, is_local, .. }: &&Setting| {
        is_identity.is_match(key)
            || (*is_local && !is_left_out.is_match(key) && !has_secret_name(key))
    };
    let kept = all.iter().filter(is_kept).map(|one| (one.key.clone(), &*one.value));
    let remotes =
        all.iter().filter_map(|one| one.key.strip_prefix("remote.")?.strip_suffix(".url"));
    let no_push = remotes.map(|name| (format!("remote.{name}.pushurl"), "/dev/null"));
    let fixed = [
        ("core.repositoryformatversion", "1"),
        ("extensions.objectformat", if is_sha256 { "sha256" } else { "sha1" }),
        // The lead reads the index as one file, and these would outlive a turn.
        ("core.splitindex", "false"),
        ("index.sparse", "false"),
        ("core.fsmonitor", ""),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ];
    let all = kept.chain(no_push).chain(fixed.map(|(key, value)| (key.into(), value)));
    all.filter_map(|(key, value)| crate::sandbox::git_setting(&key, value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_has_the_filters_and_the_identity_and_no_login() {
        let all = [
            ("filter.Crypt.smudge", "decrypt", true),
            ("user.signingkey", "ABC", false),
            ("alias.co", "checkout", false),
            ("remote.origin.url", "https://me:made-up@host/a", true),
            ("http.https://host/.extraheader", "made-up", true),
            ("github.token", "made-up", true),
            ("core.worktree", "/elsewhere", true),
        ];
        let setting = |(key, value, is_local): (&str, &str, _)| Setting {
            key: key.into(),
            value: value.into(),
            is_local,
        };
        let text = settings(&all.map(setting), false);
        for part in ["[filter \"Crypt\"]", "ABC", "https://host/a", "pushurl = \"/dev/null\""] {
            assert!(text.contains(part), "{part} in {text}");
        }
        assert!(
            !["made-up", "elsewhere", "checkout"].iter().any(|part| text.contains(part)),
            "{text}"
        );
    }
}
