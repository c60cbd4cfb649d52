//! Showing critics changes whose defects are known.
//!
//! Each case is a repository of its own with two commits, in a folder named by a digest, so that
//! neither history nor path tells a critic what it is looking at.

pub mod score;
pub mod view;

use std::{
    fs,
    num::NonZeroU32,
    path::{Path, PathBuf},
    rc::{Rc, Weak},
    task::Poll,
};

use spar_mailbox_schemas::{Confidence, Role};
use tokio::sync::Mutex;

use self::score::{Trial, is_code, is_fix, undone_lines};
use super::scheduler::Scheduler;
use crate::{
    api::{Control, ResumeOptions, Workspace},
    digest::digest,
    error::{Context, Error, Result},
    files,
    inputs::{
        cases::{Defect, Patch, Patches},
        config::Config,
        specialists,
        text::headline,
    },
    journal::{Journal, Lease},
    model::{
        git::{Commit, TreeId},
        job::{Job, JobKind, Subject},
        options::Options,
        outcome::Outcome,
        review::{Reported, Why},
        roles::{RoleAgent, Roles},
        settings::{Specialist, When},
        task::Ticket,
    },
    repo::{Change, Repo},
    workflows::panel::location::locate,
};

const NO_DESCRIPTION: &str = "A change with no description. Judge it by what it does.";

pub struct Case {
    name: String,
    before: TreeId,
    after: TreeId,
    description: Option<String>,
    defects: Vec<Defect>,
}

pub struct Calibrator {
    /// Has the trees of every case.
    source: Repo,
    pub cases: Vec<Case>,
}

/// Who is examined, and how.
pub struct Examination {
    pub config: Config,
    /// Where the user's specialists and ignored files are.
    pub root: PathBuf,
    pub agents: Vec<String>,
    pub as_panel: bool,
    pub trials: NonZeroU32,
}

/// A case in its own repository.
struct CaseRepo<'a> {
    case: &'a Case,
    repo: Repo,
    /// Open only while a review needs it, because a thousand would use up the process's files.
    journal: Mutex<Weak<Journal>>,
    base: Commit,
    head: Commit,
}

impl Calibrator {
    pub async fn of_patches(source: Repo, patches: Patches) -> Result<Self> {
        let mut cases = Vec::new();
        let mut faults = Vec::new();
        for patch in patches.patches {
            let file = patch.file.clone();
            match apply(&source, patch).await {
                Ok(case) => cases.push(case),
                Err(fault) => faults.push(fault.at(file.display())),
            }
        }
        Error::gather(faults).map(|()| Self { source, cases })
    }

    /// Two cases from each of the latest `count` fixes: the fix undone, and as a control the fix itself.
    pub async fn of_history(source: Repo, count: usize) -> Result<Self> {
        let mut cases = Vec::new();
        for Change { id, subject } in
            source.history().await?.iter().filter(|change| is_fix(&change.subject))
        {
            let broken = source.base(&format!("{id}^")).await?.commit.tree;
            let fixed = source.blend(&broken, &source.base(id).await?.commit.tree, is_code).await?;
            let Some(defects) = source
                .file_diffs(&fixed, &broken)
                .await
                .ok()
                .and_then(|files| undone_lines(&files))
            else {
                continue;
            };
            let name = format!("{id:.8} {}", headline(subject, 50));
            let before = fixed.clone();
            let after = broken.clone();
            cases.push(Case {
                name: format!("undo {name}"),
                before,
                after,
                description: None,
                defects,
            });
            cases.push(Case {
                name,
                before: broken,
                after: fixed,
                description: None,
                defects: Vec::new(),
            });
            if cases.len() / 2 == count {
                break;
            }
        }
        if cases.is_empty() {
            return Err(Error::usage(
                "this history has no small commit whose subject says that it fixes a bug",
            )
            .hint(
                "give a folder of patches, or nothing for the starter set; in a shallow clone, \
                 fetch more",
            ));
        }
        Ok(Self { source, cases })
    }

    /// Has each agent review each case. Its reviews are kept until all are done, so that an
    /// interrupted calibration goes on where it stopped. `ended` gets the agent's index.
    pub async fn examine(
        &self,
        exam: &Examination,
        scheduler: &Scheduler,
        mut ended: impl FnMut(usize, Trial),
    ) -> Result<()> {
        let all_roles = exam
            .agents
            .iter()
            .map(|agent| {
                RoleAgent::new(&exam.config, agent, Role::Critic)
                    .and_then(|_| Roles::choose(&exam.config_for(agent)))
            })
            .collect::<Result<Vec<_>>>()?;
        let specialists = if exam.as_panel { specialists::load(&exam.root)? } else { Vec::new() };
        let cases: Vec<_> =
            self.cases.iter().map(|case| (&case.before, &case.after, &case.description)).collect();
        // Reviews are reused only if all that shapes them is the same.
        let means = (
            &all_roles,
            &specialists,
            exam.config.overrides()?,
            &exam.config.review,
            &exam.config.checks,
        );
        let home = exam.config.worktrees()?.join(digest(&(cases, means)));
        let lease = Lease::take(&home)?
            .ok_or_else(|| Error::usage("this calibration is already running"))?;
        let mut case_repos = Vec::new();
        for case in &self.cases {
            case_repos.push(self.case_repo(case, exam, &home).await?);
        }
        // Shuffled, so that a calibration that is cut short has seen both kinds of case.
        case_repos.sort_by_cached_key(|case_repo| digest(&case_repo.case.name));
        for case_repo in &case_repos {
            let journal = case_repo.workspace().await?.journal;
            for run in journal.runs()? {
                scheduler.quota.spend(journal.bill(&run.id)?.total.cost_usd);
            }
        }
        let mut reviews = (1..=exam.trials.get()).flat_map(|trial| {
            case_repos.iter().flat_map(move |case_repo| {
                (0..exam.agents.len()).map(move |agent| (case_repo, agent, trial))
            })
        });
        let mut left = reviews.clone().count();
        let review = async |(case_repo, agent, trial): (&CaseRepo, usize, u32), control| {
            (agent, case_repo.review(exam, &exam.agents[agent], trial, &specialists, control).await)
        };
        let count = |(agent, trial): (usize, Trial)| {
            left -= usize::from(trial.failure.is_none());
            ended(agent, trial);
        };
        scheduler.run(async || Poll::Ready(reviews.next()), review, count).await;
        drop((case_repos, lease));
        if left == 0 { files::remove_all(vec![home]).await } else { Ok(()) }
    }

