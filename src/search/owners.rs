//! Which owner each search has led to.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{Digest, Query, QueryExt as _, QueryKey};

const MAX_IN_MEMORY: usize = 16_384;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// From a query that went to search, to the query that its owner answers.
pub(super) struct OwnerCache {
    in_memory: papaya::HashMap<QueryKey, Query>,
    /// Without one, entries end with the process.
    shelf: Option<Arc<dyn Shelf>>,
    /// Stands for the registries, which are no part of the shelf's view.
    registries: Digest,
    /// How text is ranked, which decides where a query with text leads.
    ranking: &'static str,
}

impl OwnerCache {
    pub(super) fn new(
        shelf: Option<Arc<dyn Shelf>>,
        registries: Digest,
        ranking: &'static str,
    ) -> Self {
        Self { in_memory: papaya::HashMap::new(), shelf, registries, ranking }
    }

    /// Reads memory alone, without waiting or allocating.
    pub(super) fn with<T>(&self, key: &QueryKey, read: impl FnOnce(&Query) -> T) -> Option<T> {
        self.in_memory.pin().get(key).map(read)
    }

    pub(super) async fn load(&self, query: &Query) -> Option<Query> {
        let key = query.key();
        if let Some(owner) = self.with(key, Query::clone) {
            return Some(owner);
        }
        let stored = self.shelf.as_ref()?.get(&self.name(query)).await?;
        let owner: Query = serde_json::from_slice(&stored).ok()?;
        // A URL that has lost its query string in the store could never be checked again.
        owner.target().url()?;
        self.insert_in_memory(*key, owner.clone());
        Some(owner)
    }

    pub(super) fn insert(&self, query: &Query, owner: Query, may_be_stored: bool) {
        match serde_json::to_vec(&owner) {
            Ok(bytes) if may_be_stored => self.store(query, bytes, KEPT_FOR),
            _ => self.remove(query),
        }
        self.insert_in_memory(*query.key(), owner);
    }

    pub(super) fn remove(&self, query: &Query) {
        self.in_memory.pin().remove(query.key());
        self.store(query, Vec::new(), Duration::ZERO);
    }

    fn store(&self, query: &Query, bytes: Vec<u8>, keep_for: Duration) {
        if let Some(shelf) = &self.shelf {
            shelf.put(&self.name(query), bytes.into(), keep_for);
        }
    }

    fn insert_in_memory(&self, key: QueryKey, owner: Query) {
        let in_memory = self.in_memory.pin();
        if in_memory.len() >= MAX_IN_MEMORY
            && let Some(other) = in_memory.keys().next()
        {
            in_memory.remove(other);
        }
        in_memory.insert(key, owner);
    }

    fn name(&self, query: &Query) -> String {
        let QueryKey { target, filters } = query.key();
        let name = format!("leads/{}/{target}/{filters}", self.registries);
        let is_by_text = query.wanted_text().is_some() && query.wanted_capabilities().is_empty();
        if is_by_text { format!("{name}/{}", self.ranking) } else { name }
    }
}
