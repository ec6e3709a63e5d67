//! How recent a source's answer has to be for one caller.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Query, QueryExt as _, Timestamp};
use smol_str::SmolStr;

use super::Validity;
use crate::policy::StaleLimits;
use crate::state::{Sequence, Serial};

#[derive(Clone, Debug)]
pub(crate) struct FreshnessRequirement {
    /// The only items that matter, sorted, or `None` for the listing and all that it lists.
    pub(crate) items: Option<Arc<[SmolStr]>>,
    pub(crate) max_age: Option<Duration>,
    pub(crate) stale_limits: StaleLimits,
    /// What this walk or a later one brought was fetched for this caller, whatever its TTL.
    pub(crate) first_walk: Sequence,
    /// Only a walk that started after this moment will do.
    pub(crate) after: Option<Timestamp>,
    /// Only a walk that started after this failed call will do.
    pub(crate) failure: Serial,
    /// Whether the retry of something that failed is waited for, as it is when no caller is waiting.
    pub(crate) awaits_retries: bool,
    /// Whether an agent will do that may be called, although its document may not be served stale.
    pub(crate) accepts_callable: bool,
}

impl FreshnessRequirement {
    pub(crate) fn new(query: &Query, stale_limits: StaleLimits, first_walk: Sequence) -> Self {
        Self {
            items: None,
            max_age: query.metering().max_age.map(|seconds| Duration::from_secs(seconds.into())),
            stale_limits,
            first_walk,
            after: None,
            failure: Serial::NONE,
            awaits_retries: false,
            accepts_callable: false,
        }
    }

    /// Whether a walk has to bypass the source's own caches too.
    pub(crate) fn is_forced(&self) -> bool {
        self.max_age == Some(Duration::ZERO) || self.is_rediscovery()
    }

    pub(crate) fn is_rediscovery(&self) -> bool {
        self.failure != Serial::NONE
    }

    /// Whether it is for a re-verification that no failed call has prompted.
    pub(crate) fn is_routine(&self) -> bool {
        self.after.is_some() && !self.is_rediscovery()
    }

    pub(crate) fn is_young_enough(&self, time: Timestamp, now: Timestamp) -> bool {
        self.max_age.is_none_or(|max_age| now.since(time) < max_age)
    }

    /// Whether a value with this validity may be served to the caller.
    pub(crate) fn accepts(
        &self,
        validity: &Validity,
        now: Timestamp,
        checks_are_failing: bool,
    ) -> bool {
        validity.walk >= self.first_walk
            || (self.accepts_callable && validity.is_callable(now, self.stale_limits))
            || (validity.is_usable(now, checks_are_failing, self.stale_limits)
                && self.is_young_enough(validity.checked_at, now))
    }

    pub(crate) fn finds_stale(&self, validity: &Validity, now: Timestamp) -> bool {
        validity.walk < self.first_walk && !validity.is_fresh(now)
    }
}
