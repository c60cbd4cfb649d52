//! Where users keep credentials, which `light` takes away.

use std::path::{Path, PathBuf};

use spar_actors::{
    sandbox::{Access, Policy},
    secrets::{has_secret_name, in_settings},
};

use super::{
    Places, home,
    variables::{self, path_in, settings_folders},
};
use crate::{
    files::{entries, resolved},
    macros::regex,
};

/// Stores of credentials in the home folder.
const STORES: &str = ".ssh .gnupg .aws .azure .kube .oci .netrc .pgpass .my.cnf .mylogin.cnf .pypirc .s3cfg \
    .boto .authinfo .claude.json .password-store .1password .mozilla .thunderbird .cargo/credentials \
    .cargo/credentials.toml .gem/credentials .m2/settings-security.xml .terraformrc .cache/huggingface/token \
    .terraform.d/credentials.tfrc.json .local/share/keyrings .local/share/kwalletd .local/share/fish/fish_history";
/// The stores on macOS, which have spaces in their names.
const MAC_STORES: [&str; 2] =
    ["Library/Application Support/Google/Chrome/Default", "Library/Application Support/Firefox"];
/// Stores of credentials in `~/.config` or the like.
const CONFIGURED_STORES: &str = "gh hub glab-cli tea gcloud doctl op sops rclone git/credentials \
    google-chrome/Default chromium/Default BraveSoftware microsoft-edge/Default";
/// Variables that move a store.
const MOVED_STORES: &str =
    "GNUPGHOME GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR KUBECONFIG NETRC PGPASSFILE";
/// Files in the home folder that mix secrets with settings that their tools need.
const MIXED: &str = ".docker/config.json .config/git/config .config/fish/config.fish .config/pip/pip.conf \
    .pip/pip.conf .config/uv/uv.toml .config/pnpm/rc .nuget/NuGet/NuGet.Config";
/// Setup may need these to install.
const OF_REGISTRIES: &str = ".netrc .cargo/credentials .cargo/credentials.toml .m2/settings-security.xml \
    .config/composer/auth.json .composer/auth.json .config/pypoetry/auth.toml .docker/config.json";
/// A cache has more, and no login among them.
const MAX_ENTRIES: usize = 500;
const MAX_SETTINGS: u64 = 256 << 10;

pub fn hide(base: &mut Policy, places: &Places) {
    let home = base.home.clone();
    let mixed = MIXED.split_whitespace().chain(home::SETTINGS.split_whitespace());
    let start_up = entries(&home).filter(|path| name(path).starts_with('.'));
    let start_up = start_up.filter(|path| base.paths.get(&resolved(path)) == Some(&Access::Read));
    for path in mixed.map(|name| home.join(name)).chain(start_up).collect::<Vec<_>>() {
        if let Some(text) = read_settings(&path).and_then(|text| without_secrets(&text)) {
            base.paths.insert(resolved(&path), Access::Text(text));
        }
    }
    let of_project = places.checkouts.iter().flat_map(|checkout| entries(checkout));
    let of_project = of_project.filter(|path| is_env_file(path));
    let named = secret_variables().filter_map(|name| path_in(&name)).filter(|it| it.is_file());
    let hidden =
        stores(&home).into_iter().chain(tools_logins(&home)).chain(of_project).chain(named);
    for path in hidden.map(|path| resolved(&path)).filter(|path| !home.starts_with(path)) {
        if path.is_dir() {
            base.paths.retain(|below, _| !below.starts_with(&path));
            base.paths.insert(path, Access::Private);
        } else if path.is_file() && base.shows(&path) {
            base.paths.insert(path, Access::Hidden);
        }
    }
}

/// The passwords of package registries.
pub fn show_registries(policy: &mut Policy) {
    let names = [home::SETTINGS, OF_REGISTRIES].into_iter().flat_map(str::split_whitespace);
    let moved = path_in("CARGO_HOME").map(|folder| folder.join("credentials.toml"));
    let paths: Vec<_> = names.map(|name| policy.home.join(name)).chain(moved).collect();
    show(policy, &paths);
}

pub fn show_yarn_settings(policy: &mut Policy) {
    let paths = [".npmrc", ".yarnrc", ".yarnrc.yml"].map(|name| policy.home.join(name));
    show(policy, &paths);
}

/// For an agent that spar does not know, whose own login may be any of them.
pub fn show_tools_logins(policy: &mut Policy) {
    let stores = stores(&policy.home);
    let mut logins = tools_logins(&policy.home);
    logins.retain(|login| !stores.iter().any(|store| login.starts_with(store)));
    show(policy, &logins);
}

