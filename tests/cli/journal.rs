//! Journals that are old, new, damaged or full.

use std::{fs, path::Path};

use crate::support::*;

const JOURNAL: &str = "repo/.git/spar/journal.db";

#[test]
fn a_damaged_or_newer_journal_is_named_and_left_alone() {
    let sandbox = Sandbox::new("");
    sandbox.run("--gates diff", 0);
    let path = sandbox.folder.join(JOURNAL);
    assert!(!path.with_extension("db-wal").exists(), "a copy of the journal would lack the run");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let newer = fs::read(&path).unwrap();
    for (bytes, code, expected) in
        [(newer, 2, "a newer spar wrote it"), (b"not SQLite".repeat(999), 3, "is damaged")]
    {
        fs::write(&path, &bytes).unwrap();
        for args in ["status", "resume", "run ../app-1.md"] {
            assert_has(sandbox.spar(args).expect(code).stderr, expected);
        }
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn a_journal_that_cannot_grow_stops_the_run_and_loses_nothing() {
    let sandbox = Sandbox::new("");
    let spar = shlex::try_quote(env!("CARGO_BIN_EXE_spar")).unwrap();
    sandbox.write("full.sh", &format!("trap '' XFSZ; ulimit -f 800; exec {spar} run ../app-1.md"));
    assert_has(
        Sandbox::output(sandbox.command("sh", "../full.sh")).expect(3).stderr,
        "the disk may be full",
    );
    assert!((1..6).contains(&sandbox.turns().len()), "{:?}", sandbox.turns());
    sandbox.assert_no_process();
    sandbox.json("resume", 0);
    assert_eq!(sandbox.calls("end").len(), 6);
}

/// Puts a fixture's refs and journal in place, and returns its SQL. A release wrote each fixture,
/// and no later one may write it again.
fn restore(sandbox: &Sandbox, name: &str) -> String {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    let bundle =
        shlex::try_quote(fixture.join("repo.bundle").to_str().unwrap()).unwrap().into_owned();
    sandbox.git(&format!("fetch -q --update-head-ok {bundle} +refs/*:refs/*"));
    let dump = fs::read_to_string(fixture.join("journal.sql")).unwrap();
    let dump = dump.replace("/sandbox", &sandbox.folder.to_str().unwrap().replace('\'', "''"));
    rusqlite::Connection::open(sandbox.write(JOURNAL, "")).unwrap().execute_batch(&dump).unwrap();
    dump
}

/// It holds a run that succeeded, one that is stuck, and one whose lead was killed.
#[test]
fn the_first_release_s_journal_opens_and_its_runs_resume() {
    let sandbox = Sandbox::new("");
    let dump = restore(&sandbox, "journal-v1");

    let status = sandbox.json("status", 0);
    let states: Vec<_> = status
        .as_array()
        .unwrap()
        .iter()
        .map(|run| [text(&run["ticket"]), text(&run["state"])])
        .collect();
    assert_eq!(states, [["killed", "interrupted"], ["stuck", "stuck"], ["passed", "success"]]);
    let mail = ["passed", "stuck", "killed"].map(|ticket| sandbox.mail(ticket).len());
    assert_eq!(mail.iter().sum::<usize>(), dump.matches("INSERT INTO mail ").count());

    assert_eq!(gates(&sandbox.json("resume passed", 0)), "spec 1/1, plan 1/0, diff 2/1");
    assert_has(&sandbox.json("resume stuck", 1)["reason"], "not converging");
    assert_eq!(sandbox.turns().len(), 0);
    sandbox.json("resume killed", 0);
    sandbox.json("resume stuck --answer Proceed.", 0);
    assert_eq!(sandbox.turns(), ["review diff 1", "revise diff 3", "review diff 4"]);
}

/// Both leads were killed. One run's checks passed on an edit to an ignored folder. The other has a
/// failure whose cause is gone, and a proof that would no longer refute its finding.
#[test]
fn a_run_of_workflow_1_keeps_its_turns_and_not_its_passes() {
    let sandbox = Sandbox::new("rebut*) drop ;; revise*) echo fixed >1.txt; revision ;;");
    restore(&sandbox, "journal-v2");
    assert_eq!(gates(&sandbox.json("resume long", 0)), "diff 3/2");
    assert_eq!(sandbox.turns(), ["review diff 3"]);

    sandbox.json("resume false-pass", 0);
    assert_eq!(sandbox.turns()[1..], ["revise diff 1", "review diff 1"]);
    assert_has(sandbox.prompt("revise diff 1"), "At: lead: test");
    let journal = rusqlite::Connection::open(sandbox.folder.join(JOURNAL)).unwrap();
    let oldest = journal.query_row("SELECT min(workflow) FROM runs", [], |row| row.get(0));
    assert_eq!(oldest, Ok(3), "an older spar must refuse these runs now");
}

/// Three leads were killed: of a plan with a split, a panel, a proof and a rebase, in its last
/// review; of a review; and of a batch, in its second run.
#[test]
fn every_kind_of_released_run_goes_on_from_its_last_turn() {
    let sandbox = Sandbox::new("");
    restore(&sandbox, "journal-v2-whole");
    sandbox.add_remote();
    let outcome = sandbox.json("resume whole", 0);
    assert_eq!(sandbox.turns(), ["review diff 2"]);
    assert_eq!(statuses(&outcome), "1 done, 2 done, 3 done, 3-1 done, 3-2 done");
    assert!(
        ["tests/test_fixed.sh", "theirs.txt"]
            .iter()
            .all(|file| sandbox.files_on(&outcome).contains(&file.to_string()))
    );
    assert_eq!(sandbox.read("home/pulls"), "spar/whole\n");

    sandbox.tickets(2);
    let batch = sandbox.lines("batch ../tickets --gates diff", 0);
    assert_eq!(fields(&batch, "branch result"), ["spar/t0 success", "spar/t1 success"]);
    assert_eq!(sandbox.turns()[1..], ["review diff 1"]);
    assert_eq!(sandbox.json("resume review", 0)["verdict"], "approved");
}

#[test]
fn a_run_of_a_newer_workflow_is_refused() {
    let sandbox = Sandbox::new("");
    sandbox.run("--pause-after spec", 130);
    let journal = rusqlite::Connection::open(sandbox.folder.join(JOURNAL)).unwrap();
    journal.execute("UPDATE runs SET workflow = workflow + 1", []).unwrap();
    for args in &["resume", "replay"] {
        assert_has(sandbox.spar(args).expect(2).stderr, "a newer spar");
    }
}

/// One run succeeded, one is stuck on a protected path, and one was killed in its second review of the diff.
#[test]
fn a_journal_of_format_4_opens_whole_and_its_runs_go_on() {
    let sandbox = Sandbox::new("");
    let dump = restore(&sandbox, "journal-v4");
    let mail = ["passed", "protected", "killed"].map(|ticket| sandbox.mail(ticket).len());
    assert_eq!(mail.iter().sum::<usize>(), dump.matches(r#"INSERT INTO "mail" "#).count());
    assert_eq!(gates(&sandbox.json("resume passed", 0)), "diff 1/0");
    assert_has(&sandbox.json("wait protected", 1)["reason"], ".claude/settings.json");
    let outcome = sandbox.json("resume killed", 0);
    assert_eq!(
        (&*gates(&outcome), text(&outcome["sandbox"])),
        ("spec 1/0, plan 1/0, diff 2/1", "off")
    );
    sandbox.json("resume protected --allow .claude/settings.json", 0);
    assert_eq!(sandbox.turns(), ["review diff 2", "review diff 1"]);
}
