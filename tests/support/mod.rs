//! A scratch repository, a scripted agent, and a way to run spar on them in an empty environment.
#![allow(dead_code, reason = "each test program and benchmark uses its own part of this")]

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

/// All that is on `PATH`, so that no test can find an agent that is installed on the machine.
const TOOLS: [&str; 17] = [
    "git", "sh", "cat", "chmod", "cp", "env", "grep", "head", "ln", "ls", "mkdir", "nohup", "rm",
    "setsid", "sleep", "touch", "yes",
];
/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A red picture of 16 by 16 pixels, in base64.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAABAAAAAQCAIAAACQkWg2AAAAFklEQVR42mP4z8BAEmIY1TCqYfhqAACQ+f8B8u7oVwAAAABJRU5ErkJggg==";

pub fn png() -> Vec<u8> {
    data_encoding::BASE64.decode(PNG.as_bytes()).unwrap()
}

pub struct Sandbox {
    _guard: tempfile::TempDir,
    pub folder: PathBuf,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stderr, self.stdout);
        self
    }
}

/// `SPAR_TEST_SANDBOX`, for the suites of real projects and real agents: a mode, or `landlock` for
/// `auto` on a machine with no bubblewrap. Unset, the sandbox is off.
pub fn sandbox_mode() -> Option<String> {
    std::env::var("SPAR_TEST_SANDBOX").ok().filter(|mode| !["", "off"].contains(&mode.as_str()))
}

/// A plan in spar's own form, from each task's id, files and dependencies.
pub fn plan(tasks: &[(&str, &str, &str)]) -> String {
    let task = |(id, files, needs): &(&str, &str, &str)| {
        let files: String = files.split(' ').map(|file| format!("- Create: `{file}`\n")).collect();
        format!(
            "\n### Task {id}: Part {id}\n**Files:**\n{files}\n**Depends on:** {needs}\n\n- [ ] Write it\n"
        )
    };
    format!("# Plan\n\n**Goal:** Add the files.\n{}", tasks.iter().map(task).collect::<String>())
}

impl Sandbox {
    /// `rules` are the arms of a shell `case` on the turn's name; see `agent.sh`.
    pub fn new(rules: &str) -> Self {
        Self::within(&std::env::temp_dir(), rules)
    }

    pub fn within(parent: &Path, rules: &str) -> Self {
        Self::called("spar ü'", parent, rules)
    }

    /// The name of its folder begins with `prefix`.
    pub fn called(prefix: &str, parent: &Path, rules: &str) -> Self {
        let guard = tempfile::Builder::new().prefix(prefix).tempdir_in(parent).unwrap();
        let folder = guard.path().canonicalize().unwrap();
        let path = |name: &str| folder.join(name).to_str().unwrap().to_owned();
        let env = vec![
            ("HOME".into(), path("home")),
            ("PATH".into(), path("bin")),
            ("TMPDIR".into(), path("tmp")),
        ];
        let sandbox = Self { _guard: guard, repo: folder.join("repo"), folder, env };
        for name in ["bin", "notes", "records", "repo", "tmp"] {
            fs::create_dir(sandbox.folder.join(name)).unwrap();
        }
        sandbox_mode().filter(|mode| mode != "landlock").inspect(|_| sandbox.link("bwrap"));
        for tool in &TOOLS {
            sandbox.link(tool);
        }
        sandbox.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
        sandbox.write("agent.sh", include_str!("agent.sh"));
        sandbox.write("plan.md", &plan(&[("1", "1.txt", "None")]));
        sandbox.write("app-1.md", "# Add a file\n\nAdd 1.txt.\n");
        sandbox.git("init -q -b main");
        sandbox.commit("README.md", "# Sample\n");
        sandbox.write("repo/.git/info/exclude", "/spar.toml\n");
        sandbox.rules(rules);
        sandbox.config("[checks]\ntest = 'true'");
        sandbox
    }

    pub fn link(&self, tool: &str) {
        if let Ok(program) = which::which(tool) {
            symlink(program, self.folder.join("bin").join(Path::new(tool).file_name().unwrap()))
                .unwrap();
        }
    }

    pub fn rules(&self, rules: &str) {
        self.write("rules.sh", &format!("case $turn in\n{rules}\nesac\n"));
    }

