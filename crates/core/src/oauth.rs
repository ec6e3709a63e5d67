//! What a publisher says about getting an OAuth token for its agent.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// Who issues an agent's OAuth tokens, and with which scopes. It is the publisher's word, and no
/// credential is ever sent anywhere because of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct OAuthDetails {
    /// The authorisation server. Many cards and API descriptions give only its token endpoint.
    pub issuer: Option<SmolStr>,
    /// Where tokens are asked for, if the publisher says.
    pub token_endpoint: Option<SmolStr>,
    /// The scopes that the agent asks for or offers.
    pub scopes: Vec<SmolStr>,
}
