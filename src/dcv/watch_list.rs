//! Verifying many challenges again and again.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_cache::View;
use agent_locus_core::store::Shelf;
use agent_locus_core::{Digest, Timestamp};
use agent_locus_net::Network;
use agent_locus_search::dcv::verify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::schedule::{Schedule, TICK};
use super::standing::Standing;
use super::{ControlChange, Expected, Verdict};
use crate::Locus;

/// Half of a tenant's DNS sockets, so that its look-ups go on beside it.
const CHECKS_AT_ONCE: usize = 128;
/// Longer than the longest interval, and the time until a standing is renewed.
const KEEP_STANDING_FOR: Duration = Duration::from_secs(400 * 24 * 3600);
const FLUSH_EVERY: Duration = Duration::from_secs(1);

/// Verifies many challenges, each on the schedule of a [`Watch`](super::Watch) and 128 at a time.
///
/// With a store, it remembers whose control was shown. After a restart it verifies every challenge at
/// once, and reports only what has changed. An event counts as delivered when the next one is asked for,
/// so a crash can repeat an event but cannot lose one.
///
/// Challenges that differ only in their key, expiry or need for DNSSEC count as one, and any of them
/// can show control. So to change the key, list each domain with both keys for a while.
///
/// It begins checks only while one of its methods is awaited. Both can be cancelled without losing an event.
#[must_use = "a watch does nothing until it is awaited"]
pub struct WatchList {
    locus: Locus,
    shelf: Arc<dyn Shelf>,
    entries: Vec<Entry>,
    /// When each entry that is not being checked is due, by its position.
    due: BinaryHeap<Reverse<(Timestamp, usize)>>,
    last_time: Timestamp,
    /// When `check_due` was first called after it gave `None`. What falls due later waits for the next pass.
    pass_began: Option<Timestamp>,
    running: JoinSet<Checked>,
    events: VecDeque<(usize, ControlEvent)>,
    /// The entry whose event was handed out last.
    delivered: Option<usize>,
    /// When the store has to be written, if anything is waiting for that.
    flush_at: Option<Instant>,
}

/// A change in the control of one domain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControlEvent {
    /// The challenge, with its domain and requester.
    pub expected: Arc<Expected>,
    /// What has changed.
    pub change: ControlChange,
    /// Why.
    pub verdict: Verdict,
    /// When that was seen.
    pub at: Timestamp,
}

struct Entry {
    expected: Arc<Expected>,
    /// Challenges that differ from it only in their key, expiry or need for DNSSEC. Any may show control.
    alternatives: Vec<Arc<Expected>>,
    schedule: Schedule,
    standing: Option<Standing>,
}

struct Checked {
    position: usize,
    expected: Arc<Expected>,
    before: Option<Standing>,
    verdict: Verdict,
}

impl WatchList {
    pub(super) fn new(
        locus: Locus,
        expected: impl Iterator<Item = Expected>,
        interval: Duration,
    ) -> Self {
        let mut seen = HashSet::new();
        let mut positions = HashMap::new();
        let mut entries = Vec::new();
        for expected in expected.map(Arc::new).filter(|it| seen.insert(Arc::clone(it))) {
            let position = *positions.entry(expected.digest()).or_insert(entries.len());
            match entries.get_mut(position) {
                Some(Entry { alternatives, .. }) => alternatives.push(expected),
                None => entries.push(Entry {
                    expected,
                    alternatives: Vec::new(),
                    schedule: Schedule::every(interval),
                    standing: None,
                }),
            }
        }
        // Not the handle's own view, so that a new DNS server or allowance forgets nothing.
        let view = View { scope: locus.view().scope.clone(), settings: Digest::of(["dcv"]) };
        Self {
            shelf: locus.process.runtime.shelf(view),
            due: (0..entries.len())
                .map(|position| Reverse((Timestamp::default(), position)))
                .collect(),
            last_time: Timestamp::default(),
            pass_began: None,
            running: JoinSet::new(),
            events: VecDeque::new(),
            delivered: None,
            flush_at: None,
            entries,
            locus,
        }
    }

    /// The next event, however long that takes.
    pub async fn changed(&mut self) -> ControlEvent {
        loop {
            match self.check_due().await {
                Some(event) => return event,
                None => sleep(TICK).await,
            }
        }
    }

    /// The next event from one pass over the checks that are due, or `None` once all of those have been made.
    pub async fn check_due(&mut self) -> Option<ControlEvent> {
        self.locus.process.runtime.wake();
        if let Some(position) = self.delivered.take() {
            self.mark_reported(position);
        }
        loop {
            if self.flush_at.is_some_and(|at| at <= Instant::now()) {
                self.flush().await;
            }
            if let Some((position, event)) = self.events.pop_front() {
                self.delivered = (event.change != ControlChange::Failing).then_some(position);
                return Some(event);
            }
            self.start_due();
            if self.running.is_empty() {
                self.flush().await;
                self.pass_began = None;
                return None;
            }
            let mut ended = timeout(TICK, self.running.join_next()).await.ok().flatten();
            while let Some(checked) = ended {
                match checked {
                    Ok(checked) => self.record(checked),
                    Err(error) => tracing::error!("a challenge is no longer watched: {error}"),
                }
                ended = self.running.try_join_next();
            }
        }
    }

