//! What every worktree shares with the user's checkout: the stash, and git's settings.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Repo, call::Refusal, settings::text_of};
use crate::{error::Result, model::git::TreeId};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stash {
    pub id: String,
    pub subject: String,
}

#[derive(Serialize, Deserialize)]
pub struct Shared {
    /// Newest first.
    pub stash: Vec<Stash>,
    /// The text of each file of settings.
    settings: Vec<String>,
}

/// A setting that is not what it was. One that is unset has no values.
pub struct Setting {
    file: PathBuf,
    pub key: String,
    old: Vec<String>,
    pub new: Vec<String>,
}

impl Repo {
    pub async fn shared(&self) -> Result<Shared> {
        let settings = self.setting_files().iter().map(|file| text_of(file)).collect();
        Ok(Shared { stash: self.stash().await?, settings })
    }

    pub async fn stash(&self) -> Result<Vec<Stash>> {
        // Most repositories have none, and this is asked around every turn.
        if !["logs/refs/stash", "reftable"].iter().any(|name| self.common.join(name).exists()) {
            return Ok(Vec::new());
        }
        let list = ["stash", "list", "-z", "--no-show-signature", "--format=%H %gs"];
        let entries = self.git.call(list).list().await?;
        let entries = entries.iter().filter_map(|entry| entry.split_once(' '));
        Ok(entries.map(|(id, subject)| Stash { id: id.into(), subject: subject.into() }).collect())
    }

    /// Puts an entry back, on top.
    pub async fn restore_stash(&self, entry: &Stash) -> Result<()> {
        let message = format!("--message={}", entry.subject);
        self.git.call(["stash", "store", &message, &entry.id]).run().await
    }

    /// Moves an entry out of the stash to a ref of `run`'s, and names that.
    pub async fn put_stash_aside(&self, run: &str, entry: &Stash) -> Result<String> {
        let name = format!("refs/spar/{run}/saved/stash-{:.12}", entry.id);
        self.git.call(["update-ref", &name, &entry.id]).run().await?;
        let _lock = self.lock().await?;
        if let Some(at) = self.stash().await?.iter().position(|found| found == entry) {
            self.git.call(["stash", "drop", "--quiet", &format!("stash@{{{at}}}")]).run().await?;
        }
        Ok(name)
    }

    /// The changes in an entry, as pairs of trees: to tracked files, and any new files.
    pub async fn stashed_changes(&self, entry: &Stash) -> Result<Vec<(TreeId, TreeId)>> {
        let tree = async |suffix: &str| {
            self.commit(&format!("{}{suffix}", entry.id))
                .await
                .map(|found| found.map(|commit| commit.tree))
        };
        let empty = TreeId::new(self.git.call(["mktree"]).text().await?);
        let (tracked, new) =
            (tree("^1").await?.zip(tree("").await?), Some(empty).zip(tree("^3").await?));
        Ok(tracked.into_iter().chain(new).filter(|(from, to)| from != to).collect())
    }

    /// `tree` with the change between two other trees undone; `None` if it does not have all of that.
    pub async fn undo(
        &self,
        tree: &TreeId,
        (from, to): &(TreeId, TreeId),
    ) -> Result<Option<TreeId>> {
        match self.apply(tree, &self.patch(to, from).await?).await {
            Err(error) if error.cause::<Refusal>().is_some_and(|refusal| refusal.code == 1) => {
                Ok(None)
            }
            undone => undone.map(Some),
        }
    }

    pub async fn settings_changed_since(&self, before: &Shared) -> Result<Vec<Setting>> {
        let mut changed = Vec::new();
        for (file, old) in self.setting_files().into_iter().zip(&before.settings) {
            let new = text_of(&file);
            if *old == new {
                continue;
            }
            let mut values: BTreeMap<String, [Vec<String>; 2]> = BTreeMap::new();
            for (side, text) in [old, &new].into_iter().enumerate() {
                for entry in self
                    .git
                    .call(["config", "--file", "-", "--list", "-z"])
                    .input(text)
                    .list()
                    .await?
                {
                    let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
                    values.entry(key.into()).or_default()[side].push(value.into());
                }
            }
            let differing = values.into_iter().filter(|(_, [old, new])| old != new);
            changed.extend(differing.map(|(key, [old, new])| Setting {
                file: file.clone(),
                key,
                old,
                new,
            }));
        }
        Ok(changed)
    }

    pub async fn restore_setting(&self, Setting { file, key, old, .. }: &Setting) -> Result<()> {
        let file = file.to_string_lossy();
        let config =
            |args: &[&str]| self.git.call([&["config", "--file", &file], args].concat()).run();
        let _lock = self.lock().await?;
        match old.split_first() {
            Some((first, rest)) => {
                config(&["--replace-all", "--", key, first]).await?;
                for value in rest {
                    config(&["--add", "--", key, value]).await?;
                }
                Ok(())
            }
            // It fails if another team was first.
            None => self
                .git
                .call(["config", "--file", &file, "--unset-all", "--", key])
                .succeeds()
                .await
                .map(drop),
        }
    }
}
