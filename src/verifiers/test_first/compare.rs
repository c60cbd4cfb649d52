//! What it means that the new tests fail on the old code.

use crate::{
    checks::failures::Failure,
    ecosystems::source::test_name,
    model::results::{TestOutcome, TestResults},
    verifiers::change::{definitions::Definitions, difference::Difference},
};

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
    match failure.did_not_load() {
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
}
