//! Replay: the same workflow, with another run's recorded turns in place of agents.

use std::collections::HashSet;

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{CheckStep, Run, StepId, settle::Taken};
use crate::{
    digest::digest,
    error::{Error, Result},
    inputs::{config::Config, specialists},
    journal::{Entry, Journal, runs::RunRow},
    lead::{
        Flow, Halt, Job, Options, WORKFLOW, Workspace,
        job::new_place,
        progress::{Progress, Work},
    },
    macros::regex,
    model::roles::Roles,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    pub of: String,
    /// The recorded steps, by key and digest, up to the one at which agents take over.
    steps: Vec<(String, String)>,
    /// The key of that one.
    pub live_from: Option<String>,
}

impl Workspace {
    /// The job of `row` again, to be answered from its recording. From the step `live_from` on, the
    /// agents and templates that `config` names take over.
    pub fn replay_job(
        &self,
        row: &RunRow,
        config: &Config,
        live_from: Option<&str>,
    ) -> Result<Job> {
        if row.state.is_live() {
            return Err(Error::usage(format!("run {} is still running", row.id))
                .hint("replay it when it has ended"));
        }
        row.require_workflow(WORKFLOW)?;
        let mut job = Job::load(&self.journal, &row.id)?;
        job.options.replay = Some(Replay::of(&self.journal, &row.id, live_from)?);
        (job.run, job.home) = new_place(&self.repo, config)?;
        job.branch = None;
        job.options = Options { pause_after: None, item: None, destination: None, ..job.options };
        if live_from.is_some() {
            (job.roles, job.overrides) = (Some(Roles::choose(config)?), config.overrides()?);
            job.specialists = specialists::load(self.repo.root())?;
        }
        Ok(job)
    }
}

impl Replay {
    /// `live_from` is the start of a step's key, with or without its segment, or the `seq` of a message.
    fn of(journal: &Journal, run: &str, live_from: Option<&str>) -> Result<Self> {
        let mut steps = journal.step_ids(run)?;
        // What follows a rebase depends on a remote, and a replay reaches none.
        steps.truncate(
            steps.iter().position(|(key, _)| key.ends_with(Run::REBASE)).unwrap_or(usize::MAX),
        );
        steps.retain(|(key, _)| is_turn(key) || key.contains("/checks/"));
        let Some(wanted) = live_from else {
            return Ok(Self { of: run.into(), steps, live_from: None });
        };
        let by_seq = wanted
            .parse::<i64>()
            .ok()
            .map(|seq| journal.mail_after(Some(run), seq.saturating_sub(1)))
            .transpose()?;
        let by_seq = by_seq.and_then(|page| page.into_iter().next()?.mail.step);
        let prefix = format!("{}/", by_seq.as_deref().unwrap_or(wanted).trim_end_matches('/'));
        let matches = |key: &str| {
            [key, without_segment(key)].iter().any(|key| format!("{key}/").starts_with(&prefix))
        };
        let Some(at) = steps.iter().position(|(key, _)| is_turn(key) && matches(key)) else {
            let turns: Vec<_> = steps
                .iter()
                .filter(|(key, _)| is_turn(key))
                .map(|(key, _)| without_segment(key))
                .take(40)
                .collect();
            return Err(Error::usage(format!("run {run} has no turn at `{wanted}`"))
                .hint(format!("name the start of one of these:\n{}", turns.join("\n"))));
        };
        let live_from = steps.drain(at..).next().map(|(key, _)| key);
        Ok(Self { of: run.into(), steps, live_from })
    }
}

pub(super) fn is_turn(key: &str) -> bool {
    regex!(r"/try/\d+$").is_match(key)
}

fn without_segment(key: &str) -> &str {
    key.splitn(3, '/').nth(2).unwrap_or(key)
}

/// What was asked and on which content, without the ids of commits, which differ in a replay.
pub fn shape(essence: &serde_json::Value, work: &Work) -> String {
    let mut json = essence.clone();
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|name, _| {
            !["artifact_ref", "context_refs", "question"].contains(&name.as_str())
        });
    }
    digest(&(json, &work.files.tree, &work.spec, &work.plan))
}

impl Run {
    /// Whether the step `key` is answered from a recording.
    pub(super) fn is_replayed(&self, key: &str) -> bool {
        self.job
            .options
            .replay
            .iter()
            .flat_map(|replay| &replay.steps)
            .any(|(recorded, _)| recorded == key)
    }

    /// The recorded result of a turn, or `None` if an agent is to take it.
    pub(super) fn recorded_turn(&self, step: &StepId, shape: &str) -> Flow<Option<Taken>> {
        let Some(replay) = &self.job.options.replay else { return Ok(None) };
        for (key, digest) in replay.steps.iter().filter(|(key, _)| *key == step.key) {
            if let Some(taken) = self
                .journal
                .step::<Taken>(&replay.of, key, digest)?
                .filter(|taken| taken.shape == shape)
            {
                return Ok(Some(taken));
            }
        }
        match self.is_live_segment(replay) && !self.is_replayed(&step.key) {
            true => Ok(None),
            false => Err(Halt::Interrupted(format!(
                "the recording ends before {}",
                without_segment(&step.key)
            ))),
        }
    }

    fn is_live_segment(&self, replay: &Replay) -> bool {
        let segment = |key: &String| key.split('/').nth(1)?.parse::<u32>().ok();
        replay.live_from.as_ref().and_then(segment).is_some_and(|live| self.start.segment >= live)
    }

    /// When a replay's segment has ended: halts if it strayed from the recording, and otherwise moves
    /// on to the next recorded segment, with what a person brought to it. Says whether there is one.
    pub(in crate::lead) async fn replay_next_segment(&mut self) -> Flow<bool> {
        let Some(replay) = self.job.options.replay.as_ref().filter(|_| !self.cancel.is_cancelled())
        else {
            return Ok(false);
        };
        if let Some(difference) = self.first_difference(replay)? {
            return Err(Halt::Stuck(format!("the replay differs at step {difference}")));
        }
        let next: Option<Progress> =
            self.journal.segment_start(&replay.of, self.start.segment + 1)?;
        let Some(next) = next.filter(|_| !self.is_live_segment(replay)) else { return Ok(false) };
        self.recorder
            .record(Vec::new(), vec![Entry::segment_start(&self.job.run, next.segment, &next)])
            .await?;
        self.recorder.stamp().attempt = next.attempt;
        self.check_times.borrow_mut().clear();
        self.start = next;
        Ok(true)
    }

    fn first_difference(&self, replay: &Replay) -> Result<Option<String>> {
        let taken: HashSet<_> =
            self.journal.step_ids(&self.job.run)?.into_iter().map(|(key, _)| key).collect();
        let segment = format!("leg/{}/", self.start.segment);
        for (key, digest) in replay.steps.iter().filter(|(key, _)| key.starts_with(&segment)) {
            let name = without_segment(key);
            if is_turn(key) && !taken.contains(key) {
                return Ok(Some(format!(
                    "{name}: this time the lead did not ask that of the same content"
                )));
            }
            let check = |run| {
                if is_turn(key) {
                    Ok(None)
                } else {
                    self.journal.step::<CheckStep<IgnoredAny>>(run, key, digest)
                }
            };
            if let Some((then, now)) = check(&replay.of)?.zip(check(&self.job.run)?)
                && then.failure.is_some() != now.failure.is_some()
                && then.reloads.is_some()
            {
                let [then, now] =
                    [then, now].map(|step| step.failure.unwrap_or("the checks passed".into()));
                return Ok(Some(format!("{name}: in the recording {then}, and now {now}")));
            }
        }
        Ok(None)
    }
}
