//! What calls have shown about a target's endpoints, kept apart from what its publisher says.

use std::time::Duration;

use agent_locus_core::{AgentId, Backoff, Outcome, Timestamp};
use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::{SkillRecord, is_future};
use crate::{CachePolicy, ReplicaOrder};

/// One endpoint calls for a rediscovery no more often than this.
const REDISCOVERY_INTERVAL: Duration = Duration::from_secs(5);
const REMEMBERED_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_ENDPOINTS: usize = 4096;

/// Orders a target's failed calls and the walks that clear them, also between processes and restarts.
///
/// It always rises, so a clock that stands still or goes back confuses nothing. It also keeps up with
/// the clock, so that it starts above every earlier value if its record is lost.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(transparent)]
pub(crate) struct Serial(pub(crate) u64);

impl Serial {
    /// Comes before every event.
    pub(crate) const NONE: Self = Self(0);
    /// Comes after every event, for a call whose start is not known.
    pub(crate) const LATEST: Self = Self(u64::MAX);

    pub(crate) fn is_none(&self) -> bool {
        self.0 == 0
    }

    fn next(self, now: Timestamp) -> Self {
        Self(self.0.saturating_add(1).max(now.as_millis()))
    }
}

/// Whether a skill can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Standing {
    /// Nothing is known against its endpoint.
    Healthy,
    /// A call has failed, and the agent has not been looked up since.
    Suspect,
    /// The agent has been looked up again, and every endpoint that it has is ejected.
    Unhealthy,
}

/// The recent failures of one endpoint of one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EndpointHealth {
    /// The agent.
    pub agent: AgentId,
    /// The endpoint's address.
    pub url: String,
    /// The latest outcome that counted.
    pub outcome: Outcome,
    /// When that was.
    pub at: Timestamp,
    /// Failures in a row.
    pub failures: u32,
    /// How many times in a row it has been ejected.
    pub times_set_aside: u32,
    /// Until when other endpoints are preferred.
    pub set_aside_until: Timestamp,
    counted: Serial,
    /// The failure that last called for a rediscovery.
    incident: Serial,
    /// When it was last ejected with a call for a rediscovery. A success does not clear it.
    #[serde(rename = "doubted_at")]
    ejected_at: Timestamp,
    /// When a failure that was no strike last called for a rediscovery.
    #[serde(default)]
    questioned_at: Timestamp,
    /// Whose calls these were, if not this host's. They call for a check, and eject nothing here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    host: Option<Host>,
    /// Its address came from an answer that may not be stored.
    #[serde(skip)]
    memory_only: bool,
}

/// Stands for a host's name in a store that several share.
pub(crate) type Host = std::num::NonZeroU32;

impl EndpointHealth {
    fn is_own(&self, agent: AgentId, url: &str) -> bool {
        self.host.is_none() && self.agent == agent && self.url == url
    }

    /// Whether anything stands against it that a call which began at `begun` can clear by succeeding.
    fn has_failure_before(&self, begun: Serial) -> bool {
        self.failures > 0 || (!self.incident.is_none() && begun >= self.incident)
    }

    fn latest_event(&self) -> Serial {
        self.counted.max(self.incident)
    }

    pub(crate) fn is_ejected(&self, now: Timestamp) -> bool {
        now < self.set_aside_until && !is_future(self.at, now)
    }
}

fn is_recent(rediscovery: Timestamp, now: Timestamp) -> bool {
    (rediscovery..rediscovery + REDISCOVERY_INTERVAL).contains(&now)
}

/// What a report did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HealthChange {
    None,
    Counted,
    /// The agent is to be looked up again, and the endpoint stays in use.
    Questioned,
    Ejected,
    Recovered,
}

/// Where a skill stands, and which of its endpoints to offer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assessment {
    pub(crate) standing: Standing,
    /// The place of the endpoint on offer among the skill's.
    pub(crate) endpoint: u8,
    /// The failed call that only a later walk can clear.
    pub(crate) failure: Serial,
    /// Whether the endpoint on offer is another than the one that failed.
    pub(crate) has_fallback: bool,
    /// Whether the endpoint on offer is ejected, as all are.
    pub(crate) is_ejected: bool,
    /// When an unhealthy skill is looked up again. For any other it is `Timestamp::MAX`.
    pub(crate) retry_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Health {
    latest: Serial,
    /// When a walk last changed an agent. A skill that was stored under another value is checked before use.
    pub(crate) revision: Serial,
    endpoints: ThinVec<EndpointHealth>,
}

