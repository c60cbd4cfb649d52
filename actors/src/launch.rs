//! A program to run.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

/// A program to run. No shell reads any part of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    /// The program, then its arguments.
    pub command: Vec<String>,
    /// Where it runs.
    pub folder: PathBuf,
    /// Added to the inherited environment.
    pub env: Vec<(String, String)>,
    /// All of its input.
    pub stdin: String,
    /// How much longer than usual it may take to end, once it is asked to.
    pub grace: Duration,
    /// A folder that its keeper removes when it has ended, even if the lead is dead.
    pub scratch: Option<PathBuf>,
}
