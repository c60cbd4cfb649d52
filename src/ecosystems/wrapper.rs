//! The shell, make, npm and pnpm, which stand between a command and its runners.
//!
//! They stop at the first failure, and a new failure could hide in what they then leave out.

use super::{
    Environment,
    makefile::{commands, recipe},
    runner::Context,
};
use crate::macros::regex;

/// Has them go on with whatever does not depend on a failure.
pub(super) fn request(context: &Context, environment: &mut Environment) {
    if !context.keeps_going {
        return;
    }
    environment.append("MAKEFLAGS", "-k");
    if context.worktree.join("pnpm-workspace.yaml").exists() {
        // The name changed with pnpm 11.
        for name in &["npm_config_bail", "pnpm_config_bail"] {
            environment.set(name, "false");
        }
    }
}

/// Whether `line` names a target or a package that has failed, which it may do with no test failing.
pub fn is_failure(line: &str) -> bool {
    (line.starts_with("make") && line.contains(": *** ["))
        || line.starts_with("npm error workspace ")
        || line.starts_with("npm ERR!   in workspace: ")
        || line.ends_with(" test: Failed")
}

/// Whether `line` is a task runner's saying that it has taken an earlier run's result from its cache.
pub fn is_replay(line: &str) -> bool {
    let signs = [
        regex!(r"^(\S+: )?cache hit( \(outputs already on disk\))?, (replaying|suppressing) logs"),
        regex!(r"^\s*Nx read the output from the cache instead of running"),
        regex!(r"^> Task \S*[tT]est FROM-CACHE$"),
    ];
    (line.contains("cache") || line.ends_with("CACHE"))
        && signs.iter().any(|sign| sign.is_match(line))
}

/// Whether `line` shows that something runs only if the tests before it pass.
pub(super) fn stops_early(context: &Context, line: &str) -> bool {
    if !line.starts_with("make") {
        // npm and pnpm print a script before they run it.
        let script = line.strip_prefix("> ").or_else(|| {
            Some(line.split_once('$').filter(|(label, _)| label.ends_with(" test"))?.1)
        });
        return script.is_some_and(goes_on_after_tests);
    }
    let read =
        |name: &str| crate::untrusted::read_text(&context.worktree, name).unwrap_or_default();
    if let Some(found) = regex!(r"\*\*\* \[([\w./-]+):(\d+): ").captures(line) {
        return recipe_goes_on(&read(&found[1]), found[2].parse().unwrap_or(usize::MAX));
    }
    let skipped = regex!(r"^make: Target [`'](\S+)' not remade").captures(line);
    skipped.is_some_and(|found| !recipe(&read("Makefile"), &found[1]).is_empty())
}

/// Whether a part of `command` that runs tests has another after it.
pub(super) fn goes_on_after_tests(command: &str) -> bool {
    let runs_tests = |part: &str| {
        regex!(r"\b((py|vi|unit|nex|c)?tests?|jest|mocha|rspec|tox|check)\b").is_match(part)
            && !regex!(r"^\s*(cd|export|mkdir|rm|cp|test|\.|source|tsc)\s|\binstall\b")
                .is_match(part)
    };
    command.rsplit("&&").skip(1).any(runs_tests)
}

/// Whether more follows the recipe's line at `number`.
fn recipe_goes_on(makefile: &str, number: usize) -> bool {
    let rest = commands(makefile.lines().skip(number.saturating_sub(1)));
    rest.len() > 1 || rest.iter().any(|command| goes_on_after_tests(command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_follows_the_tests_can_be_left_out() {
        for (command, expected) in [
            ("pytest && mypy", true),
            ("npm run test:unit && npm run e2e", true),
            ("sh run_a.sh && jest && tsd", true),
            ("cd tests && pytest", false),
            ("pip install '.[test]' && tsc -p test && pytest", false),
        ] {
            assert_eq!(goes_on_after_tests(command), expected, "{command}");
        }
        let makefile = "test:\n\tone\n\n# Why\n\ttwo \\\n\t  more\n\t@echo Done\nlint:\n\tthree\n";
        assert_eq!([2, 5, 9].map(|line| recipe_goes_on(makefile, line)), [true, false, false]);
    }
}
