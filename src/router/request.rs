//! A request as the router holds it between attempts.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::Endpoint;
use agent_locus_net::http::Upload;
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, COOKIE};
use http::{HeaderMap, HeaderValue, Method};

use super::Routing;
use super::rest::Rest;
use super::tables::KnownRoute;

/// A client's limits on one request. Put it among the request's extensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timeouts {
    /// The longest wait to find the agent, and then for a connection to any of its replicas. The
    /// wait for a connection is never longer than ten seconds.
    pub connect: Option<Duration>,
    /// The longest silence while the request is sent, and while its reply is awaited and read.
    pub read: Option<Duration>,
}

pub(super) struct RoutedRequest {
    pub(super) known: Arc<KnownRoute>,
    pub(super) rest: Rest,
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Upload,
    pub(super) timeouts: Timeouts,
}

impl RoutedRequest {
    /// A request of the router's own, on behalf of the same caller. Its reply is not compressed.
    pub(super) fn derived(&self, method: Method, rest: Rest, body: Bytes) -> Self {
        let mut headers = self.headers.clone();
        headers.remove(CONTENT_LENGTH);
        headers.remove(ACCEPT_ENCODING);
        Self {
            known: Arc::clone(&self.known),
            rest,
            method,
            headers,
            body: body.into(),
            timeouts: self.timeouts,
        }
    }

    /// Whether HTTP itself says that it only reads.
    pub(super) fn is_read(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    /// Whether it opens an event stream as `EventSource` does.
    pub(super) fn asks_for_events(&self) -> bool {
        let is_for_events =
            |types: &HeaderValue| types.to_str().is_ok_and(|it| it.contains("text/event-stream"));
        self.method == Method::GET && self.headers.get_all(ACCEPT).iter().any(is_for_events)
    }

    /// Whether it can go to `endpoint` without giving the caller's own credentials to a stranger.
    pub(super) fn may_go_to(&self, endpoint: &Endpoint, routing: &Routing) -> bool {
        let has_credentials =
            self.headers.contains_key(AUTHORIZATION) || self.headers.contains_key(COOKIE);
        !has_credentials
            || routing.url_of(endpoint).is_some_and(|url| self.known.trusted_hosts.include(&url))
    }
}
