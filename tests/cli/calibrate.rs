//! The scoring of critics, checked with scripted critics whose accuracy is known.

use serde_json::Value;

use crate::support::*;

/// Writes a case that adds `NAME.sh`, of 30 lines.
fn case(sandbox: &Sandbox, name: &str, file: &str, defect: &str) {
    let lines: String = (1..=30).map(|number| format!("+: {number}\n")).collect();
    let diff = format!("--- /dev/null\n+++ b/{file}\n@@ -0,0 +1,30 @@\n{lines}");
    sandbox.write(
        &format!("cases/{name}.patch"),
        &format!("---\ndefect: {defect}\n---\nSubject: a planted bug\n\n{diff}"),
    );
}

fn fractions(critic: &Value, names: &str) -> Vec<String> {
    names
        .split(' ')
        .map(|name| format!("{}/{}", critic[name]["count"], critic[name]["of"]))
        .collect()
}

#[test]
fn a_critic_of_known_accuracy_gets_that_score_at_each_threshold() {
    let sandbox = Sandbox::new(
        r#"review* | "panel general"*) echo '{"type": "usage", "cost_usd": 0.25}'
           proof() { printf '"proof": {"path": "a_test.sh", "content": "%s"}' "$1"; }
           case $(ls *.sh) in
             exact.sh) review "$(finding high 95 Wrong exact.sh:10 "$(proof 'test ! -e exact.sh')")" ;;
             near.sh) review "$(finding critical 60 Wrong near.sh:12)" ;;
             far.sh) review "$(finding high 95 Wrong far.sh:13)" ;;
             wide.sh) review "$(finding high 95 Wrong wide.sh:1-30)" ;;
             mild.sh) review "$(finding medium 95 Wrong mild.sh:10)" ;;
             refuted.sh) review "$(finding high 95 Wrong refuted.sh:10 "$(proof 'sh refuted.sh')")" ;;
             alarm.sh) review "$(finding high 80 Wrong alarm.sh:3)" ;;
           esac ;;"#,
    );
    sandbox.config("[checks]\ntest = 'test ! -e a_test.sh || sh a_test.sh'");
    for name in ["exact", "near", "far", "wide", "mild", "refuted"] {
        case(&sandbox, &format!("planted-{name}"), &format!("{name}.sh"), &format!("{name}.sh:10"));
    }
    for name in &["alarm", "quiet"] {
        case(&sandbox, name, &format!("{name}.sh"), "None");
    }
    for flags in ["", "--panel"] {
        let critic = &sandbox.json(&format!("calibrate ../cases {flags}"), 0)["critics"][0];
        assert_eq!(
            fractions(critic, "caught blocked false_alarms proofs_reproduced"),
            ["1/6", "3/6", "1/2", "1/2"]
        );
        assert_eq!(
            fields(
                critic["thresholds"].as_array().unwrap(),
                "threshold caught/count false_alarms/count"
            )
            .join(", "),
            "0 2 1, 100 0 0, 50 2 1, 60 2 1, 70 1 1, 75 1 1, 80 1 1, 90 1 0, 95 1 0"
        );
        assert_eq!(
            (&critic["cost_usd"]["mean"], &critic["falsely_blocked"][0]),
            (&0.25.into(), &"alarm".into())
        );
    }
    for input in [sandbox.inputs("review diff 1"), sandbox.inputs("panel general 1")].concat() {
        assert!(!input.to_string().contains("planted"));
    }
    assert_eq!(sandbox.git("for-each-ref --format=%(refname)"), "refs/heads/main");
    assert_eq!(
        Sandbox::output(sandbox.command("ls", "../home/.local/state/spar/worktrees")).stdout,
        ""
    );
}

