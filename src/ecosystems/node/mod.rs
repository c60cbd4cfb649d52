//! The commands of a project that has a `package.json`.

pub mod ava;
pub mod bun;
pub mod jest;
pub mod mocha;
pub mod node_test;
pub mod playwright;
pub mod vitest;

use serde_json::Value;

use super::{
    project::{Commands, Project, chain, rewrites},
    stated,
};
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
    /// The script `lint`. If that changes files: one that does not, or the same without that flag.
    fn node_lint(&self, run: impl Fn(&str) -> Option<String>) -> Option<String> {
        let names =
            ["lint", "lint:check", "lint:ci", "lint-check", "check:lint", "ci:lint", "lint:nofix"];
        self.script("lint")?;
        let is_plain = |name: &&str| self.script(name).is_some() && !self.script_rewrites(name, 0);
        if let Some(name) = names.into_iter().find(is_plain) {
            return run(name);
        }
        // In a workspace, the programs are not where the package is.
        let start = match self.package_manager().0 {
            "npm" => "npx --no-install",
            "bun" => "bun run",
            "pnpm" => "pnpm exec",
            _ => "yarn run",
        };
        let of_part = |(folder, part): (&str, Self)| {
            Some(format!(
                "(cd {folder} && {})",
                without_fixes(&part.script("lint")?, &format!("{start} "))?
            ))
        };
        without_fixes(&self.script("lint")?, "node_modules/.bin/")
            .or_else(|| chain(self.parts().into_iter().map(of_part)))
    }

    /// Whether the script `name` changes files, or calls one that does, here or in a package of the workspace.
    fn script_rewrites(&self, name: &str, depth: u8) -> bool {
        let Some(script) = self.script(name).filter(|_| depth < 4) else { return false };
        let calls = |word: &str| {
            if word == name {
                self.parts().iter().any(|(_, part)| part.script_rewrites(name, depth + 1))
            } else {
                self.script_rewrites(word, depth + 1)
            }
        };
        let is_call = regex!(r"^(npm|pnpm|yarn|bun|run-[sp]|npm-run-all|turbo|lerna) ");
        let parts = script.split("&&").map(str::trim).filter(|part| is_call.is_match(part));
        rewrites(&script) || parts.flat_map(str::split_whitespace).any(calls)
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
        let flags = stated::install_flags(self, tool);
        let is_needed = has_any || self.is_workspace() || !flags.is_empty();
        Some(format!("{}{flags}", locked.or(is_needed.then_some(unlocked))?))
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
    pub(super) fn is_workspace(&self) -> bool {
        self.files
            .get("pnpm-workspace.yaml")
            .is_some_and(|text| regex!(r"(?m)^packages:").is_match(text))
            || self.package().is_some_and(|package| package.get("workspaces").is_some())
    }

    /// With the command that installs from its lock file, if there is one.
    fn package_manager(&self) -> (&'static str, Option<&'static str>) {
        if self.has(&["pnpm-lock.yaml"]) {
            ("pnpm", Some("pnpm install --frozen-lockfile"))
        } else if self.has(&["yarn.lock"]) {
            ("yarn", Some("yarn install --frozen-lockfile"))
        } else if self.has(&["bun.lock", "bun.lockb"]) {
            ("bun", Some("bun install --frozen-lockfile"))
        } else if self.has(&["package-lock.json"]) {
            ("npm", Some("npm ci"))
        } else if self.has(&["pnpm-workspace.yaml"]) || self.says("package.json", "\"pnpm@") {
            ("pnpm", None)
        } else {
            ("npm", None)
        }
    }
}

/// `script` without the flags that change files, if spar knows each of its programs. `start` finds those.
fn without_fixes(script: &str, start: &str) -> Option<String> {
    let plain = |part: &str| {
        let check = if part.starts_with("prettier") { " --check" } else { "" };
        let part = regex!(r" --(fix|write|apply)\b(-unsafe)?")
            .replace_all(part, check)
            .replace(" --unsafe", "");
        regex!(r"^(eslint|prettier|biome|stylelint|oxlint|standard|xo|tsc)\b")
            .is_match(&part)
            .then(|| format!("{start}{part}"))
    };
    let parts: Option<Vec<_>> = script.split("&&").map(str::trim).map(plain).collect();
    parts.map(|parts| parts.join(" && "))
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
            (r#""lint": "own --fix""#, ""),
            (r#""lint": "tsc && npm run style", "style": "prettier --write .""#, ""),
            (
                r#""lint": "eslint . && prettier --check .", "eslint": "eslint --fix""#,
                "npm run lint",
            ),
        ] {
            let package = format!(r#"{{"scripts": {{{scripts}}}}}"#);
            assert_eq!(
                project(&[("package.json", &package)])
                    .checks(&Checks::default())
                    .lint
                    .unwrap_or_default(),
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
