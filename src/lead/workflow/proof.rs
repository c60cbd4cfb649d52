//! Proofs: a reviewer's test decides whether its finding is real, and then whether it is fixed.

use spar_actors::process::Ending;
use spar_mailbox_schemas::{Finding, Proof};

use super::inspect::{Faults, check_budget};
use crate::{
    inputs::text::headline,
    journal::{
        mail::{CANARY, Notice, PROOF},
        review::Proved,
    },
    lead::{
        Flow, Run,
        progress::{Progress, Reproduced, Work},
        run::{Done, Seat},
    },
    repo::{Commit, Snapshot, checks::Ran},
    rules::proof::{BROKEN, refusal},
};

/// How many proofs of one review are run. The findings of the rest stand unproved.
pub const MAX_PROOFS: usize = 10;

pub enum Enforced {
    /// Every reproduced finding's test is on the branch, unedited, and passes.
    Held,
    /// They pass, and some have just been committed.
    Installed,
    Broken(Faults),
}

/// Tries a new proof on the work, and on `base` to see whether the work is to blame.
pub async fn prove(
    run: &Run,
    progress: &Progress,
    proof: &Proof,
    base: &Commit,
) -> Flow<Option<Proved>> {
    let Some(suite) = run.job.proof_command() else { return Ok(None) };
    let head = &progress.work.files.head;
    let unproved = |why: &str| Proved::Unproved { why: why.into() };
    let prover = Prover { run, progress, proof };
    let result = if let Some(why) = refusal(proof, &run.job.protection) {
        unproved(why)
    } else if !prover.only_adds(head).await? {
        unproved("a file is already there")
    } else if !prover.run_on(head.clone().into(), "test", suite).await?.passed() {
        unproved("the tests fail without it")
    } else {
        match prover.on(head).await? {
            Proved::Reproduced { output, .. } => Proved::Reproduced {
                is_regression: prover.on(base).await? == Proved::Refuted,
                output,
            },
            other => other,
        }
    };
    let notice = Notice::Proof { path: proof.path.clone(), result: result.clone() };
    run.step(&run.step_id("proof", &(proof, &head.tree)), async { Ok(Done::new((), notice)) })
        .await?;
    Ok(Some(result))
}

/// Runs the proofs of the critic's blocking findings. Returns those that stand, and those refuted.
pub async fn sift(
    run: &Run,
    progress: &mut Progress,
    findings: Vec<Finding>,
) -> Flow<(Vec<Finding>, Vec<Finding>)> {
    let (mut standing, mut refuted, mut tried) = (Vec::new(), Vec::new(), 0);
    for finding in findings {
        let result = match finding.proof.as_ref().filter(|_| tried < MAX_PROOFS) {
            Some(proof) => prove(run, progress, proof, progress.base(&run.job)).await?,
            None => None,
        };
        tried += usize::from(result.is_some());
        remember(progress, &finding, result.as_ref());
        if result == Some(Proved::Refuted) { &mut refuted } else { &mut standing }.push(finding);
    }
    Ok((standing, refuted))
}

/// From now on, the test of a reproduced finding must pass.
pub fn remember(progress: &mut Progress, finding: &Finding, result: Option<&Proved>) {
    let path = |finding: &Finding| finding.proof.as_ref().map(|proof| proof.path.clone());
    // One path holds one test. A second finding that names it stands on its words alone.
    if let Some(Proved::Reproduced { output, .. }) = result
        && !progress.proofs.iter().any(|known| path(&known.finding) == path(finding))
    {
        progress.proofs.push(Reproduced {
            finding: finding.clone(),
            output: output.clone(),
            may_be_tidied: false,
        });
    }
}

/// What whoever must fix `findings` should know of their proofs.
pub fn facts(progress: &Progress, findings: &[Finding]) -> Vec<String> {
    let fact = |(index, finding): (usize, &Finding)| {
        let Reproduced { output, .. } =
            progress.proofs.iter().find(|proof| proof.finding == *finding)?;
        Some(format!(
            "Finding {index} is reproduced. Its test must pass unedited, and the lead will then \
             add it to the branch. It printed:\n{output}"
        ))
    };
    findings.iter().enumerate().filter_map(fact).collect()
}

