//! Commits, trees and diffs, handled without any checkout.

use std::collections::HashSet;

use spar_actors::secrets::redact;

use super::{Repo, git::Git, tree::Entry};
use crate::{
    error::{Context, Result},
    model::git::{Commit, CommitId, Snapshot, TreeId},
};

/// Names the tree whose `.gitattributes` apply. Git before 2.41 uses the user's checkout instead.
pub(super) const ATTRIBUTES_FROM: &str = "GIT_ATTR_SOURCE";

impl Commit {
    /// The commit that `name` means in `git`'s folder.
    pub(super) async fn named(git: &Git, name: &str) -> Result<Option<Self>> {
        // `rev-list` fails alike for a name that means nothing and for a damaged repository.
        let name = format!("{name}^{{commit}}");
        let call = git.call(["rev-list", "-1", "--format=%T", "--end-of-options", &name, "--"]);
        let found = match call.text().await {
            Ok(found) => found,
            Err(error) => {
                let exists =
                    git.call(["rev-parse", "--quiet", "--verify", "--end-of-options", &name]);
                return exists.maybe().await?.map_or(Ok(None), |_| Err(error));
            }
        };
        let ids = found.strip_prefix("commit ").and_then(|ids| ids.split_once('\n'));
        Ok(ids.map(|(id, tree)| Self { id: CommitId::new(id), tree: TreeId::new(tree) }))
    }
}

impl Repo {
    pub async fn commit(&self, name: &str) -> Result<Option<Commit>> {
        Commit::named(&self.git, name).await
    }

    /// A commit of `files`, made without hooks; its head if there is nothing to commit.
    pub async fn commit_files(&self, files: &Snapshot, message: &str) -> Result<Commit> {
        if files.is_committed() {
            Ok(files.head.clone())
        } else {
            self.commit_tree(&files.tree, &[&files.head], message).await
        }
    }

    /// A commit of `files` that will be on no branch, and so needs no identity of the user's.
    pub async fn commit_scratch(&self, files: &Snapshot, message: &str) -> Result<Commit> {
        if files.is_committed() {
            return Ok(files.head.clone());
        }
        let call = self.git.call(["commit-tree", &files.tree, "-p", &files.head.id, "-m", message]);
        Ok(Commit { id: CommitId::new(call.anonymous().text().await?), tree: files.tree.clone() })
    }

    /// A commit with no files, and no identity of the user's.
    pub async fn commit_note(&self, text: &str, parent: Option<&Commit>) -> Result<String> {
        let empty = self.git.call(["mktree"]).text().await?;
        let parent = parent.iter().flat_map(|parent| ["-p", &*parent.id]);
        let commit = ["commit-tree", "--no-gpg-sign", &empty].into_iter().chain(parent);
        self.git.call(commit).input(text).anonymous().text().await
    }

    pub async fn message(&self, commit: &Commit) -> Result<String> {
        let log = ["log", "-1", "--no-show-signature", "--format=%B", &commit.id, "--"];
        self.git.call(log).text().await
    }

    /// A merge that has exactly the files of `new`, and `old` in its history.
    pub async fn supersede(&self, old: &Commit, new: &Commit, message: &str) -> Result<Commit> {
        self.commit_tree(&new.tree, &[new, old], message).await
    }

