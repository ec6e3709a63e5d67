//! Reading and changing pin sets, in the store and in memory.

use std::collections::HashMap;
use std::time::Duration;

use agent_locus_core::store::{PinStore, PinSwap, StoreError};
use agent_locus_core::{Digest, Target};
use bytes::Bytes;
use parking_lot::Mutex;

use super::unchecked::Unchecked;
use crate::state::pins::PinSet;
use crate::store::StoreClient;

const CALL_LIMIT: Duration = Duration::from_secs(2);
/// A swap fails only because another has succeeded, and a target has few sources.
const MAX_SWAPS: usize = 16;
/// Sets without a key are dropped together when they pass this.
const MAX_KEYLESS_BYTES: usize = 8 << 20;
/// A set with a key is never dropped. Past this, a new one is kept in the store alone.
const MAX_KEYED_BYTES: usize = 128 << 20;
const BYTES_PER_SET: usize = 128;

/// Memory holds the latest of each set, for when there is no store or it cannot be used.
pub(crate) struct PinCache {
    view_name: String,
    memory: Mutex<Memory>,
    pub(super) unchecked: Mutex<Unchecked>,
}

/// What came of changing a set.
pub(super) struct Edited<T> {
    pub(super) result: T,
    /// False if the store's set could not be read, so that only the one in memory was used.
    pub(super) was_read: bool,
    /// Whether the store has the change.
    pub(super) saved: Result<(), StoreError>,
}

#[derive(Clone, Default)]
struct Memory {
    sets: HashMap<Digest, CachedSet>,
    keyless_bytes: usize,
    keyed_bytes: usize,
}

#[derive(Clone)]
struct CachedSet {
    record: Bytes,
    has_keys: bool,
}

impl PinCache {
    pub(crate) fn new(view_name: String) -> Self {
        Self { view_name, memory: Mutex::default(), unchecked: Mutex::default() }
    }

    pub(crate) fn inherit_from(&self, previous: &Self) {
        if self.memory.lock().sets.is_empty() {
            let memory = previous.memory.lock().clone();
            *self.memory.lock() = memory;
        }
    }

    /// Applies `change` to the target's set, again if another process came first.
    pub(super) async fn edit<T>(
        &self,
        store: &StoreClient,
        scope: &str,
        target: &Target,
        change: impl Fn(&mut PinSet) -> T,
    ) -> Edited<T> {
        let key = self.key(scope, target);
        let pin_store = store.pin_store();
        let mut swaps = 0;
        loop {
            let reading = match pin_store {
                Some(pin_store) => store.within(CALL_LIMIT, pin_store.pin(key)).await,
                None => Ok(None),
            };
            let from = reading.clone().unwrap_or_default();
            let stored = PinSet::open(&self.view_name, scope, target, from.as_deref());
            let (result, set) = self.memory.lock().edit(key, stored.clone(), &change);
            let unsaved = pin_store.filter(|_| reading.is_ok() && set != stored);
            let Some((pin_store, to)) = unsaved.and_then(|it| Some((it, set.record()?))) else {
                return Edited { result, was_read: reading.is_ok(), saved: reading.map(drop) };
            };
            swaps += 1;
            let swap = PinSwap { key, from, to, is_vital: set.has_keys() };
            let saved = match store.within(CALL_LIMIT, pin_store.swap_pin(swap)).await {
                Ok(true) => Ok(()),
                Ok(false) if swaps < MAX_SWAPS => continue,
                Ok(false) => Err(StoreError::Busy("its pins".into())),
                Err(error) => Err(error),
            };
            return Edited { result, was_read: true, saved };
        }
    }

    /// The target's set as this process last saw it.
    pub(super) fn in_memory(&self, scope: &str, target: &Target) -> Option<PinSet> {
        PinSet::read(&self.memory.lock().sets.get(&self.key(scope, target))?.record)
    }

    fn key(&self, scope: &str, target: &Target) -> Digest {
        Digest::of([self.view_name.as_bytes(), scope.as_bytes(), target.digest().as_ref()])
    }

    pub(super) async fn all(&self, store: &StoreClient) -> Result<Vec<PinSet>, StoreError> {
        let records = match store.pin_store().map(PinStore::all_pins) {
            Some(stored) => stored.await?,
            None => self.memory.lock().sets.values().map(|cached| cached.record.clone()).collect(),
        };
        let mut sets: Vec<_> = records.iter().filter_map(|record| PinSet::read(record)).collect();
        if sets.len() < records.len() {
            tracing::warn!("the pins of {} targets cannot be read", records.len() - sets.len());
        }
        sets.retain(|set| set.view == self.view_name);
        Ok(sets)
    }
}

impl Memory {
    /// Applies `change` to what the store has, joined with what is here.
    fn edit<T>(
        &mut self,
        key: Digest,
        mut set: PinSet,
        change: impl FnOnce(&mut PinSet) -> T,
    ) -> (T, PinSet) {
        if let Some(own) = self.sets.get(&key).and_then(|cached| PinSet::read(&cached.record)) {
            set.join(own);
        }
        let result = change(&mut set);
        if let Some(record) = (!set.is_empty()).then(|| set.record()).flatten() {
            self.keep(key, CachedSet { record, has_keys: set.has_keys() });
        }
        (result, set)
    }

    fn keep(&mut self, key: Digest, cached: CachedSet) {
        let size = |cached: &CachedSet| cached.record.len() + BYTES_PER_SET;
        let former = self.sets.remove(&key);
        if let Some(former) = &former {
            *self.bytes_of(former) -= size(former);
        }
        if self.keyless_bytes > MAX_KEYLESS_BYTES {
            self.sets.retain(|_, cached| cached.has_keys);
            self.keyless_bytes = 0;
        }
        if cached.has_keys && former.is_none() && self.keyed_bytes > MAX_KEYED_BYTES {
            return tracing::warn!(
                "memory is full of pins; a new one lasts only if there is a store"
            );
        }
        *self.bytes_of(&cached) += size(&cached);
        self.sets.insert(key, cached);
    }

    fn bytes_of(&mut self, cached: &CachedSet) -> &mut usize {
        if cached.has_keys { &mut self.keyed_bytes } else { &mut self.keyless_bytes }
    }
}
