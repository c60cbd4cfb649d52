//! Taking one turn: prompt, agent, reply.

use std::{fs, io};

use spar_mailbox_schemas::{Address, Letter, Message, Refusal, Request, roles::Receives};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    agents::{Agent, AgentSpec, Call, extract, mask::Mask},
    process::{Activity, Ending, Launcher, Log, Stream, Tail, Watcher},
    prompts::Prompts,
    secrets::{self, redact},
    turn::{Details, Failure, Source, Turn, Usage, files},
};

/// How much of an agent's stderr a failure quotes.
const STDERR_QUOTED: usize = 1000;

/// A request in a role's mailbox.
pub struct Asked<R> {
    pub from: Address,
    pub to: Address,
    pub request: R,
    pub turn: Turn,
}

pub struct Answer<Reply> {
    pub reply: Result<Reply, Failure>,
    pub usage: Usage,
    pub details: Details,
}

impl<Reply> Answer<Reply> {
    /// Of a turn that no agent took.
    fn free(reply: Result<Reply, Failure>) -> Self {
        Self { reply, usage: Usage::default(), details: Details::default() }
    }
}

/// What every role takes its turns with.
pub struct Taker {
    pub launcher: Launcher,
    pub cancel: CancellationToken,
}

impl Taker {
    /// Returns nothing if the turn was cancelled before it had a result.
    #[expect(clippy::extra_unused_type_parameters, reason = "the bound refuses a wrong route")]
    pub async fn take<Role: Receives<R>, R: Request>(
        &self,
        template: &str,
        Asked { from, to, request, turn }: Asked<R>,
    ) -> Option<Answer<R::Reply>> {
        let run = tracing::info_span!("run", id = turn.run);
        let span = tracing::info_span!(parent: &run, "actor", name = %to);
        secrets::learn(turn.secrets.clone());
        let letter = Letter::request(from, to, request);
        let Answer { reply, usage, details } =
            match answer(self, template, &letter, &turn).instrument(span).await {
                Ok(answer) => answer?,
                Err(error) => {
                    let why = format!("cannot take the turn in {}: {error}", turn.folder.display());
                    Answer::free(Err(Failure::Broken(why)))
                }
            };
        let typed = |message: Message| {
            message.clone().try_into().map_err(|kind| Failure::Malformed {
                raw: serde_json::json!(message).to_string(),
                why: Refusal::WrongType(kind, letter.message.kind()).to_string(),
            })
        };
        Some(Answer { reply: reply.and_then(typed), usage, details })
    }
}

async fn answer(
    Taker { launcher, cancel }: &Taker,
    template: &str,
    letter: &Letter,
    turn: &Turn,
) -> io::Result<Option<Answer<Message>>> {
    let controls = &turn.controls;
    // It has no ticket, and so nothing in common with the role's other turns.
    let template =
        if let Message::SetupRequest(_) = letter.message { "setup.md" } else { template };
    let has_schema =
        matches!(&turn.source, Source::Agent(spec) if spec.kind.agent().takes_schema());
    let prompt = Prompts::new(&turn.overrides)
        .and_then(|prompts| {
            prompts.render(template, &letter.message, &turn.briefing, controls, has_schema)
        })
        .map(redact)
        .map_err(io::Error::other)?;
    fs::create_dir_all(&turn.folder)?;
    fs::write(turn.folder.join(files::PROMPT), &prompt)?;
    let spec = match &turn.source {
        Source::Agent(spec) => spec,
        Source::Script(reply) => {
            return Ok(Some(Answer::free(reply.clone())));
        }
    };
    tracing::debug!(agent = spec.name, request = %letter.message.kind(), "starting a turn");

    let mut session = Session {
        agent: spec.kind.agent(),
        stdout: Log::create(&turn.folder.join(files::STDOUT))?,
        stderr: Log::create(&turn.folder.join(files::STDERR))?,
        complaints: Tail::new(STDERR_QUOTED),
    };
    let &Turn { attempt, tier, timeouts, .. } = turn;
    let Turn { run, ticket, checkout, folder, .. } = turn;
    let call = Call {
        spec,
        letter,
        run,
        ticket,
        attempt,
        tier,
        checkout,
        folder,
        timeouts,
        controls,
        prompt,
    };
    let launch = session.agent.launch(&call)?;
    let masked = if letter.to.role().is_read_only() { session.agent.obeys() } else { &[] };
    let _mask = Mask::over(&turn.checkout, masked)?;
    let ending =
        launcher.run(launch, controls.sandbox.clone(), turn.timeouts, cancel, &mut session).await?;
    tracing::debug!(%ending, "the agent is gone");
    let said = match session.agent.result(&ending) {
        Some(Ok(text)) => Ok(text),
        _ if ending == Ending::Cancelled => return Ok(None),
        Some(Err(failure)) => Err(failure),
        None => Err(unexplained(spec, &ending, &session.complaints.text())),
    };
    let reply = said.and_then(|text| extract::reply(&text));
    let mut details = session.agent.details();
    let checkout = format!("{}/", turn.checkout.display());
    for denial in &mut details.denials {
        *denial = redact(denial.replace(&checkout, ""));
    }
    Ok(Some(Answer { reply, usage: session.agent.usage(), details }))
}

/// The failure of an agent that ended without a result, and without saying why in its own format.
fn unexplained(spec: &AgentSpec, ending: &Ending, stderr: &str) -> Failure {
    let quote =
        if stderr.trim().is_empty() { String::new() } else { format!(": {}", stderr.trim()) };
    let name = &spec.name;
    match ending {
        Ending::Silent(_) | Ending::Overran(_) => Failure::TimedOut(format!("{name} {ending}")),
        Ending::NotStarted(_) => Failure::Broken(format!("{name} {ending}{quote}")),
        _ => Failure::Crashed(format!("{name} {ending} and gave no result{quote}")),
    }
}

/// An agent at work, and the record of it.
struct Session {
    agent: Box<dyn Agent>,
    stdout: Log,
    stderr: Log,
    complaints: Tail,
}

impl Watcher for Session {
    fn line(&mut self, stream: Stream, line: &str) {
        match stream {
            Stream::Out if self.agent.is_noise(line) => {}
            Stream::Out => {
                self.stdout.push(line);
                self.agent.read(line);
            }
            Stream::Err => {
                self.stderr.push(line);
                self.complaints.push(&redact(line));
            }
        }
    }

    fn activity(&self) -> Activity {
        self.agent.activity()
    }

    fn is_hopeless(&self) -> bool {
        self.agent.is_hopeless()
    }
}
