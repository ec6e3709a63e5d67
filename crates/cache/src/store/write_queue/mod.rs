//! Writes that have not reached the store yet. No I/O.
//!
//! A key has at most one queued write, its latest. That is either *due*, and goes in the writer's next
//! pass, or *deferred* until something makes it due.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use agent_locus_core::Timestamp;
use agent_locus_core::store::{Changes, Key, Kind, Region, Write};
use bytes::Bytes;

use super::Encode;

/// While a store is down, the queue must not grow for ever.
const MAX_BYTES: usize = 512 << 20;
const MAX_REGIONS: usize = 1 << 16;
const BYTES_PER_WRITE: usize = 160;
/// Other processes wait while a batch is written.
const BATCH_BYTES: usize = 4 << 20;

/// Numbers the writes in the order in which they were queued.
type Sequence = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    Due,
    Deferred,
}

#[derive(Clone)]
pub(crate) struct Put {
    pub(crate) record: Arc<dyn Encode>,
    pub(crate) keep_until: Timestamp,
}

#[derive(Clone)]
struct Entry {
    /// `None` deletes.
    put: Option<Put>,
    /// Whether the store may hold something newer, which the put has to be joined with.
    needs_join: bool,
    sequence: Sequence,
    bytes: usize,
}

/// The first and the latest time that a queued invalidation was asked for.
struct Requests {
    first: Sequence,
    latest: Sequence,
}

/// What the queue will do to one key.
pub(crate) enum Overlay {
    Untouched,
    Removed,
    Replaced(Arc<dyn Encode>),
    Joined(Arc<dyn Encode>),
}

impl Overlay {
    pub(crate) fn needs_stored(&self) -> bool {
        matches!(self, Self::Untouched | Self::Joined(_))
    }

    pub(crate) fn apply(self, stored: Option<Bytes>, now: Timestamp) -> Option<Bytes> {
        match self {
            Self::Untouched => stored,
            Self::Removed => None,
            Self::Replaced(record) => record.encode(),
            Self::Joined(record) => {
                let joined = stored.and_then(|stored| record.rebased(&stored, now));
                joined.unwrap_or(record).encode()
            }
        }
    }
}

/// Part of the queue on its way to the store. It stays in the queue, for readers, until it is confirmed.
#[derive(Default)]
pub(crate) struct WriteBatch {
    erasures: Vec<Region>,
    entries: BTreeMap<Key, Entry>,
    invalidations: Vec<Region>,
    bytes: usize,
    /// The queue's latest sequence number when the batch was made.
    made_at: Sequence,
}

impl WriteBatch {
    /// The keys whose stored records [`join`](Self::join) has to be given.
    pub(crate) fn keys_to_join(&self) -> Vec<Key> {
        // What this batch erases must not come back through a join.
        let is_erased = |key| self.erasures.iter().any(|region| region.contains(key));
        let wanted = self.entries.iter().filter(|(key, entry)| entry.needs_join && !is_erased(key));
        wanted.map(|(key, _)| *key).collect()
    }

    pub(crate) fn join(&mut self, key: &Key, stored: &[u8], now: Timestamp) {
        if let Some(Entry { put: Some(put), .. }) = self.entries.get_mut(key)
            && let Some(joined) = put.record.rebased(stored, now)
        {
            put.record = joined;
        }
    }

    /// Invalidations come last, so that whoever sees one finds what it announces.
    pub(crate) fn writes(&self) -> Vec<Write> {
        let mut writes: Vec<_> = self.erasures.iter().copied().map(Write::Erase).collect();
        for (&key, entry) in &self.entries {
            if let Some(put) = &entry.put
                && let Some(value) = put.record.encode()
            {
                writes.push(Write::Put { key, value, keep_until: put.keep_until });
            } else {
                writes.push(Write::Delete(key));
            }
        }
        writes.extend(self.invalidations.iter().copied().map(Write::Invalidate));
        writes
    }

    fn add(&mut self, key: Key, entry: &Entry) {
        if self.entries.insert(key, entry.clone()).is_none() {
            self.bytes += entry.bytes;
        }
    }

    fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }
}

