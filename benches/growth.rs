//! What ten times the tasks, findings, diff or journal cost the lead in time and memory.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use measure::{Taken, instant, measure, median};
use serde_json::json;
use support::{Sandbox, plan};

/// A sandbox, and the command to measure in it.
type Load = (Sandbox, &'static str);

fn main() {
    compare("tasks", 20, tasks);
    compare("findings", 500, findings);
    compare("lines of diff", 20_000, diff);
    compare("messages", 100_000, journal);
}

fn compare(what: &str, size: usize, load: fn(usize) -> Load) {
    let [small, large] = [size, 10 * size].map(|size| {
        let once = |()| {
            let (sandbox, args) = load(size);
            measure(sandbox.spar_command(args))
        };
        let runs = [(); 3].map(once);
        Taken {
            seconds: median(runs.iter().map(|run| run.seconds).collect()),
            mib: median(runs.iter().map(|run| run.mib).collect()),
        }
    });
    println!("{size} {what}: {small}; {}: {large}; {}", 10 * size, large.against(&small));
}

/// In stages of five.
fn tasks(count: usize) -> Load {
    let task = |id: usize| {
        (
            id.to_string(),
            format!("{id}.txt"),
            if id > 5 { format!("Task {}", id - 5) } else { "None".into() },
        )
    };
    let tasks: Vec<_> = (1..=count).map(task).collect();
    let sandbox = instant();
    sandbox.write(
        "plan.md",
        &plan(
            &tasks.iter().map(|(id, file, needs)| (&**id, &**file, &**needs)).collect::<Vec<_>>(),
        ),
    );
    (sandbox, "build ../plan.md")
}

/// One reviewer has a finding for each line of one file.
fn findings(count: usize) -> Load {
    let sandbox = Sandbox::new(r#""panel general"*) cat "$FOLDER/reply"; exit ;;"#);
    sandbox.commit("a.txt", &"line\n".repeat(count));
    let finding = |line| json!({"severity": "high", "confidence": 90, "location": format!("a.txt:{line}"), "issue": format!("Fault {line}"), "suggestion": "Mend it."});
    let findings: Vec<_> = (1..=count).map(finding).collect();
    sandbox.write(
        "reply",
        &json!({"type": "review.findings", "mode": "diff", "round": 1, "findings": findings})
            .to_string(),
    );
    (sandbox, "review HEAD^")
}

/// In files of 100 lines. The agent names none of them, so each reviewer is asked twice.
fn diff(lines: usize) -> Load {
    let sandbox = instant();
    for file in 0..lines / 100 {
        _ = sandbox
            .write(&format!("repo/{file}.c"), &format!("int line_of_file_{file};\n").repeat(100));
    }
    sandbox.git("add .");
    sandbox.git("commit -qm Change");
    measure::age_checkout(&sandbox);
    (sandbox, "review HEAD^")
}

/// All of it is read.
fn journal(messages: usize) -> Load {
    let sandbox = instant();
    sandbox.run("", 0);
    measure::pad_journal(&sandbox, messages as u32);
    (sandbox, "tail")
}
