//! What it means that one tree's tests fail on the other's source.

use super::{
    change::definitions::Definitions,
    lost_tests::compare::{Difference, MAX_RENAMES},
};
use crate::{
    checks::failures::Failure,
    ecosystems::{source::test_name, test_files::is_group},
    inputs::text::mentions,
    model::{
        check::CheckRun,
        results::{TestOutcome, TestResults},
    },
};

/// Whether some tests could not even be tried, as when they do not compile.
fn did_not_load(Failure { run, tests }: &Failure) -> bool {
    tests.is_empty() || run.tests.iter().any(|now| tests.iter().any(|id| is_group(id, now)))
}

/// The tests that ran `before`, and whose base version did not pass in `run`, on the new code, apart
/// from those that are `known`. If they cannot be named, those of the edited `files` that hold them.
pub fn changed(
    run: &CheckRun,
    failure: Option<&Failure>,
    before: Option<&TestResults>,
    definitions: &Definitions,
    (files, known): (&[String], &[String]),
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
        // It did not load or end, or the runner no longer looks where it was.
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
        && failure.is_some_and(did_not_load)
        && (before.is_none() || definitions.has_edits())
    {
        ids.extend(files.iter().filter(|path| mentions(&run.ran.excerpt, path)).cloned());
        return if ids.is_empty() { files.into() } else { ids };
    }
    ids.retain(|id| !known.contains(id));
    ids
}

/// The same from a run of only some files, which gave `now`. `None` if that leaves any doubt.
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

/// Whether a new test is among those that had this `failure` without the change; `None` if there
/// is none, or no telling. `only_adds` says that the tests have lost no line.
pub fn failed_first(
    failure: &Failure,
    before: Option<&TestResults>,
    definitions: &Definitions,
    only_adds: bool,
) -> Option<bool> {
    let nothing = TestResults::default();
    if let Some(now) = &failure.run.tests {
        let new =
            Difference::of(before.unwrap_or(&nothing), now).without_moves(definitions, false).new;
        // An earlier task's test is not on the base either. A new case of an old test counts.
        let is_new = |id: &str| {
            let name = test_name(id);
            definitions.is_added(name) || !definitions.has(name) || !id.ends_with(name)
        };
        if new.iter().any(|id| now.is(id, TestOutcome::Failed) && is_new(id)) {
            return Some(true);
        }
    }
    match did_not_load(failure) {
        true if before.is_none() && failure.run.tests.is_none() => only_adds.then_some(true),
        true => (only_adds || definitions.has_new()).then_some(true),
        false => definitions.has_new().then_some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MUL: &str = "def test_mul():\n    assert mul(2, 3) == 6\n";
    const BENT: &str = "def test_mul():\n    assert mul(2, 3) == 7\n";
    const SUB: &str = "def test_sub():\n    assert sub(3, 1) == 2\n";

    #[test]
    fn only_a_new_test_that_fails_earns_credit() {
        let (added, both) = (format!("{MUL}{SUB}"), format!("{BENT}{SUB}"));
        for (before, now, new, expected) in [
            (Some("a::test_mul"), Some("a::test_mul, -a::test_sub"), &*added, Some(true)),
            (Some("a::test_mul"), Some("-a.py"), &added, Some(true)),
            (Some("a::test_mul"), None, &both, Some(true)),
            (Some("a::test_mul[1]"), Some("a::test_mul[1], -a::test_mul[2]"), MUL, Some(true)),
            (Some("a::test_mul"), Some("-a::test_mul"), BENT, None),
            (Some("a::test_mul"), Some("-b::test_mul"), BENT, None),
            (Some("a::test_mul[6]"), Some("-a::test_mul[7]"), MUL, None),
            (Some(""), Some("-a::test_mul"), BENT, None),
            (Some("a::test_mul"), None, BENT, None),
            (Some("a::test_mul"), Some("-a::test_mul, a::test_sub"), &both, Some(false)),
            (None, None, &added, Some(true)),
            (None, None, &both, None),
        ] {
            let (before, definitions) =
                (before.map(TestResults::of), Definitions::between(MUL, new));
            let found =
                failed_first(&Failure::of(now), before.as_ref(), &definitions, new == added);
            assert_eq!(found, expected, "{now:?} {new}");
        }
    }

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
            let (definitions, files) = (Definitions::between(MUL, new), ["a.py".into()]);
            let failure = Failure::of(now);
            let ids = changed(
                &failure.run,
                Some(&failure),
                Some(&before),
                &definitions,
                (&files, &[lost.into()]),
            );
            assert_eq!(ids.join(", "), expected, "{now:?}");
        }
    }
}
