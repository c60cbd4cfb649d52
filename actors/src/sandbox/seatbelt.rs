//! A policy as a profile for `sandbox-exec`, on macOS.
//!
//! That can refuse a path but not put another there. So the program gets another home folder, with links
//! to what it may have of the user's.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{Access, Policy, mirror::Mirror, text};
use crate::launch::Launch;

/// Later rules override earlier ones. Other programs' services could start a process outside.
const SHUT: &str = r#"(deny file-write*)
(deny file-read-data (subpath "/Users") (subpath "/Volumes") (subpath "/private/tmp") (subpath "/private/var/folders"))
(allow file-write* (subpath "/dev"))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound (remote unix-socket))
"#;
const NETWORK: &str = "(allow network-outbound (literal \"/private/var/run/mDNSResponder\"))\n";
const NO_NETWORK: &str = r#"(deny network-outbound (remote ip))
(allow network-outbound (remote ip "localhost:*"))
(deny mach-lookup (global-name "com.apple.SecurityServer"))
"#;

pub fn wrap(
    launch: &mut Launch,
    policy: &Policy,
    mirror: Option<&Mirror>,
) -> io::Result<tempfile::TempDir> {
    let scratch = tempfile::tempdir()?;
    let own = match mirror {
        Some(mirror) => mirror.folders().to_vec(),
        None => make_home(launch, policy, scratch.path()).map(|()| vec![scratch.path()])?,
    };
    let start = ["/usr/bin/sandbox-exec".into(), "-p".into(), profile(policy, &own)];
    launch.command.splice(..0, start);
    Ok(scratch)
}

fn make_home(launch: &mut Launch, policy: &Policy, scratch: &Path) -> io::Result<()> {
    let (home, tmp) = (scratch.join("home"), scratch.join("tmp"));
    [&home, &tmp].into_iter().try_for_each(fs::create_dir)?;
    let mut linked: Vec<&Path> = Vec::new();
    for (path, access) in policy.mounts() {
        let Ok(inside) = path.strip_prefix(&policy.home) else { continue };
        if linked.iter().any(|above| path.starts_with(above)) {
            continue;
        }
        let own = home.join(inside);
        own.parent().map(fs::create_dir_all).transpose()?;
        let target = match access {
            Access::Read | Access::Write if path != policy.home => path,
            Access::Cache(target) | Access::Link(target) => target,
            Access::Copy => {
                fs::copy(path, own)?;
                continue;
            }
            Access::Text(text) => {
                fs::write(own, text)?;
                continue;
            }
            _ => continue,
        };
        symlink(target, own)?;
        linked.push(path);
    }
    launch.env.extend([("HOME".into(), text(&home)), ("TMPDIR".into(), text(&tmp))]);
    Ok(())
}

/// The program can also change the folders `own`.
fn profile(policy: &Policy, own: &[&Path]) -> String {
    let rule = |rule: &str, path: &Path| {
        // Seatbelt compares real paths, and reads a JSON string as a string.
        let real: PathBuf = path.canonicalize().unwrap_or_else(|_| path.into());
        format!("({rule} (subpath {}))\n", serde_json::json!(text(&real)))
    };
    let open = |path| rule("allow file-read-data file-write* network-outbound", path);
    let rules = policy.mounts().into_iter().map(|(path, access)| match access {
        Access::Write => open(path),
        Access::Cache(source) => open(source),
        Access::Text(_) if policy.is_open() => rule("deny file-read-data file-write*", path),
        // Git stops at a file of settings that it may not read.
        Access::Text(_) if path.parent() == Some(&policy.home) => String::new(),
        Access::Read | Access::Text(_) => {
            rule("allow file-read-data", path) + &rule("deny file-write*", path)
        }
        Access::Hidden | Access::Private => rule("deny file-read-data file-write*", path),
        Access::Copy | Access::Link(_) | Access::Kept => String::new(),
    });
    let network = if policy.network { NETWORK } else { NO_NETWORK };
    let limits = [SHUT, network].into_iter().filter(|_| !policy.is_open());
    let start = ["(version 1)\n(allow default)\n"].into_iter().chain(limits).map(String::from);
    start.chain(rules).chain(own.iter().map(|folder| open(folder))).collect()
}

#[cfg(test)]
mod tests {
    use super::{super::Tool, *};

    #[test]
    fn the_home_folder_is_shut_and_what_is_allowed_there_is_linked() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let tools = home.join("a \"b\"");
        fs::create_dir(&tools).unwrap();
        let mut policy = Policy::new(Tool::Seatbelt, home.clone());
        policy.paths.extend([(home.clone(), Access::Private), (tools.clone(), Access::Read)]);
        let mut launch = Launch { command: vec!["true".into()], ..Launch::default() };
        let scratch = wrap(&mut launch, &policy, None).unwrap();
        assert_eq!(scratch.path().join("home/a \"b\"").read_link().unwrap(), tools);
        let place = |rule: String| launch.command[2].find(&rule).expect(&rule);
        let home = home.display();
        assert!(
            place(format!(r#"(deny file-read-data file-write* (subpath "{home}"))"#))
                < place(format!(r#"(allow file-read-data (subpath "{home}/a \"b\""))"#))
        );
    }
}
