//! The files that say how a project is built, checked and written.

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
    path::Path,
};

use crate::{
    inputs::{specialists::CONVENTIONS, text},
    macros::regex,
    model::settings::Checks,
    untrusted,
};

/// A repository with more of them is a collection, and its checks are for the user to choose.
const MAX_PARTS: usize = 8;
/// A folder with more folders than this is not searched for them.
const MAX_SEARCHED: usize = 64;

// Every name in a listed folder meets these, so they are no regular expressions.
const MANIFESTS: &str = "package.json Cargo.toml go.mod pyproject.toml setup.py requirements.txt pom.xml build.gradle \
    build.gradle.kts Gemfile composer.json mix.exs deno.json deno.jsonc CMakeLists.txt";
const READ: &str = "package.json pnpm-workspace.yaml Cargo.toml GNUmakefile Makefile makefile Gemfile Rakefile \
    composer.json mix.exs deno.json deno.jsonc CMakeLists.txt pyproject.toml setup.py setup.cfg tox.ini noxfile.py \
    ruff.toml .ruff.toml .pre-commit-config.yaml";

#[derive(Default)]
pub struct Project {
    /// The paths at its root and in the folders that it [lists](Self::lists), with the text of those that it [reads](Self::reads).
    pub(super) files: BTreeMap<String, String>,
    /// Whether a test loads what the `build` script makes.
    pub tests_need_build: bool,
    /// Whether this machine has the program `just`.
    pub has_just: bool,
}

/// What an ecosystem says of a project that is one of its own.
#[derive(Default)]
pub struct Commands {
    pub checks: Checks,
    /// The words that show a check to need the `setup` in these.
    pub tools: &'static [&'static str],
    /// Fetches what its tools would otherwise fetch as they build or test.
    pub download: Option<String>,
}

impl Commands {
    pub fn new(test: Option<impl Into<String>>, lint: Option<&str>) -> Self {
        let checks =
            Checks { test: test.map(Into::into), lint: lint.map(Into::into), ..Checks::default() };
        Self { checks, ..Self::default() }
    }

    pub fn with_setup(self, setup: &str, tools: &'static [&'static str]) -> Self {
        Self { checks: Checks { setup: Some(setup.into()), ..self.checks }, tools, ..self }
    }

    pub fn with_download(self, download: impl Into<String>) -> Self {
        Self { download: Some(download.into()), ..self }
    }
}

impl Project {
    pub fn new(files: BTreeMap<String, String>) -> Self {
        Self { files, ..Self::default() }
    }

    /// Whether the names in `folder` matter. The root is the empty path.
    pub fn lists(&self, folder: &str) -> bool {
        let is_aside = regex!(
            r"(?i)(^|/)(\.|_|(docs?|website|site|examples?|samples?|demos?|tests?|fixtures?|bench\w*|vendor|third.?party|extern(al)?|deps|node_modules|target|dist|build|templates?|scripts|tools)(/|$))"
        );
        let is_plain =
            regex!(r"^\w[\w.-]*(/[\w.-]+)?$").is_match(folder) && !is_aside.is_match(folder);
        let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
        is_known(folder)
            || (is_plain
                && (is_half(folder)
                    || self.uv_members().iter().any(|glob| glob.trim_end_matches("/*") == folder)
                    || self.is_uv_member(folder)
                    || !(self.has_manifest_in(parent) || self.has_tests_of_its_own())))
    }

    /// The `entries` of a listed `folder` that matter. Each has a name, which becomes its path, and says if it is a folder.
    /// A folder that is only searched for a project is mostly source, and there may be very many.
    pub fn keep<T>(folder: &str, mut entries: Vec<(String, bool, T)>) -> Vec<(String, bool, T)> {
        if !is_known(folder) && !entries.iter().any(|(name, ..)| is_manifest(name)) {
            entries.retain(|(_, is_folder, _)| *is_folder);
            if entries.len() > MAX_SEARCHED {
                entries.clear();
            }
        }
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        for (name, ..) in &mut entries {
            name.insert_str(0, &prefix);
        }
        entries
    }

