//! How an agent is started for one turn.

use spar_actors::{
    agents::AgentSpec,
    sandbox::{Access, Policy, Tool},
    turn::Controls,
};
use spar_mailbox_schemas::{Cause, Letter, Message};

use super::{OpenTurn, Parts, Turns};
use crate::{
    checks::{RunningServices, refusal::setup_failure},
    ecosystems::Environment,
    error::Result,
    files,
    model::{
        job::JobKind,
        mail::Notice,
        roles::{RoleAgent, Roles},
        sandbox::SandboxMode,
        stop::Flow,
    },
    repo::Worktree,
    sandbox::Purpose,
    team::{TurnContext, WriteScope, permission, require_sandbox, sandbox::cannot_nest},
    worktrees::WorktreeId,
};

impl Turns {
    /// Tries the own sandbox of `agent`, and of each role's agent, once. No work is then paid for that cannot be reviewed.
    pub(super) async fn require_sandboxes(&self, agent: &RoleAgent) -> Result<()> {
        if self.parts.repo.sandbox_mode() == SandboxMode::All {
            return Ok(());
        }
        let job = &self.parts.job;
        let mut tried = self.tried.lock().await;
        let later = job.roles.iter().filter(|_| job.branch.is_some()).flat_map(Roles::all);
        for RoleAgent { agent, .. } in [agent].into_iter().chain(later) {
            if !tried.contains_key(&agent.name) {
                require_sandbox(agent, self.parts.repo.root()).await?;
                tried.insert(agent.name.clone(), None);
            }
        }
        Ok(())
    }

    /// Starts the services for a turn that writes or runs code. If one does not start, no agent does.
    pub(super) async fn start_services(
        &self,
        request: &Letter,
        context: &TurnContext,
        is_live: bool,
    ) -> Flow<RunningServices> {
        if !is_live || (context.scope != WriteScope::Files && context.runnable.is_none()) {
            return Ok(RunningServices::default());
        }
        let Parts { worktrees, checker, .. } = &self.parts;
        let worktree = worktrees.get(context.worktree);
        let services = checker.services_for_turn(&worktree, &context.work.files.tree).await?;
        // The work itself may have broken a service, and this turn is then the one to mend that.
        let is_repair = matches!(&request.message, Message::ReviseRequest(revise) if matches!(revise.cause, Some(Cause::Fault | Cause::Conflict)));
        match services.failure.as_ref().filter(|_| !is_repair) {
            Some(failure) => Err(setup_failure(failure).into()),
            None => Ok(services),
        }
    }

    pub(super) async fn launch(
        &self,
        agent: &RoleAgent,
        context: &TurnContext,
        open: &OpenTurn,
        services: &RunningServices,
    ) -> Result<(AgentSpec, Controls)> {
        let Parts { job, repo, worktrees, .. } = &self.parts;
        let worktree = worktrees.get(open.worktree);
        let folder = &open.pending.folder;
        let mut environment = Environment::of(&worktree);
        files::private_folder(folder)?;
        let mut controls = open.controls.clone();
        controls.sandbox = worktree.policy(Purpose::Agent).await?;
        if context.runnable.is_some() {
            let base = worktrees.get(WorktreeId::Base);
            for folder in [base.path().into(), base.environment_folder()] {
                files::private_folder(&folder)?;
                if let Some(it) = &mut controls.sandbox {
                    it.paths.insert(folder.clone(), Access::Write);
                }
            }
            controls.base = Some(base.path().into());
        }
        if let Some((policy, sandbox)) = controls.sandbox.as_mut().zip(repo.sandbox()) {
            sandbox.admit(policy, &agent.agent, &agent.needs);
            policy.paths.insert(folder.clone(), Access::Read);
            if !self.sandboxes_nest(&agent.agent, &worktree, policy).await? {
                if policy.is_open() {
                    policy.tool = Tool::None;
                } else {
                    controls.has_one_sandbox = true;
                }
            }
            environment.under(Some(policy), &worktree);
        }
        services.give_to(&mut environment, controls.sandbox.as_mut());
        // An agent's own sandbox stays shut if it is all that keeps the user's keys on this machine.
        if controls.sandbox.as_ref().is_none_or(|policy| policy.tool != Tool::None) {
            controls.service_folders.clone_from(&services.folders);
        }
        controls.effort = agent.effort_as(open.pending.request.to.role());
        controls.has_siblings = context.has_siblings;
        let needs_shell =
            context.scope == WriteScope::Files || matches!(job.kind, JobKind::Setup(_));
        if agent.agent.kind.asks_permission() && needs_shell {
            controls.permission =
                Some(permission::command(repo.program(), job, worktree.path(), folder)?);
        }
        let is_elsewhere = controls.sandbox.is_some() && repo.runs_elsewhere();
        let mut spec = agent.at(context.tier);
        if !is_elsewhere {
            spec = environment.apply_to(spec);
        } else if !services.variables.is_empty() {
            let pairs = services.variables.iter().map(|(name, value)| format!("{name}={value}"));
            spec.command.splice(..0, ["env".into()].into_iter().chain(pairs));
        }
        Ok((spec, controls))
    }

    /// Whether the agent's own sandbox, if it has one, starts inside spar's. That is tried once, and a failure is said.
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
            let more = if self.parts.job.services.is_empty() {
                ""
            } else {
                " and cannot reach the services"
            };
            let text =
                format!("{start} it runs in its own alone, where it can read your files{more}.");
            self.parts.recorder.warn(text).await?;
        } else if !nests {
            let text = format!("{start} it is off and spar's holds");
            self.parts.recorder.post(Notice::Schedule { text }).await?;
        }
        Ok(nests)
    }
}
