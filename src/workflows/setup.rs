//! `spar init --agent`: the implementer proposes the checks, and the lead tries them in a fresh clone.

use spar_mailbox_schemas::{
    Address, SetupFailure, SetupProposal, SetupRequest, roles::Implementer,
};

use super::{Services, ask::ask};
use crate::{
    checks::{Checker, Settings, Trial, failures::incomparable, obstacle::Obstacle},
    ecosystems::rewrites,
    journal::Done,
    model::{
        check::{Baseline, CheckKind, CheckRun},
        evidence::listed,
        git::Snapshot,
        job::Job,
        mail::NO_FILES,
        sandbox::SandboxMode,
        service,
        settings::Checks,
        state::RunState,
        step::StepPath,
        stop::{Flow, Halt},
    },
    team::{TurnContext, WriteScope},
    worktrees::WorktreeId,
};

/// The first, and one more for each of the three failures that go back.
const PROPOSALS: usize = 4;
/// The agent is told which of these the machine has, since it may have no shell.
const PROGRAMS: &str = "python3 uv poetry node npm pnpm yarn bun deno cargo go java mvn gradle ruby bundle php \
    composer dotnet mix make just cmake docker podman initdb redis-server mysqld mongod chromium";

/// If it succeeds, the run's last proposal is the one that passed.
pub async fn setup(cx: &Services, run: &mut RunState, current: &SetupProposal) -> Flow<()> {
    let mut failures: Vec<SetupFailure> = Vec::new();
    for number in 1..=PROPOSALS {
        let path = StepPath::new("setup").join(number);
        let mut context = TurnContext::writer(&cx.job, run, WriteScope::Nothing);
        context.briefing.facts = machine(&cx.job);
        let request = SetupRequest { current: current.clone(), failures: failures.clone() };
        let (proposal, _) = ask(cx, &path, &Implementer, context, request).await?;
        // What it tried in its checkout is no one's work.
        cx.worktrees.free(WorktreeId::Main)?;
        let summary = proposal.summary.as_deref().unwrap_or("it gave no reason");
        if proposal.test.as_ref().is_none_or(|test| test.trim().is_empty()) {
            return Err(Halt::stuck(format!("the agent found no way to run the tests: {summary}")));
        }
        let id = cx.steps.id(path.join("try"), &proposal);
        let tried = async { objection(cx, &run.work.files, &proposal).await.map(Done::quiet) };
        let Some(why) = cx.steps.run::<Option<String>>(&id, tried).await? else { return Ok(()) };
        let headline = why.lines().next().unwrap_or_default().trim_end_matches(':');
        cx.steps.announce(&path, &Address::Lead, format!("that will not do: {headline}")).await?;
        failures.push(SetupFailure { proposal, why });
    }
    let last = failures.pop().map(|failure| failure.why).unwrap_or_default();
    Err(Halt::stuck(format!("none of {PROPOSALS} proposals passed. With the last, {last}")))
}

fn machine(job: &Job) -> Vec<String> {
    let (found, missing): (Vec<_>, Vec<_>) =
        PROGRAMS.split_whitespace().partition(|name| which::which(name).is_ok());
    let mut facts = vec![format!(
        "It runs {}. On PATH: {}. Not on PATH: {}.",
        std::env::consts::OS,
        found.join(", "),
        missing.join(", ")
    )];
    if nix::unistd::geteuid().is_root() {
        facts.push("Commands run as root, which some servers refuse.".into());
    }
    match job.sandbox.mode() {
        SandboxMode::Off => {}
        SandboxMode::Light => {
            facts.push("Commands run in a sandbox, with none of the user's keys.".into());
        }
        SandboxMode::Checks | SandboxMode::All => facts.push(format!(
            "Commands run in a sandbox, with none of the user's files or keys.{}",
            if job.sandbox.network { "" } else { " Only `setup` has the network." }
        )),
    }
    if job.no_new_failures() {
        facts.push("The user lets tests that fail today go on failing, so leave those in.".into());
    }
    facts
}

