//! The part of the conformance suite that has two daemons, each in its own clone.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    site::{DAEMON, Site},
    support::*,
};

/// Makes its clone, and gives its arguments.
fn second_daemon(site: &Site) -> String {
    site.git(&format!("clone -q {} ../second", site.git("remote get-url origin")));
    format!("-C ../second --config ../repo/spar.toml {DAEMON} --once")
}

/// Runs spar with `args`, and gives the turns that it took.
fn turns_of(site: &Site, args: &str) -> Vec<String> {
    let before = site.turns().len();
    site.spar(args).expect(0);
    site.turns().split_off(before)
}

/// When the claim on `issue` lapses.
fn expiry(site: &Site, issue: u64) -> Timestamp {
    site.git(&format!("-C ../other fetch -q origin refs/spar/claims/{issue}"));
    let claim: Value =
        serde_json::from_str(&site.git("-C ../other log -1 --format=%B FETCH_HEAD")).unwrap();
    text(&claim["until"]).parse().unwrap()
}

fn outlast_claim(site: &Site, issue: u64) {
    let expiry = expiry(site, issue);
    until("the claim to lapse", || Timestamp::now() > expiry);
}

pub fn one_of_two_daemons_takes_an_issue(site: &Site) {
    let second = second_daemon(site);
    let issue = site.issue("Add 1.txt.");
    let both = [site.start(&format!("{DAEMON} --once")), site.start(&second)];
    assert_eq!(both.map(|mut daemon| daemon.wait()), [0, 0]);
    assert_eq!((site.turns().len(), site.pulls().len()), (2, 1));
    assert_has(site.state(issue), "to merge");
}

pub fn a_claim_holds_while_it_is_renewed_and_then_lapses(site: &Site) {
    let second = second_daemon(site);
    let issue = site.issue("Add 1.txt.");
    site.rules("task*) hang ;;");
    site.configure("claim_timeout = '2s'\ninterval = '300ms'");
    let mut first = site.start(DAEMON);
    until("the worker", || !site.read("hanging").is_empty());
    let original = expiry(site, issue);
    until("a renewal", || expiry(site, issue) > original);
    first.kill();

    // Long enough for the slowest machine, so that no timing decides.
    site.configure("claim_timeout = '1h'\ninterval = '300ms'");
    let mut first = site.start(DAEMON);
    until("the worker again", || site.turns().len() == 2 && Timestamp::now() > original);
    assert_has(site.spar(&second).expect(0).stderr, "leaves it to another daemon");
    assert_eq!(site.turns().len(), 2);
    first.kill();

    site.configure("claim_timeout = '2s'\ninterval = '300ms'");
    site.rules("task*) once next && hang ;;");
    let next = site.issue("Add 1.txt.");
    let mut first = site.start(DAEMON);
    until("both workers", || site.turns().iter().filter(|turn| *turn == "task 1").count() == 4);
    first.kill();
    outlast_claim(site, next);
    site.configure("");
    site.spar(&second).expect(0);
    site.once();
    assert_eq!(site.pulls().len(), 2);
    assert_has(site.state(next), "to merge");
}

pub fn a_dead_daemon_s_pull_request_is_taken_over(site: &Site) {
    site.configure("pull_claim_timeout = '1s'");
    let second = second_daemon(site);
    let issue = site.issue("Add 1.txt.");
    site.once();
    let (pull, branch) = site.pull();
    site.comment("writer", pull, "@spar The first wish");
    assert_eq!(site.once(), 2);
    site.comment("writer", pull, "@spar The second wish");
    let before = site.tip(&branch);
    outlast_claim(site, issue);

    site.configure("");
    assert_eq!(turns_of(site, &second), ["review diff 1", "revise diff 2", "review diff 2"]);
    assert_has(site.last_order(), "The second wish");
    assert_eq!(site.pull(), (pull, branch.clone()));
    assert_has(&site.pulls()[0]["body"], &format!("on {branch} took"));
    let replies = site.said(pull).concat();
    assert_eq!(["first wish", "second wish"].map(|wish| replies.matches(wish).count()), [1, 1]);
    assert_has(site.state(issue), "to merge");
    site.git("fetch -q origin");
    assert_eq!(site.git(&format!("rev-parse origin/{branch}^")), before);

    // The first is back, and has lost it.
    site.comment("writer", pull, "@spar The third wish");
    assert_eq!((site.once(), turns_of(site, &second).len()), (0, 2));
    site.send("o", &format!("PATCH pulls/{pull}"), json!({"title": "Add a file"}));
    until("the forge to allow a merge", || site.pulls()[0]["mergeable"] != false);
    site.send("o", &format!("POST pulls/{pull}/merge"), json!({"Do": "merge"}));
    assert_eq!((turns_of(site, &second).len(), site.tip(&branch)), (0, String::new()));
}

pub fn a_stuck_pull_request_is_taken_over_without_its_handover(site: &Site) {
    site.configure("pull_claim_timeout = '1s'");
    site.rules(r#"review*) [ -e "$FOLDER/mended" ] || review "$(finding)" ;;"#);
    let second = second_daemon(site);
    let issue = site.issue("Add 1.txt.");
    site.once();
    let (_, branch) = site.pull();
    site.write("mended", "");
    site.push(&branch, "AGENTS.md", "Theirs\n");
    outlast_claim(site, issue);

    site.configure("");
    assert!(turns_of(site, &second).is_empty());
    assert_has(site.state(issue), "changes protected paths: AGENTS.md");
    assert_eq!(turns_of(site, &format!("{second} --allow AGENTS.md")), ["review diff 1"]);
    assert_has(site.state(issue), "to merge");
    site.git("fetch -q origin");
    assert_eq!(site.git(&format!("diff --name-only main origin/{branch}")), "1.txt\nAGENTS.md");
}
