//! Starting a program through the tool that enforces its policy.

use std::{
    io,
    process::{Child, Command},
};

#[cfg(target_os = "linux")]
use super::landlock;
use super::{Access, Policy, Tool, bubblewrap, kept::Kept, mirror::Mirror, seatbelt, wrapper};
use crate::launch::Launch;

/// What a keeper holds for as long as its program is confined.
pub(crate) struct Confinement {
    pub tool: Running,
    _kept: Vec<Kept>,
    mirror: Option<Mirror>,
}

impl Confinement {
    /// Changes `launch` to go through the policy's tool.
    pub fn around(launch: &mut Launch, policy: &Policy) -> io::Result<Self> {
        let needs_mirror =
            policy.tool == Tool::Seatbelt || (policy.tool == Tool::Landlock && policy.is_open());
        let mirror = needs_mirror.then(|| Mirror::make(launch, policy)).transpose()?;
        let tool = match &policy.tool {
            Tool::Bubblewrap(bwrap) => {
                Running::Bubblewrap(bubblewrap::wrap(bwrap, launch, policy)?)
            }
            Tool::Seatbelt => {
                let own = Vec::from_iter(mirror.iter().flat_map(Mirror::folders));
                seatbelt::wrap(launch, policy, &own);
                Running::Directly
            }
            Tool::Wrapper(own) => {
                Running::Wrapper { _scratch: wrapper::wrap(own, launch, policy)? }
            }
            Tool::Landlock | Tool::None => Running::Directly,
        };
        let kept = policy.paths.iter().filter(|(_, access)| **access == Access::Kept);
        let kept = kept.filter_map(|(path, _)| Kept::as_it_is(path)).collect();
        Ok(Self { tool, _kept: kept, mirror })
    }

    /// Starts `command`, which was made from the launch that [`Self::around`] changed.
    pub fn spawn(&self, command: &mut Command, policy: &Policy) -> io::Result<Child> {
        match (&policy.tool, &self.mirror) {
            #[cfg(target_os = "linux")]
            (Tool::Landlock, Some(mirror)) => landlock::spawn(command, policy, &mirror.folders()),
            (Tool::Landlock, _) => Err(io::ErrorKind::Unsupported.into()),
            _ => command.spawn(),
        }
    }

    /// The tool gets only the policy's variables too, since a program can read its parent's.
    pub fn limit_variables(command: &mut Command, policy: &Policy) {
        let is_wrapper = matches!(policy.tool, Tool::Wrapper(_));
        let is_passed = |name: &str| {
            name.starts_with("SPAR_MARK")
                || policy.env.iter().any(|own| own == name)
                || (is_wrapper
                    && wrapper::OWN_VARIABLES.iter().any(|start| name.starts_with(start)))
        };
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    }
}

pub(crate) enum Running {
    Bubblewrap(bubblewrap::Files),
    Wrapper {
        _scratch: tempfile::TempDir,
    },
    /// The program is the keeper's own child.
    Directly,
}
