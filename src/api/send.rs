//! What a finished run sends to its forge: a draft pull request, or a review's report.

use tokio_util::sync::CancellationToken;

use super::Workspace;
use crate::{
    engine::Steps,
    error::{Error, Result},
    journal::Done,
    model::{
        forge::{Destination, PullRef},
        git::Commit,
        job::Job,
        outcome::{Outcome, State},
        review::Review,
        step::StepPath,
        stop::{Flow, Halt, StopReason},
    },
    publish,
    repo::Repo,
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
pub async fn send(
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
            let steps = steps();
            let input = (tip, outcome.result, &outcome.reason);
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
    let begun = steps.id(path.join("begun"), review);
    let posted = steps.id(path, review);
    // An earlier lead may have posted it, and died before it could say so.
    let may_be_there = steps.recorded::<()>(&begun)?.is_some();
    steps.run(&begun, async { Ok(Done::quiet(())) }).await?;
    let post = async {
        cx.repo.learn_secrets(&cx.job.copies)?;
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
    // This process may lack the variable, which an earlier lead had.
    if let Some(secret) =
        outcome.evidence.leftovers.iter().find(|one| one.is_secret() && !one.allowed)
    {
        return Err(Error::failure(format!("nothing was pushed: {secret}")));
    }
    let on_remote = on_remote(repo, job, to, &base).await?;
    publish::push(repo, job, &base, tip, on_remote, &to.remote, branch).await?;
    let mut story = report::story(repo, journal, job, Some(outcome.clone())).await?;
    story.branch = Some(branch.into());
    let issue = job.kind.ticket().and_then(|ticket| ticket.issue.as_deref());
    let (title, body) = report::pull_request(&story, issue);
    to.open(repo, &job.run, branch, &title, &body).await
}

/// The commits that the project is known to have.
async fn on_remote(repo: &Repo, job: &Job, to: &Destination, base: &Commit) -> Result<Vec<Commit>> {
    let mut known = Vec::new();
    // The base of stacked work is another run's branch, whose own push may have been refused.
    if job.options.dependencies.is_empty() {
        known.push(job.base.commit.clone());
    }
    for dependency in &job.options.dependencies {
        known.extend(repo.pushed(&dependency.run).await?);
    }
    if !known.contains(base) {
        // Without it, more commits are read.
        known.extend(to.fetch_base(repo).await.ok());
    }
    Ok(known)
}

impl Workspace {
    /// Pushes the branch of a run that began at a commit of `remote`, and calls it `name` there.
    pub(crate) async fn push(&self, run: &str, remote: &str, name: &str) -> Result<()> {
        let job = self.job(run)?;
        let tip = self.repo.tip(job.branch.as_deref().unwrap_or_default()).await?;
        let tip = tip.ok_or_else(|| Error::failure("it is gone"))?;
        let base = &job.base.commit;
        publish::push(&self.repo, &job, base, &tip, vec![base.clone()], remote, name).await
    }
}
