//! Merging without a checkout.

use std::collections::BTreeMap;

use super::{Repo, git::NO_HOOKS};
use crate::{
    error::{Context, Error, Result},
    model::git::{Commit, TreeId},
};

pub struct Merged {
    /// With conflict markers where there are conflicts.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// What the changes of both `sides` since `fork` come to. The markers call the sides by `names`.
    pub async fn merge(
        &self,
        fork: &Commit,
        sides: [&Commit; 2],
        names: [&str; 2],
    ) -> Result<Merged> {
        let [ours, theirs] = sides;
        for (same, other) in [(ours, theirs), (theirs, ours)] {
            if [&fork.tree, &other.tree].contains(&&same.tree) {
                return Ok(Merged { tree: other.tree.clone(), conflicts: Vec::new() });
            }
        }
        // `git merge-tree` takes a fork only from git 2.40 on.
        let scratch = tempfile::tempdir().cannot("create a scratch index")?;
        let files = scratch.path().join("files");
        crate::files::private_folder(&files)?;
        let git = self.git.at(files.clone());
        let call = |args: &[&str]| {
            let plain =
                ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", NO_HOOKS];
            git.call([&plain, args].concat())
                .env("GIT_DIR", self.git_folder())
                .env("GIT_WORK_TREE", &files)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .env(super::objects::ATTRIBUTES_FROM, &*theirs.tree)
        };
        call(&["read-tree", &ours.tree]).run().await?;
        let merge = call(&["merge-recursive", &fork.id, "--", &ours.id, &theirs.id]);
        let label = |side: &Commit| format!("GITHEAD_{}", side.id);
        let is_clean =
            merge.env(&label(ours), names[0]).env(&label(theirs), names[1]).maybe().await?;
        let unmerged = call(&["ls-files", "--unmerged", "-z"]).list().await?;
        // Each is a mode, an id and a stage, then a path. Of a path's stages, the last is kept.
        let unmerged: BTreeMap<_, _> = unmerged
            .iter()
            .filter_map(|entry| entry.split_once('\t'))
            .filter_map(|(fields, path)| Some((path, fields.rsplit_once(' ')?.0)))
            .collect();
        if is_clean.is_none() && unmerged.is_empty() {
            return Err(Error::failure(format!("git cannot merge {} with {}", names[0], names[1])));
        }
        let entries: String =
            unmerged.iter().map(|(path, entry)| format!("{entry}\t{path}\0")).collect();
        call(&["update-index", "-z", "--index-info"]).input(&entries).run().await?;
        let written = unmerged.keys().filter(|path| files.join(path).is_file());
        let written: String = written.map(|path| format!("{path}\0")).collect();
        call(&["update-index", "-z", "--stdin"]).input(&written).run().await?;
        let tree = TreeId::new(call(&["write-tree"]).text().await?);
        Ok(Merged { tree, conflicts: unmerged.into_keys().map(Into::into).collect() })
    }

    /// The latest commit that both have in their history.
    pub async fn merge_base(&self, one: &Commit, other: &Commit) -> Result<Option<Commit>> {
        match self.git.call(["merge-base", &one.id, &other.id]).maybe().await? {
            Some(id) => self.commit(&id).await,
            None => Ok(None),
        }
    }

    /// How many commits lead to one of `tips` and to none of `known`, merges apart.
    pub async fn count_new(&self, tips: &[&Commit], known: &[&Commit]) -> Result<u64> {
        let ids =
            |commits: &[&Commit]| Vec::from_iter(commits.iter().map(|one| one.id.to_string()));
        let start = ["rev-list", "--count", "--no-merges", "--ignore-missing"].map(String::from);
        let args = [start.into(), ids(tips), vec!["--not".into()], ids(known)].concat();
        self.git.call(args).text().await?.parse().cannot("count commits")
    }
}
