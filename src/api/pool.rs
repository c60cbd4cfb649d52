//! Lending the pool's worktrees to runs.
//!
//! A set stays with its run while that has a lead or is interrupted. After that the next run may take
//! it, unless a person has changed its files.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{Workspace, job::new_id};
use crate::{
    checks::own_files,
    error::{Context, Result},
    files,
    journal::Lease,
    model::{
        job::Job,
        outcome::State,
        work::{DOCUMENTS, Work, file_name, path_of},
    },
    repo::{Repo, Worktree},
    workflows::Services,
    worktrees,
    worktrees::{Pool, Set, WorktreeId},
};

/// In what is left of a worktree that the next run has taken.
const MOVED: &str = "MOVED.md";

/// Whether a set can go to another run.
pub(super) enum Claim {
    /// With the run that ended there, and its work, if its own files have yet to be moved out.
    None(Option<Box<(Job, Work)>>),
    Running,
    /// A person has changed it since its run ended.
    Edited,
}

impl Workspace {
    /// The folder for `job`'s worktrees. This process must be its lead.
    pub(super) async fn lease_worktrees(&self, job: &mut Job) -> Result<PathBuf> {
        if !job.uses_pool {
            return Ok(job.home.clone());
        }
        let mut pool = Pool::lock(&self.repo).await?;
        let set = match pool.set_of(&job.run) {
            Some(own) => own,
            None => Set { run: Some(job.run.clone()), ..self.free_set(&pool, job).await? },
        };
        files::private_folder(&set.folder)?;
        pool.put(set.clone())?;
        link(&self.repo, job, &set.folder)?;
        Ok(set.folder)
    }

    /// The warmest that no run needs, or else a new one.
    async fn free_set(&self, pool: &Pool<'_>, job: &Job) -> Result<Set> {
        let key = self.repo.checkout_key().await?;
        let fits = |set: &&Set| set.key == key && set.folder.parent() == job.home.parent();
        for set in pool.sets.iter().rev().filter(fits) {
            if let Claim::None(last) = self.claim_on(set).await? {
                self.move_out(set, last).await?;
                return Ok(set.clone());
            }
        }
        let name = self.repo.root().file_name().unwrap_or_default().display();
        let folder = job.home.with_file_name(format!("{name}-pool-{}", new_id()));
        Ok(Set { folder, key, run: None, is_warm: false })
    }

    pub(super) async fn claim_on(&self, set: &Set) -> Result<Claim> {
        if self.is_in_use(set)? {
            return Ok(Claim::Running);
        }
        let main = worktrees::worktree(&self.repo, &set.folder, None, WorktreeId::Main);
        let ended = match &set.run {
            Some(run) if self.journal.run(run)?.is_some() => {
                Some(self.journal.job(run)?).zip(self.journal.last_segment(run)?.1)
            }
            _ => None,
        };
        // A worktree that git cannot read may hold anything.
        Ok(match ended {
            Some((_, stop)) if is_edited(&main, &stop.run.work).await.unwrap_or(true) => {
                Claim::Edited
            }
            Some((job, stop)) => Claim::None(Some((job, stop.run.work).into())),
            None if main.exists() && !main.is_free().await.unwrap_or(false) => Claim::Edited,
            None => Claim::None(None),
        })
    }

    fn is_in_use(&self, set: &Set) -> Result<bool> {
        let Some(run) = &set.run else { return Ok(false) };
        let folder = self.journal.run_folder(run);
        if folder.exists() && Lease::holder(&folder)?.is_some() {
            return Ok(true);
        }
        let Some(row) = self.journal.run(run)? else { return Ok(false) };
        Ok(row.state.is_live()
            || row.state == State::Interrupted
            || self.journal.last_segment(run)?.1.is_none())
    }

    /// Leaves the `last` run's documents and ignored files where its outcome says that they are.
    async fn move_out(&self, set: &Set, last: Option<Box<(Job, Work)>>) -> Result<()> {
        let Some((job, work)) = last.map(|last| *last) else { return Ok(()) };
        let main = worktrees::worktree(&self.repo, &set.folder, None, WorktreeId::Main);
        let shown = worktrees::shown(&self.repo, &job);
        if shown.path().is_symlink() {
            fs::remove_file(shown.path()).cannot_at("remove", shown.path())?;
        }
        let own = if main.exists() { own_files(&main).await? } else { Vec::new() };
        let places = own.iter().flat_map(|path| {
            Some((path.clone(), shown.path().join(path.strip_prefix(main.path()).ok()?)))
        });
        let asides = fs::read_dir(main.aside()).into_iter().flatten().flatten();
        let asides = asides.map(|entry| (entry.path(), shown.aside().join(entry.file_name())));
        files::move_all(places.chain(asides).collect()).await?;
        let (note, branch) = (shown.path().join(MOVED), job.branch.unwrap_or_default());
        let text = format!(
            "This run's worktree has gone back to the pool. Its work is on the branch `{branch}`.\n"
        );
        files::private_folder(shown.path())?;
        crate::untrusted::create(&note)
            .and_then(|_| fs::write(&note, text))
            .cannot_at("write", &note)?;
        free(&main, &work).await
    }