#[derive(Default)]
pub(crate) struct WriteQueue {
    entries: BTreeMap<Key, Entry>,
    /// Since when each key has been due. A newer write keeps that place, so a busy key is not starved.
    due: BTreeMap<Key, Sequence>,
    erasures: HashMap<Region, Sequence>,
    invalidations: HashMap<Region, Requests>,
    blocked: Vec<Region>,
    bytes: usize,
    sequence: Sequence,
}

impl WriteQueue {
    /// False if there is no room.
    pub(crate) fn put(&mut self, key: Key, put: Put, bytes: usize, urgency: Urgency) -> bool {
        let has_room = self.bytes + bytes <= MAX_BYTES || self.entries.contains_key(&key);
        if has_room && !self.is_blocked(&key) {
            self.set(key, Some(put), bytes, urgency);
        }
        has_room
    }

    pub(crate) fn delete(&mut self, key: Key) {
        self.set(key, None, 0, Urgency::Due);
    }

    pub(crate) fn invalidate(&mut self, region: Region) {
        let region = if self.invalidations.len() < MAX_REGIONS { region } else { Region::ALL };
        let latest = self.next_sequence();
        let requests =
            self.invalidations.entry(region).or_insert(Requests { first: latest, latest });
        requests.latest = latest;
    }

    pub(crate) fn erase(&mut self, region: Region) {
        let sequence = self.next_sequence();
        self.erasures.insert(region, sequence);
        self.drop_puts(region);
    }

    /// Drops the puts in `regions`. Until they are unblocked, they take no others and read as empty.
    pub(crate) fn block(&mut self, regions: &[Region]) {
        for region in regions {
            self.blocked.push(*region);
            self.drop_puts(*region);
        }
    }

    pub(crate) fn unblock(&mut self, regions: &[Region]) {
        for region in regions {
            if let Some(index) = self.blocked.iter().position(|blocked| blocked == region) {
                self.blocked.swap_remove(index);
            }
        }
    }

    /// Whether what the store has under `key` has been forgotten here, and must not be read back.
    pub(crate) fn is_erased(&self, key: &Key) -> bool {
        self.is_blocked(key) || self.erasures.keys().any(|region| region.contains(key))
    }

    pub(crate) fn overlay(&self, key: &Key) -> Overlay {
        let is_erased = self.is_erased(key);
        match self.entries.get(key) {
            Some(Entry { put: Some(put), needs_join: true, .. }) if !is_erased => {
                Overlay::Joined(Arc::clone(&put.record))
            }
            Some(Entry { put: Some(put), .. }) => Overlay::Replaced(Arc::clone(&put.record)),
            None if !is_erased => Overlay::Untouched,
            _ => Overlay::Removed,
        }
    }

    pub(crate) fn queued_record(&self, key: &Key) -> Option<Arc<dyn Encode>> {
        Some(Arc::clone(&self.entries.get(key)?.put.as_ref()?.record))
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len() + self.erasures.len() + self.invalidations.len()
    }

    pub(crate) fn has_deferred(&self) -> bool {
        self.entries.len() > self.due.len()
    }

    /// Makes every deferred write due.
    pub(crate) fn release_deferred(&mut self) {
        for (key, entry) in &self.entries {
            self.due.entry(*key).or_insert(entry.sequence);
        }
    }

    /// Settles what the writer's pass has to write, and returns the limit to give to
    /// [`next_batch`](Self::next_batch). Later writes do not prolong the pass.
    pub(crate) fn begin_pass(&mut self, max_deferred_bytes: usize) -> Sequence {
        if self.bytes > max_deferred_bytes && self.has_deferred() {
            self.release_deferred();
        } else if !self.due.is_empty() {
            // Notes are small, so they go whenever the store is opened anyway.
            let from_first_note = self.entries.range(Region::ALL.first_key(Kind::Note)..);
            for (key, entry) in from_first_note.take_while(|(key, _)| key.kind == Kind::Note) {
                self.due.entry(*key).or_insert(entry.sequence);
            }
        }
        self.sequence
    }

