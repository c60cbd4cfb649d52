//! `spar calibrate`

use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{
    Global, here,
    many::{BatchConsole, Teams},
    output::{Exit, print, print_json},
    project_root,
};
use crate::{
    batch::calibrate::{
        Calibrator, Examination,
        score::{Trial, calibrate},
        view,
    },
    error::{Context, Result},
    inputs::{cases::Patches, config::Config, text::counted},
    model::{limits::Dollars, roles::Roles},
    repo::Repo,
    views::terminal::{Paint, Tone, say},
};

const EXAMPLES: &str = "\
Examples:
  spar calibrate                                your critic, on the starter set
  spar calibrate --critic claude,codex --trials 3
  spar calibrate --history 20 --panel           the panel, on your fixes undone
  spar calibrate cases/

Each review is a real turn of the agent, and costs what that costs.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder of patches [default: the starter set]
    cases: Option<PathBuf>,
    /// Make the cases from this many of the repository's latest bug fixes
    #[arg(long, value_name = "N", conflicts_with = "cases")]
    history: Option<NonZeroUsize>,
    /// The agents to score [default: the configuration's critic, or its reviewer]
    #[arg(long = "critic", value_name = "AGENT", value_delimiter = ',')]
    critics: Vec<String>,
    /// Score each agent as a panel of specialists
    #[arg(long)]
    panel: bool,
    /// How often each agent reviews each case
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..=100))]
    trials: u32,
    #[command(flatten)]
    teams: Teams,
    /// Start no further turn once all reviews have cost this much
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<Dollars>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let root = project_root().await?;
    let mut config = global.config(&root)?;
    let scratch = tempfile::tempdir().cannot("make a temporary folder")?;
    let (calibrator, labels) = cases(&args, &mut config, scratch.path()).await?;
    let mut agents = args.critics;
    if agents.is_empty() {
        let roles = Roles::choose(&config)?;
        agents.push(if args.panel { roles.reviewer } else { roles.critic }.agent.name);
    }
    agents.sort();
    agents.dedup();
    let teams = args.teams.count(&config.limits);
    let threshold = config.limits.confidence;
    let trials = NonZeroU32::new(args.trials).unwrap_or(NonZeroU32::MIN);
    let exam = Examination { config, root, agents, as_panel: args.panel, trials };
    let total = calibrator.cases.len() * exam.agents.len() * args.trials as usize;
    say(&format!(
        "{} of {}, {teams} at a time.\n",
        counted(total, "review"),
        counted(calibrator.cases.len(), "case")
    ));

    let console = BatchConsole::gather(Some(total), teams, args.cost_usd)?;
    let mut reviews: Vec<Vec<Trial>> = exam.agents.iter().map(|_| Vec::new()).collect();
    let ended = |agent: usize, review: Trial| {
        let line = view::line(&exam.agents[agent], &review, threshold);
        let quiet = |text: &str| Paint::Stderr.text(Tone::Quiet, text);
        console.progress.ended(review.cost_usd, false, |place, estimate| {
            say(&format!("{} {line}{}", quiet(place), quiet(estimate)));
        });
        reviews[agent].push(review);
    };
    let examined = calibrator.examine(&exam, &console.scheduler, ended).await;
    console.progress.finish();
    examined?;

    let score = |(agent, mut reviews): (&String, Vec<Trial>)| {
        reviews.sort_by(|a, b| (&a.case, a.trial).cmp(&(&b.case, b.trial)));
        calibrate(
            if args.panel { format!("panel of {agent}") } else { agent.clone() },
            reviews,
            threshold,
        )
    };
    let critics: Vec<_> = exam.agents.iter().zip(reviews).map(score).collect();
    if global.json {
        print_json(&json!({"labels": labels, "critics": critics}))
    } else {
        print(&view::report(&critics, labels))
    }?;
    let open =
        total - critics.iter().map(|critic| critic.reviews.len() - critic.failed).sum::<usize>();
    if open > 0 {
        console.say_how_to_go_on(open, "review", "");
    }
    Ok(match open {
        0 => Exit::Success,
        _ if console.cancel.is_cancelled() => Exit::Interrupted,
        _ => Exit::Failure,
    })
}

/// The cases, and a sentence on who labelled them.
async fn cases(
    args: &Args,
    config: &mut Config,
    scratch: &Path,
) -> Result<(Calibrator, &'static str)> {
    let own = async || Repo::discover(&here()?).await;
    let (patches, labels) = match (&args.cases, args.history) {
        (_, Some(count)) => {
            let labels = "The labels come from commit subjects, and each fix is presumed clean.";
            return Ok((Calibrator::of_history(own().await?, count.get()).await?, labels));
        }
        (Some(folder), _) => (Patches::read(folder)?, "The labels are those of the patches."),
        _ => (Patches::starter(scratch)?, "The starter set is small, and model-labelled."),
    };
    let source = match &patches.project {
        Some(project) => {
            // The checks are for the user's project, and this is another.
            (config.checks, config.paths.copy) = Default::default();
            Repo::create_from(&scratch.join("source"), project).await?
        }
        None => own().await?,
    };
    Ok((Calibrator::of_patches(source, patches).await?, labels))
}
