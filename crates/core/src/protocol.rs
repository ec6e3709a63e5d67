//! What an agent speaks, and how it is carried.

use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The protocol that an agent speaks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "SmolStr", into = "SmolStr")]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Protocol {
    /// The Model Context Protocol.
    Mcp,
    /// Agent2Agent.
    A2a,
    /// An HTTP API with an OpenAPI description.
    OpenApi,
    /// Plain HTTPS.
    Https,
    /// Any other token, such as `grpc` or `local`. Build it with [`From`], which finds the named variants.
    #[non_exhaustive]
    Other(SmolStr),
}

impl Protocol {
    /// The token used in records, hints and output.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Mcp => "mcp",
            Self::A2a => "a2a",
            Self::OpenApi => "openapi",
            Self::Https => "https",
            Self::Other(token) => token,
        }
    }
}

impl From<&str> for Protocol {
    fn from(token: &str) -> Self {
        match token {
            "mcp" => Self::Mcp,
            "a2a" => Self::A2a,
            "openapi" => Self::OpenApi,
            "https" => Self::Https,
            other => Self::Other(other.into()),
        }
    }
}

impl From<SmolStr> for Protocol {
    fn from(token: SmolStr) -> Self {
        token.as_str().into()
    }
}

impl From<Protocol> for SmolStr {
    fn from(protocol: Protocol) -> Self {
        protocol.as_str().into()
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How a protocol is carried at one endpoint: `JSONRPC`, `GRPC`, `HTTP+JSON`, `streamable-http`, ...
///
/// Publishers spell A2A's three bindings in many ways; [`From`] gives each its one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Binding(SmolStr);

impl Binding {
    /// JSON-RPC 2.0 over HTTP.
    pub const JSON_RPC: Self = Self(SmolStr::new_inline("JSONRPC"));
    /// gRPC.
    pub const GRPC: Self = Self(SmolStr::new_inline("GRPC"));
    /// A2A's REST binding.
    pub const HTTP_JSON: Self = Self(SmolStr::new_inline("HTTP+JSON"));

    /// The binding's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Binding {
    fn from(written: &str) -> Self {
        let letters: SmolStr = written
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .map(|c| c.to_ascii_uppercase())
            .collect();
        match letters.as_str() {
            "JSONRPC" | "JSONRPC20" => Self::JSON_RPC,
            "HTTPJSON" | "REST" => Self::HTTP_JSON,
            "GRPC" => Self::GRPC,
            _ => Self(written.into()),
        }
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
