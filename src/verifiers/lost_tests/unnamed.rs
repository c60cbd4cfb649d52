//! For a runner that does not name its tests: the changed files that could have lost some.

use crate::{
    inputs::{is_test, text::mentions},
    macros::regex,
    model::{diff::FileDiff, evidence::Losses},
};

/// What may have kept tests from running, where the runner of `command` does not name them.
pub fn possible_losses(files: &[FileDiff], command: &str) -> Losses {
    let paths = |is_wanted: &dyn Fn(&FileDiff) -> bool| {
        files.iter().filter(|file| is_wanted(file)).map(|file| file.path.clone()).collect()
    };
    Losses {
        deleted_test_files: paths(&|file| file.is_deleted() && is_test(&file.path)),
        runner_changes: paths(&|file| configures_runner(file, command)),
        ..Losses::default()
    }
}

fn configures_runner(file: &FileDiff, command: &str) -> bool {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let is_runners_own = regex!(
        r"(?i)^\.?(pytest\.|tox\.|noxfile\.|conftest\.|rspec$|mocharc|nextest\.|phpunit\.|(jest|vitest|karma|ava|playwright|cypress)[.\w]*\.(conf|config|workspace)\.)"
    );
    let is_shared = regex!(
        r"(?i)^(\w*makefile|\.?justfile|rakefile|taskfile\.ya?ml|package\.json|composer\.json|deno\.jsonc?|pyproject\.toml|setup\.cfg|cargo\.toml|pom\.xml|build\.gradle(\.kts)?|cmakelists\.txt|meson\.build|mix\.exs)$"
    );
    let hunks = file.patch.split_once("\n@@").map_or("", |(_, hunks)| hunks);
    if mentions(command, &file.path) {
        // A script that the command names may hold the tests too, and adding one to it is ordinary.
        let may_stop = regex!(r"(?i)\b(exit|exec|return|skip|set \+e)\b");
        return !file.is_new()
            && (!file.touched().removed.is_empty()
                || file.added_lines().any(|(_, line)| may_stop.is_match(line)));
    }
    is_runners_own.is_match(name)
        || (is_shared.is_match(name) && regex!(r"(?i)\b(py|c)?tests?\b|jest|check").is_match(hunks))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_that_could_stop_tests_are_told_from_others() {
        for (path, lines, expected) in [
            ("Makefile", " test:\n-\tsh t\n+\ttrue", true),
            ("Makefile", " docs:\n+\tmkdocs build", false),
            ("package.json", "-\"version\": \"1\"\n+\"version\": \"2\"", false),
            ("web/.mocharc.yml", "+grep: a", true),
            ("run.sh", "+expect 1 2", false),
            ("run.sh", "+exit 0", true),
            ("run.sh", "-expect 1 2", true),
            ("src/a.sh", "+exit 0", false),
        ] {
            let patch = format!("diff\nindex\n@@ -1 +1 @@\n{lines}\n");
            let file = FileDiff { path: path.into(), patch, ..FileDiff::default() };
            assert_eq!(configures_runner(&file, "sh ./run.sh"), expected, "{path} {lines}");
        }
    }
}
