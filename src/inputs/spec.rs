//! Finding the parts of a spec.

use regex_lite::Regex;

use crate::macros::regex;

/// The items of its part on requirements, or else its numbered items, each without what is nested in it.
pub fn requirements(spec: &str) -> Vec<String> {
    let mut part = part(spec, regex!(r"(?i)^\W*(\d+\. )?(\w+ )?requirements\b")).1;
    if part.is_empty() {
        part = spec.lines().filter(|line| regex!(r"^\d+[.)] ").is_match(line)).collect();
    }
    items(&part)
}

pub fn assumptions(spec: &str) -> Vec<String> {
    statements(spec, regex!(r"(?i)^\W*(\d+\. )?assumptions?\b"))
}

pub fn out_of_scope(spec: &str) -> Vec<String> {
    statements(spec, regex!(r"(?i)^\W*(\d+\. )?(out.of.scope|non-goals)\b"))
}

/// The items of a part, or else its prose.
fn statements(spec: &str, name: &Regex) -> Vec<String> {
    let (title, lines) = part(spec, name);
    let beside_title = title.split_once(':').map_or("", |(_, rest)| rest.trim_start_matches('*'));
    let indent = lines.iter().find(|line| !line.trim().is_empty());
    let indent = indent.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let lines = Vec::from_iter(lines.iter().map(|line| line.strip_prefix(indent).unwrap_or(line)));
    let mut all = items(&lines);
    if all.is_empty() {
        let words = [beside_title].into_iter().chain(lines).flat_map(str::split_whitespace);
        all.push(words.collect::<Vec<_>>().join(" "));
    }
    all.retain(|text| !regex!(r"(?i)^\W*(none|nothing|n/a)?\W*$").is_match(text));
    all
}

/// The title that `name` matches, and the lines up to the next.
fn part<'a>(spec: &'a str, name: &Regex) -> (&'a str, Vec<&'a str>) {
    let title = regex!(
        r"^(#+ |\*\*[^*]+\*\*[^.]*$|[A-Z][\w ]{0,30}:$|(?i:(- )?\*\*(requirements|acceptance|assumptions?|out.of.scope):?\*\*))"
    );
    let is_next =
        |line: &&str| title.is_match(line) && !regex!(r"^\W*[A-Z]{1,3}-?\d").is_match(line);
    let mut lines = spec.lines().skip_while(|line| !(title.is_match(line) && name.is_match(line)));
    (lines.next().unwrap_or_default(), lines.take_while(|line| !is_next(line)).collect())
}

fn items(lines: &[&str]) -> Vec<String> {
    let item = regex!(r"^(?:[-*] +|#+ +)?(?:\**[A-Z]{0,3}-?\d+[.):]\**|[-*]) +(.+)");
    let mut all = Vec::<String>::new();
    let mut is_open = false;
    for line in lines {
        match (item.captures(line), all.last_mut()) {
            (Some(found), _) => {
                all.push(found[1].into());
                is_open = true;
            }
            (None, Some(last)) if is_open && regex!(r"^\s*[^\s>*-]").is_match(line) => {
                *last += &format!(" {}", line.trim());
            }
            _ => is_open = false,
        }
    }
    all.iter().map(|text| text.replace("**", "")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_list() {
        for spec in [
            "# Spec\n\n## Requirements\n\n1. It greets\n   by name.\n   > \"greet\"\n2. **It** ends.\n\n## Acceptance\n\n1. No.",
            "**Requirements**\n- It greets by name.\n  - Ticket: x\n- It ends.\n\n**Out of scope**\n- No.",
            "## 2. Functional requirements\n### R1: It greets by name.\n\nQuote.\n### R2: It ends.\n## Assumptions\n- No.",
            "Requirements:\n- **R1.** It greets by name.\n- **R2.** It ends.\nAcceptance:\n1. No.",
            "# Spec\n1. It greets by name.\n2. It ends.\n- No.",
        ] {
            assert_eq!(requirements(spec), ["It greets by name.", "It ends."], "{spec}");
        }
        assert!(requirements("# Spec").is_empty());
    }

    #[test]
    fn assumptions_and_what_is_left_out() {
        for spec in [
            "## Assumptions\n\n- It is UTC.\n\n## Out of scope\n\n1. Leap\n   seconds.\n",
            "- **Assumptions**: It is\n  UTC.\n- **Out of scope:** Leap seconds.",
            "**Assumptions**\n  - It is UTC.\n\n### 4. Non-goals\nLeap seconds.",
        ] {
            assert_eq!(assumptions(spec), ["It is UTC."], "{spec}");
            assert_eq!(out_of_scope(spec), ["Leap seconds."], "{spec}");
        }
        assert!(assumptions("## Assumptions\n\nNone.\n").is_empty() && out_of_scope("").is_empty());
    }
}
