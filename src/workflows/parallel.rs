//! Doing several things at once, within `limits.workers`.

use std::{cell::RefCell, collections::BTreeMap};

use futures_util::{StreamExt, stream};

use crate::model::job::Job;

/// Does `work` on all of `items`, at most `workers` at a time, each with a worktree's number that no
/// other has just then. None is dropped when another halts: a turn that is paid for runs to its end.
pub async fn side_by_side<I, T>(
    job: &Job,
    items: &[I],
    work: impl AsyncFn(&I, u32) -> T,
) -> Vec<T> {
    let width = items.len().clamp(1, job.limits.workers.get() as usize);
    let free = RefCell::new((0..width as u32).rev().collect::<Vec<_>>());
    let numbered = async |(at, item)| {
        let number = free.borrow_mut().pop().expect("a number for each that runs at once");
        let result = work(item, number).await;
        free.borrow_mut().push(number);
        (at, result)
    };
    let results: BTreeMap<usize, T> = stream::iter(items.iter().enumerate())
        .map(numbered)
        .buffer_unordered(width)
        .collect()
        .await;
    results.into_values().collect()
}