    async fn case_repo<'a>(
        &self,
        case: &'a Case,
        exam: &Examination,
        home: &Path,
    ) -> Result<CaseRepo<'a>> {
        let folder = home.join(digest(&(&case.before, &case.after, &case.name))).join("project");
        let (repo, base, head) = self.source.isolate(&folder, &case.before, &case.after).await?;
        for path in exam.config.copies(&exam.root)? {
            folder.join(&path).parent().map_or(Ok(()), files::private_folder)?;
            fs::copy(exam.root.join(&path), folder.join(&path)).cannot_at("copy", &path)?;
        }
        Ok(CaseRepo { case, repo, journal: Mutex::default(), base, head })
    }
}

async fn apply(source: &Repo, patch: Patch) -> Result<Case> {
    let Patch { file, diff, base, description, defects } = patch;
    let before = source.base(base.as_deref().unwrap_or("HEAD")).await?.commit.tree;
    let after = source.apply(&before, &diff).await.map_err(|error| {
        let why =
            error.message.split_once("error: ").map_or(error.message.as_str(), |(_, why)| why);
        Error::usage(format!("it does not apply: {}", headline(why, 200)))
            .hint("name the commit that a patch was made from as `base` in its front matter")
    })?;
    for Defect { path, first, .. } in &defects {
        if source
            .raw_file(&after, path)
            .await?
            .is_none_or(|text| text.lines().count() + 1 < *first as usize)
        {
            return Err(Error::usage(format!(
                "its defect is at {path}:{first}, and the patched project has no such line"
            )));
        }
    }
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
    Ok(Case { name, before, after, description, defects })
}

impl Examination {
    fn config_for(&self, agent: &str) -> Config {
        let mut config = self.config.clone();
        // No one writes, so no other agent need be installed.
        let roles = &mut config.roles;
        for role in
            [&mut roles.implementer, &mut roles.worker, &mut roles.critic, &mut roles.reviewer]
        {
            *role = Some(agent.into());
        }
        // Another agent's review would be scored as this one's.
        for entry in config.agents.values_mut() {
            entry.fallback = None;
        }
        // Every finding is kept, and the thresholds are applied when they are scored.
        config.limits.confidence = Confidence::NONE;
        config.review.panel = When::Never;
        config
    }
}

impl CaseRepo<'_> {
    async fn workspace(&self) -> Result<Workspace> {
        let mut shared = self.journal.lock().await;
        let repo = self.repo.clone();
        let workspace = match shared.upgrade() {
            Some(journal) => Workspace { repo, journal },
            None => Workspace::of(repo).await?,
        };
        *shared = Rc::downgrade(&workspace.journal);
        Ok(workspace)
    }

    async fn review(
        &self,
        exam: &Examination,
        agent: &str,
        trial: u32,
        panel: &[Specialist],
        control: Control,
    ) -> Trial {
        let job = async {
            let description = self.case.description.as_deref().unwrap_or(NO_DESCRIPTION);
            let ticket = Ticket::parse(description, Some("change"))?;
            let kind = JobKind::Review(Subject {
                prove: exam.config.review.proofs,
                by_critic: !exam.as_panel,
                keeps_apart: true,
                ..Subject::new(&ticket.id.clone(), ticket, self.head.clone())
            });
            let config = exam.config_for(agent);
            let base = self.base.clone().into();
            let job = Job::new(&self.repo, config, kind, base, Options::for_review()).await?;
            Ok(Job { specialists: panel.into(), notify: None, uses_pool: false, ..job })
        };
        let key = digest(&(agent, trial));
        let outcome = async {
            self.workspace().await?.run_item(&key, job, ResumeOptions::default(), control).await
        };
        let outcome = outcome.await.unwrap_or_else(|error| Outcome::failed("", error));
        let cost_usd = outcome.usage.total.cost_usd;
        let (findings, failure) = match self.findings(outcome).await {
            Ok(findings) => (findings, None),
            Err(error) => (Vec::new(), Some(error.message)),
        };
        Trial {
            case: self.case.name.clone(),
            trial,
            defects: self.case.defects.clone(),
            failure,
            findings,
            cost_usd,
        }
    }

    async fn findings(&self, outcome: Outcome) -> Result<Vec<Reported>> {
        if let Some(review) = outcome.review.filter(|_| outcome.result.is_final()) {
            let refuted = review.discarded.into_iter().filter(|one| one.why == Why::Refuted);
            return Ok(review
                .findings
                .into_iter()
                .chain(refuted.map(|one| one.reported))
                .collect());
        }
        // A critic's review ends in success, whatever it found.
        if let Some(reason) = outcome.reason {
            return Err(Error::failure(reason));
        }
        let files = self.repo.file_diffs(&self.base.tree, &self.head.tree).await?;
        let located = outcome.findings.into_iter().map(|remark| Reported {
            proof_result: remark.proof_result,
            ..locate(remark.finding, "critic", &files)
        });
        Ok(located.collect())
    }
}
