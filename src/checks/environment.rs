//! A worktree's environment. Whatever points at the user's checkout, or at a folder that is shared
//! with it, is pointed at the worktree's own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use spar_actors::agents::AgentSpec;

use super::venv::Venvs;
use crate::{
    digest::digest, ecosystems::Environment, files::resolved, inputs::user_config::user_folder,
    macros::regex, model::work::ATTACHMENTS, repo::Worktree,
};

const CARGO_FOLDERS: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// What is at a path.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    File,
    Folder,
}

impl Environment {
    pub fn of(worktree: &Worktree) -> Self {
        let checkout = worktree.checkout();
        let root = worktree.path();
        let mut environment = Self::default();
        // In a repository of dotfiles, all of the user's tools are inside the checkout.
        if !std::env::home_dir().is_some_and(|home| resolved(&home).starts_with(checkout)) {
            for (name, value) in inherited() {
                let repoint = |entry: &str| repointed(&name, entry, checkout, root);
                let moved = value.split(':').map(repoint).collect::<Vec<_>>().join(":");
                if moved != value {
                    environment.set(&name, moved);
                }
            }
        }
        environment.own_cargo_folder(root);
        environment.own_venv(worktree);
        environment.trust_mise(worktree);
        environment
    }

    /// Nothing may wait for a key, or for files to change, and no task runner may replay an earlier run.
    pub fn for_checks(worktree: &Worktree) -> Self {
        let mut environment = Self::of(worktree);
        if environment.get("CI").is_none() {
            environment.set("CI", "true");
        }
        environment.set("TURBO_FORCE", "true");
        environment.set("NX_SKIP_NX_CACHE", "true");
        environment.append("GRADLE_OPTS", "-Dorg.gradle.caching=false");
        environment
    }

    /// An example's output is read by a person, so tools must not bury it or reorder it.
    pub fn for_example(&mut self, worktree: &Worktree, output: &Path) {
        self.set("SPAR_OUTPUT", output.to_string_lossy());
        self.set("PYTHONUNBUFFERED", "1");
        self.set("CARGO_TERM_QUIET", "true");
        // uv would install the project again, only because its manifest is a newer file here.
        if worktree.path().join("uv.lock").exists() && Venvs::of(worktree).own.exists() {
            self.set("UV_NO_SYNC", "1");
        }
    }

    /// mise trusts a project's settings by their path, and its programs refuse to start without that.
    fn trust_mise(&mut self, worktree: &Worktree) {
        let names =
            ["mise.toml", ".mise.toml", "mise", ".mise", ".config/mise.toml", ".config/mise"];
        if names.iter().any(|name| worktree.path().join(name).exists()) {
            // The settings can run code, which the work under review must not do in its reviewer's turn.
            let is_read = worktree.is_for_reading();
            let name =
                if is_read { "MISE_IGNORED_CONFIG_PATHS" } else { "MISE_TRUSTED_CONFIG_PATHS" };
            self.prepend_path(name, worktree.path());
        }
    }

    /// Cargo goes by files' times, so it takes one worktree's build for another's.
    fn own_cargo_folder(&mut self, root: &Path) {
        let home = user_folder("CARGO_HOME", ".cargo").unwrap_or_default();
        let saved = ["config.toml", "config"].map(|name| fs::read_to_string(home.join(name)).ok());
        let is_saved = |key: &str| saved.iter().flatten().any(|text| text.contains(key));
        let by_file = [is_saved("target-dir"), false, is_saved("build-dir")];
        for (name, by_file) in CARGO_FOLDERS.into_iter().zip(by_file) {
            let is_own = |folder: String| {
                !folder.contains("..")
                    && !folder.contains('{')
                    && root.join(folder).starts_with(root)
            };
            if self.get(name).map_or(by_file, |folder| !is_own(folder)) {
                // There git ignores it, and a sandboxed agent can write.
                self.set(name, root.join(ATTACHMENTS).join("target").to_string_lossy());
            }
        }
    }

    fn own_venv(&mut self, worktree: &Worktree) {
        let Venvs { users, own } = &Venvs::of(worktree);
        if self.get("UV_PROJECT_ENVIRONMENT").is_some() || users.is_some() {
            self.set("UV_PROJECT_ENVIRONMENT", own.to_string_lossy());
        }
        if worktree.path().join("poetry.lock").exists() {
            // Poetry would otherwise leave one in its cache for every worktree.
            self.set("POETRY_VIRTUALENVS_PATH", worktree.environment_folder().to_string_lossy());
        }
        if !own.join("pyvenv.cfg").exists() {
            return;
        }
        let path = self.get("PATH").unwrap_or_default();
        let bin = own.join("bin");
        let theirs = users.as_ref().map(|users| users.join("bin"));
        let is_other =
            |entry: &&str| Path::new(entry) != bin && Some(resolved(entry.as_ref())) != theirs;
        self.set("PATH", path.split(':').filter(is_other).collect::<Vec<_>>().join(":"));
        self.prepend_path("PATH", &bin);
        self.set("VIRTUAL_ENV", own.to_string_lossy());
        // A setup that begins with `uv venv` would refuse to replace it.
        self.set("UV_VENV_CLEAR", "1");
    }

