//! A project's services, such as its database. Each run of the checks and each writing turn gets its own.
//!
//! A service may run the project's code, so it is confined as a check is, under a keeper of its own.

mod process;

use std::{net::TcpListener, path::PathBuf, time::Duration};

use futures_util::future::{join_all, select_all};
use spar_actors::{
    process::{Ending, Timeouts},
    sandbox::{Access, Policy, SharedLoopback},
    secrets::redact,
};

use self::process::Process;
use super::{
    Aborted, Checked, Checker,
    executor::{Executor, STARTS},
    failures::is_contention,
    programs::not_found,
    script::{ConfinedLaunch, Script},
};
use crate::{
    ecosystems::Environment,
    error::{Context, Result},
    files::resolved,
    model::{
        check::{CheckKind, CheckRun, Ran},
        git::TreeId,
        mail::Mail,
        service::Service,
    },
    repo::Worktree,
    sandbox::Purpose,
};

/// For `stop`, beyond the time that any program has to end.
const STOP_GRACE: Duration = Duration::from_secs(30);

/// One set of a project's services. If it is dropped, they stop in the background.
#[derive(Default)]
pub struct Running {
    /// How one of them failed to start. None is running then.
    pub failure: Option<CheckRun>,
    /// The folder for each one's data.
    pub folders: Vec<PathBuf>,
    /// They stay after a failure, so that nothing falls back on the user's own database.
    pub variables: Vec<(String, String)>,
    loopback: Option<SharedLoopback>,
    processes: Vec<Process>,
}

/// What one service gets for itself.
struct Place {
    port: u16,
    data: tempfile::TempDir,
}

impl Running {
    /// Lets a program with this environment and policy use them.
    pub fn give_to(&self, environment: &mut Environment, policy: Option<&mut Policy>) {
        for (name, value) in &self.variables {
            environment.set(name, value);
        }
        if let Some(policy) = policy.filter(|_| self.failure.is_none()) {
            policy.paths.extend(self.folders.iter().map(|data| (data.clone(), Access::Write)));
            policy.loopback = self.loopback.as_ref().map(|it| it.share(self.processes.is_empty()));
        }
    }

    /// Stops them. Says what became of each that had ended by itself.
    pub async fn stop(&mut self) -> Vec<String> {
        let stop = async |process: Process| {
            let name = process.name.clone();
            let has_ended = process.has_ended();
            let Ran { ending, excerpt, .. } = process.stop().await;
            has_ended.then(|| format!("[spar: meanwhile the service {name} {ending}]\n{excerpt}"))
        };
        join_all(self.processes.drain(..).map(stop)).await.into_iter().flatten().collect()
    }
}

impl Checker {
    /// For an agent's turn in `worktree`, which shows `tree`.
    pub async fn services_for_turn(&self, worktree: &Worktree, tree: &TreeId) -> Checked<Running> {
        self.executor.start_services(worktree, tree, Purpose::Agent).await
    }
}

impl Executor {
    /// Starts them for a program that has `purpose`, and waits until all are ready.
    pub(super) async fn start_services(
        &self,
        worktree: &Worktree,
        tree: &TreeId,
        purpose: Purpose,
    ) -> Checked<Running> {
        let names = Vec::from_iter(self.settings.services.keys().cloned()).join(", ");
        if names.is_empty() {
            return Ok(Running::default());
        }
        let announced = self.announce(&CheckKind::Services.to_string(), &names).await?;
        let mut policy = worktree.policy(Purpose::Check).await?;
        if let Some(policy) = &mut policy {
            // An agent is on the machine's network, so its services must be too.
            policy.network |= purpose == Purpose::Agent;
            // The check that runs meanwhile makes the worktree's usual home folder anew.
            policy.mirror = None;
        }
        let mut running = Box::pin(self.start_once(worktree, policy.as_ref())).await?;
        for _ in 1..STARTS {
            // Another program may take a port between spar's finding it free and the service's using it.
            let is_luck = |run: &CheckRun| is_contention(run) || run.ran.ending == Ending::Lost;
            if running.failure.as_ref().is_some_and(is_luck) {
                running = Box::pin(self.start_once(worktree, policy.as_ref())).await?;
            }
        }
        let notice = announced.ended(tree, running.failure.is_none());
        let files = running.failure.as_ref().and_then(|run| run.log.clone());
        self.post(Mail { files, ..notice.into() }).await?;
        Ok(running)
    }

