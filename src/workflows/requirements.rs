//! The table of requirements. The critic says which tests show each, and the lead gives the status.

use std::{collections::BTreeSet, time::Duration};

use spar_actors::secrets::redact;
use spar_mailbox_schemas::Requirement;

use super::{
    base,
    checks::{check_step, step, terms},
    services::Services,
};
use crate::{
    inputs::text::headline,
    model::{
        blind::BlindStatus,
        finding::proof_path,
        requirement::{RequirementResult, Source, Support},
        results::TestResults,
        state::{ProofStatus, Reproduced, RunState},
        step::StepPath,
        stop::Flow,
    },
    verifiers::requirements::{
        citations::{is_quoted, passing, plain},
        failing_on_base,
    },
};

const MAX_REQUIREMENTS: usize = 100;
const MAX_QUOTE: usize = 400;

/// Fills in the table for the work that has just been reviewed. If that review `listed` none, the last list holds.
pub async fn check(cx: &Services, run: &mut RunState, listed: Vec<Requirement>) -> Flow<()> {
    if !listed.is_empty() {
        run.requirements = listed.into_iter().take(MAX_REQUIREMENTS).collect();
    }
    let remarks = cx.journal.remarks(&cx.job.run)?.into_iter().map(|remark| remark.text);
    let asked =
        [cx.job.kind.text().to_owned()].into_iter().chain(run.guidance.clone()).chain(remarks);
    let asked = asked.collect::<Vec<_>>().join("\n");
    let (quoted, invented): (Vec<_>, Vec<_>) =
        run.requirements.iter().partition(|one| is_quoted(&asked, &one.quote));
    let nothing = TestResults::default();
    let now = run.test_results().unwrap_or(&nothing);
    let cited = quoted.iter().map(|Requirement { quote, tests }| {
        row(quote, passing(tests.as_deref().unwrap_or_default(), now), Source::Ticket)
    });
    let mut rows: Vec<_> = cited.chain(of_reviewers_tests(run, now)).collect();
    let failing = on_base(cx, run, &rows).await?;
    for row in rows.iter_mut().filter(|row| row.tests.iter().any(|id| failing.contains(id))) {
        row.status = Support::Proved;
    }
    run.at_review.misquoted =
        invented.iter().map(|one| headline(&redact(&one.quote), 200)).collect();
    run.at_review.requirements = merged(rows);
    Ok(())
}

fn row(quote: &str, tests: Vec<String>, source: Source) -> RequirementResult {
    let status = if tests.is_empty() { Support::Untested } else { Support::Tested };
    RequirementResult { quote: headline(&redact(quote), MAX_QUOTE), tests, status, source }
}

/// The rows of blind tests, and of the proofs that now pass.
fn of_reviewers_tests(run: &RunState, now: &TestResults) -> Vec<RequirementResult> {
    // The lead has run each file by itself, so its path serves where a runner names no test.
    let tests_of = |Reproduced { finding, tests, .. }: &Reproduced| match passing(tests, now) {
        ids if ids.is_empty() => Vec::from_iter(proof_path(finding).map(String::from)),
        ids => ids,
    };
    let mut proofs: Vec<_> =
        run.proofs.iter().filter(|it| it.status != ProofStatus::Fails).collect();
    let mut rows = Vec::new();
    for blind in run.evidence().blind.into_iter().flatten() {
        let proof = proofs.extract_if(.., |proof| proof.is_at(&blind.path)).next();
        let own =
            row(&blind.requirement, proof.map(tests_of).unwrap_or_default(), Source::BlindTest);
        rows.extend(match blind.status {
            BlindStatus::Discarded { .. } => None,
            // Only one that failed on the base was kept.
            _ if proof.is_some() => Some(RequirementResult { status: Support::Proved, ..own }),
            _ => Some(own),
        });
    }
    rows.extend(
        proofs.iter().map(|proof| row(&proof.finding.issue, tests_of(proof), Source::Proof)),
    );
    rows
}

/// The tests of the undecided `rows` that fail on the base.
async fn on_base(cx: &Services, run: &RunState, rows: &[RequirementResult]) -> Flow<Vec<String>> {
    let open = rows.iter().filter(|row| row.status == Support::Tested).flat_map(|row| &row.tests);
    let has_run = |id: &&String| run.test_results().is_some_and(|now| now.tests.contains_key(*id));
    let ids = Vec::from_iter(open.filter(has_run).cloned().collect::<BTreeSet<_>>());
    let Some(suite) = cx.job.suite().filter(|_| !ids.is_empty()) else { return Ok(Vec::new()) };
    let start = run.base(&cx.job);
    let files = &run.work.files;
    let check = async {
        let base = base::results(cx, start).await?;
        let first_runs = Vec::from_iter(run.graph.tasks.iter().flat_map(|task| &task.first_run));

        let terms = terms(cx, run, &base);
        let failing =
            failing_on_base(&cx.checker, files, &run.evidence, &ids, &first_runs, suite, terms)
                .await?;
        Ok(step(cx, Duration::ZERO, failing))
    };
    let input = (&files.tree, &start.tree, &ids, cx.job.reloads);
    Ok(check_step(cx, StepPath::new("requirements"), &input, check).await?.value)
}

/// One row for each quote.
fn merged(rows: Vec<RequirementResult>) -> Vec<RequirementResult> {
    let mut all: Vec<RequirementResult> = Vec::new();
    for row in rows {
        match all.iter_mut().find(|old| plain(&old.quote) == plain(&row.quote)) {
            Some(old) => {
                old.tests.retain(|id| !row.tests.contains(id));
                old.tests.extend(row.tests);
                old.status = old.status.max(row.status);
            }
            None => all.push(row),
        }
    }
    all
}
