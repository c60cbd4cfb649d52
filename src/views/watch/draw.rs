//! Drawing the full-screen view.

use std::collections::BTreeMap;

use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Color, Style},
    text::{Line, Span},
    widgets::{Block, BorderType, Cell, Clear, Padding, Paragraph, Row, Table, TableState},
};

use super::{Footer, Page, Pane, Screen};
use crate::{
    inputs::text::counted,
    views::{
        mail::{gist, latency, route},
        status::RunStatus,
        terminal::{Tone, local, plain},
    },
};

const ISSUE_ROWS: usize = 5;
const KEYS: [(&str, &str); 16] = [
    ("↑ ↓  j k", "move; also PgUp, PgDn, Home and End"),
    ("Tab", "next pane: teams, mail, detail"),
    ("Enter", "open the message"),
    ("p", "its prompt"),
    ("t", "its agent's transcript"),
    ("o", "its check's output"),
    ("S  P", "the run's spec, or its plan"),
    ("d  e", "its diff, or its evidence"),
    ("m", "say something to it"),
    ("M", "the same, and interrupt its turn"),
    ("x", "stop it"),
    ("r", "resume it"),
    ("Esc", "back to the mail"),
    ("f", "follow the newest"),
    ("s", "show processes and checks starting"),
    ("q", "quit"),
];
const FOOTER: [(&str, &str); 9] = [
    ("Enter", "open"),
    ("m", "say"),
    ("x", "stop"),
    ("r", "resume"),
    ("S", "spec"),
    ("d", "diff"),
    ("e", "evidence"),
    ("?", "help"),
    ("q", "quit"),
];

fn style(tone: Tone) -> Style {
    let colour =
        |colour| if console::colors_enabled() { Style::new().fg(colour) } else { Style::new() };
    match tone {
        Tone::Plain => Style::new(),
        Tone::Quiet => Style::new().dim(),
        Tone::Strong => Style::new().bold(),
        Tone::Good => colour(Color::Green),
        Tone::Doubt => colour(Color::Yellow),
        Tone::Bad => colour(Color::Red),
        Tone::Accent => colour(Color::Cyan),
    }
}

fn span(tone: Tone, text: impl ToString) -> Span<'static> {
    Span::styled(plain(&text.to_string()).replace('\t', "    "), style(tone))
}

fn row(cells: impl IntoIterator<Item = (Tone, String)>) -> Row<'static> {
    Row::new(cells.into_iter().map(|(tone, text)| Cell::from(span(tone, text))))
}

fn pane(title: &str, has_focus: bool) -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style(if has_focus { Tone::Accent } else { Tone::Quiet }))
        .title(span(Tone::Strong, format!(" {title} ")).style(style(Tone::Strong).not_dim()))
        .padding(Padding::horizontal(1))
}

impl Screen {
    pub fn draw(&mut self, frame: &mut Frame) {
        let actors = self.current().map_or(0, |team| team.actors.len() + 1);
        let top =
            (self.teams.len().min(5).max(actors) as u16 + 2).min(frame.area().height / 3).max(3);
        let (mail, detail) = if self.focus == Pane::Detail { (1, 4) } else { (3, 2) };
        let groups = self.issue_groups();
        let issues = if groups.is_empty() { 0 } else { groups.len().min(ISSUE_ROWS) as u16 + 2 };
        let [top, issues, mail, detail, footer] =
            Layout::vertical([Length(top), Length(issues), Fill(mail), Fill(detail), Length(1)])
                .areas(frame.area());
        let [teams, actors] =
            Layout::horizontal([Length(if top.width >= 110 { 50 } else { 39 }), Fill(1)])
                .areas(top);
        self.draw_teams(frame, teams);
        draw_actors(frame, actors, self.current());
        self.draw_issues(frame, issues, groups);
        self.draw_mail(frame, mail);
        self.draw_detail(frame, detail);
        self.draw_footer(frame, footer);
        if self.shows_help {
            let area = frame.area().centered(Length(52), Length(KEYS.len() as u16 + 2));
            let rows = KEYS
                .map(|(key, does)| row([(Tone::Accent, key.into()), (Tone::Plain, does.into())]));
            frame.render_widget(Clear, area);
            frame.render_widget(
                Table::new(rows, [Length(10), Fill(1)]).block(pane("Keys", true)),
                area,
            );
        }
    }

