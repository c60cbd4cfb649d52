//! `spar land`

use crate::support::*;

/// With a run that has succeeded, in two commits.
fn ready(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(r#""review diff 1") review "$(finding)" ;;"#);
    sandbox.config("[checks]\ntest = '! test -f 1.txt -a -f clash.txt'");
    sandbox.run("--gates diff", 0);
    sandbox.rules(rules);
    sandbox.write("calls", "");
    sandbox
}

fn count(sandbox: &Sandbox) -> String {
    sandbox.git("rev-list --count main")
}

#[test]
fn a_base_that_has_not_moved_is_moved_forward_once() {
    let sandbox = ready("");
    sandbox.write("repo/README.md", "mine\n");
    for _ in 0..2 {
        assert_has(sandbox.spar("land").expect(0).stdout, "app-1 has landed on main");
        assert_eq!(sandbox.git("rev-parse main"), sandbox.git("rev-parse spar/app-1"));
    }
    assert_eq!(sandbox.git("status --porcelain"), " M README.md");
    assert_eq!(sandbox.read("repo/1.txt"), "task 1\nRevised.\n");
}

#[test]
fn a_base_that_has_moved_is_checked_with_the_work_and_costs_no_turn() {
    for (flags, commits) in [("", "5"), ("--squash", "3")] {
        let sandbox = ready("");
        sandbox.commit("other.txt", "");
        assert_has(sandbox.spar("status app-1").stdout, "main has 1 commit that");
        let checks = sandbox.mail("--type supervision.check").len();
        sandbox.spar(&format!("land {flags}")).expect(0);
        assert!(sandbox.mail("--type supervision.check").len() > checks);
        assert_eq!(sandbox.git("ls-tree --name-only main"), "1.txt\nREADME.md\nother.txt");
        assert_eq!((&*count(&sandbox), sandbox.turns().len()), (commits, 0));
    }
}

#[test]
fn a_conflict_goes_to_the_team_and_through_the_gate() {
    let sandbox = ready("revise*) grep -q '^<<<<<<<' 1.txt && echo both >1.txt; revision ;;");
    sandbox.commit("1.txt", "theirs\n");
    sandbox.spar("land").expect(0);
    assert_eq!(sandbox.read("repo/1.txt"), "both\n");
    let turns = sandbox.turns();
    assert_eq!(turns.len(), 2, "{turns:?}");
    assert_has(sandbox.prompt(&turns[1]), "+both");
}

#[test]
fn markers_that_are_left_in_never_land() {
    let sandbox = ready("revise*) revision ;;");
    sandbox.commit("1.txt", "theirs\n");
    sandbox.spar("land").expect(1);
    assert_eq!((&*count(&sandbox), &*sandbox.read("repo/1.txt")), ("2", "theirs\n"));
}

#[test]
fn a_merged_tree_that_fails_lands_only_when_it_is_mended() {
    let sandbox = ready("revise*) revision ;;");
    sandbox.commit("clash.txt", "");
    assert_has(sandbox.spar("land --squash").expect(1).stderr, "Nothing was landed");
    assert_eq!((&*count(&sandbox), &*sandbox.git("status --porcelain")), ("2", ""));
    sandbox.rules("revise*) rm clash.txt; revision ;;");
    sandbox.spar("say -m 'Remove clash.txt'").expect(0);
    assert_eq!(count(&sandbox), "2");
    sandbox.spar("land --squash").expect(0);
    assert_eq!(sandbox.git("ls-tree --name-only main"), "1.txt\nREADME.md");
}

#[test]
fn uncommitted_work_that_is_in_the_way_stays() {
    for is_ignored in [false, true] {
        let sandbox = ready("");
        sandbox.git("config merge.autoStash true");
        sandbox.write("repo/1.txt", "mine\n");
        is_ignored.then(|| sandbox.write("repo/.git/info/exclude", "1.txt\nspar.toml\n"));
        assert_has(sandbox.spar("land").expect(2).stderr, "1.txt");
        assert_eq!((&*count(&sandbox), &*sandbox.read("repo/1.txt")), ("1", "mine\n"));
    }
}

#[test]
fn a_follow_up_lands_on_its_own_squash_and_on_a_branch_that_is_not_checked_out() {
    let sandbox = ready("");
    sandbox.git("switch -qc elsewhere");
    sandbox.spar("land --squash").expect(0);
    sandbox.spar("say -m 'Add a line'").expect(0);
    sandbox.spar("land").expect(0);
    assert_eq!(sandbox.git("show main:1.txt"), "task 1\nRevised.\nRevised.");
    assert_eq!((&*count(&sandbox), sandbox.turns().len()), ("3", 2));
    assert_eq!(sandbox.git("status --porcelain --branch"), "## elsewhere");
}

#[test]
fn only_approved_work_lands() {
    let sandbox = ready(r#"review*) review "$(finding)" ;;"#);
    sandbox.git("switch -q spar/app-1");
    sandbox.commit("unreviewed.txt", "");
    sandbox.git("switch -q main");
    sandbox.spar("land").expect(1);
    sandbox.json("run -m Other --gates diff", 1);
    assert_has(sandbox.spar("land").expect(2).stderr, "has not succeeded");
    assert_eq!(count(&sandbox), "1");
}
