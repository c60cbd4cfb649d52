//! Tickets, configuration and repositories: good ones in any form, and bad ones by name.

use crate::support::*;

#[test]
fn bad_input_is_named_before_any_agent_is_paid() {
    let sandbox = Sandbox::new("");
    sandbox.write("empty.md", " \n");
    sandbox.write("huge.md", &"x".repeat(17 << 20));
    sandbox.write("typo.toml", "[limits]\ncritic_timout = '1s'");
    sandbox.write("bare.toml", "");
    sandbox.write(
        "lost.toml",
        "[agents.a]\nkind = 'command'\ncommand = ['nowhere']\n[roles]\nimplementer = 'a'",
    );
    sandbox
        .write("template.toml", "[paths]\nprompts = 'prompts'\n[agents.claude]\ncommand = ['sh']");
    sandbox.write("prompts/critic.md", "{% if %}");
    for (args, expected) in [
        ("run ../missing.md", "cannot read the ticket ../missing.md"),
        ("run ../empty.md", "../empty.md: the ticket is empty"),
        ("run ../huge.md", "larger than 16 MiB"),
        (
            "run -m x --config ../typo.toml",
            "typo.toml:2: unknown key `critic_timout`; the nearest is `critic_timeout`",
        ),
        ("run -m x --config ../bare.toml", "no agent has a role"),
        ("run -m x --config ../lost.toml", "`nowhere` was not found"),
        ("run -m x --config ../template.toml", "critic.md:1"),
        ("run -m x --critic scriptd", "the nearest is `scripted`"),
        ("run -m x --base=--all", "the base `--all` is no branch"),
        ("run -m x --gates spec", "must include diff"),
        ("run -m x --gates diff --pause-after plan", "needs the plan gate"),
        ("-C .. run -m x", "not in a git checkout"),
        ("resume", "no runs yet"),
    ] {
        assert_has(sandbox.spar(args).expect(2).stderr, expected);
    }
    sandbox.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    assert_has(sandbox.spar("run -m x").expect(2).stderr, "git does not know who you are");
    sandbox.git("switch -q --orphan empty");
    sandbox.git("config user.name Test");
    sandbox.git("config user.email test@example.invalid");
    assert_has(sandbox.spar("run -m x").expect(2).stderr, "has no commits");
    assert_eq!(sandbox.turns().len(), 0);
}

#[test]
fn a_large_windows_ticket_on_stdin_from_a_subfolder() {
    let sandbox = Sandbox::new(
        r#"task*) [ "$(grep -c '^A line of a pasted log.$' .spar/brief.md)" = 130000 ] || exit 1 ;;"#,
    );
    sandbox.commit("sub/file", "");
    sandbox.write(
        "repo/spar.toml",
        &format!("\u{feff}{}", sandbox.read("repo/spar.toml").replace('\n', "\r\n")),
    );
    let ticket = format!(
        "\u{feff}---\r\nid: BIG-1\r\n---\r\n{}",
        "A line of a pasted log.\r\n".repeat(130_000)
    );
    let mut command = sandbox.spar_command("-C sub run - --json");
    command.stdin(std::fs::File::open(sandbox.write("big.md", &ticket)).unwrap());
    assert_has(Sandbox::output(command).expect(0).stdout, r#""ticket":"BIG-1""#);
    assert!(sandbox.prompt("draft spec").len() < 10_000);
}

#[test]
fn with_no_configuration_two_different_agents_are_picked_from_path() {
    let sandbox = Sandbox::new("");
    sandbox.write("repo/spar.toml", "");
    let chosen =
        |flags: &str| sandbox.spar(&format!("run -m x --dry-run {flags}")).expect(0).stderr;
    sandbox.script("bin/codex", "exit 1");
    assert_has(chosen(""), "codex implements, and codex reviews");
    sandbox.script("bin/claude", "exit 1");
    assert_has(chosen(""), "claude implements, and codex reviews");
    assert_has(chosen("--sandbox off"), "runs any shell command as you, with no sandbox");
    assert_has(chosen("--critic claude"), "codex implements, and claude reviews");
}

#[test]
fn an_agent_s_script_is_the_user_s_copy_and_gets_its_role_s_arguments() {
    let sandbox = Sandbox::new("task*) echo 'exit 1' >wrap.sh ;;");
    sandbox
        .commit("wrap.sh", r#"echo "$*" >>"$HOME/args"; exec sh "$HOME/../agent.sh" "$HOME/..""#);
    sandbox.config(
        "[agents.own]\nkind = 'command'\ncommand = ['sh', 'wrap.sh']\n\
         args = ['all']\nwrite_args = ['writes']\nread_only_args = ['reads']",
    );
    sandbox.run("--gates diff --implementer own --critic own", 0);
    assert_eq!(sandbox.read("home/args"), "all writes\nall reads\n");
}

#[test]
fn a_flood_of_output_is_cut_and_marked() {
    let sandbox = Sandbox::new(
        r#"task*) yes "$(yes x | head -c 20000 | while read -r x; do printf %s "$x"; done)" | head -c 70000000; echo ;;"#,
    );
    sandbox.run("--gates diff", 0);
    let log = sandbox
        .read(&format!("{}/stdout.log", text(&sandbox.mail("--type task.outcome")[0]["files"])));
    assert!(log.len() < 65 << 20 && log.ends_with("[spar: log cut at 64 MiB]\n"));
}

#[test]
fn an_uncommitted_ticket_is_not_said_to_be_left_out() {
    let sandbox = Sandbox::new("");
    sandbox.write("repo/ticket.md", "Add 1.txt.");
    assert_eq!(sandbox.json("run ticket.md --gates diff", 0)["warnings"].to_string(), "[]");
}

#[test]
fn what_an_earlier_run_saw_of_the_checkout_does_not_hide_a_later_edit() {
    let sandbox = Sandbox::new("");
    let warnings = || sandbox.run("--gates diff", 0)["warnings"].to_string();
    assert_eq!([warnings(), warnings()], ["[]", "[]"]);
    sandbox.write("repo/README.md", "# Edited\n");
    assert_has(warnings(), "left out: README.md");
    sandbox.git("commit -qam Edit");
    assert_eq!(warnings(), "[]");
}
