//! `spar daemon`: from labelled issues to pull requests, which it looks after until they are closed.
//!
//! It looks at one issue at a time, while its runs go on beside that. Whatever it decides is journaled before it
//! acts, and whatever it writes on the forge carries a mark. So after a kill it only has to look again.

mod ci;
mod claim;
mod feedback;
mod follow;
mod intake;
mod lead;
mod record;
mod report;
mod round;
mod wait;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    rc::Rc,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tokio::{sync::Notify, task::LocalSet, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    api::Workspace,
    batch::Scheduler,
    digest::digest,
    error::{Error, ErrorKind, Result},
    forge::{self, Forge},
    inputs::config::{Config, DaemonSettings},
    journal::{Entry, Journal, Lease},
    model::{
        followed::{Claim, Followed},
        forge::{Destination, Issue, Pull},
        git::Commit,
        options::Options,
        outcome::Outcome,
    },
};

/// How often it looks whether a run that is working is still wanted.
const WHILE_WORKING: Duration = Duration::from_secs(5);

/// What the command line says.
pub struct Settings {
    pub labels: Vec<String>,
    /// The branch that the work is for, if not the project's default one.
    pub base: Option<String>,
    pub options: Options,
    pub once: bool,
}

/// What a daemon has to tell.
pub enum News<'a> {
    Waiting(&'a Followed),
    Ended(&'a Outcome),
    Trouble(&'a Error),
}

struct Daemon<'a> {
    workspace: &'a Workspace,
    config: &'a Config,
    settings: &'a Settings,
    scheduler: &'a Scheduler,
    tell: &'a dyn Fn(News),
    forge: Box<dyn Forge>,
    destination: Destination,
    /// This daemon's name in its claims.
    id: String,
    /// These maps are by the issue's number.
    teams: Rc<RefCell<BTreeMap<u64, Team>>>,
    claims: RefCell<HashMap<u64, Claim>>,
    /// What cost nothing and failed, and when it is to be tried again.
    back_offs: RefCell<HashMap<u64, (Instant, Error)>>,
    /// The issues that wait for a team to come free.
    queued: RefCell<BTreeSet<u64>>,
    /// Is told when a run ends.
    ended: Rc<Notify>,
}

/// A run that this daemon leads.
struct Team {
    cancel: CancellationToken,
    result: Option<Result<Outcome>>,
}

/// What one look at the forge has found.
struct Found {
    issues: Vec<Issue>,
    pulls: Vec<Pull>,
    /// Fetched once, if any issue needs it.
    base: tokio::sync::OnceCell<Commit>,
}

/// Goes on until it is stopped, or with `once` until nothing more is due.
pub async fn serve(
    workspace: &Workspace,
    config: &Config,
    settings: &Settings,
    scheduler: &Scheduler,
    tell: &dyn Fn(News),
) -> Result<()> {
    let mut labels: Vec<_> = settings.labels.iter().map(|label| label.to_lowercase()).collect();
    labels.sort();
    let id =
        digest(&(workspace.journal.identity()?, workspace.repo.root(), labels))[..16].to_owned();
    let folder = workspace.repo.state_folder().join("daemons").join(&id);
    let answers = folder.join("answers.json");
    let Some(_lease) = Lease::take(&folder)? else {
        let error = Error::usage("a daemon for these labels is already running in this repository");
        if !settings.once {
            return Err(error);
        }
        // The other daemon does what is due.
        tell(News::Trouble(&error));
        return Ok(());
    };
    let journal = workspace.journal.clone();
    let limits = config.daemon.clone();
    scheduler.quota.limit_by(move || daily_shortfall(&journal, &limits));
    let (forge, destination) = loop {
        match connect(workspace, config, settings, &answers).await {
            Err(error) if error.kind == ErrorKind::Failure && !settings.once => {
                tell(News::Trouble(&error));
            }
            connected => break connected?,
        }
        if scheduler
            .control
            .cancel
            .run_until_cancelled(tokio::time::sleep(WHILE_WORKING))
            .await
            .is_none()
        {
            return Ok(());
        }
    };
    let daemon = Daemon {
        workspace,
        config,
        settings,
        scheduler,
        tell,
        forge,
        destination,
        id,
        teams: Rc::default(),
        claims: RefCell::default(),
        back_offs: RefCell::default(),
        queued: RefCell::default(),
        ended: Rc::default(),
    };
    let ended = LocalSet::new().run_until(daemon.run()).await;
    ended.and(daemon.forge.api().save(&answers))
}

async fn connect(
    workspace: &Workspace,
    config: &Config,
    settings: &Settings,
    answers: &Path,
) -> Result<(Box<dyn Forge>, Destination)> {
    let forge = forge::of(&workspace.repo, config).await?;
    forge.api().leave_reserve();
    forge.api().load(answers);
    let destination =
        Destination::of(&workspace.repo, config, &*forge, settings.base.as_deref()).await?;
    // An app's token says nothing here.
    if forge.repository().await?.permissions.is_some_and(|own| own.pull && !own.push) {
        let project = &destination.project.path;
        return Err(Error::usage(format!(
            "this login cannot write to {project}, so it cannot ask who else can"
        ))
        .hint("give it write access"));
    }
    Ok((forge, destination))
}

impl Daemon<'_> {
    async fn run(&self) -> Result<()> {
        let cancel = &self.scheduler.control.cancel;
        let once = self.settings.once;
        let mut due = Instant::now();
        let mut last_trouble = None;
        while !cancel.is_cancelled() {
            // `--once` ends with a look at everything that starts nothing.
            let all = Instant::now() >= due || (once && self.teams.borrow().is_empty());
            let Some(looked) = cancel.run_until_cancelled(self.look(all)).await else { break };
            let is_working = !self.teams.borrow().is_empty();
            if all {
                if once && !is_working {
                    return looked;
                }
                let trouble = looked.err().filter(|_| !once);
                if let Some(error) = &trouble
                    && last_trouble.as_ref() != Some(&error.message)
                {
                    (self.tell)(News::Trouble(error));
                }
                due = Instant::now() + self.interval();
                last_trouble = trouble.map(|error| error.message);
            }
            if once && !is_working {
                continue;
            }
            let next = if is_working { due.min(Instant::now() + WHILE_WORKING) } else { due };
            cancel.run_until_cancelled(tokio::time::timeout_at(next, self.ended.notified())).await;
        }
        while self.teams.borrow().values().any(|team| team.result.is_none()) {
            self.ended.notified().await;
        }
        Ok(())
    }

    fn interval(&self) -> Duration {
        self.config.daemon.interval.map_or(self.forge.interval(), |set| set.get())
    }

    /// Looks at `all` the issues, or only at those that have a team or can now have one. One that fails holds up no other.
    async fn look(&self, all: bool) -> Result<()> {
        let mut active: BTreeSet<_> = self.teams.borrow().keys().copied().collect();
        if all || self.teams.borrow().values().any(|team| team.result.is_some()) {
            active.append(&mut self.queued.borrow_mut());
        }
        let mut known = self.journal().issues()?;
        for issue in known.iter_mut().filter(|issue| issue.owner == self.id) {
            self.collect(issue).await?;
        }
        let issues = self.forge.labelled(&self.settings.labels).await?;
        if all {
            self.forge.api().follow_rename().await?;
        }
        for listed in &issues {
            self.recognise(listed, &mut known).await?;
        }
        let mut followed = Vec::from_iter(known.into_iter().filter(|issue| issue.owner == self.id));
        followed.retain(|issue| all || active.contains(&issue.number));
        followed.sort_by_key(|issue| (issue.item.is_none(), issue.number));
        let has_pulls = followed.iter().any(|issue| issue.pull.is_some() && !issue.is_over);
        let pulls = if has_pulls { self.forge.open_pulls().await? } else { Vec::new() };
        let found = Found { issues, pulls, base: Default::default() };
        let mut faults = Vec::new();
        for mut issue in followed {
            let followed = Box::pin(self.follow(&mut issue, &found)).await;
            faults.extend(followed.err().map(|error| error.at(format_args!("#{}", issue.number))));
        }
        Error::gather(faults)
    }

    /// Finds `listed` among the `known` issues, even under an earlier name of the repository, or else adds it.
    async fn recognise(&self, listed: &Issue, known: &mut Vec<Followed>) -> Result<()> {
        let id = listed.id;
        let address = listed.html_url.clone();
        let moved = |own: &Followed| {
            own.number == listed.number && own.id.is_none_or(|own| Some(own) == id)
        };
        let at = known
            .iter()
            .position(|own| own.address == address)
            .or_else(|| known.iter().position(moved));
        let Some(own) = at.map(|at| &mut known[at]) else {
            let owner = self.id.clone();
            known.push(Followed {
                number: listed.number,
                address,
                id,
                owner,
                ..Followed::default()
            });
            return Ok(());
        };
        if own.owner != self.id || (own.address == address && own.id == id) {
            return Ok(());
        }
        let old = Entry::forget_issue(own);
        *own = Followed { address, id, ..own.clone() };
        self.journal().writer()?.write([old, Entry::issue(own)]).await
    }

    /// One that has been deleted counts as closed.
    async fn pull_numbered(&self, number: u64) -> Result<Pull> {
        let found = forge::unless_missing(self.forge.pull(number).await)?;
        Ok(found.unwrap_or(Pull { number, state: "closed".into(), ..Pull::default() }))
    }

    fn journal(&self) -> &Journal {
        &self.workspace.journal
    }

    async fn save(&self, issue: &Followed) -> Result<()> {
        self.journal().writer()?.write([Entry::issue(issue)]).await
    }

    async fn base<'f>(&self, found: &'f Found) -> Result<&'f Commit> {
        found.base.get_or_try_init(|| self.destination.fetch_base(&self.workspace.repo)).await
    }
}

/// Why no turn may start, if the last 24 hours have cost too much.
fn daily_shortfall(journal: &Journal, limits: &DaemonSettings) -> Option<String> {
    let spent = match journal.spent_on_issues(Timestamp::now() - SignedDuration::from_hours(24)) {
        Ok(spent) => spent,
        Err(error) => return Some(error.message),
    };
    let cap = match (limits.cost_usd, limits.tokens) {
        (cap, _) if spent.cost_usd.is_some_and(|cost| cost >= cap.get()) => cap.to_string(),
        (_, cap) if spent.uncached_tokens() >= cap.get() => format!("{cap} tokens"),
        _ => return None,
    };
    Some(format!("the cap of {cap} for a day is reached"))
}
