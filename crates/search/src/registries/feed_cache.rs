//! A feed's latest answer, indexed, and the rules for when to ask again.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Backoff, Clock, Problem, ProblemKind, Timestamp};
use agent_locus_net::off_thread;
use agent_locus_net::task::{Flight, SingleFlight};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::rank::Index;
use crate::registries::{Feed, FeedListing, ListingIssues};

const BACKOFF: Backoff =
    Backoff { first: Duration::from_secs(2), max: Duration::from_secs(300), jitter: 0.0 };
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct FeedCache {
    feed: Box<dyn Feed>,
    clock: Arc<dyn Clock>,
    restore: Arc<Flight<()>>,
    refresh: SingleFlight<(), ()>,
    state: Mutex<State>,
    /// Whether a page of an unfinished fetch has ever been indexed.
    has_progressed: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    /// The last good answer: one that no failure has cut short.
    settled: Option<Arc<Snapshot>>,
    /// What has been read since, by a fetch that failed in part or is still under way.
    partial: Option<Arc<Snapshot>>,
    refreshes: u64,
    failure: Option<Problem>,
    refreshed_at: Timestamp,
    /// Refreshes in a row that have failed or were left unfinished.
    failures: u32,
}

pub(crate) struct Snapshot {
    pub(crate) index: Index,
    pub(crate) issues: ListingIssues,
    pub(crate) checked: Timestamp,
    rows: usize,
}

/// How long a search waits for a registry.
#[derive(Clone, Copy)]
pub(crate) struct Deadlines {
    pub(crate) usual: Instant,
    /// For a registry that has yet to send this process a page. A command that left before a slow
    /// one did would never get any further, however often it was run.
    pub(crate) first_page: Instant,
}

/// What one registry adds to one search.
pub(crate) struct FeedResult {
    /// The newest first. An unfinished answer may be followed by the last good one.
    pub(crate) snapshots: Vec<Arc<Snapshot>>,
    /// Why there is no current answer.
    pub(crate) failure: Option<Problem>,
    /// Whether an earlier answer stands in for one that could not be had.
    pub(crate) is_stale: bool,
    pub(crate) waited: bool,
}

impl FeedCache {
    pub(crate) fn new(feed: Box<dyn Feed>, clock: Arc<dyn Clock>) -> Self {
        let has_progressed = watch::Sender::new(false);
        Self {
            feed,
            clock,
            restore: Arc::new(Flight::new(())),
            refresh: SingleFlight::new(1),
            state: Mutex::default(),
            has_progressed,
        }
    }

    pub(crate) async fn get_or_fetch(
        self: Arc<Self>,
        max_age: Option<Duration>,
        deadlines: Deadlines,
    ) -> FeedResult {
        let max_age = max_age.unwrap_or(Duration::MAX);
        let mut waited = false;
        let update = tokio::select! {
            biased;
            update = self.update(max_age, &mut waited) => update,
            () = self.wait_until(deadlines) => {
                Err(Problem::new(ProblemKind::Timeout, self.feed.timeout_message()))
            }
        };

        let state = self.state.lock();
        let failure = update.err().or_else(|| state.failure.clone());
        if self.is_fresh(&state, max_age) || (failure.is_none() && state.partial.is_none()) {
            let snapshots = Vec::from_iter(state.settled.clone());
            return FeedResult { snapshots, failure: None, is_stale: false, waited };
        }
        let lifetime = self.feed.lifetime();
        let age = |snapshot: &Snapshot| self.clock.now().since(snapshot.checked);
        let oldest = max_age.min(lifetime.stale);
        let partial = state.partial.clone().filter(|it| failure.is_none() || age(it) < oldest);
        let settled = state.settled.clone().filter(|it| age(it) < oldest);
        let is_stale =
            settled.is_some() || partial.as_deref().is_some_and(|it| age(it) >= lifetime.fresh);
        let snapshots = partial.into_iter().chain(settled).collect();
        FeedResult { snapshots, failure, is_stale, waited }
    }

    async fn wait_until(&self, deadlines: Deadlines) {
        sleep_until(deadlines.usual).await;
        if self.state.lock().refreshes == 0 {
            let mut has_progressed = self.has_progressed.subscribe();
            _ = timeout_at(deadlines.first_page, has_progressed.wait_for(|has| *has)).await;
        }
    }

