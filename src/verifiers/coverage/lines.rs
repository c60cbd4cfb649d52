//! Laying what a run measured over the lines that a change adds.

use std::collections::{BTreeSet, HashMap};

use crate::{
    macros::regex,
    model::{
        coverage::{Coverage, FileCoverage, Lines},
        diff::Versions,
        evidence::ChangedLines,
    },
    verifiers::change::{
        code::{Definition, code_lines, functions, without_prose},
        inline_tests::Parts,
    },
};

/// `files` are the changed source and the deleted files. `stubs` are each `path:line`.
pub fn compare(files: &[Versions], coverage: &Coverage, stubs: &[String]) -> ChangedLines {
    let mut all = ChangedLines::default();
    let mut uncovered = Vec::new();
    let mut removed = removed_lines(files);
    let gained = gained_functions(files);
    for file in files {
        let Versions { path, new, .. } = file;
        let source: BTreeSet<_> =
            Parts::of(path, new).source_lines().iter().map(|line| line.0 as u32).collect();
        let code = &code_lines(path, new) & &source;
        let changed = &code & &file.added;
        if changed.is_empty() || is_only_reformatted(file) {
            continue;
        }
        let mut functions = functions(path, new);
        functions.retain(|one| source.contains(&(one.head as u32 + 1)));
        let (Lines { run, missed }, is_known) =
            known(file, &changed, &functions, coverage.get(path));
        if !is_known {
            all.unmeasured.push(path.clone());
        }
        all.lines_run += (&run & &changed).len();

        let text: Vec<_> = new.lines().map(str::trim).collect();
        let mut missed = &missed & &changed;
        for range in ranges(&missed, &(&(&code - &changed) | &(&run & &code))) {
            if take_moved(range.iter().map(|&line| text[line as usize - 1]), &mut removed) {
                missed = &missed - &range.into_iter().collect();
            } else if let (Some(first), Some(last)) = (range.first(), range.last()) {
                uncovered.push(format!("{path}:{first}-{last}"));
            }
        }
        all.lines_not_run += missed.len();
        missed.retain(|line| !stubs.contains(&format!("{path}:{line}")));
        let bare = without_prose(path, new);
        let is_unentered = |one: &&Definition| {
            let body = body(one, &bare.lines().collect::<Vec<_>>());
            file.added.contains(&(one.head as u32 + 1))
                && gained.contains(&one.name)
                && one.name != "main"
                && missed.range(body.clone()).next().is_some()
                && run.range(body).all(|line| !code.contains(line))
        };
        let unentered = functions.iter().filter(is_unentered);
        all.unentered
            .extend(unentered.map(|one| format!("{path}:{} ({})", one.head + 1, one.name)));
    }
    all.uncovered = (all.unmeasured.is_empty() || !uncovered.is_empty()).then_some(uncovered);
    all
}

/// The lines of `file` that are known to have run or not, and whether that settles all the `changed` ones.
fn known(
    file: &Versions,
    changed: &BTreeSet<u32>,
    functions: &[Definition],
    coverage: Option<&FileCoverage>,
) -> (Lines, bool) {
    match coverage {
        None => (Lines::default(), false),
        Some(FileCoverage::Unloaded) if has_only_types(file) => (Lines::default(), true),
        Some(FileCoverage::Unloaded) => {
            (Lines { run: BTreeSet::new(), missed: changed.clone() }, true)
        }
        Some(FileCoverage::Partial(lines)) => {
            let is_settled = !lines.run.is_empty() && lines.missed.is_disjoint(changed);
            (Lines { run: lines.run.clone(), missed: BTreeSet::new() }, is_settled)
        }
        Some(FileCoverage::Whole(lines)) => {
            // A compiler says nothing of a function for another system or feature, or in a macro.
            let is_left_out = |one: &Definition| {
                let own = one.head as u32 + 1..=one.lines.end as u32;
                let is_in = |set: &BTreeSet<u32>| set.range(own.clone()).next().is_some();
                let has_body = file
                    .new
                    .lines()
                    .take(one.lines.end)
                    .skip(one.head)
                    .any(|line| line.ends_with('{'));
                has_body
                    && one.lines.end > one.head + 1
                    && is_in(changed)
                    && !is_in(&lines.run)
                    && !is_in(&lines.missed)
            };
            let is_compiled = file.path.ends_with(".rs") || file.path.ends_with(".go");
            // The compiler itself may run a `const fn`, and counts nothing.
            let is_const = |one: &&Definition| {
                file.new.lines().nth(one.head).is_some_and(|line| line.contains("const fn "))
            };
            let in_const = functions.iter().filter(is_const).flat_map(|one| one.lines.clone());
            let unsure = &lines.missed & &in_const.map(|at| at as u32 + 1).collect();
            let is_settled =
                unsure.is_disjoint(changed) && !(is_compiled && functions.iter().any(is_left_out));
            (Lines { run: lines.run.clone(), missed: &lines.missed - &unsure }, is_settled)
        }
    }
}

/// Whether only what a formatter adds or moves differs. In Python, an indent has a meaning.
fn is_only_reformatted(Versions { path, old, new, .. }: &Versions) -> bool {
    let squeezed = |text| regex!(r"[\s,;{}]+").replace_all(text, "");
    !path.ends_with(".py") && squeezed(old) == squeezed(new)
}

