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

/// The flags with which the project's guides, or else its tests in CI, have `tool` install everything.
pub fn install_flags(project: &Project, tool: &str) -> String {
    let install =
        regex!(r"(?m)\b(npm|pnpm|yarn|bun) (?:ci|install|i)((?: +--[\w=-]+)+) *(?:$|[`#&;'\x22])");
    // These install something else, or change only how the lock file is used or what is printed.
    let is_other = regex!(
        r"^--(global|prod|omit|only|filter|workspace|package-lock-only|lockfile-only|dry-run)"
    );
    let is_noise =
        regex!(r"lock|immutable|audit|fund|offline|progress|silent|quiet|verbose|loglevel");
    let guides = project.conventions().into_iter().map(|(_, text)| text);
    let ci = project
        .ci()
        .filter(|text| text.contains("test") && !text.contains("publish"))
        .map(String::from);
    let flags = |text: String| {
        let lists = install.captures_iter(&text).filter(|found| &found[1] == tool);
        let mut lists =
            lists.map(|found| Vec::from_iter(found[2].split_whitespace().map(String::from)));
        let list = lists.find(|list| !list.iter().any(|flag| is_other.is_match(flag)))?;
        let kept = list.iter().filter(|flag| !is_noise.is_match(flag));
        Some(kept.map(|flag| format!(" {flag}")).collect::<String>())
            .filter(|flags| !flags.is_empty())
    };
    guides.chain(ci).find_map(flags).unwrap_or_default()
}

/// The flag for the most features that CI tests on a stable compiler.
pub fn cargo_features(project: &Project) -> Option<String> {
    let flag = regex!(
        r#"\bcargo (?:test|nextest run)\b.*? (?:(--all-features)|(?:--features|-F)[ =](?:["']?\$\{\{ *matrix\.([\w-]+)|("[^"]+"|'[^']+'|\S+)))"#
    );
    let is_for_one_crate = regex!(r" (-p|--package|--manifest-path|--no-default-features)\b");
    let has_unstable =
        regex!(r"(?m)^[\w-]*(nightly|unstable)[\w-]* *=").is_match(project.text("Cargo.toml"));
    let mut lists = Vec::new();
    for text in project.ci() {
        let lines = stable_steps(text).flat_map(str::lines);
        for found in lines
            .filter(|line| !is_for_one_crate.is_match(line))
            .filter_map(|line| flag.captures(line))
        {
            if found.get(1).is_some() && !has_unstable {
                return Some("--all-features".into());
            }
            lists.extend(found.get(3).map(|list| list.as_str()));
            lists
                .extend(found.get(2).into_iter().flat_map(|key| matrix_values(text, key.as_str())));
        }
    }
    let lists = lists.into_iter().map(|list| list.trim_matches(['"', '\'', ' ']));
    let lists = lists.filter(|list| regex!(r"^\w[\w/, -]*$").is_match(list) && !is_unstable(list));
    let names =
        lists.map(|list| Vec::from_iter(list.split([',', ' ']).filter(|name| !name.is_empty())));
    // Two lists may exclude each other, so they are not joined.
    Some(format!("--features {}", names.max_by_key(Vec::len)?.join(",")))
}

fn is_unstable(text: &str) -> bool {
    text.contains("nightly") || text.contains("unstable")
}

/// The items of a workflow's lists. One may say that it is for nightly Rust on any of its lines.
fn stable_steps(workflow: &str) -> impl Iterator<Item = &str> {
    regex!(r"\n\s*- ").split(workflow).filter(|step| !is_unstable(step))
}

/// The values that a workflow's matrix has for `key`: as a list, or in the entries that it includes.
fn matrix_values<'a>(workflow: &'a str, key: &str) -> Vec<&'a str> {
    let lists = regex!(r"(?m)^ *([\w-]+): *(\[.*\]|(?:\n *- .*)+)").captures_iter(workflow);
    let lists = lists.filter(|found| &found[1] == key).filter_map(|found| found.get(2));
    let items =
        lists.flat_map(|list| regex!(r#""[^"]*"|'[^']*'|\w[\w/-]*"#).find_iter(list.as_str()));
    let lines = stable_steps(workflow).flat_map(str::lines);
    let included = lines.filter_map(|line| line.trim().strip_prefix(key)?.strip_prefix(':'));
    items.map(|item| item.as_str()).chain(included).collect()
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
