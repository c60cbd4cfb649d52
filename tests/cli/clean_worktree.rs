//! A pass rests on the branch alone, in a worktree and an environment of the checks' own.

use serde_json::json;

use crate::support::*;

const IDLE: &str = "revise*) revision ;;";

/// The worker runs `work`, and the implementer changes nothing.
fn with_work(work: &str, config: &str) -> Sandbox {
    let sandbox = Sandbox::new(&format!("task*) {work} ;; {IDLE}"));
    sandbox.commit(".gitignore", "node_modules/\ndist/\n.env\n");
    sandbox.config(config);
    sandbox
}

#[test]
fn nothing_that_an_agent_or_an_earlier_check_left_can_help() {
    for (work, need) in [
        ("echo new >node_modules/dep", "grep -q new node_modules/dep"),
        ("echo B=2 >>.env", "grep -q B= .env"),
        ("mkdir uploads", "test -d uploads"),
        (":", "test -f dist/from-the-base"),
        (":", "grep -q C= .env"),
    ] {
        let sandbox = with_work(
            work,
            &format!(
                "[checks]\nsetup = 'mkdir -p node_modules dist; echo old >node_modules/dep'\nsetup_inputs = []\n\
             test = 'if [ -f 1.txt ]; then {need}; else touch dist/from-the-base; echo C=3 >>.env; fi'\n\
             [paths]\ncopy = ['.env']"
            ),
        );
        sandbox.write("repo/.env", "A=1\n");
        assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed: test");
    }
}

#[test]
fn what_setup_or_the_build_made_of_an_earlier_tree_is_gone() {
    for key in ["setup", "build"] {
        let sandbox = with_work(
            "rm src/b",
            &format!("[checks]\n{key} = 'mkdir -p dist; cp src/* dist'\ntest = 'test -f dist/b'"),
        );
        for path in &["src/a", "src/b"] {
            sandbox.commit(path, "");
        }
        assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed: test");
    }
}

#[test]
fn dependencies_follow_the_branch_and_setup_runs_only_when_its_inputs_change() {
    let config = |test| {
        format!(
            "[checks]\nsetup = 'echo ${{PWD##*/}} >>\"$HOME/setups\"; mkdir -p node_modules; touch node_modules/$(cat deps.lock)'\n\
         setup_inputs = ['*.lock']\ntest = '{test}'"
        )
    };
    for (work, test, code, setups) in [
        (":", "test -f node_modules/a", 0, "check work"),
        ("echo b >deps.lock", "test -f node_modules/$(cat deps.lock)", 0, "check work work check"),
        ("echo b >deps.lock", "test -f node_modules/a", 1, "check work work check"),
    ] {
        let sandbox = with_work(work, &config(test));
        sandbox.commit("deps.lock", "a\n");
        sandbox.run("--gates diff", code);
        assert_eq!(sandbox.read("home/setups").trim().replace('\n', " "), setups);
    }
}

#[test]
fn a_setup_that_cannot_be_repeated_gets_a_clean_worktree() {
    let sandbox =
        with_work(":", "[checks]\nsetup = 'mkdir node_modules'\ntest = 'test -d node_modules'");
    assert_eq!(sandbox.run("--gates diff", 0)["warnings"], json!([]));
}

#[test]
fn an_empty_folder_that_setup_made_stays_although_git_does_not_ignore_it() {
    let sandbox =
        with_work(":", "[checks]\nsetup = 'mkdir out'\nsetup_inputs = []\ntest = 'test -d out'");
    sandbox.run("--gates diff", 0);
}

#[test]
fn work_that_breaks_setup_goes_back_to_the_implementer() {
    let sandbox = Sandbox::new("task*) echo bad >deps.lock ;; revise*) echo good >deps.lock ;;");
    sandbox.config("[checks]\nsetup = '! grep -qs bad deps.lock'\ntest = 'true'");
    sandbox.run("--gates diff", 0);
    assert_has(sandbox.prompt("revise diff 1"), "At: lead: setup");
}

#[test]
fn variables_that_point_at_the_checkout_point_at_each_worktree() {
    let note = r#"echo "$LIBS|${CARGO_TARGET_DIR#"$PWD"}|${CI-}" | grep -F "$PWD/lib:/usr/lib" >>"$HOME/seen""#;
    let mut sandbox = with_work(note, &format!("[checks]\ntest = '''{note}'''"));
    sandbox.commit("lib/a", "");
    sandbox.env.push(("LIBS".into(), format!("{}/lib:/usr/lib", sandbox.repo.display())));
    sandbox
        .env
        .push(("CARGO_TARGET_DIR".into(), sandbox.folder.join("shared").display().to_string()));
    sandbox.run("--gates diff", 0);
    let seen = sandbox.read("home/seen");
    let ends: Vec<_> = seen.lines().filter_map(|line| Some(line.split_once('|')?.1)).collect();
    assert_eq!(ends, ["/.spar/target|true", "/.spar/target|", "/.spar/target|true"]);
}

