//! Reading and changing books of pins, in the store and in memory.

use std::collections::HashMap;
use std::time::Duration;

use agent_locus_core::store::{PinStore, PinSwap, StoreError};
use agent_locus_core::{Digest, Target};
use bytes::Bytes;
use parking_lot::Mutex;

use super::book::Book;
use crate::persist::Persistence;

const CALL_LIMIT: Duration = Duration::from_secs(2);
/// A swap fails only because another has succeeded, and a target has few sources.
const MAX_SWAPS: usize = 16;
/// Books without a key are dropped together when they pass this.
const MAX_KEYLESS_BYTES: usize = 8 << 20;
/// A book with a key is never dropped. Past this, a new one is kept in the store alone.
const MAX_KEYED_BYTES: usize = 128 << 20;
const BYTES_PER_BOOK: usize = 128;

/// Memory holds the latest of each book, for when there is no store or it cannot be used.
pub(crate) struct Keeper {
    view_name: String,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    books: HashMap<Digest, Held>,
    /// Of the books without a key, and with one.
    bytes: [usize; 2],
}

struct Held {
    record: Bytes,
    has_keys: bool,
    base: Base,
}

/// The stored records that a book in memory comes from. While the store has either, memory is not behind it.
#[derive(Clone, Copy)]
struct Base {
    /// What the store had when it was last read.
    read: Option<Digest>,
    /// What this process has put there since.
    written: Option<Digest>,
}

impl Keeper {
    pub(crate) fn new(view_name: String) -> Self {
        Self { view_name, memory: Mutex::default() }
    }

    /// Applies `change` to the target's book, again if another process came first. The second result
    /// says whether the store has it.
    pub(super) async fn edit<T>(
        &self,
        persistence: &Persistence,
        scope: &str,
        target: &Target,
        change: impl Fn(&mut Book) -> T,
    ) -> (T, Result<(), StoreError>) {
        let (key, mut swaps) = (
            Digest::of([self.view_name.as_bytes(), scope.as_bytes(), target.digest().as_ref()]),
            0,
        );
        loop {
            let stored = match persistence.pin_store() {
                Some(store) => persistence.within(CALL_LIMIT, store.pin(key)).await,
                None => Ok(None),
            };
            let (result, latest) = self.memory.lock().edit(key, &stored, |record| {
                let before = Book::open(&self.view_name, scope, target, record);
                let mut book = before.clone();
                (
                    change(&mut book),
                    book.has_keys(),
                    (book != before).then(|| book.record()).flatten(),
                )
            });
            let (Some(store), Ok(from), Some((to, is_vital))) =
                (persistence.pin_store(), &stored, latest)
            else {
                return (result, stored.map(drop));
            };
            swaps += 1;
            let swap = PinSwap { key, from: from.clone(), to: to.clone(), is_vital };
            match persistence.within(CALL_LIMIT, store.swap_pin(swap)).await {
                Ok(true) => {
                    self.memory.lock().note_written(key, &to);
                    return (result, Ok(()));
                }
                Ok(false) if swaps < MAX_SWAPS => {}
                Ok(false) => return (result, Err(StoreError::Busy("its pins".into()))),
                Err(error) => return (result, Err(error)),
            }
        }
    }

    pub(super) async fn all(&self, persistence: &Persistence) -> Result<Vec<Book>, StoreError> {
        let records = match persistence.pin_store().map(PinStore::all_pins) {
            Some(stored) => stored.await?,
            None => self.memory.lock().books.values().map(|held| held.record.clone()).collect(),
        };
        let mut books: Vec<_> = records.iter().filter_map(|record| Book::read(record)).collect();
        if books.len() < records.len() {
            tracing::warn!("the pins of {} targets cannot be read", records.len() - books.len());
        }
        books.retain(|book| book.view == self.view_name);
        Ok(books)
    }
}

impl Memory {
    /// `change` gives a result, whether the book has keys, and its new record if it has changed.
    /// Returns that result, and the record if the store lacks it.
    fn edit<T>(
        &mut self,
        key: Digest,
        reading: &Result<Option<Bytes>, StoreError>,
        change: impl FnOnce(Option<&[u8]>) -> (T, bool, Option<Bytes>),
    ) -> (T, Option<(Bytes, bool)>) {
        let stored = reading.as_ref().ok().and_then(Option::as_ref);
        let read = stored.map(|record| Digest::of([record]));
        let own = self
            .books
            .get(&key)
            .filter(|held| read.is_none() || held.base.read == read || held.base.written == read);
        let base = match own {
            // What is pinned during an outage has to go in when the store is back.
            Some(held) if reading.is_err() => held.base,
            _ => Base { read, written: None },
        };
        let known = own.map(|held| &held.record).or(stored).cloned();
        let (result, has_keys, changed) = change(known.as_deref());
        let Some(record) = changed.or(known) else { return (result, None) };
        self.keep(key, Held { record: record.clone(), has_keys, base });
        (result, (Some(&record) != stored).then_some((record, has_keys)))
    }

    fn note_written(&mut self, key: Digest, record: &Bytes) {
        if let Some(held) = self.books.get_mut(&key).filter(|held| held.record == *record) {
            held.base.written = Some(Digest::of([record]));
        }
    }

    fn keep(&mut self, key: Digest, held: Held) {
        let size = |held: &Held| held.record.len() + BYTES_PER_BOOK;
        let former = self.books.remove(&key);
        former.iter().for_each(|former| self.bytes[usize::from(former.has_keys)] -= size(former));
        if self.bytes[0] > MAX_KEYLESS_BYTES {
            self.books.retain(|_, held| held.has_keys);
            self.bytes[0] = 0;
        }
        if held.has_keys && former.is_none() && self.bytes[1] > MAX_KEYED_BYTES {
            return tracing::warn!(
                "memory is full of pins; a new one lasts only if there is a store"
            );
        }
        self.bytes[usize::from(held.has_keys)] += size(&held);
        self.books.insert(key, held);
    }
}
