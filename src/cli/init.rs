//! `spar init`

use std::path::{Path, PathBuf};

use super::{
    Global, here,
    leading::Console,
    output::{Exit, print, print_json, require_writable, save},
};
use crate::{
    api::Workspace,
    error::{Error, Result},
    inputs::{
        agent_files::{HOOK_HOSTS, SKILL, SKILL_PATHS},
        config::{Config, FILE_NAME},
        config_edit, text,
    },
    model::{job::Job, outcome::State, roles::Roles, settings::Checks},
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
        return install(repo.root(), args, global);
    }
    let file = global.config.clone().unwrap_or_else(|| repo.root().join(FILE_NAME));
    if args.agent {
        return Box::pin(with_agent(repo, &file, args, global)).await;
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
    let doubts = [
        (roles.is_none(), "No agent was found on PATH."),
        (
            checks.test.is_none(),
            "No test command was found. Without one, only the critic judges the work; `spar init --agent` looks further.",
        ),
    ];
    let text = template(roles, &checks);
    show(&file, &text, global)?;
    save(&file, &text)?;
    doubts.iter().filter(|(holds, _)| *holds).for_each(|(_, doubt)| say(doubt));
    say("Next: `spar doctor` checks the set-up, and `spar run TICKET` starts a team.");
    Ok(Exit::Success)
}

async fn with_agent(repo: Repo, file: &Path, args: &Args, global: &Global) -> Result<Exit> {
    require_writable(file)?;
    let mut config = match file.exists() {
        true => global.config(repo.root())?,
        false => Config { sandbox_flag: global.sandbox, ..Config::of_user(repo.root())? },
    };
    config.choose_pair(args.implementer.clone(), None);
    let job = Job::to_set_up(&repo, config).await?;
    let roles = job.roles.clone();
    let (console, workspace) = (Console::gather(global)?, Workspace::of(repo).await?);
    let run = workspace.begin(job, console.control()).await?;
    let outcome = console.follow(&workspace, run).await?;
    let passed = workspace.proposal(&outcome.run)?.filter(|_| outcome.result == State::Success);
    let Some(proposal) = passed else {
        let why = outcome.reason.as_ref().map(ToString::to_string).unwrap_or_default();
        say(&format!(
            "\n{}\n\nNothing was written. `spar tail {}` has each proposal.",
            plain(&why),
            outcome.run
        ));
        global.json.then(|| print_json(&outcome)).transpose()?;
        return Ok(outcome.result.into());
    };
    let nothing = || Some(String::new());
    let none = Checks { setup: nothing(), build: nothing(), lint: nothing(), ..Checks::default() };
    // Read only now, since the user may have edited it meanwhile.
    let old = match file.exists() {
        true => text::read_file("the configuration", file)?,
        false => template(roles, &Checks::default().with_proposal(&proposal).or(none)),
    };
    let text =
        config_edit::with_proposal(&old, &proposal).map_err(|error| error.at(file.display()))?;
    say("\nThese checks passed in a fresh clone:\n");
    show(file, &text, global)?;
    proposal
        .summary
        .iter()
        .for_each(|summary| say(&format!("The agent says: {}\n", plain(summary))));
    if !console.agrees(&format!("Write {}?", file.display())).await {
        say("Nothing was written.");
        return Ok(Exit::No);
    }
    save(file, &text)?;
    say("Next: `spar run TICKET` starts a team.");
    Ok(Exit::Success)
}

fn show(file: &Path, text: &str, global: &Global) -> Result<()> {
    match global.json {
        true => print_json(&serde_json::json!({"file": file, "text": text})),
        false => print(&format!("{}\n", plain(text))),
    }
    .map(drop)
}

/// The files for `--skill` or `--hook`, with their new text, and what the user should hear then.
#[derive(Default)]
struct Installation {
    files: Vec<(PathBuf, String)>,
    notes: Vec<&'static str>,
}

/// Writes nothing unless every file can be made.
fn install(root: &Path, args: &Args, global: &Global) -> Result<Exit> {
    let mut all = Installation::default();
    args.skill.then(|| all.add_skill(root, args.force)).transpose()?;
    args.hook.then(|| all.add_hooks(root)).transpose()?;
    for (file, text) in &all.files {
        if text::read_file("the file", file).is_ok_and(|old| old == *text) {
            say(&plain(&format!("{} is up to date.", file.display())));
            continue;
        }
        // If this fails, so does the next step, which says why.
        let _ = file.parent().map(std::fs::create_dir_all);
        save(file, text)?;
    }
    let files = Vec::from_iter(all.files.iter().map(|(file, _)| file));
    global.json.then(|| print_json(&serde_json::json!({"files": files}))).transpose()?;
    all.notes.iter().for_each(|note| say(note));
    Ok(Exit::Success)
}

impl Installation {
    fn add_skill(&mut self, root: &Path, force: bool) -> Result<()> {
        for file in SKILL_PATHS.map(|path| root.join(path)) {
            let is_same = text::read_file("the skill", &file).is_ok_and(|old| old == SKILL);
            if file.exists() && !is_same && !force {
                let message = format!("{} is already there, with other text", file.display());
                return Err(Error::usage(message).hint("--force replaces it"));
            }
            self.files.push((file, SKILL.into()));
        }
        self.notes.push("In Claude Code or Codex, ask for a ticket to be done with spar.");
        Ok(())
    }

    fn add_hooks(&mut self, root: &Path) -> Result<()> {
        let hosts: Vec<_> = HOOK_HOSTS.iter().filter(|host| host.is_there(root)).collect();
        if hosts.is_empty() {
            return Err(Error::usage("none of Claude Code, Codex and Gemini CLI was found")
                .hint("install one, or make its folder here, as with `mkdir .claude`"));
        }
        for host in hosts {
            let file = root.join(host.file);
            let old = file.exists().then(|| text::read_file("the settings", &file)).transpose()?;
            let new = host.with_hooks(&old.unwrap_or_default());
            self.files.push((file.clone(), new.map_err(|error| error.at(file.display()))?));
            self.notes.extend(host.next);
        }
        let missing = "The hook runs `spar`, which is not on your PATH. Put it there.";
        self.notes.extend(which::which("spar").is_err().then_some(missing));
        self.notes.push("From the next chat on, spar checks the agent's changes before it stops.");
        Ok(())
    }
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
