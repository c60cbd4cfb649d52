//! Every message survives both encodings, agrees with its schema, and obeys the mail rules.

use std::path::Path;

use serde_json::{Value, json};
use spar_mailbox_schemas::{Address, Kind, Letter, Message};

fn finding() -> Value {
    json!({"severity": "high", "confidence": 90, "location": "a.rs:1", "issue": "i",
           "suggestion": "s", "proof": {"path": "t.rs", "content": "c"}, "plan_quote": null})
}

fn proposal() -> Value {
    let service = json!({"start": "s", "ready": null, "stop": null, "env": {"A": "$PORT"}});
    json!({"setup": null, "setup_inputs": ["a"], "build": null, "test": "t", "lint": null,
           "services": {"db": service}, "summary": null})
}

fn sample(kind: Kind) -> Value {
    let mut fields = match kind {
        Kind::DraftRequest => json!({"mode": "spec", "artifact_ref": "s.md"}),
        Kind::ReviewRequest => json!({"mode": "diff", "artifact_ref": "a..b", "round": 2}),
        Kind::ReviseRequest => {
            json!({"mode": "plan", "round": 1, "artifact_ref": "p.md", "findings": [finding()], "cause": "review"})
        }
        Kind::Rebut => json!({"round": 1, "finding_index": 0, "reasoning": "r"}),
        Kind::TaskAssignment => {
            json!({"task": "1", "objective": "o", "intent": null, "constraints": "c",
            "scope": {"write": ["a"], "forbidden": []}, "context_refs": [], "acceptance": ["true"],
            "budget": {"timeout": "45m", "turns": null, "tools": null}})
        }
        Kind::ContextRequest => json!({"task": "1", "question": "q"}),
        Kind::ReviewFindings => json!({"mode": "diff", "round": 2, "findings": [finding()],
            "examined": ["a.rs"], "unable": null, "requirements": [{"quote": "q", "tests": ["t"]}]}),
        Kind::Revision => {
            json!({"summary": "s", "rebuttals": [{"finding_index": 0, "reasoning": "r"}],
                "examples": null, "choices": []})
        }
        Kind::ConsolidateRequest => json!({"artifact_ref": "a..b", "findings": [finding()]}),
        Kind::Consolidation => {
            json!({"decisions": [{"finding_index": 0, "same_as": null, "severity": "low", "reason": "r"}]})
        }
        Kind::TestsRequest => json!({"artifact_ref": "s.md"}),
        Kind::TestsProposal => {
            json!({"tests": [{"path": "t.rs", "content": "c", "requirement": "r"}]})
        }
        Kind::SetupRequest => {
            json!({"current": proposal(), "failures": [{"proposal": proposal(), "why": "w"}]})
        }
        Kind::SetupProposal => proposal(),
        Kind::FindingDrop => json!({"finding_index": 0, "reason": "r"}),
        Kind::FindingHold => json!({"finding_index": 0, "counter": "c"}),
        Kind::TaskOutcome => {
            json!({"status": "done_with_concerns", "summary": "s", "evidence": null, "risks": ["r"],
                "helpers": [{"path": "a", "note": "n"}], "duplications": null,
                "examples": [{"title": "t", "command": "c"}], "choices": ["c"]})
        }
    };
    fields["type"] = kind.tag().into();
    fields
}

fn altered(kind: Kind, pointer: &str, value: Value) -> Value {
    let mut json = sample(kind);
    *json.pointer_mut(pointer).unwrap() = value;
    json
}

fn letter(from: &str, to: &str, kind: Kind) -> Letter {
    let message = Message::from_json(&sample(kind)).unwrap();
    Letter::request(from.parse().unwrap(), to.parse().unwrap(), message)
}

#[test]
fn every_message_survives_json_and_bincode() {
    let config = bincode::config::standard();
    for &kind in Kind::ALL {
        let sent = letter("lead", "worker:1", kind);
        assert_eq!(serde_json::to_value(&sent.message).unwrap(), sample(kind));
        let bytes = bincode::serde::encode_to_vec(&sent, config).unwrap();
        let (received, _): (Letter, _) = bincode::serde::decode_from_slice(&bytes, config).unwrap();
        assert_eq!(received, sent);
    }
}

#[test]
fn the_parser_and_the_schema_agree_on_each_missing_field() {
    let any = jsonschema::validator_for(&Kind::schema(Kind::ALL)).unwrap();
    for &kind in Kind::ALL {
        let whole = sample(kind);
        assert!(any.is_valid(&whole), "{kind}");
        for field in whole.as_object().unwrap().keys() {
            let mut json = whole.clone();
            json.as_object_mut().unwrap().remove(field);
            assert_eq!(Message::from_json(&json).is_ok(), any.is_valid(&json), "{kind}.{field}");
        }
    }
}

