//! A server that the checks need, such as a database.

use std::{collections::BTreeMap, path::Path, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spar_mailbox_schemas::{ProposedService, SetupProposal};

use super::limits::Span;
use crate::macros::regex;

/// The `[services]` table, by each one's name.
pub type ServiceTable = BTreeMap<String, Service>;

/// Its commands are for a shell, and have `$PORT` and `$DATA`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// A shell command that stays in the foreground. It gets a free `$PORT` and an empty folder `$DATA`.
    pub start: String,
    /// A command that passes once the service can be used. Unset, that is when it listens on `$PORT`.
    pub ready: Option<String>,
    /// A command that ends it within 30 seconds, if SIGTERM is not enough. With this, `start` may go into the
    /// background.
    pub stop: Option<String>,
    /// How long it may take to be ready. Unset, it is a minute.
    pub timeout: Option<Span>,
    /// Variables for the checks, the agents and the other services. `$PORT` and `$DATA` are filled in.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

impl Service {
    pub const TIMEOUT: Duration = Duration::from_mins(1);

    /// Its `env`, with `$PORT` and `$DATA` filled in. No shell reads the values.
    pub fn variables(&self, port: u16, data: &Path) -> Vec<(String, String)> {
        let fill = |value: &str| {
            let own = |found: &regex_lite::Captures| {
                if found[0].contains("PORT") {
                    port.to_string()
                } else {
                    data.to_string_lossy().into()
                }
            };
            regex!(r"\$(PORT|DATA)\b|\$\{(PORT|DATA)\}").replace_all(value, own).into()
        };
        self.env.iter().map(|(name, value)| (name.clone(), fill(value))).collect()
    }
}

impl From<Service> for ProposedService {
    fn from(Service { start, ready, stop, env, .. }: Service) -> Self {
        Self { start, ready, stop, env: Some(env) }
    }
}

/// The services of `proposal`, or else the `current` ones.
pub fn with_proposal(current: &ServiceTable, proposal: &SetupProposal) -> ServiceTable {
    let Some(proposed) = proposal.services.clone() else { return current.clone() };
    let service = |(name, ProposedService { start, ready, stop, env })| {
        let timeout = current.get(&name).and_then(|old| old.timeout);
        (name, Service { start, ready, stop, timeout, env: env.unwrap_or_default() })
    };
    proposed.into_iter().map(service).collect()
}

/// What is wrong with `services`, if anything.
pub fn mistake(services: &ServiceTable) -> Option<String> {
    let mut owners = BTreeMap::new();
    for (name, Service { start, env, .. }) in services {
        if !regex!(r"^\w[\w-]{0,39}$").is_match(name) {
            return Some(format!(
                "the service `{name}` needs a name of up to 40 letters, digits, `-` or `_`"
            ));
        }
        if start.trim().is_empty() {
            return Some(format!("`start` under [services.{name}] is empty"));
        }
        for variable in env.keys() {
            if !regex!(r"^[A-Za-z_]\w*$").is_match(variable) {
                return Some(format!(
                    "`{variable}` under [services.{name}] is not a variable's name"
                ));
            }
            if let Some(other) = owners.insert(variable, name) {
                return Some(format!("the services {other} and {name} both set {variable}"));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_port_and_the_folder_are_filled_in() {
        let service = "start = 'a'\nenv = { A = 'x:$PORT/${PORT}0 $DATA/$PORTS $(id) $HOME' }";
        let found = toml::from_str::<Service>(service).unwrap().variables(7, "/d $PORT".as_ref());
        assert_eq!(found, [("A".into(), "x:7/70 /d $PORT/$PORTS $(id) $HOME".into())]);
    }

    #[test]
    fn each_mistake_is_named() {
        for (table, expected) in [
            ("a = { start = 'x', env = { A = '1' } }", ""),
            ("'../a' = { start = 'x' }", "needs a name"),
            ("a = { start = ' ' }", "is empty"),
            ("a = { start = 'x', env = { 'A=B' = '1' } }", "not a variable's name"),
            (
                "a = { start = 'x', env.A = '1' }\nb = { start = 'x', env.A = '2' }",
                "a and b both set A",
            ),
        ] {
            let found = mistake(&toml::from_str(table).unwrap()).unwrap_or_default();
            assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{found}");
        }
    }
}
