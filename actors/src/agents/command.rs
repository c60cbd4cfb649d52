//! Any executable as an agent: one JSON object in, one reply out.

use std::{io, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Agent, Call, Profile, extract};
use crate::{
    agents::{Details, Failure, Usage},
    process::{Activity, Ending, Launch, Tail},
    secrets::redact_json,
};

/// `EX_TEMPFAIL` in sysexits.h.
const USAGE_LIMIT: i32 = 75;

pub struct Command {
    stdout: Tail,
    usage: Usage,
    cached_tokens: u64,
}

impl Default for Command {
    fn default() -> Self {
        Self { stdout: Tail::new(extract::MAX_REPLY), usage: Usage::default(), cached_tokens: 0 }
    }
}

impl Agent for Command {
    fn profile(&self) -> Profile {
        Profile {
            powers: "runs as you, with your environment and no sandbox",
            login: "check the program's credentials",
            login_check: None,
            thinks_silently_for: None,
        }
    }

    fn launch(&self, call: &Call) -> io::Result<Launch> {
        let mut input = json!({
            "protocol": 1,
            "run": call.run,
            "ticket": call.ticket,
            "role": call.letter.to.role(),
            "name": call.letter.to,
            "attempt": call.attempt,
            "tier": call.tier,
            "model": call.spec.model,
            "message": call.letter.message,
            "prompt": call.prompt,
            "reply_schema": call.reply_schema(),
            "pictures": call.controls.pictures,
            "effort": call.controls.effort,
            "remaining": {"cost_usd": call.controls.cost_usd, "tokens": call.controls.tokens},
        });
        redact_json(&mut input["message"]);
        Ok(call.launch([], format!("{input}\n")))
    }

    fn read(&mut self, line: &str) {
        match serde_json::from_str::<Value>(line) {
            // A later line replaces an earlier one, so that a running total is not counted twice.
            Ok(usage) if usage["type"] == "usage" => {
                self.cached_tokens = usage["cached_tokens"].as_u64().unwrap_or_default();
                self.usage = Usage {
                    cost_usd: usage["cost_usd"].as_f64().filter(|&cost| cost >= 0.0),
                    input_tokens: usage["input_tokens"].as_u64().unwrap_or_default(),
                    output_tokens: usage["output_tokens"].as_u64().unwrap_or_default(),
                };
            }
            _ => self.stdout.push(line),
        }
    }

    fn glimpse(&self, line: &str) -> Option<String> {
        (!line.trim().is_empty() && !line.starts_with('{')).then(|| line.into())
    }

    fn activity(&self) -> Activity {
        if extract::reply(&self.stdout.text()).is_ok() {
            Activity::Finished
        } else {
            Activity::Working
        }
    }

    fn result(&self, ending: &Ending) -> Option<Result<String, Failure>> {
        let text = self.stdout.text();
        let replied = self.activity() == Activity::Finished;
        match ending {
            Ending::Exited(0) if self.stdout.is_cut() && !replied => {
                Some(Err(extract::too_long(&text)))
            }
            Ending::Exited(0) => Some(Ok(text)),
            Ending::Exited(USAGE_LIMIT) => Some(Err(Failure::Limited {
                until: retry_after(&text).and_then(|wait| Timestamp::now().checked_add(wait).ok()),
                detail: format!("the agent {ending}"),
            })),
            Ending::Exited(_) | Ending::Signalled(_) => None,
            _ => replied.then_some(Ok(text)),
        }
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn details(&self) -> Details {
        Details { cached_tokens: self.cached_tokens, ..Details::default() }
    }
}

fn retry_after(text: &str) -> Option<Duration> {
    extract::objects(text).flat_map(|(_, json)| json).find_map(|json| match &json["retry_after"] {
        Value::String(span) => humantime::parse_duration(span).ok(),
        seconds => Duration::try_from_secs_f64(seconds.as_f64()?).ok(),
    })
}
