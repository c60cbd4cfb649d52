//! The project's checks, tried in a fresh worktree as a run would try them on its base.

use std::{
    fs,
    path::{Path, PathBuf},
};

use spar_actors::{process::Timeouts, secrets::redact};
use tokio_util::sync::CancellationToken;

use super::{Doctor, Health};
use crate::{
    api::new_place,
    checks::{
        Aborted, Checker, Progress, Settings, excerpt::key_lines, missing_tool, obstacle::Obstacle,
    },
    error::{Context, Error, Result},
    files,
    inputs::{config::Config, text::headline},
    journal::Observer,
    model::{
        check::{Baseline, CheckKind, CheckRun},
        evidence::listed,
        git::Commit,
        job::Job,
    },
    repo::Repo,
    sandbox::Use,
};

/// In the repository's state folder.
const LOGS: &str = "doctor";
pub const UNTESTED: &str = "there is no test command, so nothing would test the work";

/// How far to go.
pub enum Depth {
    /// Look for the programs, and run nothing.
    Quick,
    /// The observer is told of each command as it starts and ends.
    Full(CancellationToken, Observer),
}

impl Doctor {
    pub(super) async fn checks(
        &mut self,
        repo: &Repo,
        config: &Config,
        depth: &Depth,
    ) -> Result<()> {
        let Some(head) = repo.commit("HEAD").await? else { return Ok(()) };
        let project = repo.project(&head).await?;
        let settings = Settings {
            checks: project.checks(&config.checks),
            services: config.services.clone(),
            finds_setup: Job::finds_setup(&project, &config.checks),
            copies: config.copies(repo.root())?,
            no_new_failures: config.checks.no_new_failures,
            timeouts: Timeouts {
                silence: config.limits.idle_timeout.get(),
                total: config.limits.turn_timeout.get(),
            },
        };
        repo.learn_secrets(&settings.copies)?;
        let untested = || Error::usage(UNTESTED).hint("set `test` under [checks] in spar.toml");
        let commands: Vec<_> =
            settings.checks.in_order().into_iter().map(|(_, command)| command).collect();
        let found =
            settings.checks.test.as_ref().map(|_| redact(commands.join("; "))).ok_or_else(untested);
        let at = self.0.len();
        self.note("checks", Health::Warning, found);
        match depth {
            Depth::Quick => self.look_for_tools(repo, &settings).await,
            Depth::Full(cancel, observer) => {
                let may_fail = settings.no_new_failures;
                let base = run(repo, config, settings, &head, cancel, observer).await?;
                for check in &base.runs {
                    self.note_run(check, may_fail, repo);
                }
                self.note_doubts(&base);
            }
        }
        // The list of commands earns no tick if one of them cannot run.
        if self.0[at + 1..].iter().any(|one| one.health == Health::Error)
            && self.0[at].health == Health::Ok
        {
            self.0.remove(at);
        }
        Ok(())
    }

    async fn look_for_tools(&mut self, repo: &Repo, settings: &Settings) {
        let setup = settings.checks.setup.clone().map(|setup| (CheckKind::Setup, setup));
        let checkout = repo.worktree(repo.root().into(), None);
        for (kind, command) in setup.iter().cloned().chain(settings.checks.in_order()) {
            let Some(tool) = missing_tool(&checkout, &command).await else { continue };
            let command = redact(command);
            if setup.is_some() && kind != CheckKind::Setup {
                let doubt = Error::usage(format!(
                    "`{command}` needs `{tool}`, which is not here unless setup installs it"
                ));
                self.note(
                    &kind.to_string(),
                    Health::Warning,
                    Err(doubt.hint("leave out --quick to find out")),
                )
            } else {
                let fault =
                    Error::usage(format!("`{command}` needs `{tool}`, which is not installed"));
                let fix = format!("install it, or correct `{kind}` under [checks] in spar.toml");
                self.note(&kind.to_string(), Health::Error, Err(fault.hint(fix)))
            };
        }
    }

