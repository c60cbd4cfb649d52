//! Enough of the user's checkout and base branch to tell that something changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
};

use super::Repo;
use crate::{error::Result, files, model::git::Base};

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
    pub async fn fingerprint(&self, base: &Base) -> Result<Fingerprint> {
        let status =
            self.git.call(["status", "--porcelain", "-z", "--no-renames", "-uall"]).list().await?;
        let mut tips = BTreeMap::new();
        for name in base.branch.iter().map(String::as_str).chain(["HEAD"]) {
            let tip = self.commit(name).await?.map(|tip| tip.id).unwrap_or_default();
            tips.insert(name.into(), tip.to_string());
        }
        let stamp = |name: String| {
            let path = self.root().join(&name);
            let stamp = path
                .symlink_metadata()
                .map(|file| format!("{} {} {}", file.size(), file.mtime(), file.mtime_nsec()));
            (!files::is_own_output(&path)).then(|| (name, stamp.unwrap_or_default()))
        };
        Ok(Fingerprint {
            files: status.iter().filter_map(|line| stamp(line.get(3..)?.into())).collect(),
            tips,
        })
    }
}
