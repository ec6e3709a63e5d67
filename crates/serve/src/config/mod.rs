//! The configuration in force, and the tenant that each caller acts for.

mod access;
mod files;
mod generation;
mod grant;
mod loader;
mod retired;
mod tenant;
mod token;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use http::HeaderMap;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use self::access::Access;
use self::generation::Generation;
use self::loader::{Load, Loader, Reload};
use self::retired::Retired;
pub(crate) use self::tenant::Tenant;
use crate::observe::{Metrics, Observer};
use crate::response::Refusal;
use crate::{Error, Options};

/// A change is taken up at the second poll that sees it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct LiveConfig {
    current: ArcSwap<Generation>,
    loader: Arc<Mutex<Loader>>,
    retired: Mutex<Retired>,
    metrics: Arc<Metrics>,
}

impl LiveConfig {
    pub(crate) async fn load(
        options: &Options,
        load: Load,
        observer: Observer,
    ) -> Result<Self, Error> {
        let metrics = Arc::clone(&observer.metrics);
        let loader = Arc::new(Mutex::new(Loader::new(load, Access::new(options), observer)));
        let first = off_thread(&loader, Loader::first).await??;
        Ok(Self {
            current: ArcSwap::from_pointee(first),
            loader,
            retired: Mutex::default(),
            metrics,
        })
    }

    /// The tenant that a request acts for. Its token is taken out of `headers`.
    pub(crate) fn authenticate(&self, headers: &mut HeaderMap) -> Result<Arc<Tenant>, Refusal> {
        self.current.load().authenticate(headers)
    }

    /// The background work.
    pub(crate) async fn maintain(&self) -> Infallible {
        self.current.load().start_warming();
        tokio::select! {
            never = self.follow_files() => never,
            never = self.release_retired() => never,
        }
    }

    pub(crate) fn end_subscriptions(&self) {
        self.current.load().revoke();
    }

    /// Writes what has been learned to the store.
    pub(crate) async fn shut_down(&self) -> Result<(), Error> {
        let mut retired = self.retired.lock().await;
        retired.add(&self.current.load_full());
        retired.shut_down().await
    }

    async fn follow_files(&self) -> Infallible {
        let mut has_failed = false;
        loop {
            sleep(POLL_INTERVAL).await;
            let current = self.current.load_full();
            let polled = off_thread(&self.loader, move |loader| loader.poll(&current).transpose());
            match polled.await.flatten() {
                Ok(Some(Reload::Replacement(next))) => {
                    let mut retired = self.retired.lock().await;
                    next.start_warming();
                    retired.add(&self.current.swap(Arc::new(next)));
                    self.metrics.count_reload(true);
                    tracing::info!("the configuration was reloaded");
                    has_failed = false;
                }
                Ok(Some(Reload::NoEffect)) if has_failed => {
                    self.metrics.count_reload(true);
                    tracing::info!("the configuration is again the one in force");
                    has_failed = false;
                }
                Ok(None | Some(Reload::NoEffect)) => {}
                Err(error) => {
                    has_failed = true;
                    self.metrics.count_reload(false);
                    tracing::error!("the configuration was not reloaded: {error}");
                }
            }
        }
    }

    async fn release_retired(&self) -> Infallible {
        loop {
            sleep(POLL_INTERVAL).await;
            self.retired.lock().await.release_idle().await;
        }
    }
}

async fn off_thread<T: Send + 'static>(
    loader: &Arc<Mutex<Loader>>,
    work: impl FnOnce(&mut Loader) -> T + Send + 'static,
) -> Result<T, Error> {
    let mut loader = Arc::clone(loader).lock_owned().await;
    spawn_blocking(move || work(&mut loader)).await.map_err(|it| Error::Config(it.to_string()))
}
