//! How an agent is started for one turn.

use spar_actors::{
    agents::AgentSpec,
    sandbox::{Access, Policy, Tool},
    turn::Controls,
};

use super::{OpenTurn, Parts, Turns};
use crate::{
    ecosystems::Environment,
    error::Result,
    files,
    model::{
        mail::Notice,
        roles::{RoleAgent, Roles},
        sandbox::SandboxMode,
    },
    repo::Worktree,
    sandbox::Purpose,
    team::{TurnContext, WriteScope, permission, require_sandbox, sandbox::cannot_nest},
};

impl Turns {
    /// Tries that of `agent`, and of each role's, once. No work is then paid for that cannot be reviewed.
    pub(super) async fn require_sandboxes(&self, agent: &RoleAgent) -> Result<()> {
        if self.parts.repo.sandbox_mode() == SandboxMode::All {
            return Ok(());
        }
        let (job, mut tried) = (&self.parts.job, self.tried.lock().await);
        let later = job.roles.iter().filter(|_| job.branch.is_some()).flat_map(Roles::all);
        for RoleAgent { agent, .. } in [agent].into_iter().chain(later) {
            if !tried.contains_key(&agent.name) {
                require_sandbox(agent, self.parts.repo.root()).await?;
                tried.insert(agent.name.clone(), None);
            }
        }
        Ok(())
    }

    pub(super) async fn launch(
        &self,
        agent: &RoleAgent,
        context: &TurnContext,
        open: &OpenTurn,
    ) -> Result<(AgentSpec, Controls)> {
        let Parts { job, repo, worktrees, .. } = &self.parts;
        let (worktree, folder) = (worktrees.get(open.worktree), &open.pending.folder);
        let mut environment = Environment::of(&worktree);
        files::private_folder(folder)?;
        let mut controls = open.controls.clone();
        controls.sandbox = worktree.policy(Purpose::Agent).await?;
        if let Some((policy, sandbox)) = controls.sandbox.as_mut().zip(repo.sandbox()) {
            sandbox.admit(policy, &agent.agent, &agent.needs);
            policy.paths.insert(folder.clone(), Access::Read);
            if !self.sandboxes_nest(&agent.agent, &worktree, policy).await? {
                match policy.is_open() {
                    true => policy.tool = Tool::None,
                    false => controls.has_one_sandbox = true,
                }
            }
            environment.under(Some(policy), &worktree);
        }
        controls.effort = agent.effort_as(open.pending.request.to.role());
        controls.has_siblings = context.has_siblings;
        if agent.agent.kind.asks_permission() && context.scope == WriteScope::Files {
            controls.permission =
                Some(permission::command(repo.program(), job, worktree.path(), folder)?);
        }
        let is_elsewhere = controls.sandbox.is_some() && repo.runs_elsewhere();
        let spec = agent.at(context.tier);
        Ok((if is_elsewhere { spec } else { environment.apply_to(spec) }, controls))
    }

    /// Whether the agent's own, if it has one, starts inside spar's. That is tried once, and a failure is said.
    async fn sandboxes_nest(
        &self,
        agent: &AgentSpec,
        worktree: &Worktree,
        policy: &Policy,
    ) -> Result<bool> {
        let mut tried = self.tried.lock().await;
        if let Some(&Some(known)) = tried.get(&agent.name) {
            return Ok(known);
        }
        let nests = policy.tool == Tool::None || !cannot_nest(agent, worktree, policy).await?;
        tried.insert(agent.name.clone(), Some(nests));
        let start = format!("{}'s own sandbox cannot start inside spar's, so", agent.name);
        if !nests && policy.is_open() {
            let text = format!("{start} it runs in its own alone, where it can read your files.");
            self.parts.recorder.warn(text).await?;
        } else if !nests {
            let text = format!("{start} it is off and spar's holds");
            self.parts.recorder.post(Notice::Schedule { text }).await?;
        }
        Ok(nests)
    }
}
