//! `spar build`

use std::path::PathBuf;

use spar_mailbox_schemas::Mode;

use super::{
    Global,
    outcome::conclude,
    output::{Exit, print, print_json},
    project,
    run::TeamArgs,
};
use crate::{
    error::{Error, Result},
    inputs::{plan::Plan, text::headline},
    model::{
        job::JobKind,
        options::Options,
        task::{TaskGraph, TaskState, Ticket},
    },
    views::{stages, terminal::say},
};

const EXAMPLES: &str = "\
Examples:
  spar build docs/plans/login.md --show
  spar build openspec/changes/add-login/tasks.md";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A plan in any form, or - for stdin
    plan: PathBuf,
    /// Print its form, its tasks in their stages and what is left out, and call no agent
    #[arg(long)]
    show: bool,
    #[command(flatten)]
    pub team: TeamArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut ticket = Ticket::read("the plan", &args.plan)?;
    let name = args.plan.display();
    let plan = Plan::parse(&ticket.text).map_err(|flaw| Error::usage(format!("{name}, {flaw}")))?;
    if !plan.has_title(&ticket.text) {
        ticket.title = headline(plan.goal.as_ref().unwrap_or(&ticket.id), 72);
    }
    let mut graph = TaskGraph::default();
    graph.follow(plan.tasks.clone());
    if args.show {
        if global.json {
            print_json(&stages::json(&plan, &graph))
        } else {
            print(&stages::drawing(&plan, &graph))
        }?;
        return Ok(Exit::Success);
    }
    // Text that fits no form is a ticket, and the plan gate makes a plan of it.
    let has_plan = !graph.tasks.is_empty();
    if has_plan && !graph.tasks.iter().any(TaskState::is_open) {
        return Err(Error::usage(format!("{name} has no task left to do"))
            .hint("untick the tasks that should run"));
    }
    let (repo, config) = project(global).await?;
    if !global.json {
        for doubt in &stages::doubts(&plan) {
            say(doubt);
        }
    }
    let options = Options {
        converts_plan: !has_plan,
        gates: vec![Mode::Plan, Mode::Diff],
        source: repo.locate(&args.plan),
        ..Options::default()
    };
    let kind = if has_plan { JobKind::Plan(ticket) } else { JobKind::Ticket(ticket) };
    conclude(&args.team.lead(repo, config, kind, options, global).await?, global)
}
