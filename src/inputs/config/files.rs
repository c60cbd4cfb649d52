//! Laying the project's file over the user's own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Config, FILE_NAME};
use crate::{
    digest::digest,
    error::{Error, Result},
    inputs::user_config::{self},
    model::limits::Limits,
};

/// The keys of the user's file and the project's, as they were read at one moment.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConfigFiles {
    pub table: toml::Table,
    file: Option<PathBuf>,
    user_file: Option<PathBuf>,
    folder: PathBuf,
}

impl ConfigFiles {
    /// Reads `file`, or else the one at the repository's `root` if it is there, over the user's own.
    pub fn read(root: &Path, file: Option<&Path>) -> Result<Self> {
        let usual = Some(root.join(FILE_NAME)).filter(|file| file.exists());
        let named = file.map(|file| std::path::absolute(file).unwrap_or_else(|_| file.into()));
        Self::layered(root, named.or(usual))
    }

    pub(super) fn layered(root: &Path, file: Option<PathBuf>) -> Result<Self> {
        let user_file = user_config::file();
        let mut table = user_file
            .as_deref()
            .map(user_config::read_anchored::<Config>)
            .transpose()?
            .unwrap_or_default();
        if let Some(file) = &file {
            user_config::merge(&mut table, user_config::read::<Config>(file)?);
        }
        let folder = file.as_deref().and_then(Path::parent).unwrap_or(root).into();
        Ok(Self { table, file, user_file, folder })
    }

    pub fn parse(self) -> Result<Config> {
        let Self { mut table, file, user_file, folder } = self;
        let config: Config = table
            .clone()
            .try_into()
            .map_err(|error| Error::usage(format!("{error}")).caused_by(error))?;
        if let Some(limits) = table.get_mut("limits").and_then(toml::Value::as_table_mut) {
            limits.retain(|key, _| !Limits::REFRESHED.contains(&key));
        }
        table.remove("notify");
        table.remove("daemon");
        table.retain(|_, value| value.as_table().is_none_or(|section| !section.is_empty()));
        Ok(Config { digest: digest(&table), folder, file, user_file, ..config })
    }
}