    /// How many of the challenges show control, as far as they have been checked, and how many there are.
    pub fn verified(&self) -> (usize, usize) {
        let shown = self.entries.iter().filter_map(|entry| entry.standing?.shown_until());
        (shown.count(), self.entries.len())
    }

    fn start_due(&mut self) {
        let now = self.locus.process.clock.now();
        // A clock that has been set back must not put the checks off.
        let went_back = std::mem::replace(&mut self.last_time, now).since(now);
        if !went_back.is_zero() {
            self.due = self
                .due
                .iter()
                .map(|Reverse((due, it))| Reverse((*due - went_back, *it)))
                .collect();
        }
        let pass_began = now.min(*self.pass_began.get_or_insert(now));
        while self.running.len() < CHECKS_AT_ONCE
            && let Some(&Reverse((due, position))) = self.due.peek()
            && due <= pass_began
        {
            self.due.pop();
            let entry = &self.entries[position];
            let expected = Arc::clone(&entry.expected);
            let known = entry.standing;
            let name = name_of(&expected);
            let alternatives = entry.alternatives.clone();
            let network = self.locus.tenant.network.clone();
            let shelf = Arc::clone(&self.shelf);
            self.running.spawn(async move {
                let before = async {
                    match known {
                        Some(standing) => Some(standing),
                        None => serde_json::from_slice(&shelf.get(&name).await?).ok(),
                    }
                };
                let verifying = verify_any(&network, expected, alternatives, now);
                let (before, (verdict, expected)) = tokio::join!(before, verifying);
                Checked { position, expected, before, verdict }
            });
        }
    }

    fn record(&mut self, Checked { position, expected, before, mut verdict }: Checked) {
        let at = self.locus.process.clock.now();
        let entry = &mut self.entries[position];
        entry.standing = before;
        let mut due = entry.schedule.next(&verdict, at);
        if let (Verdict::Failed(_), Some(expiry)) =
            (&verdict, before.and_then(Standing::shown_until))
        {
            if expiry <= at {
                verdict = Verdict::Expired { expiry };
            } else {
                due = due.min(expiry);
            }
        }
        self.due.push(Reverse((due, position)));

        let change = if let Verdict::Failed(_) = verdict {
            (entry.schedule.failures == 1).then_some(ControlChange::Failing)
        } else {
            let (standing, change) = Standing::after(before, &verdict, at);
            entry.standing = Some(standing);
            if before.map_or(verdict.is_verified(), |before| before != standing) {
                // Written before the event is handed out, or a crash and a change back could hide both.
                self.store(position, if change.is_some() { Duration::ZERO } else { FLUSH_EVERY });
            }
            change
        };
        if let Some(change) = change {
            self.events.push_back((position, ControlEvent { expected, change, verdict, at }));
        }
    }

    fn mark_reported(&mut self, position: usize) {
        if let Some(standing) = &mut self.entries[position].standing {
            standing.is_reported = true;
        }
        self.store(position, FLUSH_EVERY);
    }

    fn store(&mut self, position: usize, within: Duration) {
        let entry = &self.entries[position];
        let Ok(bytes) = serde_json::to_vec(&entry.standing) else { return };
        self.shelf.put(&name_of(&entry.expected), bytes.into(), KEEP_STANDING_FOR);
        let latest = Instant::now() + within;
        self.flush_at = Some(self.flush_at.map_or(latest, |at| at.min(latest)));
    }

    /// The store reports its own trouble, and watching goes on without it.
    async fn flush(&mut self) {
        if self.flush_at.is_some() {
            _ = self.locus.flush().await;
            self.flush_at = None;
        }
    }
}

/// The challenge that shows control, or else one whose check failed, or else the first; with its verdict.
async fn verify_any(
    network: &Network,
    first: Arc<Expected>,
    alternatives: Vec<Arc<Expected>>,
    now: Timestamp,
) -> (Verdict, Arc<Expected>) {
    let mut best = (verify(network, &first, now).await, first);
    for expected in alternatives {
        if best.0.is_verified() {
            break;
        }
        let verdict = Box::pin(verify(network, &expected, now)).await;
        if verdict.is_verified() || matches!(verdict, Verdict::Failed(_)) {
            best = (verdict, expected);
        }
    }
    best
}

fn name_of(expected: &Expected) -> String {
    expected.digest().to_string()
}

impl fmt::Debug for WatchList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchList").field("challenges", &self.entries.len()).finish_non_exhaustive()
    }
}
