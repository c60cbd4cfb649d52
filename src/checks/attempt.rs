//! Running some checks once, on one tree.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use spar_actors::{
    process::{Ending, Timeouts},
    sandbox::Access,
    secrets::redact,
};

use super::{
    Aborted, Checked, Checker, Script,
    confined::purpose_of,
    lock::CheckLock,
    prepare::Prepared,
    script::{STARTS, killed},
    tools,
    trial::Trial,
};
use crate::{
    ecosystems::{Collector, Context as RunnerContext, Environment, wrapper},
    error::{Context, Result},
    model::{
        check::{Check, CheckKind, CheckRun, Ran},
        git::{Snapshot, TreeId},
        mail::{Mail, Notice},
        sandbox::Denial,
    },
    repo::Worktree,
    rules::{failures::complaint, source::is_referred_to, tools::not_found},
};

const MAX_COMPLAINTS: usize = 20_000;

pub struct Attempt {
    /// Setup's too, if that ran.
    pub runs: Vec<CheckRun>,
    /// The tree of the tracked files, if the checks changed any.
    pub rewritten: Option<TreeId>,
    /// Whether another check of the repository ran meanwhile.
    pub overlapped: bool,
}

impl Attempt {
    /// Setup is no part of the budget.
    pub fn took(&self) -> Duration {
        self.runs.iter().filter(|run| run.kind != CheckKind::Setup).map(|run| run.ran.took).sum()
    }
}

impl Checker {
    /// With `alone`, no other check of the repository runs meanwhile.
    pub(super) async fn attempt(&self, trial: &Trial<'_>, alone: bool) -> Checked<Attempt> {
        for _ in 0..STARTS {
            if let Some(attempt) = Box::pin(self.try_attempt(trial, alone)).await? {
                return Ok(attempt);
            }
        }
        Err(killed("a check"))
    }

    /// `None` if a keeper was killed.
    async fn try_attempt(&self, trial: &Trial<'_>, alone: bool) -> Checked<Option<Attempt>> {
        let worktree = trial.agents_worktree.unwrap_or(&self.clean);
        let Prepared { setup, files: prepared } = match trial.agents_worktree {
            Some(worktree) => Prepared {
                setup: self.prepare_for_writer(worktree, trial.files).await?,
                files: trial.files.clone(),
            },
            None => self.prepare_clean(trial).await?,
        };
        let mut attempt =
            Attempt { runs: Vec::from_iter(setup), rewritten: None, overlapped: false };
        if attempt.runs.iter().any(|setup| !setup.ran.passed()) {
            return Ok(Some(attempt));
        }
        // All are looked for first, so that no suite runs before a missing linter is found. The
        // build may make one that the others need.
        let builds = trial.checks.iter().take_while(|(kind, _)| kind.is_preparation()).count();
        let (builds, others) = trial.checks.split_at(builds);
        let folder = self.repo.state_folder();
        let lock = self.cancel.run_until_cancelled(CheckLock::take(&folder, alone)).await;
        let lock = lock.ok_or(Aborted::Cancelled)??;
        let ran = async {
            for group in [builds, others] {
                if let Some(run) = self.first_missing(worktree, group, trial).await {
                    attempt.runs.push(run);
                    return Ok(Some(()));
                }
                for (kind, command) in group {
                    let trial =
                        Trial { budget: trial.budget.saturating_sub(attempt.took()), ..*trial };
                    let Some(run) = self.run_check(worktree, *kind, command, &trial).await? else {
                        return Ok(None);
                    };
                    let is_decided =
                        !trial.keeps_going && (kind.is_preparation() || trial.probe.is_some());
                    let is_last = run.ran.timed_out() || (is_decided && !run.ran.passed());
                    attempt.runs.push(run);
                    if is_last {
                        return Ok(Some(()));
                    }
                }
            }
            Ok(Some(()))
        };
        let ran: Checked<_> = ran.await;
        attempt.overlapped = lock.overlapped();
        drop(lock);
        if trial.agents_worktree.is_some() {
            // What a check leaves there must not be taken for the agent's work.
            worktree.open(&trial.files.head).await?;
            worktree.show(trial.files).await?;
        } else if trial.probe.is_none() && matches!(ran, Ok(Some(()))) {
            attempt.rewritten = self.rewritten(trial.files, &prepared).await?;
        }
        Ok(ran?.map(|()| attempt))
    }

