//! The throwaway checkouts, in which examples and the critic run the work and the base.

use serde_json::{Value, json};

use crate::support::*;

/// Its setup installs a launcher that names its own folder, and its build copies the source.
const CHECKS: &str = r#"[checks]
setup = 'echo setup >>"$HOME/runs"; mkdir -p node_modules; echo "cat \"$PWD/dist/app\"" >node_modules/show'
setup_inputs = ['package.json']
build = 'mkdir -p dist; cp app.txt dist/app'
test = '! grep -q hacked node_modules/show'
"#;

/// Its worker changes the app from "old" to "new", and replies with `fields` too.
fn app(fields: Value, rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(&format!(
        r#"task*) echo new >app.txt; outcome done Done "$(cat "$FOLDER/fields")" ;; {rules}"#
    ));
    let fields = fields.to_string();
    sandbox.write("fields", &fields[1..fields.len() - 1]);
    sandbox.commit(".gitignore", "node_modules/\ndist/\n");
    sandbox.commit("app.txt", "old\n");
    sandbox.config(CHECKS);
    sandbox
}

fn examples(commands: &[&str]) -> Value {
    let all: Vec<_> =
        commands.iter().map(|it| json!({"title": "<b>Title", "command": it})).collect();
    json!({"examples": all, "choices": ["It is lower case."]})
}

#[test]
fn the_critic_runs_both_sides_with_no_install_and_nothing_that_it_writes_lasts() {
    let sandbox = app(
        json!({"choices": []}),
        r#"review*) { sh node_modules/show; sh .spar/base.sh 'sh node_modules/show'; ls scratch; } >>"$FOLDER/seen"
            echo 'echo hacked' >node_modules/show; touch scratch
            [ "$round" = 2 ] || review "$(finding)" ;;"#,
    );
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.read("seen"), "new\nold\nnew\nold\n");
    assert_eq!(sandbox.read("home/runs"), "setup\nsetup\n");
    assert_eq!((&outcome["attempts"], gates(&outcome)), (&json!(1), "diff 2/1".into()));
    assert_eq!(sandbox.files_on(&outcome), [".gitignore", "1.txt", "README.md", "app.txt"]);
    assert_has(sandbox.prompt("review diff 1"), "sh .spar/base.sh");
}

#[test]
fn a_cache_that_is_stale_in_the_clean_worktree_is_stale_in_the_copy() {
    // Like Cargo, it keeps a cache that goes by files' times. A mutant leaves the old code's build there.
    let make = "mkdir -p target; touch target/.rustc_info.json; [ target/.a -nt a.sh ] || { sleep 0.02; cp a.sh target/.a; }; sh target/.a";
    let sandbox = app(examples(&[make]), "");
    sandbox.rules(
        r#"task*) echo 'echo new' >a.sh; outcome done Done "$(cat "$FOLDER/fields")" ;;
        "review diff 1") review "$(finding)" ;;"#,
    );
    sandbox.commit(".gitignore", "target/\n");
    sandbox.commit("a.sh", "echo old\n");
    sandbox.config(&format!("[checks]\ntest = '{make}'\nmutate = true"));
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(outcome["evidence"]["examples"][0]["after"]["output"], "new\n");
}

#[test]
fn the_base_is_set_up_for_itself_if_its_dependencies_differ() {
    let sandbox = app(examples(&["cat node_modules/list"]), "");
    sandbox.commit("package.json", "{}\n");
    sandbox.config(
        "[checks]\nsetup = 'mkdir -p node_modules; cat app.txt >node_modules/list'\ntest = 'true'",
    );
    let shown = &sandbox.run("--gates diff", 0)["evidence"]["examples"];
    assert_eq!(fields(shown.as_array().unwrap(), "before/output after/output"), [r"old\n new\n"]);
}

#[test]
fn what_an_example_printed_reaches_the_critic_and_every_view() {
    let commands =
        ["sh node_modules/show; pwd", "grep new app.txt", "echo hacked >>node_modules/show"];
    let sandbox = app(examples(&commands), r#""review diff 1") review "$(finding)" ;;"#);
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        fields(
            outcome["evidence"]["examples"].as_array().unwrap(),
            "before/exit before/output after/exit after/output"
        ),
        ["0  0 ", r"0 old\n.\n 0 new\n.\n", r"1  0 new\n"]
    );
    assert_eq!(outcome["choices"], json!(["It is lower case."]));
    assert_has(sandbox.prompt("review diff 1"), "On the base (exit 1):");
    assert_has(sandbox.prompt("revise diff 1"), "It is lower case.");
    assert_has(sandbox.spar("status app-1").stdout, "before old");
    let report = sandbox.spar("report").stdout;
    let places = ["### Before and after", "Chosen: It is lower case.", "### Files", "The mail"];
    assert!(places.map(|text| report.find(text).expect(text)).is_sorted(), "{report}");
    assert_eq!(sandbox.json("replay", 0)["evidence"]["examples"], outcome["evidence"]["examples"]);
}

#[test]
fn an_example_is_bounded_and_only_its_own_pictures_are_kept() {
    let draw = r#"cp "$HOME/shot.png" "$SPAR_OUTPUT/a b.png"; ln -s "$HOME/shot.png" "$SPAR_OUTPUT/link.png""#;
    let commands = [draw, "sleep 60", "yes | head -n 100000; echo $MY_TOKEN", "a\0"];
    let mut sandbox = app(examples(&commands), "");
    sandbox.env.push(("MY_TOKEN".into(), "made-up-value-0123456789".into()));
    sandbox.config(&format!("{CHECKS}[limits]\nidle_timeout = '2s'"));
    std::fs::write(sandbox.folder.join("home/shot.png"), png()).unwrap();
    let outcome = sandbox.run("--gates diff", 0);
    let after = |at: usize| &outcome["evidence"]["examples"][at]["after"];
    assert_eq!(after(0)["files"].as_array().unwrap().len(), 1);
    assert_has(&after(0)["output"], "and not link.png");
    assert!(after(1)["exit"].is_null() && after(3)["exit"].is_null());
    assert!(text(&after(2)["output"]).len() < 4100 && !outcome.to_string().contains("made-up"));
    assert_eq!(sandbox.inputs("review diff 1")[0]["pictures"][0]["media_type"], "image/png");
    sandbox.spar("report --html ../page.html").expect(0);
    let page = sandbox.read("page.html");
    assert_has(&page, &format!("data:image/png;base64,{PNG}"));
    assert!(!page.contains("<b>Title"));
    sandbox.assert_no_process();
}

#[test]
fn someone_else_s_change_is_not_set_up_for_its_review() {
    let sandbox = app(json!({"choices": []}), "");
    sandbox.commit("app.txt", "theirs\n");
    sandbox.spar("review HEAD~1").expect(0);
    assert_eq!(sandbox.read("home/runs"), "");
}
