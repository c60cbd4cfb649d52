//! What the writers offer beside their code: examples and choices. And what those examples really did.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::Example;

/// Each costs two runs, and a place on the first screen.
const MAX_EXAMPLES: usize = 8;
const MAX_CHOICES: usize = 30;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub examples: Vec<Example>,
    pub choices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExampleResult {
    pub title: String,
    pub command: String,
    pub before: Printed,
    pub after: Printed,
}

/// What came out of one run of an example.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printed {
    /// `None` if it did not run to its end. The output then says why.
    pub exit: Option<i32>,
    pub output: String,
    /// The pictures that it wrote, in the run's folder.
    pub files: Vec<PathBuf>,
}

impl Account {
    /// Adds those of one task.
    pub fn add(&mut self, examples: Option<Vec<Example>>, choices: Option<Vec<String>>) {
        for example in examples.into_iter().flatten() {
            let is_new = self.examples.iter().all(|old| old.command != example.command);
            if is_new && !example.command.trim().is_empty() && self.examples.len() < MAX_EXAMPLES {
                self.examples.push(example);
            }
        }
        for choice in choices.into_iter().flatten() {
            let is_new = !self.choices.contains(&choice) && !choice.trim().is_empty();
            if is_new && self.choices.len() < MAX_CHOICES {
                self.choices.push(choice);
            }
        }
    }

    /// Takes a revision's in place of the earlier ones. A choice may have been undone, so an empty list
    /// clears those. An example is run again, and so cannot go stale.
    pub fn replace(&mut self, examples: Option<Vec<Example>>, choices: Option<Vec<String>>) {
        if examples.as_ref().is_some_and(|new| !new.is_empty()) {
            self.examples.clear();
        }
        if choices.is_some() {
            self.choices.clear();
        }
        self.add(examples, choices);
    }
}

impl Printed {
    pub fn not_run(why: impl std::fmt::Display) -> Self {
        Self { output: format!("[spar: not run, because {why}]"), ..Self::default() }
    }

    /// How it ended, unless that was well.
    pub fn failure(&self) -> Option<String> {
        match self.exit {
            Some(0) => None,
            Some(code) => Some(format!("exit {code}")),
            None => Some("did not finish".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_add_and_a_revision_replaces() {
        let examples = |commands: &[&str]| {
            let one = |command: &&str| Example { title: "T".into(), command: (*command).into() };
            Some(commands.iter().map(one).collect())
        };
        let mut account = Account::default();
        account.add(examples(&["a", " "]), Some(vec!["x".into()]));
        account.add(examples(&["a", "b"]), Some(vec!["x".into(), "y".into()]));
        account.replace(None, None);
        assert_eq!((account.examples.len(), account.choices.len()), (2, 2));
        account.replace(examples(&[]), Some(Vec::new()));
        assert_eq!((account.examples.len(), account.choices.len()), (2, 0));
        account.replace(examples(&["c"]), None);
        assert_eq!(Some(account.examples), examples(&["c"]));
    }
}
