//! The sessions that are kept open between calls.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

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
pub(crate) struct Sessions<S> {
    entries: Arc<Entries<S>>,
    is_swept: AtomicBool,
}

impl<S: Send + Sync + 'static> Sessions<S> {
    pub(crate) fn new() -> Self {
        Self { entries: Arc::default(), is_swept: AtomicBool::new(false) }
    }

    /// The task that drops idle sessions, unless it has been taken before.
    pub(super) fn start_sweeping(&self) -> Option<impl Future<Output = ()> + use<S>> {
        let was_swept = self.is_swept.swap(true, Ordering::Relaxed);
        (!was_swept).then(|| drop_idle(Arc::downgrade(&self.entries)))
    }

    /// The session under `key`, if it is open.
    pub(super) fn get(&self, key: &str) -> Option<Arc<S>> {
        let mut entries = self.entries.lock();
        let entry = entries.get_mut(key)?;
        entry.last_used = Instant::now();
        entry.result()?.ok()
    }

    /// The session under `key`. If there is none, `handshake` runs once for all concurrent callers.
    pub(super) async fn get_or_open<F: Future<Output = Result<S, Failed>> + Send + 'static>(
        &self,
        key: &str,
        handshake: impl FnOnce() -> F,
    ) -> Opened<S> {
        let shared = {
            let mut entries = self.entries.lock();
            entries.retain(|_, entry| !matches!(entry.result(), Some(Err(_))));
            if entries.len() >= MAX_SESSIONS && !entries.contains_key(key) {
                evict_least_recently_used(&mut entries);
            }
            let entry = entries.entry(key.to_owned()).or_insert_with(|| Entry {
                handshake: handshake().map(|opened| opened.map(Arc::new)).boxed().shared(),
                last_used: Instant::now(),
            });
            entry.handshake.clone()
        };
        shared.await
    }

    /// Forgets `session`, unless another has already taken its place.
    pub(super) fn remove(&self, key: &str, session: &Arc<S>) {
        let mut entries = self.entries.lock();
        if let Some(Ok(current)) = entries.get(key).and_then(Entry::result)
            && Arc::ptr_eq(&current, session)
        {
            entries.remove(key);
        }
    }

    /// Empties the table, and gives the sessions that no call is using.
    pub(super) fn take_unused(&self) -> Vec<S> {
        let open: Vec<_> =
            self.entries.lock().drain().filter_map(|(_, it)| it.result()?.ok()).collect();
        open.into_iter().filter_map(Arc::into_inner).collect()
    }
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

    use agent_locus_core::Outcome;

    use super::*;

    async fn open(sessions: &Sessions<usize>, number: usize) -> Weak<usize> {
        Arc::downgrade(
            &sessions.get_or_open(&number.to_string(), || ready(Ok(number))).await.unwrap(),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn only_an_idle_session_is_dropped() {
        let sessions = Sessions::new();
        tokio::spawn(sessions.start_sweeping().unwrap());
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
        assert!(sessions.get_or_open("1", || failing).now_or_never().is_none());
        sleep(Duration::from_secs(2)).await;
        assert_eq!(open(&sessions, 1).await.upgrade().as_deref(), Some(&1));
    }
}
