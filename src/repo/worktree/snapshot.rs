//! Turning the files of a worktree into a tree: all that was changed, and nothing that was not.

use std::path::Path;

use super::Worktree;
use crate::{
    error::Result,
    model::{
        git::{Commit, Snapshot, TreeId},
        work::ATTACHMENTS,
    },
    repo::status::Status,
    untrusted,
};

impl Worktree {
    /// What is there now. HEAD counts as `fallback` if it names no commit.
    pub async fn snapshot(&self, fallback: &Commit) -> Result<Snapshot> {
        self.attachments_folder()?;
        let status = self.read_status("-uall").await?;
        let has_nested = status.untracked.iter().any(|path| path.ends_with('/'));
        let is_covered = (has_nested || !status.hides_nothing) && self.uncover().await?;
        let has_return = |path: &String| has_carriage_return(self.path(), path);
        let unnormalised = match is_covered || status.changed.iter().any(has_return) {
            true => self.unnormalised().await?,
            false => String::new(),
        };
        self.add_all(Some(&status).filter(|_| !is_covered)).await?;
        self.update_index(&["--index-info"], &unnormalised).await?;
        let (tree, head) = tokio::try_join!(self.write_tree(), self.head())?;
        if let Some(head) = head.as_ref().filter(|_| !is_covered) {
            self.amend(self.seen(), |status| Status {
                hides_nothing: true,
                ..status.staged_as(&tree, head)
            });
        }
        Ok(Snapshot { head: head.unwrap_or_else(|| fallback.clone()), tree })
    }

    /// Git looks at every file again, unless it is told the few that the `status` names.
    async fn add_all(&self, status: Option<&Status>) -> Result<()> {
        const MAX_NAMED: usize = 50;
        // In a sparse checkout, an agent may still write anywhere.
        let add: &[_] =
            if self.is_sparse() { &["add", "--all", "--sparse"] } else { &["add", "--all"] };
        let named = status.map(|status| [&status.unstaged[..], &status.untracked].concat());
        let is_exact = |path: &String| !path.contains(char::REPLACEMENT_CHARACTER);
        if let Some(paths) = named
            .filter(|paths| (1..=MAX_NAMED).contains(&paths.len()) && paths.iter().all(is_exact))
        {
            let args = [
                &["--literal-pathspecs"],
                add,
                &["--"],
                &paths.iter().map(String::as_str).collect::<Vec<_>>(),
            ]
            .concat();
            // It refuses some, such as a tracked file in an ignored folder.
            if self.call(&args).succeeds().await? {
                return Ok(());
            }
        }
        self.call(add).run().await
    }

    fn is_sparse(&self) -> bool {
        self.git_file("info/sparse-checkout").is_some()
    }

    /// The tree of the tracked files, if that is no longer the one of `files`.
    pub async fn tracked_changes(&self, files: &Snapshot) -> Result<Option<TreeId>> {
        let status = self.status().await?;
        if status.changed.is_empty() && status.head == files.head.id && files.is_committed() {
            return Ok(None);
        }
        let unnormalised = self.unnormalised().await?;
        self.call(&["add", "--update"]).run().await?;
        self.update_index(&["--index-info"], &unnormalised).await?;
        Ok(Some(self.write_tree().await?).filter(|tree| *tree != files.tree))
    }

    /// The tree of the tracked files, with those new files that git does not ignore and `is_wanted` accepts.
    pub async fn track_new(&self, is_wanted: impl Fn(&str) -> bool) -> Result<TreeId> {
        let new = self.call(&["ls-files", "-z", "--others", "--exclude-standard"]).list().await?;
        let wanted = new.iter().filter(|path| is_wanted(path)).map(|path| format!("{path}\0"));
        self.update_index(&["--add", "--stdin"], &wanted.collect::<String>()).await?;
        self.write_tree().await
    }

    pub(super) async fn write_tree(&self) -> Result<TreeId> {
        self.call(&["write-tree"]).text().await.map(TreeId::new)
    }

    /// Undoes what would hide files from git, and says whether there was any such thing.
    pub(super) async fn uncover(&self) -> Result<bool> {
        let all = ["ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard"];
        let all = self.call(&all).list().await?;
        let tagged = |tag| all.iter().filter_map(move |entry| entry.strip_prefix(tag));
        // Scaffolding tools run `git init`. Git would record such a folder as a link to nowhere.
        let nested: Vec<_> = tagged("? ").filter(|path| path.ends_with('/')).collect();
        for nested in &nested {
            self.move_out(format!("{nested}.git").as_ref(), &self.rescued())?;
        }
        let entry = |path| format!("{path}\0");
        // Under `core.ignoreStat`, an agent's own `git add` marks a file as never changing again.
        let assumed: String = tagged("h ").chain(tagged("s ")).map(entry).collect();
        self.update_index(&["--no-assume-unchanged", "--stdin"], &assumed).await?;
        let is_unexplained =
            |path: &&str| !self.is_sparse() && !Path::new(path).starts_with(ATTACHMENTS);
        let skipped: String =
            tagged("S ").chain(tagged("s ")).filter(is_unexplained).map(entry).collect();
        self.update_index(&["--no-skip-worktree", "--stdin"], &skipped).await?;
        Ok(!(nested.is_empty() && assumed.is_empty() && skipped.is_empty()))
    }

    /// The index's entries for the files that no one has touched, but that `git add` would rewrite
    /// because they were committed with other line endings than their attributes ask for.
    async fn unnormalised(&self) -> Result<String> {
        let changes = self.call(&["diff-files", "-z", "--ignore-submodules"]).list().await?;
        let mut suspects = Vec::new();
        for [change, path] in changes.as_chunks().0 {
            if let [old_mode, mode @ ("100644" | "100755"), blob, _, "M"] =
                change.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
                && old_mode == mode
                && !path.contains(['\n', '"'])
                && has_carriage_return(self.path(), path)
            {
                suspects.push((mode, blob, path));
            }
        }
        if suspects.is_empty() {
            return Ok(String::new());
        }
        let paths: String = suspects.iter().map(|(.., path)| format!("{path}\n")).collect();
        let hash = self.call(&["hash-object", "--no-filters", "--stdin-paths"]);
        let found = hash.input(&paths).text().await?;
        let untouched = suspects.iter().zip(found.lines()).filter(|((_, blob, _), id)| blob == id);
        Ok(untouched.map(|((mode, blob, path), _)| format!("{mode} {blob}\t{path}\0")).collect())
    }

    pub(super) async fn update_index(&self, flags: &[&str], entries: &str) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.call(&[&["update-index", "-z"], flags].concat()).input(entries).run().await
    }
}

fn has_carriage_return(root: &Path, path: &str) -> bool {
    untrusted::read(root, path).is_ok_and(|bytes| bytes.contains(&b'\r'))
}