    /// `files` with what the checks have changed since they were `prepared`, if anything.
    async fn rewritten(&self, files: &Snapshot, prepared: &Snapshot) -> Result<Option<TreeId>> {
        let Some(tree) = self.clean.tracked_changes(prepared).await? else { return Ok(None) };
        // A generator's new files belong with those that now refer to them.
        let patch = self.repo.diff(&prepared.tree, &tree).await?;
        let tree = self.clean.track_new(|path| is_referred_to(path, &patch)).await?;
        let changed = self.repo.changed(&prepared.tree, &tree).await?;
        let tree =
            self.repo.blend(&files.tree, &tree, |path| changed.iter().any(|one| one == path));
        Ok(Some(tree.await?).filter(|tree| *tree != files.tree))
    }

    async fn first_missing(
        &self,
        worktree: &Worktree,
        checks: &[Check],
        trial: &Trial<'_>,
    ) -> Option<CheckRun> {
        if self.repo.sandbox().is_some_and(|sandbox| sandbox.is_elsewhere()) {
            return None;
        }
        // A probe follows a run of the same commands, and a hidden command is named nowhere.
        for (kind, command) in
            checks.iter().filter(|(kind, _)| trial.probe.is_none() && *kind != CheckKind::Verify)
        {
            if let Some(tool) = tools::missing(worktree, command).await {
                let ending = Ending::NotStarted(format!("`{tool}` was not found"));
                let ran = Ran { ending, took: Duration::ZERO, excerpt: String::new() };
                return Some(CheckRun {
                    missing_tool: Some(tool),
                    ..CheckRun::new(*kind, redact(command), ran)
                });
            }
        }
        None
    }

    /// For setup, which is simply started again if its keeper is killed.
    pub(super) async fn run_steadily(
        &self,
        worktree: &Worktree,
        kind: CheckKind,
        command: &str,
        trial: &Trial<'_>,
    ) -> Checked<CheckRun> {
        for _ in 0..STARTS {
            let trial = Trial { budget: Duration::MAX, ..*trial };
            if let Some(run) = self.run_check(worktree, kind, command, &trial).await? {
                return Ok(run);
            }
        }
        Err(killed(&kind.to_string()))
    }

    /// A check that has no network gets what it would have downloaded, and runs again.
    async fn run_check(
        &self,
        worktree: &Worktree,
        kind: CheckKind,
        command: &str,
        trial: &Trial<'_>,
    ) -> Checked<Option<CheckRun>> {
        let once = || Box::pin(self.run_once(worktree, kind, command, trial));
        let wants_download =
            |run: &CheckRun| !run.ran.passed() && run.denial == Some(Denial::Download);
        let mut run = once().await?;
        if let Some(first) = run.take_if(|run| wants_download(run)) {
            run = match Box::pin(self.download(worktree)).await? {
                Some(ran) if ran.passed() => once().await?,
                // As when the work asks for a package that does not exist.
                Some(ran) if !trial.is_base => Some(CheckRun::new(kind, first.command, ran)),
                _ => Some(first),
            };
        }
        // Some tools fetch only as they go. The base is no agent's work, and setup has the same rights.
        if trial.is_base && run.as_ref().is_some_and(wants_download) {
            Box::pin(self.run_online(worktree, command)).await?;
            return once().await;
        }
        Ok(run)
    }

