//! What a client wants from a look-up, in the terms of the EDNS agent-hint option.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Digest, Protocol, Selector};

/// Selectors plus metering. They are two types so that metering cannot reach a cache key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    /// Which agents are wanted.
    pub selectors: Selectors,
    /// How urgently they are wanted.
    pub metering: Metering,
}

/// Axis 1 of a hint: the filters that change which agents an answer holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Selectors {
    /// The agent's realm, compared exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub realm: Option<SmolStr>,
    /// The protocol that the agent speaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<Protocol>,
    /// Only agents that publish a policy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub policy_required: bool,
    /// The evidence that an agent must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_trust: Option<MinTrust>,
    /// A region tag such as `eu`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jurisdiction: Option<SmolStr>,
}

impl Selectors {
    /// Unsets each selector whose name `is_kept` does not pick.
    #[doc(hidden)]
    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.realm.take_if(|_| !is_kept("realm"));
        self.transport.take_if(|_| !is_kept("transport"));
        self.policy_required &= is_kept("policy_required");
        self.min_trust.take_if(|_| !is_kept("min_trust"));
        self.jurisdiction.take_if(|_| !is_kept("jurisdiction"));
    }

    /// A digest that is equal for two hints exactly when they select the same agents.
    pub fn signature(&self) -> Digest {
        let Self { realm, transport, policy_required, min_trust, jurisdiction } = self;
        Digest::of_optional([
            realm.as_deref(),
            transport.as_ref().map(Protocol::as_str),
            policy_required.then_some("1"),
            min_trust.map(Into::into),
            jurisdiction.as_deref(),
        ])
    }
}

/// Axis 2 of a hint: how a look-up is paced. It never changes which entry answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Metering {
    /// Whether the client is browsing or about to call.
    #[serde(rename = "client_intent_class", skip_serializing_if = "Option::is_none")]
    pub intent_class: Option<IntentClass>,
    /// The oldest acceptable answer, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<u32>,
    /// How many sibling queries run beside this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<u32>,
    /// How long the client will wait, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u32>,
}

/// The evidence that a query demands of an agent.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
pub enum MinTrust {
    /// The publisher's signature covers the whole record.
    #[serde(rename = "signed")]
    #[strum(serialize = "signed")]
    Signed,
    /// Every DNS answer behind the agent was validated.
    #[serde(rename = "dnssec")]
    #[strum(serialize = "dnssec")]
    Dnssec,
    /// Both.
    #[serde(rename = "signed+dnssec")]
    #[strum(serialize = "signed+dnssec")]
    SignedAndDnssec,
}

impl MinTrust {
    /// Whether it asks for the publisher's signature.
    pub fn needs_signature(self) -> bool {
        self != Self::Dnssec
    }

    /// Whether it asks for validated DNS answers.
    pub fn needs_dnssec(self) -> bool {
        self != Self::Signed
    }
}

/// Why a client is asking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IntentClass {
    /// It is browsing.
    Discovery,
    /// It is about to call.
    Invocation,
    /// A class that this library does not know.
    Other(SmolStr),
}

impl IntentClass {
    /// The value on the wire.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Discovery => "discovery",
            Self::Invocation => "invocation",
            Self::Other(class) => class,
        }
    }
}

impl From<&str> for IntentClass {
    fn from(class: &str) -> Self {
        match class {
            "discovery" => Self::Discovery,
            "invocation" => Self::Invocation,
            other => Self::Other(other.into()),
        }
    }
}

impl Serialize for IntentClass {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A DNS hop's reply to a hint. It is unsigned, so filters are applied locally all the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Echo {
    /// The codes of the selectors that the hop says it applied, as sent.
    pub applied_selectors: Vec<u8>,
}

impl Echo {
    /// The selectors that the hop applied, by name. An unknown code is given in hex.
    pub fn selector_names(&self) -> Vec<String> {
        let name = |&code: &u8| match Selector::from_code(code) {
            Some(selector) => selector.to_string(),
            None => format!("{code:#04x}"),
        };
        self.applied_selectors.iter().map(name).collect()
    }
}
