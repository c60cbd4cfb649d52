// Runs a ticket in the repository that you are in, and prints its events:
// cargo run --example follow -- ticket.md

use spar::{Body, Control, Mode, NewRun, Notice, Workspace};

#[tokio::main(flavor = "current_thread")]
async fn main() -> spar::Result<()> {
    // A lead starts this program again for each of its actors.
    if let Some(ended) = spar::run_helper().await {
        return ended;
    }
    let file = std::env::args().nth(1).unwrap_or("ticket.md".into());
    let ticket = NewRun::from_file(file)?.gates(&[Mode::Diff]);
    let control = Control::new(|mail| match &mail.message {
        Body::Message(message) => println!("{} → {}: {}", mail.from, mail.to, message.kind()),
        Body::Notice(Notice::Check { name, passed, .. }) => println!("{name} passed: {passed}"),
        Body::Notice(_) => {}
    });
    let run = Workspace::open(".").await?.start(ticket, control).await?;
    println!("run {} has begun", run.id());

    let outcome = run.lead().await?;
    match outcome.reason {
        None => println!("ready on {}", outcome.branch.unwrap_or_default()),
        Some(reason) => println!("{}: {reason}", outcome.result),
    }
    Ok(())
}
