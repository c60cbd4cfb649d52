//! A command that is to run in a worktree, from its text to its launch.

use spar_actors::{process::Launch, sandbox::Policy};

use crate::{
    ecosystems::Environment,
    repo::{Worktree, fixed_args},
};

/// A command, all its input, and what it may reach.
#[derive(Clone)]
pub struct Script {
    command: Vec<String>,
    stdin: String,
    policy: Option<Policy>,
}

impl Script {
    pub fn shell(line: &str) -> Self {
        // On one stream, errors stay beside the output that led to them.
        Self::new(["sh", "-c", &format!("exec 2>&1\n{line}")], "")
    }

    /// One of spar's own scripts, given its `text`.
    pub fn file(text: &str, args: &[&str]) -> Self {
        Self::new(["sh", "-c", text, "sh"].into_iter().chain(args.iter().copied()), "")
    }

    /// Commits what is staged, with the hooks. The lead signs the commit that it makes from this one.
    pub fn commit(message: &str) -> Self {
        let commit = ["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"];
        Self::new(["git"].into_iter().chain(fixed_args()).chain(commit), message)
    }

    fn new<'a>(command: impl IntoIterator<Item = &'a str>, stdin: &str) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            stdin: stdin.into(),
            policy: None,
        }
    }

    pub fn confined(self, policy: Option<Policy>) -> Self {
        Self { policy, ..self }
    }

    pub fn launch(self, worktree: &Worktree, mut environment: Environment) -> ConfinedLaunch {
        let Self { command, stdin, policy } = self;
        environment.under(policy.as_ref(), worktree);
        let folder = worktree.path().into();
        let launch =
            Launch { command, folder, env: environment.into_pairs(), stdin, ..Launch::default() };
        ConfinedLaunch { launch, policy }
    }
}

/// All that a keeper needs to start a script.
#[derive(Clone)]
pub struct ConfinedLaunch {
    pub launch: Launch,
    /// `None` if there is no sandbox.
    pub policy: Option<Policy>,
}
