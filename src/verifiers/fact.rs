//! What a verifier has to say, and what follows from it.

use std::fmt;

use crate::{
    macros::regex,
    model::{evidence::listed, job::Job, stop::StopReason},
};

/// Something about the work that needs a look.
pub struct Fact {
    /// The id of its SARIF rule, usually the name of its field of the evidence.
    pub name: &'static str,
    /// A sentence that the items follow, with no full stop.
    pub text: &'static str,
    /// Each begins with a test's id, a `path`, a `path:line` or a `path:first-last`.
    pub items: Vec<String>,
    pub weight: Weight,
    /// What the critic is to check because of it.
    pub for_critic: Option<&'static str>,
    /// For a note that goes back once: what the implementer is asked to do.
    pub request: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Weight {
    /// The work goes back, and `spar verify` fails.
    Fault(&'static Remedy),
    /// The bar was lowered. The work goes back, and the critic rules on the implementer's reason.
    /// `spar verify` fails, unless the user allows it.
    Objection(&'static Remedy),
    /// The critic and the user are told.
    Note,
}

/// What to do about a fault or an objection.
pub struct Remedy {
    /// A few words for it, such as "lost tests".
    pub subject: &'static str,
    /// For the implementer.
    pub suggestion: &'static str,
    /// Why a run stops, given the items.
    pub reason: fn(String) -> StopReason,
    pub flag: Flag,
}

/// How the user accepts a fault or an objection.
#[derive(Clone, Copy)]
pub enum Flag {
    /// With a glob that matches an item's path or id.
    Allow,
    AllowLost,
}

impl Flag {
    pub fn accepts(self, item: &str, job: &Job) -> bool {
        match self {
            Self::Allow => {
                job.protection.allows(regex!(r":| > | \(").split(item).next().unwrap_or(item))
            }
            Self::AllowLost => job.options.allow_lost,
        }
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Allow => "--allow PATH",
            Self::AllowLost => "--allow-lost",
        })
    }
}

impl Fact {
    pub fn new(
        weight: Weight,
        name: &'static str,
        text: &'static str,
        items: &[impl ToString],
    ) -> Self {
        let items = items.iter().map(ToString::to_string).collect();
        Self { name, text, items, weight, for_critic: None, request: None }
    }

    pub fn note(name: &'static str, text: &'static str, items: &[impl ToString]) -> Self {
        Self::new(Weight::Note, name, text, items)
    }

    pub fn for_critic(self, text: &'static str) -> Self {
        Self { for_critic: Some(text), ..self }
    }

    /// How a run remembers that the critic has accepted `item`.
    pub fn key(&self, item: &str) -> String {
        format!("{}: {item}", self.name)
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}.", self.text, listed(&self.items))
    }
}

impl Weight {
    pub fn remedy(self) -> Option<&'static Remedy> {
        match self {
            Self::Fault(remedy) | Self::Objection(remedy) => Some(remedy),
            Self::Note => None,
        }
    }

    pub(super) fn rank(self) -> u8 {
        match self {
            Self::Fault(_) => 0,
            Self::Objection(_) => 1,
            Self::Note => 2,
        }
    }
}