    /// `agent`, to be started in this environment. Its own program stays the one that the user has.
    pub fn apply_to(self, mut agent: AgentSpec) -> AgentSpec {
        let program = agent.command.first().and_then(|program| which::which(program).ok());
        let pairs = self.into_pairs();
        if let Some(program) = program.filter(|_| !pairs.is_empty()) {
            let pairs = pairs.into_iter().map(|(name, value)| format!("{name}={value}"));
            // `env` would take a program with `=` in its path for one more variable.
            let start = ["/bin/sh", "-c", r#"exec "$@""#, "sh", &program.to_string_lossy()];
            let start = start.map(String::from);
            let wrapper = ["/usr/bin/env".into()].into_iter().chain(pairs).chain(start);
            agent.command.splice(..1, wrapper);
        }
        agent
    }
}

/// Names spar's own environment, less what differs between two terminals or chats of one user.
pub fn fingerprint() -> String {
    let volatile = regex!(
        r"^(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|TMUX_PANE|SSH_(TTY|CLIENT|CONNECTION)|\w*SESSION_ID|AI_AGENT|(SPAR_MARK|CLAUDE|CODEX_|GEMINI_)\w*)$"
    );
    digest(&inherited().filter(|(name, _)| !volatile.is_match(name)).collect::<BTreeMap<_, _>>())
}

fn inherited() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

fn repointed(name: &str, entry: &str, checkout: &Path, worktree: &Path) -> String {
    let found = |path: &Path| match path.metadata() {
        Ok(found) if found.is_dir() => Found::Folder,
        Ok(_) => Found::File,
        Err(_) => Found::Nothing,
    };
    let theirs =
        Some(entry).filter(|entry| entry.starts_with('/')).map(|entry| resolved(entry.as_ref()));
    let own = theirs.as_ref().and_then(|theirs| {
        let own: PathBuf =
            worktree.join(theirs.strip_prefix(checkout).ok()?).components().collect();
        moves(name, found(theirs), found(&own)).then_some(own)
    });
    own.map_or_else(|| entry.into(), |own| own.to_string_lossy().into())
}

/// Whether the variable `name`, which points into the checkout, is to point into the worktree.
fn moves(name: &str, in_checkout: Found, in_worktree: Found) -> bool {
    // These variables belong to the user, the shell or an agent, wherever they are kept.
    let is_the_users = regex!(
        r"^(_|HOME|PWD|OLDPWD|SHELL|TMPDIR|(GIT|XDG|SPAR|DIRENV|CLAUDE|CODEX|GEMINI|OPENCODE)_\w+)$"
    );
    let is_download_cache = regex!(r"(?i)cache|_HOME$|^GOPATH$");
    match (in_checkout, in_worktree) {
        _ if is_the_users.is_match(name) => false,
        (_, Found::File | Found::Folder) => true,
        // No worktree will get an untracked file, such as a key or a certificate.
        (Found::File, Found::Nothing) => false,
        _ => !is_download_cache.is_match(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_points_into_the_checkout_moves_unless_no_worktree_could_have_it() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for path in ["repo/src", "repo/dist", "repo/.cargo", "repo2", "work/src"] {
            fs::create_dir_all(top.join(path)).unwrap();
        }
        fs::write(top.join("repo/key.json"), "").unwrap();
        std::os::unix::fs::symlink(top.join("repo"), top.join("link")).unwrap();
        for (name, from, to) in [
            ("PYTHONPATH", "repo/src", "work/src"),
            ("PYTHONPATH", "link/src", "work/src"),
            ("PYTHONPATH", "repo2", "repo2"),
            ("PATH", "repo/node_modules/.bin", "work/node_modules/.bin"),
            ("BUILD_DIR", "repo/dist", "work/dist"),
            ("APP_HOME", "repo", "work"),
            ("CREDENTIALS", "repo/key.json", "repo/key.json"),
            ("CARGO_HOME", "repo/.cargo", "repo/.cargo"),
            ("CODEX_HOME", "repo/src", "repo/src"),
        ] {
            let from = top.join(from).to_string_lossy().into_owned();
            let moved = repointed(name, &from, &top.join("repo"), &top.join("work"));
            assert_eq!(moved, top.join(to).to_string_lossy(), "{name}");
        }
    }
}
