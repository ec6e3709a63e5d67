//! An agent as the operator describes it.

use std::fmt;

use agent_locus_core::{AddressPolicy, Agent, Allowance, Binding, Digest, Domain, Endpoint};
use agent_locus_core::{Problem, ProblemKind, Protocol, Target, without_secrets};
use agent_locus_net::{Credential, Keyring, Prefix, SetupError};
use bytes::Bytes;
use smol_str::SmolStr;
use url::Url;

use super::card_in;
use crate::Inspection;
use crate::sources::a2a::card;
use crate::sources::common::inspection::unique;

/// An agent that is known without discovery. Its id is a target, which no DNS server ever hears.
///
/// ```
/// use agent_locus_core::Protocol;
/// use agent_locus_net::{Credential, Secret};
/// use agent_locus_search::ConfiguredAgent;
///
/// let replicas = ["https://10.0.1.7/mcp", "https://10.0.1.8/mcp"];
/// let drafts = ConfiguredAgent::new("drafts", Protocol::Mcp, replicas)?;
///
/// let ledger = ConfiguredAgent::at("ledger", "https://10.0.1.42/.well-known/agent-card.json")?
///     .target("corp.example".parse()?)
///     .credential(Credential::bearer(Secret::file("/run/secrets/ledger")));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ConfiguredAgent {
    id: Domain,
    /// What a client's `mcp.json` calls it, which may be any text.
    name: Option<SmolStr>,
    /// Such names as targets. Many with a slash in them read as URLs.
    aliases: Vec<Target>,
    why_unusable: Option<String>,
    is_over_sse: bool,
    pub(super) card: Option<Card>,
    target: Option<Domain>,
    /// `None` leaves them to the card.
    endpoints: Option<Vec<String>>,
    protocol: Option<Protocol>,
    realm: Option<SmolStr>,
    jurisdiction: Option<SmolStr>,
    credentials: Vec<Credential>,
}

#[derive(Clone)]
pub(super) enum Card {
    Inline(Bytes),
    At(Url),
}

impl ConfiguredAgent {
    /// An agent without a card, which speaks `protocol` at each of `endpoints`. The `id` is written
    /// like a domain name.
    pub fn new(
        id: &str,
        protocol: Protocol,
        endpoints: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, SetupError> {
        Ok(Self::named(id)?.protocol(protocol).endpoints(endpoints))
    }

    /// An agent without a card, for a front end that sets the rest key by key.
    #[doc(hidden)]
    pub fn named(id: &str) -> Result<Self, SetupError> {
        Self::with_card(id, None)
    }

    /// An MCP server that a client's `mcp.json` calls `name`. It has no endpoint yet.
    #[doc(hidden)]
    pub fn mcp_server(name: &str) -> Self {
        let unnamed = Self::with_id(Domain::id_for(name)).protocol(Protocol::Mcp);
        Self { name: Some(name.into()), aliases: name.parse().into_iter().collect(), ..unnamed }
    }

    /// Says that it is an MCP server on the old HTTP+SSE transport.
    #[doc(hidden)]
    pub fn over_sse(self) -> Self {
        Self { is_over_sse: true, ..self }
    }

    /// Keeps its id taken, so that whoever asks for it is told `reason`, and DNS hears nothing.
    #[doc(hidden)]
    pub fn unusable(self, reason: String) -> Self {
        Self { why_unusable: Some(reason), ..self }
    }

    /// The agent that `card` describes: an A2A card in JSON, or just a `name`, an `endpoint` and a
    /// list of `capabilities`. The `id` is written like a domain name.
    pub fn inline(id: &str, card: impl ToString) -> Result<Self, SetupError> {
        Self::with_card(id, Some(Card::Inline(card.to_string().into())))
    }

    /// The agent whose card is served at exactly `card_url`. The `id` is written like a domain name.
    pub fn at(id: &str, card_url: &str) -> Result<Self, SetupError> {
        let url = Url::parse(card_url).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
        let not_a_url = || invalid(id, "its card's address is not an https or http URL");
        Self::with_card(id, Some(Card::At(url.ok_or_else(not_a_url)?)))
    }

    /// Lists it for `domain` as well, ahead of what is published there.
    pub fn target(self, domain: Domain) -> Self {
        Self { target: Some(domain), ..self }
    }

    /// Calls it at `url`, whatever its card says.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        self.endpoints([url])
    }

    /// Calls it at one of `urls`, whatever its card says. They are replicas of equal priority.
    pub fn endpoints(self, urls: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { endpoints: Some(unique(urls.into_iter().map(Into::into))), ..self }
    }

