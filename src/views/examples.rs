//! Before and after, in the few lines that a terminal has for each example.

use super::terminal::{Paint, Tone};
use crate::{
    inputs::text::{counted, headline},
    model::example::{ExampleResult, Printed},
};

/// For each side.
const MAX_LINES: usize = 3;
const WIDTH: usize = 100;

pub fn lines(paint: Paint, example: &ExampleResult) -> Vec<String> {
    let ExampleResult { title, command, before, after } = example;
    let head = format!(
        "{}  {}",
        paint.text(Tone::Plain, title),
        paint.text(Tone::Quiet, format!("$ {}", headline(command, WIDTH)))
    );
    let sides = if before == after {
        vec![("both", excerpt(after, &Printed::default()))]
    } else {
        vec![("before", excerpt(before, after)), ("after", excerpt(after, before))]
    };
    let rows = sides.into_iter().flat_map(|(label, lines)| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(lines).map(|(label, line)| {
            format!(
                "  {} {}",
                paint.text(Tone::Quiet, format!("{label:<6}")),
                paint.text(Tone::Plain, line)
            )
        })
    });
    [head].into_iter().chain(rows).collect()
}

/// Of a long output, the last lines that differ from the `other`. Tools' own chatter comes first.
fn excerpt(own: &Printed, other: &Printed) -> Vec<String> {
    let [all, others] = [own, other]
        .map(|it| Vec::from_iter(it.output.lines().filter(|line| !line.trim().is_empty())));
    let pairs = all.iter().rev().zip(others.iter().rev());
    let start = all.len().saturating_sub(MAX_LINES + pairs.take_while(|(a, b)| a == b).count());
    let cut = |line: &&str| match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => (*line).into(),
    };
    let mut lines: Vec<_> = all.iter().skip(start).take(MAX_LINES).map(cut).collect();
    let notes = [
        own.failure(),
        (lines.len() < all.len()).then(|| format!("{} in all", counted(all.len(), "line"))),
        (!own.files.is_empty())
            .then(|| format!("{}, in `spar report --html`", counted(own.files.len(), "picture"))),
    ];
    match notes.into_iter().flatten().reduce(|all, one| format!("{all}; {one}")) {
        Some(notes) => lines.push(format!("({notes})")),
        None if lines.is_empty() => lines.push("(no output)".into()),
        None => {}
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_shows_where_it_differs_or_why_it_failed() {
        let printed = |exit, output: &str| Printed {
            exit: Some(exit),
            output: output.replace(' ', "\n"),
            files: Vec::new(),
        };
        let other = printed(0, "a b c d e f");
        for (own, expected) in [
            (printed(0, "a x"), "a|x"),
            (printed(0, "a b x d e f"), "a|b|x|(6 lines in all)"),
            (printed(1, "x b c d why"), "c|d|why|(exit 1; 5 lines in all)"),
            (printed(0, ""), "(no output)"),
        ] {
            assert_eq!(excerpt(&own, &other).join("|"), expected);
        }
    }
}
