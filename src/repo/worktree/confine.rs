//! Running a project's code in a worktree, inside the run's sandbox if it has one.

use std::path::PathBuf;

use spar_actors::{
    process::{Ending, Launch, Tail, Timeouts},
    sandbox::Policy,
};
use tokio_util::sync::CancellationToken;

use super::Worktree;
use crate::{
    error::{Context, Result},
    repo::call::TIME_LIMIT,
    sandbox::{GitView, Purpose, Use},
};

impl Worktree {
    /// What a program that runs here for `purpose` may reach. `None` if it is not to be confined.
    pub async fn policy(&self, purpose: Purpose) -> Result<Option<Policy>> {
        let sandbox = self
            .repo
            .sandbox()
            .filter(|sandbox| purpose != Purpose::Agent || sandbox.confines_agents());
        let Some(sandbox) = sandbox else { return Ok(None) };
        let settings = self.repo.settings().await?;
        let git = GitView {
            settings: settings
                .all()
                .iter()
                .map(|one| (one.key.clone(), one.value.clone()))
                .collect(),
            submodules: self.submodules().await?,
        };
        sandbox
            .policy(purpose, self.path(), &self.environment_folder(), self.used_for, &git)
            .map(Some)
    }

    pub fn is_for_reading(&self) -> bool {
        self.used_for == Use::Reading
    }

    /// For a short command. It says how that ended, and the last that it printed.
    pub async fn run(
        &self,
        command: Vec<String>,
        env: Vec<(String, String)>,
        policy: Option<Policy>,
    ) -> Result<(Ending, String)> {
        let launch = Launch { command, folder: self.path().into(), env, ..Launch::default() };
        let mut said = Tail::new(2000);
        let timeouts = Timeouts { silence: TIME_LIMIT, total: TIME_LIMIT };
        let never = CancellationToken::new();
        let read = &mut |line: &str| said.push(line);
        let ending = self.repo.launcher().run(launch, policy, timeouts, &never, read).await;
        Ok((ending.cannot("start a keeper")?, spar_actors::secrets::redact(said.text().trim())))
    }

    /// The path of each, however deep, and whether or not it is checked out.
    async fn submodules(&self) -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        let mut parents = vec![PathBuf::new()];
        while let Some(parent) = parents.pop() {
            for (path, _) in self.gitlinks(&parent).await? {
                if self.path().join(&path).join(".git").exists() {
                    parents.push(path.clone());
                }
                all.push(path);
            }
        }
        Ok(all)
    }
}
