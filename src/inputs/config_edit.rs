//! Changing the checks and services in the text of a `spar.toml`, and nothing else there.

use spar_mailbox_schemas::{ProposedService, SetupProposal};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

use crate::error::{Error, Result};

/// `text` with what `proposal` gives. A command that it lacks is set to nothing, so that spar guesses none.
pub fn with_proposal(text: &str, proposal: &SetupProposal) -> Result<String> {
    let mut document: DocumentMut =
        text.parse().map_err(|error| Error::usage(format!("{error}")))?;
    let SetupProposal { setup, setup_inputs, build, test, lint, services, .. } = proposal;
    let checks = table(&mut document, "checks")?;
    for (key, command) in [("setup", setup), ("build", build), ("test", test), ("lint", lint)] {
        set(checks, key, command.as_deref().unwrap_or_default().into());
    }
    match setup_inputs {
        Some(globs) => set(checks, "setup_inputs", Array::from_iter(globs).into()),
        None => _ = checks.remove("setup_inputs"),
    }
    if let Some(services) = services {
        let all = table(&mut document, "services")?;
        let old = Vec::from_iter(all.iter().map(|(name, _)| name.to_owned()));
        for name in old.iter().filter(|name| !services.contains_key(*name)) {
            all.remove(name);
        }
        for (name, service) in services {
            if let Some(own) = all.entry(name).or_insert(toml_edit::table()).as_table_like_mut() {
                set_service(own, service);
            }
        }
    }
    Ok(document.to_string())
}

fn table<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike> {
    let mut new = Table::new();
    // It then has no heading unless it has keys of its own.
    new.set_implicit(true);
    let table = document.entry(name).or_insert(Item::Table(new)).as_table_like_mut();
    table.ok_or_else(|| Error::usage(format!("`{name}` is not a table")))
}

fn set_service(table: &mut dyn TableLike, service: &ProposedService) {
    let ProposedService { start, ready, stop, env } = service;
    let env =
        env.as_ref().filter(|env| !env.is_empty()).map(|env| InlineTable::from_iter(env).into());
    let [ready, stop] = [ready, stop].map(|command| command.as_ref().map(Value::from));
    for (key, new) in
        [("start", Some(start.into())), ("ready", ready), ("stop", stop), ("env", env)]
    {
        match new {
            Some(new) => set(table, key, new),
            None => _ = table.remove(key),
        }
    }
}

/// Keeps the comments above the key and after its value.
fn set(table: &mut dyn TableLike, key: &str, mut new: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            new.decor_mut().clone_from(old.decor());
            *old = new;
        }
        None => _ = table.insert(key, value(new)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_commands_and_the_services_change() {
        let proposal = r#"{"test": "a \"b\"\n[roles]", "services": {"db": {"start": "x", "env": {"A": "1"}}}}"#;
        let proposal = serde_json::from_str(proposal).unwrap();
        let start = "# Ours\ngates = 'auto'\n\n[checks]\n# Slow\ntest = ";
        let end = "\n[limits] # Few\nrounds=2\n";
        let rest =
            "'old' # Why\nreport = 'a.xml'\nsetup_inputs = []\n\n[services.old]\nstart = 'y'\n";
        let text = with_proposal(&format!("{start}{rest}{end}"), &proposal).unwrap();
        assert!(
            text.starts_with(start) && text.contains(end) && text.contains(" # Why\n"),
            "{text}"
        );
        let expected = toml::toml! {
            gates = "auto"
            checks = { test = "a \"b\"\n[roles]", report = "a.xml", setup = "", build = "", lint = "" }
            services.db = { start = "x", env = { A = "1" } }
            limits.rounds = 2
        };
        assert_eq!(text.parse::<toml::Table>().unwrap(), expected);
        for text in ["", "checks = { test = 'a' }\nservices = {}", "checks.test = 'a'"] {
            let table: toml::Table = with_proposal(text, &proposal).unwrap().parse().unwrap();
            assert_eq!(
                [&table["services"], &table["checks"]["test"]],
                [&expected["services"], &expected["checks"]["test"]]
            );
        }
    }
}
