//! What is due for one issue.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Daemon, Found, News};
use crate::{
    api::{ResumeOptions, Resumed},
    error::{Error, Result},
    forge::Reference,
    journal::{Entry, runs::RunRow},
    model::{
        followed::Followed,
        forge::{Issue, Pull},
        input::Input,
        outcome::{Outcome, State},
    },
};

/// How long a run rests after an error or a refusal.
const REST: Duration = Duration::from_mins(15);
/// How often an error is paid for again before a person is asked.
const RETRIES: u32 = 2;
const ELSEWHERE: &str = "leaves it to another daemon";

/// Where an issue stands.
pub struct Standing {
    /// It follows the word "spar".
    pub waiting: String,
    /// A question, or why no run can start.
    pub detail: Option<String>,
    /// Whether the issue gets a comment for this, if it has none.
    pub is_public: bool,
}

impl Standing {
    pub fn new(waiting: impl Into<String>) -> Self {
        Self { waiting: waiting.into(), detail: None, is_public: true }
    }

    pub fn silent(waiting: impl Into<String>) -> Self {
        Self { is_public: false, ..Self::new(waiting) }
    }

    pub fn working() -> Self {
        Self::new("is working on this")
    }

    pub fn elsewhere() -> Self {
        Self::silent(ELSEWHERE)
    }

    pub fn is_elsewhere(&self) -> bool {
        self.waiting == ELSEWHERE
    }

    pub fn with(self, detail: String) -> Self {
        Self { detail: Some(detail), ..self }
    }
}

