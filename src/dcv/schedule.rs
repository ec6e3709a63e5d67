//! When a challenge is next verified.

use std::time::Duration;

use agent_locus_core::{Backoff, Timestamp};

use super::Verdict;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(366 * 24 * 3600);
const FIRST_RETRY: Duration = Duration::from_secs(30);
const SLOWEST_RETRY: Duration = Duration::from_secs(15 * 60);
/// The most by which a wait is cut short, so that watches which began together drift apart.
const JITTER: f64 = 0.1;
/// Timers stand still while a machine sleeps, so the clock is looked at this often.
pub(super) const TICK: Duration = Duration::from_secs(1);

pub(super) struct Schedule {
    interval: Duration,
    /// In a row.
    pub(super) failures: u32,
}

impl Schedule {
    pub(super) fn every(interval: Duration) -> Self {
        Self { interval: interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL), failures: 0 }
    }

    /// When the next check is due, after one that gave `verdict` just `now`.
    pub(super) fn next(&mut self, verdict: &Verdict, now: Timestamp) -> Timestamp {
        if let Verdict::Failed(_) = verdict {
            self.failures = self.failures.saturating_add(1);
            let first = FIRST_RETRY.min(self.interval);
            let backoff = Backoff { first, max: SLOWEST_RETRY.max(self.interval), jitter: JITTER };
            return now + backoff.jittered(self.failures, fastrand::f64());
        }
        self.failures = 0;
        let due = now + self.interval.mul_f64(1.0 - JITTER * fastrand::f64());
        match verdict {
            Verdict::Verified { expiry, .. } => due.min(*expiry),
            _ => due,
        }
    }
}
