//! LCOV and Cobertura reports.

use std::{collections::BTreeMap, path::Path};

use lcov::Record;

use crate::{ecosystems::runner::Context, inputs::text, model::coverage::Lines};

/// Adds what `report` says of the measured files. Says whether it could be read.
pub fn read(context: &Context, report: &Path, files: &mut BTreeMap<String, Lines>) -> bool {
    let Some(bytes) = context.read_report(report) else { return false };
    let text = text::normalise(&String::from_utf8_lossy(&bytes));
    // A package of a workspace gives paths from its own folder, which is above its report.
    let folders: Vec<_> = report.ancestors().skip(1).collect();
    let find = |path: &Path| measured(context, &folders, path);
    if text.trim_start().starts_with('<') {
        cobertura(&text, find, files);
    } else {
        lcov(&text, find, files);
    }
    true
}

pub fn read_lcov(context: &Context, text: &str, files: &mut BTreeMap<String, Lines>) {
    lcov(text, |path| measured(context, &[], path), files);
}

/// The measured file that a report means by `path`, from the nearest of `folders` or else from the root.
fn measured<'a>(context: &'a Context, folders: &[&Path], path: &Path) -> Option<&'a String> {
    let root = &context.worktree;
    let mut starts =
        folders.iter().copied().filter(|folder| folder.starts_with(root)).chain([&**root]);
    let file = starts.find_map(|start| start.join(path).canonicalize().ok())?;
    let file = file.strip_prefix(root.canonicalize().ok()?).ok()?;
    context.measures.iter().find(|own| Path::new(own) == file)
}

fn lcov<'a>(
    text: &str,
    find: impl Fn(&Path) -> Option<&'a String>,
    files: &mut BTreeMap<String, Lines>,
) {
    let mut current = None;
    // Newer tools write kinds of records that the parser does not know.
    for record in text.lines().filter_map(|line| line.parse().ok()) {
        match (record, &mut current) {
            (Record::SourceFile { path }, _) => {
                current = find(&path).map(|path| files.entry(path.clone()).or_default());
            }
            (Record::LineData { line, count, .. }, Some(lines)) => lines.add(line, count > 0),
            _ => {}
        }
    }
}

fn cobertura<'a>(
    text: &str,
    find: impl Fn(&Path) -> Option<&'a String>,
    files: &mut BTreeMap<String, Lines>,
) {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let Ok(document) = roxmltree::Document::parse_with_options(text, options) else { return };
    let named = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    let sources: Vec<_> = named("source").filter_map(|node| node.text()).chain([""]).collect();
    for class in named("class") {
        let name = class.attribute("filename").unwrap_or_default();
        let Some(path) =
            sources.iter().find_map(|source| find(&Path::new(source.trim()).join(name)))
        else {
            continue;
        };
        let lines = files.entry(path.clone()).or_default();
        for line in class.descendants().filter(|node| node.has_tag_name("line")) {
            let number = line.attribute("number").and_then(|number| number.parse().ok());
            if let Some((number, hits)) = number.zip(line.attribute("hits")) {
                lines.add(number, hits != "0");
            }
        }
    }
}
