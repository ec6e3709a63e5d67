//! Making one hit of the listings that are the same agent.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use agent_locus_core::{Agent, Target, Tool};
use smol_str::SmolStr;

use super::Unit;
use crate::registries::listed::ListedAgent;

pub(super) struct Merger {
    unit: Unit,
    /// The first listing of each, with the sources of all. Nothing else is mixed in, so trust stays
    /// where it was earned.
    agents: Vec<ListedAgent>,
    agents_by_key: HashMap<String, BTreeSet<usize>>,
    hits: Vec<MergedHit>,
    /// By the agent's position and, in a search for tools, the tool's name.
    hits_by_key: HashMap<(usize, Option<SmolStr>), usize>,
}

pub(super) struct MergedHit {
    /// Its position among the agents.
    pub(super) agent: usize,
    pub(super) score: f32,
    /// The listing's own agent, in which the match was found.
    pub(super) found_in: Arc<Agent>,
    pub(super) tool: Option<Arc<Tool>>,
}

impl Merger {
    pub(super) fn new(unit: Unit) -> Self {
        Self {
            unit,
            agents: Vec::new(),
            agents_by_key: HashMap::new(),
            hits: Vec::new(),
            hits_by_key: HashMap::new(),
        }
    }

    /// Returns the agent's position.
    pub(super) fn add_agent(&mut self, listed: ListedAgent) -> usize {
        let keys = dedup_keys(&listed);
        let position = self.find(&listed.agent, &keys).unwrap_or(self.agents.len());
        for key in keys {
            self.agents_by_key.entry(key).or_default().insert(position);
        }
        match self.agents.get_mut(position) {
            Some(first) => {
                for source in &listed.agent.sources {
                    if !first.agent.sources.contains(source) {
                        Arc::make_mut(&mut first.agent).sources.push(source.clone());
                    }
                }
            }
            None => self.agents.push(listed),
        }
        position
    }

    pub(super) fn add_hit(&mut self, hit: MergedHit) {
        let name = hit.tool.as_ref().filter(|_| self.unit == Unit::Tool).map(|it| it.name.clone());
        let position = *self.hits_by_key.entry((hit.agent, name)).or_insert(self.hits.len());
        let Some(first) = self.hits.get_mut(position) else { return self.hits.push(hit) };
        if self.unit == Unit::Tool {
            // A registry's account of a tool must not pass for that of the agent which is known here.
            first.score = first.score.max(hit.score);
        } else if hit.score > first.score {
            *first = hit;
        }
    }

    /// The agents, and the hits with the best first. Ties go to the earlier pool.
    pub(super) fn finish(mut self) -> (Vec<ListedAgent>, Vec<MergedHit>) {
        self.hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        (self.agents, self.hits)
    }

    /// Many agents may share an address, so under another name only a lone one from another source is the same.
    fn find(&self, agent: &Agent, keys: &[String]) -> Option<usize> {
        let near: BTreeSet<_> =
            keys.iter().filter_map(|it| self.agents_by_key.get(it)).flatten().copied().collect();
        let agent_at = |position: &usize| &self.agents[*position].agent;
        let namesake = near.iter().find(|it| agent_at(it).name.eq_ignore_ascii_case(&agent.name));
        let is_from_elsewhere =
            |it: &&usize| !agent_at(it).sources.iter().any(|it| agent.sources.contains(it));
        namesake.or(near.first().filter(|_| near.len() == 1).filter(is_from_elsewhere)).copied()
    }
}

/// What an agent is recognised by: its endpoints, its card, and its name at its owner.
/// One that has neither endpoints nor an owner goes by its id.
fn dedup_keys(ListedAgent { agent, owner, .. }: &ListedAgent) -> Vec<String> {
    let endpoints = agent.endpoints.iter().map(|endpoint| {
        let url = endpoint.parsed().map_or_else(|| endpoint.url.clone(), Into::into);
        format!("{} {}", url.trim_end_matches('/'), endpoint.tenant.as_deref().unwrap_or_default())
    });
    let card = agent.document.iter().map(|document| document.url.clone());
    let at_owner = owner.iter().map(|owner| match owner {
        Target::Url(_) => owner.url().map_or_else(|| owner.digest().to_string(), Into::into),
        _ => format!("{owner} {}", agent.name.to_lowercase()),
    });
    let nowhere = (agent.endpoints.is_empty() && owner.is_none()).then(|| agent.id.to_string());
    endpoints
        .chain(card)
        .chain(at_owner)
        .chain(nowhere)
        .map(|key| format!("{} {key}", agent.protocol))
        .collect()
}
