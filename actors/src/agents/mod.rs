//! The agent programs, one file each, behind one trait.

pub mod acp;
mod claude;
mod codex;
mod command;
mod controls;
pub(crate) mod dialect;
pub(crate) mod extract;
mod gemini;
pub(crate) mod mask;
mod opencode;
mod permission;
mod report;
mod state;
mod trouble;

use std::{io, path::Path, time::Duration};

pub use controls::{Controls, Picture, Tier};
pub use permission::serve_permission;
pub use report::{Details, Failure, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spar_mailbox_schemas::{Kind, Letter};
pub use state::State;

use crate::process::{Activity, Ending, Launch, Timeouts};

/// How long an agent that does not stream may be silent while its model thinks.
const SILENT_THOUGHT: Duration = Duration::from_mins(10);

const NO_SANDBOX: &str = "edits files and runs any shell command as you, with no sandbox";

macro_rules! agents {
    ($($(#[$doc:meta])* $file:ident::$kind:ident,)+) => {
        /// The programs that spar can drive.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum AgentKind {
            $($(#[$doc])* $kind,)+
        }

        impl AgentKind {
            pub(crate) fn agent(self) -> Box<dyn Agent> {
                match self {
                    $(Self::$kind => Box::<$file::$kind>::default(),)+
                }
            }
        }
    };
}

agents! {
    /// Claude Code.
    claude::Claude,
    /// Codex.
    codex::Codex,
    /// Gemini CLI.
    gemini::Gemini,
    /// OpenCode.
    opencode::Opencode,
    /// Any agent that speaks the Agent Client Protocol.
    acp::Acp,
    /// Any executable that speaks spar's own protocol.
    command::Command,
}

spar_mailbox_schemas::display_as_json!(AgentKind);

/// What the lead needs to know about a kind of agent.
pub struct Profile {
    /// What it may do on the user's machine when it writes code.
    pub powers: &'static str,
    /// What to do when its login is refused.
    pub login: &'static str,
    /// Arguments with which it says, by its exit code and at no cost, whether it is logged in.
    pub login_check: Option<[&'static str; 2]>,
    /// How long it may be silent while its model thinks, if it does not stream.
    pub thinks_silently_for: Option<Duration>,
}

impl AgentKind {
    /// The kinds whose name is also their program's, in the order in which spar picks them.
    pub const BUILT_IN: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    /// Facts about this kind.
    pub fn profile(self) -> Profile {
        self.agent().profile()
    }

    /// The oldest version of its program that spar has been tested with.
    pub fn oldest_version(self) -> Option<[u32; 3]> {
        self.agent().oldest_version()
    }

    /// Arguments with which it starts its own sandbox and ends, at no cost.
    pub fn sandbox_check(self) -> Option<&'static [&'static str]> {
        (self == Self::Codex).then_some(&codex::SANDBOX_CHECK)
    }

    /// If `output`, of that check or of a command, shows that the sandbox cannot start: what to tell the user.
    pub fn sandbox_fault(self, output: &str) -> Option<String> {
        codex::sandbox_fault(output).filter(|_| self == Self::Codex)
    }

    /// Its login and state, for a user whose home folder is `home`.
    pub fn state(self, home: &Path) -> State {
        self.agent().state(home)
    }

    /// Whether it follows [`Controls::permission`].
    pub fn asks_permission(self) -> bool {
        self == Self::Claude
    }

    /// What a line of this kind's transcript shows it doing, if anything.
    pub fn glimpse(self, line: &str) -> Option<String> {
        self.agent().glimpse(line)
    }
}

impl AgentSpec {
    /// Whether its arguments, or its settings in `home` or `project`, turn on Claude Code's optional sandbox.
    pub fn turns_on_sandbox(&self, home: &Path, project: &Path) -> bool {
        self.kind == AgentKind::Claude && claude::turns_on_sandbox(&self.args, home, project)
    }

    /// Whether its commands as a critic are confined without spar's sandbox.
    pub fn reviews_in_own_sandbox(&self) -> bool {
        match self.kind {
            AgentKind::Codex => !self
                .command
                .iter()
                .chain(&self.args)
                .any(|arg| arg.contains("danger") || arg == "--yolo"),
            AgentKind::Claude => claude::args_turn_on_sandbox(&self.args, Path::new("/")),
            _ => false,
        }
    }
}

/// An agent as the user set it up for one role.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentSpec {
    /// Its name in the configuration.
    pub name: String,
    /// Which protocol it speaks.
    pub kind: AgentKind,
    /// The program, and arguments that go before spar's.
    pub command: Vec<String>,
    /// The user's arguments, which go after spar's.
    pub args: Vec<String>,
    /// None leaves the choice to the program.
    pub model: Option<String>,
}

/// What an agent may do in one turn.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Powers {
    Read,
    /// It has a shell too, in a checkout that is thrown away.
    Run,
    Write,
}

/// One request to an agent.
pub(crate) struct Call<'a> {
    pub spec: &'a AgentSpec,
    pub letter: &'a Letter,
    pub run: &'a str,
    pub ticket: &'a str,
    pub attempt: u32,
    pub tier: Tier,
    pub checkout: &'a Path,
    /// The turn's own.
    pub folder: &'a Path,
    pub timeouts: Timeouts,
    pub controls: &'a Controls,
    pub prompt: String,
}

impl Call<'_> {
    fn reply_schema(&self) -> Value {
        Kind::schema(self.letter.message.kind().replies())
    }

    /// The agent's program with `flags` and the user's arguments, in the checkout.
    fn launch<'f>(&self, flags: impl IntoIterator<Item = &'f str>, stdin: String) -> Launch {
        let flags = flags.into_iter().map(String::from).collect();
        let command = [self.spec.command.clone(), flags, self.spec.args.clone()].concat();
        Launch { command, folder: self.checkout.into(), stdin, ..Launch::default() }
    }

    fn powers(&self) -> Powers {
        match (self.letter.to.role().is_read_only(), &self.controls.base) {
            (false, _) => Powers::Write,
            (true, Some(_)) => Powers::Run,
            (true, None) => Powers::Read,
        }
    }

    /// `flag` with the effort, unless the user's own arguments have it.
    fn effort_flag<'f>(&'f self, flag: &'f str) -> impl Iterator<Item = &'f str> {
        let is_set = self.spec.args.iter().any(|arg| arg.split('=').next() == Some(flag));
        self.controls.effort.iter().filter(move |_| !is_set).flat_map(move |effort| [flag, effort])
    }

    fn model_flag(&self) -> impl Iterator<Item = &str> {
        self.spec.model.iter().flat_map(|model| ["--model", model])
    }
}

