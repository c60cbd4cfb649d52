//! A scratch repository, and a script that plays every role. No agent is looked for.

use std::{cell::RefCell, fs, process::Command, rc::Rc};

use serde_json::{Value, json};
use spar::{
    Control, Mode, NewRun, ResumeOptions, Workspace,
    internals::{ScriptedTurn, TurnContext},
};
use spar_actors::turn::Failure;
use spar_mailbox_schemas::Letter;

/// One request, as a test's rules see it.
#[derive(Clone)]
pub struct Turn {
    /// Such as "draft spec", "review diff 2" or "task 1".
    pub name: String,
    /// How often it has been asked, counting this time.
    pub count: usize,
    pub request: Value,
    pub context: TurnContext,
}

type Rules = dyn Fn(&Turn) -> Option<ScriptedTurn>;

pub struct Team {
    folder: tempfile::TempDir,
    /// Any turn that these do not answer does the simplest right thing.
    rules: Rc<Rules>,
    pub limits: &'static str,
    pub turns: Rc<RefCell<Vec<Turn>>>,
}

/// A plan from each task's id and dependencies. Task N writes `N.txt`.
pub fn plan(tasks: &[(&str, &str)]) -> String {
    let task = |(id, needs): &(&str, &str)| {
        format!("\n### Task {id}: Part {id}\n**Files:** `{id}.txt`\n**Depends on:** {needs}\n")
    };
    format!("# Plan\n\n**Goal:** Add the files.\n{}", tasks.iter().map(task).collect::<String>())
}

pub fn reply(message: Value) -> ScriptedTurn {
    let reply = Ok(serde_json::from_value(message).unwrap());
    ScriptedTurn { reply, files: Vec::new(), document: None }
}

pub fn crash() -> ScriptedTurn {
    ScriptedTurn {
        reply: Err(Failure::Crashed("it died".into())),
        files: Vec::new(),
        document: None,
    }
}

pub fn outcome(status: &str, summary: &str) -> ScriptedTurn {
    reply(json!({"type": "task.outcome", "status": status, "summary": summary}))
}

pub fn finding(severity: &str, issue: &str) -> Value {
    json!({"severity": severity, "confidence": 90, "issue": issue, "location": "nowhere:1", "suggestion": "Handle it."})
}

pub fn revision(rebutted: &[u32]) -> ScriptedTurn {
    let rebuttal = |index| json!({"finding_index": index, "reasoning": "The ticket asks for it."});
    let rebuttals: Vec<_> = rebutted.iter().map(rebuttal).collect();
    reply(json!({"type": "revision", "summary": "Revised.", "rebuttals": rebuttals}))
}

pub fn writing(path: &str, text: &str, turn: ScriptedTurn) -> ScriptedTurn {
    ScriptedTurn { files: vec![(path.into(), text.into())], ..turn }
}

pub fn drafting(text: &str, turn: ScriptedTurn) -> ScriptedTurn {
    ScriptedTurn { document: Some(text.into()), ..turn }
}

impl Turn {
    pub fn is(&self, start: &str) -> bool {
        self.name.starts_with(start)
    }

    pub fn review(&self, findings: &[Value]) -> ScriptedTurn {
        self.review_of("spec.md plan.md 1.txt 1-1.txt", findings)
    }

    pub fn review_of(&self, examined: &str, findings: &[Value]) -> ScriptedTurn {
        let mode = &self.request["mode"];
        let round = &self.request["round"];
        reply(
            json!({"type": "review.findings", "mode": mode, "round": round, "findings": findings, "examined": [examined]}),
        )
    }

    pub fn block(&self) -> ScriptedTurn {
        self.review(&[finding("high", "The empty case is missed.")])
    }

    pub fn drop_it(&self) -> ScriptedTurn {
        reply(
            json!({"type": "finding.drop", "finding_index": self.request["finding_index"], "reason": "Agreed."}),
        )
    }

    fn by_default(&self) -> ScriptedTurn {
        let done = outcome("done", "Scripted.");
        let work = &self.context.work;
        let revised = |old: &Option<String>| format!("{}Revised.\n", old.as_deref().unwrap());
        match self.name.split(' ').collect::<Vec<_>>()[..] {
            ["draft", "spec"] => drafting("# Spec\n", done),
            ["draft", "plan"] => drafting(&plan(&[("1", "None")]), done),
            ["revise", "spec", _] => drafting(&revised(&work.spec), revision(&[])),
            ["revise", "plan", _] => drafting(&revised(&work.plan), revision(&[])),
            ["revise", _, round] => {
                writing("1.txt", &format!("Revised {round}.{}\n", self.count), revision(&[]))
            }
            ["review", ..] => self.review(&[]),
            ["rebut", _] => reply(
                json!({"type": "finding.hold", "finding_index": self.request["finding_index"], "counter": "It stands."}),
            ),
            ["task", id] => writing(&format!("{id}.txt"), "Done.\n", done),
            _ => outcome("done", "The answer is 42."),
        }
    }
}

