//! JSON Web Signatures, the keys that make and check them, and a cache of the keys that publishers serve.

mod cache;
mod jwk;
mod jws;
mod private_key;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
pub(crate) use cache::{KeyCache, KeyRequest};
pub use cache::{KeyLocation, PublishedKeys};
pub use jwk::{Algorithm, Key, KeySet};
pub use jws::{MAX_KEYS_TRIED, Signature};
pub use private_key::{InvalidKey, PrivateKey};

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

/// A time in seconds since the epoch, which may have a fraction.
pub fn date(seconds: &serde_json::Value) -> Option<agent_locus_core::Timestamp> {
    // The cast saturates at both ends.
    Some(agent_locus_core::Timestamp::from_millis((seconds.as_f64()? * 1000.0) as u64))
}
