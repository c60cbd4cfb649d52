//! One service's keeper, watched in the background while a check or an agent runs.

use std::{path::PathBuf, time::Duration};

use spar_actors::process::{Ending, Timeouts, time_awake};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    checks::{executor::Executor, output::Output, script::ConfinedLaunch},
    error::Result,
    model::check::Ran,
};

/// What uses a service has limits of its own, and stops the service when it ends.
const NO_LIMIT: Duration = Duration::from_hours(24 * 365);

pub struct Process {
    pub name: String,
    pub log: PathBuf,
    ended: CancellationToken,
    task: JoinHandle<Ran>,
    stopper: DropGuard,
}

impl Process {
    /// Returns once its sandbox is up, or it has ended. Its `data` is removed when it has ended.
    pub async fn start(
        executor: &Executor,
        name: &str,
        ConfinedLaunch { launch, policy }: ConfinedLaunch,
        data: tempfile::TempDir,
    ) -> Result<Self> {
        let has_spoken = CancellationToken::new();
        let ended = CancellationToken::new();
        let spoke = has_spoken.clone();
        // Its script's first line repeats the command. A wrapper may print before that.
        let read = move |line: &str| {
            if line.starts_with("+ ") {
                spoke.cancel();
            }
        };
        let (mut output, log) = Output::create(&executor.folder, &format!("service-{name}"), read)?;
        let launcher = executor.repo.launcher().clone();
        let cancel = executor.cancel.child_token();
        let stopper = cancel.clone().drop_guard();
        let on_end = ended.clone().drop_guard();
        let task = tokio::spawn(async move {
            let _held = (data, on_end);
            let started = time_awake();
            let timeouts = Timeouts { silence: NO_LIMIT, total: NO_LIMIT };
            let ending = launcher.run(launch, policy, timeouts, &cancel, &mut output).await;
            Ran {
                ending: ending.unwrap_or_else(|error| Ending::NotStarted(error.to_string())),
                took: time_awake() - started,
                excerpt: output.excerpt.text(),
            }
        });
        let begun = ended.run_until_cancelled(has_spoken.cancelled());
        // If it never begins, the wait for it to be ready says so.
        let _ = tokio::time::timeout(executor.settings.timeouts.silence, begun).await;
        Ok(Self { name: name.into(), log, ended, task, stopper })
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub async fn stop(self) -> Ran {
        drop(self.stopper);
        let lost = || Ran { ending: Ending::Lost, took: Duration::ZERO, excerpt: String::new() };
        self.task.await.unwrap_or_else(|_| lost())
    }
}
