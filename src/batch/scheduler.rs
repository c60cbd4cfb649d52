//! Starting teams as places come free.

use std::{pin::pin, rc::Rc, task::Poll, time::Duration};

use futures_util::{StreamExt, stream};

use crate::{api::Control, team::Quota};

/// How soon a lead that had nothing to start looks again.
const RECHECK: Duration = Duration::from_millis(250);

pub struct Scheduler {
    pub quota: Rc<Quota>,
    /// Of all the teams.
    pub control: Control,
}

impl Scheduler {
    /// Gives `work` whatever `next` brings, whenever a place is free, until there is no more or the
    /// user stops it. `ended` sees each result as it comes.
    pub async fn run<T, R>(
        &self,
        next: impl AsyncFnMut() -> Poll<Option<T>>,
        work: impl AsyncFn(T, Control) -> R,
        mut ended: impl FnMut(R),
    ) {
        let admitted = stream::unfold(next, |mut next| async move {
            let admit = async {
                loop {
                    // The place is given back while there is nothing to start, since a parked team may want it.
                    if let (permit, Poll::Ready(item)) = (self.quota.admit().await, next().await) {
                        return (permit, item);
                    }
                    tokio::time::sleep(RECHECK).await;
                }
            };
            let (permit, item) = self.control.cancel.run_until_cancelled(admit).await?;
            Some(((item?, permit), next))
        });
        let start = |(item, permit)| {
            let permit = Some(Rc::new(permit));
            let cancel = self.control.cancel.child_token();
            Box::pin(work(item, Control { permit, cancel, ..self.control.clone() }))
        };
        let mut results = pin!(admitted.map(start).buffer_unordered(usize::MAX));
        while let Some(result) = results.next().await {
            ended(result);
        }
    }

    /// Whether the user has stopped all of its teams, and not only one.
    pub fn is_stopped(&self) -> bool {
        self.control.cancel.is_cancelled()
    }
}
