use crate::project::*;

#[test]
fn only_what_the_change_brings_is_a_leftover() {
    let project = Project::with("echo '<<<<<<< ours' >merge.txt; mkdir d; ln -s ../a d/l", "");
    for (edit, expected) in [
        ("echo '<<<<<<< HEAD' >a.txt", "a.txt:1 has a conflict marker"),
        ("ln -s /usr out", "out is a link that leaves the repository, to /usr"),
        ("git mv d/l l", "l is a link that leaves the repository, to ../a"),
        ("head -c 3000000 /dev/zero >big.bin", "big.bin is a new file of 2.9 MiB"),
        ("head -c 3000000 /dev/zero >package-lock.json", ""),
        ("echo '>>>>>>> theirs' >>merge.txt", ""),
        ("ln -s calc.sh in", ""),
    ] {
        let outcome = project.verify(edit);
        let reason = outcome["reason"].as_str().unwrap_or_default();
        assert_eq!(reason.trim_start_matches("leftovers in the change: "), expected, "{edit}");
    }
}
