//! .NET, whose `test` restores and builds by itself.

use super::project::{Commands, Project};

pub fn commands(project: &Project) -> Option<Commands> {
    let with = |endings: &[&str]| {
        Vec::from_iter(
            project.names().filter(|name| endings.iter().any(|ending| name.ends_with(ending))),
        )
    };
    let solutions = with(&[".sln", ".slnx"]);
    let projects = with(&[".csproj", ".fsproj"]);
    // For a project that has no tests, `dotnet test` passes.
    let own = solutions
        .iter()
        .min_by_key(|name| name.len())
        .or(projects.iter().find(|name| name.to_lowercase().contains("test")))?;
    let named = match solutions.len() + projects.len() {
        1 => String::new(),
        _ => format!(" {}", shlex::try_quote(own).ok().filter(|_| !own.starts_with('-'))?),
    };
    Some(
        Commands::new(Some(format!("dotnet test{named}")), None)
            .with_download(format!("dotnet restore{named}")),
    )
}
