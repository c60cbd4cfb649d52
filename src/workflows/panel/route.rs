//! Who reviews a change, and what each of them gets.

use std::collections::HashSet;

use crate::{
    ecosystems::{source::is_lock, test_files::is_test_input},
    inputs::globs,
    macros::regex,
    model::{
        diff::FileDiff,
        review::{PanelTier, Route},
        settings::Specialist,
    },
};

/// The most bytes of diff for one turn.
const TURN_SIZE: usize = 200 << 10;
/// A lock file's patch that is longer is named, and left for the reviewer to open.
const LOCK_SIZE: usize = 16 << 10;
/// Attributes can make code pass for generated or binary, and so for no change at all.
const HOT_PATHS: [&str; 3] =
    ["**/{auth,crypto,secrets,migrations,migration,migrate}/*", "**/*.env*", "**/.gitattributes"];

/// `has_seams` adds the specialists who review where several workers' tasks meet.
pub fn route(
    files: &[FileDiff],
    specialists: &[Specialist],
    hot_paths: &[String],
    has_seams: bool,
) -> Route {
    let hot = globs(&[&HOT_PATHS.map(String::from), hot_paths].concat()).unwrap_or_default();
    // Moving a file out of a hot path is a change to that path.
    let is_hot = |file: &&FileDiff| {
        file.old_path.iter().chain([&file.path]).any(|path| hot.is_match(path))
            || is_migration(file)
    };
    let hot_paths: Vec<_> = files.iter().filter(is_hot).map(|file| file.path.clone()).collect();
    let counted: Vec<_> = files.iter().filter(|file| counts(file)).collect();
    // Good tests are long, and must not make a change dearer to review.
    let source: Vec<_> = counted.iter().filter(|file| !is_test_input(&file.path)).collect();
    let lines = source.iter().map(|file| source_lines(file)).sum();
    let domains: HashSet<_> = source.iter().map(|file| domain(&file.path)).collect();
    let tier = match (lines, source.len()) {
        _ if !hot_paths.is_empty() => PanelTier::Full,
        (..=10, ..=2) if domains.len() <= 1 => PanelTier::Trivial,
        (..=100, ..=20) => PanelTier::Lite,
        (..=500, ..=20) => PanelTier::Standard,
        _ => PanelTier::Full,
    };
    let chosen = specialists
        .iter()
        .filter(|one| one.from <= tier || (has_seams && one.from == PanelTier::Build));
    let is_counted: HashSet<_> = counted.iter().map(|file| &file.path).collect();
    let shards: Vec<_> = chosen
        .map(|specialist| {
            let own = globs(&specialist.globs).unwrap_or_default();
            let is_own = |file: &&FileDiff| match specialist.from {
                PanelTier::Trivial | PanelTier::Full if own.is_empty() => true,
                _ => {
                    is_counted.contains(&file.path) && (own.is_empty() || own.is_match(&file.path))
                }
            };
            (
                specialist.name.clone(),
                files.iter().filter(is_own).map(|file| file.path.clone()).collect::<Vec<_>>(),
            )
        })
        .filter(|(_, paths)| !paths.is_empty())
        .collect();
    let specialists = shards.iter().map(|(name, _)| name.clone()).collect();
    Route {
        tier,
        specialists,
        file_map: shards.into_iter().collect(),
        lines,
        files: source.len(),
        hot_paths,
    }
}

/// Alembic's and Flyway's may lie in a folder of any name.
fn is_migration(FileDiff { path, patch, .. }: &FileDiff) -> bool {
    let by_name = regex!(
        r"(^|/)(alembic[^/]*/(.*/)?versions/|versions/[0-9a-f]{12}_[^/]*\.py$|V\d[\d_.]*__[^/]*\.sql$)"
    );
    by_name.is_match(path)
        || (path.ends_with(".py") && regex!(r"(?m)^.down_revision\b").is_match(patch))
}

/// Its changed lines, without those in a Rust module of tests.
fn source_lines(file: &FileDiff) -> usize {
    let mut is_in_tests = false;
    let mut of_tests = 0;
    for line in file.patch.lines().filter(|_| file.path.ends_with(".rs")) {
        is_in_tests &= !line.starts_with("@@");
        is_in_tests |= regex!(r"^(.|@@ .* @@ )mod \w*tests? \{").is_match(line);
        of_tests += usize::from(is_in_tests && line.starts_with(['+', '-']));
        is_in_tests &= line.get(1..) != Some("}");
    }
    file.size.unwrap_or_default().saturating_sub(of_tests)
}

fn counts(file: &FileDiff) -> bool {
    let by_name = regex!(
        r"(^|/)(dist|vendor|node_modules|generated|__generated__)/|\.(min\.(js|css)|map|snap|pb\.\w+|g\.dart)$|_pb2\.pyi?$|[._](generated|gen)\.\w+$"
    );
    // Only a mark at the top of the file counts.
    let by_mark = regex!(
        r"\n@@ -\S+ \+1[, ].*\n(?:.*\n){0,4}[ +]\W*(?:@generated|Code generated .*DO NOT EDIT)"
    );
    let head = &file.patch[..file.patch.floor_char_boundary(2000)];
    file.size.is_some()
        && !(file.is_generated
            || is_lock(&file.path)
            || by_name.is_match(&file.path)
            || (head.contains("generated") && by_mark.is_match(head)))
}

