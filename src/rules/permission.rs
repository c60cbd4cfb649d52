//! Whether a ticket asks for a file to be changed. In doubt, it does not.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::gate::mention_at;
use crate::macros::regex;

const CHANGE: &str = "add|adjust|amend|append|bump|change|correct|create|delete|disable|document|drop|edit|enable|\
    extend|fix|insert|migrate|modify|move|pin|put|refactor|remove|rename|replace|rewrite|set|split|switch|tweak|\
    update|upgrade|write";

/// The sentences of a ticket's own prose that forbid nothing, and stand under nothing that does.
pub struct Requests(Vec<Sentence>);

struct Sentence {
    text: String,
    /// Whether it is in a list of the files to change.
    is_listed: bool,
}

/// A heading, a list's item or a paragraph, on one line however it was wrapped.
#[derive(Default)]
struct Block {
    text: String,
    /// Its level, if it is a heading.
    heading: Option<usize>,
    /// How many lists it is in.
    depth: usize,
}

/// What a heading, or a line that ends in a colon, says of the blocks under it.
#[derive(Clone, Copy, PartialEq)]
enum Intro {
    Forbids,
    ListsChanges,
    Neither,
}

impl Requests {
    pub fn of(ticket: &str) -> Self {
        let (mut requests, mut headings) = (Vec::new(), Vec::<(usize, Intro)>::new());
        // Each covers the list below it, or else the one block that follows.
        let (mut lead_ins, mut just_before) = (Vec::<(usize, Intro)>::new(), None);
        for Block { text, heading, depth } in blocks(ticket) {
            if let Some(level) = heading {
                headings.retain(|(above, _)| *above < level);
                // A title such as "Never deploy from a fork" says what the work is.
                headings.extend((level > 1).then(|| (level, Intro::of_heading(&text))));
                (lead_ins, just_before) = (Vec::new(), None);
            }
            lead_ins.retain(|(above, _)| *above < depth);
            let above = headings.iter().chain(&lead_ins).map(|(_, lead)| *lead);
            let above: Vec<_> = above.chain(just_before.take()).collect();
            let sentences: Vec<_> = regex!(r"[.!] ").split(&text).collect();
            if let Some(last) = sentences.last().filter(|last| last.ends_with(':')) {
                just_before = Some(Intro::of_lead_in(last));
                lead_ins.extend(just_before.map(|lead| (depth, lead)));
            }
            if !above.contains(&Intro::Forbids) {
                let is_listed = depth > 0 && above.last() == Some(&Intro::ListsChanges);
                let free = sentences.into_iter().filter(|sentence| !forbids(sentence));
                requests.extend(free.map(|text| Sentence { text: text.into(), is_listed }));
            }
        }
        Self(requests)
    }

    pub fn ask_to_change(&self, path: &str) -> bool {
        self.0.iter().any(|Sentence { text, is_listed }| {
            mention_at(text, path).any(|at| {
                let before = text[..at].trim_end_matches("./").to_lowercase();
                // The end of a longer path names another file.
                if before.ends_with('/') {
                    return false;
                }
                let before = before.trim_end_matches(|c: char| !c.is_whitespace());
                let after = text[at + path.len()..].to_lowercase();
                (*is_listed && is_only_files(before))
                    || commands(before, &after)
                    || must_change(before, &after)
            })
        })
    }
}

impl Intro {
    fn of_heading(text: &str) -> Self {
        // Only at the start, because a heading such as "Why CI does not run" forbids nothing.
        let bans = regex!(
            r"(?i)^\W*(do not|don[’']t|never\b|not\b|non.goals?|out of scope|off.limits|forbidden|future|later|follow.up)|\bnot to\b"
        );
        if bans.is_match(text) { Self::Forbids } else { Self::of_label(text) }
    }

    fn of_lead_in(text: &str) -> Self {
        if forbids(text) { Self::Forbids } else { Self::of_label(text) }
    }

    fn of_label(text: &str) -> Self {
        let label = regex!(&format!(
            r"(?i)^\W*(files( to ({CHANGE}))?|(please )?({CHANGE})( these| the following)?( files?)?)\W*$"
        ));
        if label.is_match(text) { Self::ListsChanges } else { Self::Neither }
    }
}

