//! Running the writers' examples on the base and on the work, and keeping what came out.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use spar_actors::{process::Ending, secrets::redact};
use spar_mailbox_schemas::Example;

use super::{Checked, Checker, Trial, throwaway::READY};
use crate::{
    digest::digest,
    error::{Context, Result},
    files,
    inputs::{text::headline, ticket::slug},
    model::{
        check::{Check, CheckKind, CheckRun},
        example::{ExampleResult, Printed},
        git::{Commit, Snapshot},
        mail::{AFTER, BEFORE},
        work::Work,
    },
    picture,
    repo::Worktree,
    sandbox::Purpose,
    untrusted,
    worktrees::Worktrees,
};

/// For one run of one example, unless a check's own limit is shorter.
const TIME_LIMIT: Duration = Duration::from_mins(5);
const MAX_COMMAND: usize = 8 << 10;
/// Of a longer output, this many bytes are kept from each end.
const KEPT: usize = 2000;
const MAX_PICTURES: usize = 4;

impl Checker {
    pub async fn run_examples(
        &self,
        worktrees: &Worktrees,
        work: &Work,
        base: &Commit,
        examples: &[Example],
    ) -> Checked<Vec<ExampleResult>> {
        let both = self.make_throwaways(worktrees, work, base).await?;
        let on_base = base.clone().into();
        let before =
            Box::pin(self.run_all(BEFORE, &both.base, &on_base, &both.preparation, examples))
                .await?;
        let after = Box::pin(self.run_all(AFTER, &both.work, &work.files, &[], examples)).await?;
        self.keep_for_critic(&both, work, base)?;
        let result = |(Example { title, command }, (before, after)): (&Example, _)| ExampleResult {
            title: headline(&redact(title), 200),
            command: cut(redact(command).trim(), MAX_COMMAND / 2),
            before,
            after,
        };
        Ok(examples.iter().zip(before.into_iter().zip(after)).map(result).collect())
    }

    /// Runs them in order, with one set of services, once the checks in `preparation` have passed.
    async fn run_all(
        &self,
        name: &str,
        worktree: &Worktree,
        files: &Snapshot,
        preparation: &[Check],
        examples: &[Example],
    ) -> Checked<Vec<Printed>> {
        let executor = &self.executor;
        let trial = Trial::new(files, &[]);
        let none_ran = |run: &CheckRun| {
            let why = format!("{}: {}", run.summary(), run.ran.last_line().unwrap_or_default());
            vec![Printed::not_run(headline(&tidy(&why, worktree.path()), 400)); examples.len()]
        };
        let (setups, builds) =
            preparation.split_at(preparation.partition_point(|it| it.0.is_setup()));
        for (_, command) in setups {
            let run = executor.run_setup(worktree, command, &trial).await?;
            if !run.ran.passed() {
                return Ok(none_ran(&run));
            }
        }
        let _lock = self.take_lock(false).await?;
        let mut services = executor.start_services(worktree, &files.tree, Purpose::Check).await?;
        if let Some(failure) = &services.failure {
            return Ok(none_ran(failure));
        }
        let trial = Trial { probe: Some(name), services: Some(&services), ..trial };
        let printed = async {
            for (kind, command) in builds {
                let run = executor.run_to_end(worktree, *kind, command, &trial).await?;
                if !run.ran.passed() {
                    return Ok(none_ran(&run));
                }
            }
            worktree.attach(READY, Some(""))?;
            let mut all = Vec::new();
            for example in examples {
                all.push(self.run_one(worktree, &example.command, trial).await?);
            }
            Ok(all)
        };
        let printed = printed.await;
        services.stop().await;
        printed
    }

    async fn run_one(
        &self,
        worktree: &Worktree,
        command: &str,
        trial: Trial<'_>,
    ) -> Checked<Printed> {
        if command.len() > MAX_COMMAND || command.contains('\0') {
            let why = format!("its command is over {} KiB, or is not text", MAX_COMMAND >> 10);
            return Ok(Printed::not_run(&why));
        }
        let folder = &self.executor.folder;
        let output = tempfile::Builder::new().prefix("output-").tempdir_in(folder);
        let output = output.cannot_at("write in", folder)?;
        let trial = Trial { output: Some(output.path()), budget: TIME_LIMIT, ..trial };
        let run = self.executor.run_to_end(worktree, CheckKind::Example, command, &trial).await?;
        let log = run.log.as_deref().and_then(|log| files::read_start(log).ok());
        let text = log.map_or(run.ran.excerpt, |bytes| String::from_utf8_lossy(&bytes).into());
        let text = text.replace(&*output.path().to_string_lossy(), "$SPAR_OUTPUT");
        let mut printed =
            Printed { output: cut(&tidy(&text, worktree.path()), KEPT), ..Printed::default() };
        match run.ran.ending {
            Ending::Exited(code) => printed.exit = Some(code),
            ending => printed.output += &format!("[spar: it {ending}]\n"),
        }
        keep_pictures(output.path(), &folder.join("examples"), &mut printed)?;
        Ok(printed)
    }
}

/// Copies those in `output` to `folder`, and says what else was there.
fn keep_pictures(output: &Path, folder: &Path, printed: &mut Printed) -> Result<()> {
    let entries =
        walkdir::WalkDir::new(output).follow_root_links(false).min_depth(1).sort_by_file_name();
    let entries = entries.into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    let mut left_out = Vec::new();
    for entry in entries.take(100) {
        let name = entry.file_name().to_string_lossy();
        let is_wanted = printed.files.len() < MAX_PICTURES && entry.file_type().is_file();
        let bytes = is_wanted.then(|| untrusted::read(output, entry.path()).ok()).flatten();
        let bytes = bytes.filter(|bytes| bytes.len() <= picture::MAX_SHOWN);
        let Some((kind, bytes)) = bytes.and_then(|bytes| picture::checked(&name, bytes)) else {
            left_out.push(name.into_owned());
            continue;
        };
        let stem = slug(name.rsplit_once('.').map_or(&name, |(stem, _)| stem));
        let place: PathBuf = folder.join(&digest(&bytes)[..12]);
        let file = place.join(format!("{stem}.{}", kind.extension));
        files::private_folder(&place)?;
        fs::write(&file, bytes).cannot_at("write", &file)?;
        printed.files.push(file);
    }
    if !left_out.is_empty() {
        let names = headline(&redact(left_out.join(", ")), 200);
        let limit = picture::MAX_SHOWN >> 20;
        printed.output += &format!(
            "[spar: only {MAX_PICTURES} pictures of up to {limit} MiB are kept, and not {names}]\n"
        );
    }
    Ok(())
}

/// Without colours, secrets or the checkout's place, which differs between the two runs.
fn tidy(output: &str, root: &Path) -> String {
    let root = root.to_string_lossy();
    let output = console::strip_ansi_codes(output);
    let output = output.replace(&format!("{root}.env/"), "").replace(&format!("{root}/"), "");
    redact(output.replace(&*root, "."))
}

/// `text`, or else `kept` bytes from each of its ends.
fn cut(text: &str, kept: usize) -> String {
    if text.len() <= 2 * kept {
        return text.into();
    }
    let start = text.floor_char_boundary(kept);
    let end = text.ceil_char_boundary(text.len() - kept);
    format!("{}\n[spar: {} bytes are left out]\n{}", &text[..start], end - start, &text[end..])
}
