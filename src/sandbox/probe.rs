//! Finding out, before any turn, whether the sandbox starts, and an agent inside it.

use std::{path::PathBuf, time::Duration};

use spar_actors::{
    agents::AgentSpec,
    process::{Ending, Launch, Launcher, Tail, Timeouts},
    sandbox::{Access, Policy, Tool},
};
use tokio_util::sync::CancellationToken;

use super::{GitView, Places, Purpose, Sandbox, Use, variables, variables::Kind};
use crate::{
    error::{Context, Error, Result},
    files,
    inputs::text::headline,
    model::sandbox::{AgentNeeds, SandboxMode, SandboxSettings, Wrapper},
};

/// A wrapper may first have to fetch an image.
const PATIENCE: Duration = Duration::from_mins(10);
const TURN_OFF: &str = "To run with less of one, pass `--sandbox light` or `--sandbox off`";
const NOTHING_STARTS: &str = "No sandbox can start here, so agents and checks can reach all of your \
    files. Your keys' variables are still withheld.";

fn find_bubblewrap() -> Result<PathBuf> {
    which::which("bwrap").map_err(|_| {
        Error::usage("the sandbox cannot start: bubblewrap (`bwrap`) is not on PATH")
            .hint(format!("install the package `bubblewrap`, with apt, dnf or conda. {TURN_OFF}"))
    })
}

impl Sandbox {
    /// `None` if it is off. `light` takes the best tool that starts, and the other modes need theirs.
    pub async fn start(
        settings: &SandboxSettings,
        places: Places,
        launcher: &Launcher,
    ) -> Result<Option<Self>> {
        let with = async |tool| {
            let sandbox = Self::new(settings, &places, tool);
            let warning = sandbox.require(launcher).await?.map(String::from);
            Ok(Some(Self { warning, ..sandbox }))
        };
        let is_mac = cfg!(target_os = "macos");
        let own = if is_mac { Ok(Tool::Seatbelt) } else { find_bubblewrap().map(Tool::Bubblewrap) };
        match (settings.mode(), &settings.wrapper) {
            (SandboxMode::Off, _) => Ok(None),
            (SandboxMode::Light, _) => {
                for tool in own.into_iter().chain((!is_mac).then_some(Tool::Landlock)) {
                    if let Ok(sandbox) = with(tool).await {
                        return Ok(sandbox);
                    }
                }
                let warning = Some(NOTHING_STARTS.into());
                Ok(Some(Self { warning, ..Self::new(settings, &places, Tool::None) }))
            }
            (_, Some(Wrapper::Words(words))) => with(Tool::Wrapper(words.clone())).await,
            (_, Some(Wrapper::Line(line))) => {
                with(Tool::Wrapper(["sh", "-c", line, "sh"].map(Into::into).into())).await
            }
            (_, None) => with(own?).await,
        }
    }

    pub fn tool_name(&self) -> &'static str {
        match self.base.tool {
            Tool::Bubblewrap(_) => "bubblewrap",
            Tool::Landlock => "Landlock",
            Tool::Seatbelt => "sandbox-exec",
            Tool::Wrapper(_) => "your wrapper",
            _ => "nothing",
        }
    }

    /// Runs `agent` with `args`, as confined as in a turn. If that fails, gives what it said.
    pub async fn try_agent(
        &self,
        launcher: &Launcher,
        agent: &AgentSpec,
        needs: &AgentNeeds,
        args: &[&str],
    ) -> Result<Option<String>> {
        let scratch = self.scratch()?;
        let [folder, environment] = ["work", "environment"].map(|name| scratch.path().join(name));
        files::private_folder(&folder)?;
        let mut policy =
            self.policy(Purpose::Agent, &folder, &environment, Use::Trying, &GitView::default())?;
        self.admit(&mut policy, agent, needs);
        let command =
            agent.command.iter().cloned().chain(args.iter().map(|&arg| arg.into())).collect();
        let (ending, said) =
            run(launcher, Launch { command, folder, ..Launch::default() }, policy).await?;
        Ok((ending != Ending::Exited(0)).then_some(said))
    }

    fn scratch(&self) -> Result<tempfile::TempDir> {
        files::private_folder(&self.places.worktrees)?;
        tempfile::tempdir_in(&self.places.worktrees).cannot_at("write in", &self.places.worktrees)
    }

    /// Runs a shell in the sandbox. Gives a warning, if spar could not stop what runs there.
    async fn require(&self, launcher: &Launcher) -> Result<Option<&'static str>> {
        let folder = self.scratch()?;
        let mut policy = self.base.clone();
        policy.env = variables::passed(Kind::Offline, &self.settings.env);
        policy.paths.insert(folder.path().into(), Access::Write);
        let launch = Launch {
            command: ["/bin/sh", "-c", r#"read -r word; echo "$word" >started"#]
                .map(Into::into)
                .into(),
            folder: folder.path().into(),
            stdin: "yes\n".into(),
            ..Launch::default()
        };
        let (ending, said) = run(launcher, launch, policy).await?;
        let word = std::fs::read_to_string(folder.path().join("started"));
        let why = match (&ending, word.as_deref()) {
            (Ending::Exited(0), Ok("yes\n")) => return Ok(None),
            (Ending::Exited(0), Ok(_)) if !self.confines_agents() => {
                return Ok(Some(
                    "The sandbox's wrapper passes no stdin, so spar may be unable to stop what it starts.",
                ));
            }
            (Ending::Exited(0), Ok(_)) => "it passes no stdin, which agents need".into(),
            (Ending::Exited(0), Err(_)) => "it does not run the command in the worktree".into(),
            _ => said,
        };
        let fix = match self.base.tool {
            Tool::Bubblewrap(_) => {
                "it needs user namespaces. On Ubuntu 24.04, load the AppArmor profile that allows them: \
                 `sudo apt install apparmor-profiles`, then `sudo apparmor_parser -r \
                 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. A container must be allowed them too"
            }
            Tool::Seatbelt => "it cannot start inside another sandbox, such as an agent's",
            _ => {
                "`wrapper` under [sandbox] must run its further arguments, in the same folder and with the same stdin"
            }
        };
        Err(Error::usage(format!("the sandbox cannot start with {}: {why}", self.tool_name()))
            .hint(format!("{fix}. {TURN_OFF}")))
    }
}

/// Gives how it ended, and what it said or else that ending in words.
async fn run(launcher: &Launcher, launch: Launch, policy: Policy) -> Result<(Ending, String)> {
    let mut said = Tail::new(1000);
    let never = CancellationToken::new();
    let timeouts = Timeouts { silence: PATIENCE, total: PATIENCE };
    let read = &mut |line: &str| said.push(line);
    let ending = launcher
        .run(launch, Some(policy), timeouts, &never, read)
        .await
        .cannot("start a keeper")?;
    let said = match said.text().trim() {
        "" => format!("it {ending}"),
        text => headline(text, 500),
    };
    Ok((ending, said))
}
