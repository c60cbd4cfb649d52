//! Worktrees that outlast their runs.

use std::{fs, path::Path};

use serde_json::Value;

use crate::support::*;

const CHECKS: &str = "[checks]\nsetup = 'echo >>\"$HOME/setups\"; mkdir -p deps; cat deps.lock >deps/lib'\n\
                      setup_inputs = ['deps.lock']\ntest = 'echo >>\"$HOME/suites\"; grep -q sound deps/lib'";

fn project(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.commit(".gitignore", "deps/\n*.local\n");
    sandbox.commit("deps.lock", "sound 1\n");
    sandbox.config(CHECKS);
    sandbox
}

#[track_caller]
fn ticket(sandbox: &Sandbox, name: &str, flags: &str, code: i32) -> Value {
    sandbox.write(&format!("{name}.md"), &format!("Do {name}."));
    sandbox.json(&format!("run ../{name}.md {flags}"), code)
}

/// How often setup and the suite have run.
fn counts(sandbox: &Sandbox) -> [usize; 2] {
    ["home/setups", "home/suites"].map(|name| sandbox.read(name).len())
}

fn pool(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("clean -n", 0)["pool"].as_array().unwrap().clone()
}

#[test]
fn a_later_ticket_needs_no_setup_and_one_run_of_the_suite_until_the_lock_file_changes() {
    let sandbox =
        project(r#"task*) echo "$PWD" >>"$HOME/places"; echo x >"$ticket.txt"; outcome ;;"#);
    ticket(&sandbox, "a", "--gates auto", 0);
    assert_eq!(counts(&sandbox), [2, 2]);
    let second = ticket(&sandbox, "b", "--gates auto", 0);
    assert_eq!((counts(&sandbox), &second["warnings"]), ([2, 3], &serde_json::json!([])));
    assert_eq!(sandbox.files_on(&second), [".gitignore", "README.md", "b.txt", "deps.lock"]);
    // The merged tree has been checked already.
    sandbox.git("merge -q spar/b");
    ticket(&sandbox, "c", "--gates auto", 0);
    assert_eq!(counts(&sandbox), [2, 4]);
    sandbox.commit("deps.lock", "sound 2\n");
    ticket(&sandbox, "d", "--gates auto", 0);
    assert_eq!(counts(&sandbox), [4, 6]);
    let places = sandbox.read("home/places");
    assert_eq!(places.lines().collect::<std::collections::BTreeSet<_>>().len(), 1, "{places}");
}

#[test]
fn nothing_of_one_run_reaches_the_next_and_its_own_files_stay_where_its_outcome_says() {
    let sandbox = project(
        r#"task*) [ "$ticket" = a ] && echo mine >note.local && echo report >.spar/report-1.md
                  [ "$ticket" = b ] && ls . .spar >"$HOME/worker-saw" ;;
           "review diff"*) [ "$ticket" = a ] && touch critic.local
                  [ "$ticket" = b ] && ls . .spar >"$HOME/critic-saw" ;;"#,
    );
    let first = ticket(&sandbox, "a", "", 0);
    let shown = Path::new(text(&first["worktree"]));
    assert!(shown.join("1.txt").exists());
    let second = ticket(&sandbox, "b", "--gates diff", 0);
    for saw in ["home/worker-saw", "home/critic-saw"].map(|name| sandbox.read(name)) {
        assert!(
            saw.contains("brief.md")
                && !saw.contains("local")
                && !saw.contains("spec")
                && !saw.contains("report"),
            "{saw}"
        );
    }
    let read = |outcome: &Value, name| {
        fs::read_to_string(Path::new(text(&outcome["worktree"])).join(name)).unwrap()
    };
    assert_eq!(
        [".spar/spec.md", "note.local"].map(|name| read(&first, name)),
        ["# Spec\n", "mine\n"]
    );
    assert_has(read(&first, ".spar/brief.md"), "Do a.");
    assert_has(read(&second, ".spar/brief.md"), "Do b.");
    assert_eq!(pool(&sandbox).len(), 1);
}

