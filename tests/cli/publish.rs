//! What may leave the machine, and what may stay in a branch's history.

use crate::support::*;

const KEY: &str = "made-up-Value-12345";
const COPIED: &str = "another-Value-678";
const WORKFLOW: &str = ".github/workflows/ci.yml";

/// With a key in the environment, one in a copied file, and a remote.
fn with_keys(rules: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(rules);
    sandbox.env.push(("MY_API_KEY".into(), KEY.into()));
    sandbox.commit(".gitignore", ".env\n");
    sandbox.commit(".gitattributes", "*.lock -diff\n");
    sandbox.commit(WORKFLOW, "old\n");
    sandbox.write("repo/.env", &format!("DB_PASSWORD={COPIED}\n"));
    sandbox.config("[checks]\ntest = 'true'\n[paths]\ncopy = ['.env']");
    sandbox.add_remote();
    sandbox
}

/// Every object and every request that the forge has.
fn sent(sandbox: &Sandbox) -> String {
    let objects =
        sandbox.command("git", "-C ../o/app.git cat-file --batch-all-objects --batch").output();
    String::from_utf8_lossy(&objects.unwrap().stdout).into_owned() + &sandbox.read("home/body")
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(![KEY, COPIED, "unpermitted"].iter().any(|word| text.contains(word)), "{text:.2000}");
}

#[test]
fn what_a_later_commit_corrects_leaves_the_history_and_the_work_is_sent() {
    for mistake in [
        r#"echo "$MY_API_KEY" >c; git add c; git commit -qm One; echo none >c"#,
        r#"cp .env c; git add c; git commit -qm One; rm c"#,
        r#"touch "$MY_API_KEY"; git add .; git commit -qm One; rm "$MY_API_KEY""#,
        r#"git commit -q --allow-empty -m "Try $(cat .env)""#,
        "echo unpermitted >.github/workflows/ci.yml; git commit -qam One; git checkout -q HEAD~ .github",
    ] {
        let sandbox = with_keys(&format!("task*) {mistake} ;;"));
        let outcome = sandbox.run("--gates diff --pr", 0);
        assert_has(&outcome["warnings"], "The commits were squashed");
        assert_eq!(sandbox.turns(), ["task 1", "review diff 1"]);
        assert_has(sent(&sandbox), "task 1");
        assert_clean(&(sent(&sandbox) + &outcome.to_string()));
        sandbox.spar("land").expect(0);
        assert_clean(&sandbox.git("log -p main"));
    }
}

#[test]
fn what_the_work_still_has_stops_the_push() {
    for (work, flags) in [
        (r#"echo "$MY_API_KEY" >deps.lock"#, ""),
        (r#"printf '\0%s' "$MY_API_KEY" >a.bin"#, ""),
        (r#"{ yes | head -c 35000000; echo "$MY_API_KEY"; } >big.log"#, ""),
        (r#"echo "$MY_API_KEY" >.github/workflows/ci.yml"#, "--allow .github"),
        ("echo unpermitted >.github/workflows/ci.yml", ""),
    ] {
        let sandbox = with_keys(&format!("task*) {work} ;; revise*) revision \"$(rebuttal)\" ;;"));
        let outcome = sandbox.run(&format!("--gates diff --pr {flags}"), 1);
        assert_has(&outcome["warnings"], "nothing was pushed");
        assert_eq!(sandbox.git("-C ../o/app.git branch --list spar/*"), "");
    }
}

#[test]
fn a_secret_that_the_user_accepts_is_still_not_pushed_and_one_shell_s_secret_outlasts_it() {
    let mut sandbox =
        with_keys(r#"task*) echo "$MY_API_KEY" >c ;; revise*) revision "$(rebuttal)" ;;"#);
    sandbox.run("--gates diff --pr", 1);
    let key = sandbox.env.pop().unwrap();
    assert_has(&sandbox.json("resume", 1)["reason"], "c:1 has the value of MY_API_KEY");
    sandbox.env.push(key);
    assert_has(
        &sandbox.json("resume --allow c", 3)["reason"],
        "nothing was pushed: c has the value",
    );
    assert_clean(&sent(&sandbox));
}

#[test]
fn a_file_that_git_lfs_would_upload_is_read_too() {
    let oid = "ab".repeat(32);
    let store = "$FOLDER/repo/.git/lfs/objects/ab/ab";
    let sandbox = with_keys(&format!(
        r#"task*) mkdir -p "{store}"; echo "$MY_API_KEY" >"{store}/{oid}"
            printf 'version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 20\n' >data ;;
        revise*) revision "$(rebuttal)" ;;"#
    ));
    assert_has(&sandbox.run("--gates diff --pr", 1)["warnings"], "nothing was pushed: data");
}

#[test]
fn a_copied_file_s_value_is_in_no_record_prompt_report_or_pull_request() {
    let sandbox = with_keys(
        r#"task*) echo x >1.txt; outcome done "Add\n\nWith $(cat .env)." ;; revise*) revision ;;"#,
    );
    sandbox.write("app-1.md", &format!("Log in with {COPIED}.\n"));
    let test = format!("[ ! -f 1.txt ] || {{ cat .env; grep -c {COPIED} .env; false; }}");
    sandbox.config(&format!("[checks]\ntest = '{test}'\n[paths]\ncopy = ['.env']"));
    sandbox.run("--gates diff --pr", 1);
    // The stored command gets its value back.
    assert_has(text(&sandbox.json("resume", 1)["reason"]), "[secret:DB_PASSWORD in .env]\n1");
    let grep = sandbox.command("grep", &format!("-rl {COPIED} .git/spar ../home/body")).output();
    assert_eq!(String::from_utf8(grep.unwrap().stdout).unwrap(), "");
    assert_has(sent(&sandbox), "Where app-1 stopped");
    assert_clean(
        &(sent(&sandbox) + &sandbox.spar("report").stdout + &sandbox.prompt("revise diff 1")),
    );
}

#[test]
fn nothing_is_sent_if_a_copied_file_cannot_be_read() {
    let sandbox = with_keys("");
    sandbox.run("--gates diff", 0);
    std::fs::remove_file(sandbox.repo.join(".env")).unwrap();
    assert_has(
        &sandbox.json("resume --pr", 3)["reason"],
        "nothing was pushed: cannot look for secrets in",
    );
}

#[test]
fn a_secret_that_is_known_only_later_does_not_land() {
    for (work, code) in [("git commit -qm One; echo none >c", 0), ("true", 2)] {
        let mut sandbox = with_keys(&format!("task*) echo {KEY} >c; git add c; {work} ;;"));
        let key = sandbox.env.pop().unwrap();
        sandbox.run("--gates diff", 0);
        sandbox.env.push(key);
        sandbox.spar("land").expect(code);
        assert_eq!(sandbox.repo.join("c").exists(), code == 0);
        assert_clean(&sandbox.git("log -p main"));
    }
}
