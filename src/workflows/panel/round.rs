//! One round of the panel: reviewers work apart, and code weighs what they found.

use std::collections::{BTreeMap, HashSet};

use spar_actors::secrets::redact;
use spar_mailbox_schemas::{
    ConsolidateRequest, Finding, Mode, ReviewRequest,
    roles::{Coordinator, Reviewer},
};

use super::{
    consolidate::{decide, merge, objection, verdict},
    location::locate,
    route::{route, split},
};
use crate::{
    inputs::{globs, plan::Plan, text::headline},
    model::{
        diff::FileDiff,
        git::Commit,
        job::Job,
        review::{Absence, Discarded, PanelTier, Reported, Review, Route, Why},
        settings::Specialist,
        state::RunState,
        step::StepPath,
        stop::Flow,
    },
    team::{Attachment, OnRemark, TurnContext},
    workflows::{
        ask::{self, try_ask},
        parallel::side_by_side,
        proof::{Tried, correct_broken, prove},
        services::Services,
    },
    worktrees::WorktreeId,
};

/// The most lines that are quoted for one finding.
const QUOTED: usize = 8;

pub struct ReviewRound<'a> {
    cx: &'a Services,
    run: &'a RunState,
    base: &'a Commit,
    files: Vec<FileDiff>,
    plan: Plan,
    pub route: Route,
}

/// What one reviewer reads in one turn.
struct Shard<'a> {
    specialist: &'a Specialist,
    /// With the part's number, if the specialist's files take several turns.
    mailbox: String,
    paths: Vec<String>,
    patch: String,
}

impl<'a> ReviewRound<'a> {
    pub async fn new(
        cx: &'a Services,
        run: &'a RunState,
        base: &'a Commit,
        has_seams: bool,
    ) -> Flow<Self> {
        let files = cx.repo.file_diffs(&base.tree, &run.work.files.tree).await?;
        let route = route(&files, &cx.job.specialists, &cx.job.review.hot_paths, has_seams);
        let plan =
            run.work.plan.as_deref().and_then(|text| Plan::parse(text).ok()).unwrap_or_default();
        Ok(Self { cx, run, base, files, plan, route })
    }

    fn head(&self) -> &Commit {
        &self.run.work.files.head
    }

    fn range(&self) -> String {
        format!("{}..{}", self.base.id, self.head().id)
    }

    /// With `only`, just those specialists review.
    pub async fn review(
        self,
        path: &StepPath,
        round: u32,
        only: Option<&[String]>,
    ) -> Flow<Review> {
        let shards = self.shards(only);
        let replies = side_by_side(&self.cx.job, &shards, async |shard, number| {
            self.ask(path, round, shard, (number, shards.len())).await
        })
        .await;
        let mut reports = Vec::new();
        let mut gaps = Vec::from_iter(self.unassigned().await?);
        for (shard, reply) in shards.iter().zip(replies) {
            match reply? {
                Ok(findings) => {
                    let again = async |fact| {
                        let (reviewer, context, request) = self.request(round, shard, 0);
                        ask::review_again(
                            self.cx,
                            &path.join(&shard.mailbox),
                            &reviewer,
                            context,
                            request,
                            fact,
                        )
                        .await
                    };
                    let findings =
                        correct_broken(self.cx, self.run, findings, self.base, again).await?;
                    reports.extend(findings.into_iter().map(|finding| (shard.specialist, finding)));
                }
                Err(reason) => gaps.push(Absence { reviewer: shard.mailbox.clone(), reason }),
            }
        }
        let (findings, mut discarded) = self.filter(reports).await?;
        let (mut findings, dropped) = self.coordinate(path, findings).await?;
        discarded.extend(dropped);
        self.quote(&mut findings).await?;
        let base = self.base.id.clone();
        let head = self.head().id.clone();
        Ok(Review {
            verdict: verdict(&findings, !gaps.is_empty()),
            route: self.route,
            findings,
            discarded,
            gaps,
            base,
            head,
        })
    }

