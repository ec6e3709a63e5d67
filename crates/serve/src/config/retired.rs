//! Configurations that have been replaced, until their last calls have ended.

use std::sync::Arc;
use std::time::Duration;

use agent_locus::Locus;
use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use super::Tenant;
use super::generation::Generation;
use crate::Error;

/// Enough for a walk in flight to end.
const BACKGROUND_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Retired {
    tenants: Vec<Arc<Tenant>>,
    /// Each configuration's own handle. Holding it keeps the last call from freeing the whole
    /// configuration, and writing its store, on the serving thread.
    roots: Vec<Locus>,
}

impl Retired {
    pub(super) fn add(&mut self, generation: &Generation) {
        generation.close();
        self.tenants.extend(generation.tenants().cloned());
        self.roots.push(generation.operator.locus.clone());
    }

    /// Shuts down and frees whatever no call uses any more.
    pub(super) async fn release_idle(&mut self) {
        while let Some(idle) = self.tenants.iter().position(|it| Arc::strong_count(it) == 1) {
            self.tenants[idle].close().await;
            drop_off_thread(self.tenants.swap_remove(idle)).await;
        }
        while let Some(idle) = self.roots.iter().position(|root| !root.is_shared()) {
            // The store has warned of its trouble itself.
            _ = self.roots[idle].shutdown_timeout(BACKGROUND_WAIT).await;
            drop_off_thread(self.roots.swap_remove(idle)).await;
        }
    }

    /// Shuts everything down, and writes what has been learned to the store.
    pub(super) async fn shut_down(&self) -> Result<(), Error> {
        join_all(self.tenants.iter().map(|tenant| tenant.close())).await;
        let stored = join_all(self.roots.iter().map(|it| it.shutdown_timeout(BACKGROUND_WAIT)));
        Ok(stored.await.into_iter().collect::<Result<(), _>>()?)
    }
}

/// Freeing many skills takes a while.
async fn drop_off_thread(value: impl Send + 'static) {
    _ = spawn_blocking(move || drop(value)).await;
}
