//! The names of commits and trees.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            /// Only for an id that git has given for this kind of object.
            pub(crate) fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            pub fn short(&self) -> &str {
                self.0.get(..12).unwrap_or(&self.0)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

object_id!(CommitId);
object_id!(
    /// Names the exact content of every file, which is what an approval or a pass is about.
    TreeId
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub tree: TreeId,
}

/// The files of a checkout, and the commit that they lie on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub head: Commit,
    pub tree: TreeId,
}

impl Snapshot {
    pub fn is_committed(&self) -> bool {
        self.tree == self.head.tree
    }

    /// Other files, on the same commit.
    pub fn with_tree(&self, tree: TreeId) -> Self {
        Self { head: self.head.clone(), tree }
    }
}

impl From<Commit> for Snapshot {
    fn from(head: Commit) -> Self {
        Self { tree: head.tree.clone(), head }
    }
}

impl Commit {
    pub fn short(&self) -> &str {
        self.id.short()
    }
}

/// What a run starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Base {
    pub commit: Commit,
    /// The full name of the branch that it was the tip of.
    pub branch: Option<String>,
    /// What the user called it.
    #[serde(default)]
    pub name: String,
    /// Whether it was fetched from a forge, so that the user's checkout has no bearing on it.
    #[serde(default)]
    pub is_remote: bool,
}

impl From<Commit> for Base {
    fn from(commit: Commit) -> Self {
        Self { name: commit.id.to_string(), commit, branch: None, is_remote: false }
    }
}

impl Base {
    /// Its branch, as a person names it.
    pub fn branch_name(&self) -> Option<&str> {
        self.branch.as_deref()?.strip_prefix("refs/heads/")
    }
}

/// How a repository's commits are worded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitStyle {
    /// Recent subjects.
    pub examples: Vec<String>,
}
