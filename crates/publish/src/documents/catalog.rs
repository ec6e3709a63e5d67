//! The ARD catalog, which links to every agent's card.

use agent_locus_core::{Agent, Domain, Protocol};
use agent_locus_search::support::dns_aid::is_agent_name;
use serde_json::{Value, json};

use super::Place;

const MEDIA_TYPES: [(Protocol, &str); 3] = [
    (Protocol::A2a, "application/a2a-agent-card+json"),
    (Protocol::Mcp, "application/mcp-server-card+json"),
    (Protocol::OpenApi, "application/openapi+json"),
];

pub(crate) fn catalog<'a>(domain: &Domain, agents: impl Iterator<Item = &'a Agent>) -> Value {
    let entry = |agent: &Agent| {
        let media_type = MEDIA_TYPES.into_iter().find(|(protocol, _)| *protocol == agent.protocol);
        let mut entry = json!({
            "identifier": format!("urn:air:{domain}:{}", agent.name),
            "displayName": agent.name,
            "type": media_type.map(|(_, media_type)| media_type),
            "url": Place::of_card(domain, &agent.name, &agent.protocol).url(),
        });
        if let Some(description) = &agent.description {
            entry["description"] = description.as_str().into();
        }
        if !agent.capabilities.is_empty() {
            entry["capabilities"] = json!(agent.capabilities);
        }
        entry
    };
    json!({"specVersion": "1.0", "entries": agents.map(entry).collect::<Value>()})
}

/// The name and protocol of each agent in a catalog that was written here.
pub(crate) fn agents_in<'a>(catalog: &'a Value, domain: &Domain) -> Vec<(&'a str, Protocol)> {
    let read = |entry: &'a Value| {
        let name = entry["displayName"].as_str().filter(|name| is_agent_name(name))?;
        let (protocol, _) = MEDIA_TYPES.into_iter().find(|(_, it)| entry["type"] == *it)?;
        (entry["url"] == Place::of_card(domain, name, &protocol).url()).then_some((name, protocol))
    };
    catalog["entries"].as_array().into_iter().flatten().filter_map(read).collect()
}
