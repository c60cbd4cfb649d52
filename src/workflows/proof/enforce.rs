//! The test of a reproduced finding must pass, and then joins the branch.

use spar_mailbox_schemas::{Finding, Proof};

use crate::{
    engine::CheckStep,
    inputs::text::headline,
    model::{
        git::Snapshot,
        review::Proved,
        state::{ProofStatus, Reproduced, RunState},
        step::StepPath,
        stop::{Flow, Halt, StopReason},
        work::Work,
    },
    verifiers::proofs::{Held, Prover, meaning::renamed},
    workflows::{
        base,
        checks::{budget, check_step, step},
        commit::{message::CommitMessage, try_commit},
        inspect::{FaultKind, Faults},
        services::Services,
    },
};

pub enum Enforced {
    /// Every reproduced finding's test is on the branch, unedited, and passes.
    Held,
    /// They pass, and some have just been committed.
    Installed,
    Broken(Faults),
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
        run.proofs[at].status = if !holds(cx, run, path, proof, tests).await? {
            failing.push(finding.clone());
            ProofStatus::Fails
        } else if *status == ProofStatus::NeverFailed {
            ProofStatus::NeverFailed
        } else {
            ProofStatus::Holds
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
        .map_err(crate::workflows::commit::stuck)?;
    // A hook may have reformatted them. That version is the one to guard from now on.
    for proof in run.proofs.iter_mut().filter_map(|one| one.finding.proof.as_mut()) {
        proof.content = cx.repo.raw_file(&work.files.tree, &proof.path).await?.unwrap_or_default();
    }
    run.work = work;
    Ok(Enforced::Installed)
}
