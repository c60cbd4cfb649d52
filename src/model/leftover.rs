//! What a change has left in its files, and no one wants on a branch.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most bytes that a new file may have.
pub const MAX_FILE: u64 = 2 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leftover {
    pub path: String,
    pub line: Option<u32>,
    #[serde(flatten)]
    pub kind: LeftoverKind,
    /// Whether the user permits it.
    pub allowed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LeftoverKind {
    ConflictMarker,
    Secret { variable: String },
    Link { target: String },
    LargeFile { bytes: u64 },
}

impl Leftover {
    pub fn is_secret(&self) -> bool {
        matches!(self.kind, LeftoverKind::Secret { .. })
    }

    /// On whichever line.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.path, &self.kind) == (&other.path, &other.kind)
    }

    /// Whether it does harm even in a commit that a later one corrects.
    pub fn harms_history(&self) -> bool {
        !self.allowed
            && matches!(self.kind, LeftoverKind::Secret { .. } | LeftoverKind::LargeFile { .. })
    }
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        match &self.kind {
            LeftoverKind::ConflictMarker => f.write_str(" has a conflict marker"),
            LeftoverKind::Secret { variable } => write!(f, " has the value of {variable}"),
            LeftoverKind::Link { target } => {
                write!(f, " is a link that leaves the repository, to {target}")
            }
            LeftoverKind::LargeFile { bytes } => {
                write!(f, " is a new file of {:.1} MiB", *bytes as f64 / f64::from(1 << 20))
            }
        }
    }
}
