//! The one way to ask an agent: takes turns until a reply passes, or the remedies run out.
//!
//! A request that its recipient does not take does not compile.

use std::fmt::Display;

use spar_actors::{briefing::RetryReason, turn::Failure};
use spar_mailbox_schemas::{
    Address, Finding, Letter, Message, Request, Requirement, ReviewRequest, roles::Receives,
};

use super::{
    Services,
    findings::{blocks, examined_any},
    retry::{Remedy, Tries},
};
use crate::{
    error::Error,
    journal::Done,
    model::{
        job::Job,
        mail::Notice,
        step::{Step, StepId, StepPath},
        stop::{Flow, Halt},
        work::Work,
    },
    team::{OnRemark, Taken, TurnContext, request::request_key},
};

/// A valid reply with the work as it left it, or else why the actor gave none.
pub type Answer<Reply> = Result<(Reply, Work), String>;

/// Asks one of the pair, whose failure for good is the run's.
pub async fn ask<R: Request>(
    cx: &Services,
    path: &StepPath,
    to: &impl Receives<R>,
    context: TurnContext,
    request: R,
) -> Flow<(R::Reply, Work)> {
    try_ask(cx, path, to, context, request).await?.map_err(|why| out_of_pairs(cx, why))
}

/// Replaces whoever fails, as often as that is allowed: the pair together, and anyone else alone.
pub async fn try_ask<R: Request>(
    cx: &Services,
    path: &StepPath,
    to: &impl Receives<R>,
    context: TurnContext,
    request: R,
) -> Flow<Answer<R::Reply>> {
    typed(path, Box::pin(with_retries(cx, path, &Letter::to(to, request), context)).await?)
}

/// Asks one actor, with re-asks and waits, and replaces no one.
pub async fn ask_once<R: Request>(
    cx: &Services,
    path: &StepPath,
    to: &impl Receives<R>,
    context: TurnContext,
    request: R,
) -> Flow<Answer<R::Reply>> {
    typed(path, Box::pin(with_remedies(cx, path, &Letter::to(to, request), context)).await?)
}

pub fn out_of_pairs(cx: &Services, why: String) -> Halt {
    let run = &cx.job.run;
    let hint = format!("see what happened with `spar tail {run}`; resuming starts a fresh pair");
    Error::failure(why).hint(hint).into()
}

pub struct Reviewed {
    pub findings: Vec<Finding>,
    pub requirements: Vec<Requirement>,
    /// Whether it passed the work twice without naming anything that it had read.
    pub is_unexamined: bool,
}

/// Asks for a review of `what`, and once more if that blocks nothing and names none of `files`.
pub async fn review(
    cx: &Services,
    path: &StepPath,
    to: &impl Receives<ReviewRequest>,
    mut context: TurnContext,
    request: ReviewRequest,
    (what, files): (&str, &[String]),
) -> Flow<Result<Reviewed, String>> {
    let mut findings = Vec::new();
    let mut requirements = Vec::new();
    context.briefing.facts.push(threshold(cx));
    for path in [path.clone(), path.join("again")] {
        let review = match try_ask(cx, &path, to, context.clone(), request.clone()).await? {
            Ok((review, _)) => review,
            Err(why) => return Ok(Err(why)),
        };
        let has_looked = examined_any(&review, files)
            || review.findings.iter().any(|finding| blocks(finding, cx.job.limits.confidence));
        findings.extend(review.findings);
        requirements = review.requirements.unwrap_or(requirements);
        if has_looked {
            return Ok(Ok(Reviewed { findings, requirements, is_unexamined: false }));
        }
        context.briefing.setback = Some(RetryReason::Unexamined(what.into()));
    }
    Ok(Ok(Reviewed { findings, requirements, is_unexamined: true }))
}

/// Asks for the review at `path` once more, with `fact`. If that fails, there are no more findings.
pub async fn review_again(
    cx: &Services,
    path: &StepPath,
    to: &impl Receives<ReviewRequest>,
    mut context: TurnContext,
    request: ReviewRequest,
    fact: String,
) -> Flow<Vec<Finding>> {
    context.briefing.facts.extend([threshold(cx), fact]);
    let answer = try_ask(cx, &path.join("proofs"), to, context, request).await?;
    Ok(answer.map(|(review, _)| review.findings).unwrap_or_default())
}

fn threshold(cx: &Services) -> String {
    format!("A `high` or `critical` finding blocks from confidence {}.", cx.job.limits.confidence)
}

fn typed<Reply: TryFrom<Message, Error: Display>>(
    path: &StepPath,
    answer: Answer<Message>,
) -> Flow<Answer<Reply>> {
    let mismatch = |kind| {
        Error::failure(format!("the journal answers {} with {kind}", Step::from(path.clone())))
    };
    match answer {
        Ok((reply, work)) => Ok(Ok((reply.try_into().map_err(mismatch)?, work))),
        Err(why) => Ok(Err(why)),
    }
}

