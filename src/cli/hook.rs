//! `spar hook`

use std::{io::IsTerminal, time::Duration};

use super::{
    Global,
    output::{Exit, print_json},
    signals, span,
};
use crate::{
    api::Control,
    error::{Context, Error, Result},
    hook::{Answer, Event, EventKind, Hook, OUT_OF_TIME},
    inputs::{agent_files::HOOK_TIMEOUT, text},
};

const EXAMPLES: &str = "\
Examples:
  spar hook <event.json    as Claude Code, Codex and Gemini CLI run it
  spar init --hook         have them do so

It reads the agent's event on stdin, and exits 0. If the agent should go on, it prints
{\"decision\": \"block\", \"reason\": \"…\"}.";

/// Gemini CLI's limit for a hook whose settings name none.
const GEMINI_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The time that the agent's settings give the hook [default: 10m, or 1m under Gemini CLI]
    #[arg(long, value_name = "SPAN", value_parser = span)]
    timeout: Option<Duration>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    if std::io::stdin().is_terminal() {
        return Err(Error::usage("an agent runs this command, and gives it an event on stdin")
            .hint(
                "`spar init --hook` installs it, and `spar verify --uncommitted` checks by hand",
            ));
    }
    // An exit code of 2 would send the agent back, for a fault that is not its own.
    let answer = answer(args, global).await.unwrap_or_else(|error| Answer::unknown(&error));
    if answer != Answer::default() {
        print_json(&answer)?;
    }
    Ok(Exit::Success)
}

async fn answer(args: &Args, global: &Global) -> Result<Answer> {
    let event = text::read("the hook's event", std::io::stdin())?;
    let event: Event = serde_json::from_str(&event).cannot("read the hook's event")?;
    let usual = if event.kind == EventKind::AfterAgent { GEMINI_TIMEOUT } else { HOOK_TIMEOUT };
    let limit = args.timeout.unwrap_or(usual);
    // The checks are stopped in time to end their processes, and to answer.
    let margin = (limit / 4).min(Duration::from_secs(20));
    let cancel = signals::listen(|| {})?;
    let control = Control { cancel: cancel.clone(), ..Control::default() };
    let hook = Hook { config: global.config.clone(), sandbox: global.sandbox, control };
    let out_of_time = async {
        cancel.run_until_cancelled(tokio::time::sleep(limit - margin)).await;
        cancel.cancel();
        tokio::time::sleep(margin * 3 / 4).await;
    };
    tokio::select! {
        answer = Box::pin(hook.answer(&event)) => answer,
        () = out_of_time => Ok(Answer::tell(OUT_OF_TIME.into())),
    }
}
