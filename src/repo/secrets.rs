//! Searching git's objects for the known secrets. Each is read whole, whatever its size or attributes.

use std::{collections::HashMap, fs::File, io::Read, path::PathBuf};

use spar_actors::secrets::{self, Search, Secret, Secrets, redact};

use super::{Repo, tree::SUBMODULE};
use crate::{
    error::{Context, Error, Result},
    files,
    macros::regex,
    model::git::{Commit, TreeId},
};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// Where a secret is.
#[derive(Debug, PartialEq)]
pub struct Sighting {
    /// `None` for a commit's message or a file's name.
    pub file: Option<(String, u32)>,
    /// The name of the secret's variable or setting.
    pub name: String,
}

impl Repo {
    /// Reads the secrets in the checkout's `copies`. They are then kept out of all that this process does.
    pub fn learn_secrets(&self, copies: &[PathBuf]) -> Result<()> {
        let faults = copies.iter().filter_map(|path| {
            let file = self.root().join(path);
            match files::read_start(&file).cannot_at("look for secrets in", &file) {
                Ok(bytes) => secrets::learn(secrets::in_file(&path.to_string_lossy(), &bytes)),
                Err(error) => return Some(error),
            }
            None
        });
        Error::gather(faults.collect()).map_err(|error| {
            error.hint(
                "put it back, or take it out of `copy` under [paths] and resume with --reload",
            )
        })
    }

    /// The secrets in the files that `tree` changes. A value that `base` has too is no secret.
    pub async fn secrets_in_change(&self, base: &TreeId, tree: &TreeId) -> Result<Vec<Sighting>> {
        let known = secrets::known();
        if known.all().is_empty() {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for (path, entry) in self.differences(base, tree).await? {
            let Some(entry) = entry.filter(|entry| entry.mode != SUBMODULE) else { continue };
            let mut in_name = known.search();
            in_name.push(path.as_bytes());
            let all = [in_name.finish(), self.secrets_in_object(&known, &entry.id).await?].concat();
            found
                .extend(all.into_iter().map(|(secret, line)| (secret, Some((path.clone(), line)))));
        }
        self.not_in(&[base], found).await
    }

    /// The secrets in each commit that leads to `tip` and to none of `published`, with its message and its files.
    pub async fn secrets_in_commits(
        &self,
        tip: &Commit,
        published: &[Commit],
    ) -> Result<Vec<Sighting>> {
        let known = secrets::known();
        if known.all().is_empty() {
            return Ok(Vec::new());
        }
        // Without paths, since an agent chose those and one could pass for another line.
        let all = self.rev_list(&["--objects", "--no-object-names"], tip, published).await?;
        let mut found = Vec::new();
        for id in all.lines() {
            let secrets = self.secrets_in_object(&known, id).await?;
            found.extend(secrets.into_iter().map(|(secret, line)| (secret, id, line)));
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let named = self.rev_list(&["--objects"], tip, published).await?;
        let paths: HashMap<_, _> = named.lines().filter_map(|line| line.split_once(' ')).collect();
        let placed = found.into_iter().map(|(secret, id, line)| {
            let path = paths.get(id).filter(|path| !path.is_empty());
            (secret, path.map(|&path| (path.to_owned(), line)))
        });
        let trees: Vec<_> = published.iter().map(|commit| &commit.tree).collect();
        self.not_in(&trees, placed.collect()).await
    }

    async fn secrets_in_object<'a>(
        &self,
        known: &'a Secrets,
        id: &str,
    ) -> Result<Vec<(&'a Secret, usize)>> {
        let take = |(search, pointer): &mut (Search, String), part: &[u8]| {
            search.push(part);
            if part.starts_with(LFS_POINTER) {
                *pointer = String::from_utf8_lossy(part).into();
            }
        };
        let read = self.objects.fold(id, || (known.search(), String::new()), take).await?;
        let (_, (search, pointer)) =
            read.ok_or_else(|| Error::failure(format!("git cannot read the object {id}")))?;
        let mut found = search.finish();
        if let Some(oid) = regex!(r"(?m)^oid sha256:([0-9a-f]{64})$").captures(&pointer) {
            found.extend(self.secrets_in_lfs(known, &oid[1]).await?);
        }
        Ok(found)
    }

    /// Git LFS uploads this file beside the push that has its pointer.
    async fn secrets_in_lfs<'a>(
        &self,
        known: &'a Secrets,
        oid: &str,
    ) -> Result<Vec<(&'a Secret, usize)>> {
        let store = self.common.join(self.settings().await?.get("lfs.storage").unwrap_or("lfs"));
        let path = store.join("objects").join(&oid[..2]).join(&oid[2..4]).join(oid);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let mut file = File::open(&path).cannot_at("read", &path)?;
        let mut search = known.search();
        let mut part = vec![0; 1 << 20];
        while let size @ 1.. = file.read(&mut part).cannot_at("read", &path)? {
            search.push(&part[..size]);
            tokio::task::yield_now().await;
        }
        Ok(search.finish())
    }

    /// Those of `found` whose values no file of `trees` has.
    async fn not_in(
        &self,
        trees: &[&TreeId],
        found: Vec<(&Secret, Option<(String, usize)>)>,
    ) -> Result<Vec<Sighting>> {
        let mut sightings = Vec::new();
        let mut is_public = HashMap::new();
        for (secret, file) in found {
            if !is_public.contains_key(&secret.value) {
                is_public.insert(&secret.value, self.has_value(trees, &secret.value).await?);
            }
            if !is_public[&secret.value] {
                let file = file.map(|(path, line)| (redact(path), line as u32));
                sightings.push(Sighting { file, name: secret.name.clone() });
            }
        }
        Ok(sightings)
    }

    async fn has_value(&self, trees: &[&TreeId], value: &[u8]) -> Result<bool> {
        let is_line = |text: &&str| !text.contains(['\0', '\n']) && !trees.is_empty();
        let Some(text) = str::from_utf8(value).ok().filter(is_line) else { return Ok(false) };
        // On stdin, where no list of processes shows it.
        let grep = ["grep", "--quiet", "--no-recurse-submodules", "--fixed-strings", "-f", "-"];
        let grep = self.git.call(grep.into_iter().chain(trees.iter().map(|tree| &***tree)));
        Ok(grep.input(text).maybe().await?.is_some())
    }
}
