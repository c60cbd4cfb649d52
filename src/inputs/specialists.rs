//! A review panel's specialists: Markdown files, spar's own and the project's, with their skills.

use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use spar_actors::turn::Tier;

use super::{front_matter::FrontMatter, globs, text};
use crate::{
    error::{Error, Result},
    files,
    macros::regex,
    model::{
        review::PanelTier,
        settings::{Skill, Specialist},
    },
};

pub const CONVENTIONS: [&str; 4] =
    ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md"];
/// Each is `NUMBER-NAME.md`. The numbers give the order in which they are listed.
static SPECIALISTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/inputs/panel/specialists");
static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/inputs/panel/skills");
/// The skill that is made of the project's own conventions, unless it has one by this name.
const PROJECT_RULES: &str = "rules-project";

/// Reads them afresh from the checkout at `root`. A project's file replaces one of the same name.
pub fn load(root: &Path) -> Result<Vec<Specialist>> {
    let mut all =
        shipped().map(|(name, text)| parse(root, name, text, None)).collect::<Result<Vec<_>>>()?;
    for (folder, prefix) in [(".claude/agents", "review-"), (".spar/specialists", "")] {
        let folder = Some(root.join(folder)).filter(|folder| folder.is_dir());
        for file in folder.as_deref().map(files::list).transpose()?.unwrap_or_default() {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let Some(name) = name
                .strip_prefix(prefix)
                .and_then(|name| name.strip_suffix(".md"))
                .filter(|&name| name != "readme")
            else {
                continue;
            };
            let name = regex!(r"[^\w-]+|^$").replace_all(name, "-");
            let replaced = all.iter().position(|known| known.name == name);
            let own = parse(
                root,
                &name,
                &text::read_file("the specialist", &file)?,
                replaced.map(|at| &all[at]),
            )
            .map_err(|error| error.at(file.display()))?;
            match replaced {
                Some(at) => all[at] = own,
                None => all.push(own),
            }
        }
    }
    // A specialist whose only skill is the project's rules has nothing to do where there are none.
    all.retain(|specialist| {
        specialist.skills.is_empty() || specialist.skills.iter().any(|skill| !skill.text.is_empty())
    });
    Ok(all)
}

fn shipped() -> impl Iterator<Item = (&'static str, &'static str)> {
    let numbered = |file: &'static include_dir::File| {
        let (number, name) = file.path().to_str()?.strip_suffix(".md")?.split_once('-')?;
        Some(((number.parse::<u32>().ok()?, name), file.contents_utf8()?))
    };
    let all: std::collections::BTreeMap<_, _> = SPECIALISTS.files().filter_map(numbered).collect();
    all.into_iter().map(|((_, name), text)| (name, text))
}

/// What `source` leaves out comes from the specialist that it replaces.
fn parse(
    root: &Path,
    name: &str,
    source: &str,
    replaced: Option<&Specialist>,
) -> Result<Specialist> {
    let (front, body) = FrontMatter::split(source);
    let skills = front
        .list("skills")
        .unwrap_or_default()
        .iter()
        .map(|name| skill(root, name))
        .collect::<Result<Vec<_>>>()?;
    // A file of settings alone, such as another tier, must not leave a reviewer with no job.
    let (instructions, skills) = match (body.trim(), &skills[..], replaced) {
        ("", [], Some(old)) => (old.instructions.clone(), old.skills.clone()),
        ("", [], None) => {
            return Err(Error::usage("this specialist has no instructions and no skills")
                .hint("say what it should look for, or delete the file"));
        }
        (own, ..) => (own.into(), skills),
    };
    let of_skills = skills
        .iter()
        .all(|skill| !skill.globs.is_empty())
        .then(|| skills.iter().flat_map(|skill| skill.globs.clone()).collect());
    Ok(Specialist {
        name: name.into(),
        instructions,
        from: word(&front, "from")?.or(replaced.map(|old| old.from)).unwrap_or(PanelTier::Lite),
        globs: own_globs(&front)?
            .or(replaced.map(|old| old.globs.clone()))
            .or(of_skills)
            .unwrap_or_default(),
        tier: word(&front, "tier")?.or(replaced.map(|old| old.tier)).unwrap_or(Tier::Standard),
        any_line: flag(&front, "any_line")?.unwrap_or(replaced.is_some_and(|old| old.any_line)),
        skills,
    })
}

fn word<T: DeserializeOwned>(front: &FrontMatter, name: &str) -> Result<Option<T>> {
    front
        .text(name)
        .map(super::word)
        .transpose()
        .map_err(|why| Error::usage(format!("`{name}`: {why}")))
}

fn flag(front: &FrontMatter, name: &str) -> Result<Option<bool>> {
    match front.text(name).map(str::to_lowercase).as_deref() {
        None => Ok(None),
        Some("true" | "yes") => Ok(Some(true)),
        Some("false" | "no") => Ok(Some(false)),
        Some(other) => Err(Error::usage(format!("`{name}` is true or false, not `{other}`"))),
    }
}

fn own_globs(front: &FrontMatter) -> Result<Option<Vec<String>>> {
    let Some(listed) = front.list("globs") else { return Ok(None) };
    // As in .gitignore, a pattern with no slash applies in every folder.
    let listed: Vec<_> = listed
        .into_iter()
        .map(|glob| if glob.contains('/') { glob } else { format!("**/{glob}") })
        .collect();
    globs(&listed).map_err(|error| Error::usage(error.to_string()).caused_by(error))?;
    Ok(Some(listed))
}

fn skill(root: &Path, name: &str) -> Result<Skill> {
    let folders =
        [".spar/skills", ".claude/skills", ".agents/skills"].map(|folder| root.join(folder));
    let folders =
        folders.into_iter().chain(std::env::home_dir().map(|home| home.join(".claude/skills")));
    let mut files = folders
        .flat_map(|folder| [folder.join(name).join("SKILL.md"), folder.join(format!("{name}.md"))]);
    let shipped = SKILLS.get_file(format!("{name}.md")).and_then(|file| file.contents_utf8());
    let source = match (
        files.find(|file| !name.contains(['/', '\\']) && !name.starts_with('.') && file.is_file()),
        shipped,
    ) {
        (Some(file), _) => text::read_file("the skill", &file)?,
        (None, Some(text)) => text.into(),
        (None, None) if name == PROJECT_RULES => {
            let files =
                CONVENTIONS.iter().map(|name| root.join(name)).filter(|file| file.is_file());
            files
                .map(|file| text::read_file("the conventions in", &file))
                .collect::<Result<Vec<_>>>()?
                .join("\n\n")
        }
        (None, None) => {
            return Err(Error::usage(format!("there is no skill called `{name}`")).hint(format!(
                "write it as .spar/skills/{name}.md or .claude/skills/{name}/SKILL.md, or take it \
                 off `skills:`"
            )));
        }
    };
    let (front, body) = FrontMatter::split(&source);
    Ok(Skill {
        name: name.into(),
        text: body.trim().into(),
        globs: own_globs(&front)?.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_specialist_is_left_without_a_job() {
        let parsed = |source, replaced| parse(Path::new("/nowhere"), "mine", source, replaced);
        let old = parsed("---\nskills: [rules-core]\n---\nCheck the rules.", None).unwrap();
        let new = parsed("---\ntier: strong\n---\n", Some(&old)).unwrap();
        assert_eq!(
            (new.tier, &*new.instructions, &*new.skills[0].name),
            (Tier::Strong, "Check the rules.", "rules-core")
        );
        assert_eq!(
            parsed("\n", None).unwrap_err().message,
            "this specialist has no instructions and no skills"
        );
    }
}
