//! Whether an agent changed what it shares with the user, or the user did so meanwhile.

use crate::macros::regex;

/// The arguments of each git command that was run in a turn.
pub struct GitTrace(Vec<Vec<String>>);

impl GitTrace {
    /// Reads the brief form of `GIT_TRACE2`.
    pub fn parse(trace: &str) -> Self {
        let line = |line: &str| match line.strip_prefix("alias ") {
            Some(alias) => shlex::split(alias.split_once(" -> ")?.1),
            None => shlex::split(line.strip_prefix("start ")?),
        };
        Self(trace.lines().filter_map(line).collect())
    }

    /// The arguments after `name`, for each command that has it.
    fn uses<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [String]> {
        self.0
            .iter()
            .filter_map(move |args| Some(&args[args.iter().position(|arg| arg == name)? + 1..]))
    }

    fn uses_any(&self, name: &str, actions: &[&str]) -> bool {
        self.uses(name).any(|args| args.iter().any(|arg| actions.contains(&&**arg)))
    }

    pub fn may_have_stashed(&self) -> bool {
        self.uses("stash").next().is_some()
    }

    pub fn may_have_dropped(&self) -> bool {
        self.uses_any("stash", &["pop", "drop", "clear", "branch"])
    }

    pub fn may_have_applied(&self) -> bool {
        self.uses_any("stash", &["apply"])
    }

    /// Whether a command gave `key` one of the values that it has now, or took them all away.
    pub fn has_set(&self, key: &str, values: &[String]) -> bool {
        let section = key.rsplit_once('.').map_or(key, |(section, _)| section);
        let names =
            |args: &[String], name: &str| args.iter().any(|arg| arg.eq_ignore_ascii_case(name));
        let sets = |args: &[String]| {
            let removes = args.iter().any(|arg| arg.contains("unset") || arg.ends_with("-section"));
            (names(args, key) || names(args, section))
                && (removes || values.iter().any(|value| args.contains(value)))
        };
        let remote = section.strip_prefix("remote.");
        let edits_remote = |args: &[String]| {
            let is_edit = args.iter().any(|arg| {
                ["add", "remove", "rm", "rename"].contains(&&**arg) || arg.starts_with("set-")
            });
            is_edit && remote.is_some_and(|remote| names(args, remote))
        };
        self.uses("config").any(sets) || self.uses("remote").any(edits_remote)
    }
}

/// Whether an entry of the stash was made on one of spar's branches, or on none.
pub fn may_be_an_agents(subject: &str) -> bool {
    regex!(r"^(WIP on|On) (spar[/-]|\(no branch\))").is_match(subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_the_agents_only_if_it_wrote_what_is_there() {
        for (line, key, value, expected) in [
            ("start git config User.Name 'A Bot'", "user.name", "A Bot", true),
            ("start git -C x config set --global user.name Bot", "user.name", "Bot", true),
            ("start git config --unset user.name", "user.name", "", true),
            ("start git config --remove-section user", "user.name", "", true),
            ("alias me -> config user.name Bot", "user.name", "Bot", true),
            ("start git remote set-url origin x", "remote.origin.url", "x", true),
            ("start git config user.name", "user.name", "Me", false),
            ("start git config user.name Bot", "user.name", "Me", false),
            ("start git remote get-url origin", "remote.origin.url", "x", false),
        ] {
            let values = Vec::from_iter(Some(value.to_owned()).filter(|value| !value.is_empty()));
            assert_eq!(GitTrace::parse(line).has_set(key, &values), expected, "{line}");
        }
    }
}
