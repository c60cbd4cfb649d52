//! Git's last answer about two trees, which is asked for many times in a row.

use std::sync::{Arc, Mutex, PoisonError};

use crate::{error::Result, model::git::TreeId};

#[derive(Clone, Default)]
pub struct Memo<T>(Arc<Mutex<([TreeId; 2], T)>>);

impl<T: Clone> Memo<T> {
    pub async fn get(
        &self,
        from: &TreeId,
        to: &TreeId,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let trees = [from.clone(), to.clone()];
        if last().0 != trees {
            let answer = ask.await?;
            *last() = (trees, answer);
        }
        Ok(last().1.clone())
    }
}
