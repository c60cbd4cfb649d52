//! A task of Backlog.md, which is one file: front matter, a description and acceptance criteria.

use super::{Form, Found, Reading};
use crate::{
    inputs::{
        front_matter::FrontMatter,
        plan::{
            fields::Declared,
            left_out::{LeftOut, Reason},
            outline::Outline,
        },
    },
    macros::regex,
};

pub fn read(outline: &Outline) -> Found {
    let (front, _) = FrontMatter::split(outline.source);
    front.text("id").filter(|id| regex!(r"(?i)^[a-z]+-\d+(\.\d+)*$").is_match(id))?;
    let title = front.whole_text("title")?;
    let status = front.text("status")?;
    outline
        .headings()
        .find(|(_, line)| regex!(r"(?i)^(description|acceptance criteria)").is_match(&line.text))?;
    let mut declared =
        Declared::new("1", &title, outline.source.trim(), 1).with_status(Some(status));
    declared.span = 0..outline.source.len();
    let needs = front.list("dependencies").unwrap_or_default();
    let left_out = needs
        .iter()
        .map(|id| LeftOut::new(1, &format!("its dependency on {id}"), Reason::Elsewhere))
        .collect();
    Some(Ok(Reading { left_out, ..Reading::new(Form::Backlog, vec![declared]) }))
}
