//! What GitHub's CI says of a commit: its statuses, its check runs, and the jobs of Actions.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    error::Result,
    forge::{
        api::{Api, Id, unless_forbidden, unless_hidden, unless_missing},
        ci::{CiCheck, CiState, CommitStatus},
    },
};

/// How Actions reports `timeout-minutes`, on a job that it lists as cancelled.
const TIMED_OUT: &str = "exceeded the maximum execution time";

#[derive(Deserialize)]
struct CheckRuns {
    #[serde(alias = "jobs")]
    check_runs: Vec<CheckRun>,
}

/// A check run, or a job of Actions, which has the id of its check run.
#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    check_suite: Option<Id>,
    #[serde(default)]
    app: Value,
    #[serde(default)]
    output: Value,
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    check_suite_id: Option<u64>,
    status: Option<String>,
}

/// The newest result of each check on `commit`.
pub async fn checks(api: &Api, commit: &str) -> Result<Vec<CiCheck>> {
    // The combined status holds the repository, so its ETag changes with every push and star.
    let statuses = unless_forbidden(api.list(&format!("commits/{commit}/statuses")).await)?;
    let mut all = statuses.map_or(vec![CiCheck::unreadable("commit statuses")], |statuses| {
        CommitStatus::latest(statuses).map(|check| CiCheck { job: None, ..check }).collect()
    });
    let listed = unless_forbidden(check_runs(api, &format!("commits/{commit}/check-runs")).await)?;
    if listed.as_ref().is_some_and(Vec::is_empty) {
        return Ok(all);
    }
    let runs = unless_forbidden(workflow_runs(api, commit).await)?;
    // A fine-grained token can read Actions, but never the Checks API.
    let listed = match (listed, &runs) {
        (Some(listed), _) => listed,
        (None, Some(runs)) => {
            all.push(CiCheck::unreadable("checks from outside Actions"));
            jobs(api, runs).await?
        }
        (None, None) => return Ok([all, vec![CiCheck::unreadable("checks")]].concat()),
    };
    for mut check in newest(listed, runs.as_deref()) {
        if check.state == CiState::Cancelled {
            let said = check.said.clone() + &annotations(api, &check).await?;
            if said.contains(TIMED_OUT) {
                check.state = CiState::Failed;
            }
        }
        all.push(check);
    }
    Ok(all)
}

/// `None` if it has a log that cannot be read.
pub async fn examine(api: &Api, mut check: CiCheck) -> Result<Option<CiCheck>> {
    let Some(id) = check.job.clone() else { return Ok(Some(check)) };
    // Other apps explain a failure in the check run itself. Actions does so only in the log.
    let is_explained = !check.said.trim().is_empty();
    check.said += &annotations(api, &check).await?;
    let job = unless_missing(api.get::<Value>(&format!("actions/jobs/{id}")).await);
    let job = match unless_forbidden(job)? {
        Some(Some(job)) => job,
        Some(None) => return Ok(Some(check)),
        None => return Ok(is_explained.then_some(check)),
    };
    let mut steps = job["steps"].as_array().into_iter().flatten();
    if steps.all(|step| step["name"] == "Set up job" || step["conclusion"] == "skipped") {
        return Ok(Some(CiCheck { state: CiState::NeverRan, ..check }));
    }
    let log = unless_hidden(api.text(&format!("actions/jobs/{id}/logs")).await)?;
    Ok(log.map(|log| CiCheck { log, ..check }))
}

async fn check_runs(api: &Api, path: &str) -> Result<Vec<CheckRun>> {
    let pages = unless_missing(api.pages::<CheckRuns>(path).await)?;
    Ok(pages.into_iter().flatten().flat_map(|page| page.check_runs).collect())
}

async fn workflow_runs(api: &Api, commit: &str) -> Result<Vec<WorkflowRun>> {
    let path = format!("actions/runs?head_sha={commit}");
    let pages = unless_missing(api.pages::<WorkflowRuns>(&path).await)?;
    Ok(pages.into_iter().flatten().flat_map(|page| page.workflow_runs).collect())
}

