//! A skill as data, and what becomes of it when its source answers again.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    Agent, Binding, Echo, Endpoint, Problem, Query, QueryExt as _, SourceId, Timestamp,
};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::PackedAgent;
use crate::Removed;
use crate::policy::StaleLimits;
use crate::state::answers::{Attempt, Backoff, has_moved};
use crate::state::select::{Candidate, Selection};
use crate::state::{CachedAnswer, ItemValue, Sequence, Validity, ViewConfig, is_future};

const RUNNERS_UP_KEPT: usize = 3;
const PROBLEMS_KEPT: usize = 8;

/// Why a skill has the agent that it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Choice {
    /// When it was made.
    pub at: Timestamp,
    /// How many agents matched in the sources that were asked.
    pub matches: usize,
    /// The first few of those that were passed over.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub runners_up: Box<[SmolStr]>,
    /// How many agents each filter removed.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub removed: Box<[Removed]>,
    /// The first few problems at the time.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub problems: Box<[Problem]>,
    /// Whether a failure may have hidden a better match. The choice is then made again at each check.
    pub provisional: bool,
    /// A DNS hop's reply to the hint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echo: Option<Box<Echo>>,
}

impl Choice {
    fn new(
        config: &ViewConfig,
        selection: &Selection<'_>,
        chosen: Candidate<'_>,
        now: Timestamp,
    ) -> Self {
        let rank = chosen.result.key.source;
        // The choice is stored with the skill, so it must hold nothing private.
        let others = (selection.matches.iter())
            .filter(|other| other.agent.id != chosen.agent.id && !other.validity.memory_only);
        let problems = (selection.problems.iter())
            .filter(|problem| !selection.private_sources.contains(&problem.source));
        let echo = chosen.result.answer.echo.as_ref().filter(|_| config.sends_hint_to(rank));
        Self {
            at: now,
            matches: selection.matches.len(),
            runners_up: others.take(RUNNERS_UP_KEPT).map(|it| it.agent.name.clone()).collect(),
            removed: selection.removed.as_slice().into(),
            problems: problems.take(PROBLEMS_KEPT).cloned().collect(),
            provisional: selection
                .first_failure
                .is_some_and(|failed| failed <= rank || chosen.agent.is_guess()),
            echo: echo.cloned().map(Box::new),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SkillRecord {
    pub(crate) query: Query,
    /// Without its document's bytes, and with only the endpoints that the skill may use.
    #[serde(with = "super::packed")]
    pub(crate) agent: Arc<PackedAgent>,
    pub(crate) source: SourceId,
    pub(crate) item: SmolStr,
    #[serde(rename = "stamp")]
    pub(crate) validity: Validity,
    pub(crate) attempt: Attempt,
    #[serde(rename = "setback", default, skip_serializing_if = "Option::is_none")]
    pub(crate) backoff: Option<Box<Backoff>>,
    /// When the listing that it was chosen from was read. `None` if it was looked up by name.
    pub(crate) listed_at: Option<Timestamp>,
    /// The last check met a caching resolver's old copy, so the next comes just after that expires.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) not_extended: bool,
    pub(crate) choice: Choice,
}

/// What a new answer from its source does to a skill.
pub(crate) enum Followed {
    Unchanged,
    Updated(Box<SkillRecord>),
    Withdrawn,
}

impl SkillRecord {
    /// `None` if `chosen` has no endpoint that can be called.
    pub(crate) fn new(
        config: &ViewConfig,
        query: &Query,
        selection: &Selection<'_>,
        chosen: Candidate<'_>,
        now: Timestamp,
    ) -> Option<Self> {
        let Candidate { agent, validity, item, result } = chosen;
        let listing =
            result.answer.listing.good.as_ref().filter(|_| result.required.items.is_none());
        Some(Self {
            query: query.clone().unmetered(),
            agent: callable(agent, query, None)?,
            source: config.sources[result.key.source].id.clone(),
            item: item.key.clone(),
            validity: *validity,
            attempt: item.state.attempt,
            backoff: item.state.backoff.clone(),
            listed_at: listing.map(|(_, validity)| validity.checked_at),
            not_extended: false,
            choice: Choice::new(config, selection, chosen, now),
        })
    }

    pub(crate) fn follow(
        &self,
        answer: &CachedAnswer,
        limits: StaleLimits,
        now: Timestamp,
    ) -> Followed {
        let is_news = |theirs: Timestamp, own: Timestamp| {
            !is_future(theirs, now) && (theirs >= own || is_future(own, now))
        };
        let item = answer.items.get(&self.item);
        if let Some((_, listing)) = &answer.listing.good
            && !item.is_some_and(|item| item.listed)
            && self.listed_at.is_some_and(|listed_at| is_news(listing.checked_at, listed_at))
        {
            return Followed::Withdrawn;
        }
        let Some(state) = item.map(|item| &item.state) else { return Followed::Unchanged };
        // What came from a store has no walk id, so only its content shows whether it is the same.
        let is_same_walk =
            state.attempt == self.attempt && state.attempt.walk != Sequence::default();
        if is_same_walk || !is_news(state.attempt.at, self.attempt.at) {
            return Followed::Unchanged;
        }

        let mut next =
            Self { attempt: state.attempt, backoff: state.backoff.clone(), ..self.clone() };
        next.attempt.known_failure = next.attempt.known_failure.max(self.attempt.known_failure);
        if let Some((value, validity)) = state
            .good
            .as_ref()
            .filter(|(_, validity)| is_news(validity.checked_at, self.validity.checked_at))
        {
            let current = (value.agents().iter())
                .find(|agent| agent.id == self.agent.id && self.query.rejects(agent).is_none())
                .and_then(|agent| callable(agent, &self.query, self.binding()));
            let is_partial = matches!(value, ItemValue::Partial(_));
            match current {
                Some(agent) if is_partial && self.outdoes_partial(&agent, limits, now) => {}
                Some(agent) if *validity == self.validity => next.agent = agent,
                Some(agent) => {
                    next.not_extended = is_from_a_cache(&self.validity, validity);
                    next.agent = agent;
                    next.validity = *validity;
                }
                // Where it has gone cannot be shown to match yet, but where it was must not be served on.
                None if is_partial && self.has_left_for(value.agents()) => {
                    next.validity = Validity {
                        fresh_until: self.validity.fresh_until.min(now),
                        may_go_stale: false,
                        may_be_called_stale: false,
                        confirmed_until: Timestamp::default(),
                        ..self.validity
                    };
                }
                None if is_partial => {}
                None => return Followed::Withdrawn,
            }
        }
        if item.is_some_and(|item| item.grace_left().is_some()) {
            next.validity.mark_stale(state.attempt.at);
        }
        let is_same = (next.attempt, next.validity, &next.agent)
            == (self.attempt, self.validity, &self.agent);
        if is_same { Followed::Unchanged } else { Followed::Updated(next.into()) }
    }

    /// Whether calls go where they went with `before`, and no failed call has been cleared since.
    pub(crate) fn only_renews(&self, before: &Self) -> bool {
        self.agent.endpoints == before.agent.endpoints
            && self.attempt.known_failure == before.attempt.known_failure
            && self.validity.memory_only == before.validity.memory_only
    }

    /// Whether this skill knows more than a claim whose document could not be read.
    fn outdoes_partial(&self, partial: &PackedAgent, limits: StaleLimits, now: Timestamp) -> bool {
        self.agent.has_document
            && !partial.has_document
            && self.validity.is_usable(now, true, limits)
            && !has_moved(&self.agent.endpoints, &partial.endpoints)
    }

    fn has_left_for(&self, claims: &[Arc<Agent>]) -> bool {
        claims.iter().any(|claim| {
            claim.id == self.agent.id && has_moved(&self.agent.endpoints, &claim.endpoints)
        })
    }

    /// The endpoints that calls may go to.
    pub(crate) fn replicas(&self) -> &[Endpoint] {
        let endpoints = &self.agent.endpoints;
        if self.agent.lists_servers && !self.query.has_replica_servers() {
            &endpoints[..endpoints.len().min(1)]
        } else {
            endpoints
        }
    }

    fn binding(&self) -> Option<&Binding> {
        self.agent.endpoints.first()?.binding.as_ref()
    }

    pub(crate) fn homographs(&self) -> Vec<Problem> {
        self.query
            .target()
            .homograph()
            .into_iter()
            .chain(self.agent.unpack().homographs())
            .collect()
    }

    pub(crate) fn usable_until(&self, limits: StaleLimits) -> Timestamp {
        self.validity.usable_until(self.backoff.is_some(), limits)
    }

    /// Another handle's sequence numbers would make the skill pass for one that was just fetched.
    pub(crate) fn forget_walks(&mut self) {
        self.attempt.walk = Sequence::default();
        self.validity.walk = Sequence::default();
    }

    pub(crate) fn rewind(&mut self, by: Duration) {
        self.validity.rewind(by);
        self.attempt.at = self.attempt.at - by;
        self.listed_at = self.listed_at.map(|at| at - by);
        if let Some(backoff) = &mut self.backoff {
            backoff.retry_at = backoff.retry_at - by;
        }
    }

    /// Roughly the memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let problems =
            self.choice.problems.iter().chain(self.backoff.iter().map(|backoff| &backoff.problem));
        size_of::<Self>()
            + self.agent.bytes()
            + size_of_val(&*self.choice.runners_up)
            + problems.map(|problem| size_of::<Backoff>() + problem.message.len()).sum::<usize>()
    }
}

/// Whether the TTL of `next` is only what was left of that of `last`. A resolver counts in whole
/// seconds, so a look-up at the expiry may still get the old copy, with a TTL of 0 or 1.
fn is_from_a_cache(last: &Validity, next: &Validity) -> bool {
    let second = Duration::from_secs(1);
    let ends_together =
        next.checked_at < last.fresh_until && next.fresh_until <= last.fresh_until + second;
    ends_together || (next.ttl() <= second && next.ttl() < last.ttl())
}

/// `agent` as a skill holds it. All its endpoints have one binding, so that a failover never hands a
/// caller something else to speak: `preferred` if the agent still has it, else the publisher's first.
fn callable(agent: &Agent, query: &Query, preferred: Option<&Binding>) -> Option<Arc<PackedAgent>> {
    let usable = query
        .endpoints_of(agent)
        .iter()
        .filter(|endpoint| query.accepts(endpoint) && !endpoint.is_local());
    let kept = usable
        .clone()
        .find(|endpoint| preferred.is_some() && endpoint.binding.as_ref() == preferred);
    let binding = &kept.or(usable.clone().next())?.binding;
    let mut own = agent.clone();
    own.endpoints = usable.filter(|endpoint| endpoint.binding == *binding).cloned().collect();
    if own.lists_servers() && query.has_replica_servers() {
        make_equal(&mut own.endpoints);
    }
    Some(PackedAgent::new(own))
}

/// Swagger lists one server under several schemes, and plain HTTP is no equal of HTTPS.
fn make_equal(servers: &mut [Endpoint]) {
    let scheme = |server: &Endpoint| Some(server.parsed()?.scheme().to_owned());
    let preferred = servers.first().and_then(scheme);
    for server in servers.iter_mut().filter(|server| scheme(server) == preferred) {
        server.priority = Some(1);
    }
}
