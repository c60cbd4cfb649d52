//! Turns: which are under way, and what each cost.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spar_actors::agents::AgentKind;
use spar_mailbox_schemas::{Letter, Role};

use super::{Entry, Journal, from_json, to_json, writer::entry};
use crate::{
    error::Result,
    model::cost::{Bill, Spend, TurnCost},
};

/// The part of an open turn's record that says who is waiting for what.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub request: Letter,
    pub folder: PathBuf,
    pub sent: Timestamp,
    /// None answers a scripted turn.
    pub agent: Option<AgentKind>,
}

impl Journal {
    /// A turn that is under way, or was cut off, counts as one whose cost is unknown.
    pub fn bill(&self, run: &str) -> Result<Bill> {
        let turns: Vec<(Role, TurnCost)> =
            self.all("SELECT json_quote(role), usage FROM turns WHERE run = ?", [run], |row| {
                Ok((from_json(row, 0)?, from_json::<Option<_>>(row, 1)?.unwrap_or_default()))
            })?;
        let spend = |only: Option<Role>| {
            Spend::of(
                turns
                    .iter()
                    .filter(|(role, _)| only.is_none_or(|only| only == *role))
                    .map(|(_, usage)| usage),
            )
        };
        let roles: std::collections::BTreeSet<_> = turns.iter().map(|(role, _)| *role).collect();
        Ok(Bill {
            total: spend(None),
            by_role: roles.into_iter().map(|role| (role, spend(Some(role)))).collect(),
        })
    }

    pub fn pending(&self, run: &str) -> Result<Vec<Pending>> {
        let sql = "SELECT open -> '$.pending' FROM turns WHERE run = ? AND open IS NOT NULL ORDER \
                   BY rowid";
        self.all(sql, [run], |row| from_json(row, 0))
    }

    pub fn open_turns<T: DeserializeOwned>(&self, run: &str) -> Result<Vec<T>> {
        let sql = "SELECT open FROM turns WHERE run = ? AND open IS NOT NULL ORDER BY rowid";
        self.all(sql, [run], |row| from_json(row, 0))
    }
}

impl Entry {
    pub fn open_turn(run: &str, request: &Letter, open: &impl Serialize) -> Self {
        let id = request.id.to_string();
        let role = request.to.role().to_string();
        entry!("INSERT INTO turns VALUES (?, ?, ?, ?, NULL)", run, id, role, to_json(open))
    }

    pub fn close_turn(run: &str, request: &Letter, usage: &TurnCost) -> Self {
        let sql = "UPDATE turns SET open = NULL, usage = ? WHERE run = ? AND request = ?";
        entry!(sql, to_json(usage), run, request.id.to_string())
    }
}
