//! An address of an agent.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Binding;

/// One place where an agent can be called.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Endpoint {
    /// As published. Usually an `https` URL; gRPC may give a bare `host:port`.
    pub url: String,
    /// How the protocol is carried there, if the publisher says.
    #[serde(default)]
    pub binding: Option<Binding>,
    /// The protocol's version there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<SmolStr>,
    /// The A2A tenant to name in each call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<SmolStr>,
    /// Its rank among the agent's endpoints, lowest first. Those with the same priority are equals,
    /// over which hosts spread themselves. One without a priority ranks by its position.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<u16>,
}

impl Endpoint {
    /// An endpoint about which only the address is known.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            binding: None,
            protocol_version: None,
            tenant: None,
            priority: None,
        }
    }

    /// Whether two lists name the same endpoints in the same order, whatever their priorities.
    #[doc(hidden)]
    pub fn are_same(one: &[Self], other: &[Self]) -> bool {
        let unranked = |endpoint: &Self| Self { priority: None, ..endpoint.clone() };
        one.iter().map(unranked).eq(other.iter().map(unranked))
    }

    /// Whether it names a package or a service on the local link. Those are listed, never chosen or run.
    pub fn is_local(&self) -> bool {
        ["docker:", "npx:", "pip:", "zeroconf:"].iter().any(|scheme| self.url.starts_with(scheme))
    }

    /// The address as a URL. A bare `host:port` is read as `https`.
    pub fn parsed(&self) -> Option<url::Url> {
        let is_bare = !self.url.contains('/')
            && self.url.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if is_bare && !self.is_local() {
            format!("https://{}", self.url).parse().ok()
        } else {
            self.url.parse().ok()
        }
    }

    /// The address in one spelling, for comparing.
    #[doc(hidden)]
    pub fn normalised(&self) -> String {
        self.parsed().map_or_else(|| self.url.clone(), String::from)
    }

    /// Whether `url` is this endpoint's address, however either is spelt.
    #[doc(hidden)]
    pub fn is_at(&self, url: &str) -> bool {
        self.url == url || self.normalised() == Self::new(url).normalised()
    }
}
