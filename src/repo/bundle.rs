//! Putting a cleaned run's refs away in a bundle, where `git log --all` does not look.

use std::{collections::HashSet, fs, path::PathBuf};

use super::{Repo, objects::STEPS};
use crate::{
    error::{Context, Result},
    files,
    model::git::Commit,
};

impl Repo {
    pub fn bundle_of(&self, run: &str) -> PathBuf {
        self.state_folder().join("kept").join(format!("{run}.bundle"))
    }

    /// The refs of a run's steps and pushes. Edits that were put aside are not among them.
    pub async fn step_refs(&self, run: &str) -> Result<Vec<String>> {
        self.refs(&[STEPS, "pushed"].map(|namespace| format!("refs/spar/{run}/{namespace}"))).await
    }

    /// The runs that have any such ref.
    pub async fn runs_with_steps(&self) -> Result<HashSet<String>> {
        let run = |name: &String| match name.split('/').collect::<Vec<_>>()[..] {
            [_, _, run, STEPS | "pushed", ..] => Some(run.into()),
            _ => None,
        };
        Ok(self.refs(&["refs/spar".into()]).await?.iter().filter_map(run).collect())
    }

    /// Moves those into the run's bundle, which leaves out what `base` has.
    pub async fn bundle_steps(&self, run: &str, base: &Commit) -> Result<()> {
        self.unbundle_steps(run).await?;
        let (refs, bundle) = (self.step_refs(run).await?, self.bundle_of(run));
        let revisions: String = refs.iter().map(|name| format!("{name}\n")).collect();
        let revisions = format!("{revisions}^{}\n", base.id);
        // Git refuses to make an empty one.
        if !self.git.call(["rev-list", "-1", "--stdin"]).input(&revisions).text().await?.is_empty()
        {
            bundle.parent().map_or(Ok(()), files::private_folder)?;
            let create = ["bundle", "create", "--quiet", &bundle.to_string_lossy(), "--stdin"];
            self.git.call(create).input(&revisions).run().await?;
            fs::File::open(&bundle).and_then(|file| file.sync_all()).cannot_at("write", &bundle)?;
        }
        self.delete_refs(&refs).await
    }

    /// Brings them back, for a run that goes on.
    pub async fn unbundle_steps(&self, run: &str) -> Result<()> {
        let (bundle, refs) = (self.bundle_of(run), format!("refs/spar/{run}/*"));
        if !bundle.exists() {
            return Ok(());
        }
        self.fetch(&bundle.to_string_lossy(), &refs, &refs).await?;
        fs::remove_file(&bundle).cannot_at("remove", &bundle)
    }

    /// Lets go of what was fetched. A run that needs any of it has pinned that.
    pub async fn forget_fetched(&self) -> Result<()> {
        self.delete_refs(&self.refs(&["refs/spar/fetched".into()]).await?).await
    }

    async fn refs(&self, prefixes: &[String]) -> Result<Vec<String>> {
        let args = ["for-each-ref", "--format=%(refname)"].into_iter();
        let list = self.git.call(args.chain(prefixes.iter().map(String::as_str))).text().await?;
        Ok(list.lines().map(Into::into).collect())
    }

    async fn delete_refs(&self, refs: &[String]) -> Result<()> {
        let deletions: String = refs.iter().map(|name| format!("delete {name}\n")).collect();
        self.git.call(["update-ref", "--stdin"]).input(&deletions).run().await
    }
}
