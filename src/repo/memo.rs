//! Git's last answer to a question that is asked many times in a row.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::error::Result;

#[derive(Clone, Default)]
pub struct Memo<Key, T>(Arc<Mutex<Option<(Key, T)>>>);

impl<Key: PartialEq, T: Clone> Memo<Key, T> {
    pub async fn get(&self, key: Key, ask: impl Future<Output = Result<T>>) -> Result<T> {
        let mut last = self.0.lock().await;
        match &*last {
            Some((known, answer)) if *known == key => Ok(answer.clone()),
            _ => Ok(last.insert((key, ask.await?)).1.clone()),
        }
    }
}
