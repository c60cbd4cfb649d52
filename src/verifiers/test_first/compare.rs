//! What the new tests did on the old code.

use crate::{
    ecosystems::source::test_name,
    macros::regex,
    model::{
        check::CheckRun,
        results::{FirstRun, TestOutcome, TestResults},
    },
    verifiers::change::{code::added_tests, definitions::Definitions, difference::Difference},
};

/// `run` had the tests that `definitions` add, and none of the source. `before` are the base's results.
pub fn first_run(run: &CheckRun, before: &TestResults, definitions: &Definitions) -> FirstRun {
    let nothing = TestResults::default();
    let now = run.tests.as_ref().unwrap_or(&nothing);
    // An earlier task's test is not on the base either. A new case of an old test counts.
    let is_own = |id: &&str| {
        let name = test_name(id);
        definitions.is_added(name) || !definitions.has(name) || !id.ends_with(name)
    };
    let new = Difference::of(before, now).without_moves(definitions, false).new;
    let with = |outcome| {
        let ids = new
            .iter()
            .copied()
            .filter(is_own)
            .filter(|id| now.is(id, outcome) && !now.not_started.contains(*id));
        ids.map(String::from).collect()
    };
    let mut first = FirstRun {
        failed: with(TestOutcome::Failed),
        passed: with(TestOutcome::Passed),
        tree: None,
    };
    if !run.ran.passed() && run.kind.runs_tests() && definitions.has_new() {
        let has_result = |name: &String| now.tests.keys().any(|id| test_name(id) == name);
        let unloaded = added_tests(definitions.files()).into_iter();
        let unloaded = unloaded
            .filter(|(path, name)| !has_result(name) && lacks_a_name(&run.ran.excerpt, path));
        first.failed.extend(unloaded.map(|(_, name)| name));
    }
    first
}

/// Whether `output` says that the file at `path` uses something that the old code does not have.
fn lacks_a_name(output: &str, path: &str) -> bool {
    let missing = regex!(
        r"ImportError|ModuleNotFoundError|AttributeError|Cannot find module|Failed to (load url|resolve import)|does not provide an export|is not a (function|constructor)|error\[E0\d+\]|error: cannot find macro|undefined|error TS\d+"
    );
    missing.is_match(output) && output.contains(path.rsplit('/').next().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::failures::Failure;

    const MUL: &str = "def test_mul():\n    assert mul(2, 3) == 6\n";
    const BENT: &str = "def test_mul():\n    assert mul(2, 3) == 7\n";
    const SUB: &str = "def test_sub():\n    assert sub(3, 1) == 2\n";

    #[test]
    fn only_a_new_test_that_failed_and_now_passes_earns_credit() {
        let added = format!("{MUL}{SUB}");
        let both = format!("{BENT}{SUB}");
        let all = "a::test_mul, a::test_sub";
        let skipped = "a::test_mul, ~a::test_sub";
        let import = "test_a.py:1: ImportError";
        for (new, first, output, now, expected) in [
            (&*added, Some("a::test_mul, -a::test_sub"), "", all, Some(true)),
            (&added, Some("a::test_mul, -a::test_sub"), "", skipped, None),
            (&added, Some("-a.py"), import, all, Some(true)),
            (&added, Some("-a.py"), import, "a::test_mul, a::test_subtle", None),
            (&added, Some("-a.py"), "test_a.py: the migration failed", all, None),
            (&added, None, "the migration failed", all, None),
            (&added, Some("a::test_mul"), "", "a::test_mul", None),
            (&both, Some("-a::test_mul, a::test_sub"), "", all, Some(false)),
            (MUL, Some("a::test_mul, -a::test_mul[2]"), "", "a::test_mul[2]", Some(true)),
            (BENT, Some("-a::test_mul"), "", "a::test_mul", None),
            (BENT, Some("-b::test_mul"), "", "b::test_mul", None),
        ] {
            let mut run = Failure::of(first).run;
            run.ran.excerpt = output.into();
            let found =
                first_run(&run, &TestResults::of("a::test_mul"), &Definitions::between(MUL, new));
            assert_eq!(
                found.failed_first(&TestResults::of(now)),
                expected,
                "{first:?} {output} {now}"
            );
        }
    }
}
