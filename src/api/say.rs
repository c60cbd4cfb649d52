//! Saying something to a run, in whatever state it is.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Control, ResumeOptions, Resumed, Workspace, input};
use crate::{
    engine::WORKFLOW,
    error::{Error, Result},
    journal::{Entry, Recorder, runs::RunRow},
    model::{input::Input, mail::Notice, outcome::Outcome},
    team::remark,
};

/// How long a lead may take to let go of a run that has ended.
const PATIENCE: Duration = Duration::from_secs(60);

/// Each field is the flag of `spar say` that has its name.
#[derive(Default)]
#[non_exhaustive]
pub struct SayOptions {
    /// Whether to interrupt the turn that is under way.
    pub now: bool,
    /// Whether a paused run stops again, once its document has been revised.
    pub pause: bool,
    /// What else a run that has ended is given.
    pub resume: ResumeOptions,
}

/// What became of a remark.
#[must_use]
pub enum Said {
    /// The run has a lead, and its next turn will be told.
    Journaled,
    /// The run had ended, and this process is now its lead.
    Resumed(Resumed),
}

impl Workspace {
    /// Gives `run` a remark, or its answer if it is stuck. It cannot succeed before a writing agent has
    /// acted on a remark, and the critic has seen it.
    pub async fn say(
        &self,
        run: &str,
        text: &str,
        options: SayOptions,
        control: Control,
    ) -> Result<Said> {
        let row = self.journal.find_run(Some(run))?;
        let id = &row.id;
        let job = self.job(&row.id)?;
        let text = remark::tidy(text)?;
        if job.kind.ticket().is_none()
            || job.options.replay.is_some_and(|of| of.live_from.is_none())
        {
            return Err(Error::usage(format!("run {id} has no agent that could act on a remark"))
                .hint("name the run of a ticket; `spar status` lists them"));
        }
        self.repo.require_idle()?;
        self.require_closed(id)?;
        let deadline = Instant::now() + PATIENCE;
        let lease = loop {
            if self.tell_lead(&row, &text, &options).await? {
                return Ok(Said::Journaled);
            } else if let Some(lease) = self.try_lead(id).await? {
                break lease;
            } else if Instant::now() > deadline {
                return Err(Error::failure(format!(
                    "run {id} has ended, and another spar still holds it"
                ))
                .hint(format!("nothing was said. Try again after `spar wait {id}`")));
            }
            sleep(Duration::from_millis(20)).await;
        };
        let outcome = self.journal.outcome(id)?;
        let mut inputs = vec![input::of_words(text, outcome.as_ref())];
        if options.pause {
            let paused = outcome.as_ref().and_then(Outcome::paused);
            let refusal =
                || Error::usage(format!("run {id} is not paused")).hint("leave out --pause");
            inputs.push(Input::Pause(paused.ok_or_else(refusal)?));
        }
        self.go_on(&row, lease, options.resume, inputs, control).await.map(Said::Resumed)
    }

    /// Journals the remark if the run has a lead that will see it, and says whether it has.
    async fn tell_lead(&self, row: &RunRow, text: &str, options: &SayOptions) -> Result<bool> {
        let id = &row.id;
        let _inbox = self.journal.lock_inbox(&row.id).await?;
        let row = self.journal.find_run(Some(id))?;
        if !row.state.is_live() || self.lead_of(id)?.is_none() {
            return Ok(false);
        }
        let ResumeOptions { cost_usd, tokens, allow, sandbox, .. } = &options.resume;
        let has_cap = cost_usd.is_some() || tokens.is_some();
        if options.pause || has_cap || sandbox.is_some() || !allow.is_empty() {
            return Err(Error::usage(format!(
                "run {id} is running, and can be given only a remark"
            ))
            .hint(format!("leave out the other flags, or first `spar stop {id}`")));
        } else if row.workflow != WORKFLOW {
            return Err(Error::usage(format!("another version of spar leads run {id}"))
                .hint(format!("first `spar stop {id}`")));
        }
        let remark = Input::Remark { text: text.into(), is_urgent: options.now };
        if !input::repeats(&remark, &self.journal.waiting_inputs(id)?) {
            Recorder::from_outside(&self.journal, id, Control::default().observer)?
                .record(
                    vec![Notice::Remark { text: text.into() }.into()],
                    vec![Entry::input(id, &remark)?],
                )
                .await?;
        }
        Ok(true)
    }
}
