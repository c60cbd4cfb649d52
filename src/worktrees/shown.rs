//! What a person has done in the folder that a run showed them. spar never removes one that they have used.

use std::{fs, os::unix::fs::MetadataExt};

use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;
use walkdir::{DirEntry, WalkDir};

use crate::{
    digest::digest,
    ecosystems::layout::is_cache,
    error::{Context, Result},
    files,
    model::{
        git::Snapshot,
        work::{DOCUMENTS, Work, file_name, path_of},
    },
    repo::Worktree,
};

/// A note that names the untracked files as the run left them.
const LEFT: &str = "left";
/// In that note, for good: some are a person's.
const THEIRS: &str = "theirs";

/// A note of what the folder was given. It goes when the run does, so no edit is taken twice.
#[derive(Serialize, Deserialize)]
pub struct Given {
    pub files: Snapshot,
    /// Whether `spar open` has been there. A new file is then part of the work, and not a person's own note.
    pub is_opened: bool,
}

impl Given {
    const NOTE: &str = "shown";

    pub fn read(shown: &Worktree) -> Option<Self> {
        let json = fs::read(shown.note(Self::NOTE)).ok().filter(|_| shown.exists())?;
        serde_json::from_slice(&json).ok()
    }

    pub fn write(&self, shown: &Worktree) -> Result<()> {
        files::replace_with_json(&shown.note(Self::NOTE), self)
    }

    /// The files as they are now, if a person has changed the work.
    pub async fn edited(&self, shown: &Worktree) -> Result<Option<Snapshot>> {
        let files = &self.files;
        let has_moved = shown.head_id().is_some_and(|head| head != *files.head.id);
        if !self.is_opened && !has_moved && !shown.has_edits(&files.tree).await? {
            return Ok(None);
        }
        Ok(Some(shown.snapshot(files).await?).filter(|found| found.tree != files.tree))
    }
}

/// Whether there are edits that the run has yet to take up.
pub async fn has_edits(shown: &Worktree) -> Result<bool> {
    let Some(given) = Given::read(shown) else { return Ok(false) };
    Ok(given.edited(shown).await?.is_some())
}

/// Whether a person has changed a file or a document there, or has committed, since a run left `work`.
pub async fn is_edited(shown: &Worktree, work: &Work) -> Result<bool> {
    for document in DOCUMENTS {
        let text = shown.attachment(&file_name(document))?;
        if text.is_some_and(|text| Some(&*text) != work.document(document)) {
            return Ok(true);
        }
    }
    Ok(has_their_files(shown).await? || has_their_work(shown, work).await?)
}

/// Whether a person has committed there, or changed a file that a commit could hold.
pub async fn has_their_work(shown: &Worktree, work: &Work) -> Result<bool> {
    Ok(shown.exists()
        && (!shown.own_tips().is_empty() || shown.differs_from(&work.files.tree).await?))
}

/// Call it once a run that goes on has taken up the edits there, and before it writes there again.
pub async fn reopen(shown: &Worktree) -> Result<()> {
    files::remove_all(vec![shown.note(Given::NOTE)]).await?;
    for name in DOCUMENTS.map(file_name).iter().filter(|_| shown.note(LEFT).exists()) {
        let taken = digest(&shown.attachment(name).ok().flatten().map(redact));
        fs::write(shown.note(name), taken).cannot_at("write", &shown.note(name))?;
    }
    note_their_files(shown).await
}

/// Call it before spar adds files there, which would hide that some are a person's.
pub async fn note_their_files(shown: &Worktree) -> Result<()> {
    if shown.note(LEFT).exists() && has_their_files(shown).await? {
        fs::write(shown.note(LEFT), THEIRS).cannot_at("write", &shown.note(LEFT))?;
    }
    Ok(())
}

/// Notes the untracked files as the run's own, unless a person's are among them.
pub async fn close(shown: &Worktree) -> Result<()> {
    let note = shown.note(LEFT);
    if fs::read_to_string(&note).is_ok_and(|text| text == THEIRS) {
        return Ok(());
    }
    fs::write(&note, digest(&untracked(shown).await?)).cannot_at("write", &note)
}

async fn has_their_files(shown: &Worktree) -> Result<bool> {
    let found = untracked(shown).await?;
    Ok(fs::read_to_string(shown.note(LEFT))
        .map_or(!found.is_empty(), |left| left != digest(&found)))
}

/// Each file and the time of its last change, but for the documents, dependencies and caches.
async fn untracked(shown: &Worktree) -> Result<Vec<(String, i64, i64)>> {
    let root = shown.path().to_owned();
    let starts = if shown.exists() { shown.untracked().await? } else { vec!["".into()] };
    files::off_thread(move || {
        let documents = DOCUMENTS.map(|document| root.join(path_of(document)));
        let is_searched =
            |entry: &DirEntry| !(entry.file_type().is_dir() && is_cache(entry.path()));
        let walks =
            starts.iter().map(|start| WalkDir::new(root.join(start.components().as_path())));
        let entries = walks.flat_map(|walk| {
            walk.follow_root_links(false).sort_by_file_name().into_iter().filter_entry(is_searched)
        });
        let stamp = |entry: DirEntry| {
            let file = entry.path().symlink_metadata().ok().filter(|file| !file.is_dir())?;
            let name = entry.path().strip_prefix(&root).ok()?.to_string_lossy().into_owned();
            let is_own = documents.iter().any(|it| it == entry.path())
                || [".spar/.gitignore", ".spar/brief.md", "MOVED.md"].contains(&&*name);
            (!is_own).then(|| (name, file.ctime(), file.ctime_nsec()))
        };
        entries.flatten().filter_map(stamp).collect()
    })
    .await
}
