//! `node --test`, from either of its default outputs: TAP, and from Node 23 the spec reporter.
//!
//! A reporter cannot be added through `NODE_OPTIONS` without clashing with the command's own.

use regex_lite::Match;

use crate::{
    ecosystems::runner::{Context, Runner},
    macros::regex,
    model::results::{TestOutcome, TestResults},
};

#[derive(Default)]
pub struct Node {
    ended: Option<TestResults>,
    current: TestResults,
    /// The tests that have begun and not ended, outermost first.
    open: Vec<Open>,
    state: State,
}

#[derive(Default, PartialEq)]
enum State {
    /// Other runners print the same marks, so these count only once Node's summary has come.
    #[default]
    Spec,
    /// It lists the failures again, with no mark of their end.
    Recap,
    Tap,
    /// In the details of a TAP line, which end at this indent.
    Yaml(usize),
}

struct Open {
    indent: usize,
    name: String,
    has_children: bool,
    has_failed_child: bool,
}

impl Runner for Node {
    fn name(&self) -> &'static str {
        "node --test or TAP"
    }

    fn read(&mut self, _: &Context, line: &str) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        match self.state {
            _ if line.starts_with("TAP version ") => self.begin(State::Tap),
            State::Yaml(end) if text == "..." && indent == end => self.state = State::Tap,
            State::Yaml(_) => {}
            State::Tap => self.read_tap(indent, text),
            // The next script of npm's begins.
            State::Recap if line.starts_with("> ") => self.begin(State::Spec),
            State::Recap if !line.starts_with("ℹ tests ") => {}
            State::Spec | State::Recap => self.read_spec(indent, text),
        }
    }

    fn printed(&mut self) -> Option<TestResults> {
        self.begin(State::Spec);
        self.ended.take()
    }
}

impl Node {
    fn begin(&mut self, state: State) {
        let unfinished = std::mem::take(&mut self.current);
        if matches!(self.state, State::Tap | State::Yaml(_)) {
            self.end(TestResults { is_partial: true, ..unfinished });
        }
        self.state = state;
        self.open = Vec::new();
    }

    fn end(&mut self, results: TestResults) {
        self.ended.get_or_insert_default().merge("", results);
    }

    fn read_tap(&mut self, indent: usize, text: &str) {
        let unescape = |name: &str| name.replace("\\#", "#").replace("\\\\", "\\");
        if text == "---" {
            self.state = State::Yaml(indent);
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.open(indent, unescape(name));
        } else if indent == 0 && text.starts_with("1..") && !self.current.tests.is_empty() {
            let results = std::mem::take(&mut self.current);
            self.end(results);
            self.state = State::Spec;
        } else if let Some(found) =
            regex!(r"^(not )?ok \d+(?: -)? (.*?)( # (?i:skip|todo).*)?$").captures(text)
        {
            let outcome = outcome(found.get(1).is_some(), found.get(3).is_some());
            self.close(indent, &unescape(&found[2]), outcome, found.get(3));
        } else if indent == 0 && text == "1..0" {
            self.end(TestResults::default());
            self.state = State::Spec;
        }
    }

    fn read_spec(&mut self, indent: usize, text: &str) {
        if !text.starts_with(['▶', '✔', '✖', '﹣', '⚠', 'ℹ']) {
            return;
        }
        if text == "✖ failing tests:" {
            self.state = State::Recap;
        } else if text.starts_with("ℹ tests ") {
            // The tests of a run that follows a recap cannot be told from it.
            let is_partial = self.state == State::Recap;
            let results = TestResults { is_partial, ..std::mem::take(&mut self.current) };
            self.end(results);
        } else if let Some(found) = regex!(r"^(\S) (.*) \([\d.]+ms\)( # .*)?$").captures(text) {
            let is_skipped = found.get(3).is_some() || &found[1] == "﹣";
            self.close(indent, &found[2], outcome(&found[1] == "✖", is_skipped), found.get(3));
        } else if let Some(name) = text.strip_prefix("▶ ") {
            self.open(indent, name.into());
        }
    }

    fn open(&mut self, indent: usize, name: String) {
        self.open.retain(|open| open.indent < indent);
        self.open.push(Open { indent, name, has_children: false, has_failed_child: false });
    }

    /// A group counts only if it fails by itself, as in a hook.
    fn close(&mut self, indent: usize, name: &str, outcome: TestOutcome, directive: Option<Match>) {
        self.open.retain(|open| open.indent <= indent);
        let own = self.open.pop_if(|open| open.indent == indent);
        let has_failed = outcome == TestOutcome::Failed;
        for parent in &mut self.open {
            parent.has_children = true;
            parent.has_failed_child |= has_failed;
        }
        if own.is_none_or(|own| !own.has_children || (has_failed && !own.has_failed_child)) {
            let names: Vec<_> =
                self.open.iter().map(|open| open.name.as_str()).chain([name]).collect();
            let reason = directive.map_or("", |text| text.as_str().trim_start_matches([' ', '#']));
            self.current.explain(&names.join(" > "), reason.trim_start_matches("SKIP"));
            self.current.add(names.join(" > "), outcome);
        }
    }
}

fn outcome(has_failed: bool, is_skipped: bool) -> TestOutcome {
    match (is_skipped, has_failed) {
        (true, _) => TestOutcome::Skipped,
        (_, true) => TestOutcome::Failed,
        _ => TestOutcome::Passed,
    }
}