    /// Unsigned if signing fails, because these commits are what keeps a failed run's work.
    pub async fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&Commit],
        message: &str,
    ) -> Result<Commit> {
        let message = &redact(message);
        let call = |flag| {
            let parents = parents.iter().flat_map(|parent| ["-p", &parent.id]);
            self.git
                .call(["commit-tree", flag, tree, "-m", message].into_iter().chain(parents))
                .unattended()
        };
        let signed = if self.signs().await? { call("-S").attempt().await?.ok() } else { None };
        let id = match signed {
            Some(id) => id.trim_end().into(),
            None => call("--no-gpg-sign").text().await?,
        };
        Ok(Commit { id: CommitId::new(id), tree: tree.clone() })
    }

    /// The ids of those `commits` that a branch here or on a remote, or a tag, leads to.
    pub async fn on_a_branch(&self, commits: &[Commit]) -> Result<HashSet<String>> {
        let mut found = HashSet::new();
        for commit in commits {
            found.extend(self.commit(&commit.id).await?.map(|commit| commit.id.to_string()));
        }
        let ids: String = found.iter().map(|id| format!("{id}\n")).collect();
        let others = ["rev-list", "--stdin", "--not", "--branches", "--remotes", "--tags"];
        for id in self.git.call(others).input(&ids).whole().await?.lines() {
            found.remove(id);
        }
        Ok(found)
    }

    pub async fn is_ancestor(&self, ancestor: &Commit, of: &Commit) -> Result<bool> {
        Ok(self
            .git
            .call(["merge-base", "--is-ancestor", &ancestor.id, &of.id])
            .maybe()
            .await?
            .is_some())
    }

    pub async fn empty_tree(&self) -> Result<TreeId> {
        self.git.call(["hash-object", "-w", "-t", "tree", "--stdin"]).text().await.map(TreeId::new)
    }

    /// The id that git gives to a file with this text.
    pub async fn blob(&self, text: &str) -> Result<String> {
        self.git.call(["hash-object", "-w", "--stdin"]).input(text).text().await
    }

    /// `tree` with each path set to its text, or removed if it has none. A script stays executable.
    pub async fn edit_tree(
        &self,
        tree: &TreeId,
        edits: &[(String, Option<&str>)],
    ) -> Result<TreeId> {
        let mut lines = String::new();
        for (path, text) in edits {
            lines += &match text {
                Some(text) => {
                    let mode = if text.starts_with("#!/") { "100755" } else { "100644" };
                    format!("{mode} {}\t{path}\0", self.blob(text).await?)
                }
                None => format!("0 {}\t{path}\0", "0".repeat(tree.len())),
            };
        }
        self.apply_entries(tree, &lines).await
    }

    /// `tree` with the same text at each of `paths`. They are executable, so that a script is still started.
    pub async fn overwrite(&self, tree: &TreeId, paths: &[String], text: &str) -> Result<TreeId> {
        let blob = self.blob(text).await?;
        let lines: String = paths.iter().map(|path| format!("100755 {blob}\t{path}\0")).collect();
        self.apply_entries(tree, &lines).await
    }

    /// `tree`, with each path that `takes` accepts as it is in `other`.
    pub async fn blend(
        &self,
        tree: &TreeId,
        other: &TreeId,
        takes: impl Fn(&str) -> bool,
    ) -> Result<TreeId> {
        self.apply_entries(tree, &self.index_info(tree, other, takes).await?).await
    }

    /// The input with which `git update-index -z --index-info` makes such a blend.
    pub(super) async fn index_info(
        &self,
        tree: &TreeId,
        other: &TreeId,
        takes: impl Fn(&str) -> bool,
    ) -> Result<String> {
        let line = |(path, entry): (String, Option<Entry>)| match entry {
            Some(Entry { mode, id }) => format!("{mode} {id}\t{path}\0"),
            None => format!("0 {}\t{path}\0", "0".repeat(tree.len())),
        };
        let taken =
            self.differences(tree, other).await?.into_iter().filter(|(path, _)| takes(path));
        Ok(taken.map(line).collect())
    }

    /// Those of `paths` that are files in `tree`.
    pub async fn existing(&self, tree: &TreeId, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let args = ["ls-tree", "--name-only", "-z", tree, "--"]
            .into_iter()
            .chain(paths.iter().map(String::as_str));
        self.git.call(args).env("GIT_LITERAL_PATHSPECS", "1").list().await
    }

    async fn apply_entries(&self, tree: &TreeId, lines: &str) -> Result<TreeId> {
        self.rewrite(tree, &["update-index", "-z", "--index-info"], lines).await
    }

    /// `tree` with `patch` applied.
    pub async fn apply(&self, tree: &TreeId, patch: &str) -> Result<TreeId> {
        self.rewrite(
            tree,
            &["apply", "--cached", "--ignore-whitespace", "--whitespace=nowarn"],
            patch,
        )
        .await
    }

    /// What `tree` becomes when a git command works on it in a scratch index.
    async fn rewrite(&self, tree: &TreeId, command: &[&str], input: &str) -> Result<TreeId> {
        let scratch = tempfile::tempdir().cannot("create a scratch index")?;
        let call =
            |args: &[&str]| self.git.call(args).env("GIT_INDEX_FILE", scratch.path().join("index"));
        call(&["read-tree", tree]).run().await?;
        call(command).in_english().input(input).run().await?;
        call(&["write-tree"]).text().await.map(TreeId::new)
    }

    /// A patch that [`apply`](Self::apply) would take, binary files and all.
    pub async fn patch(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        let patch = self.git.diff_tree(&["-p", "--binary"], from, to).exact().await?;
        if !patch.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(patch);
        }
        // Text that is not UTF-8 survives only in binary form.
        let attributes = tempfile::NamedTempFile::new().cannot("create a scratch file")?;
        std::fs::write(&attributes, "* binary").cannot_at("write", attributes.path())?;
        let setting = format!("core.attributesFile={}", attributes.path().display());
        let binary = ["-c", &setting, "diff-tree", "-r", "-p", "--binary", "--end-of-options"];
        self.git.call(binary.into_iter().chain([&**from, to])).exact().await
    }
}
