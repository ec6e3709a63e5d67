//! Which listings may be hits: the query's filters, the allow-list and the address policy.

use std::borrow::Cow;
use std::sync::Arc;

use agent_locus_core::{AddressPolicy, Agent, Endpoint, Filter, Problem, Query, SourceId, Target};

use super::Origin;
use crate::list::Approvals;
use crate::listed::Listed;

pub(crate) struct Sieve<'a> {
    pub(crate) query: &'a Query,
    pub(crate) policy: &'a AddressPolicy,
    pub(crate) approvals: Option<&'a Approvals>,
}

impl Sieve<'_> {
    /// The cheap tests, which run while ranking.
    pub(super) fn passes(&self, listed: &Listed) -> bool {
        self.governed(listed).is_some_and(|agent| self.matches(&agent))
    }

    /// The listing as it may be shown, without the addresses that the policy forbids.
    pub(super) fn finish(
        &self,
        listed: &Listed,
        origin: Origin,
        problems: &mut Vec<Problem>,
    ) -> Option<Listed> {
        let mut agent = self.governed(listed)?.into_owned();
        if origin == Origin::Known {
            return Some(Listed { agent: Arc::new(agent), ..listed.clone() });
        }
        let mut permits = |check: Result<(), Problem>| {
            let Err(mut problem) = check else { return true };
            problem.source = listed.agent.sources.first().cloned().unwrap_or(problem.source);
            problems.push(problem.about(&listed.agent.name));
            false
        };
        agent.endpoints.retain(|endpoint| permits(self.policy.check_endpoint(endpoint)));
        if agent.endpoints.is_empty() && !listed.agent.endpoints.is_empty() {
            return None;
        }
        let owner_url = listed.owner.as_ref().and_then(Target::url);
        let is_reachable = owner_url.is_none_or(|url| permits(self.policy.check_url(&url)));
        let owner = listed.owner.clone().filter(|_| is_reachable);
        self.matches(&agent).then(|| Listed { agent: Arc::new(agent), owner, ..*listed })
    }

    /// Card versions and trust are left to the confirmation, since a listing proves neither.
    fn governed<'l>(&self, listed: &'l Listed) -> Option<Cow<'l, Agent>> {
        let Some(approvals) = self.approvals else { return Some(Cow::Borrowed(&listed.agent)) };
        let entries = approvals.of(listed.owner.as_ref()?);
        let entry = entries.iter().find(|entry| entry.may_allow(&listed.agent.protocol))?;
        let mut agent = Cow::Borrowed(&*listed.agent);
        if entry.jurisdiction.is_some() {
            agent.to_mut().jurisdiction.clone_from(&entry.jurisdiction);
        }
        Some(agent)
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

/// A registry is named in full, or by its kind.
pub(crate) fn is_wanted_source(query: &Query, source: &SourceId) -> bool {
    let (wanted, kind) = (query.wanted_sources(), source.as_str().split('=').next());
    wanted.is_empty() || wanted.iter().any(|it| it == source || Some(it.as_str()) == kind)
}
