//! The labels of the starter set, checked by running its tests.

mod support;

use std::{fs, path::Path, process::Command};

#[test]
#[ignore = "needs Python"]
fn each_defect_fails_its_own_test_and_nothing_else_does() {
    let starter = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/inputs/starter");
    let with = |ending: &str| {
        let files = fs::read_dir(&starter).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension().is_some_and(|own| own == ending)).collect::<Vec<_>>()
    };
    let patches = with("patch");
    let tests = with("py");
    assert_eq!((patches.len(), tests.len()), (20, 12));
    // One interpreter runs them all, and prints the names of those that fail.
    let runner = "import runpy, sys\nfor test in sys.argv[1:]:\n try: runpy.run_path(test)\n except Exception: print(test)";
    for patch in patches.iter().map(Some).chain([None]) {
        let scratch = tempfile::tempdir().unwrap();
        let run = |command: &mut Command| {
            support::Sandbox::output(std::mem::replace(
                command.current_dir(scratch.path()),
                Command::new(""),
            ))
            .expect(0)
            .stdout
        };
        run(Command::new("cp").arg("-R").arg(starter.join("base/.")).arg("."));
        if let Some(patch) = &patch {
            run(Command::new("git").arg("apply").arg(patch));
        }
        run(Command::new("python3").args("-B -m unittest discover -s tests -t .".split(' ')));
        let failed = run(Command::new("python3").args(["-B", "-c", runner]).args(&tests));
        let defective =
            patch.filter(|patch| !fs::read_to_string(patch).unwrap().contains("defect: none"));
        let expected = defective.map(|patch| format!("{}\n", patch.with_extension("py").display()));
        assert_eq!(failed, expected.unwrap_or_default(), "{patch:?}");
    }
}
