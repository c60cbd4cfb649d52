//! Go's own coverage. A script named `go` asks each `go test` for a profile.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use super::put_on_path;
use crate::{
    ecosystems::{Environment, runner::Context},
    macros::regex,
    model::coverage::Lines,
    untrusted,
};

/// No function is longer, so a block that claims to be is no real one.
const MAX_BLOCK: usize = 100_000;

pub fn request(context: &Context, environment: &mut Environment) -> io::Result<()> {
    let names = import_paths(context);
    let packages: BTreeSet<_> =
        names.keys().filter_map(|name| Some(name.rsplit_once('/')?.0)).collect();
    if packages.is_empty() || environment.which("go", &context.worktree).is_none() {
        return Ok(());
    }
    environment.set("SPAR_COVER_GO", Vec::from_iter(packages).join(","));
    put_on_path(context, environment, "go", include_str!("go.sh"))
}

/// Each line of a profile is a block of statements, and how often that ran.
pub fn read(context: &Context, profile: &Path, files: &mut BTreeMap<String, Lines>) {
    let names = import_paths(context);
    let bytes = context.read_report(profile).unwrap_or_default();
    let block = regex!(r"(?m)^(.+):(\d+)\.\d+,(\d+)\.\d+ [1-9]\d* (\d+)$");
    for found in block.captures_iter(&String::from_utf8_lossy(&bytes)) {
        let Some(path) = names.get(&found[1]) else { continue };
        let (Ok(first), Ok(last)) = (found[2].parse::<u32>(), found[3].parse()) else { continue };
        let lines = files.entry((*path).clone()).or_default();
        for line in (first..=last).take(MAX_BLOCK) {
            lines.add(line, &found[4] != "0");
        }
    }
}

/// The measured files, by the names that a profile gives them.
fn import_paths(context: &Context) -> BTreeMap<String, &String> {
    let name = |path: &String| {
        Path::new(path).ancestors().skip(1).find_map(|folder| {
            let manifest = untrusted::read_text(&context.worktree, folder.join("go.mod"))?;
            let module = regex!(r#"(?m)^module\s+"?([\w./~-]+)"#).captures(&manifest)?;
            Some(format!("{}/{}", &module[1], Path::new(path).strip_prefix(folder).ok()?.display()))
        })
    };
    let own = context.measures.iter().filter(|path| path.ends_with(".go"));
    own.filter_map(|path| Some((name(path)?, path))).collect()
}
