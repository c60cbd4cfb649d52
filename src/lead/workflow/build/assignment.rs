//! All that a worker, who starts cold, is handed with its task.

use spar_actors::secrets::redact;
use spar_mailbox_schemas::{Budget, Document, Scope, TaskAssignment};

use crate::{
    error::Result,
    inputs::plan::Plan,
    lead::{Run, progress::Progress, run::path_of},
    rules::{board::Card, footprint::owns},
};

/// More pointers than this would be noise.
const MAX_REFS: usize = 40;

/// The assignment, and the facts that go with it.
pub async fn assignment(
    run: &Run,
    progress: &Progress,
    plan: &Plan,
    card: &Card,
    rivals: &[&Card],
) -> Result<(TaskAssignment, Vec<String>)> {
    let (job, board, task) = (&run.job, &progress.board, &card.task);
    let mut objective = task.text.clone();
    if !card.duplications.is_empty() {
        objective += "\n\nRemove this duplication, which earlier tasks reported:";
        objective.extend(
            card.duplications.iter().map(|found| format!("\n- {}: {}", found.path, found.note)),
        );
    }

    let needed = task
        .needs
        .iter()
        .flatten()
        .chain(&card.after)
        .filter_map(|id| board.card(id))
        .flat_map(|need| &need.wrote);
    let binding = job
        .binding_change(&progress.guidance)
        .ok()
        .flatten()
        .into_iter()
        .flat_map(|(_, files)| files);
    let paths: Vec<_> = binding
        .chain(board.helpers.iter().map(|helper| &helper.path))
        .chain(needed)
        .take(MAX_REFS)
        .cloned()
        .collect();
    let start = &progress.work.files.head;
    let pinned = run
        .repo
        .existing(&start.tree, &paths)
        .await?
        .into_iter()
        .map(|path| format!("{}:{path}", start.short()));
    let spec = progress.work.spec.as_ref().map(|_| path_of(Document::Spec));

    let write = task.files.clone().unwrap_or_default();
    let theirs = rivals
        .iter()
        .flat_map(|rival| rival.task.files.iter().flatten())
        .filter(|path| !owns(task, path));
    let own_plan = job.plan_path();
    let forbidden = theirs.chain(own_plan).chain(&job.protection.protected).cloned().collect();

    let acceptance = match job.options.confident || task.acceptance.is_empty() {
        true => job.check_commands(),
        false => task.acceptance.iter().map(redact).collect(),
    };
    let helpers = board.helpers.iter().map(|helper| {
        format!(
            "An earlier task added a helper for you to use, in {}: {}",
            helper.path, helper.note
        )
    });
    let assignment = TaskAssignment {
        task: task.id.clone(),
        objective,
        intent: plan.goal.clone().or(progress.work.plan.as_ref().map(|_| job.ticket.title.clone())),
        constraints: plan.constraints.clone(),
        scope: Scope { write, forbidden },
        context_refs: spec.into_iter().chain(pinned).collect(),
        acceptance,
        budget: Budget { timeout: job.limits.turn_timeout.into(), turns: None, tools: None },
    };
    Ok((assignment, helpers.chain(card.advice.iter().cloned()).collect()))
}
