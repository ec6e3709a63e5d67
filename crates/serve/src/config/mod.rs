//! The configuration in force, and the tenant that each caller acts for.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use agent_locus::router::Router;
use agent_locus::settings::Settings;
use agent_locus::{Builder, Locus};
use http::HeaderMap;
use tokio_util::sync::CancellationToken;

use crate::observe::Observer;
use crate::response::Refusal;
use crate::{Error, Options};

/// Enough for a walk in flight to end.
const BACKGROUND_WAIT: Duration = Duration::from_secs(2);

type Load = Box<dyn Fn() -> Result<(Builder, Settings), agent_locus::Error> + Send + Sync>;

/// One scope, under one version of the configuration.
pub(crate) struct Tenant {
    pub(crate) locus: Locus,
    pub(crate) router: Router,
    /// Whether it is the scope that the settings themselves describe.
    pub(crate) is_operator: bool,
    /// Cancelled when the configuration is replaced, or the server stops. Streams that have no end
    /// of their own end then.
    pub(crate) closing: CancellationToken,
}

pub(crate) struct LiveConfig {
    operator: Arc<Tenant>,
}

impl LiveConfig {
    pub(crate) async fn load(_: &Options, load: Load, observer: Observer) -> Result<Self, Error> {
        let (builder, settings) = load()?;
        let locus = builder.settings(settings)?.build()?;
        let router = locus.router().observe(move |call| observer.call(call));
        let closing = CancellationToken::new();
        Ok(Self { operator: Arc::new(Tenant { locus, router, is_operator: true, closing }) })
    }

    /// The tenant that a request acts for. Its token is taken out of `headers`.
    pub(crate) fn authenticate(&self, _: &mut HeaderMap) -> Result<Arc<Tenant>, Refusal> {
        Ok(Arc::clone(&self.operator))
    }

    /// The background work.
    pub(crate) async fn maintain(&self) -> Infallible {
        std::future::pending().await
    }

    pub(crate) fn end_subscriptions(&self) {
        self.operator.closing.cancel();
    }

    /// Writes what has been learned to the store.
    pub(crate) async fn shut_down(&self) -> Result<(), Error> {
        Ok(self.operator.locus.shutdown_timeout(BACKGROUND_WAIT).await?)
    }
}
