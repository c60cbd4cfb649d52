//! ExecPlans, whose tasks are their milestones, or else the boxes under "Progress".

use super::{Form, Found, Reading, checklist, headings};
use crate::{inputs::plan::outline::Outline, macros::regex, model::task::Mark};

pub fn read(outline: &Outline) -> Found {
    let heading =
        |name: &regex_lite::Regex| outline.headings().find(|(_, line)| name.is_match(&line.text));
    heading(regex!(
        r"(?i)^(plan of work|decision log|surprises (&|and) discoveries|concrete steps)$"
    ))?;
    let progress = outline.span_of(heading(regex!(r"(?i)^progress$"))?.0);
    let mut boxes = checklist::items(outline);
    boxes.retain(|item| progress.contains(&item.span.start));
    let milestones = headings::called(
        outline,
        regex!(r"(?i)^\W*(?:milestone|phase|m)\s*(\d+[a-z]?)\b[\s:.)—–-]*(.*)"),
    );
    if milestones.len() < 2 {
        let mut reading = Reading::of(Form::ExecPlan, outline, &boxes).in_sequence();
        for declared in &mut reading.tasks {
            declared.task.title =
                regex!(r"^\(\d{4}-[^)]*\)\s*").replace(&declared.task.title, "").into();
        }
        return Some(if boxes.is_empty() {
            Err("it has no milestones, and no boxes under Progress".into())
        } else {
            Ok(reading)
        });
    }
    let mut reading = Reading::of(Form::ExecPlan, outline, &milestones).in_sequence();
    let is_ticked =
        |item: &&crate::inputs::plan::outline::Section| item.lines[0].mark() == Some(Mark::Ticked);
    let ticked = boxes.iter().filter(is_ticked).count();
    for declared in &mut reading.tasks {
        let names = |text: &str| {
            regex!(r"(?i)\b(?:milestone |phase |m)(\d+[a-z]?)\b")
                .captures(text)
                .is_some_and(|found| found[1] == declared.task.id)
        };
        let own: Vec<_> = boxes.iter().filter(|item| names(&item.lines[0].text)).collect();
        if ticked == 0 {
            continue;
        }
        let is_all_done = ticked == boxes.len() && boxes.len() >= milestones.len();
        if own.is_empty() && !is_all_done {
            return Some(Err(format!(
                "its Progress does not say whether milestone {} is done",
                declared.task.id
            )));
        }
        if own.iter().all(is_ticked) {
            declared.task.mark = Mark::Ticked;
        }
    }
    Some(headings::in_order(&milestones).map(|()| reading))
}
