//! Writing on the forge. A comment is looked for by its mark before it is posted, so none is doubled.

use spar_mailbox_schemas::Message;

use super::{Daemon, feedback, wait::Wait};
use crate::{
    digest::digest,
    error::Result,
    forge::{Writers, fit, unless_missing},
    journal::runs::RunRow,
    model::{
        followed::{Followed, Source},
        forge::{Comment, LineComment},
        mail::Body,
        outcome::Outcome,
    },
    views::issue::{self as view, mark},
};

impl Daemon<'_> {
    /// Brings the comment that shows the issue's state up to date.
    pub(super) async fn show(&self, issue: &mut Followed, wait: &Wait) -> Result<()> {
        if matches!(wait, Wait::OtherDaemon) || (issue.comment.is_none() && !wait.is_announced()) {
            return Ok(());
        }
        let run = self.journal().run_of_issue(issue)?;
        let detail = wait.detail();
        let text = view::state(issue, run.as_ref().map(|run| &*run.id), detail.as_deref());
        let shown = digest(&text);
        let found = match issue.comment.clone() {
            Some((_, before)) if before == shown => return self.ask(issue, wait).await,
            Some((id, _)) => Some(id),
            None => self.marked(self.forge.comments(issue.number).await?, &mark("state")).await?,
        };
        let id = match found {
            Some(id) if self.forge.edit_comment(id, &text).await? => id,
            _ => {
                issue.comment = None;
                self.save(issue).await?;
                // The comment may have been deleted with the issue itself.
                if found.is_some()
                    && unless_missing(self.forge.issue(issue.number).await)?.is_none()
                {
                    return Ok(());
                }
                issue.asked = question(issue, wait);
                self.forge.add_comment(issue.number, &text).await?
            }
        };
        issue.own.insert(id);
        issue.comment = Some((id, shown));
        self.ask(issue, wait).await
    }

    /// An edit notifies no one, so whatever needs a person gets a new comment as well.
    async fn ask(&self, issue: &mut Followed, wait: &Wait) -> Result<()> {
        let Some(key) = question(issue, wait).filter(|key| issue.asked.as_ref() != Some(key))
        else {
            return Ok(());
        };
        let mark = mark(&format!("question {key}"));
        let text = view::waiting(issue, wait.detail().as_deref()) + "\n";
        issue.own.insert(self.post_once(issue.number, &mark, &text).await?);
        issue.asked = Some(key);
        Ok(())
    }

    /// Replies to each piece of feedback in the round that has ended in `outcome`.
    pub(super) async fn answer(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        outcome: &Outcome,
    ) -> Result<()> {
        let Some(round) = issue.round.clone().filter(|_| outcome.result.is_final()) else {
            return Ok(());
        };
        if let Some(pull) = issue.pull {
            let pushed = self
                .workspace
                .repo
                .pushed(&run.id)
                .await?
                .filter(|pushed| Some(&pushed.id) != round.head.as_ref());
            let result = view::result(outcome, pushed.as_ref().map(|commit| commit.short()));
            let summaries = self.summaries(run, round.after)?;
            let mut points = Vec::new();
            let named = |part: &str| mark(&format!("reply {} {}{part}", run.id, round.after));
            for (one, number) in round.feedback.iter().zip(1..) {
                let answer = feedback::answer(&summaries, number);
                match &one.source {
                    Source::Thread(last) => {
                        let mark = named(&format!(" {}", last.thread));
                        self.reply_once(pull, last, &mark, &view::reply(answer, &result)).await?;
                    }
                    // The comment on the issue shows what became of that.
                    Source::Issue(_) => {}
                    Source::Pull(_) | Source::Ci(_) => points.push((one, answer)),
                }
            }
            if !points.is_empty() {
                let text = fit(&view::replies(&points, &result));
                issue.own.insert(self.post_once(pull, &named(""), &text).await?);
            }
        }
        issue.round = None;
        self.save(issue).await
    }

    /// Comments on the issue or pull request `number`, unless it has a comment with `mark`. Gives the comment's id.
    async fn post_once(&self, number: u64, mark: &str, text: &str) -> Result<u64> {
        match self.marked(self.forge.comments(number).await?, mark).await? {
            Some(id) => Ok(id),
            None => self.forge.add_comment(number, &format!("{mark}\n{text}")).await,
        }
    }

    /// Replies in the thread of `last`, unless there is a reply with `mark`.
    async fn reply_once(
        &self,
        pull: u64,
        last: &LineComment,
        mark: &str,
        text: &str,
    ) -> Result<()> {
        let reviews = self.forge.reviews(pull).await?;
        let there = self.forge.line_comments(pull, &reviews).await?;
        if self.marked(there.into_iter().map(|one| one.comment).collect(), mark).await?.is_none() {
            self.forge.reply(pull, last, &format!("{mark}\n{text}")).await?;
        }
        Ok(())
    }

    /// The id of the last of `comments` that begins with `mark`. Anyone could post that, so its author counts too.
    async fn marked(&self, comments: Vec<Comment>, mark: &str) -> Result<Option<u64>> {
        let writers = Writers::new(&*self.forge, self.config);
        for comment in comments.iter().rev().filter(|comment| comment.text().starts_with(mark)) {
            let author = comment.author();
            if author.login.ends_with("[bot]") || writers.has(&author).await? {
                return Ok(Some(comment.id));
            }
        }
        Ok(None)
    }

    /// What the writing agents have said of their work, since the mail `after`.
    fn summaries(&self, run: &RunRow, mut after: i64) -> Result<Vec<String>> {
        let mut all = Vec::new();
        while let page @ [.., last] = &self.journal().mail_after(Some(&run.id), after)?[..] {
            after = last.seq;
            all.extend(page.iter().filter_map(|envelope| match &envelope.mail.message {
                Body::Message(Message::Revision(revision)) => Some(revision.summary.clone()),
                Body::Message(Message::TaskOutcome(outcome)) => Some(outcome.summary.clone()),
                _ => None,
            }));
        }
        Ok(all)
    }
}

/// What tells this need of a person from an earlier one. `None` if `wait` needs no one.
fn question(issue: &Followed, wait: &Wait) -> Option<String> {
    let parts = (issue.labelled, issue.rounds, &issue.waiting, wait.detail());
    wait.needs_person().then(|| digest(&parts)[..16].into())
}
