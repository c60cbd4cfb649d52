//! `spar init --skill` and `--hook`: files for the user's own agents.

use std::path::{Path, PathBuf};

use super::Args;
use crate::{
    cli::{
        Global,
        output::{Exit, print_json, save},
    },
    error::{Error, Result},
    inputs::{
        agent_files::{HOOK_HOSTS, SKILL, SKILL_PATHS},
        text,
    },
    views::terminal::{plain, say},
};

/// The files for `--skill` or `--hook`, with their new text, and what the user should hear then.
#[derive(Default)]
struct Installation {
    files: Vec<(PathBuf, String)>,
    notes: Vec<&'static str>,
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

        if which::which("spar").is_err() {
            self.notes.push("The hook runs `spar`, which is not on your PATH. Put it there.");
        }
        self.notes.push("From the next chat on, spar checks the agent's changes before it stops.");
        Ok(())
    }
}

/// Writes nothing unless every file can be made.
pub(super) fn install(root: &Path, args: &Args, global: &Global) -> Result<Exit> {
    let mut all = Installation::default();
    if args.skill {
        all.add_skill(root, args.force)?;
    }
    if args.hook {
        all.add_hooks(root)?;
    }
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
    if global.json {
        print_json(&serde_json::json!({"files": files}))?;
    }
    for note in &all.notes {
        say(note);
    }
    Ok(Exit::Success)
}
