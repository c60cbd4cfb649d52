//! What no one wants on a branch, and source that git would keep off it.

use serde_json::json;

use crate::support::*;

const KEY: &str = "made-up-Value-12345";

fn with_key(rules: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(rules);
    sandbox.env.push(("MY_API_KEY".into(), KEY.into()));
    sandbox
}

#[test]
fn leftovers_go_back_before_any_check_and_the_user_may_permit_them() {
    let sandbox = with_key(
        r#"task*) echo "key = $MY_API_KEY" >conf.py; cat .env >env.py; printf '<<<<<<< HEAD\n' >>README.md
            ln -s "$FOLDER" out; ln -s README.md in; head -c 3000000 /dev/zero >big.bin ;;
        revise*) revision "$(rebuttal)" ;;"#,
    );
    sandbox.commit(".gitignore", ".env\n");
    sandbox.write("repo/.env", "export DB_PASSWORD='another-Value-678'\r\n");
    sandbox
        .config("[checks]\ntest = '[ ! -e out ] || touch \"$HOME/ran\"'\n[paths]\ncopy = ['.env']");
    let outcome = sandbox.run("--gates diff", 1);
    assert_eq!(
        fields(outcome["evidence"]["leftovers"].as_array().unwrap(), "path kind"),
        [
            "README.md conflict_marker",
            "big.bin large_file",
            "conf.py secret",
            "env.py secret",
            "out link"
        ]
    );
    assert!(!outcome.to_string().contains(KEY) && !sandbox.folder.join("home/ran").exists());
    assert_eq!(sandbox.turns(), ["task 1", "revise diff 1"]);
    assert_has(&sandbox.json("resume --allow '*'", 0)["warnings"], "conf.py:1 has the value");
}

#[test]
fn what_the_base_has_already_is_no_leftover() {
    let sandbox = with_key(
        "task*) cat README.md >>1.txt; cat merge.txt merge.txt >2.txt; cat 2.txt >merge.txt; rm 2.txt ;;",
    );
    sandbox.commit("README.md", KEY);
    sandbox.commit("merge.txt", "<<<<<<< ours\n");
    assert_eq!(sandbox.run("--gates diff", 0)["evidence"]["leftovers"], json!([]));
}

#[test]
fn a_secret_is_never_pushed_and_leaves_the_history() {
    let sandbox =
        with_key(r#"task*) echo "$MY_API_KEY" >conf.py ;; revise*) revision "$(rebuttal)" ;;"#);
    sandbox.add_remote();
    assert_has(&sandbox.run("--gates diff --pr", 1)["warnings"], "nothing was pushed");
    sandbox.rules("revise*) echo none >conf.py ;;");
    sandbox.json("resume --answer Remove", 0);
    let history = sandbox.git("-C ../o/app.git log -p --all");
    assert!(history.contains("+none") && !history.contains(KEY), "{history}");
}

#[test]
fn ignored_source_is_named_and_a_copy_outlasts_its_worktree() {
    let sandbox = Sandbox::new(
        r#"task*) mkdir -p local/node_modules dist made; echo "Z = $task" >local/x$task.py
            touch local/node_modules/a.js local/a.log dist/b.js made/c.js ;;"#,
    );
    sandbox.commit(".gitignore", "local/\ndist/\nmade/\n");
    sandbox.config("[checks]\nbuild = 'mkdir -p made; touch made/c.js'");
    let outcome = sandbox.build(&[("1", "1.txt", "None"), ("2", "2.txt", "None")], 0);
    let ignored = outcome["evidence"]["ignored"].as_object().unwrap();
    assert_eq!(Vec::from_iter(ignored.keys()), ["local/x1.py", "local/x2.py"]);
    assert_has(sandbox.prompt("review diff 1"), "not on the branch: local/x1.py");
    sandbox.spar("clean --yes --older-than 0s").expect(0);
    assert_eq!(
        sandbox.git(&format!("show {}:local/x2.py", text(&ignored["local/x2.py"]))),
        "Z = 2"
    );
}