impl Health {
    /// Keeps the later record of each endpoint.
    pub(crate) fn merged_with(&self, stored: Self, now: Timestamp) -> Self {
        let mut endpoints: ThinVec<_> =
            self.endpoints.iter().cloned().chain(stored.endpoints).collect();
        endpoints.sort_by(|a, b| {
            (a.agent, &a.url, a.host, b.latest_event()).cmp(&(
                b.agent,
                &b.url,
                b.host,
                a.latest_event(),
            ))
        });
        endpoints.dedup_by(|a, b| (a.agent, &a.url, a.host) == (b.agent, &b.url, b.host));
        let mut merged = Self {
            latest: self.latest.max(stored.latest),
            revision: self.revision.max(stored.revision),
            endpoints,
        };
        merged.prune(now);
        merged
    }

    pub(crate) fn latest(&self) -> Serial {
        self.latest
    }

    pub(crate) fn storable(&self, own: Option<Host>) -> Self {
        Self {
            endpoints: self
                .endpoints
                .iter()
                .filter(|endpoint| !endpoint.memory_only)
                .map(|endpoint| EndpointHealth { host: endpoint.host.or(own), ..endpoint.clone() })
                .collect(),
            ..*self
        }
    }

    /// A stored record as `own` sees it.
    pub(crate) fn seen_from(mut self, own: Option<Host>) -> Self {
        for endpoint in self.endpoints.iter_mut().filter(|endpoint| endpoint.host == own) {
            endpoint.host = None;
        }
        self
    }

    pub(crate) fn revise(&mut self, now: Timestamp) {
        self.revision = self.revision.next(now);
    }

    /// Records how a call went that began when `begun` was the latest event.
    pub(crate) fn record(
        &mut self,
        skill: &SkillRecord,
        url: &str,
        outcome: Outcome,
        begun: Serial,
        policy: &CachePolicy,
        now: Timestamp,
    ) -> HealthChange {
        let known = self.endpoints.iter().position(|known| known.is_own(skill.agent.id, url));
        let index = match known {
            _ if outcome != Outcome::Ok && !outcome.blames_endpoint() => return HealthChange::None,
            // It was in flight beside the call that was counted, so it tells nothing new.
            Some(index) if begun < self.endpoints[index].counted => return HealthChange::None,
            Some(index)
                if outcome != Outcome::Ok || self.endpoints[index].has_failure_before(begun) =>
            {
                index
            }
            _ if outcome == Outcome::Ok => return HealthChange::None,
            _ => self.add(skill, url, now),
        };
        self.latest = self.latest.next(now);
        let endpoint = &mut self.endpoints[index];
        let was_ejected = endpoint.is_ejected(now);
        endpoint.outcome = outcome;
        endpoint.at = now;
        endpoint.counted = self.latest;

        if outcome == Outcome::Ok {
            let was_suspect = endpoint.times_set_aside > 0 || !endpoint.incident.is_none();
            let change = if was_suspect { HealthChange::Recovered } else { HealthChange::Counted };
            endpoint.failures = 0;
            endpoint.times_set_aside = 0;
            endpoint.set_aside_until = Timestamp::default();
            endpoint.incident = Serial::NONE;
            return change;
        }
        endpoint.failures = endpoint.failures.saturating_add(1);
        let may_pass = matches!(outcome, Outcome::Timeout | Outcome::ServerError)
            && endpoint.failures < policy.strikes;
        if may_pass || was_ejected {
            return HealthChange::Counted;
        }
        let ejection =
            Backoff { first: policy.ejection_time, max: policy.max_ejection_time, jitter: 0.0 };
        endpoint.set_aside_until = now + ejection.delay(endpoint.times_set_aside.saturating_add(1));
        // One bad replica among good ones must not cost a rediscovery for each call that it gets.
        if is_recent(endpoint.ejected_at, now) {
            return HealthChange::Counted;
        }
        endpoint.times_set_aside = endpoint.times_set_aside.saturating_add(1);
        endpoint.incident = self.latest;
        endpoint.ejected_at = now;
        HealthChange::Ejected
    }

