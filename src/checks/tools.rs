//! Looking for the programs that a command needs, before minutes are spent on running it.

use std::path::Path;

use super::programs::{Need, needs};
use crate::{
    ecosystems::{Environment, Project},
    repo::Worktree,
    sandbox::Purpose,
};

/// The first program that `command` is sure to call, and that the worktree does not have.
pub async fn missing(worktree: &Worktree, command: &str) -> Option<String> {
    let environment = Environment::for_checks(worktree);
    let folder = worktree.path();
    let mut commands = vec![(command.to_owned(), environment.clone())];
    // A script may call itself.
    for _ in 0..20 {
        let (command, environment) = commands.pop()?;
        for need in needs(&command) {
            match need {
                Need::Program(name) if environment.which(&name, folder).is_none() => {
                    return Some(name);
                }
                Need::Module { python, name }
                    if lacks_module(worktree, &environment, &python, &name).await =>
                {
                    return Some(name);
                }
                Need::Script(name) => commands.extend(script(folder, &environment, &name)),
                Need::Target(name) => {
                    let recipe = Project::in_folder(folder).plain_recipe(&name);
                    commands.extend(recipe.map(|recipe| (recipe, environment.clone())));
                }
                _ => {}
            }
        }
    }
    None
}

fn script(folder: &Path, environment: &Environment, name: &str) -> Option<(String, Environment)> {
    let mut environment = environment.clone();
    environment.prepend_path("PATH", &folder.join("node_modules/.bin"));
    Some((Project::in_folder(folder).script(name)?, environment))
}

async fn lacks_module(
    worktree: &Worktree,
    environment: &Environment,
    python: &str,
    name: &str,
) -> bool {
    let Some(python) = environment.which(python, worktree.path()) else { return false };
    let probe = "import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]) is None)";
    // Python loads whatever setup has installed, so it is confined.
    let Ok(policy) = worktree.policy(Purpose::Check).await else { return false };
    let command = [&python.to_string_lossy(), "-c", probe, name].map(String::from);
    let answer = worktree.run(command.into(), environment.clone().into_pairs(), policy).await;
    answer.is_ok_and(|(_, answer)| answer.lines().any(|line| line == "True"))
}
