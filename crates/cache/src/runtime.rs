//! What every view in a process shares.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use agent_locus_core::Clock;
use agent_locus_core::store::{Shelf, Store, StoreError};
use parking_lot::Mutex;

use crate::driver::pins::PinCache;
use crate::driver::{Driver, Executor, Ticker};
use crate::observe::{Counters, EventSender};
use crate::store::{StoreClient, ViewShelf, Writer};
use crate::{Cache, CachePolicy, CacheSettings, Events, Scopes, Stats, View};

/// How a [`CacheRuntime`] is set up.
pub struct RuntimeSettings {
    /// The time that every expiry is judged on.
    pub clock: Arc<dyn Clock>,
    /// Where answers and skills outlive the process. `None` keeps them in memory only.
    pub store: Option<Arc<dyn Store>>,
    /// Deferred writes keep records in memory that the tiers may have evicted. Past this size, they are written.
    pub max_deferred_bytes: u64,
    /// How long one source may take over one target.
    pub walk_budget: Duration,
    /// The name of the network that the process sees, or nothing. Each has pins of its own.
    pub view_name: String,
    /// The limits on stale answers and failing endpoints.
    pub policy: CachePolicy,
}

/// The clock, the store and the background work behind any number of [`Cache`]s.
///
/// It starts no thread until it is used. Dropping it writes what has not been stored yet.
pub struct CacheRuntime {
    pub(crate) shared: Arc<RuntimeInner>,
    /// Set once the background work has been started. Without a store it holds `None`.
    writer: OnceLock<Option<Result<Writer, StoreError>>>,
}

/// The part that background work holds, without keeping the runtime from being dropped.
pub(crate) struct RuntimeInner {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) walk_budget: Duration,
    pub(crate) policy: CachePolicy,
    pub(crate) store: StoreClient,
    pub(crate) max_deferred_bytes: usize,
    pub(crate) pins: PinCache,
    pub(crate) events: EventSender,
    pub(crate) executor: Executor,
    pub(crate) ticker: Ticker,
    drivers: Mutex<Arc<[Weak<Driver>]>>,
    is_closed: AtomicBool,
}

impl CacheRuntime {
    /// A runtime with no views yet.
    pub fn new(settings: RuntimeSettings) -> Self {
        let counters = Arc::<Counters>::default();
        let events = EventSender::default();
        let shared = RuntimeInner {
            store: StoreClient::new(
                settings.store,
                Arc::clone(&settings.clock),
                Arc::clone(&counters),
                events.clone(),
            ),
            max_deferred_bytes: settings.max_deferred_bytes.try_into().unwrap_or(usize::MAX),
            ticker: Ticker::new(settings.clock.now()),
            clock: settings.clock,
            counters,
            walk_budget: settings.walk_budget,
            policy: settings.policy,
            events,
            pins: PinCache::new(settings.view_name),
            executor: Executor::default(),
            drivers: Mutex::default(),
            is_closed: AtomicBool::new(false),
        };
        Self { shared: Arc::new(shared), writer: OnceLock::new() }
    }

    /// A view's tiers, empty. They last as long as the [`Cache`] and its clones.
    pub fn open(&self, settings: CacheSettings) -> Cache {
        let mut drivers = self.shared.drivers.lock();
        let driver = Driver::new(Arc::clone(&self.shared), settings);
        let open = drivers.iter().filter(|driver| driver.strong_count() > 0).cloned();
        *drivers = open.chain([Arc::downgrade(&driver)]).collect();
        for source in &driver.config.sources {
            self.shared.counters.introduce(&source.id);
        }
        Cache { driver }
    }

    /// Whether anything outlives the process.
    pub fn has_store(&self) -> bool {
        self.shared.store.is_on()
    }

    /// A view's corner of the store, for its sources.
    pub fn shelf(&self, view: View) -> Arc<dyn Shelf> {
        Arc::new(ViewShelf { shared: Arc::clone(&self.shared), view })
    }

    /// Starts the background work if it is not running. Call it before each use.
    #[inline]
    pub fn wake(&self) {
        self.writer();
    }

    /// The changes in `scopes` from now on.
    pub fn events(&self, scopes: &Scopes) -> Events {
        self.shared.events.subscribe(scopes.name().map(Into::into))
    }

    /// Counts and gauges over all views. It visits every skill in memory.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Does now what background work would do soon, and waits for it and for all walks in flight.
    pub async fn maintain(&self) -> Result<(), StoreError> {
        // If the store is down, the flush at the end says so.
        _ = self.flush().await;
        self.shared.ticker.tick(&self.shared);
        self.shared.until_idle().await;
        self.flush().await
    }

    /// Closes every view, waits up to `limit` for the work in flight, and writes everything to the store.
    pub async fn shutdown(&self, limit: Duration) -> Result<(), StoreError> {
        self.shared.close();
        _ = tokio::time::timeout(limit, self.shared.until_idle()).await;
        self.write(true).await
    }

    /// Takes in other processes' invalidations, and writes all that has been learned so far.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.write(false).await
    }

    async fn write(&self, releases_store: bool) -> Result<(), StoreError> {
        let Some(writer) = self.writer() else { return Ok(()) };
        writer.as_ref().map_err(Clone::clone)?.flush(releases_store).await
    }

    #[inline]
    fn writer(&self) -> Option<&Result<Writer, StoreError>> {
        let start = || {
            let ticker = Ticker::run(Arc::clone(&self.shared));
            self.shared.executor.spawn_in_background(Box::pin(ticker));
            Writer::start(&self.shared)
        };
        self.writer.get_or_init(start).as_ref()
    }
}

impl Drop for CacheRuntime {
    fn drop(&mut self) {
        self.shared.close();
        self.shared.executor.stop();
    }
}

impl RuntimeInner {
    /// Those of the views that are open. It does not allocate, since it is called on every tick.
    pub(crate) fn drivers(&self) -> impl Iterator<Item = Arc<Driver>> + use<> {
        let drivers = Arc::clone(&self.drivers.lock());
        (0..drivers.len()).filter_map(move |place| drivers[place].upgrade())
    }

    async fn until_idle(&self) {
        for driver in self.drivers() {
            driver.tasks.until_idle().await;
        }
    }

    /// Has searches read the store again.
    pub(crate) fn reindex_stored(&self) {
        for driver in self.drivers() {
            driver.known_agents.note_purge();
        }
    }

    fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        for driver in self.drivers() {
            driver.close();
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::SeqCst)
    }
}
