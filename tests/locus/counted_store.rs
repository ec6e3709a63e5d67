//! The default store, with a count of the calls that need sled to be open. As a store of
//! a user's own does by default, it keeps no pins, and no trust unless it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use agent_locus::store::{
    Batch, Bytes, Changes, Generation, Key, SledStore, Store, StoreError, async_trait,
};
use agent_locus::{Digest, Locus};

use crate::world::World;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Calls {
    pub(crate) gets: usize,
    pub(crate) scans: usize,
    pub(crate) commits: usize,
}

#[derive(Clone)]
pub(crate) struct CountedStore {
    inner: Arc<SledStore>,
    counts: Arc<[AtomicUsize; 3]>,
    polls: Arc<AtomicUsize>,
    is_read_only: Arc<AtomicBool>,
    /// Without it, this stands for a user's own store.
    pub(crate) has_index: bool,
    pub(crate) keeps_trust: bool,
}

impl CountedStore {
    pub(crate) fn new(world: &World) -> Self {
        let inner = Arc::new(SledStore::new(world.store()));
        Self {
            inner,
            counts: Arc::default(),
            polls: Arc::default(),
            is_read_only: Arc::default(),
            has_index: true,
            keeps_trust: false,
        }
    }

    pub(crate) fn process(&self, world: &World) -> Locus {
        world.builder().store_with(self.clone()).build().unwrap()
    }

    pub(crate) fn set_read_only(&self, is_read_only: bool) {
        self.is_read_only.store(is_read_only, SeqCst);
    }

    /// How often changes have been asked for, which the writer does at the start of each pass.
    pub(crate) fn polls(&self) -> usize {
        self.polls.load(SeqCst)
    }

    /// The calls since the last time that this was asked.
    pub(crate) fn take_calls(&self) -> Calls {
        let [gets, scans, commits] = self.counts.each_ref().map(|count| count.swap(0, SeqCst));
        Calls { gets, scans, commits }
    }
}

#[async_trait]
impl Store for CountedStore {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        self.counts[0].fetch_add(1, SeqCst);
        self.inner.get(keys).await
    }

    async fn scan(&self, from: Key, limit: usize) -> Result<Vec<(Key, Bytes)>, StoreError> {
        self.counts[1].fetch_add(1, SeqCst);
        self.inner.scan(from, limit).await
    }

    async fn commit(&self, batch: Batch) -> Result<Changes, StoreError> {
        self.counts[2].fetch_add(1, SeqCst);
        if self.is_read_only.load(SeqCst) {
            return Err(StoreError::Unavailable("it is read-only".into()));
        }
        self.inner.commit(batch).await
    }

    async fn changes(&self, seen: Option<Generation>) -> Result<Changes, StoreError> {
        self.polls.fetch_add(1, SeqCst);
        self.inner.changes(seen).await
    }

    async fn skills_at(&self, endpoint: Digest) -> Result<Option<Vec<Key>>, StoreError> {
        if self.has_index { self.inner.skills_at(endpoint).await } else { Ok(None) }
    }

    fn keeps_trust(&self) -> bool {
        self.keeps_trust
    }

    fn is_costly_to_open(&self) -> bool {
        self.inner.is_costly_to_open()
    }

    async fn release(&self) {
        self.inner.release().await;
    }
}
