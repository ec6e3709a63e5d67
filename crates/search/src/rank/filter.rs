//! Which listings may be hits: the query's filters, the allow-list and the address policy.

use std::cell::Cell;
use std::sync::Arc;

use agent_locus_core::{
    AddressPolicy, Agent, Endpoint, Filter, Problem, ProblemKind, Query, QueryExt as _,
};
use agent_locus_core::{SourceId, Target};
use smol_str::SmolStr;

use super::Origin;
use crate::allow_list::Approvals;
use crate::configured::is_configured_source;
use crate::registries::ListingIssues;
use crate::registries::listed::ListedAgent;

pub(crate) struct HitFilter<'a> {
    pub(crate) query: &'a Query,
    policy: &'a AddressPolicy,
    approvals: Option<&'a Approvals>,
    has_unapproved_match: Cell<bool>,
}

impl<'a> HitFilter<'a> {
    pub(crate) fn new(
        query: &'a Query,
        policy: &'a AddressPolicy,
        approvals: Option<&'a Approvals>,
    ) -> Self {
        Self { query, policy, approvals, has_unapproved_match: Cell::new(false) }
    }

    /// Says that the allow-list has kept a match out, without naming it.
    pub(super) fn unapproved_matches(&self) -> Option<Problem> {
        let message = "matches that the allow-list does not approve are left out";
        self.has_unapproved_match.get().then(|| Problem::new(ProblemKind::Forbidden, message))
    }

    /// The cheap tests, which run while ranking.
    pub(super) fn passes(&self, listed: &ListedAgent, origin: Origin) -> bool {
        let approval = self.approval(listed, origin);
        if approval.is_none() && !self.has_unapproved_match.get() {
            self.has_unapproved_match.set(self.matches(&listed.agent));
        }
        approval.is_some_and(|region| {
            // Stamping copies the agent, so it is left until a filter could tell.
            match region.zip(self.query.selectors().jurisdiction.as_ref()) {
                Some((region, wanted)) if region != wanted => false,
                Some(_) => self.matches(&stamped(&listed.agent, region)),
                None => self.matches(&listed.agent),
            }
        })
    }

    /// The listing as it may be shown, without the addresses that the policy forbids.
    pub(super) fn redact(
        &self,
        listed: &ListedAgent,
        origin: Origin,
        refusals: &mut ListingIssues,
    ) -> Option<ListedAgent> {
        let region = self.approval(listed, origin)?;
        if origin == Origin::Known && region.is_none() {
            return Some(listed.clone());
        }
        let mut agent = stamped(&listed.agent, region);
        if origin == Origin::Known {
            return Some(ListedAgent { agent: Arc::new(agent), ..listed.clone() });
        }
        let mut permits = |check: Result<(), Problem>| {
            let Err(mut problem) = check else { return true };
            problem.source = listed.agent.sources.first().cloned().unwrap_or(problem.source);
            refusals.skip(problem.about(&listed.agent.name));
            false
        };
        agent.endpoints.retain(|endpoint| permits(self.policy.check_endpoint(endpoint)));
        if agent.endpoints.is_empty() && !listed.agent.endpoints.is_empty() {
            return None;
        }
        let owner_url = listed.owner.as_ref().and_then(Target::url);
        let is_reachable = owner_url.is_none_or(|url| permits(self.policy.check_url(&url)));
        let owner = listed.owner.clone().filter(|_| is_reachable);
        self.matches(&agent).then(|| ListedAgent {
            agent: Arc::new(agent),
            owner,
            ..listed.clone()
        })
    }

    /// `None` if it is not approved, and otherwise any jurisdiction that the list gives it.
    ///
    /// A registry's listing proves neither a version nor trust, so those are left to its confirmation.
    fn approval(&self, listed: &ListedAgent, origin: Origin) -> Option<Option<&SmolStr>> {
        let is_configured =
            || origin == Origin::Known && listed.agent.sources.iter().any(is_configured_source);
        let Some(approvals) = self.approvals.filter(|_| !is_configured()) else {
            return Some(None);
        };
        let entries = approvals.of(listed.owner_names.of(listed.owner.as_ref()?));
        let entry = entries.iter().find(|entry| {
            if origin == Origin::Known {
                entry.covers(&listed.agent)
            } else {
                entry.may_allow(&listed.agent.protocol)
            }
        })?;
        Some(entry.jurisdiction.as_ref())
    }

    fn matches(&self, agent: &Agent) -> bool {
        let rejection = match self.query.rejects(agent) {
            // A listing may name no endpoint. With one of no known binding, only a binding filter rejects it for that.
            Some(Filter::Binding) if agent.endpoints.is_empty() => {
                let mut stand_in = agent.clone();
                stand_in.endpoints.push(Endpoint::new(""));
                self.query.rejects(&stand_in)
            }
            rejection => rejection,
        };
        rejection.is_none()
            && (self.query.wanted_sources().is_empty()
                || agent.sources.iter().any(|source| is_wanted_source(self.query, source)))
    }
}

fn stamped(agent: &Agent, region: Option<&SmolStr>) -> Agent {
    let mut agent = agent.clone();
    agent.jurisdiction = region.cloned().or(agent.jurisdiction);
    agent
}

pub(crate) fn is_wanted_source(query: &Query, source: &SourceId) -> bool {
    let wanted = query.wanted_sources();
    wanted.is_empty() || wanted.iter().any(|name| is_named(source, name))
}

/// A registry is named in full, or by its kind.
pub(crate) fn is_named(source: &SourceId, name: &SourceId) -> bool {
    source == name || source.as_str().split('=').next() == Some(name.as_str())
}
