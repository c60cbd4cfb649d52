//! What every agent is told of a job.

use std::fmt::Write;

use spar_actors::{prompts::fenced, secrets::redact};

use super::openspec;
use crate::{
    inputs::text::normalise,
    model::{
        evidence::abridged,
        job::{Job, JobKind},
        linked::Linked,
        sandbox::SandboxMode,
        settings::Checks,
        task::Task,
        work::ATTACHMENTS,
    },
};

/// With `handoff = "auto"`, a longer text goes by file.
pub const PASTE_LIMIT: usize = 32 << 10;
/// A longer file of conventions is named in the brief, not copied into it.
const CONVENTIONS_LIMIT: usize = 8 << 10;

impl Job {
    /// The ticket, the project's conventions and its checks.
    pub fn brief(&self) -> String {
        let ticket = match self.kind {
            JobKind::Plan(_) => "Carry out the plan.".into(),
            _ => fenced(self.kind.text()),
        };
        // The ticket comes last, so that a model's cache holds the rest from one ticket to the next.
        let mut brief = "## Checks\n\n".to_owned();
        let checks = self.required_checks();
        for (name, command) in &checks {
            let _ = writeln!(brief, "- {name}: `{command}`");
        }
        if checks.is_empty() {
            brief += "The lead runs none.\n";
        }
        for (name, service) in &self.services {
            let variables = Vec::from_iter(service.env.keys().map(|name| format!(" `${name}`")));
            let _ =
                writeln!(brief, "- the service {name}, with the variables:{}", variables.concat());
        }
        if !self.services.is_empty() {
            brief += "\nThe lead starts each service afresh, with no data, for every run of the checks and for \
                      every turn that writes or runs code. Use those, and start no other.\n";
        }
        let mode = self.sandbox.mode();
        if mode == SandboxMode::Light {
            brief += "\nYou and the checks are in a sandbox, which keeps the user's keys and documents safe.\n";
        } else if mode != SandboxMode::Off {
            let network = if self.sandbox.network {
                ""
            } else {
                ", with no network but a loopback of their own"
            };
            let _ = writeln!(
                brief,
                "\nChecks run in a sandbox{network}. They have none of the user's files or keys."
            );
        }
        if mode == SandboxMode::All {
            brief += "You are in a sandbox too.\n";
        }
        brief += "\n## Conventions\n";
        for (name, text) in &self.conventions {
            let _ = match text.len() {
                ..=CONVENTIONS_LIMIT => write!(brief, "\nFrom `{name}`:\n\n{}\n", fenced(text)),
                _ => write!(brief, "\nRead `{name}`.\n"),
            };
        }
        if !self.lint_files.is_empty() {
            let names = self.lint_files.join("`, `");
            let _ =
                write!(brief, "\nThe rules that its linters and CI enforce are in `{names}`.\n");
        } else if self.conventions.is_empty() {
            brief += "\nNone were found, so follow the code that is there.\n";
        }
        let _ = write!(brief, "\n## Ticket\n\n{ticket}\n\nIts id is {}.\n", self.kind.id());
        let Linked { files, missing } = &self.linked;
        let files =
            files.iter().map(|file| format!("{} is at {ATTACHMENTS}/{}", file.label, file.name));
        let lines: Vec<_> = files
            .chain(abridged(missing).iter().map(|one| format!("Not to be had: {one}")))
            .collect();
        if !lines.is_empty() {
            let _ =
                write!(brief, "\nThe files that it links to:\n\n{}\n", fenced(&lines.join("\n")));
        }
        redact(brief)
    }

    /// `text`, with a reference in place of each file of conventions that the brief has already.
    pub fn without_conventions(&self, text: &str) -> String {
        let pasted = self.conventions.iter().map(|(name, own)| (name, normalise(own)));
        let pasted = pasted.filter(|(_, own)| own.len() <= CONVENTIONS_LIMIT);
        pasted.filter(|(_, own)| !own.trim().is_empty()).fold(text.into(), |text, (name, own)| {
            text.replace(own.trim(), &format!("See `{name}`, under Conventions in the brief."))
        })
    }

    /// The ticket as a task, for a run that has no plan.
    pub fn as_task(&self) -> Task {
        let title = self.kind.title();
        let text = self.kind.text();
        let text = match text.len() {
            ..=PASTE_LIMIT => text.trim().into(),
            _ => format!("{}\n\nThe whole ticket is in `{ATTACHMENTS}/brief.md`.", title),
        };
        Task { id: "1".into(), title: title.into(), text, ..Task::default() }
    }

    /// The OpenSpec change that binds the work, or the names to choose from.
    pub fn binding_change(
        &self,
        guidance: &[String],
    ) -> Result<Option<(&String, &Vec<String>)>, Vec<&String>> {
        let names: Vec<_> = self.openspec.keys().collect();
        let source = self.options.source.as_deref().unwrap_or_default();
        let chosen = openspec::binding(
            &names,
            [source, self.kind.text()],
            self.options.change.as_ref().or(guidance.first()),
        );
        Ok(chosen.ok_or(names.clone())?.and_then(|name| self.openspec.get_key_value(name)))
    }

    pub fn check_commands(&self) -> Vec<String> {
        self.commands_of(&self.checks)
    }

    pub fn commands_of(&self, checks: &Checks) -> Vec<String> {
        self.checks_of(checks).into_iter().map(|(_, command)| redact(command)).collect()
    }
}
