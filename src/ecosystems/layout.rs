//! The folders in a worktree that belong to tools, and not to the project.

use std::path::Path;

use crate::macros::regex;

const DEPENDENCIES: [&str; 6] =
    ["node_modules", "vendor", "bower_components", ".bundle", ".yarn", "Pods"];

/// Whether a package manager installs into this folder.
pub fn holds_dependencies(folder: &Path) -> bool {
    DEPENDENCIES.iter().any(|name| folder.ends_with(name)) || folder.join("pyvenv.cfg").exists()
}

/// Whether this is a cache that its own tool brings up to date: Cargo's, or tox's.
pub fn is_self_validating(folder: &Path) -> bool {
    is_cargo_target(folder) || folder.file_name() == Some(".tox".as_ref())
}

pub fn is_cargo_target(folder: &Path) -> bool {
    folder.join(".rustc_info.json").exists()
}

/// Whether Cargo keeps this path in its target folder for its own use.
pub fn is_cargo_cache(path: &Path) -> bool {
    regex!(r"^(deps|build|incremental|CACHEDIR\.TAG)$|^\.|-[0-9a-f]{16}\b")
        .is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

pub fn is_cache(folder: &Path) -> bool {
    holds_dependencies(folder) || is_self_validating(folder)
}
