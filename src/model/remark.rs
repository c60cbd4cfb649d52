//! What the user says to a run that has not asked.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// Its number among the inputs, which rises with time.
    #[serde(skip)]
    pub number: i64,
    pub text: String,
    /// Whether no writing agent has acted on it yet.
    pub waiting: bool,
    /// Whether it interrupts a turn.
    #[serde(skip)]
    pub is_urgent: bool,
    /// How many answers the user has given since.
    #[serde(skip)]
    pub later_answers: usize,
}
