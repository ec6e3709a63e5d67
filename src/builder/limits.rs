//! The limits on time, staleness, retries and memory.

use std::fmt;
use std::time::Duration;

use agent_locus_cache::CachePolicy;
use humantime::format_duration;

use crate::Builder;
use crate::process::MemoryLimits;

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_STALENESS: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const MAX_STRIKES: u32 = 1000;
/// The pause between retries doubles, and is 20 seconds by then.
const MAX_RETRIES: u32 = 10;

pub(crate) struct Limits {
    pub(super) walk_budget: Duration,
    pub(super) retries: Option<u32>,
    pub(super) memory: MemoryLimits,
    pub(super) scope_memory: MemoryLimits,
    pub(super) max_scopes: usize,
    pub(super) store_bytes: Option<u64>,
    strikes: u32,
    // These come in pairs, and one that is not set gives way to the other.
    stale_limit: Option<Duration>,
    stale_if_error: Option<Duration>,
    ejection_time: Option<Duration>,
    max_ejection_time: Option<Duration>,
}

/// A limit that makes no sense.
pub(crate) struct InvalidLimit {
    pub(crate) key: &'static str,
    pub(crate) reason: String,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            walk_budget: Duration::from_secs(10),
            retries: None,
            memory: MemoryLimits { warm_bytes: 64 << 20, hot_bytes: 256 << 20 },
            scope_memory: MemoryLimits { warm_bytes: 8 << 20, hot_bytes: 8 << 20 },
            max_scopes: 1024,
            store_bytes: None,
            strikes: CachePolicy::default().strikes,
            stale_limit: None,
            stale_if_error: None,
            ejection_time: None,
            max_ejection_time: None,
        }
    }
}

impl Limits {
    pub(super) fn cache_policy(&self) -> CachePolicy {
        let default = CachePolicy::default();
        let (stale_limit, stale_if_error) = in_order(
            (self.stale_limit, self.stale_if_error),
            (default.stale_limit, default.stale_if_error),
        );
        let (ejection_time, max_ejection_time) = in_order(
            (self.ejection_time, self.max_ejection_time),
            (default.ejection_time, default.max_ejection_time),
        );
        let strikes = self.strikes;
        CachePolicy {
            stale_limit,
            stale_if_error,
            strikes,
            ejection_time,
            max_ejection_time,
            ..default
        }
    }

