//! The process that is an ACP agent's client for one turn.

use std::{
    collections::HashMap,
    io::{self, Write},
    process::Stdio,
    sync::{Mutex, PoisonError},
};

use agent_client_protocol::{
    Agent, Client, Error, Lines, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            ContentBlock, ImageContent, InitializeRequest, NewSessionRequest, PermissionOption,
            PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
            RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome,
            SessionConfigOptionCategory, SessionNotification, SessionUpdate,
            SetSessionConfigOptionRequest, ToolKind,
        },
    },
};
use futures_util::{SinkExt, TryStreamExt, future};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use super::{Errand, Event};
use crate::{agents::Powers, link::MAX_FRAME, process::Launcher};

/// Takes the turn that arrives on stdin, and prints its events. Its keeper then ends the agent.
pub async fn bridge() -> io::Result<()> {
    let errand: Errand = serde_json::from_reader(io::stdin().lock())?;
    let (program, args) = errand.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Launcher::inherited()?.command(program);
    let mut agent = match command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
        Ok(agent) => agent,
        Err(error) => {
            return print(&Event::Unfit(format!("`{program}` could not be started: {error}")));
        }
    };
    let (input, output) =
        agent.stdin.take().zip(agent.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let outgoing = SinkExt::<String>::sink_map_err(
        FramedWrite::new(input, LinesCodec::new()),
        io::Error::other,
    );
    let incoming = FramedRead::new(output, LinesCodec::new_with_max_length(MAX_FRAME))
        .map_err(io::Error::other)
        .try_filter(|line| future::ready(line.starts_with('{')));

    // A request for permission need not repeat the kind of its tool call.
    let kinds = Mutex::new(HashMap::new());
    let kinds = || kinds.lock().unwrap_or_else(PoisonError::into_inner);
    let client = Client
        .v1()
        .on_receive_notification(
            async |notification: SessionNotification, _| {
                if let SessionUpdate::ToolCall(call) = &notification.update {
                    kinds().insert(call.tool_call_id.clone(), call.kind);
                }
                print(&Event::Update(notification.update.into()))
                    .map_err(Error::into_internal_error)
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |request: RequestPermissionRequest, responder, _| {
                let call = request.tool_call;
                let kind = call.fields.kind.or(kinds().get(&call.tool_call_id).copied());
                let is_allowed = permits(errand.powers, kind);
                if !is_allowed {
                    print(&Event::Refused(call.fields.title.unwrap_or_default()))
                        .map_err(Error::into_internal_error)?;
                }
                responder
                    .respond(RequestPermissionResponse::new(choose(&request.options, is_allowed)))
            },
            on_receive_request!(),
        );
    let ended = client
        .connect_with(Lines::new(outgoing, incoming), async |agent| {
            Ok(converse(&agent, &errand).await)
        })
        .await;
    print(&ended.flatten().unwrap_or_else(Event::Failed))
}

async fn converse(agent: &ConnectionTo<Agent>, errand: &Errand) -> Result<Event, Error> {
    let greeting =
        agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
    if greeting.protocol_version != ProtocolVersion::V1 {
        return Ok(Event::Unfit("it does not speak version 1 of the Agent Client Protocol".into()));
    }
    let checkout = std::env::current_dir().map_err(Error::into_internal_error)?;
    let session = agent.send_request(NewSessionRequest::new(checkout.clone())).block_task().await?;
    if let Some(model) = &errand.model {
        let mut options = session.config_options.into_iter().flatten();
        let Some(option) =
            options.find(|option| option.category == Some(SessionConfigOptionCategory::Model))
        else {
            return Ok(Event::Unfit(
                "it offers no choice of model; name one in its `command`, and not in `models`"
                    .into(),
            ));
        };
        let choice = SetSessionConfigOptionRequest::new(
            session.session_id.clone(),
            option.id,
            model.as_str(),
        );
        agent.send_request(choice).block_task().await?;
    }
    let mut content = vec![errand.prompt.clone().into()];
    for picture in
        errand.pictures.iter().filter(|_| greeting.agent_capabilities.prompt_capabilities.image)
    {
        let data = picture.base64(&checkout).map_err(Error::into_internal_error)?;
        content.push(ContentBlock::Image(ImageContent::new(data, &picture.media_type)));
    }
    let prompt = PromptRequest::new(session.session_id, content);
    agent.send_request(prompt).block_task().await.map(Event::Ended)
}

fn permits(powers: Powers, kind: Option<ToolKind>) -> bool {
    match kind {
        Some(ToolKind::Read | ToolKind::Search | ToolKind::Think) => true,
        Some(ToolKind::Execute) => powers != Powers::Read,
        _ => powers == Powers::Write,
    }
}

/// Never a lasting choice, which the agent might save in the user's settings.
fn choose(options: &[PermissionOption], is_allowed: bool) -> RequestPermissionOutcome {
    let wanted =
        if is_allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
    match options.iter().find(|option| option.kind == wanted) {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
            option.option_id.clone(),
        )),
        None => RequestPermissionOutcome::Cancelled,
    }
}

fn print(event: &Event) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(event)?)
}
