//! Proofs: a reviewer's test decides whether its finding is real, and then whether it is fixed.

use std::time::Duration;

use spar_mailbox_schemas::{Finding, Mode, Proof};

use super::{
    base,
    checks::{budget, step},
    inspect::{FaultKind, Faults},
    upgrade,
};
use crate::{
    checks::Held,
    digest::digest,
    inputs::text::headline,
    lead::{
        Flow, Halt, Run,
        progress::{GateState, Progress, Reproduced, Work},
        run::{CheckStep, Done},
    },
    model::{
        git::{Commit, Snapshot},
        mail::Notice,
        outcome::RED,
        review::Proved,
    },
    rules::proof::refusal,
};

/// How many proofs of one review are run. The findings of the rest stand unproved.
pub const MAX_PROOFS: usize = 10;

pub enum Enforced {
    /// Every reproduced finding's test is on the branch, unedited, and passes.
    Held,
    /// They pass, and some have just been committed.
    Installed,
    Broken(Faults),
}

/// Tries a finding's proof on the work, and on `base` to see whether the work is to blame.
pub async fn prove(
    run: &Run,
    progress: &Progress,
    finding: &Finding,
    base: &Commit,
) -> Flow<Option<Proved>> {
    Ok(prove_at(run, progress, "proof", finding, base).await?.value)
}

async fn prove_at(
    run: &Run,
    progress: &Progress,
    key: &str,
    finding: &Finding,
    base: &Commit,
) -> Flow<CheckStep<Option<Proved>>> {
    let Some(proof) = &finding.proof else { return Ok(step(run, Duration::ZERO, None)) };
    let head = &progress.work.files.head;
    let check = async {
        let Some(suite) = run.job.proof_command() else {
            return Ok(step(run, Duration::ZERO, None));
        };
        if let Some(why) = refusal(proof, &run.job.protection) {
            return Ok(step(run, Duration::ZERO, Some(Proved::Unproved { why: why.into() })));
        }
        if run.is_catching_up()
            && let Some(result) = upgrade::proved(run, proof, head, base).await?
        {
            return Ok(upgrade::step(Some(result)));
        }
        let prover = run.checker.prover(proof, suite, budget(run, progress));
        let result = prover.prove(head, base, &finding.location).await?;
        let failure = (result != Proved::Refuted).then(|| format!("the proof was {result}"));
        Ok(CheckStep { failure, ..step(run, prover.took(), Some(result)) })
    };
    let input = (proof, &finding.location, &head.tree, &base.tree);
    let proved = run.check_step(key, &input, check).await?;
    if let Some(result) = proved.value.clone() {
        let notice = Notice::Proof { path: proof.path.clone(), result };
        run.step(&run.step_id(key, &(proof, &head.tree)), async { Ok(Done::new((), notice)) })
            .await?;
    }
    Ok(proved)
}

/// Whether a reproduced finding's test passes on the work.
async fn holds(
    run: &Run,
    progress: &Progress,
    key: &str,
    proof: &Proof,
    tests: &[String],
) -> Flow<bool> {
    let head = &progress.work.files.head;
    let check = async {
        if run.is_catching_up()
            && let Some(result) = upgrade::proved_on(run, proof, head).await?
        {
            return Ok(upgrade::step(result == Proved::Refuted));
        }
        let base = base::results(run, progress.base(&run.job)).await?;
        let suite = run.job.checks.test.as_deref().unwrap_or_default();
        let prover = run.checker.prover(proof, suite, budget(run, progress));
        let holds = match prover.holds(head, &base, tests).await? {
            Held::Yes => true,
            Held::No => false,
            Held::Unknown(why) => {
                return Err(Halt::Stuck(format!("{RED}with the proof {}, {why}", proof.path)));
            }
        };
        let failure = (!holds).then(|| format!("the proof {} failed", proof.path));
        Ok(CheckStep { failure, ..step(run, prover.took(), holds) })
    };
    Ok(run.check_step(&format!("{key}/proof"), &(proof, &head.tree), check).await?.value)
}

