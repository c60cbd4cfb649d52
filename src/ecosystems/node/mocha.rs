//! Mocha, through a module that the script for Jest has it load.

use std::io;

use super::jest;
use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, install},
    },
    macros::regex,
    model::results::{Counts, TestResults},
};

/// Reads the totals, for a command that sets `NODE_OPTIONS` and so loses the script.
#[derive(Default)]
pub struct Mocha {
    totals: Option<Counts>,
}

impl Runner for Mocha {
    fn name(&self) -> &'static str {
        "Mocha"
    }

    fn request(&self, context: &Context, _: &mut Environment) -> io::Result<()> {
        install(context, "node", "mocha.cjs", include_str!("mocha.cjs")).map(drop)
    }

    fn read(&mut self, _: &Context, line: &str) {
        let total = regex!(r"^  (\d+) (passing \(\w+\)|failing|pending)$");
        let Some(found) = line.contains("ing").then(|| total.captures(line)).flatten() else {
            return;
        };
        let count = found[1].parse().unwrap_or_default();
        let none = Counts::default();
        self.totals = match &found[2] {
            "failing" => self.totals.map(|all| all.plus(Counts { failed: count, ..none })),
            "pending" => self.totals.map(|all| all.plus(Counts { skipped: count, ..none })),
            _ => Some(self.totals.unwrap_or(none).plus(Counts { passed: count, ..none })),
        };
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.totals.map(|unnamed| TestResults { unnamed, ..TestResults::default() })
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        jest::read_reports(context, "mocha-")
    }
}
