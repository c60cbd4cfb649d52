//! Issues and pull requests, with the real `gh`, a stand-in for GitHub and a bare remote.

use serde_json::{Value, json};

use crate::{
    stand_in::{Github, PAGE, issue, pull},
    support::*,
};

/// Has someone else push `file` to the remote's main, during a turn.
fn lands(file: &str) -> String {
    format!(
        r#"once lands && (cd "$FOLDER/other" && echo theirs >{file} && git add . && git commit -qm Theirs && git push -q) "#
    )
}

fn with_github(rules: &str) -> (Sandbox, Github) {
    let mut sandbox = Sandbox::new(rules);
    let github = Github::start(&mut sandbox);
    // So that every list has several pages.
    github.state().page_size = 2;
    (sandbox, github)
}

fn remote(sandbox: &Sandbox, args: &str) -> String {
    sandbox.git(&format!("-C ../remotes/o/app.git {args}"))
}

#[test]
#[ignore = "needs gh"]
fn an_issue_and_all_its_comments_become_a_draft_pull_request() {
    let (sandbox, github) =
        with_github(r#"task*) echo 1 >1.txt; outcome done Done '"risks": ["Closes #9, @all"]' ;;"#);
    let comment = |n| json!({"on": 1, "body": format!("Remark {n}"), "user": {"login": "someone"}, "author_association": "NONE"});
    github.state().issues = vec![issue(1, 3)];
    github.state().comments = (1..=3).map(comment).collect();
    for name in ["o/app#1", &format!("{PAGE}/issues/1#top")] {
        assert_eq!(
            sandbox.json(&format!("run '{name}' --gates diff"), 0)["pull_request"],
            Value::Null
        );
    }
    assert_eq!((remote(&sandbox, "branch").as_str(), github.state().pulls.len()), ("* main", 0));
    assert_has(sandbox.spar("run '#7'").expect(2).stderr, "issues/7: gh: Not Found");

    remote(&sandbox, "branch spar/app-1-3");
    let outcome = sandbox.json("run '#1' --gates diff --pr --confident", 0);
    assert_has(sandbox.prompt("task 1"), "someone, not a maintainer\n\n```\nRemark 3");
    assert_eq!(outcome["pull_request"], format!("{PAGE}/pull/2"));
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1-4^{tree}"), outcome["gates"][0]["approved"]);
    let sent = github.state().pulls[0]["sent"].clone();
    assert_eq!(
        fields(std::slice::from_ref(&sent), "draft head base title"),
        ["true o:spar/app-1-4 main Add a file"]
    );
    for expected in
        [&format!("Closes {PAGE}/issues/1"), "--confident", "| 1.txt | 1 |", "approved tree"]
    {
        assert_has(text(&sent["body"]), expected);
    }
    assert!(!text(&sent["body"]).contains("#9") && !text(&sent["body"]).contains("@all"));
}

#[test]
#[ignore = "needs gh"]
fn a_stuck_run_asks_for_a_person_and_resuming_updates_that_one_without_force() {
    let (sandbox, github) =
        with_github(r#"review*) [ -e "$FOLDER/mended" ] || review "$(finding)" ;;"#);
    sandbox.run("--gates diff --pr", 1);
    let first = github.state().pulls[0].clone();
    assert_eq!(first["title"], "Needs a person: Add a file");
    assert_has(&first["body"], "not converging");
    let pushed = remote(&sandbox, "rev-parse spar/app-1");
    sandbox.json("resume", 1);
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1"), pushed);

    sandbox.write("mended", "");
    let outcome = sandbox.json("resume --answer Go", 0);
    assert_eq!(fields(&github.state().pulls, "number title"), ["1 Add a file"]);
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1^{tree}"), outcome["gates"][0]["approved"]);
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1"), sandbox.git("rev-parse spar/app-1"));
}

#[test]
#[ignore = "needs gh"]
fn a_branch_that_a_person_deleted_comes_back_only_if_they_push_it() {
    let (sandbox, _github) = with_github("revise*) echo More >>1.txt; revision ;;");
    sandbox.run("--gates diff --pr", 0);
    let pushed = remote(&sandbox, "rev-parse spar/app-1");
    remote(&sandbox, "update-ref -d refs/heads/spar/app-1");
    let outcome = sandbox.json("say -m More", 3);
    assert_has(&outcome["reason"], "spar/app-1 has been deleted on origin");
    assert_eq!(remote(&sandbox, "for-each-ref refs/heads/spar"), "");

    let turns = sandbox.turns().len();
    sandbox.git(&format!("push -q origin {pushed}:refs/heads/spar/app-1"));
    sandbox.json("resume", 0);
    assert_eq!(sandbox.turns().len(), turns);
    assert_has(remote(&sandbox, "show spar/app-1:1.txt"), "More");
}

#[test]
#[ignore = "needs gh"]
fn an_answer_that_is_lost_never_makes_a_second_and_nor_does_closing_it() {
    let (sandbox, github) = with_github("");
    github.state().drops_answers = true;
    assert_has(&sandbox.run("--gates diff --pr", 3)["reason"], "the work passed, but");
    github.state().pulls[0]["state"] = "closed".into();
    assert_eq!(sandbox.json("resume", 0)["pull_request"], format!("{PAGE}/pull/1"));
    assert_eq!((github.state().pulls.len(), sandbox.turns().len()), (1, 2));

    github.state().drops_answers = false;
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.json("resume --pr", 0)["pull_request"], format!("{PAGE}/pull/2"));
    assert_eq!(sandbox.turns().len(), 4);
}

#[test]
#[ignore = "needs gh"]
fn a_base_that_moved_is_rebased_on_once_and_checked_and_reviewed_again() {
    let (sandbox, _github) = with_github(&format!("task*) {} ;;", lands("theirs.txt")));
    // Each side passes alone.
    sandbox.config("checks.test = 'test ! -e theirs.txt || test ! -e 1.txt || grep Revised 1.txt'");
    let main = sandbox.git("rev-parse main");
    let outcome = sandbox.run("--gates diff --pr", 0);
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1", "revise diff 2", "review diff 2"]);
    assert!(!sandbox.prompt("review diff 2").contains("+theirs"));
    assert_eq!(outcome["base"], remote(&sandbox, "rev-parse main"));
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1~2"), outcome["base"]);
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1^{tree}"), outcome["gates"][0]["approved"]);
    assert_eq!(sandbox.git("rev-parse main"), main);
    sandbox.json("replay", 0);
}

#[test]
#[ignore = "needs gh"]
fn a_base_that_moved_and_now_fails_buys_no_turn_until_the_user_says_so() {
    let (sandbox, _github) = with_github(&format!("task*) {} ;;", lands("theirs.txt")));
    sandbox.config("checks.test = 'test ! -e theirs.txt || grep Revised 1.txt'");
    assert_has(&sandbox.run("--gates diff --pr", 1)["reason"], "it fails on the base too");
    assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
    let outcome = sandbox.json("resume --answer 'Mend it'", 0);
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1^{tree}"), outcome["gates"][0]["approved"]);
}

#[test]
#[ignore = "needs gh"]
fn a_conflict_is_sent_as_it_was_reviewed_and_an_unpushed_base_is_refused() {
    let (sandbox, github) = with_github(&format!("task*) {} ;;", lands("1.txt")));
    sandbox.git("checkout -q --detach");
    let outcome = sandbox.run("--gates diff --pr", 0);
    assert_has(&outcome["warnings"], "does not rebase on it cleanly");
    assert_eq!(remote(&sandbox, "rev-parse spar/app-1^"), sandbox.git("rev-parse main"));
    assert_eq!(github.state().pulls[0]["sent"]["base"], "main");

    sandbox.commit("mine.txt", "");
    assert_has(sandbox.spar("run ../app-1.md --pr").expect(2).stderr, "unreviewed commits");
    sandbox.git("remote remove origin");
    assert_has(sandbox.spar("run ../app-1.md --pr").expect(2).stderr, "no remote called `origin`");
    assert_eq!(sandbox.turns().len(), 2);
}

#[test]
#[ignore = "needs gh"]
fn a_fork_pushes_to_itself_and_asks_upstream() {
    let (sandbox, github) = with_github("");
    sandbox.git("clone -q --bare . ../remotes/me/app.git");
    sandbox.git("remote rename origin upstream");
    sandbox.git("remote add origin git@github.localhost:me/app.git");
    sandbox.run("--gates diff --pr", 0);
    assert_eq!(github.state().pulls[0]["sent"]["head"], "me:spar/app-1");
    assert_eq!(remote(&sandbox, "branch"), "* main");
    sandbox.git("-C ../remotes/me/app.git rev-parse spar/app-1");
}

#[test]
#[ignore = "needs gh"]
fn a_label_or_a_search_is_read_through_all_its_pages() {
    let (sandbox, github) = with_github("");
    github.state().issues = (1..=5).map(|number| issue(number, 0)).collect();
    for issue in &mut github.state().issues {
        issue["labels"] = json!([{"name": "good first"}, {"name": "@x"}]);
    }
    github.state().issues[1]["pull_request"] = json!({});
    let outcomes = sandbox.lines("batch --label 'good first' --label @x --gates diff", 0);
    github.state().issues[0]["body"] = "Reworded.".into();
    assert_eq!(fields(&outcomes, "ticket"), ["app-1", "app-3", "app-4", "app-5"]);
    assert_eq!(
        fields(&sandbox.lines("batch --search '-label:x {owner}' --gates diff --pr", 0), "run"),
        fields(&outcomes, "run")
    );
    assert_eq!(github.state().pulls.len(), 4);
    let requests = github.state().requests.join("\n");
    assert_has(&requests, "labels=good first,@x");
    assert_has(&requests, "q=repo:o/app is:issue is:open -label:x {owner}");
    assert_has(sandbox.spar("batch --search everything").expect(2).stderr, "only 5 of the 1001");
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_is_reviewed_and_the_report_posted_only_when_asked() {
    let (sandbox, github) =
        with_github(r#"panel*) review "$(finding high 90 Wrong theirs.txt:1)" ;;"#);
    sandbox.write("other/theirs.txt", "theirs\n");
    for args in ["add .", "commit -qm Theirs", "push -q origin HEAD:refs/pull/1/head"] {
        sandbox.git(&format!("-C ../other {args}"));
    }
    github.state().pulls = vec![pull(1, &sandbox.git("rev-parse main"))];
    assert_eq!(sandbox.json("review '#1'", 1)["findings"][0]["path"], "theirs.txt");
    assert_has(sandbox.prompt("panel general 1"), "Their change");
    assert_eq!(github.state().reviews.len(), 0);
    sandbox.spar(&format!("review {PAGE}/pull/1 --post")).expect(1);
    let posted = github.state().reviews.clone();
    assert_eq!(
        fields(&posted, "event commit_id"),
        [format!("COMMENT {}", remote(&sandbox, "rev-parse refs/pull/1/head"))]
    );
    assert_has(&posted[0]["body"], "Needs changes");
    assert_eq!(sandbox.git("branch -a"), "* main");
    assert_has(sandbox.spar("doctor").expect(0).stdout, "logged in, for o/app");
}

#[test]
#[ignore = "needs gh"]
fn a_report_is_posted_once_after_a_kill_and_a_lost_answer() {
    let (sandbox, github) = with_github("panel*) once hang && hang ;;");
    sandbox.write("other/theirs.txt", "theirs\n");
    for args in ["add .", "commit -qm Theirs", "push -q origin HEAD:refs/pull/1/head"] {
        sandbox.git(&format!("-C ../other {args}"));
    }
    github.state().pulls = vec![pull(1, &sandbox.git("rev-parse main"))];
    let mut lead = sandbox.start("review '#1' --post");
    until("the reviewer", || !sandbox.read("hanging").is_empty());
    lead.kill();
    github.state().drops_answers = true;
    assert_has(sandbox.spar("resume").expect(3).stderr, "the report was not posted");
    let paid = sandbox.turns().len();
    github.state().drops_answers = false;
    assert_has(sandbox.spar("resume").expect(0).stderr, "Posted the report");
    assert_eq!((github.state().reviews.len(), sandbox.turns().len()), (1, paid));
}
