//! CMake, Ruby, tox, nox, and projects in folders. Each is run with the commands that spar finds.

use crate::*;

/// `work` breaks the test `failing`, and an edit to the README breaks nothing.
#[track_caller]
fn assert_judged(sandbox: &Sandbox, work: &str, failing: &str) {
    let outcome = run(sandbox, "echo More >>README.md", "", 0);
    assert_eq!(
        sandbox.git(&format!("diff --name-only main {}", text(&outcome["branch"]))),
        "README.md"
    );
    assert_has(&run(sandbox, work, "", 1)["evidence"]["failed"], failing);
}

#[test]
#[ignore = "needs CMake and a C compiler"]
fn cmake_builds_before_ctest_with_its_tests_turned_on() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(calc C)\noption(CALC_BUILD_TESTS \"\" OFF)\nif(CALC_BUILD_TESTS)\n\
                 enable_testing()\nadd_executable(adds adds.c)\nadd_test(NAME adds COMMAND adds)\nendif()\n";
    let files = [("CMakeLists.txt", lists), ("adds.c", "int main(void) { return 1 + 2 != 3; }\n")];
    let sandbox = project("cmake ctest make cc as ld ar ranlib", &files);
    assert_judged(&sandbox, "sed -i s/+/-/ adds.c", "adds");
}

#[test]
#[ignore = "needs Debian's Bundler and RSpec"]
fn bundler_runs_rspec() {
    let files = [
        (".gitignore", "Gemfile.lock\n"),
        // With no source, it takes the system's own gems.
        ("Gemfile", "gem 'rspec'\n"),
        ("lib/calc.rb", "def add(a, b) = a + b\n"),
        (
            "spec/calc_spec.rb",
            "require 'calc'\ndescribe('add') { it { expect(add(1, 2)).to eq 3 } }\n",
        ),
    ];
    assert_judged(
        &project("ruby bundle rspec", &files),
        "sed -i s/+/-/ lib/calc.rb",
        "spec/calc_spec.rb > add > is expected to eq 3",
    );
}

#[test]
#[ignore = "needs Python and its registry"]
fn tox_and_nox_are_installed_and_install_what_the_tests_need() {
    let tox = "[testenv]\nskip_install = true\ndeps = six\ncommands = python -m unittest\n";
    let nox = "import nox\n@nox.session(python=['3.0'])\ndef tests(session):\n    session.install('six')\n    session.run('python', '-m', 'unittest')\n";
    let test = "import calc, six, unittest\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert calc.THREE == 3\n";
    for own in [("tox.ini", tox), ("noxfile.py", nox)] {
        let files = [
            own,
            (".gitignore", "__pycache__\n.?ox\n"),
            ("calc.py", "THREE = 1 + 2\n"),
            ("test_calc.py", test),
        ];
        assert_judged(
            &project("python3", &files),
            "sed -i 's/+ 2/+ 22/' calc.py",
            "test_calc.T.test_add",
        );
    }
}

#[test]
#[ignore = "needs Go and Node"]
fn each_project_in_a_folder_is_tested() {
    let files = [
        ("services/api/go.mod", "module api\n\ngo 1.19\n"),
        (
            "services/api/a_test.go",
            "package api\nimport \"testing\"\nfunc TestA(t *testing.T) { if 1+2 != 3 { t.Fatal() } }\n",
        ),
        ("web/package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("web/a.test.js", "require('node:test')('adds', () => require('assert')(1 + 2 === 3));\n"),
    ];
    let sandbox = project("go node npm", &files);
    assert_judged(&sandbox, "sed -i s/+/-/ web/a.test.js", "adds");
    assert_has(&run(&sandbox, "sed -i s/+/-/ services/api/a_test.go", "", 1)["reason"], "TestA");
}
