//! What people see. Views read the journal's types and change nothing.

mod attention;
mod examples;
pub mod issue;
pub mod live;
pub mod mail;
pub mod markdown;
pub mod page;
pub mod progress;
pub mod report;
pub mod review;
pub mod sarif;
pub mod stages;
pub mod status;
pub mod summary;
pub mod terminal;
pub mod trail;
pub mod verify;
pub mod watch;
