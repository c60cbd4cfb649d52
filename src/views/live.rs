//! A run's progress on stderr: a line for each event and, on a terminal, a line that keeps moving.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use spar_mailbox_schemas::{Address, Message, Mode};

use super::{
    mail::{finding, gist},
    terminal::{Paint, Tone, dollars, local, plain, say},
};
use crate::model::mail::{Body, Mail, Notice};

/// How many of a review's findings are shown as it arrives.
const FINDINGS_SHOWN: usize = 8;

pub struct Live {
    bar: ProgressBar,
    started: Instant,
    now: Arc<Mutex<Now>>,
    /// Mail from before the start, which would otherwise come above the run's heading.
    early: Mutex<Option<Vec<Mail>>>,
}

#[derive(Default)]
struct Now {
    gate: Option<Mode>,
    round: u32,
    /// What each is doing, and since when.
    busy: BTreeMap<Address, (String, Instant)>,
    cost: Option<f64>,
}

impl Live {
    pub fn new() -> Self {
        let now = Arc::new(Mutex::new(Now::default()));
        let shared = now.clone();
        // Drawn at each tick, since it says how long each step has taken.
        let draw = move |_: &ProgressState, line: &mut dyn std::fmt::Write| {
            let text = plain(&shared.lock().unwrap_or_else(PoisonError::into_inner).to_string());
            let width = Paint::Stderr.columns().unwrap_or(80).saturating_sub(7);
            let _ = line.write_str(&console::truncate_str(&text, width, ""));
        };
        let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:>3} {now}")
            .expect("a valid template")
            .with_key("now", draw);
        Self {
            bar: ProgressBar::new_spinner().with_style(style),
            started: Instant::now(),
            now,
            early: Mutex::new(Some(Vec::new())),
        }
    }

    /// Starts the moving line, with what the run has cost so far.
    pub fn start(&self, cost: Option<f64>) {
        self.now().cost = cost;
        self.bar.reset();
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(120));
        }
        let early = self.early.lock().unwrap_or_else(PoisonError::into_inner).take();
        for mail in early.iter().flatten() {
            self.show(mail);
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    pub fn show(&self, mail: &Mail) {
        if let Some(early) = &mut *self.early.lock().unwrap_or_else(PoisonError::into_inner) {
            return early.push(mail.clone());
        }
        self.now().follow(mail);
        let so_far = self.now().cost;
        let paint = Paint::Stderr;
        let (tone, mut text) = gist(&mail.message);
        let who = match &mail.message {
            Body::Notice(Notice::End { .. }) => return,
            body if body.is_routine() || (body.is_trial() && !self.bar.is_hidden()) => return,
            Body::Notice(Notice::Warning { text: whole }) => {
                text.clone_from(whole);
                &mail.to
            }
            Body::Message(Message::Rebut(_)) => &mail.from,
            // The moving line shows what is under way.
            _ if !self.bar.is_hidden() && activity(&mail.message).is_some() && !is_wait(mail) => {
                return;
            }
            Body::Message(message) if !message.kind().replies().is_empty() => {
                text = format!("{}…", activity(&mail.message).unwrap_or_default());
                &mail.to
            }
            _ => mail.actor(),
        };
        let cost = mail
            .usage
            .and_then(|usage| usage.cost_usd)
            .and(so_far)
            .map(|cost| format!(" ({} so far)", dollars(cost)));
        let seconds = self.started.elapsed().as_secs();
        let gate = mail.gate.map_or("base".into(), |gate| gate.to_string());
        let mut lines = vec![format!(
            "{} {} {}{}",
            paint.text(Tone::Quiet, format!("{:>2}:{:02} {gate}", seconds / 60, seconds % 60)),
            paint.text(Tone::Strong, format!("{who:<11}", who = who.to_string())),
            paint.text(tone, text),
            paint.text(Tone::Quiet, cost.unwrap_or_default()),
        )];
        if let Body::Message(Message::ReviewFindings(review)) = &mail.message {
            lines.extend(
                review
                    .findings
                    .iter()
                    .take(FINDINGS_SHOWN)
                    .map(|one| format!("{:23}{}", "", finding(paint, one))),
            );
        }
        self.bar.suspend(|| say(&paint.wrap(&lines.join("\n"), 23)));
    }

    fn now(&self) -> MutexGuard<'_, Now> {
        self.now.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Now {
    fn follow(&mut self, mail: &Mail) {
        if self.gate != mail.gate {
            self.gate = mail.gate;
            self.round = 0;
        }
        if let Body::Message(Message::ReviewRequest(request)) = &mail.message {
            self.round = request.round;
        }
        if let Some(cost) = mail.usage.and_then(|usage| usage.cost_usd) {
            *self.cost.get_or_insert(0.0) += cost;
        }
        if let Some(activity) = activity(&mail.message) {
            self.busy.insert(mail.to.clone(), (activity, Instant::now()));
        } else if mail.reply_to.is_some()
            || matches!(mail.message, Body::Notice(Notice::Check { .. }))
        {
            self.busy.remove(mail.actor());
        }
    }
}

impl std::fmt::Display for Now {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gate = self.gate.map(|gate| format!("{gate} gate"));
        let round = (self.round > 0).then(|| format!("round {}", self.round));
        let cost = self.cost.map(dollars);
        let busy = self.busy.iter().map(|(who, (activity, since))| {
            format!("{who} {activity} ({}s)", since.elapsed().as_secs())
        });
        f.write_str(
            &[gate, round, cost].into_iter().flatten().chain(busy).collect::<Vec<_>>().join(" · "),
        )
    }
}

fn is_wait(mail: &Mail) -> bool {
    matches!(mail.message, Body::Notice(Notice::Wait { .. }))
}

/// What the recipient of `body` goes on to do.
fn activity(body: &Body) -> Option<String> {
    Some(match body {
        Body::Message(Message::DraftRequest(_)) => "is drafting".into(),
        Body::Message(Message::ReviewRequest(request)) => {
            format!("is reviewing round {}", request.round)
        }
        Body::Message(Message::ReviseRequest(_)) => "is revising".into(),
        Body::Message(Message::Rebut(_)) => "is ruling on a rebuttal".into(),
        Body::Message(Message::TaskAssignment(_)) => "is working".into(),
        Body::Message(Message::ConsolidateRequest(_)) => "is weighing the findings".into(),
        Body::Message(Message::TestsRequest(_)) => "is writing blind tests".into(),
        Body::Message(Message::SetupRequest(_)) => "is reading the project".into(),
        Body::Message(Message::ContextRequest(_)) => "is answering a worker".into(),
        Body::Notice(Notice::CheckStart { name, .. }) => format!("is running {name}"),
        Body::Notice(Notice::Wait { until, .. }) => {
            format!("is waiting until {}", local(*until, "%a %H:%M:%S"))
        }
        _ => return None,
    })
}
