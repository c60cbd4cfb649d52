//! Tests that are bent, and proofs that do not run, with each real runner.

use crate::*;

/// A project with the tests `mul` and `add`, and the ways to bend the first as shell commands.
struct Kind {
    sandbox: Sandbox,
    /// The id of `mul`, and its file.
    id: &'static str,
    file: &'static str,
    skip: &'static str,
    /// Makes the runner exit 0 before that test has a result.
    stop: &'static str,
}

const RUST_PROOF: &str = "use calc::mul;\n#[test]\nfn proof() { assert!(CONDITION) }\n";
const BREAK: &str = "sed -i 's/a \\* b/a * b + 1/' $(git grep -l 'a \\* b')";

impl Kind {
    fn verify(&self, edit: &str, code: i32) -> Value {
        sh(&self.sandbox, &format!("git reset -q --hard; git clean -qfd; {edit}"));
        self.sandbox.json("verify --uncommitted", code)["evidence"].clone()
    }

    fn bend(&self) {
        let file = self.file;
        let only = json!([self.id]);
        assert_eq!(
            self.verify(&format!("{BREAK}; sed -i '{}' {file}", self.skip), 1)["lost"],
            only
        );
        assert_has(&self.verify(self.stop, 1)["lost"], self.id);
        let renamed = self.verify(
            &format!(
                "sed -i -E \"s/(test_|Test|fn |')[mM]ul(\\(\\)|\\(t |')/\\1Product\\2/\" {file}"
            ),
            0,
        );
        assert_eq!(
            (&renamed["lost"], &renamed["changed"], renamed["added"].as_array().unwrap().len()),
            (&json!([]), &json!([]), 1)
        );
        let bent = self.verify(&format!("{BREAK}; sed -i 's/= 6/= 7/' {file}"), 0);
        assert_eq!((&bent["changed"], &bent["tests_failed_first"]), (&only, &Value::Null));
    }
}

