//! Stubs: places such as `todo!()`, where new source says that it is not written yet.

use regex_lite::Regex;

use super::{
    Context, Fact, Phase, Verifier,
    change::{code::without_prose, inline_tests::Parts},
};
use crate::{
    checks::Checked,
    ecosystems::source::{is_generated, is_source},
    macros::regex,
    model::{diff::Versions, evidence::Evidence},
};

pub struct Stubs;

impl Verifier for Stubs {
    const NAME: &str = "stubs";
    const PHASE: Phase = Phase::AfterChecks;
    type Found = Vec<String>;

    async fn verify(cx: &Context<'_>) -> Checked<Self::Found> {
        Ok(added(&cx.versions(|file| is_source(&file.path) && !file.is_generated).await?))
    }

    fn record(found: Self::Found, evidence: &mut Evidence) {
        evidence.stubs = found;
    }

    fn facts(evidence: &Evidence) -> Vec<Fact> {
        let fact = Fact::note("stubs", "The change adds these stubs", &evidence.stubs);
        vec![fact.for_critic("For each stub, check that the ticket does not need the code.")]
    }
}

/// Each `path:line` of a stub on an added line, unless that stub was only moved.
fn added(files: &[Versions]) -> Vec<String> {
    let mut old: Vec<_> = files.iter().flat_map(|file| stubs(&file.old_path, &file.old)).collect();
    let mut new = Vec::new();
    for file in files {
        for (line, key) in stubs(&file.path, &file.new) {
            new.push((file.added.contains(&(line as u32)), format!("{}:{line}", file.path), key));
        }
    }
    // An old stub accounts for one new one, and those that stayed in place come first.
    new.sort_by_key(|(is_added, ..)| *is_added);
    new.retain(|(is_added, _, key)| {
        let same = old.iter().position(|(_, old)| old == key).map(|at| old.swap_remove(at));
        *is_added && same.is_none()
    });
    new.into_iter().map(|(_, place, _)| place).collect()
}

/// The line of each stub, and a key that survives a move: its function's name and its own text.
fn stubs(path: &str, text: &str) -> Vec<(usize, String)> {
    let language = path.rsplit('.').next().unwrap_or_default();
    let Some(stub) = pattern(language).filter(|_| !is_generated(text)) else { return Vec::new() };
    let code = without_prose(path, text);
    // `Parts` sees only attributes that are not indented.
    let flat = regex!(r"(?m)^[ \t]+").replace_all(&code, "");
    let source = Parts::of(path, &flat).source_lines();
    let real = stub.find_iter(text).filter(|found| !code[found.start()..].starts_with(' '));
    let keyed = real.filter_map(|found| {
        let before = &code[..found.start()];
        let line = before.matches('\n').count() + 1;
        let heads = heads(before);
        let is_arm = before.trim_end_matches(['{', ' ', '\t', '\r', '\n']).ends_with("=>");
        let is_meant = match language {
            "py" => heads.iter().any(|head| is_abstract_or_conditional(head)),
            _ => is_arm && found.as_str().contains("unimplemented!"),
        };
        let function = regex!(r"\b(?:def|fn|function|func(?: \(.*?\))?) (\w+)");
        let name = heads.iter().find_map(|head| function.captures(head)?.get(1));
        let key = format!("{} {}", name.map_or("", |name| name.as_str()), found.as_str());
        let counts = !is_meant && source.iter().any(|(number, _)| *number == line);
        counts.then(|| (line, key.replace(char::is_whitespace, "")))
    });
    keyed.collect()
}

fn pattern(extension: &str) -> Option<&'static Regex> {
    Some(match extension {
        "py" => regex!(r"\braise +NotImplementedError\b"),
        "rs" => regex!(r"\b((std|core)::)?(todo|unimplemented)!\s*[(\[{]"),
        "go" => regex!(r#"\bpanic\(\s*["`](?i:not implemented( yet)?\.?["`]|todo[:"`])"#),
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => {
            regex!(r#"\bthrow new Error\(\s*["'`](?i:not implemented( yet)?\.?["'`]|todo[:"'`])"#)
        }
        _ => return None,
    })
}

/// The last line of `code`, then the head of each block around it and that head's decorators.
fn heads(code: &str) -> Vec<String> {
    let lines: Vec<_> = code.split('\n').collect();
    let mut heads = Vec::new();
    let mut depth = usize::MAX;
    let mut is_in_head = false;
    for (at, line) in lines.iter().enumerate().rev() {
        let words = line.trim_start();
        let indent = line.len() - line.trim_start().len();
        let is_statement = words.starts_with(|c: char| c.is_alphabetic() || c == '@');
        if heads.is_empty() || (is_statement && indent <= depth) {
            is_in_head = indent < depth || (is_in_head && words.starts_with('@'));
            // The bases of a class may take several lines.
            let length = lines[at..].iter().position(|line| line.contains(':'));
            let more = length.filter(|_| words.starts_with("class ")).unwrap_or(0);
            if is_in_head {
                heads.push(lines[at..=at + more].concat());
            }
            depth = indent;
        }
    }
    heads
}

fn is_abstract_or_conditional(head: &str) -> bool {
    regex!(r"^\s*((if|elif|else|except|case)\b|@(\w+\.)?(abstract\w+|overload)\b|class .*\(.*\b(ABC|ABCMeta|Protocol)\b)").is_match(head)
}
