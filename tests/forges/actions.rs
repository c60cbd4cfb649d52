//! CI as GitHub reports it. `.ci/run` runs these with an old `gh` and a new one.

use serde_json::{Value, json};

use crate::{site::Site, support::*};

/// With the head of the pull request that it has for its issue 1.
fn with_pull() -> (Site, String) {
    let site = Site::on_github();
    site.configure("");
    site.issue("Add 1.txt.");
    site.once();
    let head = site.tip(&site.pull().1);
    (site, head)
}

fn run(site: &Site, commit: &str, workflow: u64, job: Value) {
    site.github.as_ref().unwrap().state().run_workflow(commit, workflow, job);
}

fn failure() -> Value {
    json!({"conclusion": "failure", "log": "\u{1b}[31mFAILED test_greeting\u{1b}[0m\n"})
}

#[test]
#[ignore = "needs gh"]
fn only_the_newest_run_of_each_workflow_counts_and_a_coloured_log_is_read() {
    let (site, head) = with_pull();
    for commit in [&head, &site.tip("main")] {
        run(&site, commit, 1, failure());
        run(&site, commit, 1, json!({"conclusion": "success"}));
    }
    assert_eq!(site.once(), 0);
    assert_has(site.state(1), "CI has passed");
    run(&site, &site.tip("main"), 2, failure());
    run(&site, &head, 1, failure());
    run(&site, &head, 2, json!({"conclusion": "success"}));
    assert_eq!(site.once(), 2);
    assert_has(site.last_order(), "FAILED test_greeting");
}

#[test]
#[ignore = "needs gh"]
fn a_time_limit_or_an_error_is_a_failure_and_a_cancelled_job_is_none() {
    let (site, head) = with_pull();
    run(&site, &head, 1, json!({"conclusion": "cancelled"}));
    assert_eq!(site.once(), 0);
    assert_has(site.state(1), "CI was cancelled (test)");
    let note = json!({"annotation_level": "failure", "message": "The job has exceeded the maximum execution time of 5m0s"});
    run(
        &site,
        &head,
        1,
        json!({"conclusion": "cancelled", "annotations": [note], "log": "test_slow ..."}),
    );
    site.status(&site.pull().1, "jenkins", "error", "This commit cannot be built");
    assert_eq!(site.once(), 2);
    for words in ["test_slow", "maximum execution time", "cannot be built"] {
        assert_has(site.last_order(), words);
    }
}

#[test]
#[ignore = "needs gh"]
fn what_a_token_cannot_read_is_said_and_buys_no_turn() {
    let (site, head) = with_pull();
    run(&site, &head, 1, failure());
    for (forbidden, words) in [
        (
            vec!["check-runs", "actions", "statuses"],
            "cannot read all of CI (commit statuses, checks)",
        ),
        (vec!["logs"], "CI fails with a log that spar's login cannot read (test)"),
    ] {
        site.github.as_ref().unwrap().state().forbidden = forbidden;
        assert_eq!(site.once(), 0);
        assert_has(site.state(1), words);
    }
    // As for a fine-grained token.
    site.github.as_ref().unwrap().state().forbidden = vec!["check-runs"];
    assert_eq!(site.once(), 2);
    assert_has(site.last_order(), "FAILED test_greeting");
}
