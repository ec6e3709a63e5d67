//! One agent of a manifest, completed from its card if it has one.

use std::collections::BTreeSet;

use agent_locus_core::{Agent, Endpoint, Protocol};
use agent_locus_search::inspect;
use agent_locus_search::support::dns_aid::is_agent_name;
use agent_locus_search::support::whole_document;
use serde_json::Value;
use url::Url;

use super::file::{Source, Text, WrittenAgent};
use super::is_host_name;
use crate::Error;

/// As many SVCB records as clients read at one name.
const MAX_ENDPOINTS: usize = 16;
const MAX_URL_BYTES: usize = 1024;
const MAX_REALM_BYTES: usize = 63;
const MAX_LABEL_BYTES: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const AUTH_KINDS: [&str; 6] = ["none", "bearer", "apikey", "basic", "oauth2", "mtls"];

pub(crate) struct Entry {
    /// Where its name is in the manifest.
    pub(crate) offset: usize,
    /// At least one of its endpoints has a [URL that can be published](url_of).
    pub(crate) agent: Agent,
    pub(crate) card: Option<Card>,
    /// Whether the manifest has `capabilities` for it, be they an empty list.
    lists_capabilities: bool,
}

/// An existing A2A card, MCP card or OpenAPI description.
pub(crate) struct Card {
    pub(crate) document: Value,
    /// What it declares.
    pub(crate) agent: Agent,
}

impl Entry {
    pub(super) fn read(written: &WrittenAgent, source: &Source) -> Result<Self, Error> {
        let checked = |value: &Text, check: fn(&str) -> Result<String, String>| {
            check(value.get_ref().trim()).map_err(|reason| source.mistake(value, reason))
        };
        let optional = |value: &Option<Text>, check| {
            value.as_ref().map(|it| checked(it, check).map(Into::into)).transpose()
        };
        let protocol = checked(&written.protocol, protocol)?.as_str().into();
        let mut agent = Agent::new(checked(&written.name, name)?, protocol, []);
        for written in &written.endpoints {
            let endpoint = Endpoint::new(checked(written, endpoint)?);
            if agent.endpoints.contains(&endpoint) {
                return Err(source.mistake(written, "this endpoint is given twice"));
            }
            if agent.endpoints.len() == MAX_ENDPOINTS {
                return Err(
                    source.mistake(written, format!("clients read only {MAX_ENDPOINTS} endpoints"))
                );
            }
            agent.endpoints.push(endpoint);
        }
        for capability in written.capabilities.iter().flatten() {
            agent.capabilities.push(checked(capability, label)?.into());
        }
        agent.description = optional(&written.description, description)?;
        agent.version = optional(&written.version, label)?;
        agent.realm = optional(&written.realm, realm)?;
        agent.jurisdiction = optional(&written.jurisdiction, label)?;
        agent.policy = optional(&written.policy, policy)?;
        agent.auth.extend(optional(&written.auth, auth)?);

        let offset = written.name.span().start;
        let lists_capabilities = written.capabilities.is_some();
        let mut entry = Self { offset, agent, card: None, lists_capabilities };
        if let Some(value) = &written.card {
            let (path, bytes) = source.file_named(value)?;
            let unusable = |why| source.mistake(value, format!("{}: {why}", path.display()));
            entry.adopt(&bytes).map_err(unusable)?;
        }
        if entry.urls().is_empty() {
            let reason = "this agent needs endpoints, such as [\"https://agents.example.com/mcp\"]";
            return Err(source.mistake(&written.name, reason));
        }
        Ok(entry)
    }

    /// Takes whatever the manifest leaves out from the card in `bytes`.
    pub(crate) fn adopt(&mut self, bytes: &[u8]) -> Result<(), String> {
        let card = Card::read(bytes, &self.agent.protocol)?;
        let agent = &mut self.agent;
        let given = BTreeSet::from_iter(&agent.capabilities);
        let declared = BTreeSet::from_iter(&card.agent.capabilities);
        if !given.is_empty() && !declared.is_empty() && given != declared {
            return Err("it lists other capabilities; leave them out of the manifest".into());
        }
        if !declared.is_empty() {
            agent.capabilities.clone_from(&card.agent.capabilities);
        }
        if agent.auth.is_empty() {
            agent.auth.clone_from(&card.agent.auth);
        }
        let is_declared = |kind| card.agent.auth.is_empty() || card.agent.auth.contains(kind);
        if !agent.auth.iter().all(is_declared) {
            return Err("it asks for another kind of auth; leave that out of the manifest".into());
        }
        agent.description = agent.description.take().or(card.agent.description.clone());
        agent.version = agent.version.take().or(card.agent.version.clone());
        agent.endpoints = if agent.endpoints.is_empty() {
            card.own_endpoints()
        } else {
            agent.endpoints.iter().flat_map(|endpoint| card.endpoints_at(&endpoint.url)).collect()
        };
        self.card = Some(card);
        Ok(())
    }

    /// Whether nothing has said yet what it offers.
    pub(crate) fn lacks_capabilities(&self) -> bool {
        self.agent.capabilities.is_empty() && !self.lists_capabilities
    }

