//! The targets of make and just, which may stand for any language's commands.

use std::collections::BTreeSet;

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

    /// Its linter, in a form that changes no file.
    pub fn lint(self, project: &Project) -> Option<String> {
        let mut names = ["lint", "lint-check", "check-lint", "lint-ci"].into_iter();
        names.find_map(|name| {
            self.command(project, name).filter(|_| !self.steps(project, name).any(rewrites))
        })
    }

    /// Whether its `test` target goes through several versions of Python.
    pub fn runs_many_pythons(self, project: &Project) -> bool {
        let rule = self.file(project).lines().find(|line| regex!(r"^test *:").is_match(line));
        let text =
            rule.into_iter().chain(self.steps(project, "test")).collect::<Vec<_>>().join("\n");
        let versions = regex!(r"(?:\b|py|python)3\.?(\d\d?)\b").captures_iter(&text);
        let versions: BTreeSet<_> = versions.map(|found| found[1].to_owned()).collect();
        let loops = regex!(
            r"(?im)\b(tox|nox)( -p\b.*| --parallel.*| run(-parallel)?)?\s*$|\b(for|foreach)\b.*\$[({]+\w*(py|version)"
        );
        project.python_manager().is_some() && (versions.len() > 1 || loops.is_match(&text))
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
