//! The user's uncommitted work: a run starts from it, or says that it is left out.

use super::edits::require_no_secret;
use crate::{
    error::{Error, Result},
    files,
    inputs::{agent_files::is_agent_file, config::FILE_NAME, text::counted},
    model::{
        git::{Base, Commit},
        job::Job,
        options::Options,
    },
    repo::Repo,
    workflows::commit::{message::CommitMessage, worded},
};

impl Job {
    /// Makes the checkout's edits and new files the branch's first commit. No hook may refuse a draft.
    pub(super) async fn start_from_checkout(&mut self, repo: &Repo) -> Result<()> {
        repo.require_idle()?;
        let files = repo.checkout_files().await?;
        let base = &self.base.commit;
        if files.head != *base {
            return Err(Error::usage("--uncommitted starts from HEAD").hint("leave out --base"));
        }
        let mut own = repo.changed(&base.tree, &files.tree).await?;
        own.retain(|path| {
            is_for_spar(path, &self.options) || files::is_own_output(&repo.root().join(path))
        });
        // An edit to one that is in the project already is part of the work.
        let tracked = repo.existing(&base.tree, &own).await?;
        own.retain(|path| !tracked.contains(path));
        let tree =
            repo.blend(&files.tree, &base.tree, |path| own.iter().any(|it| it == path)).await?;
        require_no_secret(repo, &base.tree, &tree).await?;
        let paths = repo.changed(&base.tree, &tree).await?;
        if !paths.is_empty() {
            let message = worded(self, &CommitMessage::own("Start from uncommitted work"));
            self.options.uncommitted = Some(repo.commit_tree(&tree, &[base], &message).await?);
            self.protection.allow_edits_to(&paths);
        }
        self.warnings.retain(|warning| !warning.starts_with(LEFT_OUT));
        self.warnings.extend(left_out(repo, &self.base, &self.options, &[]).await?);
        Ok(())
    }
}

const LEFT_OUT: &str = "Uncommitted changes in your checkout are left out";

/// The warning for a run that does not get all that is in the checkout. `commands` are the words of agents'
/// commands, whose scripts spar runs from there.
pub(super) async fn left_out(
    repo: &Repo,
    base: &Base,
    options: &Options,
    commands: &[&String],
) -> Result<Option<String>> {
    let taken = match &options.uncommitted {
        Some(Commit { tree, .. }) => repo.changed(&base.commit.tree, tree).await?,
        None => Vec::new(),
    };
    let checkout = repo.fingerprint(base).await?;
    let is_script = |path: &str| commands.iter().any(|word| word.trim_start_matches("./") == path);
    let is_left_out =
        |path: &&String| !is_for_spar(path, options) && !is_script(path) && !taken.contains(path);
    let mut paths = checkout.uncommitted().filter(is_left_out);
    let Some(first) = paths.next().filter(|_| !base.is_remote) else { return Ok(None) };
    let more = match paths.count() {
        0 => String::new(),
        count => format!(" and {}", counted(count, "other file")),
    };
    let can_take = options.uncommitted.is_none() && base.name == "HEAD";
    let hint = if can_take { " `spar run --uncommitted` starts from them." } else { "" };
    Ok(Some(format!("{LEFT_OUT}: {first}{more}.{hint}")))
}

/// These files are for spar, which reads them from the checkout.
fn is_for_spar(path: &str, options: &Options) -> bool {
    path == FILE_NAME || Some(path) == options.source.as_deref() || is_agent_file(path)
}
