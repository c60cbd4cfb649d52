//! Silenced checks: comments and settings that turn a check off or loosen it.
//!
//! Both are undone, and the checks run again. If a check that had failed then fails once more, it was
//! silenced and not fixed, which is an objection. All else is a note.

mod comments;
mod settings;

use std::collections::BTreeMap;

use self::comments::Undoing;
use super::{Context, Fact, Flag, Phase, Remedy, Verifier, Weight, change::versions::versions};
use crate::{
    checks::{Checked, Trial},
    ecosystems::source::{is_code, is_source},
    macros::regex,
    model::{
        check::{Check, CheckKind},
        diff::Versions,
        evidence::{Evidence, Silencing, Status},
        git::TreeId,
        job::JobKind,
        mail::OLD_SETTINGS,
        stop::StopReason,
    },
};

const REMEDY: Remedy = Remedy {
    subject: "silenced checks",
    suggestion: "Undo each of these, and fix what the check then reports. One may stay only if the ticket asks \
                 for it, or if the check is wrong about that very line.",
    reason: |places| StopReason::Other(format!("a failing check was silenced: {places}")),
    flag: Flag::Allow,
};

pub struct Silenced;

impl Verifier for Silenced {
    const NAME: &str = "silenced";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = Silencing;

    async fn verify(cx: &Context<'_>) -> Checked<Silencing> {
        let checks = cx.job.required_checks();
        let since_base = changed_since(cx, cx.terms.base_tree, &checks).await?;
        let in_source: Vec<_> =
            since_base.iter().filter(|file| is_source(&file.path)).cloned().collect();
        let mut found =
            Silencing { silenced: comments::undo(&in_source).0, ..Silencing::default() };
        if !cx.has_passed() {
            return Ok(found);
        }
        for (kind, tree) in once_failing(cx) {
            let files = changed_since(cx, &tree, &checks).await?;
            let (mut places, mut undoing) = comments::undo(&files);
            let settings = settings::undo(&files, &checks);
            places.extend(settings.0);
            undoing.extend(settings.1);
            let own: Vec<_> = checks
                .iter()
                .filter(|(own, _)| *own == kind || own.is_preparation())
                .cloned()
                .collect();
            if fails(cx, &undoing, &own).await? {
                found.silenced_failures.extend(places);
            }
        }
        let (paths, undoing) = settings::undo(&since_base, &checks);
        if paths.iter().any(|path| !found.silenced_failures.contains(path)) {
            let is_for_lint = paths.iter().all(|path| settings::is_for_lint(path));
            let own: Vec<_> = checks
                .iter()
                .filter(|(kind, _)| !(is_for_lint && kind.runs_tests()))
                .cloned()
                .collect();
            // A linter may be part of the test command.
            let own =
                if own.iter().any(|(kind, _)| *kind == CheckKind::Lint) { own } else { checks };
            if fails(cx, &undoing, &own).await? {
                found.silenced.extend(paths);
            }
        }
        found.silenced.extend(found.silenced_failures.clone());
        for places in [&mut found.silenced, &mut found.silenced_failures] {
            places.sort();
            places.dedup();
        }
        Ok(found)
    }

    fn record(found: Silencing, evidence: &mut Evidence) {
        evidence.silencing = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let Silencing { silenced, silenced_failures } = &evidence.silencing;
        let (comments, settings): (Vec<_>, Vec<_>) = silenced
            .iter()
            .filter(|place| !silenced_failures.contains(place))
            .partition(|place| regex!(r":\d+$").is_match(place));
        let text = "A check failed, and passes only because of these comments or settings";
        vec![
            Fact::new(Weight::Objection(&REMEDY), "silenced_failures", text, silenced_failures),
            Fact::note("silenced", "These new comments turn a check off", &comments),
            Fact::note(
                "silenced",
                "A check fails with the base's version of these settings",
                &settings,
            ),
        ]
    }
}

/// Each check that has failed in this run or on its base, and the tree that it first failed on.
fn once_failing(cx: &Context<'_>) -> BTreeMap<CheckKind, TreeId> {
    let is_run = !matches!(cx.job.kind, JobKind::Verify(_));
    let passes = |kind| {
        cx.evidence.checks.iter().any(|check| check.name == kind && check.status == Status::Passed)
    };
    let on_base = cx.terms.base.failures().filter(|run| is_run && passes(run.kind));
    let mut all = cx.seen.checks.clone();
    all.extend(on_base.map(|run| (run.kind, cx.terms.base_tree.clone())));
    all.retain(|kind, _| !kind.is_setup());
    all
}

async fn changed_since(
    cx: &Context<'_>,
    tree: &TreeId,
    checks: &[Check],
) -> Checked<Vec<Versions>> {
    let is_wanted = |path: &str| is_code(path) || settings::may_matter(path, checks);
    Ok(versions(cx.repo, tree, &cx.files.tree, |file| !file.is_generated && is_wanted(&file.path))
        .await?)
}

/// Whether one of `checks` finds fault with the work after `undoing`. One that cannot run finds none.
async fn fails(cx: &Context<'_>, undoing: &Undoing, checks: &[Check]) -> Checked<bool> {
    if undoing.is_empty() {
        return Ok(false);
    }
    let edits: Vec<_> =
        undoing.iter().map(|(path, text)| (path.clone(), text.as_deref())).collect();
    let files = cx.files.with_tree(cx.repo.edit_tree(&cx.files.tree, &edits).await?);
    let trial =
        Trial { probe: Some(OLD_SETTINGS), budget: cx.terms.budget, ..Trial::new(&files, checks) };
    let failures = cx.checker.confirm(trial, Some(cx.terms.base)).await?.failures;
    let mut runs = failures.iter().map(|failure| &failure.run);
    Ok(runs.any(|run| !run.kind.is_setup() && run.missing_tool.is_none() && !run.ran.timed_out()))
}
