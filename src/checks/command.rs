//! Running one check, and reading its output.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use spar_actors::{
    process::Timeouts,
    sandbox::{Access, Policy},
    secrets::redact,
};

use super::{
    Checked, Trial,
    confined::{Made, purpose_of},
    executor::{Executor, restarting},
    failures::complaint,
    programs::not_found,
    script::Script,
};
use crate::{
    ecosystems::{Collected, Collector, Context as RunnerContext, Environment, wrapper},
    error::{Context, Error, Result},
    files::{self, MAX_READ},
    model::{
        check::{CheckKind, CheckRun},
        evidence::listed,
        mail::{Mail, Notice},
        sandbox::Denial,
    },
    repo::Worktree,
};

const MAX_COMPLAINTS: usize = 20_000;

/// What a check's output says, beside the results of its tests.
#[derive(Default)]
struct Signs {
    /// How often each complaint was printed.
    complaints: BTreeMap<String, usize>,
    missing_tool: Option<String>,
    /// A line that says that a task runner took a result from its cache.
    replay: Option<String>,
}

impl Signs {
    fn read(&mut self, line: &str, kind: CheckKind, worktree: &Worktree) {
        if !matches!(kind, CheckKind::Setup | CheckKind::Example) && wrapper::is_replay(line) {
            self.replay = Some(line.trim().to_owned());
        }
        if let Some(tool) = not_found(line) {
            self.missing_tool = Some(tool);
        }
        if (kind == CheckKind::Lint || wrapper::is_failure(line))
            && self.complaints.len() < MAX_COMPLAINTS
            && let Some(line) = complaint(line, &worktree.path().to_string_lossy())
        {
            *self.complaints.entry(line).or_default() += 1;
        }
    }
}

impl Executor {
    /// Setup is no part of the budget.
    pub(super) async fn run_setup(
        &self,
        worktree: &Worktree,
        command: &str,
        trial: &Trial<'_>,
    ) -> Checked<CheckRun> {
        let trial = Trial { budget: Duration::MAX, ..*trial };
        self.run_to_end(worktree, CheckKind::Setup, command, &trial).await
    }

    /// For a command that is simply started again if its keeper is killed.
    pub(super) async fn run_to_end(
        &self,
        worktree: &Worktree,
        kind: CheckKind,
        command: &str,
        trial: &Trial<'_>,
    ) -> Checked<CheckRun> {
        restarting(&kind.to_string(), async || self.run_check(worktree, kind, command, trial).await)
            .await
    }

