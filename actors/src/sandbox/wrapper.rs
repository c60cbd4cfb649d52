//! Running a program through the user's own command, such as `docker run`.
//!
//! What that starts may be no descendant of spar's. So the program runs under a small script, which ends it
//! when its stdin closes. That happens however spar stops.

use std::{fs, io, path::Path};

use uuid::Uuid;

use super::{Access, Loopback, Policy, text};
use crate::launch::Launch;

/// An argument of a wrapper that stands for the policy, as flags of `docker run` and `podman run`.
pub const CONTAINER: &str = "{container}";
/// How the names begin by which such programs find their engine.
pub const OWN_VARIABLES: [&str; 6] =
    ["DOCKER_", "CONTAINER", "PODMAN_", "DEVCONTAINER", "XDG_", "DBUS_SESSION"];

pub fn wrap(own: &[String], launch: &mut Launch, policy: &Policy) -> io::Result<tempfile::TempDir> {
    let scratch = tempfile::tempdir()?;
    let mut command = Vec::new();
    for part in own {
        match part.as_str() {
            CONTAINER => command.extend(container_flags(launch, policy, scratch.path())?),
            _ => command.push(part.clone()),
        }
    }
    // The rest of PATH is of this machine, and the wrapper itself is looked for there.
    let path: String =
        launch.env.extract_if(.., |(name, _)| name == "PATH").map(|(_, path)| path).collect();
    let is_own = |entry: &&str| entry.starts_with(&*launch.folder.to_string_lossy());
    let path = path.split(':').filter(is_own).collect::<Vec<_>>().join(":");
    let mark = format!("SPAR_SANDBOX_ID={}", Uuid::new_v4().simple());
    command.extend([
        "sh".into(),
        "-c".into(),
        include_str!("wrapped.sh").into(),
        "sh".into(),
        mark,
        path,
    ]);
    command.extend(launch.env.drain(..).map(|(name, value)| format!("{name}={value}")));
    launch.command.splice(..0, command);
    launch.stdin.insert_str(0, &format!("{}\n", launch.stdin.len()));
    let listed = |wanted: Access| {
        let paths = policy.mounts().into_iter().filter(|(_, access)| **access == wanted);
        paths.map(|(path, _)| text(path) + "\n").collect()
    };
    launch.env = vec![
        ("SPAR_NETWORK".into(), policy.network.to_string()),
        ("SPAR_READ".into(), listed(Access::Read)),
        ("SPAR_WRITE".into(), listed(Access::Write)),
    ];
    Ok(scratch)
}

fn container_flags(launch: &Launch, policy: &Policy, scratch: &Path) -> io::Result<Vec<String>> {
    let mut flags = Vec::from(["--rm", "--interactive", "--init"].map(String::from));
    flags.extend([
        format!("--workdir={}", text(&launch.folder)),
        format!("--env=HOME={}", text(&policy.home)),
    ]);
    match &policy.loopback {
        Some(Loopback::Container(name)) => flags.push(format!("--network=container:{name}")),
        _ => flags.extend((!policy.network).then(|| "--network=none".into())),
    }
    if let Some(Loopback::NewContainer(name)) = &policy.loopback {
        flags.push(format!("--name={name}"));
    }
    // A path of this machine means nothing there.
    let is_plain = |name: &&String| std::env::var(name).is_ok_and(|value| !value.starts_with('/'));
    flags.extend(policy.env.iter().filter(is_plain).map(|name| format!("--env={name}")));
    // The flag's value is a row of CSV.
    let field = |name, path: &Path| format!("\"{name}={}\"", text(path).replace('"', "\"\""));
    for (number, (path, access)) in policy.mounts().into_iter().enumerate() {
        let bind = |source| format!("bind,{}", field("source", source));
        let copy = scratch.join(number.to_string());
        let kind = match access {
            Access::Read => bind(path) + ",readonly",
            Access::Write => bind(path),
            Access::Cache(source) => bind(source),
            Access::Hidden if !path.is_dir() => {
                fs::write(&copy, "").map(|()| bind(&copy) + ",readonly")?
            }
            // That kind of mount would let no program run from there.
            Access::Hidden | Access::Private => {
                flags.push(format!("--tmpfs={}:exec,mode=1777", text(path)));
                continue;
            }
            Access::Copy => fs::copy(path, &copy).map(|_| bind(&copy))?,
            Access::Text(text) => fs::write(&copy, text).map(|()| bind(&copy))?,
            Access::Link(_) | Access::Kept => continue,
        };
        flags.push(format!("--mount=type={kind},{}", field("target", path)));
    }
    Ok(flags)
}