    /// Says what it speaks, if that is not A2A.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol: Some(protocol), ..self }
    }

    /// Puts it in a realm, such as `prod`.
    pub fn realm(self, realm: &str) -> Self {
        Self { realm: Some(realm.into()), ..self }
    }

    /// Gives it a region tag, such as `eu`.
    pub fn jurisdiction(self, jurisdiction: &str) -> Self {
        Self { jurisdiction: Some(jurisdiction.into()), ..self }
    }

    /// Uses `credential` at the endpoints that are configured here, and around its card's URL.
    /// A fetched card cannot send it anywhere else.
    pub fn credential(mut self, credential: Credential) -> Self {
        self.credentials.push(credential);
        self
    }

    /// Its name as a target.
    pub fn id(&self) -> &Domain {
        &self.id
    }

    /// Of it and another with its id, the one to keep, if either is unusable. That one takes both names.
    #[doc(hidden)]
    pub fn merged_with(&self, other: &Self) -> Option<Self> {
        let kept = if other.why_unusable.is_some() {
            self
        } else {
            self.why_unusable.is_some().then_some(other)?
        };
        Some(Self { aliases: [&self.aliases[..], &other.aliases].concat(), ..kept.clone() })
    }

    /// See [`unusable`](Self::unusable).
    #[doc(hidden)]
    pub fn why_unusable(&self) -> Option<&str> {
        self.why_unusable.as_deref()
    }

    /// Finds what is wrong with it, as far as that can be told without the network.
    pub fn check(&self) -> Result<(), SetupError> {
        if self.why_unusable.is_some() {
            return Ok(());
        }
        if self.card.is_none() && (self.protocol.is_none() || self.endpoints.is_none()) {
            return Err(invalid(self.id.as_str(), "it needs a card, or a protocol and endpoints"));
        }
        if self.endpoints.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid(self.id.as_str(), "its list of endpoints is empty"));
        }
        let policy: AddressPolicy = self.allowances().collect();
        let usable = || {
            if let Some(url) = self.card_url() {
                policy.check_url(url)?;
            }
            self.own_endpoints()?.iter().try_for_each(|endpoint| policy.check_endpoint(endpoint))
        };
        usable().map_err(|problem| invalid(self.id.as_str(), &problem.message))
    }

    /// The origins that the configuration itself names. Those in a fetched card are not among them.
    #[doc(hidden)]
    pub fn allowances(&self) -> impl Iterator<Item = Allowance> {
        self.urls().filter_map(|url| Allowance::origin_of(&url))
    }

    /// Puts its credentials in `keyring`, each under the prefixes that it is for.
    #[doc(hidden)]
    pub fn lend_credentials(&self, keyring: &mut Keyring) {
        for url in self.urls() {
            keyring.add_agent(Prefix::at(&url));
        }
        for credential in &self.credentials {
            // The card's own URL too, so that a neighbour's credential does not win there.
            let urls = self.urls().map(|url| Prefix::at(&url));
            for prefix in self.card_url().map(Prefix::around).into_iter().chain(urls) {
                // A client sends the headers in its `mcp.json` to their own server alone.
                if self.name.is_some() {
                    keyring.add_for_one_agent(prefix, credential.clone());
                } else {
                    keyring.add(prefix, credential.clone());
                }
            }
        }
    }

    /// A digest of all that is said about it, but for its credentials.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        let card = match &self.card {
            Some(Card::Inline(body)) => body.as_ref(),
            Some(Card::At(url)) => url.as_str().as_bytes(),
            None => &[],
        };
        let endpoints = Digest::of(self.endpoints.iter().flatten());
        let settings = [
            Some(self.id.as_str()),
            self.name.as_deref(),
            self.why_unusable.as_deref(),
            self.is_over_sse.then_some("sse"),
            self.target.as_ref().map(Domain::as_str),
            self.protocol.as_ref().map(Protocol::as_str),
            self.realm.as_deref(),
            self.jurisdiction.as_deref(),
        ];
        Digest::of([card, endpoints.as_ref(), Digest::of_optional(settings).as_ref()])
    }

    /// What a client's `mcp.json` calls it, or else its id.
    #[doc(hidden)]
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.id.as_str())
    }

    /// Whether `target` is its id, or the domain that it also answers for.
    #[doc(hidden)]
    pub fn answers_for(&self, target: &Target) -> bool {
        self.is_called(target) || target.domain().is_some_and(|it| Some(it) == self.target.as_ref())
    }

    /// All that it [answers for](Self::answers_for).
    pub(super) fn targets(&self) -> impl Iterator<Item = Target> {
        let domains = [&self.id].into_iter().chain(&self.target).cloned();
        domains.map(Target::from).chain(self.aliases.iter().cloned())
    }

    /// Whether `target` is its id or its name.
    #[doc(hidden)]
    pub fn is_called(&self, target: &Target) -> bool {
        target.domain() == Some(&self.id) || self.aliases.contains(target)
    }

    #[cfg(feature = "probe")]
    pub(super) fn is_mcp_server(&self) -> bool {
        self.protocol == Some(Protocol::Mcp) && self.why_unusable.is_none()
    }

    pub(super) fn is_api(&self) -> bool {
        self.protocol == Some(Protocol::OpenApi)
    }

    /// The one agent in the card `body`, which is yet to be verified and [corrected](Self::correct).
    pub(super) fn read(&self, body: &Bytes, base: Option<&Url>) -> Result<Inspection, Problem> {
        let mut json = card_in(body)?;
        if let Some(url) = self.endpoints.iter().flatten().next()
            && card::read(&json, base).is_err()
            && let Some(fields) = json.as_object_mut()
        {
            // A card need not name an address that the operator gives.
            fields.insert("endpoint".into(), url.as_str().into());
        }
        let found = card::read_all(&json, base)?;
        let is_one = found.agents.len() == 1;
        is_one
            .then_some(found)
            .ok_or_else(|| Problem::new(ProblemKind::Malformed, "it is a list, not one card"))
    }

    /// The agent as the configuration alone describes it.
    pub(super) fn without_card(&self) -> Agent {
        let mut pattern = Endpoint::new("");
        pattern.binding = Some(Binding::JSON_RPC);
        let mut agent = Agent::new(self.name(), Protocol::A2a, [pattern]);
        self.correct(&mut agent);
        if self.is_over_sse {
            for endpoint in &mut agent.endpoints {
                endpoint.binding = Some("sse".into());
            }
        }
        agent
    }

    /// Puts what the operator says of the agent before what its card does.
    pub(super) fn correct(&self, agent: &mut Agent) {
        if let Some(protocol) = self.protocol.as_ref().filter(|it| **it != Protocol::A2a) {
            agent.protocol = protocol.clone();
            agent.endpoints = agent.endpoints.drain(..).map(|it| Endpoint::new(it.url)).collect();
        }
        if let (Some(urls), Some(first)) = (&self.endpoints, agent.endpoints.first()) {
            // Replicas share the binding, version and tenant of the card's preferred interface.
            let replica = |url: &String| {
                let mut endpoint = first.clone();
                endpoint.url.clone_from(url);
                endpoint.priority = (urls.len() > 1).then_some(1);
                endpoint
            };
            agent.endpoints = urls.iter().map(replica).collect();
            agent.capability_endpoints.clear();
        }
        agent.realm = self.realm.clone();
        agent.jurisdiction = self.jurisdiction.clone();
    }

    fn with_card(id: &str, card: Option<Card>) -> Result<Self, SetupError> {
        let Ok(Target::Domain(id)) = id.parse() else {
            let rule = "an id is used as a target, so it is written like a domain name: \
                        letters, digits, hyphens and dots, as in \"thermostat-1\"";
            return Err(invalid(id, rule));
        };
        Ok(Self { card, ..Self::with_id(id) })
    }

    fn with_id(id: Domain) -> Self {
        Self {
            id,
            name: None,
            aliases: Vec::new(),
            why_unusable: None,
            is_over_sse: false,
            card: None,
            target: None,
            endpoints: None,
            protocol: None,
            realm: None,
            jurisdiction: None,
            credentials: Vec::new(),
        }
    }

    /// Where its card is fetched from.
    pub(super) fn card_url(&self) -> Option<&Url> {
        match &self.card {
            Some(Card::At(url)) => Some(url),
            Some(Card::Inline(_)) | None => None,
        }
    }

    /// The endpoints that are known without a request.
    #[doc(hidden)]
    pub fn own_endpoints(&self) -> Result<Vec<Endpoint>, Problem> {
        match &self.card {
            Some(Card::Inline(body)) => {
                let mut agents = self.read(body, None)?.agents;
                for agent in agents.iter_mut() {
                    self.correct(agent);
                }
                Ok(agents.into_iter().flat_map(|agent| agent.endpoints).collect())
            }
            Some(Card::At(_)) | None => {
                Ok(self.endpoints.iter().flatten().map(Endpoint::new).collect())
            }
        }
    }

    /// Those of its card and endpoints that the configuration itself gives.
    #[doc(hidden)]
    pub fn urls(&self) -> impl Iterator<Item = Url> + use<> {
        let endpoints = self.own_endpoints().into_iter().flatten().filter_map(|it| it.parsed());
        self.card_url().cloned().into_iter().chain(endpoints)
    }
}

fn invalid(id: &str, reason: &str) -> SetupError {
    SetupError::Agent { id: without_secrets(id), reason: reason.to_owned() }
}

/// A card or a URL may hold a secret.
impl fmt::Debug for ConfiguredAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfiguredAgent").field("id", &self.id.as_str()).finish_non_exhaustive()
    }
}
