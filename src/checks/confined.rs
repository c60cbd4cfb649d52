//! Checks in a sandbox: what that kept from them, and downloading for those that have no network.

use std::path::{Path, PathBuf};

use spar_actors::sandbox::Policy;

use super::{Checked, executor::Executor, script::Script};
use crate::{
    ecosystems::{Environment, Project},
    model::{
        check::{CheckKind, Ran},
        mail::Notice,
        sandbox::Denial,
    },
    repo::Worktree,
    sandbox::Purpose,
    untrusted,
};

impl Environment {
    /// What tools are to know of `policy`.
    pub fn under(&mut self, policy: Option<&Policy>, worktree: &Worktree) {
        let Some(policy) = policy else { return };
        if !policy.network {
            // Offline, these tools would wait and try again, or ask a registry about what they already have.
            for (name, value) in [
                ("CARGO_NET_OFFLINE", "true"),
                ("UV_OFFLINE", "1"),
                ("PIP_RETRIES", "0"),
                ("npm_config_fetch_retries", "0"),
            ] {
                self.set(name, value);
            }
        }
        // Bundler would install into the system's folder, which is read-only here.
        if worktree.path().join("Gemfile").exists() && !policy.is_open() {
            self.set("GEM_HOME", policy.home.join(".cache/gems").to_string_lossy());
        }
        if policy.only_forbids() {
            return;
        }
        // No file can be linked from one mount to another, so pnpm would put its store in the worktree.
        let has = |name| worktree.path().join(name).exists();
        if cfg!(target_os = "linux") && (has("pnpm-lock.yaml") || has("pnpm-workspace.yaml")) {
            let store = policy.home.join(".local/share/pnpm/store");
            for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
                self.set(name, store.to_string_lossy());
            }
        }
        self.set("UV_LINK_MODE", "copy");
    }
}

/// The list of what a check has made in its private folders. The user may have files with the same paths.
pub struct Made(PathBuf);

impl Made {
    const FILE: &str = "made";

    /// The check can write in `scratch`.
    pub fn in_folder(scratch: &Path) -> Self {
        Self(scratch.into())
    }

    /// `command`, which writes the list if it fails.
    pub fn listed_after(&self, command: &str, policy: Option<&Policy>) -> String {
        let file = self.0.join(Self::FILE);
        let file = file.to_string_lossy();
        match shlex::try_quote(&file).ok().filter(|_| policy.is_some_and(|it| !it.is_open())) {
            Some(file) => format!(
                r#"spar_list() {{ [ $? = 0 ] || find /tmp /var/tmp "$HOME" -xdev >{file} 2>/dev/null || :; }}; trap spar_list EXIT; {command}"#
            ),
            None => command.into(),
        }
    }

    /// A path on each line.
    pub fn paths(&self) -> String {
        untrusted::read_text(&self.0, Self::FILE).unwrap_or_default()
    }
}

impl Executor {
    pub(super) fn denial(
        &self,
        policy: Option<&Policy>,
        output: &str,
        source: &str,
        made: &str,
    ) -> Option<Denial> {
        self.repo.sandbox()?.denial(policy?, output, source, made)
    }

    /// Has the project's tools fetch what they would otherwise fetch during a check. `None` if it has no such tool.
    pub(super) async fn download(&self, worktree: &Worktree) -> Checked<Option<Ran>> {
        match Project::in_folder(worktree.path()).download() {
            Some(command) => self.run_online(worktree, &command).await,
            None => Ok(None),
        }
    }

    /// Runs `command` as setup would be, only to fill the caches.
    pub(super) async fn run_online(
        &self,
        worktree: &Worktree,
        command: &str,
    ) -> Checked<Option<Ran>> {
        let shown = spar_actors::secrets::redact(command);
        self.post(Notice::CheckStart { name: "download".into(), command: shown }).await?;
        let script = Script::shell(command).confined(worktree.policy(Purpose::Setup).await?);
        let launch = script.launch(worktree, Environment::for_checks(worktree));
        Ok(self.run("download", launch, self.settings.timeouts, |_| {}).await?.map(|(ran, _)| ran))
    }
}

pub fn purpose_of(kind: CheckKind) -> Purpose {
    if kind == CheckKind::Setup { Purpose::Setup } else { Purpose::Check }
}
