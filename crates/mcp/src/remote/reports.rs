//! Telling skills how calls to a bare URL went, which the router does not see.
//!
//! That may read the store, so no call waits for it.

use std::collections::HashMap;
use std::time::Duration;

use agent_locus::{CancellationToken, Locus, Outcome};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_util::task::TaskTracker;
use url::Url;

const MAX_WAITING: usize = 1024;
const MAX_REMEMBERED: usize = 1024;
/// For this long, an outcome that blames no one is not worth a second reading of the store.
const REPEAT_AFTER: Duration = Duration::from_secs(30);
const LAST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Reports {
    waiting: mpsc::Sender<(Url, Outcome)>,
    task: TaskTracker,
    closing: CancellationToken,
}

impl Reports {
    pub(super) fn start(locus: Locus) -> Self {
        let (sender, waiting) = mpsc::channel(MAX_WAITING);
        let closing = CancellationToken::new();
        let task = TaskTracker::new();
        task.spawn(report_each(locus, waiting, closing.clone()));
        task.close();
        Self { waiting: sender, task, closing }
    }

    pub(super) fn send(&self, url: &Url, outcome: Outcome) {
        let sent = self.waiting.try_send((url.clone(), outcome));
        if let Err(mpsc::error::TrySendError::Full(_)) = sent {
            tracing::warn!("a call's outcome is not reported: {MAX_WAITING} are waiting");
        }
    }

    /// Reports what is waiting, and takes no more.
    pub(super) async fn finish(&self) {
        self.closing.cancel();
        if timeout(LAST_WAIT, self.task.wait()).await.is_err() {
            tracing::warn!("the store is too slow for the last outcomes to be reported");
        }
    }
}

async fn report_each(
    locus: Locus,
    mut waiting: mpsc::Receiver<(Url, Outcome)>,
    closing: CancellationToken,
) {
    let mut latest = HashMap::<Url, (Outcome, Instant)>::new();
    loop {
        let next = match closing.run_until_cancelled(waiting.recv()).await {
            Some(next) => next,
            None => {
                waiting.close();
                waiting.recv().await
            }
        };
        let Some((url, outcome)) = next else { return };
        let is_repeat = latest
            .get(&url)
            .is_some_and(|(last, at)| *last == outcome && at.elapsed() < REPEAT_AFTER);
        if is_repeat && !outcome.blames_endpoint() {
            continue;
        }
        if latest.len() >= MAX_REMEMBERED {
            latest.clear();
        }
        match locus.skills().report(url.as_str(), outcome).await {
            Ok(_) => _ = latest.insert(url, (outcome, Instant::now())),
            Err(error) => tracing::warn!("a call's outcome is not reported: {error}"),
        }
    }
}
