//! Which of the user's variables a confined program gets. It gets no other.

use std::path::{Path, PathBuf};

use spar_actors::secrets::{has_secret_name, holds_secret};

use crate::{files::resolved, macros::regex};

/// Each has those of the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Kind {
    None,
    /// The variables of the shell and of toolchains.
    Offline,
    /// Proxies, and the package managers' settings.
    Online,
    /// Even where those hold a password.
    Setup,
}

/// The names that are set, and of `kind` or among the `named`.
pub fn passed(kind: Kind, named: &[String]) -> Vec<String> {
    let all = std::env::vars_os().filter_map(|(name, value)| {
        Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
    });
    all.filter(|(name, value)| is_passed(name, value, kind, named)).map(|(name, _)| name).collect()
}

/// The variables that `light` passes: every name that is not a secret's.
pub fn all_but_secrets(kind: Kind, named: &[String]) -> Vec<String> {
    let secrets = passed(kind, named).into_iter().filter(|name| has_secret_name(name));
    names().filter(|name| !has_secret_name(name)).chain(secrets).collect()
}

/// The name of each variable that is set.
pub fn names() -> impl Iterator<Item = String> {
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

/// The path that the variable `name` holds.
pub fn path_in(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute()).map(|it| resolved(&it))
}

pub fn settings_folders(home: &Path) -> Vec<PathBuf> {
    [home.join(".config")].into_iter().chain(path_in("XDG_CONFIG_HOME")).collect()
}

fn is_passed(name: &str, value: &str, kind: Kind, named: &[String]) -> bool {
    let is_named =
        |own: &String| own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start));
    named.iter().any(is_named) || least_kind(name, value).is_some_and(|least| least <= kind)
}

fn least_kind(name: &str, value: &str) -> Option<Kind> {
    let of_tools = regex!(
        r"(?x)^(PATH|HOME|USER|LOGNAME|SHELL|TERM|COLORTERM|(NO|FORCE)_COLOR|LANG|LANGUAGE|LC_\w+|TZ|TZDIR|LOCALE_ARCHIVE|CI|SOURCE_DATE_EPOCH
        |GIT_(AUTHOR|COMMITTER)_\w+|GIT_SSL_CAINFO|(NIX_)?SSL_CERT_\w+|\w+_CA_BUNDLE
        |CC|CXX|AR|LD|(C|CXX|CPP|LD|MAKE)FLAGS|CPATH|(LD_|DYLD_)?LIBRARY_PATH|PKG_CONFIG_PATH|CMAKE_\w+|SDKROOT|DEVELOPER_DIR|NIX_(CC|BINTOOLS|CFLAGS|LDFLAGS)\w*
        |RUST(UP_\w+|_\w+|FLAGS|DOCFLAGS)|CARGO_(INCREMENTAL|(BUILD|PROFILE|TARGET|TERM)_\w+)
        |PYTHON\w*|PYTEST_\w+|PYENV_\w+|VIRTUAL_ENV|CONDA_PREFIX|UV_(PYTHON\w*|PROJECT_ENVIRONMENT|FROZEN|LOCKED|NO_SYNC)
        |NODE_(OPTIONS|PATH|ENV|EXTRA_CA_CERTS)|NVM_DIR|VOLTA_HOME|(ASDF|MISE|RBENV)_\w+
        |GO(ROOT|FLAGS|OS|ARCH|TOOLCHAIN|EXPERIMENT)|CGO_\w+|(JAVA|JDK|MAVEN|GRADLE)_(HOME|OPTS)|JAVA_TOOL_OPTIONS|ANDROID_HOME
        |DOTNET_\w+|RUBY(OPT|LIB)|GEM_PATH|MIX_ENV|ERL_\w+|PLAYWRIGHT_BROWSERS_PATH)$"
    );
    let of_packages = regex!(
        r"(?ix)^((https?|all|no)_proxy|GO(PROXY|PRIVATE|SUMDB|NOSUMDB|NOPROXY|INSECURE)|NPM_TOKEN|NODE_AUTH_TOKEN
        |(PIP|UV|POETRY|NPM_CONFIG|PNPM_CONFIG|YARN|COREPACK|BUNDLE|COMPOSER|NUGET|HEX|CARGO_(NET|HTTP|REGISTRIES))_\w+)$"
    );
    // The sandbox has caches of its own, at the usual places.
    let is_place = regex!(r"(?i)cache|store.dir|_HOME$|_DIR$|_FOLDER$|_PREFIX$|^NUGET_PACKAGES$");
    // What can publish a package is no setting that an install needs.
    let is_publishing = regex!(r"(?i)publish|pypi_token|twine|^HEX_API_KEY$");
    match (holds_secret(name, value), of_packages.is_match(name)) {
        (false, _) if of_tools.is_match(name) => Some(Kind::Offline),
        _ if is_place.is_match(name) || is_publishing.is_match(name) => None,
        (false, true) => Some(Kind::Online),
        (true, true) => Some(Kind::Setup),
        (_, false) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_passed_only_to_setup_or_by_name() {
        let named = ["DB_*".to_owned()];
        for (name, value, expected) in [
            ("PATH", "/bin", [true, true, true]),
            ("DB_PASSWORD", "made up", [true, true, true]),
            ("PIP_INDEX_URL", "https://example.invalid", [false, true, true]),
            ("PIP_INDEX_URL", "https://me:made-up@example.invalid", [false, false, true]),
            ("NPM_TOKEN", "made up", [false, false, true]),
            ("UV_PUBLISH_TOKEN", "made up", [false; 3]),
            ("PIP_CACHE_DIR", "/cache", [false; 3]),
            ("MISE_GITHUB_TOKEN", "made up", [false; 3]),
            ("SSH_AUTH_SOCK", "/socket", [false; 3]),
        ] {
            let kinds = [Kind::Offline, Kind::Online, Kind::Setup];
            assert_eq!(kinds.map(|kind| is_passed(name, value, kind, &named)), expected, "{name}");
        }
    }
}
