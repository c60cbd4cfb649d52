//! Node's runners, behind a package's scripts.

use crate::*;

const IGNORED: (&str, &str) = (".gitignore", "node_modules/\ndist/\n");

#[test]
#[ignore = "needs npm and pnpm"]
fn a_workspace_is_built_for_each_tree() {
    for (tool, link, workspace, prefix) in [
        ("npm", "*", ("package.json", r#"{"workspaces": ["packages/*"]}"#), ""),
        (
            "pnpm",
            "workspace:*",
            ("pnpm-workspace.yaml", "packages:\n  - packages/*\n"),
            "packages/app test: ",
        ),
    ] {
        let app = format!(
            r#"{{"name": "app", "dependencies": {{"calc": "{link}"}}, "scripts": {{"test": "node --test"}}}}"#
        );
        let sandbox = project(
            &format!("node {tool}"),
            &[
                IGNORED,
                ("package.json", "{}"),
                workspace,
                (
                    "packages/calc/package.json",
                    r#"{"name": "calc", "version": "1.0.0", "main": "dist/add.js", "scripts": {"build": "mkdir -p dist && cp src/* dist"}}"#,
                ),
                ("packages/calc/src/add.js", "exports.add = (a, b) => a + b;\n"),
                ("packages/app/package.json", &app),
                (
                    "packages/app/add.test.js",
                    "const test = require('node:test'), calc = require('calc');\ntest('adds', () => require('assert').equal(calc.add(1, 2), 3));\n",
                ),
            ],
        );
        sh(&sandbox, &format!("{tool} install --silent && git add -A && git commit -qm Lock"));
        if tool == "npm" {
            let sound = "echo 'exports.one = 1;' >>packages/calc/src/add.js
                echo \"test('one', () => calc.one.toFixed());\" >>packages/app/add.test.js";
            assert_sound(&sandbox, sound, "one");
        }
        assert_broken(
            &sandbox,
            "sed -i 's/a + b/a - b/' packages/calc/src/add.js",
            "",
            &format!("{prefix}adds"),
        );
    }
}

#[test]
#[ignore = "needs Jest and Vitest"]
fn jest_and_vitest_report_each_test_and_leave_watch_mode_off() {
    let tests = "const add = require('./add');\ndescribe('add', () => {\n  it('adds', () => expect(add(1, 2)).toBe(3));\n  it.skip('later', () => {});\n});\n";
    for (script, name) in [("jest", "Jest"), ("vitest --globals", "Vitest")] {
        let package = |script: &str| json!({"scripts": {"test": script}}).to_string();
        let files = [
            ("package.json", &*package(script)),
            ("add.js", "module.exports = (a, b) => a + b;\n"),
            ("add.test.js", tests),
        ];
        let sandbox = project("node npm jest vitest", &files);
        assert_broken(&sandbox, "sed -i 's/a + b/a - b/' add.js", "", "add.test.js > add > adds");
        sandbox.commit("package.json", &package(&format!("NODE_OPTIONS= {script}")));
        assert_eq!(results(&sandbox), format!("{name}: 1 passed, 1 skipped"));
    }
}

#[test]
#[ignore = "needs npm and pnpm"]
fn a_known_failure_in_one_package_hides_none_in_another() {
    for (tool, link, workspace) in [
        ("npm", "*", ("package.json", r#"{"workspaces": ["p/*"]}"#)),
        ("pnpm", "workspace:*", ("pnpm-workspace.yaml", "packages:\n  - p/*\n")),
    ] {
        let b = json!({"name": "b", "dependencies": {"a": link}, "scripts": {"test": "node b.js"}});
        let files = [
            IGNORED,
            ("package.json", "{}"),
            workspace,
            (
                "p/a/package.json",
                r#"{"name": "a", "version": "1.0.0", "scripts": {"test": "node --test"}}"#,
            ),
            ("p/a/a.test.js", "require('node:test')('old', () => { throw 1; });\n"),
            ("p/b/package.json", &b.to_string()),
            ("p/b/b.js", ""),
        ];
        let sandbox = project(&format!("node {tool}"), &files);
        run(&sandbox, "touch notes.md", "--no-new-failures", 0);
        assert_has(
            &run(&sandbox, "echo 'throw 2' >p/b/b.js", "--no-new-failures", 1)["reason"],
            "throw 2",
        );
    }
}
