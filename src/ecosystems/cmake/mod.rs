//! CMake, with CTest.

pub mod ctest;

use super::project::{Commands, Project};
use crate::macros::regex;

/// Git ignores it, and no project has its own files there.
pub const FOLDER: &str = ".spar/build";

pub fn commands(project: &Project) -> Option<Commands> {
    let text = project.files.get("CMakeLists.txt")?;
    let has_tests =
        regex!(r"(?i)enable_testing|\bctest\b|add_test|add_subdirectory\s*\(\s*\S*test")
            .is_match(text)
            || project.ci().any(|text| text.contains("ctest"));
    // Many projects build their tests only when asked.
    let options = regex!(r"(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*(\w+)")
        .captures_iter(text)
        .map(|option| option[1].to_owned());
    let is_for_tests = |name: &String| {
        regex!(r"(?i)^([a-z0-9]+_){0,2}?((build|enable|with)_?)?(unit_?)?test(s|ing)?$")
            .is_match(name)
            && !regex!(r"(?i)(^|_)(no|without|skip|disable|fuzz\w*|cuda)_").is_match(name)
    };
    let flags: String = options.filter(is_for_tests).map(|name| format!(" -D{name}=ON")).collect();
    let mut commands = Commands::new(
        has_tests
            .then(|| format!("ctest --test-dir {FOLDER} --output-on-failure --no-tests=error")),
        None,
    );
    let configure = format!("cmake -S . -B {FOLDER}{flags}");
    commands.checks.build = Some(format!("{configure} && cmake --build {FOLDER}"));
    Some(commands.with_download(configure))
}
