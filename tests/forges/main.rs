//! Issues, pull requests and the daemon: on a real Gitea, and with the real `gh` on a stand-in for GitHub.

mod claims;
mod conformance;
mod gitea;
mod github;
mod limits;
mod site;
mod stand_in;
#[path = "../support/mod.rs"]
mod support;
