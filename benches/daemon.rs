//! What fifty idle pull requests cost of GitHub's rate limit, with the real `gh` on the tests' stand-in.
#![allow(dead_code, reason = "the tests use the rest of these modules")]

#[path = "../tests/forges/site.rs"]
mod site;
#[path = "../tests/forges/stand_in.rs"]
mod stand_in;
#[path = "../tests/support/mod.rs"]
mod support;

use site::{DAEMON, Site};

const PULLS: usize = 50;
/// At the usual interval.
const LOOKS_AN_HOUR: usize = 60;
const LOOKS: usize = 3;

fn main() {
    let site = Site::on_github();
    site.configure("interval = '10ms'");
    for _ in 0..PULLS {
        site.issue("Add 1.txt.");
    }
    site.once();
    assert_eq!(site.pulls().len(), PULLS);
    // Or even the first look would be conditional.
    std::fs::remove_dir_all(site.repo.join(".git/spar/daemons")).unwrap();
    let github = site.github.as_ref().unwrap();
    github.state().requests.clear();
    github.state().counted = 0;
    let mut daemon = site.start(DAEMON);
    let after = |looks| loop {
        let state = github.state();
        if state.requests.iter().filter(|request| request.contains("labels=ready")).count() > looks
        {
            break (state.counted, state.requests.len());
        }
        drop(state);
        std::thread::sleep(std::time::Duration::from_millis(5));
    };
    let (first, sent) = after(1);
    let (counted, all) = after(1 + LOOKS);
    daemon.kill();
    let later = (counted - first).div_ceil(LOOKS);
    println!(
        "{PULLS} idle pull requests: {first} counted requests in the first look, and {later} of {} in each later one, \
         so {} in the first hour and {} in each one after it",
        (all - sent) / LOOKS,
        first + (LOOKS_AN_HOUR - 1) * later,
        LOOKS_AN_HOUR * later
    );
}
