//! A scripted stand-in for a model's API, on loopback. It speaks Anthropic's Messages format to
//! Claude Code and OpenAI's Responses format to Codex, and checks nothing that a real API would.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// What the model does when it is next asked.
#[derive(Clone)]
pub enum Move {
    /// Calls the client's tool for creating a file, whether or not the client offers it.
    Write(&'static str, &'static str),
    /// Calls its shell tool, likewise.
    Shell(String),
    Reply(Value),
    Prose(&'static str),
    /// An HTTP error, with fields for its `error` object.
    Refuse(u16, Value),
}

pub struct Model {
    pub url: String,
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    /// The last move repeats for ever.
    pub fn start(script: Vec<Move>) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let model = Self {
            url: format!("http://{}", server.server_addr()),
            server: server.clone(),
            requests: requests.clone(),
        };
        let mut script = VecDeque::from(script);
        std::thread::spawn(move || {
            for (number, mut request) in server.incoming_requests().enumerate() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let path = request.url().split('?').next().unwrap().to_owned();
                let (status, text) = if path == "/v1/messages" || path == "/v1/responses" {
                    let next =
                        if script.len() > 1 { script.pop_front() } else { script.front().cloned() };
                    requests.lock().unwrap().push(body.clone());
                    answer(next.unwrap(), path == "/v1/messages", &body, &format!("id_{number}"))
                } else {
                    (404, "{}".into())
                };
                let kind = if status == 200 { "text/event-stream" } else { "application/json" };
                let response = Response::from_string(text).with_status_code(status);
                // The client may have been stopped.
                let _ = request.respond(
                    response.with_header(Header::from_bytes("content-type", kind).unwrap()),
                );
            }
        });
        model
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(next: Move, is_anthropic: bool, request: &Value, id: &str) -> (u16, String) {
    let events = match next {
        Move::Refuse(status, error) => {
            return (status, json!({"type": "error", "error": error}).to_string());
        }
        next if is_anthropic => messages(next, request, id),
        next => responses(next, id),
    };
    (
        200,
        events
            .iter()
            .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
            .collect(),
    )
}

fn messages(next: Move, request: &Value, id: &str) -> Vec<Value> {
    let call = |name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, stop) = match next {
        Move::Write(path, text) => call("Write", json!({"file_path": path, "content": text})),
        Move::Shell(command) => call("Bash", json!({"command": command})),
        Move::Reply(reply) => call("StructuredOutput", reply),
        Move::Prose(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Move::Refuse(..) => unreachable!(),
    };
    vec![
        json!({"type": "message_start", "message": {"id": id, "type": "message", "role": "assistant",
            "model": request["model"], "content": [], "usage": {"input_tokens": 100, "output_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(next: Move, id: &str) -> Vec<Value> {
    // Codex's default model reaches its tools from JavaScript.
    let call = |name: &str, input: Value| json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": format!("text(await tools.{name}({input}));")});
    let say = |text: String| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    let item = match next {
        Move::Write(path, text) => {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            call(
                "apply_patch",
                format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n").into(),
            )
        }
        Move::Shell(command) => call("exec_command", json!({"cmd": command})),
        Move::Reply(reply) => say(reply.to_string()),
        Move::Prose(text) => say(text.into()),
        Move::Refuse(..) => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "status": "completed", "usage": usage}}),
    ]
}
