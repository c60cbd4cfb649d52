//! Replacing an actor that fails.

use crate::team::*;

#[test]
fn a_failed_turn_gets_one_fresh_pair_and_a_resume_gets_more() {
    let team = Team::new(|turn| (turn.is("review") && turn.count <= 3).then(crash));
    let failed = team.run_small();
    assert_eq!((&failed["reason"], &failed["attempts"]), (&"critic: it died".into(), &2.into()));
    assert_has(team.prompt("review diff 1"), "it died");
    let resumed = team.resume(None).unwrap();
    assert_eq!((gates(&resumed), &resumed["attempts"]), ("success: diff 1/0".into(), &4.into()));
    assert_eq!(team.names().len(), 1 + 4);
}

/// With one count for all, whichever asked second would end the run.
#[test]
fn tasks_side_by_side_do_not_use_up_each_others_pairs() {
    let team = Team::new(|turn| match turn.count {
        1 if turn.is("task") => Some(outcome("needs_context", "Which number?")),
        1 if turn.is("context") => Some(crash()),
        _ => None,
    });
    let outcome = team.build(&[("1", "None"), ("2", "None"), ("3", "None")]);
    assert_eq!(
        (statuses(&outcome), &outcome["attempts"]),
        ("success: 1 done, 2 done, 3 done".into(), &4.into())
    );
}
