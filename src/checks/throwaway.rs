//! Throwaway checkouts of the work and of its base, in which examples and the critic run code.
//!
//! They get copies from the clean worktree, so nothing is installed again and nothing flows back.

use std::fs;

use spar_actors::secrets::redact;

use super::{Checked, Checker, Trial};
use crate::{
    digest::digest,
    ecosystems::Environment,
    error::{Context, Result},
    files,
    model::{
        check::{Check, CheckKind},
        git::{Commit, Snapshot},
        mail::FOR_REVIEW,
        work::{ATTACHMENTS, Work},
    },
    repo::Worktree,
    worktrees::{WorktreeId, Worktrees},
};

/// A note of the work and the base that the two were made for, until a critic has used them.
const UNUSED: &str = "unused";
/// Among the base's attachments, once it is set up and built.
pub const READY: &str = "ready";

pub struct Throwaways {
    pub work: Worktree,
    pub base: Worktree,
    /// What the base still needs. That is left until someone runs it.
    pub preparation: Vec<Check>,
}

impl Checker {
    /// For the critic's turn. It takes over the two that the examples have just run in.
    pub async fn prepare_for_critic(
        &self,
        worktrees: &Worktrees,
        work: &Work,
        base: &Commit,
    ) -> Checked<Worktree> {
        let note = worktrees.get(WorktreeId::Critic).note(UNUSED);
        if fs::read_to_string(&note).ok() != Some(self.throwaway_key(work, base)) {
            self.make_throwaways(worktrees, work, base).await?;
        } else {
            worktrees.check_out(WorktreeId::Critic, work).await?;
            worktrees.get(WorktreeId::Base).reset_tracked(&base.clone().into()).await?;
        }
        files::remove_all(vec![note]).await?;
        Ok(worktrees.get(WorktreeId::Critic))
    }

    pub(super) async fn make_throwaways(
        &self,
        worktrees: &Worktrees,
        work: &Work,
        base: &Commit,
    ) -> Checked<Throwaways> {
        let fresh = async |id, work: &Work| {
            let old = worktrees.get(id);
            if old.exists() {
                files::remove_all(vec![old.note(UNUSED)]).await?;
                old.forget_set_up();
                old.remove_untracked().await?;
            }
            worktrees.check_out(id, work).await
        };
        // Copying a project's packages takes seconds. With none, there is nothing to announce.
        let checks = &self.settings.checks;
        let announced = if checks.setup.is_some() || checks.build.is_some() {
            Some(self.executor.announce(FOR_REVIEW, "copy what setup and the build made").await?)
        } else {
            None
        };
        let on_base = Work { files: base.clone().into(), ..work.clone() };
        let (built, new, old) = tokio::join!(
            Box::pin(self.build(&work.files)),
            Box::pin(fresh(WorktreeId::Critic, work)),
            Box::pin(fresh(WorktreeId::Base, &on_base))
        );
        let () = built?;
        let new = new?;
        let old = old?;
        let installer = &self.installer;
        let (copied, setup) =
            tokio::join!(installer.copy_all(&new), installer.copy_dependencies(&old, &base.tree));
        let setup = copied.and(setup)?.map(|setup| (CheckKind::Setup, setup));
        let preparation = setup.into_iter().chain(self.builds()).collect();
        let both = Throwaways { work: new, base: old, preparation };
        both.work.attach("base.sh", Some(&both.script(self.repo.runs_elsewhere())))?;
        if let Some(announced) = announced {
            self.executor.post(announced.ended(&work.files.tree, true)).await?;
        }
        Ok(both)
    }

    /// Leaves the two for the critic's next turn.
    pub(super) fn keep_for_critic(
        &self,
        both: &Throwaways,
        work: &Work,
        base: &Commit,
    ) -> Result<()> {
        let note = both.work.note(UNUSED);
        fs::write(&note, self.throwaway_key(work, base)).cannot_at("write", &note)
    }

    fn throwaway_key(&self, work: &Work, base: &Commit) -> String {
        digest(&(&self.executor.folder, &work.files, base, &self.settings.checks))
    }

    /// Has the clean worktree hold the build of `files`, since an experiment may have left another there.
    async fn build(&self, files: &Snapshot) -> Checked<()> {
        if self.installer.has_built(&files.tree) {
            return Ok(());
        }
        match &self.builds()[..] {
            [] => self.installer.tidy(files).await?,
            builds => {
                let trial = Trial { probe: Some(FOR_REVIEW), ..Trial::new(files, builds) };
                self.attempt(&trial, false).await?;
            }
        }
        Ok(self.installer.note_built(&files.tree)?)
    }
}

impl Throwaways {
    /// The critic's variables point at the work, so going to the base's folder is not enough.
    fn script(&self, is_elsewhere: bool) -> String {
        let set = |name: &str, value: &str| {
            format!("{name}={}\n", shlex::try_quote(value).unwrap_or_default())
        };
        let variables = Environment::of(&self.base).into_pairs().into_iter();
        let exports = variables.filter(|_| !is_elsewhere);
        let exports = exports.map(|(name, value)| format!("export {}", set(&name, &value)));
        let prepare = self.preparation.iter().map(|(_, command)| {
            format!("sh -c {}\n", shlex::try_quote(&redact(command)).unwrap_or_default())
        });
        let own = [
            set("base", &self.base.path().to_string_lossy()),
            set("ready", &format!("{ATTACHMENTS}/{READY}")),
            set("prepare", &prepare.collect::<String>()),
        ];
        exports.chain(own).collect::<String>() + include_str!("base.sh")
    }
}
