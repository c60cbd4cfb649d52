//! The processes that a lead starts, which are its own program again.

use spar_actors::{agents::acp, mesh, process};

use crate::{
    ecosystems::coverage::rust,
    error::{Context, Result},
    team::permission,
};

/// Does the work of an actor or a keeper if this process was started as one, and else returns `None`.
///
/// Call it first in `main`, and exit if it returns anything. Or have the `spar` program play those
/// parts, with [`Workspace::with_program`](crate::Workspace::with_program).
pub async fn run_helper() -> Option<Result<()>> {
    Some(match std::env::args_os().nth(1)?.to_str()? {
        mesh::SUBCOMMAND => Box::pin(mesh::host()).await.cannot("serve as an actor"),
        process::SUBCOMMAND => Box::pin(process::keep()).await.cannot("keep a program"),
        acp::SUBCOMMAND => Box::pin(acp::bridge()).await.cannot("talk to an agent"),
        permission::SUBCOMMAND => permission::serve(std::env::args_os().nth(2)?.as_ref()),
        rust::SUBCOMMAND => rust::convert(std::env::args_os().nth(2)?.as_ref()),
        _ => return None,
    })
}
