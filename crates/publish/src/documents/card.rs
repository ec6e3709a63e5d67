//! An agent's A2A card, MCP card or OpenAPI description: its own, brought into line with the
//! manifest, or else one that is made for it.

use agent_locus_core::{Agent, Domain, Protocol};
use agent_locus_search::support::made_card;
use serde_json::{Value, json};
use url::{Position, Url};

use super::DEFAULT_VERSION;
use crate::manifest::Entry;

const MCP_CARD_SCHEMA: &str =
    "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json";
const A2A_VERSION: &str = "1.0";

/// `notes` is told of whatever the card cannot say.
pub(crate) fn card_of(entry: &Entry, domain: &Domain, notes: &mut Vec<String>) -> Value {
    let mut agent = entry.agent.clone();
    agent.version.get_or_insert_with(|| DEFAULT_VERSION.into());
    let Some(own) = &entry.card else { return new_card(agent, domain, notes) };

    let mut card = own.document.clone();
    let is_signed = !card["signatures"].is_null();
    let is_changed = (&own.agent.endpoints, &own.agent.description, &own.agent.version)
        != (&entry.agent.endpoints, &entry.agent.description, &entry.agent.version);
    if is_signed && !is_changed {
        return card;
    }
    if is_signed {
        notes.push(format!(
            "{}: the manifest changes its card, so the card's own signatures are left out",
            agent.name
        ));
    }
    let made = made_card(&agent, &agent.endpoints);
    let (replaced, removed): (&[&str], &[&str]) = match agent.protocol {
        Protocol::A2a => (
            &[
                "description",
                "version",
                "supportedInterfaces",
                "url",
                "preferredTransport",
                "protocolVersion",
            ],
            &["additionalInterfaces", "signatures"],
        ),
        Protocol::Mcp => (&["description", "version"], &["signatures"]),
        _ => (&[], &[]),
    };
    for field in replaced {
        card[field] = made[field].clone();
    }
    if let Some(fields) = card.as_object_mut() {
        fields.retain(|name, _| !removed.contains(&name.as_str()));
    }
    if own.agent.endpoints != agent.endpoints {
        match agent.protocol {
            Protocol::Mcp => {
                card["remotes"] = with_settings_of(&card["remotes"][0], &made["remotes"])
            }
            Protocol::OpenApi => set_servers(&mut card, &made, &entry.urls()),
            _ => {}
        }
    }
    card
}

fn new_card(mut agent: Agent, domain: &Domain, notes: &mut Vec<String>) -> Value {
    if agent.protocol == Protocol::A2a {
        for endpoint in &mut agent.endpoints {
            endpoint.protocol_version = Some(A2A_VERSION.into());
        }
    }
    let mut card = made_card(&agent, &agent.endpoints);
    let auth = agent.auth.first().map(|kind| kind.as_str()).filter(|kind| *kind != "none");
    match (&agent.protocol, auth) {
        (Protocol::Mcp, _) => {
            let namespace: Vec<_> = domain.as_str().rsplit('.').collect();
            card["$schema"] = MCP_CARD_SCHEMA.into();
            card["name"] = format!("{}/{}", namespace.join("."), agent.name).into();
            if let Some(kind) = auth {
                card["authentication"] = json!({"required": true, "schemes": [kind]});
            }
        }
        (Protocol::A2a, Some(kind @ ("bearer" | "basic"))) => {
            require_scheme(&mut card, kind, json!({"httpAuthSecurityScheme": {"scheme": kind}}));
        }
        (Protocol::A2a, Some(kind @ "mtls")) => {
            // A signature covers no empty object.
            let scheme = json!({"mtlsSecurityScheme": {"description": "A client certificate"}});
            require_scheme(&mut card, kind, scheme);
        }
        (Protocol::A2a, Some(kind)) => notes.push(format!(
            "{}: its A2A card does not mention {kind}, which needs details; give a card of your own",
            agent.name
        )),
        (Protocol::A2a, None) => {}
        _ => notes.push(format!(
            "{}: its OpenAPI description has no operations; name the real one with `openapi`",
            agent.name
        )),
    }
    card
}

fn require_scheme(card: &mut Value, name: &str, scheme: Value) {
    card["securitySchemes"] = json!({ name: scheme });
    card["securityRequirements"] = json!([{"schemes": {name: {}}}]);
}

/// `remotes`, each with the headers and other settings of `model`.
fn with_settings_of(model: &Value, remotes: &Value) -> Value {
    let complete = |remote: &Value| {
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
