//! The files that a ticket links to.

use std::fs;

use crate::support::*;

const LOOK: &str = r#"task*|"review diff"*) once hang && [ -e "$FOLDER/wait" ] && hang; ls .spar | grep ticket- >>"$FOLDER/seen" ;;"#;

fn with_files() -> Sandbox {
    let mut sandbox = Sandbox::new(LOOK);
    sandbox.env.push(("MY_TOKEN".into(), "made-up-value-0123456789".into()));
    sandbox.write("tickets/crash.log", "token made-up-value-0123456789\n");
    sandbox.write("tickets/.env", "A=1\n");
    sandbox.write("private.txt", "mine\n");
    fs::write(sandbox.folder.join("My Shot.png"), png()).unwrap();
    fs::File::create(sandbox.folder.join("tickets/huge.png")).unwrap().set_len(11 << 20).unwrap();
    sandbox.write(
        "tickets/app-1.md",
        "# Look\n\n![](../My Shot.png) [log](crash.log) [env](.env) [p](../private.txt) ![](huge.png) \
         ![](gone.png) ![](https://x.test/a.png) [readme](README.md) [page](https://x.test)\n",
    );
    sandbox
}

#[test]
fn both_agents_get_them_even_after_a_resume_and_the_rest_are_named() {
    let sandbox = with_files();
    sandbox.write("wait", "");
    let mut lead = sandbox.start("run ../tickets/app-1.md --gates diff");
    until("the worker", || !sandbox.read("hanging").is_empty());
    lead.kill();
    fs::remove_dir_all(sandbox.folder.join("tickets")).unwrap();
    let outcome = sandbox.json("resume", 0);
    assert_eq!(sandbox.read("seen"), "ticket-1-my-shot.png\nticket-2-crash.log\n".repeat(2));
    let warning = text(&outcome["warnings"][0]);
    for link in [
        ".env (",
        "../private.txt (",
        "huge.png (it is over",
        "gone.png (there is no",
        "x.test/a.png (",
    ] {
        assert_has(warning, link);
    }
    assert_eq!(warning.matches(" (").count(), 5, "{warning}");
    let input = &sandbox.inputs("review diff 1")[0];
    assert_eq!(
        fields(input["pictures"].as_array().unwrap(), "path"),
        [".spar/ticket-1-my-shot.png"]
    );
    assert_has(&input["prompt"], "crash.log is at .spar/ticket-2-crash.log");
    let log =
        sandbox.read(&format!("repo/.git/spar/runs/{}/ticket-2-crash.log", text(&outcome["run"])));
    assert!(log.starts_with("token ") && !log.contains("made-up"), "{log}");
}

#[test]
fn a_stranger_s_link_to_a_local_file_is_not_followed() {
    let sandbox = with_files();
    let command = r#"echo "![](../My Shot.png)""#;
    sandbox.config(&format!("[trackers.t]\npattern = 'T-1'\ncommand = '{command}'"));
    let outcome = sandbox.json("run T-1 --gates diff --sandbox off", 0);
    assert_has(&outcome["warnings"], "only your own ticket may link to a local file");
    assert_eq!(sandbox.read("seen"), "");
}
