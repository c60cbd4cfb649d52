//! What a verifier has to say, and what follows from it.

use std::fmt;

use crate::model::{evidence::listed, stop::StopReason};

/// Something about the work that needs a look.
pub struct Fact {
    /// The field of the evidence that it comes from. It is also the id of its SARIF rule.
    pub name: &'static str,
    /// A sentence that the items follow, with no full stop.
    pub text: &'static str,
    /// Tests, or texts that begin with a `path` or `path:first-last`.
    pub items: Vec<String>,
    pub weight: Weight,
    /// What the critic is to check because of it.
    pub for_critic: Option<&'static str>,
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
    /// The flag with which the user accepts it.
    pub flag: &'static str,
}

impl Fact {
    pub fn new(
        weight: Weight,
        name: &'static str,
        text: &'static str,
        items: &[impl ToString],
    ) -> Self {
        let items = items.iter().map(ToString::to_string).collect();
        Self { name, text, items, weight, for_critic: None }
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
