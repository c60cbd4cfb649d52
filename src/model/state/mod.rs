//! How far a run has come. A workflow builds this up again from its recorded steps on each resume.

mod results;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{Finding, Mode, Requirement};

use super::{
    finding::{FindingId, proof_path},
    gate::GateState,
    job::{Job, JobKind},
    work::{Work, path_of},
};
use crate::model::{
    blind::BlindTest,
    evidence::Evidence,
    example::{Account, ExampleResult},
    git::{Commit, Snapshot, TreeId},
    judgement::{Judgement, Verdict},
    landing::Landing,
    requirement::RequirementResult,
    results::{TestOutcome, TestResults},
    review::{Reported, Review},
    seen::SeenFailures,
    task::TaskGraph,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunState {
    /// Counts from 1, and rises with each input that changes what the team is asked.
    #[serde(rename = "leg")]
    pub segment: u32,
    /// The number of the current pair, and of the last that may be started.
    pub attempt: u32,
    pub last_attempt: u32,
    /// How long the checks took on the base, once they have run there.
    pub baseline: Option<Duration>,
    pub work: Work,
    pub gates: Vec<GateState>,
    #[serde(rename = "board")]
    pub graph: TaskGraph,
    /// The findings that a proof has reproduced. No gate passes until their tests do.
    pub proofs: Vec<Reproduced>,
    pub panel: PanelState,
    /// The user's answers.
    pub guidance: Vec<String>,
    pub log_entries: Vec<String>,
    /// The files as they first came to review, having passed the checks.
    pub first_reviewed: Option<Snapshot>,
    /// The newer base that the work was moved to, for a pull request or to be landed.
    pub rebased_on: Option<Commit>,
    /// What every agent is told of the checks that fail on the base.
    #[serde(default)]
    pub base_failures: Vec<String>,
    pub last_check: Option<LastCheck>,
    /// Of that check, with the flakes of all the earlier ones.
    #[serde(default)]
    pub evidence: Evidence,
    /// Whether the segment began with an answer that no check has followed yet.
    #[serde(default)]
    pub is_just_answered: bool,
    /// The items of objections that the critic has accepted.
    #[serde(default)]
    pub accepted: BTreeSet<String>,
    /// The names of the notes that have gone back, which each does only once.
    #[serde(default)]
    pub sent_back: BTreeSet<String>,
    #[serde(default)]
    pub seen: SeenFailures,
    /// The tree that the verifiers last looked at.
    #[serde(rename = "searched")]
    pub last_verified: Option<TreeId>,
    /// `None` until the critic has been asked for them.
    pub blind: Option<Vec<BlindTest>>,
    /// With `--gates auto`, why the worker asked for a spec and a plan.
    pub plan_wanted: Option<String>,
    pub landing: Option<Landing>,
    #[serde(default)]
    pub account: Account,
    /// The last that the critic listed.
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    #[serde(default)]
    pub at_review: AtReview,
}

/// The evidence that is gathered around the critic's review, and so outlasts another run of the checks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AtReview {
    pub tree: TreeId,
    pub examples: Vec<ExampleResult>,
    pub requirements: Vec<RequirementResult>,
    pub misquoted: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastCheck {
    pub judgement: Judgement,
    /// The job's count then.
    pub reloads: u32,
    /// Whether the verifiers have then found no fault, and no objection that stands.
    pub is_verified: bool,
    /// Whether this lead ran it.
    #[serde(skip)]
    pub is_fresh: bool,
}

impl LastCheck {
    /// Whether it is what `job`'s present checks say of `tree`.
    pub fn is_on(&self, tree: &TreeId, job: &Job) -> bool {
        self.judgement.tree == *tree && self.reloads == job.reloads
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproduced {
    pub finding: Finding,
    /// What its test printed.
    pub output: String,
    /// The ids that failed.
    #[serde(default)]
    pub tests: Vec<String>,
    /// Whether the branch's copy may differ, because the original fails another check, such as lint.
    pub may_be_tidied: bool,
    #[serde(default)]
    pub status: ProofStatus,
}

/// How a guarding test did when it was last run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    #[default]
    Fails,
    Holds,
    /// A blind test that the work passed at once. It is guarded in the same way, but is no finding.
    NeverFailed,
}

impl Reproduced {
    pub fn is_at(&self, path: &str) -> bool {
        proof_path(&self.finding) == Some(path)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PanelState {
    pub is_done: bool,
    /// Its last review.
    pub review: Option<Review>,
    /// What no worker fixed, for the critic and the user.
    pub remaining: Vec<Reported>,
    /// Blocking findings that waited while the user was asked about the plan's part in them.
    pub waiting: Vec<Reported>,
    /// The plan's words that the user has been asked about.
    #[serde(default)]
    pub asked_about: Vec<String>,
    /// What else the critic should know.
    pub facts: Vec<String>,
}

/// Where a lead left a run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    #[serde(rename = "progress")]
    pub run: RunState,
    /// The branch's tip then. Anything on top of it is a person's.
    pub tip: Commit,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
}

/// The work, with the edits that agents had made to it and that had not reached the branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    pub tree: TreeId,
    /// Whether some are of a finished turn, which a plain resume would not pay for again.
    pub has_finished_turn: bool,
}

impl RunState {
    pub fn new(job: &Job) -> Self {
        let plan = match &job.kind {
            JobKind::Ticket(_) | JobKind::DryRun(_) | JobKind::Setup(_) => None,
            JobKind::Plan(plan) => Some(plan.text.clone()),
            JobKind::Review(subject) | JobKind::Verify(subject) => subject.plan.clone(),
        };
        Self {
            segment: 1,
            attempt: 1,
            last_attempt: 1 + u32::from(job.limits.retries),
            baseline: None,
            work: Work {
                files: job.start().clone().into(),
                spec: None,
                plan,
                reports: BTreeMap::new(),
                ignored: BTreeMap::new(),
            },
            gates: Vec::new(),
            graph: TaskGraph::default(),
            proofs: Vec::new(),
            panel: PanelState::default(),
            guidance: Vec::new(),
            log_entries: Vec::new(),
            first_reviewed: None,
            rebased_on: None,
            base_failures: Vec::new(),
            last_check: None,
            evidence: Evidence::default(),
            is_just_answered: false,
            accepted: BTreeSet::new(),
            sent_back: BTreeSet::new(),
            seen: SeenFailures::default(),
            last_verified: None,
            blind: None,
            plan_wanted: None,
            landing: None,
            account: Account::default(),
            requirements: Vec::new(),
            at_review: AtReview::default(),
        }
    }

    /// Whether a worker has the ticket with no spec or plan, and could still ask for those.
    pub fn is_direct(&self, job: &Job) -> bool {
        job.options.auto && self.plan_wanted.is_none()
    }

    /// The state of a gate, which begins when it is first asked for.
    pub fn gate(&mut self, mode: Mode) -> &mut GateState {
        let at = self.gates.iter().position(|gate| gate.mode == mode).unwrap_or_else(|| {
            self.gates.push(GateState::new(mode));
            self.gates.len() - 1
        });
        &mut self.gates[at]
    }

    /// The id of the blob or tree that has passed the gate `mode`.
    pub fn approved(&self, mode: Mode) -> Option<&str> {
        self.gates.iter().find(|gate| gate.mode == mode)?.approved()
    }

    /// How a request names what the gate `mode` judges.
    pub fn artifact_ref(&self, job: &Job, mode: Mode) -> String {
        let range = || format!("{}..{}", self.base(job).id, self.work.files.head.id);
        mode.document().map_or_else(range, path_of)
    }

    pub fn reproduced(&self, finding: &Finding) -> Option<&Reproduced> {
        let id = FindingId::of(finding);
        self.proofs.iter().find(|proof| id.is(&proof.finding))
    }

    /// The commit that the work lies on.
    pub fn base<'a>(&'a self, job: &'a Job) -> &'a Commit {
        self.rebased_on.as_ref().unwrap_or(&job.base.commit)
    }

    pub fn note_check(&mut self, check: LastCheck) {
        let earlier = std::mem::replace(&mut self.evidence, check.judgement.evidence.clone());
        self.evidence.flaky.extend(earlier.flaky);
        self.evidence.leftovers = earlier.leftovers;
        let Judgement { tree, verdict, evidence, .. } = &check.judgement;
        if let Verdict::Failed(faults) = verdict {
            self.seen.add_tests(&evidence.failed, tree, true);
            for fault in faults.iter().filter(|fault| !fault.is_flake) {
                self.seen.checks.entry(fault.check).or_insert_with(|| tree.clone());
            }
        }
        self.last_check = Some(check);
    }

    /// Notes that no verifier holds anything against the work. What had failed, and drew no objection, is fixed.
    pub fn note_verified(&mut self) {
        let Some(last) = &mut self.last_check else { return };
        last.is_verified = true;
        let evidence = &self.evidence;
        let now = last.judgement.results();
        self.seen.tests.retain(|id, seen| {
            seen.is_fixed |= !evidence.edited_to_pass.contains(id);
            now.is_some_and(|now| now.is(id, TestOutcome::Passed))
                || evidence.losses.lost.contains(id)
        });
        if evidence.silencing.silenced_failures.is_empty() && evidence.edited_to_pass.is_empty() {
            self.seen.checks.clear();
        }
    }

    /// Puts the work on a newer `base`. What failed on the old one can no longer be compared.
    pub fn move_to(&mut self, base: Commit, files: Snapshot) {
        self.rebased_on = Some(base);
        self.work.files = files;
        self.seen = SeenFailures::default();
    }

    /// The results of the tests on the work as it is, unless one failed that should not.
    pub fn test_results(&self) -> Option<&TestResults> {
        let last = &self.last_check.as_ref()?.judgement;
        last.results().filter(|_| last.tree == self.work.files.tree)
    }

    /// Whether the work [is green](Self::is_green), and no verifier holds anything against it.
    pub fn has_passed(&self, job: &Job) -> bool {
        self.is_green(job) && self.last_check.as_ref().is_some_and(|last| last.is_verified)
    }

    /// Whether the work as it is has passed the checks as they are, in this run.
    pub fn is_green(&self, job: &Job) -> bool {
        self.last_check.as_ref().is_some_and(|last| {
            last.is_on(&self.work.files.tree, job)
                && matches!(last.judgement.verdict, Verdict::Passed)
        })
    }

    /// Notes that the whole change is about to be reviewed.
    pub fn come_to_review(&mut self) {
        self.first_reviewed.get_or_insert_with(|| self.work.files.clone());
    }
}

impl PanelState {
    /// What the critic should know of the panel's work.
    pub fn all_facts(&self) -> Vec<String> {
        let left = self.remaining.iter().map(|Reported { finding, reviewers, .. }| {
            format!(
                "A panel ({}) left this {} finding at {}: {}",
                reviewers.join(", "),
                finding.severity,
                finding.location,
                finding.issue
            )
        });
        left.chain(self.facts.iter().cloned()).collect()
    }
}
