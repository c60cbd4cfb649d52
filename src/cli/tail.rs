//! `spar tail`

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use spar_mailbox_schemas::{Address, Mode};

use super::{
    Global, find_run,
    output::{Exit, print, print_json},
    project_root,
};
use crate::{
    api::Workspace,
    error::Result,
    inputs::word,
    journal::Journal,
    model::mail::Envelope,
    queue,
    queue::{Queue, Shelf},
    views::{
        mail::{body, line},
        terminal::{plain, say},
    },
};

const POLL: Duration = Duration::from_millis(25);

const EXAMPLES: &str = "\
Examples:
  spar tail --follow
  spar tail app-1 --from critic --full
  spar tail --all --type supervision --since 10m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's id, part of one, or a ticket's id [default: the latest run]
    run: Option<String>,
    /// The mail of every run, as it was sent
    #[arg(long, conflicts_with = "run")]
    all: bool,
    /// The mail of the machines that serve this queue
    #[arg(long, value_name = "URL")]
    queue: Option<String>,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Print each message whole
    #[arg(long)]
    full: bool,
    /// Start with the last N that match
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Only mail from this role or mailbox, such as critic or worker:2
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Only mail to this role or mailbox
    #[arg(long, value_name = "NAME")]
    to: Option<String>,
    /// Only this type, such as review.findings, or family, such as supervision
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only mail of this gate: spec, plan or diff
    #[arg(long, value_parser = word::<Mode>)]
    gate: Option<Mode>,
    /// Only mail since then: a span ago, such as 10m, or a time such as 14:05 or 2026-12-25T10:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = when)]
    since: Option<Timestamp>,
    /// Only mail until then
    #[arg(long, value_name = "WHEN", value_parser = when)]
    until: Option<Timestamp>,
}

/// A time with no zone is local, and one with no date is today's.
fn when(text: &str) -> Result<Timestamp, String> {
    let now = jiff::ZonedDateTime::now();
    let ago = || now.timestamp().checked_sub(humantime::parse_duration(text).ok()?).ok();
    let local = || {
        let civil = text.parse().ok().or_else(|| Some(now.date().to_datetime(text.parse().ok()?)));
        civil.and_then(|civil: jiff::civil::DateTime| {
            Some(civil.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
        })
    };
    text.parse()
        .ok()
        .or_else(ago)
        .or_else(local)
        .ok_or_else(|| "give a span such as 10m, or a time such as 14:05".into())
}

impl Args {
    fn wants(&self, Envelope { at, mail, .. }: &Envelope) -> bool {
        let is = |name: &Option<String>, address: &Address| {
            name.as_ref().is_none_or(|name| {
                [address.to_string(), address.role().to_string()]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(name))
            })
        };
        let is_kind = |kind: &String| {
            format!("{}.", mail.message.tag())
                .starts_with(&format!("{}.", kind.trim_end_matches(['.', '*'])))
        };
        is(&self.from, &mail.from)
            && is(&self.to, &mail.to)
            && self.kind.as_ref().is_none_or(is_kind)
            && self.gate.is_none_or(|gate| mail.gate == Some(gate))
            && self.since.is_none_or(|since| *at >= since)
            && self.until.is_none_or(|until| *at <= until)
    }

    /// The place after which to start. It is found from the end, so that old mail is not read.
    fn start(&self, journal: &Journal, run: Option<&str>) -> Result<i64> {
        if self.last.is_none() && self.since.is_none() {
            return Ok(0);
        }
        let mut place = i64::MAX;
        let mut found = 0;
        loop {
            let page = journal.mail_before(run, place)?;
            if page.is_empty() {
                return Ok(0);
            }
            for envelope in page {
                place = envelope.place(run);
                // Several leads write at once, so the order of times is only nearly that of places.
                let is_old = self
                    .since
                    .is_some_and(|since| since.duration_since(envelope.at).as_secs() > 120);
                if is_old || self.last == Some(found) {
                    return Ok(place);
                }
                found += usize::from(self.wants(&envelope));
            }
        }
    }
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    if let Some(address) = &args.queue {
        return remote(args, &queue::Address::parse(address)?, global).await;
    }
    let (workspace, row) = find_run(args.run.as_deref()).await?;
    let run = (!args.all).then_some(row.id.as_str());
    let mut place = args.start(&workspace.journal, run)?;
    loop {
        // Asked before the read, so that a lead's last words are not missed.
        let more_may_come = args.follow && has_lead(&workspace, run)?;
        let page = workspace.journal.mail_after(run, place)?;
        for envelope in page.iter().filter(|envelope| args.wants(envelope)) {
            if !show(envelope, args.all, args.full, global)? {
                return Ok(Exit::Success);
            }
        }
        match page.last() {
            Some(last) => place = last.place(run),
            None if more_may_come => tokio::time::sleep(POLL).await,
            None => return Ok(Exit::Success),
        }
    }
}

async fn remote(args: &Args, address: &queue::Address, global: &Global) -> Result<Exit> {
    let root = project_root().await?;
    let queue = Queue::open(address, &global.config(&root)?, say).await?;
    let is_wanted = |envelope: &Envelope| {
        args.wants(envelope) && args.run.as_ref().is_none_or(|run| envelope.run.contains(run))
    };
    let mut place = 0;
    let mut last = args.last;
    let mut waiting = VecDeque::new();
    loop {
        let page = queue.read::<Envelope>(Shelf::Mail, &mut place).await?;
        let is_at_end = page.is_none();
        waiting.extend(page.into_iter().flatten().map(|(_, envelope)| envelope).filter(is_wanted));
        waiting.drain(..waiting.len().saturating_sub(last.unwrap_or(usize::MAX)));
        last.take_if(|_| is_at_end);
        while let Some(envelope) = waiting.pop_front_if(|_| last.is_none()) {
            if !show(&envelope, args.run.is_none(), args.full, global)? {
                return Ok(Exit::Success);
            }
        }
        if !is_at_end {
            continue;
        }
        if !args.follow {
            if place == 0 {
                say(&plain(&format!("The queue at {address} has no mail.")));
            }
            return Ok(Exit::Success);
        }
        tokio::time::sleep(queue::POLL).await;
    }
}

fn has_lead(workspace: &Workspace, run: Option<&str>) -> Result<bool> {
    let runs = match run {
        Some(run) => vec![run.to_owned()],
        None => workspace.journal.live_runs()?.into_iter().map(|row| row.id).collect(),
    };
    runs.iter().try_fold(false, |any, run| Ok(any || workspace.lead_of(run)?.is_some()))
}

/// Prints one envelope, and says whether anyone is still reading.
pub fn show(envelope: &Envelope, with_run: bool, whole: bool, global: &Global) -> Result<bool> {
    if global.json {
        return print_json(envelope);
    }
    let details = if whole {
        body(&envelope.mail).lines().map(|line| format!("       {line}\n")).collect()
    } else {
        String::new()
    };
    print(&format!("{}\n{details}", line(envelope, with_run)))
}
