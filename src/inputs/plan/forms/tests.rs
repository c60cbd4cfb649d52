use proptest::prelude::*;

use crate::{
    inputs::plan::{Form, Plan, Reason},
    model::task::{Mark, Task, Ticket},
};

/// As `spar build` reads it. It must be the same with CRLF and a BOM, and have as many tasks in lower case.
#[track_caller]
fn read(source: &str) -> Plan {
    let saved = |text: &str| Plan::parse(&Ticket::parse(text, None).unwrap().text).unwrap();
    let plan = saved(source);
    assert_eq!(saved(&format!("\u{feff}{}", source.replace('\n', "\r\n"))), plan);
    for other in
        [source.to_lowercase(), source.to_uppercase()].iter().filter(|_| !source.starts_with('{'))
    {
        assert_eq!(
            (saved(other).form, saved(other).tasks.len()),
            (plan.form, plan.tasks.len()),
            "{other}"
        );
    }
    plan
}

/// Each task as its id, its title, its mark and what it needs.
#[track_caller]
fn check(source: &str, form: Form, expected: &str) -> Plan {
    let line = |task: &Task| {
        let mark = match task.mark {
            Mark::Open => String::new(),
            Mark::Ticked => " [x]".into(),
            Mark::Other(mark) => format!(" [{mark}]"),
        };
        let needs: String = task.needs.iter().flatten().map(|need| format!(" <{need}")).collect();
        format!("{} {}{mark}{needs}", task.id, task.title)
    };
    let plan = read(source);
    assert_eq!(
        (plan.form, Vec::from_iter(plan.tasks.iter().map(line)).join(", ")),
        (Some(form), expected.into())
    );
    plan
}

fn left_out(plan: &Plan) -> Vec<(&str, Reason, usize)> {
    plan.left_out.iter().map(|one| (&*one.title, one.reason, one.open_boxes)).collect()
}

#[test]
fn phases_keep_their_criteria_and_run_in_order() {
    let source = "# Move\n\nWhy.\n\n## Phase 1: Tools\n\nAdd them.\n\n## Acceptance criteria\n\n- [ ] It builds\n\n\
        ## Phase 2: Sources\n\n**Done when:**\n- [ ] All pass\n\n## Phase 3: Docs ✓\n\nText.\n\n## Out of scope\n\n### Phase 4: Go\n\n- [ ] Port it\n";
    let plan = check(source, Form::Phases, "1 Tools, 2 Sources <1, 3 Docs ✓ [x] <2");
    assert!(plan.tasks[0].text.ends_with("It builds") && plan.tasks[1].text.ends_with("All pass"));
    assert!(
        plan.background.as_ref().unwrap().contains("Why.")
            && plan.constraints.as_ref().unwrap().contains("Port it")
    );
    assert_eq!(
        left_out(&plan),
        [("Out of scope", Reason::OutOfScope, 0), ("Phase 4: Go", Reason::OutOfScope, 1)]
    );
    assert!(plan.tick(source, &plan.tasks[0]).unwrap().contains("[x] It builds"));
    check(
        "# TASK-006: Engine\n\n### Step 1: Types\n\n### Step 2: Exports\n",
        Form::Steps,
        "1 Types, 2 Exports",
    );
    check(
        "# TASK-006: Engine\n\n## Task 1: Types\n\n## Task 2: Exports\n",
        Form::Tasks,
        "1 Types, 2 Exports",
    );
    check(
        "## Phase 1\n\nA.\n\n## Phase 2\n\nB.\n\n## Phase 3\n\nDepends on: Phase 1\n",
        Form::Phases,
        "1 , 2  <1, 3  <1",
    );
}

#[test]
fn a_checklist_has_no_criteria_and_each_item_has_its_group() {
    let source = "## Phase 1: Server\n\nUse the pool.\n\n- [ ] Add a route\n- [ ] Log it\n\nAcceptance criteria:\n- [ ] Fast\n\n\
        ## Input validation\n\n- [ ] Reject blanks\n\n## Validation\n\n- [ ] CI\n\n## Non-goals\n\n- [ ] Port it\n";
    let plan = check(source, Form::Checklist, "1 Add a route, 2 Log it, 3 Reject blanks");
    assert!(plan.tasks[0].text.contains("Use the pool.") && plan.tasks[1].text.contains("Fast"));
    assert_eq!(
        left_out(&plan),
        [("Validation", Reason::Criteria, 1), ("Non-goals", Reason::OutOfScope, 1)]
    );
    check(
        "## 1. Core\n- [ ] 1.1 Edit\n## 2. Verification\n- [ ] 2.1 Test\n",
        Form::NumberedChecklist,
        "1.1 Edit, 2.1 Test",
    );
}

