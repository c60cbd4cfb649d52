//! The files that say how a project is built and tested.

use std::collections::{BTreeMap, BTreeSet};

use super::Repo;
use crate::{
    error::Result,
    inputs::{
        project::{FOLDERS, Project},
        text,
    },
    model::git::Commit,
};

impl Repo {
    pub async fn project(&self, commit: &Commit) -> Result<Project> {
        let top = self.entries_of(&commit.tree).await?.into_keys();
        let mut names: Vec<String> =
            top.map(|name| String::from_utf8_lossy(&name).into()).collect();
        if FOLDERS
            .iter()
            .any(|folder| names.iter().any(|name| std::path::Path::new(folder).starts_with(name)))
        {
            let list = ["ls-tree", "--name-only", "-z", "-r", &commit.tree, "--"];
            names.extend(self.git.call(list.into_iter().chain(FOLDERS)).list().await?);
        }
        let mut files = BTreeMap::new();
        for name in names {
            let text =
                if Project::reads(&name) { self.file(&commit.tree, &name).await? } else { None };
            files.insert(name, text.unwrap_or_default());
        }
        self.with_test_imports(Project::new(files), Some(&commit.tree)).await
    }

    /// Looks in `tree`, or else in the checkout, for tests that load what a build makes.
    async fn with_test_imports(&self, mut project: Project, tree: Option<&str>) -> Result<Project> {
        if let Some(pattern) = project.built_import_pattern() {
            let grep = ["grep", "-q", "-I", "-E", "-e", &pattern].into_iter().chain(tree);
            let tests =
                ["--", "test/*", "tests/*", "*__tests__/*", "*.test.*", "*.spec.*", "test.*js"];
            project.tests_need_build = self.git.call(grep.chain(tests)).maybe().await?.is_some();
        }
        Ok(project)
    }

    /// As the files are in the user's checkout, whether or not they are committed.
    pub async fn project_in_checkout(&self) -> Result<Project> {
        let paths = self
            .git
            .call(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
            .list()
            .await?;
        let name = |path: &String| match FOLDERS.iter().any(|folder| path.starts_with(folder)) {
            true => path.clone(),
            false => path.split('/').next().unwrap_or_default().into(),
        };
        let read = |name: String| {
            let text = Project::reads(&name)
                .then(|| text::read_file("the file", &self.root().join(&name)).ok());
            (name, text.flatten().unwrap_or_default())
        };
        let names: BTreeSet<_> = paths.iter().map(name).collect();
        self.with_test_imports(Project::new(names.into_iter().map(read).collect()), None).await
    }
}
