//! What the repository adds to the journal's account of a run: its commits, its diff and its documents.

use spar_actors::secrets::redact;
use spar_mailbox_schemas::Document;

use super::{Change, Story};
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
    worktrees,
};

/// The diff of the work that a run has left, without its handover documents.
pub async fn diff(repo: &Repo, journal: &Journal, job: &Job) -> Result<String> {
    let (base, work) = work_of(repo, journal, job).await?;
    let diff = repo.diff(&base.tree, &work.files.tree).await;
    Ok(diff.map_or_else(|error| format!("[spar: {}]", error.message), redact))
}

pub async fn document(
    repo: &Repo,
    journal: &Journal,
    job: &Job,
    document: Document,
) -> Result<Option<String>> {
    let (_, work) = work_of(repo, journal, job).await?;
    Ok(work.document(document).map(redact))
}

/// `outcome` is for a run that is about to end.
pub async fn story(
    repo: &Repo,
    journal: &Journal,
    job: &Job,
    outcome: Option<Outcome>,
) -> Result<Story> {
    let run = &job.run;
    let mut change = Change::default();
    if job.branch.is_some() {
        let (base, work) = work_of(repo, journal, job).await?;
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
            builds_on: job.options.dependencies.iter().map(|one| one.ticket.clone()).collect(),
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
    let base = start.base(job).clone();
    let mut work = start.work;
    if let Some(branch) = &job.branch {
        work.files = repo.tip(branch).await?.map_or(work.files, Into::into);
        let folder = worktrees::Pool::folder_of(repo, &job.run).unwrap_or_else(|| job.home.clone());
        let main = worktrees::worktree(repo, &folder, None, worktrees::WorktreeId::Main);
        let read = |document| main.attachment(&file_name(document)).ok().flatten();
        work.spec = read(Document::Spec).or(work.spec);
        work.plan = read(Document::Plan).or(work.plan);
    }
    Ok((base, work))
}
