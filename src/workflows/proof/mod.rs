//! Proofs: a reviewer's test decides whether its finding is real, and then whether it is fixed.

mod enforce;

use std::{collections::HashSet, time::Duration};

use spar_actors::prompts::fenced;
use spar_mailbox_schemas::{Finding, Mode, Proof};

pub use self::enforce::{Enforced, enforce, facts, remember};
use super::{
    checks::{budget, check_step, step},
    findings::blocks,
    services::Services,
};
use crate::{
    checks::{Trial, failures::incomparable},
    engine::CheckStep,
    journal::Done,
    model::{
        check::{Baseline, CheckKind},
        finding::{FindingId, proof_path},
        gate::GateRecord,
        git::Commit,
        mail::Notice,
        review::Proved,
        state::RunState,
        step::StepPath,
        stop::Flow,
    },
    verifiers::proofs::{Prover, meaning::refusal},
};

/// How many proofs of one review are run. The findings of the rest stand unproved.
pub const MAX_PROOFS: usize = 10;

pub const FAILS_WITHOUT: &str = "the tests fail without it";

/// The different proofs of one review that have been run.
#[derive(Default)]
pub struct Tried(HashSet<(String, String)>);

impl Tried {
    fn admits(&mut self, proof: &Proof) -> bool {
        let identity = (proof.path.clone(), proof.content.clone());
        self.0.contains(&identity) || (self.0.len() < MAX_PROOFS && self.0.insert(identity))
    }
}

/// Tries a finding's proof on the work, and on `base` to see whether the work is to blame.
pub async fn prove(
    cx: &Services,
    run: &RunState,
    path: &StepPath,
    finding: &Finding,
    base: &Commit,
    tried: &mut Tried,
) -> Flow<CheckStep<Option<Proved>>> {
    let Some(proof) = finding.proof.as_ref().filter(|proof| tried.admits(proof)) else {
        return Ok(step(cx, Duration::ZERO, None));
    };
    let head = &run.work.files.head;
    let check = async {
        let Some(suite) = cx.job.proof_command() else {
            return Ok(step(cx, Duration::ZERO, None));
        };
        if let Some(why) = refusal(proof, &cx.job.protection) {
            return Ok(step(cx, Duration::ZERO, Some(Proved::unproved(why))));
        }
        let Some(without) = results_on(cx, run, head, suite).await? else {
            return Ok(step(cx, Duration::ZERO, Some(Proved::unproved(FAILS_WITHOUT))));
        };
        let prover = Prover::new(&cx.checker, proof, suite, budget(cx, run));
        let result = prover.prove(head, base, &finding.location, &without).await?;
        let failure = (result != Proved::Refuted).then(|| format!("the proof was {result}"));
        Ok(CheckStep { failure, ..step(cx, prover.took(), Some(result)) })
    };
    let input = (proof, &finding.location, &head.tree, &base.tree);
    let proved = check_step(cx, path.clone(), &input, check).await?;
    if let Some(result) = proved.value.clone() {
        let notice = Notice::Proof { path: proof.path.clone(), result };
        cx.steps
            .run(&cx.steps.id(path.clone(), &(proof, &head.tree)), async {
                Ok(Done::new((), notice))
            })
            .await?;
    }
    Ok(proved)
}

/// The results of `suite` on `commit`, which a proof's run is compared with. `None` if a failure there would hide the proof's.
pub async fn results_on(
    cx: &Services,
    run: &RunState,
    commit: &Commit,
    suite: &str,
) -> Flow<Option<Baseline>> {
    let last = run.last_check.as_ref().filter(|last| last.is_on(&commit.tree, &cx.job));
    if let Some(tests) = last.and_then(|last| last.judgement.tests.clone()) {
        return Ok(Some(Baseline { runs: vec![tests], ..Baseline::default() }));
    }
    let measure = async {
        let files = commit.clone().into();
        let checks = cx.checker.after_build(CheckKind::Test, suite);
        let trial = Trial::new(&files, &checks);
        // A review has run no check on its base, where a run chooses its packages.
        let results = match cx.job.kind.subject() {
            Some(_) => cx.checker.choose_packages(trial).await?,
            None => cx.checker.measure(trial).await?,
        };
        Ok(step(cx, Duration::ZERO, results))
    };
    let input = (&commit.tree, cx.job.reloads);
    let results =
        check_step(cx, StepPath::new("proof").join("suite"), &input, measure).await?.value;
    let is_usable =
        results.failures().all(|run| cx.job.no_new_failures() && incomparable(run).is_none());
    Ok(is_usable.then_some(results))
}

