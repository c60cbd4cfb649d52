//! As much of a Makefile as can be read without running it.

/// The commands of `target`.
pub fn recipe(makefile: &str, target: &str) -> Vec<String> {
    let is_rule = |line: &str| {
        let rest = line.strip_prefix(target).and_then(|rest| rest.trim_start().strip_prefix(':'));
        rest.is_some_and(|rest| !rest.contains('='))
    };
    commands(makefile.lines().skip_while(|line| !is_rule(line)).skip(1))
}

/// The commands that `lines` begin with, but for those that only print or that may fail.
pub fn commands<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    for line in lines {
        match commands.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => *last = format!("{} {}", last.trim_end_matches('\\'), line.trim()),
            None if line.trim().is_empty() || line.trim_start().starts_with('#') => {}
            None if line.starts_with('\t') => {
                commands.push(line.trim().trim_start_matches('@').into());
            }
            None => break,
        }
    }
    commands.retain(|command| !command.starts_with("echo ") && !command.starts_with('-'));
    commands
}
