//! Putting a cleaned run's refs away in a bundle, where `git log --all` does not look.

use std::{collections::HashMap, fs, path::PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Repo, pins::STEPS};
use crate::{
    error::{Context, Result},
    files,
    model::git::Commit,
};

const AT_ONCE: usize = 4;

impl Repo {
    pub fn bundle_of(&self, run: &str) -> PathBuf {
        self.state_folder().join("kept").join(format!("{run}.bundle"))
    }

    /// The refs of each run's steps and pushes, for all runs if none is named. Edits that were put aside
    /// are not among them.
    pub async fn step_refs(&self, runs: &[&str]) -> Result<HashMap<String, Vec<String>>> {
        let prefixes: Vec<_> = runs.iter().map(|run| format!("refs/spar/{run}")).collect();
        let mut all = HashMap::<_, Vec<_>>::new();
        for name in self.refs(&prefixes).await? {
            if let ["refs", "spar", run, STEPS | "pushed" | "on-remote", ..] =
                name.split('/').collect::<Vec<_>>()[..]
            {
                all.entry(run.to_owned()).or_default().push(name);
            }
        }
        Ok(all)
    }

    /// Moves those refs into a bundle for each run, which leaves out what the run's base has.
    pub async fn bundle_steps(&self, runs: &[(&str, Commit)]) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        for (run, _) in runs {
            self.unbundle_steps(run).await?;
        }
        let all = self.step_refs(&Vec::from_iter(runs.iter().map(|(run, _)| *run))).await?;
        let bundles =
            runs.iter().filter_map(|(run, base)| Some(self.bundle(run, all.get(*run)?, base)));
        stream::iter(bundles).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        self.delete_refs(&all.into_values().flatten().collect::<Vec<_>>()).await
    }

    async fn bundle(&self, run: &str, refs: &[String], base: &Commit) -> Result<()> {
        let revisions = format!("{}\n^{}\n", refs.join("\n"), base.id);
        // Git refuses to make an empty bundle.
        if self.git.call(["rev-list", "-1", "--stdin"]).input(&revisions).text().await?.is_empty() {
            return Ok(());
        }
        let bundle = self.bundle_of(run);
        bundle.parent().map_or(Ok(()), files::private_folder)?;
        let create = ["bundle", "create", "--quiet", &bundle.to_string_lossy(), "--stdin"];
        self.git.call(create).input(&revisions).run().await?;
        fs::File::open(&bundle).and_then(|file| file.sync_all()).cannot_at("write", &bundle)
    }

    /// Brings a bundle's refs back, for a run that goes on.
    pub async fn unbundle_steps(&self, run: &str) -> Result<()> {
        let bundle = self.bundle_of(run);
        let refs = format!("refs/spar/{run}/*");
        if !bundle.exists() {
            return Ok(());
        }
        self.fetch(&bundle.to_string_lossy(), &refs, &refs).await?;
        fs::remove_file(&bundle).cannot_at("remove", &bundle)
    }

    /// Lets go of what was fetched. A run that needs any of it has pinned that.
    pub async fn forget_fetched(&self) -> Result<()> {
        self.forget_pins("fetched").await
    }

    /// Deletes every ref under `refs/spar/<owner>/`.
    pub async fn forget_pins(&self, owner: &str) -> Result<()> {
        self.delete_refs(&self.refs(&[format!("refs/spar/{owner}")]).await?).await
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