    pub(crate) fn check(&self) -> Result<(), InvalidLimit> {
        let invalid = |key, reason: &str| Err(InvalidLimit { key, reason: reason.into() });
        if self.walk_budget.is_zero() || self.walk_budget > HOUR {
            let reason = "a walk budget must be more than zero and at most an hour";
            return invalid("walk_budget", reason);
        }
        if !(1..=MAX_STRIKES).contains(&self.strikes) {
            return invalid("strikes", &format!("it must be from 1 to {MAX_STRIKES}"));
        }
        if self.retries > Some(MAX_RETRIES) {
            return invalid("retries", &format!("it must be from 0 to {MAX_RETRIES}"));
        }

        let stale = [("stale_limit", self.stale_limit), ("stale_if_error", self.stale_if_error)];
        for (key, limit) in stale {
            if limit.is_some_and(|limit| limit > MAX_STALENESS) {
                return invalid(key, "it must be at most 365 days");
            }
        }
        let ejection =
            [("ejection_time", self.ejection_time), ("max_ejection_time", self.max_ejection_time)];
        for (key, time) in ejection {
            if time.is_some_and(|time| time.is_zero() || time > DAY) {
                return invalid(key, "it must be more than zero and at most a day");
            }
        }
        for pair in [stale, ejection] {
            if let [(shorter_key, Some(shorter)), (key, Some(longer))] = pair
                && longer < shorter
            {
                let least = format_duration(shorter);
                return invalid(
                    key,
                    &format!("it must be at least {shorter_key}, which is {least}"),
                );
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limits")
            .field("walk_budget", &self.walk_budget)
            .field("retries", &self.retries)
            .field("memory", &self.memory)
            .field("scope_memory", &self.scope_memory)
            .field("max_scopes", &self.max_scopes)
            .field("store_bytes", &self.store_bytes)
            .field("cache_policy", &self.cache_policy())
            .finish()
    }
}

/// A shorter and a longer limit. If only one is given, the other's default moves as far as it must.
fn in_order(
    given: (Option<Duration>, Option<Duration>),
    default: (Duration, Duration),
) -> (Duration, Duration) {
    match given {
        (Some(shorter), Some(longer)) => (shorter, longer),
        (Some(shorter), None) => (shorter, default.1.max(shorter)),
        (None, Some(longer)) => (default.0.min(longer), longer),
        (None, None) => default,
    }
}

impl Builder {
    /// Limits the time that one source may take over one target. The default is 10 seconds.
    pub fn walk_budget(mut self, walk_budget: Duration) -> Self {
        self.limits.walk_budget = walk_budget;
        self
    }

    /// Sets how long after its last good check a skill is served without waiting for another.
    /// The default is 24 hours, or [`stale_if_error`](Self::stale_if_error) if that is shorter.
    pub fn stale_limit(mut self, limit: Duration) -> Self {
        self.limits.stale_limit = Some(limit);
        self
    }

    /// Sets how long after its last good check an answer or a skill is served while checks fail.
    /// The default is 3 days, or [`stale_limit`](Self::stale_limit) if that is longer.
    pub fn stale_if_error(mut self, limit: Duration) -> Self {
        self.limits.stale_if_error = Some(limit);
        self
    }

    /// Sets how many timeouts or server errors in a row eject an endpoint. The default is 3.
    pub fn strikes(mut self, strikes: u32) -> Self {
        self.limits.strikes = strikes;
        self
    }

    /// Sets how long an endpoint is ejected for at first. Each further ejection doubles that.
    /// The default is 5 seconds, or [`max_ejection_time`](Self::max_ejection_time) if that is shorter.
    pub fn ejection_time(mut self, time: Duration) -> Self {
        self.limits.ejection_time = Some(time);
        self
    }

    /// Sets the longest that an endpoint is ejected for. The default is 5 minutes, or
    /// [`ejection_time`](Self::ejection_time) if that is longer.
    pub fn max_ejection_time(mut self, time: Duration) -> Self {
        self.limits.max_ejection_time = Some(time);
        self
    }

    /// Sets how many times a failed call may be tried again, for whatever reason.
    ///
    /// Without it, a call that cannot connect is tried again for ten seconds, and any other three times.
    pub fn retries(mut self, retries: u32) -> Self {
        self.limits.retries = Some(retries);
        self
    }

    /// Limits the memory for warm answers. The default is 64 MiB.
    pub fn warm_bytes(mut self, bytes: u64) -> Self {
        self.limits.memory.warm_bytes = bytes;
        self
    }

    /// Limits the memory for skills. The default is 256 MiB.
    ///
    /// Routine writes that wait for the store may take another quarter of it.
    pub fn hot_bytes(mut self, bytes: u64) -> Self {
        self.limits.memory.hot_bytes = bytes;
        self
    }

    /// Limits the records in the [`store`](Self::store) folder. The default is 1 GiB.
    pub fn store_bytes(mut self, bytes: u64) -> Self {
        self.limits.store_bytes = Some(bytes);
        self
    }

    /// Limits the memory of each [`scoped`](crate::Locus::scoped) tenant, half for each tier. The
    /// default is 16 MiB.
    pub fn scope_bytes(mut self, bytes: u64) -> Self {
        self.limits.scope_memory = MemoryLimits { warm_bytes: bytes / 2, hot_bytes: bytes / 2 };
        self
    }

    /// Limits how many [`scoped`](crate::Locus::scoped) tenants are in memory at once. The default is 1,024.
    pub fn max_scopes(mut self, max_scopes: usize) -> Self {
        self.limits.max_scopes = max_scopes;
        self
    }
}
