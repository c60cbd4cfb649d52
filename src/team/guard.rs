//! Keeping the user's stash and git settings safe from an agent, whose worktree shares them.
//!
//! The user may be at work too, so a change is undone only if git's own trace shows that the agent made it.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;
use spar_mailbox_schemas::Address;

use crate::{
    checks::Environment,
    error::{Context, Result},
    files,
    inputs::text::headline,
    journal::Recorder,
    model::git::TreeId,
    repo::{Repo, Shared, Stash},
    rules::git_trace::{GitTrace, may_be_an_agents},
};

/// In a turn's folder. Both may hold secrets, and so go when the turn ends.
const RECORD: &str = "shared.json";
const TRACE: &str = "git.trace";

/// It is on disk, so that the next lead can do this if the turn outlives its own.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    before: Option<Shared>,
    unstashed: Unstashed,
}

/// The user's entries whose changes may be among a turn's edits.
#[derive(Default, Serialize, Deserialize)]
pub struct Unstashed {
    dropped: Vec<Stash>,
    applied: Vec<Stash>,
}

/// Notes how things are before a turn, and has the agent's git leave a trace.
pub async fn begin(repo: &Repo, folder: &Path, environment: &mut Environment) -> Result<()> {
    files::private_folder(folder)?;
    environment.set("GIT_TRACE2", folder.join(TRACE).to_string_lossy());
    environment.set("GIT_TRACE2_BRIEF", "1");
    Record { before: Some(repo.shared().await?), ..Record::default() }.write(folder)
}

/// Puts back what `agent` has changed, and says so.
pub async fn end(
    repo: &Repo,
    recorder: &Recorder,
    folder: &Path,
    agent: &Address,
) -> Result<Unstashed> {
    let json = fs::read(folder.join(RECORD)).unwrap_or_default();
    let mut record: Record = serde_json::from_slice(&json).unwrap_or_default();
    let Some(before) = &record.before else { return Ok(record.unstashed) };
    let trace = GitTrace::parse(&String::from_utf8_lossy(
        &fs::read(folder.join(TRACE)).unwrap_or_default(),
    ));
    restore_settings(repo, recorder, before, &trace, agent).await?;
    if trace.may_have_stashed() {
        let (before, after) = (before.stash.clone(), repo.stash().await?);
        let is_lost = |entry: &&Stash| trace.may_have_dropped() && !after.contains(entry);
        let lost: Vec<_> = before.iter().rev().filter(is_lost).collect();
        record.unstashed.dropped.extend(lost.iter().copied().cloned());
        record.unstashed.applied =
            if trace.may_have_applied() { before.clone() } else { Vec::new() };
        record.write(folder)?;
        for entry in
            after.iter().filter(|entry| !before.contains(entry) && may_be_an_agents(&entry.subject))
        {
            let name = repo.put_stash_aside(&recorder.run, entry).await?;
            recorder
                .warn(format!("The {agent} left edits in your stash. They were moved to {name}."))
                .await?;
        }
        for entry in lost {
            repo.restore_stash(entry).await?;
            let subject = headline(&entry.subject, 80);
            recorder
                .warn(format!("The {agent} took \"{subject}\" from your stash. It was put back."))
                .await?;
        }
    }
    record.before = None;
    record.write(folder)?;
    files::remove_all(vec![folder.join(TRACE)]).await?;
    Ok(record.unstashed)
}

async fn restore_settings(
    repo: &Repo,
    recorder: &Recorder,
    before: &Shared,
    trace: &GitTrace,
    agent: &Address,
) -> Result<()> {
    let (mut restored, mut others) = (Vec::new(), Vec::new());
    for setting in repo.settings_changed_since(before).await? {
        if trace.has_set(&setting.key, &setting.new) {
            repo.restore_setting(&setting).await?;
            restored.push(setting.key);
        // The user's everyday work changes these.
        } else if !setting.key.starts_with("branch.") {
            others.push(setting.key);
        }
    }
    let list = |keys: Vec<String>| {
        Some(redact(headline(&keys.join(", "), 200))).filter(|list| !list.is_empty())
    };
    if let Some(keys) = list(restored) {
        recorder
            .warn(format!("The {agent} changed your git settings, and that was undone: {keys}."))
            .await?;
    }
    if let Some(keys) = list(others) {
        recorder.warn(format!(
            "Your git settings changed during a turn of the {agent}: {keys}. If that was not you, \
             look at `git config --list --show-origin`."
        )).await?;
    }
    Ok(())
}

impl Record {
    fn write(&self, folder: &Path) -> Result<()> {
        let (path, json) =
            (folder.join(RECORD), serde_json::to_vec(self).cannot("note git's settings")?);
        fs::write(&path, json).cannot_at("write", &path)
    }
}

impl Unstashed {
    /// `edited`, which a turn made from `start`, without the user's stashed changes; `None` if the
    /// agent has mixed them with its own.
    pub async fn take_out(
        &self,
        repo: &Repo,
        start: &TreeId,
        edited: &TreeId,
    ) -> Result<Option<TreeId>> {
        let mut tree = edited.clone();
        for entry in self.dropped.iter().chain(&self.applied) {
            for change in repo.stashed_changes(entry).await? {
                if repo.undo(start, &change).await?.is_some() {
                    continue;
                }
                if let Some(undone) = repo.undo(&tree, &change).await? {
                    tree = undone;
                } else if self.dropped.contains(entry) {
                    let stashed = repo.changed(&change.0, &change.1).await?;
                    if repo.changed(start, &tree).await?.iter().any(|path| stashed.contains(path)) {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(Some(tree))
    }
}
