//! The one way to run a short command for its output: git, `gh`, or a tracker's.

use std::{
    ffi::OsStr,
    fmt, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    pin::pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use spar_actors::secrets::redact;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use crate::error::{Error, Result};

pub const TIME_LIMIT: Duration = Duration::from_mins(10);
pub const MAX_OUTPUT: u64 = 32 << 20;
/// Ends output that was longer.
pub const CUT: &str = "\n[spar: cut at 32 MiB]\n";

/// How long stderr is still read, once the command has ended.
const LAST_COMPLAINTS: Duration = Duration::from_millis(200);

pub struct Call {
    command: Command,
    /// How many of its first arguments are the same in every call, and not worth showing.
    hidden: usize,
    input: Vec<u8>,
    wants_output: bool,
}

/// How a command failed, and what it printed.
#[derive(Debug)]
pub struct Refusal {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stderr)
    }
}

impl std::error::Error for Refusal {}

impl Call {
    pub(super) fn new(command: Command, hidden: usize) -> Self {
        Self { command, hidden, input: Vec::new(), wants_output: true }
    }

    pub fn input(self, bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { input: bytes.as_ref().into(), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// For a commit that needs no identity of the user's.
    pub(super) fn anonymous(self) -> Self {
        let names =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        names.iter().fold(self, |call, name| call.env(name, "spar"))
    }

    /// It cannot read the terminal, so asking there for a password would hang it.
    pub(super) fn unattended(self) -> Self {
        self.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force")
    }

    /// For a complaint that spar takes apart.
    pub(super) fn in_english(self) -> Self {
        self.env("LC_ALL", "C")
    }

    /// The output, without its last line ending.
    pub async fn text(self) -> Result<String> {
        let text = self.exact().await?;
        Ok(text.strip_suffix('\n').unwrap_or(&text).into())
    }

    pub async fn run(self) -> Result<()> {
        Self { wants_output: false, ..self }.exact().await.map(drop)
    }

    /// The entries of output that was asked for with `-z`.
    pub async fn list(self) -> Result<Vec<String>> {
        Ok(self.exact().await?.split_terminator('\0').map(Into::into).collect())
    }

    /// The entries of `-z` output, for paths that will be opened, and so must keep bytes that are not UTF-8.
    pub async fn paths(self) -> Result<Vec<PathBuf>> {
        let bytes = self.bytes().await?;
        let names = bytes.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// The output, or `None` if git says no, which is exit code 1. Any other is a failure, and no answer.
    pub async fn maybe(mut self) -> Result<Option<String>> {
        match self.attempt().await? {
            Ok(text) => Ok(Some(text.trim_end().into())),
            Err(Refusal { code: 1, .. }) => Ok(None),
            Err(refusal) => Err(self.failure(refusal)),
        }
    }

    /// For a command whose failure, whatever the cause, has a remedy or does no harm.
    pub async fn succeeds(mut self) -> Result<bool> {
        Ok(self.attempt().await?.is_ok())
    }

    pub async fn exact(self) -> Result<String> {
        self.bytes().await.map(|bytes| lossy(&bytes))
    }

    /// All of the output. Output past the limit is an error.
    pub async fn whole(self) -> Result<String> {
        let name = self.name();
        match self.exact().await? {
            text if text.ends_with(CUT) => {
                Err(Error::failure(format!("{name} printed over 32 MiB")))
            }
            text => Ok(text),
        }
    }

    async fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        output.map_err(|refusal| self.failure(refusal))
    }

    fn failure(&self, refusal: Refusal) -> Error {
        Error::failure(format!("{} failed: {refusal}", self.name())).caused_by(refusal)
    }

    /// The outer error is a command that did not run; the inner one, a command that refused.
    pub async fn attempt(&mut self) -> Result<Result<String, Refusal>> {
        Ok(self.output().await?.map(|bytes| lossy(&bytes)))
    }

    /// As [`attempt`](Self::attempt), for output that is not text.
    pub async fn output(&mut self) -> Result<Result<Vec<u8>, Refusal>> {
        tracing::trace!("{}", self.name());
        // Boxed, or it would add to the size of every future that runs git.
        let collected = tokio::time::timeout(TIME_LIMIT, Box::pin(self.collect())).await;
        let program = self.command.as_std().get_program();
        match collected {
            Ok(Ok((status, stdout, stderr))) => match status.code() {
                Some(0) => Ok(Ok(stdout)),
                Some(code) => Ok(Err(Refusal {
                    code,
                    stdout: lossy(&stdout),
                    stderr: redact(lossy(&stderr).trim()),
                })),
                None => Err(Error::failure(format!("{} was killed: {status}", self.name()))),
            },
            Ok(Err(_)) if which::which(program).is_err() => {
                let program = program.display();
                Err(Error::usage(format!("{program} is not on PATH"))
                    .hint(format!("install {program}, or add its folder to PATH")))
            }
            Ok(Err(error)) => {
                Err(Error::failure(format!("cannot run {}: {error}", self.name())).caused_by(error))
            }
            Err(_) => Err(Error::failure(format!("{} did not end in 10 minutes", self.name()))),
        }
    }

    fn name(&self) -> String {
        let command = self.command.as_std();
        let words = [command.get_program()].into_iter().chain(command.get_args().skip(self.hidden));
        let folder = command.get_current_dir().unwrap_or(Path::new(".")).display();
        redact(format!(
            "`{}` in {folder}",
            words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
        ))
    }

    async fn collect(&mut self) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
        self.command
            .stdin(if self.input.is_empty() { Stdio::null() } else { Stdio::piped() })
            .stdout(if self.wants_output { Stdio::piped() } else { Stdio::null() })
            .stderr(Stdio::piped());
        // In a group of its own, Ctrl-C does not cut it short.
        let mut child = self.command.process_group(0).kill_on_drop(true).spawn()?;
        let stdin = child.stdin.take();
        let feed = async {
            // If it stops reading, its exit status says why.
            let _ = stdin?.write_all(&self.input).await;
            Some(())
        };
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        let mut out = Vec::new();
        let mut err = Vec::new();
        let status = {
            let mut ended = pin!(async {
                tokio::join!(feed, read(stdout, &mut out)).1?;
                child.wait().await
            });
            let mut complaints = pin!(read(stderr, &mut err));
            tokio::select! {
                status = &mut ended => {
                    // A job that a hook left in the background still has the pipe.
                    let _ = tokio::time::timeout(LAST_COMPLAINTS, complaints).await;
                    status?
                }
                _ = &mut complaints => ended.await?,
            }
        };
        Ok((status, out, err))
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    (&mut pipe).take(MAX_OUTPUT).read_to_end(bytes).await?;
    if tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await? > 0 {
        bytes.extend_from_slice(CUT.as_bytes());
    }
    Ok(())
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}