/// `findings`, after their author has had one chance to correct each proof that does not load.
/// `again` asks for the same review with one more fact. No finding is withdrawn that way.
pub async fn correct_broken(
    cx: &Services,
    run: &RunState,
    mut findings: Vec<Finding>,
    base: &Commit,
    again: impl AsyncFnOnce(String) -> Flow<Vec<Finding>>,
) -> Flow<Vec<Finding>> {
    let mut broken = Vec::new();
    let mut tried = Tried::default();
    let is_blocking = |finding: &Finding| blocks(finding, cx.job.limits.confidence);
    for (at, finding) in findings.iter().enumerate().filter(|(_, finding)| is_blocking(finding)) {
        let proved =
            prove(cx, run, &StepPath::new("proof"), finding, base, &mut tried).await?.value;
        let Some((proof, error)) =
            finding.proof.as_ref().zip(proved.as_ref().and_then(Proved::load_error))
        else {
            continue;
        };
        let claim = format!("{}: {}", finding.location, finding.issue);
        let path = &proof.path;
        let [claim, content, error] = [&claim, &proof.content, error].map(fenced);
        broken.push((at, format!("You found:\n{claim}\nIts proof, `{path}`, was:\n{content}\nRunning it gave:\n{error}")));
    }
    if broken.is_empty() {
        return Ok(findings);
    }
    let (broken, texts): (Vec<_>, Vec<_>) = broken.into_iter().unzip();
    let mut second = again(format!(
        "You have reviewed this work already, and your findings stand. But the proofs below do not \
         compile or load, so they show nothing. Reply with just these findings, each with the same \
         `location` and a corrected proof. This is the only further try.\n{}",
        texts.join("\n")
    ))
    .await?;
    for at in broken {
        let old = &findings[at];
        let likeness =
            |new: &Finding| (new.location == old.location, proof_path(new) == proof_path(old));
        let best = (0..second.len()).rev().max_by_key(|&new| likeness(&second[new]));
        if let Some(new) = best.filter(|&new| likeness(&second[new]) != (false, false)) {
            findings[at].proof = second.remove(new).proof;
        }
    }
    second
        .retain(|new| is_blocking(new) && findings.iter().all(|old| old.location != new.location));
    Ok([findings, second].concat())
}

/// Runs the proofs of the critic's blocking findings. Returns those that stand.
pub async fn drop_refuted(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    findings: Vec<Finding>,
) -> Flow<Vec<Finding>> {
    let mut standing = Vec::new();
    let mut tried = Tried::default();
    for finding in findings {
        let CheckStep { value: result, reloads, .. } =
            prove(cx, run, path, &finding, run.base(&cx.job), &mut tried).await?;
        remember(run, &finding, result.as_ref());
        let gate = &mut run.gate(Mode::Diff).record;
        if result == Some(Proved::Refuted) {
            gate.refuted_at.insert(FindingId::of(&finding), reloads);
            gate.refuted.push(finding);
        } else {
            standing.push(finding);
        }
    }
    Ok(standing)
}

/// Takes back the refutations that rest on other checks than the run has now.
pub fn outdated(cx: &Services, run: &mut RunState) -> Vec<Finding> {
    let GateRecord { refuted, refuted_at, .. } = &mut run.gate(Mode::Diff).record;
    let is_outdated =
        |finding: &mut Finding| refuted_at.get(&FindingId::of(finding)) != Some(&cx.job.reloads);
    refuted.extract_if(.., is_outdated).collect()
}
