//! Which tickets of a batch build on which.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use crate::{inputs::ticket::slug, macros::regex};

/// Tickets go by their places in the list.
#[derive(Debug)]
pub struct Graph {
    /// What each depends on.
    pub needs: Vec<Vec<usize>>,
    /// As they are listed, except that each comes after those.
    pub order: Vec<usize>,
    /// For each, the one with the least id of all that it is linked to in any way.
    pub chain: Vec<usize>,
}

/// From each ticket's id and the names that it depends on. A fault has the place of its ticket.
pub fn resolve(tickets: &[(&str, &[String])]) -> Result<Graph, Vec<(usize, String)>> {
    let needs = find_needs(tickets)?;
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (at, own) in needs.iter().enumerate() {
        for &need in own {
            needed_by[need].push(at);
        }
    }
    let mut left: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> =
        (0..left.len()).filter(|&at| left[at] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(at)) = ready.pop() {
        order.push(at);
        for &next in &needed_by[at] {
            left[next] -= 1;
            if left[next] == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    if let Some(start) = left.iter().position(|&count| count > 0) {
        // Each of these waits for another, so following them leads into a cycle.
        let next = |&at: &usize| needs[at].iter().copied().find(|&need| left[need] > 0);
        let first = std::iter::successors(Some(start), next).nth(left.len()).unwrap_or(start);
        let others = std::iter::successors(next(&first), next).take_while(|&at| at != first);
        let cycle = [first].into_iter().chain(others.take(20)).chain([first]);
        let cycle: Vec<_> = cycle.map(|at| tickets[at].0).collect();
        return Err(vec![(first, format!("`depends_on` makes a cycle: {}", cycle.join(" → ")))]);
    }
    let mut by_id = order.clone();
    let mut chain = vec![None; order.len()];
    by_id.sort_by_key(|&at| tickets[at].0);
    for first in by_id {
        let mut linked = vec![first];
        while let Some(at) = linked.pop() {
            if chain[at].is_none() {
                chain[at] = Some(first);
                linked.extend(needs[at].iter().chain(&needed_by[at]));
            }
        }
    }
    Ok(Graph { needs, order, chain: chain.into_iter().flatten().collect() })
}

/// A name is an id, or else what only one id is like in other letter case or as a file's name.
fn find_needs(tickets: &[(&str, &[String])]) -> Result<Vec<Vec<usize>>, Vec<(usize, String)>> {
    let exact: HashMap<_, _> = tickets.iter().enumerate().map(|(at, (id, _))| (*id, at)).collect();
    let mut alike = HashMap::new();
    for (at, (id, _)) in tickets.iter().enumerate() {
        alike.entry(slug(id)).and_modify(|one| *one = None).or_insert(Some(at));
    }
    let find = |name: &str| {
        let loose = || *alike.get(&slug(&regex!(r"(?i)\.(md|markdown|txt)$").replace(name, "")))?;
        exact.get(name).copied().or_else(loose)
    };
    let mut all = Vec::new();
    let mut faults = Vec::new();
    for (at, (id, names)) in tickets.iter().enumerate() {
        let mut needs = Vec::new();
        for name in *names {
            match find(name) {
                Some(need) if needs.contains(&need) => {}
                Some(need) => needs.push(need),
                None => faults.push((
                    at,
                    format!("{id} depends on `{name}`, which is no ticket of this batch"),
                )),
            }
        }
        all.push(needs);
    }
    if faults.is_empty() { Ok(all) } else { Err(faults) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is an id, then `:` and each name that it depends on.
    fn resolved(text: &str) -> String {
        let parts: Vec<Vec<String>> =
            text.split(' ').map(|word| word.split(':').map(Into::into).collect()).collect();
        match resolve(&Vec::from_iter(parts.iter().map(|parts| (&*parts[0], &parts[1..])))) {
            Ok(graph) => format!("{:?} {:?}", graph.order, graph.chain),
            Err(faults) => faults[0].1.clone(),
        }
    }

    #[test]
    fn order_chains_and_faults() {
        for (tickets, expected) in [
            ("b a c", "[0, 1, 2] [0, 1, 2]"),
            ("c:b:A.md x b:a:a a", "[1, 3, 2, 0] [3, 1, 3, 3]"),
            ("c:a:b b a", "[1, 2, 0] [2, 2, 2]"),
            ("a:z", "a depends on `z`, which is no ticket of this batch"),
            ("A-1 a_1 a.1 b:a-1", "b depends on `a-1`, which is no ticket of this batch"),
            ("a:a", "`depends_on` makes a cycle: a → a"),
            ("x:a a:b b:a", "`depends_on` makes a cycle: a → b → a"),
        ] {
            assert_eq!(resolved(tickets), expected, "{tickets}");
        }
    }
}
