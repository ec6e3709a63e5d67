//! What was verified about an agent, and what is remembered about its publisher.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::MinTrust;

/// What was verified about an agent. Nothing here is taken on the publisher's word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Trust {
    /// The publisher's signature covers it.
    pub signed: bool,
    /// Every DNS answer behind it was validated.
    pub dnssec: bool,
    /// Its document matches the digest in its DNS record.
    pub pinned: bool,
    /// Its endpoint proved that it holds the key in its AID record.
    pub key_proven: bool,
    /// That proof named the domain that was asked about.
    pub domain_bound: bool,
    /// What came of checking its signature, if it has one.
    pub signature: Option<SignatureStatus>,
}

impl Trust {
    /// Whether this is at least the evidence that `wanted` asks for.
    pub fn meets(self, wanted: MinTrust) -> bool {
        (self.signed || !wanted.needs_signature()) && (self.dnssec || !wanted.needs_dnssec())
    }
}

/// What came of checking the signature on a DNS-AID record or an A2A card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum SignatureStatus {
    /// It is the publisher's, and covers the agent.
    Verified,
    /// It is the publisher's, but leaves out the realm, the policy and the descriptor.
    VerifiedEndpointOnly,
    /// It is the publisher's, but its time is up.
    Expired,
    /// It is the publisher's, but for other data than this.
    Unbound,
    /// None of the publisher's keys made it.
    Invalid,
    /// There is no key to check it with.
    NoKey,
}

/// What a publisher shows of itself, to be held against what it showed before.
///
/// A key that vanishes or changes, or a version that drops, is a downgrade. Agents'
/// [`signer`](crate::Agent::signer)s are pinned without one of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// What it is the identity of, within the target. Sources that stand in for each other share one.
    pub subject: SmolStr,
    /// A fingerprint of its key.
    pub key: Option<SmolStr>,
    /// The version of its format.
    pub version: u32,
    /// Whether it came by a fallback. After the usual way, that is reported.
    pub is_fallback: bool,
    /// Whether a downgrade is refused, or only reported.
    pub is_enforced: bool,
}

/// What an agent's publisher showed when it was found, so that a copy of the agent can be checked
/// against pins. It stays when trust is taken back, and is never evidence.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinClaims {
    /// The agent's [`signer`](crate::Agent::signer).
    pub signer: Option<SmolStr>,
    /// The identity of the item that it was found in.
    pub identity: Option<Identity>,
}
