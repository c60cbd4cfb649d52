//! Issues, pull requests and the daemon: on a real Gitea, and with the real `gh` on a stand-in for GitHub.

mod actions;
mod claims;
mod conformance;
mod gitea;
mod github;
mod limits;
mod mishaps;
mod site;
mod stand_in;
#[path = "../support/mod.rs"]
mod support;
