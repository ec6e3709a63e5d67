//! The thread that writes the queue and polls for other processes' invalidations.
//!
//! It has a runtime of its own, so that what was learned is still written when the caller's is shutting down.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc as blocking};
use std::time::Duration;

use agent_locus_core::store::{Batch, Changes, Generation, Key, Region, Store, StoreError};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::StoreClient;
use super::throttle::Throttle;
use super::write_queue::WriteBatch;
use crate::driver::invalidation::{Invalidated, forget};
use crate::driver::pins::recheck_pins;
use crate::runtime::RuntimeInner;

const PASS_EVERY: Duration = Duration::from_millis(250);
/// sled writes 10 to 30 MB for 1,000 skills and their answers, since it moves their neighbours too.
const WRITE_DEFERRED_EVERY: Duration = Duration::from_secs(60 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// For any one call to the store.
const CALL_LIMIT: Duration = Duration::from_secs(20);
const DROP_LIMIT: Duration = Duration::from_secs(5);
const READ_AT_ONCE: usize = 256;
const MAX_WAITING_FLUSHES: usize = 1024;

struct Flush {
    /// Whether the store is to let go of its files afterwards.
    releases: bool,
    done: oneshot::Sender<Result<(), StoreError>>,
}

/// The handle of the writer's thread, which ends when this is dropped.
pub(crate) struct Writer {
    flushes: Option<mpsc::Sender<Flush>>,
    /// Disconnects when the thread has ended.
    ended: Mutex<blocking::Receiver<()>>,
    is_failing: Arc<AtomicBool>,
    shared: Arc<RuntimeInner>,
}

impl Writer {
    /// `None` if there is no store.
    pub(crate) fn start(shared: &Arc<RuntimeInner>) -> Option<Result<Self, StoreError>> {
        let store = Arc::clone(shared.store.store.as_ref()?);
        let (flushes, requests) = mpsc::channel(MAX_WAITING_FLUSHES);
        let (end, ended) = blocking::channel::<()>();
        let is_failing = Arc::<AtomicBool>::default();
        let write_loop = WriteLoop {
            shared: Arc::clone(shared),
            store,
            deferred: Throttle::new(WRITE_DEFERRED_EVERY, Duration::ZERO)
                .opened_at(shared.clock.now()),
            is_failing: Arc::clone(&is_failing),
        };
        let started = std::thread::Builder::new().name("locus-writer".into()).spawn(move || {
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(write_loop.run(requests)),
                Err(error) => tracing::warn!("nothing will be stored: {error}"),
            }
            drop(end);
        });
        if let Err(error) = started {
            let cause = format!("no thread could be started: {error}");
            return Some(Err(StoreError::Unavailable(cause)));
        }
        let shared = Arc::clone(shared);
        Some(Ok(Self { flushes: Some(flushes), ended: ended.into(), is_failing, shared }))
    }

    /// Applies what others have invalidated, and writes everything that has been queued so far.
    pub(crate) async fn flush(&self, releases: bool) -> Result<(), StoreError> {
        let (done, result) = oneshot::channel();
        if let Some(flushes) = &self.flushes {
            _ = flushes.send(Flush { releases, done }).await;
        }
        let stopped = |_| Err(StoreError::Unavailable("its writer has stopped".into()));
        result.await.unwrap_or_else(stopped)
    }
}

/// Blocks, within a limit, only if something has yet to be written: the process may end right after.
impl Drop for Writer {
    fn drop(&mut self) {
        self.flushes = None;
        if self.shared.store.waiting_writes() > 0 && !self.is_failing.load(Relaxed) {
            _ = self.ended.get_mut().recv_timeout(DROP_LIMIT);
        }
    }
}

struct WriteLoop {
    shared: Arc<RuntimeInner>,
    store: Arc<dyn Store>,
    deferred: Throttle,
    is_failing: Arc<AtomicBool>,
}

impl WriteLoop {
    async fn run(mut self, mut requests: mpsc::Receiver<Flush>) {
        let mut retry_at = Instant::now();
        loop {
            let mut flushes = Vec::new();
            let is_closed = tokio::select! {
                count = requests.recv_many(&mut flushes, MAX_WAITING_FLUSHES) => count == 0,
                () = self.client().wake_writer.notified() => false,
                () = tokio::time::sleep(PASS_EVERY) => false,
            };
            let is_flush = is_closed || !flushes.is_empty();
            if !is_flush && Instant::now() < retry_at {
                continue;
            }
            self.release_deferred(is_flush);
            let result = self.pass().await;
            self.is_failing.store(result.is_err(), Relaxed);
            if result.is_err() {
                retry_at = Instant::now() + RETRY_AFTER;
                // Those who asked meanwhile would only wait as long again for the same error.
                while let Ok(flush) = requests.try_recv() {
                    flushes.push(flush);
                }
            }
            if is_closed || flushes.iter().any(|flush| flush.releases) {
                _ = timeout(CALL_LIMIT, self.store.release()).await;
            }
            for flush in flushes {
                _ = flush.done.send(result.clone());
            }
            if is_closed {
                return;
            }
        }
    }

