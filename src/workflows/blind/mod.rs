//! Blind tests. The critic writes them before any code exists, and a writing agent sees one only
//! when it has failed or has joined the branch.

mod selection;

use std::time::Duration;

use spar_actors::{prompts::fenced, secrets::redact};
use spar_mailbox_schemas::{Document, Proof, ProposedTest, TestsRequest, roles::Critic};

use self::selection::{finding, lacks_what_was_asked};
use super::{
    ask::ask,
    base,
    checks::{budget, check_step, step},
    proof::{FAILS_WITHOUT, MAX_PROOFS, results_on},
    services::Services,
};
use crate::{
    inputs::text::headline,
    model::{
        blind::{BlindStatus, BlindTest},
        git::Commit,
        job::JobKind,
        review::Proved,
        state::{ProofStatus, Reproduced, RunState},
        step::StepPath,
        stop::Flow,
        work::{ATTACHMENTS, Work, path_of},
    },
    team::TurnContext,
    verifiers::proofs::{
        Prover,
        meaning::{refusal, renamed},
    },
};

/// Has the blind tests written, and keeps those that fail on the base.
pub async fn write(cx: &Services, run: &mut RunState) -> Flow<()> {
    if !cx.job.options.blind_tests || run.blind.is_some() {
        return Ok(());
    }
    let path = StepPath::new("blind");
    let mut context = TurnContext::reader(&cx.job, run);
    context.briefing.proof_command = Some(redact(cx.job.one_file_command()));
    let source = match (&cx.job.kind, &run.work.spec) {
        (JobKind::Plan(_), _) => path_of(Document::Plan),
        (_, Some(_)) => path_of(Document::Spec),
        (_, None) => format!("{ATTACHMENTS}/brief.md"),
    };
    // Asked of the starting files, the request stays the same if a run of an older workflow goes on from later work.
    context.work =
        Work { spec: context.work.spec, plan: context.work.plan, ..RunState::new(&cx.job).work };
    // The team's plan says how, and the tests are to hold for any sound answer.
    context.work.plan.take_if(|_| !matches!(cx.job.kind, JobKind::Plan(_)));
    let (proposal, _) =
        ask(cx, &path, &Critic, context, TestsRequest { artifact_ref: Some(source) }).await?;
    let mut tests: Vec<BlindTest> = Vec::new();
    for ProposedTest { path: file, content, requirement } in proposal.tests {
        let file = Proof { path: file, content };
        let why = match refusal(&file, &cx.job.protection) {
            _ if tests.len() >= MAX_PROOFS => Some(format!("only {MAX_PROOFS} are taken")),
            _ if tests.iter().any(|other| other.file.path == file.path) => {
                Some("another has its path".into())
            }
            Some(why) => Some(why.into()),
            None => match try_on(cx, run, &path, &file, run.base(&cx.job)).await?.0 {
                Proved::Refuted => Some("it passes without the change".into()),
                Proved::Unproved { why, load_error: None } => Some(why),
                Proved::Reproduced { .. } | Proved::Unproved { .. } => None,
            },
        };
        let status = why.map_or(BlindStatus::Waiting, |why| BlindStatus::Discarded { why });
        tests.push(BlindTest { requirement: headline(&requirement, 300), file, status });
    }
    run.blind = Some(tests);
    hide(cx, run).await
}

/// Runs on the finished work the blind tests that have decided nothing yet. From then on each is enforced as a proof is.
pub async fn reveal(cx: &Services, run: &mut RunState, path: &StepPath) -> Flow<()> {
    let Some(mut tests) = run.blind.clone().filter(|_| run.graph.stages().is_empty()) else {
        return Ok(());
    };
    let head = run.work.files.head.clone();
    let path = path.join("blind");
    let asked = [cx.job.kind.text(), run.work.spec.as_deref().unwrap_or_default()].join("\n");
    for test in tests.iter_mut().filter(|test| is_open(test)) {
        let is_taken =
            !cx.repo.existing(&head.tree, std::slice::from_ref(&test.file.path)).await?.is_empty()
                && cx.repo.raw_file(&head.tree, &test.file.path).await?.as_ref()
                    != Some(&test.file.content);
        if is_taken || run.proofs.iter().any(|proof| proof.is_at(&test.file.path)) {
            test.file = renamed(&test.file, "blind");
        }
        let (output, tests, status) = match try_on(cx, run, &path, &test.file, &head).await? {
            (Proved::Refuted, passed) => (
                "Nothing, for it passed on an earlier version.".into(),
                passed,
                ProofStatus::NeverFailed,
            ),
            (Proved::Reproduced { output, tests, .. }, _) => (output, tests, ProofStatus::Fails),
            (Proved::Unproved { load_error: Some(error), .. }, _)
                if lacks_what_was_asked(&error, &asked) =>
            {
                (error, Vec::new(), ProofStatus::Fails)
            }
            (Proved::Unproved { why, load_error }, _) => {
                test.status = BlindStatus::NotRun { why, error: load_error };
                continue;
            }
        };
        test.status =
            if status == ProofStatus::Fails { BlindStatus::Failed } else { BlindStatus::Passed };
        run.proofs.push(Reproduced {
            finding: finding(test),
            output,
            tests,
            may_be_tidied: false,
            status,
        });
    }
    run.blind = Some(tests);
    Ok(())
}

fn is_open(test: &BlindTest) -> bool {
    matches!(test.status, BlindStatus::Waiting | BlindStatus::NotRun { .. })
}

/// Takes the blind tests out of the clean worktree, which lies beside the agents'.
pub async fn hide(cx: &Services, run: &RunState) -> Flow<()> {
    if run.blind.is_some() {
        cx.checker.installer.tidy(&run.work.files).await?;
    }
    Ok(())
}

/// What the critic should know of its own tests.
pub fn facts(run: &RunState) -> Vec<String> {
    let results = run.evidence().blind.unwrap_or_default();
    let tests = run.blind.iter().flatten().zip(results);
    let fact = |(test, result): (&BlindTest, _)| match &test.status {
        BlindStatus::NotRun { error: Some(error), .. } => format!(
            "Your blind test {result}\nIf the work is at fault, report that. If the test is, check the \
             requirement yourself. The test was:\n{}\nRunning it gave:\n{}",
            fenced(&test.file.content),
            fenced(error)
        ),
        _ => format!("Your blind test {result}"),
    };
    tests.map(fact).collect()
}

/// Its result on `commit`, with the ids of its tests if they pass.
async fn try_on(
    cx: &Services,
    run: &RunState,
    path: &StepPath,
    file: &Proof,
    commit: &Commit,
) -> Flow<(Proved, Vec<String>)> {
    let check = async {
        let suite = cx.job.suite().unwrap_or_default();
        let without = if commit == run.base(&cx.job) {
            Some(base::results(cx, commit).await?)
        } else {
            results_on(cx, run, commit, suite).await?
        };
        let Some(without) = without else {
            return Ok(step(cx, Duration::ZERO, (Proved::unproved(FAILS_WITHOUT), Vec::new())));
        };
        let prover = Prover::new(&cx.checker, file, suite, budget(cx, run));
        let tried = prover.try_on(commit, &without).await?;
        Ok(step(cx, prover.took(), (tried.proved, tried.passed)))
    };
    Ok(check_step(cx, path.clone(), &(file, &commit.tree), check).await?.value)
}
