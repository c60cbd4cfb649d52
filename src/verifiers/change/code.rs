//! Reading source text in any common language: its lines of code, its functions, its tests and its assertions.

use std::{collections::BTreeSet, ops::Range};

use regex_lite::{Captures, Regex};

use crate::{
    ecosystems::{source::extent, test_files::is_test_input},
    macros::regex,
    model::diff::Versions,
};

/// A function or a test.
pub struct Definition {
    pub name: String,
    /// The index of the line that names it.
    pub head: usize,
    /// The indexes of all its lines, with the decorators above.
    pub lines: Range<usize>,
}

/// `text` with its comments and strings blanked byte for byte, so that every offset stays the same.
pub fn without_prose(path: &str, text: &str) -> String {
    let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
    prose(path)
        .replace_all(text, |it: &Captures| String::from_iter(it[0].bytes().map(blank)))
        .into()
}

fn prose(path: &str) -> &'static Regex {
    match path.rsplit('.').next().unwrap_or_default() {
        "py" => regex!(
            r#"(?s)#[^\n]*|"""(\\.|[^\\])*?"""|'''(\\.|[^\\])*?'''|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'"#
        ),
        "rs" => regex!(
            r####"(?s)//[^\n]*|/\*(/\*.*?\*/|.)*?\*/|r###".*?"###|r##".*?"##|r#".*?"#|\b[bc]?r"[^"]*"|"(\\.|[^"\\])*"|'(\\.|[^'\\])'"####
        ),
        "go" => regex!(r#"(?s)//[^\n]*|/\*.*?\*/|`[^`]*`|"(\\.|[^"\\\n])*"|'(\\.|[^'\\])'"#),
        // The last choice is a regular expression, which may hold a quote.
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => regex!(
            r#"(?s)//[^\n]*|/\*.*?\*/|`(\\.|[^`\\])*`|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|[=(,:] */(\\.|[^/*\\\n])(\\.|[^/\\\n])*/"#
        ),
        _ => regex!(r"(?m)^[ \t]*(#|//|/?\*|--).*"),
    }
}

/// The numbers of the lines that hold more than comments, strings, brackets or an `else`.
pub fn code_lines(path: &str, text: &str) -> BTreeSet<u32> {
    let is_empty = regex!(r"^\W*((else|try|finally|end|esac|fi|done)\W*)?$");
    let code = without_prose(path, text);
    (1..)
        .zip(code.lines())
        .filter(|(_, line)| !is_empty.is_match(line))
        .map(|(number, _)| number)
        .collect()
}

/// Each function that has a name.
pub fn functions(path: &str, text: &str) -> Vec<Definition> {
    let head = regex!(
        r"(?x)\b(?:def|fn|function\*?)\s+(\w+)\s*[(<\[]
        |^func\s+(?:\(.*?\)\s*)?(\w+)
        |\b(?:const|let)\s+(\w+)(?::[^=]*)?\s*=\s*(?:async\s*)?(?:\(.*\).*|\w+\s*)=>
        |^\s*(?:(?:static|async|get|set|private|public|protected)\s+)*(\w+)\([^;=]*\)(?::.*)?\s*\{\s*$"
    );
    let is_keyword =
        |name: &str| regex!("^(if|for|while|switch|catch|match|function)$").is_match(name);
    let code = without_prose(path, text);
    let lines: Vec<_> = code.lines().collect();
    let function = |(at, line): (usize, &&str)| {
        let name = head
            .captures(Some(line).filter(|line| line.contains(['(', '>']))?)?
            .iter()
            .skip(1)
            .flatten()
            .next()?
            .as_str();
        (!is_keyword(name)).then(|| Definition {
            name: name.into(),
            head: at,
            lines: extent(&lines, at),
        })
    };
    lines.iter().enumerate().filter_map(function).collect()
}

/// What a runner would take for a test, under a name that is spelled out.
pub fn tests(path: &str, text: &str) -> Vec<Definition> {
    let code = without_prose(path, text);
    let lines: Vec<_> = text.lines().collect();
    let bare: Vec<_> = code.lines().collect();
    let all = functions(path, text);
    let above = |one: &Definition| bare[one.lines.start..=one.head].concat();
    let is_nested = |one: &Definition| {
        all.iter().any(|other| other.head < one.head && other.lines.contains(&one.head))
    };
    let is_test = |one: &Definition| match path.rsplit('.').next() {
        Some("py") => {
            is_test_input(path)
                && one.name.starts_with("test")
                && !above(one).contains("fixture")
                && !is_nested(one)
        }
        Some("go") => {
            path.ends_with("_test.go")
                && regex!("^Test([^a-z]|$)").is_match(&one.name)
                && one.name != "TestMain"
        }
        Some("rs") => regex!(r"#\[(\w+::)?(rs)?test\b").is_match(&above(one)),
        _ => false,
    };
    let call = regex!(
        r#"^\s*x?(?:it|test)(?:\.(?:skip|only|todo|fails|failing|concurrent))*\(\s*(?:'([^'\\]+)'|"([^"\\]+)"|`([^`$\\]+)`)\s*[,)]"#
    );
    let by_call = |at: usize| {
        let title = call.captures(lines[at])?.iter().skip(1).flatten().next()?.as_str();
        let is_real = is_test_input(path) && !bare[at].trim().is_empty();
        is_real.then(|| Definition { name: title.into(), head: at, lines: extent(&bare, at) })
    };
    let named = functions(path, text).into_iter().filter(is_test);
    named.chain((0..bare.len().min(lines.len())).filter_map(by_call)).collect()
}

/// The path and name of each test that the change adds, and does not only move.
pub fn added_tests(files: &[Versions]) -> Vec<(String, String)> {
    let mut old: Vec<_> = files
        .iter()
        .flat_map(|file| tests(&file.old_path, &file.old))
        .map(|test| test.name)
        .collect();
    let all = files.iter().flat_map(|file| {
        tests(&file.path, &file.new).into_iter().map(|test| (file.path.clone(), test.name))
    });
    all.filter(|(_, name)| {
        old.iter().position(|own| own == name).map(|at| old.swap_remove(at)).is_none()
    })
    .collect()
}

/// Whether a line of a test can make it fail on purpose.
pub fn is_assertion(line: &str) -> bool {
    let asserts = regex!(
        r"(?i)assert|expect|should|\braises?\b|\bwarns\b|\b(t|require)\.(fatal|error|fail|is|not|true|false|ok|deep|equal|throws|no|run)|\bfail\w*\(|panic|unwrap|\bthrow\b|snapshot|\?;|\b_?(check|verify|ensure|validate|compare)\w*\b"
    );
    let is_vacuous =
        regex!(r"(?i)^\s*(assert!?[ (]+(true|1)[); ]*|expect\(true\)\.toBe\w*\((true)?\);?)\s*$");
    asserts.is_match(line) && !is_vacuous.is_match(line)
}
