//! Each runner's output, shortened from runs of the real programs. `tests/projects` runs those.

use std::{fs, time::SystemTime};

use super::*;
use crate::model::results::TestOutcome;

/// The results as `+passed -failed ~skipped`, then the counts of unnamed tests, then `partial`.
fn read_with(files: &[(&str, &str)], report: Option<&str>, output: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let worktree = folder.path().join("worktree");
    let scratch = folder.path().join("scratch");
    for folder in &[&worktree, &scratch] {
        fs::create_dir(folder).unwrap();
    }
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text.replace("WORKTREE", worktree.to_str().unwrap())).unwrap();
        if name.contains("old") {
            fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
    }
    let started = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1);
    let report = report.map(Into::into);
    let command = String::new();
    let mut collector = Collector::new(Context {
        fails_fast: false,
        only: Vec::new(),
        only_tests: Vec::new(),
        measures: Vec::new(),
        coverage: None,
        too_large: Default::default(),
        command,
        worktree,
        scratch,
        started,
        report,
        keeps_going: false,
    });
    for line in output.lines() {
        collector.read(line);
    }
    let Some(results) = collector.finish(None).tests else { return "none".into() };
    let mark = |outcome: &TestOutcome| ["+", "-", "~"][*outcome as usize];
    let mut words: Vec<_> =
        results.tests.iter().map(|(id, how)| format!("{}{id}", mark(how))).collect();
    if results.unnamed != Counts::default() {
        words.push(results.unnamed.to_string());
    }
    if results.is_partial {
        words.push("partial".into());
    }
    words.join(" | ")
}

fn read(output: &str) -> String {
    read_with(&[], None, output)
}

#[test]
fn the_output_of_an_unknown_runner_gives_no_results() {
    let output =
        "ok 1 - a\nFAIL: b\n  ✔ c (3ms)\n3 passed\nRan a test\nok\n--- PASS: TestA (0s)\nTests: 3";
    assert_eq!(read(output), "none");
}

#[test]
fn pytest_s_ids_are_those_that_it_prints() {
    let report = r#"<testsuites><testsuite>
        <testcase classname="" name="tests.test_e"><error/></testcase>
        <testcase classname="tests.test_a.TestK" name="test_a[x.y]"><failure/></testcase>
        <testcase classname="tests.test_a" name="test_b"/>
        <testcase classname="tests.test_a" name="test_c"><skipped/></testcase></testsuite></testsuites>"#;
    let expected = "-tests/test_a.py::TestK::test_a[x.y] | +tests/test_a.py::test_b | ~tests/test_a.py::test_c | -tests/test_e.py";
    let summary = "1 failed, 1 passed, 1 skipped, 1 error in 0.04s";
    for place in ["scratch/current${PYTEST_CURRENT_TEST}.xml", "worktree/out/own.xml"] {
        assert_eq!(read_with(&[(place, report)], None, summary), expected);
    }
    assert_eq!(
        read("!!!! stopping after 1 failures !!!!\n==== 1 failed, 2 passed in 0.1s ===="),
        "2 passed, 1 failed | partial"
    );
}

#[test]
fn unittest_s_own_output_names_its_failures() {
    let output = "ERROR: test_a (m.T.test_a)\nFAIL: test_b (m.T)\nRan 5 tests in 0.1s\n\nFAILED (failures=1, errors=1, skipped=1)";
    assert_eq!(read(output), "-m.T.test_a | -m.T.test_b | 2 passed, 1 skipped");
}

#[test]
fn cargo_names_each_program_and_says_when_it_stopped_early() {
    let output = "     Running unittests src/lib.rs (target/debug/deps/rs-a35a48c092d3f767)
running 3 tests
test i ... ignored, slow
test p - should panic ... ok
test b ... FAILED
failures:
test printed ... ok
    backtrace
failures:
    b
test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
error: test failed, to rerun pass `--lib`";
    let docs = "   Doc-tests rs\nrunning 2 tests\ntest src/lib.rs - f (line 19) ... FAILED\ntest src/lib.rs - f (line 2) ... ok\ntest result: FAILED. 1 passed; 1 failed; 0 ignored";
    assert_eq!(read(output), "-rs::b | ~rs::i | +rs::p | partial");
    assert_eq!(
        read(&format!("{output}\n{docs}\nerror: 2 targets failed:")),
        "-rs::b | ~rs::i | +rs::p | +rs::src/lib.rs - f | -rs::src/lib.rs - f #2"
    );
    assert_eq!(
        read("running 2 tests\n..\ntest result: ok. 2 passed; 0 failed; 0 ignored"),
        "2 passed"
    );
    assert_eq!(read("running 2 tests\ntest a ... ok\nerror: 1 target failed:"), "+a | partial");
}

