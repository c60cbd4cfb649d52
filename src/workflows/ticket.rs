//! From a ticket, or from the user's own plan, to an approved branch.

use spar_actors::prompts::fenced;
use spar_mailbox_schemas::{DraftRequest, Mode, TaskOutcome, roles::Implementer};

use super::{
    Services, ask::ask, base, blind, build, gate::Gate, landing, log, panel, preflight, rebase,
};
use crate::{
    model::{
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt},
        work::path_of,
    },
    team::{OnRemark, TurnContext, WriteScope},
};

const CONVERT: &str = "The ticket is the user's own plan, in a form that the lead cannot read. Rewrite it, and do not \
    redesign it. Keep its parts and their order, and copy into each task all that the original says of it: steps, \
    code, files, commands and criteria. Criteria are never tasks of their own. Leave out what it marks as done, and \
    list what it puts out of scope under the constraints.";

pub async fn from_ticket(cx: &Services, run: &mut RunState) -> Flow<()> {
    start(cx, run).await?;
    if run.is_direct(&cx.job) {
        implement(cx, run).await?;
        if run.is_direct(&cx.job) {
            return Ok(());
        }
    }
    pass(cx, run, Mode::Spec, async |run| write(cx, run, Mode::Spec).await).await?;
    pass(cx, run, Mode::Plan, async |run| write(cx, run, Mode::Plan).await).await?;
    implement(cx, run).await
}

pub async fn from_plan(cx: &Services, run: &mut RunState) -> Flow<()> {
    start(cx, run).await?;
    pass(cx, run, Mode::Plan, async |run| preflight::read_plan(cx, run).await).await?;
    implement(cx, run).await
}

async fn start(cx: &Services, run: &mut RunState) -> Flow<()> {
    preflight::choose_change(cx, run)?;
    base::start(cx, run).await
}

async fn write(cx: &Services, run: &mut RunState, mode: Mode) -> Flow<()> {
    if let Some(document) =
        mode.document().filter(|&document| run.work.document(document).is_none())
    {
        let path = StepPath::new("gate").join(document).join("draft");
        let mut context = TurnContext::writer(&cx.job, run, WriteScope::Document(document));
        if run.takes_remarks(mode) {
            context.on_remark = OnRemark::Act;
        }
        let asked = |why| {
            format!(
                "A worker looked at the ticket, and asked for a spec and a plan:\n{}",
                fenced(why)
            )
        };
        context.briefing.facts.extend(run.plan_wanted.as_deref().map(asked));
        if cx.job.options.converts_plan {
            context.briefing.facts.push(CONVERT.into());
        }
        let request = DraftRequest { mode: document, artifact_ref: path_of(document) };
        let (outcome, work) = ask(cx, &path, &Implementer, context, request).await?;
        if !outcome.status.is_done() {
            let TaskOutcome { status, summary, .. } = outcome;
            return Err(Halt::stuck(format!(
                "the {document} was not written ({status}): {summary}"
            )));
        }
        run.work = work;
    }
    Gate::new(cx, run, mode).argue().await
}

/// It ends early if a worker who has the ticket directly asks for a spec and a plan.
async fn implement(cx: &Services, run: &mut RunState) -> Flow<()> {
    let was_direct = run.is_direct(&cx.job);
    let has_asked = |run: &RunState| was_direct && !run.is_direct(&cx.job);
    let build = async |run: &mut RunState| {
        if !cx.job.is_built() {
            blind::write(cx, run).await?;
            build::tasks(cx, run).await?;
        }
        if has_asked(run) {
            // The diff gate has not begun, and now comes last.
            run.gates.clear();
            return Ok(());
        }
        panel::before_gate(cx, run).await?;
        Gate::new(cx, run, Mode::Diff).argue().await
    };
    Box::pin(landing::try_merge(cx, run)).await?;
    pass(cx, run, Mode::Diff, build).await?;
    match cx.job.options.destination.as_ref().filter(|_| !has_asked(run)) {
        Some(to) => rebase::catch_up(cx, run, to).await,
        None => Ok(()),
    }
}

/// Does `work` to pass the gate `mode`, unless the job leaves that out or it is passed.
async fn pass(
    cx: &Services,
    run: &mut RunState,
    mode: Mode,
    work: impl AsyncFnOnce(&mut RunState) -> Flow<()>,
) -> Flow<()> {
    // An approval from before a reload or an upgrade stands, but the checks run again.
    let is_checked = mode != Mode::Diff || run.has_passed(&cx.job);
    if !cx.job.options.gates.contains(&mode) || (run.gate(mode).is_passed() && is_checked) {
        return Ok(());
    }
    cx.recorder.stamp().gate = Some(mode);
    let passed = Box::pin(work(run)).await;
    if passed.is_ok() && run.gates.is_empty() {
        return Ok(());
    }
    log::gate(cx, run, mode, passed).await?;
    cx.job.options.pause_at(mode)
}
