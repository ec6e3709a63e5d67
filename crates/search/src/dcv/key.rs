//! An issuer's secret, from which its tokens can be worked out again.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use agent_locus_core::{Digest, Domain, Timestamp};
use aws_lc_rs::hmac;

use super::{BindingRequest, InvalidChallenge, Token};

const MIN_SECRET_BYTES: usize = 32;
/// Keeps these tags apart from any others that the same secret makes.
const PURPOSE: &str = "agent-locus dcv 1";

/// The secret that binds a token to its domain, its requester and its expiry, so that an issuer has
/// nothing to store for each challenge. Whoever has it can make any token.
#[derive(Clone)]
pub struct ChallengeKey {
    key: Arc<hmac::Key>,
    identity: Digest,
}

impl ChallengeKey {
    /// A key from at least 32 random bytes or characters. White space in text is left out, so that a
    /// change of line ends does not change the key.
    pub fn new(secret: impl AsRef<[u8]>) -> Result<Self, InvalidChallenge> {
        let mut secret = secret.as_ref().to_vec();
        if let Ok(text) = str::from_utf8(&secret) {
            secret =
                text.trim_start_matches('\u{feff}').split_whitespace().collect::<String>().into();
        }
        if secret.len() < MIN_SECRET_BYTES {
            return Err(InvalidChallenge::Key);
        }
        let key = Arc::new(hmac::Key::new(hmac::HMAC_SHA256, &secret));
        Ok(Self { key, identity: Digest::of([secret]) })
    }

    /// No part can hold a space, so no two challenges have the same message.
    pub(super) fn token(
        &self,
        domain: &Domain,
        requester: &BindingRequest,
        expiry: Timestamp,
    ) -> Token {
        let message = format!("{PURPOSE} {domain} {requester} {}", expiry.as_millis());
        Token::from_bytes(hmac::sign(&self.key, message.as_bytes()).as_ref())
    }
}

impl PartialEq for ChallengeKey {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for ChallengeKey {}

impl Hash for ChallengeKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

impl fmt::Debug for ChallengeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChallengeKey").finish_non_exhaustive()
    }
}
