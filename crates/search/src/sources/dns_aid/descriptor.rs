//! A capability descriptor, which may well be a card or an OpenAPI description.

use std::collections::HashSet;

use agent_locus_core::{Agent, Endpoint, Problem, ProblemKind, Protocol, Tool, without_secrets};
use agent_locus_net::parse::budget::Budget;
use serde_json::Value;
use url::Url;

use super::names::any_protocol;
use crate::sources::a2a::{card, skills};
use crate::sources::common::address::has_word;
use crate::sources::common::json::{self, labels, list, members, string, text};
use crate::sources::common::oauth;
use crate::sources::common::profile::Profile;
use crate::sources::common::{auth, signaling};
use crate::sources::documents::Format;
use crate::sources::documents::content::{self, Content, Wanted};
use crate::sources::{distinct, malformed, mcp_card};

/// Any number of records may name one descriptor, and each gets a copy of what it says.
const MAX_CARD_ENDPOINTS: usize = 16;
const MAX_URL_BYTES: usize = 2048;

pub(super) struct Descriptor {
    pub(super) profile: Profile,
    /// Why it lacks capabilities that the document has.
    pub(super) omission: Option<Problem>,
    paths: Vec<(Protocol, String)>,
    /// Its endpoints for each protocol that it can be read as a card of.
    cards: Vec<(Protocol, Vec<Endpoint>)>,
}

impl Descriptor {
    pub(super) fn read(bytes: &[u8], base: &Url, budget: &Budget) -> Result<Self, Problem> {
        let json = match json::parse_within(bytes, budget) {
            Ok(json) if json["openapi"].is_null() && json["swagger"].is_null() => json,
            Ok(json) => {
                return Ok(
                    Self::of_api(bytes, base, budget).unwrap_or_else(|| Self::of(&json, base))
                );
            }
            Err(problem) => return Self::of_api(bytes, base, budget).ok_or(problem),
        };
        if !json.is_object() {
            return Err(Problem::new(ProblemKind::NotAnAgent, "it is not a JSON object"));
        }
        Ok(Self::of(&json, base))
    }

    fn of(json: &Value, base: &Url) -> Self {
        let capabilities = distinct(labels(list(json, "capabilities"), &["name", "id"]));
        let one = |name| text(json, &[name]).map(Into::into);
        let profile = Profile {
            capabilities: if capabilities.is_empty() {
                card::skill_ids(json)
            } else {
                capabilities
            },
            tools: vec![(Protocol::A2a, skills::declared_in(json))],
            tags: distinct(labels(list(json, "useCases"), &[]).chain(card::skill_tags(json))),
            auth: auth::declared_in(json),
            oauth: oauth::declared_in(json),
            description: one("description"),
            version: one("version"),
            category: one("category"),
            jurisdiction: one("jurisdiction"),
            honored_selectors: signaling::honored_selectors(json),
        };
        let paths = members(&json["endpoints"]).filter_map(|(token, path)| {
            let path = string(path).filter(|path| path.len() <= MAX_URL_BYTES)?;
            Some((any_protocol(token)?, path.to_owned()))
        });
        let paths = paths.take(MAX_CARD_ENDPOINTS).collect();
        let mut descriptor = Self { profile, omission: None, paths, cards: Vec::new() };
        if let Ok(agent) = card::read(json, Some(base)) {
            descriptor.add_card(Protocol::A2a, agent.endpoints);
        }
        // Much JSON has a name and a URL, so something has to say that it is a server card.
        let is_for_mcp = mcp_card::card::is_marked(json)
            || text(json, &["endpoint"]).is_some()
            || has_word(base.path(), "mcp");
        if is_for_mcp
            && !card::is_marked(json)
            && let Ok(found) = mcp_card::card::read_all(json, Some(base))
            && let Ok([server]) = <[Agent; 1]>::try_from(found.agents)
        {
            descriptor.add(server);
        }
        descriptor
    }

