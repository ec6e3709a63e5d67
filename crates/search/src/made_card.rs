//! A card for an agent that has none, made from what is known.

use agent_locus_core::{Agent, Binding, Endpoint, Protocol};
use serde_json::{Value, json};

/// A card in the form of the agent's protocol, which names `endpoints`.
pub fn made_card(agent: &Agent, endpoints: &[Endpoint]) -> Value {
    let (name, description, version) = (&agent.name, description_of(agent), version_of(agent));
    let each_endpoint =
        |describe: fn(&Endpoint) -> Value| -> Value { endpoints.iter().map(describe).collect() };
    match agent.protocol {
        Protocol::A2a => made_a2a_card(agent, endpoints),
        Protocol::Mcp => json!({
            "name": name,
            "description": description,
            "version": version,
            "remotes": each_endpoint(mcp_remote),
        }),
        Protocol::OpenApi => json!({
            "openapi": "3.1.0",
            "info": { "title": name, "description": description, "version": version },
            "servers": each_endpoint(|endpoint| json!({ "url": endpoint.url })),
            "paths": {},
        }),
        _ => json!({ "name": name, "protocol": agent.protocol, "endpoints": endpoints }),
    }
}

/// It has the fields of versions 0.3 and 1.0, so that a client of either can read it.
pub fn made_a2a_card(agent: &Agent, endpoints: &[Endpoint]) -> Value {
    let interfaces: Value = endpoints.iter().map(a2a_interface).collect();
    let skill = |id| json!({ "id": id, "name": id, "description": id, "tags": [] });
    let mut card = json!({
        "name": agent.name,
        "description": description_of(agent),
        "version": version_of(agent),
        "supportedInterfaces": interfaces,
        "capabilities": {},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": agent.capabilities.iter().map(skill).collect::<Value>(),
    });
    if let Some(first) = interfaces.get(0) {
        card["url"] = first["url"].clone();
        card["preferredTransport"] = first["protocolBinding"].clone();
        card["protocolVersion"] = first["protocolVersion"].clone();
    }
    card
}

fn description_of(agent: &Agent) -> &str {
    agent.description.as_deref().unwrap_or(&agent.name)
}

fn version_of(agent: &Agent) -> &str {
    agent.version.as_deref().unwrap_or("unknown")
}

fn a2a_interface(endpoint: &Endpoint) -> Value {
    let mut interface = json!({
        "url": endpoint.url,
        "protocolBinding": endpoint.binding.clone().unwrap_or(Binding::JSON_RPC),
        "protocolVersion": endpoint.protocol_version.as_deref().unwrap_or("0.3.0"),
    });
    if let Some(tenant) = &endpoint.tenant {
        interface["tenant"] = tenant.as_str().into();
    }
    interface
}

fn mcp_remote(endpoint: &Endpoint) -> Value {
    let kind = endpoint.binding.as_ref().map_or("streamable-http", Binding::as_str);
    json!({ "type": kind, "url": endpoint.url })
}
