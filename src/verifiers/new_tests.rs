//! New tests that do not run: skipped, expected to fail, or never collected.

use std::collections::BTreeMap;

use super::{Context, Fact, Flag, Phase, Remedy, Verifier, Weight, change::code::added_tests};
use crate::{
    checks::Checked,
    ecosystems::source::{has_word, is_code, test_name},
    macros::regex,
    model::{
        diff::{FileDiff, Versions},
        evidence::{self, Evidence},
        results::{TestOutcome, TestResults},
        stop::StopReason,
    },
};

const REMEDY: Remedy = Remedy {
    subject: "new tests that do not run",
    suggestion: "Make them run with the project's test command, and fix the code if they then fail. They may \
                 stay as they are only if they cannot run on this machine.",
    reason: |tests| StopReason::Other(format!("none of the new tests runs: {tests}")),
    flag: Flag::Allow,
};

pub struct NewTests;

impl Verifier for NewTests {
    const NAME: &str = "new-tests";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = evidence::NewTests;

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let now = cx.tests.and_then(|run| run.tests.as_ref());
        let Some(now) = now.filter(|now| now.is_named() && !now.is_partial) else {
            return Ok(Self::Found::default());
        };
        let files = cx.versions(may_have_tests).await?;
        Ok(not_run(&files, cx.terms.base.tests().unwrap_or(&TestResults::default()), now))
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.new_tests = found;
    }

    fn facts(Evidence { new_tests, losses, .. }: &Evidence) -> Vec<Fact> {
        let item = |id: &String| match new_tests.not_run_reasons.get(id) {
            Some(reason) => format!("{id} ({reason})"),
            None => id.clone(),
        };
        let items: Vec<_> =
            new_tests.not_run.iter().filter(|id| !losses.lost.contains(id)).map(item).collect();
        if new_tests.no_new_test_runs {
            let text = "None of the new tests runs";
            return vec![Fact::new(Weight::Objection(&REMEDY), "not_run", text, &items)];
        }
        vec![Fact::note("not_run", "These new tests do not run", &items)]
    }
}

pub(super) fn may_have_tests(file: &FileDiff) -> bool {
    // A test in a fixture is there to be read, not run.
    let is_data =
        regex!(r"(^|/)(fixtures?|testdata|data|samples?|examples?|templates?|ui|bench\w*|docs?)/");
    is_code(&file.path) && !is_data.is_match(&file.path)
}

pub(super) fn not_run(
    files: &[Versions],
    before: &TestResults,
    now: &TestResults,
) -> evidence::NewTests {
    let declared = added_tests(files);
    // A test that was only moved, or that has one more case, is not new.
    let is_new = |id: &String| {
        declared.iter().any(|(_, name)| name == test_name(id))
            || before.tests.keys().all(|old| test_name(old) != test_name(id))
    };
    let added = now.added_since(before).unwrap_or_default();
    let (skipped, ran): (Vec<_>, Vec<_>) =
        added.into_iter().partition(|id| now.is(id, TestOutcome::Skipped));
    let mut not_run: Vec<_> = skipped.into_iter().filter(is_new).collect();
    let reason = |id: &String| Some((id.clone(), now.reasons.get(id)?.clone()));
    let mut reasons: BTreeMap<_, _> = not_run.iter().filter_map(reason).collect();

    let mut uncollected = BTreeMap::<_, Vec<_>>::new();
    for (path, name) in
        declared.iter().filter(|(_, name)| !now.tests.keys().any(|id| has_word(id, name)))
    {
        uncollected.entry(path).or_default().push(name.clone());
    }
    for (path, names) in uncollected {
        // A whole file that is skipped has an id, and a reason, of its own.
        if !not_run.contains(path) {
            not_run.push(path.clone());
            reasons
                .insert(path.clone(), format!("no runner collects {}", evidence::listed(&names)));
        }
    }
    evidence::NewTests {
        no_new_test_runs: !not_run.is_empty() && ran.is_empty(),
        not_run,
        not_run_reasons: reasons,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_test_counts_only_if_a_runner_ran_it() {
        let a = "def test_a():\n    pass\n";
        let b = "def test_b():\n    pass\n";
        let both = format!("{a}{b}");
        for (path, new, now, expected) in [
            ("tests/x.py", b, "t::test_a", "[tests/x.py] true"),
            ("test_x.py", b, "t::test_a, ~x::test_b", "[x::test_b] true"),
            ("test_x.py", b, "t::test_a, x::test_b[1], ~x::test_b[2]", "[x::test_b[2]] false"),
            ("test_x.py", &both, "t::test_a, x::test_a", "[test_x.py] false"),
            ("test_x.py", b, "t::test_a, x::test_b", "[] false"),
            ("test_x.py", "", "t::test_a, ~t::test_a[2]", "[] false"),
            (
                "test_x.py",
                "@fixture\ndef test_db():\n    def test_in(): pass\nA = '''\ndef test_c(): 1\n'''",
                "t::test_a",
                "[] false",
            ),
            ("app.py", b, "t::test_a", "[] false"),
            (
                "a.test.js",
                "it('adds up', () => {});\n// it('b', f);\nit(`c ${d}`, f);",
                "t::test_a",
                "[a.test.js] true",
            ),
            ("a.test.js", "it('adds up', () => {});", "t::test_a, a.test.js > adds up", "[] false"),
            ("src/a.rs", "#[test]\nfn adds() {}\nfn other() {}", "t::test_a", "[src/a.rs] true"),
        ] {
            let file = Versions { path: path.into(), new: new.into(), ..Versions::default() };
            let found = not_run(&[file], &TestResults::of("t::test_a"), &TestResults::of(now));
            assert_eq!(
                format!("[{}] {}", found.not_run.join(", "), found.no_new_test_runs),
                expected,
                "{new} {now}"
            );
        }
    }
}
