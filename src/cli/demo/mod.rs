//! `spar demo`: the real pipeline on a sample project, with a shell script in place of the agents.

use std::{fs, path::Path};

use spar_mailbox_schemas::Mode;

use super::{Global, outcome::conclude, output::Exit, run::TeamArgs};
use crate::{
    error::{Context, Result},
    inputs::config::Config,
    model::{job::JobKind, options::Options, task::Ticket},
    repo::Repo,
    views::terminal::{Paint, Tone, say},
};

const TICKET: &str = include_str!("ticket.md");
const FILES: [(&str, &str); 5] = [
    ("agent.sh", include_str!("agent.sh")),
    ("spar.toml", include_str!("spar.toml")),
    ("calendar/calendar.sh", include_str!("calendar.sh")),
    ("calendar/days_test.sh", include_str!("days_test.sh")),
    ("calendar/test.sh", include_str!("test.sh")),
];

pub async fn run(global: &Global) -> Result<Exit> {
    let folder = tempfile::Builder::new()
        .prefix("spar-demo-")
        .tempdir()
        .cannot("make a temporary folder")?
        .keep();
    let project = folder.join("calendar");
    fs::create_dir(&project).cannot_at("create", &project)?;
    for (name, text) in FILES {
        fs::write(folder.join(name), text).cannot_at("write in", &folder)?;
    }
    let repo = Repo::create_from(&project, &project).await?;
    say(&Paint::Stderr.text(
        Tone::Doubt,
        "The agents' replies in this demo are scripted: no model is called.\nThe processes, mail, commits and tests are real.\n",
    ));
    let mut config = Config::load(repo.root(), Some(&folder.join("spar.toml")))?;
    config.sandbox_flag = global.sandbox;
    let options = Options { gates: vec![Mode::Spec, Mode::Plan, Mode::Diff], ..Options::default() };
    let outcome = TeamArgs::default()
        .lead(repo, config, JobKind::Ticket(Ticket::parse(TICKET, None)?), options, global)
        .await?;
    let exit = conclude(&outcome, global)?;
    say(&farewell(&project));
    Ok(exit)
}

fn farewell(project: &Path) -> String {
    let quote =
        |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let spar =
        std::env::current_exe().ok().filter(|own| which::which("spar").ok().as_ref() != Some(own));
    let spar = spar.map_or("spar".into(), |path| quote(&path));
    let command = |line: String| Paint::Stderr.text(Tone::Accent, line);
    format!(
        "\nTo look at the branch and the mail of this run:\n  {}\n  {}\n\n\
         To run a real ticket, with a coding agent installed, in your own repository:\n  {}",
        command(format!("cd {}", quote(project))),
        command(format!("{spar} tail\n  {spar} watch\n  {spar} report --html report.html")),
        command(format!("{spar} run ticket.md")),
    )
}
