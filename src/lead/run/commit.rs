//! The step that commits the work, with the user's hooks.

use super::{Done, Run, WorktreeId};
use crate::{
    checks::Script,
    inputs::text::headline,
    lead::{Flow, Halt, progress::Work},
    model::{git::Snapshot, mail::Notice},
};

impl Run {
    /// Commits whatever is uncommitted in `work` to the branch. The user's hooks apply, and the
    /// inner error is their refusal.
    pub(in crate::lead) async fn commit(
        &self,
        key: &str,
        work: &mut Work,
        message: &str,
    ) -> Flow<Result<(), String>> {
        if work.files.is_committed() {
            return Ok(Ok(()));
        }
        // A refusal is not journaled, because a person may mend the hook and resume.
        let commit = self
            .step(&self.step_id(&format!("{key}/commit"), &work.files), async {
                let worktree = self.ready(WorktreeId::Main, work).await?;
                let commit = async |files: &Snapshot| {
                    self.checker.execute(&worktree, "commit", Script::commit(message), files).await
                };
                let mut ran = commit(&work.files).await?;
                // Formatters fix the files and then refuse the commit, to have it made again.
                if !ran.passed()
                    && let Some(fixed) = worktree.unlike(&work.files).await?
                {
                    ran = commit(&fixed).await?;
                }
                let Some(commit) = worktree.head().await?.filter(|_| ran.passed()) else {
                    return Err(Halt::Stuck(format!(
                        "`git commit` {}:\n{}",
                        ran.ending, ran.excerpt
                    )));
                };
                self.repo.pin_step(&self.job.run, &commit.clone().into()).await?;
                let notice =
                    Notice::Commit { commit: commit.id.clone(), subject: headline(message, 72) };
                Ok(Done::new(commit, notice))
            })
            .await;
        match commit {
            Err(Halt::Stuck(refusal)) => Ok(Err(refusal)),
            commit => {
                work.files = commit?.into();
                Ok(Ok(()))
            }
        }
    }
}
