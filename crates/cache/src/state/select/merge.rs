//! Showing an agent once when several sources list it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agent_locus_core::{Agent, Query, QueryExt as _, Trust};

use super::Candidate;

/// The agents behind `candidates`, which are in rank order.
///
/// Two candidates merge only if each is the only one of its source at their address: many agents may share a URL.
pub(crate) fn merge(query: &Query, candidates: &[Candidate<'_>]) -> Vec<Arc<Agent>> {
    let source_of = |candidate: &Candidate<'_>| candidate.result.key.source;
    if candidates.first().map(source_of) == candidates.last().map(source_of) {
        return candidates.iter().map(|candidate| narrowed(query, candidate.agent)).collect();
    }

    let mut agents: Vec<Arc<Agent>> = Vec::with_capacity(candidates.len());
    let mut sole_holders = HashMap::<_, usize>::new();
    for same_source in candidates.chunk_by(|a, b| source_of(a) == source_of(b)) {
        // Counted before filters, which would make one agent of many look like the only one.
        let mut holders = HashMap::<_, usize>::new();
        let result = same_source[0].result;
        for address in result
            .answer
            .items_for(&result.required)
            .flat_map(|item| item.agents())
            .flat_map(|agent| addresses(agent))
        {
            *holders.entry(address).or_default() += 1;
        }
        for candidate in same_source {
            let own: Vec<_> = addresses(candidate.agent)
                .into_iter()
                .filter(|address| holders.get(address) == Some(&1))
                .collect();
            let twin = own.iter().filter_map(|address| sole_holders.get(address).copied()).min();
            match twin.and_then(|index| agents.get_mut(index)) {
                Some(stronger)
                    if !candidate
                        .agent
                        .sources
                        .iter()
                        .any(|source| stronger.sources.contains(source))
                        && !would_hide_tools(stronger, candidate.agent) =>
                {
                    fill_gaps(Arc::make_mut(stronger), candidate.agent);
                }
                _ => {
                    for address in own {
                        sole_holders.entry(address).or_insert(agents.len());
                    }
                    agents.push(narrowed(query, candidate.agent));
                }
            }
        }
    }
    agents
}

fn addresses(agent: &Agent) -> Vec<(&str, String, Option<&str>)> {
    let mut addresses: Vec<_> = (agent.endpoints.iter())
        .map(|endpoint| {
            (agent.protocol.as_str(), endpoint.normalised(), endpoint.tenant.as_deref())
        })
        .collect();
    addresses.sort();
    addresses.dedup();
    addresses
}

fn narrowed(query: &Query, agent: &Arc<Agent>) -> Arc<Agent> {
    let mut agent = Arc::clone(agent);
    if !agent.endpoints.iter().all(|endpoint| query.accepts(endpoint)) {
        Arc::make_mut(&mut agent).endpoints.retain(|endpoint| query.accepts(endpoint));
    }
    agent
}

/// A verified agent takes no capability from a handshake, so one that shows more is listed beside it.
fn would_hide_tools(stronger: &Agent, weaker: &Agent) -> bool {
    weaker.is_from_handshake()
        && stronger.trust != Trust::default()
        && weaker.capabilities.len() > stronger.capabilities.len()
}

/// A weaker claim only fills gaps, and not even those where it would borrow trust that it has not earned.
fn fill_gaps(stronger: &mut Agent, weaker: &Agent) {
    stronger.sources.extend_from_slice(&weaker.sources);
    if stronger.honored_selectors.is_none() {
        stronger.honored_selectors.clone_from(&weaker.honored_selectors);
    }
    // They come from the endpoint that was verified, and no filter reads them.
    if weaker.is_from_handshake() && !weaker.tools.is_empty() {
        stronger.tools.clone_from(&weaker.tools);
    }
    if stronger.trust != Trust::default() {
        return;
    }
    if stronger.tools.is_empty() {
        stronger.tools.clone_from(&weaker.tools);
    }
    if stronger.oauth.is_none() {
        stronger.oauth.clone_from(&weaker.oauth);
    }
    if weaker.is_from_handshake() {
        for (own, other) in
            [(&mut stronger.capabilities, &weaker.capabilities), (&mut stronger.tags, &weaker.tags)]
        {
            let listed: HashSet<_> = own.iter().cloned().collect();
            own.extend(other.iter().filter(|name| !listed.contains(*name)).cloned());
        }
    }
    for (own, other) in [
        (&mut stronger.capabilities, &weaker.capabilities),
        (&mut stronger.tags, &weaker.tags),
        (&mut stronger.auth, &weaker.auth),
    ] {
        if own.is_empty() {
            own.clone_from(other);
        }
    }
    for (own, other) in
        [(&mut stronger.description, &weaker.description), (&mut stronger.version, &weaker.version)]
    {
        if own.is_none() {
            own.clone_from(other);
        }
    }
}
