//! The part of a store that must not lose anything.

use async_trait::async_trait;
use bytes::Bytes;

use super::StoreError;
use crate::Digest;

/// Where pins are kept. Nothing in it expires, is evicted, or goes with an erasure or a damaged cache.
///
/// Each record is one line of text, without its line ending.
#[async_trait]
pub trait PinStore: Send + Sync {
    /// The record under `key`.
    async fn pin(&self, key: Digest) -> Result<Option<Bytes>, StoreError>;

    /// Applies `swap` with no other writer in between. False if the record is not as it expects.
    async fn swap_pin(&self, swap: PinSwap) -> Result<bool, StoreError>;

    /// Every record, in any order.
    async fn all_pins(&self) -> Result<Vec<Bytes>, StoreError>;
}

/// A change to one record of a [`PinStore`].
#[derive(Clone, Debug)]
pub struct PinSwap {
    /// Where.
    pub key: Digest,
    /// What has to be there.
    pub from: Option<Bytes>,
    /// What takes its place.
    pub to: Bytes,
    /// Whether it has to outlast a power cut. A record without any key need not.
    pub is_vital: bool,
}