fn domain(path: &str) -> &str {
    match path.rsplit_once('.').map_or(path, |(_, extension)| extension) {
        "jsx" | "tsx" | "vue" | "svelte" | "html" | "css" | "scss" => "frontend",
        "js" | "ts" | "mjs" | "cjs" => "javascript",
        "md" | "txt" | "rst" => "prose",
        "json" | "toml" | "yaml" | "yml" | "ini" => "configuration",
        "c" | "h" | "cc" | "cpp" | "hpp" => "c",
        other => other,
    }
}

/// The patches of `files` in parts that each fit one turn, with the paths in each. Nothing is left out unsaid.
pub fn split<'a>(files: impl Iterator<Item = &'a FileDiff>) -> Vec<(Vec<String>, String)> {
    let mut parts: Vec<(Vec<String>, String)> = Vec::new();
    for file in files {
        let note = format!(
            "[spar: the long patch of the lock file {} is not shown; read the file itself]\n",
            file.path
        );
        let mut rest = if is_lock(&file.path) && file.patch.len() > LOCK_SIZE {
            &note
        } else {
            file.patch.as_str()
        };
        let mut heading = String::new();
        while !rest.is_empty() {
            let window = &rest[..rest.floor_char_boundary(TURN_SIZE)];
            // Between hunks if it can be, and else between lines.
            let cut = window
                .rfind("\n@@ ")
                .filter(|&at| at > TURN_SIZE / 2)
                .or(window.rfind('\n'))
                .filter(|_| window.len() < rest.len());
            let (piece, after) = rest.split_at(cut.map_or(window.len(), |at| at + 1));
            match parts.last_mut().filter(|(_, text)| text.len() + piece.len() <= TURN_SIZE) {
                Some((paths, text)) => {
                    paths.push(file.path.clone());
                    text.extend([&heading, piece]);
                }
                None => parts.push((vec![file.path.clone()], heading + piece)),
            }
            heading = format!(
                "[spar: the patch of {} goes on here, from another reviewer's part]\n",
                file.path
            );
            rest = after;
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inputs::specialists;

    /// `path:lines`, with spaces between.
    fn routed(change: &str) -> String {
        let file = |entry: &str| {
            let (path, lines) = entry.split_once(':').unwrap();
            FileDiff { path: path.into(), size: lines.parse().ok(), ..FileDiff::default() }
        };
        let specialists = specialists::load(tempfile::tempdir().unwrap().path()).unwrap();
        let route = route(
            &change.split(' ').map(file).collect::<Vec<_>>(),
            &specialists,
            &["billing/".into()],
            false,
        );
        format!("{}: {}", route.tier, route.specialists.join(" "))
    }

    #[test]
    fn each_tier_at_its_edges() {
        let many = (0..21).map(|n| format!("{n}.sh:1")).collect::<Vec<_>>().join(" ");
        for (change, expected) in [
            ("a.tsx:5 b.css:5 Cargo.lock:900 dist/a.js:900 logo.png:-", "trivial: general"),
            ("a.py:11", "lite: general edge-cases"),
            ("a.py:1 b.tsx:1", "lite: general edge-cases frontend"),
            (
                "functions/a.ts:50 openspec/a.md:50",
                "lite: general edge-cases cloud-functions openspec",
            ),
            ("a.py:101", "standard: general edge-cases compliance-core compliance-stack"),
            ("a.sh:500", "standard: general edge-cases compliance-core"),
            ("a.sh:501", "full: general edge-cases security compliance-core"),
            (&many, "full: general edge-cases security compliance-core"),
            ("author/a.sh:1", "trivial: general"),
            ("a.py:65 tests/test_a.py:400 web/a.test.tsx:200", "lite: general edge-cases frontend"),
            ("api/versions/v2.py:1", "trivial: general"),
        ] {
            assert_eq!(routed(change), expected, "{change}");
        }
        for hot in [
            "src/auth/deep/a.sh",
            "db/migrations/1.sql",
            "backend/app/alembic/versions/add_a_column.py",
            "db/versions/1a31ce608336_add_a_column.py",
            "db/V2_1__add_a_column.sql",
            ".env",
            "a/prod.env.local",
            "billing/a.sh",
            ".gitattributes",
        ] {
            assert!(
                routed(&format!("{hot}:1")).starts_with("full: general edge-cases security"),
                "{hot}"
            );
        }
    }

    #[test]
    fn rust_s_inline_tests_do_not_count() {
        let patch = "@@ -1,1 +1,2 @@\n+a\n@@ -9,1 +10,3 @@ mod tests {\n+b\n }\n+c\n\
                     @@ -20,0 +23,3 @@\n+mod more_tests {\n+d\n+}\n";
        let path = "a.rs".into();
        let patch = patch.into();
        let file = FileDiff { path, patch, size: Some(6), ..FileDiff::default() };
        assert_eq!(source_lines(&file), 2);
    }

    #[test]
    fn a_split_loses_no_line() {
        let file = |path: &str, patch: String| FileDiff {
            path: path.into(),
            patch,
            ..FileDiff::default()
        };
        let files = [
            file("a", "+small\n".into()),
            file("b", "+é line\n".repeat(60_000)),
            file("c", "é".repeat(150_000) + "\n"),
        ];
        let parts = split(files.iter());
        assert!(parts.len() > 3 && parts.iter().all(|(_, text)| text.len() < TURN_SIZE + 200));
        let joined: String = parts.into_iter().map(|(_, text)| text).collect();
        assert!(
            regex!(r"\[spar: .*\]\n").replace_all(&joined, "")
                == files.map(|file| file.patch).concat()
        );
    }
}
