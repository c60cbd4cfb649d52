//! Which failures on the base keep a run from starting, and what the user can do about each.

use super::{failures::incomparable, obstacle::Obstacle};
use crate::{
    error::Error,
    model::{
        check::{Baseline, CheckRun},
        job::Job,
        judgement::{Fault, Verdict},
        sandbox::SandboxMode,
    },
};

const MAY_NEED_A_KEY: &str = ". If it passes in your checkout, it may need a key or a file that the \
    sandbox keeps from it: name that in `env`, `read` or `write` under [sandbox]";
const MAY_BE_THE_SANDBOX: &str = ". It ran in the sandbox: if it passes in your checkout, give it what it \
    needs with `network`, `env`, `read` or `write` under [sandbox]";

/// A fault of the work's that `base` has too, if that would have kept the run from starting. It
/// has come with other checks, or with another base.
pub fn shared_fault(job: &Job, base: &Baseline, verdict: &Verdict) -> Option<Fault> {
    let Verdict::Failed(faults) = verdict else { return None };
    faults.iter().find_map(|fault| {
        let check = base.run_for(fault.check)?;
        refusal(job, check)?;
        let why = incomparable(check).filter(|_| job.no_new_failures());
        let why =
            why.map(|why| format!(", and a new failure cannot be told from that because {why}"));
        let summary = format!(
            "{}; it fails on the base too{}. Correct `{}` under [checks] in spar.toml and resume \
             with --reload, or have the implementer fix it with --answer",
            fault.summary,
            why.unwrap_or_default(),
            fault.check
        );
        Some(Fault::new(fault.check, summary, fault.detail.clone()))
    })
}

/// Why `job` cannot start, given how one `check` went on its base.
pub fn refusal(job: &Job, check: &CheckRun) -> Option<Error> {
    let error = objection(check, job.options.allow_failing_base, job.no_new_failures())?;
    let doubt = match job.sandbox.mode() {
        _ if check.denial.is_some() => "",
        SandboxMode::Off => "",
        SandboxMode::Light => MAY_NEED_A_KEY,
        SandboxMode::Checks | SandboxMode::All => MAY_BE_THE_SANDBOX,
    };
    let hint = format!("{}{doubt}", error.hint.clone().unwrap_or_default());
    Some(error.hint(hint))
}

fn objection(check: &CheckRun, allow_failing_base: bool, no_new_failures: bool) -> Option<Error> {
    let failure = |hint: String| {
        let message = format!(
            "the checks already fail on the base: {}\n{}",
            check.summary(),
            check.ran.excerpt
        );
        Some(Error::usage(message).hint(hint))
    };
    // A script of the project's may be what the ticket is to add.
    let obstacle = Obstacle::of(check, None, |tool| tool.contains('/'));
    match (obstacle, incomparable(check)) {
        _ if check.ran.passed() => None,
        (Some(missing @ Obstacle::MissingTool(_)), _) => {
            Some(Error::usage(missing.cause(check)).hint(missing.remedy(check)))
        }
        _ if check.kind.is_setup() => Some(setup_failure(check)),
        (Some(Obstacle::Sandbox(_)), None) if no_new_failures => None,
        (Some(denied @ Obstacle::Sandbox(_)), _) => {
            let message = format!("on the base, {}:\n{}", denied.cause(check), check.ran.excerpt);
            Some(Error::usage(message.trim_end()).hint(denied.remedy(check)))
        }
        _ if allow_failing_base => None,
        (Some(obstacle), _) => failure(obstacle.remedy(check)),
        (None, None) if no_new_failures => None,
        (None, Some(why)) if no_new_failures => failure(format!(
            "--no-new-failures could not tell a new failure from this one, because {why}. If the \
             ticket is to fix it, pass --allow-failing-base"
        )),
        (None, _) => failure(format!(
            "to work beside these failures, pass --no-new-failures; if the ticket is to fix them, \
             pass --allow-failing-base; if the command is wrong, set `{}` under [checks] in spar.toml",
            check.kind
        )),
    }
}

pub fn setup_failure(setup: &CheckRun) -> Error {
    let (place, hint) = match &setup.denial {
        Some(denial) => (format!(" in the sandbox, where it cannot {denial}"), denial.remedy()),
        None => (String::new(), format!("fix it, or change {}", setup.setting())),
    };
    Error::usage(format!("{}{place}:\n{}", setup.summary(), setup.ran.excerpt)).hint(hint)
}