async fn with_retries(
    cx: &Services,
    path: &StepPath,
    request: &Letter,
    mut context: TurnContext,
) -> Flow<Answer<Message>> {
    let in_pair = request.to.in_pair();
    let _pair = if in_pair { Some(cx.turns.lock_pair().await) } else { None };
    let mut number = 1;
    loop {
        let path = path.join(if in_pair { "pair" } else { "actor" }).join(number);
        let why = match with_remedies(cx, &path, request, context.clone()).await? {
            Ok(answer) => return Ok(Ok(answer)),
            Err(why) => why,
        };
        let is_replaced = if in_pair {
            fresh_pair(cx, &path, &why).await?
        } else {
            number < cx.allowance.last_attempt
        };
        if !is_replaced {
            return Ok(Err(why));
        }
        context.briefing.setback = Some(RetryReason::Failed(why));
        number += 1;
    }
}

/// Says whether there was one left.
async fn fresh_pair(cx: &Services, path: &StepPath, why: &str) -> Flow<bool> {
    let id = cx.steps.id(path.join("fresh-pair"), &());
    if !cx.allowance.take_pair(&id) {
        return Ok(false);
    }
    let dismiss = async {
        cx.turns.team().dismiss(&Address::Implementer).await;
        Ok(Done::new((), Notice::FreshPair { why: why.into() }))
    };
    cx.steps.run(&id, dismiss).await?;
    cx.recorder.stamp().attempt += 1;
    Ok(true)
}

async fn with_remedies(
    cx: &Services,
    path: &StepPath,
    request: &Letter,
    mut context: TurnContext,
) -> Flow<Answer<Message>> {
    let to = &request.to;
    let mut tries = Tries::default();
    for number in 1.. {
        let step = Step::Turn(path.clone(), number);
        let id =
            cx.steps.id(step.clone(), &(request_key(&cx.job, &request.message), &context.work));
        let is_recorded = cx.turns.source().is_recorded(&id.key);
        let (taken, is_new) = take_turn(cx, &id, request, &context).await?;
        context.work = taken.edits.apply(context.work);
        context.work.ignored.extend(taken.ignored);
        cx.turns.count_remarks(taken.remarks.len());
        if taken.is_interrupted && context.on_remark == OnRemark::Yield {
            return Err(Halt::Superseded);
        }
        let (agent, failure) = match taken.reply {
            Ok(reply) => return Ok(Ok((reply, context.work))),
            Err(failure) => (taken.agent.as_deref(), failure),
        };
        let why = format!("{to}: {failure}");
        let is_live = is_new && !is_recorded;
        // A person must act on these. If they come from a journal, one has, and resumed.
        let needs_person = matches!(failure, Failure::Unauthorised(_) | Failure::Broken(_));
        let absence = tries.absence(&failure, taken.at).filter(|_| is_live || !needs_person);
        let back = absence.and_then(|until| cx.turns.note_absence(to, agent, until));
        let remedy = match (back, tries.remedy(&failure, taken.at, cx.job.limits.reasks)) {
            _ if taken.is_interrupted => Remedy::GoOn,
            _ if taken.is_capped && tries.takes_another_share() => Remedy::GoOn,
            (Some(back), _) if back <= taken.at => Remedy::GoOn,
            (Some(back), _) => Remedy::WaitUntil(back),
            _ if needs_person && is_live => return Err(fatal(&cx.job, to, agent, &failure).into()),
            _ if needs_person => continue,
            (None, remedy) => remedy,
        };
        let retry = match (remedy, failure) {
            (Remedy::Reask, Failure::Malformed { raw, why }) => RetryReason::Rejected { raw, why },
            (Remedy::GoOn, _) => RetryReason::Paused(why),
            (Remedy::WaitUntil(_), _) if is_recorded => RetryReason::Paused(why),
            (Remedy::WaitUntil(until), failure) => {
                if matches!(failure, Failure::Limited { .. }) {
                    cx.turns.park(agent, until, &why);
                }
                let sleep = async { cx.turns.sleep_until(to, until, &why).await.map(Done::quiet) };
                cx.steps.run(&cx.steps.id(StepPath::new(step).join("wait"), &()), sleep).await?;
                RetryReason::Paused(why)
            }
            _ => return Ok(Err(why)),
        };
        context.briefing.setback = Some(retry);
    }
    unreachable!("every remedy has a bound")
}

/// Also says whether this lead took it.
async fn take_turn(
    cx: &Services,
    id: &StepId,
    request: &Letter,
    context: &TurnContext,
) -> Flow<(Taken, bool)> {
    let mut new = None;
    let turn = async {
        // Each try is a letter of its own.
        let Letter { from, to, message, .. } = request.clone();
        let (done, forward) =
            cx.turns.take(id, Letter::request(from, to, message), context).await?;
        new = Some(forward);
        Ok(done)
    };
    let taken = cx.steps.run(id, turn).await?;
    let is_new = new.is_some();
    if let Some(forward) = new.flatten() {
        forward.send().await;
    }
    Ok((taken, is_new))
}

fn fatal(job: &Job, to: &Address, agent: Option<&str>, failure: &Failure) -> Error {
    let mut all = job.roles.iter().flat_map(|roles| roles.of(to.role()).with_fallbacks());
    let agent = all.find(|one| Some(&*one.agent.name) == agent).map(|one| &one.agent);
    let fix = match (failure, agent) {
        (Failure::Unauthorised(_), Some(agent)) => agent.kind.profile().login,
        _ => "put that right",
    };
    Error::failure(format!("{to}: {failure}")).hint(format!("{fix}, then resume"))
}
