//! `[notify] command`: telling the user how a run has ended.

use std::time::Duration;

use spar_actors::process::{Ending, Launch, Timeouts};
use tokio_util::sync::CancellationToken;

use super::{Control, Workspace, job::new_id};
use crate::{
    inputs::text::headline,
    journal::Recorder,
    model::{mail::Notice, outcome::Outcome},
    views::summary::in_a_line,
};

const LIMIT: Duration = Duration::from_secs(30);

impl Workspace {
    /// Call it with the run's lease given up, so that `command` can ask about the run. If that fails,
    /// `outcome` gains a warning and the mail a line, and nothing else changes.
    pub(super) async fn notify(&self, command: Option<&str>, outcome: &mut Outcome) {
        let Some(command) = command.filter(|command| !command.trim().is_empty()) else { return };
        let env = [
            ("SPAR_RUN", outcome.run.clone()),
            ("SPAR_TICKET", outcome.ticket.clone()),
            ("SPAR_RESULT", outcome.result.to_string()),
            ("SPAR_SUMMARY", in_a_line(outcome)),
        ];
        let launch = Launch {
            command: ["sh", "-c", command].map(Into::into).into(),
            folder: self.repo.root().into(),
            env: env.map(|(name, value)| (name.into(), value)).into(),
            stdin: format!("{}\n", serde_json::json!(outcome)),
            ..Launch::default()
        };
        // Under a mark of its own, since the run's next lead ends all that has the run's.
        let repo = self.repo.for_run(&new_id());
        let mut last = String::new();
        let timeouts = Timeouts { silence: LIMIT, total: LIMIT };
        let never = CancellationToken::new();
        let mut read = |line: &str| last = spar_actors::secrets::redact(headline(line, 200));
        let how = match repo.launcher().run(launch, None, timeouts, &never, &mut read).await {
            Ok(Ending::Exited(0)) => return,
            Ok(ending) => ending.to_string(),
            Err(error) => format!("could not be started: {error}"),
        };
        let text = format!("The [notify] command {how}. {last}").trim_end().to_owned();
        outcome.warnings.push(text.clone());
        // Not as a warning of the run's, which a later pull request would show.
        if let Ok(recorder) =
            Recorder::from_outside(&self.journal, &outcome.run, Control::default().observer)
        {
            let _ = recorder.post(Notice::Schedule { text }).await;
        }
    }
}