/// Tries the tests of the reproduced findings on the work, and commits them once all pass.
pub async fn enforce(run: &Run, progress: &mut Progress, key: &str) -> Flow<Enforced> {
    let head = progress.work.files.head.clone();
    let proofs = || {
        progress.proofs.iter().filter_map(|one| Some((&one.finding, one.finding.proof.as_ref()?)))
    };
    let mut failing = Vec::new();
    for (finding, proof) in proofs() {
        // A test that is no longer collected has not passed.
        if (Prover { run, progress, proof }).on(&head).await? != Proved::Refuted {
            failing.push(finding.clone());
        }
    }
    if let Some(first) = failing.first() {
        let reason = format!("a reproduced finding is not fixed: {}", headline(&first.issue, 200));
        return Ok(Enforced::Broken(Faults { findings: failing, reason, is_final: false }));
    }
    let mut files = Vec::new();
    for Reproduced { finding, may_be_tidied, .. } in &progress.proofs {
        let Some(proof) = &finding.proof else { continue };
        if !may_be_tidied || run.repo.raw_file(&head.tree, &proof.path).await.is_none() {
            files.push((proof.path.clone(), Some(proof.content.as_str())));
        }
    }
    let tree = if files.is_empty() {
        head.tree.clone()
    } else {
        run.repo.edit_tree(&head.tree, &files).await?
    };
    if tree == head.tree {
        return Ok(Enforced::Held);
    }
    let mut work = Work { files: Snapshot { head, tree }, ..progress.work.clone() };
    run.repo.pin_step(&run.job.run, &work.files).await?;
    run.commit(&format!("{key}/proofs"), &mut work, "Keep the review's proofs as regression tests")
        .await?
        .map_err(super::commit::stuck)?;
    // A hook may have reformatted them. That version is the one to guard from now on.
    for proof in progress.proofs.iter_mut().filter_map(|one| one.finding.proof.as_mut()) {
        proof.content = run.repo.raw_file(&work.files.tree, &proof.path).await.unwrap_or_default();
    }
    progress.work = work;
    Ok(Enforced::Installed)
}

struct Prover<'a> {
    run: &'a Run,
    progress: &'a Progress,
    proof: &'a Proof,
}

impl Prover<'_> {
    async fn on(&self, commit: &Commit) -> Flow<Proved> {
        let ran = self.run_with(commit, PROOF, &self.proof.content).await?;
        Ok(match ran.ending {
            Ending::Exited(0) if self.run_with(commit, CANARY, BROKEN).await?.passed() => {
                Proved::Unproved { why: "the tests never run a file at that path".into() }
            }
            Ending::Exited(0) => Proved::Refuted,
            Ending::Exited(_) | Ending::Signalled(_) => {
                Proved::Reproduced { is_regression: false, output: ran.excerpt }
            }
            ending => Proved::Unproved { why: format!("its run {ending}") },
        })
    }

    async fn tree_with(&self, commit: &Commit, content: &str) -> Flow<String> {
        Ok(self
            .run
            .repo
            .edit_tree(&commit.tree, &[(self.proof.path.clone(), Some(content))])
            .await?)
    }

    /// Whether the proof replaces no file or folder, unless it is that very file.
    async fn only_adds(&self, commit: &Commit) -> Flow<bool> {
        let (repo, path) = (&self.run.repo, std::slice::from_ref(&self.proof.path));
        let changed =
            repo.changed(&commit.tree, &self.tree_with(commit, &self.proof.content).await?).await?;
        Ok(changed.is_empty()
            || (changed == path && repo.existing(&commit.tree, path).await?.is_empty()))
    }

    async fn run_with(&self, commit: &Commit, name: &str, content: &str) -> Flow<Ran> {
        let job = &self.run.job;
        // The path has passed `refusal`, so it holds nothing that a shell would read.
        let one_file = job
            .checks
            .test_file
            .as_ref()
            .map(|command| command.replace("{file}", &self.proof.path));
        let command = one_file.as_deref().or(job.proof_command()).unwrap_or_default();
        self.run_on(
            Snapshot { head: commit.clone(), tree: self.tree_with(commit, content).await? },
            name,
            command,
        )
        .await
    }

    async fn run_on(&self, files: Snapshot, name: &str, command: &str) -> Flow<Ran> {
        let work = Work { files, ..self.progress.work.clone() };
        Ok(self
            .run
            .check(Seat::Proof, &work, name, command, check_budget(self.run, self.progress))
            .await?
            .ran)
    }
}
