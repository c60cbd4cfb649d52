//! `spar serve`

use super::{
    Global,
    many::{BatchConsole, Teams},
    output::{Exit, report},
    project,
};
use crate::{
    api::Workspace,
    batch, doctor,
    error::Result,
    model::roles::Roles,
    queue::{Address, Queue},
    views::terminal::{plain, say},
};

const EXAMPLES: &str = "\
Examples:
  spar serve --queue nats://queue.example:4222/app --teams 4

Run it in a clone of the batch's repository. Whoever can publish to the queue can run code on this machine, in the sandbox `all`; see docs/reference/queue.md.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The NATS server, and after a slash the queue's name
    #[arg(long, value_name = "URL")]
    queue: String,
    /// Serve a broker on another machine even if it asks for no login
    #[arg(long)]
    allow_anonymous: bool,
    #[command(flatten)]
    teams: Teams,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let address = Address::parse(&args.queue)?;
    let (repo, mut config) = project(global).await?;
    config.expect_strangers();
    // A machine that can run no item must not take any.
    Roles::choose(&config)?;
    repo.require_committer(&repo.base("HEAD").await?.commit).await?;
    repo.remote_url(config.remote()).await?;
    if !args.allow_anonymous {
        address.require_login(&config).await?;
    }
    doctor::sandbox(&repo, &config).await?;
    let workspace = Workspace::of(repo).await?;
    let queue = Queue::open(&address, &config, say).await?;
    let teams = args.teams.count(&config.limits);
    say(&plain(&format!(
        "Serving {address}, {teams} at a time. The sandbox is {}. Branches go to {}.\n",
        config.sandbox_mode(),
        config.remote()
    )));
    let console = BatchConsole::gather(None, teams, None)?;
    let ended = |result: Result<_>| {
        if let Err(error) =
            result.and_then(|outcome| console.announce(&outcome, false, true, global))
        {
            report(&error);
        }
    };
    let served = batch::serve(workspace, config, &queue, &console.scheduler, ended).await;
    console.progress.finish();
    served.map(|()| Exit::Interrupted)
}