#[test]
fn the_canary_names_just_the_source_that_no_check_loads() {
    for (work, exercised, unloaded, linted_only) in [
        ("echo true >>a.sh", json!(true), json!([]), json!([])),
        (
            "echo true >b.sh; printf '#!/bin/sh\\ntrue\\n' >tool",
            json!(false),
            json!(["b.sh", "tool"]),
            json!([]),
        ),
        ("echo true >>a.sh; echo true >b.sh", json!(true), json!(["b.sh"]), json!([])),
        ("echo true >>c.sh", json!(true), json!([]), json!(["c.sh"])),
        (
            "mkdir docs; echo true >docs/conf.sh; echo true >b_test.sh; echo {} >b.json",
            json!(null),
            json!([]),
            json!([]),
        ),
    ] {
        let sandbox = with_work(work, "[checks]\ntest = 'sh a.sh'\nlint = 'sh -n c.sh'");
        for path in &["a.sh", "c.sh"] {
            sandbox.commit(path, ":\n");
        }
        let outcome = sandbox.run("--gates diff", 0);
        let evidence = &outcome["evidence"];
        assert_eq!(
            [&evidence["exercised"], &evidence["unloaded"], &evidence["linted_only"]],
            [&exercised, &unloaded, &linted_only]
        );
        let told = [
            sandbox.prompt("review diff 1"),
            outcome["warnings"].to_string(),
            sandbox.spar("report").stdout,
        ];
        assert_eq!(told.map(|text| text.contains("No check loads")), [unloaded != json!([]); 3]);
    }
}

#[test]
fn a_proof_that_never_loads_the_change_refutes_nothing() {
    for (proof, expected) in [("true", "diff 2/1"), ("sh a.sh", "diff 1/0")] {
        let claim = format!(r#"'"proof": {{"path": "b_test.sh", "content": "{proof}"}}'"#);
        let sandbox = Sandbox::new(&format!(
            r#"task*) echo : >>a.sh ;; "review diff 1") review "$(finding high 90 Wrong a.sh:1 {claim})" ;;"#
        ));
        sandbox.config("[checks]\ntest = 'for t in *_test.sh; do sh $t || exit 1; done'");
        sandbox.commit("a.sh", ":\n");
        sandbox.commit("a_test.sh", "sh a.sh\n");
        assert_eq!(gates(&sandbox.run("--gates diff", 0)), expected);
    }
}

#[test]
fn what_a_check_rewrites_is_committed_checked_and_reviewed() {
    let fix = "grep -q untidy a || exit 0; echo tidy >a";
    for lint in [fix.to_owned(), format!("{fix}; exit 1")] {
        let sandbox = with_work("echo untidy >a", &format!("[checks]\nlint = '{lint}'"));
        let outcome = sandbox.run("--gates diff", 0);
        assert_eq!((sandbox.git("show spar/app-1:a").as_str(), sandbox.turns().len()), ("tidy", 2));
        assert_has(sandbox.prompt("review diff 1"), "+tidy");
        assert_has(&outcome["warnings"], "The checks rewrote files, and that was committed: a.");
    }
    let sandbox = with_work(
        "echo untidy >a",
        &format!("[checks]\ntest = '! grep -qsx tidy a'\nlint = '{fix}'"),
    );
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed: test");
}

#[test]
fn rewriting_that_never_ends_stops_the_run_and_buys_no_turn() {
    let sandbox = with_work(":", "[checks]\nlint = '[ ! -f 1.txt ] || echo >>1.txt'");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "the checks rewrite 1.txt on every run");
    assert_eq!(sandbox.turns(), ["task 1"]);

    let sandbox = with_work(":", "[checks]\nlint = '[ ! -f 1.txt ] || echo lint >1.txt'");
    sandbox.script("repo/.git/hooks/pre-commit", "echo hook >1.txt; git add 1.txt");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "keep undoing each other");
    assert_eq!(sandbox.turns(), ["task 1"]);
}

#[test]
fn a_batch_s_hidden_check_gets_the_build_of_its_own_tree() {
    let sandbox = with_work(
        "mkdir -p dist; touch dist/by-hand",
        "[checks]\nbuild = 'mkdir -p dist; cp *.* dist'",
    );
    let verified = |command| {
        sandbox
            .write("batch.toml", &format!("[[tickets]]\nfile = 'app-1.md'\nverify = '{command}'"));
        let line = sandbox.spar("batch ../batch.toml --gates diff --json").stdout;
        serde_json::from_str::<serde_json::Value>(&line).unwrap()["verified"].take()
    };
    assert_eq!([verified("test -f dist/1.txt"), verified("test -f dist/by-hand")], [true, false]);
}

#[test]
fn what_a_build_put_among_the_dependencies_is_gone() {
    let sandbox = with_work(
        "rm src/b",
        "[checks]\nsetup = 'mkdir -p node_modules/dep'\n\
         build = 'mkdir -p node_modules/own; cp src/* node_modules/own'\ntest = 'test -f node_modules/own/b'",
    );
    for path in &["src/a", "src/b"] {
        sandbox.commit(path, "");
    }
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed: test");
}

