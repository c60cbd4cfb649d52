//! `spar watch`

use std::{
    io::{IsTerminal, stdin, stdout},
    time::Duration,
};

use ratatui::{DefaultTerminal, crossterm::event};
use tokio::signal::unix::{SignalKind, signal};

use super::{here, output::Exit};
use crate::{
    api::Workspace,
    error::{Context, Error, Result},
    views::watch::Screen,
};

const TICK: Duration = Duration::from_millis(40);
/// New mail is read on every tick, and all else on one tick in this many.
const SLOW_TICKS: u32 = 10;

pub async fn run() -> Result<Exit> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(Error::usage("spar watch needs a terminal")
            .hint("`spar tail --follow` prints plain lines"));
    }
    let workspace = Workspace::open(here()?).await?;
    let listen = |kind| signal(kind).cannot("listen for signals");
    let (mut interrupt, mut terminate, mut hangup) = (
        listen(SignalKind::interrupt())?,
        listen(SignalKind::terminate())?,
        listen(SignalKind::hangup())?,
    );
    // This also has a panic restore the terminal.
    let mut terminal = ratatui::try_init().cannot("take over the terminal")?;
    let exit = tokio::select! {
        left = watch(&mut terminal, &workspace) => left.map(|()| Exit::Success),
        _ = interrupt.recv() => Ok(Exit::Interrupted),
        _ = terminate.recv() => Ok(Exit::Interrupted),
        _ = hangup.recv() => Ok(Exit::Interrupted),
    };
    // After a hang-up there is no terminal to restore, and ratatui would panic trying to say so.
    let _ = (terminal.show_cursor(), ratatui::try_restore());
    std::mem::forget(terminal);
    exit
}

async fn watch(terminal: &mut DefaultTerminal, workspace: &Workspace) -> Result<()> {
    let mut watch = Screen::default();
    for tick in (0..SLOW_TICKS).cycle() {
        let mut changed = tick == 0;
        if tick == 0 {
            workspace.sweep().await?;
            watch.read_teams(&workspace.journal)?;
        }
        while event::poll(Duration::ZERO).cannot("read the keyboard")? {
            changed = true;
            if let event::Event::Key(key) = event::read().cannot("read the keyboard")?
                && watch.press(key).is_break()
            {
                return Ok(());
            }
        }
        if watch.read_mail(&workspace.journal)? || changed {
            terminal.draw(|frame| watch.draw(frame)).cannot("draw")?;
        }
        tokio::time::sleep(TICK).await;
    }
    Ok(())
}
