//! The questions that are put to the user before any code is written.

use std::fmt::Write;

use spar_mailbox_schemas::{Finding, Mode};

use super::gate::Gate;
use crate::{
    inputs::{
        plan::Plan,
        text::{counted, headline},
    },
    lead::{Flow, Halt, Run, progress::Progress},
    macros::regex,
};

/// How many lines of the plan are quoted for each finding.
const QUOTED: usize = 12;

pub fn choose_change(run: &Run, progress: &Progress) -> Flow<()> {
    run.job.binding_change(&progress.guidance).map(drop).map_err(|names| {
        let names: Vec<_> = names.into_iter().map(String::as_str).collect();
        Halt::Question {
            reason: "several OpenSpec changes are active".into(),
            question: format!(
                "Which OpenSpec change does this work belong to: {}, or none?",
                names.join(", ")
            ),
        }
    })
}

/// The critic reads the user's own plan once. It is theirs, so its faults go to them, and not to the implementer.
pub async fn read_plan(run: &Run, progress: &mut Progress) -> Flow<()> {
    let state = progress.gate(Mode::Plan);
    // Findings are still open at the start of a segment only if the user has answered them.
    if !state.open.is_empty() {
        let findings = std::mem::take(&mut state.open);
        state.notes.extend(findings.clone());
        state.overruled = true;
        let asked = question(progress.work.plan.as_deref().unwrap_or_default(), &findings);
        if let Some(answer) = progress.guidance.last_mut() {
            *answer = format!("The question was:\n{asked}\n\nThe answer:\n{answer}");
        }
        return Ok(());
    }
    let fact = "The user wrote this plan, and it will be carried out as it stands. Anything that \
                it contradicts itself on, and any defect that it would force on a worker, goes to \
                them.";
    let findings = Gate::new(run, progress, Mode::Plan).review_once(vec![fact.into()]).await?;
    if findings.is_empty() {
        return Ok(());
    }
    let reason =
        format!("the pre-flight review found {} in the plan", counted(findings.len(), "problem"));
    Err(Halt::Question {
        reason,
        question: question(progress.work.plan.as_deref().unwrap_or_default(), &findings),
    })
}

/// One question about all of `findings`, which quotes the plan for each.
pub fn question(plan: &str, findings: &[Finding]) -> String {
    let mut question = String::new();
    for (number, finding) in (1..).zip(findings) {
        let _ =
            writeln!(question, "{number}. {} ({})", finding.issue, headline(&finding.location, 60));
        question.extend(quote(plan, finding).iter().map(|line| format!("   > {line}\n")));
        let _ = writeln!(question, "   Suggested: {}", finding.suggestion);
    }
    question + "What should the team do about these?"
}

/// Whether `quote` is the plan's own words, however it is wrapped.
pub fn is_in(plan: &str, quote: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    !quote.trim().is_empty() && words(plan).contains(&words(quote))
}

/// The lines that a finding points to: by its quotation, by number, by task, by their own words, or else the first.
fn quote(plan: &str, finding: &Finding) -> Vec<String> {
    let location = &finding.location;
    let by_number = || {
        let found = regex!(r"(?i)(?:\.md:|\blines? )(\d+)(?:-(\d+))?").captures(location)?;
        let first: usize = found[1].parse().ok()?;
        let last = found
            .get(2)
            .and_then(|last| last.as_str().parse().ok())
            .unwrap_or(first.saturating_add(2));
        Some(plan.lines().take(last).skip(first.checked_sub(1)?).collect::<Vec<_>>().join("\n"))
            .filter(|text| !text.trim().is_empty())
    };
    let by_task = || {
        let tasks = Plan::parse(plan).ok()?.tasks;
        let mut words = location.split(|c: char| !c.is_alphanumeric() && c != '.');
        let owner = tasks
            .iter()
            .find(|task| task.files.iter().flatten().any(|file| location.starts_with(file)));
        owner
            .or_else(|| {
                words.find_map(|word| tasks.iter().find(|task| task.id.eq_ignore_ascii_case(word)))
            })
            .map(|task| task.text.clone())
    };
    let by_words = || Some(plan[plan.find(location.trim_matches(['#', ' ']))?..].to_owned());
    let quoted = finding.plan_quote.clone().filter(|quote| is_in(plan, quote));
    let text =
        quoted.or_else(by_number).or_else(by_task).or_else(by_words).unwrap_or_else(|| plan.into());
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .take(QUOTED)
        .map(|line| headline(line, 200))
        .collect()
}
