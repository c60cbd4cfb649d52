//! What it means that the base's tests fail on the new code.

use crate::{
    checks::failures::Failure,
    ecosystems::{source::test_name, test_files::is_group},
    inputs::text::mentions,
    model::{
        check::CheckRun,
        results::{TestOutcome, TestResults},
    },
    verifiers::change::{definitions::Definitions, difference::MAX_RENAMES},
};

/// The tests that ran `before`, and whose base version did not pass in `run`, on the new code, apart
/// from those that are `known`. If they cannot be named, those of the edited `files` that hold them.
pub fn changed(
    run: &CheckRun,
    failure: Option<&Failure>,
    before: Option<&TestResults>,
    definitions: &Definitions,
    files: &[String],
    known: &[String],
) -> Vec<String> {
    let before = before.filter(|before| before.is_named());
    let has_no_result =
        |id: &&String| run.tests.as_ref().is_none_or(|now| !now.tests.contains_key(*id));
    let unheard =
        before.iter().flat_map(|before| before.with(TestOutcome::Passed)).filter(has_no_result);
    let definitions =
        &definitions.with_names(unheard.take(MAX_RENAMES).map(|id| test_name(id)).collect());
    let fails = |id: &&String| match run.tests.as_ref().and_then(|now| now.tests.get(*id)) {
        Some(outcome) => *outcome == TestOutcome::Failed,
        // The test did not load or end, or the runner no longer looks where it was.
        None => definitions.is_edited(test_name(id)),
    };
    let mut ids: Vec<_> = match before {
        Some(before) => {
            let failed = before.with(TestOutcome::Failed).filter(|id| !is_group(id, before));
            before.with(TestOutcome::Passed).chain(failed).filter(fails).cloned().collect()
        }
        None => failure.map(|failure| failure.tests.clone()).unwrap_or_default(),
    };
    // Old tests that were only moved or added to may not compile where they were, and that says nothing.
    if ids.is_empty()
        && failure.is_some_and(Failure::did_not_load)
        && (before.is_none() || definitions.has_edits())
    {
        ids.extend(files.iter().filter(|path| mentions(&run.ran.excerpt, path)).cloned());
        return if ids.is_empty() { files.into() } else { ids };
    }
    ids.retain(|id| !known.contains(id));
    ids
}

/// The changed tests, from a run of only some files, which gave `now`. `None` if that leaves any doubt.
pub fn changed_among(
    now: &TestResults,
    before: &TestResults,
    definitions: &Definitions,
    known: &[String],
) -> Option<Vec<String>> {
    let failed: Vec<_> = now.with(TestOutcome::Failed).collect();
    let is_unheard =
        |id: &String| !now.tests.contains_key(id) && definitions.is_edited(test_name(id));
    let is_conclusive = now.is_named()
        && !now.is_partial
        && now.tests.keys().any(|id| before.tests.contains_key(id))
        && !failed.iter().any(|id| is_group(id, now))
        && !before.with(TestOutcome::Passed).any(is_unheard);
    let ran_before =
        |id: &&String| before.is(id, TestOutcome::Passed) || before.is(id, TestOutcome::Failed);
    is_conclusive.then(|| {
        failed.into_iter().filter(ran_before).filter(|id| !known.contains(id)).cloned().collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MUL: &str = "def test_mul():\n    assert mul(2, 3) == 6\n";
    const BENT: &str = "def test_mul():\n    assert mul(2, 3) == 7\n";

    #[test]
    fn old_tests_that_fail_are_named_even_if_they_do_not_load() {
        let before = TestResults::of("a::test_mul, a::test_other, -a::test_red");
        for (now, new, lost, expected) in [
            (Some("-a::test_mul, a::test_other, -a::test_red"), BENT, "a::test_red", "a::test_mul"),
            (Some("a::test_mul, a::test_other, -a::test_red"), MUL, "", "a::test_red"),
            (Some("a::test_mul, -a::test_other"), MUL, "", "a::test_other"),
            (Some("-a.py"), BENT, "", "a::test_mul"),
            (None, BENT, "", "a::test_mul"),
            (Some("a::test_other"), BENT, "", "a::test_mul"),
            (None, MUL, "", ""),
            (None, "", "a::test_mul", ""),
        ] {
            let definitions = Definitions::between(MUL, new);
            let files = ["a.py".into()];
            let failure = Failure::of(now);
            let ids = changed(
                &failure.run,
                Some(&failure),
                Some(&before),
                &definitions,
                &files,
                &[lost.into()],
            );
            assert_eq!(ids.join(", "), expected, "{now:?}");
        }
    }
}
