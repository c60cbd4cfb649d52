//! How an agent is started for one turn.

use spar_actors::{
    agents::AgentSpec,
    sandbox::{Access, Policy},
};

use super::{OpenTurn, Parts, Turns};
use crate::{
    ecosystems::Environment,
    error::{Context, Result},
    files,
    model::{
        mail::Notice,
        roles::{RoleAgent, Roles},
    },
    repo::Worktree,
    sandbox::{Purpose, Sandbox},
    team::{TurnContext, WriteScope, guard, permission, require_sandbox, sandbox::cannot_nest},
};

impl Turns {
    /// Tries that of `agent`, and of each role's, once. No work is then paid for that cannot be reviewed.
    pub(super) async fn require_sandboxes(&self, agent: &RoleAgent) -> Result<()> {
        if self.parts.repo.sandbox().is_some_and(Sandbox::confines_agents) {
            return Ok(());
        }
        let (job, mut tried) = (&self.parts.job, self.tried.lock().await);
        let later = job.roles.iter().filter(|_| job.branch.is_some()).flat_map(Roles::all);
        for RoleAgent { agent, .. } in [agent].into_iter().chain(later) {
            if !tried.contains_key(&agent.name) {
                require_sandbox(agent, self.parts.repo.root()).await?;
                tried.insert(agent.name.clone(), false);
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
        let mut controls = open.controls.clone();
        match worktree.policy(Purpose::Agent).await?.zip(repo.sandbox()) {
            Some((mut policy, sandbox)) => {
                files::private_folder(folder)?;
                sandbox.admit(&mut policy, &agent.agent, &agent.needs);
                policy.paths.insert(folder.clone(), Access::Read);
                environment.under(Some(&policy), &worktree);
                controls.has_one_sandbox =
                    self.has_one_sandbox(&agent.agent, &worktree, &policy).await?;
                controls.sandbox = Some(policy);
            }
            None => guard::begin(repo, folder, &mut environment).await?,
        }
        controls.effort = agent.effort_as(open.pending.request.to.role());
        controls.has_siblings = context.has_siblings;
        if agent.agent.kind.asks_permission() && context.scope == WriteScope::Files {
            controls.permission =
                Some(permission::command(repo.program(), job, worktree.path(), folder)?);
        }
        controls.save(folder).cannot_at("write in", folder)?;
        let is_elsewhere = controls.sandbox.is_some() && repo.runs_elsewhere();
        Ok(if is_elsewhere {
            agent.at(context.tier)
        } else {
            environment.apply_to(agent.at(context.tier))
        })
    }

    /// Whether the agent's own must be off. That is tried once, and said.
    async fn has_one_sandbox(
        &self,
        agent: &AgentSpec,
        worktree: &Worktree,
        policy: &Policy,
    ) -> Result<bool> {
        let mut tried = self.tried.lock().await;
        if let Some(&known) = tried.get(&agent.name) {
            return Ok(known);
        }
        let is_off = cannot_nest(agent, worktree, policy.clone()).await?;
        tried.insert(agent.name.clone(), is_off);
        if is_off {
            let text = format!(
                "{}'s own sandbox cannot start inside spar's, so it is off and spar's holds",
                agent.name
            );
            self.parts.recorder.post(Notice::Schedule { text }).await?;
        }
        Ok(is_off)
    }
}
