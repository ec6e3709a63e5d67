//! The sessions that are kept open between calls.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use agent_locus::Outcome;
use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::error::Failed;

const MAX_SESSIONS: usize = 256;
const IDLE_TIME: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

type Opened<S> = Result<Arc<S>, Failed>;
type Entries<S> = Mutex<HashMap<String, Entry<S>>>;

struct Entry<S> {
    handshake: Shared<BoxFuture<'static, Opened<S>>>,
    last_used: Instant,
}

impl<S> Entry<S> {
    /// `None` while the handshake goes on.
    fn result(&self) -> Option<Opened<S>> {
        self.handshake.clone().now_or_never()
    }
}

/// A bounded table of sessions. One that leaves it is dropped, and so closed, after its last call.
pub(super) struct Sessions<S>(Arc<Entries<S>>);

impl<S: Send + Sync + 'static> Sessions<S> {
    pub(super) fn new() -> Self {
        let entries = Arc::default();
        tokio::spawn(drop_idle(Arc::downgrade(&entries)));
        Self(entries)
    }

    /// The session under `key`, if it is open.
    pub(super) fn get(&self, key: &str) -> Option<Arc<S>> {
        let mut entries = self.0.lock();
        let entry = entries.get_mut(key)?;
        entry.last_used = Instant::now();
        entry.result()?.ok()
    }

    /// The session under `key`. If there is none, `handshake` runs once for all concurrent callers.
    pub(super) async fn get_or_open(
        &self,
        key: &str,
        handshake: impl Future<Output = Result<S, Failed>> + Send + 'static,
    ) -> Opened<S> {
        let shared = {
            let mut entries = self.0.lock();
            entries.retain(|_, entry| !matches!(entry.result(), Some(Err(_))));
            if entries.len() >= MAX_SESSIONS && !entries.contains_key(key) {
                evict_least_recently_used(&mut entries);
            }
            let entry = entries.entry(key.to_owned()).or_insert_with(|| Entry {
                handshake: spawn(handshake),
                last_used: Instant::now(),
            });
            entry.handshake.clone()
        };
        shared.await
    }

    /// Forgets `session`, unless another has already taken its place.
    pub(super) fn remove(&self, key: &str, session: &Arc<S>) {
        let mut entries = self.0.lock();
        if let Some(Ok(current)) = entries.get(key).and_then(Entry::result)
            && Arc::ptr_eq(&current, session)
        {
            entries.remove(key);
        }
    }

    /// Empties the table, and gives the sessions that no call is using.
    pub(super) fn take_unused(&self) -> Vec<S> {
        let open: Vec<_> = self.0.lock().drain().filter_map(|(_, it)| it.result()?.ok()).collect();
        open.into_iter().filter_map(Arc::into_inner).collect()
    }
}

/// On a task of its own, a handshake ends on time even if its callers have left.
fn spawn<S: Send + Sync + 'static>(
    handshake: impl Future<Output = Result<S, Failed>> + Send + 'static,
) -> Shared<BoxFuture<'static, Opened<S>>> {
    let task = AbortOnDropHandle::new(tokio::spawn(handshake));
    let opened = task.map(|ended| match ended {
        Ok(result) => result.map(Arc::new),
        Err(error) => Err(Failed::not_sent(Outcome::AppError, error)),
    });
    opened.boxed().shared()
}

fn evict_least_recently_used<S>(entries: &mut HashMap<String, Entry<S>>) {
    let oldest = entries.iter().min_by_key(|(_, entry)| entry.last_used);
    if let Some(key) = oldest.map(|(key, _)| key.clone()) {
        entries.remove(&key);
    }
}

async fn drop_idle<S>(entries: Weak<Entries<S>>) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        let Some(entries) = entries.upgrade() else { return };
        entries.lock().retain(|_, entry| entry.last_used.elapsed() < IDLE_TIME);
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    async fn open(sessions: &Sessions<usize>, number: usize) -> Weak<usize> {
        Arc::downgrade(&sessions.get_or_open(&number.to_string(), ready(Ok(number))).await.unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn only_an_idle_session_is_dropped() {
        let sessions = Sessions::new();
        let idle = open(&sessions, 1).await;
        let busy = open(&sessions, 2).await;
        for _ in 0..4 {
            sleep(IDLE_TIME / 2).await;
            assert!(sessions.get("2").is_some());
        }
        assert_eq!((idle.strong_count(), busy.strong_count()), (0, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_table_drops_the_least_recently_used() {
        let sessions = Sessions::new();
        let mut all = Vec::new();
        for number in 0..=MAX_SESSIONS {
            sleep(Duration::from_millis(1)).await;
            all.push(open(&sessions, number).await);
            sessions.get("0");
        }
        all.retain(|session| session.strong_count() == 0);
        assert_eq!(all.len(), 1);
        assert!(sessions.get("1").is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_that_nobody_waited_for_is_not_given_to_a_later_caller() {
        let sessions = Sessions::new();
        let failing = async {
            sleep(Duration::from_secs(1)).await;
            Err(Failed::not_sent(Outcome::Timeout, ""))
        };
        assert!(sessions.get_or_open("1", failing).now_or_never().is_none());
        sleep(Duration::from_secs(2)).await;
        assert_eq!(open(&sessions, 1).await.upgrade().as_deref(), Some(&1));
    }
}
