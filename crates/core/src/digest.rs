//! Fixed-size names for keys and ids.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 128 bits of a SHA-256 over a list of parts.
///
/// Each part is framed by its length, so no choice of text makes two different lists collide.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "crate::hex_or_bytes")] [u8; Digest::LEN]);

impl Digest {
    /// The size in bytes.
    pub const LEN: usize = 16;

    /// Digests the parts in order.
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        Self::of_optional(parts.into_iter().map(Some))
    }

    /// Digests the parts in order. A missing part differs from an empty one.
    pub fn of_optional<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = Option<P>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            let bytes = part.as_ref().map(AsRef::as_ref);
            hasher.update(bytes.map_or(u64::MAX, |bytes| bytes.len() as u64).to_le_bytes());
            hasher.update(bytes.unwrap_or_default());
        }
        let mut digest = [0; Self::LEN];
        digest.copy_from_slice(&hasher.finalize()[..Self::LEN]);
        Self(digest)
    }
}

impl From<[u8; Digest::LEN]> for Digest {
    fn from(bytes: [u8; Digest::LEN]) -> Self {
        Self(bytes)
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Digest> for u128 {
    #[inline]
    fn from(digest: Digest) -> Self {
        Self::from_be_bytes(digest.0)
    }
}
