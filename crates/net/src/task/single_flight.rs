//! Work that is done once for all who want its result at the same time.
//!
//! moka's `get_with` does not fit: here each caller decides whether a result, or work that is still
//! under way, is recent enough, and no caller may wait for a runtime that stands still.

use std::convert::Infallible;
use std::hash::Hash;
use std::sync::{Arc, OnceLock, Weak};

use agent_locus_core::Problem;
use futures_util::FutureExt as _;
use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::executor::{Executor, spawn};
use crate::internal;

/// One piece of work and, once it is done, its result.
pub struct Flight<V, I = ()> {
    /// What its creator noted about it, for others to judge it by.
    pub info: I,
    pub began: Instant,
    executor: Executor,
    /// Its one permit is held by whoever is doing the work. It is closed once there is a result.
    turn: Arc<Semaphore>,
    result: OnceLock<V>,
}

impl<V, I> Flight<V, I> {
    pub fn new(info: I) -> Self {
        Self {
            info,
            began: Instant::now(),
            executor: Executor::current(),
            turn: Arc::new(Semaphore::new(1)),
            result: OnceLock::new(),
        }
    }

    /// The result, if the work is done.
    pub fn get(&self) -> Option<&V> {
        self.result.get()
    }

    /// Sets the result, unless there is one already, and wakes all who wait for it.
    pub fn finish(&self, value: V) -> &V {
        let result = self.result.get_or_init(|| value);
        self.turn.close();
        result
    }

    /// The result. One caller does the `work`, and if that caller is dropped, the next takes over.
    pub async fn run<F: Future<Output = V>>(&self, work: impl FnOnce() -> F) -> &V {
        let Ok(result) = self.try_run(|| work().map(Ok::<_, Infallible>)).await;
        result
    }

    /// As [`run`](Self::run), but an error is its caller's alone, and the next caller tries again.
    pub(crate) async fn try_run<E, F>(&self, work: impl FnOnce() -> F) -> Result<&V, E>
    where
        F: Future<Output = Result<V, E>>,
    {
        if let Some(result) = self.get() {
            return Ok(result);
        }
        // Another executor may stand still, so its work is repeated here and not waited for.
        let may_wait = self.executor == Executor::current();
        let _turn = if may_wait { self.turn.acquire().await.ok() } else { None };
        match self.get() {
            Some(result) => Ok(result),
            None => Ok(self.finish(work().await?)),
        }
    }
}

impl<V: Clone + Send + Sync + 'static, I: Send + Sync + 'static> Flight<V, I> {
    /// As [`try_run`](Self::try_run), but the work runs in a task that outlives its caller, and is
    /// never repeated while it runs. Use only one of the two on a flight.
    pub async fn run_detached(
        self: Arc<Self>,
        work: impl Future<Output = Result<V, Problem>> + Send + 'static,
    ) -> Result<V, Problem> {
        // Once there is a result the semaphore is closed, and this does not wait.
        let turn = Arc::clone(&self.turn).acquire_owned().await;
        if let Some(result) = self.get() {
            return Ok(result.clone());
        }
        let task = spawn(async move {
            let _turn = turn;
            Ok(self.finish(work.await?).clone())
        })?;
        task.await.map_err(internal)?
    }
}

/// The latest [`Flight`] for each key, in an LRU cache.
pub struct SingleFlight<K, V, I = ()> {
    flights: Mutex<LruCache<K, Entry<V, I>>>,
    keeps_results: bool,
}

enum Entry<V, I> {
    Kept(Arc<Flight<V, I>>),
    WhileInUse(Weak<Flight<V, I>>),
}

impl<V, I> Entry<V, I> {
    /// Its flight, unless every caller has given up on it.
    fn flight(&self) -> Option<Arc<Flight<V, I>>> {
        match self {
            Self::Kept(flight) => {
                let is_abandoned = flight.get().is_none() && Arc::strong_count(flight) == 1;
                (!is_abandoned).then(|| Arc::clone(flight))
            }
            Self::WhileInUse(flight) => flight.upgrade(),
        }
    }
}

