//! Where the user's virtual environment is, and where a worktree's own goes.

use std::path::{Path, PathBuf};

use crate::{files::resolved, repo::Worktree};

pub struct Venvs {
    /// The one that is activated, or else the one in the checkout.
    pub users: Option<PathBuf>,
    pub own: PathBuf,
}

impl Venvs {
    pub fn of(worktree: &Worktree) -> Self {
        let checkout = worktree.checkout();
        let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
        let on_path = || Some(which::which("python3").ok()?.parent()?.parent()?.to_owned());
        let candidates = active.into_iter().chain(std::iter::once_with(on_path).flatten());
        let mut candidates = candidates.chain([".venv", "venv"].map(|name| checkout.join(name)));
        let users = candidates.find(|folder| folder.join("pyvenv.cfg").exists());
        // Scripts may name its place in the checkout, though that is a link to somewhere else.
        let place = users.as_ref().and_then(|users| {
            let real = resolved(users.parent()?).join(users.file_name()?);
            Some(real.strip_prefix(checkout).ok()?.to_owned())
                .filter(|place| *place != Path::new(""))
        });
        // uv makes that one by itself, and so may `setup`.
        let usual =
            Some(worktree.path().join(".venv")).filter(|usual| usual.join("pyvenv.cfg").exists());
        let inside = place.map(|place| worktree.path().join(place)).or(usual);
        Self {
            own: inside.unwrap_or_else(|| worktree.environment_folder().join("venv")),
            users: users.map(|users| resolved(&users)),
        }
    }
}
