//! Who carries a session's requests: an HTTP client, or a router.

use std::sync::Arc;

use agent_locus_core::{Delivery, Failure, Outcome, Problem, ProblemKind, async_trait};
use agent_locus_net::Network;
use http::Request;
use reqwest::{Client, RequestBuilder, Response};

use super::error::McpError;

/// Sends each request of a session to wherever its server is now.
#[async_trait]
pub trait McpRouter: Send + Sync {
    /// The server's reply, whatever its status.
    async fn send(&self, request: Request<String>) -> Result<Response, Failure>;
}

#[derive(Clone)]
pub(super) enum Sender {
    Direct(Client),
    Routed(Arc<dyn McpRouter>),
}

impl Sender {
    pub(super) async fn send(
        &self,
        network: &Network,
        request: Request<String>,
    ) -> Result<Response, McpError> {
        match self {
            Self::Direct(client) => {
                let is_empty = request.body().is_empty();
                let mut request = reqwest::Request::try_from(request)?;
                request.body_mut().take_if(|_| is_empty);
                let request = RequestBuilder::from_parts(client.clone(), request);
                Ok(Box::pin(network.send(request)).await?)
            }
            Self::Routed(router) => router.send(request).await.map_err(|it| error_of(&it)),
        }
    }
}

fn error_of(failure: &Failure) -> McpError {
    let kind = match failure.outcome {
        Outcome::Unreachable => ProblemKind::Unreachable,
        Outcome::Timeout => ProblemKind::Timeout,
        _ => ProblemKind::Http,
    };
    let problem = Problem::new(kind, failure.cause.to_string());
    if failure.delivery == Delivery::NotSent {
        McpError::NotConnected(problem)
    } else {
        McpError::Dropped(problem)
    }
}
