//! A table of cases for each verifier: what it must flag, and what it must not. They run `spar verify`
//! inside the test process. `tests/projects` tries the same with real test runners.

mod canary;
mod coverage;
mod leftovers;
mod lost_tests;
mod mutants;
mod new_tests;
mod old_tests;
mod project;
mod silenced;
mod stubs;
mod test_first;
