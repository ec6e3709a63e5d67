//! One row of any registry.

use std::sync::Arc;

use agent_locus_core::{Agent, AgentId, Protocol, Query, SourceId, Target, Tools};
use serde::{Deserialize, Serialize};

use crate::allow_list::CachedNames;
use crate::semantic::CachedVectors;

/// The protocol of a listing that does not state one.
pub(crate) const UNSTATED_PROTOCOL: &str = "unknown";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredListing", into = "StoredListing")]
pub(crate) struct ListedAgent {
    pub(crate) agent: Arc<Agent>,
    pub(crate) owner: Option<Target>,
    /// Whether the owner calls the agent by the same name. Registries often have names of their own.
    pub(crate) has_owners_name: bool,
    pub(crate) owner_names: CachedNames,
    pub(crate) vectors: CachedVectors,
}

/// An agent's own form leaves out its tools.
#[derive(Serialize, Deserialize)]
struct StoredListing {
    agent: Arc<Agent>,
    owner: Option<Target>,
    has_owners_name: bool,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    tools: Tools,
}

impl From<ListedAgent> for StoredListing {
    fn from(ListedAgent { agent, owner, has_owners_name, .. }: ListedAgent) -> Self {
        Self { tools: agent.tools.clone(), agent, owner, has_owners_name }
    }
}

impl From<StoredListing> for ListedAgent {
    fn from(StoredListing { mut agent, owner, has_owners_name, tools }: StoredListing) -> Self {
        Arc::make_mut(&mut agent).tools = tools;
        Self::new(agent, owner, has_owners_name)
    }
}

impl ListedAgent {
    /// What `registry` claims. Nothing in a claim has been verified.
    pub(crate) fn claim(registry: &SourceId, mut agent: Agent, owner: Option<Target>) -> Self {
        agent.id = AgentId::new(owner.as_ref().unwrap_or(&Target::Anywhere), registry, &agent, 0);
        agent.sources = vec![registry.clone()];
        agent.forget_trust();
        agent.document = None;
        Self::new(Arc::new(agent), owner, false)
    }

    /// An agent that was found at `target`.
    pub(crate) fn known((target, agent): (Target, Arc<Agent>)) -> Self {
        Self::new(agent, Some(target), true)
    }

    fn new(agent: Arc<Agent>, owner: Option<Target>, has_owners_name: bool) -> Self {
        let owner_names = CachedNames::default();
        Self { agent, owner, has_owners_name, owner_names, vectors: CachedVectors::default() }
    }

    pub(crate) fn owner_query(&self) -> Option<Query> {
        let mut query = Query::from(self.owner.clone()?);
        if self.agent.protocol.as_str() != UNSTATED_PROTOCOL {
            query = query.transport(self.agent.protocol.clone());
        }
        Some(if self.has_owners_name { query.name(&self.agent.name) } else { query })
    }
}

/// Whom to ask about an agent that is listed with an endpoint and no card. An MCP server's card is
/// found from its endpoint; other cards are at the root of the site.
pub(crate) fn owner_of_endpoint(agent: &Agent) -> Option<Target> {
    let url = agent.endpoints.iter().find(|endpoint| !endpoint.is_local())?.parsed()?;
    match agent.protocol {
        Protocol::Mcp => url.as_str().parse().ok(),
        _ => Some(url.origin()).filter(url::Origin::is_tuple)?.ascii_serialization().parse().ok(),
    }
}
