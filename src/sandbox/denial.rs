//! Telling from a check's output that the sandbox was in its way.
//!
//! To be sure, spar would have to run that code unconfined. It never does.

use crate::{macros::regex, model::sandbox::Denial};

/// How many of the lines and words that might be paths are looked up.
const MAX_PATHS: usize = 5000;

/// What the user has and the check had not.
pub struct Outside<'a> {
    pub has_network: bool,
    pub variables: &'a [String],
    /// The ports that something listens on.
    pub ports: &'a dyn Fn() -> Vec<u16>,
    /// Whether a path exists outside the sandbox, and not inside.
    pub has_path: &'a dyn Fn(&str) -> bool,
    pub may_write: &'a dyn Fn(&str) -> bool,
    /// Whether a check that has the network may still lack a registry's password.
    pub has_logins: bool,
}

/// `source` is what is known of the code that ran. It counts only if `output` gives no reason of its own.
pub fn find(output: &str, source: &str, outside: &Outside) -> Option<Denial> {
    let is_silent = output.trim().is_empty();
    let text = if is_silent { source } else { output };
    let has = |text, word: &str| regex!(r"\w+").find_iter(text).any(|found| found.as_str() == word);
    if outside.has_network {
        if DOWNLOAD.iter().any(|sign| output.contains(sign)) {
            return Some(Denial::Download);
        }
        let is_refused = is_silent
            || regex!(
                r"(?i)connection ?refused|ECONNREFUSED|(failed to|couldn't|could not|can't) connect"
            )
            .is_match(output);
        let is_named =
            |port: &u16| [output, source].iter().any(|text| has(text, &port.to_string()));
        if regex!(r"(?i)network is unreachable|ENETUNREACH").is_match(output)
            || (is_refused && (outside.ports)().iter().any(is_named))
        {
            return Some(Denial::Network);
        }
    }
    let is_refused =
        regex!(r"(Could not (transfer artifact|GET)|\bYN0041\b).*\b401\b|\bcode E401\b");
    if outside.has_logins && is_refused.is_match(output) {
        return Some(Denial::Login);
    }
    let denied =
        output.lines().filter(|line| regex!(r"(?i)permission denied|EACCES").is_match(line));
    if let Some(path) = denied.flat_map(paths_in).take(MAX_PATHS).find(|it| (outside.may_write)(it))
    {
        return Some(Denial::Change(path.into()));
    }
    if let Some(line) =
        output.lines().find(|line| regex!(r"(?i)read-only file system|\bEROFS\b").is_match(line))
    {
        let path = paths_in(line).find(|path| !path.contains([' ', ':', '\'', '"', '’']));
        return Some(path.map_or(Denial::Write, |path| Denial::Change(path.into())));
    }
    // A plain word such as DEBUG is in many a log.
    let is_specific = |name: &&String| name.trim_matches('_').contains('_') || *name == "DISPLAY";
    if let Some(name) = outside.variables.iter().filter(is_specific).find(|name| has(text, name)) {
        return Some(Denial::Variable(name.clone()));
    }
    let paths = || text.lines().flat_map(paths_in).take(MAX_PATHS);
    // One step from the root is as likely to be a page's address, such as /home.
    let is_deep = |path: &&str| path.trim_end_matches('/')[1..].contains('/');
    if let Some(path) = paths().filter(is_deep).find(|path| (outside.has_path)(path)) {
        return Some(Denial::Path(path.into()));
    }
    // A file that was to be made exists nowhere, so only the system's own error points to its folder.
    let missed = text
        .lines()
        .filter(|line| is_silent || regex!(r"No such file|ENOENT|nonexistent").is_match(line));
    let files = missed.flat_map(paths_in).take(MAX_PATHS).filter(|path| !path.contains(' '));
    let mut folders =
        files.filter_map(|path| Some(path.rsplit_once('/')?.0)).filter(|it| !it.is_empty());
    folders.find(|folder| (outside.has_path)(folder)).map(|folder| Denial::Change(folder.into()))
}

