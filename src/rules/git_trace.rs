//! Whether an agent changed what it shares with the user, or the user did so meanwhile.

use crate::macros::regex;

/// The git commands that were run in a turn.
pub struct GitTrace(Vec<Command>);

#[derive(Default)]
struct Command {
    args: Vec<String>,
    /// Whether it ran in some other repository, as the commands of a project's tests may.
    is_elsewhere: bool,
    /// Whether it started others. A `git stash` that finds nothing to save does not.
    has_children: bool,
}

/// What a turn did to the stash.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct StashUse {
    /// How many entries it made and left there.
    pub left: usize,
    /// How many of the entries that were there before, from the top, it may have read.
    pub read: usize,
    /// Whether it may have removed any of those.
    pub has_dropped: bool,
}

impl GitTrace {
    /// Reads the brief form of `GIT_TRACE2`. `is_ours` says whether a checkout is of this repository.
    pub fn parse(trace: &str, is_ours: impl Fn(&str) -> bool) -> Self {
        let mut commands: Vec<Command> = Vec::new();
        for (event, rest) in trace.lines().filter_map(|line| line.split_once(' ')) {
            let split = |words: &str| shlex::split(words).unwrap_or_default();
            match (event, commands.last_mut()) {
                ("start", _) => commands.push(Command { args: split(rest), ..Command::default() }),
                ("alias", Some(last)) => {
                    last.args =
                        rest.split_once(" -> ").map(|(_, words)| split(words)).unwrap_or_default()
                }
                ("worktree", Some(last)) => {
                    last.is_elsewhere = !split(rest).iter().any(|folder| is_ours(folder))
                }
                (_, Some(last)) => last.has_children |= event.starts_with("child_start"),
                _ => {}
            }
        }
        Self(commands)
    }

    /// The arguments after `name`, for each command that has it.
    fn uses<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [String]> {
        self.0.iter().filter_map(move |command| command.after(name))
    }

    /// Follows the turn's own entries, so that a stash and its pop touch no one else's.
    pub fn stash_use(&self) -> StashUse {
        let (mut found, mut taken) = (StashUse::default(), 0);
        for command in self.0.iter().filter(|command| !command.is_elsewhere) {
            let named = command
                .args
                .iter()
                .find_map(|arg| regex!(r"^(?:refs/)?stash(?:@\{(\d+)\}|[\^~:])").captures(arg));
            let index = |digits: &str| digits.parse::<usize>().ok();
            let named = named
                .map(|name| name.get(1).and_then(|digits| index(digits.as_str())).unwrap_or(0));
            let (action, at) = match command.after("stash") {
                Some(args) => (
                    args.first().map_or("push", |first| first),
                    named.or(args.last().and_then(|last| index(last))),
                ),
                None if named.is_some() => ("show", named),
                None => continue,
            };
            let (reads, drops) = match action {
                "list" | "create" => continue,
                "clear" => {
                    (found.left, found.has_dropped) = (0, true);
                    continue;
                }
                "pop" | "branch" => (true, true),
                "apply" | "show" => (true, false),
                "drop" => (false, true),
                _ => {
                    found.left += usize::from(command.has_children || action == "store");
                    continue;
                }
            };
            match at.unwrap_or(0).checked_sub(found.left) {
                Some(below) => {
                    found.read =
                        found.read.max(if reads { below.saturating_add(taken + 1) } else { 0 });
                    (found.has_dropped, taken) =
                        (found.has_dropped || drops, taken + usize::from(drops));
                }
                None => found.left -= usize::from(drops),
            }
        }
        found
    }

    /// Whether a command that can move a branch names `branch`.
    pub fn may_have_moved(&self, branch: &str) -> bool {
        let names = |args: &[String]| {
            args.iter().any(|arg| {
                arg.rsplit(':')
                    .next()
                    .is_some_and(|name| name.trim_start_matches("refs/heads/") == branch)
            })
        };
        let forces = |args: &&[String]| {
            args.iter().any(|arg| regex!("^(-[fDMBC]|--force.*)$").is_match(arg))
        };
        let always = ["update-ref", "push", "fetch"].into_iter().flat_map(|name| self.uses(name));
        let forced = ["branch", "checkout", "switch"].into_iter().flat_map(|name| self.uses(name));
        always.chain(forced.filter(forces)).any(names)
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

impl Command {
    fn after(&self, name: &str) -> Option<&[String]> {
        Some(&self.args[self.args.iter().position(|arg| arg == name)? + 1..])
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
    fn only_what_lies_below_a_turns_own_entries_is_the_users() {
        let saves = "start git stash -u\nchild_start[0] git reset --hard";
        for (commands, expected) in [
            ("SAVES; start git stash pop; start git stash list", (0, 0, false)),
            ("start git stash; start git stash pop", (0, 1, true)),
            ("SAVES; start git stash apply", (1, 0, false)),
            ("SAVES; start git stash apply 2", (1, 2, false)),
            ("start git stash drop; start git stash show -p", (0, 2, true)),
            ("start git checkout 'stash@{1}^3' -- .", (0, 2, false)),
            ("start git stash pop; worktree /tmp/other", (0, 0, false)),
        ] {
            let trace = commands.replace("SAVES", saves).replace("; ", "\n");
            let StashUse { left, read, has_dropped } =
                GitTrace::parse(&trace, |_| false).stash_use();
            assert_eq!((left, read, has_dropped), expected, "{commands}");
        }
    }

    #[test]
    fn a_setting_is_the_agents_only_if_it_wrote_what_is_there() {
        for (line, key, value, expected) in [
            ("start git config User.Name 'A Bot'", "user.name", "A Bot", true),
            ("start git -C x config set --global user.name Bot", "user.name", "Bot", true),
            ("start git config --unset user.name", "user.name", "", true),
            ("start git config --remove-section user", "user.name", "", true),
            ("start git me\nalias me -> config user.name Bot", "user.name", "Bot", true),
            ("start git remote set-url origin x", "remote.origin.url", "x", true),
            ("start git config user.name", "user.name", "Me", false),
            ("start git config user.name Bot", "user.name", "Me", false),
            ("start git remote get-url origin", "remote.origin.url", "x", false),
        ] {
            let values = Vec::from_iter(Some(value.to_owned()).filter(|value| !value.is_empty()));
            assert_eq!(GitTrace::parse(line, |_| true).has_set(key, &values), expected, "{line}");
        }
    }
}