#[test]
fn numbered_criteria_are_no_tasks_and_a_phase_with_criteria_is_one() {
    check(
        "- [ ] 1. A\n## Validation\n- [ ] 1. B\n## Exit criteria\n- [ ] 2. C\n",
        Form::NumberedChecklist,
        "1 A",
    );
    check(
        "## Phase One: A\n- [ ] Do\n### Validation\n- [ ] So\n## Phase Two: B\n- [ ] Do\n",
        Form::Phases,
        "One A, Two B <One",
    );
}

#[test]
fn gsd_s_verify_is_run_only_if_it_is_a_command_and_no_more() {
    for (text, is_command) in [
        ("npm test", true),
        ("npm test -- auth", true),
        ("go test ./...", true),
        ("npm test passes", false),
        ("pytest a.py, then look", false),
    ] {
        let source = format!("<task>\n<name>A</name>\n<verify>{text}</verify>\n</task>\n");
        assert_eq!(read(&source).tasks[0].acceptance.len(), usize::from(is_command), "{text}");
    }
}

#[test]
fn units_have_their_fields_below_a_heading_or_a_box() {
    check(
        "### U1. Move\n\n**Dependencies:** None\n\n### U2. Cut\n\n**Dependencies:** U1\n",
        Form::Units,
        "U1 Move, U2 Cut <U1",
    );
    let source = "- [ ] **Unit 1: Move**\n\n**Verification:**\n- [ ] Moved\n\n- [ ] **Unit 2: Cut**\n\n**Dependencies:** Unit 1\n\n**Files:**\n- Create: `b.ts`\n";
    assert_eq!(
        check(source, Form::Units, "1 Move, 2 Cut <1").tasks[1].files,
        Some(vec!["b.ts".into()])
    );
}

#[test]
fn kiro_s_groups_are_no_tasks() {
    for indent in ["", "  "] {
        let source = format!(
            "- [ ] 1. Login\n{indent}- [-] 1.1 Form\n{indent}  - Two fields\n{indent}- [ ]* 1.2 Test\n\n- [x] 2. Page\n"
        );
        let plan = check(&source, Form::Kiro, "1.1 Form, 1.2 Test [*], 2 Page [x]");
        assert!(plan.tasks[0].text.contains("Two fields") && plan.tasks[0].text.contains("Login"));
    }
}

#[test]
fn cursor_s_todos_come_with_the_body() {
    let source = "---\nname: Login\noverview: Let people in\ntodos:\n  - id: form\n    content: \"Add a form: #1\"\n    status: completed\n  \
        - id: cookie\n    content: Set a\n      cookie\n    status: pending\n    dependencies:\n      - form\nisProject: false\n---\n\n# Login\n\nUse SameSite.\n\n- [ ] No task\n";
    let plan = check(source, Form::Cursor, "1 Add a form: #1 [x], 2 Set a cookie <1");
    assert!(plan.background.unwrap().contains("SameSite") && plan.goal.unwrap() == "Let people in");
    check(
        "# Login\n\n## Step 1\n\n## Step 2\n\n### To-dos\n\n- [ ] Form\n",
        Form::Cursor,
        "1 Form",
    );
}

#[test]
fn gsd_s_checkpoints_are_for_a_person() {
    let source = "<objective>\nGreet.\n</objective>\n\n<tasks>\n\n<task type=\"auto\">\n  <name>Task 1: Types</name>\n  <files>a.ts, src/b.ts</files>\n  \
        <action>If a < b.</action>\n  <verify><automated>tsc &amp;&amp; jest</automated></verify>\n</task>\n\n\
        <task type=\"checkpoint:human-verify\">\n<name>Look</name>\n</task>\n<task>\n<name>Exports</name>\n</task>\n</tasks>\n";
    let plan = check(source, Form::Gsd, "1 Types, 2 Exports <1");
    assert_eq!(
        (plan.tasks[0].files.as_ref().unwrap().len(), &*plan.tasks[0].acceptance[0]),
        (2, "tsc && jest")
    );
    assert_eq!(left_out(&plan), [("Look", Reason::ForAPerson, 0)]);
    check(
        "## Task 1: Parse\n\n```xml\n<task>\n<name>A sample</name>\n</task>\n```\n",
        Form::Tasks,
        "1 Parse",
    );
}

#[test]
fn an_exec_plan_has_milestones_or_else_its_progress() {
    let start = "# Greet\n\n## Progress\n\n- [x] (2026-01-01) Milestone 1 is in\n- [ ] Milestone 2\n\n## Plan of Work\n\nText.\n\n";
    check(start, Form::ExecPlan, "1 Milestone 1 is in [x], 2 Milestone 2 <1");
    check(
        &format!("{start}### Milestone 1: A\n\n### Milestone 2: B\n"),
        Form::ExecPlan,
        "1 A [x], 2 B <1",
    );
}

