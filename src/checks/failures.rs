//! Which of the checks' failures count: those that are new, and that happen again.

use serde::{Deserialize, Serialize};
use spar_actors::process::Ending;

use super::programs::not_found;
use crate::{
    ecosystems::{
        source::{has_word, test_name},
        test_files::is_group,
    },
    macros::regex,
    model::{
        check::{Baseline, CheckKind, CheckRun},
        evidence::{CheckStatus, Evidence, Status},
        results::TestOutcome,
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub run: CheckRun,
    /// The tests that failed, and did not on the base.
    pub tests: Vec<String>,
}

impl Failure {
    /// Whether some tests could not even be tried, as when they do not compile.
    pub fn did_not_load(&self) -> bool {
        let is_file = |now| self.tests.iter().any(|id| is_group(id, now));
        self.tests.is_empty() || self.run.tests.iter().any(is_file)
    }
}

/// With no `base`, exit codes alone decide. With `no_new_failures`, what fails on it may fail.
pub fn failures(runs: &[CheckRun], base: Option<&Baseline>, no_new_failures: bool) -> Vec<Failure> {
    let failure = |run: &CheckRun| {
        let before = base.and_then(|base| base.run_for(run.kind));
        let tests: Vec<_> =
            run.failed_tests().filter(|id| !failed_before(id, run, before)).cloned().collect();
        let counts = if run.ran.passed() {
            // A pipe can lose the runner's exit code.

            base.is_some()
                && run.kind == CheckKind::Test
                && (!tests.is_empty() || before.is_some_and(|before| lost_results(run, before)))
        } else {
            !(no_new_failures
                && tests.is_empty()
                && before.is_some_and(|before| is_same(run, before)))
        };
        counts.then(|| Failure { run: run.clone(), tests })
    };
    runs.iter().filter_map(failure).collect()
}

/// Whether the test `id`, which fails in `run`, failed `before` too.
fn failed_before(id: &str, run: &CheckRun, before: Option<&CheckRun>) -> bool {
    let Some((now, before)) = run.tests.as_ref().zip(before.and_then(|run| run.tests.as_ref()))
    else {
        return false;
    };
    // Tests of one name are numbered in order, so one more or fewer shifts the numbers.
    let twins = now.named_like(id);
    let earlier = before.named_like(id);
    if twins.total() == earlier.total() {
        before.is(id, TestOutcome::Failed)
    } else {
        twins.failed <= earlier.failed
    }
}

/// Whether a runner whose exit code a pipe loses has not got as far as its tests.
fn lost_results(run: &CheckRun, before: &CheckRun) -> bool {
    let passed = |run: &CheckRun| run.tests.as_ref().map_or(0, |tests| tests.counts().passed);
    run.command == before.command
        && run.command.contains('|')
        && passed(run) == 0
        && passed(before) > 0
}

/// Whether what failed `before` is all that made `run` fail.
fn is_same(run: &CheckRun, before: &CheckRun) -> bool {
    let is_no_worse = |(line, count): (&String, &usize)| before.complaints.get(line) >= Some(count);
    incomparable(run).is_none()
        && if run.command == before.command {
            run.ran.ending == before.ran.ending && run.complaints.iter().all(is_no_worse)
        } else {
            run.kind != CheckKind::Acceptance || !asks_for_a_failing_test(run)
        }
}

/// Whether a task's own command is there to run a test that fails.
fn asks_for_a_failing_test(run: &CheckRun) -> bool {
    run.tests.as_ref().is_some_and(|tests| tests.counts().passed == 0)
        || run.failed_tests().any(|id| has_word(&run.command, test_name(id)))
}

/// Why a new failure could hide behind this one, if it could.
pub fn incomparable(run: &CheckRun) -> Option<&'static str> {
    match (&run.tests, run.kind) {
        _ if !matches!(run.ran.ending, Ending::Exited(_)) || run.missing_tool.is_some() => {
            Some("it did not run to its end")
        }
        (
            _,
            CheckKind::Setup
            | CheckKind::Services
            | CheckKind::Build
            | CheckKind::Verify
            | CheckKind::Example,
        ) => Some("no test can run without it"),
        (_, CheckKind::Lint) if run.complaints.is_empty() => Some("it does not say what is wrong"),
        (_, CheckKind::Lint) => None,
        (None, _) => Some(
            "it gives no results per test; set `report` under [checks] if it can write JUnit files",
        ),
        (Some(tests), _) if tests.is_partial => Some("a failure keeps the rest of it from running"),
        (Some(tests), _) if tests.unnamed.failed > 0 => {
            Some("it does not name the tests that fail")
        }
        (Some(tests), _) if tests.counts().failed == 0 => Some("it fails although no test does"),
        _ => None,
    }
}

