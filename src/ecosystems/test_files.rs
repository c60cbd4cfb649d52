//! Which files hold the tests.

use super::source::{is_code, is_manifest};
use crate::{
    inputs::{is_test, text::mentions},
    macros::regex,
    model::{diff::FileDiff, results::TestResults},
};

/// Whether `path` holds tests, or what they expect.
pub fn is_test_input(path: &str) -> bool {
    is_test(path)
        || regex!(
            r"(^|/)(conftest\.py$|(__snapshots__|__mocks__|fixtures?|golden|expected)/)|\.(snap|ambr|golden|expected|out|stdout|stderr)$"
        )
        .is_match(path)
}

/// Whether `path` holds tests that a runner could be told to run by themselves, and needs no quoting.
pub fn is_test_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    regex!(r"^[\w@.][\w@./-]*$").is_match(path)
        && regex!(r"^\w[\w.-]*$").is_match(name)
        && is_code(path)
        && (is_test(name) || regex!(r"(^|/)(tests/[\w-]+\.rs|__tests__/[^/]+)$").is_match(path))
}

/// Whether the base's version of this file belongs to the base's tests. What they install does not.
pub fn goes_with_tests(file: &FileDiff) -> bool {
    let is_edited_manifest = is_manifest(&file.path) && !file.is_new() && !file.is_deleted();
    !is_edited_manifest && file.old_path.iter().chain([&file.path]).any(|path| is_test_input(path))
}

/// Whether `id` stands for a file or a package, as it does when that fails to load.
pub fn is_group(id: &str, results: &TestResults) -> bool {
    // Without the label that pnpm gives a package.
    let id = id.split_once(" test: ").map_or(id, |(_, id)| id);
    let is_one_word = !id.contains(' ') && !id.contains("::");
    id.contains("_FailedTest")
        || (is_one_word && (is_code(id) || results.runners.iter().any(|name| name == "go test")))
}

/// Whether `file` is new, and a build file among `all` has begun to name it, so that it cannot be left out.
pub fn is_newly_listed(file: &FileDiff, all: &[FileDiff]) -> bool {
    let mut lists =
        all.iter().filter(|other| !is_code(&other.path) && !other.path.ends_with(".md"));
    file.is_new()
        && is_code(&file.path)
        && lists.any(|list| list.added_lines().any(|(_, line)| mentions(line, &file.path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_did_not_load_is_no_test() {
        let plain = TestResults::default();
        let go = vec!["go test".into()];
        let go = TestResults { runners: go, ..TestResults::default() };
        for id in ["t/test_a.py", "p/a test: a.test.js", "unittest.loader._FailedTest.test_a"] {
            assert!(is_group(id, &plain), "{id}");
        }
        for id in ["t/a.py::test_a", "reads a.js", "Sums.adds", "calc::src/lib.rs"] {
            assert!(!is_group(id, &plain), "{id}");
        }
        assert!(is_group("x.org/p", &go) && !is_group("x.org/p TestA", &go));
    }
}
