//! `spar init`

mod agent;
mod install;

use std::path::Path;

use super::{
    Global, here,
    output::{Exit, print, print_json, save},
};
use crate::{
    error::{Error, Result},
    inputs::config::{Config, FILE_NAME},
    model::{roles::Roles, settings::Checks},
    repo::Repo,
    views::terminal::{plain, say},
};

const EXAMPLES: &str = "\
Examples:
  spar init
  spar init --agent    have your agent find the checks, and keep them once they pass
  spar init --force    replace the file that is there
  spar init --hook     check the work in a chat, each time that its agent wants to stop
  spar init --skill    let Claude Code and Codex hand work to spar";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Have the implementer propose the checks and services, and try them. Of an existing file, only those change
    #[arg(long, conflicts_with_all = ["skill", "hook"])]
    agent: bool,
    /// The agent that proposes them
    #[arg(long, value_name = "AGENT", requires = "agent")]
    implementer: Option<String>,
    /// Replace a file that is there
    #[arg(long)]
    force: bool,
    /// Install the skill for Claude Code and Codex in this repository, and write no spar.toml
    #[arg(long)]
    skill: bool,
    /// Add the hook to this repository's settings for Claude Code, Codex and Gemini CLI, and write no spar.toml
    #[arg(long)]
    hook: bool,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let repo = Repo::discover(&here()?).await?;
    if args.skill || args.hook {
        return install::install(repo.root(), args, global);
    }
    let file = global.config.clone().unwrap_or_else(|| repo.root().join(FILE_NAME));
    if args.agent {
        return Box::pin(agent::with_agent(repo, &file, args, global)).await;
    }
    if file.symlink_metadata().is_ok() && !args.force {
        return Err(Error::usage(format!("{} is already there", file.display()))
            .hint("--force replaces it, and --agent only its checks and services"));
    }
    let project = repo.project_in_checkout().await?;
    let mut checks = project.checks(&Checks::default());
    checks.setup_inputs =
        (checks.setup.is_some() && project.only_installs()).then(|| project.install_inputs());
    let roles = Roles::choose(&Config::of_user(repo.root())?).ok();
    let has_agent = roles.is_some();
    let text = template(roles, &checks);
    show(&file, &text, global)?;
    save(&file, &text)?;
    if !has_agent {
        say("No agent was found on PATH.");
    }
    if checks.test.is_none() {
        say(
            "No test command was found. Without one, only the critic judges the work; `spar init --agent` looks further.",
        );
    }
    say("Next: `spar doctor` checks the set-up, and `spar run TICKET` starts a team.");
    Ok(Exit::Success)
}

fn show(file: &Path, text: &str, global: &Global) -> Result<()> {
    if global.json {
        print_json(&serde_json::json!({"file": file, "text": text}))
    } else {
        print(&format!("{}\n", plain(text)))
    }
    .map(drop)
}

fn template(roles: Option<Roles>, checks: &Checks) -> String {
    // What was not found is an example in a comment.
    let line = |key: &str, found: Option<&String>, example: &str| match found {
        Some(value) => format!("{key} = {}", toml::Value::from(value.as_str())),
        None => format!("# {key} = \"{example}\""),
    };
    let (implementer, critic) =
        roles.map(|roles| (roles.implementer.agent.name, roles.critic.agent.name)).unzip();
    let inputs = checks.setup_inputs.clone().map(toml::Value::from);
    let inputs = inputs.map(|inputs| format!("# `setup` runs again only when one of these files changes.\nsetup_inputs = {inputs}\n")).unwrap_or_default();
    format!(
        "# Every key is optional.\n\n\
         # A worker takes the ticket directly, and asks for a spec and a plan if it needs them.\n\
         gates = \"auto\"\n\n\
         # claude, codex, gemini, opencode, or the NAME of an [agents.NAME] table.\n\
         [roles]\n{}\n{}\n\n\
         # Shell commands that spar runs itself. `setup` installs, and `build` comes before the tests.\n\
         [checks]\n{}\n{inputs}{}\n{}\n{}\n\n\
         [limits]\n# rounds = 3        # of review, for each gate\n# cost_usd = 20.0   # for each run\n\
         # tokens = 2_000_000\n",
        line("implementer", implementer.as_ref(), "claude"),
        line("critic", critic.as_ref(), "codex"),
        line("setup", checks.setup.as_ref(), "make deps"),
        line("build", checks.build.as_ref(), "make"),
        line("test", checks.test.as_ref(), "make test"),
        line("lint", checks.lint.as_ref(), "make lint"),
    )
}
