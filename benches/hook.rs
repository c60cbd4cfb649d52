//! How long `spar hook` keeps an agent that has changed nothing, in a repository of 2,000 files.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use measure::{age_checkout, median, seconds};
use support::Sandbox;

fn main() {
    let sandbox = Sandbox::new("");
    for number in 0..2000 {
        let text = format!("# File {number}\n").repeat(300);
        sandbox.write(&format!("repo/src/{}/{number}.py", number % 50), &text);
    }
    sandbox.sh("git add .; git commit -qm Files");
    age_checkout(&sandbox);
    let time = |event| 1000.0 * seconds(sandbox.hook_command(event, ""));
    let stops = || median([(); 21].map(|()| time("Stop")).into());
    println!("the start of a chat: {:.0} ms", time("SessionStart"));
    println!("a stop with no change: {:.0} ms", stops());
    sandbox.sh("echo More >>README.md; echo New >NEW.md");
    println!("a stop after a change, with `true` for tests: {:.0} ms", time("Stop"));
    println!("a stop with no change since that: {:.0} ms", stops());
}
