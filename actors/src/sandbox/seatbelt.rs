//! A policy as a profile for `sandbox-exec`, on macOS.
//!
//! That can refuse a path but not put another there. So the program gets a [mirror](super::mirror) of the
//! home folder.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Access, Policy, Right, text};
use crate::launch::Launch;

/// Later rules override earlier ones. Other programs' services could start a process outside.
/// Apple's `git` and compilers are found through `xcrun_db`.
const SHUT: &str = r#"(deny file-write*)
(deny file-read-data (subpath "/Users") (subpath "/Volumes") (subpath "/private/tmp") (subpath "/private/var/folders"))
(allow file-read-data (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db$"))
(allow file-write* (subpath "/dev"))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound (remote unix-socket))
"#;
/// Certificates are looked up through `mds`.
const NETWORK: &str = r#"(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow file-read-data file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/C/mds(/|$)"))
"#;
const NO_NETWORK: &str = r#"(deny network-outbound (remote ip))
(allow network-outbound (remote ip "localhost:*"))
(deny mach-lookup (global-name "com.apple.SecurityServer"))
"#;

/// The program can also change the folders `own`.
pub fn wrap(launch: &mut Launch, policy: &Policy, own: &[&Path]) {
    let start = ["/usr/bin/sandbox-exec".into(), "-p".into(), profile(policy, own)];
    launch.command.splice(..0, start);
}

fn profile(policy: &Policy, own: &[&Path]) -> String {
    // Seatbelt reads a JSON string as a string.
    let rule = |rule: &str, filter: &str, path: &Path| {
        format!("({rule} ({filter} {}))\n", serde_json::json!(text(path)))
    };
    let mut profile = "(version 1)\n(allow default)\n".to_owned();
    if !policy.is_open() {
        profile.extend([SHUT, if policy.network { NETWORK } else { NO_NETWORK }]);
    }
    let rights = rights(policy, own);
    let mut listed = BTreeSet::new();
    let mut pinned = BTreeSet::new();
    for (path, right) in &rights {
        let rules: &[_] = match right {
            Right::Nothing => &["deny file-read-data file-write*"],
            Right::Read => &["allow file-read-data", "deny file-write*"],
            Right::Write => &["allow file-read-data file-write* network-outbound"],
        };
        profile.extend(rules.iter().map(|own| rule(own, "subpath", path)));
        if *right != Right::Nothing {
            listed.extend(path.ancestors().skip(1));
        }
        if *right != Right::Write {
            pinned.extend(path.ancestors().skip(1));
        }
    }
    // Node and Bun list each folder above a script or the working folder. This shows names, and no content.
    profile.extend(listed.iter().map(|folder| rule("allow file-read-data", "literal", folder)));
    // A rule holds for a path, so renaming a folder above that would get round it.
    profile.extend(pinned.iter().map(|folder| rule("deny file-write-unlink", "literal", folder)));
    profile
}

/// By real paths, which are what Seatbelt compares, with each folder before all that is in it.
fn rights(policy: &Policy, own: &[&Path]) -> Vec<(PathBuf, Right)> {
    let of_policy = policy.mounts().into_iter().filter_map(|(path, access)| match access {
        Access::Write => Some((path, Right::Write)),
        Access::Cache(source) => Some((source, Right::Write)),
        Access::Text(_) if policy.is_open() => Some((path, Right::Nothing)),
        // The mirror has this one. Git stops at any other file of settings that it may not read.
        Access::Text(_) if path.parent() == Some(&policy.home) => None,
        Access::Read | Access::Text(_) => Some((path, Right::Read)),
        Access::Hidden | Access::Private => Some((path, Right::Nothing)),
        Access::Copy | Access::Link(_) | Access::Kept => None,
    });
    let all = of_policy.chain(own.iter().map(|&folder| (folder, Right::Write)));
    let mut rights = Vec::from_iter(all.map(|(path, right)| (real(path), right)));
    rights.sort_by(|(one, _), (other, _)| one.cmp(other));
    rights
}

/// With the links resolved in as much of `path` as exists.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => real(parent).join(name),
        None => path.into(),
    })
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::{super::Tool, *};

    #[test]
    fn a_rule_follows_those_of_the_folders_that_it_really_is_in() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let work = root.join("private/tmp/runs/a \"b\"");
        fs::create_dir_all(&work).unwrap();
        // As on macOS, where the link's name sorts after its target's.
        symlink("private/tmp", root.join("tmp")).unwrap();
        let mut policy = Policy::new(Tool::Seatbelt, root.join("home"));
        policy.paths.extend([(root.join("tmp"), Access::Private), (work, Access::Write)]);
        let profile = profile(&policy, &[]);
        let root = root.display();
        let places = [
            format!(r#"(deny file-read-data file-write* (subpath "{root}/private/tmp"))"#),
            format!(r#"network-outbound (subpath "{root}/private/tmp/runs/a \"b\""))"#),
            format!(r#"(allow file-read-data (literal "{root}/private/tmp/runs"))"#),
            format!(r#"(deny file-write-unlink (literal "{root}/private"))"#),
        ];
        assert!(places.map(|rule| profile.find(&rule).expect(&rule)).is_sorted());
    }
}
