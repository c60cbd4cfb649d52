//! Taking a turn's edits from its worktree.

use spar_actors::secrets::redact;
use spar_mailbox_schemas::Address;

use super::{OpenTurn, Turns};
use crate::{
    error::Result,
    model::work::{file_name, path_of},
    repo::Worktree,
    team::{context::WriteScope, taken::Edits},
};

const MAX_REPORT: usize = 256 << 10;

impl Turns {
    /// The edits within the turn's scope. The inner error is the agent's fault, and goes back to it.
    pub(super) async fn edits(&self, open: &OpenTurn) -> Result<Result<Edits, String>> {
        let worktree = &self.parts.worktrees.get(open.worktree);
        match open.scope {
            WriteScope::Nothing => Ok(Ok(Edits::None)),
            WriteScope::Document(document) => match worktree.attachment(&file_name(document)) {
                Ok(Some(text)) if !text.trim().is_empty() => {
                    Ok(Ok(Edits::Document(document, redact(text))))
                }
                Ok(_) => Ok(Err(format!("`{}` is missing or empty", path_of(document)))),
                Err(error) => Ok(Err(error.message)),
            },
            WriteScope::Files => {
                let before = &open.work.files.head;
                worktree.open(&open.work.files).await?;
                let mut files = worktree.snapshot(&open.work.files).await?;
                // An agent's own commits stay, unless they replace the history or need files that only its clone has.
                if files.head != *before
                    && (worktree.has_lfs_objects()
                        || !self.parts.repo.is_ancestor(before, &files.head).await?)
                {
                    files.head = before.clone();
                }
                Ok(Ok(Edits::Files(files, report(&open.pending.request.to, worktree))))
            }
        }
    }
}

fn report(author: &Address, worktree: &Worktree) -> Option<(String, String)> {
    let Address::Worker(task) = author else { return None };
    let name = format!("report-{task}.md");
    let mut text = redact(worktree.attachment(&name).ok()??);
    if text.len() > MAX_REPORT {
        text.truncate(text.floor_char_boundary(MAX_REPORT));
        text += "\n[spar: cut at 256 KiB]\n";
    }
    Some((name, text))
}
