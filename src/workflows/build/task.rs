//! One task's tries within a stage, each verified by the lead.

use spar_actors::briefing::RetryReason;
use spar_mailbox_schemas::{
    Status, TaskOutcome,
    roles::{Recipient, Worker},
};

use super::{
    assignment::assignment,
    escalation::{Ended, LastTry, Response, is_blocking, keeps_edits, respond},
    replan,
};
use crate::{
    ecosystems::test_files::is_test_input,
    inputs::plan::{Plan, footprint::owns},
    model::{
        git::TreeId,
        results::FirstRun,
        state::RunState,
        step::StepPath,
        stop::{Flow, StopReason},
        task::{Gap, TaskState},
        work::Work,
    },
    team::{OnRemark, TurnContext, WriteScope},
    verifiers::change::{
        inline_tests::may_have_inline_tests,
        versions::{Tests, mix},
    },
    workflows::{ask::ask_once, checks, services::Services},
    worktrees::WorktreeId,
};

const DIRECT: &str = "There is no spec or plan. If the ticket is too large or unclear to do without them, \
                      change nothing and reply `plan_issue` with the reason.";

/// A task's state after its tries, and what should become of it.
pub struct Attempts {
    pub state: TaskState,
    pub next: Next,
}

pub enum Next {
    Done(Box<Finished>),
    /// Run it again by itself, after these tasks.
    Redo {
        after: Vec<String>,
        why: String,
    },
    PlanIssue(String),
    Split(Gap),
    GiveUp(Gap),
}

pub struct Finished {
    pub work: Work,
    pub outcome: TaskOutcome,
    /// The tests that failed in the earlier tries that it builds on, and on which tree.
    pub failed: Vec<(Vec<String>, TreeId)>,
}

struct Attempt<'a> {
    cx: &'a Services,
    /// As the stage began.
    run: &'a RunState,
    plan: &'a Plan,
    others: Vec<&'a TaskState>,
    at_once: usize,
    worktree: WorktreeId,
    state: TaskState,
    work: Work,
    retry_reason: Option<RetryReason>,
    failed: Vec<(Vec<String>, TreeId)>,
}

impl Attempts {
    pub async fn work(
        cx: &Services,
        run: &RunState,
        plan: &Plan,
        stage: &[usize],
        at: usize,
        worktree: WorktreeId,
    ) -> Flow<Self> {
        let mut attempt = Attempt {
            others: run.graph.other_owners(at, stage),
            at_once: stage.len(),
            state: run.graph.tasks[at].clone(),
            work: run.work.clone(),
            retry_reason: None,
            failed: Vec::new(),
            cx,
            run,
            plan,
            worktree,
        };
        loop {
            if let Some(next) = attempt.try_once().await? {
                return Ok(Self { state: attempt.state, next });
            }
        }
    }
}

