//! An open policy as Landlock's rules, on Linux.
//!
//! A rule only grants, and covers all that is below it. So a folder that holds something to be kept from
//! the program gets a rule for each of its entries, and nothing new can be made in it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};
use rustix::thread::{
    CapabilitySet, capabilities, remove_capability_from_bounding_set, set_capabilities,
};

use super::{Access, Policy, Right};

/// With these, root could read other processes' variables.
const DROPPED: CapabilitySet =
    CapabilitySet::SYS_ADMIN.union(CapabilitySet::SYS_PTRACE).union(CapabilitySet::PERFMON);

/// The program can also change the folders `own`.
pub fn spawn(command: &mut Command, policy: &Policy, own: &[&Path]) -> io::Result<Child> {
    let mut rules = Vec::from_iter(own.iter().map(|folder| (folder.into(), Right::Write)));
    add_rules(policy, "/".as_ref(), Right::Nothing, &mut rules);
    // A thread's limits pass to what it starts, and the keeper keeps its own rights.
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            drop_capabilities()?;
            restrict(&rules).map_err(io::Error::other)?;
            command.spawn()
        });
        thread.join().unwrap_or_else(|_| Err(io::Error::other("Landlock failed")))
    })
}

fn restrict(rules: &[(PathBuf, Right)]) -> Result<(), landlock::RulesetError> {
    let paths = |wanted| rules.iter().filter(move |rule| rule.1 == wanted).map(|rule| &rule.0);
    let read = AccessFs::from_read(ABI::V3);
    let all = AccessFs::from_all(ABI::V3);
    Ruleset::default()
        // The first version lets no file be moved from one folder to another.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(all)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(paths(Right::Read), read))?
        .add_rules(path_beneath_rules(paths(Right::Write), all))?
        .restrict_self()
        .map(drop)
}

fn drop_capabilities() -> io::Result<()> {
    // Only root may do this, and only root would get them back by starting a program.
    for one in DROPPED.iter() {
        let _ = remove_capability_from_bounding_set(one);
    }
    let mut held = capabilities(None)?;
    for set in [&mut held.effective, &mut held.permitted, &mut held.inheritable] {
        set.remove(DROPPED);
    }
    Ok(set_capabilities(None, held)?)
}

/// Adds the rules for `path` and all below it. A rule further up gives it `granted` already.
fn add_rules(policy: &Policy, path: &Path, granted: Right, rules: &mut Vec<(PathBuf, Right)>) {
    let own = policy.at(path).and_then(right).unwrap_or(Right::Nothing);
    let below = policy.below(path).filter(|(path, _)| path.exists());
    let rights: Vec<_> = below.filter_map(|(_, access)| right(access)).chain([own]).collect();
    let least = rights.iter().copied().min().unwrap_or(own);
    if least > granted {
        rules.push((path.into(), least));
    }
    if rights.iter().any(|right| *right > least) {
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        // The folder may be one that can be entered and not listed.
        let named = policy.entries_toward(path);
        let entries: std::collections::BTreeSet<_> = entries.chain(named).collect();
        // A rule for a link would be one for its target.
        for entry in entries.iter().filter(|entry| !entry.is_symlink()) {
            add_rules(policy, entry, least, rules);
        }
    }
}

fn right(access: &Access) -> Option<Right> {
    match access {
        Access::Write => Some(Right::Write),
        Access::Read | Access::Copy => Some(Right::Read),
        Access::Hidden | Access::Private | Access::Text(_) | Access::Cache(_) => {
            Some(Right::Nothing)
        }
        Access::Link(_) | Access::Kept => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Tool, *};

    #[test]
    fn only_a_folder_with_something_to_keep_is_split_and_no_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        for path in ["cache/a", "papers/a", "papers/out", "tool/key", "tool/store"] {
            fs::create_dir_all(at(path)).unwrap();
        }
        std::os::unix::fs::symlink(at("tool/key"), at("link")).unwrap();
        let mut policy = Policy::new(Tool::Landlock, at(""));
        policy.paths.extend([
            (folder.path().into(), Access::Write),
            (at("cache/missing"), Access::Hidden),
            (at("papers"), Access::Read),
            (at("papers/out"), Access::Write),
            (at("tool/key"), Access::Hidden),
        ]);
        let mut rules = Vec::new();
        add_rules(&policy, folder.path(), Right::Nothing, &mut rules);
        let expected = [
            ("cache", Right::Write),
            ("papers", Right::Read),
            ("papers/out", Right::Write),
            ("tool/store", Right::Write),
        ];
        assert_eq!(rules, expected.map(|(path, right)| (at(path), right)));
    }
}
