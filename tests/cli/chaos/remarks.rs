//! Remarks at random times, among the faults: each is acted on once, and the last review has them all.

use super::*;

const WISHES: usize = 4;
/// A writing agent copies each remark that it is to act on into what it writes.
const COPIES: &str = r#"*) sleep 0.03
    wishes=$(printf '%s' "$input" | grep -o '\(Do so in this turn:\|## Remark [0-9]\\n\)\(\\n *`*\\n *wish [0-9]\\n *`*\)*' | grep -o 'wish [0-9]')
    case $turn in
    "draft spec") echo "Spec $wishes" >"$artifact"; outcome ;;
    "draft plan") { cat "$FOLDER/plan.md"; echo "$wishes"; } >"$artifact"; outcome ;;
    "revise diff"*) echo "$wishes" >>1.txt ;;
    revise*) echo "$wishes" >>"$artifact" ;;
    task*) echo "$wishes" >>"$task.txt" ;;
    esac ;;"#;

fn has_heard(sandbox: &Sandbox, wish: &str) -> bool {
    sandbox.mail("--type supervision.remark").iter().any(|mail| mail["message"]["text"] == wish)
}

impl Chaos<'_> {
    /// `spar say` may become the lead, and be struck like one. Whoever sees it die says the same again.
    fn talk(&mut self) -> (Sandbox, Value) {
        let sandbox = sandbox();
        sandbox.rules(COPIES);
        let mut leads = vec![sandbox.start("run ../app-1.md --json")];
        until("the run", || sandbox.json("status", 0)[0].is_object());
        for wish in (0..WISHES).map(|number| format!("wish {number}")) {
            while !has_heard(&sandbox, &wish) {
                std::thread::sleep(self.calm.duration.mul_f64(self.random.f64() * 0.4));
                let now = if self.random.bool() { "--now" } else { "" };
                let mut say = sandbox.start(&format!("say {now} -m '{wish}' --json"));
                std::thread::sleep(Duration::from_millis(self.random.u64(..100)));
                leads.retain_mut(|lead| lead.code().is_none());
                if self.random.bool() {
                    self.strike(&sandbox, leads.first().unwrap_or(&say), "among remarks");
                    for lead in leads.iter().chain([&say]) {
                        lead.signal(SIGCONT);
                    }
                }
                until("the remark", || say.code().is_some() || has_heard(&sandbox, &wish));
                leads.push(say);
            }
        }
        for mut lead in leads {
            assert!([0, -1].contains(&lead.wait()), "{}", sandbox.spar("tail").stdout);
        }
        let outcome = sandbox.json("resume", 0);
        (sandbox, outcome)
    }
}

#[test]
fn no_remark_is_lost_or_acted_on_twice() {
    let calm = Calm::of(Scenario::Ticket);
    let tally = Mutex::default();
    let random = Rng::with_seed(setting("SPAR_CHAOS_SEED", 1));
    let mut chaos = Chaos { random, calm: &calm, tally: &tally };
    for _ in 0..setting("SPAR_CHAOS_FAULTS", 10).div_ceil(5) {
        let (sandbox, outcome) = chaos.talk();
        let documents = ["spec", "plan"]
            .map(|name| sandbox.read(&format!("{}/.spar/{name}.md", text(&outcome["worktree"]))));
        let written = documents.concat() + &sandbox.git("diff main spar/app-1");
        let last = sandbox.turns().pop().unwrap();
        assert_has(&last, "review diff");
        for wish in (0..WISHES).map(|number| format!("wish {number}")) {
            assert_eq!(
                written.matches(&wish).count(),
                1,
                "{wish}\n{}",
                sandbox.spar("tail").stdout
            );
            assert_has(sandbox.prompt(&last), &wish);
        }
        sandbox.assert_no_process();
    }
}
