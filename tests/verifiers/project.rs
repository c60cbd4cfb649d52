//! A scratch project in shell, whose runner speaks TAP.

use std::{fs, process::Command};

use serde_json::{Value, json};
use spar::Workspace;

/// `check NAME GOT WANTED` is a test, and `skip NAME` is one that is skipped.
const START: &str = r#"git init -q -b main --template=
cat >run.sh <<'END'
. ./calc.sh; echo "TAP version 13"; n=0 failed=0
check() { n=$((n + 1)); [ "$2" = "$3" ] || { failed=1; printf 'not '; }; echo "ok $n - $1"; }
skip() { n=$((n + 1)); echo "ok $n - $1 # SKIP not today"; }
for file in *_test.sh; do [ ! -f "$file" ] || . "./$file"; done
echo "1..$n"; exit $failed
END
printf 'mul() {\n  echo $(($1 * $2))\n}\n' >calc.sh
echo 'check product "$(mul 2 3)" 6' >mul_test.sh
echo 'check zero 0 0' >zero_test.sh
"#;

/// Makes `mul` give one too many.
pub const BREAK: &str = "sed -i 's/\\* $2/& + 1/' calc.sh";
/// Makes the test `product` expect that.
pub const BEND: &str = "sed -i 's/ 6$/ 7/' mul_test.sh";
/// Adds a function, and a test of it.
pub const ADD: &str =
    r#"echo 'one() { echo 1; }' >>calc.sh; echo 'check one "$(one)" 1' >one_test.sh"#;
/// Settings for a runner that gives only an exit code.
pub const QUIET: &str = "test = 'sh run.sh >/dev/null'";

/// The project has the tests `product` and `zero`.
pub struct Project(tempfile::TempDir, String);

impl Project {
    pub fn new() -> Self {
        Self::with("", "")
    }

    /// `base` is a shell command that alters the base. `checks` are lines for `[checks]` and what follows it.
    pub fn with(base: &str, checks: &str) -> Self {
        let test = if checks.contains("test =") { "" } else { "test = 'sh run.sh'" };
        let project = Self(tempfile::tempdir().unwrap(), format!("[checks]\n{test}\n{checks}"));
        project.sh(&format!("{START}{base}\ngit add -A; git commit -qm Start"));
        project
    }

    fn sh(&self, script: &str) {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0).env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        let done = command.output().unwrap();
        assert!(done.status.success(), "{script}: {}", String::from_utf8_lossy(&done.stderr));
    }

    /// The outcome for what the shell command `edit` changes.
    pub fn verify(&self, edit: &str) -> Value {
        self.sh(&format!("git reset -q --hard; git clean -qfd; {edit}"));
        let homes = self.0.path().join(".git/homes");
        fs::create_dir_all(&homes).unwrap();
        let config =
            format!("paths.worktrees = {}\nsandbox.mode = 'off'\n{}", json!(homes), self.1);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let outcome = runtime.block_on(async {
            let workspace =
                Workspace::open(&self.0).await?.with_program(env!("CARGO_BIN_EXE_spar"));
            workspace.verify_uncommitted(toml::from_str(&config).unwrap()).await
        });
        json!(outcome.unwrap())
    }

    /// Each case is an edit, and what it gives: the result, then each of the evidence's `fields` that is not empty.
    #[track_caller]
    pub fn check(&self, fields: &str, cases: &[(&str, &str)]) {
        for (edit, expected) in cases {
            let outcome = self.verify(edit);
            let field = |name| {
                let value = &outcome["evidence"][name];
                (!value.is_null() && *value != json!([])).then(|| format!(" {name}={value}"))
            };
            let found: String = fields.split(' ').filter_map(field).collect();
            assert_eq!(
                format!("{}{found}", outcome["result"]).replace('"', ""),
                *expected,
                "{edit}\n{}",
                outcome["reason"]
            );
        }
    }
}
