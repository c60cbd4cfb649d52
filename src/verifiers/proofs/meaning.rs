//! What a proof may be, and what a run of it shows. It is a reviewer's code that the lead will run,
//! so it can only add a test.

use spar_mailbox_schemas::Proof;

use crate::{
    ecosystems::{
        source::{has_word, test_name},
        test_files::is_group,
    },
    inputs::{globs, is_test},
    macros::regex,
    model::{
        check::{CheckKind, CheckRun},
        results::{TestOutcome, TestResults},
        settings::Protection,
    },
};

const MAX_SIZE: usize = 256 << 10;

/// Why `proof` may not be run, if it may not.
pub fn refusal(proof: &Proof, protection: &Protection) -> Option<&'static str> {
    let path = &proof.path;
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_source = regex!(
        r"\.(rs|py|go|[cm]?[jt]sx?|java|kt|scala|rb|php|cs|swift|c|cc|cpp|exs|dart|lua|pl|t|sh|bats|zig)$"
    );
    // Runners load these by themselves, before or around every other test.
    let is_machinery = regex!(
        r"^(conftest|build|setup\w*|__\w+__|\w*customize|mod|main|lib|index|noxfile|\w*helpers?)\.|\.(config|setup)\."
    );
    if !regex!(r"^(\w[\w.+-]*/)*\w[\w.+-]*$").is_match(path) || path.len() > 240 {
        Some("its path is not a plain one inside the checkout")
    } else if !is_test(path) || !is_source.is_match(&name) || is_machinery.is_match(&name) {
        Some("its name is not that of a test")
    } else if globs(&protection.protected).is_ok_and(|protected| protected.is_match(path)) {
        Some("its path is protected")
    } else if proof.content.len() > MAX_SIZE {
        Some("it is larger than 256 KiB")
    } else {
        None
    }
}

/// `file` under a name with `word` in it, which its runner still picks up.
pub fn renamed(file: &Proof, word: &str) -> Proof {
    let (folder, name) = file.path.split_at(file.path.rfind('/').map_or(0, |at| at + 1));
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let capital = word[..1].to_uppercase() + &word[1..];
    let mut content = file.content.clone();
    let stem = if stem.starts_with("test") && !stem.ends_with("test") {
        format!("{stem}_{word}")
    } else if stem.starts_with(char::is_uppercase) {
        // A class has the name of its file.
        content = content.replace(&format!("class {stem}"), &format!("class {capital}{stem}"));
        format!("{capital}{stem}")
    } else {
        format!("{word}_{stem}")
    };
    if ending == ".go" {
        // The files of a package share one set of names.
        content = content.replace("\nfunc Test", &format!("\nfunc Test{capital}"));
    }
    Proof { path: format!("{folder}{stem}{ending}"), content }
}

/// What became of a proof's own tests in one run.
#[derive(Debug, PartialEq, Eq)]
pub enum Own {
    Passed(Vec<String>),
    Failed(Vec<String>),
    Skipped,
    NotCollected,
    NotLoaded,
    /// The runner names no test, so the exit code is all there is.
    Unnamed,
}

/// `before` are the results without the proof, and `is_own` picks its tests from those if they have
/// them already. `has_failed` is whether `run` fails in a way that the one before did not.
pub fn own_result(
    run: &CheckRun,
    has_failed: bool,
    before: Option<&TestResults>,
    is_own: impl Fn(&str) -> bool,
) -> Own {
    // A test that has begun may still fail only for want of what it needs.
    let lacks = regex!(r"fixture '\w+' not found|ModuleNotFoundError|Cannot find module");
    let is_rejected = regex!(
        r"(?m)SyntaxError|IndentationError|ImportError|LoadError|[Ss]yntax error|Parse error|error\[E\d+\]|error TS\d+|: undefined: |: (fatal )?error: "
    );
    let says = |sign: &regex_lite::Regex| has_failed && sign.is_match(&run.ran.excerpt);
    // If only the run with the proof gives results, as `test_file` may, all of them are its own.
    let nothing = TestResults::default();
    let before = before.or(run.tests.as_ref().map(|_| &nothing));
    let (before, now) = match before.zip(run.tests.as_ref()) {
        _ if run.kind == CheckKind::Build || says(lacks) => return Own::NotLoaded,
        Some(both) => both,
        None if says(is_rejected) || (has_failed && before.is_some()) => return Own::NotLoaded,
        None if before.is_some() => return Own::NotCollected,
        None => return Own::Unnamed,
    };
    let with = |outcome| {
        let is_wanted =
            |id: &&String| !is_group(id, now) && (!before.tests.contains_key(*id) || is_own(id));
        now.with(outcome).filter(is_wanted).cloned().collect::<Vec<_>>()
    };
    let is_broken = |id: &String| is_group(id, now) && !before.is(id, TestOutcome::Failed);
    let passed = with(TestOutcome::Passed);
    let failed = with(TestOutcome::Failed);
    let counts = now.counts();
    let earlier = before.counts();
    if !failed.is_empty() {
        Own::Failed(failed)
    } else if now.with(TestOutcome::Failed).any(is_broken) {
        Own::NotLoaded
    } else if !(now.is_named() && before.is_named()) {
        if has_failed {
            if counts.failed == 0 { Own::NotLoaded } else { Own::Unnamed }
        } else if counts.passed == 0 || counts.passed == earlier.passed {
            Own::NotCollected
        } else if counts.skipped > earlier.skipped {
            Own::Skipped
        } else {
            Own::Unnamed
        }
    } else if !with(TestOutcome::Skipped).is_empty() {
        Own::Skipped
    } else if !passed.is_empty() {
        Own::Passed(passed)
    } else if says(is_rejected) {
        Own::NotLoaded
    } else {
        Own::NotCollected
    }
}

