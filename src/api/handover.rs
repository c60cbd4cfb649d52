//! The documents that a stuck or failed run commits, so that a person can take over.

use std::fmt::Write;

use spar_actors::{prompts::fenced, secrets::redact};

use crate::{
    error::Result,
    inputs::{text::counted, ticket::slug},
    model::{
        gate::GateState,
        git::{Commit, Snapshot},
        job::Job,
        outcome::TaskResult,
        state::RunState,
        work::{DOCUMENTS, file_name},
    },
    repo::Repo,
};

const FILES: [&str; 4] = ["README.md", "brief.md", "spec.md", "plan.md"];

pub fn folder(job: &Job) -> String {
    prefix(job.kind.id()) + &job.run
}

fn prefix(ticket: &str) -> String {
    format!("docs/spar/{}-", slug(ticket))
}

/// Commits the work so far, and the documents on top of it. No hook may stand in the way of that.
pub async fn add(repo: &Repo, job: &Job, state: &RunState, reason: &str) -> Result<Commit> {
    let work = &state.work;
    let head = repo.commit_files(&work.files, "Keep unfinished work").await?;
    let note = note(job, state, reason);
    let brief = job.brief();
    let documents = DOCUMENTS.map(|document| (file_name(document), work.document(document)));
    let own = [(FILES[0].into(), Some(note.as_str())), (FILES[1].into(), Some(brief.as_str()))];
    let texts: Vec<_> = own
        .into_iter()
        .chain(documents)
        .map(|(name, text)| (format!("{}/{name}", folder(job)), text.map(redact)))
        .collect();
    let edits: Vec<_> = texts.iter().map(|(path, text)| (path.clone(), text.as_deref())).collect();
    let tree = repo.edit_tree(&head.tree, &edits).await?;
    repo.commit_files(&Snapshot { head, tree }, &format!("Hand {} over to a person", job.kind.id()))
        .await
}

/// Takes the documents off again, without rewriting a person's commits.
pub async fn remove(repo: &Repo, job: &Job, head: Commit) -> Result<Commit> {
    without(repo, head, FILES.map(|name| format!("{}/{name}", folder(job))).into()).await
}

/// Removes the handover documents that any run of `ticket` has added since `base`.
pub async fn remove_any(repo: &Repo, ticket: &str, base: &Commit, head: Commit) -> Result<Commit> {
    let mut paths = repo.written(&base.tree, &head.tree).await?;
    let is_document =
        |path: &str| path.rsplit('/').next().is_some_and(|name| FILES.contains(&name));
    paths.retain(|path| path.starts_with(&prefix(ticket)) && is_document(path));
    if paths.is_empty() { Ok(head) } else { without(repo, head, paths).await }
}

async fn without(repo: &Repo, head: Commit, paths: Vec<String>) -> Result<Commit> {
    let edits: Vec<_> = paths.into_iter().map(|path| (path, None)).collect();
    let tree = repo.edit_tree(&head.tree, &edits).await?;
    repo.commit_files(&Snapshot { head, tree }, "Remove the handover documents").await
}

fn note(job: &Job, state: &RunState, reason: &str) -> String {
    let id = job.kind.id();
    let run = &job.run;
    let mut note = format!(
        "# Where {id} stopped\n\nThe work on this branch has **not** passed review.\n\n{}\n",
        fenced(reason)
    );
    note += "\n## Gates\n\n";
    for gate in &state.gates {
        let status = if gate.approved().is_some() { "passed" } else { "stopped" };
        let _ = writeln!(note, "- {}: {status} after {}", gate.mode, counted(gate.rounds, "round"));
    }
    let describe = |task: TaskResult| format!("{} ({}): {}", task.id, task.status, task.title);
    let tasks: Vec<_> = state.graph.results(None).into_iter().map(describe).collect();
    let open = state.gates.iter().flat_map(GateState::open);
    let open: Vec<_> = open
        .map(|f| format!("{}: {}\nSuggestion: {}\n", f.location, f.issue, f.suggestion))
        .collect();
    for (title, lines) in [("Tasks", tasks), ("Open findings", open)] {
        if !lines.is_empty() {
            let _ = write!(note, "\n## {title}\n\n{}\n", fenced(&lines.join("\n")));
        }
    }
    let _ = write!(
        note,
        "\n## Going on\n\n\
         - To guide the team: `spar resume {run} --answer \"...\"`.\n\
         - To fix it yourself: `spar open {run}`, or commit to this branch and switch away from it. Then `spar resume {run}`.\n  \
           Your changes are reviewed like the team's, and so are edits to the spec or plan in this folder.\n\n\
         Resuming takes this folder off the branch.\n"
    );
    note
}
