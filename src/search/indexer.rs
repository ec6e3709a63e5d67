//! Keeps the search index in step with the agents that the cache knows.

use std::sync::Arc;

use agent_locus_cache::{Cache, StoreRead, View};
use agent_locus_core::{AddressPolicy, Problem, Target};
use agent_locus_net::{internal, off_thread};
use agent_locus_search::Finder;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// Gives the view and the policy under which a typed URL's answers were stored.
pub(super) trait OtherView:
    Fn(&Target) -> Option<(View, AddressPolicy)> + Send + Sync + 'static
{
}

impl<F: Fn(&Target) -> Option<(View, AddressPolicy)> + Send + Sync + 'static> OtherView for F {}

/// Its work runs on tasks of its own, so a search that reaches its deadline, or whose runtime is left
/// idle, neither leaves any half done nor keeps a lock.
#[derive(Clone, Default)]
pub(super) struct Indexer {
    reading_store: Arc<Mutex<()>>,
    updating: Arc<Mutex<()>>,
}

impl Indexer {
    /// Gives `finder` the changes in `cache` so far. The error says why it may still lack agents.
    pub(super) async fn catch_up(
        &self,
        cache: &Cache,
        finder: &Arc<Finder>,
        other_view: impl OtherView,
    ) -> Result<(), Problem> {
        let is_current = cache.last_store_read() == StoreRead::Current
            && !cache.has_changed_agents()
            && self.updating.try_lock().is_ok();
        if !is_current {
            let update = self.clone().update(cache.clone(), Arc::clone(finder), other_view);
            cache.run(update).await.ok_or_else(|| internal("the index was not updated"))??;
        }
        cache.known_agents_problem().map_or(Ok(()), Err)
    }

    async fn update(
        self,
        cache: Cache,
        finder: Arc<Finder>,
        other_view: impl OtherView,
    ) -> Result<(), Problem> {
        match cache.last_store_read() {
            StoreRead::Current => {}
            StoreRead::Due => {
                if let Ok(lock) = Arc::clone(&self.reading_store).try_lock_owned() {
                    let read = self.clone().read_store(
                        lock,
                        cache.clone(),
                        Arc::clone(&finder),
                        other_view,
                    );
                    cache.spawn(async { _ = read.await });
                }
            }
            StoreRead::Outdated => {
                let lock = Arc::clone(&self.reading_store).lock_owned().await;
                if cache.last_store_read() == StoreRead::Outdated {
                    return self.read_store(lock, cache, finder, other_view).await;
                }
            }
        }
        self.apply_changes(cache, finder).await
    }

    async fn read_store(
        self,
        lock: OwnedMutexGuard<()>,
        cache: Cache,
        finder: Arc<Finder>,
        other_view: impl OtherView,
    ) -> Result<(), Problem> {
        cache.read_stored_agents(other_view).await;
        drop(lock);
        self.apply_changes(cache, finder).await
    }

    async fn apply_changes(&self, cache: Cache, finder: Arc<Finder>) -> Result<(), Problem> {
        let _lock = self.updating.lock().await;
        if !cache.has_changed_agents() {
            return Ok(());
        }
        let update = move || {
            finder.update_known(cache.take_changed_agents());
            Ok(())
        };
        off_thread(update).await
    }
}
