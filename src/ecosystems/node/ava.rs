//! AVA, from its output. It has no report but TAP, which calls an expected failure a pass.

use crate::{
    ecosystems::runner::{Context, Runner},
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

#[derive(Default)]
pub struct Ava {
    ended: Option<TestResults>,
    /// Mocha prints the same marks, so these count only once AVA's totals have come.
    current: TestResults,
    /// Each is a title, and then the first words of the error.
    failures: Vec<String>,
    /// The lines after the list of tests, where each failure has its title alone.
    details: Option<Vec<String>>,
}

impl Runner for Ava {
    fn name(&self) -> &'static str {
        "AVA"
    }

    fn read(&mut self, _: &Context, line: &str) {
        // The next script of npm's begins.
        if line.starts_with("> ") {
            *self = Self { ended: self.ended.take(), ..Self::default() };
        }
        let Some(text) = line.strip_prefix("  ") else { return };
        let Some(details) = &mut self.details else { return self.read_list(text) };
        if regex!(r"^\d+ (tests? \w+|hooks? failed|known failures?|uncaught exceptions?)")
            .is_match(text)
        {
            self.end();
        } else if !text.is_empty() && self.failures.iter().any(|failure| failure.starts_with(text))
        {
            details.push(text.into());
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.ended.take()
    }
}

impl Ava {
    fn read_list(&mut self, text: &str) {
        let Some((mark, rest)) = text.split_once(' ').or((text == "─").then_some((text, "")))
        else {
            return;
        };
        let tagged = |tag: &str| rest.strip_prefix(tag).map(id);
        match mark {
            "─" => self.details = Some(Vec::new()),
            "✔" => match tagged("[expected fail] ") {
                Some(id) => self.current.skip(id, "expected to fail"),
                None => self.current.add(id(rest), TestOutcome::Passed),
            },
            "-" => {
                let skipped = tagged("[skip] ").or(tagged("[todo] "));
                if let Some(id) = skipped {
                    self.current.add(id, TestOutcome::Skipped);
                }
            }
            "✘" => match rest.split_once("]: ").filter(|(tag, _)| tag.starts_with('[')) {
                Some((_, failure)) => self.failures.push(failure.into()),
                // A file did not load, crashed or timed out.
                None => self.current.is_partial = true,
            },
            _ => {}
        }
    }

    fn end(&mut self) {
        let Self { ended, mut current, failures, details } = std::mem::take(self);
        for failure in &failures {
            let is_title =
                |title: &&String| failure == *title || failure.starts_with(&format!("{title} "));
            let title = details.iter().flatten().filter(is_title).max_by_key(|title| title.len());
            current.is_partial |= regex!(r"\b(before|after)(Each)? hook\b").is_match(failure);
            current.add(id(title.unwrap_or(failure)), TestOutcome::Failed);
        }
        self.ended = ended;
        self.ended.get_or_insert_default().merge("", current);
    }
}

fn id(title: &str) -> String {
    regex!(r" \((\d[\d.]*[a-z]+ ?)+\)$").replace(title, "").replace(" › ", " > ")
}
