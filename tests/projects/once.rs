//! A ticket runs the tests that it has not touched only once, with each real runner.

use crate::*;

/// `work` changes the source and adds a test to an old file. The project's last test notes each of its runs.
#[track_caller]
fn assert_once(sandbox: &Sandbox, work: &str) {
    let outcome = run(sandbox, &format!("rm \"$HOME/../notes/ran\"; {work}"), "", 0);
    assert_eq!(
        fields(
            &[outcome],
            "evidence/exercised evidence/changed tasks/0/tests_failed_first warnings"
        ),
        ["true [] true []"]
    );
    let probes = fields(&sandbox.mail("--type supervision.check"), "message/name");
    // Coverage stands in for the canary.
    let has_run = ["base-tests", "test-first", "canary"].map(|name| probes.contains(&name.into()));
    assert_eq!(has_run, [true, true, false], "{probes:?}");
    assert_eq!(sandbox.read("notes/ran"), "x", "{}", sandbox.read("repo/spar.toml"));
}

/// With no coverage and no test of the change's own, the canary stops at the first that fails.
#[track_caller]
fn assert_stops(sandbox: &Sandbox, test: &str, source: &str) {
    sandbox.config(&format!("checks = {{setup = '', test = '{test}', coverage = 'unwritten'}}"));
    let work = format!("rm \"$HOME/../notes/ran\"; echo 'two = 2' >>{source}");
    let outcome = run(sandbox, &work, "", 0);
    assert_eq!(
        (&outcome["evidence"]["exercised"], &*sandbox.read("notes/ran")),
        (&json!(true), "x")
    );
}

/// The source is loaded only inside a test, so breaking it does not end the run by itself.
const PYTHON: [(&str, &str); 4] = [
    (".gitignore", "__pycache__\n"),
    ("calc.py", "def mul(a, b):\n    return a * b\n"),
    (
        "test_a.py",
        "import unittest\nclass A(unittest.TestCase):\n    def test_mul(self):\n        import calc\n",
    ),
    (
        "test_z.py",
        "import os, unittest\nclass Z(unittest.TestCase):\n    def test_z(self):\n        with open(os.environ['HOME'] + '/../notes/ran', 'a') as log:\n            log.write('x')\n",
    ),
];
const PYTHON_WORK: &str = "echo 'ONE = 1' >>calc.py; printf '    def test_one(self):\\n        import calc\\n        assert calc.ONE\\n' >>test_a.py";