/// Runs the proofs of the critic's blocking findings. Returns those that stand.
pub async fn sift(
    run: &Run,
    progress: &mut Progress,
    key: &str,
    findings: Vec<Finding>,
) -> Flow<Vec<Finding>> {
    let (mut standing, mut tried) = (Vec::new(), 0);
    for finding in findings {
        if tried == MAX_PROOFS {
            standing.push(finding);
            continue;
        }
        let CheckStep { value: result, reloads, .. } =
            prove_at(run, progress, key, &finding, progress.base(&run.job)).await?;
        tried += usize::from(result.is_some());
        remember(progress, &finding, result.as_ref());
        let gate = progress.gate(Mode::Diff);
        if result == Some(Proved::Refuted) {
            gate.refuted_at.extend(reloads.map(|reloads| (digest(&finding), reloads)));
            gate.refuted.push(finding);
        } else {
            standing.push(finding);
        }
    }
    Ok(standing)
}

/// Takes back the refutations that rest on other checks than the run has now.
pub fn outdated(run: &Run, progress: &mut Progress) -> Vec<Finding> {
    let GateState { refuted, refuted_at, .. } = progress.gate(Mode::Diff);
    let is_outdated =
        |finding: &mut Finding| refuted_at.get(&digest(finding)) != Some(&run.job.reloads);
    refuted.extract_if(.., is_outdated).collect()
}

/// From now on, the test of a reproduced finding must pass.
pub fn remember(progress: &mut Progress, finding: &Finding, result: Option<&Proved>) {
    let path = |finding: &Finding| finding.proof.as_ref().map(|proof| proof.path.clone());
    // One path holds one test. A second finding that names it stands on its words alone.
    if let Some(Proved::Reproduced { output, tests, .. }) = result
        && !progress.proofs.iter().any(|known| path(&known.finding) == path(finding))
    {
        progress.proofs.push(Reproduced {
            finding: finding.clone(),
            output: output.clone(),
            tests: tests.clone(),
            may_be_tidied: false,
        });
    }
}

/// What whoever must fix `findings` should know of their proofs.
pub fn facts(progress: &Progress, findings: &[Finding]) -> Vec<String> {
    let fact = |(index, finding): (usize, &Finding)| {
        let Reproduced { output, .. } =
            progress.proofs.iter().find(|proof| proof.finding == *finding)?;
        Some(format!(
            "Finding {index} is reproduced. Its test must pass unedited, and the lead will then \
             add it to the branch. It printed:\n{output}"
        ))
    };
    findings.iter().enumerate().filter_map(fact).collect()
}

/// Tries the tests of the reproduced findings on the work, and commits them once all pass.
pub async fn enforce(run: &Run, progress: &mut Progress, key: &str) -> Flow<Enforced> {
    let head = progress.work.files.head.clone();
    let mut failing = Vec::new();
    for Reproduced { finding, tests, .. } in &progress.proofs {
        if let Some(proof) = &finding.proof
            && !holds(run, progress, key, proof, tests).await?
        {
            failing.push(finding.clone());
        }
    }
    if let Some(first) = failing.first() {
        let reason = format!("a reproduced finding is not fixed: {}", headline(&first.issue, 200));
        return Ok(Enforced::Broken(Faults { findings: failing, reason, kind: FaultKind::Other }));
    }
    let mut files = Vec::new();
    for Reproduced { finding, may_be_tidied, .. } in &progress.proofs {
        let Some(proof) = &finding.proof else { continue };
        if !may_be_tidied || run.repo.raw_file(&head.tree, &proof.path).await?.is_none() {
            files.push((proof.path.clone(), Some(proof.content.as_str())));
        }
    }
    let tree = if files.is_empty() {
        head.tree.clone()
    } else {
        run.repo.edit_tree(&head.tree, &files).await?
    };
    if tree == head.tree {
        return Ok(Enforced::Held);
    }
    let mut work = Work { files: Snapshot { head, tree }, ..progress.work.clone() };
    run.repo.pin_step(&run.job.run, &work.files).await?;
    run.commit(&format!("{key}/proofs"), &mut work, "Keep the review's proofs as regression tests")
        .await?
        .map_err(super::commit::stuck)?;
    // A hook may have reformatted them. That version is the one to guard from now on.
    for proof in progress.proofs.iter_mut().filter_map(|one| one.finding.proof.as_mut()) {
        proof.content = run.repo.raw_file(&work.files.tree, &proof.path).await?.unwrap_or_default();
    }
    progress.work = work;
    Ok(Enforced::Installed)
}
