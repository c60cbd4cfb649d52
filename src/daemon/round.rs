//! Gathering all that has been said about one head into one round.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    Daemon, Found,
    ci::Ci,
    feedback::{self, addressed, comment_key, line_key},
    wait::Wait,
};
use crate::{
    api::input::of_words,
    error::Result,
    forge::{Writers, hidden_text::visible},
    journal::runs::RunRow,
    model::{
        followed::{Feedback, Followed, Round, Source},
        forge::Pull,
        git::CommitId,
        input::Input,
        outcome::{Outcome, State},
    },
};

/// After this long, feedback no longer waits for CI.
const CI_LIMIT: Duration = Duration::from_hours(2);

/// What a head's CI and its base call for.
#[derive(Default)]
struct Health {
    ci: Ci,
    /// Its key, and the input that merges the base in.
    conflict: Option<(String, Input)>,
}

impl Daemon<'_> {
    /// Starts a round, if any is due for a run that has ended.
    pub(super) async fn next_round(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        outcome: &Outcome,
        pull: Option<&Pull>,
        found: &Found,
    ) -> Result<Wait> {
        let writers = Writers::new(&*self.forge, self.config);
        let is_ready = outcome.result == State::Success;
        let mut all = self.said(issue, issue.number, &writers).await?;
        let mut health = Health::default();
        if let Some(pull) = pull {
            all.extend(self.said(issue, pull.number, &writers).await?);
            all.extend(self.reviewed(issue, pull, &writers).await?);
            if is_ready {
                health = self.health(issue, run, pull, found).await?;
            }
        }
        all.append(&mut health.ci.failures);
        let is_due = !all.is_empty() || health.conflict.is_some();
        let limit = self.config.daemon.rounds;
        if health.ci.is_pending {
            return Ok(Wait::Ci);
        } else if is_due && issue.rounds >= limit {
            return Ok(Wait::MoreRounds(limit));
        } else if !is_due && is_ready {
            return Ok(Wait::Merge(health.ci.words));
        } else if !is_due {
            issue.has_asked = true;
            let why = outcome.question.clone().or(outcome.reason.as_ref().map(ToString::to_string));
            return Ok(match outcome.result {
                State::Error if issue.retry_at.is_some() => Wait::Retry(why.unwrap_or_default()),
                result => Wait::Reply(result, why.unwrap_or_default()),
            });
        }
        let after = self.journal().last_mail(&run.id)?.map_or(0, |last| last.seq);
        let begin = |issue: &mut Followed| {
            let words =
                (!all.is_empty()).then(|| of_words(feedback::remark(&mut all), Some(outcome)));
            let (key, merge) = health.conflict.unzip();
            issue.handled.extend(all.iter().flat_map(|one| one.keys.clone()).chain(key));
            // A round that ended in an error has not been answered yet.
            let earlier = issue.round.take().map(|round| round.feedback).unwrap_or_default();
            let head = pull.map(|pull| CommitId::new(&pull.head.sha));
            issue.round = Some(Round { feedback: [all, earlier].concat(), head, after });
            issue.rounds += 1;
            merge.into_iter().chain(words).collect()
        };
        self.resume(issue, run, pull, found, begin).await
    }

    /// The new comments on the issue or pull request `number` that are for the run. The others are passed over for good.
    async fn said(
        &self,
        issue: &mut Followed,
        number: u64,
        writers: &Writers<'_>,
    ) -> Result<Vec<Feedback>> {
        let is_issue = number == issue.number;
        let mut all = Vec::new();
        for comment in self.forge.comments(number).await? {
            let key = comment_key(&comment);
            let author = comment.author();
            if issue.handled.contains(&key) || issue.own.contains(&comment.id) || comment.is_spars()
            {
                continue;
            }
            let answer = Some(visible(comment.text()).trim().to_owned())
                .filter(|text| is_issue && issue.has_asked && !text.is_empty());
            match addressed(comment.text()).or(answer) {
                Some(text) if writers.has(&author).await? => {
                    let source = if is_issue {
                        Source::Issue(author.login)
                    } else {
                        Source::Pull(author.login)
                    };
                    all.push(Feedback { keys: vec![key], source, text });
                }
                // On a pull request, it may yet be edited to begin with `@spar`.
                None if !is_issue => {}
                _ => _ = issue.handled.insert(key),
            }
        }
        Ok(all)
    }

    /// The feedback in requested changes and in threads.
    async fn reviewed(
        &self,
        issue: &mut Followed,
        pull: &Pull,
        writers: &Writers<'_>,
    ) -> Result<Vec<Feedback>> {
        let mut reviews = self.forge.reviews(pull.number).await?;
        let mut all = Vec::new();
        // spar shares the user's login, so it sees their drafts.
        reviews.retain(|review| review.state != "PENDING");
        for (review, text) in feedback::of_reviews(&reviews, pull.user.as_ref()) {
            let key = format!("review {}", review.id);
            let author = review.user.clone().unwrap_or_default();
            if issue.handled.contains(&key) || !writers.has(&author).await? {
                issue.handled.insert(key);
            } else {
                all.push(Feedback { keys: vec![key], source: Source::Pull(author.login), text });
            }
        }
        let mut comments = self.forge.line_comments(pull.number, &reviews).await?;
        comments.retain(|one| reviews.iter().any(|review| review.id == one.review));
        let unseen = comments
            .iter()
            .filter(|one| !issue.handled.contains(&line_key(one)) && !one.comment.is_spars());
        let unseen: BTreeSet<_> = unseen.map(|one| one.comment.id).collect();
        if unseen.is_empty() {
            return Ok(all);
        }
        let resolved = self.forge.resolved(pull.number, &comments).await?;
        let mut counted = Vec::new();
        for one in &comments {
            if !resolved.contains(&one.thread) && writers.has(&one.comment.author()).await? {
                counted.push(one);
            } else {
                issue.handled.insert(line_key(one));
            }
        }
        Ok([all, feedback::of_threads(&counted, &unseen)].concat())
    }

    async fn health(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        pull: &Pull,
        found: &Found,
    ) -> Result<Health> {
        let repo = &self.workspace.repo;
        let onto = self.base(found).await?;
        let head = self.workspace.head_of(run, &pull.head.sha).await?;
        let pushed = repo.pushed(&run.id).await?;
        let fork = repo.merge_base(&head, onto).await?.unwrap_or(onto.clone());
        let key = format!("conflict {} {}", head.id, onto.id);
        let has_conflict =
            !repo.merge(&fork, [&head, onto], ["work", "base"]).await?.conflicts.is_empty();
        let mut ci = self.ci(issue, &head, onto, &fork).await?;
        issue.pending = issue.pending.take().filter(|(own, _)| ci.is_pending && *own == head.id);
        if ci.is_pending {
            let (_, since) = issue.pending.get_or_insert((head.id.clone(), Timestamp::now()));
            ci.is_pending = Timestamp::now() < *since + CI_LIMIT;
        }
        if has_conflict {
            ci.words += ", and it conflicts with the base";
        }
        if pushed != Some(head) {
            ci.words += ", and it has commits that spar has not reviewed";
        }
        let is_new = has_conflict && !issue.handled.contains(&key);
        Ok(Health { ci, conflict: is_new.then(|| (key, Input::Land { onto: onto.clone(), fork })) })
    }
}
