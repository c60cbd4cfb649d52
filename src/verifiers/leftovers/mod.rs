//! Looking through a change for what belongs on no branch.

mod kinds;

use self::kinds::{conflict_marker, has_conflict_marker, leaves, may_be_large};
use crate::{
    checks::Checker,
    error::Result,
    inputs::text,
    model::{
        diff::FileDiff,
        git::TreeId,
        leftover::{Leftover, LeftoverKind, MAX_FILE},
        settings::Protection,
    },
    repo::Sighting,
};

/// Only those that the change from `base` to `tree` brings.
pub async fn find(
    checker: &Checker,
    base: &TreeId,
    tree: &TreeId,
    protection: &Protection,
) -> Result<Vec<Leftover>> {
    let files = checker.repo.file_diffs(base, tree).await?;
    let mut found = Vec::new();
    for Sighting { file, name } in checker.repo.secrets_in_change(base, tree).await? {
        let secret = LeftoverKind::Secret { variable: name };
        found.extend(file.map(|(path, line)| (path, Some(line), secret)));
    }
    for file in &files {
        if let Some(line) = conflict_marker(file) {
            // A file that shows markers on purpose may show more.
            let old = checker.repo.raw_file(base, file.old_path.as_ref().unwrap_or(&file.path));
            if !old.await?.is_some_and(|old| has_conflict_marker(&old)) {
                found.push((file.path.clone(), Some(line), LeftoverKind::ConflictMarker));
            }
        }
    }
    // A link that is only moved may leave from its new place, and its patch does not show that.
    let may_be_link = |file: &&FileDiff| file.is_link() || file.old_path.is_some();
    let paths = files.iter().filter(may_be_link).map(|file| file.path.clone());
    for path in checker.repo.links(tree, &paths.collect()).await? {
        let target =
            checker.repo.raw_file(tree, &path).await?.filter(|target| leaves(&path, target));
        found.extend(target.map(|target| {
            (path, None, LeftoverKind::Link { target: text::headline(&target, 200) })
        }));
    }
    let suspects = files.iter().filter(|file| may_be_large(file)).map(|file| file.path.clone());
    let sizes = checker.repo.sizes(tree, &suspects.collect()).await?.into_iter();
    let large = sizes.filter(|(bytes, _)| *bytes > MAX_FILE);
    found.extend(large.map(|(bytes, path)| (path, None, LeftoverKind::LargeFile { bytes })));
    let leftover = |(path, line, kind): (String, _, _)| Leftover {
        allowed: protection.allows(&path),
        path,
        line,
        kind,
    };
    Ok(found.into_iter().map(leftover).collect())
}
