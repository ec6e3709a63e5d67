//! An [`McpSession`] that sends through the router.
//!
//! Unlike `Locus::mcp_client`, it limits the size of a message, and reads a flawed reply as far as it can.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Failure, Outcome, async_trait};
use agent_locus_search::support::{McpRouter, McpSession};
use http::header::CONTENT_TYPE;
use reqwest::ResponseBuilderExt as _;
use serde_json::Value;
use url::Url;

use crate::Locus;
use crate::router::{ATTEMPTS_HEADER, Request, Response, Route, Router, Timeouts};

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
        request.extensions_mut().insert(self.timeouts);
        let response = self.router.send(request).await;
        let response = response.map_err(|it| failure(it.kind().as_str(), &it.to_string()))?;
        let (head, body) = response.into_parts();

        // After the handshake, the router's own error comes as a JSON-RPC error.
        let is_json = head.headers.get(CONTENT_TYPE).is_some_and(|it| it == "application/json");
        if is_json && !head.headers.contains_key(ATTEMPTS_HEADER) {
            let reply: Value = body.json(usize::MAX).await.unwrap_or_default();
            let text = |path| reply.pointer(path).and_then(Value::as_str).unwrap_or_default();
            return Err(failure(text("/error/data/kind"), text("/error/message")));
        }

        let response = Response::builder().status(head.status).url(url);
        let mut response = response.body(reqwest::Body::wrap(body)).map_err(not_sent)?;
        *response.headers_mut() = head.headers;
        Ok(response.into())
    }
}

/// `kind` is the name of a [`crate::router::ErrorKind`].
fn failure(kind: &str, message: &str) -> Failure {
    let message = message.to_owned();
    match kind {
        "unreachable" => Failure::new(Outcome::Unreachable, message).not_sent(),
        "connect-timeout" => Failure::new(Outcome::Timeout, message).not_sent(),
        "bad-request" | "no-match" | "inconclusive" | "refused" | "shut-down" => not_sent(message),
        "timeout" => Failure::new(Outcome::Timeout, message),
        _ => Failure::new(Outcome::ServerError, message),
    }
}

fn not_sent(cause: impl ToString) -> Failure {
    Failure::new(Outcome::AppError, cause.to_string()).not_sent()
}