    /// A check that has no network gets what it would have downloaded, and runs again.
    pub(super) async fn run_check(
        &self,
        worktree: &Worktree,
        kind: CheckKind,
        command: &str,
        trial: &Trial<'_>,
    ) -> Checked<Option<CheckRun>> {
        let once = || Box::pin(self.run_once(worktree, kind, command, trial));
        let wants_download = |run: &CheckRun| {
            !run.ran.passed() && run.denial.as_ref().is_some_and(Denial::is_of_a_download)
        };
        let mut run = once().await?;
        if let Some(first) = run.take_if(|run| wants_download(run)) {
            run = match Box::pin(self.download(worktree)).await? {
                Some(ran) if ran.passed() => once().await?,
                // The download failed, as when the work asks for a package that does not exist.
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
        self.post(Notice::CheckStart { name: name.clone(), command: shown.clone() }).await?;
        let mut environment = Environment::for_checks(worktree);
        files::private_folder(&self.folder)?;
        let scratch = tempfile::Builder::new().prefix("results-").tempdir_in(&self.folder);
        let scratch = scratch.cannot_at("write in", &self.folder)?;
        let mut collector = None;
        if kind.runs_tests() {
            collector = Some(self.collector(
                worktree,
                kind,
                command,
                trial,
                scratch.path(),
                &mut environment,
            )?);
        }
        let line = collector.as_ref().map_or(command.into(), Collector::command);
        let mut signs = Signs::default();
        let read = |line: &str| {
            if let Some(collector) = &mut collector {
                collector.read(line);
            }
            signs.read(line, kind, worktree);
        };
        let Timeouts { silence, total } = self.settings.timeouts;
        // In whole seconds, as a person would read it.
        let left = Duration::from_secs(total.min(trial.budget).as_secs() + 1);
        let mut policy = policy_for(worktree, kind, command, trial, scratch.path()).await?;
        if let Some(folder) = trial.output {
            environment.for_example(worktree, folder);
        }
        if let Some(services) = trial.services {
            services.give_to(&mut environment, policy.as_mut());
        }
        let made = Made::in_folder(scratch.path());
        let line = made.listed_after(&line, policy.as_ref());
        let launch = Script::shell(&line).confined(policy.clone()).launch(worktree, environment);
        let timeouts = Timeouts { silence, total: total.min(left) };
        let Some((ran, log)) = self.run(&name, launch, timeouts, read).await? else {
            return Ok(None);
        };
        if let Some(replay) = signs.replay {
            let message =
                format!("{kind} (`{shown}`) took a result from a task runner's cache: {replay}");
            let hint = "spar has turned that cache off, so take out the flag or setting that turns it on again";
            return Err(Error::usage(message).hint(hint).into());
        }
        let Collected { tests, coverage, too_large } = match collector {
            Some(collector) => self.collect(collector).await,
            None => Collected::default(),
        };
        if !too_large.is_empty() {
            let limit = MAX_READ >> 20;
            let names = redact(listed(&too_large));
            self.warn(format!("A test report of over {limit} MiB was not read: {names}.")).await?;
        }
        let source = if ran.passed() { "" } else { command };
        let denial = self.denial(policy.as_ref(), &ran.excerpt, source, &made.paths());
        let mut run = CheckRun {
            tests,
            denial,
            coverage,
            log: Some(log.clone()),
            ..CheckRun::new(kind, shown.clone(), ran)
        };
        if !run.ran.passed() {
            // A test that ran and failed may print such words too.
            run.missing_tool = signs.missing_tool.filter(|_| run.failed_tests().next().is_none());
            run.complaints = signs.complaints;
        }
        let tree = trial.files.tree.clone();
        let passed = run.ran.passed();
        let seconds = run.ran.took.as_secs_f64();
        // That a probe's build passed would read as the probe's result.
        if trial.probe.is_none() || !kind.is_preparation() || !passed {
            let notice =
                Notice::Check { name, command: shown, tree, passed, cached: false, seconds };
            self.post(Mail { files: Some(log), ..notice.into() }).await?;
        }
        Ok(Some(run))
    }

    async fn collect(&self, collector: Collector) -> Collected {
        let Some([subcommand, folder]) = collector.helper() else { return collector.finish(None) };
        let spar = self.repo.launcher().program().to_string_lossy();
        let output = self.repo.tool(&spar, &[&subcommand, &folder]).whole().await;
        if let Err(error) = &output {
            tracing::warn!(%error, "coverage is not known");
        }
        collector.finish(output.ok().as_deref())
    }

    fn collector(
        &self,
        worktree: &Worktree,
        kind: CheckKind,
        command: &str,
        trial: &Trial<'_>,
        scratch: &Path,
        environment: &mut Environment,
    ) -> Result<Collector> {
        let mut ask = || {
            let collector = Collector::new(RunnerContext {
                command: command.into(),
                worktree: worktree.path().into(),
                scratch: scratch.into(),
                started: scratch.metadata()?.modified()?,
                report: self.settings.checks.report.clone(),
                keeps_going: (trial.keeps_going || self.settings.no_new_failures)
                    && !trial.fails_fast,
                fails_fast: trial.fails_fast,
                only: trial.only.into(),
                only_tests: trial.only_tests.into(),
                measures: if kind == CheckKind::Test { trial.measures.into() } else { Vec::new() },
                coverage: self.settings.checks.coverage.clone(),
                too_large: Default::default(),
            });
            collector.request(environment).map(|()| collector)
        };
        ask().cannot_at("prepare for test reports in", &self.folder)
    }
}

/// The worktree's policy, with the folders that this one check writes its results in.
async fn policy_for(
    worktree: &Worktree,
    kind: CheckKind,
    command: &str,
    trial: &Trial<'_>,
    scratch: &Path,
) -> Result<Option<Policy>> {
    let Some(mut policy) = worktree.policy(purpose_of(kind)).await? else { return Ok(None) };
    policy.paths.insert(scratch.into(), Access::Write);
    // A hidden check's files are outside the repository.
    if kind == CheckKind::Verify {
        let named = shlex::split(command).into_iter().flatten().map(PathBuf::from);
        for file in named.filter(|file| file.is_absolute() && file.exists()) {
            policy.paths.entry(file).or_insert(Access::Read);
        }
    }
    if let Some(folder) = trial.output {
        policy.paths.insert(folder.into(), Access::Write);
    }
    Ok(Some(policy))
}
