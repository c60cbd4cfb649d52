//! Which changed lines the tests run, with each real runner.

use crate::*;

/// Each case is a shell command that changes the project, and the `uncovered` that it gives.
fn check(sandbox: &Sandbox, cases: &[(&str, Value)]) {
    for (edit, expected) in cases {
        sh(sandbox, &format!("git reset -q --hard; git clean -qfd; {edit}"));
        let outcome = sandbox.json("verify --uncommitted", 0);
        assert_eq!(&outcome["evidence"]["uncovered"], expected, "{edit}\n{}", outcome["warnings"]);
        assert_eq!(outcome["evidence"]["flaky"], json!([]), "{edit}");
        // Coverage replaces the canary.
        assert_eq!(
            sandbox.spar("tail").stdout.contains("broken on purpose"),
            expected.is_null(),
            "{edit}"
        );
    }
}

#[test]
#[ignore = "needs uv and its registry"]
fn in_python() {
    let source = "def mul(a, b):\n    return a * b\n";
    let tests = "import unittest\nfrom calc import mul\nclass T(unittest.TestCase):\n    def test_mul(self):\n        assert mul(2, 3) == 6\n";
    let files = [(".gitignore", ".coverage\n"), ("src/calc.py", source), ("test_calc.py", tests)];
    let sandbox = project("python3 uv", &files);
    sh(
        &sandbox,
        "uv venv -q ../venv && uv pip install -q -p ../venv pytest pytest-cov pytest-xdist",
    );
    let set = |flags: &str| {
        sandbox.config(&format!(r#"checks = {{setup = '', test = 'PYTHONPATH=src "$HOME/../venv/bin/python" -m {flags}'}}"#));
    };
    let branch =
        r"sed -i '1a\    if a < 0:\n        raise ValueError(\n            a)' src/calc.py";
    for flags in ["unittest", "pytest -n2", "pytest --cov=src --cov-branch --cov-fail-under=50"] {
        set(flags);
        check(&sandbox, &[(branch, json!(["src/calc.py:3-4"]))]);
    }
    set("pytest --cov=src --cov-fail-under=100");
    assert_has(&sandbox.json("verify --uncommitted", 1)["reason"], "Required test coverage");

    set("pytest");
    let child = |environment: &str| {
        let run = format!(
            r#"subprocess.run([sys.executable, \"-c\", \"import calc; calc.mul(-1, 1)\"], cwd=\"src\", env={environment})"#
        );
        format!(
            r#"{branch}; printf "import subprocess, sys\ndef test_child():\n    assert {run}.returncode\n" >test_child.py"#
        )
    };
    let shy = r"printf 'def test_shy():\n    import calc\n    assert len(calc.mul.__code__.co_names) == 1\n' >test_shy.py";
    check(
        &sandbox,
        &[
            ("echo 'A = 1' >src/new.py", json!(["src/new.py:1-1"])),
            (&child("None"), json!([])),
            (&child("{}"), Value::Null),
            // A failure that only measuring causes is not the work's.
            (&format!("{branch}; {shy}"), Value::Null),
        ],
    );
}

#[test]
#[ignore = "needs Node, Jest and Vitest"]
fn in_node() {
    let body = "{\n  return a * b;\n}\n";
    let branch =
        |file| format!(r"sed -i '1a\  if (a < 0) {{\n    throw new Error();\n  }}' {file}");
    let plain = format!("module.exports = function mul(a, b) {body}");
    for (command, head) in [
        ("node --test", "const it = require('node:test');"),
        ("node --test --experimental-test-coverage", "const it = require('node:test');"),
        ("jest", ""),
        ("jest --coverage", ""),
        ("jest --maxWorkers=2 --no-cache --coverage --coverageProvider=v8", ""),
    ] {
        let test =
            format!("{head}\nit('mul', () => require('assert')(require('./calc')(2, 3) == 6));\n");
        let files = [
            ("package.json", "{}"),
            (".gitignore", "coverage\n"),
            ("calc.js", &plain),
            ("a.test.js", &test),
            ("b.test.js", &test),
        ];
        let sandbox = project("node jest", &files);
        sandbox.config(&format!("checks = {{setup = '', test = '{command}'}}"));
        check(&sandbox, &[(&branch("calc.js"), json!(["calc.js:3-3"]))]);
    }
    let typed = format!("export function mul(a: number, b: number): number {body}");
    let test = "import { mul } from './calc';\nit('mul', () => expect(mul(2, 3)).toBe(6));\n";
    let sandbox =
        project("node vitest", &[("package.json", "{}"), ("calc.ts", &typed), ("a.test.ts", test)]);
    for pool in ["forks", "threads"] {
        sandbox
            .config(&format!("checks = {{setup = '', test = 'vitest --globals --pool={pool}'}}"));
        let types =
            format!("{}; sed -i '1i interface A {{\\n  a: 1;\\n}}' calc.ts", branch("calc.ts"));
        check(&sandbox, &[(&types, json!(["calc.ts:6-6"]))]);
    }
    check(
        &sandbox,
        &[(
            "echo 'export const a = 1;' >new.ts; echo 'export type A = 1;' >types.ts",
            json!(["new.ts:1-1"]),
        )],
    );
}

#[test]
#[ignore = "needs Go"]
fn in_go() {
    let source = "package calc\n\nfunc Mul(a, b int) int {\n\treturn a * b\n}\n";
    let tests = "package app\n\nimport (\n\t\"m/calc\"\n\t\"testing\"\n)\n\nfunc TestMul(t *testing.T) { calc.Mul(2, 3) }\n";
    let sandbox = project(
        "go",
        &[
            ("go.mod", "module m\n\ngo 1.19\n"),
            ("calc/calc.go", source),
            ("app/app_test.go", tests),
        ],
    );
    sandbox.config("checks.lint = ''");
    let branch = r"sed -i '3a\\tif a < 0 {\n\t\tpanic(a)\n\t}' calc/calc.go";
    check(&sandbox, &[(branch, json!(["calc/calc.go:5-5"]))]);
    sandbox.config("checks = {lint = '', test = 'go test -cover ./...'}");
    check(&sandbox, &[(branch, Value::Null)]);
}

#[test]
#[ignore = "needs Cargo"]
fn in_cargo() {
    let lib = "pub fn mul(a: u8, b: u8) -> u8 {\n    a * b\n}\n\n#[test]\nfn six() {\n    assert_eq!(mul(2, 3), 6);\n}\n";
    let manifest = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n";
    let files =
        [(".gitignore", "Cargo.lock\ntarget\n"), ("Cargo.toml", manifest), ("src/lib.rs", lib)];
    let sandbox = project("cargo cargo-nextest rustc rustdoc cc as ld", &files);
    let branch = r"sed -i '1a\    if a == 0 {\n        return 0;\n    }' src/lib.rs";
    let documented = r"printf '/// ```\n/// calc::same(1);\n/// ```\npub fn same<T>(a: T) -> T {\n    a\n}\n' >>src/lib.rs";
    let program = r#"mkdir tests; printf 'fn main() {\n    calc::mul(0, 1);\n    std::process::abort()\n}\n' >src/main.rs
        echo '#[test] fn runs() { std::process::Command::new(env!("CARGO_BIN_EXE_calc")).status().unwrap(); }' >tests/cli.rs"#;
    sandbox.config("checks = {lint = '', test = 'cargo test'}");
    check(
        &sandbox,
        &[
            (&format!("{branch}; {documented}"), json!(["src/lib.rs:3-3"])),
            (&format!("{branch}; {program}"), json!([])),
            (
                r"printf '#[cfg(windows)]\npub fn other() {\n    mul(1, 1);\n}\n' >>src/lib.rs",
                Value::Null,
            ),
        ],
    );
    sandbox.config("checks = {lint = '', test = 'cargo nextest run'}");
    check(&sandbox, &[(branch, json!(["src/lib.rs:3-3"]))]);
}