/// A linter's line, without what changes when code moves; `None` if that leaves nothing.
pub fn complaint(line: &str, worktree: &str) -> Option<String> {
    // The code around a complaint may change, though the complaint does not.
    if regex!(r"^[\s>]*\d*\s*[|│]").is_match(line) {
        return None;
    }
    let line = line.replace(worktree, "");
    // A rule's code, such as E501, stays.
    let line = regex!(r"\b\d[\d.]*[a-z]*( (error|warning|problem|issue|file)s?)?|[\s^~|-]+")
        .replace_all(&line, " ");
    let words: Vec<_> = line.split_whitespace().collect();
    let is_progress =
        matches!(words.first(), Some(&("Compiling" | "Checking" | "Downloaded" | "Downloading")));
    (!is_progress && line.contains(char::is_alphabetic)).then(|| words.join(" "))
}

/// Whether something failed both times.
pub fn is_repeated(first: &[Failure], second: &[Failure]) -> bool {
    let is_alike = |a: &Failure, b: &Failure| {
        a.run.kind == b.run.kind
            && (a.tests.is_empty()
                || b.tests.is_empty()
                || a.tests.iter().any(|id| b.tests.contains(id)))
    };
    first.iter().any(|a| second.iter().any(|b| is_alike(a, b)))
}

/// The tests, or else the checks, that were among the `earlier` failures and have now passed.
pub fn flaky(earlier: &[Failure], now: &[CheckRun]) -> Vec<String> {
    let of = |Failure { run, tests }: &Failure| {
        let Some(again) = now.iter().find(|again| again.kind == run.kind) else {
            return Vec::new();
        };
        let passes = |id: &&String| {
            again.tests.as_ref().is_some_and(|results| {
                results.is(id, TestOutcome::Passed)
                    || (again.ran.passed() && !results.tests.contains_key(*id))
            })
        };
        if tests.is_empty() {
            Vec::from_iter(again.ran.passed().then(|| run.kind.to_string()))
        } else {
            tests.iter().filter(passes).cloned().collect()
        }
    };
    earlier.iter().flat_map(of).collect()
}

/// Whether the base says that `tool` is missing too, and passes without it.
pub fn does_without(base: &Baseline, kind: CheckKind, tool: &str) -> bool {
    base.run_for(kind).is_some_and(|run| {
        run.missing_tool.is_none()
            && run.ran.excerpt.lines().any(|line| not_found(line).as_deref() == Some(tool))
    })
}

/// Whether a failure speaks of something that another process had taken.
pub fn is_contention(run: &CheckRun) -> bool {
    regex!(r"(?i)in use|EADDRINUSE|is locked|already (exists|running)|File exists|Resource (temporarily|busy)")
        .is_match(&run.ran.excerpt)
}

/// Whether more of the checks, or of the tests, got through.
pub fn is_better(this: &Baseline, other: &Baseline) -> bool {
    let score = |base: &Baseline| {
        let tests = base.runs.iter().filter_map(|run| run.tests.as_ref());
        let passed = base.runs.iter().filter(|run| run.ran.passed()).count();
        (passed, tests.map(|tests| tests.counts().passed).sum::<usize>())
    };
    score(this) > score(other)
}

/// What `runs` show, given which of them are `failures`.
pub fn evidence(runs: &[CheckRun], failures: &[Failure], base: &Baseline) -> Evidence {
    let status = |run: &CheckRun| {
        if failures.iter().any(|failure| failure.run.kind == run.kind) {
            Status::Failed
        } else if run.ran.passed() && run.failed_tests().next().is_none() {
            Status::Passed
        } else {
            Status::NoNewFailures
        }
    };
    let known = |run: &CheckRun| {
        let tests =
            run.failed_tests().filter(|id| failed_before(id, run, base.run_for(run.kind))).cloned();
        let whole = run.tests.is_none() && status(run) == Status::NoNewFailures;
        tests.chain(whole.then(|| run.kind.to_string())).collect::<Vec<_>>()
    };
    let tests = runs.iter().find_map(|run| run.tests.as_ref());
    let before = base.tests().filter(|tests| !tests.is_partial);
    let shown = runs.iter().filter(|run| run.kind != CheckKind::Setup || !run.ran.passed());
    Evidence {
        tests: tests.map(|tests| tests.counts()),
        failed: failures.iter().flat_map(|failure| failure.tests.clone()).collect(),
        known_failures: runs.iter().flat_map(known).collect(),
        added: tests
            .zip(before)
            .and_then(|(tests, before)| tests.added_since(before))
            .unwrap_or_default(),
        checks: shown
            .map(|run| CheckStatus {
                name: run.kind,
                command: run.command.clone(),
                status: status(run),
            })
            .collect(),
        ..Evidence::default()
    }
}

