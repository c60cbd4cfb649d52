//! The closed set of messages, and which reply answers which request.

use std::{fmt, num::NonZeroU32, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::{
    ConsolidateRequest, Consolidation, ContextRequest, DraftRequest, FindingDrop, FindingHold,
    Rebut, ReviewFindings, ReviewRequest, ReviseRequest, Revision, SetupProposal, SetupRequest,
    TaskAssignment, TaskOutcome, TestsProposal, TestsRequest,
};

/// Why some JSON is not a message.
#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    /// The text is not JSON.
    #[error("not JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    /// The JSON has no `type`.
    #[error("a message is a JSON object with a `type`")]
    Untyped,
    /// The `type` names no message.
    #[error("unknown type `{0}`; the types are {all}", all = Kind::list(Kind::ALL, ", "))]
    UnknownType(String),
    /// A field is missing or has the wrong form.
    #[error("{0}: {1}")]
    Field(Kind, serde_path_to_error::Error<serde_json::Error>),
}

macro_rules! messages {
    ($($name:ident = $tag:literal $(| $alias:literal)?,)+) => {
        /// Any request or reply.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Message {
            $(#[doc = concat!("`", $tag, "`")] $name($name),)+
        }

        /// The `type` of a message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $(#[doc = concat!("`", $tag, "`")] $name,)+
        }

        // JSON carries the tag inside the object. bincode cannot decode that form, so binary
        // formats get a second mirror.
        #[derive(Serialize)]
        #[serde(remote = "Message", tag = "type")]
        enum Tagged {
            $(#[serde(rename = $tag)] $name($name),)+
        }

        #[derive(Serialize, Deserialize)]
        #[serde(remote = "Message")]
        enum Compact {
            $($name($name),)+
        }

        impl Message {
            /// This message's `type`.
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$name(_) => Kind::$name,)+
                }
            }

            /// Checks `json` against the schema that its `type` names. Extra fields are ignored.
            pub fn from_json(json: &Value) -> Result<Self, Invalid> {
                let kind = json["type"].as_str().ok_or(Invalid::Untyped)?.parse()?;
                match kind {
                    $(Kind::$name => serde_path_to_error::deserialize(json).map(Self::$name),)+
                }
                .map_err(|error| Invalid::Field(kind, error))
            }
        }

        impl Kind {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$name,)+];

            /// The value of the `type` field.
            pub fn tag(self) -> &'static str {
                match self {
                    $(Self::$name => $tag,)+
                }
            }

            pub(crate) fn fields(self, generator: schemars::SchemaGenerator) -> schemars::Schema {
                match self {
                    $(Self::$name => generator.into_root_schema_for::<$name>(),)+
                }
            }
        }

        impl FromStr for Kind {
            type Err = Invalid;

            fn from_str(tag: &str) -> Result<Self, Invalid> {
                match tag {
                    $($tag $(| $alias)? => Ok(Self::$name),)+
                    _ => Err(Invalid::UnknownType(tag.into())),
                }
            }
        }

        $(
            impl From<$name> for Message {
                fn from(body: $name) -> Self {
                    Self::$name(body)
                }
            }

            impl TryFrom<Message> for $name {
                type Error = Kind;

                fn try_from(message: Message) -> Result<Self, Kind> {
                    match message {
                        Message::$name(body) => Ok(body),
                        other => Err(other.kind()),
                    }
                }
            }
        )+
    };
}

// The aliases are the names that critics written for the Mr. Smith plugin use.
messages! {
    DraftRequest = "draft.request",
    ReviewRequest = "review.request",
    ReviseRequest = "revise.request",
    Rebut = "rebut",
    TaskAssignment = "task.assignment",
    ContextRequest = "context.request",
    ReviewFindings = "review.findings" | "anderson.review.findings",
    Revision = "revision",
    FindingDrop = "finding.drop" | "anderson.finding.drop",
    FindingHold = "finding.hold" | "anderson.finding.hold",
    TaskOutcome = "task.outcome",
    ConsolidateRequest = "consolidate.request",
    Consolidation = "consolidation",
    TestsRequest = "tests.request",
    TestsProposal = "tests.proposal",
    SetupRequest = "setup.request",
    SetupProposal = "setup.proposal",
}

