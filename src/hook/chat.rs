//! What the hook remembers of each chat: one small file in the repository's git folder.

use std::{
    cmp::Reverse,
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use spar_actors::secrets;

use super::{answer::History, base::Start};
use crate::{
    digest::digest,
    error::{Context, Result},
    files,
    inputs::config::{Config, ConfigFiles},
    repo::Repo,
};

/// Claude Code keeps a chat for as long, so it can be resumed until then.
const MAX_AGE: Duration = Duration::from_hours(30 * 24);
const MAX_CHATS: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct Chat {
    pub start: Start,
    /// The [`ConfigFiles`] at its start, without secrets.
    settings: Value,
    pub history: History,
}

impl Chat {
    pub async fn begin(repo: &Repo, file: &ChatFile, config: Option<&Path>) -> Result<Self> {
        let mut settings = ConfigFiles::read(repo.root(), config)?;
        // It may hold a secret address, and the hook sends no notice.
        settings.table.remove("notify");
        // A file that is missing is reported when the checks need it.
        let _ = repo.learn_secrets(&settings.clone().parse()?.paths.copy);
        let mut settings = serde_json::to_value(settings).cannot("store the settings")?;
        secrets::redact_json(&mut settings);
        let start = Start::now(repo).await?;
        if !start.files.is_committed() {
            repo.pin_step(&pins_of(&file.folder), &start.files).await?;
        }
        Ok(Self { start, settings, history: History::default() })
    }

    /// As it was when the chat began.
    pub fn config(&self, repo: &Repo) -> Result<Config> {
        let parse = |settings| {
            serde_json::from_value::<ConfigFiles>(settings).cannot("read the settings")?.parse()
        };
        let mut settings = self.settings.clone();
        repo.learn_secrets(&parse(settings.clone())?.paths.copy)?;
        secrets::reveal_json(&mut settings);
        parse(settings)
    }
}

/// No other process uses the chat until this is dropped.
pub struct ChatFile {
    folder: PathBuf,
    _lock: File,
}

impl ChatFile {
    /// `None` if another process has it.
    pub fn lock(repo: &Repo, session: &str) -> Result<Option<Self>> {
        Self::lock_in(all_in(repo).join(digest(&(session, repo.root()))))
    }

    fn lock_in(folder: PathBuf) -> Result<Option<Self>> {
        let lock = files::private_file(&folder.join("lock"))?;
        Ok(lock.try_lock().is_ok().then_some(Self { folder, _lock: lock }))
    }

    pub fn read(&self) -> Option<Chat> {
        serde_json::from_slice(&fs::read(self.folder.join("chat.json")).ok()?).ok()
    }

    pub fn write(&self, chat: &Chat) -> Result<()> {
        files::replace_with_json(&self.folder.join("chat.json"), chat)
    }

    /// Keeps only the chats that were used last.
    pub async fn remove_old(repo: &Repo) -> Result<()> {
        let dated = |folder: PathBuf| Some((folder.metadata().ok()?.modified().ok()?, folder));
        let mut all: Vec<_> = files::entries(&all_in(repo)).filter_map(dated).collect();
        all.sort_by_key(|(used, _)| Reverse(*used));
        for (place, (used, folder)) in all.into_iter().enumerate() {
            if (place >= MAX_CHATS || used.elapsed().is_ok_and(|age| age > MAX_AGE))
                && let Some(file) = Self::lock_in(folder)?
            {
                repo.forget_pins(&pins_of(&file.folder)).await?;
                files::remove_all(vec![file.folder]).await?;
            }
        }
        Ok(())
    }
}

fn all_in(repo: &Repo) -> PathBuf {
    repo.state_folder().join("chats")
}

/// The name under `refs/spar/` that keeps a chat's first files from garbage collection.
fn pins_of(folder: &Path) -> String {
    format!("chats/{}", folder.file_name().unwrap_or_default().display())
}
