//! Results per test from Mocha, AVA, Playwright, Bun and Vitest, and task runners that keep a cache.

use crate::*;

/// A package whose `script` runs the tests in `file`, with the pinned tools as its dependencies.
fn package(tools: &str, script: &str, file: (&str, &str)) -> Sandbox {
    let manifest = json!({"type": "module", "scripts": {"test": script}}).to_string();
    let files = [
        ("package.json", &*manifest),
        (".gitignore", "node_modules\ntest-results\n"),
        ("add.js", ADD),
        file,
    ];
    let sandbox = project(&format!("node npm {tools}"), &files);
    let installed = which::which("mocha").unwrap().parent().unwrap().with_file_name("");
    let setup = format!("ln -sfn {} node_modules", installed.display());
    sandbox.config(&format!("[checks]\nsetup = '{setup}'\nsetup_inputs = []"));
    sandbox
}

const ADD: &str = "export const add = (a, b) => a + b;\n";

#[test]
#[ignore = "needs Node's test runners and Bun"]
fn each_runner_names_its_tests_and_counts_an_expected_failure_as_skipped() {
    for (script, import, known, name, prefix) in [
        ("mocha a.test.js", "const test = it", "skip", "Mocha", "a.test.js > "),
        ("ava", "import test from 'ava'", "failing", "AVA", ""),
        (
            "playwright test",
            "import { test } from '@playwright/test'",
            "fail",
            "Playwright",
            "a.test.js > ",
        ),
        ("bun test", "import { test } from 'bun:test'", "failing", "bun test", "a.test.js > "),
        ("vitest", "import { test } from 'vitest'", "fails", "Vitest", "a.test.js > "),
    ] {
        let (takes, passes) = if name == "AVA" { ("t", "t.pass()") } else { ("", "") };
        let tests = format!(
            "{import};\nimport assert from 'assert';\nimport {{ add }} from './add.js';\n\
             test('adds (1)', ({takes}) => {{ assert(add(1, 2) === 3); {passes} }});\n\
             test('other', ({takes}) => {{ {passes} }});\n\
             test.skip('later', () => {{}});\ntest.{known}('known', () => {{ assert(false); }});\n"
        );
        let sandbox = package(script.split(' ').next().unwrap(), script, ("a.test.js", &tests));
        assert_eq!(results(&sandbox), format!("{name}: 2 passed, 2 skipped"));
        sandbox.commit("add.js", &ADD.replace('+', "-"));
        let evidence = &sandbox.json("verify HEAD~1", 1)["evidence"];
        assert_eq!(
            [&evidence["failed"], &evidence["tests"]["passed"]],
            [&json!([format!("{prefix}adds (1)")]), &json!(1)]
        );
    }
}

#[test]
#[ignore = "needs Turborepo and Nx"]
fn no_task_runner_replays_a_run_from_its_cache() {
    let turbo =
        r#"{"cacheDir": "node_modules/.cache", "tasks": {"test": {"inputs": ["package.json"]}}}"#;
    let nx = r#"{"cacheDirectory": "node_modules/.cache", "targetDefaults": {"test": {"cache": true, "inputs": []}}}"#;
    for (tool, command, settings) in
        [("turbo", "turbo run test", turbo), ("nx", "nx run-many -t test", nx)]
    {
        let root = r#"{"name": "root", "packageManager": "npm@11.0.0", "workspaces": ["p/*"]}"#;
        let files = [
            ("package.json", root),
            (".gitignore", "node_modules\n.turbo\n.nx\n"),
            (&format!("{tool}.json"), settings),
            ("p/a/package.json", r#"{"name": "a", "scripts": {"test": "node --test"}}"#),
            (
                "p/a/a.test.js",
                "require('node:test')('adds', () => require('assert')(1 + 2 === 3));\n",
            ),
        ];
        let sandbox = project(&format!("node npm {tool}"), &files);
        let installed = which::which(tool).unwrap().parent().unwrap().with_file_name(tool);
        sh(&sandbox, "npm install --silent && git add -A && git commit -qm Lock");
        let setup =
            format!("mkdir -p node_modules && ln -sfn {} node_modules/{tool}", installed.display());
        sandbox.config(&format!(
            "[checks]\nsetup = '{setup}'\nsetup_inputs = []\nbuild = ''\ntest = '{command}'"
        ));
        sh(&sandbox, "sed -i s/+/-/ p/a/a.test.js && git commit -qam Break");
        assert_has(&sandbox.json("verify HEAD~1", 1)["evidence"]["failed"], "adds");
    }
}
