//! Reading the diff between two trees, file by file.

use std::{collections::BTreeSet, sync::Arc};

use super::{Repo, call::CUT, objects::ATTRIBUTES_FROM};
use crate::{
    error::{Error, Result},
    model::{diff::FileDiff, git::TreeId},
};

impl Repo {
    /// With the attributes of `from`, so that the change cannot hide its own files.
    pub async fn diff(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        Ok(self
            .counts_and_patch(from, to)
            .await?
            .split_once("\0\0")
            .map_or(CUT, |(_, patch)| patch)
            .into())
    }

    /// An empty entry ends the counts.
    async fn counts_and_patch(&self, from: &TreeId, to: &TreeId) -> Result<Arc<str>> {
        let call = self.git.diff_tree(&["-p", "-M", "-z", "--numstat"], from, to);
        let read = async {
            let text = call.env(ATTRIBUTES_FROM, &**from).exact().await?;
            Ok(if text.is_empty() { "\0\0".into() } else { text.into() })
        };
        self.last_diff.get([from.clone(), to.clone()], read).await
    }

    /// If the diff is over the limit, its largest files.
    pub async fn oversized(&self, from: &TreeId, to: &TreeId) -> Result<Option<Vec<String>>> {
        if !self.diff(from, to).await?.ends_with(CUT) {
            return Ok(None);
        }
        let changed: BTreeSet<_> = self.changed(from, to).await?.into_iter().collect();
        let mut sizes =
            [self.sizes(from, &changed).await?, self.sizes(to, &changed).await?].concat();
        sizes.sort();
        let largest =
            sizes.iter().rev().take(5).map(|(size, path)| format!("{path} ({} KiB)", size >> 10));
        Ok(Some(largest.collect()))
    }

    /// The bytes of each of `paths` that `tree` has.
    pub async fn sizes(
        &self,
        tree: &TreeId,
        paths: &BTreeSet<String>,
    ) -> Result<Vec<(u64, String)>> {
        let size =
            |(fields, path): (String, _)| Some((fields.rsplit(' ').next()?.parse().ok()?, path));
        Ok(self.entries(tree, paths).await?.into_iter().filter_map(size).collect())
    }

    /// Those of `paths` that are symbolic links in `tree`.
    pub async fn links(&self, tree: &TreeId, paths: &BTreeSet<String>) -> Result<Vec<String>> {
        let entries = self.entries(tree, paths).await?.into_iter();
        Ok(entries
            .filter(|(fields, _)| fields.starts_with("120000"))
            .map(|(_, path)| path)
            .collect())
    }

    /// What `ls-tree` says of each of `paths`, from its mode to its size.
    async fn entries(
        &self,
        tree: &TreeId,
        paths: &BTreeSet<String>,
    ) -> Result<Vec<(String, String)>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let all = self.git.call(["ls-tree", "-r", "-l", "-z", tree]).list().await?;
        let wanted = all
            .iter()
            .filter_map(|entry| entry.split_once('\t'))
            .filter(|(_, path)| paths.contains(*path));
        Ok(wanted.map(|(fields, path)| (fields.into(), path.into())).collect())
    }

    /// The text files of `tree` that have a line which matches the extended regular expression `pattern`.
    pub async fn files_matching(&self, tree: &TreeId, pattern: &str) -> Result<Vec<String>> {
        let found =
            self.git.call(["grep", "-I", "-l", "-z", "-E", "-e", pattern, tree]).maybe().await?;
        let names = found.iter().flat_map(|found| found.split_terminator('\0'));
        Ok(names.filter_map(|name| Some(name.split_once(':')?.1.into())).collect())
    }

    pub async fn file_diffs(&self, from: &TreeId, to: &TreeId) -> Result<Vec<FileDiff>> {
        self.last_files.get([from.clone(), to.clone()], self.read_file_diffs(from, to)).await
    }

    async fn read_file_diffs(&self, from: &TreeId, to: &TreeId) -> Result<Vec<FileDiff>> {
        let (both, generated) =
            tokio::try_join!(self.counts_and_patch(from, to), self.generated(from, to))?;
        let Some((counts, whole)) = both.split_once("\0\0").filter(|_| !both.ends_with(CUT)) else {
            return Err(Error::usage("the diff is larger than 32 MiB")
                .hint("review it as several smaller ranges"));
        };
        let mut patches = patches(whole).into_iter();
        let mut counts = counts.split_terminator('\0').map(String::from);
        let mut files = Vec::new();
        while let Some(count) = counts.next() {
            let mut fields = count.splitn(3, '\t');
            let [added, removed] = [(); 2].map(|()| fields.next()?.parse::<usize>().ok());
            let size = added.zip(removed).map(|(added, removed)| added + removed);
            let (old_path, path) = match fields.next() {
                Some("") | None => (counts.next(), counts.next().unwrap_or_default()),
                Some(path) => (None, path.into()),
            };
            files.push(FileDiff {
                is_generated: generated.contains(&path),
                path,
                old_path,
                patch: patches.next().unwrap_or_default(),
                size,
                ..FileDiff::default()
            });
        }
        Ok(files)
    }

    /// The changed paths that the project's attributes call generated.
    async fn generated(&self, from: &TreeId, to: &TreeId) -> Result<BTreeSet<String>> {
        let changed = self.changed(from, to).await?;
        let paths: String = changed.iter().map(|path| format!("{path}\0")).collect();
        let check = self.git.call(["check-attr", "-z", "--stdin", "linguist-generated"]);
        let answers = check.env(ATTRIBUTES_FROM, &**from).input(&paths).list().await?;
        let marked =
            answers.chunks_exact(3).filter(|answer| matches!(answer[2].as_str(), "set" | "true"));
        Ok(marked.map(|answer| answer[0].clone()).collect())
    }
}

/// One for each file. A file that changed its type has two headers, which are alike.
fn patches(whole: &str) -> Vec<String> {
    let mut patches: Vec<String> = Vec::new();
    for line in whole.split_inclusive('\n') {
        match patches.last_mut() {
            Some(last) if !line.starts_with("diff --git ") || last.starts_with(line) => {
                last.push_str(line);
            }
            _ => patches.push(line.into()),
        }
    }
    patches
}
