//! The failures of a check that are not the code's fault, and what the user can do about each.

use std::time::Duration;

use spar_actors::process::Ending;

use crate::model::{check::CheckRun, sandbox::Denial};

#[derive(Debug, PartialEq)]
pub enum Obstacle<'a> {
    MissingTool(&'a str),
    Sandbox(&'a Denial),
    Silent,
    Slow,
    BudgetSpent(Duration),
}

impl<'a> Obstacle<'a> {
    /// `spent` is the budget, if none of it is left. `is_own_doing` says whether the work may be
    /// why a tool is missing.
    pub fn of(
        run: &'a CheckRun,
        spent: Option<Duration>,
        is_own_doing: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        if let Some(denial) = &run.denial {
            return Some(Self::Sandbox(denial));
        }
        match (run.missing_tool.as_deref(), &run.ran.ending, spent) {
            (Some(tool), ..) if !is_own_doing(tool) => Some(Self::MissingTool(tool)),
            (_, Ending::Silent(_), _) => Some(Self::Silent),
            (.., Some(budget)) => Some(Self::BudgetSpent(budget)),
            (_, Ending::Overran(_), _) => Some(Self::Slow),
            _ => None,
        }
    }

    pub fn cause(&self, run: &CheckRun) -> String {
        match self {
            Self::MissingTool(tool) => {
                format!("{} needs `{tool}`, which is not installed", run.name())
            }
            Self::BudgetSpent(budget) => {
                format!(
                    "{}, and the check_budget of {} is spent",
                    run.summary(),
                    humantime::format_duration(*budget)
                )
            }
            Self::Sandbox(denial) => {
                format!("{} in the sandbox, where it cannot {denial}", run.summary())
            }
            Self::Silent | Self::Slow => run.summary(),
        }
    }

    pub fn remedy(&self, run: &CheckRun) -> String {
        match self {
            Self::MissingTool(_) => format!("install it, or correct {}", run.setting()),
            Self::Sandbox(denial) => denial.remedy(),
            Self::Silent => {
                "if it is only quiet, raise `idle_timeout` under [limits] in spar.toml".into()
            }
            Self::Slow => {
                "if it is only slow, raise `turn_timeout` under [limits] in spar.toml".into()
            }
            Self::BudgetSpent(_) => "raise `check_budget` under [limits] in spar.toml".into(),
        }
    }

    /// For a run that has begun.
    pub fn explain(&self, run: &CheckRun) -> String {
        format!("{}; {}, then resume with --reload", self.cause(run), self.remedy(run))
    }
}
