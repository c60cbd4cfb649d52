//! A run written up: one [`Story`] from the journal, told as Markdown, Mermaid or a page.

mod change;
mod fates;
mod overview;
mod page;
mod text;

use std::{collections::BTreeMap, time::Duration};

pub use change::{diff, document, story};
use jiff::Timestamp;
pub use page::html;
use serde::Serialize;
use spar_mailbox_schemas::{Address, Role};
pub use text::{evidence, markdown, mermaid, pull_request};

use self::fates::{Fated, is_same};
use super::{
    attention::{Item, Kind, needs_a_look, stands},
    terminal::{dollars, span},
};
use crate::{
    error::Result,
    journal::{Journal, runs::RunRow},
    model::{
        cost::Spend,
        evidence::{CheckStatus, Evidence, Status, listed},
        mail::{Body, Envelope, Notice},
        outcome::{Outcome, State, TaskResult},
        remark::Remark,
        review::Proved,
    },
};

/// Of a longer run, the end is told.
const MAX_MAIL: i64 = 5000;

#[derive(Serialize)]
pub struct Story {
    run: String,
    ticket: String,
    title: String,
    state: State,
    paused: bool,
    /// What a success rests on, if the run built or checked something.
    grounds: Option<String>,
    needs_a_look: Vec<Item>,
    change: Change,
    pub branch: Option<String>,
    started: Timestamp,
    took: String,
    /// None while it runs, or if its lead was killed.
    outcome: Option<Outcome>,
    /// The checks of the approved tree, or else of the last that was checked.
    checks: Vec<CheckResult>,
    /// What the checks showed, as a name and words for each kind.
    evidence: Vec<(&'static str, String)>,
    proofs: Vec<ProofResult>,
    findings: Vec<Fated>,
    warnings: Vec<String>,
    roles: Vec<RoleSpend>,
    spend: Spend,
    /// How many early messages are left out.
    omitted: i64,
    #[serde(skip)]
    mail: Vec<Envelope>,
}

/// What a person reads first.
#[derive(Default, Serialize)]
pub struct Change {
    /// The subject and body of each.
    pub commits: Vec<(String, String)>,
    /// Each with its lines added and removed, unless it is binary.
    pub files: Vec<(String, Option<usize>)>,
    /// The spec's.
    pub requirements: Vec<String>,
    pub remarks: Vec<Remark>,
    /// The tickets whose work is in its base.
    pub builds_on: Vec<String>,
}

#[derive(Serialize)]
struct CheckResult {
    name: String,
    command: String,
    tree: String,
    passed: bool,
    /// Its result in words, which say if it failed only as on the base.
    words: &'static str,
}

#[derive(Serialize)]
struct ProofResult {
    path: String,
    result: Proved,
    words: String,
}

#[derive(Serialize)]
struct RoleSpend {
    role: Role,
    took: String,
    cost: String,
    #[serde(flatten)]
    spend: Spend,
}

impl Story {
    /// `outcome` is for a run that is about to end.
    pub fn read(
        journal: &Journal,
        row: &RunRow,
        outcome: Option<Outcome>,
        change: Change,
    ) -> Result<Self> {
        let id = row.id.as_str();
        let omitted = journal.last_mail(id)?.map_or(0, |last| (last.seq - MAX_MAIL).max(0));
        let mut mail: Vec<Envelope> = Vec::new();
        while let page @ [_, ..] =
            journal.mail_after(Some(id), mail.last().map_or(omitted, |last| last.seq))?.as_slice()
        {
            mail.extend_from_slice(page);
        }
        let mut outcome = outcome.or(journal.outcome(id)?);
        let bill = journal.bill(id)?;
        for example in outcome.iter_mut().flat_map(|outcome| &mut outcome.evidence.examples) {
            let files = example.before.files.iter_mut().chain(&mut example.after.files);
            for file in files {
                *file = journal.own_path(id, file);
            }
        }
        let warnings = match &outcome {
            Some(outcome) => outcome.warnings.clone(),
            None => journal.warnings(id)?,
        };
        let mut millis = BTreeMap::<Role, u64>::new();
        for envelope in &mail {
            *millis.entry(envelope.mail.actor().role()).or_default() +=
                envelope.mail.latency_ms.unwrap_or(0);
        }
        let role = |(role, spend): (Role, Spend)| RoleSpend {
            took: span(Duration::from_millis(millis.get(&role).copied().unwrap_or(0))),
            cost: spent(&spend),
            role,
            spend,
        };
        let proof = |notice: &Notice| match notice {
            Notice::Proof { path, result } => Some(ProofResult {
                path: path.clone(),
                result: result.clone(),
                words: result.to_string(),
            }),
            _ => None,
        };
        let ended = mail.last().map_or(row.started, |last| last.at);
        Ok(Self {
            run: id.into(),
            ticket: row.ticket.clone(),
            title: journal.title(id)?,
            state: outcome.as_ref().map_or(row.state, |outcome| outcome.result),
            paused: outcome.as_ref().and_then(Outcome::paused).is_some(),
            grounds: outcome
                .as_ref()
                .filter(|it| it.result == State::Success)
                .filter(|it| row.branch.is_some() || !it.evidence.checks.is_empty())
                .map(super::summary::grounds),
            change,
            branch: row.branch.clone(),
            started: row.started,
            took: span(ended.duration_since(row.started).try_into().unwrap_or_default()),
            checks: checks(&mail, outcome.as_ref()),
            proofs: notices(&mail).filter_map(proof).collect(),
            findings: fates::trace(&mail, outcome.as_ref()),
            evidence: outcome.iter().flat_map(|outcome| in_rows(&outcome.evidence)).collect(),
            needs_a_look: match &outcome {
                Some(outcome) => needs_a_look(outcome),
                None => warnings
                    .iter()
                    .map(|text| Item { kind: Kind::Warning, text: text.clone() })
                    .collect(),
            },
            warnings,
            roles: bill.by_role.into_iter().map(role).collect(),
            spend: bill.total,
            outcome,
            omitted,
            mail,
        })
    }

