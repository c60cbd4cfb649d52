//! Playwright, through a reporter that it adds to the project's own.

use std::io;

use super::jest;
use crate::{
    ecosystems::{
        Environment,
        runner::{Context, Runner, install},
    },
    model::results::TestResults,
};

#[derive(Default)]
pub struct Playwright;

impl Runner for Playwright {
    fn name(&self) -> &'static str {
        "Playwright"
    }

    fn request(&self, context: &Context, environment: &mut Environment) -> io::Result<()> {
        let folder = install(context, "node", "playwright.cjs", include_str!("playwright.cjs"))?;
        environment.set("PW_TEST_REPORTER", folder.join("playwright.cjs").to_string_lossy());
        Ok(())
    }

    fn read(&mut self, _: &Context, _: &str) {}

    fn printed(&mut self) -> Option<TestResults> {
        None
    }

    fn reported(&self, context: &Context) -> Option<TestResults> {
        jest::read_reports(context, "playwright-")
    }
}
