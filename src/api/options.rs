//! Refusing options and settings that no run could work with.

use spar_mailbox_schemas::Mode;

use crate::{
    error::{Error, Result},
    inputs::{config::Config, globs},
    model::{
        options::Options,
        service,
        settings::{Checks, Protection},
    },
};

impl Options {
    /// With the evidence that `checks` ask for too. A flag for it is refused if no test is to run.
    pub(super) fn with_evidence_of(mut self, checks: &Checks, is_review: bool) -> Result<Self> {
        let has_tests = checks.test.is_some() && !self.confident;
        for (flag, is_set) in [("--mutate", self.mutate), ("--blind-tests", self.blind_tests)] {
            if is_set && !has_tests {
                return Err(Error::usage(format!("{flag} needs tests to run")).hint(
                    if self.confident {
                        "leave out --confident"
                    } else {
                        "set `test` under [checks] in spar.toml"
                    },
                ));
            }
        }
        // Fixed for the whole run, since it decides which turns are asked for.
        self.blind_tests |= checks.blind_tests && has_tests && !is_review;
        Ok(self)
    }

    /// Refuses what no ticket could be run with, and says which paths are protected.
    pub(crate) fn check(&self, config: &Config) -> Result<Protection> {
        if !self.gates.contains(&Mode::Diff) {
            return Err(Error::usage(
                "--gates must include diff, as must `gates` in spar.toml: spar returns no unreviewed change",
            ));
        }
        if let Some(pause) = self.pause_after
            && !self.gates.iter().any(|gate| gate.document() == Some(pause))
        {
            return Err(Error::usage(format!(
                "--pause-after {pause} needs the {pause} gate, which --gates leaves out"
            )));
        }
        config.checks.check_globs()?;
        if let Some(mistake) = service::mistake(&config.services) {
            return Err(Error::usage(mistake).hint("correct that in spar.toml"));
        }
        globs(&config.review.hot_paths)
            .map_err(|error| Error::usage(format!("hot_paths: {error}")).caused_by(error))?;
        Protection::new(config.paths.protected.clone(), self.allow.clone())
            .map_err(|error| Error::usage(error.to_string()).caused_by(error))
    }
}