    fn note_run(&mut self, check: &CheckRun, may_fail: bool, repo: &Repo) {
        let CheckRun { kind, command, ran, tests, .. } = check;
        let log = log_of(repo, *kind);
        let failure = |fix: &str| {
            Error::usage(explain(format!("`{command}` {}", ran.ending), check, &log)).hint(fix)
        };
        let (health, result) = match Obstacle::of(check, None, |_| false) {
            _ if ran.passed() => {
                (Health::Ok, Ok(format!("`{command}` passed in {:.1}s", ran.took.as_secs_f64())))
            }
            Some(obstacle) => (
                Health::Error,
                Err(Error::usage(explain(obstacle.cause(check), check, &log))
                    .hint(obstacle.remedy(check))),
            ),
            None if kind.is_setup() => {
                (Health::Error, Err(failure(&format!("fix it, or change {}", check.setting()))))
            }
            None if may_fail => {
                (Health::Warning, Err(failure("runs will block only on new failures")))
            }
            None => (
                Health::Warning,
                Err(failure(
                    "fix that, or start runs with --no-new-failures or --allow-failing-base",
                )),
            ),
        };
        self.note(&kind.to_string(), health, result);
        if *kind == CheckKind::Test
            && (ran.passed() || tests.is_some() || may_fail)
            && !ran.timed_out()
        {
            let read = tests.as_ref().map(|tests| {
                format!("read per test from {}: {}", tests.runners.join(" and "), tests.counts())
            });
            let unread = || {
                Error::usage(
                    "spar cannot read results per test, so a pass rests on the exit code alone",
                )
                .hint(
                    "if the runner can write JUnit files, set `report` under [checks] in spar.toml",
                )
            };
            self.note("results", Health::Warning, read.ok_or_else(unread));
        }
    }

    fn note_doubts(&mut self, base: &Baseline) {
        let mut doubt = |text: String, fix| {
            self.note("checks", Health::Warning, Err(Error::usage(text).hint(fix)))
        };
        if !base.flaky.is_empty() {
            doubt(
                format!("these failed and then passed: {}", listed(&base.flaky)),
                "a run will call them flaky, and go on",
            );
        }
        if !base.rewritten.is_empty() {
            doubt(
                format!("they rewrite tracked files: {}", listed(&base.rewritten)),
                "commit those changes, or every run's branch will have them",
            );
        }
        if base.borrows {
            doubt(
                "they need packages that only your own Python environment has".into(),
                "declare those in the project",
            );
        }
    }
}

/// How `check` failed, in a few lines after the `first`.
fn explain(first: String, check: &CheckRun, log: &Path) -> String {
    let mut lines = vec![first];
    let failed: Vec<_> = check.failed_tests().cloned().collect();
    if !failed.is_empty() {
        lines.push(format!("these tests fail: {}", listed(&failed)));
    }
    lines.extend(
        key_lines(&check.ran.excerpt).iter().map(|line| format!("  {}", headline(line, 200))),
    );
    if log.exists() {
        lines.push(format!("all of its output is in {}", log.display()));
    }
    lines.join("\n")
}

fn log_of(repo: &Repo, kind: CheckKind) -> PathBuf {
    repo.state_folder().join(LOGS).join(format!("{kind}.log"))
}

/// Keeps the last log of each check that has failed, in place of an earlier doctor's.
async fn keep_logs(repo: &Repo, base: &Baseline) -> Result<()> {
    let folder = repo.state_folder().join(LOGS);
    files::remove_all(vec![folder.clone()]).await?;
    for (kind, log) in base.failures().filter_map(|run| Some((run.kind, run.log.as_ref()?))) {
        files::private_folder(&folder)?;
        fs::copy(log, log_of(repo, kind)).cannot_at("copy", log)?;
    }
    Ok(())
}

async fn run(
    repo: &Repo,
    config: &Config,
    settings: Settings,
    head: &Commit,
    cancel: &CancellationToken,
    observer: &Observer,
) -> Result<Baseline> {
    let checks = settings.checks.in_order();
    if checks.is_empty() && settings.checks.setup.is_none() {
        return Ok(Baseline::default());
    }
    let (name, home) = new_place(repo, config)?;
    files::private_folder(&home)?;
    let home = home.canonicalize().cannot_at("resolve", &home)?;
    let repo =
        repo.for_run(&name).confined(&config.sandbox()?, &config.worktrees()?, false).await?;
    let worktree = || repo.worktree(home.join("check"), None).used_for(Use::Checking);
    let logs = home.join("logs");
    let progress = Progress::Observer(observer.clone());
    let checker = Checker::new(repo.clone(), settings, worktree(), logs, progress, cancel.clone());
    let base = checker.baseline(&head.clone().into(), &checks).await;
    let kept = match &base {
        Ok(base) => keep_logs(&repo, base).await,
        Err(_) => Ok(()),
    };
    worktree().remove().await?;
    files::remove_all(vec![home.clone()]).await?;
    kept?;
    base.map_err(|aborted| match aborted {
        Aborted::Cancelled => Error::failure("they were stopped").hint("--quick leaves them out"),
        Aborted::Error(error) => error,
    })
}