    fn draw_footer(&self, frame: &mut Frame, area: Rect) {
        let line = match &self.footer {
            Footer::Keys => Line::from_iter(FOOTER.iter().flat_map(|(key, does)| {
                [span(Tone::Accent, format!(" {key}")), span(Tone::Quiet, format!(" {does} "))]
            })),
            Footer::Asking(run) => span(
                Tone::Doubt,
                format!(" Stop run {run}? A turn that is under way is cut off. [y/N]"),
            )
            .into(),
            Footer::Telling(tone, text) => span(*tone, format!(" {text}")).into(),
            Footer::Typing { run, text, now } => {
                let label = span(
                    Tone::Accent,
                    format!(" {} {run}: ", if *now { "Interrupt" } else { "Say to" }),
                );
                let line = Line::from(vec![
                    label,
                    span(Tone::Plain, text.replace(['\n', '\r'], "↵")),
                    " ".into(),
                ]);
                let width = u16::try_from(line.width()).unwrap_or(u16::MAX).min(area.width);
                frame.set_cursor_position((area.x + width.saturating_sub(1), area.y));
                // Of a long remark, the end is shown.
                if width < area.width { line } else { line.right_aligned() }
            }
        };
        frame.render_widget(line, area);
    }

    fn draw_teams(&self, frame: &mut Frame, area: Rect) {
        let rows = self.teams.iter().map(|team| {
            row([
                (Tone::Plain, team.ticket.clone()),
                (team.state.into(), team.standing()),
                (Tone::Plain, team.position()),
                (Tone::Quiet, team.cost()),
            ])
        });
        let state = self.teams.iter().map(|team| team.standing().len() as u16).max().unwrap_or(0);
        let table = Table::new(rows, [Fill(1), Length(state), Length(6), Length(6)])
            .block(pane("Teams", self.focus == Pane::Teams));
        let table = table.highlight_symbol("▸ ").row_highlight_style(Style::new().bold());
        frame.render_stateful_widget(
            table,
            area,
            &mut TableState::new().with_selected(self.team_index()),
        );
    }

    /// Issues that wait for the same thing share a row.
    fn draw_issues(&self, frame: &mut Frame, area: Rect, groups: BTreeMap<&str, String>) {
        let rows = groups.into_iter().map(|(waiting, numbers)| {
            Line::from(vec![
                span(Tone::Plain, format!("{numbers}: spar ")),
                span(Tone::Doubt, waiting),
            ])
        });
        let title = format!("{} with no run", counted(self.issues.len(), "issue"));
        frame.render_widget(
            Paragraph::new(rows.collect::<Vec<_>>()).block(pane(&title, false)),
            area,
        );
    }

    /// Each thing that is waited for, with the first few issues that do.
    fn issue_groups(&self) -> BTreeMap<&str, String> {
        let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for issue in &self.issues {
            groups.entry(&issue.waiting).or_default().push(format!("#{}", issue.number));
        }
        let shown = |numbers: Vec<String>| match numbers.len() {
            ..=3 => numbers.join(", "),
            all => format!("{} and {} more", numbers[..2].join(", "), all - 2),
        };
        groups.into_iter().map(|(waiting, numbers)| (waiting, shown(numbers))).collect()
    }

