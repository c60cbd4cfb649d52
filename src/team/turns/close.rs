//! Closing a turn: its reply is checked against its request, and its edits are pinned.
//!
//! The same code closes a turn that has just ended, and one that ended while no lead was alive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spar_actors::turn::{Controls, Failure, Report};
use spar_mailbox_schemas::{Letter, Message, Mode};

use super::{Parts, Turns, ignored};
use crate::{
    ecosystems::source::is_lock,
    error::Result,
    inputs::text::headline,
    journal::{Done, Entry, turns::Pending},
    model::{
        cost::{Prices, TurnCost, round_cost},
        mail::{Mail, Notice},
        step::StepId,
        work::Work,
    },
    team::{
        context::WriteScope,
        taken::{Edits, Taken},
    },
    worktrees::WorktreeId,
};

/// A turn whose request has been delivered.
#[derive(Serialize, Deserialize)]
pub struct OpenTurn {
    pub step: StepId,
    pub pending: Pending,
    /// See [`Taken::replay_key`].
    #[serde(rename = "shape")]
    pub replay_key: String,
    #[serde(rename = "seat")]
    pub worktree: WorktreeId,
    #[serde(rename = "reach")]
    pub scope: WriteScope,
    /// See [`Runnable`](crate::team::Runnable).
    #[serde(default)]
    pub unstable: Vec<String>,
    pub work: Work,
    pub attempt: u32,
    pub gate: Option<Mode>,
    /// The agent's name, and what its tokens cost.
    pub agent: Option<String>,
    pub prices: Option<Prices>,
    /// Its share of the caps.
    #[serde(default)]
    pub controls: Controls,
    /// The numbers of the remarks that it is to act on.
    #[serde(default)]
    pub remarks: Vec<i64>,
}

impl OpenTurn {
    /// The mail and the entry that close this turn.
    fn close(&self, run: &str, mail: Mail, cost: TurnCost) -> (Mail, Entry) {
        let mail = Mail {
            attempt: self.attempt,
            gate: self.gate,
            files: Some(self.pending.folder.clone()),
            usage: Some(cost.usage),
            latency_ms: Timestamp::now()
                .duration_since(self.pending.sent)
                .as_millis()
                .try_into()
                .ok(),
            step: Some(self.step.key.to_string()),
            ..mail
        };
        (mail, Entry::close_turn(run, &self.pending.request, &cost))
    }
}

impl Turns {
    /// Keeps the result of each turn that finished unseen, and writes off the rest.
    pub async fn recover(&self) -> Result<()> {
        let Parts { job, journal, recorder, worktrees, .. } = &self.parts;
        for mut open in journal.open_turns::<OpenTurn>(&job.run)? {
            open.pending.folder = journal.own_path(&job.run, &open.pending.folder);
            // A turn that no agent took costs nothing to take again.
            let has_edits = open.pending.agent.is_some() && worktrees.get(open.worktree).exists();
            match Report::recover(&open.pending.folder).filter(|_| has_edits) {
                Some(report) => {
                    recorder.commit(&open.step, self.close(&open, report, None).await?).await?;
                }
                None => {
                    let notice = Mail::instead_of_reply(&open.pending.request, Notice::Abandoned);
                    let (mail, entry) = open.close(&job.run, notice, TurnCost::default());
                    recorder.record(vec![mail], vec![entry]).await?;
                }
            }
        }
        Ok(())
    }

