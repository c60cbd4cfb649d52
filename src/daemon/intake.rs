//! From a labelled issue to its run.

use jiff::Timestamp;
use spar_mailbox_schemas::Mode;

use super::{
    Daemon, Found,
    feedback::{addressed, blockers_in, comment_key},
    wait::Wait,
};
use crate::{
    error::{Error, Result},
    forge::{Writers, hidden_text::visible, ticket_of, unless_missing},
    model::{
        evidence,
        followed::Followed,
        forge::{Comment, Event, Issue},
        gates::Gates,
        git::{Base, Commit},
        job::{Job, JobKind},
        options::Options,
        task::Ticket,
    },
};

/// When an issue got the last of its labels, and all that has happened to it.
pub struct Labelling {
    pub event: Event,
    events: Vec<Event>,
}

impl Daemon<'_> {
    /// `None` unless someone who may instruct has added each label. A template can add one for anybody.
    pub(super) async fn labelling(&self, issue: &Issue) -> Result<Option<Labelling>> {
        let events = self.forge.events(issue.number).await?;
        let writers = Writers::new(&*self.forge, self.config);
        let mut added = Vec::new();
        for label in &self.settings.labels {
            let is_it = |event: &&Event| {
                event
                    .added_label
                    .as_ref()
                    .is_some_and(|own| own.to_lowercase() == label.to_lowercase())
            };
            match events.iter().rfind(is_it) {
                Some(event) if writers.has(&event.by).await? => added.push(event.clone()),
                _ => return Ok(None),
            }
        }
        Ok(added.into_iter().max_by_key(|event| event.id).map(|event| Labelling { event, events }))
    }

    /// Starts the run for `issue`, unless something stands in the way.
    pub(super) async fn take(
        &self,
        issue: &mut Followed,
        listed: &Issue,
        found: &Found,
    ) -> Result<Wait> {
        let Some(labelling) = self.labelling(listed).await? else { return Ok(Wait::WriterToLabel) };
        issue.labelled = labelling.event.id;
        let blockers = self.open_blockers(listed).await?;
        if !blockers.is_empty() {
            return Ok(Wait::Blockers(blockers));
        }
        let control = match self.admit() {
            Ok(control) => control,
            Err(wait) => return Ok(wait),
        };
        if !self.claim(issue).await? {
            return Ok(Wait::OtherDaemon);
        }
        let writers = Writers::new(&*self.forge, self.config);
        let Some(labelled) = self.as_labelled(listed, &labelling, &writers).await? else {
            return Ok(Wait::FreshLabel);
        };
        let comments = self.comments_for_ticket(issue, &writers).await?;
        let base = self.base(found).await?;
        issue.item = Some(format!("issue {} {}", issue.address, Timestamp::now()));
        self.save(issue).await?;
        let begin = async {
            let job = self.job(issue, ticket_of(&*self.forge, labelled, &comments)?, base).await?;
            self.workspace.begin(job, control.clone()).await
        };
        let run = match begin.await {
            Ok(run) => run,
            Err(error) => return Ok(self.refused(issue, error)),
        };
        issue.branch = run.remote_branch().map(Into::into);
        self.save(issue).await?;
        // Before it can open a pull request, so that whoever takes over would find that.
        if !self.claim(issue).await? {
            return Ok(Wait::OtherDaemon);
        }
        self.lead(issue.number, run, control.cancel);
        Ok(Wait::Run)
    }

    /// The comments of people who may instruct, each marked as a maintainer's.
    async fn comments_for_ticket(
        &self,
        issue: &mut Followed,
        writers: &Writers<'_>,
    ) -> Result<Vec<(Comment, bool)>> {
        let mut comments = Vec::new();
        for comment in self.forge.comments(issue.number).await? {
            let key = comment_key(&comment);
            // With a pull request, a new request gets a round of its own.
            if issue.pull.is_some()
                && !issue.handled.contains(&key)
                && addressed(comment.text()).is_some()
            {
                continue;
            }
            issue.handled.insert(key);
            if !comment.is_spars() && writers.has(&comment.author()).await? {
                comments.push((comment, true));
            }
        }
        Ok(comments)
    }

    /// From the base's `tip`, or else from the pull request that `issue` has.
    async fn job(&self, issue: &Followed, ticket: Ticket, tip: &Commit) -> Result<Job> {
        let repo = &self.workspace.repo;
        let to = &self.destination;
        let mut base = Base {
            commit: tip.clone(),
            name: format!("{}/{}", to.upstream, to.base),
            branch: None,
            is_remote: true,
        };
        let mut options = Options {
            item: issue.item.clone(),
            destination: Some(to.clone()),
            ..self.settings.options.clone()
        };
        let mut changed = Vec::new();
        if let Some(number) = issue.pull {
            let branch = self.forge.pull(number).await?.head.branch;
            let (takeover, fork) = self.workspace.takeover(&ticket.id, to, &branch, tip).await?;
            changed = repo.changed(&fork.tree, &takeover.work.tree).await?;
            options.takeover = Some(takeover);
            base.commit = fork;
        }
        if !changed.is_empty() {
            options = options.with_gates(&Gates::List(vec![Mode::Diff]));
        }
        let job =
            Job::new(repo, self.config.clone(), JobKind::Ticket(ticket), base, options).await?;
        // There is no telling whose change that was, so it is neither undone nor let through.
        match &job.protection.touched(&changed).forbidden[..] {
            [] => Ok(job),
            paths => Err(Error::usage(format!(
                "the pull request that it is to take over changes protected paths: {}",
                evidence::listed(paths)
            ))
            .hint("start the daemon with --allow PATH, or take those changes out")),
        }
    }

    async fn open_blockers(&self, issue: &Issue) -> Result<Vec<String>> {
        let mut all = self.forge.blockers(issue.number).await?;
        for number in blockers_in(&visible(issue.body.as_deref().unwrap_or_default())) {
            all.extend(unless_missing(self.forge.issue(number).await)?);
        }
        all.retain(|blocker| blocker.state == "open" && blocker.html_url != issue.html_url);
        Ok(all.iter().map(|blocker| format!("#{}", blocker.number)).collect())
    }

    /// The issue as the person who labelled it saw it; `None` if there is no telling.
    async fn as_labelled(
        &self,
        issue: &Issue,
        Labelling { event, events }: &Labelling,
        writers: &Writers<'_>,
    ) -> Result<Option<Issue>> {
        let renamed = events
            .iter()
            .filter(|later| later.id > event.id)
            .find_map(|later| later.old_title.clone());
        let body = match self.forge.text_at(issue, event.at).await? {
            Some(body) => Some(body),
            None if issue.updated_at.is_some_and(|at| at <= event.at) => issue.body.clone(),
            // Only its author and those with write access can edit it.
            None if writers.has(&issue.user.clone().unwrap_or_default()).await? => {
                issue.body.clone()
            }
            None => return Ok(None),
        };
        let mut seen =
            Issue { title: renamed.unwrap_or(issue.title.clone()), body, ..issue.clone() };
        if let Some(all) = &mut seen.assets {
            all.retain(|asset| asset.created_at <= event.at);
        }
        Ok(Some(seen))
    }
}
