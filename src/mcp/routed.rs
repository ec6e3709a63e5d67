//! An [`McpSession`] that sends through the router.
//!
//! Unlike `Locus::mcp_client`, it limits the size of a message, and reads a flawed reply as far as it can.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Failure, Outcome, async_trait};
use agent_locus_search::support::{McpRouter, McpSession};
use reqwest::ResponseBuilderExt as _;
use serde_json::Value;
use url::Url;

use crate::Locus;
use crate::router::{ErrorKind, Request, Response, Route, Router, Timeouts};

/// Connects to the MCP server that `route` names, through `router`. A request waits up to
/// `connect_timeout` for a server that cannot be reached.
pub async fn connect_routed(
    locus: &Locus,
    router: Router,
    route: &Route,
    connect_timeout: Duration,
) -> Result<McpSession, Failure> {
    // The first look-up may take longer than a connection is given.
    locus.resolve(route.query()).await.map_err(not_sent)?;
    let url = Url::parse(&route.url()).map_err(not_sent)?;
    let timeouts = Timeouts { connect: Some(connect_timeout), read: None };
    let sender = RoutedSender { locus: locus.clone(), router, route: route.clone(), timeouts };
    McpSession::routed(Arc::new(sender), &locus.tenant.network, &url).await
}

#[cfg_attr(not(feature = "search"), allow(dead_code))]
struct RoutedSender {
    locus: Locus,
    router: Router,
    route: Route,
    timeouts: Timeouts,
}

#[async_trait]
impl McpRouter for RoutedSender {
    async fn send(&self, mut request: Request<String>) -> Result<reqwest::Response, Failure> {
        #[cfg(feature = "search")]
        self.locus
            .approve_mcp_replicas(self.route.query())
            .await
            .map_err(|it| not_sent(it.message))?;
        // A redirect is relative to this URL.
        let url = Url::parse(&request.uri().to_string()).map_err(not_sent)?;
        // Its error comes as an event, which ends the call that it resumes.
        let is_resumption = request.method() == http::Method::GET;
        request.extensions_mut().insert(self.timeouts);
        let response = self.router.send(request).await;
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
    match kind {
        ErrorKind::Unreachable => Failure::new(Outcome::Unreachable, message).not_sent(),
        ErrorKind::ConnectTimeout => Failure::new(Outcome::Timeout, message).not_sent(),
        ErrorKind::BadRequest
        | ErrorKind::NoMatch
        | ErrorKind::Inconclusive
        | ErrorKind::Refused
        | ErrorKind::ShutDown => not_sent(message),
        ErrorKind::Timeout => Failure::new(Outcome::Timeout, message),
        _ => Failure::new(Outcome::ServerError, message),
    }
}

fn not_sent(cause: impl ToString) -> Failure {
    Failure::new(Outcome::AppError, cause.to_string()).not_sent()
}
