//! The screen's last line, where the user types a remark or confirms a stop.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Action;
use crate::views::terminal::Tone;

#[derive(Default)]
pub enum Footer {
    #[default]
    Keys,
    /// A remark for `run`. With `now`, it is to interrupt.
    Typing { run: String, text: String, now: bool },
    /// Whether to stop this run.
    Asking(String),
    /// What the last command said. The next key clears it.
    Telling(Tone, String),
}

impl Footer {
    pub fn takes_keys(&self) -> bool {
        matches!(self, Self::Typing { .. } | Self::Asking(_))
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (&mut *self, key.code) {
            (Self::Asking(run), KeyCode::Char('y' | 'Y')) => {
                let args = vec!["stop".into(), run.clone()];
                return self.run(args);
            }
            (Self::Typing { run, text, now }, KeyCode::Enter) if !text.trim().is_empty() => {
                let args = ["say", run, "--detach", &format!("--message={text}")].map(String::from);
                let args = args.into_iter().chain(now.then(|| "--now".into())).collect();
                return self.run(args);
            }
            (Self::Typing { text, .. }, KeyCode::Char('u')) if is_control => text.clear(),
            (Self::Typing { text, .. }, KeyCode::Char(typed)) if !is_control => text.push(typed),
            (Self::Typing { text, .. }, KeyCode::Backspace) => _ = text.pop(),
            (Self::Asking(_), _) | (_, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('c')) => {
                *self = Self::Keys;
            }
            _ => {}
        }
        None
    }

    /// Has spar run with `args`, and says so meanwhile.
    pub fn run(&mut self, args: Vec<String>) -> Option<Action> {
        *self = Self::Telling(Tone::Quiet, format!("spar {}…", args[..2].join(" ")));
        Some(Action::Run(args))
    }
}
