//! Naming a run's branch.

/// `spar/<slug>`, or `spar/<slug>-2` and so on: the first that git can have beside `taken`.
pub fn free_branch(slug: &str, taken: &[String]) -> String {
    // A branch is a file, so it cannot be another's folder, and some file systems ignore case.
    let taken: Vec<_> = taken.iter().map(|name| name.to_lowercase() + "/").collect();
    let stem = if taken.contains(&"spar/".into()) {
        format!("spar-{slug}")
    } else {
        format!("spar/{slug}")
    };
    let is_free = |name: &String| {
        let folder = name.to_lowercase() + "/";
        !taken.iter().any(|other| other.starts_with(&folder))
    };
    let mut names =
        [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    names.find(is_free).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_another_or_its_folder() {
        for (taken, expected) in [
            ("main spar/a-1 spar/ab", "spar/a"),
            ("spar/a spar/A-2", "spar/a-3"),
            ("spar/a/old", "spar/a-2"),
            ("spar", "spar-a"),
            ("spar spar-a/old", "spar-a-2"),
        ] {
            let taken: Vec<_> = taken.split(' ').map(String::from).collect();
            assert_eq!(free_branch("a", &taken), expected);
        }
    }
}