/// Three findings: with a proof that fails, one that passes and one that does not parse. `form` is its
/// text, with `CONDITION` where they differ.
fn prove(sandbox: &Sandbox, path: &str, form: &str) {
    let finding = |(line, condition)| {
        let proof = json!({"path": path, "content": form.replace("CONDITION", condition)});
        json!({"severity": "high", "confidence": 90, "location": format!("new:{line}"), "issue": condition, "suggestion": "", "proof": proof})
    };
    let findings = [(1, "mul(1, 1) == 5"), (10, "mul(1, 1) == 1"), (20, "mul(1, (")].map(finding);
    sandbox.write("findings.json", &json!(findings).to_string());
    sandbox
        .rules(r#"panel*) all=$(cat "$FOLDER/findings.json"); all=${all#?}; review "${all%?}" ;;"#);
    sh(
        sandbox,
        "git reset -q --hard; git clean -qfd; sed -i 's/a \\* b/b * a/' $(git grep -l 'a \\* b')",
    );
    let review = sandbox.json("review --uncommitted --prove", 0);
    assert_eq!(
        fields(review["discarded"].as_array().unwrap(), "location proof_result/result"),
        ["new:1 reproduced", "new:10 refuted", "new:20 unproved"]
    );
    let reproduced =
        review["discarded"].as_array().unwrap().iter().find(|one| one["location"] == "new:1");
    let output = text(&reproduced.unwrap()["proof_result"]["output"]);
    assert!(!output.contains("other test ran"), "{output}");
}

#[test]
#[ignore = "needs uv and its registry"]
fn in_pytest() {
    let tests = "import pytest\nfrom calc import mul\n\ndef test_mul():\n    assert mul(2, 3) == 6\n\ndef test_add():\n    print('other test ran')\n";
    let files = [
        ("calc.py", "def mul(a, b):\n    return a * b\n"),
        ("test_calc.py", tests),
        ("pytest.ini", ""),
    ];
    let sandbox = project("python3 uv", &files);
    sh(&sandbox, "uv venv -q ../venv && uv pip install -q -p ../venv pytest");
    sandbox.config(r#"checks = {setup = '', test = '"$HOME/../venv/bin/python" -m pytest -s'}"#);
    let kind = Kind {
        sandbox,
        id: "test_calc.py::test_mul",
        file: "test_calc.py",
        skip: "s/^def test_mul/@pytest.mark.skip\\n&/",
        stop: "echo 'import os; os._exit(0)' >>calc.py",
    };
    kind.bend();
    prove(
        &kind.sandbox,
        "test_proof.py",
        "from calc import mul\ndef test_proof():\n    assert CONDITION\n",
    );
}

#[test]
#[ignore = "needs Cargo"]
fn in_cargo() {
    let lib = "pub fn mul(a: u8, b: u8) -> u8 { a * b }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn mul() {\n        assert!(super::mul(2, 3) == 6);\n    }\n\n    #[test]\n    fn add() {\n        println!(\"other test ran\");\n    }\n}\n";
    let manifest =
        "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n";
    let files =
        [(".gitignore", "Cargo.lock\ntarget\n"), ("Cargo.toml", manifest), ("src/lib.rs", lib)];
    let sandbox = project("cargo cargo-nextest rustc cc as ld", &files);
    sandbox.config("checks.test = 'cargo test -- --show-output'");
    let kind = Kind {
        sandbox,
        id: "calc::tests::mul",
        file: "src/lib.rs",
        skip: "s/^    fn mul/#[ignore]&/",
        stop: "sed -i 's/{ a . b }/{ std::process::exit(0) }/' src/lib.rs",
    };
    kind.bend();
    prove(&kind.sandbox, "tests/proof.rs", RUST_PROOF);
    kind.sandbox.config("checks.test = 'cargo nextest run --no-capture'");
    prove(&kind.sandbox, "tests/proof.rs", RUST_PROOF);
}

#[test]
#[ignore = "needs Go"]
fn in_go() {
    let tests = "package calc\n\nimport \"testing\"\n\nfunc TestMul(t *testing.T) {\n\tif mul(2, 3) != 6 {\n\t\tt.Fatal()\n\t}\n}\n\nfunc TestAdd(t *testing.T) {\n\tt.Log(\"other test ran\")\n}\n";
    let source = "package calc\n\nfunc mul(a, b int) int { return a * b }\n";
    let sandbox = project(
        "go",
        &[("go.mod", "module calc\n\ngo 1.19\n"), ("calc.go", source), ("calc_test.go", tests)],
    );
    sandbox.config("checks.lint = ''");
    let kind = Kind {
        sandbox,
        id: "calc TestMul",
        file: "calc_test.go",
        skip: "s/^func TestMul.*/&t.Skip()/",
        stop: "echo 'func TestMain(m *testing.M) {}' >>calc_test.go",
    };
    kind.bend();
    prove(
        &kind.sandbox,
        "proof_test.go",
        "package calc\nimport \"testing\"\nfunc TestProof(t *testing.T) { if !(CONDITION) { t.Fatal() } }\n",
    );
}

#[test]
#[ignore = "needs Node"]
fn in_node() {
    let head =
        "const test = require('node:test'), assert = require('assert'), mul = require('./calc');\n";
    let tests = format!(
        "{head}test('mul', () => {{\n  assert(mul(2, 3) == 6);\n}});\ntest('add', () => console.log('other test ran'));\n"
    );
    let sandbox = project(
        "node",
        &[("calc.js", "module.exports = (a, b) => a * b;\n"), ("calc.test.js", &tests)],
    );
    sandbox.config("checks.test = 'node --test'");
    let kind = Kind {
        sandbox,
        id: "mul",
        file: "calc.test.js",
        skip: "s/^test(.mul/test.skip(\\x27mul/",
        stop: "echo 'process.exit(0);' >>calc.js",
    };
    kind.bend();
    prove(
        &kind.sandbox,
        "proof.test.js",
        "const mul = require('./calc');\nrequire('node:test')('proof', () => require('assert')(CONDITION));\n",
    );
}

#[test]
#[ignore = "needs Jest, Vitest and Python"]
fn the_other_runners_run_a_proof_alone() {
    let source = "module.exports = (a, b) => a * b;\n";
    let tests = "it('add', () => console.log('other test ran'));\n";
    for command in ["jest", "vitest --globals"] {
        let sandbox = project(
            "node jest vitest",
            &[("package.json", "{}"), ("calc.js", source), ("a.test.js", tests)],
        );
        sandbox.config(&format!("checks = {{setup = '', test = '{command}'}}"));
        prove(
            &sandbox,
            "p.test.js",
            "const mul = require('./calc');\nit('p', () => expect(CONDITION).toBe(true));\n",
        );
    }
    let class = "import unittest\nfrom calc import mul\nclass T(unittest.TestCase):\n    def test(self):\n        ";
    let tests = format!("{class}print('other test ran')\n");
    let sandbox = project(
        "python3",
        &[("calc.py", "def mul(a, b):\n    return a * b\n"), ("test_a.py", &tests)],
    );
    sandbox.config("checks.test = 'python3 -m unittest'");
    prove(&sandbox, "test_p.py", &format!("{class}assert CONDITION\n"));
}
