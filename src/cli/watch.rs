//! `spar watch`

use std::{
    io::{IsTerminal, stdin, stdout},
    process::Stdio,
    time::Duration,
};

use ratatui::{
    DefaultTerminal,
    crossterm::{event, execute},
};
use tokio::task::JoinSet;

use super::{Global, here, output::Exit, signals::Signals};
use crate::{
    api::Workspace,
    error::{Context, Error, Result},
    views::{
        report,
        terminal::Tone,
        watch::{Action, Page, Screen},
    },
};

const TICK: Duration = Duration::from_millis(40);
/// New mail is read on every tick, and all else on one tick in this many.
const SLOW_TICKS: u32 = 10;

pub async fn run(global: &Global) -> Result<Exit> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(Error::usage("spar watch needs a terminal")
            .hint("`spar tail --follow` prints plain lines"));
    }
    let workspace = Workspace::open(here()?).await?;
    let mut signals = Signals::listen()?;
    // This also has a panic restore the terminal.
    let mut terminal = ratatui::try_init().cannot("take over the terminal")?;
    // Otherwise the lines of pasted text would be taken for keys.
    let _ = execute!(stdout(), event::EnableBracketedPaste);
    let exit = tokio::select! {
        left = watch(&mut terminal, &workspace, global) => left.map(|()| Exit::Success),
        _ = signals.next() => Ok(Exit::Interrupted),
    };
    // After a hang-up there is no terminal to restore, and ratatui would panic trying to say so.
    let _ = (
        execute!(stdout(), event::DisableBracketedPaste),
        terminal.show_cursor(),
        ratatui::try_restore(),
    );
    std::mem::forget(terminal);
    exit
}

async fn watch(
    terminal: &mut DefaultTerminal,
    workspace: &Workspace,
    global: &Global,
) -> Result<()> {
    let mut watch = Screen::default();
    let mut commands = JoinSet::new();
    for tick in (0..SLOW_TICKS).cycle() {
        let mut changed = tick == 0;
        if tick == 0 {
            workspace.sweep().await?;
            watch.read_teams(&workspace.journal)?;
        }
        while event::poll(Duration::ZERO).cannot("read the keyboard")? {
            changed = true;
            let action = match event::read().cannot("read the keyboard")? {
                event::Event::Key(key) => watch.press(key),
                event::Event::Paste(text) => watch.paste(&text),
                _ => None,
            };
            match action {
                Some(Action::Quit) => return Ok(()),
                Some(Action::Run(args)) => {
                    commands.spawn(run_command(workspace, global, &args));
                }
                None => {}
            }
        }
        if let Some(said) = commands.try_join_next() {
            watch.tell(said.cannot("run a command")?);
            changed = true;
        }
        let has_mail = watch.read_mail(&workspace.journal)?;
        if let Some((run, page)) = watch.page_to_read() {
            let text = read_page(workspace, run, page).await;
            watch.show_page(text.unwrap_or_else(|error| error.message));
        }
        if has_mail || changed {
            terminal.draw(|frame| watch.draw(frame)).cannot("draw")?;
        }
        tokio::time::sleep(TICK).await;
    }
    Ok(())
}

async fn read_page(workspace: &Workspace, run: &str, page: Page) -> Result<String> {
    let repo = &workspace.repo;
    let journal = &workspace.journal;
    let job = &workspace.job(run)?;
    let or = |text: String, none: &str| if text.is_empty() { none.into() } else { text };
    Ok(match page {
        Page::Document(document) => {
            let text = report::document(repo, journal, job, document).await?;
            or(text.unwrap_or_default(), &format!("This run has no {document}."))
        }
        Page::Diff => {
            or(report::diff(repo, journal, job).await?, "Nothing has been committed yet.")
        }
        Page::Evidence => or(
            report::evidence(&report::story(repo, journal, job, None).await?),
            "No check has run yet.",
        ),
    })
}

/// Starts another spar, so that a run which it leads outlasts this screen. Gives its last words.
fn run_command(
    workspace: &Workspace,
    global: &Global,
    args: &[String],
) -> impl Future<Output = (Tone, String)> + use<> {
    let mut command = tokio::process::Command::new(workspace.repo.program());
    command.args(global.config.iter().flat_map(|file| ["--config".as_ref(), file.as_os_str()]));
    let started = command
        .args(args)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn();
    async move {
        match async { started?.wait_with_output().await }.await {
            Ok(done) if done.status.success() => {
                (Tone::Good, String::from_utf8_lossy(&done.stdout).into())
            }
            Ok(done) => (Tone::Bad, String::from_utf8_lossy(&done.stderr).into()),
            Err(error) => (Tone::Bad, error.to_string()),
        }
    }
}
