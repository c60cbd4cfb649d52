//! What a person brings to a run.

use spar::{Document, ErrorKind};

use crate::team::*;

#[test]
fn an_answer_goes_to_the_implementer_with_the_open_findings() {
    let mut team = Team::new(|turn| turn.is("review diff 1").then(|| turn.block()));
    team.limits = "rounds = 1";
    assert_eq!(gates(&team.run_small()), "stuck: diff 1/1");
    assert_eq!(gates(&team.resume(None).unwrap()), "stuck: diff 1/1");
    assert_eq!(team.names().len(), 3);

    assert_eq!(gates(&team.resume(Some("Return zero.")).unwrap()), "success: diff 2/1");
    assert_eq!(team.names()[3..], ["revise diff 1", "review diff 2"]);
    assert_has(team.prompt("revise diff 1"), "Return zero.");
    assert_eq!(team.resume(Some("More.")).unwrap_err().kind, ErrorKind::Usage);
}

#[test]
fn a_spec_that_is_edited_in_a_pause_is_reviewed_again() {
    let team = Team::new(|_| None);
    let paused = team.lead(Team::ticket().pause_after(Document::Spec));
    assert_eq!(paused["reason"], "paused after the spec gate");
    let spec = format!("{}/.spar/spec.md", paused["worktree"].as_str().unwrap());
    std::fs::write(spec, "# Mine\n").unwrap();
    assert_eq!(gates(&team.resume(None).unwrap()), "success: spec 2/0, plan 1/0, diff 1/0");
    assert_has(team.prompt("draft plan"), "# Mine");
}

#[test]
fn a_success_never_names_a_branch_that_is_gone() {
    let team = Team::new(|_| None);
    team.lead(Team::ticket().pause_after(Document::Spec));
    team.git("branch -D spar/app");
    let outcome = team.resume(None).unwrap();
    assert_has(&outcome["warnings"], "spar/app had been deleted, and was made again.");
    assert_eq!(team.files_on(&outcome), "1.txt");

    team.git("branch -D spar/app");
    let outcome = team.resume(None).unwrap();
    assert!(outcome["branch"].is_null());
    assert_has(&outcome["warnings"], "spar/app has since been deleted.");
}
