//! Noticing an agent that writes in the user's checkout, where the user may be working too.

mod signs;

use std::fs;

use spar_actors::turn::files;
use spar_mailbox_schemas::Message;

use self::signs::Signs;
use super::{OpenTurn, Parts, Turns};
use crate::{
    error::Result,
    inputs::text::headline,
    repo::Fingerprint,
    team::{Taken, taken::Edits},
};

impl Turns {
    /// The user's checkout, if an agent is about to run.
    pub(super) async fn look(&self, is_live: bool) -> Result<Option<Fingerprint>> {
        if is_live {
            self.parts.repo.fingerprint(&self.parts.job.base).await.map(Some)
        } else {
            Ok(None)
        }
    }

    /// Warns of a change there, if something else points to the agent.
    pub(super) async fn note_stray_writes(
        &self,
        OpenTurn { pending, work, .. }: &OpenTurn,
        taken: &Taken,
        before: Option<Fingerprint>,
    ) -> Result<()> {
        let (Parts { job, repo, recorder, .. }, Some(before)) = (&self.parts, before) else {
            return Ok(());
        };
        let output = [files::STDOUT, files::STDERR]
            .map(|name| fs::read(pending.folder.join(name)).unwrap_or_default())
            .concat();
        let signs = Signs {
            checkout: &repo.root().to_string_lossy(),
            transcript: &String::from_utf8_lossy(&output),
            has_nothing_to_show: matches!(
                (&taken.reply, &taken.edits),
                (Ok(Message::TaskOutcome(outcome)), Edits::Files(files, _))
                    if outcome.status.is_done() && files.tree == work.files.tree
            ),
        };
        // In a large checkout, looking takes long.
        if signs.are_absent() {
            return Ok(());
        }
        let after = repo.fingerprint(&job.base).await?;
        let changes = before.changes(&after);
        let Some(sign) = signs.of(&changes).filter(|_| !changes.is_empty()) else { return Ok(()) };
        let agent = &pending.request.to;
        let changes = headline(&changes.join(", "), 200);
        recorder
            .warn(format!(
                "Your checkout or base branch changed during a turn of the {agent}: {changes}. That \
                 may be its doing, since {sign}."
            ))
            .await
    }
}
