//! A scripted stand-in for a model's API, on loopback. It speaks the format of each agent's own
//! service, and checks nothing that a real one would.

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
    /// Calls its tool for reading a file, if it has one apart from its shell.
    Read(&'static str),
    Reply(Value),
    Prose(&'static str),
    /// An HTTP error, with fields for its `error` object.
    Refuse(u16, Value),
    /// Says nothing for this many seconds, and then makes the next move.
    Stall(u64),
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
                let (status, text) = if let Some(api) = Api::at(&path) {
                    if let Some(Move::Stall(seconds)) =
                        script.pop_front_if(|next| matches!(next, Move::Stall(_)))
                    {
                        std::thread::sleep(std::time::Duration::from_secs(seconds));
                    }
                    let next =
                        if script.len() > 1 { script.pop_front() } else { script.front().cloned() };
                    requests.lock().unwrap().push(body.clone());
                    answer(next.unwrap(), api, &body, &format!("id_{number}"))
                } else {
                    (404, "{}".into())
                };
                let kind = if status == 200 { "text/event-stream" } else { "application/json" };
                let mut response = Response::from_string(text).with_status_code(status);
                // OpenCode cannot be told not to retry, but it can be told to do so at once.
                response.add_header(Header::from_bytes("retry-after-ms", "1").unwrap());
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

#[derive(Clone, Copy)]
enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

impl Api {
    fn at(path: &str) -> Option<Self> {
        let all = [
            ("/messages", Self::Messages),
            ("/responses", Self::Responses),
            ("/completions", Self::Chat),
            (":streamGenerateContent", Self::Gemini),
        ];
        all.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, api)| api)
    }
}

fn answer(next: Move, api: Api, request: &Value, id: &str) -> (u16, String) {
    let events = match (next, api) {
        (Move::Refuse(status, mut error), _) => {
            if let Api::Gemini = api {
                error["code"] = status.into();
            }
            return (status, json!({"type": "error", "error": error}).to_string());
        }
        (next, Api::Messages) => messages(next, request, id),
        (next, Api::Responses) => responses(next, id),
        (next, Api::Chat) => chat(next, id),
        (next, Api::Gemini) => gemini(next),
    };
    let line = |event: &Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        format!("{}data: {event}\n\n", name.unwrap_or_default())
    };
    (200, events.iter().map(line).collect())
}

fn chat(next: Move, id: &str) -> Vec<Value> {
    let call = |name: &str, input: Value| {
        let function = json!({"name": name, "arguments": input.to_string()});
        (
            json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
            "tool_calls",
        )
    };
    let (delta, finish) = match next {
        Move::Write(path, text) => call("write", json!({"filePath": path, "content": text})),
        Move::Shell(command) => {
            call("bash", json!({"command": command, "description": "Scripted"}))
        }
        Move::Read(path) => call("read", json!({"filePath": path})),
        Move::Reply(reply) => (json!({"content": reply.to_string()}), "stop"),
        Move::Prose(text) => (json!({"content": text}), "stop"),
        Move::Refuse(..) | Move::Stall(_) => unreachable!(),
    };
    let usage = json!({"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens": 20, "total_tokens": 120});
    vec![
        json!({"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}),
    ]
}

fn gemini(next: Move) -> Vec<Value> {
    let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match next {
        Move::Write(path, text) => call("write_file", json!({"file_path": path, "content": text})),
        Move::Shell(command) => call("run_shell_command", json!({"command": command})),
        Move::Read(path) => call("read_file", json!({"file_path": path})),
        Move::Reply(reply) => json!({"text": reply.to_string()}),
        Move::Prose(text) => json!({"text": text}),
        Move::Refuse(..) | Move::Stall(_) => unreachable!(),
    };
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120});
    vec![
        json!({"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}], "usageMetadata": usage}),
    ]
}

fn messages(next: Move, request: &Value, id: &str) -> Vec<Value> {
    let call = |name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, stop) = match next {
        Move::Write(path, text) => call("Write", json!({"file_path": path, "content": text})),
        Move::Shell(command) => call("Bash", json!({"command": command})),
        Move::Read(path) => call("Read", json!({"file_path": path})),
        Move::Reply(reply) => call("StructuredOutput", reply),
        Move::Prose(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Move::Refuse(..) | Move::Stall(_) => unreachable!(),
    };
    vec![
        json!({"type": "message_start", "message": {"id": id, "type": "message", "role": "assistant",
            "model": request["model"], "content": [], "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}}}),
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
        Move::Read(path) => call("exec_command", json!({"cmd": format!("cat {path}")})),
        Move::Reply(reply) => say(reply.to_string()),
        Move::Prose(text) => say(text.into()),
        Move::Refuse(..) | Move::Stall(_) => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 20, "total_tokens": 120});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "status": "completed", "usage": usage}}),
    ]
}
