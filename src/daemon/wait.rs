//! What a daemon waits for on one issue, and its words for that.

use std::fmt;

use crate::{
    error::{Error, ErrorKind},
    model::outcome::State,
};

pub enum Wait {
    WriterToLabel,
    /// The issues that must be closed first.
    Blockers(Vec<String>),
    OtherDaemon,
    FreeTeam,
    /// Why no turn may start.
    Money(String),
    /// The issue may have been edited since it was labelled.
    FreshLabel,
    Run,
    /// It cost nothing, and is tried again.
    Refused(Error),
    Ci,
    /// It has had this many.
    MoreRounds(u32),
    /// With how CI stands.
    Merge(String),
    /// The run ended so, for this reason.
    Reply(State, String),
    /// After an error, with its reason.
    Retry(String),
    Unlabelled,
    WriterToLabelAgain,
    /// The pull request was merged, or else closed.
    Over {
        is_merged: bool,
    },
}

impl Wait {
    /// Whether an issue that has no comment gets one for this.
    pub fn is_announced(&self) -> bool {
        use Wait::*;
        matches!(
            self,
            FreshLabel | Run | Refused(_) | Ci | MoreRounds(_) | Merge(_) | Reply(..) | Retry(_)
        )
    }

    /// Whether nothing will happen until a person acts.
    pub fn needs_person(&self) -> bool {
        match self {
            Self::Refused(error) => error.kind == ErrorKind::Usage,
            _ => matches!(self, Self::FreshLabel | Self::MoreRounds(_) | Self::Reply(..)),
        }
    }

    /// A question, or why no run can start.
    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Refused(error) => Some(error.to_string()),
            Self::Reply(_, why) | Self::Retry(why) => Some(why.clone()),
            _ => None,
        }
    }
}

/// It follows the word "spar".
impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WriterToLabel => "leaves it, since no one with write access has labelled it",
            Self::Blockers(all) => return write!(f, "waits for {} to be closed", all.join(", ")),
            Self::OtherDaemon => "leaves it to another daemon",
            Self::FreeTeam => "waits for a team to come free",
            Self::Money(shortfall) => return write!(f, "waits, because {shortfall}"),
            Self::FreshLabel => "waits for the label to be removed and added again, since the issue may have been \
                                 edited after it was labelled",
            Self::Run => "is working on this",
            Self::Refused(_) => "cannot go on yet, and will try again",
            Self::Ci => "waits for CI to finish",
            Self::MoreRounds(limit) => return write!(
                f,
                "has had all its rounds of feedback ({limit}), and waits for a person. Adding the label again \
                 gives it more"
            ),
            Self::Merge(ci) => return write!(f, "waits for a person to merge: {ci}"),
            Self::Reply(State::Stuck, _) => "needs an answer. Reply here to go on",
            Self::Reply(State::Error, _) => "met an error. Reply here to try again",
            Self::Reply(..) => "was stopped on its machine. Reply here to go on",
            Self::Retry(_) => "met an error, and will try again",
            Self::Unlabelled => "has stopped: the issue was closed, or its label removed",
            Self::WriterToLabelAgain => "has stopped, until someone with write access adds the label again",
            Self::Over { is_merged: true } => "has finished: the pull request was merged",
            Self::Over { is_merged: false } => "has stopped: the pull request was closed",
        })
    }
}