fn forbids(sentence: &str) -> bool {
    regex!(r"(?i)\b(not|never|no|nor|cannot|without|avoid|except|alone|unchanged|untouched|out of scope|off.limits|forbidden|prohibited|nobody|tried|later|future|follow.up|instead of|rather than|as (it )?is)\b|n[’']t\b|\?|^\W*(error|fatal|warning)\b\S*:")
        .is_match(sentence)
}

/// Whether `words` are at most other files of the same list.
fn is_only_files(words: &str) -> bool {
    let is_filler = |word: &str| {
        ["the", "our", "a", "new", "both", "and", "file", "files", "folder"].contains(&word)
    };
    words
        .split([' ', ','])
        .all(|word| word.is_empty() || is_filler(word) || word.contains(['/', '.']))
}

/// Whether `before` ends in a request to change the file that comes next, or something in it.
fn commands(before: &str, after: &str) -> bool {
    let request = regex!(&format!(
        r"(?:^\W*|[,;:] |\b(?:please|and|then|also|(?:needs?|have|has|want|like|sure|remember|is) to|(?:we|you) (?:should|must)|let[’']s) )({CHANGE})\b:?|^\W*(files):"
    ));
    let Some(last) = request.captures_iter(before).last() else { return false };
    let (verb, object) = (
        last.get(1).map_or("", |verb| verb.as_str()),
        &before[last.get(0).map_or(0, |all| all.end())..],
    );
    // With one of these, the file is where to look and not what to change.
    let refers = regex!(
        r"\b(that|which|because|since|so|when|where|while|if|but|as|like|see|per|is|are|was|keep|leave|read|check|similar|according|based|(match|follow|mirror|us|link|point|mention)(e|es|s|ing|er)?|refer(s|ence)?)\b|;|\b(\w+ed|shown|given|written|found|set|seen) (in|at|under)\b"
    );
    let inside = regex!(r"\b(in|into|inside|to|under|at|from) ").find_iter(object).last();
    // A second link in the chain leads away from the file, unless it only gives a new number.
    let is_chain = |words: &str| {
        regex!(r"\b(in|into|to|of|with|against|from) ")
            .is_match(&regex!(r"\b(from|to) \S*\d\S*").replace_all(words, ""))
    };
    let goes_in_other_file = regex!(r"^/? (to|into|from) (the )?\S*[./]\w").is_match(after)
        && !["move", "rename"].contains(&verb)
        && !regex!(r"^/? \w+ \d").is_match(after);
    (is_only_files(object) && !goes_in_other_file)
        || inside.is_some_and(|place| {
            let is_source =
                place.as_str() == "from " && !["remove", "delete", "drop"].contains(&verb);
            !is_source
                && !is_chain(&object[..place.start()])
                && !refers.is_match(&object[..place.end()])
                && is_only_files(&object[place.end()..])
        })
}

/// As in "ci.yml must be updated", or "In ci.yml, add a job".
fn must_change(before: &str, after: &str) -> bool {
    let passive = regex!(
        r"^/? (file )?((should|must|needs to|has to) (also )?(change|be (added|adjusted|changed|corrected|created|deleted|edited|extended|fixed|modified|removed|renamed|replaced|rewritten|updated))|needs (updating|fixing|changing|a new))\b"
    );
    let request = regex!(&format!(r"^/?[,:] (please )?({CHANGE})\b"));
    passive.is_match(after) || (matches!(before.trim(), "in" | "in the") && request.is_match(after))
}