    fn draw_mail(&self, frame: &mut Frame, area: Rect) {
        let (listed, at) = self.listed();
        // Only a screenful is laid out, with the selection kept off its upper edge.
        let height = usize::from(area.height.saturating_sub(2));
        let first = (at + 1 + height / 3).min(listed.len()).saturating_sub(height).min(at);
        let is_wide = area.width >= 110;
        let rows = listed.iter().skip(first).take(height).map(|envelope| {
            let mail = &envelope.mail;
            let tag = mail.message.tag().replace("supervision.", "· ");
            let kind = if tag.starts_with('·') { Tone::Quiet } else { Tone::Accent };
            let wide =
                [(kind, tag), (Tone::Quiet, format!("{:>5}", latency(mail).unwrap_or_default()))];
            let narrow =
                [(Tone::Quiet, local(envelope.at, "%H:%M:%S")), (Tone::Plain, route(mail))];
            row(narrow
                .into_iter()
                .chain(wide.into_iter().filter(|_| is_wide))
                .chain([gist(&mail.message)]))
        });
        let widths = if is_wide {
            vec![Length(8), Length(26), Length(16), Length(6), Fill(1)]
        } else {
            vec![Length(8), Length(20), Fill(1)]
        };
        let title = format!(
            "Mail of {}{}",
            self.team,
            if self.chosen.is_none() { " · following" } else { "" }
        );
        let title = if self.teams.is_empty() { "No runs yet".into() } else { title };
        let table = Table::new(rows, widths).block(pane(&title, self.focus == Pane::Mail));
        let table = table.highlight_symbol("▸ ").row_highlight_style(Style::new().bold());
        frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(at - first));
    }

    fn draw_detail(&mut self, frame: &mut Frame, area: Rect) {
        let (title, text) = self.detail();
        let block = pane(&title, self.focus == Pane::Detail);
        let Rect { width, height, .. } = block.inner(area);
        let lines: Vec<_> =
            text.lines().flat_map(|line| textwrap::wrap(line, usize::from(width.max(1)))).collect();
        self.scroll = self.scroll.min(lines.len().saturating_sub(height.into()));
        let shown = lines.iter().skip(self.scroll).take(height.into()).map(|line| {
            let is_diff = matches!(self.page, Some((Page::Diff, _)));
            match line.split_once(':').filter(|_| self.trail.is_none() && self.page.is_none()) {
                _ if is_diff && line.starts_with('+') => span(Tone::Good, line).into(),
                _ if is_diff && line.starts_with('-') => span(Tone::Bad, line).into(),
                _ if is_diff && line.starts_with("diff ") => span(Tone::Strong, line).into(),
                Some((name, value)) if !name.trim_start().contains(' ') => Line::from(vec![
                    span(Tone::Quiet, format!("{name}:")),
                    span(Tone::Plain, value),
                ]),
                _ => span(Tone::Plain, line).into(),
            }
        });
        frame.render_widget(Paragraph::new(shown.collect::<Vec<_>>()).block(block), area);
    }
}

fn draw_actors(frame: &mut Frame, area: Rect, team: Option<&RunStatus>) {
    let mut rows = Vec::new();
    if let Some(team) = team {
        let lead = match &team.waiting_for {
            Some(what) => (Tone::Doubt, what.clone()),
            None if team.state.is_live() => (Tone::Quiet, "supervising".into()),
            None if team.paused.is_some() => {
                (Tone::Doubt, "waits for you to read, then say or resume".into())
            }
            None => (
                Tone::Quiet,
                format!("has ended; {}", team.branch.as_deref().unwrap_or("no branch")),
            ),
        };
        rows.push(row([(Tone::Plain, "lead".into()), lead]));
        let mut actors: Vec<_> = team
            .actors
            .iter()
            .map(|actor| (actor, team.open.iter().find(|open| open.to.to_string() == actor.name)))
            .collect();
        // Where there is no room for all, the busy ones matter.
        actors.sort_by_key(|(_, open)| open.is_none());
        rows.extend(actors.into_iter().map(|(actor, open)| {
            let doing = open.map(|open| {
                (
                    Tone::Accent,
                    format!("{} {}", open.waited(), open.doing.as_deref().unwrap_or(open.tag)),
                )
            });
            row([(Tone::Plain, actor.name.clone()), doing.unwrap_or((Tone::Quiet, "idle".into()))])
        }));
    }
    let names = team
        .iter()
        .flat_map(|team| &team.actors)
        .map(|actor| actor.name.len() as u16)
        .max()
        .unwrap_or(4);
    frame.render_widget(
        Table::new(rows, [Length(names.min(20)), Fill(1)]).block(pane("Actors", false)),
        area,
    );
}