async fn jobs(api: &Api, runs: &[WorkflowRun]) -> Result<Vec<CheckRun>> {
    let mut all = Vec::new();
    for run in runs {
        let jobs = check_runs(api, &format!("actions/runs/{}/jobs", run.id)).await?;
        let suite = || run.check_suite_id.map(|id| Id { id });
        all.extend(jobs.into_iter().map(|job| CheckRun { check_suite: suite(), ..job }));
    }
    Ok(all)
}

/// The failures that are noted on `check`, each on a new line.
async fn annotations(api: &Api, check: &CiCheck) -> Result<String> {
    let path = format!("check-runs/{}/annotations", check.job.as_deref().unwrap_or_default());
    let notes = unless_hidden(api.list::<Value>(&path).await)?;
    let failures = notes.iter().flatten().filter(|note| note["annotation_level"] == "failure");
    Ok(failures.filter_map(|note| Some(format!("\n{}", note["message"].as_str()?))).collect())
}

/// Each run of a workflow adds its checks to those of the earlier runs. This keeps the last of each workflow
/// and name. Without the `runs`, two workflows cannot be told from two runs of one, so all are kept.
fn newest(mut listed: Vec<CheckRun>, runs: Option<&[WorkflowRun]>) -> Vec<CiCheck> {
    let known = runs.unwrap_or_default();
    let run_of = |check: &CheckRun| {
        let suite = check.check_suite.as_ref()?.id;
        known.iter().find(|run| run.check_suite_id == Some(suite))
    };
    let key = |check: &CheckRun| {
        (run_of(check).map(|run| run.workflow_id), check.app["id"].as_u64(), check.name.clone())
    };
    if runs.is_some() {
        listed.sort_by_key(|check| {
            (key(check), Reverse(run_of(check).map(|run| run.id)), Reverse(check.id))
        });
        listed.dedup_by(|older, newer| key(older) == key(newer));
    }
    // A job is listed only once it is queued, which may be long after its run began.
    let will_be_replaced = |own: &WorkflowRun| {
        known.iter().any(|later| {
            later.workflow_id == own.workflow_id
                && later.id > own.id
                && later.status.as_deref().is_some_and(|status| status != "completed")
        })
    };
    let check = |check: CheckRun| {
        let run = run_of(&check);
        let conclusion = check.conclusion.as_deref().filter(|_| !run.is_some_and(will_be_replaced));
        let said = ["title", "summary", "text"].map(|part| check.output[part].as_str());
        CiCheck {
            name: check.name,
            workflow: run.map(|run| run.workflow_id),
            state: state(conclusion),
            said: said.into_iter().flatten().collect::<Vec<_>>().join("\n"),
            job: Some(check.id.to_string()),
            log: String::new(),
        }
    };
    listed.into_iter().map(check).collect()
}

fn state(conclusion: Option<&str>) -> CiState {
    match conclusion {
        None => CiState::Pending,
        Some("success") => CiState::Passed,
        Some("neutral" | "skipped") => CiState::Skipped,
        Some("failure" | "timed_out") => CiState::Failed,
        Some("cancelled") => CiState::Cancelled,
        Some(_) => CiState::NeverRan,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_later_run_replaces_only_the_checks_of_its_own_workflow() {
        let states = |runs: Option<&[(u64, u64, &str)]>| {
            let listed = [(1, "failure"), (2, "failure"), (3, "success")].map(|(id, conclusion)| {
                json!({"id": id, "name": "test", "conclusion": conclusion, "check_suite": {"id": id}})
            });
            let run = |&(id, workflow_id, status): &(u64, u64, &str)| WorkflowRun {
                id,
                workflow_id,
                check_suite_id: Some(id),
                status: Some(status.into()),
            };
            let runs = runs.map(|runs| Vec::from_iter(runs.iter().map(run)));
            let listed = serde_json::from_value(json!(listed)).unwrap();
            Vec::from_iter(newest(listed, runs.as_deref()).iter().map(|check| check.state))
        };
        use CiState::*;
        let runs =
            [(1, 7, "completed"), (2, 8, "completed"), (3, 7, "completed"), (4, 8, "queued")];
        assert_eq!(states(Some(&runs[..3])), [Passed, Failed]);
        assert_eq!(states(Some(&runs)), [Passed, Pending]);
        assert_eq!(states(None), [Failed, Failed, Passed]);
    }
}
