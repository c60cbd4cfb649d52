//! The user's remarks, as turns meet them.
//!
//! A prompt is no part of a step's key, so each turn is told all that has been said by the time it starts.

use std::{cell::Cell, time::Duration};

use spar_actors::briefing::Briefing;
use spar_mailbox_schemas::{Cause, Letter, Message};

use super::{Parts, Turns};
use crate::{
    error::Result,
    inputs::text::headline,
    model::{
        mail::{Mail, Notice},
        remark::Remark,
    },
    team::{
        OnRemark, TurnContext,
        remark::{guidance, to_act_on},
    },
};

/// How often a turn under way looks for a remark that interrupts it.
const POLL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Remarks {
    /// The number of the newest that an agent has been told, or that was there before this lead.
    told: Cell<i64>,
    acted_on: Cell<usize>,
}

/// What one turn is told.
pub struct Told {
    pub briefing: Briefing,
    /// The numbers of the remarks that it is to act on, and of the newest of all.
    pub to_act_on: Vec<i64>,
    pub newest: i64,
}

impl Turns {
    pub(super) async fn tell(&self, request: &Letter, context: &TurnContext) -> Result<Told> {
        let to = &request.to;
        let Parts { job, journal, recorder, .. } = &self.parts;
        let recorded = job.options.replay.as_ref().map(|replay| journal.remarks(&replay.of));
        let mut remarks = recorded.transpose()?.unwrap_or_default();
        for remark in &mut remarks {
            remark.waiting = false;
        }
        remarks.extend(journal.remarks(&job.run)?);
        let acts = context.on_remark == OnRemark::Act;
        let waiting: Vec<_> = remarks.iter().filter(|remark| remark.waiting).collect();
        let mut briefing = context.briefing.clone();
        // Each is pasted once: in the request, as a fact to act on, or else with the user's other words.
        let asked = match &request.message {
            Message::ReviseRequest(revise) if revise.cause == Some(Cause::Remark) => {
                &*revise.findings
            }
            _ => &[],
        };
        let is_asked = |remark: &Remark| asked.iter().any(|finding| finding.issue == remark.text);
        let (new, old): (Vec<_>, Vec<_>) =
            remarks.iter().filter(|it| !is_asked(it)).cloned().partition(|it| acts && it.waiting);
        briefing.guidance = guidance(briefing.guidance, &old);
        briefing.facts.extend(to_act_on(&new));
        for remark in
            waiting.iter().filter(|remark| acts || remark.number > self.remarks.told.get())
        {
            let text = format!("gets your remark: {}", headline(&remark.text, 200));
            recorder.post(Mail::about(to, Notice::Schedule { text })).await?;
        }
        let newest = remarks.iter().map(|remark| remark.number).max().unwrap_or_default();
        self.remarks.told.update(|told| told.max(newest));
        let to_act_on = waiting.iter().filter(|_| acts).map(|remark| remark.number).collect();
        Ok(Told { briefing, to_act_on, newest })
    }

    /// Returns when there is a remark after `newest` that is not to wait.
    pub(super) async fn urgent_remark(&self, newest: i64) {
        let Parts { job, journal, .. } = &self.parts;
        loop {
            // A journal that cannot be read fails the turn's own end.
            let version = journal.version();
            let waiting = journal.waiting_remarks(&job.run).unwrap_or_default();
            if waiting.iter().any(|remark| remark.is_urgent && remark.number > newest) {
                return;
            }
            journal.changed(version, POLL).await;
        }
    }

    /// Says whether a remark has come that no agent has been told of. Each counts once.
    pub fn take_untold_remark(&self) -> Result<bool> {
        let waiting = self.parts.journal.waiting_remarks(&self.parts.job.run)?;
        let newest = waiting.last().map_or(0, |remark| remark.number);
        Ok(self.remarks.told.replace(self.remarks.told.get().max(newest)) < newest)
    }

    /// How many remarks the turns that the workflow has passed have acted on.
    pub fn remarks_acted_on(&self) -> usize {
        self.remarks.acted_on.get()
    }

    pub fn count_remarks(&self, acted_on: usize) {
        self.remarks.acted_on.update(|count| count + acted_on);
    }
}
