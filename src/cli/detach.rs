//! `--detach`: the same command in a second process, which lets go of the terminal once its run is recorded.
//!
//! Until then the first process passes on what it prints, so a mistake is reported as in the foreground.

use std::{
    fs::File,
    io::{Write, stderr, stdout},
    path::Path,
    process::Stdio,
};

use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout, setsid};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::output::{Exit, print};
use crate::{
    error::{Context, Error, Result},
    files,
};

/// In the run's folder. It has what a lead in the foreground would have printed.
const LOG: &str = "lead.log";
/// The second process ends its output with this if it goes on.
const GOES_ON: &str = "\0";

#[derive(clap::Args, Default)]
pub struct Detach {
    /// Go on in the background, and print the run's id
    #[arg(long)]
    pub detach: bool,
}

/// In the first process.
pub async fn start() -> Result<Exit> {
    let mut command =
        tokio::process::Command::new(std::env::current_exe().cannot("find the spar program")?);
    command.arg("--in-background").args(std::env::args_os().skip(1));
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().cannot("start a lead")?;
    let (out, err) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
    let _ = stderr().write_all(&err);
    let _ = stdout().write_all(out.strip_suffix(GOES_ON.as_bytes()).unwrap_or(&out));
    if out.ends_with(GOES_ON.as_bytes()) {
        return Ok(Exit::Success);
    }
    let status = child.wait().await.cannot("wait for the lead")?;
    let exit = status.code().map(|code| Exit::Of(code as u8));
    exit.ok_or_else(|| Error::failure(format!("the lead ended before it had begun: {status}")))
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await.cannot("read what the lead printed")?;
    }
    Ok(bytes)
}

/// In the second process: prints `last`, and from then on to a log in `folder`.
pub fn leave(folder: &Path, last: &str) -> Result<()> {
    let log = files::private_file(&folder.join(LOG))?;
    let nothing = File::open("/dev/null").cannot("open /dev/null")?;
    setsid().cannot("leave the terminal")?;
    print(&format!("{last}{GOES_ON}"))?;
    dup2_stdin(nothing).and(dup2_stderr(&log)).and(dup2_stdout(&log)).cannot("leave the terminal")
}
