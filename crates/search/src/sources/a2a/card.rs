//! A2A agent cards, from 0.1 to 1.0, and as they are really written. A card is read by its shape.

use agent_locus_core::{Agent, Binding, Endpoint, Problem, ProblemKind, Protocol, without_secrets};
use serde_json::Value;
use smol_str::SmolStr;
use url::Url;

use super::signature::SignedCard;
use crate::sources::common::inspection::{MAX_CAPABILITIES, MAX_ENDPOINTS, unique};
use crate::sources::common::json::{field, labels, list, members, named_items, one_or_many};
use crate::sources::common::json::{scalar, string, text};
use crate::sources::common::{auth, oauth, signaling};
use crate::sources::{Inspection, distinct, malformed, read_list};

const MAX_VERSION_BYTES: usize = 64;
const BINDING_KEYS: &[&str] = &["protocolBinding", "transport"];
const TOO_BARE: &str = "it has a name and a URL, but no skills or other field of a card";

/// Whether it has a field that only A2A's cards have.
pub(in crate::sources) fn is_marked(document: &Value) -> bool {
    let marks = ["skills", "supportedInterfaces", "preferredTransport", "defaultInputModes"];
    marks.iter().any(|mark| !field(document, mark).is_null())
}

/// Whether it is a card by its own content. Much other JSON has a name and a URL, and a site's or a
/// person's summary may also list capabilities or skills as plain words.
pub(in crate::sources) fn is_evident(entry: &Value) -> bool {
    let marks = [
        "agentCard",
        "supportedInterfaces",
        "additionalInterfaces",
        "preferredTransport",
        "defaultInputModes",
        "securitySchemes",
        "signatures",
    ];
    let has = |holder, name| !field(holder, name).is_null();
    let skills = list(entry, "skills");
    let are_plain_words = !skills.is_empty() && skills.iter().all(Value::is_string);
    let capabilities = &entry["capabilities"];
    marks.into_iter().any(|mark| has(entry, mark))
        || (has(entry, "skills") && !are_plain_words)
        || has(capabilities, "streaming")
        || has(capabilities, "pushNotifications")
        || (has(entry, "endpoint") && lists_abilities(entry))
        // MCP's versions are dates.
        || text(entry, &["protocolVersion"]).is_some_and(|version| version.contains('.'))
        || text(entry, &["protocol"]).is_some_and(|it| it.eq_ignore_ascii_case("a2a"))
}

pub(in crate::sources) fn lists_abilities(entry: &Value) -> bool {
    !list(entry, "skills").is_empty() || !list(entry, "capabilities").is_empty()
}

/// The agents of a card or a list of cards: at least one. Their signatures are yet to be checked.
pub(crate) fn read_all(document: &Value, base: Option<&Url>) -> Result<Inspection, Problem> {
    read_document(document, base, true)
}

/// As [`read_all`]. A bare name and URL count only if `accepts_bare`, and never within a list.
pub(in crate::sources) fn read_document(
    document: &Value,
    base: Option<&Url>,
    accepts_bare: bool,
) -> Result<Inspection, Problem> {
    let in_list = |entry| {
        let found = read_one(entry, base)?;
        if is_evident(entry) || lists_abilities(entry) { Ok(found) } else { Err(TOO_BARE) }
    };
    let listed = || match (document, &document["agents"]) {
        (Value::Array(cards), _) | (_, Value::Array(cards)) => Some(read_list(cards, in_list)),
        (_, Value::Object(cards)) => Some(read_list(cards.values(), in_list)),
        _ => None,
    };
    let found = match read_one(document, base) {
        Ok(found) if is_evident(document) => Ok(found),
        // The name and URL are the site's own if it goes on to list its agents.
        Ok(found) => match listed() {
            Some(Ok(listed)) => Ok(listed),
            _ if accepts_bare => Ok(found),
            _ => Err(TOO_BARE),
        },
        Err(why) => listed().unwrap_or(Err(why)),
    };
    found.map_err(|why| Problem::new(ProblemKind::NotAnAgent, format!("not an A2A card: {why}")))
}

fn read_one(entry: &Value, base: Option<&Url>) -> Result<Inspection, &'static str> {
    let mut found = Inspection::default();
    let agent = agent_of(unwrapped(entry), base, &mut found)?;
    found.agents.push(agent);
    found.checks.pending.extend(SignedCard::of(unwrapped(entry), base).map(|it| (0, it.into())));
    Ok(found)
}

fn unwrapped(entry: &Value) -> &Value {
    Some(field(entry, "agentCard")).filter(|it| it.is_object()).unwrap_or(entry)
}

/// The agent of one card, or why it is none.
pub(crate) fn read(entry: &Value, base: Option<&Url>) -> Result<Agent, &'static str> {
    agent_of(unwrapped(entry), base, &mut Inspection::default())
}

