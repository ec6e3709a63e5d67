//! An agent as an ARD catalog entry.

use std::collections::BTreeMap;

use agent_locus::router::Route;
use agent_locus::{Agent, Digest, Hit, Locus, Protocol, Query, Target};
use agent_locus_core::QueryExt as _;
use agent_locus_search::support::is_configured_source;
use agent_locus_search::support::made_card;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use url::Url;

/// For an agent that has no domain name. An identifier needs one, and this one is nobody's.
const NO_PUBLISHER: &str = "locus.invalid";
const CARD_PATH: &str = "/.well-known/agent-card.json";

/// An agent or a registry, as ARD describes it. It has either `url` or `data`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    /// `urn:air:PUBLISHER:PROTOCOL:NAME-ID`
    identifier: String,
    display_name: String,
    /// The media type of its card.
    #[serde(rename = "type")]
    media_type: &'static str,
    /// The address of its card.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// A card that is made from what is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    capabilities: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// Its `protocol`, `realm` and `jurisdiction`, and the `locusTarget` at which it was found.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<&'static str, String>,
}

impl Entry {
    /// `origin` is this server's.
    pub(super) fn of(hit: &Hit, locus: &Locus, origin: &str) -> Self {
        let agent = &*hit.agent;
        let owner = hit.owner.as_ref().map(Query::target);
        let is_configured = agent.sources.iter().any(is_configured_source);
        // A query string that a registry lists is public. One that was given here may be a key.
        let is_listed =
            agent.sources.iter().all(|it| locus.registries().any(|own| own.id() == *it));
        let is_public =
            |url: &Url| (is_listed || url.query().is_none()) && !locus.keyed_urls().has_key(url);
        // A configured agent's id means nothing elsewhere.
        let public_owner =
            owner.filter(|it| !is_configured && it.url().is_some_and(|it| is_public(&it)));

        let mut url = card_url(hit).filter(is_public).map(String::from);
        if let Some(id) = owner.filter(|_| is_configured && url.is_none())
            && agent.protocol == Protocol::A2a
        {
            url = Some(format!("{origin}{}{CARD_PATH}", Route::from(Query::from(id.clone()))));
        }

        let is_found_by_name = hit.owner.as_ref().is_some_and(|it| it.wanted_name().is_some());
        let metadata = [
            ("protocol", Some(agent.protocol.to_string())),
            ("realm", agent.realm.as_deref().map(String::from)),
            ("jurisdiction", agent.jurisdiction.as_deref().map(String::from)),
            ("locusTarget", public_owner.filter(|_| is_found_by_name).map(Target::to_string)),
        ];
        let address = public_owner.and_then(Target::url);
        let address = address.or_else(|| agent.endpoints.first()?.parsed());
        // Names are not unique at a publisher.
        let name = format!("{}-{:.8}", agent.name, agent.id.to_string());
        Self {
            identifier: identifier(address.as_ref(), agent.protocol.as_str(), &name),
            display_name: agent.name.to_string(),
            media_type: media_type(&agent.protocol),
            data: url.is_none().then(|| inline_card(agent)),
            url,
            description: agent.description.as_deref().map(String::from),
            version: agent.version.as_deref().map(String::from),
            capabilities: agent.capabilities.iter().map(ToString::to_string).collect(),
            tags: agent.tags.iter().map(ToString::to_string).collect(),
            metadata: metadata.into_iter().filter_map(|(key, it)| Some((key, it?))).collect(),
        }
    }

    /// The registry that takes searches at `url`.
    pub(super) fn registry(url: Url) -> Self {
        let id = format!("{:.8}", Digest::of([url.as_str()]).to_string());
        Self {
            identifier: identifier(Some(&url), "registry", &id),
            display_name: url.authority().to_owned(),
            media_type: "application/ai-registry+json",
            url: Some(url.into()),
            data: None,
            description: None,
            version: None,
            capabilities: Vec::new(),
            tags: Vec::new(),
            metadata: BTreeMap::new(),
        }
    }

    pub(super) fn publisher(&self) -> Option<&str> {
        self.identifier.split(':').nth(2)
    }
}

/// Some clients refuse a whole page for one identifier whose publisher is not a plain domain name.
fn identifier(address: Option<&Url>, namespace: &str, name: &str) -> String {
    let is_label = |label: &str| {
        label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && label.trim_matches('-').len() == label.len()
            && (1..64).contains(&label.len())
    };
    let is_top_level =
        |label: &str| label.len() > 1 && label.bytes().all(|it| it.is_ascii_alphabetic());
    let is_plain = |domain: &&str| {
        domain.split('.').all(is_label)
            && domain.rsplit_once('.').is_some_and(|(_, last)| is_top_level(last))
    };
    let publisher = address.and_then(Url::domain).filter(is_plain).unwrap_or(NO_PUBLISHER);
    let segment = |text: &str| {
        text.replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '_'), "-")
    };
    format!("urn:air:{publisher}:{}:{}", segment(namespace), segment(name))
}

pub(super) fn media_type(protocol: &Protocol) -> &'static str {
    match protocol {
        Protocol::Mcp => "application/mcp-server-card+json",
        Protocol::A2a => "application/a2a-agent-card+json",
        Protocol::OpenApi => "application/vnd.oai.openapi+json",
        _ => "application/json",
    }
}

fn inline_card(agent: &Agent) -> Value {
    let remote: Vec<_> = agent.endpoints.iter().filter(|it| !it.is_local()).cloned().collect();
    made_card(agent, &remote)
}

/// Where the publisher has a card for it. An agent's document may also be a catalog or a descriptor.
fn card_url(hit: &Hit) -> Option<Url> {
    let agent = &hit.agent;
    let Some(document) = &agent.document else {
        // What a registry lists has no document. Its owner is its card, if the registry named one.
        let Target::Url(_) = hit.owner.as_ref()?.target() else { return None };
        let owner = hit.owner.as_ref()?.target().url()?;
        return (agent.endpoints.is_empty() || owner.path().ends_with(".json")).then_some(owner);
    };
    let is_card = matches!(agent.sources.first()?.as_str(), "a2a" | "mcp-card" | "openapi")
        || (agent.protocol == Protocol::A2a && document.url.ends_with(CARD_PATH));
    document.url.parse().ok().filter(|_| is_card)
}
