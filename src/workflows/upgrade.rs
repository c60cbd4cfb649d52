//! The results of the checks as workflow 1 recorded them, one step for each command and tree.
//!
//! A run of that workflow follows them as far as its last finished turn, so that it asks for the
//! same turns and finds them. From there on they count for nothing, and no success rests on one.

use std::time::Duration;

use serde::Deserialize;
use spar_actors::secrets::redact;
use spar_mailbox_schemas::Proof;

use super::services::Services;
use crate::{
    engine::CheckStep,
    error::Result,
    model::{
        check::{Check, CheckKind, CheckRun, Ran},
        evidence::Evidence,
        git::{Commit, TreeId},
        judgement::{Fault, Judgement, Verdict},
        mail::{CANARY, PROOF},
        review::Proved,
        step::StepPath,
    },
    verifiers::change::source::BROKEN,
};

#[derive(Deserialize)]
struct Recorded {
    ran: Ran,
}

pub fn ran(cx: &Services, name: &str, command: &str, tree: &TreeId) -> Result<Option<Ran>> {
    let setup = cx.job.first_checks().setup.clone().map(redact);
    let id = cx.steps.id(StepPath::new("check").join(name), &(tree, redact(command), setup));
    Ok(cx.steps.recorded::<Recorded>(&id)?.map(|recorded| recorded.ran))
}

pub fn step<T>(value: T) -> CheckStep<T> {
    CheckStep { value, took: Duration::ZERO, reloads: None, failure: None, is_final: false }
}

/// `None` unless each of `checks` has a result on `tree`.
pub fn judgement(
    cx: &Services,
    checks: &[Check],
    tree: &TreeId,
) -> Result<Option<CheckStep<Judgement>>> {
    let mut faults = Vec::new();
    for (kind, command) in checks {
        let Some(ran) = ran(cx, &kind.to_string(), command, tree)? else { return Ok(None) };
        let check = CheckRun::new(*kind, redact(command), ran);
        if !check.ran.passed() {
            faults.push(Fault::new(*kind, check.summary(), check.ran.excerpt));
        }
    }
    let verdict = if faults.is_empty() { Verdict::Passed } else { Verdict::Failed(faults) };
    let judgement = Judgement {
        tree: tree.clone(),
        verdict,
        evidence: Evidence::default(),
        took: Duration::ZERO,
    };
    Ok((!checks.is_empty()).then(|| step(judgement)))
}

pub async fn proved(
    cx: &Services,
    proof: &Proof,
    head: &Commit,
    base: &Commit,
) -> Result<Option<Proved>> {
    let suite = cx.job.first_checks().test.as_deref().unwrap_or_default();
    if ran(cx, &CheckKind::Test.to_string(), suite, &head.tree)?.is_some_and(|ran| !ran.passed()) {
        return Ok(Some(Proved::unproved("the tests fail without it")));
    }
    Ok(match proved_on(cx, proof, head).await? {
        Some(Proved::Reproduced { output, tests, .. }) => {
            let is_regression = proved_on(cx, proof, base).await? == Some(Proved::Refuted);
            Some(Proved::Reproduced { is_regression, output, tests })
        }
        other => other,
    })
}

pub async fn proved_on(cx: &Services, proof: &Proof, commit: &Commit) -> Result<Option<Proved>> {
    let checks = cx.job.first_checks();
    let one_file = checks.test_file.as_ref().map(|command| command.replace("{file}", &proof.path));
    let command = one_file.or(checks.test.clone()).unwrap_or_default();
    let with = async |name, content: &str| {
        let tree = cx.repo.edit_tree(&commit.tree, &[(proof.path.clone(), Some(content))]).await?;
        ran(cx, name, &command, &tree)
    };
    let Some(ran) = with(PROOF, &proof.content).await? else { return Ok(None) };
    Ok(match ran.passed() {
        true => with(CANARY, BROKEN).await?.map(|broken| match broken.passed() {
            true => Proved::unproved("the tests never run a file at that path"),
            false => Proved::Refuted,
        }),
        false if ran.timed_out() => Some(Proved::unproved(format!("its run {}", ran.ending))),
        false => Some(Proved::Reproduced {
            is_regression: false,
            output: ran.excerpt,
            tests: Vec::new(),
        }),
    })
}