    /// The addresses that its DNS records name, each once.
    pub(crate) fn urls(&self) -> Vec<Url> {
        let mut urls = Vec::new();
        for url in self.agent.endpoints.iter().filter_map(|it| url_of(&it.url).ok()) {
            if !urls.contains(&url) && urls.len() < MAX_ENDPOINTS {
                urls.push(url);
            }
        }
        urls
    }
}

impl Card {
    fn read(bytes: &[u8], protocol: &Protocol) -> Result<Self, String> {
        let found = inspect(bytes, None);
        let fault = found.problems.first().map_or("it declares no agent", |it| &it.message);
        let [agent] = found.agents.as_slice() else {
            return Err(
                if found.agents.is_empty() { fault } else { "it declares several agents" }.into()
            );
        };
        if found.is_partial() {
            return Err(format!("it has to be complete in itself: {fault}"));
        }
        if agent.protocol != *protocol {
            return Err(format!("it is for {}, and the agent speaks {protocol}", agent.protocol));
        }
        let document = whole_document(bytes).map_err(|problem| problem.message)?;
        let is_api = *protocol == Protocol::OpenApi;
        if (is_api && !document["info"].is_object()) || (!is_api && document["name"].is_null()) {
            return Err(
                "it needs a `name` at its top level, or an `info` if it is an OpenAPI description"
                    .into(),
            );
        }
        Ok(Self { document, agent: agent.clone() })
    }

    /// Those that are public. An API's further servers are no replicas: one is often a sandbox.
    fn own_endpoints(&self) -> Vec<Endpoint> {
        let most = if self.agent.protocol == Protocol::OpenApi { 1 } else { usize::MAX };
        self.agent.endpoints.iter().take(most).filter(|it| is_public(it)).cloned().collect()
    }

    /// Its own endpoints at `url`, or else one there with the binding and version of its first.
    fn endpoints_at(&self, url: &str) -> Vec<Endpoint> {
        let own: Vec<_> = self.agent.endpoints.iter().filter(|it| it.is_at(url)).cloned().collect();
        if !own.is_empty() {
            return own;
        }
        let mut endpoint =
            self.agent.endpoints.first().cloned().unwrap_or_else(|| Endpoint::new(url));
        endpoint.url = url.into();
        vec![endpoint]
    }
}

/// The URL, if every convention can publish it.
fn url_of(written: &str) -> Result<Url, &'static str> {
    let url = Url::parse(written).ok().filter(|url| url.scheme() == "https");
    let url = url.ok_or("an endpoint must be an https URL")?;
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err("an endpoint is public, so it may have no user, password, query or fragment");
    }
    if !url.domain().is_some_and(is_host_name) {
        return Err("an endpoint's host must be a DNS name such as agents.example.com");
    }
    // TXT records have no escape for the first two, and the last would read as another host.
    if url.path().contains(';') || url.path().ends_with(',') || url.path().starts_with("//") {
        return Err(
            "an endpoint's path may not have a semicolon, end with a comma or begin with //",
        );
    }
    if url.as_str().len() > MAX_URL_BYTES {
        return Err("an endpoint may have at most 1,024 bytes");
    }
    Ok(url)
}

/// Whether it would be a [URL that can be published](url_of), were it not for gRPC or WebSockets.
fn is_public(endpoint: &Endpoint) -> bool {
    match endpoint.url.split_once("://") {
        Some(("https" | "wss" | "grpc" | "grpcs", rest)) => {
            url_of(&format!("https://{rest}")).is_ok()
        }
        Some(_) => false,
        None => url_of(&format!("https://{}", endpoint.url)).is_ok(),
    }
}

fn require(holds: bool, text: &str, otherwise: &str) -> Result<String, String> {
    if holds { Ok(text.into()) } else { Err(otherwise.into()) }
}

fn name(text: &str) -> Result<String, String> {
    let otherwise =
        "name must be one DNS label: up to 63 lower-case letters, digits and inner hyphens";
    require(is_agent_name(text), text, otherwise)
}

fn protocol(text: &str) -> Result<String, String> {
    let text = text.to_ascii_lowercase();
    require(
        matches!(&*text, "mcp" | "a2a" | "openapi"),
        &text,
        "protocol must be mcp, a2a or openapi",
    )
}

fn endpoint(text: &str) -> Result<String, String> {
    Ok(url_of(text)?.into())
}

fn label(text: &str) -> Result<String, String> {
    require((1..=MAX_LABEL_BYTES).contains(&text.len()), text, "this must have from 1 to 256 bytes")
}

fn description(text: &str) -> Result<String, String> {
    let holds = (1..=MAX_DESCRIPTION_BYTES).contains(&text.len());
    require(holds, text, "description must have from 1 to 4,096 bytes")
}

fn realm(text: &str) -> Result<String, String> {
    let holds = (1..=MAX_REALM_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require(holds, text, "realm must be up to 63 letters, digits, hyphens and underscores")
}

fn policy(text: &str) -> Result<String, String> {
    let holds = Url::parse(text).is_ok()
        && text.len() <= MAX_URL_BYTES
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    require(holds, text, "policy must be a URI in ASCII, such as https://example.com/policy")
}

fn auth(text: &str) -> Result<String, String> {
    let text = text.to_ascii_lowercase();
    require(
        AUTH_KINDS.contains(&&*text),
        &text,
        &format!("auth must be one of {}", AUTH_KINDS.join(", ")),
    )
}
