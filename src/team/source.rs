//! Where a run's replies come from: agents, another run's journal, or a script.

use std::rc::Rc;

use spar_actors::turn::Failure;
use spar_mailbox_schemas::{Letter, Message, ReviewFindings, ReviewRequest};

use super::{
    context::{TurnContext, WriteScope},
    taken::{Edits, Taken},
};
use crate::{
    error::{Error, Result},
    journal::Journal,
    model::{
        git::Snapshot,
        job::{Job, JobKind},
        options::Replay,
        roles::{RoleAgent, Roles},
        step::StepKey,
        stop::{Flow, Halt},
    },
    repo::Repo,
};

/// Answers each request in place of an agent.
pub type Script = Rc<dyn Fn(&Letter, &TurnContext) -> ScriptedTurn>;

pub struct ScriptedTurn {
    pub reply: Result<Message, Failure>,
    /// The path and text of each file that it writes.
    pub files: Vec<(String, String)>,
    /// The spec or the plan, if it writes that.
    pub document: Option<String>,
}

pub enum TurnSource {
    Live(Box<Roles>),
    /// With the agents that take over, if any are to.
    Recorded(Replay, Option<Box<Roles>>),
    Scripted(Script),
}

/// Who answers one request.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Answerer<'a> {
    /// Or one of its fallbacks.
    Agent(&'a RoleAgent),
    /// No one. The reply still goes through the actor, and the edits need no worktree.
    Given(Result<Message, Failure>, Edits, Option<Remarked>),
}

/// What remarks did to a recorded turn.
pub struct Remarked {
    /// The numbers of those that it acted on.
    pub acted_on: Vec<i64>,
    pub is_interrupted: bool,
}

/// One request, as a source sees it.
pub struct Wanted<'a> {
    pub key: &'a StepKey,
    /// See [`Taken::replay_key`].
    pub replay_key: &'a str,
    pub request: &'a Letter,
    pub context: &'a TurnContext,
}

impl TurnSource {
    pub fn of(job: &Job, script: Option<Script>) -> Result<Self> {
        let roles = job.roles.clone().map(Box::new);
        Ok(match (&job.options.replay, script, roles) {
            (Some(replay), _, roles) => Self::Recorded(replay.clone(), roles),
            (_, Some(script), _) => Self::Scripted(script),
            // The second asks no one.
            _ if matches!(job.kind, JobKind::DryRun(_) | JobKind::Verify(_)) => {
                Self::Scripted(Rc::new(rehearse))
            }
            (_, _, Some(roles)) => Self::Live(roles),
            _ => {
                return Err(Error::usage(format!(
                    "run {} was scripted, and has no agents",
                    job.run
                )));
            }
        })
    }

    pub fn is_recorded(&self, key: &StepKey) -> bool {
        matches!(self, Self::Recorded(replay, _) if replay.has(key))
    }

    pub(super) async fn answerer(
        &self,
        journal: &Journal,
        repo: &Repo,
        wanted: Wanted<'_>,
    ) -> Flow<Answerer<'_>> {
        let Wanted { key, replay_key, request, context } = wanted;
        let role = request.to.role();
        match self {
            Self::Live(roles) => Ok(Answerer::Agent(roles.of(role))),
            Self::Recorded(replay, Some(roles))
                if replay.goes_live(key.segment) && !replay.has(key) =>
            {
                Ok(Answerer::Agent(roles.of(role)))
            }
            Self::Recorded(replay, _) => {
                for id in replay.steps.iter().filter(|id| id.key == *key) {
                    let taken: Option<Taken> = journal.step(&replay.of, id)?;
                    if let Some(Taken { reply, mut edits, remarks, is_interrupted, .. }) =
                        taken.filter(|taken| taken.replay_key == replay_key)
                    {
                        // The recorded commits are the other run's.
                        if let Edits::Files(files, _) = &mut edits {
                            files.head = context.work.files.head.clone();
                        }
                        return Ok(Answerer::Given(
                            reply,
                            edits,
                            Some(Remarked { acted_on: remarks, is_interrupted }),
                        ));
                    }
                }
                Err(Halt::interrupted(format!("the recording ends before {}", key.step)))
            }
            Self::Scripted(script) => {
                let ScriptedTurn { reply, files, document } = script(request, context);
                let edits = match context.scope {
                    WriteScope::Document(which) => {
                        document.map(|text| Edits::Document(which, text))
                    }
                    WriteScope::Files if !files.is_empty() => {
                        let files: Vec<_> = files
                            .iter()
                            .map(|(path, text)| (path.clone(), Some(&**text)))
                            .collect();
                        let Snapshot { head, tree } = context.work.files.clone();
                        let tree = repo.edit_tree(&tree, &files).await?;
                        Some(Edits::Files(Snapshot { head, tree }, None))
                    }
                    WriteScope::Files | WriteScope::Nothing => None,
                };
                Ok(Answerer::Given(reply, edits.unwrap_or(Edits::None), None))
            }
        }
    }
}

/// A dry run's script, whose replies say what they are.
fn rehearse(request: &Letter, _: &TurnContext) -> ScriptedTurn {
    let examined = Some(vec!["nothing: this is the scripted reply of a dry run".into()]);
    let reply = match request.message {
        Message::ReviewRequest(ReviewRequest { mode, round, .. }) => Ok(ReviewFindings {
            mode,
            round,
            findings: Vec::new(),
            examined,
            unable: None,
            requirements: None,
        }
        .into()),
        ref other => Err(Failure::Broken(format!("a dry run has no reply to {}", other.kind()))),
    };
    ScriptedTurn { reply, files: Vec::new(), document: None }
}
