//! What a tree holds, and how two trees differ.

use std::collections::BTreeMap;

use super::Repo;
use crate::{
    error::{Error, Result},
    inputs::text,
    model::git::TreeId,
};

pub const FOLDER: &str = "40000";
pub const SUBMODULE: &str = "160000";

#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

impl Repo {
    /// The entries at the top of the tree `id`, by name.
    pub(super) async fn entries_of(&self, id: &str) -> Result<BTreeMap<Vec<u8>, Entry>> {
        let tree = self.objects.read(&format!("{id}^{{tree}}")).await?;
        let entries = tree.and_then(|tree| parse(&tree.bytes, tree.id.len() / 2));
        entries.ok_or_else(|| Error::failure(format!("git cannot read the tree {id}")))
    }

    /// What the tree `id` has at `path`, which may come from an agent.
    pub(super) async fn entry(&self, id: &str, path: &str) -> Result<Option<Entry>> {
        let mut found = Some(Entry { mode: FOLDER.into(), id: id.into() });
        for name in path.split('/').filter(|name| *name != ".") {
            let Some(folder) = found.filter(|entry| entry.mode == FOLDER) else { return Ok(None) };
            found = self.entries_of(&folder.id).await?.remove(name.as_bytes());
        }
        Ok(found)
    }

    /// The text of one file in `tree`, with its line endings as they are.
    pub async fn raw_file(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        let is_file = |entry: &Entry| ![FOLDER, SUBMODULE].contains(&&*entry.mode);
        let Some(file) = self.entry(tree, path).await?.filter(is_file) else { return Ok(None) };
        let blob = self.objects.read(&file.id).await?;
        let blob = blob.ok_or_else(|| Error::failure(format!("git cannot read {tree}:{path}")))?;
        Ok(Some(String::from_utf8_lossy(&blob.bytes).into()))
    }

    /// The text of one file in `tree`.
    pub async fn file(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        Ok(self.raw_file(tree, path).await?.map(|text| text::normalise(&text)))
    }

    /// Each path that differs between two trees, with what `to` has there.
    pub(super) async fn differences(
        &self,
        from: &str,
        to: &str,
    ) -> Result<Vec<(String, Option<Entry>)>> {
        let mut files = BTreeMap::new();
        let mut folders = vec![(Vec::new(), [Some(from.to_owned()), Some(to.to_owned())])];
        while let Some((prefix, ids)) = folders.pop() {
            let mut sides: BTreeMap<_, [Option<Entry>; 2]> = BTreeMap::new();
            for (side, id) in ids.iter().enumerate() {
                let Some(id) = id else { continue };
                for (name, entry) in self.entries_of(id).await? {
                    sides.entry(name).or_default()[side] = Some(entry);
                }
            }
            for (name, mut pair) in sides.into_iter().filter(|(_, [old, new])| old != new) {
                let path = [&prefix[..], &name].concat();
                // A path may be a folder on one side, and a file on the other.
                let take = |side: &mut Option<Entry>| side.take_if(|entry| entry.mode == FOLDER);
                let inner = pair.each_mut().map(|side| take(side).map(|folder| folder.id));
                if inner != [None, None] {
                    folders.push(([&path[..], b"/"].concat(), inner));
                }
                if let [Some(_), new] | [None, new @ Some(_)] = pair {
                    files.insert(path, new);
                }
            }
        }
        Ok(files
            .into_iter()
            .map(|(path, new)| (String::from_utf8_lossy(&path).into(), new))
            .collect())
    }

    /// Every path that differs between two trees. A renamed file counts under both names.
    pub async fn changed(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        Ok(self.differences(from, to).await?.into_iter().map(|(path, _)| path).collect())
    }

    /// Those of them that `to` has.
    pub async fn written(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        let all = self.differences(from, to).await?.into_iter();
        Ok(all.filter_map(|(path, new)| new.and(Some(path))).collect())
    }
}

/// Each entry is a mode, a space, a name, a zero byte, and `width` bytes of id.
fn parse(mut bytes: &[u8], width: usize) -> Option<BTreeMap<Vec<u8>, Entry>> {
    let mut entries = BTreeMap::new();
    while !bytes.is_empty() {
        let (head, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == 0)?);
        let (mode, name) = head.split_at(head.iter().position(|&byte| byte == b' ')?);
        let (id, rest) = rest[1..].split_at_checked(width)?;
        // Some old tools wrote a zero before a folder's mode.
        let mode = str::from_utf8(mode).ok()?.trim_start_matches('0').into();
        entries.insert(name[1..].into(), Entry { mode, id: data_encoding::HEXLOWER.encode(id) });
        bytes = rest;
    }
    Some(entries)
}