    /// Removes the sets that were used longest ago, until at most `limit` are idle. The lead of `run`
    /// has done with its own.
    pub(super) async fn trim_pool(&self, run: &str, limit: usize) -> Result<()> {
        let mut pool = Pool::lock(&self.repo).await?;
        let own = pool.set_of(run);
        own.clone().map_or(Ok(()), |own| pool.put(Set { is_warm: true, ..own }))?;
        let mut idle = Vec::new();
        for set in pool.sets.iter().rev() {
            idle.extend((!self.is_in_use(set)?).then(|| set.clone()));
        }
        for set in idle.iter().skip(limit.saturating_sub(own.iter().len())) {
            self.remove_set(&mut pool, set).await?;
        }
        Ok(())
    }

    /// Says whether it could go.
    pub(super) async fn remove_set(&self, pool: &mut Pool<'_>, set: &Set) -> Result<bool> {
        let Claim::None(last) = self.claim_on(set).await? else { return Ok(false) };
        self.move_out(set, last).await?;
        pool.put(Set { run: None, ..set.clone() })?;
        worktrees::remove(&self.repo, &set.folder).await?;
        pool.forget(&set.folder).map(|()| true)
    }
}

/// Readies all but the branch's worktree for the next run, or removes them if there is no pool.
pub async fn release_spares(cx: &Services, work: &Work) -> Result<()> {
    for (id, worktree) in cx.worktrees.spares(work).await? {
        match id {
            _ if !cx.job.uses_pool || !worktree.is_reusable().await? => worktree.remove().await?,
            WorktreeId::Review(_) => worktree.remove_untracked().await?,
            WorktreeId::Slot(_) if !worktree.is_free().await? => {
                files::remove_all(own_files(&worktree).await?).await?;
                worktree.free(&work.files)?;
            }
            // The checker clears its own before each use.
            _ => {}
        }
    }
    Ok(())
}

/// Gives up the branch's worktree, which shows `work`, ignored files and all.
pub async fn give_up(cx: &Services, work: &Work) -> Result<()> {
    let (mut pool, main) = (Pool::lock(&cx.repo).await?, cx.worktrees.get(WorktreeId::Main));
    if let Some(set) = pool.set_of(&cx.job.run) {
        if main.exists() && !main.is_free().await? {
            files::remove_all([own_files(&main).await?, vec![main.aside()]].concat()).await?;
            free(&main, work).await?;
        }
        pool.put(Set { run: None, is_warm: true, ..set })?;
    }
    drop(pool);
    worktrees::remove(&cx.repo, &cx.job.home).await
}

/// The same for a run that was refused. Worktrees that were made for it go too.
pub async fn withdraw(cx: &Services, work: &Work) -> Result<()> {
    let mut pool = Pool::lock(&cx.repo).await?;
    match pool.set_of(&cx.job.run) {
        Some(set) if !set.is_warm => {
            worktrees::remove(&cx.repo, &set.folder).await?;
            pool.forget(&set.folder)?;
        }
        Some(_) => {
            release_spares(cx, work).await?;
            cx.worktrees.check_out(WorktreeId::Main, work).await?.release(&work.files.head).await?;
        }
        None => {}
    }
    drop(pool);
    give_up(cx, work).await
}

async fn free(main: &Worktree, work: &Work) -> Result<()> {
    if main.is_reusable().await? { main.free(&work.files) } else { main.remove().await }
}

/// Whether a person has changed the files or the documents in `worktree`, where a run left `work`.
pub async fn is_edited(worktree: &Worktree, work: &Work) -> Result<bool> {
    for document in DOCUMENTS {
        if worktree
            .attachment(&file_name(document))?
            .is_some_and(|text| Some(&*text) != work.document(document))
        {
            return Ok(true);
        }
    }
    Ok(if worktree.exists() {
        !worktree.shows_only(&work.files).await?
    } else {
        has_new_files(worktree.path())
    })
}

/// Whether a person has written in what is left of a worktree, apart from its documents.
fn has_new_files(folder: &Path) -> bool {
    let time = |path: &Path| path.symlink_metadata().and_then(|file| file.modified()).ok();
    let Some(moved) = time(&folder.join(MOVED)) else { return false };
    let documents = DOCUMENTS.map(|document| folder.join(path_of(document)));
    let mut files = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    files.any(|file| {
        time(file.path()) > Some(moved) && !documents.iter().any(|path| path == file.path())
    })
}

/// Makes the path that the user is shown lead to the branch's worktree in `set`.
fn link(repo: &Repo, job: &mut Job, set: &Path) -> Result<()> {
    let shown = worktrees::shown(repo, job);
    // Relative, since both may lie in a repository that is moved.
    let target =
        WorktreeId::Main.path_in(&Path::new("..").join(set.file_name().unwrap_or_default()));
    match fs::read_link(shown.path()) {
        Ok(found) if found == target => return Ok(()),
        Ok(_) => fs::remove_file(shown.path()).cannot_at("remove", shown.path())?,
        Err(_) if shown.path().exists() => {
            let is_edited = has_new_files(shown.path());
            let place = if is_edited { shown.rescued() } else { shown.aside() };
            files::private_folder(&place)?;
            fs::rename(shown.path(), place.join(new_id())).cannot_at("move aside", shown.path())?;
            job.warnings.extend(is_edited.then(|| {
                format!(
                    "Files that you had put where the run's worktree was are now in {}.",
                    place.display()
                )
            }));
        }
        Err(_) => files::private_folder(&job.home)?,
    }
    symlink(target, shown.path()).cannot_at("create", shown.path())
}
