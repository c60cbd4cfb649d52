//! Leftovers: what belongs on no branch, such as a secret or a conflict marker.

mod kinds;

use spar_actors::secrets::redacted;

use self::kinds::{conflict_marker, has_conflict_marker, leaves, may_be_large};
use super::{Context, Fact, Flag, Phase, Remedy, Verifier, Weight};
use crate::{
    checks::Checked,
    error::Result,
    inputs::text,
    model::{
        diff::FileDiff,
        evidence::Evidence,
        git::TreeId,
        leftover::{Leftover, LeftoverKind, MAX_FILE},
        settings::Protection,
        stop::StopReason,
    },
    repo::{Repo, Sighting},
};

const REMEDY: Remedy = Remedy {
    subject: "leftovers",
    suggestion: "Take each out. Read a secret from the environment or make one up, resolve a conflict, \
                 remove a link, and commit what generates a large file in its place.",
    reason: StopReason::Leftovers,
    flag: Flag::Allow,
};

pub struct Leftovers;

impl Verifier for Leftovers {
    const NAME: &str = "leftovers";
    const PHASE: Phase = Phase::BeforeChecks;
    type Found = Vec<Leftover>;

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let tree = &cx.files.tree;
        let mut found = find(cx.repo, cx.terms.base_tree, tree, &cx.job.protection).await?;
        let mut shown: Vec<_> =
            cx.evidence.leftovers.iter().filter(|one| one.is_secret()).collect();
        // Permission to edit a path does not cover a secret there, unless the user had been shown it.
        for one in found.iter_mut().filter(|one| one.is_secret() && cx.job.branch.is_some()) {
            one.allowed &= shown.iter().any(|old| old.allowed && old.is_same(one));
        }
        // A secret stays known while its file is unchanged, since a resumed run may lack the variable.
        shown.retain(|old| !found.iter().any(|now| now.is_same(old)));
        if let Some(last) = cx.last_tree.filter(|_| !shown.is_empty()) {
            let changed = cx.repo.changed(last, tree).await?;
            shown.retain(|old| !changed.iter().any(|path| redacted(path) == old.path));
            found.extend(shown.into_iter().cloned());
        }
        Ok(found)
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.leftovers = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let (allowed, forbidden): (Vec<_>, Vec<_>) =
            evidence.leftovers.iter().partition(|one| one.allowed);
        vec![
            Fact::new(Weight::Fault(&REMEDY), "leftovers", "These belong on no branch", &forbidden),
            Fact::note("allowed_leftovers", "These are there with the user's permission", &allowed),
        ]
    }
}

/// The leftovers that the change from `base` to `tree` brings.
async fn find(
    repo: &Repo,
    base: &TreeId,
    tree: &TreeId,
    protection: &Protection,
) -> Result<Vec<Leftover>> {
    let files = repo.file_diffs(base, tree).await?;
    let mut found = Vec::new();
    for Sighting { file, name } in repo.secrets_in_change(base, tree).await? {
        let secret = LeftoverKind::Secret { variable: name };
        found.extend(file.map(|(path, line)| (path, Some(line), secret)));
    }
    for file in &files {
        if let Some(line) = conflict_marker(file) {
            // A file that shows markers on purpose may show more.
            let old = repo.raw_file(base, file.old_path.as_ref().unwrap_or(&file.path));
            if !old.await?.is_some_and(|old| has_conflict_marker(&old)) {
                found.push((file.path.clone(), Some(line), LeftoverKind::ConflictMarker));
            }
        }
    }
    // A link that is only moved may leave from its new place, and its patch does not show that.
    let may_be_link = |file: &&FileDiff| file.is_link() || file.old_path.is_some();
    let paths = files.iter().filter(may_be_link).map(|file| file.path.clone());
    for path in repo.links(tree, &paths.collect()).await? {
        let target = repo.raw_file(tree, &path).await?.filter(|target| leaves(&path, target));
        found.extend(target.map(|target| {
            (path, None, LeftoverKind::Link { target: text::headline(&target, 200) })
        }));
    }
    let suspects = files.iter().filter(|file| may_be_large(file)).map(|file| file.path.clone());
    let sizes = repo.sizes(tree, &suspects.collect()).await?.into_iter();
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