#[test]
fn undone_fixes_show_the_critic_neither_history_nor_tests() {
    let sandbox = Sandbox::new(
        r#"review*) { pwd; git cat-file --batch-all-objects --batch; } >>"$FOLDER/seen"
           grep -q 'a - b' sum.sh && review "$(finding high 90 Wrong sum.sh:2)" ;;"#,
    );
    sandbox.commit("sum.sh", "a=1\necho $((a - b))\n");
    sandbox.write("repo/sum.sh", "a=1\necho $((a + b))\n");
    sandbox.write("repo/tests/sum.sh", "# telltale\n");
    sandbox.write("repo/CHANGELOG.md", "telltale\n");
    sandbox.git("add .");
    sandbox.git("commit -qm 'Fix the telltale sum'");
    sandbox.commit("later.sh", "# telltale\n");
    let critic = &sandbox.json("calibrate --history 5", 0)["critics"][0];
    assert_eq!(fractions(critic, "caught false_alarms"), ["1/1", "0/1"]);
    let seen =
        String::from_utf8_lossy(&std::fs::read(sandbox.folder.join("seen")).unwrap()).into_owned();
    let prompts = sandbox.inputs("review diff 1").iter().map(Value::to_string).collect::<String>();
    assert!(seen.contains("a + b") && !(seen + &prompts).contains("telltale"));
}

#[test]
fn a_failed_review_is_left_out_and_is_all_that_runs_again() {
    let sandbox = Sandbox::new(
        r#"review*) grep -q 'zfill' depot/money.py && [ ! -e "$FOLDER/mended" ] && exit 1 ;;"#,
    );
    let critic = &sandbox.json("calibrate", 3)["critics"][0];
    assert_eq!(
        (fractions(critic, "caught false_alarms").join(" "), &critic["failed"]),
        ("0/11 0/8".into(), &1.into())
    );
    sandbox.write("mended", "");
    let output = sandbox.spar("calibrate").expect(0);
    assert_has(&output.stdout, "0/12 0% (0–24) of the defects");
    assert_has(&output.stdout, "model-labelled");
    assert_eq!(sandbox.calls("end").len(), 20);
}

#[test]
fn bad_cases_are_refused_before_any_review() {
    let sandbox = Sandbox::new("");
    assert_has(sandbox.spar("calibrate --history 3").expect(2).stderr, "no small commit");
    case(&sandbox, "a", "a.sh", "somewhere");
    assert_has(sandbox.spar("calibrate ../cases").expect(2).stderr, "a.patch: its front matter");
    case(&sandbox, "a", "a.sh", "b.sh:1");
    case(&sandbox, "b", "README.md", "none");
    let stderr = sandbox.spar("calibrate ../cases").expect(2).stderr;
    assert!(
        stderr.contains("a.patch: its defect is at b.sh:1")
            && stderr.contains("b.patch: it does not apply"),
        "{stderr}"
    );
    assert_eq!(sandbox.turns().len(), 0);
}

#[test]
fn a_second_reviewer_s_doubt_does_not_hide_a_catch() {
    let sandbox = Sandbox::new(
        r#""panel general"*) review "$(finding high 95 Wrong a.sh:10)" ;;
           panel*) review "$(finding critical 50 Wrong a.sh:10)" ;;"#,
    );
    case(&sandbox, "planted", "a.sh", "a.sh:10");
    let critic = &sandbox.json("calibrate ../cases --panel", 0)["critics"][0];
    assert_eq!((fractions(critic, "caught"), sandbox.turns().len()), (vec!["1/1".into()], 2));
}

#[test]
fn many_cases_need_no_more_open_files_than_few() {
    let sandbox = Sandbox::new("");
    for number in 0..20 {
        case(&sandbox, &number.to_string(), "a.sh", "None");
    }
    let spar = shlex::try_quote(env!("CARGO_BIN_EXE_spar")).unwrap();
    sandbox.write("few.sh", &format!("ulimit -n 64; exec {spar} calibrate ../cases --teams 1"));
    Sandbox::output(sandbox.command("sh", "../few.sh")).expect(0);
    assert_eq!(sandbox.turns().len(), 20);
}
