//! `spar tail`

use std::time::Duration;

use spar_mailbox_schemas::Address;

use super::{
    Global, find_run,
    output::{Exit, print, print_json},
};
use crate::{error::Result, journal::mail::Mail, views};

const POLL: Duration = Duration::from_millis(40);

#[derive(clap::Args)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest run]
    run: Option<String>,
    /// Only mail from this role or mailbox, such as critic or worker:2
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Only mail to this role or mailbox
    #[arg(long, value_name = "NAME")]
    to: Option<String>,
    /// Only this type, such as review.findings, or family, such as supervision
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    fn wants(&self, mail: &Mail) -> bool {
        let is = |name: &Option<String>, address: &Address| {
            name.as_ref().is_none_or(|name| {
                *name == address.to_string() || *name == address.role().to_string()
            })
        };
        let is_kind = |kind: &String| {
            format!("{}.", mail.message.tag())
                .starts_with(&format!("{}.", kind.trim_end_matches(['.', '*'])))
        };
        is(&self.from, &mail.from)
            && is(&self.to, &mail.to)
            && self.kind.as_ref().is_none_or(is_kind)
    }
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    let mut seq = 0;
    loop {
        // Asked before the read, so that a lead's last words are not missed.
        let more_may_come = args.follow && workspace.lead_of(&row.id)?.is_some();
        let page = workspace.journal.mail_after(&row.id, seq)?;
        for envelope in page.iter().filter(|envelope| args.wants(&envelope.mail)) {
            let read = if global.json {
                print_json(envelope)
            } else {
                print(&(views::mail::line(envelope) + "\n"))
            };
            if !read? {
                return Ok(Exit::Success);
            }
        }
        match page.last() {
            Some(last) => seq = last.seq,
            None if more_may_come => tokio::time::sleep(POLL).await,
            None => return Ok(Exit::Success),
        }
    }
}
