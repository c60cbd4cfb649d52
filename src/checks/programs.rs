//! Which programs a shell command needs, and which one its output says is missing.

use crate::{
    ecosystems::source::{has_word, is_manifest},
    macros::regex,
};

#[derive(Debug, PartialEq)]
pub enum Need {
    /// On `PATH`.
    Program(String),
    /// `python -m name`
    Module { python: String, name: String },
    /// One of the scripts in `package.json`.
    Script(String),
    /// One of the targets in the `Makefile`.
    Target(String),
}

/// Words of the shell's own that change nothing about what later commands find.
const HARMLESS: [&str; 9] = ["true", "false", "echo", "printf", "test", "[", ":", "set", "pwd"];
/// After one of these, there is no telling.
const OPAQUE: [&str; 28] = [
    "if", "for", "while", "until", "case", "function", "!", "{", ".", "source", "cd", "export",
    "eval", "exec", "exit", "command", "type", "alias", "trap", "unset", "ulimit", "umask", "time",
    "wait", "kill", "read", "hash", "[[",
];

/// What `command` is sure to call, as far as that can be told without running it.
pub fn needs(command: &str) -> Vec<Need> {
    // With these, a missing program may be provided for, or a word may not be what it seems.
    if regex!(r"\|\||[`(#\\]|<<|PATH=").is_match(command) {
        return Vec::new();
    }
    let mut needs = Vec::new();
    for part in regex!(r"&&|[;|\n]").split(command) {
        // A separator inside quotes leaves a part that does not parse.
        let Some(words) = shlex::split(part) else { break };
        let words: Vec<_> =
            words.iter().map(String::as_str).skip_while(|word| word.contains('=')).collect();
        match words[..] {
            [] => continue,
            // What follows a condition may never run.
            ["test" | "[" | "false", ..] => break,
            [first, ..] if HARMLESS.contains(&first) => continue,
            [first, ..] if OPAQUE.contains(&first) || !regex!(r"^[\w.+-]+$").is_match(first) => {
                break;
            }
            [first, ..] => needs.push(Need::Program(first.into())),
        }
        match words[..] {
            [python, "-m", name, ..] if python.starts_with("python") && !name.contains('.') => {
                needs.push(Need::Module { python: python.into(), name: name.into() });
            }
            ["npm" | "pnpm", "run", name] | ["npm" | "pnpm", name @ "test"] => {
                needs.push(Need::Script(name.into()));
            }
            ["make", name] => needs.push(Need::Target(name.into())),
            _ => {}
        }
        if words.iter().any(|word| ["install", "ci", "sync", "add", "venv", "make"].contains(word))
        {
            break;
        }
    }
    needs
}

/// The program or module that a line from a shell, make, uv, Python or Cargo says is not there.
pub fn not_found(line: &str) -> Option<String> {
    let signs =
        ["not found", "No such file", "No module", "to spawn", "such command", "not installed"];
    // Every line of output comes here.
    if line.len() < "sh: x: not found".len() || !signs.iter().any(|sign| line.contains(sign)) {
        return None;
    }
    let patterns = [
        regex!(
            r"^(?:\S+ \S+: )?\S*(?:sh|\.sh): (?:(?:line )?\d+: )?(?:exec: )?(\S+): (?:command )?not found$"
        ),
        regex!(r"^\S*sh: (?:line )?\d+: (\S+): No such file or directory$"),
        regex!(
            r"^(?:make(?:\[\d+\])?|\S*env|xargs): [‘']?([\w./+-]+)[’']?: (?:No such file or directory|Command not found)$"
        ),
        regex!(r"python[\d.]*: No module named '?([\w.]+)'?$"),
        regex!(r"^error: (?:Failed to spawn|no such command): `(\S+)`"),
        regex!(r"^error: '(\S+)' is not installed for the"),
        regex!(r"^Command not found: (\S+)$"),
    ];
    patterns.iter().find_map(|pattern| Some(pattern.captures(line)?[1].to_owned()))
}

/// Whether a change to `path` may be why `tool` is missing: it names it, or takes out a dependency.
pub fn may_lose(tool: &str, path: &str, patch: &str) -> bool {
    let name = tool.rsplit('/').next().unwrap_or(tool);
    let lines = || patch.lines().skip_while(|line| !line.starts_with("@@"));
    let names_it = lines().any(|line| line.starts_with(['+', '-']) && has_word(line, name));
    has_word(path, name)
        || (names_it && !regex!(r"(?i)\.(md|rst|adoc)$").is_match(path))
        || (is_manifest(path) && lines().any(|line| line.starts_with('-')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_sure_to_be_called_is_needed() {
        let names = |command| {
            let name = |need| match need {
                Need::Program(name) => name,
                Need::Module { name, .. } => format!("-m {name}"),
                Need::Script(name) => format!("run {name}"),
                Need::Target(name) => format!("target {name}"),
            };
            needs(command).into_iter().map(name).collect::<Vec<_>>().join(", ")
        };
        for (command, expected) in [
            ("A=1 pytest -q && ruff check . | tee log", "pytest, ruff, tee"),
            ("python3 -m pytest", "python3, -m pytest"),
            ("set -e; npm test", "npm, run test"),
            ("make lint && tool", "make, target lint"),
            ("pip install ruff && ruff check", "pip"),
            ("cd sub && tool", ""),
            ("./build.sh && tool", ""),
            ("[ -f x ] && tool", ""),
            ("tool || true", ""),
            ("sh -c 'a; b'", ""),
            ("$TOOL x", ""),
            ("PATH=bin tool", ""),
        ] {
            assert_eq!(names(command), expected, "{command}");
        }
    }

    #[test]
    fn a_change_answers_for_a_missing_tool_only_if_it_bears_on_it() {
        for (path, lines, expected) in [
            ("a.sh", "+go build", true),
            ("a.sh", "+# A good one\n go build", false),
            ("README.md", "+Then go on.", false),
            ("bin/go", "-exit", true),
            ("package.json", "+a", false),
            ("package.json", "-a", true),
        ] {
            let patch = format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n{lines}");
            assert_eq!(may_lose("go", path, &patch), expected, "{path} {lines}");
        }
    }

    #[test]
    fn a_missing_tool_is_known_by_its_caller_s_words() {
        for (line, expected) in [
            ("sh: 2: ruff: not found", Some("ruff")),
            ("/bin/bash: line 1: ruff: command not found", Some("ruff")),
            ("test.sh: 3: ./tool: not found", Some("./tool")),
            ("make: ruff: No such file or directory", Some("ruff")),
            ("/usr/bin/env: ‘node’: No such file or directory", Some("node")),
            ("/a b/bin/python3: No module named pytest", Some("pytest")),
            ("error: Failed to spawn: `ruff`", Some("ruff")),
            ("error: no such command: `nextest`", Some("nextest")),
            ("error: 'cargo-clippy' is not installed for the toolchain 'a'.", Some("cargo-clippy")),
            ("ModuleNotFoundError: No module named 'six'", None),
            ("user: not found", None),
            ("cat: a.txt: No such file or directory", None),
        ] {
            assert_eq!(not_found(line).as_deref(), expected, "{line}");
        }
    }
}