    async fn update(self: &Arc<Self>, max_age: Duration, waited: &mut bool) -> Result<(), Problem> {
        let seen = self.state.lock().refreshes;
        let is_due = || {
            let state = self.state.lock();
            let backoff = BACKOFF.delay(state.failures).min(max_age);
            let is_backing_off = self.is_within(state.refreshed_at, backoff);
            state.refreshes == seen && !is_backing_off && !self.is_fresh(&state, max_age)
        };
        if !is_due() {
            return Ok(());
        }
        Arc::clone(&self.restore).run_detached(Arc::clone(self).restore()).await?;
        if is_due() {
            *waited = true;
            let is_usable = |refresh: &Flight<()>| refresh.get().is_none() || !is_due();
            let refresh = self.refresh.join((), is_usable, || ());
            refresh.run_detached(Arc::clone(self).refresh()).await?;
        }
        *waited |= self.state.lock().refreshes != seen;
        Ok(())
    }

    async fn restore(self: Arc<Self>) -> Result<(), Problem> {
        if let Some(listing) = self.feed.restore().await {
            let snapshot = self.index(listing).await?;
            self.keep(&mut self.state.lock(), snapshot);
        }
        Ok(())
    }

    async fn refresh(self: Arc<Self>) -> Result<(), Problem> {
        let fetched = tokio::select! {
            fetched = self.feed.fetch() => fetched,
            never = self.index_progress() => match never {},
        };
        let (listing, failure) = match fetched {
            Ok(listing) => (Some(listing), None),
            Err(cut) => (cut.partial.filter(|it| self.is_worth_keeping(it)), Some(cut.problem)),
        };
        let snapshot = match listing {
            Some(listing) => Some(self.index(listing).await?),
            None => None,
        };

        let mut state = self.state.lock();
        if let Some(snapshot) = snapshot {
            self.keep(&mut state, snapshot);
        }
        let has_succeeded = failure.is_none() && state.partial.is_none();
        state.failures = if has_succeeded { 0 } else { state.failures.saturating_add(1) };
        state.failure = failure;
        state.refreshed_at = self.clock.now();
        state.refreshes += 1;
        Ok(())
    }

    /// Makes the pages of a long fetch searchable as they come in, using at most a third of the time.
    async fn index_progress(&self) -> Infallible {
        let mut pause = PROGRESS_INTERVAL;
        loop {
            sleep(pause).await;
            let began = Instant::now();
            // If indexing fails here, it fails at the end of the fetch too, and is reported then.
            if let Some(listing) = self.feed.progress().await
                && self.is_worth_keeping(&listing)
                && let Ok(snapshot) = self.index(listing).await
            {
                self.keep(&mut self.state.lock(), snapshot);
                self.has_progressed.send_replace(true);
            }
            pause = PROGRESS_INTERVAL.max(began.elapsed() * 2);
        }
    }

    /// The first pages of a new attempt do not replace the many pages of an earlier one.
    fn is_worth_keeping(&self, unfinished: &FeedListing) -> bool {
        let state = self.state.lock();
        let is_outdone = state.partial.as_ref().is_some_and(|earlier| {
            earlier.rows > unfinished.listings.len()
                && self.is_within(earlier.checked, self.feed.lifetime().stale)
        });
        self.feed.is_incremental() || !is_outdone
    }

    fn keep(&self, state: &mut State, snapshot: Snapshot) {
        if snapshot.issues.is_settled() {
            state.settled = Some(Arc::new(snapshot));
            state.partial = None;
        } else {
            state.settled.take_if(|_| self.feed.is_incremental());
            state.partial = Some(Arc::new(snapshot));
        }
    }

    async fn index(
        &self,
        FeedListing { listings, issues, checked }: FeedListing,
    ) -> Result<Snapshot, Problem> {
        let before = {
            let state = self.state.lock();
            state.settled.as_ref().or(state.partial.as_ref()).map(|it| it.index.clone())
        };
        let rows = listings.len();
        let index = off_thread(move || Ok(before.unwrap_or_default().updated(listings))).await?;
        Ok(Snapshot { index, issues, checked, rows })
    }

    fn is_fresh(&self, state: &State, max_age: Duration) -> bool {
        let lifetime = max_age.min(self.feed.lifetime().fresh);
        state.settled.as_ref().is_some_and(|it| self.is_within(it.checked, lifetime))
    }

    /// A start in the future means that the clock went back, and makes nothing younger.
    fn is_within(&self, start: Timestamp, span: Duration) -> bool {
        (start..start + span).contains(&self.clock.now())
    }
}
