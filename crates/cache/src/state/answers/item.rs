//! What is known about one item of an answer, and what each of the four results does to it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    Agent, Document, Endpoint, Finding, Freshness, Item, Problem, ProblemKind, Timestamp,
};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::admit::agent_bytes;
use super::last_good::{LONGEST_ABSENCE, Received, Urgency};
use super::not_found::NotFoundSince;
use super::{Arrival, FreshnessRequirement, LastGood, Validity};
use crate::state::skill::LEAST_INTERVAL;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ItemValue {
    Found(Vec<Arc<Agent>>),
    /// Found, but something that describes the agents could not be read.
    Partial(Vec<Arc<Agent>>),
    Absent,
    Refused {
        problem: Box<Problem>,
        claimed: Vec<Arc<Agent>>,
    },
}

impl ItemValue {
    pub(crate) fn agents(&self) -> &[Arc<Agent>] {
        match self {
            Self::Found(agents) | Self::Partial(agents) => agents,
            Self::Absent | Self::Refused { .. } => &[],
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CachedItem {
    pub(crate) key: SmolStr,
    /// False for an item that was only ever asked for by name.
    pub(crate) listed: bool,
    pub(crate) state: LastGood<ItemValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) not_found_since: Option<NotFoundSince>,
}

impl CachedItem {
    /// An item about which nothing is known yet.
    pub(crate) fn unknown(key: SmolStr, listed: bool) -> Self {
        Self { key, listed, ..Self::default() }
    }

    pub(crate) fn agents(&self) -> &[Arc<Agent>] {
        self.state.good.as_ref().map_or(&[], |(value, _)| value.agents())
    }

    /// The agents that it claimed, if it was refused.
    pub(crate) fn refused(&self) -> &[Arc<Agent>] {
        match &self.state.good {
            Some((ItemValue::Refused { claimed, .. }, _)) => claimed,
            _ => &[],
        }
    }

    pub(super) fn urgency(&self, required: &FreshnessRequirement, now: Timestamp) -> Urgency {
        if self.state.has_expired(required, now) {
            Urgency::Now
        } else {
            self.state.urgency(required, now)
        }
    }

    /// Whether its last check succeeded, and the agents that it found may no longer be served.
    pub(crate) fn has_lapsed(&self, required: &FreshnessRequirement, now: Timestamp) -> bool {
        !self.agents().is_empty()
            && self.state.backoff.is_none()
            && self.state.usable(required, now).is_none()
    }

    /// How much longer its agents are kept although their document answers 404.
    pub(crate) fn grace_left(&self) -> Option<Duration> {
        self.state.backoff.as_ref()?;
        self.not_found_since?.grace_left(self.state.attempt.at)
    }

    /// Takes in what a walk brought. With `has_skill`, a skill rests on this item, and may know of
    /// agents that have left the warm tier.
    pub(super) fn record(&mut self, item: Item, has_skill: bool, arrival: &Arrival) {
        let record_ttl = item.record_ttl;
        self.record_finding(item, has_skill, arrival);
        if let Some(ttl) = record_ttl
            && let Some(backoff) = &mut self.state.backoff
            && let Some((ItemValue::Found(_), validity)) = &mut self.state.good
        {
            validity.confirm(arrival.attempt.at, ttl);
            // The record has to be seen again before it expires.
            let renew_at = arrival.attempt.at + (ttl / 2).max(Duration::from_secs(1));
            backoff.retry_at = backoff.retry_at.min(renew_at);
        }
    }

    fn record_finding(&mut self, item: Item, has_skill: bool, arrival: &Arrival) {
        let Item { mut finding, notes, mut not_found, copy_age, .. } = item;
        let at = arrival.attempt.at;
        let has_agents = has_skill || self.has_recent_agents(arrival);
        if let Some(problem) = take_foreign_reply(&mut not_found, || has_agents) {
            finding = problem.into();
        }
        let is_failure = matches!(finding, Finding::Failed { .. });
        let rests_on_404 = not_found.is_some() && !has_document(&finding);
        if let Some(problem) = not_found
            && has_agents
            && self.would_lose_agents_to(&finding)
        {
            let run = NotFoundSince::continued(self.not_found_since, at);
            self.not_found_since = Some(run);
            if let Some(grace_left) = run.grace_left(at) {
                self.state.fail(arrival, problem, grace_left, Received::Nothing);
                self.mark_stale(at);
                return;
            }
        } else if !rests_on_404 && (has_agents || !is_failure) {
            self.not_found_since = None;
        }

        let negative_ttl = self.negative_ttl(at);
        if let Some(limit) = negative_ttl
            && let Finding::Absent(ttl) | Finding::Found(_, Freshness { ttl, .. }) = &mut finding
        {
            *ttl = limit.min(*ttl);
        }
        self.apply(finding, notes, arrival);
        if let Some(age) = copy_age
            && let Some((_, validity)) = &mut self.state.good
            && validity.walk == arrival.attempt.walk
        {
            validity.backdate(age);
        }
        if is_failure {
            self.state.judge_foreign_page(has_agents || negative_ttl.is_some(), arrival.now);
        }
        if is_failure && rests_on_404 {
            self.mark_stale(at);
        }
    }

    /// How long to believe a 404 that has lately withdrawn its agents.
    pub(super) fn negative_ttl(&self, at: Timestamp) -> Option<Duration> {
        self.not_found_since?.negative_ttl(at)
    }

    /// Whether `finding` withdraws the agents, or puts the address beneath which their document was in
    /// place of the endpoints that it named.
    fn would_lose_agents_to(&self, finding: &Finding) -> bool {
        match finding {
            Finding::Absent(_) => true,
            Finding::Found(declared, _) if !has_document(finding) => {
                let mut documents = self.agents().iter().filter_map(|it| it.document.as_ref());
                documents.any(|document| {
                    let mut addresses = declared.iter().flat_map(|agent| &agent.endpoints);
                    addresses.any(|it| document.url.starts_with(it.url.trim_end_matches('/')))
                })
            }
            _ => false,
        }
    }

    /// Marks the last whole answer as stale.
    fn mark_stale(&mut self, at: Timestamp) {
        if let Some((ItemValue::Found(_), validity)) = &mut self.state.good {
            validity.mark_stale(at);
        }
    }

    fn apply(&mut self, finding: Finding, notes: Vec<Problem>, arrival: &Arrival) {
        let attempt = arrival.attempt;
        let valid_for = |freshness| Validity::new(attempt.walk, attempt.at, freshness);
        let negative = |ttl: Duration| valid_for(Freshness::ttl(ttl.min(LONGEST_ABSENCE)));
        match finding {
            Finding::Found(agents, freshness) => {
                let found = ItemValue::Found(shared(agents));
                self.state.succeed(attempt, found, valid_for(freshness), notes);
            }
            Finding::Absent(ttl) => {
                self.state.succeed(attempt, ItemValue::Absent, negative(ttl), notes);
            }
            Finding::Refused { problem, claimed, ttl } => {
                let refused =
                    ItemValue::Refused { problem: problem.into(), claimed: shared(claimed) };
                self.state.succeed(attempt, refused, negative(ttl), notes);
            }
            Finding::Failed { problem, partial: Some((agents, freshness)) } => {
                let agents = shared(agents);
                if !self.is_better_than_partial(&agents, arrival) {
                    self.state.good = Some((ItemValue::Partial(agents), valid_for(freshness)));
                    self.state.notes = notes;
                }
                let retry_within = freshness.ttl.max(LEAST_INTERVAL);
                self.state.fail(arrival, problem, retry_within, Received::Part);
            }
            Finding::Failed { problem, partial: None } => {
                self.state.fail(arrival, problem, Duration::MAX, Received::Nothing);
            }
        }
    }

    fn is_better_than_partial(&self, partial: &[Arc<Agent>], arrival: &Arrival) -> bool {
        let Some((value, validity)) = &self.state.good else { return false };
        match value {
            ItemValue::Found(known) => {
                validity.is_usable(arrival.now, true, arrival.stale_limits)
                    && !has_moved(endpoints(known), endpoints(partial))
                    && !has_new_description(known, partial)
            }
            // Evidence that cannot be fetched does not clear an agent of tampering.
            ItemValue::Refused { .. } => self.is_recent(arrival),
            ItemValue::Partial(_) | ItemValue::Absent => false,
        }
    }

    /// Whether it had agents lately, even ones that may not be served stale.
    pub(super) fn has_recent_agents(&self, arrival: &Arrival) -> bool {
        !self.agents().is_empty() && self.is_recent(arrival)
    }

    fn is_recent(&self, arrival: &Arrival) -> bool {
        let Some((_, validity)) = &self.state.good else { return false };
        arrival.now < validity.checked_at + arrival.stale_limits.retention()
    }

    /// The later of each part of this item and another copy. Whether it is listed stays as it is here.
    pub(super) fn merged_with(&self, other: &Self, now: Timestamp) -> Self {
        let mut state = self.state.merged_with(&other.state, now);
        // As after a walk, a partial answer does not clear an agent of tampering.
        if matches!(state.good, Some((ItemValue::Partial(_), _)))
            && let Some(refused) = [self, other].into_iter().find(|it| !it.refused().is_empty())
        {
            state.good.clone_from(&refused.state.good);
        }
        let later = if state.attempt == self.state.attempt { self } else { other };
        Self {
            key: self.key.clone(),
            listed: self.listed,
            state,
            not_found_since: later.not_found_since,
        }
    }

    /// Whether an agent of `earlier` has gone or changed in a way that can matter to a skill, or a
    /// refusal is new.
    pub(super) fn revises(&self, earlier: Option<&Self>) -> bool {
        let was_refused = earlier.is_some_and(|earlier| !earlier.refused().is_empty());
        if !self.refused().is_empty() && !was_refused {
            return true;
        }
        let before = earlier.map_or(&[][..], Self::agents);
        let after = self.agents().iter().map(|agent| routing_facts(agent));
        !before.is_empty() && !before.iter().map(|agent| routing_facts(agent)).eq(after)
    }

    pub(crate) fn is_memory_only(&self) -> bool {
        self.state.good.as_ref().is_some_and(|(_, validity)| validity.memory_only)
    }

    pub(crate) fn documents(&self) -> impl Iterator<Item = &Document> {
        self.agents().iter().filter_map(|agent| agent.document.as_ref())
    }

    /// Edits its agents, and keeps those for which `edit` returns true. That may add notes.
    pub(super) fn retain_agents(
        &mut self,
        mut edit: impl FnMut(&mut Agent, &mut Vec<Problem>) -> bool,
    ) {
        let LastGood { good, notes, .. } = &mut self.state;
        if let Some((ItemValue::Found(agents) | ItemValue::Partial(agents), _)) = good {
            agents.retain_mut(|agent| edit(Arc::make_mut(agent), notes));
        }
    }

    pub(super) fn rewind(&mut self, by: Duration) {
        self.state.rewind(by);
        self.not_found_since = self.not_found_since.map(|run| run.rewound(by));
    }

    /// Roughly the memory that it holds, without its documents' bytes.
    pub(super) fn bytes(&self) -> usize {
        let agents = self.agents().iter().chain(self.refused());
        size_of::<Self>()
            + self.state.problem_bytes()
            + agents.map(|agent| agent_bytes(agent)).sum::<usize>()
    }
}

/// Takes the problem out of `not_found` if it stands for a reply that is no agent's, in a place that
/// had agents. Such a reply is a failure, and never withdraws them.
pub(super) fn take_foreign_reply(
    not_found: &mut Option<Problem>,
    had_agents: impl FnOnce() -> bool,
) -> Option<Problem> {
    not_found.take_if(|problem| problem.kind == ProblemKind::NotAnAgent && had_agents())
}

fn shared(agents: Vec<Agent>) -> Vec<Arc<Agent>> {
    agents.into_iter().map(Arc::new).collect()
}

/// What decides whether a query matches `agent`, and where its calls go.
fn routing_facts(agent: &Agent) -> impl PartialEq {
    (
        (&agent.id, &agent.endpoints, &agent.capability_endpoints),
        (&agent.capabilities, &agent.tags, &agent.auth),
        (&agent.realm, &agent.policy, &agent.jurisdiction, &agent.trust),
    )
}

fn has_document(finding: &Finding) -> bool {
    matches!(finding, Finding::Found(agents, _) if agents.iter().any(|it| it.document.is_some()))
}

/// Whether the publisher has replaced the API description behind `known`. It names the server, so even
/// a part of the new one is nearer the truth than all of the old.
fn has_new_description(known: &[Arc<Agent>], partial: &[Arc<Agent>]) -> bool {
    let digest = |agents: &[Arc<Agent>]| {
        Some(agents.iter().find(|agent| agent.lists_servers())?.document.as_ref()?.sha256)
    };
    digest(known).zip(digest(partial)).is_some_and(|(old, new)| old != new)
}

fn endpoints(agents: &[Arc<Agent>]) -> impl Iterator<Item = &Endpoint> {
    agents.iter().flat_map(|agent| &agent.endpoints)
}

/// Whether none of the origins in `known` is still in `current`.
pub(crate) fn has_moved<'a>(
    known: impl IntoIterator<Item = &'a Endpoint>,
    current: impl IntoIterator<Item = &'a Endpoint>,
) -> bool {
    let origin = |endpoint: &Endpoint| Some(endpoint.parsed()?.origin());
    let known: HashSet<_> = known.into_iter().filter_map(origin).collect();
    !current.into_iter().filter_map(origin).any(|origin| known.contains(&origin))
}
