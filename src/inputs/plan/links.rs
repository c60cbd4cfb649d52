//! Tying tasks together: their ids, a table of files, and what each depends on.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Flaw,
    fields::{Declared, add_files, listed_paths},
    forms::{ID, TASK_WORDS},
    outline::{Kind, Line},
};
use crate::{macros::regex, model::task::Task};

/// Why the dependencies do not hold together.
pub enum Fault {
    /// In lists of nothing but ids, so the plan itself is wrong.
    Stated(Flaw),
    /// In prose, or with ids that spar has guessed, so spar may have read them wrongly.
    Misread(Flaw),
}

impl Fault {
    fn new(is_certain: bool, line: usize, why: String) -> Self {
        if is_certain {
            Self::Stated(Flaw { line, why })
        } else {
            Self::Misread(Flaw { line, why })
        }
    }
}

pub fn resolve(
    mut declared: Vec<Declared>,
    lines: &[Line],
    has_firm_ids: bool,
) -> Result<Vec<Task>, Fault> {
    let ids = Ids::assign(&mut declared);
    files_from_tables(&mut declared, &ids, lines);
    let groups = groups(&declared);
    // Where sections state their needs, the silence of the others means that they have none. A
    // checklist has its order instead.
    let stated = declared
        .iter()
        .any(|one| !one.is_item && (!one.depends.is_empty() || !one.consumes.is_empty()));
    let has_phases = declared.iter().any(|one| one.parallel_under.is_some());
    let mut producers = HashMap::new();
    let mut needs = Vec::new();
    for (at, one) in declared.iter().enumerate() {
        let mut own =
            (stated || groups[at].is_some() || !one.depends.is_empty()).then(BTreeSet::new);
        for (line, statement) in &one.depends {
            let named = ids.named_in(statement, at).map_err(|id| {
                let why =
                    format!("task {} depends on task {id}, which is not in the plan", one.task.id);
                Fault::new(has_firm_ids && is_plain_list(statement), *line, why)
            })?;
            own = own.zip(named).map(|(own, named)| &own | &named);
        }
        if one.follows && (one.depends.is_empty() || own.is_none()) {
            own = Some(at.checked_sub(1).into_iter().collect());
        }
        if let Some(own) = &mut own {
            for text in &one.consumes {
                let named = ids.mentioned_in(text, at).unwrap_or_default();
                let produced = symbols(text).filter_map(|symbol| producers.get(symbol).copied());
                own.extend(named.into_iter().chain(produced).filter(|&other| other < at));
            }
            if one.depends.is_empty() || has_phases {
                let previous = groups[at].and_then(|group| group.checked_sub(1));
                own.extend(
                    (0..groups.len())
                        .filter(|&other| previous.is_some() && groups[other] == previous),
                );
            }
        }
        producers
            .extend(one.produces.iter().flat_map(|text| symbols(text)).map(|symbol| (symbol, at)));
        needs.push(own);
    }
    let id = |&at: &usize| declared[at].task.id.clone();
    if let Some(cycle) = cycle(&needs) {
        let start = &declared[cycle[0]];
        let line = start.depends.first().map_or(start.task.line, |(line, _)| *line);
        let mut statements = cycle.iter().flat_map(|&at| &declared[at].depends);
        let ids = Vec::from_iter(cycle.iter().map(id)).join(" → ");
        let why = format!("tasks depend on each other in a cycle: {ids}");
        return Err(Fault::new(
            statements.all(|(_, statement)| is_plain_list(statement)),
            line,
            why,
        ));
    }
    let with_needs = |(one, needs): (&Declared, &Option<BTreeSet<usize>>)| Task {
        needs: needs.as_ref().map(|needs| needs.iter().map(id).collect()),
        ..one.to_task()
    };
    Ok(declared.iter().zip(&needs).map(with_needs).collect())
}

/// Whether `statement` has ids, and nothing else but remarks in brackets.
fn is_plain_list(statement: &str) -> bool {
    let bare = regex!(format!(r"(?i)[(（][^)）]*[)）]|[`*\[\]#]|{TASK_WORDS}"))
        .replace_all(statement, " ");
    regex!(format!(r"(?i)^\s*{ID}(?:{JOIN}{ID})*[\s.;|]*$")).is_match(&bare)
}