    /// Records a failure that is no strike. All that it can do is call for a rediscovery.
    pub(crate) fn record_ambiguous(
        &mut self,
        skill: &SkillRecord,
        url: &str,
        outcome: Outcome,
        now: Timestamp,
    ) -> HealthChange {
        let known = self.endpoints.iter().position(|known| known.is_own(skill.agent.id, url));
        let index = known.unwrap_or_else(|| self.add(skill, url, now));
        let endpoint = &mut self.endpoints[index];
        if is_recent(endpoint.ejected_at, now) || is_recent(endpoint.questioned_at, now) {
            return HealthChange::None;
        }
        self.latest = self.latest.next(now);
        endpoint.incident = self.latest;
        endpoint.questioned_at = now;
        if endpoint.failures == 0 {
            endpoint.outcome = outcome;
            endpoint.at = now;
        }
        HealthChange::Questioned
    }

    fn add(&mut self, skill: &SkillRecord, url: &str, now: Timestamp) -> usize {
        self.prune(now);
        self.endpoints.push(EndpointHealth {
            agent: skill.agent.id,
            url: url.into(),
            outcome: Outcome::Ok,
            at: now,
            failures: 0,
            times_set_aside: 0,
            set_aside_until: Timestamp::default(),
            counted: Serial::NONE,
            incident: Serial::NONE,
            ejected_at: Timestamp::default(),
            questioned_at: Timestamp::default(),
            host: None,
            memory_only: skill.validity.memory_only,
        });
        self.endpoints.len() - 1
    }

    fn prune(&mut self, now: Timestamp) {
        self.endpoints.retain(|endpoint| now.since(endpoint.at) < REMEMBERED_FOR);
        if self.endpoints.len() >= MAX_ENDPOINTS {
            self.endpoints
                .sort_unstable_by_key(|endpoint| std::cmp::Reverse(endpoint.latest_event()));
            self.endpoints.truncate(MAX_ENDPOINTS / 2);
        }
    }

