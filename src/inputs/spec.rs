//! Finding the requirements in a spec.

use crate::macros::regex;

/// The items of its part on requirements, or else its numbered items, each without what is nested in it.
pub fn requirements(spec: &str) -> Vec<String> {
    let title = regex!(r"^(#+ |(- )?\*\*[^*]+\*\*[^.]*$|[A-Z][\w ]{0,30}:$)");
    let item = regex!(r"^(?:[-*] +|#+ +)?(?:\**[A-Z]{0,3}-?\d+[.):]\**|[-*]) +(.+)");
    let is_own = |line: &&str| {
        title.is_match(line) && regex!(r"(?i)^\W*(\d+\. )?(\w+ )?requirements\b").is_match(line)
    };
    let is_next =
        |line: &&str| title.is_match(line) && !regex!(r"^\W*[A-Z]{1,3}-?\d").is_match(line);
    let mut part: Vec<_> = spec
        .lines()
        .skip_while(|line| !is_own(line))
        .skip(1)
        .take_while(|line| !is_next(line))
        .collect();
    if part.is_empty() {
        part = spec.lines().filter(|line| regex!(r"^\d+[.)] ").is_match(line)).collect();
    }
    let (mut all, mut is_open) = (Vec::<String>::new(), false);
    for line in part {
        match (item.captures(line), all.last_mut()) {
            (Some(found), _) => {
                all.push(found[1].into());
                is_open = true;
            }
            (None, Some(last)) if is_open && regex!(r"^\s*[^\s>*-]").is_match(line) => {
                *last += &format!(" {}", line.trim())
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
}
