//! The files that say how a project is built and tested.

use std::{
    collections::{HashSet, VecDeque},
    path::Path,
};

use super::{Repo, tree::FOLDER};
use crate::{ecosystems::Project, error::Result, model::git::Commit};

impl Repo {
    pub async fn project(&self, commit: &Commit) -> Result<Project> {
        let mut project = Project::default();
        let mut folders = VecDeque::from([(String::new(), commit.tree.to_string())]);
        while let Some((folder, id)) = folders.pop_front() {
            if !project.lists(&folder) {
                continue;
            }
            let entries = self.entries_of(&id).await?.into_iter();
            let entries = entries.map(|(name, entry)| {
                (String::from_utf8_lossy(&name).into(), entry.mode == FOLDER, entry.id)
            });
            for (path, is_folder, id) in Project::keep(&folder, entries.collect()) {
                let text = if Project::reads(&path) {
                    self.file(&commit.tree, &path).await?
                } else {
                    None
                };
                if is_folder {
                    folders.push_back((path.clone(), id));
                }
                project.add(path, text.unwrap_or_default());
            }
        }
        self.complete(project, Some(&commit.tree)).await
    }

    /// Looks for `just`, and in `tree` or else in the checkout for tests that load what a build makes.
    async fn complete(&self, mut project: Project, tree: Option<&str>) -> Result<Project> {
        project.has_just = which::which("just").is_ok();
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
        let known: HashSet<_> = paths.iter().flat_map(|path| Path::new(path).ancestors()).collect();
        self.complete(Project::on_disk(self.root(), |path| known.contains(Path::new(path))), None)
            .await
    }
}
