//! One tenant's state for search, and its look-ups under the allow-list.

use std::sync::{Arc, OnceLock};

use agent_locus_cache::{Cache, Discovery, Skill};
use agent_locus_core::{Clock, Query};
use agent_locus_search::Finder;

use super::allow_list::AllowListGuard;
use super::indexer::Indexer;
use super::owners::OwnerCache;
use crate::Error;
use crate::budget::Budget;

/// One tenant's registries and index, and where its searches have led.
pub(crate) struct Searcher {
    pub(super) finder: Arc<Finder>,
    pub(super) owners: OwnerCache,
    pub(super) indexer: Indexer,
    pub(super) guard: Option<Arc<AllowListGuard>>,
    /// A query for each configured agent.
    pub(super) configured: OnceLock<Vec<Query>>,
}

impl Searcher {
    /// Holds what `cache` serves to the allow-list, if there is one.
    pub(crate) fn guarding(mut self, cache: &Cache, clock: &Arc<dyn Clock>) -> Self {
        if let Some(list) = self.finder.allow_list() {
            self.guard = Some(AllowListGuard::new(list.clone(), cache.clone(), Arc::clone(clock)));
        }
        self
    }

    /// Starts reading any allow-list, which a look-up would do otherwise.
    pub(crate) fn wake(&self) {
        if let Some(guard) = &self.guard {
            guard.start_background_refresh();
        }
    }

    /// [`Cache::discover`], under any allow-list.
    pub(crate) async fn discover(&self, cache: &Cache, query: &Query) -> Discovery {
        match &self.guard {
            Some(guard) => Box::pin(guard.discover(query)).await,
            None => cache.discover(query).await,
        }
    }

    /// [`Cache::resolve`], under any allow-list.
    pub(crate) async fn resolve(&self, cache: &Cache, query: &Query) -> Result<Skill, Error> {
        let result = match &self.guard {
            Some(guard) => Box::pin(guard.resolve(query)).await,
            None => cache.resolve(query).await,
        };
        result.map_err(Error::unresolved)
    }

    /// Whether any allow-list lets a skill be served that the cache has given in some other way.
    pub(crate) async fn permits(&self, skill: &Skill, budget: &Budget) -> bool {
        match &self.guard {
            Some(guard) => guard.permits(skill, budget).await,
            None => true,
        }
    }

    /// Reads any allow-list again, if that is due.
    pub(crate) async fn maintain(&self) {
        if let Some(guard) = &self.guard {
            guard.refresh().await;
        }
    }
}
