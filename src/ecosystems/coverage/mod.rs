//! Line coverage of the changed source, from the run of the tests that decides.
//!
//! Each language is asked through the environment, and writes into one folder outside the worktree:
//!
//! | File | Content |
//! |---|---|
//! | `wanted` | The worktree's path, then each file to measure, a line each. spar writes it |
//! | `*.info` | LCOV |
//! | `seen-LANGUAGE*` | Nothing. It says that a test runner was watched from its start |
//! | `unseen-LANGUAGE*` | Nothing. It says that a process ran which could not be watched |

mod go;
mod reports;
pub mod rust;

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{
    Environment,
    python::pytest,
    runner::{Context, install, reports_in},
};
use crate::{
    macros::regex,
    model::{
        coverage::{Coverage, FileCoverage, Lines},
        results::TestResults,
    },
    untrusted,
};

const FOLDER: &str = "coverage";
const WANTED: &str = "wanted";

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Python,
    Node,
    Go,
    Rust,
}

impl Language {
    fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit('.').next()? {
            "py" => Self::Python,
            "go" => Self::Go,
            "rs" => Self::Rust,
            ending if regex!("^[cm]?[jt]sx?$").is_match(ending) => Self::Node,
            _ => return None,
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Node => "node",
            Self::Go => "go",
            Self::Rust => "rust",
        }
    }
}

/// Whether measuring `paths` changes how the tests run, and so could make them fail.
pub fn is_instrumented(paths: &[String], report: Option<&String>) -> bool {
    report.is_none() && paths.iter().any(|path| Language::of(path).is_some())
}

pub(super) fn request(context: &Context, environment: &mut Environment) -> io::Result<()> {
    if !is_instrumented(&context.measures, context.coverage.as_ref()) {
        return Ok(());
    }
    let wanted = format!("{}\n{}\n", context.worktree.display(), context.measures.join("\n"));
    install(context, FOLDER, WANTED, &wanted)?;
    // The command keeps spar's `PYTHONPATH`, but may replace `NODE_OPTIONS`.
    read(context, &context.command.replace("PYTHONPATH=", ""));
    let has = |language| context.measures.iter().any(|path| Language::of(path) == Some(language));
    if has(Language::Python) {
        // The `sitecustomize` beside it loads it.
        install(context, "python", "_spar_coverage.py", include_str!("python.py"))?;
    }
    if has(Language::Node) {
        let folder = install(context, FOLDER, "node.cjs", include_str!("node.cjs"))?;
        let script = serde_json::to_string(&folder.join("node.cjs"))?;
        environment.append("NODE_OPTIONS", &format!("--require {script}"));
    }
    if has(Language::Go) {
        go::request(context, environment)?;
    }
    if has(Language::Rust) {
        rust::request(context, environment)?;
    }
    Ok(())
}

/// Takes a line of output. make and npm print a command that replaces the variable which loads a hook.
pub(super) fn read(context: &Context, line: &str) {
    for (variable, language) in
        [("PYTHONPATH=", Language::Python), ("NODE_OPTIONS=", Language::Node)]
    {
        if !context.measures.is_empty()
            && line.contains(variable)
            && !line.contains(&*context.scratch.to_string_lossy())
        {
            let _ = untrusted::create(&folder(context).join(format!("unseen-{}", language.name())));
        }
    }
}

/// `converted` is the LCOV that a helper has made of Rust's profiles, and `tests` are the run's results.
pub(super) fn finish(context: &Context, converted: Option<&str>, tests: &TestResults) -> Coverage {
    if context.measures.is_empty() {
        return Coverage::new();
    }
    let mut files = BTreeMap::<String, Lines>::new();
    if let Some(pattern) = &context.coverage {
        for report in context.written(std::slice::from_ref(pattern)) {
            reports::read(context, &report, &mut files);
        }
        return files.into_iter().map(|(path, lines)| (path, FileCoverage::Whole(lines))).collect();
    }
    let folder = folder(context);
    let all = crate::files::list(&folder).unwrap_or_default();
    let with_ending =
        |ending| all.iter().filter(move |path| path.extension().is_some_and(|it| it == ending));
    // A report that cannot be read may have had more lines that ran.
    let unread =
        with_ending("info").filter(|report| !reports::read(context, report, &mut files)).count();
    reports::read_lcov(context, converted.unwrap_or_default(), &mut files);
    for profile in with_ending("out") {
        go::read(context, profile, &mut files);
    }

    let markers = |kind, language: Language| {
        reports_in(&folder, &format!("{kind}-{}", language.name())).len()
    };
    let of_file = |path: &String| {
        let language = Language::of(path)?;
        let runners = markers("seen", language);
        let has_all = match language {
            Language::Python => runners >= pytest::calls(context),
            Language::Rust => converted.is_some() && rust::has_seen_doc_tests(context, tests),
            Language::Node | Language::Go => !tests.is_partial,
        };
        let is_whole = has_all && unread == 0 && runners > 0 && markers("unseen", language) == 0;
        let coverage = match files.remove(path) {
            Some(lines) if is_whole => FileCoverage::Whole(lines),
            Some(lines) => FileCoverage::Partial(lines),
            None if !is_whole => return None,
            None if matches!(language, Language::Python | Language::Node) => FileCoverage::Unloaded,
            // A compiler reports no file without a function, and none that it was told to leave out.
            None => FileCoverage::Whole(Lines::default()),
        };
        Some((path.clone(), coverage))
    };
    context.measures.iter().filter_map(of_file).collect()
}

fn folder(context: &Context) -> PathBuf {
    context.scratch.join(FOLDER)
}

/// Puts a program on `PATH`, in a folder of its own inside the one for coverage.
fn put_on_path(
    context: &Context,
    environment: &mut Environment,
    name: &str,
    text: &str,
) -> io::Result<()> {
    let own = install(context, &format!("{FOLDER}/{name}-bin"), name, text)?;
    make_executable(&own.join(name))?;
    environment.prepend_path("PATH", &own);
    Ok(())
}

fn make_executable(file: &Path) -> io::Result<()> {
    fs::set_permissions(file, fs::Permissions::from_mode(0o755))
}
