//! What several verifiers need to know of a change: its source, its tests, and mixtures of its two sides.

pub mod code;
pub mod definitions;
pub mod difference;
mod doc_tests;
pub mod inline_tests;
pub mod narrow;
pub mod source;
pub mod versions;
