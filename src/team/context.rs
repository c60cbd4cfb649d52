//! What goes with a request: where the turn is taken, on what, and what the agent is told.

use serde::{Deserialize, Serialize};
use spar_actors::{briefing, briefing::Briefing, prompts::fenced, secrets::redact, turn::Tier};
use spar_mailbox_schemas::{Document, Role};

use super::brief::PASTE_LIMIT;
use crate::{
    model::{
        git::Commit,
        job::Job,
        linked::LinkedFile,
        settings::Handoff,
        state::RunState,
        work::{ATTACHMENTS, Work, file_name},
    },
    worktrees::WorktreeId,
};

#[derive(Clone)]
pub struct TurnContext {
    pub worktree: WorktreeId,
    pub scope: WriteScope,
    pub tier: Tier,
    /// What the turn starts from.
    pub work: Work,
    /// Beside the brief, the spec and the plan.
    pub attachments: Vec<Attachment>,
    /// Beside those that the ticket links to.
    pub files: Vec<LinkedFile>,
    pub briefing: Briefing,
    /// Whether the task is one of several.
    pub has_siblings: bool,
    /// How many turns like it are asked for together, and so share what is left of a cap.
    pub at_once: usize,
    pub on_remark: OnRemark,
    /// For a critic that may run the work, if its agent can be trusted with a shell.
    pub runnable: Option<Runnable>,
}

#[derive(Clone)]
pub struct Runnable {
    pub base: Commit,
    /// The tracked files that the checks change on every run, and so a critic that runs them will too.
    pub unstable: Vec<String>,
}

/// What a turn does about a remark that is waiting. Every turn is told of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnRemark {
    /// It leaves it to a later turn.
    Hear,
    /// It answers for all of the work, and so acts on it.
    Act,
    /// It is a review of work that will now change. If it is interrupted, it is not taken again.
    Yield,
}

/// Which of a turn's edits count. The rest never reach the branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteScope {
    Nothing,
    Document(Document),
    Files,
}

/// A text that an agent works from. It is a file in the checkout, and a small one is pasted too.
#[derive(Clone)]
pub struct Attachment {
    pub title: String,
    pub name: String,
    pub text: String,
    /// Whether it is only pointed to, however short it is.
    pub is_background: bool,
}

impl TurnContext {
    /// For a turn in the branch's worktree.
    pub fn writer(job: &Job, run: &RunState, scope: WriteScope) -> Self {
        let binding = job.binding_change(&run.guidance).ok().flatten().map(|(name, files)| {
            let files = files.join("`, `");
            format!("The OpenSpec change `{name}` is binding on this work. It is in `{files}`.")
        });
        let subjects = &job.commit_style.examples;
        let style = (scope == WriteScope::Files && !subjects.is_empty()).then(|| {
            format!(
                "Word your commit subject like these recent ones:\n{}",
                fenced(&subjects.join("\n"))
            )
        });
        let begun = job.options.uncommitted.as_ref().map(|first| {
            format!(
                "The user began this work, and `git show {}` has their unfinished edits. Those are to be \
                 kept where they are right, and completed. They are reviewed with the rest, and may be wrong.",
                first.short()
            )
        });
        let facts = style.into_iter().chain(binding).chain(begun);
        let briefing = Briefing {
            checks: job.check_commands(),
            protected: job.protection.protected.clone(),
            guidance: run.guidance.clone(),
            proof_command: job.proof_command().map(|_| redact(job.one_file_command())),
            facts: facts.chain(run.base_failures.clone()).collect(),
            ..Briefing::default()
        };
        Self {
            worktree: WorktreeId::Main,
            scope,
            tier: Tier::Standard,
            work: run.work.clone(),
            attachments: Vec::new(),
            files: Vec::new(),
            briefing,
            has_siblings: false,
            at_once: 1,
            on_remark: OnRemark::Hear,
            runnable: None,
        }
    }

    /// For one in the critic's.
    pub fn reader(job: &Job, run: &RunState) -> Self {
        Self { worktree: WorktreeId::Review(0), ..Self::writer(job, run, WriteScope::Nothing) }
    }
}

impl Attachment {
    pub fn new(title: &str, name: &str, text: impl Into<String>) -> Self {
        Self { title: title.into(), name: name.into(), text: text.into(), is_background: false }
    }

    pub(super) fn for_prompt(&self, handoff: Handoff) -> briefing::Attachment {
        let pasted = match handoff {
            _ if self.is_background => false,
            Handoff::Auto => self.text.len() <= PASTE_LIMIT,
            Handoff::Inline => true,
            Handoff::Files => false,
        };
        let path = format!("{ATTACHMENTS}/{}", self.name);
        briefing::Attachment {
            title: self.title.clone(),
            path,
            text: pasted.then(|| self.text.clone()),
        }
    }
}

/// The brief, the documents that exist so far, and the workers' reports, as `reader` gets them.
pub fn attachments(brief: &str, work: &Work, reader: Role) -> Vec<Attachment> {
    let document = |document, title| {
        Some(Attachment::new(title, &file_name(document), work.document(document)?))
    };
    // A worker's task and a reviewer's constraints are pasted. The rest would only crowd them.
    let plan = document(Document::Plan, "The plan").map(|plan| Attachment {
        is_background: matches!(reader, Role::Worker | Role::Reviewer),
        ..plan
    });
    let reports = work.reports.iter().map(|(name, text)| Attachment {
        is_background: true,
        ..Attachment::new("A worker's own report", name, text)
    });
    let brief = Attachment::new("The brief", "brief.md", brief);
    [Some(brief), document(Document::Spec, "The spec"), plan]
        .into_iter()
        .flatten()
        .chain(reports)
        .collect()
}
