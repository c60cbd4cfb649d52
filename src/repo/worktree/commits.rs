//! Bringing commits out of a clone. Its refs are read as files, and no git runs with its settings.

use std::{collections::BTreeSet, fs};

use walkdir::WalkDir;

use super::{Worktree, clone::GIVEN};
use crate::{
    error::{Context, Result},
    files,
    macros::regex,
    model::git::{Commit, Snapshot},
    repo::{NO_HOOKS, git::FETCH, settings::text_of},
    untrusted,
};

/// More refs of a clone's own than this are not looked at.
const MAX_REFS: usize = 1000;

impl Worktree {
    /// The clone's HEAD, which the user's repository then has. `None` if it names no sound commit.
    pub async fn head(&self) -> Result<Option<Commit>> {
        let Some(id) = self.head_id() else { return Ok(None) };
        self.fetch(&id).await
    }

    pub fn head_id(&self) -> Option<String> {
        let read = |name: &str| untrusted::read_text(self.path(), format!(".git/{name}"));
        let head = read("HEAD")?;
        let Some(name) = head.trim().strip_prefix("ref: ") else { return id_in(&head) };
        let packed = || {
            let all = read("packed-refs")?;
            all.lines().find(|line| line.split(' ').nth(1) == Some(name)).map(String::from)
        };
        id_in(&read(name).or_else(packed)?)
    }

    /// The ids that HEAD, a branch or the stash has there, and that the clone was not made with.
    pub fn own_tips(&self) -> BTreeSet<String> {
        let refs = WalkDir::new(self.path().join(".git/refs")).follow_root_links(false).into_iter();
        let refs = refs.flatten().take(MAX_REFS).map(walkdir::DirEntry::into_path);
        let is_own = |name: &str| name.contains("refs/heads/") || name.ends_with("refs/stash");
        let loose = refs.filter(|path| is_own(&path.to_string_lossy()));
        let loose = loose.filter_map(|path| id_in(&untrusted::read_text(self.path(), path)?));
        let packed = untrusted::read_text(self.path(), ".git/packed-refs").unwrap_or_default();
        let packed = packed.lines().filter(|line| is_own(line)).filter_map(id_in);
        let given = text_of(&self.note(GIVEN));
        let given: BTreeSet<_> = given.lines().collect();
        loose.chain(packed).chain(self.head_id()).filter(|id| !given.contains(&**id)).collect()
    }

    /// Brings the commit `id` into the user's repository, on no ref.
    pub async fn fetch(&self, id: &str) -> Result<Option<Commit>> {
        if let Some(known) = self.repo.commit(id).await? {
            return Ok(Some(known));
        }
        // A repository of the lead's making, which has only the clone's objects.
        let source = self.note("source");
        let format = if id.len() == 64 { "sha256" } else { "sha1" };
        let folders = [self.repo.common.join("objects"), self.path().join(".git/objects")];
        if !untrusted::is_inside(self.path(), &folders[1]) {
            return Ok(None);
        }
        files::private_folder(&source.join("refs"))?;
        files::private_folder(&source.join("objects/info"))?;
        for (name, text) in [
            ("HEAD", "ref: refs/heads/none\n".into()),
            (
                "config",
                format!(
                    "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n"
                ),
            ),
            ("objects/info/alternates", folders.map(|it| format!("{}\n", it.display())).concat()),
        ] {
            fs::write(source.join(name), text).cannot_at("write in", &source)?;
        }
        let settings = [
            "protocol.version=2",
            "protocol.file.allow=always",
            "safe.bareRepository=all",
            NO_HOOKS,
        ];
        let source = source.to_string_lossy();
        self.repo
            .git
            .call_with(settings, &[&FETCH[..], &["--", &source, id]].concat())
            .succeeds()
            .await?;
        self.repo.commit(id).await
    }

    /// Whether Git LFS has stored a file there, which a commit of the clone's may need.
    pub fn has_lfs_objects(&self) -> bool {
        let all = WalkDir::new(self.path().join(".git/lfs/objects")).follow_root_links(false);
        all.into_iter().flatten().any(|entry| entry.file_type().is_file())
    }

    /// The commits of `files` since `old`, made again on `new`; `None` if they conflict. No hook runs.
    pub async fn rebase(
        &self,
        files: &Snapshot,
        old: &Commit,
        new: &Commit,
    ) -> Result<Option<Commit>> {
        // Nothing has run in the clone since this, so its settings are the lead's.
        self.reset(files).await?;
        let settings = [
            "rebase.updateRefs=false",
            "rebase.autoSquash=false",
            "rerere.enabled=false",
            NO_HOOKS,
        ];
        let rebase = ["rebase", "--quiet", "--merge", "--onto", &new.id, &old.id, "HEAD^0"];
        // A confined clone does not have the new base.
        let objects = serde_json::json!(self.repo.common.join("objects")).to_string();
        let call =
            self.git.call_with(settings, &rebase).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
        let head = match call.unattended().maybe().await? {
            Some(_) => self.head().await?,
            None => None,
        };
        // The lead's index must learn of the files that the rebase wrote.
        self.snapshot(files).await?;
        self.reset(&head.clone().map_or_else(|| files.clone(), Into::into)).await?;
        Ok(head)
    }
}

fn id_in(line: &str) -> Option<String> {
    regex!(r"^([0-9a-f]{64}|[0-9a-f]{40})\b").find(line).map(|id| id.as_str().into())
}