    /// The index and the record of each of the skill's replicas, in this host's order.
    pub(crate) fn in_order<'a>(
        &'a self,
        skill: &'a SkillRecord,
        order: &ReplicaOrder,
    ) -> impl Iterator<Item = (usize, Option<&'a EndpointHealth>)> + Clone + use<'a> {
        let replicas = skill.replicas();
        let indexes = order.sort(replicas).into_iter();
        indexes.map(move |index| (index, self.of(skill.agent.id, &replicas[index].url)))
    }

    /// This host's record of one endpoint.
    pub(crate) fn of(&self, agent: AgentId, url: &str) -> Option<&EndpointHealth> {
        self.endpoints.iter().find(|known| known.is_own(agent, url))
    }

    pub(crate) fn assess(
        &self,
        skill: &SkillRecord,
        order: &ReplicaOrder,
        now: Timestamp,
    ) -> Assessment {
        let records = self.in_order(skill, order);
        let on_any_host = self.endpoints.iter().filter(|known| {
            known.agent == skill.agent.id && skill.replicas().iter().any(|own| own.url == known.url)
        });
        let latest_incident = on_any_host.map(|record| record.incident).max().unwrap_or_default();
        let failure = if latest_incident > skill.attempt.known_failure {
            latest_incident
        } else {
            Serial::NONE
        };
        let available =
            records.clone().find(|(_, record)| record.is_none_or(|record| !record.is_ejected(now)));
        let failed_longest_ago =
            records.clone().min_by_key(|(_, record)| record.map(|record| record.counted));
        let (endpoint, _) = available.or(failed_longest_ago).unwrap_or_default();

        let has_fallback = available.is_some_and(|(_, record)| {
            record.is_none_or(|record| record.incident <= skill.attempt.known_failure)
        });
        let (standing, retry_at) = match available {
            _ if !failure.is_none() => (Standing::Suspect, None),
            Some(_) => (Standing::Healthy, None),
            None => {
                // A caching resolver repeats the old address until the record expires.
                let expiry =
                    Some(skill.validity.fresh_until).filter(|expiry| *expiry > skill.attempt.at);
                (
                    Standing::Unhealthy,
                    records
                        .filter_map(|(_, record)| Some(record?.set_aside_until))
                        .chain(expiry)
                        .min(),
                )
            }
        };
        Assessment {
            standing,
            endpoint: endpoint.try_into().unwrap_or_default(),
            failure,
            has_fallback,
            is_ejected: available.is_none(),
            retry_at: retry_at.unwrap_or(Timestamp::MAX),
        }
    }

    pub(crate) fn rewind(&mut self, by: Duration) {
        for endpoint in &mut self.endpoints {
            endpoint.ejected_at = endpoint.ejected_at - by;
            endpoint.questioned_at = endpoint.questioned_at - by;
            endpoint.at = endpoint.at - by;
            endpoint.set_aside_until = endpoint.set_aside_until - by;
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self
                .endpoints
                .iter()
                .map(|endpoint| size_of::<EndpointHealth>() + endpoint.url.len())
                .sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::state::fixtures::{agent, at, skill};

    const URLS: [&str; 2] = ["https://first.test/", "https://second.test/"];

    /// Reports a call that began just now.
    fn report(health: &mut Health, url: &str, outcome: Outcome, second: u64) -> HealthChange {
        let policy = CachePolicy::default();
        health.record(&skill(agent("a", &URLS)), url, outcome, health.latest(), &policy, at(second))
    }

    #[test]
    fn the_third_strike_ejects_an_endpoint_and_the_next_is_offered() {
        let mut health = Health::default();
        let changes =
            [0, 1, 2].map(|second| report(&mut health, URLS[0], Outcome::Timeout, second));
        assert_eq!(changes, [HealthChange::Counted, HealthChange::Counted, HealthChange::Ejected]);
        assert_eq!(
            health.assess(&skill(agent("a", &URLS)), &ReplicaOrder::default(), at(2)).endpoint,
            1
        );
    }

    #[test]
    fn calls_that_were_in_flight_together_are_one_strike() {
        let skill = skill(agent("a", &URLS));
        let mut health = Health::default();
        for _ in 0..5 {
            health.record(
                &skill,
                URLS[0],
                Outcome::Timeout,
                Serial::NONE,
                &CachePolicy::default(),
                at(0),
            );
        }
        assert_eq!(health.endpoints[0].failures, 1);
    }

    #[test]
    fn ejections_double_up_to_five_minutes() {
        let mut health = Health::default();
        let lengths = [0, 1, 2, 3, 4, 5, 6, 7].map(|hour| {
            report(&mut health, URLS[0], Outcome::Unreachable, hour * 3600);
            health.endpoints[0].set_aside_until.since(at(hour * 3600)).as_secs()
        });
        assert_eq!(lengths, [5, 10, 20, 40, 80, 160, 300, 300]);
    }

    /// One process's record. Those with another `offset` have no report in the same second.
    fn health(offset: u64) -> impl Strategy<Value = Health> {
        let outcome =
            prop::sample::select(vec![Outcome::Ok, Outcome::Timeout, Outcome::Unreachable]);
        prop::collection::vec((0..2usize, outcome), 0..6).prop_map(move |reports| {
            let mut health = Health::default();
            for (number, (url, outcome)) in (0..).zip(reports) {
                report(&mut health, URLS[url], outcome, 3 * number + offset);
            }
            health
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn processes_agree_in_whatever_order_they_merge(a in health(0), b in health(1), c in health(2)) {
            let merge = |one: &Health, other: &Health| one.merged_with(other.clone(), at(100));
            let all = merge(&merge(&a, &b), &c);
            prop_assert_eq!(&merge(&c, &merge(&b, &a)), &all);
            prop_assert_eq!(&merge(&a, &merge(&b, &c)), &all);
            prop_assert_eq!(&merge(&all, &b), &all);
        }
    }
}
