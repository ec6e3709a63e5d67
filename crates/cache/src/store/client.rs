//! The cache's one way to its store: reads that see queued writes, time limits, and error reporting.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::{Fleet, Generation, Key, Kind, PinStore, Region, Store, StoreError};
use agent_locus_core::{Clock, Digest};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};

use super::endpoints::endpoints_in;
use super::throttle::Throttle;
use super::write_queue::{Overlay, Put, Urgency, WriteQueue};
use super::{Record, RecordError};
use crate::observe::{Counters, EventSender};
use crate::state::{Host, StoreTraits};

/// A read that takes longer is a miss, whatever the store.
pub(crate) const READ_LIMIT: Duration = Duration::from_secs(2);
const SCAN_PAGE: usize = 1024;
const REREAD_EVERY: Duration = Duration::from_secs(30 * 60);
/// Checks that start together share one opening of the store.
const REREAD_BURST: Duration = Duration::from_millis(100);

/// Without a store, every read is a miss and every write is dropped.
pub(crate) struct StoreClient {
    pub(super) store: Option<Arc<dyn Store>>,
    /// Set if the store is shared between hosts.
    pub(crate) host: Option<Host>,
    pub(super) queue: Mutex<WriteQueue>,
    pub(super) wake_writer: Notify,
    /// The generation before this process first read anything.
    first_generation: OnceCell<Generation>,
    /// The generation up to which the writer has applied other processes' changes.
    pub(super) applied: Mutex<Option<Generation>>,
    /// An earlier one, from which it is to apply them again.
    pub(super) replay_from: Mutex<Option<Generation>>,
    rereads: Mutex<Throttle>,
    last_error: Mutex<Option<StoreError>>,
    clock: Arc<dyn Clock>,
    counters: Arc<Counters>,
    events: EventSender,
}

