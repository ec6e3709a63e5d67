//! An agent's card, with routes in place of its addresses.

use agent_locus_cache::Skill;
use agent_locus_core::{Agent, Binding, Endpoint};
use agent_locus_search::support::made_a2a_card;
use bytes::Bytes;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, Uri};
use reqwest::Url;
use serde_json::{Map, Value};

use crate::Locus;
use crate::router::call::call_for_router;
use crate::router::incoming::read_ahead;
use crate::router::request::RoutedRequest;
use crate::router::rest::Rest;
use crate::router::{Body, HOST, Route, headers};

const CARD_PATH: &str = "/.well-known/agent-card.json";
const OLD_CARD_PATH: &str = "/.well-known/agent.json";
/// The lists of interfaces in versions 1.0 and 0.3, with the spellings that protobuf's JSON allows.
const INTERFACE_LISTS: [&str; 4] = [
    "supportedInterfaces",
    "supported_interfaces",
    "additionalInterfaces",
    "additional_interfaces",
];
const BINDING_KEYS: [&str; 5] = [
    "protocolBinding",
    "protocol_binding",
    "preferredTransport",
    "preferred_transport",
    "transport",
];

type Card = Map<String, Value>;

pub(in crate::router) fn asks_for_card(request: &RoutedRequest, skill: &Skill) -> bool {
    matches!(request.rest.path(), CARD_PATH | OLD_CARD_PATH)
        && request.method == Method::GET
        && skill.agent().protocol == agent_locus_core::Protocol::A2a
}

/// The origin at which the caller reaches the router.
pub(in crate::router) fn origin(uri: &Uri, host: Option<&HeaderValue>) -> String {
    let named = host.and_then(|host| host.to_str().ok());
    let authority = uri.authority().map(|it| it.as_str()).or(named).unwrap_or(HOST);
    format!("{}://{authority}", uri.scheme_str().unwrap_or("http"))
}

/// The card that discovery has read, or else the one that the agent serves, or else one made from
/// what is known.
pub(in crate::router) async fn card(
    locus: &Locus,
    request: &RoutedRequest,
    skill: &Skill,
    origin: &str,
) -> Response<Body> {
    let agent = listed_agent(locus, skill).await.unwrap_or_else(|| skill.agent().clone());
    let routes = Routes { route: &request.known.route, origin, skill, agent: &agent };
    let document = agent.document.as_ref().and_then(|it| it.body.as_ref());
    let document = document.and_then(|body| serde_json::from_slice(body).ok());
    let mut card =
        document.as_ref().and_then(|it| find(it, &agent)).and_then(|it| routes.put_in(it));
    for rest in [Rest::beneath_endpoint(CARD_PATH), Rest::from_root(CARD_PATH)] {
        if card.is_none() {
            card = served(locus, request, rest, skill).await.and_then(|it| routes.put_in(&it));
        }
    }
    let card = card.map_or_else(|| routes.made_card(), Value::Object);

    let mut response = Response::new(Body::whole(card.to_string()));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    if let Some(endpoint) = skill.endpoint().parsed() {
        headers::name_endpoint(headers, &endpoint, &request.known.secrets, 1);
    }
    response
}

/// The skill's agent as its source lists it: with all its bindings, and its document's bytes.
async fn listed_agent(locus: &Locus, skill: &Skill) -> Option<Agent> {
    let source = skill.agent().sources.first()?.clone();
    let query = crate::Query::from(skill.query().target().clone()).name(&skill.agent().name);
    let found = locus.discover(&query.source(source)).await.ok()?;
    let agent = found.agents.iter().find(|agent| agent.id == skill.agent_id())?;
    Some(Agent::clone(agent))
}

/// The card of `agent` in a document, which may wrap it or list it among others.
fn find<'d>(document: &'d Value, agent: &Agent) -> Option<&'d Card> {
    let is_its_own = |card: &&Card| {
        let has_tenant = |it: &Card| it.get("tenant").and_then(Value::as_str) == agent.tenant();
        card.get("name").and_then(Value::as_str).map(str::trim) == Some(&agent.name)
            && (agent.tenant().is_none() || interfaces(card).any(has_tenant))
    };
    match document {
        Value::Object(card) if is_card(card) => Some(card).filter(is_its_own),
        Value::Object(fields) => fields.values().find_map(|inner| find(inner, agent)),
        Value::Array(items) => items.iter().find_map(|inner| find(inner, agent)),
        _ => None,
    }
}

fn is_card(object: &Card) -> bool {
    object.get("capabilities").is_some_and(Value::is_object) && interfaces(object).next().is_some()
}

