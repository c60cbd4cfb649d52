//! The full-screen view: what it shows, and what each key does to that.

mod draw;

use std::{collections::VecDeque, ops::ControlFlow};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{mail, status::RunStatus, trail::Trail};
use crate::{
    error::Result,
    journal::Journal,
    model::mail::{Body, Envelope, Notice},
};

const MAX_TEAMS: usize = 200;
const MAX_MAIL: usize = 2000;
/// How much of a prompt, transcript or output the detail pane holds.
const MAX_DETAIL: u64 = 128 << 10;
const PAGE: usize = 10;

#[derive(Default)]
pub struct Screen {
    /// Live ones first.
    teams: Vec<RunStatus>,
    /// The id of the run whose mail is shown.
    team: String,
    mail: VecDeque<Envelope>,
    /// The `seq` of the last mail that was read.
    read_to: Option<i64>,
    /// The `seq` of the chosen message; `None` follows the newest.
    chosen: Option<i64>,
    trail: Option<Trail>,
    scroll: usize,
    focus: Pane,
    shows_processes: bool,
    shows_help: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pane {
    Teams,
    #[default]
    Mail,
    Detail,
}

impl Screen {
    pub fn read_teams(&mut self, journal: &Journal) -> Result<()> {
        let mut rows = journal.runs()?;
        rows.sort_by_key(|row| !row.state.is_live());
        self.teams = rows
            .into_iter()
            .take(MAX_TEAMS)
            .map(|row| RunStatus::read(journal, row))
            .collect::<Result<_>>()?;
        if self.current().is_none() {
            self.choose_team(0);
        }
        Ok(())
    }

    /// Says whether there was any.
    pub fn read_mail(&mut self, journal: &Journal) -> Result<bool> {
        let mut place = match self.read_to {
            Some(place) => place,
            None => {
                journal.last_mail(&self.team)?.map_or(0, |last| (last.seq - MAX_MAIL as i64).max(0))
            }
        };
        while let page @ [.., last] = journal.mail_after(Some(&self.team), place)?.as_slice() {
            place = last.seq;
            self.mail.extend(page.iter().cloned());
            self.mail.drain(..self.mail.len().saturating_sub(MAX_MAIL));
        }
        Ok(self.read_to.replace(place) != Some(place))
    }

    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        let showed_help = std::mem::take(&mut self.shows_help);
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            _ if showed_help => {}
            KeyCode::Char('q') => return ControlFlow::Break(()),
            KeyCode::Char('?') => self.shows_help = true,
            KeyCode::Tab => {
                self.focus = match self.focus {
                    Pane::Teams => Pane::Mail,
                    Pane::Mail => Pane::Detail,
                    Pane::Detail => Pane::Teams,
                }
            }
            KeyCode::Enter => self.open(None),
            KeyCode::Char('p') => self.open(Some(Trail::Prompt)),
            KeyCode::Char('t') => self.open(Some(Trail::Transcript)),
            KeyCode::Char('o') => self.open(Some(Trail::Output)),
            KeyCode::Esc => (self.focus, self.trail, self.scroll) = (Pane::Mail, None, 0),
            KeyCode::Char('s') => self.shows_processes ^= true,
            KeyCode::Char('f') => {
                (self.chosen, self.focus, self.trail, self.scroll) = (None, Pane::Mail, None, 0)
            }
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-(PAGE as isize)),
            KeyCode::PageDown => self.step(PAGE as isize),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn open(&mut self, trail: Option<Trail>) {
        (self.chosen, self.trail, self.scroll, self.focus) =
            (self.selected().map(|envelope| envelope.seq), trail, 0, Pane::Detail);
    }

    fn step(&mut self, by: isize) {
        match self.focus {
            Pane::Teams => {
                self.choose_team(self.team_index().unwrap_or(0).saturating_add_signed(by))
            }
            Pane::Mail => {
                let (listed, at) = self.listed();
                self.chosen = listed.get(at.saturating_add_signed(by)).map(|envelope| envelope.seq);
                (self.trail, self.scroll) = (None, 0);
            }
            Pane::Detail => self.scroll = self.scroll.saturating_add_signed(by),
        }
    }

    fn choose_team(&mut self, at: usize) {
        if let Some(team) =
            self.teams.get(at).or(self.teams.last()).filter(|team| team.run != self.team)
        {
            (self.team, self.read_to, self.chosen, self.trail) =
                (team.run.clone(), None, None, None);
            self.mail.clear();
        }
    }

    fn team_index(&self) -> Option<usize> {
        self.teams.iter().position(|team| team.run == self.team)
    }

    fn current(&self) -> Option<&RunStatus> {
        self.teams.get(self.team_index()?)
    }

    /// The mail that is listed, and which of it is selected.
    fn listed(&self) -> (Vec<&Envelope>, usize) {
        // A check's start matters only until its result comes.
        let is_past = |envelope: &Envelope| {
            matches!(envelope.mail.message, Body::Notice(Notice::CheckStart { .. }))
                && Some(envelope.seq) != self.read_to
        };
        let listed: Vec<_> = self
            .mail
            .iter()
            .filter(|envelope| {
                self.shows_processes || !(envelope.mail.message.is_routine() || is_past(envelope))
            })
            .collect();
        let at = self.chosen.and_then(|seq| listed.iter().position(|envelope| envelope.seq >= seq));
        let last = listed.len().saturating_sub(1);
        (listed, at.unwrap_or(last))
    }

    fn selected(&self) -> Option<&Envelope> {
        let (listed, at) = self.listed();
        listed.get(at).copied()
    }

    /// The detail pane's title and text.
    fn detail(&self) -> (String, String) {
        let Some(Envelope { seq, mail, .. }) = self.selected() else {
            return ("Detail".into(), String::new());
        };
        match self.trail {
            None => (format!("{seq} {}", mail.message.tag()), mail::body(mail)),
            Some(trail) => {
                let text = trail
                    .read(mail, MAX_DETAIL)
                    .unwrap_or_else(|| format!("This message has no {}.", trail.name()));
                (format!("{seq} {}", trail.name()), text)
            }
        }
    }
}