/// `found` is told of whatever is skipped.
fn agent_of(
    card: &Value,
    base: Option<&Url>,
    found: &mut Inspection,
) -> Result<Agent, &'static str> {
    let name = text(card, &["name"]).ok_or("it has no name")?;
    let (dialect, mut endpoints) = endpoints(card, base).ok_or("it names no endpoint")?;
    for endpoint in endpoints.extract_if(.., |endpoint| is_card_address(&endpoint.url)) {
        let shown = without_secrets(&endpoint.url);
        found.note(malformed(format!("the endpoint {shown} is skipped: it is a card's address")));
    }
    if endpoints.is_empty() {
        return Err("its endpoint is the address of a card, not the place to call");
    }
    note_unreadable_items(card, found);

    let endpoints = found.limited("endpoints", MAX_ENDPOINTS, endpoints);
    let mut agent = Agent::new(name, Protocol::A2a, endpoints);
    let mut skills = named_items(&card["skills"], &["id", "name"]);
    if skills.is_empty() {
        // Properly an object of protocol flags, but some put their skills here.
        skills = labels(list(card, "capabilities"), &["name", "id"]).collect();
    }
    agent.capabilities = found.limited("skills", MAX_CAPABILITIES, skills);
    agent.tools = super::skills::declared_in(card);
    agent.tags = found.limited("tags", MAX_CAPABILITIES, skill_tags(card));
    agent.description = text(card, &["description"]).map(Into::into);
    agent.version = scalar(&card["version"]).map(Into::into);
    agent.auth = auth::declared_in(card);
    agent.oauth = oauth::declared_in(card);
    agent.dialect = Some(dialect.into());
    agent.honored_selectors = signaling::honored_selectors(card);
    Ok(agent)
}

fn note_unreadable_items(card: &Value, found: &mut Inspection) {
    for key in ["supportedInterfaces", "additionalInterfaces"] {
        for (index, interface) in list(card, key).iter().enumerate() {
            if address_in(interface).is_none() {
                found.note(malformed(format!("{key}[{index}] is skipped: it has no url")));
            }
        }
    }
    for (index, skill) in list(card, "skills").iter().enumerate() {
        if string(skill).or_else(|| text(skill, &["id", "name"])).is_none() {
            found.note(malformed(format!("skills[{index}] is skipped: it has no id or name")));
        }
    }
}

pub(in crate::sources) fn skill_ids(card: &Value) -> Vec<SmolStr> {
    distinct(named_items(&card["skills"], &["id", "name"]))
}

pub(in crate::sources) fn skill_tags(card: &Value) -> impl Iterator<Item = SmolStr> {
    let by_id = members(&card["skills"]).map(|(_, skill)| skill);
    let skills = list(card, "skills").iter().chain(by_id);
    skills.flat_map(|skill| labels(one_or_many(&skill["tags"]), &[]))
}

pub(in crate::sources) fn is_card_address(address: &str) -> bool {
    let path = address.split(['?', '#']).next().unwrap_or_default();
    path.ends_with("/agent-card.json") || path.ends_with("/.well-known/agent.json")
}

/// A URL, or an object that has one.
fn address_in(value: &Value) -> Option<&str> {
    text(value, &["url"]).or_else(|| string(value).filter(|it| it.contains(['/', ':'])))
}

/// The endpoints of the newest shape that has any, and that shape's name.
fn endpoints(card: &Value, base: Option<&Url>) -> Option<(&'static str, Vec<Endpoint>)> {
    let card_version = text(card, &["protocolVersion"]).map(major_minor);
    let endpoint = |address: &str, details: &Value, binding: &[&str]| {
        let mut endpoint = Endpoint::new(absolute(address, base));
        endpoint.binding = Some(text(details, binding).map_or(Binding::JSON_RPC, Into::into));
        endpoint.protocol_version =
            text(details, &["protocolVersion"]).map(major_minor).or_else(|| card_version.clone());
        endpoint.tenant = text(details, &["tenant"]).map(Into::into);
        endpoint
    };
    let interface = |it: &Value| Some(endpoint(address_in(it)?, it, BINDING_KEYS));
    let interfaces = |name| one_or_many(field(card, name)).iter().filter_map(interface);
    let main = |key| Some(endpoint(text(card, &[key])?, card, &["preferredTransport"]));
    let informal = || {
        let labelled = [&card["endpoint"], &card["endpoints"]["a2a"], &card["interfaces"]["a2a"]];
        main("endpoint").or_else(|| labelled.into_iter().find_map(interface))
    };
    // `interfaces` is no field of A2A, and may list other protocols too.
    let has_binding = |it: &&Value| {
        let standard = [Binding::JSON_RPC, Binding::HTTP_JSON, Binding::GRPC];
        text(it, BINDING_KEYS).is_some_and(|binding| standard.contains(&binding.into()))
    };
    let others = list(card, "interfaces").iter().filter(has_binding).filter_map(interface);

    let with_url = main("url").into_iter().chain(interfaces("additionalInterfaces"));
    [
        ("a2a-1.0", unique(interfaces("supportedInterfaces"))),
        (older_dialect(card, card_version.as_deref()), unique(with_url)),
        ("a2a-informal", unique(informal().into_iter().chain(others))),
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
    let version = &version[..version.floor_char_boundary(MAX_VERSION_BYTES)];
    version.match_indices('.').nth(1).map_or(version, |(at, _)| &version[..at]).into()
}

/// Only a path is taken to be relative: a gRPC address has no scheme either.
fn absolute(address: &str, base: Option<&Url>) -> String {
    base.filter(|_| address.starts_with(['/', '.']))
        .and_then(|base| base.join(address).ok())
        .map_or_else(|| address.to_owned(), Into::into)
}