#[test]
fn nextest_s_last_try_counts() {
    let output = "    Starting 3 tests across 2 binaries (1 test skipped)
        SKIP [         ] (───) rs i
  TRY 1 FAIL [   0.008s] (───) rs a
  TRY 2 PASS [   0.008s] (1/3) rs a
     SIGSEGV [   0.135s] rs::t b
    running 1 test
    test b ... FAILED
     Summary [   0.147s] 2/3 tests run: 1 passed, 1 failed, 1 skipped
        FAIL [   0.135s] (2/3) rs::t b";
    assert_eq!(read(output), "+rs a | ~rs i | -rs::t b | partial");
}

#[test]
fn a_go_package_that_does_not_build_is_a_failure() {
    let output = "--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/k (0.00s)\n--- PASS: TestB (0.00s)\nFAIL\nFAIL\tx\t0.003s\nFAIL\tx/b [build failed]";
    assert_eq!(read(output), "-x TestA | ~x TestA/k | +x TestB | -x/b");
    assert_eq!(read("--- FAIL: TestA (0.00s)\npanic: no\nFAIL\tx\t0.003s"), "-x TestA | partial");
    let event =
        |output| format!(r#"{{"Time":"t","Action":"output","Package":"x","Output":"{output}\n"}}"#);
    assert_eq!(
        read(&["--- FAIL: TestA (0.00s)", r"FAIL\tx\t0.1s"].map(event).join("\n")),
        "-x TestA"
    );
}

#[test]
fn node_s_two_outputs_give_the_same_ids() {
    let tap = "TAP version 13
# Subtest: s
    # Subtest: a \\# b
    ok 1 - a \\# b
    # Subtest: f
    not ok 2 - f
      ---
      error: |-
        not ok 9 - quoted
      ...
    # Subtest: k
    ok 3 - k # SKIP
    1..3
not ok 1 - s
# Subtest: td
not ok 2 - td # TODO
1..2";
    let spec = "▶ s\n  ✔ a # b (1.5ms)\n  ✖ f (0.4ms)\n  ﹣ k (0.1ms) # SKIP\n✖ s (4.2ms)\n✖ td (0.8ms) # TODO\nℹ tests 4\n✖ failing tests:\n✖ f (0.4ms)";
    assert_eq!([read(tap), read(spec)], ["+s > a # b | -s > f | ~s > k | ~td"; 2]);
    assert_eq!(read("TAP version 13\nok 1 - a"), "+a | partial");
}

#[test]
fn the_mixed_lines_of_a_workspace_s_packages_are_kept_apart() {
    let output = "packages/a test: TAP version 13\npackages/b test: TAP version 13\npackages/a test: ok 1 - x\n\
                  packages/b test: not ok 1 - x\npackages/b test: 1..1\npackages/a test: 1..1";
    assert_eq!(read(output), "+packages/a test: x | -packages/b test: x");
}

#[test]
fn a_test_that_is_expected_to_fail_has_not_passed_nor_cut_the_run_short() {
    let report = r#"{"numTotalTestSuites": 1, "testResults": [
        {"name": "WORKTREE/a.test.js", "status": "passed", "assertionResults": [
            {"ancestorTitles": [], "title": "a", "status": "passed"}, {"ancestorTitles": [], "title": "b", "status": "passed"}]}]}"#;
    for (runner, mark) in [("scratch/vitest-1", "it.fails"), ("scratch/jest-1", "test.failing")] {
        let source = format!("// {mark}('a')\nit('a', f);\n{mark}(\n  'b', f);");
        assert_eq!(
            read_with(&[(runner, report), ("worktree/a.test.js", &source)], None, ""),
            "+a.test.js > a | ~a.test.js > b"
        );
    }
    assert_eq!(read("      Tests  1 passed | 1 expected fail (2)"), "1 passed, 1 skipped");
}

