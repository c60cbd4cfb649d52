//! `spar init --agent`

use std::path::Path;

use super::{Args, show, template};
use crate::{
    api::Workspace,
    cli::{
        Global,
        leading::Console,
        output::{Exit, print_json, require_writable, save},
    },
    error::Result,
    inputs::{config::Config, config_edit, text},
    model::{job::Job, outcome::State, settings::Checks},
    repo::Repo,
    views::terminal::{plain, say},
};

pub(super) async fn with_agent(
    repo: Repo,
    file: &Path,
    args: &Args,
    global: &Global,
) -> Result<Exit> {
    require_writable(file)?;
    let mut config = if file.exists() {
        global.config(repo.root())?
    } else {
        Config { sandbox_flag: global.sandbox, ..Config::of_user(repo.root())? }
    };
    config.choose_pair(args.implementer.clone(), None);
    let job = Job::to_set_up(&repo, config).await?;
    let roles = job.roles.clone();
    let console = Console::gather(global)?;
    let workspace = Workspace::of(repo).await?;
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
        if global.json {
            print_json(&outcome)?;
        }
        return Ok(outcome.result.into());
    };
    let nothing = || Some(String::new());
    let none = Checks { setup: nothing(), build: nothing(), lint: nothing(), ..Checks::default() };
    // Read only now, since the user may have edited it meanwhile.
    let old = if file.exists() {
        text::read_file("the configuration", file)?
    } else {
        template(roles, &Checks::default().with_proposal(&proposal).or(none))
    };
    let text =
        config_edit::with_proposal(&old, &proposal).map_err(|error| error.at(file.display()))?;
    say("\nThese checks passed in a fresh clone:\n");
    show(file, &text, global)?;
    if let Some(summary) = &proposal.summary {
        say(&format!("The agent says: {}\n", plain(summary)));
    }
    if !console.agrees(&format!("Write {}?", file.display())).await {
        say("Nothing was written.");
        return Ok(Exit::No);
    }
    save(file, &text)?;
    say("Next: `spar run TICKET` starts a team.");
    Ok(Exit::Success)
}