#[test]
fn a_package_of_the_project_s_own_is_copied_again() {
    let sandbox = with_work(
        "echo bad >libs/a/code",
        "[checks]\nsetup = '[ -d node_modules/a ] || { mkdir node_modules; cp -r libs/a node_modules; }'\n\
         test = '! grep bad node_modules/a/code'",
    );
    sandbox.commit("libs/a/code", "good\n");
    sandbox.commit("yarn.lock", "\"a@file:libs/a\":\n");
    assert_has(&sandbox.run("--gates diff", 1)["reason"], "quality-check failed: test");
}

#[test]
fn the_checks_see_what_setup_does_to_tracked_files_and_the_branch_does_not() {
    for inputs in ["", "setup_inputs = []"] {
        for (work, code) in [("echo bad >schema", 1), ("echo better >schema", 0)] {
            let checks = "[checks]\nsetup = 'cp schema made'\ntest = '! grep bad made'";
            let sandbox = with_work(work, &format!("{checks}\n{inputs}"));
            for path in &["schema", "made"] {
                sandbox.commit(path, path);
            }
            sandbox.run("--gates diff", code);
            assert_eq!(sandbox.git("show spar/app-1:made"), "made");
        }
    }
}

#[test]
fn a_generator_s_new_file_is_committed_with_the_one_that_names_it() {
    let sandbox = with_work(
        "echo cart >names",
        "checks.build = 'for name in $(cat names); do touch $name.sh litter.sh; echo \". ./$name.sh\"; done >all.sh'",
    );
    for path in &["names", "all.sh"] {
        sandbox.commit(path, "");
    }
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "1.txt\nall.sh\ncart.sh\nnames");
}

#[test]
fn a_protected_file_that_a_check_rewrites_is_left_as_it_was() {
    let sandbox = with_work(":", "checks.lint = 'echo tidy >AGENTS.md'");
    sandbox.commit("AGENTS.md", "untidy\n");
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        (&outcome["evidence"]["unstable"], sandbox.turns().len()),
        (&json!(["AGENTS.md"]), 2)
    );
}

#[test]
fn the_canary_finds_an_unloaded_file_among_many_or_says_that_it_could_not() {
    for (count, field) in [(6, "unloaded"), (30, "undecided")] {
        let names: Vec<_> = (0..count).map(|number| format!("a{number}.sh")).collect();
        let sandbox = with_work(
            &format!("for one in {} z.sh; do echo true >$one; done", names.join(" ")),
            "checks.test = 'for one in a*.sh; do [ ! -f $one ] || sh $one || exit; done'",
        );
        assert_has(&sandbox.run("--gates diff", 0)["evidence"][field], "z.sh");
        assert_has(sandbox.prompt("review diff 1"), "z.sh");
    }
}

#[test]
fn a_build_that_fails_on_broken_source_does_not_speak_for_a_proof() {
    for (proof, expected) in [("true", "diff 2/1"), ("sh dist/a.sh", "diff 1/0")] {
        let claim = format!(r#"'"proof": {{"path": "b_test.sh", "content": "{proof}"}}'"#);
        let sandbox = with_work(
            "echo : >>a.sh",
            "[checks]\nbuild = 'sh -n a.sh && mkdir dist && cp a.sh dist'\n\
            test = 'for t in *_test.sh; do sh $t || exit 1; done'",
        );
        sandbox.rules(&format!(
            r#"task*) echo : >>a.sh ;; "review diff 1") review "$(finding high 90 Wrong a.sh:1 {claim})" ;;"#
        ));
        for path in &["a.sh", "a_test.sh"] {
            sandbox.commit(path, ":\n");
        }
        assert_eq!(gates(&sandbox.run("--gates diff", 0)), expected);
    }
}

#[test]
fn a_refutation_does_not_outlast_the_checks_that_made_it() {
    let claim =
        r#"'"proof": {"path": "b_test.sh", "content": "sh a.sh && [ -z \"$STRICT\" -o -f fix ]"}'"#;
    let sandbox = Sandbox::new(&format!(
        r#"task*) echo : >>a.sh ;; "review diff 1") review "$(finding high 90 Wrong a.sh:1 {claim}), $(finding)" ;;
           "review diff 2") once && hang ;; "revise diff 2") touch fix ;;"#
    ));
    let test = "for t in *_test.sh; do sh $t || exit 1; done";
    sandbox.config(&format!("checks.test = '{test}'"));
    for path in &["a.sh", "a_test.sh"] {
        sandbox.commit(path, ":\n");
    }
    sandbox.start_and_hang("--gates diff").kill();
    sandbox.config(&format!("checks.test = 'export STRICT=1; {test}'"));
    let outcome = sandbox.json("resume --reload", 0);
    assert_eq!(sandbox.turns()[4..], ["review diff 2", "revise diff 2", "review diff 3"]);
    assert!(sandbox.files_on(&outcome).contains(&"b_test.sh".into()));
}
