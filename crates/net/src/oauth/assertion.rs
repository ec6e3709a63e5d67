//! The JWT with which a client proves that it holds its private key (RFC 7523).

use agent_locus_core::{Digest, Problem, Timestamp};
use aws_lc_rs::rand;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::OAuthClient;
use crate::credentials::invalid;
use crate::jose::{self, InvalidKey, PrivateKey};
use crate::{SetupError, internal};

/// Long enough for clocks that differ a little, and short enough for strict issuers.
const LIFETIME_SECONDS: u64 = 120;

pub(super) struct ClientKey {
    key: PrivateKey,
    /// It is part of a view, and so of the keys of stored answers.
    pub(super) identity: Digest,
}

impl ClientKey {
    pub(super) fn from_pem(pem: &[u8]) -> Result<Self, SetupError> {
        let unusable = |why: InvalidKey| invalid(format!("the OAuth client's key {why}"));
        let der = PrivateKeyDer::from_pem_slice(pem).map_err(|_| unusable(InvalidKey::NotPem))?;
        let key = PrivateKey::from_der(der.secret_der()).map_err(unusable)?;
        Ok(Self { key, identity: Digest::of([der.secret_der()]) })
    }

    /// A new assertion by `client`, which only `audience` may accept, and only once.
    pub(super) fn assertion(
        &self,
        client: &OAuthClient,
        audience: &str,
        now: Timestamp,
    ) -> Result<String, Problem> {
        let mut header = json!({"typ": "JWT"});
        if let Some(key_id) = &client.key_id {
            header["kid"] = json!(key_id);
        }
        let mut nonce = [0; 16];
        rand::fill(&mut nonce).map_err(internal)?;
        let issued_at = now.as_millis() / 1000;
        let claims = json!({
            "iss": client.id,
            "sub": client.id,
            "aud": audience,
            "jti": jose::encode(nonce),
            "iat": issued_at,
            "exp": issued_at + LIFETIME_SECONDS,
        });
        self.key.sign(&header, claims.to_string().as_bytes())
    }
}
