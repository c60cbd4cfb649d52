//! Keeping the user's stash and git settings safe from an agent, whose worktree shares them.
//!
//! The user may be at work too, so a change is undone only if git's own trace shows that the agent made it.

use std::{fs, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};
use spar_actors::secrets::redact;
use spar_mailbox_schemas::Address;

use crate::{
    ecosystems::Environment,
    error::{Context, Result},
    files,
    inputs::text::headline,
    journal::{Journal, Recorder, turns::Pending},
    model::git::TreeId,
    repo::{Repo, Shared, Stash},
    rules::git_trace::{GitTrace, StashUse, may_be_an_agents},
};

/// In a turn's folder. What may hold secrets in them goes when the turn ends.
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
pub struct Unstashed(Vec<Stash>);

/// Notes how things are before a turn, and has the agent's git leave a trace.
pub async fn begin(repo: &Repo, folder: &Path, environment: &mut Environment) -> Result<()> {
    files::private_folder(folder)?;
    environment.set("GIT_TRACE2", folder.join(TRACE).to_string_lossy());
    environment.set("GIT_TRACE2_BRIEF", "1");
    Record { before: Some(repo.shared().await?), ..Record::default() }.write(folder)
}

/// What git has traced in the turn that has this `folder`. It goes when the turn ends.
pub fn trace(folder: &Path) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(TRACE)).unwrap_or_default()).into()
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
    let trace = GitTrace::parse(&trace(folder), |checkout| repo.has_checkout(checkout.as_ref()));
    restore_settings(repo, recorder, before, &trace, agent).await?;
    let used = trace.stash_use();
    if used != StashUse::default() {
        let (before, after) = (&before.stash, repo.stash().await?);
        let is_new = |entry: &&Stash| !before.contains(entry) && may_be_an_agents(&entry.subject);
        for entry in after.iter().filter(is_new).take(used.left) {
            let name = repo.put_stash_aside(&recorder.run, entry).await?;
            recorder
                .warn(format!("The {agent} left edits in your stash. They were moved to {name}."))
                .await?;
        }
        for entry in before.iter().rev().filter(|entry| used.has_dropped && !after.contains(entry))
        {
            repo.restore_stash(entry).await?;
            let subject = headline(&entry.subject, 80);
            recorder
                .warn(format!(
                    "The {agent} took \"{subject}\" from your stash. It was put back, on top."
                ))
                .await?;
        }
        record.unstashed = Unstashed(before.iter().take(used.read).cloned().collect());
    }
    record.before = None;
    record.write(folder)?;
    files::remove_all(vec![folder.join(TRACE)]).await?;
    Ok(record.unstashed)
}

/// The same for the turns that a dead lead left open, since the run may never be resumed.
pub async fn end_orphaned(repo: &Repo, journal: &Journal, run: &str) -> Result<()> {
    for Pending { folder, request, .. } in journal.pending(run)? {
        let recorder = Recorder::new(journal, run, Arc::new(|_| {}))?;
        end(repo, &recorder, &journal.own_path(run, &folder), &request.to).await?;
    }
    Ok(())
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
        for entry in &self.0 {
            for change in repo.stashed_changes(entry).await? {
                let stashed = repo.changed(&change.0, &change.1).await?;
                let overlaps =
                    repo.changed(start, &tree).await?.iter().any(|path| stashed.contains(path));
                if overlaps && repo.undo(start, &change).await?.is_none() {
                    let Some(undone) = repo.undo(&tree, &change).await? else { return Ok(None) };
                    tree = undone;
                }
            }
        }
        Ok(Some(tree))
    }
}
