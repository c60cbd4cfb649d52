use proptest::prelude::*;

use super::*;
use crate::model::task::Mark;

/// One line a task: id, mark, files and needs, with `?` for what the plan does not say.
fn check(source: &str, expected: &[&str]) {
    let list =
        |items: &Option<Vec<String>>| items.as_ref().map_or("?".into(), |items| items.join(" "));
    let line = |task: &Task| {
        let mark = match task.mark {
            Mark::Open => String::new(),
            Mark::Ticked => " [x]".into(),
            Mark::Other(mark) => format!(" [{mark}]"),
        };
        format!("{}{mark} ({}) <- {}", task.id, list(&task.files), list(&task.needs))
            .trim_end()
            .to_owned()
    };
    let tasks = Plan::parse(source).unwrap().tasks;
    assert_eq!(tasks.iter().map(line).collect::<Vec<_>>(), expected);
}

const OWN: &str = "# Plan

**Goal:** Greet people.

## Global constraints

- No new *dependencies*.

### Task 1: Say hello
**Files:**
- Create: `src/greet.sh`, `Makefile`
- Modify: `./main.sh:10-20` (call `greet`) — see `old.sh`

**Depends on:** None

- [x] Write it

````markdown
### Task 9: An example
- [ ] not a step
````

### Task 2: Greet by name
**Files:**
- Test: tests/__init__.py

**Depends on:** Task 1 (for its 3 helpers)

- [ ] Write the test

Run: `sh t.sh early`
Expected: FAIL

Run: `sh t.sh`
Expected: PASS

```sh
git commit -m \"Greet by name\"
```

## Notes

- [ ] Tell the team
";

#[test]
fn spar_s_own_form() {
    check(OWN, &["1 [x] (src/greet.sh Makefile main.sh) <-", "2 (tests/__init__.py) <- 1"]);
    let plan = Plan::parse(OWN).unwrap();
    assert_eq!(plan.goal.as_deref(), Some("Greet people."));
    assert_eq!(
        plan.constraints.as_deref(),
        Some("## Global constraints\n\n- No new *dependencies*.")
    );
    let task = &plan.tasks[1];
    assert_eq!((task.title.as_str(), task.line), ("Greet by name", 23));
    assert_eq!(
        (&task.acceptance[..], task.commit_message.as_deref()),
        (&["sh t.sh".into()][..], Some("Greet by name"))
    );
    assert!(task.text.starts_with("### Task 2") && task.text.ends_with("```"));
    assert_eq!(
        task.boxes.iter().map(|&at| &OWN[at - 1..at + 8]).collect::<Vec<_>>(),
        ["[ ] Write"]
    );
}

#[test]
fn ticking_keeps_every_other_byte() {
    let source =
        "\u{feff}##\u{a0}Task 1: a\r\n- [ ] é\r\n  - [\u{a0}] y\r\n## Task 2: b\r\n- [ ] z\r\n";
    let task = Task { id: "1".into(), title: "a".into(), ..Task::default() };
    assert_eq!(
        Plan::parse(source).unwrap().tick(source, &task).unwrap(),
        "\u{feff}##\u{a0}Task 1: a\r\n- [x] é\r\n  - [x] y\r\n## Task 2: b\r\n- [ ] z\r\n"
    );
}

#[test]
fn headings_differ_in_level_ids_and_language() {
    check(
        "# TASK 01 - a\n## Task 1.1: a step\n## Task 2a. b\nDepends on: 1\n#### ✅ T3 c\n",
        &["01 (?) <-", "2a (?) <- 01", "T3 [x] (?) <-"],
    );
    check(
        "## 任务 1：甲\n**文件：**`a.py`\n## 任务 2：乙\n依赖：任务1\n",
        &["1 (a.py) <-", "2 (?) <- 1"],
    );
    check(
        "## Задача 1: а\n## Задача 2: б\n**Зависит от:** Задача 1\n",
        &["1 (?) <-", "2 (?) <- 1"],
    );
    check("## Úkol 1: a\n- Nový: `a/b.c`\n- [ ] x\n- [ ] y\n", &["1 (a/b.c) <- ?"]);
    check(
        "## Task A: a\n## Task B: b\nDepends on: Task A\n## Task list\n",
        &["A (?) <-", "B (?) <- A"],
    );
    check(
        "## Task 1: a\n## Task 1: b\n## Task 2: c\nAfter: 1\n",
        &["1 (?) <-", "1_2 (?) <-", "2 (?) <- 1_2"],
    );
}

