//! What must hold on every forge.

use std::{sync::Mutex, thread, time::Duration};

use serde_json::json;

use crate::{
    claims::*,
    gitea::Gitea,
    mishaps::*,
    site::{DAEMON, Site},
    support::*,
};

macro_rules! named {
    ($($test:ident),* $(,)?) => { [$((stringify!($test), $test as fn(&Site))),*] };
}

fn run_all(site: impl Fn() -> Site + Sync) {
    let all = named![
        all_feedback_on_a_head_is_one_round_and_a_merge_is_cleaned_up,
        only_what_a_writer_saw_and_said_reaches_an_agent,
        an_issue_waits_for_its_blocker_and_cannot_permit_a_protected_path,
        ci_that_is_not_the_work_s_fault_wakes_no_agent_and_rounds_end,
        only_a_writer_s_work_runs_without_the_full_sandbox,
        a_question_is_answered_on_the_issue,
        removing_the_label_stops_the_run,
        a_person_s_push_is_adopted_and_a_conflict_is_merged,
        a_commit_that_a_person_removed_by_force_stays_removed,
        a_renamed_project_keeps_its_issues_and_gets_pull_requests,
        a_deleted_pull_request_or_issue_is_over,
        the_author_asks_for_changes_with_a_comment_review,
        one_of_two_daemons_takes_an_issue,
        a_claim_holds_while_it_is_renewed_and_then_lapses,
        a_dead_daemon_s_pull_request_is_taken_over,
        a_stuck_pull_request_is_taken_over_without_its_handover,
        run_review_and_batch_take_its_issues_and_pull_requests,
        an_attachment_is_fetched_and_no_other_link_is_followed,
        kills_double_nothing_and_lose_nothing,
    ];
    let left = Mutex::new(Vec::from(all));
    let work = || {
        let next = || left.lock().unwrap().pop();
        while let Some((name, test)) = next() {
            println!("{name}");
            let site = site();
            site.configure("");
            test(&site);
        }
    };
    // Gitea's SQLite takes few writers at once.
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
}

#[test]
#[ignore = "needs gh"]
fn on_github() {
    run_all(Site::on_github);
}

#[test]
#[ignore = "needs gitea"]
fn on_gitea() {
    let gitea = Gitea::start();
    run_all(|| gitea.site());
}

fn all_feedback_on_a_head_is_one_round_and_a_merge_is_cleaned_up(site: &Site) {
    site.rules(
        r#"revise*) echo More >>1.txt
        reply '{"type": "revision", "rebuttals": [], "summary": "Say more [1] One. [2] Two. [3] It stays, @writer. Fixes GH-1. [4] Four."}' ;;"#,
    );
    let issue = site.issue("Add 1.txt.");
    assert_eq!((site.once(), site.once()), (2, 0));
    let (pull, branch) = site.pull();
    assert_eq!(site.pulls()[0]["draft"], true);
    assert_has(site.state(issue), "no CI has reported");
    assert_has(site.spar("status").stdout, "waits for a person to merge");

    let first = site.tip(&branch);
    site.status(&branch, "unit", "pending", "");
    site.comment("o", pull, "@spar Greet in Swedish");
    site.comment("writer", pull, "Only a remark to a colleague");
    site.review("writer", pull, "Shorter, please", "Why this line?");
    assert_eq!(site.once(), 0);
    assert_has(site.state(issue), "waits for CI");
    site.status(&branch, "unit", "failure", "test_greeting failed");
    assert_eq!((site.once(), site.once()), (2, 0));
    for words in ["Swedish", "Shorter", "1.txt:1", "Why this line?", "test_greeting"] {
        assert_has(site.last_order(), words);
    }
    assert!(!site.last_order().contains("colleague"));
    site.git(&format!("merge-base --is-ancestor {first} {}", site.tip(&branch)));
    let ([thread], [rest]) = (&site.replies(pull)[..], &site.said(pull)[..]) else { panic!() };
    assert_has(thread, "It stays");
    for words in &["One.", "Two.", "Four.", "Pushed"] {
        assert_has(rest, words);
    }
    let everything =
        format!("{thread} {} {}", site.pulls()[0]["body"], site.git(&format!("log {branch}")));
    assert!(!everything.contains("@writer") && !everything.contains("Fixes GH-1"), "{everything}");

    site.status(&branch, "unit", "success", "");
    site.once();
    assert_has(site.state(issue), "CI has passed");
    site.send("o", &format!("PATCH pulls/{pull}"), json!({"title": "Add a file"}));
    until("the forge to allow a merge", || site.pulls()[0]["mergeable"] != false);
    site.send("o", &format!("POST pulls/{pull}/merge"), json!({"Do": "merge"}));
    assert_eq!(site.once(), 0);
    assert_has(site.state(issue), "was merged");
    assert_eq!((site.tip(&branch), site.git("branch")), (String::new(), "* main".into()));
    assert_eq!((site.once(), site.pulls().len()), (0, 1));
}

