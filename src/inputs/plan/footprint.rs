//! The files that a task says it will touch: paths, folders that end in `/`, and globs.

use spar_actors::turn::Tier;

use crate::{inputs::globs, macros::regex, model::task::Task};

/// Brackets are left out, because web frameworks put them in real file names.
const WILDCARDS: [char; 3] = ['*', '?', '{'];

/// Whether the footprint `entry` includes the file `path`.
pub fn covers(entry: &str, path: &str) -> bool {
    if entry.contains(WILDCARDS) {
        // Every pair of tasks is compared, and compiling a glob is slow.
        let fixed = entry.split(['*', '?', '{', '[', '\\']).next().unwrap_or_default();
        let fixed = fixed.trim_start_matches("./").trim_matches('/');
        return path.to_lowercase().starts_with(&fixed.to_lowercase())
            && globs(&[entry.into()]).is_ok_and(|glob| glob.is_match(path));
    }
    let entry = entry.trim_end_matches('/');
    let same_start = path.get(..entry.len()).is_some_and(|start| start.eq_ignore_ascii_case(entry));
    same_start && matches!(path.as_bytes().get(entry.len()), None | Some(b'/'))
}

/// Whether some file could be in both entries. In doubt, yes.
pub fn overlap(a: &str, b: &str) -> bool {
    match (a.find(WILDCARDS), b.find(WILDCARDS)) {
        (None, None) => covers(a, b) || covers(b, a),
        (Some(at), None) => {
            covers(a, b) || covers(b, &a[..at]) || (b.ends_with('/') && b.starts_with(&a[..at]))
        }
        (None, Some(_)) => overlap(b, a),
        (Some(in_a), Some(in_b)) => a.starts_with(&b[..in_b]) || b.starts_with(&a[..in_a]),
    }
}

pub fn owns(task: &Task, path: &str) -> bool {
    task.files.iter().flatten().any(|entry| covers(entry, path))
}

/// The tier that a task starts on.
pub fn tier(task: &Task) -> Tier {
    let architectural = regex!(r"(?i)architect|redesign").is_match(&task.title)
        || regex!(r"(?im)^\W*(complexity|model|tier)\W+(high|architectural|strong)")
            .is_match(&task.text);
    let is_open_ended = |entry: &String| entry.ends_with('/') || entry.contains(WILDCARDS);
    match task.files.as_deref() {
        _ if architectural => Tier::Strong,
        Some([_, _, _, _, ..]) => Tier::Strong,
        Some(few @ ([_] | [_, _])) if !few.iter().any(is_open_ended) => Tier::Fast,
        _ => Tier::Standard,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_overlaps() {
        let both = |a, b| [overlap(a, b), overlap(b, a)];
        for (a, b) in [
            ("a.rs", "A.rs"),
            ("src/", "src/a/b"),
            ("src/*.rs", "src/a.rs"),
            ("./Src/*.rs", "src/a.rs"),
            ("src/", "src/a/*"),
            ("**/*.rs", "src/"),
            ("a/*", "a/b/*"),
            ("[id].ts", "[id].ts"),
        ] {
            assert_eq!(both(a, b), [true; 2], "{a} {b}");
        }
        for (a, b) in [
            ("a.rs", "a.rs.bak"),
            ("src/", "src2/a"),
            ("src/*.rs", "src/a.py"),
            ("a/*", "b/*"),
            ("[id].ts", "i.ts"),
        ] {
            assert_eq!(both(a, b), [false; 2], "{a} {b}");
        }
    }

    #[test]
    fn tiers_follow_size_and_kind() {
        let of = |title: &str, files: &str| {
            let files = (!files.is_empty()).then(|| files.split(' ').map(Into::into).collect());
            tier(&Task { title: title.into(), files, ..Task::default() })
        };
        assert_eq!(
            [of("", "a b"), of("", "a b c"), of("", "a b c d")],
            [Tier::Fast, Tier::Standard, Tier::Strong]
        );
        assert_eq!(
            [of("", ""), of("", "src/"), of("Redesign it", "a")],
            [Tier::Standard, Tier::Standard, Tier::Strong]
        );
    }
}