    /// Writes `spar.toml`: `more`, and the scripted agent in every role.
    pub fn config(&self, more: &str) {
        let command = serde_json::json!(["sh", self.folder.join("agent.sh"), self.folder]);
        // Reviewers run side by side, which would blur the order of turns in tests of other things.
        let more = if more.contains("[review]") {
            more.into()
        } else {
            format!("{more}\n[review]\npanel = 'never'")
        };
        let mut agent = format!("[agents.scripted]\nkind = 'command'\ncommand = {command}");
        if let Some(mode) = sandbox_mode() {
            // Some projects have a virtual environment there, and tests that note their runs.
            let open = "read = ['../venv']\nwrite = ['../notes']\nenv = ['GRADLE_USER_HOME']";
            let mode = mode.replace("landlock", "auto");
            agent += &format!("\nstate = ['..']\n[sandbox]\nmode = '{mode}'\n{open}");
        } else if !more.contains("[sandbox]") {
            agent += "\n[sandbox]\nmode = 'off'";
        }
        self.write(
            "repo/spar.toml",
            &format!("{more}\n{agent}\n[roles]\nimplementer = 'scripted'\ncritic = 'scripted'\n"),
        );
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn script(&self, name: &str, body: &str) {
        let path = self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    pub fn commit(&self, name: &str, text: &str) {
        self.write(&format!("repo/{name}"), text);
        self.git(&format!("add -f {name}"));
        self.git("commit -qm Change");
    }

    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(args).unwrap()).current_dir(&self.repo).stdin(Stdio::null());
        command.env_clear().envs(self.env.clone());
        command
    }

