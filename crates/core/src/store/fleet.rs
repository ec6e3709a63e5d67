//! The part of a store that many hosts need.

use std::time::Duration;

use async_trait::async_trait;

use super::{Key, StoreError};

/// What a store adds when it is shared between hosts: they take turns to walk, and each keeps to its own
/// experience of endpoints.
#[async_trait]
pub trait Fleet: Send + Sync {
    /// The name of this host, which its processes share.
    fn host(&self) -> &str;

    /// Takes the lease on the record under `key` for `time`. False if another has it.
    ///
    /// Committing a write to that record ends the lease.
    async fn lease(&self, key: Key, time: Duration) -> Result<bool, StoreError>;

    /// Ends a lease without a write.
    async fn give_up(&self, key: Key) -> Result<(), StoreError>;
}
