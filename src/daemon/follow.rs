//! What is due for one issue.

use tokio::time::Instant;

use super::{Daemon, Found, News, wait::Wait};
use crate::{
    clean::Cleaner,
    error::Result,
    forge::{Reference, ticket_of},
    model::{
        followed::Followed,
        forge::{Event, Issue, Pull},
    },
    publish,
};

impl Daemon<'_> {
    pub(super) async fn follow(&self, issue: &mut Followed, found: &Found) -> Result<()> {
        let listed = found.issues.iter().find(|listed| listed.number == issue.number);
        if listed.is_none() && issue.is_released {
            return Ok(());
        }
        let before = issue.clone();
        issue.is_released = false;
        let wait = self.advance(issue, listed, found).await?;
        if let Wait::FreeTeam = wait {
            self.queued.borrow_mut().insert(issue.number);
        }
        issue.waiting = wait.to_string();
        if issue.waiting != before.waiting {
            (self.tell)(News::Waiting(issue));
        }
        self.show(issue, &wait).await?;
        if *issue == before { Ok(()) } else { self.save(issue).await }
    }

    /// `listed` is the issue, if it is open and has its label.
    async fn advance(
        &self,
        issue: &mut Followed,
        listed: Option<&Issue>,
        found: &Found,
    ) -> Result<Wait> {
        let run = self.journal().run_of_issue(issue)?;
        let outcome = run.as_ref().map_or(Ok(None), |run| self.journal().outcome(&run.id))?;
        let opened =
            outcome.as_ref().and_then(|outcome| Reference::parse(outcome.pull_request.as_ref()?));
        issue.pull = issue.pull.or(opened.map(|opened| opened.number));
        let is_lost =
            run.is_some() && listed.is_some() && !issue.is_over && !self.claim(issue).await?;
        let pull = self.pull(issue, found).await?;
        let closed = pull.as_ref().filter(|pull| !pull.is_open());
        if let Some(team) = self.teams.borrow().get(&issue.number) {
            if listed.is_none() || closed.is_some() || is_lost || issue.item.is_none() {
                team.cancel.cancel();
                issue.is_withdrawn = true;
            }
            return Ok(if is_lost { Wait::OtherDaemon } else { Wait::Run });
        }
        if let Some(pull) = closed {
            issue.is_over = true;
            issue.is_merged = pull.merged_at.is_some();
            issue.is_withdrawn = false;
            if issue.is_merged {
                self.clean_up(issue, pull).await?;
            }
        }
        let Some(listed) = listed else {
            if issue.is_over || issue.pull.is_none() {
                self.release(issue).await?;
            }
            issue.is_withdrawn = true;
            return Ok(if issue.is_over {
                Wait::Over { is_merged: issue.is_merged }
            } else {
                Wait::Unlabelled
            });
        };
        if run.is_some() || issue.is_over {
            self.note_new_label(issue, listed).await?;
        }
        if is_lost && issue.item.is_some() && !issue.is_over {
            return Ok(Wait::OtherDaemon);
        }
        if let Some((_, error)) =
            self.back_offs.borrow().get(&issue.number).filter(|(until, _)| Instant::now() < *until)
        {
            return Ok(Wait::Refused(error.clone()));
        }
        match self.journal().run_of_issue(issue)? {
            _ if issue.is_over => Ok(Wait::Over { is_merged: issue.is_merged }),
            None => {
                issue.is_withdrawn = false;
                self.take(issue, listed, found).await
            }
            Some(_) if issue.is_withdrawn => Ok(Wait::WriterToLabelAgain),
            Some(run) if self.workspace.lead_of(&run.id)?.is_some() => Ok(Wait::Run),
            Some(run) => self.go_on(issue, &run, outcome, pull.as_ref(), found).await,
        }
    }

    /// Unless its end has been noted already.
    async fn pull(&self, issue: &Followed, found: &Found) -> Result<Option<Pull>> {
        let Some(number) = issue.pull.filter(|_| !issue.is_over) else { return Ok(None) };
        match found.pulls.iter().find(|pull| pull.number == number) {
            Some(pull) => Ok(Some(pull.clone())),
            None => self.pull_numbered(number).await.map(Some),
        }
    }

    /// A label that is added again gives a fresh start: new rounds for an open pull request, and else a new run.
    async fn note_new_label(&self, issue: &mut Followed, listed: &Issue) -> Result<()> {
        let is_new = |event: &Event| event.id > issue.labelled && event.added_label.is_some();
        // A new event may mean that the issue was closed, and opened again.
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
            self.back_offs.borrow_mut().remove(&issue.number);
            let fresh = Followed {
                labelled,
                rounds: 0,
                retries: 0,
                retry_at: None,
                is_stopped: false,
                ..issue.clone()
            };
            let is_same = self.is_as_it_was(issue, listed)?;
            *issue = if !issue.is_over && (issue.pull.is_some() || is_same) {
                fresh
            } else {
                Followed {
                    item: None,
                    branch: None,
                    pull: None,
                    is_over: false,
                    round: None,
                    has_asked: false,
                    ..fresh
                }
            };
        }
        Ok(())
    }

    /// Whether its run's ticket is still what the issue says, so that the paid turns count.
    fn is_as_it_was(&self, issue: &Followed, listed: &Issue) -> Result<bool> {
        let Some(run) = self.journal().run_of_issue(issue)? else { return Ok(false) };
        let job = self.journal().job(&run.id)?;
        let now = ticket_of(&*self.forge, listed.clone(), &[])?;
        Ok(job.kind.text().split("\n## Comment by ").next() == Some(&now.text))
    }

    /// The work of `pull` is in the base now, so its branches and its run's folder can go.
    async fn clean_up(&self, issue: &Followed, pull: &Pull) -> Result<()> {
        let Some(run) = self.journal().run_of_issue(issue)? else { return Ok(()) };
        let repo = &self.workspace.repo;
        let job = self.journal().job(&run.id)?;
        let Some((branch, theirs)) = job.branch.as_deref().zip(job.remote_branch()) else {
            return Ok(());
        };
        publish::delete_branch(repo, &self.destination.remote, theirs, &pull.head.sha).await?;
        let tip = repo.tip(branch).await?;
        let pushed = repo.pushed(&run.id).await?;
        Cleaner { workspace: self.workspace }.tidy_run(&run).await?;
        match tip.filter(|tip| *tip.id == *pull.head.sha || pushed.as_ref() == Some(tip)) {
            Some(tip) if repo.holder(branch).await?.is_none() => {
                repo.delete_branch(branch, &tip).await
            }
            _ => Ok(()),
        }
    }
}