#[test]
fn dependencies_as_people_write_them() {
    for (statement, expected) in [
        ("Tasks 1-3", "1 2 3"),
        ("Task 1 – Task 3", "1 2 3"),
        ("1, 2, and 4", "1 2 4"),
        ("T002..T004", "2 3 4"),
        ("Task 1 and Task 4, for the 2 parsers", "1 4"),
        ("`Task 2`; task 3 through 4.", "2 3 4"),
        ("\n- Task 1\n- Task 3", "1 3"),
        ("all previous tasks", "1 2 3 4"),
        ("Task 1. Blocks Task 5", "1"),
        ("None (can run beside Task 1)", ""),
        ("the parser", "?"),
    ] {
        let source = format!(
            "## Task 1\n## Task 2\n## Task 3\n## Task 4\n## Task 5\n**Depends on:** {statement}\n"
        );
        let needs = Plan::parse(&source).unwrap().tasks.remove(4).needs;
        assert_eq!(needs.map_or("?".into(), |needs| needs.join(" ")), expected, "{statement}");
    }
}

#[test]
fn parallel_groups_wait_for_the_group_before() {
    check(
        "### Task 1\nParallel group: A\n### Task 2\nParallel group: A\n### Task 3\nParallel group: B\n\
         ### Task 4\nParallel group: B\nDepends on: Task 2\n",
        &["1 (?) <-", "2 (?) <-", "3 (?) <- 1 2", "4 (?) <- 2"],
    );
}

#[test]
fn no_task_or_dependency_goes_missing() {
    check(
        "## Step 1: a\n## Step 2: b\n## Acceptance\n- [ ] All pass\n",
        &["1 (?) <- ?", "2 (?) <- ?"],
    );
    check(
        "## Task 1: a\n## Final task: docs\n- [ ] x\n## Task list\n- [ ] y\n",
        &["1 (?) <- ?", "2 (?) <- ?"],
    );
    check(
        "## Task 1\n## Task 2\nDepends on Task 1\n## Task 3\n**Files:** `c.py`, `bin/run` | **Depends on:** Task 2\n",
        &["1 (?) <-", "2 (?) <- 1", "3 (c.py bin/run) <- 2"],
    );
    check("## Task\u{a0}1: a ✅\n- [ ] x\n", &["1 (?) <- ?"]);
    check("## Task 1: a\n\n##\u{a0}Task\u{a0}2: b\n", &["1 (?) <- ?", "2 (?) <- ?"]);
    check("-\u{a0}[ ] a\n-\u{3000}[ ] b\n", &["1 (?) <- ?", "2 (?) <- ?"]);
    check(
        "- [ ] a\n- [ ] b (depends on 1)\n- [ ] c\n",
        &["1 (?) <- ?", "2 (?) <- 1", "3 (?) <- ?"],
    );
    check(
        "# A\n- [ ] T1 a\n- [ ] T2 [P] b\n# B\n- [ ] T3 c (depends on T1)\n",
        &["T1 (?) <-", "T2 (?) <- T1", "T3 (?) <- T1 T2"],
    );
}

#[test]
fn a_lean_plan_has_one_table_of_files() {
    check(
        "| File | Action | Task |\n|-|-|-|\n| `a.rs` | new | 1 |\n| `b.rs` | edit | 2, 3 |\n\n\
         ## Task 1: a\nProduces: `parse(text) -> Tree`\n## Task 2: b\nConsumes: `parse`\n\
         ## Task 3: c\n- Consumes: the tree from Task 1; 2 flags\n",
        &["1 (a.rs) <-", "2 (b.rs) <- 1", "3 (b.rs) <- 1"],
    );
}

