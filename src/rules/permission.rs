//! Whether a ticket asks for a file to be changed. In doubt, it does not.

use super::gate::mentions;
use crate::macros::regex;

/// The sentences of a ticket that forbid nothing, and stand under nothing that does.
pub struct Requests(Vec<String>);

/// A heading, a list's item or a paragraph, on one line however it was wrapped.
struct Block {
    text: String,
    is_heading: bool,
    /// An item's indentation.
    depth: Option<usize>,
}

impl Requests {
    pub fn of(ticket: &str) -> Self {
        let forbids = regex!(
            r"(?i)\b(not|never|no|nor|cannot|without|avoid|except|alone|unchanged|untouched|out of scope|off.limits|forbidden)\b|n[’']t\b"
        );
        // Only at the start, because a heading such as "Why CI does not run" forbids nothing.
        let heads_bans = regex!(
            r"(?i)^\W*(do not|don[’']t|never|not|non.goals?|out of scope|off.limits|forbidden)\b"
        );
        let mut requests = Vec::new();
        let (mut under_ban, mut follows_lead_in) = (false, false);
        // The depth of a block that forbids, and ends in a colon.
        let mut lead_in: Option<Option<usize>> = None;
        for Block { text, is_heading, depth } in blocks(ticket) {
            if is_heading {
                // A title such as "Never deploy from a fork" says what the work is.
                let is_title = text.starts_with("# ");
                (under_ban, lead_in) = (!is_title && heads_bans.is_match(&text), None);
            }
            // It covers the list below it, or else the one paragraph that follows.
            let is_led_in = lead_in.is_some_and(|above| depth > above || follows_lead_in);
            lead_in.take_if(|above| depth <= *above);
            let sentences: Vec<_> = text.split(". ").collect();
            let leads_in = text.trim_end_matches(['*', '_']).ends_with(':')
                && sentences.last().is_some_and(|last| forbids.is_match(last));
            lead_in = lead_in.or(leads_in.then_some(depth));
            follows_lead_in = leads_in;
            if !under_ban && !is_led_in {
                let free = sentences.into_iter().filter(|sentence| !forbids.is_match(sentence));
                requests.extend(free.map(String::from));
            }
        }
        Self(requests)
    }

    pub fn name(&self, path: &str) -> bool {
        self.0.iter().any(|sentence| sentence.contains(path) && mentions(sentence, path))
    }
}

fn blocks(ticket: &str) -> Vec<Block> {
    let (mut blocks, mut may_go_on) = (Vec::<Block>::new(), false);
    for line in ticket.lines() {
        let text = line.trim();
        let is_heading = regex!(r"^#+ ").is_match(text);
        let is_item = regex!(r"^([-*+]|\d+[.)]) ").is_match(text);
        match blocks.last_mut().filter(|_| may_go_on && !is_heading && !is_item) {
            _ if text.is_empty() => {}
            Some(block) => block.text.extend([" ", text]),
            None => {
                let depth = is_item.then(|| line.len() - line.trim_start().len());
                blocks.push(Block { text: text.into(), is_heading, depth });
            }
        }
        may_go_on = !text.is_empty() && !is_heading;
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ban_holds_however_it_is_laid_out() {
        for ticket in [
            "Do not touch AGENTS.md.",
            "Do not touch\nAGENTS.md.",
            "AGENTS.md must\nnot change.",
            "No changes to AGENTS.md.",
            "Edit every file except AGENTS.md.",
            "Do not touch:\n- a.rs\n- AGENTS.md",
            "**Don't touch:**\n\n1. AGENTS.md",
            "Never edit this:\n\nAGENTS.md",
            "- Leave these alone:\n  - a.rs\n  - AGENTS.md",
            "## Out of scope\n\nRewriting AGENTS.md",
        ] {
            assert!(!Requests::of(ticket).name("AGENTS.md"), "{ticket}");
        }
    }

    #[test]
    fn a_ban_on_something_else_leaves_a_request_standing() {
        for ticket in [
            "# Never guess\n## Why the rules do not apply\nUpdate\nAGENTS.md. Do not add tests.",
            "Do not touch:\n- a.rs\n\nUpdate:\n- AGENTS.md",
            "Do not touch:\n- a.rs\n\nUpdate AGENTS.md.",
            "- Do not touch:\n  - a.rs\n- Update AGENTS.md",
            "## Non-goals\n- Speed\n## Files\n- AGENTS.md",
        ] {
            assert!(Requests::of(ticket).name("AGENTS.md"), "{ticket}");
        }
    }
}
