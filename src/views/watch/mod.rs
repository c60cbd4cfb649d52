//! The full-screen view: what it shows, and what each key does to that.

mod draw;
mod footer;

use std::collections::VecDeque;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use spar_mailbox_schemas::Document;

use self::footer::Footer;
use super::{
    mail,
    status::RunStatus,
    terminal::{Tone, plain},
    trail::Trail,
};
use crate::{
    error::Result,
    inputs::text::headline,
    journal::Journal,
    model::{
        followed::Followed,
        mail::{Body, Envelope, Notice},
    },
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
    /// The issues that a daemon has no run for yet.
    issues: Vec<Followed>,
    /// The id of the run whose mail is shown.
    team: String,
    mail: VecDeque<Envelope>,
    /// The `seq` of the last mail that was read.
    read_to: Option<i64>,
    /// The `seq` of the chosen message; `None` follows the newest.
    chosen: Option<i64>,
    trail: Option<Trail>,
    /// It is shown in place of a message. Its text is `None` while that has to be read.
    page: Option<(Page, Option<String>)>,
    footer: Footer,
    scroll: usize,
    focus: Pane,
    shows_processes: bool,
    shows_help: bool,
}

/// What a key asks of the program.
pub enum Action {
    Quit,
    /// Another spar, with these arguments.
    Run(Vec<String>),
}

/// Something of the whole run's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Document(Document),
    Diff,
    Evidence,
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
        self.issues = journal.waiting_issues()?;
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
        let has_more = self.read_to.replace(place) != Some(place);
        if let Some((_, text)) = self.page.as_mut().filter(|_| has_more) {
            *text = None;
        }
        Ok(has_more)
    }

    pub fn page_to_read(&self) -> Option<(&str, Page)> {
        if let Some((page, None)) = self.page { Some((&self.team, page)) } else { None }
    }

    pub fn show_page(&mut self, text: String) {
        let cut =
            if text.len() > MAX_DETAIL as usize { "\n[spar: the rest is not shown]" } else { "" };
        let text = plain(&text[..text.floor_char_boundary(MAX_DETAIL as usize)]) + cut;
        self.page = self.page.take().map(|(page, _)| (page, Some(text)));
    }

    /// Shows what a command said, unless the user is typing.
    pub fn tell(&mut self, (tone, text): (Tone, String)) {
        if !self.footer.takes_keys() {
            self.footer = Footer::Telling(tone, headline(&text, 300));
        }
    }

    pub fn paste(&mut self, pasted: &str) -> Option<Action> {
        if let Footer::Typing { text, .. } = &mut self.footer {
            *text += pasted;
        }
        None
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        if self.footer.takes_keys() {
            return self.footer.press(key);
        }
        self.footer = Footer::Keys;
        let run = self.team.clone();
        let has_team = self.current().is_some();
        let showed_help = std::mem::take(&mut self.shows_help);
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Some(Action::Quit);
            }
            _ if showed_help => {}
            KeyCode::Char('q') => return Some(Action::Quit),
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
            KeyCode::Char('S') if has_team => self.open_page(Page::Document(Document::Spec)),
            KeyCode::Char('P') if has_team => self.open_page(Page::Document(Document::Plan)),
            KeyCode::Char('d') if has_team => self.open_page(Page::Diff),
            KeyCode::Char('e') if has_team => self.open_page(Page::Evidence),
            KeyCode::Char(key @ ('m' | 'M')) if has_team => {
                self.footer = Footer::Typing { run, text: String::new(), now: key == 'M' }
            }
            KeyCode::Char('x') if has_team => self.footer = Footer::Asking(run),
            KeyCode::Char('r') if has_team => {
                return self.footer.run(vec!["resume".into(), run, "--detach".into()]);
            }
            KeyCode::Esc => self.show_mail(self.chosen),
            KeyCode::Char('s') => self.shows_processes ^= true,
            KeyCode::Char('f') => self.show_mail(None),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-(PAGE as isize)),
            KeyCode::PageDown => self.step(PAGE as isize),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            _ => {}
        }
        None
    }

    fn show_mail(&mut self, chosen: Option<i64>) {
        self.chosen = chosen;
        self.focus = Pane::Mail;
        self.trail = None;
        self.page = None;
        self.scroll = 0;
    }

    fn open_page(&mut self, page: Page) {
        self.page = Some((page, None));
        self.scroll = 0;
        self.focus = Pane::Detail;
    }

    fn open(&mut self, trail: Option<Trail>) {
        self.page = None;
        self.chosen = self.selected().map(|envelope| envelope.seq);
        self.trail = trail;
        self.scroll = 0;
        self.focus = Pane::Detail;
    }

    fn step(&mut self, by: isize) {
        match self.focus {
            Pane::Teams => {
                self.choose_team(self.team_index().unwrap_or(0).saturating_add_signed(by));
            }
            Pane::Mail => {
                let (listed, at) = self.listed();
                self.show_mail(
                    listed.get(at.saturating_add_signed(by)).map(|envelope| envelope.seq),
                );
            }
            Pane::Detail => self.scroll = self.scroll.saturating_add_signed(by),
        }
    }

    fn choose_team(&mut self, at: usize) {
        if let Some(team) =
            self.teams.get(at).or(self.teams.last()).filter(|team| team.run != self.team)
        {
            self.team = team.run.clone();
            self.read_to = None;
            self.chosen = None;
            self.trail = None;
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
        if let Some((page, text)) = &self.page {
            let name = match page {
                Page::Document(document) => &document.to_string(),
                Page::Diff => "diff",
                Page::Evidence => "evidence",
            };
            return (format!("The {name} of {}", self.team), text.clone().unwrap_or_default());
        }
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