#[test]
fn checklists() {
    check(
        "# Tasks: Login\n## Phase 1: Setup\n- [X] T001 Create src/\n- [ ] T002 [P] [US1] Add Config.load in src/a.ts\n\
         - [~] T003 [P] Add src/b.ts (SKIPPED)\n## Phase 2: More\n- [ ] T004 [P] Tidy\n\
         - [ ] T005 Join up (depends on T002, T004)\n",
        &[
            "T001 [x] (src/) <-",
            "T002 (src/a.ts) <- T001",
            "T003 [~] (src/b.ts) <- T001",
            "T004 (?) <- T002 T003",
            "T005 (?) <- T002 T004",
        ],
    );
    check(
        "## 1. Core\n- [x] 1.1 Edit `a.py`\n  - [ ] a step\n- [ ] 1.2 Test it\n",
        &["1.1 [x] (a.py) <- ?", "1.2 (?) <- ?"],
    );
    check(
        "* [ ] 3 retries\n\n1. [x] two\n- [x](link)\n- [1] note\n",
        &["1 (?) <- ?", "2 [x] (?) <- ?"],
    );
    check("# Ideas\n\n## 1. Why\n\nJust prose.\n", &[]);
}

#[test]
fn a_cycle_or_an_unknown_task_is_refused_with_its_line() {
    let flaw = |source| Plan::parse(source).unwrap_err().to_string();
    assert_eq!(
        flaw("## Task 1\nNeeds: 2\n## Task 2\nNeeds: 3\n## Task 3\nNeeds: 2\n"),
        "line 4: tasks depend on each other in a cycle: 2 → 3 → 2"
    );
    assert_eq!(
        flaw("## Task 1\nNeeds: 1\n"),
        "line 2: tasks depend on each other in a cycle: 1 → 1"
    );
    assert_eq!(
        flaw("## Task 1\n\nDepends on: Task 7\n"),
        "line 3: task 1 depends on task 7, which is not in the plan"
    );
    assert!(flaw(&"- [ ] x\n".repeat(1001)).starts_with("line 1001: a plan holds at most"));
}

#[test]
fn dependencies_in_prose_are_read_or_left_to_the_implementer() {
    let plan = |ids: [&str; 2], needs: &str| {
        let [first, second] = ids;
        let source =
            format!("## Task {first}: A\nText\n## Task {second}: B\nDependencies: {needs}\n");
        Plan::parse(&source).unwrap()
    };
    let needs = "Task 2A-1 (the address), Phase 1 address fix";
    assert_eq!(plan(["2A-1", "2A-2"], needs).tasks[1].needs, Some(vec!["2A-1".into()]));
    for needs in [needs, "Task 7 of the last plan", "what Task 2 leaves of Task 1"] {
        let plan = plan(["1", "2"], needs);
        assert!(plan.tasks.is_empty() && plan.doubt.is_some(), "{needs}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_jumble_of_plan_parts_is_a_sound_plan_or_a_flaw_on_a_real_line(
        source in r"((#{1,4} |- |  - |> |\t|1\. )?(\[[ x~é]\] )?(Task |T0|任务)?[0-3]?(\.1)?(: | \[P\] )?(Depends on: |Files: |Parallel group: |Consumes: )?(Task [0-3]|[0-3]-[0-3]|`a/é.rs`|```|\|File\|Task\||\|-\|-\||---|\PC{0,4})\n){0,14}"
    ) {
        match Plan::parse(&source) {
            Err(flaw) => prop_assert!((1..=source.lines().count()).contains(&flaw.line)),
            Ok(Plan { tasks, .. }) => for task in &tasks {
                let count = |id: &String| tasks.iter().filter(|other| other.id == *id).count();
                prop_assert!(count(&task.id) == 1 && source.contains(task.text.lines().next().unwrap()));
                prop_assert!(task.needs.iter().flatten().all(|need| count(need) == 1 && *need != task.id));
                prop_assert!(task.boxes.iter().all(|&at| source[..at].ends_with('[')));
            },
        }
    }
}