    pub fn output(mut command: Command) -> Output {
        let done = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: done.status.code().unwrap_or(-1),
            stdout: text(done.stdout),
            stderr: text(done.stderr),
        }
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        Self::output(self.command("git", args)).expect(0).stdout.trim_end().into()
    }

    /// Runs a line of shell in the repository.
    #[track_caller]
    pub fn sh(&self, line: &str) {
        let mut command = self.command("sh", "-ec");
        command.arg(line);
        Self::output(command).expect(0);
    }

    /// `spar hook`, given the event `name` of one chat.
    pub fn hook_command(&self, name: &str, flags: &str) -> Command {
        let event =
            serde_json::json!({"hook_event_name": name, "session_id": "a", "cwd": self.repo});
        let mut command = self.spar_command(&format!("hook {flags}"));
        command.stdin(fs::File::open(self.write("event.json", &event.to_string())).unwrap());
        command
    }

    pub fn spar_command(&self, args: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_spar"), args)
    }

    pub fn spar(&self, args: &str) -> Output {
        Self::output(self.spar_command(args))
    }

    #[track_caller]
    pub fn json(&self, args: &str, code: i32) -> Value {
        serde_json::from_str(&self.spar(&format!("{args} --json")).expect(code).stdout).unwrap()
    }

    /// Runs the sample ticket, and returns the outcome.
    #[track_caller]
    pub fn run(&self, flags: &str, code: i32) -> Value {
        self.json(&format!("run ../app-1.md {flags}"), code)
    }

    /// Builds a plan of `tasks`, and returns the outcome.
    #[track_caller]
    pub fn build(&self, tasks: &[(&str, &str, &str)], code: i32) -> Value {
        self.write("plan.md", &plan(tasks));
        self.json("build ../plan.md", code)
    }

    /// Writes `count` tickets, `t0` and so on, to the folder `../tickets`.
    pub fn tickets(&self, count: usize) {
        for number in 0..count {
            self.write(&format!("tickets/t{number}.md"), "Add 1.txt.\n");
        }
    }

    /// Adds `origin`, and a scripted `gh` for it.
    pub fn add_remote(&self) {
        self.script("bin/gh", include_str!("gh.sh"));
        self.write("home/pulls", "");
        self.git("clone -q --bare . ../o/app.git");
        self.git("remote add origin ../o/app.git");
    }

    pub fn start(&self, args: &str) -> Lead {
        Lead::start(self.spar_command(args))
    }

    /// Starts the sample ticket, and waits until an agent has called `hang`.
    pub fn start_and_hang(&self, flags: &str) -> Lead {
        let lead = self.start(&format!("run ../app-1.md {flags}"));
        until("an agent to hang", || !self.read("hanging").is_empty());
        lead
    }

    pub fn mail(&self, filters: &str) -> Vec<Value> {
        self.lines(&format!("tail {filters}"), 0)
    }

    /// Each line of JSON that a command prints.
    #[track_caller]
    pub fn lines(&self, args: &str, code: i32) -> Vec<Value> {
        let lines = self.spar(&format!("{args} --json")).expect(code).stdout;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The pid and the name of each turn that reached `event`, which is "start" or "end".
    pub fn calls(&self, event: &str) -> Vec<(i32, String)> {
        let call = |line: &str| {
            let (pid, turn) = line.strip_prefix(event)?.trim().split_once(' ')?;
            Some((pid.parse().ok()?, turn.into()))
        };
        self.read("records/calls").lines().filter_map(call).collect()
    }

    /// The names of the turns that were started, in order.
    pub fn turns(&self) -> Vec<String> {
        self.calls("start").into_iter().map(|(_, turn)| turn).collect()
    }

    /// What the agent was sent, each time that it took `turn`.
    pub fn inputs(&self, turn: &str) -> Vec<Value> {
        let calls = self.calls("start").into_iter().filter(|(_, name)| name == turn);
        calls
            .map(|(pid, _)| {
                serde_json::from_str(&self.read(&format!("records/input-{pid}.json"))).unwrap()
            })
            .collect()
    }

    /// The prompt of the last try at `turn`.
    #[track_caller]
    pub fn prompt(&self, turn: &str) -> String {
        text(&self.inputs(turn).last().expect(turn)["prompt"]).into()
    }

    pub fn files_on(&self, outcome: &Value) -> Vec<String> {
        self.git(&format!("ls-tree -r --name-only {}", text(&outcome["branch"])))
            .lines()
            .map(Into::into)
            .collect()
    }

    pub fn actor(&self, name: &str) -> i32 {
        let status = self.json("status", 0);
        let actor =
            status[0]["actors"].as_array().unwrap().iter().find(|actor| actor["name"] == name);
        actor.expect(name)["pid"].as_i64().unwrap() as i32
    }

    /// The live processes that were started in this sandbox, which all inherit its `HOME`.
    pub fn processes(&self) -> Vec<Process> {
        use sysinfo::{
            ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind::Always,
        };
        let mut system = System::new().unwrap();
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_environ(Always)
            .with_cmd(Always)
            .with_cwd(Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        // Under Landlock, it is another folder in there.
        let home = format!("HOME={}/", self.folder.display());
        let ours = system.processes().values().filter(|process| {
            // macOS hides the environment of Apple's own programs, such as `sh`.
            let is_here = cfg!(target_os = "macos")
                && process.cwd().is_some_and(|own| own.starts_with(&self.folder));
            process.status() != ProcessStatus::Zombie
                && (is_here
                    || process
                        .environ()
                        .iter()
                        .any(|entry| entry.as_encoded_bytes().starts_with(home.as_bytes())))
        });
        let mut ours: Vec<_> = ours
            .map(|process| Process {
                pid: process.pid().as_u32() as i32,
                command: process.cmd().join(" ".as_ref()).to_string_lossy().into(),
                is_frozen: process.status() == ProcessStatus::Stop,
            })
            .collect();
        ours.sort_by_key(|process| process.pid);
        ours
    }

    #[track_caller]
    pub fn assert_no_process(&self) {
        assert_eq!(self.processes(), []);
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for process in &self.processes() {
                signal(process.pid, Signal::SIGKILL);
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    pub command: String,
    pub is_frozen: bool,
}

/// A spar command in the background.
pub struct Lead(Child);

impl Lead {
    pub fn start(mut command: Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn adopt(child: Child) -> Self {
        Self(child)
    }

    pub fn pid(&self) -> i32 {
        self.0.id() as i32
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// Its exit code, or -1 if a signal ended it; `None` while it runs.
    pub fn code(&mut self) -> Option<i32> {
        self.0.try_wait().unwrap().map(|status| status.code().unwrap_or(-1))
    }

    pub fn wait(&mut self) -> i32 {
        until("the lead to end", || self.code().is_some());
        self.code().unwrap()
    }

    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.wait();
    }
}

pub fn signal(pid: i32, which: Signal) {
    // It may have ended by itself.
    let _ = kill(Pid::from_raw(pid), which);
}

#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

#[track_caller]
pub fn assert_has(haystack: impl std::fmt::Display, needle: &str) {
    assert!(haystack.to_string().contains(needle), "no `{needle}` in:\n{haystack}");
}

/// Each gate as `name rounds/high`.
pub fn gates(outcome: &Value) -> String {
    let gate =
        |gate: &Value| format!("{} {}/{}", text(&gate["gate"]), gate["rounds"], gate["high"]);
    outcome["gates"].as_array().unwrap().iter().map(gate).collect::<Vec<_>>().join(", ")
}

/// Some fields of each of `values`, a line for each, sorted.
pub fn fields(values: &[Value], names: &str) -> Vec<String> {
    let line = |value: &Value| {
        let field = |name| value.pointer(&format!("/{name}")).unwrap().to_string().replace('"', "");
        names.split(' ').map(field).collect::<Vec<_>>().join(" ")
    };
    let mut lines: Vec<_> = values.iter().map(line).collect();
    lines.sort();
    lines
}

/// Each task as `id status`.
pub fn statuses(outcome: &Value) -> String {
    let task = |task: &Value| format!("{} {}", text(&task["id"]), text(&task["status"]));
    outcome["tasks"].as_array().unwrap().iter().map(task).collect::<Vec<_>>().join(", ")
}
