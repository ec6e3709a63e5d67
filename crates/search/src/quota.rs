//! A limit for the whole process, of which no tenant can take all.

use std::sync::Arc;

use agent_locus_core::Problem;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::transport::internal;

#[derive(Clone)]
pub(crate) struct Quota {
    all: Arc<Semaphore>,
    size: usize,
}

impl Quota {
    pub(crate) fn new(size: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(size)), size }
    }

    /// Three quarters: nearly all for a tenant that is alone, and a quarter always left for others.
    pub(crate) fn share(&self) -> Share {
        Share { own: Semaphore::new(self.size / 4 * 3), all: self.all.clone() }
    }
}

/// One tenant's part of a [`Quota`].
pub(crate) struct Share {
    own: Semaphore,
    all: Arc<Semaphore>,
}

impl Share {
    /// Waits for a turn. A tenant's backlog queues at its own share, out of the others' way.
    pub(crate) async fn acquire(&self) -> Result<[SemaphorePermit<'_>; 2], Problem> {
        let own = self.own.acquire().await.map_err(internal)?;
        Ok([own, self.all.acquire().await.map_err(internal)?])
    }
}
