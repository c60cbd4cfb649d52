//! Protected paths: the files that decide how work is checked and how agents behave.

use std::cell::LazyCell;

use super::permission::Requests;
use crate::{inputs::globs, model::settings::Protection};

const DEFAULT: [&str; 24] = [
    ".github/workflows/",
    ".github/actions/",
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
            ignores_ticket: false,
        })
    }

    /// Whether the user permits what would otherwise be refused at `path`.
    pub fn allows(&self, path: &str) -> bool {
        self.allowed.iter().any(|allowed| allowed == path)
            || globs(&self.allowed).is_ok_and(|allowed| allowed.is_match(path))
    }

    /// A ticket gives permission by asking for a change to the file, or a folder below the top one that holds it.
    pub fn touched(&self, changed: &[String], ticket: &str) -> Touched {
        let protected = globs(&self.protected).unwrap_or_default();
        let requests =
            LazyCell::new(|| Requests::of(if self.ignores_ticket { "" } else { ticket }));
        let (permitted, forbidden) =
            changed.iter().filter(|path| protected.is_match(path)).cloned().partition(|path| {
                let folders = path.match_indices('/').skip(1).map(|(at, _)| &path[..at]);
                self.allows(path)
                    || folders.chain([path.as_str()]).any(|name| requests.ask_to_change(name))
            });
        Touched { permitted, forbidden }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn permission_comes_from_the_ticket_or_the_user() {
        let changed = ["src/a.rs", ".github/workflows/ci.yml", "lib/AGENTS.md", "Spar.toml"]
            .map(String::from);
        let refused = |allowed: &[&str], ticket| {
            let protection =
                Protection::new(None, allowed.iter().map(|&glob| glob.into()).collect()).unwrap();
            protection.touched(&changed, ticket).forbidden.join(" ")
        };
        assert_eq!(
            refused(&[], "Fix .github and the CI. Do not touch lib/AGENTS.md."),
            ".github/workflows/ci.yml lib/AGENTS.md Spar.toml"
        );
        assert_eq!(
            refused(&[], "Edit .github/workflows/other.yml, lib/AGENTS.md."),
            ".github/workflows/ci.yml Spar.toml"
        );
        assert_eq!(refused(&["*.toml"], "Add a job in `.github/workflows/`."), "lib/AGENTS.md");
        assert!(Protection::new(Some(vec!["[".into()]), Vec::new()).is_err());
    }
}
