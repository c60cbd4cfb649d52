//! What the commands that lead many teams share.

use std::{num::NonZeroU32, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::{
    Global,
    output::{print, print_json},
    signals,
};
use crate::{
    api::Control,
    batch::{
        Scheduler,
        scoreboard::{Score, view},
    },
    error::Result,
    inputs::text::counted,
    model::{
        limits::{Dollars, Limits},
        outcome::BatchOutcome,
    },
    team::Quota,
    views::{
        progress::Bar,
        terminal::{Paint, Tone, say},
    },
};

/// The user's view of many teams.
pub struct BatchConsole {
    pub scheduler: Scheduler,
    pub progress: Arc<Bar>,
    pub cancel: CancellationToken,
}

#[derive(clap::Args)]
pub struct Teams {
    /// How many teams work at once [default: `limits.teams`, or 2]
    #[arg(long, value_name = "N")]
    teams: Option<NonZeroU32>,
}

impl Teams {
    pub fn count(&self, limits: &Limits) -> NonZeroU32 {
        let wanted = self.teams.unwrap_or(limits.teams);
        let teams = Quota::make_room(wanted);
        if teams < wanted {
            say(&format!(
                "The limit on open files leaves room for {}, not {wanted}. `ulimit -n` raises it.",
                counted(teams.get(), "team")
            ));
        }
        teams
    }
}

impl BatchConsole {
    /// From here on, a signal stops every team cleanly.
    pub fn gather(total: Option<usize>, teams: NonZeroU32, cap: Option<Dollars>) -> Result<Self> {
        let progress = Arc::new(Bar::new(total));
        let cleared = progress.clone();
        let shown = progress.clone();
        let cancel = signals::listen(move || cleared.finish())?;
        let control =
            Control { cancel: cancel.clone(), ..Control::new(move |mail| shown.show(mail)) };
        Ok(Self {
            scheduler: Scheduler { quota: Quota::new(teams, cap), control },
            progress,
            cancel,
        })
    }

    /// `count` of `noun` are left, and the command must be repeated with some `change`.
    pub fn say_how_to_go_on(&self, count: usize, noun: &str, change: &str) {
        let (cause, cap) = match self.scheduler.quota.shortfall() {
            Some(shortfall) => (format!(", and {shortfall}"), ", with a higher --cost-usd"),
            None => (String::new(), ""),
        };
        say(&format!(
            "{} did not finish{cause}. To go on, run the same command{change}{cap}.",
            counted(count, noun)
        ));
    }

    /// Prints a run's outcome. With `--json`, the line for people goes to stderr.
    pub fn announce(
        &self,
        outcome: &BatchOutcome,
        is_earlier: bool,
        is_matrix: bool,
        global: &Global,
    ) -> Result<()> {
        // The warnings of a run on another machine have not been shown.
        for text in &outcome.outcome.warnings {
            self.progress.warn(text);
        }
        let score = Score::from(outcome);
        let paint = if global.json { Paint::Stderr } else { Paint::Stdout };
        self.progress
            .ended(score.cost_usd, is_earlier, |place, estimate| {
                let aside =
                    paint.text(Tone::Quiet, if is_earlier { " (earlier)" } else { estimate });
                let line = format!(
                    "{} {}{aside}",
                    paint.text(Tone::Quiet, place),
                    view::line(&score, is_matrix, paint)
                );
                if global.json {
                    print_json(outcome).inspect(|_| say(&line))
                } else {
                    print(&(line + "\n"))
                }
            })
            .map(drop)
    }
}
