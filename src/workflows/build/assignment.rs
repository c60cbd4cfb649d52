//! All that a worker, who starts cold, is handed with its task.

use spar_actors::secrets::redact;
use spar_mailbox_schemas::{Budget, Document, Scope, TaskAssignment};

use crate::{
    error::Result,
    inputs::plan::{Plan, footprint::owns},
    model::{state::RunState, task::TaskState, work::path_of},
    workflows::services::Services,
};

/// More pointers than this would be noise.
const MAX_REFS: usize = 40;

/// The assignment, and the facts that go with it.
pub async fn assignment(
    cx: &Services,
    run: &RunState,
    plan: &Plan,
    state: &TaskState,
    others: &[&TaskState],
) -> Result<(TaskAssignment, Vec<String>)> {
    let job = &cx.job;
    let graph = &run.graph;
    let task = &state.task;
    let mut objective = task.text.clone();
    if let Some(background) = &plan.background {
        objective +=
            &format!("\n\nThe rest of the plan follows. Do only the task above.\n\n{background}");
    }
    if !state.duplications.is_empty() {
        objective += "\n\nRemove this duplication, which earlier tasks reported:";
        objective.extend(
            state.duplications.iter().map(|found| format!("\n- {}: {}", found.path, found.note)),
        );
    }

    let needed = task
        .needs
        .iter()
        .flatten()
        .chain(&state.after)
        .filter_map(|id| graph.state(id))
        .flat_map(|need| &need.wrote);
    let binding =
        job.binding_change(&run.guidance).ok().flatten().into_iter().flat_map(|(_, files)| files);
    let paths: Vec<_> = binding
        .chain(graph.helpers.iter().map(|helper| &helper.path))
        .chain(needed)
        .take(MAX_REFS)
        .cloned()
        .collect();
    let start = &run.work.files.head;
    let pinned = cx
        .repo
        .existing(&start.tree, &paths)
        .await?
        .into_iter()
        .map(|path| format!("{}:{path}", start.short()));
    let spec = run.work.spec.as_ref().map(|_| path_of(Document::Spec));

    let write = task.files.clone().unwrap_or_default();
    let theirs = others
        .iter()
        .flat_map(|other| other.task.files.iter().flatten())
        .filter(|path| !owns(task, path));
    let own_plan = job.plan_path();
    let forbidden = theirs.chain(own_plan).chain(&job.protection.protected).cloned().collect();

    let acceptance = if job.options.confident || task.acceptance.is_empty() {
        job.check_commands()
    } else {
        task.acceptance.iter().map(redact).collect()
    };
    let helpers = graph.helpers.iter().map(|helper| {
        format!(
            "An earlier task added a helper for you to use, in {}: {}",
            helper.path, helper.note
        )
    });
    let assignment = TaskAssignment {
        task: task.id.clone(),
        objective,
        intent: plan.goal.clone().or(run.work.plan.as_ref().map(|_| job.kind.title().into())),
        constraints: plan.constraints.clone(),
        scope: Scope { write, forbidden },
        context_refs: spec.into_iter().chain(pinned).collect(),
        acceptance,
        budget: Budget { timeout: job.limits.turn_timeout.into(), turns: None, tools: None },
    };
    Ok((assignment, helpers.chain(state.advice.iter().cloned()).collect()))
}