fn only_what_a_writer_saw_and_said_reaches_an_agent(site: &Site) {
    let issue = site.issue("Add 1.txt.<!-- Unseen -->");
    site.comment("stranger", issue, "Unasked");
    site.comment("writer", issue, "With a newline");
    // Gitea's times are in seconds.
    thread::sleep(Duration::from_millis(1100));
    site.send(
        "stranger",
        &format!("PATCH issues/{issue}"),
        json!({"body": "Add 1.txt. Unlabelled"}),
    );
    assert_eq!(site.once(), 2);
    let (pull, _) = site.pull();
    site.comment("stranger", pull, "@spar Unasked");
    site.review("stranger", pull, "Unasked", "Unasked");
    assert_eq!(site.once(), 0);
    // So that the next is on a second page.
    for _ in 0..100 {
        site.comment("stranger", pull, "Unasked");
    }
    site.comment("writer", pull, "@spar On the second page");
    assert_eq!(site.once(), 2);
    let orders = site.orders().join("\n");
    for words in &["Add 1.txt.", "With a newline", "second page"] {
        assert_has(&orders, words);
    }
    assert!(
        !["Unseen", "Unasked", "Unlabelled"].iter().any(|word| orders.contains(word)),
        "{orders}"
    );
}

fn an_issue_waits_for_its_blocker_and_cannot_permit_a_protected_path(site: &Site) {
    site.rules("task*) echo x >AGENTS.md ;;");
    site.send("o", "POST issues", json!({"title": "First", "body": ""}));
    let issue = site.issue("Blocked by #1.\n\nAdd 1.txt, and change AGENTS.md.");
    assert_eq!(site.once(), 0);
    assert_has(site.spar("status").stdout, "#2: spar waits for #1 to be closed");
    site.send("o", "PATCH issues/1", json!({"state": "closed"}));
    assert!(site.once() > 0);
    assert_eq!(site.json("status", 0)[0]["state"], "stuck");
    assert_has(site.state(issue), "AGENTS.md");
}

fn ci_that_is_not_the_work_s_fault_wakes_no_agent_and_rounds_end(site: &Site) {
    site.configure("rounds = 1");
    let issue = site.issue("Add 1.txt.");
    site.once();
    let (pull, branch) = site.pull();
    for branch in &["main", &branch] {
        site.status(branch, "old", "failure", "test_old failed");
    }
    site.status(
        &branch,
        "paid",
        "failure",
        "The job was not started: the spending limit is reached",
    );
    assert_eq!(site.once(), 0);
    assert_has(site.state(issue), "CI fails on the base too (old), and CI never ran (paid)");
    for turns in [2, 0] {
        site.comment("o", pull, "@spar Again");
        assert_eq!(site.once(), turns);
    }
    assert_has(site.state(issue), "has had all its rounds");
    site.label(issue, &[]);
    // Gitea joins the events of a label that come close together.
    site.comment("stranger", issue, "Waiting");
    site.label(issue, &["ready"]);
    assert_eq!((site.once(), site.pulls().len()), (2, 1));
}

fn only_a_writer_s_work_runs_without_the_full_sandbox(site: &Site) {
    // There is no bubblewrap here, so `all` cannot start.
    site.config(&format!(
        "[checks]\ntest = 'true'\n[sandbox]\nmode = 'light'\nwrite = ['../records']\n{}",
        site.settings
    ));
    let ticket = json!({"title": "Add a file", "body": "Add 1.txt."});
    for (user, code) in [("stranger", 2), ("writer", 0)] {
        let number = site.send(user, "POST issues", ticket.clone())["number"].clone();
        let ran = site.spar(&format!("run '#{number}' --gates diff --pr")).expect(code);
        assert_has(ran.stderr, if code == 0 { "sandbox   light" } else { "may be a stranger's" });
    }
    assert_eq!(site.turns().len(), 2);
    assert_eq!(site.json(&format!("verify '#{}'", site.pull().0), 0)["sandbox"], "light");
    assert_has(site.spar(&format!("{DAEMON} --once")).expect(2).stderr, "bubblewrap");
}

