//! The mode `light`, in which a program has the whole machine, but for the user's keys and own files.

use std::path::{Path, PathBuf};

use spar_actors::{
    agents::AgentKind,
    sandbox::{Access, Policy},
};

use super::{
    Places, Purpose, credentials,
    variables::{self, Kind, path_in, settings_folders},
};
use crate::{
    files::{entries, resolved},
    macros::regex,
};

/// Where other disks are.
const DISKS: [&str; 3] = ["/mnt", "/media", "/Volumes"];
/// These hold tools, or anyone's files, even if the checkout is one of their folders.
const SHARED: [&str; 7] = ["/", "/opt", "/usr/local", "/var", "/tmp", "/var/tmp", "/private/tmp"];
/// In the home folder. Shells and git read these if they are there, so none may be made either.
const START_UP: &str = ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv \
    .zprofile .zshrc .zlogin .zlogout .gitconfig";
/// In the folder for settings. What is in these runs later, outside the sandbox.
const SETTINGS: &str =
    "git fish zsh bash nushell powershell direnv environment.d autostart systemd nvim spar";
/// Above this many, the home folder's own files get one mount, and not one each.
const MAX_MOUNTS: usize = 200;

pub fn add_base(base: &mut Policy, places: &Places) {
    let home = base.home.clone();
    base.network = true;
    base.paths.extend(["/".into(), home.clone()].map(|folder| (folder, Access::Write)));
    let is_shared =
        |folder: &Path| SHARED.iter().any(|one| folder == *one) || folder == std::env::temp_dir();
    // The user's other projects are likely to be beside this one.
    let beside = places.checkouts.iter().filter_map(|checkout| checkout.parent());
    let beside = beside.filter(|folder| !is_shared(folder) && !folder.starts_with(&home));
    for folder in beside.chain(DISKS.map(Path::new)) {
        base.paths.entry(folder.into()).or_insert(Access::Read);
    }
    add_home(base, places.checkouts.iter().any(|checkout| home.starts_with(checkout)));
    base.paths.extend(named_folders(&home).map(|folder| (folder, Access::Write)));
    for checkout in &places.checkouts {
        base.paths.retain(|path, _| !path.starts_with(checkout) || home.starts_with(checkout));
        base.paths.insert(checkout.clone(), Access::Read);
    }
    base.paths.insert(places.worktrees.clone(), Access::Hidden);
    credentials::hide(base, places);
}

/// All in the home folder is the user's own, but for what tools keep there.
fn add_home(base: &mut Policy, is_in_checkout: bool) {
    let home = base.home.clone();
    let (own, of_tools): (Vec<_>, Vec<_>) = entries(&home).partition(|path| !is_a_tools(path));
    let has_one_mount = is_in_checkout || own.len() > MAX_MOUNTS;
    if has_one_mount {
        base.paths.insert(home.clone(), Access::Read);
    }
    base.paths.extend(of_tools.iter().map(|path| (resolved(path), Access::Write)));
    let settings = settings_folders(&home);
    let settings = settings.iter().flat_map(|folder| SETTINGS.split(' ').map(|it| folder.join(it)));
    let agents = AgentKind::BUILT_IN.into_iter().flat_map(|kind| kind.state(&home).folders);
    let named = ["GIT_CONFIG_GLOBAL", "BASH_ENV", "ENV", "ZDOTDIR"].into_iter().filter_map(path_in);
    let more =
        ["go/src", "Library/LaunchAgents", "Library/Mobile Documents"].map(|it| home.join(it));
    for path in own.into_iter().chain(settings).chain(agents).chain(named).chain(more) {
        let real = resolved(&path);
        // A link may lead to the home folder, a folder above it, or /dev/null.
        if !home.starts_with(&real) && (real.is_dir() || real.is_file()) {
            base.paths.insert(real, Access::Read);
        }
    }
    for path in START_UP.split_whitespace().map(|name| home.join(name)) {
        base.paths.entry(path).or_insert(Access::Kept);
    }
}

/// Whether an entry of the home folder is one that tools write in.
fn is_a_tools(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_read_at_start_up = regex!(
        r"(?x)^\.(.*(rc|rc\.d|profile|profile\.d|login|logout|alias|aliases|\.sh|\.bash|\.zsh)|bash.*|z(sh.*|env|prezto|im|init)
        |oh-my-.*|git.*|exports|functions|dotfiles|vim|emacs.*|tmux.*|pam_environment|xsession)$"
    );
    let has_no_dot = regex!(
        r"(?i)^(go|snap|Library|sdk|Android|R|perl5|flutter|node_modules|nltk_data|vcpkg|tmp|(ana|mini)conda\d?|(mini|mamba)forge\d?|micromamba)$"
    );
    (name.starts_with('.') && !is_read_at_start_up.is_match(&name)) || has_no_dot.is_match(&name)
}

/// The folders that a variable names for a tool to write in, wherever they are.
fn named_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    let is_for_writing = regex!(
        r"(?i)cache|^(TMP|TEMP)(DIR)?$|store_dir|target_dir|^XDG_(DATA|STATE|RUNTIME)_|^(GOPATH|GOBIN|NUGET_PACKAGES|PLAYWRIGHT_BROWSERS_PATH|CONDA_PKGS_DIRS)$|^(CARGO|RUSTUP|GRADLE_USER|GEM|PNPM|MIX|HEX|HF|COMPOSER|COREPACK|PRE_COMMIT|VOLTA|ANDROID|DOTNET_CLI)_HOME$"
    );
    let folders = variables::names()
        .filter(|name| is_for_writing.is_match(name))
        .filter_map(|it| path_in(&it));
    folders.filter(move |folder| !home.starts_with(folder))
}

/// `named` are the variables that the user passes.
pub fn add_purpose(policy: &mut Policy, purpose: Purpose, named: &[String]) {
    let is_setup = purpose == Purpose::Setup;
    policy.env = variables::all_but_secrets(if is_setup { Kind::Setup } else { Kind::None }, named);
    if is_setup {
        credentials::show_registries(policy);
    }
    credentials::show_named_files(policy);
}

pub fn admit(policy: &mut Policy, kind: AgentKind, named: &[String]) {
    let is_built_in = AgentKind::BUILT_IN.contains(&kind);
    // Any other agent may be a script around one of those.
    let kinds = AgentKind::BUILT_IN.into_iter().filter(|one| *one == kind || !is_built_in);
    let mut passed = [named, &policy.env].concat();
    if !is_built_in {
        passed.push("*".into());
        credentials::show_tools_logins(policy);
    }
    for state in kinds.map(|kind| kind.state(&policy.home)).collect::<Vec<_>>() {
        // Whole, since a login is renewed by a rename there.
        for folder in state.folders.iter().map(|folder| resolved(folder)) {
            policy.paths.retain(|path, _| !path.starts_with(&folder));
            policy.paths.insert(folder, Access::Write);
        }
        policy.paths.extend(state.paths.into_iter().filter(|(_, access)| *access == Access::Copy));
        passed.extend(state.env);
    }
    policy.env = variables::passed(Kind::None, &passed);
    credentials::show_named_files(policy);
}
