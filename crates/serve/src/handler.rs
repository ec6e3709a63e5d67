//! From a request to the part of the server that answers it.

use std::sync::Arc;

use agent_locus::router::LoopMarker;
use http::{Method, Request};
use hyper::body::Incoming;

use crate::config::{LiveConfig, Tenant};
use crate::hosts::OwnHosts;
use crate::observe::Metrics;
use crate::response::{Refusal, RefusalKind, Response, whole};
use crate::transport::BodyMemory;
use crate::{api, mcp, routed};

/// Whether a request's connection is within the limit on connections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Admitted,
    OverLimit,
}

pub(crate) struct Handler {
    hosts: OwnHosts,
    marker: LoopMarker,
    config: Arc<LiveConfig>,
    metrics: Arc<Metrics>,
    body_memory: BodyMemory,
}

impl Handler {
    pub(crate) fn new(
        hosts: OwnHosts,
        marker: LoopMarker,
        config: Arc<LiveConfig>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self { hosts, marker, config, metrics, body_memory: BodyMemory::default() }
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub(crate) async fn handle(
        &self,
        request: Request<Incoming>,
        admission: Admission,
    ) -> Response {
        let respond = api::refusal_format(request.uri().path());
        self.answer(request, admission).await.unwrap_or_else(|refusal| {
            self.metrics.count_refusal(refusal.kind);
            respond(&refusal)
        })
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        admission: Admission,
    ) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        // Instances that name each other as registries refer a search back here, where it ends.
        if self.marker.is_in(&head.headers) && !api::is_ard(head.uri.path()) {
            let detail = "this server has sent the request to itself: an agent's URL must be the \
                          agent's own, and not a route";
            return Err(Refusal::new(RefusalKind::Loop, detail));
        }
        // An orchestrator has no token, chooses its own `Host`, and would kill a busy process that
        // failed its probe. Readiness needs no network, and ends when the listener closes.
        if matches!(head.uri.path(), "/healthz" | "/readyz") {
            only_reading(&head.method)?;
            return Ok(whole("text/plain; charset=utf-8", "ok\n"));
        }
        let authority = self.hosts.check(&head.headers)?;
        if admission == Admission::OverLimit {
            let detail = "there are too many connections; --max-connections raises the limit";
            return Err(Refusal::new(RefusalKind::Overloaded, detail));
        }
        let tenant = self.config.authenticate(&mut head.headers)?;

        let (body, reservation) = self.body_memory.limit(body);
        let request = Request::from_parts(head, body);
        let result = match request.uri().path() {
            path if path.starts_with("/agents/") => {
                Ok(routed::call(&tenant, request, &self.hosts, &authority).await)
            }
            "/mcp" => Box::pin(mcp::serve(&tenant, request)).await,
            "/metrics" => Box::pin(self.scrape(&tenant, request.method())).await,
            _ => Box::pin(api::serve(&tenant, request)).await,
        };
        match reservation.refusal() {
            Some(refusal) => Err(refusal.clone()),
            None => result,
        }
    }

    async fn scrape(&self, tenant: &Tenant, method: &Method) -> Result<Response, Refusal> {
        only_reading(method)?;
        if !tenant.is_operator {
            let detail = "the metrics cover every scope, so they need the operator's token";
            return Err(Refusal::new(RefusalKind::Forbidden, detail));
        }
        Ok(self.metrics.scrape(&tenant.locus).await)
    }
}

fn only_reading(method: &Method) -> Result<(), Refusal> {
    if matches!(*method, Method::GET | Method::HEAD) {
        return Ok(());
    }
    Err(Refusal::new(RefusalKind::MethodNotAllowed("GET, HEAD"), "this path takes only GET"))
}
