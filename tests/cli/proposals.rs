//! `spar init --agent`.

use serde_json::{Value, json};

use crate::support::*;

/// Its agent gives `proposals` in turn, and then repeats the last.
fn proposing(proposals: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new(
        r#"setup) echo litter >tried; for file in "$FOLDER"/proposals/*; do once "${file##*/}" && break; done; reply "$(cat "$file")" ;;"#,
    );
    for (number, mut proposal) in proposals.iter().cloned().enumerate() {
        proposal["type"] = "setup.proposal".into();
        sandbox.write(&format!("proposals/{number}"), &proposal.to_string());
    }
    sandbox.commit("suite.sh", "grep Sample README.md && [ -f deps ] && [ -d \"$STORE\" ]\n");
    sandbox
}

#[test]
fn only_what_passes_in_a_fresh_clone_is_written_and_the_rest_of_the_file_stays() {
    let services =
        json!({"store": {"start": "sleep 600", "ready": "true", "env": {"STORE": "$DATA"}}});
    let sandbox = proposing(&[
        json!({"setup": "touch deps", "test": "echo no store; sh suite.sh"}),
        json!({"test": "sh suite.sh", "services": services}),
        json!({"setup": "touch deps", "test": "sh suite.sh", "services": services}),
    ]);
    sandbox.config("# Ours\n[checks]\nsetup = 'false'\nlint = 'false'\n[limits]\nrounds = 2 # Few");
    let written = sandbox.json("init --agent", 0);
    assert_eq!(written["text"], sandbox.read("repo/spar.toml"));
    for kept in ["# Ours\n", "rounds = 2 # Few\n", "[agents.scripted]", "lint = \"\""] {
        assert_has(text(&written["text"]), kept);
    }
    for told in ["\"setup\": \"false\"", "# Proposal 2 failed", "\nno store\n"] {
        assert_has(sandbox.prompt("setup"), told);
    }
    assert_eq!(sandbox.json("doctor", 0)["next"], Value::Null);
    assert_eq!(
        [sandbox.git("status --porcelain"), sandbox.git("for-each-ref refs/spar")],
        ["", ""]
    );
    assert_eq!(sandbox.spar("status").expect(0).stdout.lines().count(), 2);
    sandbox.assert_no_process();
}

#[test]
fn nothing_is_written_after_three_failures_have_gone_back() {
    let sandbox = proposing(&[
        json!({"test": "true"}),
        json!({"test": "sh suite.sh || true"}),
        json!({"test": "cat README.md", "lint": "echo --fix"}),
        json!({"test": "echo still broken; false"}),
    ]);
    let before = sandbox.read("repo/spar.toml");
    assert_has(sandbox.spar("init --agent").expect(1).stderr, "still broken");
    let prompt = sandbox.prompt("setup");
    assert_eq!(prompt.matches("`test` runs no tests").count(), 2);
    assert_has(prompt, "`lint` changes files");
    assert_eq!((sandbox.turns().len(), sandbox.read("repo/spar.toml")), (4, before));
}

#[test]
fn doctor_suggests_it_and_an_agent_may_say_that_no_test_can_run() {
    let sandbox = proposing(&[json!({"summary": "Install a compiler."})]);
    sandbox.config("[checks]\ntest = 'false'");
    assert_has(sandbox.spar("doctor").stdout, "spar init --agent");
    assert_has(sandbox.spar("init --agent").expect(1).stderr, "Install a compiler.");
    assert_eq!(sandbox.turns(), ["setup"]);
}
