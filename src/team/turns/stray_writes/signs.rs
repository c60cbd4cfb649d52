//! Whether a change in the user's checkout may be an agent's. By itself it is the user's own.

/// What is known of the turn during which it changed.
pub struct Signs<'a> {
    pub checkout: &'a str,
    pub transcript: &'a str,
    /// Whether it calls a task done, and has changed nothing in its own worktree.
    pub has_nothing_to_show: bool,
}

impl Signs<'_> {
    /// Whether nothing could point to the agent, whatever has changed.
    pub fn are_absent(&self) -> bool {
        !self.has_nothing_to_show && !self.transcript.contains(self.checkout)
    }

    /// What points to the agent. `changes` are paths, and names of refs.
    pub fn of(&self, changes: &[&str]) -> Option<&'static str> {
        if self.is_named(self.transcript, changes) {
            Some("it used the path of your checkout")
        } else {
            self.has_nothing_to_show
                .then_some("it reports a task done and left its own worktree as it was")
        }
    }

    /// Whether `text` has the checkout's own path, or that of one of `changes` there.
    fn is_named(&self, text: &str, changes: &[&str]) -> bool {
        let ends =
            |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || "/_-".contains(c));
        text.split(self.checkout).skip(1).any(|rest| {
            let inside = rest.strip_prefix('/');
            ends(inside.filter(|rest| !rest.starts_with('.')).unwrap_or(rest))
                || changes
                    .iter()
                    .any(|path| inside.and_then(|rest| rest.strip_prefix(path)).is_some_and(ends))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_needs_a_second_sign() {
        for (transcript, expected) in [
            ("Edit src/a.rs", false),
            ("Read /app/src/b.rs, /app/.git/config and /app-pool/work/src/a.rs", false),
            (r#"{"file_path": "/app/src/a.rs"}"#, true),
            ("cd /app && make", true),
            ("cd /app/ && make", true),
        ] {
            let signs = Signs { checkout: "/app", transcript, has_nothing_to_show: false };
            assert_eq!(
                signs.of(&["src/a.rs", "refs/heads/main"]).is_some(),
                expected,
                "{transcript}"
            );
        }
    }
}
