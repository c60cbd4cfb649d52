//! The commands that a project states in prose, or runs in its CI.

use super::project::{Project, rewrites};
use crate::{macros::regex, model::settings::Checks};

pub fn for_agents(project: &Project) -> Checks {
    // A plain `ctest` would not find the build that spar makes.
    let is_whole = |command: &String| !command.starts_with("ctest");
    let told = |kind| {
        ["AGENTS.md", "CLAUDE.md"]
            .iter()
            .find_map(|name| told(project.text(name), kind))
            .filter(is_whole)
    };
    Checks { test: told("test"), lint: told("lint"), ..Checks::default() }
}

/// A step counts only if the project has the file that its tool starts from.
pub fn in_ci(project: &Project) -> Checks {
    let has_tool = |command: &&str| {
        let words: Vec<_> = command.split(' ').collect();
        match words[..] {
            ["swift", ..] => project.has(&["Package.swift"]),
            ["dart" | "flutter", ..] => project.has(&["pubspec.yaml"]),
            ["zig", ..] => project.has(&["build.zig"]),
            ["shellcheck", ..] => project.has(&[".shellcheckrc"]),
            ["pytest" | "ruff" | "flake8", ..] => {
                project.names().any(|name| name.ends_with(".py"))
                    || project.python_manager().is_some()
            }
            ["sh" | "bash", path, ..] | [path, ..] => {
                project.has(&[path.trim_start_matches("./").split('/').next().unwrap_or(path)])
            }
            [] => false,
        }
    };
    let step = |tool: &regex_lite::Regex| {
        let lines = project.ci().flat_map(str::lines);
        let commands =
            lines.map(|line| line.trim().trim_start_matches("- ").trim_start_matches("run: "));
        commands
            .filter(has_tool)
            .find(|command| tool.is_match(command) && is_runnable(command))
            .map(Into::into)
    };
    Checks {
        test: step(regex!(
            r"^(pytest|((sh|bash) )?\S*tests?\.sh|(swift|dart|flutter|zig build) test)\b"
        )),
        lint: step(regex!(r"^(ruff check|flake8|shellcheck)\b")),
        ..Checks::default()
    }
}

/// The command that prose plainly gives for `kind`: "Test: `x`", "Run the tests with `x`" or "x # test".
fn told(text: &str, kind: &str) -> Option<String> {
    let label = regex!(
        r"(?i)^(?:to )?(?:run )?(?:all |the )*(test|lint)(?:s|ing|er)?(?: command| suite| with)?$"
    );
    text.lines().find_map(|line| {
        let before = regex!(r"^([^`]+)`([^`]+)`\.?\s*\|?$")
            .captures(line)
            .map(|found| (found.get(1), found.get(2)));
        let after = regex!(r"^(?:[-*] `([^`]+)`\s*[-–—:]|([a-z.][^#`]*)\s#)(.*)$").captures(line);
        let (words, command) =
            before.or(after.map(|found| (found.get(3), found.get(1).or(found.get(2)))))?;
        let words = words?.as_str().trim_matches(|c: char| !c.is_alphanumeric());
        let command = command?.as_str().trim();
        // With no space it may be a framework's name or a folder.
        let is_command = command.contains(' ') && is_runnable(command);
        (label.captures(words)?[1].eq_ignore_ascii_case(kind) && is_command).then(|| command.into())
    })
}

/// Whether a command works as it stands, ends by itself, and changes nothing.
fn is_runnable(command: &str) -> bool {
    !regex!(r"[<$\\]|\.\.\.\s|watch").is_match(command) && !rewrites(command)
}
