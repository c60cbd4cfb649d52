//! The only way to push, or to write on a forge or a queue. If a check here cannot finish, nothing is sent.

pub mod claims;
mod commits;

pub use commits::{faults, push};
use serde::Serialize;
use spar_actors::secrets::redact_json;

use crate::{
    error::{Context, Result},
    repo::Repo,
};

/// JSON that has no secret in it. A forge's requests and a queue's messages take nothing else.
pub struct Body(String);

impl Body {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let mut json = serde_json::to_value(value).cannot("write JSON")?;
        redact_json(&mut json);
        Ok(Self(json.to_string()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Deletes `branch` on the remote, if it is still at `at`.
pub async fn delete_branch(repo: &Repo, remote: &str, branch: &str, at: &str) -> Result<()> {
    let name = format!("refs/heads/{branch}");
    match repo.remote_id(remote, &name).await? {
        Some(id) if id == at => push_no_code(repo, remote, &format!(":{name}")).await,
        _ => Ok(()),
    }
}

/// With no code, there is nothing for a hook to check.
async fn push_no_code(repo: &Repo, remote: &str, refspec: &str) -> Result<()> {
    repo.git_push(&["--no-verify", "--no-signed"], remote, refspec).await
}
