//! Gathering all that has been said about one head into one round.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    Daemon, Found,
    health::{self, addressed, ci_in_words, comment_key, line_key},
    wait::Wait,
};
use crate::{
    api::input::of_words,
    error::Result,
    forge::{Writers, hidden_text::visible},
    journal::runs::RunRow,
    model::{
        followed::{Feedback, Followed, Round, Source},
        forge::{CiCheck, CiState, Pull},
        git::{Commit, CommitId},
        input::Input,
        outcome::{Outcome, State},
    },
};

/// After this long, feedback no longer waits for CI.
const CI_LIMIT: Duration = Duration::from_hours(2);

/// What a head's CI and its base call for.
#[derive(Default)]
struct Health {
    words: String,
    is_pending: bool,
    failures: Vec<Feedback>,
    /// Its key, and the input that merges the base in.
    conflict: Option<(String, Input)>,
}

impl Daemon<'_> {
    /// Starts one, if any is due for a run that has ended.
    pub(super) async fn next_round(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        outcome: &Outcome,
        pull: Option<&Pull>,
        found: &Found,
    ) -> Result<Wait> {
        let (writers, is_ready) =
            (Writers::new(&*self.forge, self.config), outcome.result == State::Success);
        let mut all = self.said(issue, issue.number, &writers).await?;
        let mut health = Health::default();
        if let Some(pull) = pull {
            all.extend(self.said(issue, pull.number, &writers).await?);
            all.extend(self.reviewed(issue, pull, &writers).await?);
            if is_ready {
                health = self.health(issue, run, pull, found).await?;
            }
        }
        all.append(&mut health.failures);
        let is_due = !all.is_empty() || health.conflict.is_some();
        let limit = self.config.daemon.rounds;
        if health.is_pending {
            return Ok(Wait::Ci);
        } else if is_due && issue.rounds >= limit {
            return Ok(Wait::MoreRounds(limit));
        } else if !is_due && is_ready {
            return Ok(Wait::Merge(health.words));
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
                (!all.is_empty()).then(|| of_words(health::remark(&mut all), Some(outcome)));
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
        let (is_issue, mut all) = (number == issue.number, Vec::new());
        for comment in self.forge.comments(number).await? {
            let (key, author) = (comment_key(&comment), comment.author());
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
                // On a pull request, it may yet be edited to begin with the name.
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
        let (mut reviews, mut all) = (self.forge.reviews(pull.number).await?, Vec::new());
        // spar shares the user's login, so it sees their drafts.
        reviews.retain(|review| review.state != "PENDING");
        for (review, text) in health::of_reviews(&reviews) {
            let (key, author) =
                (format!("review {}", review.id), review.user.clone().unwrap_or_default());
            match issue.handled.contains(&key) || !writers.has(&author).await? {
                true => _ = issue.handled.insert(key),
                false => {
                    all.push(Feedback { keys: vec![key], source: Source::Pull(author.login), text })
                }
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
        let (resolved, mut counted) =
            (self.forge.resolved(pull.number, &comments).await?, Vec::new());
        for one in &comments {
            match !resolved.contains(&one.thread) && writers.has(&one.comment.author()).await? {
                true => counted.push(one),
                false => _ = issue.handled.insert(line_key(one)),
            }
        }
        Ok([all, health::of_threads(&counted, &unseen)].concat())
    }

    async fn health(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        pull: &Pull,
        found: &Found,
    ) -> Result<Health> {
        let (repo, onto) = (&self.workspace.repo, self.base(found).await?);
        let (head, pushed) =
            (self.workspace.head_of(run, &pull.head.sha).await?, repo.pushed(&run.id).await?);
        let fork = repo.merge_base(&head, onto).await?.unwrap_or(onto.clone());
        let (key, mut health) = (format!("conflict {} {}", head.id, onto.id), Health::default());
        let has_conflict =
            !repo.merge(&fork, [&head, onto], ["work", "base"]).await?.conflicts.is_empty();
        if has_conflict && !issue.handled.contains(&key) {
            health.conflict = Some((key, Input::Land { onto: onto.clone(), fork: fork.clone() }));
        }
        let (mut checks, mut on_base) = (self.forge.checks(&head.id).await?, Vec::new());
        health.is_pending = checks.iter().any(|check| check.state == CiState::Pending);
        if checks.iter().any(|check| check.state == CiState::Failed) {
            let base = self.checks_of([onto, &fork]).await?;
            let is_there = |check: &CiCheck, state| {
                base.iter().any(|own| own.name == check.name && own.state == state)
            };
            for check in checks.iter_mut().filter(|check| check.state == CiState::Failed) {
                health.is_pending |= is_there(check, CiState::Pending);
                let never_ran = format!("never ran {}", check.key(&head.id));
                if is_there(check, CiState::Failed) {
                    on_base.push(check.name.clone());
                } else if issue.handled.contains(&format!("{never_ran} {:?}", check.job)) {
                    check.state = CiState::NeverRan;
                } else if !issue.handled.contains(&check.key(&head.id)) && !check.never_ran() {
                    *check = self.forge.examine(check.clone(), &head.id).await?;
                    match check.never_ran() {
                        true => _ = issue.handled.insert(format!("{never_ran} {:?}", check.job)),
                        false => health.failures.push(check.feedback(&head.id)),
                    }
                }
            }
        }
        issue.pending =
            issue.pending.take().filter(|(own, _)| health.is_pending && *own == head.id);
        if health.is_pending {
            let (_, since) = issue.pending.get_or_insert((head.id.clone(), Timestamp::now()));
            health.is_pending = Timestamp::now() < *since + CI_LIMIT;
        }
        let doubts = [
            (has_conflict, ", and it conflicts with the base"),
            (pushed != Some(head), ", and it has commits that spar has not reviewed"),
        ];
        health.words = ci_in_words(&checks, &on_base)
            + &doubts.iter().filter(|(is, _)| *is).map(|(_, words)| *words).collect::<String>();
        Ok(health)
    }

    /// CI tests the head by itself or merged with the base, so a failure may come from either of these.
    async fn checks_of(&self, [tip, fork]: [&Commit; 2]) -> Result<Vec<CiCheck>> {
        let earlier = if tip == fork { Vec::new() } else { self.forge.checks(&fork.id).await? };
        Ok([self.forge.checks(&tip.id).await?, earlier].concat())
    }
}
