//! `spar init --skill`: Claude Code and Codex find the skill, and its commands work from inside them.

use super::*;

/// The skill's own commands, in order.
fn commands(sandbox: &Sandbox) -> Vec<String> {
    let skill = sandbox.read("repo/.claude/skills/spar/SKILL.md").replace("\n   ", "\n");
    let blocks = skill.split("\n```").filter_map(|block| block.strip_prefix("sh\n"));
    blocks.map(|block| block.replace("RUN", "a-short-title")).collect()
}

#[test]
#[ignore = "needs the agent programs"]
fn an_agent_starts_a_run_that_outlasts_it_and_relays_a_question() {
    let scratch = Sandbox::new("");
    scratch.spar("init --skill").expect(0);
    let [start, wait, say] = <[String; 3]>::try_from(commands(&scratch)).unwrap().map(Shell);
    for (agent, flags) in
        [("claude", "--allowedTools=Bash -p"), ("codex", "exec --sandbox danger-full-access")]
    {
        let (sandbox, model) = with_model(vec![
            start.clone(),
            Prose("It has begun."),
            wait.clone(),
            say.clone(),
            wait.clone(),
            Prose("It is ready."),
        ]);
        symlink(env!("CARGO_BIN_EXE_spar"), sandbox.folder.join("bin/spar")).unwrap();
        // Codex starts a login shell, for which the system sets PATH anew.
        sandbox.write("home/.bash_profile", "PATH=$HOME/../bin\n");
        sandbox.spar("init --skill").expect(0);
        sandbox.config("gates = 'auto'\n[limits]\nrounds = 1");
        sandbox.rules(r#"task*) hold ;; review*) once review && review "$(finding)" ;;"#);
        let ask =
            || Sandbox::output(sandbox.command(agent, &format!("{flags} 'Use spar'"))).expect(0);
        ask();
        assert_has(&model.requests()[0], "- spar: ");
        sandbox.write("go", "");
        ask();
        let requests = model.requests();
        assert_has(&requests[3], "stuck");
        assert_has(&requests[5], "success");
        assert_has(sandbox.prompt(sandbox.turns().last().unwrap()), "The user's words.");
    }
}

#[test]
#[ignore = "needs the agent programs"]
fn claude_code_can_be_the_critic_of_a_run_that_claude_code_started() {
    let (sandbox, model) = with_model(vec![
        Shell("spar run ../app-1.md --gates diff --critic claude".into()),
        clean("diff", "1.txt"),
        Prose("It is ready."),
    ]);
    symlink(env!("CARGO_BIN_EXE_spar"), sandbox.folder.join("bin/spar")).unwrap();
    Sandbox::output(sandbox.command("claude", "--allowedTools=Bash -p 'Use spar'")).expect(0);
    assert_has(&model.requests()[2], "is ready on spar/app-1");
}
