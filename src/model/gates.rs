//! Which gates a ticket is to pass.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use spar_mailbox_schemas::Mode;

pub const ALL: [Mode; 3] = [Mode::Spec, Mode::Plan, Mode::Diff];

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub enum Gates {
    /// The diff's alone, unless the worker asks for a spec and a plan.
    Auto,
    List(Vec<Mode>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected \"auto\", or a list such as [\"plan\", \"diff\"]")]
enum Written {
    Text(String),
    List(Vec<String>),
}

impl FromStr for Gates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let gate = |word: &str| match ALL.into_iter().find(|gate| gate.to_string() == word.trim()) {
            None if word.trim() == "auto" => Err("`auto` cannot be listed with gates".into()),
            gate => gate.ok_or(format!(
                "unknown value `{}`, expected `auto`, `spec`, `plan` or `diff`",
                word.trim()
            )),
        };
        if text == "auto" {
            Ok(Self::Auto)
        } else {
            text.split(',').map(gate).collect::<Result<_, _>>().map(Self::List)
        }
    }
}

impl TryFrom<Written> for Gates {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Text(text) => text.parse(),
            Written::List(words) => words.join(",").parse(),
        }
    }
}