/// TypeScript drops the import of such a file, so no test could load it.
fn has_only_types(Versions { path, new, .. }: &Versions) -> bool {
    let value = regex!(
        r"(?m)^(export )?(default |async )*(function|class|const|let|var|enum|export default|\w[\w.]*\()"
    );
    regex!(r"\.[cm]?ts$").is_match(path) && !value.is_match(&without_prose(path, new))
}

/// The numbers of the lines after a function's signature, or of its one line.
fn body(function: &Definition, code: &[&str]) -> std::ops::RangeInclusive<u32> {
    let opens = |&at: &usize| code[at].trim_end().ends_with([':', '{']);
    let first =
        (function.head..function.lines.end - 1).find(opens).map_or(function.head, |at| at + 1);
    first as u32 + 1..=function.lines.end as u32
}

/// The `missed` lines in stretches, which any line of `breaks` ends.
fn ranges(missed: &BTreeSet<u32>, breaks: &BTreeSet<u32>) -> Vec<Vec<u32>> {
    let missed = Vec::from_iter(missed.iter().copied());
    missed.chunk_by(|a, b| breaks.range(a..b).next().is_none()).map(Into::into).collect()
}

/// How often the change takes each line out, whatever its indent.
fn removed_lines(files: &[Versions]) -> HashMap<&str, isize> {
    let mut counts = HashMap::new();
    for file in files {
        for line in file.old.lines() {
            *counts.entry(line.trim()).or_default() += 1;
        }
        let kept = (1..).zip(file.new.lines()).filter(|(number, _)| !file.added.contains(number));
        for (_, line) in kept {
            *counts.entry(line.trim()).or_default() -= 1;
        }
    }
    counts
}

/// Whether all of `lines` were only moved or re-indented, and so are no news. They then use up the `removed` ones.
fn take_moved<'a>(
    mut lines: impl Iterator<Item = &'a str> + Clone,
    removed: &mut HashMap<&'a str, isize>,
) -> bool {
    let is_moved = lines.clone().all(|line| removed.get(line) > Some(&0));
    if is_moved {
        for line in lines.by_ref() {
            *removed.entry(line).or_default() -= 1;
        }
    }
    is_moved
}

/// The names that more functions have than before.
fn gained_functions(files: &[Versions]) -> BTreeSet<String> {
    let mut counts = HashMap::<_, isize>::new();
    for file in files {
        for one in functions(&file.path, &file.new) {
            *counts.entry(one.name).or_default() += 1;
        }
        for one in functions(&file.old_path, &file.old) {
            *counts.entry(one.name).or_default() -= 1;
        }
    }
    counts.into_iter().filter(|(_, more)| *more > 0).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line of `new` begins with `+` if it is added, and then `.` if it ran or `!` if it did not.
    fn check(path: &str, old: &str, new: &str, kind: fn(Lines) -> FileCoverage) -> String {
        let mut file = Versions { path: path.into(), old: old.into(), ..Versions::default() };
        let mut lines = Lines::default();
        for (number, line) in (1..).zip(new.lines()) {
            if line.starts_with('+') {
                file.added.insert(number);
            }
            if &line[1..2] != " " {
                lines.add(number, &line[1..2] == ".");
            }
            file.new += &format!("{}\n", &line[2..]);
        }
        let found = compare(&[file], &[(path.into(), kind(lines))].into(), &[]);
        format!("{:?} {:?} {}", found.uncovered, found.unentered, found.lines_run).replace('"', "")
    }

    #[test]
    fn only_added_code_that_is_known_not_to_run_is_uncovered() {
        use FileCoverage::*;
        let function = "+.def f(\n+.    a,\n+.):\n+     # Why\n+!    b = 1\n+ \n+!    return b";
        let branch = " .def f(a):\n+.    if a:\n+!        x()\n !        y()\n+!        z()";
        let rust = "+ #[cfg(windows)]\n+ fn f() {\n+     a();\n+ }";
        for (path, old, new, kind, expected) in [
            ("a.py", "", function, Whole as fn(_) -> _, "Some([a.py:5-7]) [a.py:1 (f)] 2"),
            ("a.py", "", function, Partial, "None [] 2"),
            ("a.py", "", function, |_| Unloaded, "Some([a.py:1-7]) [a.py:1 (f)] 0"),
            ("a.py", "def f(a):\n  b = 1\n  return b\n", function, Whole, "Some([]) [] 2"),
            ("a.py", "def f(a):\n        y()\n", branch, Whole, "Some([a.py:3-3, a.py:5-5]) [] 1"),
            ("a.py", "", "+!def f(): return 1", Whole, "Some([a.py:1-1]) [a.py:1 (f)] 0"),
            ("a.py", "", "+.a = 1", Partial, "Some([]) [] 1"),
            (
                "a.js",
                "",
                "+.if (a) {\n+.  b();\n+!} else {\n+!  // Why\n+!}",
                Whole,
                "Some([]) [] 2",
            ),
            ("a.ts", "", "+ export type A = 1;", |_| Unloaded, "Some([]) [] 0"),
            ("a.rs", "", rust, Whole, "None [] 0"),
            ("a.rs", "", "+!const fn f() {\n+!    a()\n+!}", Whole, "None [] 0"),
            ("a.js", "f(a, b);", "+!f(\n+!  a, b,\n+!);", Whole, "Some([]) [] 0"),
            ("a.rs", "", "+ struct A;\n+ #[test]\n+!fn t() {}", Whole, "Some([]) [] 0"),
        ] {
            assert_eq!(check(path, old, new, kind), expected, "{new}");
        }
    }
}
