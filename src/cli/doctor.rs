//! `spar doctor`

use std::sync::Arc;

use super::{
    Global, here,
    output::{Exit, print, print_json},
    signals,
};
use crate::{
    doctor::{Depth, Diagnosis, Health, diagnose},
    error::Result,
    views::{
        live::Live,
        terminal::{Paint, Tone, say},
    },
};

const EXAMPLES: &str = "\
Examples:
  spar doctor
  spar doctor --quick    without running the project's setup and checks";

const AGENT: &str = "`spar init --agent` has your agent find commands and services that pass.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only look for the programs that the checks need, and run none of them
    #[arg(long)]
    quick: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let live = Arc::new(Live::new());
    let shown = live.clone();
    let stopped = live.clone();
    let cancel = signals::listen(move || stopped.finish())?;
    let full = Depth::Full(cancel.clone(), Arc::new(move |mail| shown.show(mail)));
    let depth = if args.quick { Depth::Quick } else { full };
    if !args.quick && !global.json {
        say(&Paint::Stderr.text(
            Tone::Quiet,
            "Trying the project's checks in a fresh worktree; --quick leaves that out.",
        ));
    }
    live.start(None);
    let all = diagnose(&here()?, global.config.as_deref(), global.sandbox, depth).await;
    live.finish();
    if cancel.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    let can_run = all.iter().all(|one| one.health != Health::Error);
    let needs_commands = all.iter().any(Diagnosis::is_about_commands);
    let mut verdict = String::from(match (can_run, needs_commands) {
        (false, _) => "No run can work until each ✗ is put right.",
        (true, true) => "A run can start, but its checks need your attention.",
        (true, false) => "A run can start.",
    });
    if needs_commands {
        verdict += &format!("\n{AGENT}");
    }
    if global.json {
        print_json(
            &serde_json::json!({"ok": can_run, "checks": all, "next": needs_commands.then_some(AGENT)}),
        )
    } else {
        print(&format!("{}\n{verdict}\n", all.iter().map(lines).collect::<String>()))
    }?;
    Ok(if can_run { Exit::Success } else { Exit::No })
}

fn lines(Diagnosis { subject, health, detail, fix }: &Diagnosis) -> String {
    let paint = Paint::Stdout;
    let mark = match health {
        Health::Ok => paint.text(Tone::Good, "✓"),
        Health::Warning => paint.text(Tone::Doubt, "!"),
        Health::Error => paint.text(Tone::Bad, "✗"),
    };
    let fix = fix.iter().map(|fix| format!("{:14}{}\n", "", paint.text(Tone::Accent, fix)));
    format!(
        "{mark} {} {}\n",
        paint.text(Tone::Strong, format!("{subject:<11}")),
        paint.text(Tone::Plain, detail.replace('\n', &format!("\n{:14}", "")))
    ) + &fix.collect::<String>()
}
