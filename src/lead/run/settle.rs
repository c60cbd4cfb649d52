//! Settling a turn: its reply is checked against its request, and its edits are pinned.
//!
//! The same code settles a turn that has just ended, and one that ended while no lead was alive.

use std::time::Instant;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spar_actors::{
    secrets::redact,
    turn::{Failure, Report, Usage},
};
use spar_mailbox_schemas::{Address, Document, Letter, Message, Mode};

use super::{Done, Run, StepId, WorktreeId, WriteScope, file_name, path_of};
use crate::{
    error::Result,
    journal::{Entry, turns::Pending},
    lead::progress::{DOCUMENTS, Work},
    model::{
        git::Snapshot,
        mail::{Mail, Notice},
    },
    repo::{Wear, Worktree},
};

const MAX_REPORT: usize = 256 << 10;

/// A turn whose request has been delivered.
#[derive(Serialize, Deserialize)]
pub struct OpenTurn {
    pub step: StepId,
    pub pending: Pending,
    /// See [`Taken::shape`].
    pub shape: String,
    pub seat: WorktreeId,
    #[serde(rename = "reach")]
    pub scope: WriteScope,
    pub work: Work,
    pub attempt: u32,
    pub gate: Option<Mode>,
}

/// The journaled result of a turn.
#[derive(Serialize, Deserialize)]
pub struct Taken {
    pub reply: Result<Message, Failure>,
    pub edits: Edits,
    pub at: Timestamp,
    /// A digest of what was asked, without the ids of commits, which differ in a replay.
    pub shape: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edits {
    None,
    Document(Document, String),
    /// With the name and text of a worker's long report.
    Files(Snapshot, Option<(String, String)>),
}

impl Taken {
    pub fn failed(failure: Failure, shape: String) -> Self {
        Self { reply: Err(failure), edits: Edits::None, at: Timestamp::now(), shape }
    }
}

impl Edits {
    pub fn apply(self, work: Work) -> Work {
        match self {
            Self::None => work,
            Self::Document(document, text) => work.with_document(document, text),
            Self::Files(files, report) => {
                Work { files, reports: work.reports.into_iter().chain(report).collect(), ..work }
            }
        }
    }
}

impl OpenTurn {
    /// The mail and the entry that close this turn.
    fn close(&self, run: &str, mail: Mail, usage: Usage) -> (Mail, Entry) {
        let mail = Mail {
            attempt: self.attempt,
            gate: self.gate,
            files: Some(self.pending.folder.clone()),
            usage: Some(usage),
            latency_ms: Timestamp::now()
                .duration_since(self.pending.sent)
                .as_millis()
                .try_into()
                .ok(),
            step: Some(self.step.key.clone()),
            ..mail
        };
        (mail, Entry::close_turn(run, &self.pending.request, &usage))
    }
}

impl Run {
    /// Keeps the result of each turn that finished unseen, and writes off the rest.
    pub(in crate::lead) async fn settle_open_turns(&self) -> Result<()> {
        for open in self.journal.open_turns::<OpenTurn>(&self.job.run)? {
            match Report::recover(&open.pending.folder)
                .filter(|_| self.worktree(open.seat).exists())
            {
                Some(report) => {
                    _ = self.commit_step(&open.step, self.settle(&open, report).await?).await?
                }
                None => {
                    let notice = Mail::instead_of_reply(&open.pending.request, Notice::Abandoned);
                    let (mail, entry) = open.close(&self.job.run, notice, Usage::default());
                    self.recorder.record(vec![mail], vec![entry]).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn settle(
        &self,
        open: &OpenTurn,
        Report { reply, usage }: Report,
    ) -> Result<Done<Taken>> {
        self.permit.iter().for_each(|permit| permit.pool.spend(usage.cost_usd));
        let worktree = self.worktree(open.seat);
        let edits = match &reply {
            // What a failed turn left is put aside by the next step that needs the worktree.
            Err(Failure::Crashed(_) | Failure::TimedOut(_)) => Ok(Edits::None),
            _ if self.job.options.dry_run => Ok(Edits::None),
            _ => self.edits(open, &worktree).await?,
        };
        let reply = reply.and_then(|letter| match objection(open, &letter, &edits) {
            Some(why) => {
                Err(Failure::Malformed { raw: serde_json::json!(letter.message).to_string(), why })
            }
            None => Ok(letter),
        });
        let mut mail = vec![match &reply {
            Ok(letter) => letter.clone().into(),
            Err(failure) => Mail::instead_of_reply(&open.pending.request, notice_of(failure)),
        }];
        let reply = match reply {
            Ok(letter) => match self.void(open, &worktree, &letter.message).await? {
                Some(why) => {
                    mail.push(Mail::about(
                        &open.pending.request.to,
                        Notice::Failure { why: why.clone() },
                    ));
                    Err(Failure::Crashed(why))
                }
                None => Ok(letter.message),
            },
            Err(failure) => Err(failure),
        };
        if reply.is_ok() && usage.cost_usd.is_none() && open.pending.agent.is_some() {
            self.warn_of_unknown_cost(&open.pending.request.to).await?;
        }
        let (closing, entry) = open.close(&self.job.run, mail.remove(0), usage);
        mail.insert(0, closing);
        let value = Taken {
            reply,
            edits: edits.unwrap_or(Edits::None),
            at: Timestamp::now(),
            shape: open.shape.clone(),
        };
        Ok(Done { mail, entries: vec![entry], ..Done::quiet(value) })
    }

    async fn warn_of_unknown_cost(&self, to: &Address) -> Result<()> {
        let has_cap = self.job.limits.cost_usd.is_some()
            || self.permit.iter().any(|permit| permit.pool.has_cap());
        let Some(name) = self.agent_of(to).filter(|_| has_cap) else { return Ok(()) };
        self.warn(format!("{name} reports no cost, so the cost cap does not count its turns."))
            .await
    }

    /// The edits within the turn's reach. The inner error is the agent's fault, and goes back to it.
    async fn edits(&self, open: &OpenTurn, worktree: &Worktree) -> Result<Result<Edits, String>> {
        match open.scope {
            WriteScope::Nothing => Ok(Ok(Edits::None)),
            WriteScope::Document(document) => match worktree.attachment(&file_name(document)) {
                Ok(Some(text)) if !text.trim().is_empty() => {
                    Ok(Ok(Edits::Document(document, redact(text))))
                }
                Ok(_) => Ok(Err(format!("`{}` is missing or empty", path_of(document)))),
                Err(error) => Ok(Err(error.message)),
            },
            WriteScope::Files => {
                let before = &open.work.files.head;
                worktree.open(before).await?;
                let mut files = worktree.snapshot(before).await?;
                // An agent's own commits stay, but not in place of the branch's history.
                if files.head != *before && !self.repo.is_ancestor(before, &files.head).await? {
                    files.head = before.clone();
                }
                self.repo.pin_step(&self.job.run, &files).await?;
                Ok(Ok(Edits::Files(files, report(&open.pending.request.to, worktree))))
            }
        }
    }

    /// Why a valid reply from the critic is worth nothing.
    async fn void(
        &self,
        open: &OpenTurn,
        worktree: &Worktree,
        reply: &Message,
    ) -> Result<Option<String>> {
        if let Message::ReviewFindings(review) = reply
            && let Some(why) = review.unable.as_ref().filter(|why| !why.trim().is_empty())
        {
            return Ok(Some(format!("it was unable to review: {why}")));
        }
        if !open.seat.is_read_only() || self.job.options.dry_run {
            return Ok(None);
        }
        let same = |&document| {
            worktree
                .attachment(&file_name(document))
                .is_ok_and(|text| text.as_deref() == open.work.document(document))
        };
        let head = &open.work.files.head;
        // An agent that has removed its checkout's `.git` has changed it.
        let wear = if worktree.exists() { worktree.wear(head).await? } else { Wear::Edits };
        if wear == Wear::None {
            self.left_clean.borrow_mut().insert(open.seat, (Instant::now(), head.clone().into()));
        }
        let intact = wear != Wear::Edits && DOCUMENTS.iter().all(same);
        Ok((!intact)
            .then(|| "it changed the files that it was reviewing, so its verdict is void".into()))
    }
}

fn report(author: &Address, worktree: &Worktree) -> Option<(String, String)> {
    let Address::Worker(task) = author else { return None };
    let name = format!("report-{task}.md");
    let mut text = redact(worktree.attachment(&name).ok()??);
    if text.len() > MAX_REPORT {
        text.truncate(text.floor_char_boundary(MAX_REPORT));
        text += "\n[spar: cut at 256 KiB]\n";
    }
    Some((name, text))
}

/// Why a reply that fits its schema is still no answer.
fn objection(open: &OpenTurn, reply: &Letter, edits: &Result<Edits, String>) -> Option<String> {
    let gave_up =
        matches!(&reply.message, Message::TaskOutcome(outcome) if !outcome.status.is_done());
    let refusal = open.pending.request.check_reply(reply).err().map(|refusal| refusal.to_string());
    refusal.or_else(|| edits.as_ref().err().filter(|_| !gave_up).cloned())
}

fn notice_of(failure: &Failure) -> Notice {
    match failure {
        Failure::Malformed { raw, why } => {
            Notice::Rejected { raw: raw.clone(), error: why.clone() }
        }
        Failure::TimedOut(why) => Notice::Timeout { why: why.clone() },
        other => Notice::Failure { why: other.to_string() },
    }
}
