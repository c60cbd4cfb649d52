//! What the repository adds to the journal's account of a run: its commits, its diff and its documents.

use spar_actors::secrets::redact;
use spar_mailbox_schemas::Document;

use super::Workspace;
use crate::{
    error::Result,
    inputs::spec::requirements,
    journal::Journal,
    model::{
        git::Commit,
        job::Job,
        outcome::Outcome,
        work::{Work, file_name},
    },
    repo::Repo,
    views::report::{Change, Story},
    worktrees,
};

impl Workspace {
    pub(crate) async fn story(&self, run: &str) -> Result<Story> {
        self.job(run)?;
        read(&self.repo, &self.journal, run, None).await
    }

    /// The diff of the work that a run has left, without its handover documents.
    pub(crate) async fn diff_of(&self, run: &str) -> Result<String> {
        let (base, work) = work_of(&self.repo, &self.journal, &self.job(run)?).await?;
        let diff = self.repo.diff(&base.tree, &work.files.tree).await;
        Ok(diff.map_or_else(|error| format!("[spar: {}]", error.message), redact))
    }

    pub(crate) async fn document_of(
        &self,
        run: &str,
        document: Document,
    ) -> Result<Option<String>> {
        let (_, work) = work_of(&self.repo, &self.journal, &self.job(run)?).await?;
        Ok(work.document(document).map(redact))
    }
}

/// `outcome` is for a run that is about to end.
pub async fn read(
    repo: &Repo,
    journal: &Journal,
    run: &str,
    outcome: Option<Outcome>,
) -> Result<Story> {
    let (job, mut change) = (journal.job(run)?, Change::default());
    if job.branch.is_some() {
        let (base, work) = work_of(repo, journal, &job).await?;
        // Git may no longer have the work of an old run, and the rest is still worth telling.
        let commits = repo.commits_since(&[&base], &work.files.head).await.unwrap_or_default();
        let files = repo.file_diffs(&base.tree, &work.files.tree).await.unwrap_or_default();
        change = Change {
            commits: commits
                .into_iter()
                .map(|(subject, body)| (redact(subject), redact(body)))
                .collect(),
            files: files.into_iter().map(|file| (file.path, file.size)).collect(),
            requirements: work.spec.iter().flat_map(|spec| requirements(&redact(spec))).collect(),
            remarks: journal.remarks(run)?,
            builds_on: job.options.dependencies.into_iter().map(|one| one.ticket).collect(),
        };
    }
    Story::read(journal, &journal.find_run(Some(run))?, outcome, change)
}

/// What the work lies on, and the work. That of a run under way is what its branch and worktree show.
async fn work_of(repo: &Repo, journal: &Journal, job: &Job) -> Result<(Commit, Work)> {
    let (start, stop) = journal.last_segment(&job.run)?;
    if let Some(stop) = stop {
        return Ok((stop.run.base(job).clone(), stop.run.work));
    }
    let (base, mut work) = (start.base(job).clone(), start.work);
    if let Some(branch) = &job.branch {
        work.files = repo.tip(branch).await?.map_or(work.files, Into::into);
        let folder = worktrees::Pool::folder_of(repo, &job.run).unwrap_or_else(|| job.home.clone());
        let main = worktrees::worktree(repo, &folder, None, worktrees::WorktreeId::Main);
        let read = |document| main.attachment(&file_name(document)).ok().flatten();
        (work.spec, work.plan) =
            (read(Document::Spec).or(work.spec), read(Document::Plan).or(work.plan));
    }
    Ok((base, work))
}
