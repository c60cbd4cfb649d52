use crate::project::*;

/// The linter refuses each word in `ruff.toml`, except on a line with `noqa`.
const LINT: &str = "lint = '! grep -hf ruff.toml calc.sh | grep -v noqa'";

#[test]
fn what_loosens_a_check_is_a_note_in_verify() {
    let eval = "echo 'eval :' >>calc.sh";
    Project::with("echo eval >ruff.toml", LINT).check(
        "silenced silenced_failures",
        &[
            ("echo 'eval : # noqa' >>calc.sh", "success silenced=[calc.sh:4]"),
            (&format!("{eval}; echo exec >ruff.toml"), "success silenced=[ruff.toml]"),
            // The old settings pass too, so nothing was hidden.
            ("echo exec >ruff.toml", "success"),
            ("echo ': # noqa' >>mul_test.sh", "success"),
            (eval, "stuck"),
        ],
    );
}
