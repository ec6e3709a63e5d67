//! Throw-away keys, and the JSON Web Signatures that they make.

use std::sync::Arc;

use agent_locus_net::jose::{Algorithm, PrivateKey, Signature};
use serde_json::{Value, json};

use crate::Error;

/// A publisher's private key. Clones are the same key.
#[derive(Clone, Debug)]
pub struct SigningKey {
    id: String,
    key: Arc<PrivateKey>,
}

impl SigningKey {
    /// A new P-256 key with this `kid`. DNS-AID allows no other kind.
    pub fn es256(id: &str) -> Result<Self, Error> {
        Self::new(id, Algorithm::Es256)
    }

    /// A new Ed25519 key with this `kid`.
    pub fn eddsa(id: &str) -> Result<Self, Error> {
        Self::new(id, Algorithm::EdDsa)
    }

    /// A new 2,048-bit RSA key with this `kid`.
    pub fn rs256(id: &str) -> Result<Self, Error> {
        Self::new(id, Algorithm::Rs256)
    }

    /// The private key, in PEM.
    pub fn pem(&self) -> Result<String, Error> {
        self.key.to_pem().map_err(|_| Error::Signing)
    }

    /// Whether this key has signed `jws`, which is in compact form.
    pub fn has_signed(&self, jws: &str) -> bool {
        Signature::compact(jws)
            .is_some_and(|(signature, payload)| self.key.has_made(&signature, payload))
    }

    /// The public key, as a JWK.
    pub fn jwk(&self) -> Value {
        let mut jwk = self.key.public_jwk();
        jwk["kid"] = self.id.as_str().into();
        jwk
    }

    /// The public halves of `keys`, as a JWKS.
    pub fn jwks(keys: &[&Self]) -> Value {
        json!({"keys": keys.iter().map(|key| key.jwk()).collect::<Vec<_>>()})
    }

    /// A compact JWS of `payload`. The fields of `header` are added to `alg` and `kid`, or replace them.
    pub fn sign(&self, header: &Value, payload: &[u8]) -> Result<String, Error> {
        self.key.sign(&self.with_id(header), payload).map_err(|_| Error::Signing)
    }

    /// An entry for the `signatures` of an A2A card, with a `header` as for [`sign`](Self::sign).
    ///
    /// It covers `covered` as compact JSON with sorted keys, which is the canonical form so long as
    /// keys are ASCII and numbers are integers.
    pub fn card_signature(&self, header: &Value, covered: &Value) -> Result<Value, Error> {
        let mut covered = covered.clone();
        covered.sort_all_objects();
        let signed = self.key.sign_detached(&self.with_id(header), covered.to_string().as_bytes());
        let (protected, signature) = signed.map_err(|_| Error::Signing)?;
        Ok(json!({"protected": protected, "signature": signature}))
    }

    /// `card` with one signature over all of it, which says that the key is at `jku`.
    pub fn sign_card(&self, mut card: Value, jku: &str) -> Result<Value, Error> {
        let signature = self.card_signature(&json!({"typ": "JOSE", "jku": jku}), &card)?;
        card["signatures"] = json!([signature]);
        Ok(card)
    }

    fn new(id: &str, algorithm: Algorithm) -> Result<Self, Error> {
        let key = PrivateKey::generate(algorithm).map_err(|_| Error::Signing)?;
        Ok(Self { id: id.to_owned(), key: Arc::new(key) })
    }

    fn with_id(&self, header: &Value) -> Value {
        let mut fields = header.as_object().cloned().unwrap_or_default();
        fields.entry("kid").or_insert(self.id.as_str().into());
        fields.into()
    }
}
