//! How close a parallel build comes to its floor: the sum of each stage's slowest task.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use support::{Sandbox, plan};

const STAGES: u32 = 4;
const WIDTH: u32 = 5;
const RUNS: usize = 3;

fn main() {
    // spar's own time does not grow with the tasks', so the ratio depends on how long they take.
    [1, 2].into_iter().for_each(measure);
}

fn measure(unit: u32) {
    // The tasks of each stage sleep for 1 to 5 units of seconds, and each needs one task of the stage before.
    let rules = format!("task*) sleep $((((task - 1) % {WIDTH} + 1) * {unit})) ;;");
    let floor = f64::from(STAGES * WIDTH * unit);
    let task = |id: u32| {
        let needs = if id > WIDTH { format!("Task {}", id - WIDTH) } else { "None".into() };
        (id.to_string(), format!("{id}.txt"), needs)
    };
    let tasks: Vec<_> = (1..=STAGES * WIDTH).map(task).collect();
    let tasks: Vec<_> = tasks.iter().map(|(id, file, needs)| (&**id, &**file, &**needs)).collect();
    let mut seconds = [(); RUNS].map(|()| {
        let sandbox = Sandbox::new(&rules);
        sandbox.config("[checks]\ntest = 'true'\n[review]");
        sandbox.write("plan.md", &plan(&tasks));
        let started = Instant::now();
        sandbox.spar("build ../plan.md").expect(0);
        started.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);
    let median = seconds[RUNS / 2];
    println!(
        "{} tasks: {median:.2} s, against a floor of {floor} s: {:.3}x",
        tasks.len(),
        median / floor
    );
}