    /// `given` are the edits of a turn that no agent took.
    pub(super) async fn close(
        &self,
        open: &OpenTurn,
        Report { reply, usage, details }: Report,
        given: Option<Edits>,
    ) -> Result<Done<Taken>> {
        let Parts { job, permit, .. } = &self.parts;
        let cost = TurnCost::new(usage, details.cached_tokens, open.prices.as_ref());
        if let Some(permit) = permit {
            permit.quota.spend(cost.usage.cost_usd);
        }
        self.warn_of_denials(open, details.denials).await?;
        // A budget in the user's own arguments is no share of ours.
        let is_capped = details.is_capped
            && reply.is_err()
            && open
                .controls
                .cost_usd
                .is_some_and(|share| usage.cost_usd.map(round_cost) >= Some(share));
        let reply = if is_capped {
            Err(Failure::Broken("it reached what was left of the cost cap".into()))
        } else {
            reply
        };
        let edits = match (&reply, given) {
            // What a failed turn left is put aside by the next step that needs the worktree.
            (Err(Failure::Crashed(_) | Failure::TimedOut(_)), _) => Ok(Edits::None),
            (_, Some(given)) => Ok(given),
            (_, None) => self.edits(open).await?,
        };
        if let Ok(Edits::Files(files, _)) = &edits {
            self.parts.repo.pin_step(&job.run, files).await?;
        }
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
            Ok(letter) => match self.void(open, &letter.message).await? {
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
        if let Some(agent) = open.agent.as_ref().filter(|_| reply.is_ok()) {
            self.warn_of_unknown_cost(agent, &cost).await?;
        }
        let (closing, entry) = open.close(&job.run, mail.remove(0), cost);
        mail.insert(0, closing);
        let has_acted = reply.as_ref().is_ok_and(|reply| !gave_up(reply));
        let remarks = if has_acted { open.remarks.clone() } else { Vec::new() };
        // In the commit that records the turn, so that a kill neither loses a remark nor repeats it.
        let segment = open.step.key.segment.unwrap_or_default();
        let taken = remarks.iter().map(|&number| Entry::input_taken(number, segment));
        let entries = taken.chain([entry]).collect();
        let ignored = match &edits {
            Ok(Edits::Files(files, _)) if open.pending.agent.is_some() => {
                ignored::save(&self.parts, open, files).await?
            }
            _ => Default::default(),
        };
        let value = Taken {
            reply,
            ignored,
            edits: edits.unwrap_or(Edits::None),
            at: Timestamp::now(),
            agent: open.agent.clone(),
            is_capped,
            is_interrupted: false,
            remarks,
            replay_key: open.replay_key.clone(),
        };
        Ok(Done { value, mail, entries })
    }

    async fn warn_of_denials(&self, open: &OpenTurn, mut denials: Vec<String>) -> Result<()> {
        const MAX_DENIALS: usize = 50;
        let agent = open.agent.as_deref().unwrap_or("Its agent");
        let to = &open.pending.request.to;
        denials.dedup();
        let more = denials.len().saturating_sub(MAX_DENIALS);
        let shown = denials.iter().take(MAX_DENIALS).map(|denial| headline(denial, 200));
        let all: Vec<_> = shown.chain((more > 0).then(|| format!("and {more} more"))).collect();
        if all.is_empty() {
            return Ok(());
        }
        self.parts
            .recorder
            .warn(format!("{agent} denied the {to} permission for: {}.", all.join("; ")))
            .await
    }

    /// Why a valid reply from the critic is worth nothing.
    async fn void(&self, open: &OpenTurn, reply: &Message) -> Result<Option<String>> {
        if let Message::ReviewFindings(review) = reply
            && let Some(why) = review.unable.as_ref().filter(|why| !why.trim().is_empty())
        {
            return Ok(Some(format!("it was unable to review: {why}")));
        }
        // Running the tests may change these.
        let may_change = |path: &str| {
            open.worktree == WorktreeId::Critic
                && (is_lock(path) || open.unstable.iter().any(|it| it == path))
        };
        let intact = !open.worktree.is_read_only()
            || open.pending.agent.is_none()
            || self.parts.worktrees.is_intact(open.worktree, &open.work, may_change).await?;
        Ok((!intact)
            .then(|| "it changed the files that it was reviewing, so its verdict is void".into()))
    }
}

/// Why a reply that fits its schema is still no answer.
fn objection(open: &OpenTurn, reply: &Letter, edits: &Result<Edits, String>) -> Option<String> {
    let refusal = open.pending.request.check_reply(reply).err().map(|refusal| refusal.to_string());
    refusal.or_else(|| edits.as_ref().err().filter(|_| !gave_up(&reply.message)).cloned())
}

fn gave_up(reply: &Message) -> bool {
    matches!(reply, Message::TaskOutcome(outcome) if !outcome.status.is_done())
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
