//! Rust's own coverage, through a wrapper of rustc. Only the workspace's crates are built again for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use llvm_profparser::{
    CoverageMapping, CoverageResult, coverage_mapping::SectionReadError, merge_profiles,
};

use super::{WANTED, folder, make_executable, put_on_path};
use crate::{
    ecosystems::{
        Environment,
        runner::{Context, reports_in},
    },
    error::{Context as _, Result},
    files,
    inputs::user_config::user_folder,
    macros::regex,
    model::{
        results::{TestOutcome, TestResults},
        work::ATTACHMENTS,
    },
    untrusted,
};

/// Starts the helper that reads the profiles. The parser can panic on a damaged one, which must not end the lead.
pub const SUBCOMMAND: &str = "__rust-coverage";
const PROFILE: &str = "profile-";
const RUNNER: &str = "spar-run-test";
/// The counters are then in the file all along, so that a process which is killed loses none.
const IS_CONTINUOUS: bool = cfg!(target_os = "linux");

pub(super) fn request(context: &Context, environment: &mut Environment) -> io::Result<()> {
    // Cargo keeps a build for each path of a wrapper, so that path must stay the same.
    let wrapper = context.worktree.join(ATTACHMENTS).join("rustc");
    if has_own_tools(context, environment)
        || untrusted::obstacle(&context.worktree, &wrapper).is_some()
    {
        return Ok(());
    }
    untrusted::create(&wrapper)?.write_all(include_bytes!("rustc.sh"))?;
    make_executable(&wrapper)?;
    environment.set("RUSTC_WORKSPACE_WRAPPER", wrapper.to_string_lossy());
    let (flags, mode) = if IS_CONTINUOUS {
        ("-Cinstrument-coverage -Cllvm-args=-runtime-counter-relocation", "%c")
    } else {
        ("-Cinstrument-coverage", "")
    };
    environment.set("SPAR_COVER_RUST", flags);
    let of_docs =
        environment.get("RUSTDOCFLAGS").map_or("CARGO_BUILD_RUSTDOCFLAGS", |_| "RUSTDOCFLAGS");
    environment.append(of_docs, &format!("{flags} -Cstrip=debuginfo"));
    environment
        .set("LLVM_PROFILE_FILE", format!("{}/{PROFILE}%m{mode}", folder(context).display()));
    for name in &runner_variables() {
        environment.set(name, RUNNER);
    }
    put_on_path(context, environment, RUNNER, include_str!("run_test.sh"))
}

fn runner_variables() -> [String; 3] {
    let machine = std::env::consts::ARCH.to_uppercase();
    ["UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN"]
        .map(|system| format!("CARGO_TARGET_{machine}_{system}_RUNNER"))
}

/// Whether the project measures coverage itself, or has a wrapper or a runner that spar's would displace.
fn has_own_tools(context: &Context, environment: &Environment) -> bool {
    let own = regex!(
        r"llvm-cov|tarpaulin|instrument-coverage|(?m)^\s*(runner|rustc-workspace-wrapper)\s*="
    );
    let users = user_folder("CARGO_HOME", ".cargo")
        .and_then(|home| fs::read_to_string(home.join("config.toml")).ok());
    let projects = [".cargo/config.toml", ".cargo/config"]
        .map(|name| untrusted::read_text(&context.worktree, name));
    let mut texts = projects.into_iter().chain([
        users,
        environment.get("RUSTFLAGS"),
        Some(context.command.clone()),
    ]);
    let mut variables = runner_variables().into_iter().chain(["RUSTC_WORKSPACE_WRAPPER".into()]);
    texts.any(|text| text.is_some_and(|text| own.is_match(&text)))
        || variables.any(|name| environment.get(&name).is_some_and(|value| !value.is_empty()))
}

/// The folder to give to the helper, if the run left any profile there.
pub fn profiles(context: &Context) -> Option<PathBuf> {
    Some(folder(context)).filter(|folder| !reports_in(folder, PROFILE).is_empty())
}

/// Whether the doc tests that ran were watched. Before 1.89, Cargo does not give them to a runner.
pub(super) fn has_seen_doc_tests(context: &Context, tests: &TestResults) -> bool {
    !tests.with(TestOutcome::Passed).any(|id| id.contains(".rs -"))
        || !reports_in(&folder(context), "doctest-").is_empty()
}

/// The helper. It prints the wanted files' lines as LCOV.
pub fn convert(folder: &Path) -> Result<()> {
    let read = |name| untrusted::read_text(folder, name).unwrap_or_default();
    let wanted = read(WANTED);
    let programs = read("programs");
    let mut wanted = wanted.lines();
    let root = Path::new(wanted.next().unwrap_or_default());
    let wanted: BTreeSet<_> = wanted.map(|path| files::resolved(&root.join(path))).collect();
    let is_wanted = |path: &PathBuf| wanted.contains(&files::resolved(&root.join(path)));

    let mut profiles = reports_in(folder, PROFILE);
    profiles.retain(|path| path.symlink_metadata().is_ok_and(|file| file.is_file()));
    let profile = merge_profiles(&profiles).cannot("read the profiles")?;
    let programs: BTreeSet<_> = programs.lines().map(PathBuf::from).collect();
    let mut lcov = String::new();
    for program in programs.iter().chain(&binaries_beside(&programs)).filter(|path| path.is_file())
    {
        let report = CoverageMapping::new(std::slice::from_ref(program), &profile, false)
            .and_then(|mapping| mapping.generate_subreport(|paths| paths.iter().any(is_wanted)));
        let report = match report {
            Ok(report) => report,
            // A macro's tests have no counters, nor has a binary from an earlier build.
            Err(error) if error.is::<SectionReadError>() => continue,
            Err(error) => return Err(io::Error::other(error)).cannot_at("read", program),
        };
        for (path, result) in report.files.iter().filter(|(path, _)| is_wanted(path)) {
            lcov += &format!("SF:{}\n{}", path.display(), lines(result));
        }
    }
    io::stdout().write_all(lcov.as_bytes()).cannot("print the lines")
}

/// As LCOV. A line has run if any code on it has.
fn lines(result: &CoverageResult) -> String {
    // A doc test's own code is mapped to about where its comment is.
    let is_doc_test = regex!(r"^_R[A-Za-z]*C\d+(rust_out|doctest_)");
    let functions = result.hits_by_function.iter().filter(|(name, _)| !is_doc_test.is_match(name));
    let mut lines = BTreeMap::<_, bool>::new();
    for (region, count) in functions.flat_map(|(_, regions)| regions) {
        for line in region.line_start..=region.line_end {
            *lines.entry(line).or_default() |= *count > 0;
        }
    }
    lines.into_iter().map(|(line, has_run)| format!("DA:{line},{}\n", u8::from(has_run))).collect()
}

/// The package's own binaries, which the test `programs` may have started. They lie one folder up.
fn binaries_beside(programs: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let builds = programs
        .iter()
        .filter_map(|program| program.parent().filter(|it| it.ends_with("deps"))?.parent());
    let is_binary = |path: &PathBuf| {
        path.extension().is_none() && path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0)
    };
    builds.collect::<BTreeSet<_>>().into_iter().flat_map(files::entries).filter(is_binary).collect()
}