#[cfg(test)]
impl Failure {
    /// Of the tests, with results as for `TestResults::of`.
    pub fn of(results: Option<&str>) -> Self {
        use crate::model::{check::Ran, results::TestResults};
        let ran =
            Ran { ending: Ending::Exited(1), took: Default::default(), excerpt: String::new() };
        let tests = results.map(TestResults::of);
        let run = CheckRun { tests, ..CheckRun::new(CheckKind::Test, "t".into(), ran) };
        Self { tests: run.failed_tests().cloned().collect(), run }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::{check::Ran, results::TestResults};

    /// `tests` is as in `a -b`, where `b` fails. `?` is a runner with no results, and `…` ends a partial run.
    fn run(code: i32, tests: &str) -> CheckRun {
        let ran =
            Ran { ending: Ending::Exited(code), took: Duration::ZERO, excerpt: String::new() };
        let mut results =
            TestResults { is_partial: tests.ends_with('…'), ..TestResults::default() };
        for word in tests.trim_end_matches('…').split_whitespace() {
            match word.strip_prefix('-') {
                Some(id) => results.add(id.into(), TestOutcome::Failed),
                None => results.add(word.into(), TestOutcome::Passed),
            }
        }
        CheckRun {
            tests: (tests != "?").then_some(results),
            ..CheckRun::new(CheckKind::Test, "t".into(), ran)
        }
    }

    fn fails(base: CheckRun, work: CheckRun, no_new_failures: bool) -> bool {
        let base = Baseline { runs: vec![base], ..Baseline::default() };
        !failures(&[work], Some(&base), no_new_failures).is_empty()
    }

    #[test]
    fn only_what_failed_on_the_base_is_excused() {
        for (work, expected) in [
            (run(1, "a -b"), false),
            (run(0, "a b"), false),
            (run(1, "-a -b"), true),
            (run(1, "a -b -c"), true),
            (run(1, "a b"), true),
            (run(2, "a -b"), true),
            (run(1, "-b…"), true),
            (run(1, "?"), true),
        ] {
            assert_eq!(fails(run(1, "a -b"), work.clone(), true), expected, "{work:?}");
        }
        assert!(
            fails(run(1, "a -b"), run(1, "a -b"), false) && fails(run(1, "?"), run(1, "?"), true)
        );
    }

    #[test]
    fn a_lost_exit_code_hides_no_new_failure() {
        assert!(
            fails(run(0, "a"), run(0, "-a"), false) && !fails(run(0, "-a"), run(0, "-a"), false)
        );
    }

    #[test]
    fn a_runner_that_a_pipe_hides_must_still_give_results() {
        let piped = |tests| CheckRun { command: "t | tail".into(), ..run(0, tests) };
        assert!(fails(piped("a"), piped("?"), false) && !fails(piped("?"), piped("?"), false));
    }

    #[test]
    fn one_more_test_of_the_same_name_is_no_new_failure() {
        for (work, expected) in [("a a -a", false), ("-a a -a", true), ("-a a", true)] {
            assert_eq!(fails(run(1, "a -a"), run(1, work), true), expected, "{work}");
        }
    }

    #[test]
    fn a_task_s_command_that_asks_for_a_known_failure_must_pass() {
        for (command, tests, expected) in
            [("t all", "a -net", false), ("t a net", "a -net", true), ("t -k n", "-net", true)]
        {
            let own =
                CheckRun { kind: CheckKind::Acceptance, command: command.into(), ..run(1, tests) };
            assert_eq!(fails(run(1, "a -net"), own, true), expected, "{command}");
        }
    }

    #[test]
    fn a_linter_may_repeat_old_complaints_on_other_lines() {
        let lint = |output: &str| {
            let mut run = CheckRun { kind: CheckKind::Lint, ..run(1, "?") };
            for line in output.lines().filter_map(|line| complaint(line, "/w")) {
                *run.complaints.entry(line).or_default() += 1;
            }
            run
        };
        let base = "/w/a.py:3:1: F401 os\nb.py:9:1: E501 long\nFound 2 errors in 12ms.";
        for (work, expected) in [
            ("/w/a.py:14:1: F401 os\nFound 1 error in 1.5s.", false),
            ("/w/a.py:3:1: F401 os\n 2 | import new\n   | ^^^ here", false),
            ("/w/a.py:3:1: F401 sys", true),
            ("/w/a.py:3:1: F402 os", true),
            ("b.py:9:1: E501 long\nb.py:20:1: E501 long", true),
            ("", true),
        ] {
            assert_eq!(fails(lint(base), lint(work), true), expected, "{work}");
        }
    }

    #[test]
    fn a_failure_is_real_only_if_it_comes_again() {
        let failed = |run| failures(&[run], None, false);
        assert!(is_repeated(&failed(run(1, "-a -b")), &failed(run(1, "a -b"))));
        assert!(is_repeated(&failed(run(1, "?")), &failed(run(1, "?"))));
        assert!(!is_repeated(&failed(run(1, "-a b")), &failed(run(1, "a -b"))));
        assert_eq!(flaky(&failed(run(1, "-a -b")), &[run(1, "a -b")]), ["a"]);
        assert_eq!(flaky(&failed(run(1, "?")), &[run(0, "?")]), ["test"]);
    }
}
