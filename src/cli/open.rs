//! `spar open`

use std::{
    ffi::OsString,
    io::{IsTerminal, stdin},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    sync::Arc,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use spar_actors::process::GIT_LOCATIONS;
use tokio::process::Command;

use super::{
    Global, find_run_or,
    leading::is_yes,
    output::{Exit, report},
    signals::Signals,
};
use crate::{
    api::{Control, Opened, Workspace},
    error::{Context, Error, Result},
    journal::{Journal, runs::RunRow},
    model::{evidence::listed, sandbox::SandboxChoice, stop::Halt},
    views::{
        live::Live,
        terminal::{Paint, Tone, plain, rows_of, say},
    },
};

const EXAMPLES: &str = "\
Examples:
  spar open
  spar open app-1 -- npm run dev
  spar open -- claude 'Read .spar/brief.md, and finish the work'

The next `spar resume` or `spar say` goes on from the files that you leave, and has them reviewed.
It exits as the shell or the command does.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest that has a branch]
    run: Option<String>,
    /// A program and its arguments, in place of your shell
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run_or(args.run.as_deref(), Journal::latest_with_branch).await?;
    require_fit(&workspace, &row, global.sandbox)?;
    if row.state.is_live() {
        stop_first(&workspace, &row.id).await?;
    }
    let mut signals = Signals::listen()?;
    let live = Arc::new(Live::new());
    let shown = live.clone();
    live.start(None);
    let control = Control::new(move |mail| shown.show(mail));
    let mut opening = Box::pin(workspace.open_folder(&row, global.sandbox, control.clone()));
    let opened = tokio::select! {
        opened = &mut opening => opened,
        _ = signals.next() => {
            control.stop();
            opening.await.and(Err(Halt::stopped()))
        }
    };
    live.finish();
    let opened = match opened {
        Ok(opened) => opened,
        Err(Halt::Error(error)) => return Err(error),
        Err(_) => return Ok(Exit::Interrupted),
    };
    introduce(&row, &opened, args.command.is_empty());
    let status = run_in(&opened, args.command, &mut signals).await;
    let edited = opened.close().await?;
    if !edited.is_empty() {
        let paths = listed(&edited);
        let id = &row.id;
        say(&plain(&format!(
            "\nChanged: {paths}.\n`spar resume {id}` goes on from there, and has that reviewed."
        )));
    }
    let status = status?;
    Ok(Exit::Of(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

fn require_fit(workspace: &Workspace, row: &RunRow, flag: Option<SandboxChoice>) -> Result<()> {
    let id = &row.id;
    if row.branch.is_none() {
        return Err(Error::usage(format!("run {id} has no work of its own to open"))
            .hint("name the run of a ticket; `spar status` lists them"));
    }
    let is_strangers = workspace.journal.job(id)?.options.required_sandbox.is_some();
    if is_strangers && flag != Some(SandboxChoice::Off) {
        return Err(Error::usage(format!(
            "the work of run {id} may be a stranger's, and your shell has no sandbox"
        ))
        .hint("read it first, then pass --sandbox off"));
    }
    Ok(())
}

async fn stop_first(workspace: &Workspace, id: &str) -> Result<()> {
    let mut answer = String::new();
    if stdin().is_terminal() {
        say(&format!("Run {id} is at work. Stop it, and open what it has done so far? [y/N]"));
        stdin().read_line(&mut answer).cannot("read your answer")?;
    }
    if !is_yes(&answer) {
        return Err(Error::usage(format!("run {id} is still running"))
            .hint(format!("first `spar stop {id}`. Its edits so far are kept")));
    }
    workspace.stop(id, true).await.map(drop)
}

fn introduce(row: &RunRow, opened: &Opened, is_shell: bool) {
    for failure in &opened.failures {
        report(failure);
    }
    let paint = Paint::Stderr;
    let list = |names: &[String]| Vec::from_iter((!names.is_empty()).then(|| listed(names)));
    say(&paint.text(Tone::Strong, format!("{}: run {}", row.ticket, row.id)));
    for (label, lines) in [
        ("folder", vec![opened.folder.display().to_string()]),
        ("brief", vec![".spar/brief.md".into()]),
        ("edited", list(&opened.edited)),
        ("services", list(&opened.service_variables)),
    ] {
        let lines: Vec<_> = lines.iter().map(|line| paint.text(Tone::Plain, line)).collect();
        for row in rows_of(paint, label, &lines) {
            say(&row);
        }
    }
    say(if is_shell { "\nType `exit` when you are done.\n" } else { "" });
}

async fn run_in(
    opened: &Opened,
    mut words: Vec<OsString>,
    signals: &mut Signals,
) -> Result<ExitStatus> {
    if words.is_empty() {
        words.push(std::env::var_os("SHELL").filter(|it| !it.is_empty()).unwrap_or("sh".into()));
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(&opened.folder).env("PWD", &opened.folder);
    for name in &GIT_LOCATIONS {
        command.env_remove(name);
    }
    let mut child = command.envs(opened.environment.clone()).spawn().map_err(|error| {
        Error::usage(format!("cannot start `{}`: {error}", words[0].display()))
            .hint("for a line of shell, use `spar open -- sh -c '…'`")
    })?;
    let pid = child.id().map(|pid| Pid::from_raw(pid.cast_signed()));
    loop {
        tokio::select! {
            status = child.wait() => return status.cannot("wait for the command"),
            // The terminal sends Ctrl-C to the command too, which may well go on after it.
            signal = signals.next() => if let Some(pid) = pid.filter(|_| signal != Signal::SIGINT) {
                let _ = kill(pid, signal);
            }
        }
    }
}
