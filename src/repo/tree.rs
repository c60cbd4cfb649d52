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
        let args = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to];
        let output = self.git.call(args).whole().await?;
        let fields: Vec<_> = output.split_terminator('\0').collect();
        let difference = |[header, path]: &[&str; 2]| {
            let new = match header.split(' ').collect::<Vec<_>>()[..] {
                [_, mode, _, id, status] if status != "D" => {
                    Some(Entry { mode: mode.into(), id: id.into() })
                }
                _ => None,
            };
            (path.to_string(), new)
        };
        Ok(fields.as_chunks().0.iter().map(difference).collect())
    }

    /// Every path that differs between two trees. A renamed file counts under both names.
    pub async fn changed(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        Ok(self.differences(from, to).await?.into_iter().map(|(path, _)| path).collect())
    }

    /// The changed paths that `to` has.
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
