//! What a private home folder has of package managers: spar's caches, and the user's settings.

use std::{collections::btree_map::Entry, path::Path};

use spar_actors::sandbox::{Access, Policy};

use super::add;
use crate::{
    error::{Context, Result},
    files,
};

/// Each is where its tool looks by default, so no tool has to be told.
const CACHES: [&str; 14] = [
    if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" },
    ".cargo/registry",
    ".cargo/git",
    ".npm",
    ".local/share/pnpm/store",
    ".local/share/uv/python",
    ".yarn/berry",
    ".bun/install/cache",
    "go/pkg",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/wrapper",
    ".nuget/packages",
];
/// Cargo takes these before it changes its cache.
const LOCKS: [&str; 2] = [".cargo/.package-cache", ".cargo/.package-cache-mutate"];

/// They name mirrors and private registries, and may hold passwords for those.
pub const SETTINGS: &str = ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm .config/pip .pip .config/uv \
    .config/pypoetry/config.toml .config/go/env .m2/settings.xml .gradle/gradle.properties .gradle/init.d \
    .gradle/init.gradle .gemrc .bundle/config .config/composer/config.json .nuget/NuGet .hex/hex.config .condarc";
/// A build needs these too, since they choose the linker and name the cache's folders.
const BUILD_SETTINGS: [&str; 3] = [".cargo/config.toml", ".cargo/config", ".npmrc"];

pub fn add_caches(policy: &mut Policy, caches: &Path) -> Result<()> {
    for name in CACHES.iter().chain(&LOCKS) {
        let path = policy.home.join(name);
        let own = caches.join(name.replace('/', "-"));
        // The user's own Pythons may be there.
        if let Entry::Vacant(entry) = policy.paths.entry(path) {
            // A check of an earlier release could leave a link here.
            if own.is_symlink() {
                std::fs::remove_file(&own).cannot_at("remove", &own)?;
            }
            if LOCKS.contains(name) {
                files::private_file(&own).map(drop)
            } else {
                files::private_folder(&own)
            }?;
            entry.insert(Access::Cache(own));
        }
    }
    // Each browser by itself, so that setup can still install another beside them.
    let browsers = files::entries(&policy.home.join(CACHES[0]).join("ms-playwright"));
    let browsers = browsers.filter(|folder| folder.join("INSTALLATION_COMPLETE").exists());
    for folder in browsers {
        add(&mut policy.paths, &folder, Access::Read);
    }
    Ok(())
}

pub fn add_settings(policy: &mut Policy, is_setup: bool) {
    let is_plain = |path: &Path| {
        let text = std::fs::read_to_string(path).unwrap_or_default().to_lowercase();
        !["token", "auth", "password", "@"].iter().any(|word| text.contains(word))
    };
    let for_setup = SETTINGS.split_whitespace().filter(|_| is_setup);
    for path in for_setup.chain(BUILD_SETTINGS).map(|name| policy.home.join(name)) {
        if path.exists() && (is_setup || is_plain(&path)) {
            add(&mut policy.paths, &path, Access::Read);
        }
    }
}
