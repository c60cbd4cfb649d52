//! Comparing what a failing check asked for with what the user has outside the sandbox.

use std::path::{Component::ParentDir, Path};

use nix::unistd::{AccessFlags, access};
use spar_actors::sandbox::{Policy, Tool};

use super::{
    Sandbox,
    denial::{self, Outside},
    variables,
};
use crate::{files::resolved, model::sandbox::Denial};

impl Sandbox {
    /// What `policy` seems to have kept from a program that printed `output`. `source` is of its code,
    /// and `made` lists what it made in its private folders.
    pub fn denial(
        &self,
        policy: &Policy,
        output: &str,
        source: &str,
        made: &str,
    ) -> Option<Denial> {
        let is_dropped = |name: &String| !policy.env.contains(name) && !name.starts_with("SPAR_");
        let named = |path: &str| match path.strip_prefix("~/") {
            Some(rest) => policy.home.join(rest),
            None => {
                let inside =
                    policy.mirror.as_ref().and_then(|it| Path::new(path).strip_prefix(it).ok());
                inside.map_or(path.into(), |rest| policy.home.with_file_name(rest))
            }
        };
        let real = |path: &str| resolved(&named(path));
        let confines_files = !self.is_elsewhere() && policy.tool != Tool::None;
        let has_path = |path: &str| {
            let named = named(path);
            let real = real(path);
            // A link may be there, and lead to nothing.
            let is_shown = policy.shows(&real)
                && (policy.is_open()
                    || named.components().any(|it| it == ParentDir)
                    || policy.shows(&named));
            confines_files
                && real.exists()
                && !is_shown
                && !["/proc", "/dev"].iter().any(|own| named.starts_with(own))
                && !made.lines().any(|line| named == Path::new(line))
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