    pub fn reads(path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_read = is_among(READ, name)
            || name.trim_start_matches('.').eq_ignore_ascii_case("justfile")
            || name.ends_with(".gemspec")
            || (name.contains("requirements") && name.ends_with(".txt"));
        CONVENTIONS.contains(&path)
            || is_ci(path)
            || is_read
            || (path.starts_with("requirements/") && path.ends_with(".txt"))
    }

    pub fn add(&mut self, path: String, text: String) {
        self.files.insert(path, text);
    }

    /// As much as says what to install, from a checkout. It never decides what is checked.
    pub fn in_folder(root: &Path) -> Self {
        Self::on_disk(root, |path| !path.starts_with("openspec"))
    }

    /// With only the paths for which `keeps` holds.
    pub fn on_disk(root: &Path, keeps: impl Fn(&str) -> bool) -> Self {
        let mut project = Self::default();
        let mut folders = VecDeque::from([String::new()]);
        while let Some(folder) = folders.pop_front() {
            if !project.lists(&folder) {
                continue;
            }
            let entry = |entry: fs::DirEntry| {
                (
                    entry.file_name().to_string_lossy().into(),
                    entry.file_type().is_ok_and(|kind| kind.is_dir()),
                    (),
                )
            };
            let entries =
                fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().map(entry);
            for (path, is_folder, ()) in Self::keep(&folder, entries.collect()) {
                if keeps(&path) {
                    let file = Self::reads(&path).then(|| untrusted::open(root, &path));
                    let text = file.and_then(|file| text::read("the file", file.ok()?).ok());
                    if is_folder {
                        folders.push_back(path.clone());
                    }
                    project.add(path, text.unwrap_or_default());
                }
            }
        }
        project
    }

    /// The projects in its folders, each with its path.
    pub(super) fn parts(&self) -> Vec<(&str, Self)> {
        let mut folders: Vec<_> = self
            .files
            .keys()
            .filter_map(|path| path.rsplit_once('/'))
            .filter(|(_, name)| is_manifest(name))
            .map(|(folder, _)| folder)
            .collect();
        folders
            .retain(|folder| !regex!(r"^(\.|openspec|requirements$|tests$|bin$)").is_match(folder));
        folders.sort();
        folders.dedup();
        let part = |folder| {
            let prefix = format!("{folder}/");
            let own = self.files.iter().filter_map(|(path, text)| {
                Some((path.strip_prefix(&prefix)?.into(), text.clone()))
            });
            let mut part = Self { has_just: self.has_just, ..Self::new(own.collect()) };
            if self.is_uv_member(folder) {
                part.add("uv.lock".into(), String::new());
            }
            (folder, part)
        };
        if folders.len() > MAX_PARTS { Vec::new() } else { folders.into_iter().map(part).collect() }
    }

    fn has_manifest_in(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        let inside =
            self.files.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        !folder.is_empty() && inside.into_iter().any(is_manifest)
    }

    /// A `package.json` at the root often only holds git hooks or a formatter.
    fn has_tests_of_its_own(&self) -> bool {
        self.names().any(|name| is_manifest(name) && name != "package.json")
            || self.says("package.json", "\"test\"")
            || self.has(&["pnpm-workspace.yaml"])
            || self.says("package.json", "\"workspaces\"")
    }

