//! An agent as its publisher describes it.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::homograph::homograph_in_name;
use crate::{
    Digest, Document, Endpoint, OAuthDetails, PinClaims, Problem, Protocol, SourceId, Target,
    Tools, Trust, homograph,
};

/// An agent that a publisher lists. All of its text is the publisher's: see [`printable`](crate::printable).
// Only the last field may be skipped when it is empty: skills pack agents by position.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Agent {
    /// Stays the same when the agent moves. It is filled in when a source answers.
    pub id: AgentId,
    /// The source's name for it.
    pub name: SmolStr,
    /// What it speaks.
    pub protocol: Protocol,
    /// Where to call it, best first.
    pub endpoints: Vec<Endpoint>,
    /// The capabilities that are served somewhere else, as an OpenAPI operation may be, and where.
    /// A skill for one of them has those endpoints.
    #[serde(default)]
    pub capability_endpoints: Vec<(SmolStr, Vec<Endpoint>)>,
    /// The ids of its skills, tools or operations.
    #[serde(default)]
    pub capabilities: Vec<SmolStr>,
    /// What its publisher says about those. It is no part of an agent's JSON, and a skill does not hold it.
    #[serde(skip)]
    pub tools: Tools,
    /// Tags and use cases. A capability filter matches these too.
    #[serde(default)]
    pub tags: Vec<SmolStr>,
    /// What it is for.
    #[serde(default)]
    pub description: Option<SmolStr>,
    /// The agent's own version.
    #[serde(default)]
    pub version: Option<SmolStr>,
    /// The publisher's category for it.
    #[serde(default)]
    pub category: Option<SmolStr>,
    /// An opaque partition such as `prod`.
    #[serde(default)]
    pub realm: Option<SmolStr>,
    /// The URI of its usage policy.
    #[serde(default)]
    pub policy: Option<SmolStr>,
    /// The region tag that its descriptor gives.
    #[serde(default)]
    pub jurisdiction: Option<SmolStr>,
    /// The kinds of authentication that it accepts, such as `oauth2` or `bearer`.
    #[serde(default)]
    pub auth: Vec<SmolStr>,
    /// Its OAuth issuer and scopes, if its publisher gives them.
    #[serde(default)]
    pub oauth: Option<Box<OAuthDetails>>,
    /// What was verified about it.
    #[serde(default)]
    pub trust: Trust,
    /// Whose keys signed it: the origin that serves them, or `configured`. It is set if the agent is
    /// [`Trust::signed`], and stays when only an unsigned extended card has taken that away.
    #[serde(default)]
    pub signer: Option<SmolStr>,
    /// The sources that list it, strongest first. They are filled in when a source answers.
    #[serde(default)]
    pub sources: Vec<SourceId>,
    /// The publisher's ranking among its own agents: lowest first.
    #[serde(default)]
    pub priority: u16,
    /// The form that it was published in, such as `aid2` or `a2a-0.3`.
    #[serde(default)]
    pub dialect: Option<SmolStr>,
    /// The hint selectors that its publisher says are worth sending, from `edns_signaling`.
    #[serde(default)]
    pub honored_selectors: Option<Box<[SmolStr]>>,
    /// The card or descriptor behind it.
    #[serde(default)]
    pub document: Option<Document>,
    /// The cache's own record, filled in when a source answers.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub pin_claims: Option<Box<PinClaims>>,
}

impl Agent {
    /// The [`signer`](Self::signer) of a card that one of the operator's own keys has signed.
    pub const CONFIGURED_SIGNER: &str = "configured";

