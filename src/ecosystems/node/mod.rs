//! The commands of a project that has a `package.json`.

pub mod jest;
pub mod node_test;
pub mod vitest;

use serde_json::Value;

use super::project::{Commands, Project, rewrites};
use crate::{macros::regex, model::settings::Checks};

/// Prisma's client is made from its schema when it is installed.
pub const INPUTS: [&str; 9] = [
    "package.json",
    "package-lock.json",
    "pnpm-*.yaml",
    "yarn.lock",
    "bun.lock*",
    ".npmrc",
    ".yarnrc*",
    "patches/**",
    "*.prisma",
];

pub fn commands(project: &Project) -> Option<Commands> {
    Some(Commands { checks: project.node()?, ..Commands::default() })
}

impl Project {
    /// Where the script `lint` changes files: one that does not, or the same without that flag.
    fn node_lint(&self, run: impl Fn(&str) -> Option<String>) -> Option<String> {
        let Some(script) = self.script("lint").filter(|script| rewrites(script)) else {
            return run("lint");
        };
        let names = ["lint:check", "lint:ci", "lint-check", "check:lint", "ci:lint", "lint:nofix"];
        let other = names.iter().find(|name| self.script(name).is_some_and(|own| !rewrites(&own)));
        let plain = |part: &str| {
            let check = if part.starts_with("prettier") { " --check$2" } else { "$2" };
            let part = regex!(r" --(fix|write|apply)( |$)").replace_all(part, check);
            regex!(r"^(eslint|prettier|biome|stylelint|oxlint|standard|xo|tsc)\b")
                .is_match(&part)
                .then(|| format!("node_modules/.bin/{part}"))
        };
        let parts: Option<Vec<_>> = script.split("&&").map(str::trim).map(plain).collect();
        other.and_then(|name| run(name)).or(parts.map(|parts| parts.join(" && "))).or(run("lint"))
    }

    /// Scripts that only install git hooks, or name the package manager, do not count.
    pub(super) fn has_install_script(&self) -> bool {
        let is_harmless =
            regex!(r"^(npx )?(husky|simple-git-hooks|lefthook|only-allow|patch-package)( \w+)?$");
        let names = [
            "preinstall",
            "install",
            "postinstall",
            "prepublish",
            "preprepare",
            "prepare",
            "postprepare",
        ];
        names
            .iter()
            .filter_map(|name| self.script(name))
            .any(|script| !is_harmless.is_match(&script))
            || self.has(&["binding.gyp", ".pnpmfile.cjs"])
    }

    fn node(&self) -> Option<Checks> {
        self.package()?;
        let tool = self.package_manager().0;
        let run = |name: &str| self.script(name).map(|_| format!("{tool} run {name}"));
        let in_each = |name: &str| match tool {
            _ if !self.is_workspace() => None,
            "pnpm" => Some(format!("pnpm --recursive --if-present run {name}")),
            "npm" => Some(format!("npm run {name} --workspaces --if-present")),
            _ => None,
        };
        let test = ["pretest", "test"].map(|name| self.script(name).unwrap_or_default()).join(" ");
        let builds_itself =
            regex!(r"\b(npm run|pnpm|yarn|run|run-s|npm-run-all) build\b").is_match(&test);
        let needs_build = self.is_workspace()
            || self.tests_need_build
            || regex!(r"\b(dist|build|out)/").is_match(&test);
        Some(Checks {
            build: run("build")
                .or_else(|| in_each("build"))
                .filter(|_| needs_build && !builds_itself),
            test: run("test").or_else(|| in_each("test")),
            lint: self.node_lint(run),
            ..Checks::default()
        })
    }

    pub(super) fn node_setup(&self) -> Option<String> {
        let package = self.package()?;
        let has_any = ["dependencies", "devDependencies", "optionalDependencies"]
            .iter()
            .any(|key| package.get(key).is_some());
        let (tool, locked) = self.package_manager();
        let unlocked = if tool == "pnpm" {
            "pnpm install --no-lockfile"
        } else {
            "npm install --no-package-lock"
        };
        locked.or((has_any || self.is_workspace()).then_some(unlocked)).map(Into::into)
    }

