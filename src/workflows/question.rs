//! Putting findings about a plan to the user, in the plan's own words.

use std::fmt::Write;

use spar_mailbox_schemas::Finding;

use crate::{
    inputs::{plan::Plan, text::headline},
    macros::regex,
};

/// How many lines of the plan are quoted for each finding.
const QUOTED: usize = 12;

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
