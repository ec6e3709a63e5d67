//! An ARD entry, and the media types that say what it is.

use agent_locus_core::{Agent, Domain, Problem, Protocol, SourceId, Target};
use serde_json::Value;
use smol_str::SmolStr;

use crate::registries::a2a::declared_in;
use crate::registries::json::{label, labels, malformed, required, text};
use crate::registries::listed::{ListedAgent, UNSTATED_PROTOCOL, owner_of_endpoint};

const MCP_TYPES: &[&str] = &["application/mcp-server-card+json", "application/mcp-server+json"];
const A2A_TYPES: &[&str] = &["application/a2a-agent-card+json", "application/agent-card+json"];
const OPENAPI_TYPES: &[&str] = &[
    "application/openapi+json",
    "application/openapi+yaml",
    "application/vnd.oai.openapi",
    "application/vnd.oai.openapi+json",
];

/// The values of `filter.type` that ask for agents of this protocol, or of any, and for the further
/// registries that may list some.
pub(super) fn media_types(protocol: Option<&Protocol>) -> Vec<&'static str> {
    let mut types = match protocol.map(Protocol::as_str) {
        Some("mcp") => MCP_TYPES.to_vec(),
        Some("a2a") => A2A_TYPES.to_vec(),
        Some("openapi") => OPENAPI_TYPES.to_vec(),
        _ => [MCP_TYPES, A2A_TYPES, OPENAPI_TYPES].concat(),
    };
    types.push("application/ai-registry+json");
    types
}

pub(crate) fn read_row(registry: &SourceId, row: &Value) -> Result<ListedAgent, Problem> {
    let identifier = required(row, "identifier")?;
    if !row["url"].is_null() && !row["data"].is_null() {
        return Err(malformed(format!("{identifier} has both a url and data")));
    }
    let mut agent = row.get("data").and_then(declared_in).unwrap_or_else(|| {
        let last_part = identifier.rsplit(':').next().unwrap_or(identifier);
        let stated = text(&row["metadata"]["protocol"]).filter(|_| is_plain_json(row));
        let protocol = stated.map_or_else(|| protocol(row), Protocol::from);
        Agent::new(text(&row["displayName"]).unwrap_or(last_part), protocol, [])
    });
    agent.description = label(&row["description"]).or(agent.description);
    agent.version = label(&row["version"]).or(agent.version);
    add_new(&mut agent.capabilities, &row["capabilities"]);
    add_new(&mut agent.tags, &row["tags"]);
    // As when the same entry is read from its publisher's catalog.
    add_new(&mut agent.tags, &row["representativeQueries"]);
    // `locus serve` says where it found the agent. That may be DNS, which no card leads back to.
    let metadata = &row["metadata"];
    if let Some(target) = text(&metadata["locusTarget"]).and_then(|it| it.parse().ok()) {
        agent.realm = label(&metadata["realm"]);
        agent.jurisdiction = label(&metadata["jurisdiction"]);
        let claim = ListedAgent::claim(registry, agent, Some(target));
        return Ok(ListedAgent { has_owners_name: true, ..claim });
    }
    let owner = match text(&row["url"]) {
        Some(card) => Some(card.parse::<Target>().map_err(|error| malformed(error.to_string()))?),
        None => owner_of_endpoint(&agent).or_else(|| claimed_domain(identifier).map(Into::into)),
    };
    Ok(ListedAgent::claim(registry, agent, owner))
}

fn add_new(own: &mut Vec<SmolStr>, more: &Value) {
    for label in labels(more) {
        if !own.contains(&label) {
            own.push(label);
        }
    }
}

fn media_type(row: &Value) -> String {
    text(&row["type"]).or_else(|| text(&row["mediaType"])).unwrap_or_default().to_ascii_lowercase()
}

pub(super) fn is_registry(row: &Value) -> bool {
    media_type(row).contains("ai-registry")
}

/// Registries also list data sets, prompts and catalogs, which nobody can call.
pub(super) fn may_be_an_agent(row: &Value) -> bool {
    is_plain_json(row) || protocol(row).as_str() != UNSTATED_PROTOCOL
}

fn is_plain_json(row: &Value) -> bool {
    matches!(media_type(row).as_str(), "" | "application/json")
}

fn protocol(row: &Value) -> Protocol {
    let media_type = media_type(row);
    let by_word = [
        ("a2a", "a2a"),
        ("mcp", "mcp"),
        ("openapi", "openapi"),
        ("agent-card", "a2a"),
        ("server-card", "mcp"),
        ("swagger", "openapi"),
    ];
    let named = by_word.into_iter().find(|(word, _)| media_type.contains(word));
    named.map_or(UNSTATED_PROTOCOL, |(_, protocol)| protocol).into()
}

fn claimed_domain(identifier: &str) -> Option<Domain> {
    let rest =
        identifier.strip_prefix("urn:air:").or_else(|| identifier.strip_prefix("urn:ai:"))?;
    rest.split(':').next().filter(|name| !name.ends_with(".invalid"))?.parse().ok()
}