/// How to start one program for one turn, and how to read what it prints.
pub(crate) trait Agent: Send {
    fn profile(&self) -> Profile;

    fn launch(&self, call: &Call) -> io::Result<Launch>;

    fn oldest_version(&self) -> Option<[u32; 3]> {
        None
    }

    fn state(&self, _home: &Path) -> State {
        State::default()
    }

    /// Whether it gives the reply's schema to its model by itself.
    fn takes_schema(&self) -> bool {
        false
    }

    /// The files of a checkout whose commands or instructions it would follow even when it only reads.
    fn obeys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Takes one line of stdout.
    fn read(&mut self, line: &str);

    /// Whether a line is only a sign of life, and not worth keeping.
    fn is_noise(&self, _line: &str) -> bool {
        false
    }

    /// A line of stdout in a few words, for someone who is watching.
    fn glimpse(&self, line: &str) -> Option<String>;

    fn activity(&self) -> Activity;

    /// Whether waiting for the program to give up by itself would only waste time.
    fn is_hopeless(&self) -> bool {
        false
    }

    /// The text that holds the reply, or the failure that the output names; `None` if it has neither.
    fn result(&self, ending: &Ending) -> Option<Result<String, Failure>>;

    fn usage(&self) -> Usage;

    fn details(&self) -> Details;
}

/// The text at the first of these JSON pointers that has any in `line`.
fn first_text(line: &str, places: &[&str]) -> Option<String> {
    let event: Value = serde_json::from_str(line).ok()?;
    places.iter().find_map(|place| event.pointer(place)?.as_str()).map(Into::into)
}

/// Feeds `lines` to a new agent.
#[cfg(test)]
fn after<A: Agent + Default>(lines: &[Value]) -> A {
    let mut agent = A::default();
    for line in lines {
        agent.read(&line.to_string());
    }
    agent
}
