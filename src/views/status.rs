//! Where each run stands, and who is waiting on whom.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use spar_actors::turn::files;
use spar_mailbox_schemas::{Address, Document, Kind, Message, Mode, display_as_json};

use super::{
    terminal::{self, Paint, Tone, dollars, local, span},
    trail::end_of,
};
use crate::{
    error::Result,
    inputs::text::headline,
    journal::{
        Journal,
        runs::{ActorRow, RunRow},
        turns::Pending,
    },
    model::{
        followed::Followed,
        mail::{Body, Envelope, Notice},
        outcome::State,
        review::Verdict,
        stop::StopReason,
    },
};

/// How much of a transcript's end is searched for what the agent is doing.
const GLIMPSE: u64 = 64 << 10;

#[derive(Serialize)]
pub struct RunStatus {
    pub run: String,
    pub ticket: String,
    pub state: State,
    /// The document that an interrupted run has stopped at, as the user asked.
    pub paused: Option<Document>,
    /// The branch that its latest work has been landed on.
    pub landed: Option<String>,
    /// The remarks that no writing agent has acted on yet.
    pub remarks: Vec<String>,
    /// Of a review that has ended.
    pub verdict: Option<Verdict>,
    pub actors: Vec<ActorRow>,
    pub branch: Option<String>,
    pub started: Timestamp,
    pub gate: Option<Mode>,
    pub round: Option<u32>,
    pub cost_usd: Option<f64>,
    /// The requests that have no reply in the journal yet.
    pub open: Vec<OpenMessage>,
    /// What else the lead is waiting for: a check, or a time.
    pub waiting_for: Option<String>,
    /// The address of its issue, if a daemon follows that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<String>,
}

#[derive(Serialize)]
pub struct OpenMessage {
    pub id: uuid::Uuid,
    #[serde(rename = "type")]
    pub tag: &'static str,
    pub from: Address,
    pub to: Address,
    pub state: Delivery,
    pub waited_seconds: u64,
    /// The last thing that the agent's transcript shows.
    pub doing: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Queued,
    Delivered,
    /// The actor has a reply, which the lead has yet to take.
    Answered,
}

display_as_json!(Delivery);

fn since(time: Timestamp) -> Duration {
    Timestamp::now().duration_since(time).try_into().unwrap_or_default()
}

impl From<Pending> for OpenMessage {
    fn from(Pending { request, folder, sent, agent }: Pending) -> Self {
        let state = match [files::REPORT, files::PROMPT].map(|name| folder.join(name).exists()) {
            [true, _] => Delivery::Answered,
            [_, true] => Delivery::Delivered,
            _ => Delivery::Queued,
        };
        let glimpse = |name| {
            end_of(&folder.join(name), GLIMPSE).lines().rev().find_map(|line| agent?.glimpse(line))
        };
        Self {
            id: request.id,
            tag: request.message.kind().tag(),
            from: request.from,
            to: request.to,
            state,
            waited_seconds: since(sent).as_secs(),
            doing: glimpse(files::STDOUT)
                .or_else(|| glimpse(files::STDERR))
                .map(|text| headline(&text, 100)),
        }
    }
}

impl OpenMessage {
    pub fn waited(&self) -> String {
        if self.waited_seconds < 10 {
            format!("{}s", self.waited_seconds)
        } else {
            span(Duration::from_secs(self.waited_seconds))
        }
    }
}

