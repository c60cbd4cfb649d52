//! A panel's review, for a terminal or a pull request.

use super::{
    markdown::{code_block, escape},
    summary::cost,
    terminal::{NEXT, Paint, Tone, rows_of},
};
use crate::{
    inputs::text::{counted, headline},
    model::{
        outcome::Outcome,
        review::{Discarded, Proved, Reported, Review, Route, Verdict, Why},
    },
};

const PAINT: Paint = Paint::Stdout;

pub fn verdict(review: &Review) -> (Tone, &'static str) {
    match review.verdict {
        Verdict::Approved => (Tone::Good, "Approved"),
        Verdict::NeedsChanges => (Tone::Doubt, "Needs changes"),
        Verdict::CriticalIssues => (Tone::Bad, "Critical issues"),
        Verdict::Incomplete => (Tone::Bad, "Incomplete"),
    }
}

fn size(route: &Route) -> String {
    let hot = route
        .hot_paths
        .first()
        .map(|path| format!(", with the hot path {path}"))
        .unwrap_or_default();
    format!(
        "a {} review of {} in {}{hot}",
        route.tier,
        counted(route.lines, "line"),
        counted(route.files, "file")
    )
}

fn source(reported: &Reported) -> String {
    let proved = reported
        .proof_result
        .as_ref()
        .map(|result| format!("; its proof: {result}"))
        .unwrap_or_default();
    format!("{}; confidence {}{proved}", reported.reviewers.join(", "), reported.finding.confidence)
}

fn discard(Discarded { reported, why }: &Discarded) -> String {
    let why = match why {
        Why::LowConfidence => format!("confidence {}", reported.finding.confidence),
        Why::PreExisting => "not on a changed line".into(),
        Why::Refuted => "its own test passes".into(),
        Why::Coordinator => reported.also.last().cloned().unwrap_or_default(),
    };
    format!(
        "{}: {} ({})",
        headline(&reported.finding.location, 60),
        headline(&reported.finding.issue, 160),
        headline(&why, 200)
    )
}

fn numbered(reported: &Reported) -> impl Iterator<Item = String> {
    reported.code.iter().map(|(number, line)| format!("{number:>5} │ {line}"))
}

pub fn route(route: &Route) -> String {
    let share = |name: &String| {
        let files = route
            .file_map
            .get(name)
            .map(|files| headline(&files.join(", "), 100))
            .unwrap_or_default();
        format!(
            "  {} {}\n",
            PAINT.text(Tone::Strong, format!("{name:<19}")),
            PAINT.text(Tone::Plain, files)
        )
    };
    format!(
        "This would be {}.\n\n{}",
        PAINT.text(Tone::Plain, size(route)),
        route.specialists.iter().map(share).collect::<String>()
    )
}

pub fn terminal(review: &Review, outcome: &Outcome) -> String {
    let mut lines = vec![String::new()];
    for reported in &review.findings {
        let finding = &reported.finding;
        let severity =
            PAINT.text(if finding.is_high() { Tone::Bad } else { Tone::Doubt }, finding.severity);
        let location = PAINT.text(Tone::Accent, headline(&finding.location, 100));
        lines.push(format!(
            "{severity} {location} {}",
            PAINT.text(Tone::Quiet, format!("({})", source(reported)))
        ));
        lines.extend(
            finding
                .issue
                .lines()
                .map(|line| PAINT.wrap(&format!("  {}", PAINT.text(Tone::Strong, line)), 2)),
        );
        lines.extend(numbered(reported).map(|line| PAINT.text(Tone::Quiet, line)));
        let output = match &reported.proof_result {
            Some(Proved::Reproduced { output, .. }) => {
                vec![format!("Its test says: {}", headline(output, 300))]
            }
            _ => Vec::new(),
        };
        let more = [format!("Suggestion: {}", finding.suggestion)]
            .into_iter()
            .chain(output)
            .chain(reported.also.clone());
        lines.extend(more.map(|text| {
            PAINT.wrap(&format!("  {}", PAINT.text(Tone::Plain, text.replace('\n', "\n  "))), 2)
        }));
        lines.push(String::new());
    }
    let (tone, word) = verdict(review);
    let counts =
        format!("{} in {}", counted(review.findings.len(), "finding"), size(&review.route));
    lines.push(format!("{}: {}\n", PAINT.text(tone, word), PAINT.text(Tone::Plain, counts)));
    let go_on =
        (review.verdict == Verdict::Incomplete).then(|| format!("spar resume {}", outcome.run));
    let rows: [(_, _, Vec<String>); 7] = [
        ("panel", Tone::Plain, vec![review.route.specialists.join(", ")]),
        ("gaps", Tone::Bad, review.gaps.iter().map(|gap| headline(&gap.reason, 300)).collect()),
        ("discarded", Tone::Quiet, review.discarded.iter().map(discard).collect()),
        ("warnings", Tone::Doubt, outcome.warnings.clone()),
        ("cost", Tone::Plain, vec![cost(&outcome.usage.total)]),
        ("mail", Tone::Accent, vec![format!("spar tail {}", outcome.run)]),
        (NEXT, Tone::Accent, Vec::from_iter(go_on)),
    ];
    for (label, tone, texts) in rows {
        lines.extend(rows_of(
            PAINT,
            label,
            &texts.iter().map(|text| PAINT.text(tone, text)).collect::<Vec<_>>(),
        ));
    }
    lines.join("\n") + "\n"
}

pub fn markdown(review: &Review, outcome: &Outcome) -> String {
    let base = &review.base;
    let head = &review.head;
    let panel = review.route.specialists.join(", ");
    let mut blocks = vec![
        format!("## spar review: {}", verdict(review).1),
        format!(
            "{} in {} (`{base:.12}..{head:.12}`), by {}.",
            counted(review.findings.len(), "finding"),
            escape(&size(&review.route)),
            escape(&panel)
        ),
    ];
    blocks.extend(review.gaps.iter().map(|gap| {
        format!("> **No review from {}:** {}", escape(&gap.reviewer), escape(&gap.reason))
    }));
    blocks.extend(
        outcome.warnings.iter().map(|warning| format!("> **Warning:** {}", escape(warning))),
    );
    for reported in &review.findings {
        let finding = &reported.finding;
        blocks.push(format!("### {}: {}", finding.severity, escape(&finding.location)));
        blocks.push(format!("**Issue:** {}", escape(&finding.issue)));
        blocks.extend(
            numbered(reported).reduce(|all, line| all + "\n" + &line).map(|code| code_block(&code)),
        );
        blocks.push(format!("**Suggestion:** {}", escape(&finding.suggestion)));
        if let (Some(Proved::Reproduced { output, .. }), Some(proof)) =
            (&reported.proof_result, &finding.proof)
        {
            blocks.extend([
                format!("This test, as {}, fails:", escape(&proof.path)),
                code_block(&proof.content),
                code_block(output),
            ]);
        }
        blocks.extend(reported.also.iter().map(|text| format!("From {}", escape(text))));
        blocks.push(format!("<sub>{}</sub>", escape(&source(reported))));
    }
    if !review.discarded.is_empty() {
        let list: String = review
            .discarded
            .iter()
            .map(|one| format!("- At {}\n", escape(&discard(one))))
            .collect();
        blocks.push(format!(
            "<details><summary>{} discarded</summary>\n\n{list}\n</details>",
            review.discarded.len()
        ));
    }
    blocks.join("\n\n") + "\n"
}
