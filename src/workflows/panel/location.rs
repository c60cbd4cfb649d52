//! Reading a finding's location against the diff.

use spar_mailbox_schemas::Finding;

use crate::{
    inputs::text::mentions,
    macros::regex,
    model::{diff::FileDiff, review::Reported},
};

/// One reviewer's finding, with its location read against the diff.
pub fn locate(finding: Finding, reviewer: &str, files: &[FileDiff]) -> Reported {
    let text = finding.location.replace('`', "");
    let cited = regex!(r"(?i)^(.+?)(?::\s*L?|#L|,?\s+\(?lines?\s+)(\d+)(?:\s*[-–]\s*L?(\d+))?")
        .captures(text.trim());
    let number = |group| cited.as_ref()?.get(group)?.as_str().parse::<u32>().ok();
    let lines = number(2)
        .filter(|&first| first > 0)
        .map(|first| (first, number(3).unwrap_or(first).max(first)));
    let named = cited
        .as_ref()
        .and_then(|found| found.get(1))
        .map_or(text.trim(), |path| path.as_str())
        .trim_start_matches("./");
    let ends_with =
        |whole: &str, end: &str| whole.strip_suffix(end).is_some_and(|start| start.ends_with('/'));
    let is_prefixed =
        named.starts_with(['/']) || named.starts_with("a/") || named.starts_with("b/");
    let file =
        (files.iter().find(|file| file.path == named || file.old_path.as_deref() == Some(named)))
            .or_else(|| {
                files
                    .iter()
                    .filter(|file| is_prefixed && ends_with(named, &file.path))
                    .max_by_key(|file| file.path.len())
            })
            .or_else(|| files.iter().find(|file| ends_with(&file.path, named)));
    let loose = || {
        files
            .iter()
            .filter(|file| {
                !text.contains(&format!("/{}", file.path)) && mentions(&text, &file.path)
            })
            .max_by_key(|file| file.path.len())
    };
    let file = file.or_else(loose);
    let path = file.map_or(named, |file| &file.path).into();
    // Of a list such as `a.py:3,20`, a line that the change touched speaks for the finding.
    let listed =
        regex!(r",\s*(\d+)").captures_iter(&text).filter_map(|found| found[1].parse().ok());
    let touched =
        listed.filter(|line| file.is_some_and(|file| file.touched().new.contains(line))).last();
    let lines = touched.map(|line| (line, line)).or(lines);
    Reported {
        finding,
        reviewers: vec![reviewer.into()],
        path,
        lines,
        code: Vec::new(),
        proof_result: None,
        also: Vec::new(),
    }
}
