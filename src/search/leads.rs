//! Which owner each search has led to.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{Digest, Query, QueryKey};

const MAX_IN_MEMORY: usize = 16_384;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// From a query that went to search, to the query that its owner answers.
pub(super) struct Leads {
    known: papaya::HashMap<QueryKey, Query>,
    /// Without one, leads end with the process.
    shelf: Option<Arc<dyn Shelf>>,
    /// Stands for the registries, which are no part of the shelf's view.
    registries: Digest,
}

impl Leads {
    pub(super) fn new(shelf: Option<Arc<dyn Shelf>>, registries: Digest) -> Self {
        Self { known: papaya::HashMap::new(), shelf, registries }
    }

    /// Reads memory alone, without waiting or allocating.
    pub(super) fn with<T>(&self, key: &QueryKey, read: impl FnOnce(&Query) -> T) -> Option<T> {
        self.known.pin().get(key).map(read)
    }

    pub(super) async fn recall(&self, key: &QueryKey) -> Option<Query> {
        if let Some(lead) = self.with(key, Query::clone) {
            return Some(lead);
        }
        let shelved = self.shelf.as_ref()?.get(&self.name(key)).await?;
        let lead: Query = serde_json::from_slice(&shelved).ok()?;
        // A URL that has lost its query string in the store could never be checked again.
        lead.target().url()?;
        self.remember(*key, lead.clone());
        Some(lead)
    }

    pub(super) fn learn(&self, key: QueryKey, lead: Query, may_be_stored: bool) {
        match serde_json::to_vec(&lead) {
            Ok(bytes) if may_be_stored => self.shelve(&key, bytes, KEPT_FOR),
            _ => self.forget(&key),
        }
        self.remember(key, lead);
    }

    pub(super) fn forget(&self, key: &QueryKey) {
        self.known.pin().remove(key);
        self.shelve(key, Vec::new(), Duration::ZERO);
    }

    fn shelve(&self, key: &QueryKey, bytes: Vec<u8>, keep_for: Duration) {
        if let Some(shelf) = &self.shelf {
            shelf.put(&self.name(key), bytes.into(), keep_for);
        }
    }

    fn remember(&self, key: QueryKey, lead: Query) {
        let known = self.known.pin();
        if known.len() >= MAX_IN_MEMORY {
            known.keys().next().and_then(|other| known.remove(other));
        }
        known.insert(key, lead);
    }

    fn name(&self, key: &QueryKey) -> String {
        format!("leads/{}/{}/{}", self.registries, key.target, key.filters)
    }
}
