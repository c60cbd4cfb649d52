//! Reading objects through one long-lived `git cat-file`, which is far quicker than a process for each.

use std::{
    io,
    process::{Child, Stdio},
    sync::{Arc, PoisonError, Weak},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::Mutex,
};

use super::{
    call::{CUT, MAX_OUTPUT, TIME_LIMIT},
    git::Git,
};
use crate::error::{Context, Result};

/// A batch may be about hundreds of repositories, and only this many keep a process.
const MAX_PROCESSES: usize = 4;
const PART: u64 = 1 << 20;
/// The readers that have started a process, the latest last.
static STARTED: std::sync::Mutex<Vec<Weak<CatFile>>> = std::sync::Mutex::new(Vec::new());

pub struct CatFile {
    git: Git,
    process: Mutex<Option<Process>>,
}

pub struct Object {
    pub id: String,
    pub bytes: Vec<u8>,
}

struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl CatFile {
    pub fn new(git: Git) -> Self {
        Self { git, process: Mutex::default() }
    }

    /// The object that `name`, which is one line, means.
    pub async fn read(self: &Arc<Self>, name: &str) -> Result<Option<Object>> {
        let keep = |bytes: &mut Vec<u8>, part: &[u8]| {
            if bytes.len() as u64 <= MAX_OUTPUT {
                bytes.extend(part);
            }
        };
        Ok(self.fold(name, Vec::new, keep).await?.map(|(id, mut bytes)| {
            if bytes.len() as u64 > MAX_OUTPUT {
                bytes.splice(MAX_OUTPUT as usize.., CUT.bytes());
            }
            Object { id, bytes }
        }))
    }

    /// Its id, and what `take` has made of all its parts, however large it is.
    pub async fn fold<T>(
        self: &Arc<Self>,
        name: &str,
        start: impl Fn() -> T,
        take: impl Fn(&mut T, &[u8]),
    ) -> Result<Option<(String, T)>> {
        let mut kept = self.process.lock().await;
        // Taken out meanwhile, so that a request which is dropped leaves no half-read answer.
        let mut ask = async || {
            let mut process = kept.take().map_or_else(|| self.start(), Ok)?;
            let mut made = start();
            let read = process.ask(name, |part| take(&mut made, part));
            let id = tokio::time::timeout(TIME_LIMIT, read).await??;
            *kept = Some(process);
            io::Result::Ok(id.map(|id| (id, made)))
        };
        // The process may have been killed since its last answer.
        for _ in 0..2 {
            if let Ok(object) = ask().await {
                return Ok(object);
            }
        }
        // A git of its own can say why.
        self.git.call(["cat-file", "--batch"]).input(name).run().await?;
        ask().await.cannot(format_args!("read {name} with `git cat-file`"))
    }

    fn start(self: &Arc<Self>) -> io::Result<Process> {
        let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
        started.retain(|other| other.upgrade().is_some_and(|other| !Arc::ptr_eq(&other, self)));
        let excess = (started.len() + 1).saturating_sub(MAX_PROCESSES);
        let ends = |other: &mut Weak<Self>| {
            other
                .upgrade()
                .is_none_or(|other| other.process.try_lock().map(|mut idle| idle.take()).is_ok())
        };
        started.extract_if(..excess, ends).for_each(drop);
        started.push(Arc::downgrade(self));
        Process::start(&self.git)
    }
}

impl Process {
    fn start(git: &Git) -> io::Result<Self> {
        tracing::trace!("`git cat-file --batch` in {}", git.folder.display());
        let mut command = git.command(["cat-file", "--batch"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = command.into_std().spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let input = ChildStdin::from_std(input)?;
        let output = ChildStdout::from_std(output)?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    /// Gives the object's id.
    async fn ask(&mut self, name: &str, mut take: impl FnMut(&[u8])) -> io::Result<Option<String>> {
        self.input.write_all(format!("{name}\n").as_bytes()).await?;
        let mut header = String::new();
        self.output.read_line(&mut header).await?;
        let (id, mut size) = match header.split_whitespace().collect::<Vec<_>>()[..] {
            [.., "missing"] => return Ok(None),
            [id, _, size] => (id.into(), size.parse::<u64>().map_err(io::Error::other)?),
            _ => return Err(io::Error::other("it ended without an answer")),
        };
        let mut part = vec![0; size.min(PART) as usize];
        while size > 0 {
            let part = &mut part[..size.min(PART) as usize];
            self.output.read_exact(part).await?;
            take(part);
            size -= part.len() as u64;
        }
        // A line ending follows.
        self.output.read_u8().await.map(|_| Some(id))
    }
}

impl Drop for Process {
    /// It would end by itself with its input, but only a moment after its lead.
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
