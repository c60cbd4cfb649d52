//! One round of the panel: reviewers work apart, and code weighs what they found.

use std::collections::{BTreeMap, HashSet};

use spar_actors::{briefing::RetryReason, secrets::redact};
use spar_mailbox_schemas::{Address, ConsolidateRequest, Finding, Mode, ReviewRequest};

use crate::{
    inputs::{globs, plan::Plan, text::headline},
    lead::{
        Flow, Run,
        progress::Progress,
        run::{Ask, Attachment, WorktreeId, WriteScope},
        workflow::proof::{MAX_PROOFS, prove},
    },
    model::{
        diff::FileDiff,
        git::Commit,
        review::{Absence, Discarded, PanelTier, Reported, Review, Route, Why},
        settings::Specialist,
    },
    rules::{
        consolidate::{decide, locate, merge, objection, verdict},
        gate::{blocks, examined_any},
        route::{route, split},
    },
};

/// The most lines that are quoted for one finding.
const QUOTED: usize = 8;

pub struct ReviewRound<'a> {
    run: &'a Run,
    progress: &'a Progress,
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
        run: &'a Run,
        progress: &'a Progress,
        base: &'a Commit,
        after_build: bool,
    ) -> Flow<Self> {
        let files = run.repo.file_diffs(&base.tree, &progress.work.files.tree).await?;
        let route = route(&files, &run.job.specialists, &run.job.review.hot_paths, after_build);
        let plan = progress
            .work
            .plan
            .as_deref()
            .and_then(|text| Plan::parse(text).ok())
            .unwrap_or_default();
        Ok(Self { run, progress, base, files, plan, route })
    }

    fn head(&self) -> &Commit {
        &self.progress.work.files.head
    }

    fn range(&self) -> String {
        format!("{}..{}", self.base.id, self.head().id)
    }

    /// With `only`, just those specialists sit.
    pub async fn review(self, key: &str, round: u32, only: Option<&[String]>) -> Flow<Review> {
        let shards = self.shards(only);
        let replies = self
            .run
            .side_by_side(&shards, async |shard, seat| self.ask(key, round, shard, seat).await)
            .await;
        let (mut reports, mut gaps) = (Vec::new(), Vec::from_iter(self.unassigned().await?));
        for (shard, reply) in shards.iter().zip(replies) {
            match reply? {
                Ok(findings) => {
                    reports.extend(findings.into_iter().map(|finding| (shard.specialist, finding)))
                }
                Err(reason) => gaps.push(Absence { reviewer: shard.mailbox.clone(), reason }),
            }
        }
        let (findings, mut discarded) = self.weigh(reports).await?;
        let (mut findings, dropped) = self.coordinate(key, findings).await?;
        discarded.extend(dropped);
        self.quote(&mut findings).await?;
        let (base, head) = (self.base.id.clone(), self.head().id.clone());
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
        self.run.warn(format!("Some files were not reviewed: {reason}.")).await?;
        Ok(None)
    }

    fn shards(&self, only: Option<&[String]>) -> Vec<Shard<'a>> {
        let called = self
            .run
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

    /// One reviewer's findings, or why there are none to be had.
    async fn ask(
        &self,
        key: &str,
        round: u32,
        shard: &Shard<'_>,
        seat: u32,
    ) -> Flow<Result<Vec<Finding>, String>> {
        let (run, specialist) = (self.run, shard.specialist);
        let mut ask = Ask::new(
            run,
            self.progress,
            Address::Reviewer(shard.mailbox.clone()),
            WriteScope::Nothing,
        );
        (ask.seat, ask.tier) = (WorktreeId::Review(seat), specialist.tier);
        ask.attachments.push(Attachment::new(
            "Your share of the change",
            "change.diff",
            &shard.patch,
        ));
        ask.briefing.specialty = Some(specialty(specialist, &shard.paths));
        ask.briefing.constraints.clone_from(&self.plan.constraints);
        if specialist.from == PanelTier::Build {
            let goal = self.plan.goal.as_ref().unwrap_or(&run.job.ticket.title);
            let tasks = self.progress.graph.tasks.iter().filter(|state| !state.wrote.is_empty());
            let tasks = tasks.map(|state| {
                format!(
                    "Task {} ({}) changed {}",
                    state.id(),
                    state.task.title,
                    state.wrote.join(", ")
                )
            });
            ask.briefing
                .facts
                .extend([format!("The plan's goal: {goal}")].into_iter().chain(tasks));
        }
        let request = ReviewRequest { mode: Mode::Diff, artifact_ref: self.range(), round };
        let mut findings = Vec::new();
        for key in [format!("{key}/{}", shard.mailbox), format!("{key}/{}/again", shard.mailbox)] {
            let review = match run.ask_alone(&key, ask.clone(), request.clone()).await? {
                Ok((review, _)) => review,
                Err(why) => return Ok(Err(why)),
            };
            let has_evidence = examined_any(&review, &shard.paths)
                || review.findings.iter().any(|one| blocks(one, run.job.limits.confidence));
            findings.extend(review.findings);
            if has_evidence {
                return Ok(Ok(findings));
            }
            ask.briefing.setback = Some(RetryReason::Unexamined("its share of the change".into()));
        }
        run.warn(format!(
            "The {} reviewer passed the change twice without naming anything in it that it had \
             read.",
            shard.mailbox
        ))
        .await?;
        Ok(Ok(findings))
    }

    async fn weigh(
        &self,
        reports: Vec<(&Specialist, Finding)>,
    ) -> Flow<(Vec<Reported>, Vec<Discarded>)> {
        let threshold = self.run.job.limits.confidence;
        let mut tried = HashSet::new();
        let mut judged = Vec::new();
        for (specialist, finding) in reports {
            let mut reported = locate(finding, &specialist.name, &self.files);
            if let Some(proof) =
                reported.finding.proof.as_ref().filter(|_| reported.finding.confidence >= threshold)
            {
                let identity = (proof.path.clone(), proof.content.clone());
                if tried.len() < MAX_PROOFS || tried.contains(&identity) {
                    tried.insert(identity);
                    reported.proof_result =
                        prove(self.run, self.progress, &reported.finding, self.base).await?;
                }
            }
            judged.push((
                objection(&reported, &self.files, threshold, specialist.any_line),
                reported,
            ));
        }
        let keeps_apart = self.run.job.options.subject.as_ref().is_some_and(|one| one.keeps_apart);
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
        key: &str,
        findings: Vec<Reported>,
    ) -> Flow<(Vec<Reported>, Vec<Discarded>)> {
        if !self.run.job.review.coordinator || findings.is_empty() {
            return Ok((findings, Vec::new()));
        }
        let mut ask = Ask::new(self.run, self.progress, Address::Coordinator, WriteScope::Nothing);
        ask.attachments.push(Attachment::new(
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
        ask.briefing.facts.extend(findings.iter().enumerate().map(source));
        let request = ConsolidateRequest {
            artifact_ref: self.range(),
            findings: findings.iter().map(|one| one.finding.clone()).collect(),
        };
        match self.run.ask_alone(&format!("{key}/coordinator"), ask, request).await? {
            Ok((reply, _)) => Ok(decide(findings, &reply.decisions)),
            Err(why) => {
                self.run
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
            let text = self.run.repo.raw_file(tree, path).await?.unwrap_or_default();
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
fn specialty(specialist: &Specialist, paths: &[String]) -> String {
    let applies = |patterns: &[String]| {
        patterns.is_empty()
            || globs(patterns).is_ok_and(|own| paths.iter().any(|path| own.is_match(path)))
    };
    let skills = specialist.skills.iter().filter(|skill| applies(&skill.globs));
    let skills =
        skills.map(|skill| format!("\n\n## {}\n\n{}", headline(&skill.name, 80), skill.text));
    specialist.instructions.clone() + &skills.collect::<String>()
}