#[test]
fn jest_and_vitest_name_their_failures_even_with_no_report() {
    let report = r#"{"numTotalTestSuites": 2, "testResults": [
        {"name": "WORKTREE/a.test.js", "status": "passed", "assertionResults": [
            {"ancestorTitles": ["s"], "title": "a", "status": "passed"}, {"ancestorTitles": [], "title": "k", "status": "pending"}]},
        {"name": "WORKTREE/b.test.js", "status": "failed", "assertionResults": []}]}"#;
    assert_eq!(
        read_with(&[("scratch/jest-1", report)], None, ""),
        "~a.test.js > k | +a.test.js > s > a | -b.test.js"
    );
    let jest =
        "FAIL a.test.js (5.1 s)\n  ● s › f\n  ● s › f\nTests:       1 failed, 2 passed, 3 total";
    let vitest = " FAIL  a.test.js > s > f\n      Tests  1 failed | 2 passed (3)";
    assert_eq!([read(jest), read(vitest)], ["-a.test.js > s > f | 2 passed"; 2]);
}

#[test]
fn only_reports_that_this_run_wrote_are_read() {
    let report = |name| {
        format!(
            r#"<testsuite><testsuite><testcase classname="p.C" name="{name}"/></testsuite></testsuite>"#
        )
    };
    let new = report("new");
    let old = report("old");
    let files = [("worktree/out/new.xml", new.as_str()), ("worktree/out/old.xml", &old)];
    assert_eq!(read_with(&files, Some("out/*.xml"), ""), "+p.C.new");
    assert_eq!(read_with(&files, None, ""), "none");
    assert_eq!(
        read_with(&[files[0], ("worktree/out/cut.xml", "<testsuite><test")], Some("out/*.xml"), ""),
        "+p.C.new | partial"
    );
    for (build, place) in
        [("pom.xml", "a/target/surefire-reports"), ("build.gradle", "build/test-results/test")]
    {
        let files =
            [(&*format!("worktree/{build}"), ""), (&format!("worktree/{place}/TEST-C.xml"), &new)];
        assert_eq!(read_with(&files, None, ""), "+p.C.new");
    }
}

#[test]
fn ava_s_failures_are_named_without_their_errors() {
    let output = "  - [skip] one › later\n  ✔ one › adds (263ms)\n  ✘ [fail]: one › throws Error thrown in test\n  \
                  ✔ [expected fail] one › known\n    ℹ ✔ a log\n  ─\n\n  one › throws\n\n  ─\n\n  1 test failed\n  1 known failure";
    assert_eq!(read(output), "+one > adds | ~one > known | ~one > later | -one > throws");
    let crash = "  ✘ test/a.js exited with a non-zero exit code: 1\n  ✔ b\n  ─\n  1 test passed\n  1 uncaught exception";
    assert_eq!(read(crash), "+b | partial");
}

#[test]
fn bun_s_lists_at_the_end_add_no_test() {
    let output = "bun test v1.3.11\nb.test.ts:\n# Unhandled error between tests\n::group::a.test.ts:\n(pass) sums > adds [2.00ms]\n\
                  (fail) bad [0.11ms]\n(skip) later\n1 tests skipped:\n(skip) later\n2 tests failed:\n(fail) bad [0.11ms]\n \
                  1 pass\n 1 skip\n 2 fail\nRan 4 tests across 2 files. [117.00ms]";
    assert_eq!(
        read(output),
        "-a.test.ts > bad | ~a.test.ts > later | +a.test.ts > sums > adds | -b.test.ts"
    );
    assert_eq!(read("bun test v1.3.11\na.test.ts:\n(pass) a"), "+a.test.ts > a | partial");
}

#[test]
fn ctest_says_how_many_tests_it_was_to_run() {
    let output = "Test project /b\n1/5 Test #1: a b ......   Passed    0.01 sec\n2/5 Test #2: c ........***Failed    0.00 sec\n\
                  3/5 Test #3: d ........***Not Run (Disabled)   0.00 sec\n4/5 Test #4: e ...***Exception: SegFault  0.00 sec";
    assert_eq!(read(output), "+a b | -c | ~d | -e | partial");
}

#[test]
fn mocha_and_rspec_are_counted_where_they_leave_no_report() {
    assert_eq!(
        read("  ✔ a\n  2 passing (5ms)\n  1 pending\n  1 failing"),
        "2 passed, 1 failed, 1 skipped"
    );
    assert_eq!(read("4 examples, 1 failure, 2 pending"), "1 passed, 1 failed, 2 skipped");
    assert_eq!(read("0 examples, 0 failures, 1 error occurred outside of examples"), "partial");
}
