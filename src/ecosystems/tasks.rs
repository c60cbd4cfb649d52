//! The targets of make and just, which may stand for any language's commands.

use super::{
    makefile,
    project::{Project, rewrites},
};
use crate::macros::regex;

#[derive(Clone, Copy)]
pub enum TaskRunner {
    Make,
    Just,
}

impl TaskRunner {
    pub fn file(self, project: &Project) -> &str {
        let is_own = |name: &&str| match self {
            Self::Make => ["GNUmakefile", "makefile", "Makefile"].contains(name),
            Self::Just => name.trim_start_matches('.').eq_ignore_ascii_case("justfile"),
        };
        project.names().find(is_own).map_or("", |name| project.text(name))
    }

    /// The command for `target`, if there is such a one, and it needs no argument, and ends by itself.
    pub fn command(self, project: &Project, target: &str) -> Option<String> {
        let (program, rule) = match self {
            Self::Make => ("make", regex!(r"(?m)^([\w-]+)\s*:(?:[^=]|$)")),
            Self::Just => (
                "just",
                regex!(
                    r#"(?m)^@?([\w-]+)(?: +(?:\*\$?\w+|[+*]?\$?\w+ *= *(?:"[^"]*"|'[^']*'|\w+)))* *:(?:[^=]|$)"#
                ),
            ),
        };
        let ends =
            !self.steps(project, target).any(|line| regex!(r"(\s|--)watch(\s|$)").is_match(line));
        (ends && rule.captures_iter(self.file(project)).any(|rule| &rule[1] == target))
            .then(|| format!("{program} {target}"))
    }

    fn steps<'a>(self, project: &'a Project, target: &'a str) -> impl Iterator<Item = &'a str> {
        let is_rule = move |line: &str| {
            line.trim_start_matches('@')
                .strip_prefix(target)
                .is_some_and(|rest| rest.starts_with([' ', ':']))
        };
        let below = self.file(project).lines().skip_while(move |line| !is_rule(line)).skip(1);
        below.take_while(|line| line.starts_with([' ', '\t']))
    }

    /// Its linter, and whether that changes files.
    pub fn lint(self, project: &Project) -> Option<(String, bool)> {
        let changes = self.steps(project, "lint").any(rewrites);
        let plain = ["lint-check", "check-lint", "lint-ci"]
            .iter()
            .find_map(|name| self.command(project, name));
        let own = self.command(project, "lint").map(|command| (command, changes));
        if own.as_ref().is_none_or(|_| changes) {
            plain.map(|command| (command, false)).or(own)
        } else {
            own
        }
    }
}

impl Project {
    /// The commands of a Makefile's `target`, if nothing else in the file bears on what they find.
    pub fn plain_recipe(&self, target: &str) -> Option<String> {
        let text = self.files.get("Makefile")?;
        let has_prerequisites = |line: &str| {
            let rest =
                line.strip_prefix(target).and_then(|rest| rest.trim_start().strip_prefix(':'));
            rest.is_some_and(|rest| !rest.split('#').next().unwrap_or_default().trim().is_empty())
        };
        let is_plain = !regex!(r"PATH|SHELL|(?m:^-?include)").is_match(text)
            && !text.lines().any(has_prerequisites);
        is_plain.then(|| makefile::recipe(text, target).join("\n"))
    }
}