/// The files that the program's own variables name.
pub fn show_named_files(policy: &mut Policy) {
    let names = secret_variables().filter(|name| policy.env.contains(name));
    let files: Vec<_> = names.filter_map(|name| path_in(&name)).filter(|it| it.is_file()).collect();
    show(policy, &files);
}

fn show(policy: &mut Policy, paths: &[PathBuf]) {
    for path in paths.iter().map(|path| resolved(path)) {
        let is_taken = |access: &Access| matches!(access, Access::Hidden | Access::Text(_));
        let below = policy.paths.iter_mut().filter(|(own, _)| own.starts_with(&path));
        for (_, access) in below.filter(|(_, access)| is_taken(access)) {
            *access = Access::Read;
        }
        if path.is_file() && !policy.shows(&path) {
            policy.paths.insert(path, Access::Read);
        }
    }
}

fn stores(home: &Path) -> Vec<PathBuf> {
    let listed = STORES.split_whitespace().chain(MAC_STORES).map(|name| home.join(name));
    let configured = settings_folders(home)
        .into_iter()
        .flat_map(|folder| CONFIGURED_STORES.split_whitespace().map(move |name| folder.join(name)));
    let cargo = path_in("CARGO_HOME").map(|folder| folder.join("credentials.toml"));
    // Found by name, as .git-credentials is. A shell's history has each key that was ever typed.
    let by_name = entries(home).filter(|path| {
        name(path).starts_with('.')
            && (is_named_like_a_login(path) || name(path).ends_with("history"))
    });
    let moved = MOVED_STORES.split(' ').filter_map(path_in);
    listed.chain(configured).chain(cargo).chain(moved).chain(by_name).collect()
}

/// Files such as `auth.json` or `token`, in any tool's folder.
fn tools_logins(home: &Path) -> Vec<PathBuf> {
    let shared = settings_folders(home).into_iter().chain([home.join(".local/share")]);
    let folders =
        entries(home).filter(|path| name(path).starts_with('.') && name(path) != ".cache");
    let moved = ["CLAUDE_CONFIG_DIR", "CODEX_HOME"].into_iter().filter_map(path_in);
    let folders = folders.chain(shared.flat_map(|folder| entries(&folder))).chain(moved);
    let files = folders.flat_map(|folder| entries(&folder).take(MAX_ENTRIES));
    files.filter(|path| is_named_like_a_login(path) && path.is_file()).collect()
}

fn is_named_like_a_login(path: &Path) -> bool {
    let is_code = regex!(r"\.(sh|bash|zsh|fish|py|js|rb|lua|vim|el|md|lock)$");
    (has_secret_name(&name(path)) && !is_code.is_match(&name(path))) || is_env_file(path)
}

fn is_env_file(path: &Path) -> bool {
    regex!(r"^\.env(\.|$)").is_match(&name(path)) && path.is_file()
}

fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn secret_variables() -> impl Iterator<Item = String> {
    variables::names().filter(|name| has_secret_name(name))
}

fn read_settings(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_SETTINGS)?;
    std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into())
}

/// The text of a file of settings with each secret left out, if it has any.
pub fn without_secrets(text: &str) -> Option<String> {
    let plain = regex!(r#"(https?://)[^/\s"']*@"#).replace_all(text, "$1");
    let mut plain = regex!(r"(?im)^\s*extraheader\s*=.*$").replace_all(&plain, "").into_owned();
    for secret in in_settings(text) {
        let value = String::from_utf8_lossy(&secret.value);
        // A shell's code that fetches a secret is none.
        if !value.starts_with('$') && !value.contains("$(") && !value.contains('`') {
            plain = plain.replace(&*value, "");
        }
    }
    (plain != text).then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_settings_loses_its_secrets_and_nothing_else() {
        for (text, expected) in [
            ("registry=https://r.example\n", None),
            ("if token=$(pass show work); then :; fi\n", None),
            ("[url \"git@host:\"]\ninsteadOf = ssh://git@host/\n", None),
            ("a=b\n//r.example/:_authToken=made-up-123\n", Some("a=b\n//r.example/:_authToken=\n")),
            ("export MY_KEY=\"made-up-123\" # mine\n", Some("export MY_KEY=\"\" # mine\n")),
            ("[url \"https://made-up@host/\"]\n", Some("[url \"https://host/\"]\n")),
            ("[http]\n\textraheader = AUTHORIZATION: basic bWFkZQ\n", Some("[http]\n\n")),
        ] {
            assert_eq!(without_secrets(text).as_deref(), expected, "{text}");
        }
    }
}