    fn release_deferred(&mut self, is_flush: bool) {
        let now = self.shared.clock.now();
        let mut queue = self.shared.store.queue.lock();
        if queue.has_deferred() && (is_flush || self.deferred.admits(now)) {
            queue.release_deferred();
        }
    }

    /// Applies other processes' changes, and then writes what is due.
    async fn pass(&mut self) -> Result<(), StoreError> {
        let mut seen = match self.client().applied_generation() {
            Some(seen) => seen,
            None => self.call(self.client().first_generation(self.store.as_ref())).await?,
        };
        if let Some(earlier) = self.client().replay_from.lock().take() {
            seen = seen.min(earlier);
            *self.client().applied.lock() = Some(seen);
        }
        let changes = self.call(self.store.changes(Some(seen))).await?;
        let mut seen = self.apply_changes(changes).await?;

        let limit = self.client().queue.lock().begin_pass(self.shared.max_deferred_bytes);
        let mut was_damaged = false;
        loop {
            let batch = self.client().queue.lock().next_batch(limit);
            // Asked after the batch is made, so that nothing unchecked can slip into it.
            if recheck_pins(&self.shared).await? {
                continue;
            }
            let Some(batch) = batch else { return Ok(()) };
            match self.commit(batch, seen).await {
                Ok(changes) => seen = self.apply_changes(changes).await?,
                // An empty store has taken its place, which the same writes can go into.
                Err(StoreError::Damaged { .. }) if !was_damaged => was_damaged = true,
                Err(error) => return Err(error),
            }
        }
    }

    async fn commit(&self, mut batch: WriteBatch, seen: Generation) -> Result<Changes, StoreError> {
        let now = self.shared.clock.now();
        // All are read before any is decoded, or sled would close and open again in between.
        let mut stored = Vec::new();
        for keys in batch.keys_to_join().chunks(READ_AT_ONCE) {
            stored.extend(self.read(keys).await?);
        }
        for (key, record) in stored {
            batch.join(&key, &record, now);
        }
        let writes = batch.writes();
        let changes = self.call(self.store.commit(Batch { seen, now, writes })).await?;
        self.client().queue.lock().confirm(&batch, &changes);
        self.client().clear_error();
        Ok(changes)
    }

    /// Nothing is committed meanwhile, so nothing of ours can overwrite what we have yet to read.
    async fn apply_changes(&mut self, changes: Changes) -> Result<Generation, StoreError> {
        if !changes.erased.is_empty() {
            forget(&self.shared, &changes.erased, || {});
        }
        self.reload_targets(&changes.invalidated).await?;
        self.rebase_queued_puts(&changes.invalidated).await?;
        *self.client().applied.lock() = Some(changes.generation);
        Ok(changes.generation)
    }

    async fn reload_targets(&self, regions: &[Region]) -> Result<(), StoreError> {
        for targets in Invalidated::all_in(&self.shared, regions).chunks(READ_AT_ONCE) {
            let keys: Vec<_> = targets.iter().flat_map(Invalidated::keys).collect();
            let mut stored = self.get(&keys).await?.into_iter();
            for target in targets {
                target.apply(&mut stored).await;
            }
        }
        Ok(())
    }

    /// Joins the puts that are queued in `regions` with what another process has written there.
    async fn rebase_queued_puts(&self, regions: &[Region]) -> Result<(), StoreError> {
        let queue = &self.client().queue;
        let queued: Vec<_> =
            regions.iter().flat_map(|region| queue.lock().puts_in(*region)).collect();
        for keys in queued.chunks(READ_AT_ONCE) {
            for (key, stored) in self.read(keys).await? {
                let Some(own) = queue.lock().queued_record(&key) else { continue };
                if let Some(rebased) = own.rebased(&stored, self.shared.clock.now()) {
                    queue.lock().replace(&key, &own, rebased);
                }
            }
        }
        Ok(())
    }

    /// The records that the store has under `keys`.
    async fn read(&self, keys: &[Key]) -> Result<Vec<(Key, Bytes)>, StoreError> {
        let values = self.get(keys).await?;
        Ok(keys.iter().zip(values).filter_map(|(key, value)| Some((*key, value?))).collect())
    }

    /// What the store has under each key, unless its erasure is queued.
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        let values = self.call(self.store.get(keys)).await?;
        let queue = self.client().queue.lock();
        Ok(keys
            .iter()
            .zip(values)
            .map(|(key, value)| value.filter(|_| !queue.is_erased(key)))
            .collect())
    }

    async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.client().within(CALL_LIMIT, call).await
    }

    fn client(&self) -> &StoreClient {
        &self.shared.store
    }
}