    async fn run_once(
        &self,
        worktree: &Worktree,
        kind: CheckKind,
        command: &str,
        trial: &Trial<'_>,
    ) -> Checked<Option<CheckRun>> {
        let name = trial.probe.map_or_else(|| kind.to_string(), Into::into);
        let shown = if kind == CheckKind::Verify { "(hidden)".into() } else { redact(command) };
        // That a probe's files build says nothing yet.
        let is_told = |passed: bool| trial.probe.is_none() || !kind.is_preparation() || !passed;
        if is_told(true) {
            self.post(Notice::CheckStart { name: name.clone(), command: shown.clone() }).await?;
        }
        let mut environment = Environment::for_checks(worktree);
        let mut reading = kind
            .runs_tests()
            .then(|| self.collector(worktree, command, trial, &mut environment))
            .transpose()?;
        let scratch = reading.as_ref().map(|(_, scratch)| (scratch.path().into(), Access::Write));
        let (mut complaints, mut missing_tool) = (BTreeMap::new(), None);
        let read = |line: &str| {
            reading.iter_mut().for_each(|(collector, _)| collector.read(line));
            missing_tool = not_found(line).or(missing_tool.take());
            if (kind == CheckKind::Lint || wrapper::is_failure(line))
                && complaints.len() < MAX_COMPLAINTS
                && let Some(line) = complaint(line, &worktree.path().to_string_lossy())
            {
                *complaints.entry(line).or_default() += 1;
            }
        };
        let Timeouts { silence, total } = self.settings.timeouts;
        // In whole seconds, as a person would read it.
        let left = Duration::from_secs(total.min(trial.budget).as_secs() + 1);
        let mut policy = worktree.policy(purpose_of(kind)).await?;
        if let Some(policy) = &mut policy {
            policy.paths.extend(scratch);
            // Its files are outside the repository.
            let named =
                shlex::split(command).filter(|_| kind == CheckKind::Verify).into_iter().flatten();
            let named = named.map(PathBuf::from).filter(|file| file.is_absolute() && file.exists());
            named.for_each(|file| _ = policy.paths.entry(file).or_insert(Access::Read));
        }
        let launch = Script::shell(command).confined(policy.clone()).launch(worktree, environment);
        let timeouts = Timeouts { silence, total: total.min(left) };
        let Some((ran, log)) = self.run(&name, launch, timeouts, read).await? else {
            return Ok(None);
        };
        let tests = reading.and_then(|(collector, _scratch)| collector.finish());
        let denial =
            self.denial(policy.as_ref(), &ran.excerpt, if ran.passed() { "" } else { command });
        let mut run = CheckRun { tests, denial, ..CheckRun::new(kind, shown.clone(), ran) };
        if !run.ran.passed() {
            // A test that ran and failed may print such words too.
            run.missing_tool = missing_tool.filter(|_| run.failed_tests().next().is_none());
            run.complaints = complaints;
        }
        let (tree, passed, seconds) =
            (trial.files.tree.clone(), run.ran.passed(), run.ran.took.as_secs_f64());
        if is_told(passed) {
            let notice =
                Notice::Check { name, command: shown, tree, passed, cached: false, seconds };
            self.post(Mail { files: Some(log), ..notice.into() }).await?;
        }
        Ok(Some(run))
    }

    fn collector(
        &self,
        worktree: &Worktree,
        command: &str,
        trial: &Trial<'_>,
        environment: &mut Environment,
    ) -> Result<(Collector, tempfile::TempDir)> {
        let scratch = self.scratch("results-")?;
        let ask = || {
            let collector = Collector::new(RunnerContext {
                command: command.into(),
                worktree: worktree.path().into(),
                scratch: scratch.path().into(),
                started: scratch.path().metadata()?.modified()?,
                report: self.settings.checks.report.clone(),
                keeps_going: (trial.keeps_going || self.settings.no_new_failures)
                    && !trial.fails_fast,
                fails_fast: trial.fails_fast,
                only: trial.only.into(),
            });
            collector.request(environment).map(|()| (collector, scratch))
        };
        ask().cannot_at("prepare for test reports in", &self.folder)
    }
}