impl Attempt<'_> {
    /// Returns nothing if the task is to be tried again at once.
    async fn try_once(&mut self) -> Flow<Option<Next>> {
        self.state.tries += 1;
        let cx = self.cx;
        let worker = Worker(self.state.id().into());
        // Its steps must not be taken for those of a later plan's first task.
        let is_direct = self.run.is_direct(&cx.job) && self.state.part_of.is_none();
        let path = StepPath::new(if is_direct { "direct" } else { "task" })
            .join(self.state.id())
            .join("worker")
            .join(self.state.tries);
        let (request, facts) =
            assignment(cx, self.run, self.plan, &self.state, &self.others).await?;
        let has_ticket = self.run.work.plan.is_none() && self.run.graph.tasks.len() == 1;
        let mut context = TurnContext {
            worktree: self.worktree,
            tier: self.state.tier,
            work: self.work.clone(),
            has_siblings: self.run.graph.tasks.len() > 1,
            at_once: self.at_once,
            on_remark: if has_ticket { OnRemark::Act } else { OnRemark::Hear },
            ..TurnContext::writer(&cx.job, self.run, WriteScope::Files)
        };
        context.briefing.facts.extend(facts.into_iter().chain(is_direct.then(|| DIRECT.into())));
        context.briefing.setback = self.retry_reason.take();

        let (ended, why, finished) = match ask_once(cx, &path, &worker, context, request).await? {
            Err(why) => (Ended::Fault, StopReason::Other(why), None),
            Ok((outcome, work)) => {
                self.state.wrote =
                    cx.repo.changed(&self.run.work.files.tree, &work.files.tree).await?;
                if let Some(foreign_write) =
                    self.foreign_write().filter(|_| outcome.status.is_done())
                {
                    return Ok(Some(foreign_write));
                }
                let (ended, why) = self.judge(&path, &outcome, &work).await?;
                (ended, why, Some(Finished { work, outcome, failed: self.failed.clone() }))
            }
        };
        self.state.status =
            Some(finished.as_ref().map_or(Status::Failed, |finished| finished.outcome.status));
        if is_direct && ended == Ended::Reported(Status::PlanIssue) {
            return Ok(Some(Next::PlanIssue(why.to_string())));
        }
        let last = LastTry {
            tries: self.state.tries,
            tier: self.state.tier,
            is_part: self.state.part_of.is_some(),
            ran_alone: self.at_once == 1,
        };
        let said = why.to_string();
        let gap = Gap { why, is_fault: ended == Ended::Fault };
        let plan = match (respond(ended, last), &finished) {
            (Response::Accept, Some(Finished { work, .. })) => {
                self.state.first_run = self.first_run(&path, work).await?;
                return Ok(finished.map(|finished| Next::Done(finished.into())));
            }
            (Response::Accept | Response::GiveUp, _) => return Ok(Some(Next::GiveUp(gap))),
            (Response::Split, _) => return Ok(Some(Next::Split(gap))),
            (Response::CorrectPlan, _) => return Ok(Some(Next::PlanIssue(said))),
            (Response::RedoAlone, _) => {
                let named = self.others.iter().filter(|other| {
                    other.task.files.iter().flatten().any(|file| said.contains(file))
                });
                return Ok(Some(Next::Redo {
                    after: named.map(|other| other.id().into()).collect(),
                    why: said,
                }));
            }
            (Response::Advise, _) => {
                match replan::consult(cx, self.run, &path, self.state.id(), &said).await? {
                    Ok(answer) => {
                        self.state.advice.push(format!(
                            "An earlier try ended with:\n{said}\nThe implementer \
                             answers:\n{answer}"
                        ));
                        "with the implementer's advice".to_owned()
                    }
                    Err(question) => {
                        return Ok(Some(Next::GiveUp(Gap {
                            why: gap
                                .why
                                .map(|why| format!("{why}; the implementer asks: {question}")),
                            is_fault: false,
                        })));
                    }
                }
            }
            (Response::Retry(tier), _) => {
                self.state.tier = tier;
                match ended {
                    Ended::Fault => self.retry_reason = Some(RetryReason::Failed(said)),
                    _ => self.state.advice.push(format!("An earlier try ended with:\n{said}")),
                }
                format!("on the {tier} tier")
            }
        };
        self.work = match finished.filter(|_| keeps_edits(ended)) {
            Some(finished) => finished.work,
            None if ended == Ended::Fault => self.work.clone(),
            None => {
                self.failed.clear();
                self.run.work.clone()
            }
        };
        cx.steps.announce(&path, &worker.address(), format!("tries again, {plan}")).await?;
        Ok(None)
    }

    /// What follows a try that wrote to files which another unfinished task owns.
    fn foreign_write(&self) -> Option<Next> {
        let foreign = || self.state.wrote.iter().filter(|path| !owns(&self.state.task, path));
        let owners: Vec<_> = self
            .others
            .iter()
            .filter(|other| foreign().any(|path| owns(&other.task, path)))
            .collect();
        let path = foreign().find(|path| owners.iter().any(|owner| owns(&owner.task, path)))?;
        let after: Vec<String> = owners.iter().map(|owner| owner.id().into()).collect();
        Some(Next::Redo {
            why: format!("it wrote to {path}, which belongs to task {}", after.join(" or ")),
            after,
        })
    }

    /// How a try really ended, and the words for it.
    async fn judge(
        &mut self,
        path: &StepPath,
        outcome: &TaskOutcome,
        work: &Work,
    ) -> Flow<(Ended, StopReason)> {
        if !outcome.status.is_done() {
            return Ok((
                Ended::Reported(outcome.status),
                StopReason::Other(format!("{}: {}", outcome.status, outcome.summary)),
            ));
        }
        for command in self.state.task.acceptance.iter().filter(|_| !self.cx.job.options.confident)
        {
            let judgement =
                checks::accept(self.cx, self.run, path, self.worktree, work, command).await?;
            self.state.flaky.extend(judgement.evidence.flaky);
            if let Some(fault) = judgement.verdict.faults().first() {
                self.failed.push((judgement.evidence.failed, judgement.tree));
                return Ok((Ended::Red, StopReason::ChecksFailed(fault.text())));
            }
        }
        let concerns = outcome.risks.iter().flatten().filter(|risk| is_blocking(risk));
        Ok(match concerns.cloned().reduce(|all, one| all + "\n" + &one) {
            Some(concerns) => (Ended::Concerned, StopReason::Other(concerns)),
            None => (Ended::Reported(outcome.status), StopReason::Other(outcome.summary.clone())),
        })
    }

    /// Runs the task's tests without its other changes, if it has both.
    async fn first_run(&self, path: &StepPath, work: &Work) -> Flow<Option<FirstRun>> {
        let cx = self.cx;
        let job = &self.cx.job;
        let start = &self.run.work.files;
        // On a red base the whole suite fails anyway.
        let suite = job.suite().filter(|_| !job.options.allow_failing_base);
        let command = self
            .state
            .task
            .acceptance
            .iter()
            .cloned()
            .reduce(|all, one| format!("({all}) && ({one})"))
            .or(suite.map(Into::into));
        let may_have_tests = |path: &String| is_test_input(path) || may_have_inline_tests(path);
        let Some(command) = command
            .filter(|_| !job.options.confident && self.state.wrote.iter().any(may_have_tests))
        else {
            return Ok(None);
        };
        // A diff over the limit cannot be taken apart, and will go back.
        if cx.repo.oversized(&start.tree, &work.files.tree).await?.is_some() {
            return Ok(None);
        }
        let mixed = mix(&cx.repo, &start.tree, &work.files.tree, Tests::New).await?;
        let Some(mixed) = mixed.filter(|mixed| !mixed.is_unmixed) else {
            return Ok(None);
        };
        let files = start.with_tree(mixed.tree);
        cx.repo.pin_step(&job.run, &files).await?;
        let tests_only = Work { files, ..work.clone() };
        checks::first_run(cx, self.run, path, self.worktree, &tests_only, &work.files, &command)
            .await
    }
}