#[test]
fn a_bad_value_fails_both_and_is_named_by_its_path() {
    let schema = jsonschema::validator_for(&Kind::schema(&[Kind::ReviewFindings])).unwrap();
    for (pointer, value, expected) in [
        ("/findings/0/severity", json!("urgent"), "findings[0].severity: unknown variant `urgent`"),
        ("/findings/0/confidence", json!(101), "from 0 to 100, not 101"),
        ("/findings/0/confidence", json!(0.9), "findings[0].confidence: invalid type"),
        ("/round", json!(-1), "round: invalid value"),
        ("/type", json!("poem"), "unknown type `poem`"),
    ] {
        let json = altered(Kind::ReviewFindings, pointer, value);
        let error = Message::from_json(&json).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert!(!schema.is_valid(&json), "{json}");
    }
}

#[test]
fn rounds_count_from_one() {
    for kind in [Kind::ReviewRequest, Kind::ReviewFindings, Kind::ReviseRequest, Kind::Rebut] {
        let error = Message::parse(&altered(kind, "/round", json!(0)).to_string()).unwrap_err();
        assert!(error.to_string().contains("round: invalid value: integer `0`"), "{error}");
    }
}

#[test]
fn aliases_are_read_as_the_plain_types() {
    for kind in [Kind::ReviewFindings, Kind::FindingDrop, Kind::FindingHold] {
        let json = altered(kind, "/type", format!("anderson.{kind}").into());
        assert_eq!(Message::from_json(&json).unwrap().kind(), kind);
    }
}

#[test]
fn only_the_listed_routes_are_open() {
    let names = ["lead", "implementer", "critic", "worker:1", "reviewer:a", "coordinator"];
    let mut open = Vec::new();
    for (from, to) in names.iter().flat_map(|from| names.map(|to| (from, to))) {
        let allowed = Kind::ALL.iter().filter(|&&k| letter(from, to, k).check_route().is_ok());
        open.extend(allowed.map(|kind| format!("{from} {kind} {to}")));
    }
    assert_eq!(
        open,
        [
            "lead draft.request implementer",
            "lead revise.request implementer",
            "lead context.request implementer",
            "lead setup.request implementer",
            "lead review.request critic",
            "lead tests.request critic",
            "lead revise.request worker:1",
            "lead task.assignment worker:1",
            "lead review.request reviewer:a",
            "lead consolidate.request coordinator",
            "implementer review.request critic",
            "implementer rebut critic",
        ]
    );
    assert!("stranger".parse::<Address>().is_err());
}

#[test]
fn a_reply_must_answer_its_own_request() {
    use Kind::{FindingHold, Rebut, ReviewFindings, ReviewRequest, ReviseRequest, Revision};
    let check = |asked, reply: Value| {
        let request = letter("lead", "critic", asked);
        let reply = request.reply(Message::from_json(&reply).unwrap());
        request.check_reply(&reply).map_or_else(|refusal| refusal.to_string(), |()| "ok".into())
    };
    let twice =
        json!([{"finding_index": 0, "reasoning": ""}, {"finding_index": 0, "reasoning": ""}]);
    for (asked, reply, expected) in [
        (ReviewRequest, sample(ReviewFindings), "ok"),
        (ReviewRequest, altered(ReviewFindings, "/round", json!(1)), "`round` is 1, but"),
        (ReviewRequest, altered(ReviewFindings, "/mode", json!("spec")), "`mode` is spec, but"),
        (Rebut, sample(Revision), "reply with finding.drop or finding.hold"),
        (Rebut, altered(FindingHold, "/finding_index", json!(1)), "`finding_index` is 1"),
        (ReviseRequest, altered(Revision, "/rebuttals/0/finding_index", json!(1)), "no finding 1"),
        (ReviseRequest, altered(Revision, "/rebuttals", twice), "named twice"),
    ] {
        let verdict = check(asked, reply);
        assert!(verdict.contains(expected), "{verdict}");
    }
    let other = letter("lead", "critic", ReviewRequest);
    let reply = other.reply(Message::from_json(&sample(ReviewFindings)).unwrap());
    assert!(letter("lead", "critic", ReviewRequest).check_reply(&reply).is_err());
}

#[test]
fn the_committed_schemas_match_the_types() {
    for &kind in Kind::ALL {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schemas/{kind}.json"));
        let generated = format!("{:#}\n", Kind::schema(&[kind]));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        let committed = std::fs::read_to_string(&path).unwrap_or_default();
        assert_eq!(committed, generated, "run this test with UPDATE_SCHEMAS=1");
    }
}
