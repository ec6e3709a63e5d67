//! Serialises a digest as hex for people, and as its bytes elsewhere.

use serde::{Deserializer, Serializer};

pub(crate) fn serialize<S: Serializer, const N: usize>(
    bytes: &[u8; N],
    to: S,
) -> Result<S::Ok, S::Error> {
    if to.is_human_readable() { hex::serialize(bytes, to) } else { to.serialize_bytes(bytes) }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>, const N: usize>(
    from: D,
) -> Result<[u8; N], D::Error>
where
    [u8; N]: hex::FromHex<Error = hex::FromHexError>,
{
    if from.is_human_readable() { hex::deserialize(from) } else { serde_bytes::deserialize(from) }
}
