//! When two requests count as the same one. The digests of these values are stored.

use serde_json::{Value, json};
use spar_mailbox_schemas::{ConsolidateRequest, Message, ReviseRequest};

use crate::{
    digest::digest,
    model::{finding::Source, job::Job, work::Work},
};

/// The request without what may differ when the same step is reached again: a budget that a person
/// has raised, checks that they have reloaded, and the output of a check that has run again.
pub fn essence(job: &Job, message: &Message) -> Value {
    let mut json = json!(message);
    json.as_object_mut().and_then(|fields| fields.shift_remove("budget"));
    match message {
        Message::TaskAssignment(task) if task.acceptance == job.check_commands() => {
            json["acceptance"] = json!(job.commands_of(job.first_checks()));
        }
        Message::ReviseRequest(ReviseRequest { findings, .. })
        | Message::ConsolidateRequest(ConsolidateRequest { findings, .. }) => {
            for (at, finding) in findings.iter().enumerate() {
                if Source::of(finding) != Source::Agent {
                    json["findings"][at] = json!(finding.location);
                }
            }
        }
        _ => {}
    }
    json
}

/// What was asked and on which content, without the ids of commits, which differ in a replay.
pub fn shape(essence: &Value, work: &Work) -> String {
    let mut json = essence.clone();
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|name, _| {
            !["artifact_ref", "context_refs", "question"].contains(&name.as_str())
        });
    }
    digest(&(json, &work.files.tree, &work.spec, &work.plan))
}
