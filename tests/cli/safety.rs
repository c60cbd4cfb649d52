//! What agents must not be able to change, and what spar must not store or show.

use std::{os::unix::fs::PermissionsExt, path::Path};

use crate::support::*;

#[test]
fn nothing_that_a_critic_does_reaches_the_branch() {
    let sandbox = Sandbox::new(
        r#"review*) if once; then
             echo tampered >1.txt; git commit -qam Tamper; git update-ref refs/heads/spar/app-1 HEAD
           else touch notes.txt; echo tampered >../work/1.txt; fi ;;"#,
    );
    let outcome = sandbox.run("--gates diff", 0);
    assert_eq!(
        (sandbox.git("show spar/app-1:1.txt").as_str(), outcome["attempts"].as_u64()),
        ("task 1", Some(2))
    );
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
}

#[test]
fn only_the_document_counts_in_a_draft_and_only_the_files_in_a_task() {
    let sandbox = Sandbox::new(
        r#""draft spec") touch early.txt ;; task*) echo Easier >.spar/spec.md; rm .spar/.gitignore ;;"#,
    );
    let outcome = sandbox.run("", 0);
    assert_eq!(sandbox.files_on(&outcome), ["1.txt", "README.md"]);
    assert!(!sandbox.prompt("review diff 1").contains("Easier"));
}

#[test]
fn an_agent_s_own_commits_are_kept_and_reviewed_but_cannot_replace_history() {
    let sandbox = Sandbox::new(
        "task*) git switch -qc side-$$; echo own >own.txt; git add .; git commit -qm Own ;;",
    );
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("log --format=%s main..spar/app-1"), "Add a file\nOwn");
    assert_has(sandbox.prompt("review diff 1"), "+own");

    sandbox.rules("task*) git commit -q --amend -m Rewritten ;;");
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.git("rev-parse spar/app-1-2~"), sandbox.git("rev-parse main"));
}

#[test]
fn a_link_in_place_of_a_document_is_not_followed() {
    let sandbox = Sandbox::new(
        r#"draft*) rm -f "$artifact"; once && { ln -s "$HOME/.gitconfig" "$artifact"; outcome; } ;;"#,
    );
    sandbox.run("--gates spec,diff", 0);
    assert_eq!(sandbox.inputs("draft spec").len(), 2);
    assert_has(sandbox.read("home/.gitconfig"), "[user]");
}

#[test]
fn a_file_that_the_user_saves_during_a_turn_raises_no_alarm() {
    let sandbox = Sandbox::new("task*) hold ;;");
    let mut lead = sandbox.start_and_hang("--gates diff");
    sandbox.write("repo/README.md", "mine\n");
    sandbox.commit("other.txt", "mine\n");
    sandbox.write("go", "");
    assert_eq!(lead.wait(), 0);
    assert_eq!(sandbox.json("wait", 0)["warnings"].to_string(), "[]");
}

#[test]
fn a_write_to_the_user_s_checkout_is_warned_of() {
    let sandbox = Sandbox::new(
        r#"task*) echo "Edit $FOLDER/repo/dirty.txt"; echo stray >>"$FOLDER/repo/dirty.txt" ;;"#,
    );
    sandbox.write("repo/dirty.txt", "mine\n");
    let outcome = sandbox.run("--gates diff", 0);
    assert_has(
        &outcome["warnings"][0],
        "Uncommitted changes in your checkout are left out: dirty.txt",
    );
    assert_has(&outcome["warnings"][1], "changed during a turn of the worker:1: dirty.txt");

    sandbox.git("branch base");
    sandbox.rules(r#"review*) echo "cd $FOLDER/repo" >&2; git -C "$FOLDER/repo" branch -f base spar/app-1-2 ;;"#);
    assert_has(&sandbox.run("--gates diff --base base", 0)["warnings"], "critic: refs/heads/base");
}

#[test]
fn a_protected_path_needs_permission() {
    let sandbox = Sandbox::new("task*) mkdir .claude; echo {} >.claude/settings.json ;;");
    assert_has(
        &sandbox.run("--gates diff", 1)["reason"],
        "protected paths changed without permission: .claude/settings.json",
    );
    assert_has(sandbox.prompt("revise diff 1"), "Put them back");
    assert_eq!(sandbox.turns(), ["task 1", "revise diff 1"]);
    sandbox.json("resume --allow .claude", 0);
    assert_has(sandbox.prompt("review diff 1"), "Protected paths were changed");

    let allow = "---\nallow: .claude/\n---\nAdd it.";
    for (ticket, code) in
        [("Add .claude/settings.json.", 1), (allow, 0), ("Files: `.claude/settings.json`", 0)]
    {
        sandbox.write("app-1.md", ticket);
        sandbox.run("--gates diff", code);
    }
    let outcome = sandbox.json(&format!("run -m '{allow}' --gates diff"), 1);
    let (_, printed) = text(&outcome["reason"]).split_once("To accept that: spar ").unwrap();
    sandbox.json(printed, 0);
}

fn each_file(folder: &Path, visit: &mut impl FnMut(&Path)) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() { each_file(&path, visit) } else { visit(&path) }
    }
}

