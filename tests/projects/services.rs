//! The manual's recipes for PostgreSQL and Redis, with the real servers, in each sandbox.

use crate::*;

const SUITE: &str = r#"psql -X "$DATABASE_URL" -c 'create table users (id int)'
[ "$(redis-cli -u "$REDIS_URL" incr visits)" = 1 ]"#;

fn recipe(name: &str) -> String {
    let manual = include_str!("../../docs/reference/checks.md");
    let start = manual.find(&format!("[services.{name}]")).expect(name);
    manual[start..].split("```").next().unwrap().into()
}

#[test]
#[ignore = "needs PostgreSQL, Redis and bubblewrap"]
fn each_writer_and_each_run_of_the_checks_has_an_empty_database() {
    for (mode, tool) in
        [("light", "bwrap"), ("light", "unshare"), ("checks", "bwrap"), ("all", "bwrap")]
    {
        let tools = "initdb postgres pg_isready psql redis-server redis-cli unshare";
        let sandbox = project(tools, &[("suite.sh", SUITE)]);
        // Without bubblewrap, Landlock confines.
        let _ = std::fs::remove_file(sandbox.folder.join("bin/bwrap"));
        (tool == "bwrap").then(|| sandbox.link(tool));
        let agent = json!(["sh", sandbox.folder.join("agent.sh"), sandbox.folder]);
        let config = format!(
            "[agents.scripted]\nkind = 'command'\ncommand = {agent}\nstate = ['..']\n\
             [roles]\nimplementer = 'scripted'\ncritic = 'scripted'\n[review]\npanel = 'never'\n\
             [sandbox]\nmode = '{mode}'\n[checks]\ntest = 'sh -e suite.sh'\n{}{}",
            recipe("postgres"),
            recipe("redis")
        );
        sandbox.write("repo/spar.toml", &config);
        sandbox.write("work.sh", "sh -e suite.sh; echo More >>README.md");
        // PostgreSQL refuses root, so spar runs as another user, in a namespace of its own.
        let mut command = sandbox.command("unshare", "--map-user=65534 --map-group=65534");
        command.arg(env!("CARGO_BIN_EXE_spar")).args([
            "run",
            "../app-1.md",
            "--gates=diff",
            "--json",
        ]);
        let outcome: Value =
            serde_json::from_str(&Sandbox::output(command).expect(0).stdout).unwrap();
        assert_eq!(
            [&outcome["sandbox"], &outcome["evidence"]["flaky"]],
            [&json!(mode), &json!([])]
        );
        assert_eq!(sandbox.turns().len(), 2);
        sandbox.assert_no_process();
    }
}