impl Team {
    pub fn new(rules: impl Fn(&Turn) -> Option<ScriptedTurn> + 'static) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let team = Self { folder, rules: Rc::new(rules), limits: "", turns: Rc::default() };
        team.git("init -q -b main --template=");
        let settings = "[user]\nname = Test\nemail = test@example.invalid\n\
                        [commit]\ngpgSign = false\n[core]\nhooksPath = /dev/null\n";
        let file = team.folder.path().join(".git/config");
        fs::write(&file, fs::read_to_string(&file).unwrap() + settings).unwrap();
        team.git("commit -q --allow-empty -m Start");
        team
    }

    pub fn rules(&mut self, rules: impl Fn(&Turn) -> Option<ScriptedTurn> + 'static) {
        self.rules = Rc::new(rules);
    }

    pub fn git(&self, args: &str) -> String {
        let done =
            Command::new("git").args(args.split(' ')).current_dir(&self.folder).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout).unwrap().trim_end().into()
    }

    fn control(&self) -> Control {
        let rules = self.rules.clone();
        let turns = self.turns.clone();
        Control::default().scripted(move |letter: &Letter, context: &TurnContext| {
            let request = json!(letter.message);
            let words = [&request["type"], &request["mode"], &request["round"], &request["task"]];
            let words = words
                .iter()
                .filter(|word| !word.is_null())
                .map(|word| word.to_string().replace('"', ""));
            let name = words
                .collect::<Vec<_>>()
                .join(" ")
                .replace(".request", "")
                .replace(".assignment", "");
            let count = 1 + turns.borrow().iter().filter(|turn| turn.name == name).count();
            let turn = Turn { name, count, request, context: context.clone() };
            turns.borrow_mut().push(turn.clone());
            rules(&turn).unwrap_or_else(|| turn.by_default())
        })
    }

    fn with_workspace<T>(
        &self,
        work: impl AsyncFnOnce(Workspace) -> spar::Result<T>,
    ) -> spar::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            work(Workspace::open(&self.folder).await?.with_program(env!("CARGO_BIN_EXE_spar")))
                .await
        })
    }

    /// The outcome, as `--json` prints it.
    pub fn lead(&self, new: NewRun) -> Value {
        let worktrees = json!(self.folder.path().join(".git/homes"));
        let config = format!(
            "paths.worktrees = {worktrees}\nreview.panel = 'never'\nsandbox.mode = 'off'\n[limits]\n{}",
            self.limits
        );
        let new = new.config(toml::from_str(&config).unwrap());
        let lead =
            async |workspace: Workspace| workspace.start(new, self.control()).await?.lead().await;
        json!(self.with_workspace(lead).unwrap())
    }

    pub fn ticket() -> NewRun {
        NewRun::from_text("---\nid: app\n---\nAdd 1.txt.").unwrap()
    }

    pub fn run(&self) -> Value {
        self.lead(Self::ticket())
    }

    /// With the diff gate alone.
    pub fn run_small(&self) -> Value {
        self.lead(Self::ticket().gates(&[Mode::Diff]))
    }

    pub fn build(&self, tasks: &[(&str, &str)]) -> Value {
        self.lead(
            NewRun::from_text(&format!("---\nid: app\n---\n{}", plan(tasks))).unwrap().as_plan(),
        )
    }

    pub fn resume(&self, answer: Option<&str>) -> spar::Result<Value> {
        let mut options = ResumeOptions::default();
        options.answer = answer.map(Into::into);
        let lead = async |workspace: Workspace| {
            workspace.resume("app", options, self.control()).await?.lead().await
        };
        self.with_workspace(lead).map(|outcome| json!(outcome))
    }

    pub fn names(&self) -> Vec<String> {
        self.turns.borrow().iter().map(|turn| turn.name.clone()).collect()
    }

    /// The prompt of the last turn called `name`. It holds for a team's first run, one turn at a time.
    pub fn prompt(&self, name: &str) -> String {
        let at = self.names().iter().rposition(|turn| turn == name).expect(name);
        let mail = self.with_workspace(async |workspace| workspace.mail_after("app", 0)).unwrap();
        let mut requests = mail
            .iter()
            .map(|one| &one.mail)
            .filter(|mail| mail.step.is_some() && mail.reply_to.is_none());
        fs::read_to_string(requests.nth(at).unwrap().files.as_ref().unwrap().join("prompt.md"))
            .unwrap()
    }

    pub fn files_on(&self, outcome: &Value) -> String {
        self.git(&format!("ls-tree -r --name-only {}", outcome["branch"].as_str().unwrap()))
            .replace('\n', " ")
    }
}

/// The result, then each gate as `name rounds/high`.
pub fn gates(outcome: &Value) -> String {
    summary(outcome, "gates", |gate| {
        format!("{} {}/{}", gate["gate"], gate["rounds"], gate["high"])
    })
}

/// The result, then each task as `id status`.
pub fn statuses(outcome: &Value) -> String {
    summary(outcome, "tasks", |task| format!("{} {}", task["id"], task["status"]))
}

fn summary(outcome: &Value, list: &str, one: impl Fn(&Value) -> String) -> String {
    let all: Vec<_> = outcome[list].as_array().unwrap().iter().map(one).collect();
    format!("{}: {}", outcome["result"], all.join(", ")).replace('"', "")
}

#[track_caller]
pub fn assert_has(haystack: impl std::fmt::Display, needle: &str) {
    assert!(haystack.to_string().contains(needle), "no `{needle}` in:\n{haystack}");
}
