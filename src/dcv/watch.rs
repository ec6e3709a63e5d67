//! Verifying one challenge again and again.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Clock, Timestamp};
use agent_locus_net::Network;
use agent_locus_search::dcv::verify;

use super::schedule::{Schedule, TICK};
use super::{Expected, Verdict};
use crate::Locus;

/// Verifies a challenge again and again, on its handle's clock.
///
/// It has no task: it works while one of its methods is awaited, and ends when it is dropped. Both
/// methods can be cancelled without losing a change.
///
/// Each wait is cut short by up to a tenth at random, and ends when a verified record does. After a DNS
/// failure it is 30 seconds, or the interval if that is less, and doubles with each further failure up to 15
/// minutes, or the interval if that is more.
#[must_use = "a watch does nothing until it is awaited"]
pub struct Watch {
    network: Network,
    clock: Arc<dyn Clock>,
    expected: Expected,
    schedule: Schedule,
    last: Option<Check>,
    due: Timestamp,
}

/// One of a [`Watch`]'s verifications.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// What came of it.
    pub verdict: Verdict,
    /// When it ended.
    pub at: Timestamp,
    /// Whether it is the first, or differs from the one before. Failures of one kind do not differ.
    pub is_change: bool,
}

impl Watch {
    pub(super) fn new(locus: &Locus, expected: Expected, interval: Duration) -> Self {
        Self {
            network: locus.tenant.network.clone(),
            clock: Arc::clone(&locus.process.clock),
            expected,
            schedule: Schedule::every(interval),
            last: None,
            due: locus.process.clock.now(),
        }
    }

    /// The first verdict, and after that the next one that differs.
    pub async fn changed(&mut self) -> Verdict {
        loop {
            if let Check { verdict, is_change: true, .. } = self.check().await {
                return verdict;
            }
        }
    }

    /// Waits until a check is [`due`](Self::due), and makes it.
    pub async fn check(&mut self) -> Check {
        while let Some(left) = self.time_left() {
            tokio::time::sleep(left.min(TICK)).await;
        }
        let verdict = verify(&self.network, &self.expected, self.clock.now()).await;
        let at = self.clock.now();
        self.due = self.schedule.next(&verdict, at);
        let is_change = match (self.last.as_ref().map(|last| &last.verdict), &verdict) {
            (Some(Verdict::Failed(before)), Verdict::Failed(now)) => before.kind != now.kind,
            (before, now) => before != Some(now),
        };
        self.last.insert(Check { verdict, at, is_change }).clone()
    }

    /// When the next check is to be made.
    pub fn due(&self) -> Timestamp {
        self.due
    }

    /// A clock that has been set back must not put the next check off.
    fn time_left(&self) -> Option<Duration> {
        let now = self.clock.now();
        (self.last.as_ref()?.at..self.due).contains(&now).then(|| self.due.since(now))
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut watch = f.debug_struct("Watch");
        watch
            .field("domain", self.expected.domain())
            .field("due", &self.due)
            .finish_non_exhaustive()
    }
}
