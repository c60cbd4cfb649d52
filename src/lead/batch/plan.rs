//! From a backlog to its orders, with all that can be checked before the first run.

use std::{
    collections::{BTreeSet, HashMap},
    num::NonZeroU32,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{Batch, Order, Site};
use crate::{
    digest::digest,
    error::{Error, Result},
    forge::Destination,
    inputs::{
        batch::{Backlog, Item, MAX_RUNS, Pair},
        cast::Cast,
        config::Config,
        ticket::{Ticket, slug},
    },
    lead::{Options, Workspace},
    repo::{Base, Repo},
    rules::shard::Shard,
};

/// What the command line says about all of a batch.
pub struct Settings {
    /// For the tickets that name none.
    pub repo: PathBuf,
    pub base: String,
    pub config_file: Option<PathBuf>,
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
    sites: Vec<Site>,
    /// `None` stands for a folder whose fault has been reported.
    site_of: HashMap<PathBuf, Option<usize>>,
    bases: HashMap<(usize, String), Result<Start>>,
    faults: Vec<Error>,
    powers: BTreeSet<String>,
}

impl Batch {
    pub async fn plan(mut backlog: Backlog, settings: &Settings) -> Result<Self> {
        backlog.check_names();
        let Backlog { items, mut pairs, trials, faults } = backlog;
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
        let size = items.len().saturating_mul(pairs.len()).saturating_mul(trials as usize);
        if size > MAX_RUNS {
            return Err(Error::usage(format!(
                "that makes {size} runs, and a batch has at most {MAX_RUNS}"
            )));
        }
        let mut planner = Planner {
            settings,
            sites: Vec::new(),
            site_of: HashMap::new(),
            bases: HashMap::new(),
            faults,
            powers: BTreeSet::new(),
        };
        let mut placed = Vec::new();
        for item in items {
            placed.extend(planner.place(item).await);
        }
        let lineups = planner.cast(&pairs);
        Error::gather(planner.faults)?;
        if placed.is_empty() {
            return Err(Error::usage("the batch has no tickets"));
        }

        let pairs: Vec<_> = pairs.into_iter().map(|(pair, _)| Rc::new(pair)).collect();
        let mut orders = Vec::with_capacity(size);
        // Trial by trial, so that a batch that is cut short has treated all pairs alike.
        for trial in 1..=trials {
            for Placed { site, ticket, start: (base, options), identity, verify } in &placed {
                for (pair, lineup) in pairs.iter().zip(&lineups[*site]) {
                    let suffix = [
                        (pairs.len() > 1).then(|| slug(&pair.name)),
                        (trials > 1).then(|| format!("t{trial}")),
                    ];
                    let order = Order {
                        key: digest(&(
                            identity,
                            &lineup.identity,
                            trial,
                            &options.gates,
                            options.confident,
                        )),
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
                    orders.push((*site, order));
                }
            }
        }
        if let Some(shard) = settings.shard {
            orders = shard.take(orders, |(_, order)| {
                digest(&(&order.ticket.id, &order.pair.name, order.trial))
            });
        }
        let is_matrix = pairs.len() > 1 || trials > 1;
        Ok(Self { sites: planner.sites, orders, powers: planner.powers, is_matrix })
    }
}

/// A ticket whose repository and base have been found.
struct Placed {
    site: usize,
    ticket: Rc<Ticket>,
    start: Start,
    /// What makes it the same work as in an earlier batch.
    identity: String,
    verify: Option<Rc<str>>,
}

/// A pair, as one repository's configuration casts it.
struct Lineup {
    agents: Rc<[String]>,
    identity: String,
}

impl Planner<'_> {
    async fn place(&mut self, item: Item) -> Option<Placed> {
        let folder = item.repo.as_ref().unwrap_or(&self.settings.repo);
        if !self.site_of.contains_key(folder) {
            let site = self.open(folder).await;
            let site = site
                .map_err(|error| if item.repo.is_some() { error.at(&item.place) } else { error });
            self.site_of.insert(folder.clone(), site.map_err(|fault| self.faults.push(fault)).ok());
        }
        let site = self.site_of[folder]?;
        let base_name = item.base.clone().unwrap_or_else(|| self.settings.base.clone());
        let key = (site, base_name.clone());
        if !self.bases.contains_key(&key) {
            let base = self.find_start(&self.sites[site], &base_name).await;
            self.faults.extend(base.clone().err().filter(|_| item.base.is_none()));
            self.bases.insert(key.clone(), base);
        }
        let base = self.bases[&key].clone();
        self.faults.extend(
            base.clone().err().filter(|_| item.base.is_some()).map(|fault| fault.at(&item.place)),
        );
        let start = base.ok()?;
        // A base that has moved, or an issue with a new comment, does not make finished work new.
        let Base { commit, branch, name } = &*start.0;
        let base = branch.as_ref().unwrap_or(if name == "HEAD" { &commit.id } else { name });
        let identity =
            digest(&(&item.ticket.id, Some(&item.ticket.text).filter(|_| !item.is_tracked), base));
        Some(Placed {
            site,
            ticket: item.ticket.into(),
            start,
            identity,
            verify: item.verify.map(Into::into),
        })
    }

    async fn open(&mut self, folder: &Path) -> Result<usize> {
        if !folder.is_dir() {
            return Err(Error::usage(format!("the repository {} is no folder", folder.display())));
        }
        let repo = Repo::discover(folder).await?;
        if let Some(known) =
            self.sites.iter().position(|site| site.workspace.repo.root() == repo.root())
        {
            return Ok(known);
        }
        let config = Config::load(repo.root(), self.settings.config_file.as_deref())?;
        self.settings.options.check(&config)?;
        if !self.settings.is_remote {
            config.check_files(repo.root())?;
        } else if !self.sites.is_empty() {
            return Err(Error::usage("a queue serves one repository")
                .hint("give each its own batch and queue"));
        }
        self.sites.push(Site { workspace: Workspace::open(repo).await?, config });
        Ok(self.sites.len() - 1)
    }

    async fn find_start(&self, site: &Site, name: &str) -> Result<Start> {
        let (repo, remote) = (&site.workspace.repo, site.config.remote());
        let base = repo.base(name).await?;
        match self.settings.is_remote {
            true => repo.require_pushed(remote, &base.commit).await?,
            false => repo.require_committer(&base.commit).await?,
        }
        let destination = if self.settings.pr {
            Some(Destination::find(repo, remote, &base).await?)
        } else {
            None
        };
        Ok((base.into(), Options { destination, ..self.settings.options.clone() }.into()))
    }

    /// Each pair's lineup, site by site.
    fn cast(&mut self, pairs: &[(Pair, String)]) -> Vec<Vec<Lineup>> {
        let mut lineup = |site: &Site, (pair, place): &(Pair, String)| {
            let config = site.config_for(pair);
            let mut agents = Vec::new();
            match Cast::choose(&config) {
                _ if self.settings.is_remote => {}
                Ok(cast) => {
                    self.powers.extend(cast.powers());
                    agents = cast.names();
                }
                Err(fault) => {
                    self.faults.push(if place.is_empty() { fault } else { fault.at(place) })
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
        self.sites
            .iter()
            .map(|site| pairs.iter().map(|pair| lineup(site, pair)).collect())
            .collect()
    }
}