    /// The findings that are not among those to look at.
    fn settled_findings(&self) -> impl Iterator<Item = &Fated> {
        let standing = || self.outcome.iter().flat_map(|it| &it.findings).filter(|it| stands(it));
        self.findings
            .iter()
            .filter(move |one| !standing().any(|it| is_same(&it.finding, &one.finding)))
    }

    /// The tasks, unless the only one is done, which the verdict says.
    fn tasks(&self) -> &[TaskResult] {
        match self.outcome.as_ref().map(|outcome| &outcome.tasks[..]) {
            Some([only]) if only.status.is_done() => &[],
            tasks => tasks.unwrap_or_default(),
        }
    }

    /// The mail that a sequence diagram draws: all but processes starting and ending as they should.
    fn exchanges(&self) -> impl Iterator<Item = &Envelope> {
        self.mail.iter().filter(|envelope| {
            let body = &envelope.mail.message;
            !body.is_routine()
                && !body.is_trial()
                && !matches!(body, Body::Notice(Notice::CheckStart { .. }))
        })
    }

    /// The diagram's columns. All workers share one, and so do all reviewers.
    fn roles_in_order(&self) -> Vec<Role> {
        let takes_part = |role: &Role| {
            self.exchanges()
                .any(|one| [&one.mail.from, &one.mail.to].map(Address::role).contains(role))
        };
        [
            Role::Worker,
            Role::Lead,
            Role::Implementer,
            Role::Critic,
            Role::Reviewer,
            Role::Coordinator,
        ]
        .into_iter()
        .filter(takes_part)
        .collect()
    }
}

fn notices(mail: &[Envelope]) -> impl DoubleEndedIterator<Item = &Notice> {
    mail.iter().filter_map(|envelope| match &envelope.mail.message {
        Body::Notice(notice) => Some(notice),
        Body::Message(_) => None,
    })
}

fn checks(mail: &[Envelope], outcome: Option<&Outcome>) -> Vec<CheckResult> {
    let approved = outcome
        .filter(|outcome| outcome.result == State::Success)
        .and_then(|outcome| outcome.gates.last()?.approved.clone());
    let mut wanted = approved;
    let mut checks: Vec<CheckResult> = Vec::new();
    for notice in notices(mail).rev() {
        if let Notice::Check { name, command, tree, passed, .. } = notice
            && ["build", "test", "lint"].contains(&name.as_str())
            && wanted.get_or_insert_with(|| tree.to_string()) == &**tree
            && checks.iter().all(|known| known.name != *name)
        {
            let statuses = outcome.iter().filter(|outcome| outcome.tree.as_ref() == Some(tree));
            let mut statuses = statuses.flat_map(|outcome| &outcome.evidence.checks);
            let status = statuses.find(|check| check.name.to_string() == *name);
            checks.insert(
                0,
                CheckResult {
                    name: name.clone(),
                    command: command.clone(),
                    tree: tree.to_string(),
                    passed: status.map_or(*passed, |check| check.status != Status::Failed),
                    words: status
                        .map_or(if *passed { "passed" } else { "failed" }, CheckStatus::in_words),
                },
            );
        }
    }
    checks
}

fn in_rows(evidence: &Evidence) -> impl Iterator<Item = (&'static str, String)> {
    let added = (!evidence.added.is_empty()).then(|| ("added tests", listed(&evidence.added)));
    let blind = evidence.unlisted_blind().map(|one| ("blind test", one.to_string()));
    evidence.summaries().into_iter().chain(added).chain(blind)
}

fn spent(spend: &Spend) -> String {
    match spend.cost_usd {
        Some(cost) if spend.cost_complete => dollars(cost),
        Some(cost) => format!("at least {}", dollars(cost)),
        None => "not reported".into(),
    }
}