#[test]
fn secrets_are_never_stored_or_shown_and_state_is_private() {
    let mut sandbox = Sandbox::new(
        r#"*) echo "key $API_TOKEN"; echo "key $API_TOKEN" >&2
           case $turn in
           "draft spec") echo "$API_TOKEN" >"$artifact"; outcome done "$API_TOKEN" ;;
           "review spec 1") once && exit 1; once prose && reply "$API_TOKEN"; review "$(finding low 9 "$API_TOKEN")" ;;
           esac ;;"#,
    );
    let secret = "hunter2-hunter2";
    sandbox.env.push(("API_TOKEN".into(), secret.into()));
    sandbox.write("app-1.md", &format!("Use {secret}.\n"));
    sandbox.config(&format!(
        "[checks]\ntest = 'echo $API_TOKEN; test {secret} = $API_TOKEN && test ! -f 1.txt'"
    ));
    let shown = [
        sandbox.spar("run ../app-1.md -vv").expect(1),
        sandbox.spar(&format!("resume --answer {secret}")).expect(1),
    ];
    let shown =
        shown.map(|output| output.stdout + &output.stderr).concat() + &sandbox.git("log -p --all");
    assert_has(&shown, "[secret:API_TOKEN]");
    assert!(!shown.contains(secret), "{shown}");

    let state = sandbox.repo.join(".git/spar");
    each_file(&state, &mut |path| {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(secret),
            "{}",
            path.display()
        );
    });
    for path in
        [state.join("journal.db"), state, sandbox.folder.join("home/.local/state/spar/worktrees")]
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn text_stays_text_in_git_the_shell_and_the_terminal() {
    let sandbox = Sandbox::new(
        r#"review*) review "$(finding low 9 'marker \u001b]0;title\u0007\u009b2J')" ;;"#,
    );
    sandbox.write(
        "app-1.md",
        "---\nid: --force $(touch pwned) ../x\n---\n--amend `touch pwned` \x1b[2J\n",
    );
    let run = sandbox.spar("run ../app-1.md --gates diff").expect(0);
    let shown =
        [run.stdout, run.stderr, sandbox.spar("tail").stdout, sandbox.spar("status").stdout]
            .concat();
    assert_has(&shown, "marker");
    assert!(!shown.contains(['\x1b', '\x07', '\u{9b}']), "{shown:?}");
    assert_eq!(
        sandbox.git("log --format=%s main..spar/force-touch-pwned-x"),
        "--amend `touch pwned`"
    );
    assert_eq!(sandbox.git("diff --name-only main spar/force-touch-pwned-x"), "1.txt");
}

#[test]
fn files_in_a_repository_that_an_agent_nested_reach_the_branch() {
    let sandbox = Sandbox::new(
        "task*) git init -q app; touch app/a; git -C app add a; git -C app commit -qm a; git init -q bare; touch bare/b ;;",
    );
    assert_eq!(
        sandbox.files_on(&sandbox.run("--gates diff", 0)),
        ["1.txt", "README.md", "app/a", "bare/b"]
    );
}

#[test]
fn wrong_line_endings_in_the_repository_are_no_tampering() {
    let sandbox = Sandbox::new("panel*) touch w.bat ;;");
    sandbox.commit("w.bat", "a\r\n");
    sandbox.commit(".gitattributes", "*.bat text eol=crlf\n");
    sandbox.json("review HEAD~1", 0);
}

#[test]
fn a_reader_s_checkout_is_free_of_what_anyone_before_left_in_it() {
    let sandbox = Sandbox::new(
        r#""draft plan") echo forged >../review-0/README.md ;;
           review* | panel*) git status --porcelain >>"$FOLDER/seen"; [ "$name" = critic ] || touch litter ;;"#,
    );
    sandbox.config("[limits]\nworkers = 1\n[review]\npanel = 'always'\nhot_paths = ['1.txt']");
    assert_eq!(sandbox.run("", 0)["attempts"], 1);
    assert!(sandbox.turns().contains(&"panel security 1".into()));
    assert_eq!(sandbox.read("seen"), "");
}

#[test]
fn a_copy_goes_through_no_link_that_a_check_left() {
    let sandbox = Sandbox::new("");
    sandbox.commit(".gitignore", "/conf\n");
    sandbox.write("repo/conf/.env", "copied\n");
    sandbox.write("home/private/.env", "private\n");
    let test = "grep copied conf/.env && rm -r conf && ln -s ~/private conf";
    sandbox.config(&format!("[checks]\ntest = '{test}'\n[paths]\ncopy = ['conf/.env']"));
    sandbox.run("--gates diff", 0);
    assert_eq!(sandbox.read("home/private/.env"), "private\n");
}

#[test]
fn a_huge_report_is_not_read() {
    let sandbox = Sandbox::new("");
    sandbox.link("dd");
    sandbox.config(
        "[checks]\ntest = 'dd if=/dev/null of=r.xml bs=1048576 seek=3000'\nreport = 'r.xml'",
    );
    assert_has(&sandbox.run("--gates diff", 0)["warnings"], "over 64 MiB was not read: r.xml");
}