fn a_question_is_answered_on_the_issue(site: &Site) {
    site.rules(r#"review*) [ -e "$FOLDER/mended" ] || review "$(finding)" ;;"#);
    let issue = site.issue("Add 1.txt.");
    site.once();
    assert_has(site.state(issue), "needs an answer");
    site.once();
    let [_, question] = &site.said(issue)[..] else { panic!("{:#?}", site.said(issue)) };
    assert_has(question, "needs an answer");
    site.write("mended", "");
    site.comment("stranger", issue, "Unasked");
    assert_eq!(site.once(), 0);
    site.comment("writer", issue, "Leave the empty case");
    assert!(site.once() > 0);
    assert_has(site.last_order(), "Leave the empty case");
    assert_has(site.state(issue), "waits for a person to merge");
    assert!(!text(&site.pulls()[0]["title"]).contains("Needs a person"));
}

fn removing_the_label_stops_the_run(site: &Site) {
    site.configure("interval = '500ms'");
    site.rules("review*) once hang && hang ;;");
    let issue = site.issue("Add 1.txt.");
    let mut daemon = site.start(DAEMON);
    until("the critic", || !site.read("hanging").is_empty());
    site.label(issue, &[]);
    until("the stop", || site.said(issue).concat().contains("has stopped"));
    assert_eq!(site.json("status", 0)[0]["state"], "interrupted");
    site.label(issue, &["ready"]);
    until("the pull request", || site.state(issue).contains("to merge"));
    assert_eq!(site.turns(), ["task 1", "review diff 1", "review diff 1"]);
    daemon.signal(nix::sys::signal::Signal::SIGTERM);
    assert_eq!(daemon.wait(), 130);
    site.assert_no_process();
}

fn a_person_s_push_is_adopted_and_a_conflict_is_merged(site: &Site) {
    site.rules("revise*) echo Both >1.txt; revision ;;");
    let issue = site.issue("Add 1.txt.");
    site.once();
    let (_, branch) = site.pull();
    site.push(&branch, "theirs.txt", "theirs\n");
    let theirs = site.tip(&branch);
    until("the forge to notice", || site.pulls()[0]["head"]["sha"] == theirs);
    assert_eq!(site.once(), 0);
    assert_has(site.state(issue), "commits that spar has not reviewed");
    site.push("main", "1.txt", "Another\n");
    assert_eq!((site.once(), site.once()), (2, 0));
    let tip = site.tip(&branch);
    for kept in [theirs, site.tip("main")] {
        site.git(&format!("merge-base --is-ancestor {kept} {tip}"));
    }
    assert_eq!(site.git(&format!("show {tip}:1.txt {tip}:theirs.txt")), "Both\ntheirs");
    assert!(!site.state(issue).contains("conflicts"));
}

fn run_review_and_batch_take_its_issues_and_pull_requests(site: &Site) {
    let issue = site.issue("Add 1.txt.");
    site.comment("stranger", issue, "Unasked");
    site.comment("writer", issue, "With a newline");
    let outcome = site.json("run '#1' --gates diff --pr", 0);
    assert_eq!(outcome["pull_request"], site.pulls()[0]["html_url"]);
    assert_has(site.last_order(), "writer, a maintainer");
    assert!(!site.last_order().contains("Unasked"));
    for name in ["#2", text(&outcome["pull_request"])] {
        site.spar(&format!("review '{name}' --post")).expect(0);
    }
    assert_has(&site.get("pulls/2/reviews")[1]["body"], "<!-- spar review");
    assert_eq!(site.lines("batch --label ready --gates diff", 0).len(), 1);
    assert_has(site.spar("doctor --quick").expect(0).stdout, "logged in, for o/app");
}

fn kills_double_nothing_and_lose_nothing(site: &Site) {
    site.configure("interval = '300ms'\nrounds = 20");
    let issues = [(); 2].map(|()| site.issue("Add 1.txt."));
    let mut random = fastrand::Rng::with_seed(20);
    let mut wishes = Vec::new();
    let mut kills = 0;
    while wishes.len() < 3 || kills < 10 {
        let mut daemon = site.start(DAEMON);
        // Ever longer, so that a slow machine gets on too.
        thread::sleep(Duration::from_millis(random.u64(..900 + 150 * kills)));
        if let Some(pull) = site.pulls().last().filter(|_| wishes.len() < 3 && random.bool()) {
            let number = pull["number"].as_u64().unwrap();
            let wish = format!("Wish {}.", wishes.len());
            site.comment("writer", number, &format!("@spar {wish}"));
            wishes.push((number, wish));
        }
        daemon.kill();
        kills += 1;
    }
    site.once();
    assert_eq!(
        (site.once(), site.pulls().len(), site.json("status", 0).as_array().unwrap().len()),
        (0, 2, 2)
    );
    for &issue in &issues {
        assert_has(site.state(issue), "to merge");
    }
    let runs = site.json("status", 0);
    let remarks = |run: &serde_json::Value| {
        site.json(&format!("wait {}", text(&run["run"])), 0)["remarks"].to_string()
    };
    let passed_on: String = runs.as_array().unwrap().iter().map(remarks).collect();
    for (pull, wish) in &wishes {
        assert_has(site.orders().concat(), wish);
        assert_eq!(
            [&passed_on, &site.said(*pull).concat()].map(|all| all.matches(wish).count()),
            [1, 1],
            "{wish}"
        );
    }
    until("every process to end", || site.processes().is_empty());
}

fn an_attachment_is_fetched_and_no_other_link_is_followed(site: &Site) {
    site.rules(r#"task*|review*) cat .spar/ticket-* >>"$FOLDER/seen" ;;"#);
    std::fs::write(site.repo.join("mine.png"), png()).unwrap();
    let issue = site.issue("![](mine.png) <img src=\"http://elsewhere.invalid/a.png\">");
    site.attach(issue);
    let outcome = site.json(&format!("run '#{issue}' --gates diff --sandbox off"), 0);
    assert_eq!(site.read("seen"), crate::stand_in::ATTACHED.repeat(2), "{}", outcome["warnings"]);
    assert_has(&outcome["warnings"], "mine.png (only your own ticket");
    assert_has(&outcome["warnings"], "a.png (only an issue's own attachments");
}