/// Why `proposal` will not do, if it will not.
async fn objection(
    cx: &Services,
    files: &Snapshot,
    proposal: &SetupProposal,
) -> Flow<Option<String>> {
    let checks = cx.job.checks.with_proposal(proposal).without_blanks();
    let services = service::with_proposal(&cx.job.services, proposal);
    if let Some(why) =
        service::mistake(&services).or(checks.check_globs().err().map(|it| it.message))
    {
        return Ok(Some(why));
    }
    if checks.lint.as_deref().is_some_and(rewrites) {
        return Ok(Some("`lint` changes files; give a form that only checks them".into()));
    }
    let settings = Settings { checks: checks.clone(), services, ..Settings::of(&cx.job) };
    let base = in_fresh_clone(cx, settings).await?.baseline(files, &checks.in_order()).await?;
    if let Some(why) = failure(&base, cx.job.no_new_failures()) {
        return Ok(Some(why));
    }
    if base.tests().is_none() {
        if passes_on_nothing(cx, files, checks.test.unwrap_or_default()).await? {
            return Ok(Some(
                "`test` runs no tests: it passes even with the project's files gone".into(),
            ));
        }
        let text = "spar cannot read results per test from this command, so a pass rests on its exit code.";
        cx.recorder.warn(text).await?;
    }
    if !base.rewritten.is_empty() {
        cx.recorder.warn(format!("These checks rewrite {}.", listed(&base.rewritten))).await?;
    }
    Ok(None)
}

/// Nothing that an earlier proposal installed may help this one.
async fn in_fresh_clone(cx: &Services, settings: Settings) -> Flow<Checker> {
    let clean = cx.worktrees.get(WorktreeId::Check);
    clean.remove().await?;
    Ok(cx.checker.with_settings(settings, clean))
}

/// What is wrong with the results of a proposal's checks.
fn failure(base: &Baseline, may_fail: bool) -> Option<String> {
    let has_failed = |run: &&CheckRun| !run.ran.passed() || run.failed_tests().next().is_some();
    let is_excused = |run: &CheckRun| may_fail && incomparable(run).is_none();
    let Some(run) = base.runs.iter().filter(has_failed).find(|run| !is_excused(run)) else {
        let counts = base.tests()?.counts();
        return (counts.passed == 0).then(|| format!("`test` runs no test that passes: {counts}"));
    };
    let cause = Obstacle::of(run, None, |_| false).map_or(run.summary(), |it| it.cause(run));
    let failed = Vec::from_iter(run.failed_tests().cloned());
    let failed =
        (!failed.is_empty()).then(|| format!(", and these tests fail: {}", listed(&failed)));
    Some(format!("{cause}{}:\n{}", failed.unwrap_or_default(), run.ran.excerpt))
}

/// Whether `test` passes with only the files that it names. An exit code alone does not show that it tests anything.
async fn passes_on_nothing(cx: &Services, files: &Snapshot, test: String) -> Flow<bool> {
    let nothing = cx.repo.empty_tree().await?;
    let is_named =
        |path: &str| test.split_whitespace().any(|word| word.trim_start_matches("./") == path);
    let files = files.with_tree(cx.repo.blend(&nothing, &files.tree, is_named).await?);
    let settings = Settings {
        checks: Checks::default(),
        services: Default::default(),
        ..Settings::of(&cx.job)
    };
    let checks = [(CheckKind::Test, test)];
    let trial = Trial { probe: Some(NO_FILES), ..Trial::new(&files, &checks) };
    Ok(in_fresh_clone(cx, settings).await?.probe(trial, None).await?.failures.is_empty())
}

#[cfg(test)]
mod tests {
    use spar_actors::process::Ending;

    use super::*;
    use crate::checks::failures::Failure;

    #[test]
    fn a_proposal_must_pass_and_run_tests() {
        for (code, results, may_fail, expected) in [
            (0, Some("a, ~b"), false, ""),
            (0, None, false, ""),
            (0, Some("~a"), false, "runs no test that passes"),
            (0, Some(""), false, "runs no test that passes"),
            (0, Some("a, -b"), false, "these tests fail: b"),
            (1, Some("a, -b"), true, ""),
            (1, Some("-b"), true, "runs no test that passes"),
            (1, None, true, "exited with code 1"),
        ] {
            let mut run = Failure::of(results).run;
            run.ran.ending = Ending::Exited(code);
            let base = Baseline { runs: vec![run], ..Baseline::default() };
            let found = failure(&base, may_fail).unwrap_or_default();
            assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{found}");
        }
    }
}