/// Each task's id in a form that ignores how it was typed: `T007`, `t7` and `7` are one.
struct Ids {
    keys: Vec<String>,
    /// Such as "phase", if its tasks are called that. In any other plan, "Phase 2" names no task.
    word: Option<String>,
}

impl Ids {
    /// Gives every task an id that no other has. Plans often count from 1 again in each phase.
    fn assign(declared: &mut [Declared]) -> Self {
        let own: HashSet<_> = declared.iter().map(|one| one.task.id.clone()).collect();
        let word = |one: &Declared| {
            let first = one.task.text.lines().next()?;
            let found =
                regex!(r"(?i)^\W*(?:x\W+)?(u|unit|phase|step|milestone)\s*\d").captures(first)?;
            Some(found[1].to_lowercase()).map(|word| if word == "u" { "unit".into() } else { word })
        };
        let word = declared.first().and_then(word);
        let mut taken = HashSet::new();
        let mut keys = Vec::new();
        for (position, one) in (1..).zip(declared) {
            let wanted = if one.has_own_id { one.task.id.clone() } else { position.to_string() };
            let mut choices =
                [wanted.clone()].into_iter().chain((2..).map(|n| format!("{wanted}_{n}")));
            let free =
                |id: &String| (one.has_own_id || !own.contains(id)) && taken.insert(id.clone());
            one.task.id = choices.find(free).unwrap_or_default();
            keys.push(key(if one.has_own_id { &wanted } else { &one.task.id }));
        }
        Self { keys, word }
    }

    /// The tasks that a statement of dependencies names; `None` if it is prose that names none.
    fn named_in(&self, statement: &str, from: usize) -> Result<Option<BTreeSet<usize>>, String> {
        let statement = regex!(r"(?i)\b(unit|phase|step|milestone)s?\b").replace_all(
            statement,
            |found: &regex_lite::Captures| {
                if self.word == Some(found[1].to_lowercase()) {
                    "Task".into()
                } else {
                    found[0].to_owned()
                }
            },
        );
        let bare =
            regex!(r"[(（][^)）]*[)）]").replace_all(&statement, " ").replace(['`', '[', ']'], "");
        let bare = regex!(r"(?i)\b(blocks|unblocks|before|in parallel|parallel (to|with))\b")
            .split(&bare)
            .next()
            .unwrap_or_default();
        let bare = bare.trim().trim_end_matches(['.', ',', ';', '|', ' ']);
        let nothing = regex!(
            r"(?i)^(?:(?:none|nothing|no|n/a|aucune?|keine|ninguna?|nenhuma?)\b|нет|无|なし|없음|[—–-]?$)"
        );
        if nothing.is_match(bare) {
            return Ok(Some(BTreeSet::new()));
        }
        if regex!(r"(?i)^all( (previous|prior|earlier|other|of the above|above))?( tasks)?$")
            .is_match(bare)
        {
            return Ok(Some((0..from).collect()));
        }
        let listed = regex!(format!(r"(?i)^#?{ID}(?:{JOIN}#?{ID})*\s*(?:$|[:;—])")).find(bare);
        let named = match listed {
            Some(list) => self.listed(list.as_str(), from)?,
            None => self.mentioned_in(bare, from)?,
        };
        Ok(Some(named).filter(|named| !named.is_empty()))
    }

    /// The tasks that prose names as "Task 2", "tasks 1-3 and 5" or "T004".
    fn mentioned_in(&self, text: &str, from: usize) -> Result<BTreeSet<usize>, String> {
        let mention = regex!(format!(
            r"(?i)(?:(?:{TASK_WORDS})[\s#-]*(?:{ID}|\b(?-i:[A-Z])\b)|\b(?:t-?|u)\d+[a-z]?)(?:{JOIN}(?:(?:{TASK_WORDS})\s*)?#?{ID})*"
        ));
        let lists = mention
            .find_iter(text)
            .map(|list| regex!(format!("(?i){TASK_WORDS}")).replace_all(list.as_str(), " "));
        lists
            .map(|list| self.listed(&list, from))
            .try_fold(BTreeSet::new(), |all, some| Ok(&all | &some?))
    }

    fn listed(&self, list: &str, from: usize) -> Result<BTreeSet<usize>, String> {
        let entry = regex!(format!(r"(?i)\b(t-\d+|{ID}|[a-z]\b)(?:\s*(?:{RANGE})\s*#?({ID}))?"));
        let mut named = BTreeSet::new();
        for found in entry.captures_iter(list) {
            let first = self.find(&found[1], from)?;
            let last =
                found.get(2).map_or(Ok(first.clone()), |last| self.find(last.as_str(), from))?;
            named.extend(*first.start().min(last.start())..=*first.end().max(last.end()));
        }
        Ok(named)
    }

