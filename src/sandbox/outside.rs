//! Comparing what a failing check asked for with what the user has outside the sandbox.

use std::path::Path;

use nix::unistd::{AccessFlags, access};
use spar_actors::sandbox::{Policy, Tool};

use super::{
    Sandbox,
    denial::{self, Outside},
    variables,
};
use crate::{files::resolved, model::sandbox::Denial};

impl Sandbox {
    /// What `policy` seems to have kept from a program that printed `output`. `source` is of its code.
    pub fn denial(&self, policy: &Policy, output: &str, source: &str) -> Option<Denial> {
        let is_dropped = |name: &String| !policy.env.contains(name) && !name.starts_with("SPAR_");
        let real = |path: &str| {
            let inside =
                policy.mirror.as_ref().and_then(|it| Path::new(path).strip_prefix(it).ok());
            resolved(&inside.map_or(path.into(), |rest| policy.home.with_file_name(rest)))
        };
        let confines_files = !self.is_elsewhere() && policy.tool != Tool::None;
        let is_hidden = |path: &Path| path.exists() && !policy.shows(path);
        // A file that was to be made is not there, but its folder is.
        let has_path = |path: &str| {
            let own = if policy.is_open() { real(path) } else { path.into() };
            confines_files
                && (is_hidden(&own) || (!path.contains(' ') && own.parent().is_some_and(is_hidden)))
        };
        let may_write = |path: &str| {
            let own = real(path);
            let nearest = own.ancestors().take(2).find(|above| above.exists());
            confines_files
                && policy.is_open()
                && !policy.lets_write(&own)
                && nearest.is_some_and(|there| access(there, AccessFlags::W_OK).is_ok())
        };
        let variables = &Vec::from_iter(variables::names().filter(is_dropped));
        denial::find(
            output,
            source,
            &Outside {
                has_network: !policy.network,
                variables,
                ports: &ports,
                has_path: &has_path,
                may_write: &may_write,
                has_logins: policy.is_open() && confines_files,
            },
        )
    }
}

/// The ports that something listens on, from the kernel's table. Nothing is connected to.
fn ports() -> Vec<u16> {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|file| std::fs::read_to_string(file).unwrap_or_default());
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}