    /// An agent about which nothing else is known yet.
    pub fn new(
        name: impl Into<SmolStr>,
        protocol: Protocol,
        endpoints: impl IntoIterator<Item = Endpoint>,
    ) -> Self {
        Self {
            id: AgentId::default(),
            name: name.into(),
            protocol,
            endpoints: endpoints.into_iter().collect(),
            capability_endpoints: Vec::new(),
            capabilities: Vec::new(),
            tools: Tools::default(),
            tags: Vec::new(),
            description: None,
            version: None,
            category: None,
            realm: None,
            policy: None,
            jurisdiction: None,
            auth: Vec::new(),
            oauth: None,
            trust: Trust::default(),
            signer: None,
            sources: Vec::new(),
            priority: 0,
            dialect: None,
            honored_selectors: None,
            document: None,
            pin_claims: None,
        }
    }

    /// Takes back all that was verified, for a copy that has been changed or that came second-hand.
    #[doc(hidden)]
    pub fn forget_trust(&mut self) {
        self.trust = Trust::default();
        self.signer = None;
    }

    /// The [`dialect`](Self::dialect) of an agent at one of DNS-AID's entry points.
    #[doc(hidden)]
    pub const ENTRY_POINT_DIALECT: &str = "dns-aid-entry-point";

    /// Whether nothing but a host is known of it, which may be just its publisher's web site.
    #[doc(hidden)]
    pub fn is_guess(&self) -> bool {
        self.document.is_none() && self.dialect.as_deref() == Some(Self::ENTRY_POINT_DIALECT)
    }

    /// Whether an MCP handshake has shown what it really offers, which a document only hints at.
    #[doc(hidden)]
    pub fn is_from_handshake(&self) -> bool {
        self.sources.iter().any(|it| *it == SourceId::MCP_PROBE || *it == SourceId::CONFIG_PROBE)
    }

    /// Its own endpoints, then those of single capabilities.
    pub fn all_endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().chain(self.capability_endpoints.iter().flat_map(|(_, own)| own))
    }

    /// Whether its endpoints are the `servers` of an OpenAPI description. Unlike other endpoints those
    /// are not replicas: one is often a sandbox.
    pub fn lists_servers(&self) -> bool {
        // These may have a document too, but their endpoints are SVCB records or the operator's.
        let lists_replicas = |source: &SourceId| matches!(source.as_str(), "dns-aid" | "config");
        self.protocol == Protocol::OpenApi
            && self.document.is_some()
            && !self.sources.first().is_some_and(lists_replicas)
    }

    /// Warnings for its name and for each of its hosts that mixes scripts or could pass for another.
    pub fn homographs(&self) -> Vec<Problem> {
        let is_international = |endpoint: &&Endpoint| {
            !endpoint.url.is_ascii() || endpoint.url.contains('%') || endpoint.url.contains("--")
        };

        let of_hosts = self
            .all_endpoints()
            .filter(is_international)
            .filter_map(|endpoint| homograph(endpoint.parsed()?.domain()?));
        let mut warnings: Vec<_> = of_hosts
            .map(|warning| warning.about(format_args!("endpoint of {}", self.name)))
            .collect();
        warnings.dedup();
        warnings.extend(homograph_in_name(&self.name));
        warnings
    }

    /// The A2A tenant of its best endpoint.
    pub fn tenant(&self) -> Option<&str> {
        self.endpoints.first()?.tenant.as_deref()
    }
}

/// A digest of an agent's target, source, name, protocol and tenant. No address is part of it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(transparent)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct AgentId(#[cfg_attr(feature = "schemars", schemars(with = "String"))] Digest);

impl AgentId {
    /// The id of `agent` as `source` lists it for `target`.
    ///
    /// `namesakes` counts the agents before it in that listing that would have had the same id.
    pub fn new(target: &Target, source: &SourceId, agent: &Agent, namesakes: usize) -> Self {
        Self(Digest::of([
            target.digest().as_ref(),
            source.as_str().as_bytes(),
            agent.name.as_bytes(),
            agent.protocol.as_str().as_bytes(),
            agent.tenant().unwrap_or_default().as_bytes(),
            &(namesakes as u64).to_le_bytes(),
        ]))
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
