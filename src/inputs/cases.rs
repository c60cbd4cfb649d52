//! The cases of `spar calibrate`: patches whose front matter says where their defects are.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::Serialize;

use super::{front_matter::FrontMatter, text};
use crate::{
    error::{Context, Error, Result},
    files::{ending, list},
    macros::regex,
};

static STARTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/inputs/starter");
const MAX_CASES: usize = 1000;

pub struct Patches {
    /// The project that they apply to, if that is not the user's repository.
    pub project: Option<PathBuf>,
    pub patches: Vec<Patch>,
}

pub struct Patch {
    pub file: PathBuf,
    pub diff: String,
    pub base: Option<String>,
    /// All that the critic is told.
    pub description: Option<String>,
    /// A clean control has none.
    pub defects: Vec<Defect>,
}

/// Lines of a file, as it is after the change.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Defect {
    pub path: String,
    pub first: u32,
    pub last: u32,
}

impl Patches {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut files = list(folder)?;
        files.retain(|file| ["patch", "diff"].contains(&ending(file).as_str()));
        if !(1..=MAX_CASES).contains(&files.len()) {
            let count = text::counted(files.len(), ".patch file");
            return Err(Error::usage(format!(
                "{} holds {count}; it needs 1 to {MAX_CASES}",
                folder.display()
            )));
        }
        let mut faults = Vec::new();
        let patches = files
            .iter()
            .filter_map(|file| Patch::read(file).map_err(|fault| faults.push(fault)).ok())
            .collect();
        Error::gather(faults)?;
        let project = std::path::absolute(folder.join("base")).ok().filter(|base| base.is_dir());
        Ok(Self { project, patches })
    }

    /// The cases that come with spar, by way of the empty folder `scratch`.
    pub fn starter(scratch: &Path) -> Result<Self> {
        STARTER.extract(scratch).cannot_at("write in", scratch)?;
        Self::read(scratch)
    }
}

impl Patch {
    fn read(file: &Path) -> Result<Self> {
        let source = text::read_file("the case", file)?;
        let (front, diff) = FrontMatter::split(&source);
        let defects = match front.list("defect").unwrap_or_default().as_slice() {
            [none] if none.eq_ignore_ascii_case("none") => Some(Vec::new()),
            [] => None,
            places => places.iter().map(|place| Defect::parse(place)).collect(),
        };
        let defects = defects.ok_or_else(|| {
            Error::usage("its front matter does not say where its defect is")
                .hint(
                    "write `defect: path:12-14` between two lines of ---, or `defect: none` for a \
                     clean change",
                )
                .at(file.display())
        })?;
        let field = |name| front.text(name).map(String::from);
        // Git takes a last line with no ending for a damaged patch.
        let diff = format!("{diff}\n");
        Ok(Self {
            file: file.into(),
            diff,
            base: field("base"),
            description: field("description"),
            defects,
        })
    }
}

impl Defect {
    fn parse(place: &str) -> Option<Self> {
        let found = regex!(r"^(?:\./)?(.+):(\d+)(?:-(\d+))?$").captures(place)?;
        let first = found[2].parse().ok()?;
        let last = found.get(3).map_or(Some(first), |last| last.as_str().parse().ok())?;
        (1..=last).contains(&first).then(|| Self { path: found[1].into(), first, last })
    }
}
