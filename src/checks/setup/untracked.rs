//! Which of the files that are on no branch stay in the clean worktree, from one tree to the next.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    ecosystems::layout::{holds_dependencies, is_cargo_cache, is_cargo_target, is_self_validating},
    macros::regex,
    model::work::ATTACHMENTS,
};

/// Caches that validate themselves always stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// Setup need not run.
    AllThatSetupMade,
    /// It runs again, and has less to do.
    Dependencies,
    /// A dependency that has been dropped must not linger.
    Nothing,
}

/// Each of the `untracked` paths and all that is in them, but only the top of a folder of dependencies.
pub fn inventory(root: &Path, untracked: Vec<PathBuf>) -> BTreeSet<String> {
    let mut made = BTreeSet::new();
    walk(root, untracked, |path, name| {
        if is_cargo_target(path) {
            made.extend(cargo_outputs(path).map(|output| name_in(root, &output)));
        }
        let is_own = !Path::new(name).starts_with(ATTACHMENTS) && !is_self_validating(path);
        if is_own {
            made.insert(name.into());
        }
        name == ATTACHMENTS || (is_own && !is_dependency(root, path))
    });
    made
}

/// The `untracked` paths, or paths in them, that are not to stay. `made` are those that setup made.
pub fn to_remove(
    root: &Path,
    untracked: Vec<PathBuf>,
    keep: Keep,
    made: &BTreeSet<String>,
) -> Vec<PathBuf> {
    let mut to_go = Vec::new();
    walk(root, untracked, |path, name| {
        let was_made = made.contains(name);
        if is_cargo_target(path) {
            let stays = |output: &PathBuf| {
                keep == Keep::AllThatSetupMade && made.contains(&name_in(root, output))
            };
            to_go.extend(cargo_outputs(path).filter(|output| !stays(output)));
        }
        if is_self_validating(path) || (was_made && is_dependency(root, path)) {
            return false;
        }
        // What a check has since put in such a folder still goes.
        let stays = name == ATTACHMENTS
            || match keep {
                Keep::AllThatSetupMade => was_made,
                Keep::Dependencies => was_made && holds_dependencies(path),
                Keep::Nothing => false,
            };
        if !stays {
            to_go.push(path.to_owned());
        }
        stays
    });
    to_go
}

/// The first changes with a package that setup has `made` or the `environment` holds, and the second
/// with any other such file. Tools' caches do not count.
pub fn stamp(root: &Path, made: &BTreeSet<String>, environment: &Path) -> [u64; 2] {
    let is_cache =
        regex!(r"(^|/)(__pycache__|\.cache|\.vite[\w-]*|\.tmp|\.lock)(/|$)|\.tsbuildinfo$");
    let whole = made.iter().filter(|name| !is_cache.is_match(name)).map(|name| root.join(name));
    // The entries of any other folder are listed one by one.
    let whole =
        whole.filter(|path| is_dependency(root, path) || !path.is_dir() || path.is_symlink());
    let mut hashers = [DefaultHasher::new(), DefaultHasher::new()];
    for start in whole.chain([environment.into()]) {
        let hasher =
            &mut hashers[usize::from(start != environment && !is_dependency(root, &start))];
        let entries = WalkDir::new(start).follow_root_links(false).sort_by_file_name().into_iter();
        let entries =
            entries.filter_entry(|entry| !is_cache.is_match(&entry.file_name().to_string_lossy()));
        for entry in entries.flatten() {
            hash_file(entry.path(), hasher);
        }
    }
    hashers.map(|hasher| hasher.finish())
}

/// Any write to a file moves its ctime, which no program can set back.
fn hash_file(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(file) = path.symlink_metadata() else { return };
    (path, file.mode()).hash(hasher);
    if file.is_file() && file.nlink() > 1 {
        // pnpm and uv move the ctime too, each time that they link the file into another folder.
        std::fs::read(path).ok().hash(hasher);
    } else if !file.is_dir() {
        (file.len(), file.ctime(), file.ctime_nsec()).hash(hasher);
    }
}

fn name_in(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().into()
}

fn is_dependency(root: &Path, path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder != root && holds_dependencies(folder))
}

/// Such as `debug/app`, which outlives its source. Cargo links it again if it still has one.
fn cargo_outputs(target: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(target).min_depth(1).into_iter();
    let entries = entries.filter_entry(|entry| !is_cargo_cache(entry.path())).flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(|entry| entry.path().to_owned())
}

/// Gives `visit` each path and its name from `root`, and goes into a folder if that says so.
fn walk(root: &Path, starts: Vec<PathBuf>, mut visit: impl FnMut(&Path, &str) -> bool) {
    for start in starts {
        walk_from(root, &start)
            .into_iter()
            .filter_entry(|entry| visit(entry.path(), &name_in(root, entry.path())))
            .for_each(drop);
    }
}

/// A walk from a path that git has listed.
pub fn walk_from(root: &Path, start: &Path) -> WalkDir {
    // Without the slash that git puts after a folder, which would lead through a link.
    WalkDir::new(root.join(start.components().as_path())).follow_root_links(false)
}
