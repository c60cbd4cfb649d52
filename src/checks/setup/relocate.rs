//! Copying what is installed in one worktree to the one beside it.
//!
//! Launchers, editable installs and build files name the folder that they were made in, and would
//! run that one's code. So the name is replaced in links and in text.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

use regex::bytes::{NoExpand, Regex};

use super::walk_from;
use crate::{
    ecosystems::layout::is_cargo_target,
    error::{Context, Result},
    untrusted,
};

/// No larger file is searched for the name.
const MAX_SEARCHED: u64 = 1 << 20;

#[derive(Clone)]
pub struct Relocation {
    old: Regex,
    new: String,
}

impl Relocation {
    pub fn new(from: &Path, to: &Path) -> Result<Self> {
        // The parent's name ends in an id. What comes before that may be quoted or escaped in any way.
        let name = |root: &Path| {
            let path = root.to_string_lossy();
            let start = path.rfind('-').map_or(0, |at| at + 1);
            path[start..].to_owned()
        };
        let old = Regex::new(&regex::escape(&name(from))).cannot("copy what setup made")?;
        Ok(Self { old, new: name(to) })
    }

    /// Copies `starts` and what is in them, as far as `is_wanted` accepts each. Nothing is overwritten.
    pub fn copy(
        &self,
        [from, to]: [&Path; 2],
        starts: &[PathBuf],
        mut is_wanted: impl FnMut(&Path) -> bool,
    ) -> Result<()> {
        for start in starts {
            let place = to.join(start.components().as_path());
            if place.symlink_metadata().is_ok() || untrusted::obstacle(to, &place).is_some() {
                continue;
            }
            let entries = walk_from(from, start).into_iter();
            for entry in
                entries.filter_entry(|it| !is_cache(it.path()) && is_wanted(it.path())).flatten()
            {
                let place = to.join(entry.path().strip_prefix(from).unwrap_or(start));
                if entry.depth() == 0 {
                    place.parent().map_or(Ok(()), fs::create_dir_all).cannot_at("write", &place)?;
                }
                self.copy_one(entry.path(), &place).cannot_at("write", &place)?;
            }
        }
        Ok(())
    }

    fn copy_one(&self, from: &Path, to: &Path) -> io::Result<()> {
        let found = from.symlink_metadata()?;
        if found.is_dir() {
            return fs::create_dir_all(to);
        } else if found.is_symlink() {
            let target = self.moved(from.read_link()?.as_os_str().as_bytes());
            return symlink(OsStr::from_bytes(&target), to);
        }
        // A test may have left a socket, or a file that no one can read.
        let Some(Ok(mut source)) = found.is_file().then(|| File::open(from)) else { return Ok(()) };
        let mut copy = File::create_new(to)?;
        if found.len() > MAX_SEARCHED {
            io::copy(&mut source, &mut copy)?;
        } else {
            let bytes = fs::read(from)?;
            let is_text_with_name = self.old.is_match(&bytes) && !bytes.contains(&0);
            copy.write_all(&if is_text_with_name { self.moved(&bytes) } else { bytes })?;
        }
        copy.set_permissions(found.permissions())?;
        copy.set_modified(found.modified()?)
    }

    fn moved(&self, bytes: &[u8]) -> Vec<u8> {
        self.old.replace_all(bytes, NoExpand(self.new.as_bytes())).into()
    }
}

/// Its tool makes it again, and it has the old name in a form that cannot be replaced.
fn is_cache(path: &Path) -> bool {
    path.ends_with("__pycache__")
        || (path.ends_with("incremental") && path.ancestors().take(4).any(is_cargo_target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_names_its_own_folder_and_is_written_through_no_link() {
        let top = tempfile::tempdir().unwrap();
        let [from, to] = ["check", "critic"].map(|name| top.path().join("ü-0a1b2c").join(name));
        for folder in [from.join("env/bin"), from.join("out/lib"), to.clone()] {
            fs::create_dir_all(folder).unwrap();
        }
        let binary = [b"\0", from.as_os_str().as_bytes()].concat();
        fs::write(from.join("env/bin/tool"), r"#!/x/\u00fc-0a1b2c/check.env/python").unwrap();
        fs::write(from.join("env/binary"), &binary).unwrap();
        symlink(from.join("src"), from.join("env/own")).unwrap();
        nix::unistd::mkfifo(&from.join("env/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        symlink(top.path(), to.join("out")).unwrap();

        let starts = ["env/".into(), "out/lib".into()];
        Relocation::new(&from, &to).unwrap().copy([&from, &to], &starts, |_| true).unwrap();
        let tool = fs::read_to_string(to.join("env/bin/tool")).unwrap();
        assert_eq!(tool, r"#!/x/\u00fc-0a1b2c/critic.env/python");
        assert_eq!(fs::read(to.join("env/binary")).unwrap(), binary);
        assert_eq!(to.join("env/own").read_link().unwrap(), to.join("src"));
        assert!(!to.join("env/pipe").exists() && !top.path().join("lib").exists());
    }
}
