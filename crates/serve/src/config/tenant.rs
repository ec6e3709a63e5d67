//! One scope, under one version of the configuration.

use std::sync::{Arc, OnceLock};

use agent_locus::Locus;
use agent_locus::router::Router;
use agent_locus_mcp::HttpServer;
use tokio_util::sync::CancellationToken;

use super::grant::Grant;
use crate::observe::Observer;
use crate::workers::Workers;

/// Each takes a thread, which may be waiting for a registry.
const MAX_SEARCHES: usize = 64;
/// Each holds a copy of the tenant's skills until it has been sent.
const MAX_LISTINGS: usize = 4;

pub(crate) struct Tenant {
    pub(crate) locus: Locus,
    pub(crate) router: Router,
    /// Built at its first request to `/mcp`.
    pub(crate) mcp: OnceLock<HttpServer>,
    pub(crate) searches: Workers,
    pub(crate) listings: Workers,
    /// Whether it is the scope that the settings themselves describe.
    pub(crate) is_operator: bool,
    /// Cancelled when the configuration is replaced, or the server stops.
    pub(crate) closing: CancellationToken,
    /// Cancelled when its token no longer stands for this scope, or the server stops.
    pub(crate) revoked: CancellationToken,
}

impl Tenant {
    pub(super) fn new(
        locus: Locus,
        is_operator: bool,
        grant: &Grant,
        observer: Observer,
    ) -> Arc<Self> {
        let router = locus.router().observe(move |call| observer.call(call));
        Arc::new(Self {
            locus,
            router,
            mcp: OnceLock::new(),
            searches: Workers::new("searches", MAX_SEARCHES),
            listings: Workers::new("listings of skills", MAX_LISTINGS),
            is_operator,
            closing: CancellationToken::new(),
            revoked: grant.revoked.clone(),
        })
    }

    /// Ends what it keeps open for its callers.
    pub(super) async fn close(&self) {
        self.closing.cancel();
        if let Some(mcp) = self.mcp.get() {
            mcp.close().await;
        }
    }
}