impl Daemon<'_> {
    /// Takes the result of the issue's run, if that has ended.
    pub(super) async fn collect(&self, issue: &mut Followed) -> Result<()> {
        let has_ended =
            self.teams.borrow().get(&issue.number).is_some_and(|team| team.result.is_some());
        let Some(team) = has_ended.then(|| self.teams.borrow_mut().remove(&issue.number)).flatten()
        else {
            return Ok(());
        };
        match team.result {
            Some(Ok(outcome)) => {
                (self.tell)(News::Ended(&outcome));
                let is_ours = team.cancel.is_cancelled() && issue.is_withdrawn;
                issue.is_stopped = outcome.result == State::Interrupted
                    && !is_ours
                    && self.scheduler.quota.shortfall().is_none();
                if is_unsent(&outcome) {
                    let reason =
                        outcome.reason.map(|reason| reason.to_string()).unwrap_or_default();
                    self.rest(issue, Error::failure(reason), self.interval());
                } else if outcome.result.is_final() {
                    (issue.retries, issue.retry_at) = (0, None);
                }
                self.save(issue).await
            }
            Some(Err(error)) => {
                self.refused(issue, error);
                Ok(())
            }
            None => Ok(()),
        }
    }

    pub(super) async fn follow(&self, issue: &mut Followed, found: &Found) -> Result<()> {
        let listed = found.issues.iter().find(|listed| listed.number == issue.number);
        let has_stopped = issue.is_withdrawn && issue.waiting != Standing::working().waiting;
        if listed.is_none() && has_stopped && (issue.is_over || issue.pull.is_none()) {
            return Ok(());
        }
        let before = issue.clone();
        let standing = self.advance(issue, listed, found).await?;
        issue.waiting.clone_from(&standing.waiting);
        if issue.waiting != before.waiting {
            (self.tell)(News::Waiting(issue));
        }
        self.show(issue, &standing).await?;
        if *issue == before { Ok(()) } else { self.save(issue).await }
    }

    async fn advance(
        &self,
        issue: &mut Followed,
        listed: Option<&Issue>,
        found: &Found,
    ) -> Result<Standing> {
        let run = self.run_of(issue)?;
        let outcome =
            run.as_ref().map(|run| self.journal().outcome(&run.id)).transpose()?.flatten();
        let opened =
            outcome.as_ref().and_then(|outcome| Reference::parse(outcome.pull_request.as_ref()?));
        issue.pull = issue.pull.or(opened.map(|opened| opened.number));
        let pull = match issue.pull.filter(|_| !issue.is_over) {
            Some(number) => Some(match found.pulls.iter().find(|pull| pull.number == number) {
                Some(pull) => pull.clone(),
                None => self.forge.pull(number).await?,
            }),
            None => None,
        };
        let is_closed = pull.as_ref().is_some_and(|pull| !pull.is_open());
        let is_lost =
            run.is_some() && listed.is_some() && !issue.is_over && !self.hold(issue).await?;
        if let Some(team) = self.teams.borrow().get(&issue.number) {
            if listed.is_none() || is_closed || is_lost {
                team.cancel.cancel();
                issue.is_withdrawn = true;
            }
            return Ok(if is_lost { Standing::elsewhere() } else { Standing::working() });
        }
        if let Some(pull) = pull.as_ref().filter(|_| is_closed) {
            self.clean_up(pull, run.as_ref()).await?;
            (issue.is_over, issue.is_withdrawn) = (true, false);
            issue.waiting = if pull.merged_at.is_some() {
                "has finished: the pull request was merged"
            } else {
                "has stopped: the pull request was closed"
            }
            .into();
        }
        let Some(listed) = listed else {
            if issue.is_over || issue.pull.is_none() {
                self.release(issue).await?;
            }
            issue.is_withdrawn = true;
            return Ok(Standing::silent(if issue.is_over {
                &issue.waiting
            } else {
                "has stopped: the issue was closed, or its label removed"
            }));
        };
        if is_lost {
            return Ok(Standing::elsewhere());
        }
        if run.is_some() || issue.is_over {
            self.note_new_label(issue, listed).await?;
        }
        if let Some((_, error)) =
            self.rests.borrow().get(&issue.number).filter(|(until, _)| Instant::now() < *until)
        {
            return Ok(refusal(error));
        }
        match self.run_of(issue)? {
            _ if issue.is_over => Ok(Standing::silent(&issue.waiting)),
            None if issue.pull.is_some() => Ok(Standing::new(
                "has no record of this run any more, and leaves the pull request to a person",
            )),
            None => {
                issue.is_withdrawn = false;
                self.take(issue, listed, found).await
            }
            Some(_) if issue.is_withdrawn => Ok(Standing::silent(
                "has stopped, until someone with write access adds the label again",
            )),
            Some(run) if self.workspace.lead_of(&run.id)?.is_some() => Ok(Standing::working()),
            Some(run) => self.go_on(issue, &run, outcome, pull.as_ref(), found).await,
        }
    }

    /// A label that is added again gives a fresh start: new rounds for an open pull request, and else a new run.
    async fn note_new_label(&self, issue: &mut Followed, listed: &Issue) -> Result<()> {
        let is_new = |event: &crate::model::forge::Event| {
            event.id > issue.labelled && event.added_label.is_some()
        };
        // As when the issue was closed, and opened again.
        if !self.forge.events(issue.number).await?.iter().any(is_new) {
            issue.is_withdrawn = false;
            return Ok(());
        }
        let Some(labelled) = self.labelling(listed).await?.map(|labelling| labelling.event.id)
        else {
            return Ok(());
        };
        issue.is_withdrawn = false;
        if labelled != issue.labelled {
            self.rests.borrow_mut().remove(&issue.number);
            let fresh = Followed {
                labelled,
                rounds: 0,
                retries: 0,
                retry_at: None,
                is_stopped: false,
                ..issue.clone()
            };
            let is_same = self.is_as_it_was(issue, listed)?;
            *issue = match !issue.is_over && (issue.pull.is_some() || is_same) {
                true => fresh,
                false => Followed {
                    item: None,
                    pull: None,
                    is_over: false,
                    round: None,
                    has_asked: false,
                    ..fresh
                },
            };
        }
        Ok(())
    }

    /// Whether its run's ticket is still what the issue says, so that the paid turns count.
    fn is_as_it_was(&self, issue: &Followed, listed: &Issue) -> Result<bool> {
        let Some(run) = self.run_of(issue)? else { return Ok(false) };
        let (job, now) = (
            self.journal().job(&run.id)?,
            crate::forge::ticket_of(&*self.forge, listed.clone(), &[])?,
        );
        Ok(job.kind.text().split("\n## Comment by ").next() == Some(&now.text))
    }

    async fn go_on(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        outcome: Option<Outcome>,
        pull: Option<&Pull>,
        found: &Found,
    ) -> Result<Standing> {
        let has_input = !self.journal().waiting_inputs(&run.id)?.is_empty();
        let is_unfinished = match &outcome {
            None => true,
            Some(outcome) if is_unsent(outcome) => true,
            Some(Outcome { result: State::Interrupted, .. }) => !issue.is_stopped,
            Some(Outcome { result: State::Error, .. }) if issue.retries < RETRIES => {
                let is_due =
                    *issue.retry_at.get_or_insert(Timestamp::now() + REST) <= Timestamp::now();
                if is_due && self.admit().is_ok() {
                    (issue.retries, issue.retry_at) = (issue.retries + 1, None);
                }
                is_due
            }
            Some(Outcome { result: State::Success, .. }) => has_input,
            Some(_) => false,
        };
        // After a kill, a round may be journaled and not begun.
        let is_due = is_unfinished || (has_input && self.is_unbegun(issue, run)?);
        match outcome.filter(|_| !is_due) {
            Some(outcome) => {
                self.answer(issue, run, &outcome).await?;
                self.next_round(issue, run, &outcome, pull, found).await
            }
            None => self.resume(issue, run, pull, found, |_| Vec::new()).await,
        }
    }

    fn is_unbegun(&self, issue: &Followed, run: &RunRow) -> Result<bool> {
        let ended =
            self.journal().last_of_type(&run.id, "supervision.end")?.map_or(0, |end| end.seq);
        Ok(issue.round.as_ref().is_some_and(|round| round.after >= ended))
    }

    /// Leads `run` again, with a person's pushes. `begin` changes `issue` for that, and gives the inputs.
    pub(super) async fn resume(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        pull: Option<&Pull>,
        found: &Found,
        begin: impl FnOnce(&mut Followed) -> Vec<Input>,
    ) -> Result<Standing> {
        let control = match self.admit() {
            Ok(control) => control,
            Err(why) => return Ok(Standing::new(why)),
        };
        let Some(lease) = self.workspace.take_over(&run.id).await? else {
            return Ok(Standing::working());
        };
        let adopted = match pull {
            Some(_) => self.workspace.adopt(run, self.base(found).await?).await?,
            None => Vec::new(),
        };
        let inputs: Vec<_> = adopted.into_iter().chain(begin(issue)).collect();
        (issue.is_stopped, issue.has_asked) = (false, false);
        // In one commit, so that feedback is neither lost nor passed on twice.
        let entries = inputs
            .iter()
            .map(|input| Entry::input(&run.id, input))
            .chain([Ok(Entry::issue(issue))]);
        self.journal().writer()?.write(entries.collect::<Result<Vec<_>>>()?).await?;
        match self
            .workspace
            .go_on(run, lease, ResumeOptions::default(), Vec::new(), control.clone())
            .await
        {
            Ok(Resumed::Running(run)) => self.lead(issue.number, *run, control.cancel),
            Ok(Resumed::Finished(_)) => {}
            Err(error) => return Ok(self.refused(issue, error)),
        }
        Ok(Standing::working())
    }

    /// No agent was paid, so it is tried again and again.
    pub(super) fn refused(&self, issue: &Followed, error: Error) -> Standing {
        (self.tell)(News::Trouble(&error.clone().at(format_args!("#{}", issue.number))));
        let (standing, time) = (
            refusal(&error),
            if error.kind == crate::ErrorKind::Usage { REST } else { self.interval() },
        );
        self.rest(issue, error, time);
        standing
    }

    /// Its work is in the base now, so its branches and its worktree can go.
    async fn clean_up(&self, pull: &Pull, run: Option<&RunRow>) -> Result<()> {
        let Some((run, branch)) = run
            .and_then(|run| Some((run, run.branch.as_ref()?)))
            .filter(|_| pull.merged_at.is_some())
        else {
            return Ok(());
        };
        let repo = &self.workspace.repo;
        repo.delete_remote_branch(&self.destination.remote, branch, &pull.head.sha).await?;
        let (tip, pushed) = (repo.tip(branch).await?, repo.pushed(&run.id).await?);
        self.workspace.tidy_run(run).await?;
        match tip.filter(|tip| *tip.id == *pull.head.sha || pushed.as_ref() == Some(tip)) {
            Some(tip) if repo.holder(branch).await?.is_none() => {
                repo.delete_branch(branch, &tip).await
            }
            _ => Ok(()),
        }
    }

    pub(super) fn run_of(&self, issue: &Followed) -> Result<Option<RunRow>> {
        Ok(issue.item.as_ref().map(|item| self.journal().run_of_item(item)).transpose()?.flatten())
    }
}

fn refusal(error: &Error) -> Standing {
    Standing::new("cannot go on yet, and will try again").with(error.to_string())
}

/// Whether the work passed, and only sending it failed.
fn is_unsent(outcome: &Outcome) -> bool {
    outcome.result == State::Error && outcome.unsent
}
