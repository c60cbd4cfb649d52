//! From a labelled issue to its run.

use super::{Daemon, Found, follow::Standing};
use crate::{
    error::Result,
    forge::{Writers, ticket_of},
    model::{
        followed::Followed,
        forge::{Event, Issue},
        git::Base,
        job::{Job, JobKind},
        options::Options,
    },
    rules::{
        feedback::{blockers_in, comment_key},
        hidden_text::visible,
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
        let (events, writers) =
            (self.forge.events(issue.number).await?, Writers::new(&*self.forge, self.config));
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
    ) -> Result<Standing> {
        // Nothing is written on an issue that is not this daemon's yet.
        let Some(labelling) = self.labelling(listed).await? else {
            return Ok(Standing::silent(
                "leaves it, since no one with write access has labelled it",
            ));
        };
        issue.labelled = labelling.event.id;
        let blockers = self.open_blockers(listed).await?;
        if !blockers.is_empty() {
            return Ok(Standing::silent(format!("waits for {} to be closed", blockers.join(", "))));
        }
        let control = match self.admit() {
            Ok(control) => control,
            Err(why) => return Ok(Standing::silent(why)),
        };
        if !self.hold(issue).await? {
            return Ok(Standing::elsewhere());
        }
        let writers = Writers::new(&*self.forge, self.config);
        let Some(labelled) = self.as_labelled(listed, &labelling, &writers).await? else {
            return Ok(Standing::new(
                "waits for the label to be removed and added again, since the issue may have been edited after it was labelled",
            ));
        };
        let mut comments = Vec::new();
        for comment in self.forge.comments(issue.number).await? {
            issue.handled.insert(comment_key(&comment));
            if !comment.is_spars() && writers.has(&comment.author()).await? {
                comments.push((comment, true));
            }
        }
        let (to, commit) = (self.destination.clone(), self.base(found).await?.clone());
        let base = Base { commit, name: format!("{}/{}", to.upstream, to.base), branch: None };
        issue.item = Some(format!("issue {} {}", issue.address, issue.labelled));
        self.save(issue).await?;
        let options = Options {
            item: issue.item.clone(),
            destination: Some(to),
            ..self.settings.options.clone()
        };
        let begin = async {
            let kind = JobKind::Ticket(ticket_of(&*self.forge, labelled, &comments)?);
            let mut job =
                Job::new(&self.workspace.repo, self.config.clone(), kind, base, options).await?;
            job.protection.ignores_ticket = true;
            // The checkout has no bearing on a run from the remote's base.
            job.warnings.retain(|warning| !warning.starts_with("Uncommitted changes"));
            self.workspace.begin(job, control.clone()).await
        };
        match begin.await {
            Ok(run) => self.lead(issue.number, run, control.cancel),
            Err(error) => return Ok(self.refused(issue, error)),
        }
        Ok(Standing::working())
    }

    async fn open_blockers(&self, issue: &Issue) -> Result<Vec<String>> {
        let mut all = self.forge.blockers(issue.number).await?;
        for number in blockers_in(&visible(issue.body.as_deref().unwrap_or_default())) {
            match self.forge.issue(number).await {
                Err(error) if error.kind == crate::ErrorKind::Usage => {}
                found => all.push(found?),
            }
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
        Ok(Some(Issue { title: renamed.unwrap_or(issue.title.clone()), body, ..issue.clone() }))
    }
}
