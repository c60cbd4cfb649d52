//! What people see: the terminal views in tmux, and the page in headless Chromium.

mod support;

use nix::sys::signal::Signal;
use support::*;

/// A shell in a terminal of its own tmux server.
struct Screen<'a>(&'a Sandbox);

impl<'a> Screen<'a> {
    fn open(sandbox: &'a Sandbox) -> Self {
        for tool in &["tmux", "stty"] {
            sandbox.link(tool);
        }
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_spar"), sandbox.folder.join("bin/spar"))
            .unwrap();
        let screen = Self(sandbox);
        screen.tmux("new-session -d -x 80 -y 24 sh");
        screen
    }

    fn tmux(&self, args: &str) -> String {
        Sandbox::output(self.0.command("tmux", &format!("-u -f /dev/null -S ../tmux {args}")))
            .stdout
    }

    #[track_caller]
    fn after(&self, keys: &str, expected: &str) -> String {
        self.tmux(&format!("send-keys {keys}"));
        until(expected, || self.tmux("capture-pane -p").contains(expected));
        self.tmux("capture-pane -p")
    }

    /// The shell is back, on the normal screen, reading whole lines.
    fn assert_restored(&self) {
        until("the normal screen", || {
            self.tmux("display -p '#{alternate_on}#{cursor_flag}'") == "01\n"
        });
        self.after("'stty -a | grep -c [-]icanon; echo checked$?' Enter", "checked1");
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux("kill-server");
    }
}

#[test]
#[ignore = "needs tmux"]
fn watch_follows_a_live_run_and_restores_the_terminal() {
    let sandbox = Sandbox::new(r#"review*) printf 'at \033]0;t\007work\n'; hold ;;"#);
    let mut lead = sandbox.start_and_hang("--gates diff");
    let screen = Screen::open(&sandbox);
    let shown = screen.after("'spar watch' Enter", "at ]0;twork");
    for part in ["app-1", "running", "diff 1", "implementer → critic", "q quit"] {
        assert_has(&shown, part);
    }
    screen.after("p", "You are the critic");
    screen.after("?", "follow the newest");
    screen.tmux("send-keys Space f");
    sandbox.write("go", "");
    assert_eq!(lead.wait(), 0);
    screen.after("f", "has ended; spar/app-1");
    screen.tmux("resize-window -x 4 -y 2");
    screen.tmux("resize-window -x 130 -y 40");
    screen.after("f", "review.findings");
    screen.tmux("send-keys q");
    screen.assert_restored();

    screen.after("'spar watch' Enter", "q quit");
    let watch =
        sandbox.processes().into_iter().find(|process| process.command == "spar watch").unwrap();
    signal(watch.pid, Signal::SIGTERM);
    screen.assert_restored();
}

#[test]
#[ignore = "needs tmux"]
fn watch_stops_resumes_and_talks_to_a_run_and_shows_its_work() {
    let sandbox = Sandbox::new("task*) once && hang ;;");
    let mut lead = sandbox.start_and_hang("");
    let screen = Screen::open(&sandbox);
    screen.after("'spar watch' Enter", "q quit");
    screen.after("S", "# Spec");
    screen.after("x y", "interrupted");
    assert_eq!(lead.wait(), 130);
    screen.after("r", "success");
    screen.after("d", "diff --git a/1.txt");
    screen.after("e", "true");
    screen.after("m 'quit Swedish'", "quit Swedish");
    screen.tmux("send-keys Enter");
    until("the follow-up", || sandbox.git("show spar/app-1:1.txt").ends_with("Revised."));
    screen.tmux("send-keys q");
    screen.assert_restored();
    assert_eq!(sandbox.json("wait", 0)["remarks"][0]["text"], "quit Swedish");
}

#[test]
#[ignore = "needs tmux"]
fn watch_shows_what_a_daemon_waits_for_before_an_issue_has_a_run() {
    let sandbox = Sandbox::new("");
    sandbox.run("--gates diff", 0);
    let journal = rusqlite::Connection::open(sandbox.repo.join(".git/spar/journal.db")).unwrap();
    for number in 1..=5 {
        let waiting =
            if number == 1 { "waits for #9 to be closed" } else { "waits for a team to come free" };
        let issue = serde_json::json!({"number": number, "waiting": waiting}).to_string();
        journal.execute("INSERT INTO issues VALUES (?, NULL, ?)", (number, issue)).unwrap();
    }
    let shown = Screen::open(&sandbox).after("'spar watch' Enter", "5 issues with no run");
    assert_has(&shown, "#1: spar waits for #9 to be closed");
    assert_has(&shown, "#2, #3 and 2 more: spar waits for a team to come free");
}

#[test]
#[ignore = "needs tmux"]
fn a_pre_flight_question_is_asked_at_the_terminal() {
    let sandbox = Sandbox::new(
        r#""review plan 1") review "$(finding high 90 Clashes. 'Task 1')" ;; task*) sleep 1 ;;"#,
    );
    let screen = Screen::open(&sandbox);
    assert_has(
        screen.after("'spar build ../plan.md' Enter", "Your answer"),
        "> ### Task 1: Part 1",
    );
    let shown = screen.after("'Keep it.' Enter", "spar land");
    assert_has(&shown, "plan settled by your answer");
    assert_has(&shown, "CLAUDE.md or\n            CONTRIBUTING.md)");
    assert_has(sandbox.prompt("task 1"), "Keep it.");
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_a_link_opens_its_message_and_an_agent_s_text_is_only_text() {
    let sandbox = Sandbox::new(
        r#""review diff 1") review "$(finding high 90 '</pre><img src=x onerror=alert(1)><script>marker</script>')" ;;"#,
    );
    sandbox.run("--gates diff", 0);
    sandbox.spar("report --html ../page.html").expect(0);
    let seq = sandbox.mail("--type review.findings")[0]["seq"].take();
    let mut browser = sandbox.command(
        "chromium",
        "--headless --disable-gpu --disable-background-networking --no-first-run --dump-dom",
    );
    browser.env("PATH", std::env::var("PATH").unwrap()).env_remove("TMPDIR");
    // Chromium's own sandbox does not start as root.
    browser.args(
        (Sandbox::output(std::process::Command::new("whoami")).stdout == "root\n")
            .then_some("--no-sandbox"),
    );
    browser
        .arg("--virtual-time-budget=2000")
        .arg(format!("file://{}/page.html#m{seq}", sandbox.folder.display()));
    let dom = Sandbox::output(browser).expect(0).stdout;
    assert_has(&dom, "&lt;script&gt;marker");
    assert!(!dom.contains("<img") && !dom.contains("<script"));
    let opened =
        dom.split("<details ").find(|details| details.contains(&format!("id=\"m{seq}\""))).unwrap();
    assert_has(opened.split_once('>').unwrap().0, "open");
}
