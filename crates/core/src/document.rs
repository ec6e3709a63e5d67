//! The document that an agent was read from.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use smol_str::SmolStr;

/// A card or descriptor exactly as it was received.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Document {
    /// Where it was asked for. A target's own query string is left out.
    pub url: String,
    /// The SHA-256 of its bytes.
    #[serde(with = "crate::hex_or_bytes")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub sha256: [u8; 32],
    /// Its `ETag`, for conditional requests.
    #[serde(default)]
    pub etag: Option<SmolStr>,
    /// Its `Last-Modified`, for conditional requests.
    #[serde(default)]
    pub last_modified: Option<SmolStr>,
    /// Its bytes. A skill refers to its document and does not hold them.
    #[serde(skip)]
    pub body: Option<Bytes>,
}

impl Document {
    /// The document that `url` served.
    pub fn new(url: impl Into<String>, body: Bytes) -> Self {
        let sha256 = Sha256::digest(&body).into();
        Self { url: url.into(), sha256, etag: None, last_modified: None, body: Some(body) }
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document")
            .field("url", &self.url)
            .field("sha256", &hex::encode(self.sha256))
            .finish_non_exhaustive()
    }
}