#[test]
#[ignore = "needs uv and its registry"]
fn in_python() {
    for runner in ["unittest", "pytest"] {
        let sandbox = project("python3 uv", &PYTHON);
        sh(&sandbox, "uv venv -q ../venv && uv pip install -q -p ../venv pytest");
        let test = format!(r#""$HOME/../venv/bin/python" -m {runner}"#);
        sandbox.config(&format!("checks = {{setup = '', test = '{test}'}}"));
        assert_once(&sandbox, PYTHON_WORK);
        assert_stops(&sandbox, &test, "calc.py");
    }
}

#[test]
#[ignore = "needs Python"]
fn an_old_test_that_another_file_imports_is_tried_with_that_file() {
    let helper = "import unittest\ndef expected():\n    return 6\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n";
    let user = "import unittest, calc\nfrom test_a import expected\nclass Z(unittest.TestCase):\n    def test_z(self):\n        assert calc.mul(2, 3) == expected()\n";
    let sandbox =
        project("python3", &[PYTHON[0], PYTHON[1], ("test_a.py", helper), ("test_z.py", user)]);
    sandbox.config("checks.test = 'python3 -m unittest'");
    let outcome = run(&sandbox, "sed -i 's/b$/b + 1/' calc.py; sed -i s/6/7/ test_a.py", "", 0);
    assert_eq!(outcome["evidence"]["changed"], json!(["test_z.Z.test_z"]));
}

#[test]
#[ignore = "needs Node, Jest and Vitest"]
fn in_node() {
    for (command, head) in [
        ("node --test --test-concurrency=1", "const it = require('node:test');\n"),
        ("jest --runInBand --no-cache", ""),
        ("vitest --globals --no-file-parallelism --no-cache", ""),
    ] {
        // Vitest begins with the larger file. Jest's order is its own.
        let first =
            format!("{head}it('mul', () => {{ require('./calc'); }});\n// {}\n", "-".repeat(99));
        let last = format!(
            "{head}it('z', () => require('fs').appendFileSync(process.env.HOME + '/../notes/ran', 'x'));\n"
        );
        let files = [
            ("package.json", "{}"),
            ("calc.js", "\n"),
            ("a.test.js", &first),
            ("z.test.js", &last),
        ];
        let sandbox = project("node jest vitest", &files);
        sandbox.config(&format!("checks = {{setup = '', test = '{command}'}}"));
        assert_once(
            &sandbox,
            "echo 'exports.one = 1;' >>calc.js; echo \"it('one', () => require('assert')(require('./calc').one));\" >>a.test.js",
        );
        if !command.starts_with("jest") {
            assert_stops(&sandbox, command, "calc.js");
        }
    }
}

#[test]
#[ignore = "needs Go and Cargo"]
fn in_go_and_cargo() {
    let last = "package z\nimport (\"os\"; \"testing\")\nfunc TestZ(t *testing.T) {\n\
                f, _ := os.OpenFile(os.Getenv(\"HOME\")+\"/../notes/ran\", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); f.WriteString(\"x\") }\n";
    let files = [
        ("go.mod", "module calc\n\ngo 1.19\n"),
        ("calc.go", "package calc\nfunc One() int { return 0 }\n"),
        ("a_test.go", "package calc\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n"),
        ("z/z_test.go", last),
    ];
    let sandbox = project("go", &files);
    sandbox.config("checks.lint = ''");
    assert_once(
        &sandbox,
        "sed -i s/0/1/ calc.go; echo 'func TestOne(t *testing.T) { if One() != 1 { t.Fatal() } }' >>a_test.go",
    );

    let last = "#[test]\nfn z() {\n    let file = std::env::var(\"HOME\").unwrap() + \"/../notes/ran\";\n    \
                std::fs::write(&file, std::fs::read_to_string(&file).unwrap_or_default() + \"x\").unwrap();\n}\n";
    let files = [
        (".gitignore", "Cargo.lock\ntarget\n"),
        ("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("src/lib.rs", "pub fn one() -> u8 { 0 }\n"),
        ("tests/a.rs", "#[test]\nfn a() {}\n"),
        ("tests/z.rs", last),
    ];
    let sandbox = project("cargo rustc rustdoc cc as ld", &files);
    assert_once(
        &sandbox,
        "sed -i s/0/1/ src/lib.rs; printf '#[test]\\nfn one() { assert_eq!(calc::one(), 1) }\\n' >>tests/a.rs",
    );
}

#[test]
#[ignore = "needs Python"]
fn a_test_that_needs_another_file_to_run_first_proves_nothing_by_failing_alone() {
    let class = "import os, unittest\nclass T(unittest.TestCase):\n    def test(self):\n        ";
    let first = format!("{class}os.environ['READY'] = '1'\n");
    let second = format!("{class}os.environ['READY']\n");
    let sandbox =
        project("python3", &[PYTHON[0], PYTHON[1], ("test_a.py", &first), ("test_b.py", &second)]);
    sandbox.config("checks.test = 'python3 -m unittest'");
    let work = "echo 'raise SystemError' >>calc.py; printf \"    def test_new(self):\\n        os.environ['READY']\\n\" >>test_b.py";
    let outcome = run(&sandbox, work, "", 0);
    assert_eq!(
        fields(&[outcome], "evidence/exercised evidence/changed tasks/0/tests_failed_first"),
        ["false [] false"]
    );
}

#[test]
#[ignore = "needs Python and its registry"]
fn only_a_failing_test_runs_again_and_one_that_fails_only_after_another_still_fails() {
    let tests = "import calc, os\ndef note(name):\n    with open(os.environ['HOME'] + '/../notes/runs', 'a') as log:\n        log.write(name)\n\
                 def test_a():\n    note('a')\n    calc.seen.append(1)\ndef test_b():\n    note('b')\n    assert calc.passes()\n";
    let calc = |body: &str| format!("seen = []\ndef passes():\n    return {body}\n");
    let files = [
        (".gitignore", "__pycache__\n"),
        ("requirements.txt", "pytest"),
        ("calc.py", &calc("True")),
        ("tests/test_calc.py", tests),
    ];
    let sandbox = project("python3", &files);
    sandbox.git("tag start");
    for (body, runs) in [("False", "ab ab b"), ("not seen", "ab b ab")] {
        sandbox.commit("calc.py", &calc(body));
        sandbox.write("notes/runs", "");
        assert_eq!(
            sandbox.json("verify start..HEAD", 1)["evidence"]["failed"],
            json!(["tests/test_calc.py::test_b"])
        );
        assert_eq!(sandbox.read("notes/runs"), runs.replace(' ', ""));
    }
}
