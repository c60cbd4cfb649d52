//! The progress of many runs on stderr: a bar with the cost so far and the time left.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::terminal::{Paint, Tone, dollars, local, say, span};
use crate::{
    inputs::text::headline,
    model::mail::{Body, Mail, Notice},
};

/// How many different warnings are shown. The outcomes have them all.
const WARNINGS: usize = 20;

pub struct Bar {
    bar: ProgressBar,
    started: Instant,
    /// Unknown to a machine that serves a queue.
    total: Option<usize>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    ended: usize,
    /// How many of those had ended before this command, and so say nothing of its pace.
    earlier: usize,
    cost_ended: f64,
    /// Of the turns taken here, and of the runs from before.
    cost_seen: f64,
    parked_until: Option<Timestamp>,
    warnings: Vec<String>,
}

impl Bar {
    pub fn new(total: Option<usize>) -> Self {
        let template = match total {
            Some(_) => "{spinner:.cyan} {elapsed:>3} {bar:24.cyan/dim} {pos}/{len} {wide_msg}",
            None => "{spinner:.cyan} {elapsed:>3} {pos} done {wide_msg}",
        };
        let style =
            ProgressStyle::with_template(template).expect("a valid template").progress_chars("━╸─");
        let bar = ProgressBar::new(total.unwrap_or_default() as u64).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { bar, started: Instant::now(), total, counts: Mutex::default() }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    /// Says each warning once, however many runs have it.
    pub fn warn(&self, text: &String) {
        let warnings = &mut self.counts().warnings;
        if warnings.len() < WARNINGS && !warnings.contains(text) {
            warnings.push(text.clone());
            self.bar
                .suspend(|| say(&Paint::Stderr.wrap(&Paint::Stderr.text(Tone::Doubt, text), 0)));
        }
    }

    pub fn show(&self, mail: &Mail) {
        if let Body::Notice(Notice::Warning { text }) = &mail.message {
            self.warn(text);
        }
        let mut counts = self.counts();
        counts.cost_seen += mail.usage.and_then(|usage| usage.cost_usd).unwrap_or_default();
        if let Body::Notice(Notice::Wait { until, why }) = &mail.message
            && counts.parked_until.replace(*until) != Some(*until)
        {
            let text =
                format!("Waiting until {} ({})", local(*until, "%a %H:%M:%S"), headline(why, 160));
            self.bar.suspend(|| say(&Paint::Stderr.text(Tone::Doubt, text)));
        }
        self.bar.set_message(self.message(&counts));
    }

    /// Counts a run that has ended, and has `print` write about it above the bar. It is given the
    /// run's place in the whole and, where there is no bar to show it, the estimate.
    pub fn ended<T>(
        &self,
        cost: Option<f64>,
        is_earlier: bool,
        print: impl FnOnce(&str, &str) -> T,
    ) -> T {
        let mut counts = self.counts();
        counts.ended += 1;
        counts.cost_ended += cost.unwrap_or_default();
        if is_earlier {
            counts.earlier += 1;
            counts.cost_seen += cost.unwrap_or_default();
        }
        self.bar.inc(1);
        self.bar.set_message(self.message(&counts));
        let place = self.total.map_or(counts.ended.to_string(), |total| {
            format!("{:>width$}/{total}", counts.ended, width = total.to_string().len())
        });
        let estimate = self
            .estimate(&counts)
            .filter(|_| self.bar.is_hidden())
            .map(|left| format!(" ({left})"));
        self.bar.suspend(|| print(&place, &estimate.unwrap_or_default()))
    }

    fn estimate(&self, counts: &Counts) -> Option<String> {
        let left = self.total?.checked_sub(counts.ended)?;
        let timed = counts.ended - counts.earlier;
        let time = self.started.elapsed().checked_div(timed as u32)? * left as u32;
        (left > 0).then(|| format!("about {} left", span(time.max(Duration::from_secs(1)))))
    }

    fn message(&self, counts: &Counts) -> String {
        let cost = Some(counts.cost_seen.max(counts.cost_ended)).filter(|&cost| cost > 0.0);
        let parts = [cost.map(dollars), self.estimate(counts)];
        parts.into_iter().flatten().map(|part| format!("· {part} ")).collect()
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
