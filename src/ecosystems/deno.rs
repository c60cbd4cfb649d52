//! Deno.

use super::project::{Commands, Project, rewrites};
use crate::macros::regex;

pub fn commands(project: &Project) -> Option<Commands> {
    // The manifest may have comments, so it is not parsed.
    let manifest = project.files.get("deno.json").or(project.files.get("deno.jsonc"))?;
    let tasks = manifest.split_once("\"tasks\"").map_or("", |(_, rest)| rest);
    let has_task = |name: &str| {
        let mut all =
            regex!(r#""([\w:-]+)"\s*:\s*(?:\{\s*"command"\s*:\s*)?"(.*)""#).captures_iter(tasks);
        all.any(|task| &task[1] == name && !task[2].contains("--watch") && !rewrites(&task[2]))
    };
    let test = if has_task("test") { "deno task test" } else { "deno test --allow-all" };
    let lint = if has_task("lint") { "deno task lint" } else { "deno lint" };
    Some(Commands::new(Some(test), Some(lint)).with_download("deno test --no-run"))
}
