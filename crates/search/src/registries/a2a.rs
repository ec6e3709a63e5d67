//! a2aregistry: each row is a flattened card, with the address of the real one.

use agent_locus_core::{Agent, Problem, Protocol, SourceId, async_trait};
use serde_json::Value;
use url::Url;

use super::live::Api;
use super::pager::{Pager, Paging};
use crate::registries::client::beneath;
use crate::registries::json::{items, label, labels, required, text};
use crate::registries::listed::{ListedAgent, owner_of_endpoint};
use crate::sources::a2a::skills;

const PAGING: Paging =
    Paging { rows_field: "agents", total_field: "total", page_size: 100, max_pages: 100 };

pub(super) struct A2aRegistry {
    pub(super) base: Url,
}

#[async_trait]
impl Api for A2aRegistry {
    async fn read(&self, pager: &mut Pager) -> Result<(), Problem> {
        pager.read_pages(beneath(&self.base, "/api/agents"), PAGING, read_row).await
    }
}

pub(crate) fn read_row(registry: &SourceId, row: &Value) -> Result<ListedAgent, Problem> {
    let mut agent = card_summary(row)?;
    // The registry drops the binding, so the default that a card would imply is only a guess.
    for endpoint in &mut agent.endpoints {
        endpoint.binding = None;
    }
    let card = text(&row["wellKnownURI"]).and_then(|url| url.parse().ok());
    let owner = card.or_else(|| owner_of_endpoint(&agent));
    Ok(ListedAgent::claim(registry, agent, owner))
}

/// The agent in a row that is shaped like a card. Unlike a card, it may name no endpoint.
pub(super) fn card_summary(row: &Value) -> Result<Agent, Problem> {
    let name = required(row, "name")?;
    Ok(declared_in(row).filter(|agent| agent.protocol == Protocol::A2a).unwrap_or_else(|| {
        let mut agent = Agent::new(name, Protocol::A2a, []);
        let skills = || items(&row["skills"]);
        agent.capabilities =
            skills().filter_map(|it| label(it).or_else(|| label(&it["id"]))).collect();
        agent.tools = skills::declared_in(row);
        agent.tags = skills().flat_map(|skill| labels(&skill["tags"])).collect();
        agent.description = label(&row["description"]);
        agent.version = label(&row["version"]);
        agent
    }))
}

pub(super) fn declared_in(card: &Value) -> Option<Agent> {
    crate::inspect(card.to_string().as_bytes(), None).agents.into_iter().next()
}