/// The card at `rest`, if one of its interfaces has the path of the skill's endpoint. A host may have
/// other agents, and a replica's card may name the address of a load balancer.
async fn served(locus: &Locus, asked: &RoutedRequest, rest: Rest, skill: &Skill) -> Option<Card> {
    let mut request = asked.derived(Method::GET, rest, Bytes::new());
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    request.headers.remove(http::header::IF_NONE_MATCH);
    request.headers.remove(http::header::IF_MODIFIED_SINCE);
    let mut response = call_for_router(locus, request).await?.response;
    let card: Card =
        read_ahead(&mut response, |it| serde_json::from_slice(it).ok()).await.ok()??;
    let is_its_own = is_card(&card) && interfaces(&card).any(|it| rest_to(it, skill).is_some());
    is_its_own.then_some(card)
}

/// The objects that give an address: in version 0.3, the card itself is one.
fn interfaces(card: &Card) -> impl Iterator<Item = &Card> {
    let lists = INTERFACE_LISTS.iter().filter_map(|name| card.get(*name)?.as_array());
    let listed = lists.flatten().filter_map(Value::as_object);
    listed.chain([card]).filter(|it| it.get("url").is_some_and(Value::is_string))
}

fn binding_of(interface: &Card) -> Binding {
    let written = BINDING_KEYS.iter().find_map(|key| interface.get(*key)?.as_str());
    written.map_or(Binding::JSON_RPC, Binding::from)
}

/// The path from the skill's endpoint to `interface`, if that is at or beneath it.
fn rest_to(interface: &Card, skill: &Skill) -> Option<String> {
    let endpoint = skill.endpoint().parsed()?;
    let url: Url = endpoint.join(interface.get("url")?.as_str()?).ok()?;
    Rest::between(&endpoint, &url).map(str::to_owned)
}

/// The routes to one agent's interfaces.
struct Routes<'a> {
    route: &'a Route,
    origin: &'a str,
    skill: &'a Skill,
    agent: &'a Agent,
}

impl Routes<'_> {
    /// `card` with a route for each interface, and without those that have none. `None` if none is left.
    fn put_in(&self, card: &Card) -> Option<Card> {
        let mut routed = card.clone();
        // They would no longer match.
        routed.remove("signatures");
        for name in INTERFACE_LISTS {
            if let Some(Value::Array(list)) = routed.get_mut(name) {
                list.retain_mut(|item| {
                    let url = item.as_object().and_then(|interface| self.url_of(interface, card));
                    url.map(|url| item["url"] = url.into()).is_some()
                });
            }
        }
        if card.contains_key("url") {
            routed.remove("url");
            let (url, binding) = match self.url_of(card, card) {
                Some(url) => (url.into(), binding_of(card)),
                None => interfaces(&routed).next().map(|it| (it["url"].clone(), binding_of(it)))?,
            };
            routed.insert("url".into(), url);
            if binding != binding_of(card) {
                routed.insert("preferredTransport".into(), binding.as_str().into());
            }
        }
        let has_interface = interfaces(&routed).next().is_some();
        has_interface.then_some(routed)
    }

    fn url_of(&self, interface: &Card, card: &Card) -> Option<String> {
        let binding = binding_of(interface);
        if binding != Binding::JSON_RPC && binding != Binding::HTTP_JSON {
            return None;
        }
        let own = format!("{}{}", self.origin, self.route);
        let url = interface.get("url")?.as_str()?;
        let is_it = |it: &Endpoint| it.is_at(url) && it.binding.as_ref() == Some(&binding);
        if self.agent.endpoints.iter().any(is_it) {
            if self.skill.endpoint().binding.as_ref() == Some(&binding) {
                return Some(own);
            }
            let query = self.route.query.clone().name(&self.agent.name).binding(binding);
            return Some(format!(
                "{}{}",
                self.origin,
                Route::from(query).balance(self.route.balance)
            ));
        }
        // The endpoint comes from DNS or the operator. If it is above no interface, it is the first.
        if interfaces(card).all(|it| rest_to(it, self.skill).is_none()) {
            return (interfaces(card).next().map(binding_of) == Some(binding)).then_some(own);
        }
        Some(own + &rest_to(interface, self.skill)?)
    }

    fn made_card(&self) -> Value {
        let mut endpoint = self.skill.endpoint().clone();
        endpoint.url = format!("{}{}", self.origin, self.route);
        made_a2a_card(self.agent, &[endpoint])
    }
}
