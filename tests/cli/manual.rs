//! The examples in the manual work as they are written, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex_lite::Regex;

use crate::support::*;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "docs/guides", "docs/reference"];
    let all = folders.into_iter().flat_map(|folder| fs::read_dir(path(folder)).unwrap());
    all.map(|entry| entry.unwrap().path())
        .filter(|page| page.extension() == Some("md".as_ref()))
        .collect()
}

fn examples(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("\n```").filter_map(|block| block.strip_prefix(language));
    blocks.map(|block| format!("{}\n", block.trim())).collect()
}

#[test]
fn the_plan_is_built_under_the_name_of_its_goal() {
    let sandbox = Sandbox::new("task*) mkdir -p tests; touch tests/greet_test.sh ;;");
    sandbox.write("greet.md", &examples(&path("docs/reference/plans.md"), "markdown")[0]);
    assert_has(sandbox.spar("build ../greet.md").expect(0).stderr, "greet: Greet people by name.");
}

#[test]
fn each_configuration_loads_and_the_specialist_is_seated() {
    let sandbox = Sandbox::new("");
    let specialist = &examples(&path("docs/reference/review.md"), "markdown")[0];
    sandbox.write("repo/.spar/specialists/sql.md", specialist);
    sandbox.write("repo/.spar/skills/indexes.md", "Index what is filtered on.");
    sandbox.write("repo/.env", "");
    sandbox.commit("db/a.sql", &"SELECT 1;\n".repeat(20));
    let all = Vec::from_iter(pages().iter().flat_map(|page| examples(page, "toml")));
    assert!(all.len() > 10);
    // That one is a batch file.
    for example in all.iter().filter(|example| !example.contains("[[tickets]]")) {
        sandbox.write("repo/spar.toml", example);
        assert_eq!(sandbox.json("review HEAD^ --route", 0)["file_map"]["sql"][0], "db/a.sql");
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            let Some(wanted) = found.get(2) else { continue };
            let text = fs::read_to_string(target).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            let is_there =
                headings.any(|line| anchor(line.trim_start_matches('#')) == wanted.as_str());
            assert!(is_there, "{}: {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn the_plugin_has_the_program_s_version() {
    let plugin = fs::read_to_string(path("plugin/.claude-plugin/plugin.json")).unwrap();
    assert_has(plugin, &format!(r#""version": "{}""#, env!("CARGO_PKG_VERSION")));
}
