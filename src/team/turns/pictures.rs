//! Giving an agent the ticket's files and the examples' pictures.

use std::path::Path;

use spar_actors::{briefing::RetryReason, turn::Picture};
use spar_mailbox_schemas::Role;

use super::Parts;
use crate::{error::Result, files, model::work::ATTACHMENTS, picture, team::TurnContext};

/// Models refuse a picture of over 5 MB in base64, and a request of over 20 MB. A larger one is only a file.
const MAX_PICTURE: usize = 3_700_000;
const MAX_TOGETHER: usize = 12_000_000;

/// Puts them among the attachments. Returns the pictures that are to go with the prompt too.
pub async fn attach(parts: &Parts, context: &TurnContext, to: Role) -> Result<Vec<Picture>> {
    let Parts { job, journal, worktrees, recorder, .. } = parts;
    let worktree = worktrees.get(context.worktree);
    let mut pictures = Vec::new();
    let mut size = 0;
    // A picture that a model cannot read fails the whole turn, so the next try has only the files.
    let takes_pictures = !matches!(to, Role::Reviewer | Role::Coordinator)
        && !matches!(context.briefing.setback, Some(RetryReason::Failed(_)));
    for file in job.linked.files.iter().chain(&context.files) {
        let Ok(bytes) = files::read_start(&journal.own_path(&job.run, &file.path)) else {
            recorder
                .warn(format!("{} is no longer kept, so agents do not get it.", file.label))
                .await?;
            continue;
        };
        worktree.attach_bytes(&file.name, &bytes)?;
        let fits = bytes.len() <= MAX_PICTURE && size + bytes.len() <= MAX_TOGETHER;
        if let Some(format) = picture::raster(&bytes).filter(|_| takes_pictures && fits) {
            size += bytes.len();
            let path = Path::new(ATTACHMENTS).join(&file.name).to_string_lossy().into();
            pictures.push(Picture { path, media_type: format.media_type.into() });
        }
    }
    Ok(pictures)
}
