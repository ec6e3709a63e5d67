//! A feed's latest answer, indexed, and the rules for when to ask again.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Clock, Problem, ProblemKind, Timestamp};
use agent_locus_search::support::{internal, off_thread};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::feeds::{Feed, Haul, Remarks};
use crate::rank::Index;

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

pub(crate) struct Slot {
    feed: Box<dyn Feed>,
    clock: Arc<dyn Clock>,
    /// Held by the one task that is restoring or refreshing, which outlives the caller that began it.
    turn: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    snapshot: Option<Arc<Snapshot>>,
    is_restored: bool,
    refreshes: u64,
    failure: Option<Problem>,
    refreshed_at: Timestamp,
    backoff: Duration,
}

pub(crate) struct Snapshot {
    pub(crate) index: Index,
    pub(crate) remarks: Remarks,
    pub(crate) checked: Timestamp,
}

/// What one registry adds to one search.
pub(crate) struct Contribution {
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    /// Why there is no current answer. A snapshot beside it is an earlier or unfinished one.
    pub(crate) failure: Option<Problem>,
    pub(crate) waited: bool,
}

impl Slot {
    pub(crate) fn new(feed: Box<dyn Feed>, clock: Arc<dyn Clock>) -> Self {
        Self { feed, clock, turn: Arc::default(), state: Mutex::default() }
    }

    pub(crate) async fn consult(
        self: Arc<Self>,
        max_age: Option<Duration>,
        deadline: Instant,
    ) -> Contribution {
        let max_age = max_age.unwrap_or(Duration::MAX);
        let mut waited = false;
        let late = || Problem::new(ProblemKind::Timeout, self.feed.excuse_for_lateness());
        let update = timeout_at(deadline, self.update(max_age, &mut waited)).await;

        let state = self.state.lock();
        let failure = match update {
            _ if self.is_fresh(&state, max_age) => None,
            Ok(Ok(())) => state.failure.clone(),
            Ok(Err(problem)) => Some(problem),
            Err(_) => Some(late()),
        };
        let oldest = max_age.min(self.feed.lifetime().stale);
        let is_usable =
            |it: &Arc<Snapshot>| failure.is_none() || self.clock.now().since(it.checked) < oldest;
        Contribution { snapshot: state.snapshot.clone().filter(is_usable), failure, waited }
    }

    async fn update(self: &Arc<Self>, max_age: Duration, waited: &mut bool) -> Result<(), Problem> {
        let seen = self.state.lock().refreshes;
        let is_due = || {
            let state = self.state.lock();
            let is_backing_off = self.is_within(state.refreshed_at, state.backoff.min(max_age));
            state.refreshes == seen && !is_backing_off && !self.is_fresh(&state, max_age)
        };
        if !is_due() {
            return Ok(());
        }
        *waited = self.state.lock().is_restored;
        let mut turn = Arc::clone(&self.turn).lock_owned().await;
        if !self.state.lock().is_restored {
            let slot = Arc::clone(self);
            let restore = async move { slot.restore().await.map(|()| turn) };
            turn = tokio::spawn(restore).await.map_err(internal)??;
        }
        *waited |= self.state.lock().refreshes != seen;
        if is_due() {
            *waited = true;
            let slot = Arc::clone(self);
            let refresh = async move {
                let _turn = turn;
                slot.refresh().await
            };
            tokio::spawn(refresh).await.map_err(internal)??;
        }
        Ok(())
    }

    async fn restore(&self) -> Result<(), Problem> {
        let snapshot = self.index(self.feed.restore().await).await?;
        let mut state = self.state.lock();
        (state.snapshot, state.is_restored) = (snapshot, true);
        Ok(())
    }

    async fn refresh(&self) -> Result<(), Problem> {
        let (mut haul, failure) = match self.feed.fetch().await {
            Ok(haul) => (Some(haul), None),
            Err(cut) => (cut.partial, Some(cut.problem)),
        };
        let has_whole =
            self.state.lock().snapshot.as_ref().is_some_and(|it| it.remarks.is_settled());
        haul.take_if(|_| failure.is_some() && has_whole);
        let snapshot = self.index(haul).await?;

        let mut state = self.state.lock();
        let is_settled = failure.is_none() && snapshot.iter().all(|it| it.remarks.is_settled());
        state.backoff = match is_settled {
            true => Duration::ZERO,
            false => (state.backoff * 2).clamp(FIRST_BACKOFF, MAX_BACKOFF),
        };
        state.snapshot = snapshot.or(state.snapshot.take());
        (state.failure, state.refreshed_at) = (failure, self.clock.now());
        state.refreshes += 1;
        Ok(())
    }

    async fn index(&self, haul: Option<Haul>) -> Result<Option<Arc<Snapshot>>, Problem> {
        let Some(Haul { listings, remarks, checked }) = haul else { return Ok(None) };
        let before = self.state.lock().snapshot.as_ref().map(|it| it.index.clone());
        let index = off_thread(move || before.unwrap_or_default().updated(listings)).await?;
        Ok(Some(Arc::new(Snapshot { index, remarks, checked })))
    }

    fn is_fresh(&self, state: &State, max_age: Duration) -> bool {
        let lifetime = max_age.min(self.feed.lifetime().fresh);
        let snapshot = state.snapshot.as_ref();
        snapshot.is_some_and(|it| it.remarks.is_settled() && self.is_within(it.checked, lifetime))
    }

    /// A start in the future means that the clock went back, and makes nothing younger.
    fn is_within(&self, start: Timestamp, span: Duration) -> bool {
        (start..start + span).contains(&self.clock.now())
    }
}
