//! Keeping the repository under review from configuring its reviewer, where no flag does that.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use uuid::Uuid;

/// Gives some files of a throwaway checkout other names, until it is dropped. They can still be read.
pub struct Mask(Vec<(PathBuf, PathBuf)>);

impl Mask {
    pub fn over(checkout: &Path, names: &[&str]) -> io::Result<Self> {
        let mut mask = Self(Vec::new());
        for name in names.iter().filter(|name| checkout.join(name).symlink_metadata().is_ok()) {
            let own = checkout.join(name);
            let masked = checkout.join(format!("{name}.masked-{}", Uuid::new_v4().simple()));
            fs::rename(&own, &masked)?;
            mask.0.push((own, masked));
        }
        Ok(mask)
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        // If this fails, the lead finds the checkout changed, and voids the review.
        for (own, masked) in &self.0 {
            let _ = fs::rename(masked, own);
        }
    }
}
