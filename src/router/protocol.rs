//! What an agent's protocol adds to the routing of one request.

use agent_locus_cache::Skill;
use agent_locus_core::{Endpoint, Outcome, Protocol};
use http::{Response, StatusCode};

use super::Routing;
use super::a2a::A2aRequest;
use super::incoming::{Incoming, has_media_type};
use super::mcp::{McpRequest, SseRequest};
use super::request::RoutedRequest;
use super::upstream::{Failed, Upstream, check_status};

/// A request, read in its agent's protocol.
pub(super) enum ProtocolRequest<'a> {
    Mcp(McpRequest<'a>),
    McpSse(SseRequest<'a>),
    A2a(A2aRequest<'a>),
    Http(&'a RoutedRequest),
}

impl<'a> ProtocolRequest<'a> {
    pub(super) fn new(request: &'a RoutedRequest, skill: &Skill, routing: &'a Routing) -> Self {
        match skill.agent().protocol {
            Protocol::Mcp => match SseRequest::new(request, skill, &routing.sse_sessions) {
                Some(request) => Self::McpSse(request),
                None if matches!(request.rest.path(), "" | "/") => {
                    Self::Mcp(McpRequest::new(request, skill.agent_id(), routing))
                }
                None => Self::Http(request),
            },
            Protocol::A2a => Self::A2a(A2aRequest::new(request, skill.agent_id(), &routing.tasks)),
            _ => Self::Http(request),
        }
    }

    pub(super) fn mcp(&self) -> Option<&McpRequest<'a>> {
        match self {
            Self::Mcp(request) => Some(request),
            Self::McpSse(_) | Self::A2a(_) | Self::Http(_) => None,
        }
    }

    /// Whether it opens a stream on which an MCP client listens to its server.
    pub(super) fn listens(&self) -> bool {
        match self {
            Self::Mcp(request) => request.listens(),
            Self::McpSse(request) => request.opens_stream(),
            Self::A2a(_) | Self::Http(_) => false,
        }
    }

    /// Whether the stream that it opens carries only what the server has to say unasked.
    pub(super) fn subscribes(&self) -> bool {
        self.mcp().is_some_and(McpRequest::subscribes)
    }

    /// Whether it does no harm to send it twice. `None` if only the agent can tell.
    pub(super) fn is_idempotent(&self) -> Option<bool> {
        match self {
            Self::Mcp(request) => request.is_idempotent(),
            Self::McpSse(request) => Some(request.opens_stream()),
            Self::A2a(request) => Some(request.is_idempotent()),
            Self::Http(request) => Some(request.is_read()),
        }
    }

    /// The address of the replica that holds its session or task.
    pub(super) fn pinned_replica(&self) -> Option<String> {
        match self {
            Self::Mcp(request) => request.pinned_replica(),
            Self::McpSse(request) => request.pinned_replica(),
            Self::A2a(request) => request.pinned_replica(),
            Self::Http(_) => None,
        }
    }

    /// Whether it means something only to that replica, so that it is not worth a second attempt.
    pub(super) fn ends_with_replica(&self) -> bool {
        match self {
            Self::Mcp(request) => request.ends_with_session(),
            Self::McpSse(request) => !request.opens_stream(),
            Self::A2a(_) | Self::Http(_) => false,
        }
    }

    pub(super) fn is_understood_at(&self, endpoint: &Endpoint) -> bool {
        match self {
            Self::A2a(request) => request.is_understood_at(endpoint),
            Self::Mcp(_) | Self::McpSse(_) | Self::Http(_) => true,
        }
    }

    pub(super) async fn send(&self, upstream: &Upstream<'_>) -> Result<Response<Incoming>, Failed> {
        match self {
            Self::Mcp(request) => request.send(upstream).await,
            Self::McpSse(request) => Box::pin(request.send(upstream)).await,
            Self::A2a(request) => request.send(upstream).await,
            Self::Http(request) => check_status(upstream.send(request, &request.headers).await?),
        }
    }
}

/// Passes a reply to a JSON-RPC call. JSON-RPC has one URL and one method, so a server that does not
/// know those has not acted on the call.
pub(super) fn check_json_rpc(response: Response<Incoming>) -> Result<Response<Incoming>, Failed> {
    let is_turned_away = matches!(response.status().as_u16(), 404 | 405 | 410);
    match check_status(response) {
        Err(failed) if is_turned_away => Err(failed.not_sent()),
        // Some frameworks call even the empty body of a 202 HTML.
        Ok(page)
            if page.status() == StatusCode::OK && has_media_type(page.headers(), "text/html") =>
        {
            Err(Failed::by_reply(Outcome::WrongProtocol, page))
        }
        checked => checked,
    }
}