#[test]
fn what_an_agent_or_its_tests_did_to_the_dependencies_is_not_inherited() {
    let sandbox =
        project(r#"task*) cat deps/lib >"$HOME/saw"; echo "sound, by the agent" >deps/lib ;;"#);
    sandbox.config(&CHECKS.replace(
        "; grep -q sound deps/lib",
        "; cat deps/lib >\"$HOME/judged\"; test ! -f 1.txt || echo patched >>deps/lib",
    ));
    for name in ["a", "b"] {
        ticket(&sandbox, name, "--gates diff", 0);
        assert_eq!(["home/saw", "home/judged"].map(|name| sandbox.read(name)), ["sound 1\n"; 2]);
    }
}

#[test]
fn another_environment_or_another_copied_file_means_a_new_setup() {
    let mut sandbox = project("");
    sandbox.write("repo/env.local", "A=1");
    sandbox.config(&format!("{CHECKS}\n[paths]\ncopy = ['env.local']"));
    ticket(&sandbox, "a", "--gates diff", 0);
    ticket(&sandbox, "b", "--gates diff", 0);
    assert_eq!(counts(&sandbox)[0], 2);
    sandbox.write("repo/env.local", "A=2");
    ticket(&sandbox, "c", "--gates diff", 0);
    sandbox.env.push(("NODE_ENV".into(), "production".into()));
    ticket(&sandbox, "d", "--gates diff", 0);
    assert_eq!(counts(&sandbox)[0], 6);
}

#[test]
fn a_paused_or_killed_run_keeps_its_worktrees_and_so_does_one_that_a_person_has_edited() {
    let sandbox = project(r#"task*) [ "$ticket" = app-1 ] && once && hang ;;"#);
    let edited = ticket(&sandbox, "edited", "--gates diff", 0);
    let mine = Path::new(text(&edited["worktree"])).join("README.md");
    fs::write(&mine, "Mine").unwrap();
    ticket(&sandbox, "paused", "--pause-after spec", 130);
    sandbox.start_and_hang("--gates diff").kill();
    ticket(&sandbox, "last", "--gates diff", 0);
    let kept = ["its run has not ended"; 2];
    assert_eq!(fields(&pool(&sandbox), "kept"), [&kept[..], &["null"]].concat());
    sandbox.spar("clean --yes").expect(0);
    assert_eq!(
        (fields(&pool(&sandbox), "kept"), fs::read_to_string(mine).unwrap()),
        (kept.map(String::from).into(), "Mine".into())
    );
    sandbox.json("resume paused", 0);
    sandbox.json("resume app-1", 0);
}

#[test]
fn a_stuck_run_goes_on_after_another_has_taken_its_worktrees() {
    let sandbox = project(
        r#""review diff"*) [ "$ticket" = stuck ] && [ ! -f "$HOME/ok" ] && review "$(finding)" ;;"#,
    );
    let stuck = ticket(&sandbox, "stuck", "", 1);
    ticket(&sandbox, "other", "--gates diff", 0);
    let spec = Path::new(text(&stuck["worktree"])).join(".spar/spec.md");
    fs::write(&spec, "# Better spec\n").unwrap();
    sandbox.write("home/ok", "");
    let done = sandbox.json("resume stuck", 0);
    assert_has(sandbox.prompt("review spec 2"), "# Better spec");
    assert_eq!(
        (&done["worktree"], &done["warnings"]),
        (&stuck["worktree"], &serde_json::json!([]))
    );
    assert_eq!(
        (fs::read_to_string(spec).unwrap(), pool(&sandbox).len()),
        ("# Better spec\n".into(), 1)
    );
}

#[test]
fn leads_at_once_never_share_a_set_and_the_pool_shrinks_to_its_limit() {
    let sandbox = project(
        r#"task*) echo "$PWD" >"$HOME/at-$ticket"
                  until [ -f "$HOME/at-t0" ] && [ -f "$HOME/at-t1" ] && [ -f "$HOME/at-t2" ]; do sleep 0.01; done ;;"#,
    );
    sandbox.config(&format!("{CHECKS}\n[limits]\npool = 1"));
    sandbox.tickets(3);
    let mut leads =
        [0, 1, 2].map(|number| sandbox.start(&format!("run ../tickets/t{number}.md --gates diff")));
    assert_eq!(leads.each_mut().map(Lead::wait), [0; 3]);
    let places = [0, 1, 2].map(|number| sandbox.read(&format!("home/at-t{number}")));
    assert_eq!(std::collections::BTreeSet::from(places).len(), 3);
    let sets = pool(&sandbox);
    assert!(sets.len() == 1 && sets[0]["bytes"].as_u64() > Some(0), "{sets:?}");
    assert_has(sandbox.spar("clean --yes").expect(0).stdout, " KiB");
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
    assert_eq!(
        fs::read_dir(sandbox.folder.join("home/.local/state/spar/worktrees")).unwrap().count(),
        0
    );
}

#[test]
fn with_no_pool_a_run_has_worktrees_of_its_own() {
    let sandbox = project("");
    sandbox.config(&format!("{CHECKS}\n[limits]\npool = 0"));
    let outcomes = ["a", "b"].map(|name| ticket(&sandbox, name, "--gates diff", 0));
    assert!(
        outcomes.iter().all(|outcome| Path::new(text(&outcome["worktree"])).join("1.txt").exists())
    );
    assert_eq!((pool(&sandbox).len(), sandbox.git("worktree list").lines().count()), (0, 1));
}

#[test]
fn a_refused_run_leaves_a_warm_pool_warm_and_lets_go_of_its_branch() {
    let sandbox = project("");
    ticket(&sandbox, "a", "--gates diff", 0);
    sandbox.config(&CHECKS.replace("grep -q sound", "grep -q other"));
    sandbox.spar("run ../app-1.md --gates diff").expect(2);
    sandbox.config(CHECKS);
    assert_eq!(sandbox.run("--gates diff", 0)["branch"], "spar/app-1");
    assert_eq!(counts(&sandbox)[0], 2);
}

#[test]
fn detected_setup_is_left_out_unless_a_script_could_read_the_source() {
    for (scripts, setups) in [(r#""prepare": "husky""#, 2), (r#""prepare": "tsc""#, 4)] {
        let sandbox = Sandbox::new("");
        sandbox.script("bin/npm", r#"[ "$1" != ci ] || { echo >>"$HOME/setups"; mkdir -p node_modules/a; touch node_modules/a/b; }"#);
        sandbox.commit("package.json", &format!(r#"{{"scripts": {{"test": "cat", {scripts}}}}}"#));
        sandbox.commit("package-lock.json", "{}");
        sandbox.commit(".gitignore", "node_modules\n");
        let written = sandbox.json("init --force", 0);
        assert_eq!(
            text(&written["text"]).contains("setup_inputs = [\"package.json\""),
            setups == 2
        );
        sandbox.config("");
        for name in ["a", "b"] {
            ticket(&sandbox, name, "--gates diff", 0);
        }
        assert_eq!(counts(&sandbox)[0], setups, "{scripts}");
    }
}

#[test]
fn a_warm_pool_works_with_reftable_and_sha256() {
    for format in ["--ref-format=reftable", "--object-format=sha256"] {
        let sandbox = Sandbox::new(r#"task*) echo x >"$ticket.txt"; outcome ;;"#);
        fs::remove_dir_all(sandbox.repo.join(".git")).unwrap();
        // Git before 2.45 has no reftable.
        if Sandbox::output(sandbox.command("git", &format!("init -q -b main {format}"))).code != 0 {
            continue;
        }
        sandbox.commit("README.md", "# Sample\n");
        ticket(&sandbox, "a", "--gates diff", 0);
        assert_eq!(
            sandbox.files_on(&ticket(&sandbox, "b", "--gates diff", 0)),
            ["README.md", "b.txt"]
        );
        assert_eq!(pool(&sandbox).len(), 1);
    }
}

#[test]
fn what_an_unmerged_ticket_s_setup_installed_is_gone_for_the_next() {
    let sandbox = project(
        r#"task*) case $ticket in a) echo 'touch vendor/extra' >>install ;; b) echo 'test -f vendor/extra' >check ;; esac ;;"#,
    );
    sandbox.commit(".gitignore", "vendor/\n");
    sandbox.commit("install", "mkdir -p vendor\n");
    sandbox.commit("check", "");
    sandbox.script("bin/provision", "sh install");
    sandbox.config("[checks]\nsetup = 'provision'\ntest = 'sh check'");
    ticket(&sandbox, "a", "--gates diff", 0);
    ticket(&sandbox, "b", "--gates diff", 1);
}

#[test]
fn a_package_that_a_test_changed_is_installed_again_although_setup_would_leave_it() {
    let sandbox = project("task*) echo 'echo patched >vendor/lib' >patch.sh ;;");
    sandbox.commit(".gitignore", "vendor/\n");
    let setup = "mkdir -p vendor; test -f vendor/lib || echo sound >vendor/lib";
    sandbox.config(&format!("[checks]\nsetup = '{setup}'\ntest = 'cat vendor/lib >>\"$HOME/saw\"; test ! -f patch.sh || sh patch.sh'"));
    ticket(&sandbox, "a", "--gates diff", 0);
    assert_eq!(sandbox.read("home/saw"), "sound\n".repeat(3));
}

#[test]
fn the_inputs_that_init_wrote_do_not_hold_for_another_setup() {
    let sandbox = Sandbox::new("");
    sandbox.script("bin/npm", "");
    sandbox.commit("package.json", r#"{"scripts": {"test": "cat"}}"#);
    sandbox.commit("package-lock.json", "{}");
    let written = sandbox.json("init --force", 0);
    let inputs =
        text(&written["text"]).lines().find(|line| line.starts_with("setup_inputs")).unwrap();
    sandbox.config(&format!("[checks]\nsetup = 'npm ci && ls >\"$HOME/saw\"'\n{inputs}"));
    assert_has(&ticket(&sandbox, "a", "--gates diff", 0)["warnings"], "so it runs for each tree");
    assert_has(sandbox.read("home/saw"), "1.txt");

    // Another pin or flag leaves it a plain install.
    sandbox.script("bin/npm", r#"echo "$*" >>"$HOME/installs""#);
    sandbox.config(&format!("[checks]\nsetup = 'npm ci --ours'\ntest = 'true'\n{inputs}"));
    sandbox.commit("a.sh", "true\n");
    sandbox.json("verify HEAD~1", 0);
    assert_eq!(sandbox.read("home/installs"), "ci --ours\n");
}

#[test]
fn new_attributes_reach_the_files_that_a_warm_worktree_already_has() {
    let sandbox = Sandbox::new("");
    sandbox.config("[checks]\ntest = 'cat README.md >\"$HOME/saw\"'");
    ticket(&sandbox, "a", "--gates diff", 0);
    sandbox.commit(".gitattributes", "*.md text eol=crlf\n");
    let outcome = ticket(&sandbox, "b", "--gates diff", 0);
    assert_eq!(
        (&*sandbox.read("home/saw"), &outcome["warnings"]),
        ("# Sample\r\n", &serde_json::json!([]))
    );
}

#[test]
fn files_where_a_run_s_worktree_was_survive_a_clean_in_a_copy_and_a_resume() {
    let mut sandbox = project(
        r#""review diff"*) [ "$ticket" = stuck ] && [ ! -f "$HOME/ok" ] && review "$(finding)" ;;"#,
    );
    let stuck = ticket(&sandbox, "stuck", "--gates diff", 1);
    ticket(&sandbox, "other", "--gates diff", 0);
    let shown = Path::new(text(&stuck["worktree"]));
    Sandbox::output(sandbox.command("cp", "-a . ../copy")).expect(0);
    let original = std::mem::replace(&mut sandbox.repo, sandbox.folder.join("copy"));
    sandbox.spar("clean --yes").expect(0);
    sandbox.repo = original;
    assert!(shown.join(".spar/brief.md").exists());
    fs::write(shown.join("fix.txt"), "Mine").unwrap();
    sandbox.write("home/ok", "");
    sandbox.json("resume stuck --answer Go", 0);
    sandbox.spar("clean --yes").expect(0);
    assert_eq!(fs::read_to_string(shown.join("fix.txt")).unwrap(), "Mine");
}
