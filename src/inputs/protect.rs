//! Protected paths: the files that decide how work is checked and how agents behave.

use super::globs;
use crate::model::settings::Protection;

const DEFAULT: [&str; 26] = [
    ".github/workflows/",
    ".github/actions/",
    ".gitea/workflows/",
    ".forgejo/workflows/",
    ".gitlab-ci.yml",
    ".circleci/",
    ".buildkite/",
    ".ci/",
    ".travis.yml",
    "azure-pipelines.yml",
    "Jenkinsfile",
    ".agents/",
    ".claude/",
    ".codex/",
    ".gemini/",
    ".opencode/",
    "opencode.json",
    "opencode.jsonc",
    ".mcp.json",
    "**/AGENTS.md",
    "**/AGENTS.override.md",
    "**/CLAUDE.md",
    "**/CLAUDE.local.md",
    "**/GEMINI.md",
    "spar.toml",
    ".spar/",
];

/// The protected paths in a change.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Touched {
    pub permitted: Vec<String>,
    pub forbidden: Vec<String>,
}

impl Protection {
    pub fn new(
        protected: Option<Vec<String>>,
        allowed: Vec<String>,
    ) -> Result<Self, globset::Error> {
        let protected = protected.unwrap_or_else(|| DEFAULT.map(Into::into).into());
        globs(&protected).and(globs(&allowed)).map(|_| Self {
            protected,
            allowed,
            listed: Vec::new(),
        })
    }

    /// Whether the user permits what would otherwise be refused at `path`.
    pub fn allows(&self, path: &str) -> bool {
        matches(&self.allowed, path)
    }

    /// What a person has changed has their permission.
    pub fn allow_edits_to(&mut self, paths: &[String]) {
        let protected = self.touched(paths).forbidden;
        self.allowed.extend(protected.iter().map(|path| globset::escape(path)));
    }

    pub fn touched(&self, changed: &[String]) -> Touched {
        let protected = globs(&self.protected).unwrap_or_default();
        let is_permitted = |path: &String| self.allows(path) || matches(&self.listed, path);
        let changed = changed.iter().filter(|path| protected.is_match(path));
        let (permitted, forbidden) = changed.cloned().partition(is_permitted);
        Touched { permitted, forbidden }
    }
}

pub fn matches(patterns: &[String], path: &str) -> bool {
    patterns.iter().any(|pattern| pattern == path)
        || globs(patterns).is_ok_and(|patterns| patterns.is_match(path))
}

/// The command that lets `run` go on with its changes to `paths`. An agent chose those, so they are quoted.
pub fn allow_command(run: &str, paths: &[String]) -> String {
    let flag = |path: &String| {
        let start = if path.starts_with('-') { "./" } else { "" };
        let glob = format!("{start}{}", globset::escape(path));
        format!(" --allow {}", shlex::try_quote(&glob).unwrap_or_default())
    };
    format!("spar resume {run}{}", paths.iter().map(flag).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_files_permits_an_edit_and_no_leftover() {
        let changed = ["src/a.rs", ".github/workflows/ci.yml", "lib/AGENTS.md", "Spar.toml"]
            .map(String::from);
        let mut protection = Protection::new(None, vec!["*.toml".into()]).unwrap();
        assert_eq!(protection.touched(&changed).forbidden, changed[1..3]);
        protection.listed = vec![".github/workflows/".into()];
        assert_eq!(protection.touched(&changed).forbidden, ["lib/AGENTS.md"]);
        assert!(!protection.allows(".github/workflows/ci.yml"));
        assert!(Protection::new(Some(vec!["[".into()]), Vec::new()).is_err());
    }

    #[test]
    fn the_printed_command_permits_exactly_its_paths() {
        let paths = ["-x/AGENTS.md", ".ci/a b;$(c)", ".ci/[*"].map(String::from);
        let words = shlex::split(&allow_command("r", &paths)).unwrap();
        let allowed = words.into_iter().skip(4).step_by(2).collect();
        let changed = [&paths[..], &[".ci/[other".into()]].concat();
        let touched = Protection::new(None, allowed).unwrap().touched(&changed);
        assert_eq!(touched.forbidden, [".ci/[other"]);
    }
}