impl Message {
    /// Reads one message from JSON text.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        struct InRound {
            #[serde(rename = "round")]
            _round: NonZeroU32,
        }

        let json = serde_json::from_str(text)?;
        let message = Self::from_json(&json)?;
        // Not in `from_json`, which also reads the mail that older versions stored.
        if let Self::ReviewRequest(_)
        | Self::ReviewFindings(_)
        | Self::ReviseRequest(_)
        | Self::Rebut(_) = message
        {
            serde_path_to_error::deserialize::<_, InRound>(&json)
                .map_err(|error| Invalid::Field(message.kind(), error))?;
        }
        Ok(message)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            Tagged::serialize(self, serializer)
        } else {
            Compact::serialize(self, serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Self::from_json(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
        } else {
            Compact::deserialize(deserializer)
        }
    }
}

impl Kind {
    /// The types that answer this one. A reply has none.
    pub fn replies(self) -> &'static [Self] {
        match self {
            Self::DraftRequest | Self::TaskAssignment | Self::ContextRequest => {
                &[Self::TaskOutcome]
            }
            Self::ReviewRequest => &[Self::ReviewFindings],
            Self::ReviseRequest => &[Self::Revision],
            Self::Rebut => &[Self::FindingDrop, Self::FindingHold],
            Self::ConsolidateRequest => &[Self::Consolidation],
            Self::TestsRequest => &[Self::TestsProposal],
            Self::SetupRequest => &[Self::SetupProposal],
            Self::Consolidation
            | Self::SetupProposal
            | Self::TestsProposal
            | Self::ReviewFindings
            | Self::Revision
            | Self::FindingDrop
            | Self::FindingHold
            | Self::TaskOutcome => &[],
        }
    }

    /// The tags of `kinds`, joined for a message to a person.
    pub fn list(kinds: &[Self], separator: &str) -> String {
        kinds.iter().map(|kind| kind.tag()).collect::<Vec<_>>().join(separator)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.tag())
    }
}

/// A message that expects an answer. Using the wrong kind of answer does not compile.
pub trait Request: Into<Message> + TryFrom<Message, Error = Kind> + Clone + Send + 'static {
    /// What comes back.
    type Reply: TryFrom<Message, Error = Kind>;
}

impl Request for DraftRequest {
    type Reply = TaskOutcome;
}

impl Request for ReviewRequest {
    type Reply = ReviewFindings;
}

impl Request for ReviseRequest {
    type Reply = Revision;
}

impl Request for Rebut {
    type Reply = Ruling;
}

impl Request for TaskAssignment {
    type Reply = TaskOutcome;
}

impl Request for ContextRequest {
    type Reply = TaskOutcome;
}

impl Request for ConsolidateRequest {
    type Reply = Consolidation;
}

impl Request for TestsRequest {
    type Reply = TestsProposal;
}

impl Request for SetupRequest {
    type Reply = SetupProposal;
}

/// The critic's answer to a rebuttal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// The finding no longer blocks.
    Drop(FindingDrop),
    /// The finding stands.
    Hold(FindingHold),
}

impl TryFrom<Message> for Ruling {
    type Error = Kind;

    fn try_from(message: Message) -> Result<Self, Kind> {
        match message {
            Message::FindingDrop(drop) => Ok(Self::Drop(drop)),
            Message::FindingHold(hold) => Ok(Self::Hold(hold)),
            other => Err(other.kind()),
        }
    }
}

impl From<Ruling> for Message {
    fn from(ruling: Ruling) -> Self {
        match ruling {
            Ruling::Drop(drop) => drop.into(),
            Ruling::Hold(hold) => hold.into(),
        }
    }
}
