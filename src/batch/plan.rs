//! From a backlog to its items, with all that can be checked before the first run.

use std::{
    collections::{BTreeSet, HashMap},
    num::NonZeroU32,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    Batch,
    dependencies::{self, Graph},
    item::{Item, Repository},
    shard::Shard,
};
use crate::{
    api::Workspace,
    digest::digest,
    error::{Error, Result},
    inputs::{
        batch::{Backlog, MAX_RUNS, Pair, TicketEntry},
        config::Config,
        ticket::slug,
    },
    model::{
        forge::Destination, git::Base, options::Options, roles::Roles, sandbox::SandboxChoice,
        task::Ticket,
    },
    repo::Repo,
};

/// What the command line says about all of a batch.
pub struct Settings {
    /// For the tickets that name none.
    pub repo: PathBuf,
    pub base: String,
    pub config_file: Option<PathBuf>,
    pub sandbox: Option<SandboxChoice>,
    /// For a backlog that has no pairs.
    pub pair: Pair,
    pub trials: Option<NonZeroU32>,
    pub shard: Option<Shard>,
    pub options: Options,
    /// Whether the agents are on other machines.
    pub is_remote: bool,
    pub pr: bool,
    /// Whether earlier runs do not count.
    pub fresh: bool,
}

/// What the runs on one base share.
type Start = (Rc<Base>, Rc<Options>);

struct Planner<'a> {
    settings: &'a Settings,
    repositories: Vec<Repository>,
    /// `None` stands for a folder whose fault has been reported.
    repository_at: HashMap<PathBuf, Option<usize>>,
    bases: HashMap<(usize, String), Result<Start>>,
    faults: Vec<Error>,
    powers: BTreeSet<String>,
}

impl Batch {
    pub async fn plan(mut backlog: Backlog, settings: &Settings) -> Result<Self> {
        backlog.check_names();
        let Backlog { items: entries, mut pairs, trials, faults } = backlog;
        if !pairs.is_empty()
            && (settings.pair.implementer.is_some() || settings.pair.critic.is_some())
        {
            return Err(Error::usage(
                "--implementer and --critic cannot replace a batch file's [[pairs]]",
            ));
        }
        if pairs.is_empty() {
            pairs.push((settings.pair.clone(), String::new()));
        }
        let trials = settings.trials.or(trials).map_or(1, NonZeroU32::get);
        let size = entries.len().saturating_mul(pairs.len()).saturating_mul(trials as usize);
        if size > MAX_RUNS {
            return Err(Error::usage(format!(
                "that makes {size} runs, and a batch has at most {MAX_RUNS}"
            )));
        }
        let mut planner = Planner {
            settings,
            repositories: Vec::new(),
            repository_at: HashMap::new(),
            bases: HashMap::new(),
            faults,
            powers: BTreeSet::new(),
        };
        let graph = planner.graph(&entries);
        let mut placed = Vec::new();
        for entry in entries {
            placed.extend(planner.place(entry).await);
        }
        let lineups = planner.roles(&pairs);
        Error::gather(planner.faults)?;
        let graph = graph
            .filter(|_| !placed.is_empty())
            .ok_or_else(|| Error::usage("the batch has no tickets"))?;
        let links = graph
            .needs
            .iter()
            .zip(&placed)
            .flat_map(|(needs, own)| needs.iter().map(move |&need| (own, need)));
        Error::gather(
            links
                .filter_map(|(own, need)| own.can_build_on(&placed[need], settings).err())
                .collect(),
        )?;

        let pairs: Vec<_> = pairs.into_iter().map(|(pair, _)| Rc::new(pair)).collect();
        let mut items = Vec::with_capacity(size);
        let mut chains = Vec::new();
        // Trial by trial, so that a batch that is cut short has treated all pairs alike.
        for trial in 1..=trials {
            let mut keys = vec![Vec::<String>::new(); placed.len()];
            for &at in &graph.order {
                let Placed { repository, ticket, start: (base, options), identity, verify, .. } =
                    &placed[at];
                for (number, (pair, lineup)) in pairs.iter().zip(&lineups[*repository]).enumerate()
                {
                    let needs: Vec<_> =
                        graph.needs[at].iter().map(|&need| keys[need][number].clone()).collect();
                    let suffix = [
                        (pairs.len() > 1).then(|| slug(&pair.name)),
                        (trials > 1).then(|| format!("t{trial}")),
                    ];
                    let item = Item {
                        key: key((identity, &lineup.identity, trial), options, &needs),
                        needs,
                        ticket: ticket.clone(),
                        base: base.clone(),
                        verify: verify.clone(),
                        pair: pair.clone(),
                        trial,
                        branch_suffix: suffix
                            .into_iter()
                            .flatten()
                            .reduce(|pair, trial| format!("{pair}-{trial}")),
                        options: options.clone(),
                        agents: lineup.agents.clone(),
                        is_fresh: settings.fresh,
                    };
                    keys[at].push(item.key.clone());
                    chains.push(digest(&(&placed[graph.chain[at]].ticket.id, &pair.name, trial)));
                    items.push((*repository, item));
                }
            }
        }
        if let Some(shard) = settings.shard {
            let all = Vec::from_iter(BTreeSet::from_iter(&chains));
            let own = BTreeSet::from_iter(shard.take(all, |chain| chain.to_string()));
            items = items
                .into_iter()
                .zip(&chains)
                .filter(|(_, chain)| own.contains(chain))
                .map(|(item, _)| item)
                .collect();
        }
        let is_matrix = pairs.len() > 1 || trials > 1;
        Ok(Self { repositories: planner.repositories, items, powers: planner.powers, is_matrix })
    }
}

