//! A batch's hidden check. It runs when the team has gone, and its command is stored nowhere.

use spar_mailbox_schemas::Mode;

use super::Services;
use crate::{
    inputs::text::headline,
    journal::Done,
    model::{
        check::{CheckKind, CheckRun},
        git::Snapshot,
        step::StepPath,
        stop::Flow,
    },
};

/// How `command` fails in a new checkout of `files`; `None` if it passes.
pub async fn hidden_check(cx: &Services, files: &Snapshot, command: &str) -> Flow<Option<String>> {
    cx.recorder.stamp().gate = Some(Mode::Diff);
    let check = async {
        cx.worktrees.remove().await?;
        let failure = cx.checker.verify(files, command).await;
        cx.worktrees.remove().await?;
        // The folder stays if anything else is in it.
        let _ = std::fs::remove_dir(&cx.job.home);
        Ok(Done::quiet(failure?.map(|failure| in_a_line(&failure.run))))
    };
    cx.steps.run(&cx.steps.id(StepPath::new("verify"), &(&files.tree, command)), check).await
}

fn in_a_line(run: &CheckRun) -> String {
    let last = run.ran.last_line();
    let words = last.map(|last| format!(": {}", headline(last, 200))).unwrap_or_default();
    match run.kind {
        CheckKind::Verify => format!("{} {}{words}", run.kind, run.ran.ending),
        // Work that breaks the project's setup or build has not passed.
        kind => format!("the {kind} command `{}` {}{words}", run.command, run.ran.ending),
    }
}
