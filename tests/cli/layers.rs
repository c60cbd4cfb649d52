//! The dependencies that `docs/architecture.md` promises.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex_lite::Regex;

/// Each path that `code` imports, in full.
fn imports(code: &str) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    let token = Regex::new(r"\w+|[{},;]").unwrap();
    for line in Regex::new(r"(?m)^(pub )?use [^;]+;").unwrap().find_iter(code) {
        let mut path = Vec::new();
        let mut groups = Vec::new();
        for word in token
            .find_iter(line.as_str())
            .map(|word| word.as_str())
            .skip_while(|&word| word != "use")
            .skip(1)
        {
            match word {
                "{" => groups.push(path.len()),
                "," | "}" | ";" => {
                    paths.push(path.clone());
                    path.truncate(groups.last().copied().unwrap_or(0));
                    groups.pop_if(|_| word == "}");
                }
                name => path.push(name),
            }
        }
    }
    paths
}

/// For each module, by its path, those beside it that it uses.
fn dependencies(source: &str) -> BTreeMap<String, BTreeSet<String>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
    let mut uses = BTreeMap::new();
    let is_module =
        |path: &str| root.join(path).is_dir() || root.join(format!("{path}.rs")).exists();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let file = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(own) = file.strip_suffix(".rs") else { continue };
        let own: Vec<_> = own.split('/').filter(|&name| name != "mod").collect();
        for import in imports(&fs::read_to_string(entry.path()).unwrap()) {
            let up = import.iter().take_while(|&&name| name == "super").count();
            let other = match import.first() {
                Some(&"crate") => import[1..].to_vec(),
                Some(&"super") => [&own[..own.len() - up], &import[up..]].concat(),
                _ => continue,
            };
            let Some(at) = own.iter().zip(&other).position(|(own, other)| own != other) else {
                continue;
            };
            let [from, to] = [&own, &other].map(|path| path[..=at].join("/"));
            if is_module(&to) {
                uses.entry(from).or_insert_with(BTreeSet::new).insert(to);
            }
        }
    }
    uses
}

#[test]
fn dependencies_point_down_the_map() {
    let page = include_str!("../../docs/architecture.md");
    let rows = Regex::new(r"(?m)^\| `src/(\w+)` \|").unwrap();
    let map: Vec<_> = rows.captures_iter(page).map(|row| row[1].to_owned()).collect();
    // The small modules that anyone may use come last.
    let place = |name: &String| match &**name {
        "error" | "files" | "untrusted" | "digest" | "macros" | "picture" => map.len(),
        _ => map.iter().position(|row| row == name).expect(name),
    };
    for (from, all) in dependencies("src").iter().filter(|(from, _)| !from.contains('/')) {
        let above: Vec<_> = all.iter().filter(|to| place(to) < place(from)).collect();
        assert!(above.is_empty(), "{from} uses {above:?}");
    }
}

#[test]
fn no_modules_use_each_other() {
    for (source, from, to) in
        [("src", "workflows/ticket", "workflows/gate"), ("actors/src", "roles", "agents")]
    {
        let mut left = dependencies(source);
        assert!(left[from].contains(to));
        // What remains once all that uses nothing has been taken away is in a circle, or uses one.
        while let Some(free) =
            left.iter().find(|(_, all)| !all.iter().any(|to| left.contains_key(to)))
        {
            left.remove(&free.0.clone());
        }
        assert_eq!(left, BTreeMap::new());
    }
}

#[test]
fn only_publish_pushes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let pushes = Regex::new(r#"\.git_push\(|\["push""#).unwrap();
    let files = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap);
    let pushing =
        files.filter(|file| pushes.is_match(&fs::read_to_string(file.path()).unwrap_or_default()));
    let names: Vec<_> =
        pushing.map(|file| file.path().strip_prefix(&root).unwrap().to_owned()).collect();
    assert_eq!(names, ["publish/commits.rs", "publish/mod.rs", "repo/remote.rs"].map(Path::new));
}