impl StoreClient {
    pub(crate) fn new(
        store: Option<Arc<dyn Store>>,
        clock: Arc<dyn Clock>,
        counters: Arc<Counters>,
        events: EventSender,
    ) -> Self {
        let name = store.as_ref().and_then(|store| Some(store.fleet()?.host()));
        Self {
            host: name.map(|name| Host::new(crc32fast::hash(name.as_bytes())).unwrap_or(Host::MIN)),
            store,
            queue: Mutex::default(),
            wake_writer: Notify::new(),
            first_generation: OnceCell::new(),
            applied: Mutex::default(),
            replay_from: Mutex::default(),
            rereads: Mutex::new(Throttle::new(REREAD_EVERY, REREAD_BURST)),
            last_error: Mutex::default(),
            clock,
            counters,
            events,
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.store.is_some()
    }

    /// `None` if there is no store.
    pub(crate) fn traits(&self) -> Option<StoreTraits> {
        let store = self.store.clone()?;
        let keeps_trust = Box::new(move || store.keeps_trust());
        Some(StoreTraits {
            keeps_trust,
            is_costly_to_open: self.is_costly_to_open(),
            host: self.host,
        })
    }

    /// See [`Store::is_costly_to_open`].
    fn is_costly_to_open(&self) -> bool {
        self.store.as_ref().is_some_and(|store| store.is_costly_to_open())
    }

    pub(crate) fn fleet(&self) -> Option<&dyn Fleet> {
        self.store.as_ref()?.fleet()
    }

    pub(crate) fn pin_store(&self) -> Option<&dyn PinStore> {
        self.store.as_ref()?.pins()
    }

    /// The records under `keys`, as they will be once the queue is written.
    pub(crate) async fn get_all(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        let Some(store) = &self.store else { return Ok(vec![None; keys.len()]) };
        let overlays: Vec<_> = {
            let queue = self.queue.lock();
            keys.iter().map(|key| queue.overlay(key)).collect()
        };
        let mut stored = Vec::new().into_iter();
        if overlays.iter().any(Overlay::needs_stored) {
            let read = async {
                self.first_generation(store.as_ref()).await?;
                store.get(keys).await
            };
            stored = self.within(READ_LIMIT, read).await?.into_iter();
        }
        let now = self.clock.now();
        Ok(overlays
            .into_iter()
            .map(|overlay| overlay.apply(stored.next().flatten(), now))
            .collect())
    }

    pub(crate) async fn get(&self, key: Key) -> Result<Option<Bytes>, StoreError> {
        Ok(self.get_all(&[key]).await?.pop().flatten())
    }

    /// Whether a routine check should read again what it has in memory, in case another process has
    /// just made that check. Skipping the read loses nothing else: changes arrive as invalidations.
    pub(crate) fn may_reread(&self) -> bool {
        !self.is_costly_to_open() || self.rereads.lock().admits(self.clock.now())
    }

    /// Every stored record of one kind in `region`, unless its erasure is queued. Queued puts are not seen.
    pub(crate) async fn scan<T: Record>(
        &self,
        kind: Kind,
        region: Region,
        mut take: impl FnMut(Key, T),
    ) -> Result<(), StoreError> {
        let decode = |key, value| {
            if let Some(record) = self.open(Some(value)) {
                take(key, record);
            }
        };
        self.scan_bytes(kind, region, decode).await
    }

    /// The keys of the stored skills in `region` that may have this endpoint. Queued writes are not seen.
    pub(crate) async fn skills_at(
        &self,
        endpoint: Digest,
        region: Region,
    ) -> Result<Vec<Key>, StoreError> {
        let Some(store) = &self.store else { return Ok(Vec::new()) };
        if let Some(mut keys) = self.note_error(store.skills_at(endpoint).await)? {
            keys.retain(|key| region.contains(key));
            return Ok(keys);
        }
        let mut keys = Vec::new();
        let select = |key, value: Bytes| {
            if endpoints_in(key, &value).contains(&endpoint) {
                keys.push(key);
            }
        };
        self.scan_bytes(Kind::Skill, region, select).await?;
        Ok(keys)
    }

    async fn scan_bytes(
        &self,
        kind: Kind,
        region: Region,
        mut take: impl FnMut(Key, Bytes),
    ) -> Result<(), StoreError> {
        let Some(store) = &self.store else { return Ok(()) };
        let limit = if region.target.is_some() { SCAN_PAGE / 16 } else { SCAN_PAGE };
        let mut next = Some(region.first_key(kind));
        while let Some(from) = next {
            let page = self.note_error(store.scan(from, limit).await)?;
            next = match page.last() {
                Some((last, _)) if page.len() == limit && last.kind == kind => {
                    region.next_key(last)
                }
                _ => None,
            };
            for (key, value) in page {
                if key.kind == kind && region.contains(&key) && !self.queue.lock().is_erased(&key) {
                    take(key, value);
                }
            }
        }
        Ok(())
    }

    /// Decodes a record. One that cannot be read is a miss, and is replaced by the next walk.
    pub(crate) fn open<T: Record>(&self, bytes: Option<Bytes>) -> Option<T> {
        let warn = |error: &RecordError| {
            self.counters.store_errors.add();
            tracing::warn!("a record in the store was passed over: {error}");
        };
        T::from_bytes(&bytes?).inspect_err(warn).ok()
    }

    /// Queues a write for the writer's next pass. `bytes` is roughly the memory that the record holds.
    ///
    /// With `may_wait`, a write to a store that is costly to open can wait for minutes. It goes earlier
    /// with a flush or an invalidation of its target, and is merged with whatever has been stored meanwhile.
    pub(crate) fn put(&self, key: Key, put: Put, bytes: usize, may_wait: bool) {
        let is_deferred = may_wait && self.is_costly_to_open();
        let urgency = if is_deferred { Urgency::Deferred } else { Urgency::Due };
        if self.is_on() && !self.queue.lock().put(key, put, bytes, urgency) {
            self.counters.dropped_writes.add();
        }
    }

    pub(crate) fn delete(&self, key: Key) {
        if self.is_on() {
            self.queue.lock().delete(key);
        }
    }

    /// Has other processes read `region` again.
    pub(crate) fn invalidate(&self, region: Region) {
        if self.is_on() {
            self.queue.lock().invalidate(region);
        }
    }

    /// Removes every record in `region`, and has other processes forget it.
    pub(crate) fn erase(&self, region: Region) {
        if self.is_on() {
            self.queue.lock().erase(region);
        }
    }

    /// Runs `purge`, which clears `regions` out of memory, while they can be neither read nor written.
    /// Their queued puts are dropped, so nothing old can come back from either side.
    pub(crate) fn with_blocked(&self, regions: &[Region], purge: impl FnOnce()) {
        self.queue.lock().block(regions);
        purge();
        self.queue.lock().unblock(regions);
    }

    /// Has the writer begin its next pass now.
    pub(crate) fn write_through(&self) {
        self.wake_writer.notify_one();
    }

    pub(crate) fn has_waiting_put(&self, key: &Key) -> bool {
        self.queue.lock().queued_record(key).is_some()
    }

    pub(crate) fn waiting_writes(&self) -> usize {
        self.queue.lock().len()
    }

    /// The store's latest error, until something is written again.
    pub(crate) fn trouble(&self) -> Option<StoreError> {
        self.last_error.lock().clone()
    }

    /// The result of a call to the store, which fails if it takes longer than `limit`.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let too_slow =
            |_| Err(StoreError::Unavailable(format!("it gave no answer within {limit:?}")));
        self.note_error(tokio::time::timeout(limit, call).await.unwrap_or_else(too_slow))
    }

    pub(super) async fn first_generation(
        &self,
        store: &dyn Store,
    ) -> Result<Generation, StoreError> {
        let ask = || async { Ok(store.changes(None).await?.generation) };
        self.first_generation.get_or_try_init(ask).await.copied()
    }

    /// What is in memory reflects every change up to this generation. `None` if nothing has been read.
    pub(crate) fn applied_generation(&self) -> Option<Generation> {
        self.applied.lock().or(self.first_generation.get().copied())
    }

    /// Has the changes after `generation` applied again, to memory that has not seen them.
    pub(crate) fn replay_changes_after(&self, generation: Generation) {
        let mut from = self.replay_from.lock();
        *from = Some(from.map_or(generation, |earlier| earlier.min(generation)));
    }

    pub(super) fn clear_error(&self) {
        *self.last_error.lock() = None;
    }

    /// Counts an error, and warns of it unless it is the one that was last warned of.
    fn note_error<T>(&self, result: Result<T, StoreError>) -> Result<T, StoreError> {
        if let Err(error) = &result {
            self.counters.store_errors.add();
            let previous = self.last_error.lock().replace(error.clone());
            if previous.as_ref() != Some(error) {
                tracing::warn!(target: "agent_locus::store_trouble", "{error}; discovery goes on from memory and the network");
                self.events.store_failed(error);
            }
        }
        result
    }
}