    /// The names of the files at the project's root.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|path| !path.contains('/'))
    }

    pub(super) fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|&name| self.files.contains_key(name))
    }

    /// Empty if there is no such file.
    pub(super) fn text(&self, name: &str) -> &str {
        self.files.get(name).map_or("", String::as_str)
    }

    pub(super) fn says(&self, name: &str, words: &str) -> bool {
        self.text(name).contains(words)
    }

    /// The text of each file that configures its CI.
    pub(super) fn ci(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter(|(path, _)| is_ci(path)).map(|(_, text)| text.as_str())
    }

    /// The Markdown files of each OpenSpec change that is not archived.
    pub fn openspec_changes(&self) -> BTreeMap<String, Vec<String>> {
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in self.files.keys().filter(|path| path.ends_with(".md")) {
            let name = path.strip_prefix("openspec/changes/").and_then(|rest| rest.split_once('/'));
            if let Some((name, _)) = name.filter(|(name, _)| *name != "archive") {
                changes.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
        changes
    }

    /// The name and text of each file of conventions.
    pub fn conventions(&self) -> Vec<(String, String)> {
        // CLAUDE.md is often a copy of AGENTS.md.
        let mut seen = std::collections::BTreeSet::new();
        let all = CONVENTIONS.iter().filter_map(|&name| Some((name, self.files.get(name)?)));
        let all = all.filter(|(_, text)| seen.insert(*text));
        all.map(|(name, text)| (name.into(), text.clone())).collect()
    }

    /// The files that configure linters, formatters and CI.
    pub fn lint_files(&self) -> Vec<String> {
        const MAX_FILES: usize = 20;
        let own = regex!(
            r"^\.?(editorconfig$|eslint|prettier|biome\.|oxlint|ruff\.|flake8|pylintrc|mypy\.|pre-commit-config|clippy\.|rustfmt\.|golangci\.|rubocop|clang-(format|tidy)|shellcheckrc|swiftlint|stylelint)"
        );
        let section = regex!(
            r#"(?m)^\[(tool\.(ruff|black|mypy|pylint|isort|pyright)|flake8|(workspace\.)?lints)|"(eslintConfig|prettier|xo|standard)": *\{"#
        );
        let (ci, rest): (Vec<_>, Vec<_>) = self
            .files
            .iter()
            .filter(|(path, _)| is_ci(path) || !path.contains('/'))
            .partition(|(path, _)| is_ci(path));
        let is_lint = |(path, text): &(&String, &String)| {
            own.is_match(path) || (!path.ends_with(".md") && section.is_match(text))
        };
        let all = rest.into_iter().filter(is_lint).chain(ci);
        all.map(|(path, _)| path.clone()).take(MAX_FILES).collect()
    }
}

/// The names of the halves of an application, which may have a project at its root too.
pub(super) fn is_half(folder: &str) -> bool {
    regex!(r"(?i)^(front.?end|back.?end|client|server|web|ui|api)$").is_match(folder)
}

/// Whether all that is in `folder` says something of the project at the root.
fn is_known(folder: &str) -> bool {
    regex!(r"^(|\.github(/workflows)?|requirements|tests|openspec(/changes(/.*)?)?|bin)$")
        .is_match(folder)
        && !folder.starts_with("openspec/changes/archive")
}

fn is_manifest(name: &str) -> bool {
    is_among(MANIFESTS, name)
        || [".sln", ".slnx", ".csproj", ".fsproj"].iter().any(|ending| name.ends_with(ending))
}

fn is_among(names: &str, name: &str) -> bool {
    names.contains(name) && names.split(' ').any(|one| one == name)
}

fn is_ci(path: &str) -> bool {
    path == ".gitlab-ci.yml" || path.starts_with(".github/workflows/")
}

pub(super) fn chain(commands: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    commands.into_iter().flatten().reduce(|all, one| format!("{all} && {one}"))
}

pub(super) fn mentions(text: &str, tool: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(|word| word == tool)
}

/// Whether a linter's command changes files.
pub fn rewrites(command: &str) -> bool {
    regex!(r"\s(--fix|--write|--apply|--auto-?correct(-all)?)(\s|$)|\b(rubocop|standardrb) -[aA]\b|fmt -w\b").is_match(command)
}

#[cfg(test)]
pub(super) fn project(files: &[(&str, &str)]) -> Project {
    Project::new(files.iter().map(|&(name, text)| (name.into(), text.into())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_not_listed_in_the_search_for_projects() {
        let root = tempfile::tempdir().unwrap();
        let many = (0..=MAX_SEARCHED).map(|number| format!("src/{number}/go.mod"));
        for path in many.chain(
            ["lib/a.c", "lib/b/c.c", "apps/web/package.json", "apps/web/a.js"].map(String::from),
        ) {
            fs::create_dir_all(root.path().join(&path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), "").unwrap();
        }
        let paths = Vec::from_iter(Project::in_folder(root.path()).files.into_keys()).join(" ");
        assert_eq!(paths, "apps apps/web apps/web/a.js apps/web/package.json lib lib/b src");
    }
}
