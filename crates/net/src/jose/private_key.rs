//! Private keys, and the JSON Web Signatures that they make.

use std::fmt;

use agent_locus_core::Problem;
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _, RSA_PKCS1_SHA256,
    RsaKeyPair,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::jwk::COORDINATE_BYTES;
use super::{Algorithm, Key, Signature, encode};
use crate::internal;

pub struct PrivateKey {
    pair: KeyPair,
}

enum KeyPair {
    Es256(EcdsaKeyPair),
    Rs256(RsaKeyPair),
    EdDsa(Ed25519KeyPair),
}

/// What is wrong with a key's file. It never quotes the file.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum InvalidKey {
    #[error("is not an unencrypted private key in PEM")]
    NotPem,
    #[error("must be P-256, Ed25519, or RSA of 2,048 to 8,192 bits")]
    Unsupported,
}

impl PrivateKey {
    pub fn generate(algorithm: Algorithm) -> Result<Self, Problem> {
        let pair = match algorithm {
            Algorithm::Es256 => {
                EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).map(KeyPair::Es256)
            }
            Algorithm::Rs256 => RsaKeyPair::generate(KeySize::Rsa2048).map(KeyPair::Rs256),
            Algorithm::EdDsa => Ed25519KeyPair::generate().map(KeyPair::EdDsa),
        };
        Ok(Self { pair: pair.map_err(internal)? })
    }

    pub fn from_pem(pem: &[u8]) -> Result<Self, InvalidKey> {
        let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| InvalidKey::NotPem)?;
        Self::from_der(key.secret_der())
    }

    pub(crate) fn from_der(der: &[u8]) -> Result<Self, InvalidKey> {
        let pair = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, der)
            .map(KeyPair::Es256)
            .or_else(|_| RsaKeyPair::from_pkcs8(der).map(KeyPair::Rs256))
            .or_else(|_| RsaKeyPair::from_der(der).map(KeyPair::Rs256))
            .or_else(|_| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(KeyPair::EdDsa))
            .map_err(|_| InvalidKey::Unsupported)?;
        Ok(Self { pair })
    }

    /// In PKCS #8, unencrypted.
    pub fn to_pem(&self) -> Result<String, Problem> {
        let der = match &self.pair {
            KeyPair::Es256(pair) => pair.to_pkcs8v1().map(|der| der.as_ref().to_vec()),
            KeyPair::Rs256(pair) => pair.as_der().map(|der| der.as_ref().to_vec()),
            KeyPair::EdDsa(pair) => pair.to_pkcs8v1().map(|der| der.as_ref().to_vec()),
        };
        let unix_lines = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(pem::encode_config(&pem::Pem::new("PRIVATE KEY", der.map_err(internal)?), unix_lines))
    }

    pub fn algorithm(&self) -> Algorithm {
        match self.pair {
            KeyPair::Es256(_) => Algorithm::Es256,
            KeyPair::Rs256(_) => Algorithm::Rs256,
            KeyPair::EdDsa(_) => Algorithm::EdDsa,
        }
    }

    /// The public key. It has only the members that a thumbprint covers, in that order.
    pub fn public_jwk(&self) -> Value {
        match &self.pair {
            KeyPair::Es256(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(COORDINATE_BYTES);
                json!({"crv": "P-256", "kty": "EC", "x": encode(x), "y": encode(y)})
            }
            KeyPair::Rs256(pair) => {
                let PublicKeyComponents::<Vec<u8>> { n, e } = pair.public_key().into();
                json!({"e": encode(e), "kty": "RSA", "n": encode(n)})
            }
            KeyPair::EdDsa(pair) => {
                json!({"crv": "Ed25519", "kty": "OKP", "x": encode(pair.public_key())})
            }
        }
    }

    /// The public key's thumbprint (RFC 7638).
    pub fn thumbprint(&self) -> String {
        encode(digest(&SHA256, self.public_jwk().to_string().as_bytes()))
    }

    /// A compact JWS of `payload`. The members of `header` are added to `alg`, or replace it.
    pub fn sign(&self, header: &Value, payload: &[u8]) -> Result<String, Problem> {
        let (protected, signature) = self.sign_detached(header, payload)?;
        Ok(format!("{protected}.{}.{signature}", encode(payload)))
    }

    /// The first and last parts of what [`sign`](Self::sign) gives.
    pub fn sign_detached(
        &self,
        header: &Value,
        payload: &[u8],
    ) -> Result<(String, String), Problem> {
        let mut whole = json!({"alg": self.algorithm().name()});
        for (name, value) in header.as_object().into_iter().flatten() {
            whole[name] = value.clone();
        }
        let protected = encode(whole.to_string());
        let input = format!("{protected}.{}", encode(payload));
        let signature = self.sign_bytes(input.as_bytes()).map_err(internal)?;
        Ok((protected, encode(signature)))
    }

    /// Whether this key made `signature` over `payload`, which is in base64url.
    pub fn has_made(&self, signature: &Signature, payload: &str) -> bool {
        Key::read(&self.public_jwk())
            .is_some_and(|public| signature.signing_key(payload, &[&public]).is_some())
    }

    fn sign_bytes(&self, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let random = SystemRandom::new();
        match &self.pair {
            KeyPair::Es256(pair) => Ok(pair.sign(&random, message)?.as_ref().to_vec()),
            KeyPair::Rs256(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, message, &mut signature)?;
                Ok(signature)
            }
            KeyPair::EdDsa(pair) => Ok(pair.try_sign(message)?.as_ref().to_vec()),
        }
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("thumbprint", &self.thumbprint()).finish_non_exhaustive()
    }
}
