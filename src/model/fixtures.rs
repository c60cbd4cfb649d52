//! A job for unit tests, in the form that the released spar stored.

use serde_json::{Value, json};

pub fn released_job(options: Value) -> Value {
    json!({
        "run": "r1", "ticket": {"id": "app", "title": "A title", "text": "Do it.", "issue": null},
        "options": options, "base": {"commit": {"id": "c0", "tree": "t0"}, "branch": null},
        "branch": "spar/app", "cast": null, "checks": {"test": "make test"}, "conventions": [],
        "limits": {}, "configured_limits": {}, "handoff": "auto",
        "protection": {"protected": ["ci.yml"], "allowed": []}, "overrides": {}, "review": {},
        "specialists": [], "copies": [], "openspec": {}, "home": "/home", "warnings": []
    })
}

pub fn job() -> super::job::Job {
    let mut json = released_job(json!({}));
    json["kind"] = json!({"ticket": json["ticket"].take()});
    serde_json::from_value(json).unwrap()
}
