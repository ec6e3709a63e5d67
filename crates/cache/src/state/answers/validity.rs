//! The two limits on anything that was learned: when to check it, and when to stop serving it.

use std::time::Duration;

use agent_locus_core::{Freshness, Timestamp};
use serde::{Deserialize, Serialize};

use crate::policy::StaleLimits;
use crate::state::Sequence;

/// Publishers do send a `max-age` of a year.
const LONGEST_TTL: Duration = Duration::from_secs(24 * 60 * 60);
/// Clocks are stepped by this much in ordinary life.
const SKEW: Duration = Duration::from_secs(2);

/// Whether `time` lies ahead of the clock. What happened then is of unknown age.
pub(crate) fn is_future(time: Timestamp, now: Timestamp) -> bool {
    time > now + SKEW
}

/// When something was last seen to be true, in absolute time so that a restart changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Validity {
    pub(crate) checked_at: Timestamp,
    pub(crate) fresh_until: Timestamp,
    pub(crate) may_go_stale: bool,
    /// Whether calls may go on while checks fail, although it may not be served stale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_be_called_stale: bool,
    /// Until when it is served although it may not go stale, because its record has been seen again.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub(crate) confirmed_until: Timestamp,
    /// When the first signature behind it lapses.
    #[serde(default = "never", skip_serializing_if = "is_never")]
    pub(crate) lapses_at: Timestamp,
    #[serde(skip)]
    pub(crate) memory_only: bool,
    #[serde(skip)]
    pub(crate) walk: Sequence,
}

fn never() -> Timestamp {
    Timestamp::MAX
}

fn is_never(time: &Timestamp) -> bool {
    *time == never()
}

fn is_unset(time: &Timestamp) -> bool {
    *time == Timestamp::default()
}

impl Validity {
    /// The TTL runs from the start of the walk, so a slow answer is not kept for longer than it allows.
    pub(crate) fn new(walk: Sequence, begun: Timestamp, freshness: Freshness) -> Self {
        Self {
            checked_at: begun,
            fresh_until: begun + freshness.ttl,
            lapses_at: begun + freshness.lapses_in,
            may_go_stale: freshness.may_go_stale,
            may_be_called_stale: freshness.may_be_called_stale && !freshness.may_go_stale,
            confirmed_until: Timestamp::default(),
            memory_only: !freshness.may_be_stored,
            walk,
        }
        .capped()
    }

    pub(crate) fn capped(self) -> Self {
        Self {
            fresh_until: self.fresh_until.min(self.checked_at + LONGEST_TTL).min(self.lapses_at),
            ..self
        }
    }

    pub(crate) fn ttl(&self) -> Duration {
        self.fresh_until.since(self.checked_at)
    }

    /// For a copy that was read `age` before the walk that brought it, as a stored answer is.
    pub(crate) fn backdate(&mut self, age: Duration) {
        self.checked_at = self.checked_at - age;
        self.fresh_until = self.fresh_until - age;
        self.walk = Sequence::default();
    }

    /// Ends its TTL early, unless that would stop it from being served.
    pub(crate) fn mark_stale(&mut self, at: Timestamp) {
        if self.may_go_stale {
            self.fresh_until = self.fresh_until.min(at);
        }
    }

    /// Serves it, stale, for as long as the record that was seen `at` that time is fresh.
    pub(crate) fn confirm(&mut self, at: Timestamp, record_ttl: Duration) {
        self.fresh_until = self.fresh_until.min(at);
        self.confirmed_until = at + record_ttl.min(LONGEST_TTL);
    }

    /// Whether calls may go on, although it is past its TTL and may not be served.
    pub(crate) fn is_callable(&self, now: Timestamp, limits: StaleLimits) -> bool {
        self.callable_until(limits).is_some_and(|until| (self.usable_from()..until).contains(&now))
    }

    pub(crate) fn callable_until(&self, limits: StaleLimits) -> Option<Timestamp> {
        self.may_be_called_stale.then(|| self.lapses_at.min(self.checked_at + limits.if_error))
    }

    pub(crate) fn is_fresh(&self, now: Timestamp) -> bool {
        now < self.fresh_until && !is_future(self.checked_at, now)
    }

    pub(crate) fn usable_from(&self) -> Timestamp {
        self.checked_at - SKEW
    }

    pub(crate) fn usable_until(&self, checks_are_failing: bool, limits: StaleLimits) -> Timestamp {
        let stale_until = if !self.may_go_stale {
            self.confirmed_until.min(self.checked_at + limits.if_error)
        } else if checks_are_failing {
            self.checked_at + limits.if_error
        } else {
            self.checked_at + limits.unchecked
        };
        self.fresh_until.max(stale_until).min(self.lapses_at)
    }

    pub(crate) fn is_usable(
        &self,
        now: Timestamp,
        checks_are_failing: bool,
        limits: StaleLimits,
    ) -> bool {
        (self.usable_from()..self.usable_until(checks_are_failing, limits)).contains(&now)
    }

    pub(crate) fn rewind(&mut self, by: Duration) {
        self.checked_at = self.checked_at - by;
        self.fresh_until = self.fresh_until - by;
        self.confirmed_until = self.confirmed_until - by;
        if !is_never(&self.lapses_at) {
            self.lapses_at = self.lapses_at - by;
        }
    }
}