impl<K: Eq + Hash, V, I> SingleFlight<K, V, I> {
    /// Keeps up to `capacity` results.
    pub fn new(capacity: usize) -> Self {
        Self { flights: Mutex::new(LruCache::new(capacity)), keeps_results: true }
    }

    /// Keeps every result, so it must not outlive one walk.
    pub fn unbounded() -> Self {
        Self::new(usize::MAX)
    }

    /// Keeps a result only for as long as some caller holds its flight.
    pub fn while_in_use(capacity: usize) -> Self {
        Self { keeps_results: false, ..Self::new(capacity) }
    }

    /// The flight for `key` if it `is_usable`, and otherwise a new one, which takes its place.
    pub fn join(
        &self,
        key: K,
        is_usable: impl FnOnce(&Flight<V, I>) -> bool,
        info: impl FnOnce() -> I,
    ) -> Arc<Flight<V, I>> {
        let mut flights = self.flights.lock();
        if let Some(flight) = flights.get(&key).and_then(Entry::flight)
            && is_usable(&flight)
        {
            return flight;
        }
        let flight = Arc::new(Flight::new(info()));
        let entry = if self.keeps_results {
            Entry::Kept(Arc::clone(&flight))
        } else {
            Entry::WhileInUse(Arc::downgrade(&flight))
        };
        flights.insert(key, entry);
        flight
    }

    pub fn get(&self, key: &K) -> Option<Arc<Flight<V, I>>> {
        self.flights.lock().get(key)?.flight()
    }

    /// Drops the flight for `key` if it began before `moment`.
    pub(crate) fn forget_before(&self, key: &K, moment: Instant) {
        let mut flights = self.flights.lock();
        if flights.peek(key).and_then(Entry::flight).is_some_and(|it| it.began < moment) {
            flights.remove(key);
        }
    }
}

impl<K: Eq + Hash, V: Clone> SingleFlight<K, V> {
    /// The result for `key`: that of `work`, unless another caller came first.
    pub async fn once(&self, key: K, work: impl Future<Output = V>) -> V {
        self.join(key, |_| true, || ()).run(|| work).await.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn callers_share_the_first_ones_work() {
        let cache = SingleFlight::new(1);
        let slow = async {
            tokio::task::yield_now().await;
            1
        };
        assert_eq!(tokio::join!(cache.once("a", slow), cache.once("a", ready(2))), (1, 1));
        assert_eq!(cache.once("a", ready(3)).await, 1);
        assert_eq!(cache.once("b", ready(4)).await, 4);
        assert_eq!(cache.once("a", ready(5)).await, 5);
    }

    #[tokio::test]
    async fn a_waiter_takes_over_from_a_caller_that_is_dropped_or_fails() {
        let flight = Flight::new(());
        assert_eq!(flight.try_run(|| ready(Err("failed"))).await, Err("failed"));
        let mut first = Box::pin(flight.run(pending));
        let mut second = Box::pin(flight.run(|| ready(2)));
        assert_eq!(first.as_mut().now_or_never(), None);
        assert_eq!(second.as_mut().now_or_never(), None);
        drop(first);
        assert_eq!(second.await, &2);
    }

    #[tokio::test]
    async fn detached_work_outlives_its_caller() {
        let flight = Arc::new(Flight::new(()));
        let (sender, receiver) = oneshot::channel();
        let first = Arc::clone(&flight).run_detached(receiver.map(|it| it.map_err(internal)));
        assert_eq!(first.now_or_never(), None);
        sender.send(1).unwrap();
        assert_eq!(flight.run_detached(ready(Ok(2))).await, Ok(1));
    }

    #[test]
    fn a_result_that_is_not_kept_goes_with_its_last_holder() {
        let cache = SingleFlight::while_in_use(1);
        let flight = cache.join("a", |_| true, || ());
        flight.finish(1);
        assert_eq!(cache.get(&"a").unwrap().get(), Some(&1));
        drop(flight);
        assert!(cache.get(&"a").is_none());
    }
}
