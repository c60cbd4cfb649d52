//! When two requests count as the same one. The digests of these values are stored.

use serde_json::{Value, json};
use spar_mailbox_schemas::{Cause, Message};

use crate::{
    digest::digest,
    model::{job::Job, work::Work},
};

/// The request without what may differ when the same step is reached again: a budget that a person
/// has raised, checks that they have reloaded, and the output of a check that has run again.
pub fn request_key(job: &Job, message: &Message) -> Value {
    let mut json = without(json!(message), &["budget", "cause"]);
    match message {
        Message::TaskAssignment(task) if task.acceptance == job.check_commands() => {
            json["acceptance"] = json!(job.commands_of(job.first_checks()));
        }
        Message::ReviseRequest(revise) if revise.cause != Some(Cause::Review) => {
            json["findings"] = revise.findings.iter().map(|one| &*one.location).collect();
        }
        _ => {}
    }
    json
}

/// What was asked and on which content, without the ids of commits, which differ in a replay.
pub fn replay_key(request_key: Value, work: &Work) -> String {
    let json = without(request_key, &["artifact_ref", "context_refs", "question"]);
    digest(&(json, &work.files.tree, &work.spec, &work.plan))
}

fn without(mut json: Value, names: &[&str]) -> Value {
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
    json
}
