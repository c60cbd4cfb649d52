//! Telling an agent's own program which files it may edit, when that asks during a turn.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use spar_actors::agents::serve_permission;

use crate::{
    error::{Context, Result},
    files::resolved,
    model::{job::Job, settings::Protection},
};

/// The hidden subcommand that must call [`serve`].
pub const SUBCOMMAND: &str = "__permission";

#[derive(Serialize, Deserialize)]
struct Permissions {
    checkout: PathBuf,
    protection: Protection,
}

/// The shell command that answers for the turn in `folder`, which is taken in `checkout`.
pub fn command(spar: &Path, job: &Job, checkout: &Path, folder: &Path) -> Result<String> {
    let permissions = Permissions { checkout: checkout.into(), protection: job.protection.clone() };
    let file = folder.join("permission.json");
    fs::write(&file, serde_json::to_vec(&permissions).cannot("note the permissions")?)
        .cannot_at("write", &file)?;
    shlex::try_join([&*spar.to_string_lossy(), SUBCOMMAND, &file.to_string_lossy()])
        .cannot("quote a path")
}

pub fn serve(file: &Path) -> Result<()> {
    let permissions: Permissions =
        serde_json::from_slice(&fs::read(file).cannot_at("read", file)?).cannot_at("read", file)?;
    serve_permission(|path| permissions.permits(path)).cannot("answer the agent")
}

impl Permissions {
    fn permits(&self, path: &Path) -> bool {
        let path = resolved(path);
        let Ok(inside) = path.strip_prefix(resolved(&self.checkout)) else { return false };
        let is_plain =
            |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        let name = inside.to_string_lossy();
        // A command may act on all that is in a folder.
        let names = [name.to_string(), format!("{name}/x")];
        let holds_protected = self
            .protection
            .protected
            .iter()
            .any(|glob| glob.strip_prefix(&*name).is_some_and(|rest| rest.starts_with('/')));
        let is_allowed = |name: &String| {
            self.protection.touched(std::slice::from_ref(name)).forbidden.is_empty()
        };
        // A link to nowhere has not been followed.
        !name.is_empty()
            && inside.components().all(is_plain)
            && !path.is_symlink()
            && !holds_protected
            && is_allowed(&names[0])
            && (!path.is_dir() || is_allowed(&names[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_may_edit_in_its_checkout_what_is_not_protected() {
        let checkout = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/", checkout.path().join("out")).unwrap();
        let protection =
            Protection::new(None, vec![".mcp.json".into(), ".claude/a.md".into()]).unwrap();
        let permissions = Permissions { checkout: checkout.path().into(), protection };
        let permits = |path: &str| permissions.permits(&checkout.path().join(path));
        for path in
            [".npmrc", ".husky/pre-commit", ".cargo/config.toml", ".mcp.json", ".claude/a.md"]
        {
            assert!(permits(path), "{path}");
        }
        for path in [
            ".claude/settings.json",
            ".claude",
            ".github",
            ".",
            ".git",
            "a/.GIT/config",
            "../x",
            "new/../../x",
            "out/x",
            "/x",
        ] {
            assert!(!permits(path), "{path}");
        }
    }
}
