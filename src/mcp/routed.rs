//! An [`McpSession`] that sends through the router.
//!
//! Unlike `Locus::mcp_client`, it limits the size of a message, and reads a flawed reply as far as it can.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Delivery, Failure, Outcome, async_trait};
use agent_locus_search::support::{McpRouter, McpSession};
use reqwest::ResponseBuilderExt as _;
use serde_json::Value;
use url::Url;

use crate::router::{ErrorKind, Request, Response, Route, Router, Timeouts, WeakRouter};

/// Connects to the MCP server that `route` names, through `router`. A request waits up to
/// `connect_timeout` for a server that cannot be reached.
pub async fn connect_routed(
    router: &Router,
    route: &Route,
    connect_timeout: Duration,
) -> Result<McpSession, Failure> {
    let locus = router.locus();
    // The first look-up may take longer than a connection is given.
    locus.resolve(route.query()).await.map_err(not_sent)?;
    let url = Url::parse(&route.url()).map_err(not_sent)?;
    let timeouts = Timeouts { connect: Some(connect_timeout), read: None };
    let sender = RoutedSender { router: router.downgrade(), route: route.clone(), timeouts };
    McpSession::routed(Arc::new(sender), &locus.tenant.network, &url).await
}

#[cfg_attr(not(feature = "search"), allow(dead_code))]
struct RoutedSender {
    /// The tenant holds the session, which must not keep it alive in turn.
    router: WeakRouter,
    route: Route,
    timeouts: Timeouts,
}

#[async_trait]
impl McpRouter for RoutedSender {
    async fn send(&self, mut request: Request<String>) -> Result<reqwest::Response, Failure> {
        let router = self.router.upgrade().ok_or_else(|| not_sent(crate::Error::ShutDown))?;
        #[cfg(feature = "search")]
        router
            .locus()
            .approve_mcp_replicas(self.route.query())
            .await
            .map_err(|it| not_sent(it.message))?;
        // A redirect is relative to this URL.
        let url = Url::parse(&request.uri().to_string()).map_err(not_sent)?;
        // Its error comes as an event, which ends the call that it resumes.
        let is_resumption = request.method() == http::Method::GET;
        request.extensions_mut().insert(self.timeouts);
        let response = router.send(request).await;
        let response = response.map_err(|it| failure(it.kind(), it.to_string()))?;
        let (head, body) = response.into_parts();

        // After the handshake, the router's own error comes as a JSON-RPC error.
        if let Some(kind) = body.error_kind()
            && !is_resumption
        {
            let reply: Value = body.json(usize::MAX).await.unwrap_or_default();
            let message = reply["error"]["message"].as_str().unwrap_or_default();
            return Err(failure(kind, message.into()));
        }

        let response = Response::builder().status(head.status).url(url);
        let mut response = response.body(reqwest::Body::wrap(body)).map_err(not_sent)?;
        *response.headers_mut() = head.headers;
        Ok(response.into())
    }
}

fn failure(kind: ErrorKind, message: String) -> Failure {
    let outcome = match (kind, kind.delivery()) {
        (ErrorKind::Unreachable, _) => Outcome::Unreachable,
        (ErrorKind::ConnectTimeout | ErrorKind::Timeout, _) => Outcome::Timeout,
        (_, Delivery::NotSent) => Outcome::AppError,
        (_, Delivery::Maybe) => Outcome::ServerError,
    };
    let mut failure = Failure::new(outcome, message);
    failure.delivery = kind.delivery();
    failure
}

fn not_sent(cause: impl ToString) -> Failure {
    Failure::new(Outcome::AppError, cause.to_string()).not_sent()
}
