//! Which agent takes a role while its own is at a usage limit.
//!
//! Who answers is no part of a step's key, so this may depend on the time.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use spar_mailbox_schemas::{Address, Role};

use super::Turns;
use crate::{error::Result, model::roles::RoleAgent};

#[derive(Default)]
pub struct Absences {
    /// When each agent is expected back, by its name.
    until: HashMap<String, Timestamp>,
    /// The fallbacks that have taken a turn, and whether that was a reviewer's.
    stand_ins: HashSet<(String, bool)>,
}

impl Turns {
    /// Notes that the `agent` behind `to` is away `until` then. Says when the role next has one, if it has a fallback.
    pub fn note_absence(
        &self,
        to: &Address,
        agent: Option<&str>,
        until: Timestamp,
    ) -> Option<Timestamp> {
        let first = self.parts.job.roles.as_ref()?.of(to.role());
        if first.fallbacks.is_empty() {
            return None;
        }
        self.absences.borrow_mut().until.insert(agent.unwrap_or(&first.agent.name).into(), until);
        first
            .with_fallbacks()
            .map(|one| self.back_at(one))
            .min()
            .filter(|back| *back < Timestamp::MAX)
    }

    /// `first` if it is there; else the first of its fallbacks that is, or whichever is back soonest.
    pub(super) async fn choose<'a>(
        &self,
        first: &'a RoleAgent,
        role: Role,
    ) -> Result<&'a RoleAgent> {
        let now = Timestamp::now();
        let chosen =
            first.with_fallbacks().min_by_key(|one| self.back_at(one).max(now)).unwrap_or(first);
        let own = &first.agent.name;
        let name = &chosen.agent.name;
        let reviews = role.is_read_only();
        if name != own {
            let others = if reviews {
                [Role::Implementer, Role::Worker]
            } else {
                [Role::Critic, Role::Reviewer]
            };
            let roles =
                self.parts.job.roles.iter().flat_map(|roles| others.map(|role| roles.of(role)));
            let is_both = roles.into_iter().any(|other| other.agent.name == *name)
                || self.absences.borrow().stand_ins.contains(&(name.clone(), !reviews));
            self.absences.borrow_mut().stand_ins.insert((name.clone(), reviews));
            let doubt = if is_both {
                " The same agent now both writes and reviews, so the review is less independent."
            } else {
                ""
            };
            self.parts.recorder.warn(format!("{own} reached a usage limit, so its fallback {name} took over as {role}.{doubt}")).await?;
        }
        Ok(chosen)
    }

    fn back_at(&self, one: &RoleAgent) -> Timestamp {
        self.absences.borrow().until.get(&one.agent.name).copied().unwrap_or(Timestamp::MIN)
    }
}
