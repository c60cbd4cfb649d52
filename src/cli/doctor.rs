//! `spar doctor`

use super::{
    Global, here,
    output::{Exit, print, print_json},
    signals,
};
use crate::{
    doctor::{Depth, Diagnosis, Health, diagnose},
    error::Result,
    views::terminal::{Paint, Tone, say},
};

const EXAMPLES: &str = "\
Examples:
  spar doctor
  spar doctor --quick    without running the project's setup and checks";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only look for the programs that the checks need, and run none of them
    #[arg(long)]
    quick: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let cancel = signals::listen(|| {})?;
    let depth = if args.quick { Depth::Quick } else { Depth::Full(cancel.clone()) };
    if !args.quick && !global.json {
        say(&Paint::Stderr.text(
            Tone::Quiet,
            "Trying the project's checks in a fresh worktree; --quick leaves that out.",
        ));
    }
    let all = diagnose(&here()?, global.config.as_deref(), global.sandbox, depth).await;
    if cancel.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    let can_run = all.iter().all(|one| one.health != Health::Error);
    let verdict =
        if can_run { "A run can start." } else { "No run can work until each ✗ is put right." };
    match global.json {
        true => print_json(&serde_json::json!({"ok": can_run, "checks": all})),
        false => print(&format!("{}\n{verdict}\n", all.iter().map(lines).collect::<String>())),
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