    fn of_api(bytes: &[u8], base: &Url, budget: &Budget) -> Option<Self> {
        let parsed = content::read(bytes, Some(base), Wanted::exactly(Format::OpenApi), budget);
        let Ok(Content::Agents(mut found, _)) = parsed.ok()??.offline() else { return None };
        let mut api = found.agents.pop()?;
        // Only the record chooses the host, so an operation with servers of its own is not offered.
        api.capabilities.retain(|it| api.capability_endpoints.iter().all(|(other, _)| other != it));
        if !api.capability_endpoints.is_empty() {
            let offered: HashSet<_> = api.capabilities.iter().collect();
            let tools = api.tools.iter().filter(|tool| offered.contains(&tool.name));
            api.tools = tools.map(|tool| Tool::clone(tool)).collect();
        }
        let mut descriptor = Self {
            profile: Profile::default(),
            omission: found.omission,
            paths: Vec::new(),
            cards: Vec::new(),
        };
        descriptor.add(api);
        Some(descriptor)
    }

    /// Takes the endpoints of `agent`, and whatever else the descriptor's own fields have not said.
    fn add(&mut self, mut agent: Agent) {
        let profile = &mut self.profile;
        for (known, offered) in [
            (&mut profile.capabilities, &mut agent.capabilities),
            (&mut profile.tags, &mut agent.tags),
            (&mut profile.auth, &mut agent.auth),
        ] {
            if known.is_empty() {
                std::mem::swap(known, offered);
            }
        }
        profile.tools.push((agent.protocol.clone(), agent.tools));
        profile.oauth = profile.oauth.take().or(agent.oauth);
        profile.description = profile.description.take().or(agent.description);
        profile.version = agent.version.or(profile.version.take());
        self.add_card(agent.protocol, agent.endpoints);
    }

    fn add_card(&mut self, protocol: Protocol, mut endpoints: Vec<Endpoint>) {
        endpoints.retain(|it| it.url.len() <= MAX_URL_BYTES);
        endpoints.truncate(MAX_CARD_ENDPOINTS);
        if !endpoints.is_empty() {
            self.cards.push((protocol, endpoints));
        }
    }

    /// Its endpoints, if it is a card for `protocol`.
    pub(super) fn card_for(&self, protocol: &Protocol) -> Option<&[Endpoint]> {
        self.cards.iter().find(|(of, _)| of == protocol).map(|(_, endpoints)| &endpoints[..])
    }

    /// Whether it says where an agent with `protocol` is called.
    pub(super) fn locates(&self, protocol: &Protocol) -> bool {
        self.card_for(protocol).is_some() || self.paths.iter().any(|(of, _)| of == protocol)
    }

    /// Whether it gives neither a capability nor an endpoint.
    pub(super) fn is_blank(&self) -> bool {
        self.profile.capabilities.is_empty() && self.paths.is_empty() && self.cards.is_empty()
    }

    /// Where on the origin of `bare` to call. Only the DNS record can choose the host and port.
    pub(super) fn refine(
        &self,
        bare: &Endpoint,
        protocol: &Protocol,
    ) -> Result<Vec<Endpoint>, Problem> {
        let origin = bare.parsed().ok_or_else(|| malformed("the record's target is not a host"))?;
        let is_here = |url: &Url| url.origin() == origin.origin();

        let path = self.paths.iter().find(|(of, _)| of == protocol).map(|(_, path)| path);
        let leads_away =
            |what: String| malformed(format!("{what} is ignored: it leads away from {}", bare.url));

        // An A2A card says more than a path can: each endpoint's binding and tenant.
        let of_card = self.card_for(protocol).unwrap_or_default();
        let here = of_card.iter().filter(|it| it.parsed().as_ref().is_some_and(is_here));
        let here: Vec<_> = here.cloned().collect();
        if !here.is_empty() && (path.is_none() || *protocol == Protocol::A2a) {
            return Ok(here);
        }
        let mut endpoint = bare.clone();
        if let Some(path) = path {
            let url = origin.join(path).ok().filter(is_here);
            endpoint.url = url.ok_or_else(|| leads_away(format!("endpoints.{protocol}")))?.into();
        } else if let Some(elsewhere) = of_card.first() {
            return Err(leads_away(format!("the endpoint {}", without_secrets(&elsewhere.url))));
        }
        Ok(vec![endpoint])
    }
}