    /// Warns of files that no specialist takes. If that is all of them, there is no review.
    async fn unassigned(&self) -> Flow<Option<Absence>> {
        let taken: HashSet<_> = self.route.file_map.values().flatten().collect();
        let left = self.files.iter().filter(|file| !taken.contains(&file.path));
        let left: Vec<_> = left.map(|file| file.path.as_str()).collect();
        if left.is_empty() {
            return Ok(None);
        }
        let reason =
            format!("the globs of no specialist cover {}", headline(&left.join(", "), 200));
        if taken.is_empty() {
            return Ok(Some(Absence { reviewer: "general".into(), reason }));
        }
        self.cx.recorder.warn(format!("Some files were not reviewed: {reason}.")).await?;
        Ok(None)
    }

    fn shards(&self, only: Option<&[String]>) -> Vec<Shard<'a>> {
        let called = self
            .cx
            .job
            .specialists
            .iter()
            .filter(|one| only.is_none_or(|only| only.contains(&one.name)));
        let mut shards = Vec::new();
        for specialist in called {
            let own: HashSet<_> =
                self.route.file_map.get(&specialist.name).into_iter().flatten().collect();
            let parts = split(self.files.iter().filter(|file| own.contains(&file.path)));
            shards.extend((1..).zip(parts).map(|(number, (paths, patch))| {
                let mailbox = if number == 1 {
                    specialist.name.clone()
                } else {
                    format!("{}.{number}", specialist.name)
                };
                Shard { specialist, mailbox, paths, patch }
            }));
        }
        shards
    }

    /// What a reviewer is asked in the checkout `number`.
    fn request(
        &self,
        round: u32,
        shard: &Shard<'_>,
        number: u32,
    ) -> (Reviewer, TurnContext, ReviewRequest) {
        let cx = self.cx;
        let specialist = shard.specialist;
        let mut context = TurnContext::reader(&cx.job, self.run);
        context.worktree = WorktreeId::Review(number);
        context.tier = specialist.tier;
        context.attachments.push(Attachment::new(
            "Your share of the change",
            "change.diff",
            &shard.patch,
        ));
        context.briefing.specialty = Some(specialty(specialist, &shard.paths, &cx.job));
        context.briefing.constraints.clone_from(&self.plan.constraints);
        if specialist.from == PanelTier::Build {
            let goal = self.plan.goal.as_deref().unwrap_or(cx.job.kind.title());
            let tasks = self.run.graph.tasks.iter().filter(|state| !state.wrote.is_empty());
            let tasks = tasks.map(|state| {
                format!(
                    "Task {} ({}) changed {}",
                    state.id(),
                    state.task.title,
                    state.wrote.join(", ")
                )
            });
            context
                .briefing
                .facts
                .extend([format!("The plan's goal: {goal}")].into_iter().chain(tasks));
        }
        let request = ReviewRequest { mode: Mode::Diff, artifact_ref: self.range(), round };
        (Reviewer(shard.mailbox.clone()), context, request)
    }

    /// One reviewer's findings, or why there are none to be had.
    async fn ask(
        &self,
        path: &StepPath,
        round: u32,
        shard: &Shard<'_>,
        (number, at_once): (u32, usize),
    ) -> Flow<Result<Vec<Finding>, String>> {
        let cx = self.cx;
        let path = path.join(&shard.mailbox);
        let (reviewer, context, request) = self.request(round, shard, number);
        let on_remark =
            if self.run.takes_remarks(Mode::Diff) { OnRemark::Yield } else { OnRemark::Hear };
        let context = TurnContext { at_once, on_remark, ..context };
        let read = ("its share of the change", &shard.paths[..]);
        let reviewed = ask::review(cx, &path, &reviewer, context, request, read).await?;
        if reviewed.as_ref().is_ok_and(|reviewed| reviewed.is_unexamined) {
            let name = &shard.mailbox;
            cx.recorder.warn(format!(
                "The {name} reviewer passed the change twice without naming anything in it that it \
                 had read."
            )).await?;
        }
        Ok(reviewed.map(|reviewed| reviewed.findings))
    }

    async fn filter(
        &self,
        reports: Vec<(&Specialist, Finding)>,
    ) -> Flow<(Vec<Reported>, Vec<Discarded>)> {
        let threshold = self.cx.job.limits.confidence;
        let mut tried = Tried::default();
        let mut judged = Vec::new();
        for (specialist, finding) in reports {
            let mut reported = locate(finding, &specialist.name, &self.files);
            if reported.finding.confidence >= threshold {
                let path = StepPath::new("proof");
                reported.proof_result =
                    prove(self.cx, self.run, &path, &reported.finding, self.base, &mut tried)
                        .await?
                        .value;
            }
            judged.push((
                objection(&reported, &self.files, threshold, specialist.any_line),
                reported,
            ));
        }
        let keeps_apart = self.cx.job.kind.subject().is_some_and(|one| one.keeps_apart);
        let mut with = |why| {
            let found = judged.extract_if(.., |(own, _)| *own == why).map(|(_, reported)| reported);
            if keeps_apart { found.collect() } else { merge(found.collect()) }
        };
        let kept = with(None);
        let reasons = [Why::Refuted, Why::PreExisting, Why::LowConfidence].into_iter();
        Ok((
            kept,
            reasons
                .flat_map(|why| {
                    with(Some(why)).into_iter().map(move |reported| Discarded { reported, why })
                })
                .collect(),
        ))
    }

    async fn coordinate(
        &self,
        path: &StepPath,
        findings: Vec<Reported>,
    ) -> Flow<(Vec<Reported>, Vec<Discarded>)> {
        if !self.cx.job.review.coordinator || findings.is_empty() {
            return Ok((findings, Vec::new()));
        }
        let mut context = TurnContext::reader(&self.cx.job, self.run);
        context.attachments.push(Attachment::new(
            "The change",
            "change.diff",
            self.files.iter().map(|file| file.patch.as_str()).collect::<String>(),
        ));
        let source = |(index, one): (usize, &Reported)| {
            let proved = one
                .proof_result
                .as_ref()
                .map(|result| format!(" Its proof: {result}."))
                .unwrap_or_default();
            format!("Finding {index} comes from {}.{proved}", one.reviewers.join(", "))
        };
        context.briefing.facts.extend(findings.iter().enumerate().map(source));
        let request = ConsolidateRequest {
            artifact_ref: self.range(),
            findings: findings.iter().map(|one| one.finding.clone()).collect(),
        };
        match try_ask(self.cx, &path.join("coordinator"), &Coordinator, context, request).await? {
            Ok((reply, _)) => Ok(decide(findings, &reply.decisions)),
            Err(why) => {
                self.cx
                    .recorder
                    .warn(format!(
                        "The findings are as the reviewers gave them, because of the {why}"
                    ))
                    .await?;
                Ok((findings, Vec::new()))
            }
        }
    }

    /// Adds the lines that each finding cites, read from the repository and not from the reviewer.
    async fn quote(&self, findings: &mut [Reported]) -> Flow<()> {
        let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Reported { path, lines, code, .. } in findings {
            by_file.entry(path.as_str()).or_default().extend(lines.map(|lines| (lines, code)));
        }
        for (path, citations) in by_file {
            let is_gone = self.files.iter().any(|file| file.path == path && file.is_deleted());
            let tree = if is_gone { &self.base.tree } else { &self.head().tree };
            let text = self.cx.repo.raw_file(tree, path).await?.unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            for ((first, last), code) in citations {
                let cited = (first..=last).zip(lines.iter().skip(first as usize - 1)).take(QUOTED);
                *code = cited
                    .map(|(number, line)| (number, redact(*line).chars().take(200).collect()))
                    .collect();
            }
        }
        Ok(())
    }
}

/// A specialist's instructions, with those of its skills that concern `paths`.
fn specialty(specialist: &Specialist, paths: &[String], job: &Job) -> String {
    let applies = |patterns: &[String]| {
        patterns.is_empty()
            || globs(patterns).is_ok_and(|own| paths.iter().any(|path| own.is_match(path)))
    };
    let skills = specialist.skills.iter().filter(|skill| applies(&skill.globs));
    let skills = skills.map(|skill| {
        format!("\n\n## {}\n\n{}", headline(&skill.name, 80), job.without_conventions(&skill.text))
    });
    specialist.instructions.clone() + &skills.collect::<String>()
}
