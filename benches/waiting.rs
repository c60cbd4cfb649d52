//! How long `verify`, a one-round ticket and `land` take on a real project, against one plain run of its suite.
//!
//! `PROJECT` is a checkout in which the shell command `SUITE` passes. Its last commit is the change.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;

use measure::{median, seconds};
use support::Sandbox;

const RUNS: usize = 3;

fn main() {
    let (Ok(project), Ok(suite)) = (std::env::var("PROJECT"), std::env::var("SUITE")) else {
        return println!("set PROJECT and SUITE");
    };
    let mut sandbox =
        Sandbox::new("task*) git checkout -q change -- . && outcome ;; revise*) revision ;;");
    // The project's tools and their caches are the user's.
    sandbox.env.retain(|(name, _)| name == "TMPDIR");
    sandbox.env.extend(std::env::vars());
    sandbox.env.push(("XDG_STATE_HOME".into(), sandbox.folder.join("state").display().to_string()));
    sandbox.git(&format!("fetch -q {} HEAD", shlex::try_quote(&project).unwrap()));
    sandbox.git("tag change FETCH_HEAD");
    sandbox.git("reset -q --hard change~1");
    sandbox.config(&format!("[checks]\ntest = {}\nlint = ''", serde_json::json!(suite)));

    let plain = || {
        let mut command = Command::new("sh");
        command.args(["-c", &suite]).current_dir(&project).env("CI", "true");
        seconds(command)
    };
    let forget_bases = || {
        let journal =
            rusqlite::Connection::open(sandbox.repo.join(".git/spar/journal.db")).unwrap();
        journal.execute("DELETE FROM baselines", []).unwrap();
    };
    let verify = "verify main..change";
    let ticket = "run ../app-1.md --gates diff";
    let measure = |name: &str, prepare: &dyn Fn(), command: &str| {
        let once = |_| {
            prepare();
            // Each has a plain run beside it, since a machine's speed drifts.
            let plain = plain();
            let own = seconds(sandbox.spar_command(command));
            (plain, own / plain)
        };
        let (plains, ratios) = (0..RUNS).map(once).unzip();
        let starts = sandbox.mail("--type supervision.check_start");
        let checks = starts.iter().map(|mail| support::text(&mail["message"]["name"]));
        let checks = checks.collect::<Vec<_>>().join(", ");
        println!(
            "{name}: {:.2}x a plain run of {:.1} s; the last run had {checks}",
            median(ratios),
            median(plains)
        );
    };
    sandbox.spar(ticket).expect(0);
    measure("verify, with the base known", &|| {}, verify);
    measure("verify, with the base not known", &forget_bases, verify);
    measure("a ticket, with the base known", &|| {}, ticket);
    let move_base = || {
        sandbox.git("reset -q --hard change~1");
        sandbox.spar(ticket).expect(0);
        sandbox.commit("notes.md", &jiff::Timestamp::now().to_string());
    };
    measure("land, on a moved base", &move_base, "land");
}
