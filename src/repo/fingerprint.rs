//! Enough of the user's checkout and base branch to tell that something changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
    time::{Duration, Instant},
};

use super::{
    Repo, head,
    seen::{Checkout, Seen},
    status::{self, Status},
};
use crate::{error::Result, files, model::git::Base};

/// Beside the journal, so that the next lead need not ask git either.
const SEEN: &str = "checkout-seen";

#[derive(Clone)]
pub struct Fingerprint {
    /// The size and time of each file that differs from HEAD, untracked ones too.
    files: BTreeMap<String, String>,
    tips: BTreeMap<String, String>,
}

impl Fingerprint {
    pub fn uncommitted(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    /// What differs between this and `later`.
    pub fn changes<'a>(&'a self, later: &'a Self) -> Vec<&'a str> {
        let differ = |(then, now): (&'a BTreeMap<String, String>, &'a BTreeMap<_, _>)| {
            then.keys().chain(now.keys()).filter(move |&name| then.get(name) != now.get(name))
        };
        let names: BTreeSet<_> = [(&self.files, &later.files), (&self.tips, &later.tips)]
            .into_iter()
            .flat_map(differ)
            .collect();
        names.into_iter().map(String::as_str).collect()
    }
}

impl Repo {
    async fn status(&self, age: Duration) -> Result<Status> {
        let checkout = Checkout { repo: self, root: self.root(), git_folder: self.git_folder() };
        let mut last = self.seen.lock().await;
        if let Some((when, seen)) = &*last
            && when.elapsed() < age
            && checkout.has_same_index(seen).await
        {
            return Ok(seen.status.clone());
        }
        let (file, now) = (self.state_folder().join(SEEN), Instant::now());
        if let Some(seen) = last.take().map(|(_, seen)| seen).or_else(|| Seen::read(&file))
            && checkout.is_as(&seen).await
        {
            return Ok(last.insert((now, seen)).1.status.clone());
        }
        let mut status =
            Status::read(self.git.call(status::ARGS.into_iter().chain(["-uall"]))).await?;
        // These are repositories of their own, which git does not look into either.
        status
            .ignored
            .extend(status.untracked.iter().filter(|path| path.ends_with('/')).map(Into::into));
        *last = checkout.see(status.clone(), None).await.map(|seen| (Instant::now(), seen));
        Seen::write(last.as_ref().map(|(_, seen)| seen), &file);
        Ok(status)
    }

    /// An earlier look at the files stands if it is no older than `age`.
    pub async fn fingerprint(&self, base: &Base, age: Duration) -> Result<Fingerprint> {
        let status = self.status(age).await?;
        let mut tips = BTreeMap::from([("HEAD".into(), status.head.to_string())]);
        if let Some(branch) = &base.branch {
            let tip = match status.branch.is_some_and(|current| head(&current) == *branch) {
                true => status.head,
                false => self.commit(branch).await?.map(|tip| tip.id).unwrap_or_default(),
            };
            tips.insert(branch.clone(), tip.to_string());
        }
        let stamp = |name: String| {
            let path = self.root().join(&name);
            let stamp = path
                .symlink_metadata()
                .map(|file| format!("{} {} {}", file.size(), file.mtime(), file.mtime_nsec()));
            (!files::is_own_output(&path)).then(|| (name, stamp.unwrap_or_default()))
        };
        Ok(Fingerprint {
            files: status.changed.into_iter().chain(status.untracked).filter_map(stamp).collect(),
            tips,
        })
    }
}
