//! What people do to a pull request or a project while a daemon follows it. It must hold on every forge.

use serde_json::{Value, json};

use crate::{site::Site, support::*};

pub fn a_commit_that_a_person_removed_by_force_stays_removed(site: &Site) {
    site.issue("Add 1.txt.");
    site.once();
    let (pull, branch) = site.pull();
    if site.github.is_some() {
        site.git("-C ../remotes/o/app.git config receive.denyNonFastForwards false");
    }
    let ask = || {
        until("the forge to notice", || site.pulls()[0]["head"]["sha"] == site.tip(&branch));
        site.comment("writer", pull, "@spar Say more");
        assert!(site.once() >= 2);
    };
    // The second time, it is removed while the agent works.
    for during_turn in [false, true] {
        site.rules("revise*) echo More >>1.txt; revision ;;");
        let before = site.tip(&branch);
        site.push(&branch, "password.txt", "hunter2\n");
        let remove = format!("push -qf origin {before}:refs/heads/{branch}");
        if during_turn {
            site.rules(&format!(
                r#"revise*) once remove && git -C "$FOLDER/other" {remove}; echo Last >>1.txt; revision ;;"#
            ));
            ask();
            // With `--once`, a refused push is tried again by the next command.
            site.once();
        } else {
            ask();
            site.git(&format!("-C ../other {remove}"));
            ask();
        }
        let tip = site.tip(&branch);
        assert_ne!(tip, before);
        assert_eq!(site.git(&format!("log --full-history {tip} -- password.txt")), "");
    }
    assert_has(site.git(&format!("show {}:1.txt", site.tip(&branch))), "Last");
}

pub fn a_renamed_project_keeps_its_issues_and_gets_pull_requests(site: &Site) {
    site.issue("Add 1.txt.");
    let second =
        site.send("writer", "POST issues", json!({"title": "Another", "body": "Add 1.txt."}));
    assert_eq!(site.once(), 2);
    match &site.github {
        Some(github) => github.state().moved_to = Some("new/name"),
        None => {
            let name = format!("{}-renamed", site.root.rsplit('/').next().unwrap());
            site.send("o", "PATCH ", json!({"name": name}));
        }
    }
    assert_eq!((site.once(), site.once()), (0, 0));
    assert_eq!(site.json("status", 0).as_array().unwrap().len(), 1);
    let outcome = site.json(&format!("run '#{}' --gates diff --pr", second["number"]), 0);
    assert_has(&outcome["pull_request"], "name");
}

pub fn a_deleted_pull_request_or_issue_is_over(site: &Site) {
    let issues = [(); 2].map(|()| site.issue("Add 1.txt."));
    site.once();
    let is_first = |pull: &&Value| text(&pull["body"]).contains(&format!("/issues/{}", issues[0]));
    let pull = site.pulls().iter().find(is_first).unwrap()["number"].clone();
    for number in [pull, issues[1].into()] {
        site.send("o", &format!("DELETE issues/{number}"), Value::Null);
    }
    assert_eq!((site.once(), site.once()), (0, 0));
    assert_has(site.state(issues[0]), "the pull request was closed");
}

pub fn the_author_asks_for_changes_with_a_comment_review(site: &Site) {
    site.issue("Add 1.txt.");
    site.once();
    for (body, turns) in [("LGTM", 0), ("Shorter, please", 2)] {
        let review = json!({"event": "COMMENT", "body": body});
        site.send("o", &format!("POST pulls/{}/reviews", site.pull().0), review);
        assert_eq!(site.once(), turns);
    }
    assert_has(site.last_order(), "Shorter, please");
}
