//! The examples in the manual work as they are written.

use std::{fs, path::Path};

use crate::support::*;

fn examples(page: &str, language: &str) -> Vec<String> {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/{page}.md"));
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("\n```").filter_map(|block| block.strip_prefix(language));
    let blocks: Vec<_> = blocks.map(|block| format!("{}\n", block.trim())).collect();
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn the_plan_is_built_under_the_name_of_its_goal() {
    let sandbox = Sandbox::new("task*) mkdir -p tests; touch tests/greet_test.sh ;;");
    sandbox.write("greet.md", &examples("plans", "markdown")[0]);
    assert_has(sandbox.spar("build ../greet.md").expect(0).stderr, "greet: Greet people by name.");
}

#[test]
fn each_configuration_loads_and_the_specialist_is_seated() {
    let sandbox = Sandbox::new("");
    sandbox.write("repo/.spar/specialists/sql.md", &examples("review", "markdown")[0]);
    sandbox.write("repo/.spar/skills/indexes.md", "Index what is filtered on.");
    sandbox.commit("db/a.sql", &"SELECT 1;\n".repeat(20));
    for page in ["agents", "configuration", "cost", "daemon", "day", "github", "sandbox"] {
        for example in examples(page, "toml") {
            sandbox.write("repo/spar.toml", &example);
            assert_eq!(sandbox.json("review HEAD^ --route", 0)["file_map"]["sql"][0], "db/a.sql");
        }
    }
}
