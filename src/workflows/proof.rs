//! Proofs: a reviewer's test decides whether its finding is real, and then whether it is fixed.

use std::{collections::HashSet, time::Duration};

use spar_actors::prompts::fenced;
use spar_mailbox_schemas::{Finding, Mode, Proof};

use super::{
    base,
    checks::{budget, check_step, step},
    commit::{message::CommitMessage, try_commit},
    findings::blocks,
    inspect::{FaultKind, Faults},
    services::Services,
};
use crate::{
    checks::{Trial, failures::incomparable},
    engine::CheckStep,
    inputs::text::headline,
    journal::Done,
    model::{
        check::{Baseline, CheckKind},
        finding::{FindingId, proof_path},
        gate::GateRecord,
        git::{Commit, Snapshot},
        mail::Notice,
        review::Proved,
        state::{ProofStatus, Reproduced, RunState},
        step::StepPath,
        stop::{Flow, Halt, StopReason},
        work::Work,
    },
    verifiers::proofs::{
        Held, Prover,
        meaning::{refusal, renamed},
    },
};

/// How many proofs of one review are run. The findings of the rest stand unproved.
pub const MAX_PROOFS: usize = 10;

pub const FAILS_WITHOUT: &str = "the tests fail without it";

pub enum Enforced {
    /// Every reproduced finding's test is on the branch, unedited, and passes.
    Held,
    /// They pass, and some have just been committed.
    Installed,
    Broken(Faults),
}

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
        let (files, checks) =
            (commit.clone().into(), cx.checker.after_build(CheckKind::Test, suite));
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
    let (mut broken, mut tried) = (Vec::new(), Tried::default());
    let is_blocking = |finding: &Finding| blocks(finding, cx.job.limits.confidence);
    for (at, finding) in findings.iter().enumerate().filter(|(_, finding)| is_blocking(finding)) {
        let proved =
            prove(cx, run, &StepPath::new("proof"), finding, base, &mut tried).await?.value;
        let Some((proof, error)) =
            finding.proof.as_ref().zip(proved.as_ref().and_then(Proved::load_error))
        else {
            continue;
        };
        let (claim, path) = (format!("{}: {}", finding.location, finding.issue), &proof.path);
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

/// Whether a reproduced finding's test passes on the work.
async fn holds(
    cx: &Services,
    run: &RunState,
    path: &StepPath,
    proof: &Proof,
    tests: &[String],
) -> Flow<bool> {
    let head = &run.work.files.head;
    let check = async {
        let base = base::results(cx, run.base(&cx.job)).await?;
        let suite = cx.job.checks.test.as_deref().unwrap_or_default();
        let prover = Prover::new(&cx.checker, proof, suite, budget(cx, run));
        let holds = match prover.holds(head, &base, tests).await? {
            Held::Yes => true,
            Held::No => false,
            Held::Unknown(why) => {
                return Err(Halt::Stuck(StopReason::ChecksFailed(format!(
                    "with the proof {}, {why}",
                    proof.path
                ))));
            }
        };
        let failure = (!holds).then(|| format!("the proof {} failed", proof.path));
        Ok(CheckStep { failure, ..step(cx, prover.took(), holds) })
    };
    Ok(check_step(cx, path.join("proof"), &(proof, &head.tree), check).await?.value)
}

/// Runs the proofs of the critic's blocking findings. Returns those that stand.
pub async fn drop_refuted(
    cx: &Services,
    run: &mut RunState,
    path: &StepPath,
    findings: Vec<Finding>,
) -> Flow<Vec<Finding>> {
    let (mut standing, mut tried) = (Vec::new(), Tried::default());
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

/// From now on, the test of a reproduced finding must pass.
pub fn remember(run: &mut RunState, finding: &Finding, result: Option<&Proved>) {
    let (Some(Proved::Reproduced { output, tests, .. }), Some(proof)) = (result, &finding.proof)
    else {
        return;
    };
    if run.reproduced(finding).is_some() {
        return;
    }
    let is_taken = |own: &Proof| {
        let mut others = run.proofs.iter().filter_map(|known| known.finding.proof.as_ref());
        others.any(|other| other.path == own.path && other.content != own.content)
    };
    // One path holds one test, so a second gets another. Its tests then have other ids.
    let mut own = proof.clone();
    while is_taken(&own) {
        own = renamed(&own, "other");
    }
    run.proofs.push(Reproduced {
        tests: if own == *proof { tests.clone() } else { Vec::new() },
        finding: Finding { proof: Some(own), ..finding.clone() },
        output: output.clone(),
        may_be_tidied: false,
        status: ProofStatus::Fails,
    });
}

/// What whoever must fix `findings` should know of their proofs.
pub fn facts(run: &RunState, findings: &[Finding]) -> Vec<String> {
    let fact = |(index, finding): (usize, &Finding)| {
        let Reproduced { output, .. } = run.reproduced(finding)?;
        Some(format!(
            "Finding {index} is reproduced. Its test must pass unedited, and the lead will then \
             add it to the branch. It printed:\n{output}"
        ))
    };
    findings.iter().enumerate().filter_map(fact).collect()
}

/// Tries the tests of the reproduced findings on the work, and commits them once all pass.
pub async fn enforce(cx: &Services, run: &mut RunState, path: &StepPath) -> Flow<Enforced> {
    let head = run.work.files.head.clone();
    let mut failing = Vec::new();
    for at in 0..run.proofs.len() {
        let Reproduced { finding, tests, status, .. } = &run.proofs[at];
        let Some(proof) = &finding.proof else { continue };
        run.proofs[at].status = match holds(cx, run, path, proof, tests).await? {
            true if *status == ProofStatus::NeverFailed => ProofStatus::NeverFailed,
            true => ProofStatus::Holds,
            false => {
                failing.push(finding.clone());
                ProofStatus::Fails
            }
        };
    }
    if let Some(first) = failing.first() {
        let issue = headline(&first.issue, 200);
        let reason = StopReason::Other(format!("a reproduced finding is not fixed: {issue}"));
        return Ok(Enforced::Broken(Faults { findings: failing, reason, kind: FaultKind::Proofs }));
    }
    let mut files = Vec::new();
    for Reproduced { finding, may_be_tidied, .. } in &run.proofs {
        let Some(proof) = &finding.proof else { continue };
        if !may_be_tidied || cx.repo.raw_file(&head.tree, &proof.path).await?.is_none() {
            files.push((proof.path.clone(), Some(proof.content.as_str())));
        }
    }
    let tree = if files.is_empty() {
        head.tree.clone()
    } else {
        cx.repo.edit_tree(&head.tree, &files).await?
    };
    if tree == head.tree {
        return Ok(Enforced::Held);
    }
    let mut work = Work { files: Snapshot { head, tree }, ..run.work.clone() };
    cx.repo.pin_step(&cx.job.run, &work.files).await?;
    let message = match run.blind {
        Some(_) => "Keep the critic's tests",
        None => "Keep the review's proofs as regression tests",
    };
    try_commit(cx, &path.join("proofs"), &mut work, &CommitMessage::own(message))
        .await?
        .map_err(super::commit::stuck)?;
    // A hook may have reformatted them. That version is the one to guard from now on.
    for proof in run.proofs.iter_mut().filter_map(|one| one.finding.proof.as_mut()) {
        proof.content = cx.repo.raw_file(&work.files.tree, &proof.path).await?.unwrap_or_default();
    }
    run.work = work;
    Ok(Enforced::Installed)
}
