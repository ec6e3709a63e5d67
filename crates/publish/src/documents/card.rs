//! An agent's A2A card, MCP card or OpenAPI description: its own, brought into line with the
//! manifest, or else one that is made for it.

use agent_locus_core::{Agent, Domain, Endpoint, Protocol};
use agent_locus_search::inspect;
use agent_locus_search::support::made_card;
use serde_json::{Value, json};
use url::{Position, Url};

use super::DEFAULT_VERSION;
use crate::manifest::Entry;

const MCP_CARD_SCHEMA: &str =
    "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json";
const A2A_VERSION: &str = "1.0";
const A2A_FIELDS_FROM_MANIFEST: [&str; 6] = [
    "description",
    "version",
    "supportedInterfaces",
    "url",
    "preferredTransport",
    "protocolVersion",
];

/// `notes` is told of whatever the card cannot say. An error says why its own card cannot be used.
pub(crate) fn card_of(
    entry: &Entry,
    domain: &Domain,
    notes: &mut Vec<String>,
) -> Result<Value, String> {
    let mut agent = entry.agent.clone();
    agent.version.get_or_insert_with(|| DEFAULT_VERSION.into());
    let Some(own) = &entry.card else { return Ok(new_card(agent, domain, notes)) };

    let mut card = own.document.clone();
    if !card["signatures"].is_null() {
        if !is_changed(&own.agent, &entry.agent) {
            return Ok(card);
        }
        notes.push(format!(
            "{}: the manifest changes its card, so the card's own signatures are left out",
            agent.name
        ));
        remove(&mut card, "signatures");
    }
    let made = made_card(&agent, &agent.endpoints);
    let has_moved = own.agent.endpoints != agent.endpoints;
    match agent.protocol {
        Protocol::A2a => {
            for field in A2A_FIELDS_FROM_MANIFEST {
                card[field] = made[field].clone();
            }
            remove(&mut card, "additionalInterfaces");
            if own.agent.capabilities.is_empty() {
                card["skills"] = made["skills"].clone();
            }
        }
        Protocol::Mcp => {
            card["description"] = made["description"].clone();
            card["version"] = made["version"].clone();
            if has_moved {
                card["remotes"] = with_settings_of(&card["remotes"], &made["remotes"]);
                check_has_no_other_endpoint(&card, &agent)?;
            }
        }
        _ => {
            card["info"]["version"] = made["info"]["version"].clone();
            if own.agent.description != agent.description {
                card["info"]["description"] = made["info"]["description"].clone();
            }
            if has_moved {
                set_servers(&mut card, &made, &entry.urls());
            }
            if has_servers_for_paths(&card) {
                let name = &agent.name;
                notes.push(format!(
                    "{name}: some paths name servers of their own, which are published as they are"
                ));
            }
        }
    }
    if own.agent.auth.is_empty() {
        add_auth(&mut card, &agent, notes);
    }
    Ok(card)
}

fn is_changed(own: &Agent, agent: &Agent) -> bool {
    own.endpoints != agent.endpoints
        || own.description != agent.description
        || own.version != agent.version
        || own.capabilities != agent.capabilities
        || (own.auth.is_empty() && required_auth(agent).is_some())
}

fn new_card(mut agent: Agent, domain: &Domain, notes: &mut Vec<String>) -> Value {
    if agent.protocol == Protocol::A2a {
        for endpoint in &mut agent.endpoints {
            endpoint.protocol_version = Some(A2A_VERSION.into());
        }
    }
    let mut card = made_card(&agent, &agent.endpoints);
    if agent.protocol == Protocol::OpenApi {
        notes.push(format!(
            "{}: its OpenAPI description has no operations; name the real one with `openapi`",
            agent.name
        ));
        return card;
    }
    if agent.protocol == Protocol::Mcp {
        let namespace: Vec<_> = domain.as_str().rsplit('.').collect();
        card["$schema"] = MCP_CARD_SCHEMA.into();
        card["name"] = format!("{}/{}", namespace.join("."), agent.name).into();
    }
    add_auth(&mut card, &agent, notes);
    card
}

fn add_auth(card: &mut Value, agent: &Agent, notes: &mut Vec<String>) {
    let Some(kind) = required_auth(agent) else { return };
    match (&agent.protocol, kind) {
        (Protocol::Mcp, _) => card["authentication"] = json!({"required": true, "schemes": [kind]}),
        (Protocol::A2a, "bearer" | "basic") => {
            require_scheme(card, kind, json!({"httpAuthSecurityScheme": {"scheme": kind}}));
        }
        (Protocol::A2a, "mtls") => {
            // A signature covers no empty object.
            let scheme = json!({"mtlsSecurityScheme": {"description": "A client certificate"}});
            require_scheme(card, kind, scheme);
        }
        _ => notes.push(format!(
            "{}: its card or description does not mention {kind}; give one of your own that does",
            agent.name
        )),
    }
}

fn required_auth(agent: &Agent) -> Option<&str> {
    agent.auth.first().map(|kind| kind.as_str()).filter(|kind| *kind != "none")
}

fn remove(card: &mut Value, field: &str) {
    if let Some(fields) = card.as_object_mut() {
        fields.shift_remove(field);
    }
}

/// Older MCP cards have many other places for an endpoint, and some clients read those first.
fn check_has_no_other_endpoint(card: &Value, agent: &Agent) -> Result<(), String> {
    let is_listed = |it: &Endpoint| agent.endpoints.iter().any(|own| own.is_at(&it.url));
    let mut rest = card.clone();
    rest["remotes"] = json!([]);
    let read = inspect(rest.to_string().as_bytes(), None);
    if read.agents.iter().flat_map(|it| &it.endpoints).all(is_listed) {
        return Ok(());
    }
    Err("its card names another endpoint outside `remotes`; take that out of the card".into())
}

fn has_servers_for_paths(description: &Value) -> bool {
    let paths = description["paths"].as_object().into_iter().flat_map(|paths| paths.values());
    let mut members = paths.filter_map(Value::as_object).flatten();
    members.any(|(name, operation)| name == "servers" || operation["servers"].is_array())
}

fn require_scheme(card: &mut Value, name: &str, scheme: Value) {
    card["securitySchemes"] = json!({ name: scheme });
    card["securityRequirements"] = json!([{"schemes": {name: {}}}]);
}

/// `remotes`, each with the headers and other settings of the `own` one at its URL, or else of the first.
fn with_settings_of(own: &Value, remotes: &Value) -> Value {
    let complete = |remote: &Value| {
        let endpoint = Endpoint::new(remote["url"].as_str().unwrap_or_default());
        let is_same = |it: &&Value| it["url"].as_str().is_some_and(|url| endpoint.is_at(url));
        let model = own.as_array().and_then(|all| all.iter().find(is_same)).unwrap_or(&own[0]);
        let mut whole = model.as_object().cloned().unwrap_or_default();
        whole.extend(remote.as_object().cloned().unwrap_or_default());
        Value::Object(whole)
    };
    remotes.as_array().into_iter().flatten().map(complete).collect()
}

/// Swagger 2.0 has room for one server.
fn set_servers(description: &mut Value, made: &Value, urls: &[Url]) {
    match urls.first().filter(|_| !description["swagger"].is_null()) {
        Some(url) => {
            description["schemes"] = json!(["https"]);
            description["host"] = url[Position::BeforeHost..Position::AfterPort].into();
            description["basePath"] = url.path().into();
        }
        None => description["servers"] = made["servers"].clone(),
    }
}
