//! Copying objects out of the user's repository.

use std::{collections::BTreeSet, fs, path::Path};

use super::{Repo, settings::text_of};
use crate::{
    error::{Context, Result},
    files,
};

impl Repo {
    /// Writes what the ids `wanted` lead to, and the ids `known` do not, into the folder `objects`.
    pub(super) async fn pack_into(
        &self,
        objects: &Path,
        wanted: &BTreeSet<String>,
        known: &BTreeSet<String>,
    ) -> Result<()> {
        let lines = wanted.iter().map(|id| format!("{id}\n"));
        let lines: String = lines.chain(known.iter().map(|id| format!("^{id}\n"))).collect();
        files::private_folder(&objects.join("pack"))?;
        let pack = objects.join("pack/pack");
        let flags =
            ["pack-objects", "--quiet", "--revs", "--non-empty", "--missing=allow-promisor"];
        let call = self.git.call(flags.map(Path::new).into_iter().chain([&*pack]));
        // Git writes a pack among its own objects first, and cannot move one to another disk.
        // The quotes keep it from reading a colon in the path as a separator.
        let own = serde_json::json!(self.common.join("objects")).to_string();
        let call =
            call.env("GIT_OBJECT_DIRECTORY", objects).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", own);
        call.input(&lines).run().await
    }

    /// Adds what `tips` lead to, to the folder of objects `store`.
    pub(super) async fn copy_history(&self, store: &Path, tips: &BTreeSet<String>) -> Result<()> {
        let _lock = self.lock().await?;
        let file = store.join("tips");
        let before: BTreeSet<_> = text_of(&file).lines().map(String::from).collect();
        let wanted = tips - &before;
        if wanted.is_empty() {
            return files::private_folder(store);
        }
        let mut known = tips & &before;
        for old in before.difference(tips) {
            // Git may have collected it.
            known.extend(self.commit(old).await?.map(|_| old.clone()));
        }
        self.pack_into(store, &wanted, &known).await?;
        let lines: String = tips.iter().map(|id| format!("{id}\n")).collect();
        fs::write(&file, lines).cannot_at("write", &file)
    }
}