impl RunStatus {
    pub fn read(journal: &Journal, row: RunRow) -> Result<Self> {
        let id = &row.id;
        let gate = journal.last_mail(id)?.and_then(|last| last.mail.gate);
        let [landed, resumed] =
            ["supervision.landed", "supervision.resume"].map(|tag| journal.last_of_type(id, tag));
        let resumed = resumed?.map_or(0, |last| last.seq);
        let landed = match landed?.filter(|last| last.seq > resumed).map(|last| last.mail.message) {
            Some(Body::Notice(Notice::Landed(landed))) => Some(landed.branch),
            _ => None,
        };
        let round = match journal
            .last_of_type(id, Kind::ReviewRequest.tag())?
            .map(|last| last.mail.message)
        {
            Some(Body::Message(Message::ReviewRequest(request))) if Some(request.mode) == gate => {
                Some(request.round)
            }
            _ => None,
        };
        let awaited = match row.state {
            State::Waiting => journal.last_of_type(id, "supervision.wait")?,
            State::Running => {
                let ended =
                    journal.last_of_type(id, "supervision.check")?.map_or(0, |last| last.seq);
                let started = journal.last_of_type(id, "supervision.check_start")?;
                // Other tasks' mail may have come since a check started.
                started.filter(|start| start.seq > ended.max(resumed)).or(journal.last_mail(id)?)
            }
            _ => None,
        };
        let waiting_for = awaited.and_then(|Envelope { at, mail, .. }| match mail.message {
            Body::Notice(Notice::Wait { until, why }) => {
                Some(format!("waiting until {} ({why})", local(until, "%a %H:%M:%S")))
            }
            Body::Notice(Notice::CheckStart { name, .. }) => {
                Some(format!("has waited {} on the {name} check", span(since(at))))
            }
            _ => None,
        });
        let (issue, awaited) =
            journal.issue_of(id)?.map(|issue| (issue.address, issue.waiting)).unzip();
        let waiting_for = waiting_for.or(awaited.filter(|_| !row.state.is_live()));
        Ok(Self {
            issue,
            paused: if let Some(StopReason::Paused(document)) = journal.reason(id)? {
                Some(document)
            } else {
                None
            },
            remarks: journal.waiting_remarks(id)?.into_iter().map(|remark| remark.text).collect(),
            landed,
            actors: journal.actors(id)?,
            verdict: journal.verdict(id)?,
            cost_usd: journal.bill(id)?.total.cost_usd,
            open: journal.pending(id)?.into_iter().map(Into::into).collect(),
            run: row.id,
            ticket: row.ticket,
            state: row.state,
            branch: row.branch,
            started: row.started,
            gate,
            round,
            waiting_for,
        })
    }

    /// Its state, or a better word where there is one. A review or a `verify` that found something is not stuck.
    pub fn standing(&self) -> String {
        match self {
            Self { verdict: Some(verdict), .. } => verdict.to_string(),
            Self { paused: Some(_), .. } => "paused".into(),
            Self { landed: Some(_), .. } => "landed".into(),
            Self { state: State::Stuck, branch: None, .. } => "failed".into(),
            Self { state, .. } => state.to_string(),
        }
    }

    /// Such as `diff 2`.
    pub fn position(&self) -> String {
        let round = self.round.map(|round| format!(" {round}")).unwrap_or_default();
        self.gate.map_or("-".into(), |gate| format!("{gate}{round}"))
    }

    pub fn cost(&self) -> String {
        self.cost_usd.map_or("-".into(), dollars)
    }

    fn waits(&self) -> impl Iterator<Item = String> {
        let open = self.open.iter().filter(|_| self.state.is_live()).map(|open| {
            let doing = open.doing.as_ref().map(|doing| format!(": {doing}")).unwrap_or_default();
            format!(
                "{} has waited {} on {} ({}, {}){doing}",
                open.from,
                open.waited(),
                open.to,
                open.tag,
                open.state
            )
        });
        let remarks =
            self.remarks.iter().map(|text| format!("not yet acted on: {}", headline(text, 100)));
        open.chain(remarks)
            .chain(self.waiting_for.iter().map(|what| format!("lead {}", headline(what, 160))))
    }
}

pub fn issue_lines(issues: &[Followed]) -> String {
    let line = |issue: &Followed| {
        format!("#{}: spar {}\n", issue.number, Paint::Stdout.text(Tone::Accent, &issue.waiting))
    };
    issues.iter().map(line).collect()
}

pub fn table(runs: &[RunStatus]) -> String {
    if runs.is_empty() {
        return "No runs yet. Start one with `spar run TICKET`.\n".into();
    }
    let paint = Paint::Stdout;
    let cells = |run: &RunStatus| {
        [
            paint.text(Tone::Plain, &run.run),
            paint.text(Tone::Strong, headline(&run.ticket, 32)),
            paint.text(run.state.into(), run.standing()),
            run.position(),
            run.cost(),
            local(run.started, "%b %d %H:%M"),
            paint.text(Tone::Plain, run.branch.as_deref().unwrap_or("-")),
        ]
    };
    let header = ["RUN", "TICKET", "STATE", "GATE", "COST", "STARTED", "BRANCH"];
    let mut lines = terminal::table(paint, header, runs.iter().map(cells).collect());
    let mut text = lines.remove(0);
    for (run, line) in runs.iter().zip(lines) {
        text += &line;
        text.extend(run.waits().map(|wait| format!("  {}\n", paint.text(Tone::Accent, wait))));
    }
    text
}