#[test]
fn task_master_and_backlog_name_what_is_in_another_file() {
    let json = r#"{"other": {"tasks": [{}]}, "master": {"tasks": [{"id": 1, "title": "A", "status": "done"},
        {"id": "2", "title": "B", "dependencies": [1], "testStrategy": "Twice", "subtasks": [{"title": "Step", "details": "How"}]},
        {"id": 3, "title": "C", "status": "cancelled"}]}}"#;
    let plan = check(json, Form::TaskMaster, "1 A [x], 2 B <1, 3 C [-]");
    assert!(["Twice", "Step", "How"].iter().all(|word| plan.tasks[1].text.contains(word)));
    assert_eq!(left_out(&plan), [("the tag other", Reason::Elsewhere, 0)]);
    let plan = check(
        "# Task ID: 7\n# Title: A\n# Status: pending\n# Dependencies: 3\n# Details:\nText\n",
        Form::TaskMaster,
        "7 A",
    );
    assert_eq!(plan.left_out.len(), 1);
    let source = "---\nid: task-4\ntitle: Greet\nstatus: To Do\ndependencies: []\n---\n\n## Description\n\nHi.\n\n## Acceptance Criteria\n- [ ] #1 It greets\n";
    assert!(check(source, Form::Backlog, "1 Greet").tasks[0].text.ends_with("It greets"));
}

#[test]
fn what_fits_no_form_well_is_not_guessed_at() {
    let prose =
        format!("# Idea\n\n{}## Thoughts\n\n- [ ] Ask about it\n", "A paragraph.\n\n".repeat(20));
    for (source, why) in [
        (&*prose, "mostly prose"),
        ("- [ ] The build passes\n- [ ] Login works\n", "read as criteria"),
        (
            "## Tasks\n\n- [ ] Add a\n- [ ] Add b\n\n## Testing\n\n- [ ] All tests pass\n",
            "read as criteria",
        ),
        (
            "## 1. Add a\n\nText.\n\n## 2. Add b\n\n## Checklist\n\n- [ ] Docs\n",
            "not all of its work",
        ),
        ("**Phase 1: A**\n\nText.\n\n**Phase 2: B**\n\n- [ ] Docs\n", "not all of its work"),
        ("| Task | Do |\n|-|-|\n| 1 | a |\n\n- [ ] Read this\n", "not all of its work"),
        ("## Phase 1\n\n### Task 1: A\n\n## Phase 2\n\nText.\n", "has no task heading"),
        ("## Phase 1\n\nA.\n\n## Phase 2\n\nB.\n\n## Final phase\n", "has no number"),
        ("## Phase 1\n\nA.\n\n## Phase 3\n\nB.\n", "not numbered in order"),
        ("## Phase 1\n\nA.\n\n## Phase 2\n\nDepends on: Phase 7\n", "not in the plan"),
    ] {
        let plan = read(source);
        assert!(plan.tasks.is_empty() && plan.doubt.as_ref().unwrap().contains(why), "{plan:?}");
    }
}

#[test]
fn only_a_command_is_an_acceptance_command() {
    let source = "### Task 1: Move\n\n**Files:**\n- Modify: `Makefile`\n- Verify: `ci/build.yml`\n\n- [ ] Verify: `pytest a.py`\n\n\
        Verify: `src/a.rs`\n\nVerify: `User.find(1)`\n\nRun:\n```sh\nmake test\n```\nExpected: PASS\n";
    assert_eq!(read(source).tasks[0].acceptance, ["pytest a.py", "make test"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(21), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn no_jumble_of_forms_panics_or_ticks_anything_but_a_box(
        source in r"\x{feff}?(---\ntodos:\n(( {0,2}- |    )(id|content|é): \PC{0,3}\n){0,4}---\n)?((#{1,3} |- |  - |> |- \[[ x-]\]\*? |  - \[ \] )?(Phase [12]|Step [12]|U[12]\.|[12]\.|[12]\.1|Task ID: 1|Task [12]|Progress|Plan of Work|To-dos|Out of scope|Done when:|Verification|<task>|</task>|```|é:)?( \PC{1,3})?\r?\n\n?){0,16}"
    ) {
        let Ok(plan) = Plan::parse(&source) else { return Ok(()) };
        for task in &plan.tasks {
            prop_assert!(task.boxes.iter().all(|&at| source[..at].ends_with('[')));
            prop_assert!(plan.tick(&source, task).is_some());
        }
    }
}

#[test]
fn a_task_that_only_its_criteria_call_done_is_named() {
    let criteria = "Text.\n\n### Success Criteria\n\n- [x] It builds\n\n";
    let source = format!(
        "# Theme\n\n## Phase 1: A\n\n{criteria}## Phase 2: B ✅\n\n{criteria}## Phase 3: C\n\nText.\n\n- [x] Do it\n\n## Phase 4: D\n\nText.\n"
    );
    let plan = Plan::parse(&source).unwrap();
    let named = plan.left_out.iter().filter(|one| one.reason == Reason::CriteriaTicked);
    assert_eq!(named.map(|one| &*one.title).collect::<Vec<_>>(), ["Phase 1: A"]);
}
