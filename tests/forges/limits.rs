//! The daemon under GitHub's rate limit and outages, with the checks of Actions, at its cap for a day, and in its sandbox.

use serde_json::json;

use crate::{
    site::{DAEMON, Site},
    support::*,
};

fn with_pull_request(daemon: &str) -> (Site, u64, String) {
    let site = Site::on_github();
    site.configure(daemon);
    site.issue("Add 1.txt.");
    site.once();
    let (pull, branch) = site.pull();
    (site, pull, branch)
}

#[test]
#[ignore = "needs gh"]
fn looking_again_is_free_and_an_outage_loses_nothing() {
    let (site, pull, _) = with_pull_request("interval = '50ms'");
    let github = site.github.as_ref().unwrap();
    let mut daemon = site.start(DAEMON);
    let look = |count: usize| {
        let looks = || {
            github
                .state()
                .requests
                .iter()
                .filter(|request| request.contains("labels=ready"))
                .count()
        };
        let before = looks();
        until("a look", || looks() >= before + count);
    };
    look(3);
    let counted = github.state().counted;
    look(3);
    assert_eq!(github.state().counted, counted);

    site.comment("writer", pull, "@spar Before the outage");
    github.state().refusal = Some((502, None));
    look(3);
    github.state().refusal = None;
    until("the reply", || site.said(pull).len() == 1);
    assert_eq!(site.turns().len(), 4);
    daemon.kill();
}

#[test]
#[ignore = "needs gh"]
fn the_next_command_asks_only_whether_anything_has_changed() {
    let (site, pull, _) = with_pull_request("");
    let counted = |site: &Site| {
        let before = site.github.as_ref().unwrap().state().counted;
        site.once();
        site.github.as_ref().unwrap().state().counted - before
    };
    counted(&site);
    // `gh` finds the project by a query that cannot be conditional.
    assert!(counted(&site) <= 1);
    site.comment("writer", pull, "@spar More");
    assert_eq!(site.once(), 2);
}

#[test]
#[ignore = "needs gh"]
fn after_retry_after_nothing_is_asked() {
    let (site, ..) = with_pull_request("interval = '50ms'");
    let github = site.github.as_ref().unwrap();
    let mut daemon = site.start(DAEMON);
    let before = github.state().requests.len();
    until("a look", || github.state().requests.len() > before + 5);
    let asked = {
        let mut state = github.state();
        state.refusal = Some((403, Some(3600)));
        state.requests.len()
    };
    until("the refusal", || github.state().requests.len() > asked);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!((github.state().requests.len(), daemon.code()), (asked + 1, None));
    daemon.kill();
}

#[test]
#[ignore = "needs gh"]
fn a_job_s_log_goes_to_the_agent_unless_no_step_ran() {
    let (site, _, branch) = with_pull_request("");
    let github = site.github.as_ref().unwrap();
    let head = site.tip(&branch);
    let job = |id: u64, conclusion, steps| {
        json!({"on": head, "id": id, "name": format!("job {id}"), "conclusion": conclusion, "steps": steps,
               "log": format!("{}FAILED test_{id}\n##[error]exit 1\nPost job cleanup.", "noise\n".repeat(9000))})
    };
    github.state().check_runs = (1..=100).map(|id| job(id, "success", json!([]))).collect();
    github.state().check_runs.push(job(101, "failure", json!([])));
    assert_eq!(site.once(), 0);
    assert_has(site.state(1), "CI never ran (job 101)");
    github.state().check_runs.push(job(
        102,
        "failure",
        json!([{"name": "Test", "conclusion": "failure"}]),
    ));
    assert_eq!(site.once(), 2);
    let order = site.last_order();
    assert!(
        order.contains("FAILED test_102")
            && !order.contains("test_101")
            && !order.contains("cleanup")
    );
}

#[test]
#[ignore = "needs gh"]
fn the_cap_for_a_day_holds_across_restarts() {
    let site = Site::on_github();
    site.configure("tokens = 150");
    site.rules(r#"*) echo '{"type": "usage", "input_tokens": 100, "output_tokens": 0}' ;;"#);
    site.issue("Add 1.txt.");
    assert_eq!(site.once(), 2);
    site.comment("writer", site.pull().0, "@spar More");
    site.issue("Add 1.txt.");
    assert_eq!(site.once(), 0);
    assert_has(site.state(1), "the cap of 150 tokens for a day is reached");
    site.configure("tokens = 9000");
    assert_eq!(site.once(), 4);
}

#[test]
#[ignore = "needs gh and bubblewrap"]
fn it_confines_agents_unless_told_otherwise_and_needs_only_the_git_folder_to_go_on() {
    let site = Site::on_github();
    site.link("bwrap");
    site.write(
        "repo/spar.toml",
        &site.read("repo/spar.toml").replace("[sandbox]\nmode = 'off'", "state = ['..']"),
    );
    site.issue("Add 1.txt.");
    assert_eq!((site.once(), &site.json("wait", 0)["sandbox"]), (2, &json!("all")));
    // As between two runs of a scheduled workflow.
    std::fs::remove_dir_all(site.folder.join("home/.local")).unwrap();
    site.comment("writer", site.pull().0, "@spar More");
    assert_eq!(site.once(), 2);
    assert_has(&site.said(site.pull().0)[0], "Pushed");
}