    /// The nearest task with this id, looking back first, or else all of `2.1`, `2.2` for `2`.
    fn find(&self, id: &str, from: usize) -> Result<std::ops::RangeInclusive<usize>, String> {
        let wanted = key(id);
        let mut nearest_first = (0..from).rev().chain(from..self.keys.len());
        if let Some(at) = nearest_first.find(|&at| self.keys[at] == wanted) {
            return Ok(at..=at);
        }
        let is_part =
            |key: &String| key.strip_prefix(&wanted).is_some_and(|rest| rest.starts_with('.'));
        let parts = self.keys.iter().position(is_part).zip(self.keys.iter().rposition(is_part));
        parts.map(|(first, last)| first..=last).ok_or_else(|| id.into())
    }
}

const RANGE: &str = r"[–~-]|\.\.|to\b|through\b";
const JOIN: &str = r"(?:\s*(?:[,，、&+/–~-]|\.\.|(?:to|through|and|und|et|y|e)\b|и|和))+\s*";

fn key(id: &str) -> String {
    regex!(r"^(?:t-?|u)?0*(\d)").replace(&id.to_lowercase(), "$1").into()
}

/// The first name in each code span.
fn symbols(text: &str) -> impl Iterator<Item = &str> {
    let spans = text.split('`').skip(1).step_by(2);
    spans
        .filter_map(|span| {
            regex!(r"[\w./]+").find(span.rsplit_once("fn ").map_or(span, |(_, f)| f))
        })
        .map(|m| m.as_str())
}

/// Each task's parallel group, numbered in order. A group waits for the one before it.
fn groups(declared: &[Declared]) -> Vec<Option<usize>> {
    let tagged = declared.iter().any(|one| one.parallel_under.is_some());
    let mut numbers = HashMap::new();
    let mut run_start = 0;
    let group = |(at, one): (usize, &Declared)| {
        if at == 0
            || one.parallel_under.is_none()
            || declared[at - 1].parallel_under != one.parallel_under
        {
            run_start = at;
        }
        let name = match one.group.as_deref().map(str::to_lowercase) {
            Some(name) if !["none", "no", "sequential", "-", "—"].contains(&name.as_str()) => {
                name
            }
            name if tagged || name.is_some() => format!(" {run_start}"),
            _ => return None,
        };
        let next = numbers.len();
        Some(*numbers.entry(name).or_insert(next))
    };
    declared.iter().enumerate().map(group).collect()
}

/// Reads tables that have a column of files and a column of tasks.
fn files_from_tables(declared: &mut [Declared], ids: &Ids, lines: &[Line]) {
    let mut columns = None;
    for line in lines {
        let Kind::Row { header } = line.kind else { continue };
        let cells: Vec<_> = line.text.split('\t').map(str::trim).collect();
        if header {
            let column =
                |name: &regex_lite::Regex| cells.iter().position(|cell| name.is_match(cell));
            columns = column(regex!("(?i)^(file|path)"))
                .zip(column(regex!(format!("(?i)^({TASK_WORDS}|#$|id$)"))));
        } else if let Some((files, tasks)) = columns
            && let (Some(files), Some(tasks)) = (cells.get(files), cells.get(tasks))
        {
            for at in ids.named_in(tasks, declared.len()).ok().flatten().into_iter().flatten() {
                add_files(&mut declared[at].task, listed_paths(files));
            }
        }
    }
}

/// A cycle, from a task round to the same task.
fn cycle(needs: &[Option<BTreeSet<usize>>]) -> Option<Vec<usize>> {
    let mut free = vec![false; needs.len()];
    let blocker =
        |free: &[bool], at: usize| needs[at].iter().flatten().copied().find(|&need| !free[need]);
    while let Some(at) = (0..needs.len()).find(|&at| !free[at] && blocker(&free, at).is_none()) {
        free[at] = true;
    }
    let mut path = vec![free.iter().position(|free| !free)?];
    loop {
        let next = blocker(&free, *path.last()?)?;
        let seen = path.iter().position(|&at| at == next);
        path.push(next);
        if let Some(start) = seen {
            return Some(path.split_off(start));
        }
    }
}
