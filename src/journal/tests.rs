use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::{runs::RunRow, writer::entry, *};
use crate::model::{
    fixtures::{job, released_job},
    input::Input,
    mail::{Mail, Notice},
    outcome::State,
    step::{StepId, StepPath},
};

/// It has one run, `r1`.
async fn journal() -> (tempfile::TempDir, Journal, Recorder) {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::open(folder.path()).await.unwrap();
    let id = "r1".into();
    let ticket = "app".into();
    let started = Timestamp::now();
    let row = RunRow { id, ticket, branch: None, workflow: 2, started, state: State::Running };
    journal.writer().unwrap().write([Entry::run(&row)]).await.unwrap();
    let recorder = Recorder::new(&journal, "r1", Arc::new(|_| {})).unwrap();
    (folder, journal, recorder)
}

#[tokio::test]
async fn a_step_is_found_only_by_its_key_and_its_input() {
    let (_folder, journal, recorder) = journal().await;
    let id = |segment, input| StepId::new(Some(segment), StepPath::new("a"), &input);
    recorder.commit(&id(1, "x"), Done::quiet(7)).await.unwrap();
    let found = [id(1, "x"), id(1, "y"), id(2, "x")].map(|id| journal.step("r1", &id).unwrap());
    assert_eq!(found, [Some(7), None, None]);
    assert_eq!(journal.step_ids("r1").unwrap(), [id(1, "x")]);
}

#[tokio::test]
async fn a_write_that_fails_leaves_none_of_its_entries() {
    let (_folder, journal, recorder) = journal().await;
    let stray = Entry::input("no such run", &Input::Answer("Yes.".into())).unwrap();
    let mail = vec![Notice::Abandoned.into()];
    recorder.record(mail, vec![Entry::state("r1", State::Stuck), stray]).await.unwrap_err();
    assert_eq!(journal.find_run(None).unwrap().state, State::Running);
    assert!(journal.last_mail("r1").unwrap().is_none());
}

#[tokio::test]
async fn an_input_waits_until_a_segment_takes_it() {
    let (_folder, journal, recorder) = journal().await;
    let answers =
        ["One.", "Two."].map(|text| Entry::input("r1", &Input::Answer(text.into())).unwrap());
    recorder.record(Vec::new(), answers.into()).await.unwrap();
    let first = journal.waiting_inputs("r1").unwrap()[0].0;
    recorder.record(Vec::new(), vec![Entry::input_taken(first, 2)]).await.unwrap();
    assert_eq!(json!(journal.waiting_inputs("r1").unwrap()), json!([[2, {"answer": "Two."}]]));
}

#[tokio::test]
async fn a_warning_is_given_once_across_leads() {
    let (_folder, journal, first) = journal().await;
    first.warn("Careful.").await.unwrap();
    let second = Recorder::new(&journal, "r1", Arc::new(|_| {})).unwrap();
    for text in ["Careful.", "Look.", "Look."] {
        second.warn(text).await.unwrap();
    }
    assert_eq!(journal.mail_after(Some("r1"), 0).unwrap().len(), 2);
}

#[tokio::test]
async fn each_released_job_has_its_kind() {
    let (_folder, journal, recorder) = journal().await;
    let subject = json!({"head": job().base.commit, "plan": null, "prove": true});
    for (options, kind) in [
        (json!({"subject": null}), "ticket"),
        (json!({"has_plan": true}), "plan"),
        (json!({"dry_run": true}), "dry_run"),
        (json!({"subject": subject}), "review"),
    ] {
        let mut stored =
            entry!("REPLACE INTO jobs VALUES ('r1', ?)", released_job(options).to_string());
        // The second time, it is in today's form.
        for _ in 0..2 {
            recorder.record(Vec::new(), vec![stored]).await.unwrap();
            let job = journal.job("r1").unwrap();
            assert_eq!(json!(job.kind)[kind]["text"], "Do it.");
            assert_eq!(journal.title("r1").unwrap(), "A title");
            stored = Entry::job(&job).unwrap();
        }
    }
}

#[tokio::test]
async fn the_files_of_mail_move_with_the_journal() {
    let (folder, journal, recorder) = journal().await;
    let files = Some("/old/r1/spar/runs/r1/turns/001".into());
    recorder.post(Mail { files, ..Notice::Abandoned.into() }).await.unwrap();
    let found = journal.last_mail("r1").unwrap().unwrap().mail.files;
    assert_eq!(found, Some(folder.path().join("runs/r1/turns/001")));
}

#[tokio::test]
async fn all_who_wait_for_a_change_learn_of_it_and_none_before() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::open(folder.path()).await.unwrap();
    let writer = journal.writer().unwrap();
    let period = Duration::from_millis(1);
    let changed = |version| journal.changed(version, period);
    let version = journal.version();
    let mut all = std::pin::pin!(async { tokio::join!(changed(version), changed(version)) });
    assert!(tokio::time::timeout(period * 20, &mut all).await.is_err());
    writer.write([Entry::issue(&Default::default())]).await.unwrap();
    all.await;
}