const DOWNLOAD: [&str; 16] = [
    "Could not resolve host",
    "Couldn't resolve host",
    "failure in name resolution",
    "Name or service not known",
    "nodename nor servname",
    "failed to lookup address",
    "dial tcp: lookup",
    "EAI_AGAIN",
    "ENOTFOUND",
    "UnknownHostException",
    "Could not transfer artifact",
    "Could not GET",
    "--offline was specified",
    "offline mode (",
    "Network connectivity is disabled",
    "the network was disabled",
];

/// Each stretch of `line` that may be an absolute path. One may have spaces, so the longest come first.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    regex!(r#"(?:^|[\s'"‘“`(\[{=<>:,]|file://)(~?/[\w.])"#).captures_iter(line).flat_map(|found| {
        let rest = &line[found.get(1).map_or(0, |start| start.start())..];
        let marks =
            [' ', '\'', '"', '’', '”', '`', ':', ',', ';', ')', ']', '}', '>', '!', '?', '.'];
        // A dot ends a sentence only before a space.
        let is_end = |(at, mark): &(usize, &str)| {
            *mark != "." || rest[at + 1..].chars().next().is_none_or(|it| it == ' ')
        };
        let ends = rest.rmatch_indices(marks).filter(is_end).map(|(at, _)| at);
        [rest.len()]
            .into_iter()
            .chain(ends)
            .map(|end| &rest[..end])
            .filter(|path| path.len() > 1)
            .collect::<Vec<_>>()
    })
}

#[cfg(test)]
mod tests {
    use super::{Denial::*, *};

    #[test]
    fn only_what_the_user_has_is_blamed_on_the_sandbox() {
        let outside = Outside {
            has_network: true,
            variables: &["DEBUG".into(), "API_KEY".into()],
            ports: &|| vec![5432],
            has_path: &|path| {
                ["/srv/my data", "/home", "~/.tool/a.bin", "/srv/out"].contains(&path)
            },
            may_write: &|path| path == "/srv/notes",
            has_logins: true,
        };
        for (output, source, expected) in [
            ("curl: (6) Could not resolve host: example.invalid", "", Some(Download)),
            ("connect ECONNREFUSED 127.0.0.1:5432", "", Some(Network)),
            ("Connection refused", "connect(('localhost', 5432))", Some(Network)),
            ("connect ECONNREFUSED 127.0.0.1:54321", "", None),
            ("sh: cannot create /usr/x: Read-only file system", "", Some(Change("/usr/x".into()))),
            ("EROFS", "", Some(Write)),
            ("KeyError: 'API_KEY'", "", Some(Variable("API_KEY".into()))),
            ("", r#"test -n "$API_KEY""#, Some(Variable("API_KEY".into()))),
            ("DEBUG 1 != 2 in MY_API_KEY", "API_KEY 5432 '/srv/my data'", None),
            (
                "cat: '/srv/my data': No such file or directory",
                "",
                Some(Path("/srv/my data".into())),
            ),
            ("sh: /srv/notes: Permission denied", "", Some(Change("/srv/notes".into()))),
            (
                "║ Executable doesn't exist at /srv/my data   ║",
                "",
                Some(Path("/srv/my data".into())),
            ),
            ("Lo siento, no hay nada en ~/.tool/a.bin.", "", Some(Path("~/.tool/a.bin".into()))),
            ("[file:///srv/out]", "", Some(Path("/srv/out".into()))),
            ("GET /home gave 404, and /home/page too", "", None),
            (
                "sh: cannot create /srv/out/a: Directory nonexistent",
                "",
                Some(Change("/srv/out".into())),
            ),
            ("sh: /etc/passwd: Permission denied", "", None),
            ("npm error code E401", "", Some(Login)),
            ("expected 200, got 401 Unauthorized", "", None),
            ("cat: /srv/other: No such file or directory", "", None),
        ] {
            assert_eq!(find(output, source, &outside), expected, "{output}");
        }
    }
}