    /// The next batch of what was due by `limit`, or `None` if that has all been confirmed.
    pub(crate) fn next_batch(&self, limit: Sequence) -> Option<WriteBatch> {
        let has_work = self.erasures.values().any(|sequence| *sequence <= limit)
            || self.invalidations.values().any(|requests| requests.first <= limit)
            || self.due.values().any(|since| *since <= limit);
        if !has_work {
            return None;
        }
        let erasures = self.erasures.keys().copied().collect();
        let mut batch = WriteBatch { erasures, made_at: self.sequence, ..WriteBatch::default() };
        // An invalidation goes with every write in its region, so that no process reads only a part.
        for region in self.invalidations.keys() {
            if batch.is_full() {
                break;
            }
            batch.invalidations.push(*region);
            for (key, entry) in self.entries_in(*region) {
                batch.add(*key, entry);
            }
        }
        for (key, since) in &self.due {
            if batch.is_full() {
                break;
            }
            if *since <= limit
                && let Some(entry) = self.entries.get(key)
            {
                batch.add(*key, entry);
            }
        }
        Some(batch)
    }

    /// Takes a committed batch out of the queue. The store has rejected the writes that `changes`
    /// covers, so they stay, with the invalidations that announce them.
    pub(crate) fn confirm(&mut self, batch: &WriteBatch, changes: &Changes) {
        self.erasures.retain(|_, sequence| *sequence > batch.made_at);
        let (rejected, written): (Vec<&Key>, Vec<&Key>) =
            batch.entries.keys().partition(|key| changes.cover(key));
        for region in &batch.invalidations {
            if rejected.iter().any(|key| region.contains(key)) {
                continue;
            }
            match self.invalidations.get_mut(region) {
                Some(requests) if requests.latest > batch.made_at => {
                    requests.first = requests.latest
                }
                _ => _ = self.invalidations.remove(region),
            }
        }
        for key in written {
            match self.entries.get(key) {
                Some(newer) if newer.sequence > batch.made_at => {
                    self.due.entry(*key).and_modify(|since| *since = newer.sequence);
                }
                _ => self.remove(key),
            }
        }
    }

    pub(crate) fn puts_in(&self, region: Region) -> Vec<Key> {
        let puts = self.entries_in(region).filter(|(_, entry)| entry.put.is_some());
        puts.map(|(key, _)| *key).collect()
    }

    /// Replaces a queued record, unless a later one has replaced `former` already.
    pub(crate) fn replace(&mut self, key: &Key, former: &Arc<dyn Encode>, next: Arc<dyn Encode>) {
        if let Some(Entry { put: Some(put), .. }) = self.entries.get_mut(key)
            && Arc::ptr_eq(&put.record, former)
        {
            put.record = next;
        }
    }

    fn entries_in(&self, region: Region) -> impl Iterator<Item = (&Key, &Entry)> {
        Kind::ALL.iter().flat_map(move |kind| {
            let seek = move |from: Key| {
                self.entries.range(from..).next().filter(|(key, _)| key.kind == *kind)
            };
            let next = move |(key, _): &(&Key, &Entry)| seek(region.next_key(key)?);
            std::iter::successors(seek(region.first_key(*kind)), next)
                .filter(move |(key, _)| region.contains(key))
        })
    }

    fn drop_puts(&mut self, region: Region) {
        for key in self.puts_in(region) {
            self.remove(&key);
        }
    }

    fn set(&mut self, key: Key, put: Option<Put>, bytes: usize, urgency: Urgency) {
        let sequence = self.next_sequence();
        if urgency == Urgency::Due {
            self.due.entry(key).or_insert(sequence);
        }
        // A queued write that replaces the stored record has already made that out of date.
        let is_superseded = self.entries.get(&key).is_some_and(|queued| !queued.needs_join);
        let needs_join = urgency == Urgency::Deferred && key.kind != Kind::Note && !is_superseded;
        let bytes = bytes + BYTES_PER_WRITE;
        self.bytes += bytes;
        if let Some(replaced) = self.entries.insert(key, Entry { put, needs_join, sequence, bytes })
        {
            self.bytes -= replaced.bytes;
        }
    }

    fn remove(&mut self, key: &Key) {
        self.due.remove(key);
        if let Some(removed) = self.entries.remove(key) {
            self.bytes -= removed.bytes;
        }
    }

    fn is_blocked(&self, key: &Key) -> bool {
        self.blocked.iter().any(|region| region.contains(key))
    }

    fn next_sequence(&mut self) -> Sequence {
        self.sequence += 1;
        self.sequence
    }
}
