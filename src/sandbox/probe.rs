//! Finding out, before any turn, whether the sandbox starts.

use std::{path::PathBuf, time::Duration};

use spar_actors::{
    process::{Ending, Launch, Launcher, Tail, Timeouts},
    sandbox::{Access, Tool},
};
use tokio_util::sync::CancellationToken;

use super::{Places, Sandbox, variables, variables::Kind};
use crate::{
    error::{Context, Error, Result},
    files,
    inputs::text::headline,
    model::sandbox::{SandboxMode, SandboxSettings, Wrapper},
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

    /// Runs a shell in it. Gives a warning, if spar could not stop what runs there.
    async fn require(&self, launcher: &Launcher) -> Result<Option<&'static str>> {
        files::private_folder(&self.places.worktrees)?;
        let folder = tempfile::tempdir_in(&self.places.worktrees)
            .cannot_at("write in", &self.places.worktrees)?;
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
        let (mut said, timeouts) =
            (Tail::new(1000), Timeouts { silence: PATIENCE, total: PATIENCE });
        let (never, read) = (CancellationToken::new(), &mut |line: &str| said.push(line));
        let ending = launcher.run(launch, Some(policy), timeouts, &never, read).await;
        let (ending, word) = (
            ending.cannot("start a keeper")?,
            std::fs::read_to_string(folder.path().join("started")),
        );
        let why = match (&ending, word.as_deref()) {
            (Ending::Exited(0), Ok("yes\n")) => return Ok(None),
            (Ending::Exited(0), Ok(_)) if !self.confines_agents() => {
                return Ok(Some(
                    "The sandbox's wrapper passes no stdin, so spar may be unable to stop what it starts.",
                ));
            }
            (Ending::Exited(0), Ok(_)) => "it passes no stdin, which agents need".into(),
            (Ending::Exited(0), Err(_)) => "it does not run the command in the worktree".into(),
            _ if said.text().trim().is_empty() => format!("it {ending}"),
            _ => headline(&said.text(), 500),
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
