//! Cargo, Go, Maven and Gradle.

use crate::*;

fn cargo_project(lib: &str) -> Sandbox {
    let mut sandbox = project(
        "cargo cargo-nextest rustc rustdoc cc as ld",
        &[
            (".gitignore", "Cargo.lock\n"),
            ("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n"),
            ("src/lib.rs", &format!("pub fn add(a: u8, b: u8) -> u8 {{ a + b }}\n{lib}")),
            ("tests/add.rs", "#[test]\nfn adds() { assert_eq!(calc::add(2, 1), 3) }\n"),
        ],
    );
    sandbox
        .env
        .push(("CARGO_TARGET_DIR".into(), sandbox.folder.join("shared").display().to_string()));
    sandbox
}

#[test]
#[ignore = "needs Cargo"]
fn a_shared_target_folder_is_never_used() {
    let sandbox = cargo_project("");
    assert_sound(
        &sandbox,
        "printf 'pub fn unit() {}\\n#[test]\\nfn one() { unit() }\\n' >>src/lib.rs; cargo build -q",
        "calc::one",
    );
    assert_broken(&sandbox, "sed -i 's/a + b/a - b/' src/lib.rs", "", "add::adds");
    assert!(!sandbox.folder.join("shared").exists());
    assert_eq!(sandbox.git("diff --name-only main spar/app-1"), "src/lib.rs");
}

#[test]
#[ignore = "needs Cargo and nextest"]
fn a_known_failure_does_not_keep_cargo_from_the_later_tests() {
    let sandbox = cargo_project("#[test] fn old() { panic!() }\n");
    for (test, failing) in
        [("cargo test", "add::adds"), ("cargo nextest run -j1", "calc::add adds")]
    {
        sandbox.config(&format!("checks.test = '{test}'"));
        assert_broken(&sandbox, "sed -i 's/a + b/a - b/' src/lib.rs", "--no-new-failures", failing);
    }
}

#[test]
#[ignore = "needs Go"]
fn go_behind_make() {
    let sandbox = project(
        "go make",
        &[
            ("Makefile", "test:\n\tgo test ./...\n"),
            ("go.mod", "module calc\n\ngo 1.19\n"),
            ("calc.go", "package calc\n\nfunc Add(a, b int) int { return a + b }\n"),
            (
                "calc_test.go",
                "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal()\n\t}\n}\n",
            ),
        ],
    );
    let sound = "echo 'func One() int { return 1 }' >>calc.go; echo 'func TestOne(t *testing.T) { One() }' >>calc_test.go";
    assert_sound(&sandbox, sound, "calc TestOne");
    assert_broken(&sandbox, "sed -i 's/a + b/a - b/' calc.go", "", "calc TestAdd");
}

#[test]
#[ignore = "needs Debian's Maven, Gradle and JUnit"]
fn maven_and_gradle_report_each_test() {
    let test = "public class CalcTest {\n  @org.junit.Test public void adds() {}\n  @org.junit.Test public void fails() { throw new Error(); }\n}\n";
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>calc</artifactId><version>1</version>
        <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies></project>";
    // Both work offline, with the system's own libraries.
    let maven = [
        ("pom.xml", pom),
        (".mvn/maven.config", "--offline\n-Dmaven.repo.local=/usr/share/maven-repo\n"),
    ];
    let gradle = "apply plugin: 'java'\ndependencies { testCompile files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    for (name, files) in [
        ("Maven", &maven[..]),
        ("Gradle", &[("build.gradle", gradle), ("gradle.properties", "org.gradle.daemon=false\n")]),
    ] {
        let mut sandbox =
            project("java mvn gradle", &[files, &[("src/test/java/CalcTest.java", test)]].concat());
        sandbox
            .env
            .push(("GRADLE_USER_HOME".into(), sandbox.folder.join("notes").display().to_string()));
        assert_eq!(results(&sandbox), format!("{name}: 1 passed, 1 failed"));
    }
}

#[test]
#[ignore = "needs Cargo"]
fn a_program_that_is_no_longer_built_is_gone() {
    let sandbox = cargo_project("");
    sandbox.commit("src/bin/old.rs", "fn main() {}\n");
    sandbox.config(r#"checks.test = 'cargo build -q && "$CARGO_TARGET_DIR/debug/old"'"#);
    assert_has(&run(&sandbox, "mv src/bin/old.rs src/bin/new.rs", "", 1)["reason"], "debug/old");
}

#[test]
#[ignore = "needs make"]
fn a_known_failure_hides_nothing_that_make_would_run_after_it() {
    let files = [
        ("old.sh", "printf 'TAP version 13\\nnot ok 1 - old\\n1..1\\n'; exit 1"),
        ("Makefile", "test:\n\tsh old.sh\n\t[ ! -f new ]\nlint:\n\tno-such-linter .\n"),
    ];
    let sandbox = project("make", &files);
    assert_has(sandbox.spar("doctor --quick").expect(1).stdout, "needs `no-such-linter`");
    sandbox.config("checks.lint = ''");
    let refusal = sandbox.spar("run ../app-1.md --no-new-failures").expect(2).stderr;
    assert_has(refusal, "keeps the rest of it from running");
    sandbox.commit("Makefile", "test: a b\na:\n\tsh old.sh\nb:\n\t[ ! -f new ]\n");
    run(&sandbox, "touch other", "--no-new-failures", 0);
    assert_has(&run(&sandbox, "touch new", "--no-new-failures", 1)["reason"], "b] Error");
}
