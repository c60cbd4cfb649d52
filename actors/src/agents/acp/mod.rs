//! Any agent that speaks the Agent Client Protocol.
//!
//! That protocol is a conversation, and other agents only print. So a [`bridge`] process holds the
//! conversation, and prints its events like any other agent.

mod bridge;

use std::{collections::HashSet, io};

use agent_client_protocol::v1::schema::{
    ContentBlock, ErrorCode, PromptResponse, SessionUpdate, StopReason, ToolCallId, ToolCallStatus,
};
pub use bridge::bridge;
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::{Agent, Call, Picture, Powers, Profile, extract::MAX_REPLY, first_text, trouble};
use crate::{
    agents::{Details, Failure, Usage},
    process::{Activity, Ending, Launch},
};

/// The hidden subcommand that must call [`bridge`].
pub const SUBCOMMAND: &str = "__acp";

/// The bridge's input.
#[derive(Serialize, Deserialize)]
struct Errand {
    command: Vec<String>,
    prompt: String,
    pictures: Vec<Picture>,
    powers: Powers,
    model: Option<String>,
}

/// A line of the bridge's output.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Update(Box<SessionUpdate>),
    /// The title of a tool call that was not allowed.
    Refused(String),
    Ended(PromptResponse),
    Failed(agent_client_protocol::Error),
    /// The agent cannot take this turn as it is set up.
    Unfit(String),
}

#[derive(Default)]
pub(super) struct Acp {
    /// What the agent has said since it last called a tool.
    said: String,
    /// What it said before that, in case it ends with a call.
    said_before: String,
    open_tools: HashSet<ToolCallId>,
    cost_usd: Option<f64>,
    refused: Vec<String>,
    end: Option<Event>,
}

impl Acp {
    /// Runs `agent` behind a bridge. `model` is chosen through the protocol.
    pub(super) fn bridged(call: &Call, agent: Launch, model: Option<String>) -> io::Result<Launch> {
        let errand = Errand {
            command: agent.command,
            prompt: agent.stdin,
            pictures: call.controls.pictures.clone(),
            powers: call.powers(),
            model,
        };
        let command = vec![std::env::current_exe()?.to_string_lossy().into(), SUBCOMMAND.into()];
        Ok(Launch { command, stdin: serde_json::to_string(&errand)?, ..agent })
    }

    fn follow(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if self.said.len() <= MAX_REPLY + 64 => {
                if let ContentBlock::Text(text) = chunk.content {
                    self.said += &text.text;
                }
            }
            SessionUpdate::ToolCall(call) => {
                if !self.said.trim().is_empty() {
                    self.said_before = std::mem::take(&mut self.said);
                }
                self.mark(call.tool_call_id, call.status);
            }
            SessionUpdate::ToolCallUpdate(update) => {
                if let Some(status) = update.fields.status {
                    self.mark(update.tool_call_id, status);
                }
            }
            SessionUpdate::UsageUpdate(usage) => {
                let cost = usage.cost.filter(|cost| cost.currency == "USD" && cost.amount >= 0.0);
                self.cost_usd = cost.map(|cost| cost.amount).or(self.cost_usd);
            }
            _ => {}
        }
    }

    fn mark(&mut self, tool: ToolCallId, status: ToolCallStatus) {
        match status {
            ToolCallStatus::Pending | ToolCallStatus::InProgress => self.open_tools.insert(tool),
            _ => self.open_tools.remove(&tool),
        };
    }
}

impl Agent for Acp {
    fn profile(&self) -> Profile {
        Profile {
            powers: "is allowed whatever it asks for, as you, with no sandbox",
            login: "log in to that agent as its own manual says",
            login_check: None,
            thinks_silently_for: Some(super::SILENT_THOUGHT),
        }
    }

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        Self::bridged(call, call.launch([], call.prompt.clone()), call.spec.model.clone())
    }

    fn read(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(Event::Update(update)) => self.follow(*update),
            Ok(Event::Refused(title)) => self.refused.push(title),
            Err(_) => {}
            Ok(end) => self.end = Some(end),
        }
    }

    fn glimpse(&self, line: &str) -> Option<String> {
        first_text(line, &["/update/title", "/update/content/text"])
    }

    fn activity(&self) -> Activity {
        Activity::of(self.end.is_some(), !self.open_tools.is_empty())
    }

    fn result(&self, _: &Ending) -> Option<Result<String, Failure>> {
        Some(match self.end.as_ref()? {
            Event::Ended(end) if end.stop_reason == StopReason::EndTurn => {
                Ok(if self.said.trim().is_empty() { &self.said_before } else { &self.said }.clone())
            }
            Event::Ended(end) => Err(Failure::Crashed(format!(
                "it stopped early: {}",
                serde_json::json!(end.stop_reason)
            ))),
            Event::Failed(error) => {
                // Some agents give the model's HTTP status as the code.
                let code =
                    if error.code == ErrorCode::AuthRequired { 401 } else { i32::from(error.code) };
                let data = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
                Err(trouble::classify(
                    code.try_into().ok(),
                    None,
                    &format!("{}{data}", error.message),
                    &ZonedDateTime::now(),
                ))
            }
            Event::Unfit(why) => Err(Failure::Broken(why.clone())),
            Event::Update(_) | Event::Refused(_) => return None,
        })
    }

    fn usage(&self) -> Usage {
        let tokens = match &self.end {
            Some(Event::Ended(PromptResponse { usage: Some(usage), .. })) => {
                let output = usage.output_tokens.saturating_add(usage.thought_tokens.unwrap_or(0));
                (usage.total_tokens.saturating_sub(output).max(usage.input_tokens), output)
            }
            _ => (0, 0),
        };
        Usage { cost_usd: self.cost_usd, input_tokens: tokens.0, output_tokens: tokens.1 }
    }

    fn details(&self) -> Details {
        let cached = match &self.end {
            Some(Event::Ended(PromptResponse { usage: Some(usage), .. })) => {
                usage.cached_read_tokens
            }
            _ => None,
        };
        Details {
            cached_tokens: cached.unwrap_or_default(),
            denials: self.refused.clone(),
            is_capped: false,
        }
    }
}
