//! Where a run of an older workflow goes on from: its last recorded work.
//!
//! The lead's own steps differ between versions, so they are not followed again. The run's state is
//! read from its turns and commits, up to the last one that changed the work. The turns after that were
//! asked of the very same work, so the workflow finds them under their keys when it asks again.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use spar_actors::briefing::{Point, Round};
use spar_mailbox_schemas::{Finding, Message, Mode, Rebuttal, ReviewFindings, Ruling, TaskOutcome};

use super::{
    Services,
    build::{
        read_plan,
        replan::{PARTS, tasks_in},
    },
    findings::blocks,
    proof,
};
use crate::{
    error::{Context, Result},
    model::{
        finding::{FindingId, proof_path},
        gate::GateStatus,
        git::{Commit, Snapshot},
        landing::Landing,
        review::Proved,
        state::RunState,
        task::TaskGraph,
    },
    team::{Edits, Taken},
};

/// `start` is the state that the run's last segment began with.
pub async fn last_work(cx: &Services, start: RunState) -> Result<RunState> {
    cx.turns.recover().await?;
    let mut steps = cx.journal.step_ids(&cx.job.run)?;
    steps.retain(|id| id.key.segment == Some(start.segment));
    // A stage that had begun to land does so again, or its other workers' turns would not be found.
    let is_landing = |path: String| path.starts_with("task/") && path.contains("/land/");
    while steps.pop_if(|id| is_landing(id.key.step.to_string())).is_some() {}

    let mut reader = Reader {
        cx,
        run: start.clone(),
        proofs: cx.journal.proofs(&cx.job.run)?,
        unlanded: HashMap::new(),
        rebuttals: Vec::new(),
        lost: Vec::new(),
        correction: None,
    };
    let mut last = start;
    let mut was_kept = false;
    for id in steps {
        let path = id.key.step.to_string();
        let before = reader.run.work.clone();
        let path: Vec<_> = path.split('/').collect();
        let result = cx.journal.step(&cx.job.run, &id)?.unwrap_or_default();
        if id.is_turn() {
            reader.turn(&path, read(result)?);
        } else {
            reader.step(&path, result).await?;
        }
        // The rulings on a revision's rebuttals belong with it.
        was_kept = reader.run.work != before || (was_kept && path.contains(&"rebut"));
        if was_kept {
            last = reader.run.clone();
        }
    }
    Ok(last)
}

struct Reader<'a> {
    cx: &'a Services,
    run: RunState,
    /// Each proof's path and result.
    proofs: Vec<(String, Proved)>,
    /// Each task's last turn, until it lands.
    unlanded: HashMap<String, (TaskOutcome, Edits)>,
    /// The last revision's.
    rebuttals: Vec<Rebuttal>,
    /// The tests that the last verdict found lost.
    lost: Vec<String>,
    /// A correction of the plan, which counts once the critic has passed it.
    correction: Option<Edits>,
}

