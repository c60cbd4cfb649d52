//! `depends_on` in a batch.

use crate::support::*;

/// Each word is a ticket's id, then `:` and each that it depends on. Each adds a file of its name.
fn with_tickets(tickets: &str) -> Sandbox {
    let sandbox = Sandbox::new(
        r#"task*) [ "$ticket" = bad ] && once && outcome; touch "$ticket"; outcome ;; revise*) revision ;;"#,
    );
    for word in tickets.split(' ') {
        let (id, needs) = word.split_once(':').unwrap_or((word, ""));
        let head = format!("\u{feff}---\r\nDepends_On: [{}]\r\n---\r\n", needs.replace(':', ", "));
        sandbox.write(&format!("tickets/{id}.md"), &format!("{head}Add {id}.\r\n"));
    }
    sandbox
}

const BATCH: &str = "batch ../tickets --gates diff";

#[test]
fn a_ticket_starts_from_all_that_it_names_and_lands_after_them() {
    let sandbox = with_tickets("a:b:c b:d c d");
    sandbox.lines(BATCH, 0);
    assert_eq!(sandbox.git("ls-tree --name-only spar/a"), "README.md\na\nb\nc\nd");
    assert_eq!(sandbox.git("ls-tree --name-only spar/c"), "README.md\nc");
    assert!(!sandbox.prompt("review diff 1").contains("b/d"));
    sandbox.lines(BATCH, 0);
    assert_has(sandbox.spar("land b").expect(2).stderr, "builds on d");
    for ticket in ["d --squash", "c", "b", "a --squash"] {
        let (id, flags) = ticket.split_once(' ').unwrap_or((ticket, ""));
        sandbox.spar(&format!("land {id} {flags}")).expect(0);
    }
    assert_eq!(sandbox.git("diff main spar/a"), "");
    assert_eq!(sandbox.turns().len(), 8);
}

#[test]
fn what_builds_on_a_failure_is_skipped_with_the_reason() {
    let sandbox = with_tickets("bad one:bad two:one free");
    let outcomes = sandbox.lines(BATCH, 1);
    assert_eq!(
        fields(&outcomes, "ticket result"),
        ["bad stuck", "free success", "one stuck", "two stuck"]
    );
    assert_has(fields(&outcomes, "reason").concat(), "it depends on bad, which is stuck");
    assert_eq!(sandbox.git("branch --list spar/one spar/two"), "");
}

#[test]
fn cycles_unknown_ids_and_queues_are_refused_before_any_run() {
    for (tickets, flags, expected) in [
        ("a:b b:a c", "", "makes a cycle"),
        ("a:z c", "", "`z`, which is no ticket of this batch"),
        ("a:c c", "--queue nats://127.0.0.1:1/x", "a queue does not follow `depends_on`"),
    ] {
        let sandbox = with_tickets(tickets);
        sandbox.add_remote();
        sandbox.git("fetch -q origin");
        assert_has(sandbox.spar(&format!("{BATCH} {flags}")).expect(2).stderr, expected);
        assert_eq!(sandbox.turns().len(), 0);
    }
}

#[test]
fn a_shard_has_a_whole_chain() {
    let sandbox = with_tickets("a:b b:c c d");
    let shard = |shard| fields(&sandbox.lines(&format!("{BATCH} --shard {shard}/2"), 0), "ticket");
    let mut shards = [1, 2].map(|number| shard(number).concat());
    shards.sort();
    assert_eq!(shards, ["abc", "d"]);
}

#[test]
fn pull_requests_are_stacked() {
    let sandbox = with_tickets("a:b b");
    sandbox.add_remote();
    sandbox.lines(&format!("{BATCH} --pr"), 0);
    assert_eq!(sandbox.read("home/bases"), "main\nspar/b\n");
}
