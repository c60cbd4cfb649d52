//! Scoring reviews against known defects, and choosing cases from a history.

use serde::Serialize;
use spar_mailbox_schemas::Confidence;

use crate::{
    batch::stats::{Mean, Rate},
    inputs::{cases::Defect, is_test},
    macros::regex,
    model::{
        diff::FileDiff,
        review::{Proved, Reported},
    },
    workflows::findings::blocks,
};

/// How many lines beside a defect a finding may point.
const NEARBY: u32 = 2;
/// A finding that cites more lines than this has not located anything.
const WIDEST: u32 = 20;
const THRESHOLDS: [u8; 9] = [0, 50, 60, 70, 75, 80, 90, 95, 100];
/// A larger fix has no one place that a finding could be held to.
const FIX_FILES: usize = 3;
const FIX_LINES: usize = 60;

/// One review of one case.
#[derive(Serialize)]
pub struct Trial {
    pub case: String,
    pub trial: u32,
    pub defects: Vec<Defect>,
    /// Why there is no review.
    pub failure: Option<String>,
    pub findings: Vec<Reported>,
    pub cost_usd: Option<f64>,
}

#[derive(Serialize)]
pub struct Calibration {
    pub critic: String,
    /// At the configured threshold.
    #[serde(flatten)]
    pub rates: Rates,
    /// Of the defective changes, those that any finding blocked, wherever it pointed.
    pub blocked: Option<Rate>,
    /// Of the proofs that gave a result on defective changes, those whose test failed.
    pub proofs_reproduced: Option<Rate>,
    pub cost_usd: Option<Mean>,
    /// These reviews count in no rate.
    pub failed: usize,
    pub missed: Vec<String>,
    pub falsely_blocked: Vec<String>,
    pub thresholds: Vec<Rates>,
    pub reviews: Vec<Trial>,
}

#[derive(Debug, Serialize)]
pub struct Rates {
    pub threshold: Confidence,
    /// Of the defective changes, those with a blocking finding at a defect.
    pub caught: Option<Rate>,
    /// Of the clean changes, those with a blocking finding.
    pub false_alarms: Option<Rate>,
}

impl Trial {
    fn blocking(&self, threshold: Confidence) -> impl Iterator<Item = &Reported> {
        let stands = move |one: &&Reported| {
            blocks(&one.finding, threshold) && one.proof_result != Some(Proved::Refuted)
        };
        self.findings.iter().filter(stands)
    }

    pub fn is_blocked(&self, threshold: Confidence) -> bool {
        self.blocking(threshold).next().is_some()
    }

    pub fn is_caught(&self, threshold: Confidence) -> bool {
        self.blocking(threshold).any(|one| self.defects.iter().any(|defect| points_at(one, defect)))
    }
}

fn points_at(finding: &Reported, defect: &Defect) -> bool {
    finding.path == defect.path
        && finding.lines.is_some_and(|(first, last)| {
            last - first < WIDEST.max(defect.last - defect.first + 1)
                && first <= defect.last.saturating_add(NEARBY)
                && defect.first <= last.saturating_add(NEARBY)
        })
}

pub fn calibrate(critic: String, reviews: Vec<Trial>, configured: Confidence) -> Calibration {
    let done = || reviews.iter().filter(|review| review.failure.is_none());
    let defective = || done().filter(|review| !review.defects.is_empty());
    let clean = || done().filter(|review| review.defects.is_empty());
    let rates = |threshold| Rates {
        threshold,
        caught: Rate::of(defective().map(|review| review.is_caught(threshold))),
        false_alarms: Rate::of(clean().map(|review| review.is_blocked(threshold))),
    };
    let mut thresholds: Vec<Confidence> =
        THRESHOLDS.iter().flat_map(|&value| value.try_into()).chain([configured]).collect();
    thresholds.sort();
    thresholds.dedup();
    let proofs =
        defective().flat_map(|review| &review.findings).filter_map(|one| one.proof_result.as_ref());
    let proofs = proofs.filter(|proof| !matches!(proof, Proved::Unproved { .. }));
    let name = |review: &Trial| review.case.clone();
    Calibration {
        critic,
        rates: rates(configured),
        blocked: Rate::of(defective().map(|review| review.is_blocked(configured))),
        proofs_reproduced: Rate::of(proofs.map(|proof| matches!(proof, Proved::Reproduced { .. }))),
        cost_usd: Mean::of(reviews.iter().filter_map(|review| review.cost_usd)),
        failed: reviews.len() - done().count(),
        missed: defective().filter(|review| !review.is_caught(configured)).map(name).collect(),
        falsely_blocked: clean().filter(|review| review.is_blocked(configured)).map(name).collect(),
        thresholds: thresholds.into_iter().map(rates).collect(),
        reviews,
    }
}

/// Whether a commit's subject says that it fixes how the program behaves.
pub fn is_fix(subject: &str) -> bool {
    regex!(r"(?i)\b(fix(e[sd])?|bug(fix)?|hotfix|crash|regression)\b").is_match(subject)
        && !regex!(r"(?i)\b(typos?|spelling|lints?|clippy|format(ting)?|fmt|style|docs?|comments?|warnings?|ci|build|tests?|revert)\b")
            .is_match(subject)
}

/// Whether a file is part of a fix itself. Its tests and notes would give the defect away.
pub fn is_code(path: &str) -> bool {
    !is_test(path)
        && !regex!(r"(?i)(^|/)(docs?|changes|changelog[^/]*|news[^/]*|\.[^/]+)(/|$)|\.(md|rst|txt|adoc|lock|snap)$").is_match(path)
}

/// Where the defect is in a change that undoes a fix; `None` if the change makes no good case.
pub fn undone_lines(files: &[FileDiff]) -> Option<Vec<Defect>> {
    let lines: usize =
        files.iter().map(|file| file.size.filter(|_| !file.is_deleted())).sum::<Option<_>>()?;
    let mut defects: Vec<Defect> = Vec::new();
    for file in files {
        for &line in &file.touched().new {
            match defects.last_mut().filter(|last| last.path == file.path && last.last + 1 == line)
            {
                Some(last) => last.last = line,
                None => defects.push(Defect { path: file.path.clone(), first: line, last: line }),
            }
        }
    }
    (files.len() <= FIX_FILES && (1..=FIX_LINES).contains(&lines)).then_some(defects)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fixes_are_known_by_their_subject_and_code_by_its_path() {
        assert!(
            ["Fix a crash on empty input", "fix(parser): keep quotes", "Bug 12: wrong total"]
                .map(is_fix)
                == [true; 3]
        );
        assert!(
            ["Fix a typo", "Add a prefix option", "fix: clippy", "Fix the flaky test"].map(is_fix)
                == [false; 4]
        );
        assert!(["src/a.rs", "lib/documents.py"].map(is_code) == [true; 2]);
        assert!(
            ["CHANGELOG.md", "tests/a.rs", "docs/a.html", ".changeset/a", "NEWS"].map(is_code)
                == [false; 5]
        );
    }
}
