//! Coverage: which of the changed lines of source the tests run.
//!
//! The run that decides has measured that, as `ecosystems/coverage` asked it to. So this costs no run.

mod lines;

use self::lines::compare;
use super::{Context, Fact, Phase, Verifier, change::source::changed_source};
use crate::{
    checks::Checked,
    ecosystems::test_files::is_test_input,
    inputs::text::counted,
    model::{
        self,
        coverage::FileCoverage,
        evidence::{ChangedLines, Evidence, listed},
    },
};

pub struct Coverage;

impl Verifier for Coverage {
    const NAME: &str = "coverage";
    const PHASE: Phase = Phase::AfterChecks;
    /// With the files that no test loads.
    type Found = (ChangedLines, Vec<String>);

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        let source = changed_source(cx.repo, cx.terms.base_tree, &cx.files.tree).await?;
        let files = cx.versions(|file| source.contains(&file.path) || file.is_deleted()).await?;
        let mut measured = cx.tests.map(|run| run.coverage.clone()).unwrap_or_default();
        allow_for_programs(cx, &mut measured).await?;
        let lines = compare(&files, &measured, &cx.evidence.stubs);
        let is_unloaded = |path: &String| {
            measured.get(path) == Some(&FileCoverage::Unloaded)
                && lines.uncovered.iter().flatten().any(|place| path_of(place) == path)
        };
        let unloaded = source.into_iter().filter(is_unloaded).collect();
        Ok((lines, unloaded))
    }

    fn record((lines, unloaded): Self::Found, evidence: &mut Evidence) {
        evidence.canary.exercised = (lines.lines_run + lines.lines_not_run > 0)
            .then_some(lines.lines_run > 0 || unloaded.is_empty());
        evidence.canary.unloaded = unloaded;
        evidence.lines = lines;
    }

    fn facts(Evidence { lines, stubs, .. }: &Evidence) -> Vec<Fact> {
        let places = lines.uncovered.iter().flatten().map(|place| shortened(place));
        // A stub has a note of its own.
        let places: Vec<_> =
            places.filter(|place| !stubs.iter().any(|stub| stub == place)).collect();
        let request = (!lines.unentered.is_empty()).then(|| {
            format!(
                "No test enters these new functions: {}. Add a test that calls each for real, and not \
                 through a mock of it, and checks what it does.",
                listed(&lines.unentered)
            )
        });
        let fact = Fact::note("uncovered", "No test runs these changed lines", &places);
        vec![
            Fact { request, ..fact }
                .for_critic("Nothing shows that those lines work, so read them with most care."),
        ]
    }

    fn summary(Evidence { lines, .. }: &Evidence) -> Option<(&'static str, String)> {
        let all = lines.lines_run + lines.lines_not_run;
        let known =
            format!("the tests run {} of {}", lines.lines_run, counted(all, "changed line"));
        let line = match (all, &lines.unmeasured[..]) {
            (0, []) => return None,
            (_, []) => known,
            (0, files) => {
                format!("which changed lines the tests run is not known: {}", listed(files))
            }
            (_, files) => format!("{known}; that is not known of {}", listed(files)),
        };
        Some(("lines", line))
    }
}

/// Go's and Rust's tools do not say when a test starts a program that they cannot watch, so the tests' text must.
async fn allow_for_programs(
    cx: &Context<'_>,
    measured: &mut model::coverage::Coverage,
) -> Checked<()> {
    for (ending, start) in [
        (".go", r#"exec\.Command(Context)?\(|testscript\."#),
        (".rs", r"\.env_clear\(\)|escargot|trybuild"),
    ] {
        let mut own: Vec<_> =
            measured.iter_mut().filter(|(path, _)| path.ends_with(ending)).collect();
        let is_test = |path: &String| path.ends_with(ending) && is_test_input(path);
        if own.is_empty()
            || !cx.repo.files_matching(&cx.files.tree, start).await?.iter().any(is_test)
        {
            continue;
        }
        for (_, file) in &mut own {
            if let FileCoverage::Whole(lines) = file {
                **file = FileCoverage::Partial(std::mem::take(lines));
            }
        }
    }
    Ok(())
}

/// The path in `path:first-last`.
pub fn path_of(place: &str) -> &str {
    place.rsplit_once(':').map_or(place, |(path, _)| path)
}

/// `path:7` for `path:7-7`.
fn shortened(place: &str) -> &str {
    let one_line =
        place.rsplit_once('-').filter(|(start, last)| start.ends_with(&format!(":{last}")));
    one_line.map_or(place, |(start, _)| start)
}
