//! Leading an issue's run: starting it, resuming it, and taking its result.

use std::time::Duration;

use jiff::Timestamp;
use tokio::{task::spawn_local, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{Daemon, Found, News, Team, wait::Wait};
use crate::{
    api::{Control, ResumeOptions, Resumed, Run},
    batch::Scheduler,
    error::{Error, ErrorKind, Result},
    journal::{Entry, runs::RunRow},
    model::{
        followed::Followed,
        forge::Pull,
        input::Input,
        outcome::{Outcome, State},
    },
};

/// How long a run waits after an error or a refusal.
const BACK_OFF: Duration = Duration::from_mins(15);
/// How often an error is paid for again before a person is asked.
const RETRIES: u32 = 2;

impl Daemon<'_> {
    /// A place for one more team, or what keeps it from starting.
    pub(super) fn admit(&self) -> Result<Control, Wait> {
        let Scheduler { quota, control } = self.scheduler;
        if let Some(shortfall) = quota.shortfall() {
            return Err(Wait::Money(shortfall));
        }
        let permit = quota.try_admit().ok_or(Wait::FreeTeam)?;
        Ok(Control {
            permit: Some(permit.into()),
            cancel: control.cancel.child_token(),
            ..control.clone()
        })
    }

    pub(super) fn lead(&self, number: u64, run: Run, cancel: CancellationToken) {
        let teams = self.teams.clone();
        let ended = self.ended.clone();
        teams.borrow_mut().insert(number, Team { cancel, result: None });
        spawn_local(async move {
            let result = Box::pin(run.lead()).await;
            teams.borrow_mut().entry(number).and_modify(|team| team.result = Some(result));
            ended.notify_one();
        });
    }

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
                    self.back_off(issue, Error::failure(reason), self.interval());
                } else if outcome.result.is_final() {
                    issue.retries = 0;
                    issue.retry_at = None;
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

    /// Resumes `run` if it is unfinished. Otherwise answers its last round, and begins the next if one is due.
    pub(super) async fn go_on(
        &self,
        issue: &mut Followed,
        run: &RunRow,
        outcome: Option<Outcome>,
        pull: Option<&Pull>,
        found: &Found,
    ) -> Result<Wait> {
        let has_input = !self.journal().waiting_inputs(&run.id)?.is_empty();
        let is_unfinished = match &outcome {
            None => true,
            Some(outcome) if is_unsent(outcome) => true,
            Some(Outcome { result: State::Interrupted, .. }) => !issue.is_stopped,
            Some(Outcome { result: State::Error, .. }) if issue.retries < RETRIES => {
                let is_due =
                    *issue.retry_at.get_or_insert(Timestamp::now() + BACK_OFF) <= Timestamp::now();
                if is_due && self.admit().is_ok() {
                    issue.retries += 1;
                    issue.retry_at = None;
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
                // At once, so that no other daemon would answer the same again.
                if !self.claim(issue).await? || issue.item.is_none() {
                    return Ok(Wait::OtherDaemon);
                }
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
    ) -> Result<Wait> {
        let control = match self.admit() {
            Ok(control) => control,
            Err(wait) => return Ok(wait),
        };
        let Some(lease) = self.workspace.try_lead(&run.id).await? else {
            return Ok(Wait::Run);
        };
        let adopted = match pull {
            Some(_) => self.workspace.adopt(run, self.base(found).await?).await?,
            None => Vec::new(),
        };
        let inputs: Vec<_> = adopted.into_iter().chain(begin(issue)).collect();
        issue.is_stopped = false;
        issue.has_asked = false;
        // In one commit, so that feedback is neither lost nor passed on twice.
        let entries = inputs
            .iter()
            .map(|input| Entry::input(&run.id, input))
            .chain([Ok(Entry::issue(issue))]);
        self.journal().writer()?.write(entries.collect::<Result<Vec<_>>>()?).await?;
        let sandbox = self.config.sandbox_for_resuming();
        match self
            .workspace
            .go_on(
                run,
                lease,
                ResumeOptions { sandbox, ..ResumeOptions::default() },
                Vec::new(),
                control.clone(),
            )
            .await
        {
            Ok(Resumed::Running(run)) => self.lead(issue.number, *run, control.cancel),
            Ok(Resumed::Finished(_)) => {}
            Err(error) => return Ok(self.refused(issue, error)),
        }
        Ok(Wait::Run)
    }

    /// No agent was paid, so it is tried again and again.
    pub(super) fn refused(&self, issue: &Followed, error: Error) -> Wait {
        (self.tell)(News::Trouble(&error.clone().at(format_args!("#{}", issue.number))));
        let time = if error.kind == ErrorKind::Usage { BACK_OFF } else { self.interval() };
        self.back_off(issue, error.clone(), time);
        Wait::Refused(error)
    }

    /// Has `issue` wait before something that cost nothing and failed is tried again.
    fn back_off(&self, issue: &Followed, error: Error, time: Duration) {
        // With `--once`, that is for the next command.
        let time = if self.settings.once { Duration::from_hours(24) } else { time };
        self.back_offs.borrow_mut().insert(issue.number, (Instant::now() + time, error));
    }
}

/// Whether the work passed, and only sending it failed.
fn is_unsent(outcome: &Outcome) -> bool {
    outcome.result == State::Error && outcome.unsent
}
