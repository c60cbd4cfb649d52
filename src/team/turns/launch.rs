//! How an agent is started for one turn.

use spar_actors::agents::AgentSpec;

use super::{OpenTurn, Parts, Turns};
use crate::{
    checks::Environment,
    error::{Context, Result},
    model::roles::{RoleAgent, Roles},
    team::{TurnContext, WriteScope, guard, permission, require_sandbox},
};

impl Turns {
    /// Tries that of `agent`, and of each role's, once. No work is then paid for that cannot be reviewed.
    pub(super) async fn require_sandboxes(&self, agent: &RoleAgent) -> Result<()> {
        let (job, mut tried) = (&self.parts.job, self.tried.lock().await);
        let later = job.roles.iter().filter(|_| job.branch.is_some()).flat_map(Roles::all);
        for RoleAgent { agent, .. } in [agent].into_iter().chain(later) {
            if !tried.contains(&agent.name) {
                require_sandbox(agent, self.parts.repo.root()).await?;
                tried.insert(agent.name.clone());
            }
        }
        Ok(())
    }

    pub(super) async fn launch(
        &self,
        agent: &RoleAgent,
        context: &TurnContext,
        open: &OpenTurn,
    ) -> Result<AgentSpec> {
        let Parts { job, repo, worktrees, .. } = &self.parts;
        let (worktree, folder) = (worktrees.get(open.worktree), &open.pending.folder);
        let mut environment = Environment::of(&worktree);
        guard::begin(repo, folder, &mut environment).await?;
        let mut controls = open.controls.clone();
        controls.effort = agent.effort_as(open.pending.request.to.role());
        controls.has_siblings = context.has_siblings;
        if agent.agent.kind.asks_permission() && context.scope == WriteScope::Files {
            controls.permission =
                Some(permission::command(repo.program(), job, worktree.path(), folder)?);
        }
        controls.save(folder).cannot_at("write in", folder)?;
        Ok(environment.apply_to(agent.at(context.tier)))
    }
}