/// Whether `proof` has what looks like a test, and is none of those that `passed`. pytest passes
/// over a class that is named wrongly, and says nothing.
pub fn has_uncollected(proof: &Proof, passed: &[String]) -> bool {
    let mut tests = regex!(r"(?m)^\s*(?:async )?def (test\w*)\(").captures_iter(&proof.content);
    tests.any(|found| passed.iter().all(|id| test_name(id) != &found[1]))
}

/// Whether each test of `proof` that once `failed` is among those that pass now.
pub fn have_passed(failed: &[String], proof: &Proof, now: &TestResults) -> bool {
    // The failure may have been the whole file's, which has an id only while it does not load.
    let is_test = |id: &&String| {
        !id.ends_with(&proof.path)
            && !proof.path.ends_with(*id)
            && has_word(&proof.content, test_name(id))
    };
    let passes = |id: &String| match now.tests.get(id) {
        Some(outcome) => *outcome == TestOutcome::Passed,
        // Its parameters may have changed, or the runner may name only what fails.
        None => {
            now.unnamed.passed > 0
                || now.with(TestOutcome::Passed).any(|other| test_name(other) == test_name(id))
        }
    };
    failed.iter().filter(is_test).all(passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_decides_only_if_its_own_test_ran() {
        let own = || vec!["p::t".to_owned()];
        for (before, now, output, expected) in [
            (Some("a"), Some("a, p::t"), "", Own::Passed(own())),
            (Some("a"), Some("-p::t"), "SyntaxError", Own::Failed(own())),
            (Some("a"), Some("-a, p::t"), "fails", Own::Passed(own())),
            (Some("a"), Some("p::t, ~p::u"), "", Own::Skipped),
            (Some("a"), Some("a, p.test.js"), "", Own::NotCollected),
            (Some("a"), Some(""), "no tests ran", Own::NotCollected),
            (Some("a, -old.py"), Some("a, -old.py"), "", Own::NotCollected),
            (Some("a"), Some("-p.py"), "fails", Own::NotLoaded),
            (Some("a"), Some("-p::t"), "fixture 'db' not found", Own::NotLoaded),
            (Some("a"), None, "could not compile", Own::NotLoaded),
            (None, Some("~p::t"), "", Own::Skipped),
            (None, Some("p::t"), "", Own::Passed(own())),
            (None, None, "p.sh: 1: Syntax error", Own::NotLoaded),
            (None, None, "expected 2", Own::Unnamed),
        ] {
            let mut run = crate::checks::failures::Failure::of(now).run;
            run.ran.excerpt = output.into();
            let found =
                own_result(&run, !output.is_empty(), before.map(TestResults::of).as_ref(), |_| {
                    false
                });
            assert_eq!(found, expected, "{now:?} {output}");
        }
    }

    #[test]
    fn one_test_that_passes_does_not_speak_for_another() {
        let content = "def test_a(): pass\nclass Sub:\n    def test_b(self): pass\n".into();
        let proof = Proof { path: "p.py".into(), content };
        let passed = ["p.py::test_a", "p.py::Sub::test_b[1]"].map(String::from);
        assert!(has_uncollected(&proof, &passed[..1]) && !has_uncollected(&proof, &passed));
    }

    #[test]
    fn a_test_that_is_skipped_or_left_out_has_not_passed() {
        let proof = Proof { path: "t/test_p.py".into(), content: "def test_a(): py".into() };
        let holds = |failed: &str, id: &str, outcome| {
            let mut now = TestResults::default();
            now.add(id.into(), outcome);
            have_passed(&[failed.into()], &proof, &now)
        };
        let own = "t/test_p.py::test_a";
        let other = "t/test_q.py::test_b";
        assert!(
            holds(own, own, TestOutcome::Passed) && holds("t/test_p.py", own, TestOutcome::Passed)
        );
        assert!(!holds(own, own, TestOutcome::Skipped) && !holds(own, other, TestOutcome::Passed));
    }

    #[test]
    fn only_a_test_inside_the_checkout_may_be_added() {
        let protection =
            Protection::new(Some(vec!["tests/golden/".into()]), vec!["**".into()]).unwrap();
        let allows = |path: &str| {
            refusal(&Proof { path: path.into(), content: String::new() }, &protection).is_none()
        };
        for path in [
            "proof_test.sh",
            "tests/leap.rs",
            "pkg/test_leap.py",
            "src/a.test.ts",
            "src/test/java/LeapTest.java",
        ] {
            assert!(allows(path), "{path}");
        }
        for path in [
            "../a_test.sh",
            "/tmp/a_test.sh",
            ".git/hooks/a_test.sh",
            "tests/../../a.sh",
            "-rf_test.sh",
            "a b_test.sh",
            "$(x)_test.sh",
            "src/lib.rs",
            "tests/conftest.py",
            "tests/build.rs",
            "tests/__init__.py",
            "tests/Makefile",
            "tests/package.json",
            "tests/jest.config.js",
            "tests/golden/a_test.go",
            "",
        ] {
            assert!(!allows(path), "{path}");
        }
    }

    #[test]
    fn a_renamed_test_is_still_named_as_one() {
        for (path, expected) in [
            ("t/test_a.py", "t/test_a_blind.py"),
            ("a_test.go", "blind_a_test.go"),
            ("src/a.test.ts", "src/blind_a.test.ts"),
            ("t/SumTest.java", "t/BlindSumTest.java"),
        ] {
            assert_eq!(
                renamed(&Proof { path: path.into(), content: String::new() }, "blind").path,
                expected
            );
        }
    }
}