impl Reader<'_> {
    /// One of the lead's own steps.
    async fn step(&mut self, path: &[&str], result: Value) -> Result<()> {
        let run = &mut self.run;
        match *path {
            ["task", task, "land", tries] if !result.is_null() => {
                self.land(task, tries, read(result)?).await?;
            }
            [.., "commit" | "squash"] => {
                run.work.files = read::<Commit>(result)?.into();
                // A hook may have reformatted them.
                for one in &mut run.proofs {
                    one.may_be_tidied |= path.contains(&"proofs");
                }
            }
            ["direct", "schedule"] => {
                run.plan_wanted =
                    self.unlanded.drain().next().map(|(_, (outcome, _))| outcome.summary);
                run.graph = TaskGraph::default();
                run.gates.clear();
            }
            ["gate", mode, "result"] => self.end_gate(read(mode.into())?, read(result)?).await?,
            ["rebase"] if !result.is_null() => {
                let (base, head): (Commit, Commit) = read(result)?;
                move_to(run, base, head.into());
            }
            ["checks", .., "verdict", _] => {
                self.lost = read(result["value"]["evidence"]["lost"].clone()).unwrap_or_default();
            }
            [.., "fresh-pair"] => run.attempt += 1,
            _ => {}
        }
        Ok(())
    }

    fn turn(&mut self, path: &[&str], Taken { reply, edits, ignored, remarks, .. }: Taken) {
        let run = &mut self.run;
        if matches!(path, ["task" | "direct" | "plan", ..])
            && let Ok(plan) = read_plan(&self.cx.job, run)
        {
            run.graph.follow(plan.tasks);
            run.graph.hand_out_duplications();
        }
        match (path, reply) {
            (["task" | "direct", task, "worker", _, "try", _], reply) => {
                if let Ok(Message::TaskOutcome(outcome)) = reply {
                    self.unlanded.insert((*task).into(), (outcome, edits));
                }
            }
            (["task", _, "correct", ..], _) => self.correction = Some(edits),
            (["plan", "fill-in", ..], Ok(Message::TaskOutcome(answer))) => {
                run.graph.fill_in(&tasks_in(Ok(answer.summary)));
            }
            (["task", task, "split", ..], Ok(Message::TaskOutcome(answer))) => {
                let parts = tasks_in(Ok(answer.summary));
                if let Some(at) = place(run, task).filter(|_| PARTS.contains(&parts.len())) {
                    run.graph.split(at, parts);
                }
            }
            (["gate", _, "round", _, "review", rest @ ..], Ok(Message::ReviewFindings(review))) => {
                self.review(review, rest.first() == Some(&"proofs"));
            }
            (_, Ok(Message::ReviewFindings(review))) => self.panel_review(path, review),
            (_, reply) => {
                // The work of a landing's turn is a merge with the newer base.
                if let (Some(Landing::Wanted { onto, .. }), Edits::Files(files, _)) =
                    (run.landing.clone(), &edits)
                {
                    run.landing = Some(Landing::Merged);
                    move_to(run, onto, files.clone());
                }
                run.work = edits.apply(run.work.clone());
                run.work.ignored.extend(ignored);
                if let Ok(reply) = reply {
                    self.answer(path, reply, !remarks.is_empty());
                }
            }
        }
    }

    async fn land(&mut self, task: &str, tries: &str, files: Snapshot) -> Result<()> {
        let run = &mut self.run;
        let start = std::mem::replace(&mut run.work.files, files);
        if let Ok(plan) = read_plan(&self.cx.job, run) {
            run.graph.follow(plan.tasks);
        }
        let Some((at, (outcome, edits))) = place(run, task).zip(self.unlanded.remove(task)) else {
            return Ok(());
        };
        run.graph.tasks[at].tries = tries.parse().unwrap_or(1);
        run.graph.tasks[at].wrote = self.cx.repo.changed(&start.tree, &run.work.files.tree).await?;
        run.work.reports = edits.apply(run.work.clone()).reports;
        run.account.add(outcome.examples.clone(), outcome.choices.clone());
        run.graph.land(at, outcome);
        Ok(())
    }

    /// `line` is the gate's entry in the log, which names a result unless it passed.
    async fn end_gate(&mut self, mode: Mode, line: String) -> Result<()> {
        let content = self.run.work.content(mode).unwrap_or_default().to_owned();
        self.run.gate(mode).status = match line.rsplit_once(" result=") {
            None if mode == Mode::Diff => GateStatus::Approved(content),
            None => GateStatus::Approved(self.cx.repo.blob(&content).await?),
            Some((_, "overruled")) => GateStatus::Overruled,
            Some(_) => return Ok(()),
        };
        self.run.log_entries.push(line);
        Ok(())
    }

    /// A review that only `corrects_proofs` changes no count.
    fn review(
        &mut self,
        ReviewFindings { mode, round, findings, .. }: ReviewFindings,
        corrects_proofs: bool,
    ) {
        let threshold = self.cx.job.limits.confidence;
        let (mut open, notes): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|one| blocks(one, threshold));
        let refuted: Vec<_> = open.extract_if(.., |finding| !self.stands(finding)).collect();
        let run = &mut self.run;
        let work = self.correction.take();
        if let Some(edits) = work {
            if open.is_empty() {
                run.work = edits.apply(run.work.clone());
                run.gate(mode).rounds = round;
            }
        } else if !corrects_proofs {
            if mode == Mode::Diff {
                run.panel.is_done = true;
                run.come_to_review();
            }
            let reviewed = Some(run.work.clone());
            let gate = run.gate(mode);
            gate.rounds = round;
            gate.high += open.len();
            gate.reviewed = reviewed;
            gate.status = GateStatus::with_open(open);
            gate.record.notes.extend(notes);
            gate.record.refuted.extend(refuted);
            gate.record.has_new_remark = false;
        }
    }

    /// The panel is not asked again. The critic checks what it found.
    fn panel_review(&mut self, path: &[&str], review: ReviewFindings) {
        self.run.panel.is_done |= path.first() == Some(&"panel");
        for finding in review.findings.iter().filter(|finding| finding.is_high()) {
            if self.stands(finding) {
                let Finding { location, issue, .. } = finding;
                let fact =
                    format!("A panel found this at {location}, so check that it is fixed: {issue}");
                self.run.panel.facts.push(fact);
            }
        }
    }

    /// Whether no proof has refuted `finding`. One that reproduced it is enforced from here on.
    fn stands(&mut self, finding: &Finding) -> bool {
        let own = self.proofs.iter().filter(|(path, _)| Some(&**path) == proof_path(finding));
        let results: Vec<_> = own.map(|(_, result)| result).collect();
        let reproduced = results.iter().find(|result| matches!(result, Proved::Reproduced { .. }));
        proof::remember(&mut self.run, finding, reproduced.copied());
        reproduced.is_some() || !results.contains(&&Proved::Refuted)
    }

    /// A revision, or a ruling on one of its rebuttals.
    fn answer(&mut self, path: &[&str], reply: Message, has_acted_on_remark: bool) {
        let mode = path.get(1).and_then(|&mode| read(mode.into()).ok()).unwrap_or(Mode::Diff);
        let answers_review = path.contains(&"answer");
        let gate = self.run.gate(mode);
        gate.record.has_new_remark |= has_acted_on_remark;
        if let Message::Revision(revision) = reply {
            if answers_review {
                let points =
                    gate.open().iter().map(|one| Point { finding: one.clone(), dispute: None });
                let number = gate.rounds;
                let cause = gate.cause();
                let summary = revision.summary;
                gate.record.history.push(Round {
                    number,
                    cause,
                    points: points.collect(),
                    summary,
                });
                gate.status = GateStatus::Pending;
            }
            self.rebuttals = revision.rebuttals;
            self.run.account.replace(revision.examples, revision.choices);
        } else if let Ok(ruling) = Ruling::try_from(reply)
            && !self.rebuttals.is_empty()
        {
            let Rebuttal { finding_index, reasoning } = self.rebuttals.remove(0);
            let is_dropped = matches!(ruling, Ruling::Drop(_));
            let round = gate.record.history.last_mut().filter(|_| answers_review);
            if let Some(point) =
                round.and_then(|round| round.points.get_mut(finding_index as usize))
            {
                let id = FindingId::of(&point.finding);
                point.dispute = Some((reasoning, ruling));
                self.run.proofs.retain(|proof| !(is_dropped && id.is(&proof.finding)));
            } else if is_dropped {
                self.run.accepted.extend(self.lost.iter().map(|id| format!("lost: {id}")));
            }
        }
    }
}

/// Puts the work on a newer `base`, which voids its review.
fn move_to(run: &mut RunState, base: Commit, files: Snapshot) {
    run.move_to(base, files);
    let gate = run.gate(Mode::Diff);
    gate.status = GateStatus::Pending;
    gate.reviewed = None;
}

fn place(run: &RunState, task: &str) -> Option<usize> {
    run.graph.tasks.iter().position(|state| state.id() == task)
}

fn read<T: DeserializeOwned>(result: Value) -> Result<T> {
    serde_json::from_value(result).cannot("read a step of an older spar")
}