/// The ticket's own prose: no code block, quotation or comment.
fn blocks(ticket: &str) -> Vec<Block> {
    let ticket = ticket.replace('\u{a0}', " ");
    // A line in bold leads in what follows it, as one with a colon does.
    let ticket = regex!(r"(?m)^\*\*([^*\n]*[^*:.\n])\*\*[ \t]*$").replace_all(&ticket, "$1:");
    let (mut blocks, mut depth, mut skipped) = (vec![Block::default()], 0, 0);
    for event in Parser::new_ext(&ticket, Options::ENABLE_STRIKETHROUGH) {
        let text = match event {
            Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::Strikethrough) => {
                skipped += 1;
                continue;
            }
            Event::End(TagEnd::CodeBlock | TagEnd::BlockQuote(_) | TagEnd::Strikethrough) => {
                skipped -= 1;
                continue;
            }
            Event::Start(Tag::List(_)) | Event::End(TagEnd::List(_)) => {
                depth = if matches!(event, Event::Start(_)) { depth + 1 } else { depth - 1 };
                continue;
            }
            Event::Start(tag @ (Tag::Paragraph | Tag::Item | Tag::Heading { .. })) => {
                let heading =
                    if let Tag::Heading { level, .. } = tag { Some(level as usize) } else { None };
                blocks.push(Block { text: String::new(), heading, depth });
                continue;
            }
            // A command or a line of a log is no part of the sentence, but a path is.
            Event::Code(code) if code.contains(' ') => "code".into(),
            Event::Text(text) | Event::Code(text) => text,
            Event::SoftBreak | Event::HardBreak => " ".into(),
            _ => continue,
        };
        if let Some(block) = blocks.last_mut().filter(|_| skipped == 0) {
            block.text += &text;
        }
    }
    blocks.retain(|block| !block.text.is_empty());
    for block in &mut blocks {
        // A quoted path stays, and a quoted sentence goes.
        let quotation = regex!(r#""([^"]*)"|“([^”]*)”|\B'([^']*)'\B|^\[[ xX]\] "#);
        let unquote = |found: &regex_lite::Captures| {
            let words = found.iter().skip(1).flatten().next().map_or("", |words| words.as_str());
            if words.contains(' ') { "words".into() } else { words.to_owned() }
        };
        block.text = quotation.replace_all(&block.text, unquote).into();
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
            assert!(!Requests::of(ticket).ask_to_change("AGENTS.md"), "{ticket}");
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
            assert!(Requests::of(ticket).ask_to_change("AGENTS.md"), "{ticket}");
        }
    }

    #[test]
    fn a_mention_is_no_request() {
        for ticket in [
            "Keep `AGENTS.md` as it is.",
            "The style is in `AGENTS.md`.",
            "See AGENTS.md.",
            "Nobody should edit AGENTS.md.",
            "It is a mistake to edit AGENTS.md.",
            "Last week someone tried to fix it and update AGENTS.md.",
            "error: failed to write AGENTS.md",
            "Fix the code to conform to AGENTS.md.",
            "Write tests in the style of AGENTS.md.",
            "Fix the violations of the rules in AGENTS.md.",
            "**Out of scope**\n- Update AGENTS.md",
            "## Future work\n- Update AGENTS.md",
            "## What not to do\n- Edit AGENTS.md",
            "~~Update AGENTS.md~~",
            "Update docs/AGENTS.md.",
            "Add AGENTS.md to .gitignore.",
            "Fix the parser; see AGENTS.md.",
            "Fix the parser as described in AGENTS.md.",
            "Fix the bug reported in AGENTS.md.",
            "Update the README to match AGENTS.md.",
            "Update the README from AGENTS.md.",
            "Add a link to AGENTS.md.",
            "Add a parser and follow the rules in AGENTS.md.",
            "The last change to AGENTS.md broke it.",
            "Someone updated AGENTS.md last week.",
            "Should we update AGENTS.md?",
            "The log:\n```\nUpdate AGENTS.md: step failed\n```",
            "The log:\n\n    Update AGENTS.md: step failed",
            "> Update AGENTS.md",
            "It prints \"Update AGENTS.md\" and stops.",
            "It prints 'please update AGENTS.md' and stops.",
            "It prints `Update AGENTS.md` and stops.",
            "<!-- Update AGENTS.md -->",
            "## Relevant files\n- AGENTS.md",
            "## Out of scope\n### Later\nUpdate AGENTS.md.",
        ] {
            assert!(!Requests::of(ticket).ask_to_change("AGENTS.md"), "{ticket}");
        }
    }

    #[test]
    fn a_request_takes_many_forms() {
        for ticket in [
            "Update `AGENTS.md` to say so.",
            "Please edit \"AGENTS.md\".",
            "# Fix the typo in AGENTS.md",
            "Add a rule on tabs to AGENTS.md.",
            "Remove the old rule from ./AGENTS.md.",
            "Fix the parser, and update README.md and AGENTS.md.",
            "We need to change the AGENTS.md file.",
            "AGENTS.md must be updated.",
            "Bump the version from 3.12 to 3.13 in AGENTS.md.",
            "Update AGENTS.md to 2.0.",
            "The task is to update AGENTS.md.",
            "In AGENTS.md, add a rule.",
            "- [ ] Update AGENTS.md",
            "Update\u{a0}AGENTS.md.",
            "**Files:**\n- Modify: `AGENTS.md`",
            "**Files:** `a.rs`, `AGENTS.md`",
        ] {
            assert!(Requests::of(ticket).ask_to_change("AGENTS.md"), "{ticket}");
        }
    }
}