    /// The text of one of the package's scripts.
    pub fn script(&self, name: &str) -> Option<String> {
        let script = self.package()?["scripts"][name].as_str()?.to_owned();
        // `npm init` writes a test script that only fails.
        (!script.contains("no test specified")).then_some(script)
    }

    /// Matches a line that imports what the `build` script makes, if there is such a script.
    pub fn built_import_pattern(&self) -> Option<String> {
        self.script("build").filter(|_| !self.is_workspace())?;
        let package = self.package()?;
        let entries =
            ["main", "module", "exports", "bin"].map(|key| package[key].to_string()).join(" ");
        let mut targets = vec![r#"(\.\.?/)+(dist|build|out)(/[^'"]*)?"#.to_owned()];
        if regex!(r"\b(dist|build|out|lib)/").is_match(&entries) {
            let name =
                package["name"].as_str().filter(|name| regex!(r"^[\w@/.-]+$").is_match(name));
            targets.extend([r"\.\./?", r#"(\.\.?/)+lib(/[^'"]*)?"#].map(String::from));
            targets.extend(name.map(Into::into));
        }
        Some(format!(r#"(from|import|require) ?\(?['"]({})['"]"#, targets.join("|")))
    }

    fn package(&self) -> Option<Value> {
        serde_json::from_str(self.files.get("package.json")?).ok()
    }

    /// A `pnpm-workspace.yaml` may hold only settings.
    fn is_workspace(&self) -> bool {
        self.files
            .get("pnpm-workspace.yaml")
            .is_some_and(|text| regex!(r"(?m)^packages:").is_match(text))
            || self.package().is_some_and(|package| package.get("workspaces").is_some())
    }

    /// With the command that installs from its lock file, if there is one.
    fn package_manager(&self) -> (&'static str, Option<&'static str>) {
        match () {
            () if self.has(&["pnpm-lock.yaml"]) => ("pnpm", Some("pnpm install --frozen-lockfile")),
            () if self.has(&["yarn.lock"]) => ("yarn", Some("yarn install --frozen-lockfile")),
            () if self.has(&["bun.lock", "bun.lockb"]) => {
                ("bun", Some("bun install --frozen-lockfile"))
            }
            () if self.has(&["package-lock.json"]) => ("npm", Some("npm ci")),
            () if self.has(&["pnpm-workspace.yaml"]) || self.says("package.json", "\"pnpm@") => {
                ("pnpm", None)
            }
            () => ("npm", None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::project::project, *};

    #[test]
    fn a_linter_is_called_in_a_form_that_changes_nothing() {
        for (scripts, expected) in [
            (r#""lint": "eslint . --fix", "lint:check": "eslint .""#, "npm run lint:check"),
            (
                r#""lint": "eslint --fix . && prettier --write .""#,
                "node_modules/.bin/eslint . && node_modules/.bin/prettier --check .",
            ),
            (r#""lint": "own --fix""#, "npm run lint"),
        ] {
            let package = format!(r#"{{"scripts": {{{scripts}}}}}"#);
            assert_eq!(
                project(&[("package.json", &package)]).checks(&Checks::default()).lint.unwrap(),
                expected
            );
        }
    }

    #[test]
    fn a_build_runs_only_where_the_tests_need_one_that_they_do_not_make() {
        let workspace = ("pnpm-workspace.yaml", "packages:\n  - a");
        for (package, more, expected) in [
            (r#"{"scripts": {"build": "tsc", "test": "vitest"}}"#, ("", ""), None),
            (
                r#"{"scripts": {"build": "tsc", "test": "node --test dist/"}}"#,
                ("", ""),
                Some("npm run build"),
            ),
            (r#"{"scripts": {"build": "tsc"}}"#, workspace, Some("pnpm run build")),
            (r#"{"scripts": {"build": "tsc", "pretest": "pnpm run build"}}"#, workspace, None),
            (r#"{"workspaces": ["a"]}"#, ("", ""), Some("npm run build --workspaces --if-present")),
        ] {
            let checks = project(&[("package.json", package), more]).checks(&Checks::default());
            assert_eq!(checks.build.as_deref(), expected, "{package}");
        }
    }
}