    async fn start_once(&self, worktree: &Worktree, policy: Option<&Policy>) -> Checked<Running> {
        let services = &self.settings.services;
        let mut running = Running::default();
        let places = places(services.len())?;
        for (service, Place { port, data }) in services.values().zip(&places) {
            running.variables.extend(service.variables(*port, data.path()));
            running.folders.push(data.path().into());
        }
        if let Some(policy) = policy {
            running.loopback = SharedLoopback::for_policy(policy)
                .await
                .cannot("make a network for the services")?;
        }
        let launch = |running: &Running, script: Script, port: u16, data: &PathBuf| {
            let mut environment = Environment::for_checks(worktree);
            let mut policy = policy.cloned();
            running.give_to(&mut environment, policy.as_mut());
            environment.set("PORT", port.to_string());
            environment.set("DATA", data.to_string_lossy());
            script.confined(policy).launch(worktree, environment)
        };
        // One may wait for another, so all start before any is waited for.
        let mut waits = Vec::new();
        for ((name, service), Place { port, data }) in services.iter().zip(places) {
            let path = data.path().to_owned();
            let stop = service.stop.as_deref().unwrap_or_default();
            let script = Script::file(include_str!("service.sh"), &[&service.start, stop]);
            let mut start = launch(&running, script, port, &path);
            start.launch.grace = if stop.is_empty() { Duration::ZERO } else { STOP_GRACE };
            start.launch.scratch = Some(path.clone());
            running.processes.push(Process::start(self, name, start, data).await?);
            let script = [service.ready.as_deref().unwrap_or_default()];
            let script = Script::file(include_str!("ready.sh"), &script);
            waits.push((service, launch(&running, script, port, &path)));
        }
        for (at, (service, wait)) in waits.into_iter().enumerate() {
            if let Some((at, waited)) = self.wait_until_ready(&running, at, service, wait).await? {
                let process = running.processes.remove(at);
                running.stop().await;
                running.failure = Some(self.failure(process, waited, policy).await);
                break;
            }
        }
        Ok(running)
    }

    /// Waits for the service at index `at`. Gives the index of one that has failed, with how the wait
    /// went if that one is still running.
    async fn wait_until_ready(
        &self,
        running: &Running,
        at: usize,
        service: &Service,
        wait: ConfinedLaunch,
    ) -> Checked<Option<(usize, Option<Ran>)>> {
        let usual = Service::TIMEOUT.min(self.settings.timeouts.silence);
        let limit = service.timeout.map_or(usual, |own| own.get());
        let executor = Self { cancel: self.cancel.child_token(), ..self.clone() };
        let name = format!("ready-{}", running.processes[at].name);
        let timeouts = Timeouts { silence: limit, total: limit };
        let mut waited = Box::pin(executor.run(&name, wait, timeouts, |_| {}));
        let ended = select_all(running.processes.iter().map(|one| Box::pin(one.ended())));
        tokio::select! {
            biased;
            ((), ended, _) = ended => {
                executor.cancel.cancel();
                let _ = waited.await;
                if self.cancel.is_cancelled() { Err(Aborted::Cancelled) } else { Ok(Some((ended, None))) }
            }
            waited = &mut waited => Ok(match waited? {
                Some((ran, _)) if ran.passed() => None,
                Some((ran, _)) => Some((at, Some(ran))),
                None => Some((at, Some(Ran { ending: Ending::Lost, took: limit, excerpt: String::new() }))),
            }),
        }
    }

    async fn failure(
        &self,
        process: Process,
        waited: Option<Ran>,
        policy: Option<&Policy>,
    ) -> CheckRun {
        let name = process.name.clone();
        let log = process.log.clone();
        let start = &self.settings.services[&name].start;
        let ran = why_not_started(process.stop().await, waited);
        CheckRun {
            missing_tool: ran.excerpt.lines().find_map(not_found),
            denial: self.denial(policy, &ran.excerpt, start, ""),
            log: Some(log),
            ..CheckRun::new(CheckKind::Services, redact(name), ran)
        }
    }
}

/// From the service's `own` run, and from the wait for it if it did not end by itself.
fn why_not_started(own: Ran, waited: Option<Ran>) -> Ran {
    let (why, more) = match waited.as_ref().map(|ran| (&ran.ending, ran.last_line())) {
        None if own.ending == Ending::Lost => return own,
        Some((Ending::Lost, _)) => return Ran { ending: Ending::Lost, ..own },
        None if own.passed() => ("`start` must stay in the foreground, and it ended".into(), None),
        None => (format!("it {}", own.ending), None),
        Some((Ending::Silent(limit) | Ending::Overran(limit), said)) => {
            (format!("it was not ready after {}", humantime::format_duration(*limit)), said)
        }
        Some((ending, said)) => (format!("`ready` {ending}"), said),
    };
    let excerpt = [&*own.excerpt].into_iter().chain(more).collect::<Vec<_>>().join("\n");
    Ran { ending: Ending::NotStarted(why), took: own.took, excerpt }
}

/// A free port and an empty folder for each of `count` services.
fn places(count: usize) -> Result<Vec<Place>> {
    // All are held at once, so that no two get one port.
    let mut held = Vec::new();
    let mut place = || {
        let listener = TcpListener::bind("127.0.0.1:0").cannot("find a free port")?;
        let port = listener.local_addr().cannot("find a free port")?.port();
        held.push(listener);
        // A socket's path may have only about 100 bytes, and a worktree's is longer.
        let parent = resolved(&std::env::temp_dir());
        let data = tempfile::Builder::new().prefix("spar-data-").tempdir_in(&parent);
        Ok(Place { port, data: data.cannot_at("write in", &parent)? })
    };
    (0..count).map(|_| place()).collect()
}
