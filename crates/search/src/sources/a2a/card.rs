//! A2A agent cards, from 0.1 to 1.0, and as they are really written. A card is read by its shape.

use agent_locus_core::{Agent, Binding, Endpoint, Problem, ProblemKind, Protocol};
use serde_json::Value;
use smol_str::SmolStr;
use url::Url;

use super::signature::SignedCard;
use crate::sources::json::{field, labels, list, text};
use crate::sources::{Inspection, auth, distinct, read_list, signaling};

/// Whether it has a field that only A2A's cards have.
pub(in crate::sources) fn is_marked(document: &Value) -> bool {
    let marks = ["skills", "supportedInterfaces", "preferredTransport", "defaultInputModes"];
    marks.iter().any(|mark| !field(document, mark).is_null())
}

/// The agents of a card or a list of cards: at least one. Their signatures are yet to be checked.
pub(crate) fn read_all(document: &Value, base: Option<&Url>) -> Result<Inspection, Problem> {
    let one = |entry| {
        let mut found = Inspection::from(read(entry, base)?);
        found
            .checks
            .pending
            .extend(SignedCard::of(unwrapped(entry), base).map(|it| (0, it.into())));
        Ok(found)
    };
    let found = match (one(document), document, &document["agents"]) {
        (Ok(found), ..) => Ok(found),
        (_, Value::Array(cards), _) | (_, _, Value::Array(cards)) => read_list(cards, one),
        (_, _, Value::Object(cards)) => read_list(cards.values(), one),
        (Err(why), ..) => Err(why),
    };
    found.map_err(|why| Problem::new(ProblemKind::NotAnAgent, format!("not an A2A card: {why}")))
}

fn unwrapped(entry: &Value) -> &Value {
    Some(field(entry, "agentCard")).filter(|it| it.is_object()).unwrap_or(entry)
}

/// The agent of one card, or why it is none.
pub(crate) fn read(entry: &Value, base: Option<&Url>) -> Result<Agent, &'static str> {
    let card = unwrapped(entry);
    let name = text(card, &["name"]).ok_or("it has no name")?;
    let (dialect, endpoints) = endpoints(card, base).ok_or("it names no endpoint")?;

    let mut agent = Agent::new(name, Protocol::A2a, endpoints);
    agent.capabilities = skill_ids(card);
    if agent.capabilities.is_empty() {
        // Properly an object of protocol flags, but some put their skills here.
        agent.capabilities = distinct(labels(list(card, "capabilities"), &["name", "id"]));
    }
    agent.tags = distinct(skill_tags(card));
    agent.description = text(card, &["description"]).map(Into::into);
    agent.version = text(card, &["version"]).map(Into::into);
    agent.auth = auth::declared_in(card);
    agent.dialect = Some(dialect.into());
    agent.honored_selectors = signaling::honored_selectors(card);
    Ok(agent)
}

pub(in crate::sources) fn skill_ids(card: &Value) -> Vec<SmolStr> {
    distinct(labels(list(card, "skills"), &["id", "name"]))
}

pub(in crate::sources) fn skill_tags(card: &Value) -> impl Iterator<Item = SmolStr> {
    list(card, "skills").iter().flat_map(|skill| labels(list(skill, "tags"), &[]))
}

/// The endpoints of the newest shape that has any, and that shape's name.
fn endpoints(card: &Value, base: Option<&Url>) -> Option<(&'static str, Vec<Endpoint>)> {
    let card_version = text(card, &["protocolVersion"]).map(major_minor);
    let endpoint = |holder: &Value, address: &str, binding: &[&str]| {
        let mut endpoint = Endpoint::new(absolute(text(holder, &[address])?, base));
        endpoint.binding = Some(text(holder, binding).map_or(Binding::JSON_RPC, Into::into));
        endpoint.protocol_version =
            text(holder, &["protocolVersion"]).map(major_minor).or_else(|| card_version.clone());
        endpoint.tenant = text(holder, &["tenant"]).map(Into::into);
        Some(endpoint)
    };
    let interfaces = |name| {
        let read = |interface| endpoint(interface, "url", &["protocolBinding", "transport"]);
        list(card, name).iter().filter_map(read)
    };
    let main = |address| endpoint(card, address, &["preferredTransport"]);

    let with_url = main("url").into_iter().chain(interfaces("additionalInterfaces"));
    [
        ("a2a-1.0", distinct(interfaces("supportedInterfaces"))),
        (older_dialect(card, card_version.as_deref()), distinct(with_url)),
        ("a2a-informal", distinct(main("endpoint"))),
    ]
    .into_iter()
    .find(|(_, endpoints)| !endpoints.is_empty())
}

/// Cards before 0.2.5 state no version.
fn older_dialect(card: &Value, version: Option<&str>) -> &'static str {
    let has = |name| !field(card, name).is_null();
    match version {
        None if has("authentication") && !has("securitySchemes") => "a2a-0.1",
        None if has("signatures") => "a2a-0.3",
        Some("0.1") => "a2a-0.1",
        None | Some("0.2") => "a2a-0.2",
        Some(_) => "a2a-0.3",
    }
}

fn major_minor(version: &str) -> SmolStr {
    version.match_indices('.').nth(1).map_or(version, |(at, _)| &version[..at]).into()
}

/// Only a path is taken to be relative: a gRPC address has no scheme either.
fn absolute(address: &str, base: Option<&Url>) -> String {
    base.filter(|_| address.starts_with(['/', '.']))
        .and_then(|base| base.join(address).ok())
        .map_or_else(|| address.to_owned(), Into::into)
}
