//! Keeping out of a branch's history what its last commit has corrected: a secret, or a change to a
//! protected path.

use tokio_util::sync::CancellationToken;

use crate::{
    engine::Steps,
    forge::inert::without_mentions,
    journal::Done,
    model::{git::Commit, mail::Notice, state::RunState, step::StepPath, stop::Flow},
    publish,
    workflows::{Services, commit::message::CommitMessage},
};

/// The work's last commit, or else one with the same files in place of those that are still spar's to rewrite.
pub async fn cleaned(cx: &Services, run: &RunState) -> Flow<Commit> {
    let Services { job, repo, journal, recorder, .. } = cx;
    let base = run.base(job);
    let head = &run.work.files.head;
    let mut known = vec![base.clone(), job.base.commit.clone()];
    known.extend(repo.pushed(&job.run).await?);
    if let Some(landed) = journal.landed(&job.run)? {
        known.extend(repo.commit(&landed.head.id).await?);
    }
    let faults = publish::faults(repo, job, base, head, &known).await?;
    if faults.is_empty() || repo.count_new(&[head], &Vec::from_iter(&known)).await? == 0 {
        return Ok(head.clone());
    }
    let commits = repo.commits_since(&Vec::from_iter(&known), head).await?;
    let message = CommitMessage::of_squash(job.kind.title(), &commits);
    let message = without_mentions(&message.in_style(&job.commit_style));
    let parents = repo.boundary(head, &known).await?;
    let squashed = repo.commit_tree(&head.tree, &Vec::from_iter(&parents), &message).await?;
    let left = publish::faults(repo, job, base, &squashed, &known).await?;
    let Some(removed) = faults.difference(&left).next() else { return Ok(head.clone()) };
    let text = format!("The commits were squashed, because in an earlier one {removed}.");
    // As a step, so that a resumed run ends at the same commit. A stop no longer cuts it short.
    let steps =
        Steps::new(journal.clone(), recorder.clone(), run.segment, CancellationToken::new());
    let keep = async {
        repo.pin_step(&job.run, &squashed.clone().into()).await?;
        Ok(Done::new(squashed, Notice::Warning { text }))
    };
    steps.run(&steps.id(StepPath::new("history"), &(head, &parents)), keep).await
}
