//! What a finished run sends to its forge: a draft pull request, or a review's report.

use tokio_util::sync::CancellationToken;

use super::story;
use crate::{
    engine::Steps,
    error::{Error, Result},
    journal::Done,
    model::{
        forge::{Destination, PullRef},
        git::Commit,
        leftover::{Leftover, LeftoverKind},
        outcome::{Outcome, State},
        review::Review,
        step::StepPath,
        stop::{Flow, Halt, StopReason},
    },
    views,
    views::report,
    workflows::Services,
};

/// `tip`, on top of what this run has pushed, so that the next push needs no force. They part
/// when a resumed run takes its handover commit off the branch.
pub async fn join_pushed(cx: &Services, tip: Commit) -> Result<Commit> {
    match cx.repo.pushed(&cx.job.run).await? {
        Some(pushed) if cx.repo.is_ancestor(&pushed, &tip).await? => Ok(tip),
        Some(pushed) if pushed.tree == tip.tree => Ok(pushed),
        Some(pushed) => {
            cx.repo.supersede(&pushed, &tip, "Go on from where the run had stopped").await
        }
        None => Ok(tip),
    }
}

/// `outcome`, with its pull request if the job has one. A result that could not be sent is an error.
pub async fn publish(
    cx: &Services,
    segment: u32,
    mut outcome: Outcome,
    tip: &Commit,
) -> Result<Outcome> {
    let post = cx
        .job
        .kind
        .subject()
        .and_then(|subject| subject.post_to.as_ref())
        .zip(outcome.review.as_ref());
    let push = cx.job.options.destination.as_ref().filter(|_| outcome.result.is_final());
    // The work is done, so a stop no longer cuts these short.
    let steps =
        || Steps::new(cx.journal.clone(), cx.recorder.clone(), segment, CancellationToken::new());
    let sent = match (post, push) {
        (Some((to, review)), _) => post_report(cx, &steps(), to, review, &outcome).await,
        (None, Some(to)) => {
            let (steps, input) = (steps(), (tip, outcome.result, &outcome.reason));
            let open = async { Ok(Done::quiet(open_pull_request(cx, to, &outcome, tip).await?)) };
            steps.run(&steps.id(StepPath::new("pull-request"), &input), open).await
        }
        (None, None) => return Ok(outcome),
    };
    let error = match sent {
        Ok(address) => return Ok(Outcome { pull_request: Some(address), ..outcome }),
        Err(Halt::Error(error)) => error,
        Err(_) => Error::failure("it was stopped"),
    };
    let reason = match (post, outcome.result) {
        (Some(_), _) => StopReason::NotPosted(error.message),
        (None, State::Success) => StopReason::Other(format!(
            "the work passed, but its pull request was not opened: {}",
            error.message
        )),
        (None, _) => {
            outcome.warnings.push(format!("The pull request was not opened: {}", error.message));
            return Ok(outcome);
        }
    };
    let unsent = post.is_none();
    Ok(Outcome { result: State::Error, reason: Some(reason), hint: error.hint, unsent, ..outcome })
}

async fn post_report(
    cx: &Services,
    steps: &Steps,
    to: &PullRef,
    review: &Review,
    outcome: &Outcome,
) -> Flow<String> {
    let path = StepPath::new("post");
    let (begun, posted) = (steps.id(path.join("begun"), review), steps.id(path, review));
    // An earlier lead may have posted it, and died before it could say so.
    let may_be_there = steps.recorded::<()>(&begun)?.is_some();
    steps.run(&begun, async { Ok(Done::quiet(())) }).await?;
    let post = async {
        let mark = format!("<!-- spar review {} {} -->", cx.job.run, posted.digest);
        if !(may_be_there && to.has_review(&cx.repo, &mark).await?) {
            to.post(&cx.repo, &review.head, &views::review::markdown(review, outcome), &mark)
                .await?;
        }
        Ok(Done::quiet(to.address.clone()))
    };
    steps.run(&posted, post).await
}

async fn open_pull_request(
    cx: &Services,
    to: &Destination,
    outcome: &Outcome,
    tip: &Commit,
) -> Result<String> {
    let Services { job, repo, journal, .. } = cx;
    let branch = job.remote_branch().unwrap_or_default();
    let base = repo.base(&outcome.base).await?.commit;
    // A run can be stuck before anything has looked. Only a diff over the limit cannot be searched.
    if repo.oversized(&base.tree, &tip.tree).await?.is_none() {
        let leftovers = cx.checker.leftovers(&base.tree, &tip.tree, &job.protection).await?;
        let is_secret =
            |one: &&Leftover| !one.allowed && matches!(one.kind, LeftoverKind::Secret { .. });
        if let Some(secret) = leftovers.iter().find(is_secret) {
            return Err(Error::failure(format!("nothing was pushed, because {secret}")));
        }
    }
    repo.mark_pushed(&job.run, tip).await?;
    repo.push(&to.remote, tip, branch).await.map_err(|error: Error| {
        error.hint(format!(
            "if someone has pushed to {branch}, merge that into your own {branch}; spar never \
             forces a push"
        ))
    })?;
    let mut story = story::read(repo, journal, &job.run, Some(outcome.clone())).await?;
    story.branch = Some(branch.into());
    let issue = job.kind.ticket().and_then(|ticket| ticket.issue.as_deref());
    let (title, body) = report::pull_request(&story, issue);
    to.open(repo, &job.run, branch, &title, &body).await
}
