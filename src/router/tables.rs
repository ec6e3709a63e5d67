//! The tables that a tenant's routers share. Each is bounded.

use std::sync::Arc;

use agent_locus_core::{Endpoint, QueryExt as _, SecretQueries, Target};
use url::Url;

use super::trusted_hosts::TrustedHosts;
use super::{Error, Route, a2a, balance, liveness, mcp};
use crate::Locus;
use crate::lru::SharedLru;
use crate::process::MAX_CALLED_ENDPOINTS;

const MAX_PARSED_ROUTES: usize = 4096;

/// What one tenant's routed calls leave for later ones.
pub(crate) struct Routing {
    routes: SharedLru<String, Arc<KnownRoute>>,
    /// Parsing an endpoint's URL takes longer than the rest of a call's routing.
    urls: SharedLru<String, Arc<Url>>,
    pub(super) loads: balance::Loads,
    pub(super) probes: liveness::Probes,
    /// Whether each endpoint's latest failure was what a gateway answers when its server has gone.
    pub(super) gateway_errors: SharedLru<String, bool>,
    pub(super) sessions: Arc<mcp::Sessions>,
    pub(super) sse_sessions: Arc<mcp::SseSessions>,
    pub(super) resumable: Arc<mcp::ResumableCalls>,
    pub(super) tools: mcp::Tools,
    pub(super) tasks: Arc<a2a::Tasks>,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            routes: SharedLru::new(MAX_PARSED_ROUTES),
            urls: SharedLru::new(MAX_CALLED_ENDPOINTS),
            loads: Default::default(),
            probes: Default::default(),
            gateway_errors: SharedLru::new(MAX_CALLED_ENDPOINTS),
            sessions: Default::default(),
            sse_sessions: Default::default(),
            resumable: Default::default(),
            tools: Default::default(),
            tasks: Default::default(),
        }
    }
}

impl Routing {
    /// The tables for new settings. Sessions and tasks are shared with `previous`, whose calls in flight
    /// may still add to them.
    pub(crate) fn after(previous: &Self) -> Self {
        Self {
            sessions: Arc::clone(&previous.sessions),
            sse_sessions: Arc::clone(&previous.sse_sessions),
            resumable: Arc::clone(&previous.resumable),
            tasks: Arc::clone(&previous.tasks),
            ..Self::default()
        }
    }

    pub(super) fn url_of(&self, endpoint: &Endpoint) -> Option<Arc<Url>> {
        if let Some(url) = self.urls.get(&endpoint.url) {
            return Some(url);
        }
        let url = Arc::new(endpoint.parsed()?);
        self.urls.insert(endpoint.url.clone(), Arc::clone(&url));
        Some(url)
    }

    pub(super) fn route(&self, written: &str, locus: &Locus) -> Result<Arc<KnownRoute>, Error> {
        if let Some(known) = self.routes.get(written) {
            return Ok(known);
        }
        let route: Route = written.parse()?;
        let target = route.query.target();
        let trusted_hosts = TrustedHosts::of(target, locus.scope());
        let mut secrets = locus.secrets_of(target);
        if route.query.may_go_to_search() {
            // A search can end at any configured agent.
            secrets = locus.secrets_of(&Target::Anywhere);
            if let Some(url) = target.url() {
                secrets.add(&url);
                secrets.add_path_keys(&url);
            }
        }
        let is_configured = locus.is_configured(target);
        let known = Arc::new(KnownRoute { route, is_configured, trusted_hosts, secrets });
        self.routes.insert(written.to_owned(), Arc::clone(&known));
        Ok(known)
    }
}

/// A route, and what the configuration says about its target.
pub(super) struct KnownRoute {
    pub(super) route: Route,
    /// Whether its target is a configured agent's id.
    pub(super) is_configured: bool,
    pub(super) trusted_hosts: TrustedHosts,
    pub(super) secrets: SecretQueries,
}
