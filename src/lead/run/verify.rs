//! A batch's hidden check. It runs when the team has gone, and its command is stored nowhere.

use spar_mailbox_schemas::Mode;

use super::{Done, Run, WorktreeId};
use crate::{
    inputs::text::headline,
    lead::Flow,
    model::{
        check::{CheckKind, CheckRun},
        git::Snapshot,
    },
};

impl Run {
    /// How `command` fails in a new checkout of `files`; `None` if it passes.
    pub(in crate::lead) async fn verify(
        &self,
        files: &Snapshot,
        command: &str,
    ) -> Flow<Option<String>> {
        self.recorder.stamp().gate = Some(Mode::Diff);
        let check = async {
            self.job.remove_worktree(&self.repo, WorktreeId::Check).await?;
            let failure = self.checker.verify(files, command).await;
            self.job.remove_worktree(&self.repo, WorktreeId::Check).await?;
            Ok(Done::quiet(failure?.map(|failure| in_a_line(&failure.run))))
        };
        self.step(&self.step_id("verify", &(&files.tree, command)), check).await
    }
}

fn in_a_line(run: &CheckRun) -> String {
    let last = run.ran.excerpt.lines().rfind(|line| !line.trim().is_empty());
    let words = last.map(|last| format!(": {}", headline(last, 200))).unwrap_or_default();
    match run.kind {
        CheckKind::Verify => format!("{} {}{words}", run.kind, run.ran.ending),
        // Work that breaks the project's setup or build has not passed.
        kind => format!("the {kind} command `{}` {}{words}", run.command, run.ran.ending),
    }
}