/// A ticket whose repository and base have been found.
struct Placed {
    repository: usize,
    ticket: Rc<Ticket>,
    start: Start,
    /// What makes it the same work as in an earlier batch.
    identity: String,
    verify: Option<Rc<str>>,
    place: String,
}

impl Placed {
    fn can_build_on(&self, other: &Self, settings: &Settings) -> Result<()> {
        let id = &self.ticket.id;
        let needed = &other.ticket.id;
        let refusal = if settings.is_remote {
            Err(Error::usage(format!(
                "{id} depends on {needed}, and a queue does not follow `depends_on`"
            ))
            .hint("run these on one machine, or with --shard, which keeps them together"))
        } else if (self.repository, &self.start.0.commit)
            != (other.repository, &other.start.0.commit)
        {
            Err(Error::usage(format!(
                "{id} depends on {needed}, which has another repository or base"
            )))
        } else {
            self.start.1.destination.iter().try_for_each(Destination::require_stackable)
        };
        refusal.map_err(|error| error.at(&self.place))
    }
}

/// A pair, as one repository's configuration fills its roles.
struct Lineup {
    agents: Rc<[String]>,
    identity: String,
}

impl Planner<'_> {
    fn graph(&mut self, entries: &[TicketEntry]) -> Option<Graph> {
        let names: Vec<_> = entries
            .iter()
            .map(|entry| [entry.ticket.depends_on(), entry.depends_on.clone()].concat())
            .collect();
        let tickets: Vec<_> = entries
            .iter()
            .zip(&names)
            .map(|(entry, names)| (&*entry.ticket.id, &names[..]))
            .collect();
        let fault = |(at, why): (usize, String)| Error::usage(why).at(&entries[at].place);
        dependencies::resolve(&tickets)
            .map_err(|faults| self.faults.extend(faults.into_iter().map(fault)))
            .ok()
    }

    async fn place(&mut self, entry: TicketEntry) -> Option<Placed> {
        let folder = entry.repo.as_ref().unwrap_or(&self.settings.repo);
        if !self.repository_at.contains_key(folder) {
            let repository = self.open(folder).await;
            let repository = repository
                .map_err(|error| if entry.repo.is_some() { error.at(&entry.place) } else { error });
            self.repository_at
                .insert(folder.clone(), repository.map_err(|fault| self.faults.push(fault)).ok());
        }
        let repository = self.repository_at[folder]?;
        let base_name = entry.base.clone().unwrap_or_else(|| self.settings.base.clone());
        let key = (repository, base_name.clone());
        if !self.bases.contains_key(&key) {
            let base = self.find_start(&self.repositories[repository], &base_name).await;
            self.faults.extend(base.clone().err().filter(|_| entry.base.is_none()));
            self.bases.insert(key.clone(), base);
        }
        let base = self.bases[&key].clone();
        self.faults.extend(
            base.clone().err().filter(|_| entry.base.is_some()).map(|fault| fault.at(&entry.place)),
        );
        let start = base.ok()?;
        // A base that has moved, or an issue with a new comment, does not make finished work new.
        let Base { commit, branch, name, .. } = &*start.0;
        let base = branch.as_deref().unwrap_or(if name == "HEAD" { &commit.id } else { name });
        let identity = digest(&(
            &entry.ticket.id,
            Some(&entry.ticket.text).filter(|_| !entry.is_tracked),
            base,
        ));
        Some(Placed {
            repository,
            ticket: entry.ticket.into(),
            start,
            identity,
            verify: entry.verify.map(Into::into),
            place: entry.place,
        })
    }

    async fn open(&mut self, folder: &Path) -> Result<usize> {
        if !folder.is_dir() {
            return Err(Error::usage(format!("the repository {} is no folder", folder.display())));
        }
        let repo = Repo::discover(folder).await?;
        if let Some(known) = self
            .repositories
            .iter()
            .position(|repository| repository.workspace.repo.root() == repo.root())
        {
            return Ok(known);
        }
        let mut config = Config::load(repo.root(), self.settings.config_file.as_deref())?;
        config.sandbox_flag = self.settings.sandbox;
        self.settings.options.clone().or_gates(config.gates.as_ref()).check(&config)?;
        if !self.settings.is_remote {
            config.check_files(repo.root())?;
        } else if !self.repositories.is_empty() {
            return Err(Error::usage("a queue serves one repository")
                .hint("give each its own batch and queue"));
        }
        self.repositories.push(Repository { workspace: Workspace::of(repo).await?, config });
        Ok(self.repositories.len() - 1)
    }

    async fn find_start(&self, repository: &Repository, name: &str) -> Result<Start> {
        let repo = &repository.workspace.repo;
        let remote = repository.config.remote();
        let base = repo.base(name).await?;
        if self.settings.is_remote {
            repo.require_pushed(remote, &base.commit).await?;
        } else {
            repo.require_committer(&base.commit).await?;
        }
        let destination = if self.settings.pr {
            Some(Destination::find(repo, &repository.config, &base).await?)
        } else {
            None
        };
        let options = self.settings.options.clone().or_gates(repository.config.gates.as_ref());
        Ok((base.into(), Options { destination, ..options }.into()))
    }

    /// Each pair's lineup, repository by repository.
    fn roles(&mut self, pairs: &[(Pair, String)]) -> Vec<Vec<Lineup>> {
        let mut lineup = |repository: &Repository, (pair, place): &(Pair, String)| {
            let config = repository.config_for(pair);
            let mut agents = Vec::new();
            match Roles::choose(&config) {
                _ if self.settings.is_remote => {}
                Ok(roles) => {
                    self.powers.extend(roles.powers(config.sandbox_mode()));
                    agents = roles.names();
                }
                Err(fault) => {
                    self.faults.push(if place.is_empty() { fault } else { fault.at(place) });
                }
            }
            let with_models = |name: &Option<String>| {
                (
                    name.clone(),
                    name.as_ref().and_then(|name| Some(&config.agents.get(name)?.models)),
                )
            };
            let roles = [&config.roles.implementer, &config.roles.critic].map(with_models);
            Lineup { agents: agents.into(), identity: digest(&(&pair.name, roles)) }
        };
        self.repositories
            .iter()
            .map(|repository| pairs.iter().map(|pair| lineup(repository, pair)).collect())
            .collect()
    }
}

/// Names an item by what it is, and by the options that change its result.
fn key((ticket, pair, trial): (&str, &str, u32), options: &Options, needs: &[String]) -> String {
    let key = digest(&(ticket, pair, trial, &options.gates, options.confident));
    // Without these it is the key that earlier releases stored.
    let key = if options.auto { digest(&(key, "auto")) } else { key };
    let key = if needs.is_empty() { key } else { digest(&(key, needs)) };
    match (options.blind_tests, options.mutate) {
        (false, false) => key,
        evidence => digest(&(key, evidence)),
    }
}
